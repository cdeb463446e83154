"""Collaborative representation (CRC) at every number of features, from one factorisation.

With the gallery as the rows of A, a query x has the code ``p = (A A' + ridge I)^-1 A x``, and
class c the cost ``|x - A_c' p_c| / |p_c|``. Codes are held as (gallery rows, queries).
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from subspace2d.core.arrays import (
    Array,
    FloatArray,
    IntArray,
    SameArray,
    asarray_like,
    cache_scale,
    column_dots,
    contiguous,
    is_foreign,
    namespace,
    spans,
    take_rows,
    to_numpy,
    zeros,
)
from subspace2d.core.blas import add_gram, add_product, cholesky, divide
from subspace2d.core.eigen import identity
from subspace2d.core.threads import stop_if_cancelled

Codes: TypeAlias = Callable[[IntArray], Iterator[Array]]
"""Given the positions of some gallery rows, yields their part of the codes at each width."""

_BLOCK_PAIRS = 2**21
_CACHED_PAIRS = 2**17
_LEAST_FILLED = 0.9
"""The share of a stack of classes that is not padding."""
_SINGLE_FROM = 1e8
"""The operations from which float32 is tried for the running sums."""
_SINGLE_ERROR = 3e-4
"""The relative error of the codes above which it is given up."""


class Gallery:
    """Training rows, whose classes go through the products in stacks of similar sizes."""

    def __init__(self, rows: Array, labels: IntArray) -> None:
        self.rows, self._sizes = rows, np.bincount(labels)
        self._order = np.argsort(labels, kind="stable")

    def query_blocks(self, n_queries: int) -> list[slice]:
        """Runs of queries whose codes take bounded memory, or no more than the rows do."""
        most = cache_scale(self.rows) * _BLOCK_PAIRS // self.rows.shape[0]
        return spans(n_queries, max(most, min(self.rows.shape)))

    def _stacks(self, most_rows: int) -> Iterator[tuple[IntArray, IntArray]]:
        """Some classes, and their rows (classes, largest size). Short ones are padded with -1."""
        waiting = np.argsort(-self._sizes, kind="stable")
        starts = np.cumsum(self._sizes) - self._sizes
        while len(waiting):
            size = int(self._sizes[waiting[0]])
            sizes = self._sizes[waiting[: max(most_rows // size, 1)]]
            n_classes = np.count_nonzero(np.cumsum(sizes - _LEAST_FILLED * size) > 0)
            classes, waiting = waiting[:n_classes], waiting[n_classes:]
            places = np.arange(size)
            members = self._order.take(starts[classes, None] + places, mode="clip")
            yield classes, np.where(places < sizes[:n_classes, None], members, -1)

    def costs(self, queries: Array, widths: Sequence[int], codes: Codes) -> FloatArray:
        """Squared costs (widths, queries, classes), in the precision of the queries.

        Some classes at a time go through all widths, so that their running sums stay in cache.
        """
        xp, m = namespace(queries), queries.shape[0]
        blocks = [queries[:, start:stop] for start, stop in pairwise([0, *widths])]
        squares = xp.cumulative_sum(xp.stack([xp.vecdot(b, b) for b in blocks]), axis=0)
        parts, done = [], []
        for classes, members in self._stacks(cache_scale(queries) * _CACHED_PAIRS // m):
            stop_if_cancelled()
            positions = members.ravel()
            rows = xp.astype(
                _padded(self.rows[:, : widths[-1]], positions), queries.dtype, copy=False
            )
            parts.append(_costs(rows, members.shape[1], queries, squares, widths, codes(positions)))
            done += classes.tolist()
        return to_numpy(xp.concat(parts, axis=1))[:, np.argsort(done)].mT


def _padded(matrix: Array, positions: IntArray) -> Array:
    """These rows, and zeros for -1. A gallery row of zeros has no part in any code or cost."""
    rows = take_rows(matrix, positions.clip(0))
    rows[asarray_like(matrix, positions < 0)] = 0
    return rows


def known_codes(codes: Sequence[Array]) -> Codes:
    """The codes of all gallery rows, one matrix for each width."""
    return lambda positions: (_padded(code, positions) for code in codes)


def _costs(
    rows: Array,
    size: int,
    queries: Array,
    squares: Array,
    widths: Sequence[int],
    codes: Iterator[Array],
) -> Array:
    """The squared costs (widths, classes, queries) of classes that have ``size`` rows each.

    ``|x - A_c' p_c|^2`` expands into ``A_c x`` and ``A_c A_c'``, which are running sums. While a
    class has far more rows than features, it is cheaper as it stands.
    """
    xp, m = namespace(rows), queries.shape[0]
    classes = xp.reshape(rows, (-1, size, rows.shape[1]))
    products = zeros(rows, (rows.shape[0], m))
    grams: Array | float = 0.0
    residuals, lengths, done = [], [], 0
    for position, (width, flat) in enumerate(zip(widths, codes, strict=True)):
        code = xp.reshape(flat, (-1, size, m))
        if 2 * width <= size:
            rest = classes[:, :, :width].mT @ code - queries[:, :width].mT
            residuals.append(column_dots(rest, rest))
        else:
            add_product(products, rows[:, done:width], -2 * queries[:, done:width].mT)
            new = classes[:, :, done:width]
            grams += new @ new.mT
            done = width
            rest = grams @ code
            rest += xp.reshape(products, code.shape)
            residuals.append(column_dots(code, rest) + squares[position, :])
        lengths.append(column_dots(code, code))
    residual, length = xp.abs(xp.concat(residuals)), xp.concat(lengths)
    # A class that takes no part in the code explains nothing.
    nothing = min(1e300, float(xp.finfo(rows.dtype).max))
    costs = xp.where(length > 0, residual / xp.where(length > 0, length, 1.0), nothing)
    return xp.reshape(costs, (len(widths), -1, m))


def _safe_ridge(rows: Array, ridge: float) -> float:
    """The ridge, raised if need be to where rounding cannot make a Gram matrix indefinite."""
    xp = namespace(rows)
    return max(ridge, 4 * float(np.finfo(float).eps) * float(xp.sum(xp.vecdot(rows, rows))))


def coder(rows: SameArray, ridge: float) -> SameArray:
    """The matrix (n, d) that takes a query to its code, through the smaller Gram matrix."""
    xp, wide = namespace(rows), rows.shape[1] > rows.shape[0]
    short = rows if wide else rows.mT
    gram = short @ short.mT
    solution = xp.linalg.solve(gram + _safe_ridge(rows, ridge) * identity(gram), short)
    return solution if wide else solution.mT


def _ridge_matrix(like: Array, size: int, ridge: float) -> Array:
    """``ridge I``, of the library and type of another array."""
    flat = zeros(like, (size * size,))
    flat[:: size + 1] = ridge
    return namespace(like).reshape(flat, (size, size))


def _factor(rows: Array, ridge: float) -> Array:
    """R, where ``R'R = A'A + ridge I``. The factor for fewer features is its leading block."""
    gram = _ridge_matrix(rows, rows.shape[1], ridge)
    add_gram(gram, rows.mT)
    return cholesky(gram)


def _divided(rows: Array, factor: Array, *, transpose: bool = False) -> Array:
    """As ``divide``, on a copy that has the precision of the factor."""
    copy = namespace(rows).astype(rows, factor.dtype)
    divide(copy, factor, transpose=transpose)
    return copy


def _fresh_codes(rows: Array, factor: Array, white: Array, widths: Sequence[int]) -> Codes:
    """Each width's codes as ``A R^-1 (x R^-1)'``, taken from the right. ``white`` is ``x R^-1``."""
    solved = [_divided(white[:, :w], factor[:w, :w], transpose=True) for w in widths]

    def codes(positions: IntArray) -> Iterator[Array]:
        some = _padded(rows, positions)
        return (some[:, : part.shape[1]] @ part.mT for part in solved)

    return codes


def _running_codes(white_rows: Array, white: Array, widths: Sequence[int]) -> Codes:
    """The same from ``A R^-1``, which costs more at first but makes the codes a running sum."""

    def codes(positions: IntArray) -> Iterator[Array]:
        some, code = _padded(white_rows, positions), zeros(white, (len(positions), white.shape[0]))
        for start, stop in pairwise([0, *widths]):
            add_product(code, some[:, start:stop], white[:, start:stop].mT)
            yield code

    return codes


def _in_single(rows: Array, factor: Array, white: Array) -> Array | None:
    """``A R^-1`` in float32, if that gives accurate codes to random mixtures of the queries."""
    n, width = rows.shape
    if is_foreign(rows) or width > n or n * width * width < _SINGLE_FROM:
        return None
    if not 1e-4 < to_numpy(factor).diagonal().max() < 1e9:
        return None
    white_rows = _divided(rows, to_numpy(factor).astype(np.float32))
    probes = np.random.default_rng(0).standard_normal((4, white.shape[0])) @ to_numpy(white)
    exact = to_numpy(rows @ _divided(probes, factor, transpose=True).mT)
    errors = np.linalg.norm(to_numpy(white_rows) @ probes.T.astype(np.float32) - exact, axis=0)
    return white_rows if (errors <= _SINGLE_ERROR * np.linalg.norm(exact, axis=0)).all() else None


def _dual_codes(rows: Array, queries: Array, widths: Sequence[int], ridge: float) -> Codes:
    """Each width's codes from its own n x n system."""
    xp, n, codes = namespace(rows), rows.shape[0], []
    gram = _ridge_matrix(rows, n, ridge)
    products = zeros(rows, (queries.shape[0], n))
    for start, stop in pairwise([0, *widths]):
        stop_if_cancelled()
        add_gram(gram, rows[:, start:stop])
        add_product(products, queries[:, start:stop], rows[:, start:stop].mT)
        factor = cholesky(gram if stop == widths[-1] else xp.asarray(gram, copy=True))
        code = _divided(products, factor)
        divide(code, factor, transpose=True)
        codes.append(contiguous(code.mT, code.dtype))
        del factor
    return known_codes(codes)


