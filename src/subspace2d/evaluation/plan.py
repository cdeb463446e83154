"""A comparison that has been checked, and what it does on one split."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from subspace2d.core.arrays import Array, asarray_like, take_rows, to_numpy
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.folds import grouped_inner_folds, inner_folds
from subspace2d.core.moments import Remainders
from subspace2d.evaluation.corruption import Damage
from subspace2d.evaluation.devices import to_device
from subspace2d.evaluation.estimators import Method, Named, Setting
from subspace2d.evaluation.grids import DimensionGrid
from subspace2d.evaluation.scoring import Metric
from subspace2d.evaluation.splits import Split
from subspace2d.evaluation.sweep import Fold, Sweep, sweep
from subspace2d.plugin_files import place_in_plugin


class Cell(NamedTuple):
    """The smallest piece of work that is kept: one method and classifier on one split."""

    split: int
    method: str
    classifier: str


class Outcome(NamedTuple):
    """The result of a cell, at the method's rising counts."""

    predictions: np.ndarray
    """Class codes, (counts, test images)."""
    n_features: np.ndarray
    inner_scores: np.ndarray
    """The score on inner folds of the training images, (settings, counts); or no rows."""
    history: np.ndarray
    fit_seconds: float
    seconds: float
    evidence: str
    """If the plan wants it, a digest of how the method and the classifier behaved."""


