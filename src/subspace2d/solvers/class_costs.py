"""CRC's cost of each class, from the codes of the queries.

With a class's rows as A_c and its part of the code as p_c, the cost of a query x is
``|x - A_c' p_c| / |p_c|``. Codes are held as (gallery rows, queries).
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import (
    Array,
    FloatArray,
    IntArray,
    asarray_like,
    cache_scale,
    column_dots,
    namespace,
    spans,
    take_rows,
    to_numpy,
    zeros,
)
from subspace2d.core.blas import add_product
from subspace2d.core.compiled import compiled_sums
from subspace2d.core.threads import stop_if_cancelled

Codes: TypeAlias = Callable[[IntArray], Iterator[Array]]
"""Given the positions of some gallery rows, yields their part of the codes at each width."""

BLOCK_PAIRS = 2**21
_CACHED_PAIRS = 2**17
_COMPILED_FROM, _SMALL_CLASS = 8, 16
"""A kernel finds the costs from so many queries, for classes up to this size."""
_TIE = 1e-9
"""Costs that differ by no more than this share are equal but for rounding."""


class Classes(NamedTuple):
    """Classes of similar sizes, which go through the products together, as a stack."""

    numbers: IntArray
    members: IntArray
    """The positions of their rows, (classes, largest size). Short ones are padded with -1."""


class Gallery:
    """Training rows, and their classes."""

    def __init__(self, rows: Array, labels: IntArray) -> None:
        self.rows, self.labels, self._sizes = rows, labels, np.bincount(labels)
        self._order = np.argsort(labels, kind="stable")

    def query_blocks(self, n_queries: int) -> list[slice]:
        """Runs of queries whose codes take bounded memory, or no more than the rows do."""
        most = cache_scale(self.rows) * BLOCK_PAIRS // self.rows.shape[0]
        return spans(n_queries, max(most, min(self.rows.shape)))

    def stacks(self, most_rows: int, least_filled: float = 0.9) -> Iterator[Classes]:
        """All classes, in stacks of which at least this share is not padding."""
        waiting = np.argsort(-self._sizes, kind="stable")
        starts = np.cumsum(self._sizes) - self._sizes
        while len(waiting):
            size = int(self._sizes[waiting[0]])
            sizes = self._sizes[waiting[: max(most_rows // size, 1)]]
            n_classes = np.count_nonzero(np.cumsum(sizes - least_filled * size) >= 0)
            numbers, waiting = waiting[:n_classes], waiting[n_classes:]
            places = np.arange(size)
            members = self._order.take(starts[numbers, None] + places, mode="clip")
            yield Classes(numbers, np.where(places < sizes[:n_classes, None], members, -1))

    def costs(self, queries: Array, widths: Sequence[int], codes: Codes) -> FloatArray:
        """Squared costs (widths, classes, queries), in the precision of the queries.

        Some classes at a time go through all widths, so that their running sums stay in cache.
        """
        xp, m = namespace(queries), queries.shape[0]
        blocks = [queries[:, start:stop] for start, stop in pairwise([0, *widths])]
        squares = xp.cumulative_sum(xp.stack([xp.vecdot(b, b) for b in blocks]), axis=0)
        costs = np.empty((len(widths), len(self._sizes), m), to_numpy(squares).dtype)
        for numbers, members in self.stacks(cache_scale(queries) * _CACHED_PAIRS // m):
            stop_if_cancelled()
            positions, size = members.ravel(), members.shape[1]
            rows = padded(self.rows[:, : widths[-1]], positions)
            rows = xp.astype(rows, queries.dtype, copy=False)
            parts = _running_costs(rows, size, queries, squares, widths, codes(positions))
            for position, part in enumerate(parts):
                costs[position, numbers] = part
        return costs


def padded(matrix: Array, positions: IntArray) -> Array:
    """These rows, and zeros for -1. A gallery row of zeros has no part in any code or cost."""
    rows = take_rows(matrix, positions.clip(0))
    rows[asarray_like(matrix, positions < 0)] = 0
    return rows


def cheapest(costs: FloatArray) -> IntArray:
    """The class of least cost, from (..., classes, queries). Of equals it is the first."""
    return first_true(within(costs, _TIE))


def within(costs: FloatArray, share: float) -> NDArray[np.bool]:
    """Which costs (..., classes, queries) exceed their query's least by no more than this share."""
    return costs <= costs.min(axis=-2, keepdims=True) * (1 + share)


