"""The types of arrays, and the small operations that array libraries spell differently."""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any, Protocol, TypeAlias, TypeGuard, TypeVar, cast, overload

import array_api_compat as compat
import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.floating]
IntArray: TypeAlias = NDArray[np.integer]

DType: TypeAlias = object
"""A number type of any array library. It is only compared, and handed back to that library."""


class Stack(Protocol):
    """Images that need not be in memory, of which ``stack[a:b]`` reads some.

    It may be an array, a memory map, an HDF5, Zarr or Dask array, or a folder of files. Each has
    its own types for an index and for what that reads.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> DType: ...
    def __getitem__(self, key: Any, /) -> Any: ...


class Array(Protocol):
    """An array of NumPy, or of another library that follows the array API standard.

    These are the members that the standard promises and this package uses. Indices and operands
    are ``Any``, as each library has its own types for them.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def dtype(self) -> DType: ...
    @property
    def mT(self) -> "Array": ...
    def __getitem__(self, key: Any, /) -> "Array": ...
    def __setitem__(self, key: Any, value: Any, /) -> None: ...
    def __float__(self) -> float: ...
    def __neg__(self) -> "Array": ...
    def __add__(self, other: Any, /) -> "Array": ...
    def __radd__(self, other: Any, /) -> "Array": ...
    def __sub__(self, other: Any, /) -> "Array": ...
    def __rsub__(self, other: Any, /) -> "Array": ...
    def __mul__(self, other: Any, /) -> "Array": ...
    def __rmul__(self, other: Any, /) -> "Array": ...
    def __truediv__(self, other: Any, /) -> "Array": ...
    def __rtruediv__(self, other: Any, /) -> "Array": ...
    def __matmul__(self, other: Any, /) -> "Array": ...
    def __rmatmul__(self, other: Any, /) -> "Array": ...
    def __pow__(self, other: Any, /) -> "Array": ...
    def __gt__(self, other: Any, /) -> object: ...
    def __ge__(self, other: Any, /) -> object: ...


SameArray = TypeVar("SameArray", bound=Array)
"""For a function whose result is of the same library as its argument."""

_Value = TypeVar("_Value")
_NUMPY = (np.ndarray, np.generic)


def namespace(array: object) -> ModuleType:
    """The module whose functions work on ``array``; NumPy for stacks that are read lazily."""
    if isinstance(array, _NUMPY) or not is_foreign(array):
        return np
    return compat.array_namespace(array)


def as_result(array: Array) -> FloatArray:
    """The array unchanged, typed as NumPy's for a public function to return.

    That is true for a caller who gave NumPy's, who should not be held to the members of `Array`.
    """
    return cast(FloatArray, array)


def is_foreign(array: object) -> TypeGuard[Array]:
    """Whether ``array`` is held in memory by a library other than NumPy."""
    return (
        not isinstance(array, _NUMPY)
        and compat.is_array_api_obj(array)
        and not compat.is_dask_array(array)
    )


def device(array: object) -> object:
    """The device that holds ``array``."""
    return compat.device(array) if is_foreign(array) else "cpu"


def asarray_like(reference: object, values: object, dtype: DType = None) -> Array:
    """``values`` as an array of the library and device of ``reference``."""
    return namespace(reference).asarray(values, dtype=dtype, device=device(reference))


def zeros(reference: SameArray, shape: tuple[int, ...]) -> SameArray:
    """Zeros of the library, device and type of ``reference``."""
    return namespace(reference).zeros(shape, dtype=reference.dtype, device=device(reference))


def plain(array: _Value) -> _Value:
    """The array without what only its own library understands. Anything else is left as it is.

    A PyTorch tensor loses its gradient and half precision, and a Dask array learns its size.
    """
    if compat.is_torch_array(array):
        is_narrow = array.is_floating_point() and array.element_size() < 4
        return array.detach().float() if is_narrow else array.detach()
    if compat.is_dask_array(array) and math.isnan(math.prod(array.shape)):
        return array.copy().compute_chunk_sizes()
    return array


def contiguous(array: Array, dtype: DType) -> Array:
    """A copy in this type, with its entries in row-major order."""
    xp = namespace(array)
    if isinstance(array, np.ndarray):
        return xp.array(array, dtype, order="C")
    flat = xp.reshape(array, (-1,), copy=True)
    return xp.astype(xp.reshape(flat, array.shape), dtype, copy=False)


@overload
def take_rows(array: SameArray, positions: IntArray) -> SameArray: ...
@overload
def take_rows(array: Stack, positions: IntArray) -> Array: ...
def take_rows(array: Stack, positions: IntArray) -> Array:
    """A copy of these places along the first axis, in row-major order."""
    xp = namespace(array)
    if xp is np:  # NumPy's take copies a strided array whole.
        return xp.ascontiguousarray(array[positions])
    return xp.take(array, asarray_like(array, positions), axis=0)


def to_numpy(array: object) -> np.ndarray:
    """Bring an array from any library or device to NumPy."""
    if isinstance(array, _NUMPY):
        return np.asarray(array)
    if compat.is_torch_array(array):  # Before 2.9, it cannot be asked for a device by DLPack.
        return plain(array).numpy(force=True)
    if is_foreign(array):
        return np.from_dlpack(array, device="cpu")  # type: ignore[call-arg, arg-type, unused-ignore]
    return np.asarray(array)


@overload
def working_dtype(array: np.ndarray) -> type[np.floating]: ...
@overload
def working_dtype(array: Stack) -> DType: ...
def working_dtype(array: Stack) -> DType:
    """float32 for float32 input, and float64 for everything else."""
    xp = namespace(array)
    return xp.float32 if array.dtype == xp.float32 else xp.float64


def cache_scale(array: Stack) -> int:
    """How many times larger than a CPU's cache a block should be: GPUs want few, large calls."""
    return 64 if is_foreign(array) else 1


def flatten(stack: SameArray) -> SameArray:
    """View (n, ...) as (n, everything else)."""
    return namespace(stack).reshape(stack, (stack.shape[0], math.prod(stack.shape[1:])))


def symmetric(upper: SameArray) -> SameArray:
    """The symmetric matrix that has this one's upper triangle."""
    xp = namespace(upper)
    return xp.add(xp.triu(upper), xp.triu(upper, k=1).mT)


def column_dots(a: SameArray, b: SameArray) -> SameArray:
    """The inner products of the matching columns of two stacks (n, rows, columns)."""
    xp = namespace(a)
    return xp.einsum("nrc,nrc->nc", a, b) if xp is np else xp.sum(a * b, axis=1)


def side_by_side(a: Array, b: Array, c: Array, d: Array) -> Array:
    """The stacks of products ``a b`` and ``c d``, joined along their last axis."""
    xp, (n, _, first_width) = namespace(b), b.shape
    if xp is not np:
        return xp.concat([a @ b, c @ d], axis=2)
    joined = xp.empty((n, a.shape[0], first_width + d.shape[2]), b.dtype)
    xp.matmul(a, b, out=joined[:, :, :first_width])
    xp.matmul(c, d, out=joined[:, :, first_width:])
    return joined


def size_text(shape: Sequence[int]) -> str:
    """A shape as people write it: 48x42."""
    return "x".join(map(str, shape))


def spans(total: int, step: int) -> list[slice]:
    """Cut ``range(total)`` into slices of at most ``step``."""
    step = max(step, 1)
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]