class _InnerFold(NamedTuple):
    """Positions among a split's training images. Only the shared work is kept between methods."""

    kept: np.ndarray
    held: np.ndarray
    shared: dict[bool, FitCache]


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """All that the cells of a comparison have in common."""

    images: Array
    classes: np.ndarray
    codes: np.ndarray
    groups: np.ndarray | None
    splits: list[Split]
    methods: dict[str, Method]
    classifiers: dict[str, Named]
    grid: DimensionGrid
    seed: int
    damage: Damage | None
    select: bool
    metric: Metric
    device: str | None
    remainders: Remainders | None
    settings: dict[str, Any]
    """What the result records."""
    wants_evidence: bool = False

    def rows(self) -> list[tuple[str, str]]:
        """The pairs of a method and a classifier."""
        return [
            (name, classifier)
            for name, method in self.methods.items()
            for classifier in (
                [method.own_classifier] if method.own_classifier else self.classifiers
            )
        ]

    def candidates(self, method: str, classifier: str) -> list[tuple[Setting, Setting]]:
        """The settings of the method and of the classifier among which a row is tuned."""
        own = self.methods[method]
        theirs = ({},) if own.own_classifier else self.classifiers[classifier].settings
        return [(first, second) for first in own.settings for second in theirs]

    def selects(self, method: str, classifier: str) -> bool:
        """Whether a row is scored on inner folds."""
        return self.select or self.candidates(method, classifier) != [({}, {})]

    def check_training_sets(self) -> None:
        """Refuse, before any work, training sets that are too small to select or to fit on."""
        sizes = (np.unique(self.codes[train], return_counts=True)[1] for train, _ in self.splits)
        poorest = min(sizes, key=lambda each: min(len(each), each.max()))
        if poorest.max() < 2 and any(self.selects(*row) for row in self.rows()):
            raise ValueError(
                "To select a count or tune a setting, some class needs two training images."
            )
        if self.groups is not None and any(self.selects(*row) for row in self.rows()):
            rng = np.random.default_rng(0)
            trains = [(self.codes[train], self.groups[train]) for train, _ in self.splits]
            if not all(grouped_inner_folds(*train, rng) for train in trains):
                warnings.warn(
                    "In some training sets no class has two groups, so counts and settings are "
                    "chosen on folds that ignore the groups. They may suit new groups poorly.",
                    stacklevel=4,
                )
        for name, method in self.methods.items():
            try:
                getattr(method.estimator, "check_class_sizes", lambda _: None)(poorest)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from error

    def run(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Outcome]]:
        """Run cells of one split. Randomness depends on the seed and the split's number alone."""
        number = cells[0].split
        damaging, dealing, seeding = np.random.default_rng([self.seed, number]).spawn(3)
        outer = self._outer_fold(number, damaging, int(seeding.integers(2**31)))
        inner = cache(
            lambda: [_InnerFold(*pair, {}) for pair in self._inner_folds(number, dealing)]
        )
        for name in dict.fromkeys(cell.method for cell in cells):
            own = [cell for cell in cells if cell.method == name]
            selecting = [cell.classifier for cell in own if self.selects(name, cell.classifier)]
            try:
                scores = self._inner_scores(name, selecting, outer, inner()) if selecting else {}
                outcomes = self._outcomes(name, [cell.classifier for cell in own], scores, outer)
            except ValueError as error:
                raise ValueError(f"{name}: {error}{place_in_plugin(error)}") from error
            yield from zip(own, outcomes, strict=True)

    def _inner_folds(self, number: int, rng: np.random.Generator) -> list[Split]:
        """Folds of a split's training images, which keep its groups together if they can."""
        train = self.splits[number][0]
        codes = self.codes[train]
        folds = [] if self.groups is None else grouped_inner_folds(codes, self.groups[train], rng)
        return folds or inner_folds(codes, rng)

    def _outer_fold(self, number: int, rng: np.random.Generator, seed: int) -> Fold:
        split = self.splits[number]
        train, test = (take_rows(self.images, positions) for positions in split)
        if self.damage is not None:
            train, test = (
                asarray_like(part, self.damage.apply(to_numpy(part), name, rng))
                for name, part in (("train", train), ("test", test))
            )
        train, test = to_device(train, self.device), to_device(test, self.device)
        shared, n = {}, len(self.codes)
        is_partition = np.array_equal(np.sort(np.concatenate(split)), np.arange(n))
        if self.remainders and is_partition and 2 * len(split[0]) > n:
            shared[False] = FitCache(partial(self.remainders.without, number))
        present, codes = np.unique(self.codes[split[0]], return_inverse=True)
        return Fold(train, codes, self.classes[present], test, seed, shared, self.wants_evidence)

    def _sweep(
        self, name: str, setting: Setting, classifiers: list[tuple[str, Setting]], fold: Fold
    ) -> Sweep:
        """Sweep a method, with predictions numbered among all classes."""
        method = self.methods[name]
        listed = [] if method.own_classifier else classifiers
        estimators = [self.classifiers[key].copy(fold.seed, own) for key, own in listed]
        result = sweep(method, setting, estimators, self.grid.rising(method), fold)
        numbers = np.searchsorted(self.classes, fold.classes)
        numbers = numbers.astype(np.min_scalar_type(len(self.classes)))
        return result._replace(predictions=numbers[result.predictions])

    def _sweeps(
        self, name: str, wanted: list[tuple[str, int]], fold: Fold
    ) -> dict[tuple[str, int], tuple[Sweep, int]]:
        """For each classifier and candidate number, its sweep and its place in that."""
        results: dict[tuple[str, int], tuple[Sweep, int]] = {}
        pairs = {key: self.candidates(name, key[0])[key[1]] for key in wanted}
        for setting in self.methods[name].settings:
            if keys := [key for key, (first, _) in pairs.items() if first is setting]:
                result = self._sweep(name, setting, [(key[0], pairs[key][1]) for key in keys], fold)
                results |= {key: (result, place) for place, key in enumerate(keys)}
        return results

    def _inner_scores(
        self,
        name: str,
        classifiers: list[str],
        outer: Fold,
        folds: list[_InnerFold],
    ) -> dict[str, np.ndarray]:
        """For each classifier, the score of every candidate at every count, on training images."""
        sizes = {key: len(self.candidates(name, key)) for key in classifiers}
        wanted = [(key, number) for key, size in sizes.items() for number in range(size)]
        answers: dict[tuple[str, int], list[np.ndarray]] = {key: [] for key in wanted}
        for kept, held, shared in folds:
            train, test = take_rows(outer.train, kept), take_rows(outer.train, held)
            present, codes = np.unique(outer.codes[kept], return_inverse=True)
            fold = Fold(train, codes, outer.classes[present], test, outer.seed, shared)
            for key, (result, place) in self._sweeps(name, wanted, fold).items():
                answers[key].append(result.predictions[place])
        held_out = np.concatenate([held for _, held, _ in folds])
        truth = np.searchsorted(self.classes, outer.classes)[outer.codes[held_out]]
        return {
            key: np.array([self.metric(truth, np.hstack(answers[key, n])) for n in range(size)])
            for key, size in sizes.items()
        }

    def _outcomes(
        self, name: str, classifiers: list[str], scores: dict[str, np.ndarray], fold: Fold
    ) -> list[Outcome]:
        """Predict the test images, at each count with the first of its best candidates."""
        n_counts = len(self.grid.rising(self.methods[name]))
        inner = {key: scores.get(key, np.zeros((0, n_counts))) for key in classifiers}
        best = {
            k: v.argmax(axis=0).tolist() if len(v) else [0] * n_counts for k, v in inner.items()
        }
        wanted = [(key, number) for key in classifiers for number in sorted(set(best[key]))]
        sweeps, outcomes = self._sweeps(name, wanted, fold), []
        for key in classifiers:
            used = list(enumerate(sweeps[key, number] for number in best[key]))
            outcome = Outcome(
                predictions=np.array([result.predictions[place, k] for k, (result, place) in used]),
                n_features=np.array([result.n_features[k] for k, (result, _) in used]),
                inner_scores=inner[key],
                history=used[-1][1][0].history,
                fit_seconds=float(np.mean([result.fit_seconds for _, (result, _) in used])),
                seconds=float(np.mean([result.seconds[place] for _, (result, place) in used])),
                evidence="".join(result.evidence[place] for _, (result, place) in used),
            )
            outcomes.append(outcome)
        return outcomes
