"""The state of one plan in a run: the outcomes that it has, and where the store keeps them."""

from collections import Counter
from collections.abc import Mapping
from typing import Generic

import numpy as np
from sklearn.base import clone

from subspace2d.evaluation.cells import Cell
from subspace2d.evaluation.default_grids import DefaultGrid
from subspace2d.evaluation.outcome import Outcome
from subspace2d.evaluation.picking import best_position
from subspace2d.evaluation.plan import Collected, Plan
from subspace2d.evaluation.rows import Key
from subspace2d.persistence.fingerprint import Examined, examine, fingerprint, helpers_fingerprint
from subspace2d.persistence.store import ResultStore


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
        self.cells = [Cell(n, *pair) for n in range(len(plan.splits)) for pair in plan.pairs()]
        # For each unfinished piece, the number of its cells that are still to come.
        self._missing = Counter(cell[:2] for cell in self.cells if cell not in self.outcomes)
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

    @property
    def n_done(self) -> int:
        """The pieces that are finished."""
        return self.n_pieces - len(self._missing)

    def unreadable_methods(self) -> list[str]:
        """The methods whose outcomes cannot be kept, for lack of a fingerprint."""
        return [method for (method, _), found in self._examined.items() if not found.fingerprint]

    def users_pairs(self) -> list[Key]:
        """The pairs of a method and a classifier that run some code of a user's."""
        examined = self._examined or _examine(self.plan)
        return [pair for pair, found in examined.items() if found.has_users_code]

    def add(self, cell: Cell, outcome: Outcome) -> None:
        """Take a finished cell."""
        self.outcomes[cell] = outcome
        piece = (cell.split, cell.method)
        self._missing[piece] -= 1
        if not self._missing[piece]:
            del self._missing[piece]

    def write(self, cell: Cell, outcome: Outcome) -> None:
        """Keep a finished cell for another run. Any thread may call this."""
        self._store.write(self._keys.get(cell), outcome.as_arrays())

    def reuse_on_evidence(self) -> None:
        """Read the stored outcomes of users' code that behaved on the first split as it did now."""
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
                    self.add(cell, Outcome.from_arrays(arrays))
                    self._n_reused += 1

    # Default grids.

    def next_dimensions(self, name: str, default: DefaultGrid) -> list[int]:
        """Where a method should be measured next, for all its classifiers; empty when done."""
        measured = sorted(self.dimensions(name))
        if default.fine.issubset(measured):
            return []
        scores = (self.plan.dimension_scores(self._all_outcomes(p)) for p in self._pairs(name))
        return default.next_dimensions(measured, (measured[best_position(s)] for s in scores))

    def add_round(self, name: str, dimensions: list[int]) -> "Job[Collected]":
        """A new job, for a method at these further dimensions."""
        pairs = self._pairs(name) if self._examined else []
        examined = {pair: _at(self._examined[pair], dimensions) for pair in pairs}
        plan = self.plan.with_grid(self.plan.protocol.grid.only(name, dimensions))
        self.rounds.append(Job(plan, self._store, {}, examined))
        return self.rounds[-1]

    def dimensions(self, name: str) -> list[int]:
        """The dimensions of a method with a default grid, in the order of the rounds."""
        grids = (job.plan.protocol.grid.dimensions[name] for job in self._rounds_of(name))
        return [int(dimension) for grid in grids for dimension in grid if dimension]

    def _pairs(self, name: str) -> list[Key]:
        return [pair for pair in self.plan.pairs() if pair[0] == name]

    def _rounds_of(self, name: str) -> "list[Job[Collected]]":
        return [job for job in self.rounds if name in job.plan.methods]

    def _all_outcomes(self, pair: Key) -> list[Outcome]:
        """A pair's outcome on each split, at the dimensions of all the rounds."""
        rounds = self._rounds_of(pair[0])
        cells = [Cell(number, *pair) for number in range(len(self.plan.splits))]
        if len(rounds) == 1:
            return [self.outcomes[cell] for cell in cells]
        order = np.argsort(self.dimensions(pair[0]))
        return [Outcome.joined([job.outcomes[cell] for job in rounds], order) for cell in cells]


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
