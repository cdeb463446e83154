"""The images and the seed of an evaluation."""

from numbers import Integral
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from subspace2d.core.arrays import Array, Stack, asarray_like, is_foreign, plain, to_numpy
from subspace2d.core.parameters import check_number
from subspace2d.datasets.dataset import Dataset
from subspace2d.methods.validation import check_images

Seed: TypeAlias = int | np.random.RandomState | None


class _Reader(BaseEstimator):
    input_kind = "matrix"

    def __init__(self, image_shape: tuple[int, ...] | None) -> None:
        self.image_shape = image_shape


def as_dataset(X: ArrayLike | Dataset, y: ArrayLike | None) -> Dataset:
    """The arguments ``X`` and ``y`` as a data set, whose arrays are still unchecked."""
    if not isinstance(X, Dataset):
        return Dataset(images=X, labels=y)  # type: ignore[arg-type]
    if y is not None:
        raise ValueError(
            "A Dataset brings its own labels, so leave y out, and name the next arguments, as "
            "methods=[...]."
        )
    return X


def as_images(
    X: ArrayLike | Array,
    image_shape: tuple[int, ...] | None,
    *,
    stream: bool = False,
    tensor: bool = False,
) -> Stack:
    """Check images or tensors as an estimator would. Another library's array stays there."""
    given = plain(X)
    host = to_numpy(given) if is_foreign(given) else given
    shape = (0, *np.shape(host[0])) if isinstance(host, list | tuple) and host else np.shape(host)
    if len(shape) == 4 and 1 in (shape[1], shape[3]) and shape[3] != 3 and not tensor:
        # One channel, before the rows as in PyTorch, or after the columns.
        grey = (slice(None), 0, ...) if shape[1] == 1 else (..., 0)
        return as_images((given if is_foreign(given) else np.asarray(host))[grey], image_shape)
    reader = _Reader(image_shape)
    if tensor or len(shape) > 3:
        reader.input_kind = "color" if shape[3:] == (3,) and not tensor else "tensor"
    images = check_images(reader, host, reset=True, stream=stream)
    if is_foreign(given):
        return asarray_like(given, images) if given.ndim == 2 else given
    return images


def as_seed(random_state: Seed) -> int:
    """The one number from which all of an evaluation's randomness is drawn."""
    if not isinstance(random_state, Integral):
        return int(check_random_state(random_state).randint(2**31))
    check_number("The seed", random_state, 0, 2**32 - 1, whole=True)
    return int(random_state)
