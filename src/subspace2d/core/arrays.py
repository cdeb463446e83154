"""The differences between array libraries, all in one place."""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any
"""An array of NumPy or of any library that follows the array API standard."""

FloatArray: TypeAlias = NDArray[np.floating]
IntArray: TypeAlias = NDArray[np.integer]

_NUMPY = (np.ndarray, np.generic)


def namespace(array: Array) -> ModuleType:
    """The module whose functions work on ``array``; NumPy for stacks that are read lazily."""
    return compat.array_namespace(array) if is_foreign(array) else np


def is_foreign(array: Array) -> bool:
    """Whether ``array`` is held in memory by a library other than NumPy."""
    return (
        not isinstance(array, _NUMPY)
        and compat.is_array_api_obj(array)
        and not compat.is_dask_array(array)
    )


def device(array: Array) -> Any:
    """The device that holds ``array``."""
    return compat.device(array) if is_foreign(array) else "cpu"


def asarray_like(reference: Array, values: Any, dtype: Any = None) -> Array:
    """``values`` as an array of the library and device of ``reference``."""
    return namespace(reference).asarray(values, dtype=dtype, device=device(reference))


def zeros(reference: Array, shape: tuple[int, ...]) -> Array:
    """Zeros of the library, device and type of ``reference``."""
    return namespace(reference).zeros(shape, dtype=reference.dtype, device=device(reference))


def plain(array: Array) -> Array:
    """The array without what only its own library understands.

    A PyTorch tensor loses its gradient and half precision, and a Dask array learns its size.
    """
    if compat.is_torch_array(array):
        is_narrow = array.is_floating_point() and array.element_size() < 4
        return array.detach().float() if is_narrow else array.detach()
    if compat.is_dask_array(array) and math.isnan(math.prod(array.shape)):
        return array.copy().compute_chunk_sizes()
    return array


def contiguous(array: Array, dtype: Any) -> Array:
    """A copy in this type, with its entries in row-major order."""
    if not is_foreign(array):
        return array.astype(dtype, order="C")
    xp = namespace(array)
    return xp.astype(
        xp.reshape(xp.reshape(array, (-1,), copy=True), array.shape), dtype, copy=False
    )


def take_rows(array: Array, positions: np.ndarray) -> Array:
    """A copy of these places along the first axis, in row-major order."""
    if is_foreign(array):
        return namespace(array).take(array, asarray_like(array, positions), axis=0)
    return np.ascontiguousarray(array[positions])  # NumPy's take copies a strided array whole.


def to_numpy(array: Any) -> np.ndarray:
    """Bring an array from any library or device to NumPy."""
    if compat.is_torch_array(array):  # Before 2.9, it cannot be asked for a device by DLPack.
        return plain(array).numpy(force=True)
    if is_foreign(array):
        return np.from_dlpack(plain(array), device="cpu")  # type: ignore[call-arg, unused-ignore]
    return np.asarray(array)


def working_dtype(array: Array) -> Any:
    """float32 for float32 input, and float64 for everything else."""
    xp = namespace(array)
    return xp.float32 if array.dtype == xp.float32 else xp.float64


def cache_scale(array: Array) -> int:
    """How many times larger than a CPU's cache a block should be: GPUs want few, large calls."""
    return 64 if is_foreign(array) else 1


def flatten(stack: Array) -> Array:
    """View (n, ...) as (n, everything else)."""
    return namespace(stack).reshape(stack, (stack.shape[0], math.prod(stack.shape[1:])))


def column_dots(a: Array, b: Array) -> Array:
    """The inner products of the matching columns of two stacks (n, rows, columns)."""
    if is_foreign(a):
        return namespace(a).sum(a * b, axis=1)
    return np.einsum("nrc,nrc->nc", a, b)


def side_by_side(a: Array, b: Array, c: Array, d: Array) -> Array:
    """The stacks of products ``a b`` and ``c d``, joined along their last axis."""
    if is_foreign(b):
        return namespace(b).concat([a @ b, c @ d], axis=2)
    joined = np.empty((len(b), len(a), b.shape[2] + d.shape[2]), b.dtype)
    np.matmul(a, b, out=joined[:, :, : b.shape[2]])
    np.matmul(c, d, out=joined[:, :, b.shape[2] :])
    return joined


def size_text(shape: Sequence[int]) -> str:
    """A shape as people write it: 48x42."""
    return "x".join(map(str, shape))


def spans(total: int, step: int) -> list[slice]:
    """Cut ``range(total)`` into slices of at most ``step``."""
    step = max(step, 1)
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]
