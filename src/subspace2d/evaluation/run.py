"""The one run loop: for each plan, compute the cells that the result store lacks.

Plans that differ only in their test images go through the loop together, and share their fits.
"""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

from subspace2d.core.threads import thread_count
from subspace2d.evaluation.cells import Cell, Finished, Task
from subspace2d.evaluation.default_grids import DefaultGrid
from subspace2d.evaluation.grids import DimensionWarning
from subspace2d.evaluation.job import Job
from subspace2d.evaluation.local_workers import LocalWorkers
from subspace2d.evaluation.outcome import Outcome
from subspace2d.evaluation.plan import Collected, Plan
from subspace2d.evaluation.workers import Scheduler, connected, on_workers
from subspace2d.persistence.store import ResultStore

if TYPE_CHECKING:
    from distributed import Client

Progress: TypeAlias = Callable[[int, int], None]
Checkpoint: TypeAlias = str | os.PathLike[str] | None

_EXTRA_PIXELS = 2**21
"""The images of a shared split may have so many pixels more than the data set."""


def run(
    plans: Sequence[Plan[Collected]],
    *,
    n_jobs: int | None = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
    progress: Progress | None = None,
    known: Mapping[Cell, Outcome] | None = None,
) -> list[Job[Collected]]:
    """Finish every plan, and return a job for each. ``known`` outcomes are not computed again.

    All code is fingerprinted before any of it has run.
    """
    for plan in plans if scheduler is None else ():
        plan.measure.require_memory(plan, n_jobs)
    store = ResultStore(checkpoint)
    jobs = [Job(plan, store, known or {}) for plan in plans]
    if unread := dict.fromkeys(method for job in jobs for method in job.unreadable_methods()):
        warnings.warn(
            f"The results of {', '.join(unread)} are not kept for another run: the code refers to "
            "something that cannot be fingerprinted, so a change to it would go unseen.",
            stacklevel=3,
        )

    def report() -> None:
        if progress:
            rounds = [each for job in jobs for each in job.rounds]
            progress(sum(each.n_done for each in rounds), sum(each.n_pieces for each in rounds))

    with connected(scheduler) as client:
        loop = _Loop(n_jobs, LocalWorkers(jobs), client, bool(store), report)
        for group in _by_training(jobs):
            loop.finish(group)
            for name, default in group[0].plan.protocol.grid.defaults.items():
                loop.refine(group, name, default)
    return jobs


def share_of(progress: Progress | None, step: int, n_steps: int) -> Progress | None:
    """The progress of one of several runs, as a part of the whole."""
    if progress is None:
        return None
    return lambda done, total: progress(100 * step + 100 * done // total, 100 * n_steps)


def _by_training(jobs: Sequence[Job[object]]) -> list[list[Job[object]]]:
    """The jobs in groups, within each of which one fit can answer for all."""
    groups: list[list[Job[object]]] = []
    for job in jobs:
        for group in groups:
            if job.plan.can_share_fits(group[0].plan) and _have_room([*group, job]):
                group.append(job)
                break
        else:
            groups.append([job])
    return groups


def _have_room(jobs: Sequence[Job[object]]) -> bool:
    """True if one split with the test images of all takes little more room than the data set."""
    n_images, *shape = jobs[0].plan.images.shape
    n_train = len(jobs[0].plan.splits[0][0])
    n_test = sum(len(job.plan.splits[0][1]) for job in jobs)
    return (n_train + n_test - n_images) * math.prod(shape) <= _EXTRA_PIXELS


@dataclass(frozen=True)
class _Loop:
    """Where the work of a run is done. Each method takes jobs that can share their fits."""

    n_jobs: int | None
    local_workers: LocalWorkers
    client: "Client | None"
    has_store: bool
    report: Callable[[], None]

    def finish(self, jobs: Sequence[Job[object]]) -> None:
        """Compute the missing outcomes."""
        # Workers that cannot run a user's code should show that before any other work.
        if (self.has_store or self.client) and len(jobs[0].plan.splits) > 1:
            for job in jobs:  # One at a time, so that no evidence depends on the other jobs.
                first = [Cell(0, *pair) for pair in job.users_pairs()]
                self._compute([job], first, wants_evidence=self.has_store)
                if first and self.has_store:
                    job.reuse_on_evidence()
        self._compute(jobs, jobs[0].cells)

    def refine(self, jobs: Sequence[Job[object]], name: str, default: DefaultGrid) -> None:
        """Measure a method at further dimensions, until its default grid asks for no more."""
        asking: dict[tuple[int, ...], list[Job[object]]] = {}
        for job in jobs:
            if dimensions := job.next_dimensions(name, default):
                asking.setdefault(tuple(dimensions), []).append(job)
        for wanted, alike in asking.items():
            self.refine(alike, name, self._measure(alike, name, default, list(wanted)))

    def _measure(
        self, jobs: Sequence[Job[object]], name: str, default: DefaultGrid, dimensions: list[int]
    ) -> DefaultGrid:
        """Run one round. The grid comes back, and is shorter if the method refused the round."""
        largest = max(jobs[0].dimensions(name))
        try:
            self.finish([job.add_round(name, dimensions) for job in jobs])
        except Exception as error:
            # An estimator that declares no limit may refuse a dimension by any error.
            if not default.possible_limits or dimensions[0] < largest:
                raise
            for job in jobs:
                job.rounds.pop()
            self.report()
            if largest in default.possible_limits:
                for job in jobs:
                    job.plan.protocol.grid.limits[name] = largest
                return default.below(largest + 1)
            message = f"The grid of {name} ends below {dimensions[0]}, where it fails: "
            warnings.warn(f"{message}{error}", DimensionWarning, 2)
            return default.below(dimensions[0])
        return default

    def _compute(
        self, jobs: Sequence[Job[object]], cells: list[Cell], *, wants_evidence: bool = False
    ) -> None:
        """Give the jobs those of these cells that they lack, and report as they come."""
        self.report()
        plans = [replace(job.plan, wants_evidence=wants_evidence) for job in jobs]
        n_jobs = self.n_jobs
        if plans[0].measure.uses_threads and len(plans[0].splits) < thread_count(n_jobs):
            plans, n_jobs = [replace(plan, n_jobs=n_jobs) for plan in plans], 1
        tasks = _tasks(jobs, cells, thread_count(n_jobs))

        def kept(finished: Iterable[Finished]) -> list[Finished]:
            """Store each outcome as it comes, so that a kill loses only work in flight."""
            stored = []
            for position, cell, outcome in finished:
                jobs[position].write(cell, outcome)
                stored.append(Finished(position, cell, outcome))
            return stored

        if self.client is None:
            results = self.local_workers.run(plans, tasks, n_jobs, kept)
        else:
            results = (kept(each) for each in on_workers(plans, tasks, self.client))
        with closing(results):  # type: ignore[type-var]
            for finished in results:
                for position, cell, outcome in finished:
                    jobs[position].add(cell, outcome)
                self.report()


def _tasks(jobs: Sequence[Job[object]], cells: list[Cell], n_threads: int) -> list[Task]:
    """The cells that any job lacks, by split and by the jobs that lack them."""
    # Methods in one task share their scatter; with few splits, that would leave threads idle.
    together = len({cell.split for cell in cells}) >= 2 * n_threads
    tasks: dict[object, Task] = {}
    for cell in cells:
        lacking = tuple(i for i, job in enumerate(jobs) if cell not in job.outcomes)
        if lacking:
            key = (lacking, cell.split, None if together else cell.method)
            tasks.setdefault(key, Task(lacking, [])).cells.append(cell)
    return list(tasks.values())
