"""The one validator of images and labels."""

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral
from typing import cast

import numpy as np
from array_api_compat import is_dask_array
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from subspace2d.core.arrays import (
    Array,
    Stack,
    device,
    flatten,
    is_foreign,
    namespace,
    plain,
    size_text,
    to_numpy,
)
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension
from subspace2d.core.multilinear import unfold
from subspace2d.core.stacks import materialise, read, require_finite
from subspace2d.datasets.dataset import Dataset


def check_images(
    estimator: BaseEstimator, X: object, *, reset: bool, color: bool = False, stream: bool = False
) -> Stack:
    """Check ``X``, and return it as (n, h, w), or (n, h, w, 3) if ``color``, in its own dtype.

    An estimator's ``input_kind`` may ask for colour too, or allow samples of any order.
    ``reset`` records ``n_features_in_`` and ``image_shape_``; otherwise ``X`` must match them.
    With ``stream``, a stack on disk stays there, and the caller must check that pixels are
    finite as it reads them, as the functions of ``core`` do.
    """
    if isinstance(X, Dataset):
        raise ValueError(
            f"{type(estimator).__name__} takes an array of images, and not a Dataset. Give it "
            "data.images and, if it needs labels, data.labels."
        )
    kind = getattr(estimator, "input_kind", None)
    color, any_order = color or kind == "color", kind in ("tensor", "vector")
    expected = _declared_shape(estimator, any_order) if reset else estimator.image_shape_
    channels = (3,) if color else ()
    X = _stack_list(X) if isinstance(X, list | tuple) else plain(X)
    shape = tuple(getattr(X, "shape", ()))
    if expected and not reset and shape == (*expected, *channels) and (color or expected[0] > 1):
        raise ValueError(
            f"X is one {size_text(expected)} image, but a stack is expected. Pass X[None]."
        )
    if is_dask_array(X) and len(shape) == 2:
        stack = X.rechunk({1: -1}).reshape(shape[0], *(expected or (1, shape[1])), *channels)
        X, shape = stack, stack.shape
    if len(shape) > 2:
        images = _check_stack(
            cast(Stack, X), shape, expected, shape[3:] if any_order else channels, color, stream
        )
        first = flatten(read(images, slice(0, 1)))
        validate_data(estimator, first, reset=reset, skip_check_array=True)
    else:
        flat = _numeric(validate_data(estimator, X, reset=reset, ensure_all_finite=False))
        size = (*(expected or (1, flat.shape[1] // math.prod(channels))), *channels)
        if math.prod(size) != flat.shape[1]:
            raise ValueError(
                f"Rows of {flat.shape[1]} numbers are not images of {size_text(size)}."
            )
        images = namespace(flat).reshape(flat, (-1, *size))
    if not stream:
        require_finite(images)
    if reset:
        estimator.image_shape_ = tuple(map(int, images.shape[1 : 3 if color else None]))
        estimator._flat_input = len(shape) <= 2 and expected is None
    return images


def _stack_list(items: Sequence[ArrayLike]) -> np.ndarray:
    shapes = [np.shape(item) for item in items]
    for index, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise ValueError(
                f"Image {index} is {size_text(shape)}, but image 0 is {size_text(shapes[0])}. "
                "Resize them to one size."
            )
    return np.asarray(items)


def _declared_shape(estimator: BaseEstimator, any_order: bool) -> tuple[int, ...] | None:
    shape = getattr(estimator, "image_shape", None)
    if shape is None:
        return None
    order = max(np.size(shape), 2) if any_order else 2
    if np.shape(shape) != (order,) or not all(
        isinstance(v, Integral) and int(v) > 0 for v in shape
    ):
        raise ValueError(f"image_shape must be (height, width); got {shape!r}.")
    return tuple(map(int, shape))


def _check_stack(
    X: Stack,
    shape: tuple[int, ...],
    expected: tuple[int, ...] | None,
    channels: tuple[int, ...],
    color: bool,
    stream: bool,
) -> Stack:
    if shape[3:] != channels:
        wanted = "(n, height, width, 3) colour" if channels else "(n, height, width) grey"
        advice = ""
        if not color:
            advice = " For samples with more than two modes, use a tensor method, such as mpca."
        raise ValueError(
            f"This method takes {wanted} images; got an array of shape {shape}. Files are read "
            f"in {'colour with' if channels else 'grey without'} color=True (--color)."
            f"{advice}{channel_advice(shape[1:])}"
        )
    if not math.prod(shape) > 0:
        raise ValueError(f"There must be at least one image and pixel; got shape {shape}.")
    size = shape[1:3] if color else shape[1:]
    if expected is not None and size != tuple(expected):
        raise ValueError(
            f"The images are {size_text(size)}, but {size_text(expected)} is expected "
            "(height x width)."
        )
    if isinstance(X, np.ndarray) or is_foreign(X):
        return _numeric(check_array(X, allow_nd=True, ensure_all_finite=False))
    if np.dtype(cast(DTypeLike, X.dtype)).kind not in "biuf":
        raise ValueError(f"Pixels must be real numbers; got {X.dtype}.")
    return X if stream else read(X, slice(0, shape[0]))


def channel_advice(sample_shape: tuple[int, ...]) -> str:
    """A sentence on how to move or drop an axis of channels, if samples of this shape have one."""
    if len(sample_shape) != 3:
        return ""
    if sample_shape[0] == 1:
        return " If axis 1 is the one channel of grey images, drop it: X[:, 0]."
    if sample_shape[2] == 1:
        return " If the last axis is the one channel of grey images, drop it: X[..., 0]."
    if sample_shape[0] == 3:
        return " If axis 1 is colour, move it to the end: numpy.moveaxis(X, 1, -1)."
    return ""


def _numeric(array: Array) -> Array:
    xp = namespace(array)
    return xp.astype(array, xp.uint8) if array.dtype == xp.bool else array


def reads_stacks(estimator: BaseEstimator) -> bool:
    """Whether flat rows would silently be taken for 1 x d images by a part of the estimator."""
    return any(
        isinstance(part, BaseEstimator)
        and get_tags(part).input_tags.three_d_array
        and getattr(part, "image_shape", False) is None
        for part in (estimator, *estimator.get_params().values())
    )


def check_labels(
    estimator: object, y: ArrayLike | None, n_images: int
) -> tuple[np.ndarray, np.ndarray]:
    """Check class labels; return the sorted classes and each image's position among them."""
    if y is None:
        name = estimator if isinstance(estimator, str) else type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    labels = column_or_1d(to_numpy(y) if is_foreign(y) else y, warn=True)
    if len(labels) != n_images:
        raise ValueError(f"There are {n_images} images but {len(labels)} labels.")
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise ValueError("Labels must be all text or all numbers, with none missing.") from error
    if classes.dtype.kind not in "iu":
        # Few images a class are usual here, so scikit-learn's warning about that is not wanted.
        check_classification_targets(np.repeat(classes, 3))
    return classes, codes


def check_basis(
    source: str, basis: object, samples: Stack, mode: int, dimension: Dimension
) -> Basis:
    """Check the basis that ``source`` found for one mode, and fill in the default mean.

    With no ``dimension``, any number of vectors will do.
    """
    if not isinstance(basis, Basis):
        raise TypeError(f"{source} must return a Basis; got {type(basis).__name__}.")
    if is_foreign(samples) and is_foreign(basis.vectors) and basis.mean is not None:
        return basis  # A method that streams has left it on the samples' device.
    n_samples, *shape = samples.shape
    height, width = math.prod(shape) // shape[mode], shape[mode]
    vectors = np.asarray(basis.vectors)
    kept = dimension or (vectors.shape[-1] if vectors.ndim else 1)
    if vectors.ndim == 2 and n_samples * height <= vectors.shape[1] < kept:
        kept = vectors.shape[1]  # There are no more directions than rows, as in a small inner fold.
    if basis.mean is None:
        mean = unfold(to_numpy(materialise(samples, "the mean image")), mode).mean(axis=0)
    else:
        mean = np.asarray(basis.mean)
    with suppress(ValueError):  # 0 or one row will do.
        mean = np.broadcast_to(mean, (height, width)).copy()
    shapes: dict[str, tuple[float, ...]] = {
        "vectors": (width, kept),
        "mean": (height, width),
        "inverse": (kept, width),
    }
    given = {"vectors": vectors, "mean": mean, "values": basis.values, "inverse": basis.inverse}
    arrays = {}
    for key, array in given.items():
        if array is None:
            continue
        value = np.asarray(array)
        if np.shape(value) != shapes.get(key, (max(np.size(value), kept),)):
            wanted = shapes.get(key, f"({kept},) or longer")
            raise ValueError(f"{source} gave {key} of shape {np.shape(value)}, not {wanted}.")
        if np.iscomplexobj(value) or not np.isfinite(value).all():
            raise ValueError(f"{source} gave {key} with complex, NaN or infinite entries.")
        arrays[key] = np.asarray(value, dtype=float)
    history = tuple(map(float, basis.history))
    return Basis(**arrays, history=history, converged=bool(basis.converged))


def require_n_features(features: Stack, expected: int) -> None:
    """Refuse features that another model must have made."""
    if features.shape[1] != expected:
        raise ValueError(f"X has {features.shape[1]} features, not {expected}.")


def check_same_namespace(estimator: object, method: str, X: object, fitted: Array) -> None:
    """Refuse input from another array library or device than the fit's."""
    if namespace(X) is not namespace(fitted) or device(X) != device(fitted):
        raise ValueError(
            f"Inputs passed to {type(estimator).__name__}.{method}() must use the same namespace "
            "and the same device as those passed to fit()."
        )


def warn_of_scale(images: Stack, mean: Array) -> None:
    """Warn of images on 0..1 for a model whose mean image is on 0..255, or the reverse."""
    if not (isinstance(images, np.ndarray) and isinstance(mean, np.ndarray)):
        return
    first = images[:8]
    for low, high, scales in ((first, mean, ("0..1", "0..255")), (mean, first, ("0..255", "0..1"))):
        if high.mean() > 16 and low.dtype.kind == "f" and low.min() >= 0 and 0.1 < low.max() <= 1:
            message = "These images seem to be on {}, but the model was fitted on {}. Rescale them."
            warnings.warn(message.format(*scales), stacklevel=4)
