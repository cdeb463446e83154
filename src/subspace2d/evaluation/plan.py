"""An evaluation that has been checked and is ready to run, and the measure that it takes."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Generic, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from subspace2d.core.arrays import Stack, asarray_like, take_rows, to_numpy
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.moments import Remainders
from subspace2d.evaluation.corruption import Damage, with_outliers
from subspace2d.evaluation.devices import to_device
from subspace2d.evaluation.estimators import (
    Method,
    Named,
    Setting,
)
from subspace2d.evaluation.grids import DimensionGrid
from subspace2d.evaluation.outcome import Outcome
from subspace2d.evaluation.protocol import (
    Protocol,
)
from subspace2d.evaluation.provenance import without_folders
from subspace2d.evaluation.rows import NO_CLASSIFIER, Key, Tuning
from subspace2d.evaluation.scoring import Metric
from subspace2d.evaluation.splits import (
    Split,
)
from subspace2d.evaluation.sweep import Fold, Sweep

Collected = TypeVar("Collected", covariant=True)


class Measure(ABC, Generic[Collected]):
    """A task: what is recorded of a method on one split, and what result those records make."""

    caller: ClassVar[str]
    """The public function, for messages."""
    classifies: ClassVar[bool] = True
    """Whether it needs labels, classifiers and test images that were not fitted on."""
    higher_is_better: ClassVar[bool] = True
    picks_dimension: ClassVar[bool] = False
    """Whether each method is reported at its highest score, and so has its own default grid."""
    uses_threads: ClassVar[bool] = False
    """Whether `sweep` can use the plan's ``n_jobs`` threads, where splits are too few for them."""
    answers_each_alone: ClassVar[bool] = False
    """Whether an outcome is only an answer to each test image, whichever others are tested."""

    def obstacle(self, method: Method, has_labels: bool) -> str | None:
        """Why a method cannot do the task, in words that follow its name; None if it can."""
        return None

    def check(self, plan: "Plan[Collected]") -> None:
        """Refuse a plan that cannot be measured, or warn of it, before any work is done."""

    def require_memory(self, plan: "Plan[Collected]", n_jobs: int | None) -> None:
        """Refuse a plan that this machine's memory cannot hold."""

    def fold(
        self, plan: "Plan[Collected]", number: int, rng: np.random.Generator, seed: int
    ) -> Fold:
        """The images of one split, damaged by ``rng``. Its estimators get ``seed``."""
        split, n = plan.splits[number], len(plan.codes)
        train, test = (take_rows(plan.images, positions) for positions in split)
        if plan.damage is not None:
            train = asarray_like(train, plan.damage.apply(to_numpy(train), "train", rng))
            test = asarray_like(test, plan.damage.apply(to_numpy(test), "test", rng))
        train, test = to_device(train, plan.device), to_device(test, plan.device)
        shared = {}
        is_partition = np.array_equal(np.sort(np.concatenate(split)), np.arange(n))
        if plan.remainders and is_partition and 2 * len(split[0]) > n:
            shared[False] = FitCache(shortcuts=plan.remainders.shortcuts(number))
        trained = with_outliers(plan.codes[split[0]], train.shape[0])
        present, codes = np.unique(trained, return_inverse=True)
        return Fold(
            train,
            codes,
            plan.classes[present],
            test,
            seed,
            shared,
            plan.wants_evidence,
            number=number,
        )

    @abstractmethod
    def sweep(
        self,
        plan: "Plan[Collected]",
        method: Method,
        setting: Setting,
        classifiers: Sequence[BaseEstimator],
        fold: Fold,
    ) -> Sweep:
        """Fit on the training images, and answer for each test image at each dimension."""

    def score(self, plan: "Plan[Collected]", truth: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """The score of each row of answers, for test images whose codes are ``truth``."""
        return plan.metric(truth, answers)

    def inner_score(
        self, plan: "Plan[Collected]", truth: np.ndarray, answers: np.ndarray
    ) -> np.ndarray:
        """As `score`, for the training images that inner folds held out."""
        return self.score(plan, truth, answers)

    def detailed_position(self, plan: "Plan[Collected]", method: Method) -> int:
        """The position among the rising dimensions whose best setting gives the details."""
        return -1

    @abstractmethod
    def collect(self, plan: "Plan[Collected]", outcomes: Mapping[Key, list[Outcome]]) -> Collected:
        """The result, from the outcomes of each method and classifier on every split."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan(Generic[Collected]):
    """A protocol, with the images, splits and estimators that it describes."""

    protocol: Protocol
    measure: Measure[Collected]
    images: Stack
    classes: np.ndarray
    codes: np.ndarray
    has_labels: bool
    """False if all the images have the code 0, for lack of labels."""
    groups: np.ndarray | None
    splits: list[Split]
    methods: dict[str, Method]
    classifiers: dict[str, Named]
    seed: int
    damage: Damage | None
    select: bool
    tunes: bool
    """Whether any method or classifier of the comparison is tuned."""
    metric: Metric
    device: str | None
    remainders: Remainders | None
    name: str = ""
    """What tells it from the other plans of a run, in messages."""
    wants_evidence: bool = False
    n_jobs: int | None = None

    def pairs(self) -> list[Key]:
        """Each method with each classifier, or with its own."""
        pairs = []
        for name, method in self.methods.items():
            classifiers = [method.own_classifier] if method.own_classifier else self.classifiers
            pairs += [(name, classifier) for classifier in classifiers or [NO_CLASSIFIER]]
        return pairs

    @property
    def unswept(self) -> list[str]:
        """The methods that have no dimension to vary."""
        return [name for name, method in self.methods.items() if not method.dimension_parameter]

    def with_grid(self, grid: DimensionGrid) -> "Plan[Collected]":
        """The same plan for the methods of another grid."""
        methods = {name: self.methods[name] for name in grid.dimensions}
        return replace(self, protocol=replace(self.protocol, grid=grid), methods=methods)

    def can_share_fits(self, other: "Plan[object]") -> bool:
        """True if the plans differ only in their test images, or in how those are damaged."""
        ours, theirs = self.protocol, other.protocol
        damages = [plan.damage for plan in (self, other) if plan.damage]
        if not any("train" in damage.functions for damage in damages):
            ours = replace(ours, corruption=theirs.corruption)
        return (
            type(self.measure) is type(other.measure)
            and self.measure.answers_each_alone
            and replace(ours, cv=theirs.cv, split_sizes=theirs.split_sizes) == theirs
            and np.array_equal(self.groups, other.groups)  # type: ignore[arg-type]
            and all(
                np.array_equal(a[0], b[0]) for a, b in zip(self.splits, other.splits, strict=True)
            )
        )

    def dimension_scores(self, splits: Sequence[Outcome]) -> np.ndarray:
        """A pair's mean score at each dimension: on inner folds, or without any on test images."""
        if len(splits[0].inner_scores):
            return np.mean([outcome.inner_scores.max(axis=0) for outcome in splits], axis=0)
        pairs = zip(self.splits, splits, strict=True)
        scores = [self.measure.score(self, self.codes[t], each.answers) for (_, t), each in pairs]
        return np.mean(scores, axis=0)

    def listed_classifier(self, method: str, classifier: str) -> Named | None:
        """The classifier of a pair, unless the method is its own or the measure uses none."""
        return None if self.methods[method].own_classifier else self.classifiers.get(classifier)

    def candidates(self, method: str, classifier: str) -> list[tuple[Setting, Setting]]:
        """The settings of the method and of the classifier among which a pair is tuned."""
        listed = self.listed_classifier(method, classifier)
        theirs = listed.settings if listed else ({},)
        return [(first, second) for first in self.methods[method].settings for second in theirs]

    def is_tuned(self, method: str, classifier: str) -> bool:
        """Whether a pair has settings to choose among."""
        return self.candidates(method, classifier) != [({}, {})]

    def tuning(self, key: Key, splits: Sequence[Outcome]) -> Tuning:
        """How the candidates of a tuned pair did, in the columns of the grid."""
        grid, method = self.protocol.grid, self.methods[key[0]]
        return Tuning(
            [_joined(*candidate, key[1]) for candidate in self.candidates(*key)],
            grid.spread(method, np.array([each.inner_scores for each in splits]), np.nan),
            grid.spread(method, np.array([each.test_scores for each in splits]), np.nan),
        )

    def selects(self, method: str, classifier: str) -> bool:
        """Whether a pair is scored on inner folds. If any is tuned, all pick their dimension so."""
        if self.select or self.is_tuned(method, classifier):
            return True
        has_choice = method in self.protocol.grid.defaults or self.protocol.dimensions(method)[1:]
        return self.measure.picks_dimension and self.tunes and bool(has_choice)


def _joined(of_method: Setting, of_classifier: Setting, classifier: str) -> Setting:
    """The settings of a method and of its classifier, which is named where both have a key."""
    joined = dict(of_method)
    for key, value in of_classifier.items():
        joined[f"{classifier}:{key}" if key in of_method else key] = value
    return {
        key: without_folders(str(value)) if isinstance(value, str | os.PathLike) else value
        for key, value in joined.items()
    }
