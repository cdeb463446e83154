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
    asarray_like,
    cache_scale,
    column_dots,
    is_foreign,
    namespace,
    spans,
    to_numpy,
    zeros,
)
from subspace2d.core.blas import add_gram, add_product, cholesky, divide
from subspace2d.core.eigen import identity
from subspace2d.core.threads import stop_if_cancelled

Codes: TypeAlias = Callable[[slice], Iterator[Array]]
"""Given some gallery rows, yields their part of the codes at each width."""

_BLOCK_PAIRS = 2**21
_CACHED_PAIRS = 2**17
_SINGLE_FROM = 1e8
"""The operations from which float32 is tried for the running sums."""
_SINGLE_ERROR = 3e-4
"""The relative error of the codes above which it is given up."""


class Gallery:
    """Training rows, sorted so that classes of one size lie together and form one stack."""

    def __init__(self, rows: Array, codes: np.ndarray) -> None:
        sizes = np.bincount(codes)
        self.order = np.lexsort((codes, sizes[codes]))
        self.rows = namespace(rows).take(rows, asarray_like(rows, self.order), axis=0)
        self._sizes, self._ranks = np.sort(sizes), np.argsort(np.argsort(sizes, kind="stable"))

    def query_blocks(self, n_queries: int) -> list[slice]:
        """Runs of queries whose codes take bounded memory, or no more than the rows do."""
        most = cache_scale(self.rows) * _BLOCK_PAIRS // self.rows.shape[0]
        return spans(n_queries, max(most, min(self.rows.shape)))

    def costs(self, queries: Array, widths: Sequence[int], codes: Codes) -> np.ndarray:
        """Squared costs (widths, queries, classes), in the precision of the queries.

        Some classes at a time go through all widths, so that their running sums stay in cache.
        """
        xp, m = namespace(queries), queries.shape[0]
        blocks = [queries[:, start:stop] for start, stop in pairwise([0, *widths])]
        squares = xp.cumulative_sum(xp.stack([xp.vecdot(b, b) for b in blocks]), axis=0)
        starts = np.concatenate([[0], np.cumsum(self._sizes)]).tolist()
        runs = np.array(starts[:-1]) // max(cache_scale(queries) * _CACHED_PAIRS // m, 1)
        parts = []
        for first, last in pairwise([*np.unique(runs, return_index=True)[1].tolist(), len(runs)]):
            stop_if_cancelled()
            own = slice(starts[first], starts[last])
            rows = xp.astype(self.rows[own, : widths[-1]], queries.dtype, copy=False)
            parts.append(
                _costs(rows, self._sizes[first:last], queries, squares, widths, codes(own))
            )
        return to_numpy(xp.concat(parts, axis=1))[:, self._ranks].mT


def _costs(
    rows: Array,
    sizes: np.ndarray,
    queries: Array,
    squares: Array,
    widths: Sequence[int],
    codes: Iterator[Array],
) -> Array:
    """The squared costs (widths, classes, queries) of classes whose sizes rise.

    ``|x - A_c' p_c|^2`` expands into ``A_c x`` and ``A_c A_c'``, which are running sums. While a
    class has far more rows than features, it is cheaper as it stands.
    """
    xp, m = namespace(rows), queries.shape[0]
    distinct, numbers = np.unique(sizes, return_counts=True)
    ends = pairwise([0, *np.cumsum(distinct * numbers).tolist()])
    groups = [(slice(*own), size) for own, size in zip(ends, distinct.tolist(), strict=True)]
    products, done = zeros(rows, (rows.shape[0], m)), 0
    grams: dict[int, Array] = {}
    residuals, lengths = [], []
    for position, (width, flat) in enumerate(zip(widths, codes, strict=True)):
        if 2 * width > distinct[0]:
            add_product(products, rows[:, done:width], -2 * queries[:, done:width].mT)
        for own, size in groups:
            code = xp.reshape(flat[own, :], (-1, size, m))
            classes = xp.reshape(rows[own, :], (-1, size, rows.shape[1]))
            if 2 * width <= size:
                rest = classes[:, :, :width].mT @ code - queries[:, :width].mT
                residuals.append(column_dots(rest, rest))
            else:
                new = classes[:, :, done if size in grams else 0 : width]
                grams[size] = grams.get(size, 0.0) + new @ new.mT
                rest = grams[size] @ code
                rest += xp.reshape(products[own, :], code.shape)
                residuals.append(column_dots(code, rest) + squares[position, :])
            lengths.append(column_dots(code, code))
        done = width if grams else 0
    residual, length = xp.abs(xp.concat(residuals)), xp.concat(lengths)
    # A class that takes no part in the code explains nothing.
    nothing = min(1e300, float(xp.finfo(rows.dtype).max))
    costs = xp.where(length > 0, residual / xp.where(length > 0, length, 1.0), nothing)
    return xp.reshape(costs, (len(widths), -1, m))


