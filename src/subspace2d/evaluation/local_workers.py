"""Running cells on this machine: on threads, and in processes once the threads wait too long.

On small images much of the work is Python, and threads wait for the interpreter lock. Processes
do not, but take seconds to start. So a run begins on threads, and measures their waits.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from subspace2d.core.compiled import clock
from subspace2d.core.processes import can_start_processes, map_in_processes
from subspace2d.core.threads import ordered_map, thread_count
from subspace2d.evaluation.cells import Finished, Task, run_cells
from subspace2d.evaluation.job import Job
from subspace2d.evaluation.plan import Plan
from subspace2d.persistence.fingerprint import examine

_START_SECONDS = 2.0
"""About what the processes take to import the libraries."""
_MEASURED_SECONDS = 0.5
"""How long each thread is watched before its waits are taken as typical."""
_MOST_IMAGE_BYTES = 2**27
"""The images are sent with every task. On more than this, little of the work is Python."""


class LocalWorkers:
    """The threads and processes of one run of these jobs."""

    def __init__(self, jobs: Sequence[Job[object]]) -> None:
        self._jobs = jobs
        self._uses_processes = False
        # Summed over the tasks that threads have finished.
        self._n_cells, self._seconds, self._waited = 0, 0.0, 0.0

    def run(
        self,
        plans: list[Plan[object]],
        tasks: list[Task],
        n_jobs: int | None,
        keep: Callable[[Iterable[Finished]], list[Finished]],
    ) -> Iterator[list[Finished]]:
        """Yield what ``keep`` makes of the outcomes of each task. Any thread may call it."""
        n_workers, unstarted = thread_count(n_jobs), deque(tasks)

        def tasks_for_threads() -> Iterator[Task]:
            while unstarted and not (n_workers > 1 and self._prefers_processes(n_workers)):
                yield unstarted.popleft()

        def on_thread(task: Task) -> tuple[list[Finished], float, float]:
            start, busy_start = clock(), time.thread_time()
            finished = keep(run_cells(plans, task))
            return finished, clock() - start, time.thread_time() - busy_start

        for finished, seconds, busy_seconds in ordered_map(on_thread, tasks_for_threads(), n_jobs):
            self._n_cells += len(finished)
            self._seconds += seconds
            self._waited += max(seconds - busy_seconds, 0)  # Only the latter counts compiling.
            yield finished
        if unstarted:
            for finished in map_in_processes(partial(_all_cells, plans), unstarted, n_workers):
                yield keep(finished)

    def _prefers_processes(self, n_workers: int) -> bool:
        """True from when the waits that are still to come would outlast the start of processes."""
        if self._uses_processes or self._seconds < n_workers * _MEASURED_SECONDS:
            return self._uses_processes
        rounds = [each for job in self._jobs for each in job.rounds]
        n_left = sum(len(each.cells) - len(each.outcomes) for each in rounds)
        waits_to_come = self._waited / self._n_cells * n_left / n_workers
        if waits_to_come >= _START_SECONDS and self._image_bytes is not None:
            # A process holds the images as they were sent, as arrays, and as a split.
            self._uses_processes = can_start_processes(n_workers, 3 * self._image_bytes)
        return self._uses_processes

    @cached_property
    def _image_bytes(self) -> int | None:
        """The size of the largest set of images; None if the work must stay in this process.

        A user's code does, since it may depend on anything here, and so does work on a GPU.
        """
        sizes = []
        for job in self._jobs:
            plan = job.plan
            if plan.device or not isinstance(plan.images, np.ndarray):
                return None
            if job.users_pairs() or examine(plan.metric).has_users_code:
                return None
            sizes.append(plan.images.nbytes)
        return max(sizes) if max(sizes) <= _MOST_IMAGE_BYTES else None


def _all_cells(plans: list[Plan[object]], task: Task) -> list[Finished]:
    return list(run_cells(plans, task))