def _operations(n: int, m: int, widths: Sequence[int]) -> tuple[int, int]:
    """What fresh and what running codes take, given the factor."""
    most = max(widths, default=0)
    return sum(m * w * (w + 2 * n) for w in widths), n * most * (most + 2 * m)


def _n_primal(n: int, m: int, widths: Sequence[int]) -> int:
    """How many widths should share the factor; for the rest, n x n systems cost less."""

    def cost(n_shared: int) -> float:
        width = widths[n_shared - 1] if n_shared else 0
        primal = width * width * (n + m + width / 3) + min(_operations(n, m, widths[:n_shared]))
        n_dual = len(widths) - n_shared
        if n_dual == 0:
            return primal
        return primal + n_dual * n * n * (n / 3 + 2 * m) + n * widths[-1] * (n + 2 * m)

    # Below n features A A' is singular, and the d x d form is the more accurate.
    return min(range(sum(width < n for width in widths), len(widths) + 1), key=cost)


def _primal(gallery: Gallery, queries: Array, widths: Sequence[int], ridge: float) -> IntArray:
    """`classify` by one factor of the d x d Gram matrix."""
    xp, rows, m = namespace(queries), gallery.rows[:, : widths[-1]], queries.shape[0]
    factor = _factor(rows, ridge)
    white = _divided(queries[:, : widths[-1]], factor)
    fresh, running = _operations(rows.shape[0], m, widths)
    # Float32 halves the time of the running sums, and of the costs that follow.
    white_rows = _in_single(rows, factor, white) if 2 * fresh > running and widths[1:] else None
    if white_rows is None and fresh <= running:
        codes = partial(_fresh_codes, rows, factor)
    else:
        white_rows = _divided(rows, factor) if white_rows is None else white_rows
        white, queries = (xp.astype(a, white_rows.dtype, copy=False) for a in (white, queries))
        codes = partial(_running_codes, white_rows)
    del factor
    return np.hstack(
        [
            gallery.costs(queries[span, :], widths, codes(white[span, :], widths)).argmin(axis=2)
            for span in gallery.query_blocks(m)
        ]
    )


def classify(
    rows: Array, labels: IntArray, queries: Array, widths: Sequence[int], ridge: float
) -> IntArray:
    """The class of each query from the first ``width`` features: shape (widths, queries)."""
    gallery, m = Gallery(rows, labels), queries.shape[0]
    ridge = _safe_ridge(rows, ridge)
    n_primal = _n_primal(len(labels), m, widths)
    narrow, wide = widths[:n_primal], widths[n_primal:]
    winners = np.empty((len(widths), m), dtype=np.intp)
    if narrow:
        winners[:n_primal] = _primal(gallery, queries, narrow, ridge)
    if wide:
        for span in gallery.query_blocks(m):
            codes = _dual_codes(gallery.rows, queries[span, :], wide, ridge)
            winners[n_primal:, span] = gallery.costs(queries[span, :], wide, codes).argmin(axis=2)
    return winners