def _safe_ridge(rows: Array, ridge: float) -> float:
    """The ridge, raised if need be to where rounding cannot make a Gram matrix indefinite."""
    xp = namespace(rows)
    return max(ridge, 4 * float(np.finfo(float).eps) * float(xp.sum(xp.vecdot(rows, rows))))


def coder(rows: Array, ridge: float) -> Array:
    """The matrix (n, d) that takes a query to its code, through the smaller Gram matrix."""
    xp, wide = namespace(rows), rows.shape[1] > rows.shape[0]
    short = rows if wide else rows.mT
    gram = short @ short.mT
    solution = xp.linalg.solve(gram + _safe_ridge(rows, ridge) * identity(gram), short)
    return solution if wide else solution.mT


def _ridge_matrix(like: Array, size: int, ridge: float) -> Array:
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
    return lambda own: (rows[own, : part.shape[1]] @ part.mT for part in solved)


def _running_codes(white_rows: Array, white: Array, widths: Sequence[int]) -> Codes:
    """The same from ``A R^-1``, which costs more at first but makes the codes a running sum."""

    def codes(own: slice) -> Iterator[Array]:
        code = zeros(white, (own.stop - own.start, white.shape[0]))
        for start, stop in pairwise([0, *widths]):
            add_product(code, white_rows[own, start:stop], white[:, start:stop].mT)
            yield code

    return codes


def _in_single(rows: Array, factor: Array, white: Array) -> Array | None:
    """``A R^-1`` in float32, if that gives accurate codes to random mixtures of the queries."""
    (n, width), scale = (
        rows.shape,
        float(namespace(rows).max(namespace(rows).linalg.diagonal(factor))),
    )
    if is_foreign(rows) or width > n or n * width * width < _SINGLE_FROM or not 1e-4 < scale < 1e9:
        return None
    white_rows = _divided(rows, factor.astype(np.float32))
    probes = np.random.default_rng(0).standard_normal((4, len(white))) @ white
    (exact,) = _fresh_codes(rows, factor, probes, [width])(slice(None))
    errors = np.linalg.norm(white_rows @ probes.T.astype(np.float32) - exact, axis=0)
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
        divide(code := _divided(products, factor), factor, transpose=True)
        codes.append(xp.reshape(xp.reshape(code.mT, (-1,)), (n, -1)))  # In the order of its rows.
        del factor
    return lambda own: (code[own, :] for code in codes)


def _operations(n: int, m: int, widths: Sequence[int]) -> tuple[int, int]:
    """What fresh and what running codes take, given the factor."""
    most = max(widths, default=0)
    return sum(m * w * (w + 2 * n) for w in widths), n * most * (most + 2 * m)


def _primal_count(n: int, m: int, widths: Sequence[int]) -> int:
    """How many widths should share the factor; for the rest, n x n systems cost less."""

    def cost(count: int) -> float:
        width, rest = widths[count - 1] if count else 0, len(widths) - count
        dual = rest * n * n * (n / 3 + 2 * m) + (rest > 0) * n * widths[-1] * (n + 2 * m)
        return width * width * (n + m + width / 3) + min(_operations(n, m, widths[:count])) + dual

    # Below n features A A' is singular, and the d x d form is the more accurate.
    return min(range(sum(width < n for width in widths), len(widths) + 1), key=cost)


def _primal(gallery: Gallery, queries: Array, widths: Sequence[int], ridge: float) -> np.ndarray:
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
    rows: Array, codes: np.ndarray, queries: Array, widths: Sequence[int], ridge: float
) -> np.ndarray:
    """The class of each query from the first ``width`` features: shape (widths, queries)."""
    gallery, ridge, m = Gallery(rows, codes), _safe_ridge(rows, ridge), queries.shape[0]
    shared = _primal_count(len(codes), m, widths)
    winners = np.empty((len(widths), m), dtype=np.intp)
    if narrow := widths[:shared]:
        winners[:shared] = _primal(gallery, queries, narrow, ridge)
    for span in gallery.query_blocks(m) if (wide := widths[shared:]) else ():
        dual = _dual_codes(gallery.rows, queries[span, :], wide, ridge)
        winners[shared:, span] = gallery.costs(queries[span, :], wide, dual).argmin(axis=2)
    return winners
