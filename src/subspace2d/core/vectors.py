"""Short vectors and small products for compiled kernels, which keep them in registers.

A vector is one cache line of numbers: 8 in float64, 16 in float32. Two of one type can be
added, subtracted and multiplied. Positions count the entries of a C-contiguous array.

These definitions say what each operation means, and let a kernel run as Python with its positions
checked. `subspace2d.core.instructions` has their machine code, which checks nothing.
"""

from typing import TypeAlias

import numpy as np

Vector: TypeAlias = np.ndarray

BYTES = 64
DOUBLES, SINGLES = BYTES // 8, BYTES // 4
ROWS = 4
"""The rows of a `product`: enough to keep the multipliers busy, and few enough for AVX2."""


def _positions(array: np.ndarray, at: int, count: int, step: int = 1) -> np.ndarray:
    if not array.flags.c_contiguous or at < 0 or at + step * (count - 1) >= array.size:
        raise IndexError(f"No vector lies at {at} in an array of {array.size}.")
    return int(at) + int(step) * np.arange(count)


def load(array: np.ndarray, at: int) -> Vector:
    """The vector that begins here."""
    return array.take(_positions(array, at, BYTES // array.itemsize))


def store(array: np.ndarray, at: int, vector: Vector) -> None:
    """Write a vector of the array's type."""
    array.put(_positions(array, at, len(vector)), vector)


def broadcast(array: np.ndarray, at: int) -> Vector:
    """One entry, in every lane."""
    return array.take(_positions(array, at, BYTES // array.itemsize, 0))


def add_to(array: np.ndarray, at: int, vector: Vector) -> None:
    """Add a vector of either type to as many entries of a float64 array."""
    places = _positions(array, at, len(vector))
    array.put(places, array.take(places) + vector)


def columns(array: np.ndarray, at: int, step: int) -> tuple[Vector, ...]:
    """The columns of a square block whose rows begin ``step`` apart. uint8 becomes float64."""
    dtype = np.dtype(float if array.dtype == np.uint8 else array.dtype)
    size = BYTES // dtype.itemsize
    return tuple(
        array.take(_positions(array, at + i, size, step)).astype(dtype) for i in range(size)
    )


def product(
    a: np.ndarray, at: int, down: int, along: int, b: np.ndarray, start: int, step: int, depth: int
) -> tuple[Vector, ...]:
    """A matrix (4, depth) times ``depth`` vectors.

    The matrix begins ``at`` a position in ``a``, and its entries lie ``down`` and ``along`` apart.
    The vectors begin at ``start`` in ``b``, and lie ``step`` apart.
    """
    matrix = [a.take(_positions(a, at + row * down, depth, along)) for row in range(ROWS)]
    return tuple(np.array(matrix) @ np.array([load(b, start + i * step) for i in range(depth)]))


def all_positive(vector: Vector) -> bool:
    """Whether every lane is above zero."""
    return bool((vector > 0).all())


def where_above(a: Vector, b: Vector, chosen: Vector, otherwise: Vector) -> Vector:
    """The lanes of ``chosen`` where ``a > b``."""
    return np.where(a > b, chosen, otherwise)


def squared_distance(a: np.ndarray, first: int, b: np.ndarray, second: int, count: int) -> float:
    """Between two runs of ``count`` entries."""
    gaps = a.take(_positions(a, first, count)) - b.take(_positions(b, second, count))
    return gaps @ gaps
