"""Running cells on this machine: on threads, which hand them to processes if they wait too long.

On small images much of the work is Python, and threads wait for the interpreter lock. Processes
do not, but take seconds to start. So a run begins on threads alone, and measures their waits.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from sklearn import config_context, get_config

from subspace2d.core import memory
from subspace2d.core.compiled import clock
from subspace2d.core.processes import PROCESS_BYTES, Pool, shared_pool
from subspace2d.core.source import SOURCE_DIGEST
from subspace2d.core.threads import ordered_map, thread_count
from subspace2d.evaluation.cells import Finished, Task, run_cells
from subspace2d.evaluation.job import Job
from subspace2d.evaluation.plan import Plan
from subspace2d.evaluation.provenance import versions
from subspace2d.persistence.fingerprint import examine

_START_SECONDS = 1.0
"""About what the threads lose while processes start beside them."""
_LEAST_WAITING = 0.1
"""Waits that take a smaller share of the time are not worth a process's memory."""
_MEASURED_SECONDS = 0.5
"""How long each thread is watched before its waits are taken as typical."""


class LocalWorkers:
    """The threads and processes of one run of these jobs."""

    def __init__(self, jobs: Sequence[Job[object]]) -> None:
        self._jobs = jobs
        self._pool: Pool | None = None
        self._has_decided = False
        # These are summed over the finished tasks.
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
        config = get_config()  # Each thread has its own.
        n_threads, all_cells = thread_count(n_jobs), partial(_all_cells, plans, config)

        def timed(task: Task) -> tuple[list[Finished], float, float]:
            start, busy_start = clock(), time.thread_time()
            answer = self._pool.call(all_cells, task) if self._pool and n_threads > 1 else None
            with config_context(**config):
                finished = keep(answer or run_cells(plans, task))
            return finished, clock() - start, time.thread_time() - busy_start

        for finished, seconds, busy_seconds in ordered_map(timed, tasks, n_jobs):
            self._n_cells += len(finished)
            self._seconds += seconds
            self._waited += max(seconds - busy_seconds, 0)  # `clock` leaves out compiling.
            yield finished
            if n_threads > 1 and not self._has_decided and self._will_wait_long(n_threads):
                self._has_decided = True
                self._start_processes(n_threads - 1)  # One thread goes on computing here.

    def _will_wait_long(self, n_threads: int) -> bool:
        """True if the threads wait often, and in the rest of the run for longer than a start."""
        if self._seconds < n_threads * _MEASURED_SECONDS:
            return False
        if self._waited < _LEAST_WAITING * self._seconds:
            return False
        rounds = [each for job in self._jobs for each in job.rounds]
        n_left = sum(len(each.cells) - len(each.outcomes) for each in rounds)
        return self._waited / self._n_cells * n_left / n_threads > _START_SECONDS

    def _start_processes(self, most: int) -> None:
        """Start as many as half of the free memory holds, if the work can go to them."""
        if all(map(_is_portable, self._jobs)):
            image_bytes = max(np.asarray(job.plan.images).nbytes for job in self._jobs)
            n_fitting = memory.available() // 2 // (PROCESS_BYTES + 2 * image_bytes)
            self._pool = shared_pool()
            self._pool.grow(min(most, n_fitting), _identify_code)


def _is_portable(job: Job[object]) -> bool:
    """Whether the images are NumPy's, and no user's code may depend on this process."""
    return (
        isinstance(job.plan.images, np.ndarray)
        and job.plan.device in (None, "cpu")
        and not job.users_pairs()
        and not examine(job.plan.metric).has_users_code
    )


def _identify_code() -> tuple[str, dict[str, str]]:
    return SOURCE_DIGEST, versions()


def _all_cells(plans: list[Plan[object]], config: dict[str, object], task: Task) -> list[Finished]:
    with config_context(**config):
        return list(run_cells(plans, task))
