"""An evaluation that has been checked and is ready to run, and the measure that it takes."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from subspace2d.core.arrays import Stack, asarray_like, is_foreign, take_rows, to_numpy
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.folds import grouped_inner_folds
from subspace2d.core.moments import Remainders, is_exact
from subspace2d.core.parameters import check_choice, check_flags
from subspace2d.datasets.dataset import Dataset
from subspace2d.evaluation.base_result import NO_CLASSIFIER, Key, Tuning
from subspace2d.evaluation.corruption import Corrupt, Damage, read_damage, with_outliers
from subspace2d.evaluation.devices import to_device
from subspace2d.evaluation.estimators import (
    Grid,
    Listing,
    Method,
    Named,
    Setting,
    read_classifiers,
    read_methods,
    require_listed,
)
from subspace2d.evaluation.grids import DimensionGrid, DimensionsArgument, make_grid
from subspace2d.evaluation.inputs import Seed, as_images, as_seed
from subspace2d.evaluation.protocol import (
    CLAIMS,
    NEW_IMAGES,
    OVER_SPLITS,
    EstimatorDescription,
    Protocol,
    describe_data,
)
from subspace2d.evaluation.provenance import versions, without_folders
from subspace2d.evaluation.scoring import Metric, Scoring, make_metric
from subspace2d.evaluation.splits import (
    CrossValidation,
    Split,
    default_cv,
    given_sizes,
    independent_repeats,
    make_splits,
)
from subspace2d.evaluation.sweep import Fold, Sweep
from subspace2d.methods.validation import check_labels

Collected = TypeVar("Collected", covariant=True)


class Outcome(NamedTuple):
    """What one method and classifier did on one split, at the method's rising dimensions."""

    answers: np.ndarray
    """What the measure records of each test image, (dimensions, test images)."""
    n_features: np.ndarray
    inner_scores: np.ndarray
    """The score on inner folds of the training images, (settings, dimensions); or no rows."""
    history: np.ndarray
    fit_seconds: float
    seconds: float
    details: Mapping[str, np.ndarray]
    """Any further arrays that the measure keeps."""
    test_scores: np.ndarray
    """As ``inner_scores``, on the test images. Nothing is chosen by them."""
    evidence: str = ""
    """If the plan wants it, a digest of how the method and the classifier behaved."""

    @staticmethod
    def joined(parts: Sequence["Outcome"], order: np.ndarray) -> "Outcome":
        """One outcome for the dimensions of all, which ``order`` puts from the smallest up."""
        owners = [part for part in parts for _ in part.n_features]
        return owners[order[-1]]._replace(
            answers=np.concatenate([part.answers for part in parts])[order],
            n_features=np.concatenate([part.n_features for part in parts])[order],
            inner_scores=np.hstack([part.inner_scores for part in parts])[:, order],
            test_scores=np.hstack([part.test_scores for part in parts])[:, order],
            fit_seconds=sum(part.fit_seconds for part in parts),
            seconds=sum(part.seconds for part in parts),
        )

    def as_arrays(self) -> dict[str, ArrayLike]:
        """All but the evidence, for the result store."""
        return {
            "answers": self.answers,
            "n_features": self.n_features,
            "inner_scores": self.inner_scores,
            "test_scores": self.test_scores,
            "history": self.history,
            "seconds": [self.fit_seconds, self.seconds],
            **self.details,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Outcome":
        """The inverse of `as_arrays`."""
        rest = dict(arrays)
        fit_seconds, seconds = rest.pop("seconds").tolist()
        return cls(
            answers=rest.pop("answers"),
            n_features=rest.pop("n_features"),
            inner_scores=rest.pop("inner_scores"),
            test_scores=rest.pop("test_scores"),
            history=rest.pop("history"),
            fit_seconds=fit_seconds,
            seconds=seconds,
            details=rest,
        )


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


def make_plan(
    measure: Measure[Collected],
    data: Dataset,
    methods: Listing,
    classifiers: Listing = (),
    *,
    n_components: DimensionsArgument = None,
    cv: object = None,
    groups: ArrayLike | None = None,
    select: bool = False,
    tune: Mapping[str, Grid] | None = None,
    scoring: Scoring | None = None,
    ours: str | None = None,
    claim: str = NEW_IMAGES,
    corrupt: Corrupt | None = None,
    tensor: bool = False,
    image_shape: tuple[int, ...] | None = None,
    random_state: Seed = 0,
    device: str | None = None,
    titles: Mapping[str, str] | None = None,
    skip: bool = False,
) -> Plan[Collected]:
    """Check the arguments of `compare` and its kin, resolve the names, and make the splits.

    A method that cannot do the task is an error or, with ``skip``, is left out with the reason.
    """
    check_flags(select=select, tensor=tensor)
    check_choice("claim", claim, tuple(CLAIMS))
    tensor = tensor or bool(data.preprocessing.get("tensor"))
    listed, rules = _estimators(methods, classifiers if measure.classifies else None, tune or {})
    # A name with a path among its settings is known by its shortened form.
    ours = without_folders(ours) if isinstance(ours, str) else ours
    require_listed("ours", [] if ours is None else [ours], listed)
    if isinstance(n_components, Mapping):
        n_components = {without_folders(name): grid for name, grid in n_components.items()}

    seed, damage = as_seed(random_state), read_damage(corrupt)
    streams = not measure.classifies and cv is None and damage is None and not tune
    images = as_images(data.images, image_shape, stream=streams, tensor=tensor)
    n, shape = images.shape[0], tuple(images.shape[1:])
    if damage is not None:
        damage.corruption.check_fits(shape)
        damage = replace(damage, unit_length=bool(data.preprocessing.get("unit_length")))
    has_labels = measure.classifies or data.labels is not None
    classes, codes = check_labels(
        measure.caller, data.labels if has_labels else np.zeros(n, int), n
    )
    if measure.classifies:
        if len(classes) < 2:
            raise ValueError("There is only 1 class, so nothing to classify.")
        cv = default_cv(codes) if cv is None else cv
    if cv is None:
        splits = [(np.arange(n), np.arange(n))]
    else:
        splits = make_splits(cv, classes, codes, groups, seed)
    if claim == OVER_SPLITS and len(independent_repeats(splits, n)) < 2:
        raise ValueError(
            "A claim over random splits needs two or more independent repeats, as cv "
            "'stratified:10x5' or 'per-class:5x20' gives."
        )

    listed = [method.for_samples(shape, tensor) for method in listed]
    listed = [replace(each, title=(titles or {}).get(each.name, each.title)) for each in listed]
    rules = [replace(each, title=(titles or {}).get(each.name, each.title)) for each in rules]
    skipped = {m.name: reason for m in listed if (reason := measure.obstacle(m, has_labels))}
    if skipped and (not skip or len(skipped) == len(listed)):
        raise ValueError(" ".join(f"{name} {reason}." for name, reason in skipped.items()))
    described, listed = listed, [method for method in listed if method.name not in skipped]
    if isinstance(n_components, Mapping):
        n_components = {name: grid for name, grid in n_components.items() if name not in skipped}
    metric = make_metric(scoring, classes)
    trainings = (codes[train] for train, _ in splits)
    grid = make_grid(n_components, listed, shape, trainings, separate=measure.picks_dimension)
    protocol = Protocol(
        grid=grid,
        methods={
            method.name: EstimatorDescription.of(
                method, has_default_grid=method.name in grid.defaults
            )
            for method in described
        },
        skipped=skipped,
        classifiers={rule.name: EstimatorDescription.of(rule) for rule in rules},
        data=describe_data(data, images, codes),
        cv=CrossValidation.read(cv),
        n_splits=0 if cv is None else len(splits),
        split_sizes=given_sizes(cv, splits),
        corruption=damage.corruption if damage else None,
        scoring=metric.name if measure.classifies else None,
        ours=None if ours in skipped else ours,
        claim=claim,
        seed=seed,
        versions=versions(),
    )
    untouched = damage is None and device in (None, "cpu") and not is_foreign(images)
    shares_moments = measure.classifies and untouched and len(shape) == 2 and is_exact(images)
    plan = Plan(
        protocol=protocol,
        measure=measure,
        images=images,
        classes=classes,
        codes=codes,
        has_labels=has_labels,
        groups=None if groups is None else np.unique(groups, return_inverse=True)[1],
        splits=splits,
        methods={method.name: method for method in listed},
        classifiers={rule.name: rule for rule in rules},
        seed=seed,
        damage=damage,
        select=select,
        tunes=any(each.settings != ({},) for each in [*listed, *rules]),
        metric=metric,
        device=device,
        remainders=Remainders(images, [test for _, test in splits]) if shares_moments else None,
    )
    measure.check(plan)
    _check_training_sets(plan)
    return plan


def _estimators(
    methods: Listing, classifiers: Listing | None, tune: Mapping[str, Grid]
) -> tuple[list[Method], list[Named]]:
    """The methods and the classifiers, each with the settings among which it is tuned."""
    listed = read_methods(methods)
    rules = [] if classifiers is None else read_classifiers(classifiers)
    grids = {without_folders(name): grid for name, grid in dict(tune).items()}
    require_listed("tune", grids, [*listed, *rules])
    listed = [each.tuned(grids.pop(each.name)) if each.name in grids else each for each in listed]
    rules = [each.tuned(grids[each.name]) if each.name in grids else each for each in rules]
    return listed, rules


def _check_training_sets(plan: Plan[object]) -> None:
    """Refuse training sets that are too small to select or to fit on."""
    sizes = (np.unique(plan.codes[train], return_counts=True)[1] for train, _ in plan.splits)
    poorest = min(sizes, key=lambda each: min(len(each), each.max()))
    selects = any(plan.selects(*pair) for pair in plan.pairs())
    if selects and poorest.max() < 2:
        raise ValueError(
            "To select a dimension or tune a setting, some class needs two training images."
        )
    if selects and plan.groups is not None:
        rng = np.random.default_rng(0)
        trains = [(plan.codes[train], plan.groups[train]) for train, _ in plan.splits]
        if not all(grouped_inner_folds(*train, rng) for train in trains):
            warnings.warn(
                "In some training sets no class has two groups, so dimensions and settings are "
                "chosen on folds that ignore the groups. They may suit new groups poorly.",
                stacklevel=4,
            )
    for name, method in plan.methods.items():
        try:
            method.check_class_sizes(poorest)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error


def _joined(of_method: Setting, of_classifier: Setting, classifier: str) -> Setting:
    """The settings of a method and of its classifier, which is named where both have a key."""
    joined = dict(of_method)
    for key, value in of_classifier.items():
        joined[f"{classifier}:{key}" if key in of_method else key] = value
    return {
        key: without_folders(str(value)) if isinstance(value, str | os.PathLike) else value
        for key, value in joined.items()
    }
