"""The result of reconstruction: each method's error, and pictures of what it rebuilds."""

from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from subspace2d.evaluation.base_result import NO_CLASSIFIER, Key, Result, Row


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

    Attributes
    ----------
    errors : dict of method to ndarray of shape (dimensions,)
        The mean over the images of the Frobenius norm of the error; NaN at a dimension that the
        method was not given, or cannot reach.
    std : dict of method to ndarray of shape (dimensions,)
        The standard deviation of that norm over the images.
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
    rebuilt : dict of method to ndarray
        Those images, rebuilt from ``rebuilt_components``. All these pictures are thinned to at
        most 256 pixels a side. A tensor is shown by the middle slice of its later modes.
    rebuilt_components : int or float
        The dimension nearest to a quarter of the images' shorter side, or to 10 if that is less.
    seconds : dict of method to float
    settings : dict
    """

    score_name = "error"
    higher_is_better = False

    errors: dict[str, np.ndarray] = field(default_factory=dict)
    std: dict[str, np.ndarray] = field(default_factory=dict)
    n_features: dict[str, np.ndarray] = field(default_factory=dict)
    variance: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    bases: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    examples: dict[str, np.ndarray]
    rebuilt: dict[str, np.ndarray] = field(default_factory=dict)
    rebuilt_components: int | float
    seconds: dict[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        return (
            f"<Reconstruction by {', '.join(self.errors)} at {len(self.n_components)} dimension(s)>"
        )

    def records(self) -> list[ErrorRecord]:
        """One dict for each method and dimension, as ``pandas.DataFrame`` takes them."""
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
        largest = max(np.nanmax(errors) for errors in self.errors.values())
        return int(np.clip(3 - np.floor(np.log10(largest)), 1, 8)) if largest > 1e-8 else 3

    def rows(self) -> list[Row]:
        """The `records`, as rows of the long table."""
        return [
            Row(
                method=record["method"],
                classifier=NO_CLASSIFIER,
                n_components=record["n_components"],
                requested=record["n_components"],
                n_features=record["n_features"],
                score=record["error"],
                std=record["std"],
            )
            for record in self.records()
        ]

    def times(self) -> dict[Key, float]:
        """The values of ``seconds``."""
        return {(method, NO_CLASSIFIER): seconds for method, seconds in self.seconds.items()}

    def describe_score(self) -> str:
        """What a row's score is the mean of, for the note under a table."""
        images = "test images" if self.protocol.n_splits else "images that were fitted on"
        return f"The Frobenius norm of the error, averaged over the {images}."
