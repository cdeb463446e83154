"""The one run loop: for each plan, compute the cells that the result store lacks."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Generic, TypeAlias

import numpy as np
from sklearn.base import clone

from subspace2d.core.threads import ordered_map, thread_count
from subspace2d.evaluation.base_result import Key
from subspace2d.evaluation.cells import Cell, run_cells
from subspace2d.evaluation.grids import DimensionWarning
from subspace2d.evaluation.picking import best_position
from subspace2d.evaluation.plan import Collected, Outcome, Plan
from subspace2d.evaluation.workers import Finished, Scheduler, connected, on_workers
from subspace2d.persistence.fingerprint import Examined, examine, fingerprint, helpers_fingerprint
from subspace2d.persistence.store import ResultStore

if TYPE_CHECKING:
    from distributed import Client

Progress: TypeAlias = Callable[[int, int], None]
Checkpoint: TypeAlias = str | os.PathLike[str] | None


def run(
    plans: Sequence[Plan[Collected]],
    *,
    n_jobs: int | None = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
    progress: Progress | None = None,
    known: Mapping[Cell, Outcome] | None = None,
) -> "list[Job[Collected]]":
    """Finish every plan, and return a job for each. ``known`` outcomes are not computed again.

    All code is fingerprinted before any of it has run. Plans that differ only in their test set
    share their fits.
    """
    groups = _by_training(plans)
    joint = [_with_all_tests(group) for group in groups]
    for plan in joint if scheduler is None else ():
        plan.measure.require_memory(plan, n_jobs)
    store = ResultStore(checkpoint)
    jobs = [Job(plan, store, known or {}) for plan in joint]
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

    finished: dict[Plan[Collected], Job[Collected]] = {}
    with connected(scheduler) as client:
        for group, job in zip(groups, jobs, strict=True):
            try:
                job.finish(n_jobs, client, report)
                for name in job.plan.protocol.grid.defaults:
                    job.refine(name, group, n_jobs, client, report)
            except ValueError as error:
                if not job.plan.name:
                    raise
                raise ValueError(f"{job.plan.name}: {error}") from error
            finished |= {plan: job.part(plan) for plan in group}
    return [finished[plan] for plan in plans]


def _by_training(plans: Sequence[Plan[Collected]]) -> list[list[Plan[Collected]]]:
    """The plans in groups, within each of which one fit can answer for all."""
    groups: list[list[Plan[Collected]]] = []
    for plan in plans:
        if group := next((each for each in groups if _can_share_fits(each[0], plan)), None):
            group.append(plan)
        else:
            groups.append([plan])
    return groups


def _can_share_fits(first: Plan[object], second: Plan[object]) -> bool:
    """True for two test sets of one data set, unless a share of each is to be damaged.

    Nor if settings are tuned, since an outcome then has their scores over all its test images.
    """
    a, b = first.protocol, second.protocol
    return (
        a.cv.kind == b.cv.kind == "test"
        and type(first.measure) is type(second.measure)
        and first.measure.answers_each_alone
        and (first.damage is None or "test" not in first.damage.functions)
        and not any(first.is_tuned(*pair) for pair in first.pairs())
        and replace(a, cv=b.cv, split_sizes=b.split_sizes) == b
        and np.array_equal(first.splits[0][0], second.splits[0][0])
    )


def _with_all_tests(group: list[Plan[Collected]]) -> Plan[Collected]:
    """One plan that tests the images of all in the group."""
    if len(group) == 1:
        return group[0]
    train = group[0].splits[0][0]
    test = np.unique(np.concatenate([plan.splits[0][1] for plan in group]))
    return replace(group[0], splits=[(train, test)], remainders=None)


def share_of(progress: Progress | None, step: int, n_steps: int) -> Progress | None:
    """The progress of one of several runs, as a part of the whole."""
    if progress is None:
        return None
    return lambda done, total: progress(100 * step + 100 * done // total, 100 * n_steps)


class Job(Generic[Collected]):
    """A plan, with the outcomes that it has so far. Its code is fingerprinted when it is made.

    A stored outcome of a user's code is reused only on evidence: the first split is always run
    again, and how the code behaved there is part of the other splits' keys.

    A default grid is refined in further rounds: jobs, each for a few more dimensions of one method.
    """

    def __init__(
        self,
        plan: Plan[Collected],
        store: ResultStore,
        known: Mapping[Cell, Outcome],
        examined: dict[Key, Examined] | None = None,
    ) -> None:
        self.plan, self._store = plan, store
        self.rounds = [self]
        """This job, and those that refine its grids."""
        self.outcomes = dict(known)
        self._n_reused = 0
        self.n_pieces = len(plan.splits) * len(plan.methods)
        """Progress is counted in pieces, each one method on one split."""
        self._cells = [Cell(n, *pair) for n in range(len(plan.splits)) for pair in plan.pairs()]
        # For each unfinished piece, the number of its cells that are still to come.
        self._missing = Counter(cell[:2] for cell in self._cells if cell not in self.outcomes)
        self._keys: dict[Cell, str] = {}
        self._examined = examined or (_examine(plan) if store else {})
        self._reuse({k: str(key) for k, (key, is_users) in self._examined.items() if not is_users})

    def result(self) -> Collected:
        """What the plan's measure makes of the outcomes."""
        grid = self.plan.protocol.grid
        for job in self.rounds[1:]:
            grid = grid.extended(job.plan.protocol.grid, self.plan.unswept)
        outcomes = {pair: self._all_outcomes(pair) for pair in self.plan.pairs()}
        return self.plan.measure.collect(self.plan.with_grid(grid), outcomes)

    @property
    def reuse(self) -> list[int]:
        """The number of cells that were read from the store, and that of all."""
        n_reused = sum(job._n_reused for job in self.rounds)
        return [n_reused, sum(len(job.outcomes) for job in self.rounds)]

    def part(self, plan: Plan[Collected]) -> "Job[Collected]":
        """The finished job of a plan that tests some of the images that this one has tested."""
        if plan is self.plan:
            return self
        tested = self.plan.splits[0][1]
        places = np.searchsorted(tested, plan.splits[0][1])
        rounds = []
        for whole in self.rounds:
            outcomes = {
                cell: each._replace(
                    answers=each.answers[:, places],
                    seconds=each.seconds * len(places) / len(tested),
                )
                for cell, each in whole.outcomes.items()
            }
            rounds.append(
                Job(plan.with_grid(whole.plan.protocol.grid), ResultStore(None), outcomes)
            )
            rounds[-1]._n_reused = whole._n_reused
        rounds[0].rounds = rounds
        return rounds[0]

    @property
    def n_done(self) -> int:
        """The pieces that are finished."""
        return self.n_pieces - len(self._missing)

    def unreadable_methods(self) -> list[str]:
        """The methods whose outcomes cannot be kept, for lack of a fingerprint."""
        return [method for (method, _), found in self._examined.items() if not found.fingerprint]

    def finish(
        self, n_jobs: int | None, client: "Client | None", report: Callable[[], None]
    ) -> None:
        """Compute the missing outcomes, and call ``report`` as they come."""
        plan = self.plan
        if plan.measure.uses_threads and len(plan.splits) < thread_count(n_jobs):
            plan, n_jobs = replace(plan, n_jobs=n_jobs), 1
        # Workers that cannot run a user's code should show that before any other work.
        examined = _examine(plan) if client and not self._store else self._examined
        if first := [Cell(0, *pair) for pair, found in examined.items() if found.has_users_code]:
            watched = replace(plan, wants_evidence=bool(self._store))
            self._compute(watched, first, n_jobs, client, report)
            if self._store:
                self._reuse_on_evidence()
        self._compute(plan, self._cells, n_jobs, client, report)

    def refine(
        self,
        name: str,
        test_sets: Sequence[Plan[Collected]],
        n_jobs: int | None,
        client: "Client | None",
        report: Callable[[], None],
    ) -> None:
        """Measure a method at further dimensions, until its default grid asks for no more.

        The grid serves each classifier, and each of the plans that this job answers for.
        """
        plan, grid = self.plan, self.plan.protocol.grid
        default, pairs = grid.defaults[name], [pair for pair in plan.pairs() if pair[0] == name]
        while not default.fine.issubset(self._dimensions(name)):
            measured = sorted(self._dimensions(name))
            bests = [
                measured[best_position(each.dimension_scores(self.part(each)._all_outcomes(pair)))]
                for each in test_sets
                for pair in pairs
            ]
            if not (dimensions := default.next_dimensions(measured, bests)):
                return
            examined = {p: _at(self._examined[p], dimensions) for p in pairs if self._examined}
            job = Job(plan.with_grid(grid.only(name, dimensions)), self._store, {}, examined)
            self.rounds.append(job)
            try:
                job.finish(n_jobs, client, report)
            except Exception as error:
                # An estimator that declares no limit may refuse a dimension by any error.
                if not default.possible_limits or dimensions[0] < measured[-1]:
                    raise
                self.rounds.pop()
                report()
                if measured[-1] in default.possible_limits:
                    default, grid.limits[name] = default.below(measured[-1] + 1), measured[-1]
                else:
                    default = default.below(dimensions[0])
                    message = f"The grid of {name} ends below {dimensions[0]}, where it fails: "
                    warnings.warn(f"{message}{error}", DimensionWarning, 4)

    def _rounds_of(self, name: str) -> "list[Job[Collected]]":
        return [job for job in self.rounds if name in job.plan.methods]

    def _dimensions(self, name: str) -> list[int]:
        """The dimensions of a method with a default grid, in the order of the rounds."""
        grids = (job.plan.protocol.grid.dimensions[name] for job in self._rounds_of(name))
        return [int(dimension) for grid in grids for dimension in grid if dimension]

    def _all_outcomes(self, pair: Key) -> list[Outcome]:
        """A pair's outcome on each split, at the dimensions of all the rounds."""
        rounds = self._rounds_of(pair[0])
        cells = [Cell(number, *pair) for number in range(len(self.plan.splits))]
        if len(rounds) == 1:
            return [self.outcomes[cell] for cell in cells]
        order = np.argsort(self._dimensions(pair[0]))
        return [Outcome.joined([job.outcomes[cell] for job in rounds], order) for cell in cells]

    def _reuse_on_evidence(self) -> None:
        helpers, keys = helpers_fingerprint(), {}
        for pair, found in self._examined.items():
            if found.has_users_code and found.fingerprint:
                first = self.outcomes[Cell(0, *pair)]
                behaviour = (first.evidence, first.answers, first.inner_scores)
                keys[pair] = str(fingerprint((found.fingerprint, helpers, behaviour)))
        self._reuse(keys)

    def _reuse(self, pair_keys: dict[Key, str]) -> None:
        """Give the missing cells of these pairs their keys, and read those that are stored."""
        for number, split in enumerate(self.plan.splits if pair_keys else ()):
            split_key = str(fingerprint((number, split)))
            for pair, pair_key in pair_keys.items():
                cell = Cell(number, *pair)
                if cell in self.outcomes:
                    continue
                self._keys[cell] = f"{pair_key[:32]}-{split_key[:24]}"
                if arrays := self._store.read(self._keys[cell]):
                    self._add(cell, Outcome.from_arrays(arrays))
                    self._n_reused += 1

    def _add(self, cell: Cell, outcome: Outcome) -> None:
        self.outcomes[cell] = outcome
        piece = (cell.split, cell.method)
        self._missing[piece] -= 1
        if not self._missing[piece]:
            del self._missing[piece]

    def _compute(
        self,
        plan: Plan[Collected],
        cells: list[Cell],
        n_jobs: int | None,
        client: "Client | None",
        report: Callable[[], None],
    ) -> None:
        report()
        # Methods in one task share their scatter; with few splits, that would leave threads idle.
        together = len({cell.split for cell in cells}) >= 2 * thread_count(n_jobs)
        tasks: dict[object, list[Cell]] = {}
        for cell in cells:
            if cell not in self.outcomes:
                tasks.setdefault(cell.split if together else cell[:2], []).append(cell)
        if client is None:
            results = ordered_map(lambda t: self._keep(run_cells(plan, t)), tasks.values(), n_jobs)
        else:
            results = (self._keep(each) for each in on_workers(plan, [*tasks.values()], client))
        with closing(results):  # type: ignore[type-var]
            for finished in results:
                for cell, outcome in finished:
                    self._add(cell, outcome)
                report()

    def _keep(self, outcomes: Iterable[tuple[Cell, Outcome]]) -> Finished:
        """Store each outcome as soon as it is there, so that a kill loses only work in flight."""
        finished = []
        for cell, outcome in outcomes:
            self._store.write(self._keys.get(cell), outcome.as_arrays())
            finished.append((cell, outcome))
        return finished


