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
_SENT_PER_SECOND = 5e8
"""In bytes. The plans go with every task, and to one process at a time."""


class LocalWorkers:
    """The threads and processes of one run of these jobs."""

    def __init__(self, jobs: Sequence[Job[object]]) -> None:
        self._jobs = jobs
        self._has_processes = False
        # These are summed over the tasks that threads have finished.
        self._n_cells = 0
        self._seconds = 0.0
        self._waited = 0.0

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
            while unstarted and not self._prefers_processes(plans, unstarted[0], n_workers):
                yield unstarted.popleft()

        def on_thread(task: Task) -> tuple[list[Finished], float, float]:
            start, busy_start = clock(), time.thread_time()
            finished = keep(run_cells(plans, task))
            return finished, clock() - start, time.thread_time() - busy_start

        for finished, seconds, busy_seconds in ordered_map(on_thread, tasks_for_threads(), n_jobs):
            self._n_cells += len(finished)
            self._seconds += seconds
            self._waited += max(seconds - busy_seconds, 0)  # `clock` leaves out compiling.
            yield finished
        if unstarted:
            self._has_processes = True
            for finished in map_in_processes(partial(_all_cells, plans), unstarted, n_workers):
                yield keep(finished)

    def _prefers_processes(self, plans: list[Plan[object]], task: Task, n_workers: int) -> bool:
        """True if, on tasks like this, processes would save more time than they take."""
        if n_workers == 1 or self._seconds < n_workers * _MEASURED_SECONDS:
            return False
        if not self._is_portable:
            return False
        n_bytes = sum(map(_size, plans))
        sending = n_bytes / _SENT_PER_SECOND / (len(task.plans) * len(task.cells))
        saved_per_cell = self._waited / self._n_cells / n_workers - sending
        rounds = [each for job in self._jobs for each in job.rounds]
        n_left = sum(len(each.cells) - len(each.outcomes) for each in rounds)
        if saved_per_cell * n_left <= (0 if self._has_processes else _START_SECONDS):
            return False
        # A process holds the images as they were sent, as arrays, and as a split.
        return can_start_processes(n_workers, 3 * n_bytes)

    @cached_property
    def _is_portable(self) -> bool:
        """Whether the images are NumPy's, and no user's code may depend on this process."""
        return all(
            isinstance(job.plan.images, np.ndarray)
            and job.plan.device in (None, "cpu")
            and not job.users_pairs()
            and not examine(job.plan.metric).has_users_code
            for job in self._jobs
        )


def _size(plan: Plan[object]) -> int:
    """About the bytes that a plan takes when it is sent."""
    train, test = plan.splits[0]
    return np.asarray(plan.images).nbytes + len(plan.splits) * (train.nbytes + test.nbytes)


def _all_cells(plans: list[Plan[object]], task: Task) -> list[Finished]:
    return list(run_cells(plans, task))
