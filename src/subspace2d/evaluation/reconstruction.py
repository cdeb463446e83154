"""The result of reconstruction: each method's error, and pictures of what it rebuilds."""

import math
from dataclasses import dataclass, field
from typing import Literal, TypedDict

import numpy as np

from subspace2d.evaluation.base_result import Result
from subspace2d.evaluation.rows import (
    NO_CLASSIFIER,
    RECONSTRUCTION,
    Key,
    PairedTest,
    Sentence,
    SummaryRow,
)
from subspace2d.evaluation.uncertainty import Design, Evidence


class ErrorRecord(TypedDict):
    """An item of `Reconstruction.records`."""

    method: str
    n_components: int | float
    n_features: int
    error: float
    std: float


@dataclass(eq=False, repr=False, kw_only=True)
class Reconstruction(Result):
    """The result of `compare_reconstruction`.

    An error falls with the dimension, so `summary` and `paired_tests` compare all methods at one
    dimension, ``rebuilt_components``. A row of the summary has ``error``, which equals its
    ``score``, and the ``std`` of that over the splits. A method whose grid lacks that dimension has
    no row, and a file of format 2 has none at all.

    Attributes
    ----------
    errors : dict of method to ndarray of shape (dimensions,)
        The mean over the images of the Frobenius norm of the error; NaN at a dimension that the
        method was not given, or cannot reach.
    std : dict of method to ndarray of shape (dimensions,)
        The standard deviation of that norm over the images.
    scores : dict of (method, "") to ndarray of shape (splits, dimensions)
        The mean error on each split.
    image_errors : dict of method to ndarray
        At ``rebuilt_components``, the error of each test image of each split in turn.
    splits, groups, tuning, fits
        As in a `Comparison`. The scores in ``tuning`` are errors.
    n_components : list
    n_features : dict of method to ndarray of shape (dimensions,)
        The numbers stored per image.
    variance : dict of method to dict of side to ndarray
        The cumulative share of the variance, by component, for methods that report one. The side
        is "left", "right" or "flat".
    bases : dict of method to dict of side to ndarray of shape (components, h, w)
        The leading basis images of the linear methods. The side "both" is ``v_j u_j'``.
    examples : dict of str to ndarray of shape (images, h, w)
        A few images, under "original" and, where they were damaged before projection, "damaged".
    example_names : list of str
        If those images were chosen, what they are called, and whether they were trained on.
    rebuilt : dict of method to ndarray
        Those images, rebuilt from ``rebuilt_components``. All these pictures are thinned to at
        most 256 pixels a side. A tensor is shown by the middle slice of its later modes.
    rebuilt_components : int or float
        The dimension of the summary, the tests and the pictures.
    seconds : dict of method to float
    settings : dict
    """

    task = RECONSTRUCTION
    score_name = "error"
    higher_is_better = False

    errors: dict[str, np.ndarray] = field(default_factory=dict)
    std: dict[str, np.ndarray] = field(default_factory=dict)
    n_features: dict[str, np.ndarray] = field(default_factory=dict)
    variance: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    bases: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    image_errors: dict[str, np.ndarray] = field(default_factory=dict)
    examples: dict[str, np.ndarray]
    example_names: list[str] = field(default_factory=list)
    rebuilt: dict[str, np.ndarray] = field(default_factory=dict)
    rebuilt_components: int | float
    seconds: dict[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        return (
            f"<Reconstruction by {', '.join(self.errors)} at {len(self.n_components)} dimension(s)>"
        )

    def records(self) -> list[ErrorRecord]:
        """One dict for each method and dimension, as ``pandas.DataFrame`` takes them.

        ``std`` is over the images here, and over the splits in `summary`.
        """
        return [
            {
                "method": method,
                "n_components": dimension,
                "n_features": int(self.n_features[method][column]),
                "error": float(errors[column]),
                "std": float(self.std[method][column]),
            }
            for method, errors in self.errors.items()
            for column, dimension in enumerate(self.n_components)
            if not np.isnan(errors[column])
        ]

    @property
    def scoring(self) -> str:
        """The name of the metric."""
        return "mean reconstruction error"

    @property
    def decimals(self) -> int:
        """Enough decimal places for four figures of the largest error."""
        largest = self._largest_error
        return max(3 - math.floor(math.log10(largest)), 1) if largest else 3

    @property
    def _largest_error(self) -> float:
        return float(max(np.nanmax(errors) for errors in self.errors.values()))

    def times(self) -> dict[Key, float]:
        """The values of ``seconds``, for one split."""
        n_splits = max(self.protocol.n_splits, 1)
        return {(m, NO_CLASSIFIER): seconds / n_splits for m, seconds in self.seconds.items()}

    def describe_score(self) -> str:
        """What a row's score is the mean of, for the note under a table."""
        images = "test images" if self.protocol.n_splits else "images that were fitted on"
        return f"The Frobenius norm of the error, averaged over the {images}."

    def summary_rows(self) -> list[SummaryRow]:
        """As for any result, but a file of format 2 holds too little for them."""
        return super().summary_rows() if self.image_errors else []

    def paired_tests(self, *, ours: str | Literal[False] | None = None) -> list[PairedTest]:
        """As `Comparison.paired_tests`, of the errors at ``rebuilt_components``."""
        return super().paired_tests(ours=ours) if self.image_errors else []

    @property
    def _column(self) -> int:
        return self.n_components.index(self.rebuilt_components)

    def _design(self) -> Design:
        one_class = np.zeros(self.protocol.data.n_images, int)
        return Design(self.splits, one_class, self.groups, self.scoring, self._largest_error)

    def _summarised(self) -> list[Key]:
        return [(method, NO_CLASSIFIER) for method in self.image_errors]

    def _picked_on(self, key: Key) -> str:
        return "fixed"

    def _picks(self, key: Key) -> np.ndarray:
        return np.full(len(self.splits), self._column)

    def _evidence(self, key: Key, design: Design) -> Evidence:
        return design.mean_of(self.image_errors[key[0]], self.scores[key][:, self._column])

    def _means(self, key: Key) -> np.ndarray:
        return self.errors[key[0]]

    def _score(self, key: Key, evidence: Evidence) -> float:
        return float(self.errors[key[0]][self._column])

    def _interval(self, key: Key, evidence: Evidence, design: Design) -> tuple[float, float]:
        error, margin = self._score(key, evidence), design.margin(evidence)
        return max(error - margin, 0.0), error + margin

    def _figures(self, key: Key, evidence: Evidence, design: Design) -> dict[str, float]:
        return {"error": self._score(key, evidence)}

    def _n_features(self, method: str, column: int) -> float:
        return float(self.n_features[method][column])

    def _describe_one_split(self, design: Design, units: str) -> list[Sentence]:
        if self.protocol.n_splits:
            return super()._describe_one_split(design, units)
        return [Sentence("The tests are paired t tests over the images that were fitted on")]
