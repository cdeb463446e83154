"""Collaborative representation (CRC) at every number of features.

With the gallery as the rows of A, a query x has the code ``p = (A A' + ridge I)^-1 A x``, and
class c the cost ``|x - A_c' p_c| / |p_c|``. Codes are held as (gallery rows, queries).

Rows that are taken as they are share one factorisation among the widths. Rows at unit length change
with every added feature, so each width has its own. A query's length scales all its costs alike.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from subspace2d.core.arrays import (
    Array,
    FloatArray,
    IntArray,
    SameArray,
    asarray_like,
    cache_scale,
    column_dots,
    is_foreign,
    namespace,
    spans,
    take_rows,
    to_numpy,
    zeros,
)
from subspace2d.core.blas import add_gram, add_product, cholesky, divide
from subspace2d.core.compiled import compiled_sums
from subspace2d.core.eigen import identity
from subspace2d.core.threads import stop_if_cancelled
from subspace2d.solvers.collaborative_ridge import (
    ridge_from_cosines,
    ridge_from_triangle,
    sum_of_squares,
)
from subspace2d.solvers.neighbors import inverse_lengths, unit_rows

Codes: TypeAlias = Callable[[IntArray], Iterator[Array]]
"""Given the positions of some gallery rows, yields their part of the codes at each width."""

_BLOCK_PAIRS = 2**21
_CACHED_PAIRS = 2**17
_BLOCK_FEATURES = 512
_COMPILED_FROM, _SMALL_CLASS = 10_000, 16
"""A kernel finds the costs from so many pairs of a row and a query, for classes up to this size."""
_TIE = 1e-9
"""Costs that differ by no more than this share are equal but for rounding."""
_ROUNDING = 4 * float(np.finfo(float).eps)
"""The share of a Gram matrix's trace by which rounding may lower an eigenvalue."""
_SINGLE_FROM = 1e8
"""The operations from which float32 is tried for the running sums."""
_SINGLE_ERROR = 3e-4
"""The relative error of the codes above which it is given up."""


class _Classes(NamedTuple):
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
        most = cache_scale(self.rows) * _BLOCK_PAIRS // self.rows.shape[0]
        return spans(n_queries, max(most, min(self.rows.shape)))

    def stacks(self, most_rows: int, least_filled: float = 0.9) -> Iterator[_Classes]:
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
            yield _Classes(numbers, np.where(places < sizes[:n_classes, None], members, -1))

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
            rows = _padded(self.rows[:, : widths[-1]], positions)
            rows = xp.astype(rows, queries.dtype, copy=False)
            parts = _running_costs(rows, size, queries, squares, widths, codes(positions))
            for position, part in enumerate(parts):
                costs[position, numbers] = part
        return costs


def _padded(matrix: Array, positions: IntArray) -> Array:
    """These rows, and zeros for -1. A gallery row of zeros has no part in any code or cost."""
    rows = take_rows(matrix, positions.clip(0))
    rows[asarray_like(matrix, positions < 0)] = 0
    return rows


def cheapest(costs: FloatArray) -> IntArray:
    """The class of least cost, from (..., classes, queries). Of equals it is the first."""
    return np.argmax(costs <= costs.min(axis=-2, keepdims=True) * (1 + _TIE), axis=-2)


def known_codes(code: Array) -> Codes:
    """The codes of all gallery rows, at a single width."""
    return lambda positions: iter([_padded(code, positions)])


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
            yield _costs(code, grams, xp.reshape(products, code.shape), squares[position, :])


def _costs(codes: Array, grams: Array, products: Array, squares: Array) -> FloatArray:
    """Squared costs (classes, queries) from stacks of ``p_c``, ``A_c A_c'`` and ``A_c x``.

    ``squares`` holds ``|x|^2``.
    """
    n_classes, size, m = codes.shape
    if isinstance(codes, np.ndarray) and size <= _SMALL_CLASS and codes.size >= _COMPILED_FROM:
        costs, work = np.empty((n_classes, m), codes.dtype), np.empty((2, m), codes.dtype)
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
    """`_costs` in one pass over the codes. ``work`` is room for two numbers a query."""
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


