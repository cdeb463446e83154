"""Matrix routines that NumPy lacks: they work in place, on parts of arrays, and on triangles.

SciPy's Python wrappers would copy such parts and hold the interpreter lock, so these call the
function pointers that SciPy publishes for compiled code. Arrays of other libraries, and any that
BLAS cannot address, take the plain expression.
"""

import ctypes
from collections.abc import Callable
from ctypes import byref
from functools import cache
from typing import NamedTuple

import numpy as np
from array_api_compat import is_torch_array
from scipy import LowLevelCallable, show_config
from scipy.linalg import cython_blas, cython_lapack

from subspace2d.core.arrays import Array, DType, namespace, symmetric

_REALS: dict[DType, tuple[str, type[ctypes.c_float] | type[ctypes.c_double]]] = {
    np.dtype("f"): ("s", ctypes.c_float),
    np.dtype("d"): ("d", ctypes.c_double),
}

_IN_PLACE_FROM = 2**15
"""A product with fewer entries is copied in less time than a call's arguments take to prepare."""

_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Matrix(NamedTuple):
    """A matrix as BLAS, which reads by columns, must be told of it."""

    transposed: bool
    address: int
    step: int

    def flag(self, transpose: bool = False) -> bytes:
        """The argument that makes a routine use the matrix, or its transpose."""
        return b"T" if self.transposed != transpose else b"N"

    @property
    def upper(self) -> bytes:
        """The argument that names the matrix's upper triangle."""
        return b"L" if self.transposed else b"U"


def _addressed(out: Array, *others: Array) -> list[_Matrix]:
    """The matrices, or none of them if BLAS cannot write the first and read the others."""
    if not (isinstance(out, np.ndarray) and out.dtype in _REALS and out.flags.writeable):
        return []
    matrices, size = [], out.itemsize
    for array in (out, *others):
        if not (isinstance(array, np.ndarray) and array.dtype == out.dtype and array.flags.aligned):
            return []
        transposed = array.strides[1] == size
        by_columns = array.T if transposed else array
        down, across = by_columns.strides
        if not (down == size and 0 < len(by_columns) <= across // size < 2**31):
            return []
        matrices.append(_Matrix(transposed, array.ctypes.data, across // size))
    return matrices


@cache
def _integer() -> type[ctypes.c_int32] | type[ctypes.c_int64]:
    """The integers that SciPy's BLAS takes. From SciPy 1.18, a build may have wide ones."""
    blas = show_config(mode="dicts")["Build Dependencies"]["blas"]
    return ctypes.c_int64 if blas.get("cython blas ilp64") else ctypes.c_int32


@cache
def _routine(name: str, n_arguments: int) -> Callable[..., None]:
    routine = LowLevelCallable.from_cython(cython_lapack if "potrf" in name else cython_blas, name)
    address = _pointer(routine.function, routine.signature.encode())
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _call(name: str, dtype: DType, *arguments: object) -> None:
    """Call a routine as Fortran does, with every argument by its address."""
    prefix, real = _REALS[dtype]
    values: list[object] = []
    for argument in arguments:
        if isinstance(argument, _Matrix):
            values += [argument.address, byref(_integer()(argument.step))]
        elif isinstance(argument, int):
            values.append(byref(_integer()(argument)))
        else:
            values.append(byref(real(argument)) if isinstance(argument, float) else argument)
    _routine(prefix + name, len(values))(*values)


def _require_shape(matrix: Array, *shape: int) -> None:
    if tuple(matrix.shape) != shape:
        raise ValueError(f"Expected a matrix of shape {shape}; got {tuple(matrix.shape)}.")


def add_product(out: Array, a: Array, b: Array) -> None:
    """``out += a b``, where ``out`` overlaps neither."""
    _require_shape(a, out.shape[0], b.shape[0])
    _require_shape(b, a.shape[1], out.shape[1])
    is_small = out.shape[0] * out.shape[1] < _IN_PLACE_FROM
    if is_small or not (matrices := _addressed(out, a, b)):
        out += a @ b
        return
    result, x, y = matrices
    (n_rows, n_columns), depth, flip = out.shape, b.shape[0], result.transposed
    if flip:  # BLAS sees out', to which it adds b' a'.
        x, y = y, x
        n_rows, n_columns = n_columns, n_rows
    sizes = (n_rows, n_columns, depth)
    _call("gemm", out.dtype, x.flag(flip), y.flag(flip), *sizes, 1.0, x, y, 1.0, result)


def add_gram(out: Array, rows: Array) -> None:
    """``out += rows rows'``, in the upper triangle alone."""
    _require_shape(out, rows.shape[0], rows.shape[0])
    if not (matrices := _addressed(out, rows)):
        out += namespace(rows).triu(rows @ rows.mT)
        return
    result, x = matrices
    _call("syrk", out.dtype, result.upper, x.flag(), *rows.shape, 1.0, x, 1.0, result)


def cholesky(gram: Array) -> Array:
    """The upper triangular R with ``R'R = gram``, from its upper triangle, which may be reused.

    What lies below the diagonal of the result is only fit for `divide`.
    """
    _require_shape(gram, gram.shape[0], gram.shape[0])
    if not (matrices := _addressed(gram)):
        # Some libraries read both triangles.
        return namespace(gram).linalg.cholesky(symmetric(gram)).mT
    failed = _integer()()
    _call("potrf", gram.dtype, matrices[0].upper, gram.shape[0], matrices[0], byref(failed))
    if failed.value:
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    return gram


def divide(rows: Array, factor: Array, *, transpose: bool = False) -> None:
    """Replace ``rows`` by ``rows R^-1``, or by ``rows R^-T``, for a factor from `cholesky`."""
    _require_shape(factor, rows.shape[1], rows.shape[1])
    if not (matrices := _addressed(rows, factor)):
        rows[...] = _solve_triangular(factor, rows.mT, transpose=not transpose).mT
        return
    result, r = matrices
    side, shape = (b"L", rows.shape[::-1]) if result.transposed else (b"R", rows.shape)
    flag = r.flag(transpose != result.transposed)
    _call("trsm", rows.dtype, side, r.upper, flag, b"N", *shape, 1.0, r, result)


def _solve_triangular(factor: Array, columns: Array, *, transpose: bool) -> Array:
    """``R^-1 columns`` or ``R^-T columns``. The array API has only a solver that factorises R."""
    xp = namespace(factor)
    triangle = xp.triu(factor).mT if transpose else xp.triu(factor)
    if is_torch_array(factor):
        import torch

        return torch.linalg.solve_triangular(triangle, columns, upper=not transpose)
    return xp.linalg.solve(triangle, columns)


def divided(rows: Array, factor: Array, *, transpose: bool = False) -> Array:
    """As `divide`, on a copy that has the precision of the factor."""
    copy = namespace(rows).astype(rows, factor.dtype)
    divide(copy, factor, transpose=transpose)
    return copy


def cholesky_solve(factor: Array, columns: Array) -> Array:
    """``(R'R)^-1 columns`` for a factor from `cholesky`, in the precision of the factor."""
    rows = divided(columns.mT, factor)
    divide(rows, factor, transpose=True)
    return rows.mT