def _at(found: Examined, dimensions: list[int]) -> Examined:
    """What was found of a pair before any code ran, with a fingerprint for other dimensions."""
    if found.fingerprint is None:
        return found
    return found._replace(fingerprint=fingerprint((found.fingerprint, dimensions)))


def _examine(plan: Plan[object]) -> dict[Key, Examined]:
    """Examine the data, code and settings of each pair. A part that pairs share is walked once."""
    data = (plan.protocol.data.sha256, plan.protocol.versions, plan.classes, plan.groups)
    common = examine((plan.measure, data, plan.seed, plan.damage))
    metric = examine(plan.metric)
    classifiers = {
        name: examine((clone(each.estimator), each.settings))
        for name, each in plan.classifiers.items()
    }
    methods = {}
    for name, method in plan.methods.items():
        dimensions = (method.dimension_parameter, plan.protocol.grid.rising(method))
        described = (clone(method.estimator), method.settings, dimensions, method.takes_grey)
        methods[name] = examine(described)
    examined = {}
    for method_name, classifier in plan.pairs():
        parts = [common, methods[method_name]]
        if plan.listed_classifier(method_name, classifier):
            parts.append(classifiers[classifier])
        if plan.selects(method_name, classifier):
            parts.append(metric)
        keys = [part.fingerprint for part in parts]
        key = None if None in keys else fingerprint(keys)
        examined[method_name, classifier] = Examined(key, any(p.has_users_code for p in parts))
    return examined