def choose_ridge(gallery: Gallery, gram: Array) -> float:
    """The ridge for rows that have unit length or are zero, given their `smaller_gram`."""
    xp, rows = namespace(gram), gallery.rows

    def classmates() -> Iterator[Array]:
        for _, members in gallery.stacks(_BLOCK_PAIRS // rows.shape[1]):
            classes = xp.reshape(_padded(rows, members.ravel()), (*members.shape, -1))
            for part in spans(members.shape[1], _BLOCK_PAIRS // members.size):
                yield classes[:, part, :] @ classes.mT

    sizes = np.bincount(gallery.labels[to_numpy(xp.vecdot(rows, rows) > 0)])
    sums = rows @ xp.sum(rows, axis=0)
    return ridge_from_cosines(sizes, sums, sum_of_squares(gram), classmates())


def _safe_ridge(gram: Array, ridge: float) -> float:
    """The ridge, raised if need be to where rounding cannot make a Gram matrix indefinite."""
    return max(ridge, _ROUNDING * float(namespace(gram).linalg.trace(gram)))


def smaller_gram(rows: SameArray) -> SameArray:
    """``A A'`` if there are more features than rows, and otherwise ``A'A``."""
    xp = namespace(rows)
    return xp.matmul(rows, rows.mT) if rows.shape[1] > rows.shape[0] else xp.matmul(rows.mT, rows)


def coder(rows: SameArray, gram: Array, ridge: float) -> SameArray:
    """The matrix (n, d) that takes a query to its code, given the rows' `smaller_gram`."""
    xp, wide = namespace(rows), rows.shape[1] > rows.shape[0]
    short = rows if wide else rows.mT
    solution = xp.linalg.solve(gram + _safe_ridge(gram, ridge) * identity(gram), short)
    return solution if wide else solution.mT


def _factor(gram: Array, ridge: float) -> Array:
    """R, where ``R'R = gram + ridge I``. It reads the upper triangle, and may overwrite it."""
    xp, size = namespace(gram), gram.shape[0]
    flat = xp.reshape(gram, (-1,))
    flat[:: size + 1] += _safe_ridge(gram, ridge)
    return cholesky(xp.reshape(flat, (size, size)))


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
        some = _padded(white_rows, positions)
        code = zeros(white, (len(positions), white.shape[0]))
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


def _primal(gallery: Gallery, queries: Array, widths: Sequence[int], factor: Array) -> IntArray:
    """`classify` by the factor for ``A'A``. That for fewer features is its leading block."""
    xp, rows, m = namespace(queries), gallery.rows[:, : widths[-1]], queries.shape[0]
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
            cheapest(gallery.costs(queries[span, :], widths, codes(white[span, :], widths)))
            for span in gallery.query_blocks(m)
        ]
    )


def _primal_at_unit_length(
    gallery: Gallery, queries: Array, width: int, ridge: float | None
) -> IntArray:
    """`classify` at one width, by the d x d Gram matrix of rows at unit length."""
    rows = unit_rows(gallery.rows[:, :width])
    gallery, gram = Gallery(rows, gallery.labels), smaller_gram(rows)
    ridge = choose_ridge(gallery, gram) if ridge is None else ridge
    return _primal(gallery, queries, [width], _factor(gram, ridge))[0]


def _running_products(
    rows: Array, order: IntArray, queries: Array, widths: Sequence[int]
) -> Iterator[tuple[Array, Array, Array]]:
    """At each width, ``A A'`` above its diagonal, ``A x`` and ``|x|^2``, with A in this order.

    The first may be overwritten.
    """
    xp, n, m = namespace(queries), len(order), queries.shape[0]
    gram, products, squares = (zeros(queries, shape) for shape in ((n, n), (n, m), (m,)))
    for start, stop in pairwise([0, *widths]):
        stop_if_cancelled()
        new, asked = rows[:, start:stop], queries[:, start:stop]
        for span in spans(stop - start, cache_scale(rows) * _BLOCK_FEATURES):
            block = take_rows(new[:, span], order)
            add_gram(gram, block)
            add_product(products, block, asked[:, span].mT)
            del block  # The solve needs the room.
        squares += xp.vecdot(asked, asked)
        yield gram if stop == widths[-1] else xp.asarray(gram, copy=True), products, squares


