"""Fitting any estimator on a stack of images."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator

from subspace2d.core import stacks
from subspace2d.core.arrays import Stack, flatten, to_numpy
from subspace2d.core.paths import is_trusted
from subspace2d.methods.validation import reads_stacks


class Fitted(NamedTuple):
    """A fitted estimator, and whether it takes flat rows."""

    model: BaseEstimator
    flat: bool = False

    @property
    def history(self) -> np.ndarray:
        """The objective at each step, of the last side that reports one; empty if none does."""
        sides = getattr(self.model, "objective_history_", None)
        return list(sides.values())[-1] if isinstance(sides, dict) and sides else np.zeros(0)

    @property
    def n_iter(self) -> int | None:
        """The steps that the fit took, or None if it is not iterative."""
        is_closed_form = hasattr(self.model, "objective_history_") and not len(self.history)
        n_iter = None if is_closed_form else getattr(self.model, "n_iter_", None)
        return None if n_iter is None else int(np.max(n_iter))

    def given(self, images: Stack) -> Stack:
        """The images in the form that the model takes."""
        return images if takes_any_stack(self.model) else private_copy(images, flat=self.flat)

    def predict(self, images: Stack) -> np.ndarray:
        """The labels that a classifier gives the images."""
        return self.model.predict(self.given(images))

    def features(self, images: Stack) -> np.ndarray:
        """The model's output as flat float64 rows."""
        if images.dtype == np.float32:
            images = to_numpy(images).astype(float)
        output = self.model.transform(self.given(images))
        return flatten(np.asarray(output.toarray() if issparse(output) else output, dtype=float))


def takes_any_stack(model: BaseEstimator) -> bool:
    """Whether the model declares that it can be given the caller's own images, in any type."""
    return is_trusted(model, "fit", "transform", "predict")


def fit(model: BaseEstimator, images: Stack, labels: np.ndarray | None) -> Fitted:
    """Fit on the stack or, if an estimator that declares nothing refuses that, on flat rows."""
    if takes_any_stack(model):
        return Fitted(model.fit(images, labels))
    images = stacks.materialise(images, "this method", 3)
    try:
        model.fit(private_copy(images, flat=False), labels)
    except ValueError:
        if reads_stacks(model):
            raise
        model.fit(private_copy(images, flat=True), labels)
        return Fitted(model, flat=True)
    return Fitted(model)


def private_copy(images: Stack, *, flat: bool = False) -> np.ndarray:
    """A float64 copy, which other people's code can neither overflow nor spoil for the rest."""
    copy = to_numpy(images).astype(float)
    return flatten(copy) if flat else copy