def first_true(marks: NDArray[np.bool]) -> IntArray:
    """``argmax(marks, axis=-2)``, which is several times slower along any axis but the last."""
    n = marks.shape[-2]
    countdown = np.arange(n, 0, -1, dtype=np.min_scalar_type(n))[:, None]
    return (n - (marks * countdown).max(axis=-2).astype(np.intp)) % n


def known_codes(code: Array) -> Codes:
    """The codes of all gallery rows, at a single width."""
    return lambda positions: iter([padded(code, positions)])


def _running_costs(
    rows: Array,
    size: int,
    queries: Array,
    squares: Array,
    widths: Sequence[int],
    codes: Iterator[Array],
) -> Iterator[FloatArray]:
    """The squared costs (classes, queries) at each width, of classes that have ``size`` rows each.

    ``|x - A_c' p_c|^2`` expands into ``A_c x`` and ``A_c A_c'``, which are running sums. While a
    class has far more rows than features, it is cheaper as it stands.
    """
    xp, m = namespace(rows), queries.shape[0]
    classes = xp.reshape(rows, (-1, size, rows.shape[1]))
    products = zeros(rows, (rows.shape[0], m))
    grams: Array | None = None
    done = 0
    for position, (width, flat) in enumerate(zip(widths, codes, strict=True)):
        code = xp.reshape(flat, (-1, size, m))
        if 2 * width <= size:
            rest = classes[:, :, :width].mT @ code - queries[:, :width].mT
            yield _over_code_lengths(column_dots(rest, rest), code)
        else:
            add_product(products, rows[:, done:width], queries[:, done:width].mT)
            new = classes[:, :, done:width]
            grams = new @ new.mT if grams is None else grams + new @ new.mT
            done = width
            yield costs_from_products(
                code, grams, xp.reshape(products, code.shape), squares[position, :]
            )


def costs_from_products(codes: Array, grams: Array, products: Array, squares: Array) -> FloatArray:
    """Squared costs (classes, queries) from stacks of ``p_c``, ``A_c A_c'`` and ``A_c x``.

    ``squares`` holds ``|x|^2``.
    """
    n_classes, size, m = codes.shape
    if isinstance(codes, np.ndarray) and size <= _SMALL_CLASS and m >= _COMPILED_FROM:
        costs, work = (np.empty((n, m), to_numpy(products).dtype) for n in (n_classes, 2))
        _fill_costs(codes, to_numpy(grams), to_numpy(products), to_numpy(squares), work, costs)
        return costs
    residuals = column_dots(codes, grams @ codes) - 2 * column_dots(codes, products) + squares
    return _over_code_lengths(residuals, codes)


def _over_code_lengths(residuals: Array, codes: Array) -> FloatArray:
    """Each squared residual over ``|p_c|^2``. A class with no part in the code explains nothing."""
    lengths = to_numpy(column_dots(codes, codes))
    costs = np.full_like(lengths, np.inf)
    return np.divide(abs(to_numpy(residuals)), lengths, out=costs, where=lengths > 0)


@compiled_sums
def _fill_costs(
    codes: FloatArray,
    grams: FloatArray,
    products: FloatArray,
    squares: FloatArray,
    work: FloatArray,
    costs: FloatArray,
) -> None:
    """The same in one pass over the codes. ``work`` is room for two numbers a query."""
    n_classes, size, m = codes.shape
    terms, lengths = work[0], work[1]
    for c in range(n_classes):
        residuals = costs[c]
        for q in range(m):
            residuals[q], lengths[q] = squares[q], 0
        for i in range(size):
            code, product, weight = codes[c, i], products[c, i], grams[c, i, i]
            for q in range(m):
                terms[q] = weight * code[q] - product[q] - product[q]
            for j in range(i):
                other, weight = codes[c, j], grams[c, i, j] + grams[c, j, i]
                for q in range(m):
                    terms[q] += weight * other[q]
            for q in range(m):
                residuals[q] += code[q] * terms[q]
                lengths[q] += code[q] * code[q]
        for q in range(m):
            residuals[q] = abs(residuals[q]) / lengths[q] if lengths[q] > 0 else np.inf