def _dual(
    gallery: Gallery, queries: Array, widths: Sequence[int], ridge: float | None, normalize: bool
) -> Iterator[IntArray]:
    """`classify` by an n x n system at each width."""
    xp, stacks = namespace(queries), list(gallery.stacks(len(gallery.labels), least_filled=1))
    order = np.concatenate([stack.members for stack in stacks], axis=None)
    labels, same_class = gallery.labels[order], asarray_like(queries, _places_in_triangle(stacks))
    for gram, raw_products, squares in _running_products(gallery.rows, order, queries, widths):
        products = raw_products
        if normalize:
            scales = inverse_lengths(xp.linalg.diagonal(gram))[:, None]
            products = raw_products * scales
            gram[...] *= scales
            gram[...] *= scales.mT
        classmates = xp.take(xp.reshape(gram, (-1,)), same_class)
        chosen = ridge_from_triangle(gram, labels, classmates) if ridge is None else ridge
        yield cheapest(_dual_costs(stacks, _factor(gram, chosen), classmates, products, squares))
        del gram  # The next width needs the room.


def _dual_costs(
    stacks: Sequence[_Classes], factor: Array, classmates: Array, products: Array, squares: Array
) -> FloatArray:
    """Squared costs (classes, queries). ``classmates`` has each class's Gram matrix in turn."""
    xp, m = namespace(factor), squares.shape[0]
    codes = _divided(products.mT, factor)
    divide(codes, factor, transpose=True)
    costs = np.empty((sum(len(stack.numbers) for stack in stacks), m))
    row = entry = 0
    for numbers, members in stacks:
        span, size = slice(row, row + members.size), members.shape[1]
        grams = xp.reshape(classmates[entry : entry + members.size * size], (-1, size, size))
        code, product = (xp.reshape(a[span, :], (-1, size, m)) for a in (codes.mT, products))
        costs[numbers] = _costs(code, grams, product, squares)
        row += members.size
        entry += members.size * size
    return costs


def _places_in_triangle(stacks: Sequence[_Classes]) -> IntArray:
    """Where each class's own Gram matrix lies in a flat upper triangle of these stacks' rows."""
    n, start, places = sum(stack.members.size for stack in stacks), 0, []
    for _, members in stacks:
        rows = start + np.arange(members.size).reshape(*members.shape, 1)
        places.append(n * np.minimum(rows, rows.mT) + np.maximum(rows, rows.mT))
        start += members.size
    return np.concatenate(places, axis=None)


def classify(
    rows: Array,
    labels: IntArray,
    queries: Array,
    widths: Sequence[int],
    ridge: float | None,
    *,
    normalize: bool,
) -> IntArray:
    """The class of each query from the first ``width`` features: shape (widths, queries).

    With ``normalize``, the rows are scaled to unit length at each width, and a ridge of None is
    chosen there, as by `choose_ridge`.
    """
    gallery, n, m = Gallery(rows, labels), len(labels), queries.shape[0]
    winners = np.empty((len(widths), m), dtype=np.intp)
    if normalize or ridge is None:
        n_primal = sum(2 * width < n for width in widths)
        for position, width in enumerate(widths[:n_primal]):
            winners[position] = _primal_at_unit_length(gallery, queries, width, ridge)
    elif n_primal := _n_primal(n, m, widths):
        narrow = widths[:n_primal]
        leading = rows[:, : narrow[-1]]
        winners[:n_primal] = _primal(gallery, queries, narrow, _factor(leading.mT @ leading, ridge))
    if wide := widths[n_primal:]:
        for span in gallery.query_blocks(m):
            answers = _dual(gallery, queries[span, :], wide, ridge, normalize)
            winners[n_primal:, span] = list(answers)
    return winners
