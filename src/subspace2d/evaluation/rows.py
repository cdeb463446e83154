"""The names and records of which results consist."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from subspace2d.evaluation import statistics
from subspace2d.evaluation.estimators import Setting

Key: TypeAlias = tuple[str, str]
"""A method and a classifier, named as the user named them."""

Place: TypeAlias = Mapping[str, Hashable]
"""A value on each of some axes of a study, as ``{"dataset": "ORL", "cv": "first:5"}``."""

OWN_CLASSIFIER = "own"
"""Stands for the classifier of a user's method that is a classifier itself."""
NO_CLASSIFIER = ""
"""Stands for the classifier where the measure uses none."""

CLASSIFICATION = "classification"
RECONSTRUCTION = "reconstruction"
CLUSTERING = "clustering"
TASKS = (CLASSIFICATION, RECONSTRUCTION, CLUSTERING)


@dataclass(frozen=True, kw_only=True)
class Row:
    """The score of a method and a classifier at one dimension, under one condition."""

    place: Place = field(default_factory=dict)
    method: str
    classifier: str
    n_components: int | float | None
    """The dimension that was used; None for a method that has none."""
    requested: int | float | None = None
    """The dimension in the grid, which is larger where the images allow no more."""
    n_features: float | None
    score: float
    std: float


class PairedTest(statistics.Tally):
    """An item of `Result.paired_tests`."""

    method: str
    classifier: str
    other_method: str
    other_classifier: str
    p_value: float
    p_holm: float
    p_splits: float | None
    p_splits_holm: float | None


class Sentence(NamedTuple):
    """A sentence without its full stop, and the keywords of its sources in the bibliography."""

    text: str
    sources: tuple[str, ...] = ()
    in_general: str = ""
    """What stands for it and its like, where they differ from one condition to another."""


@dataclass(eq=False)
class Tuning:
    """How each candidate setting of a method did on inner folds of the training images.

    Attributes
    ----------
    settings : list of dict
        The candidates, each from parameter to value.
    scores : ndarray of shape (splits, settings, dimensions)
        Each split uses, at each dimension, the first of the best settings.
    test_scores : ndarray like ``scores``, or None
        The same on the test images. Nothing is chosen by them. A file of format 2 has none.
    """

    settings: list[Setting]
    scores: np.ndarray
    test_scores: np.ndarray | None = None


@dataclass(frozen=True, kw_only=True)
class SummaryRow(Row):
    """A row at the dimension that was picked. `Result.summary` explains its fields."""

    figures: Mapping[str, float]
    """Those that only its task has, as "accuracy"."""
    low: float
    high: float
    picked_on: str
    ranked_on: str
    tuned: Setting | None
    tuned_ties: list[Setting] | None
    has_spread: bool
    test: PairedTest | None = None
    """That of ours against this row, if a method is ours."""

    def as_dict(self) -> dict[str, object]:
        """An item of `Result.summary`."""
        first = ("method", "classifier", "n_components", "n_features")
        last = ("score", "std", "low", "high", "picked_on", "tuned", "tuned_ties", "ranked_on")
        values = {**vars(self), **self.figures}
        return {key: values[key] for key in (*first, *self.figures, *last)}


@dataclass(frozen=True, kw_only=True)
class Fit:
    """One fit of a method by itself, on the first split, as its best row of the summary has it.

    Attributes
    ----------
    n_components : int, float or None
    seconds : float
    n_iter : int or None
    history : list of float
        The objective at each step, if the method reports it.
    points : list of [x, y]
        Some images of a few classes, in the plane of their features' two principal components.
    labels : list of str
    is_test : list of bool
        For each point, its class, and whether it is a test image.
    """

    n_components: int | float | None
    seconds: float
    n_iter: int | None
    history: list[float]
    points: list[list[float]]
    labels: list[str]
    is_test: list[bool]
