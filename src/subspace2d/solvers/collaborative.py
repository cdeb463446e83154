"""Collaborative representation (CRC) at every number of features.

With the gallery as the rows of A, a query x has the code ``p = (A A' + ridge I)^-1 A x``, and goes
to the class that rebuilds it at least cost (`class_costs`).

Rows that are taken as they are share one factorisation among the widths. Rows at unit length change
with every added feature, so each width has its own. A query's length scales all its costs alike.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from subspace2d.core.arrays import (
    Array,
    FloatArray,
    IntArray,
    SameArray,
    asarray_like,
    cache_scale,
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
from subspace2d.solvers.class_costs import (
    BLOCK_PAIRS,
    Classes,
    Codes,
    Gallery,
    cheapest,
    costs_from_products,
    first_true,
    padded,
    within,
)
from subspace2d.solvers.collaborative_ridge import (
    ridge_from_cosines,
    ridge_from_triangle,
    sum_of_squares,
)
from subspace2d.solvers.neighbors import inverse_lengths, unit_rows

_BLOCK_FEATURES = 512
_ROUNDING = 4 * float(np.finfo(float).eps)
"""The share of a Gram matrix's trace by which rounding may lower an eigenvalue."""
_SINGLE_FROM = 1e8
"""The operations from which float32 is tried for the running sums."""
_SINGLE_ERROR = 3e-4
"""The relative error of the codes above which it is given up."""
_SCREENED_FROM = 2e6
"""The n n m from which the n x n systems of rows at unit length are first solved in float32."""
_MARGIN = 8 * float(np.finfo(np.float32).eps)
"""Costs within this share, times n plus the condition number, are a close call. That is no proven
bound, but several times the largest error that ``benchmarks/crc.py precision`` finds."""
_WIDEST_MARGIN = 0.05
"""A wider one would leave too many close calls."""


def choose_ridge(gallery: Gallery, gram: Array) -> float:
    """The ridge for rows that have unit length or are zero, given their `smaller_gram`."""
    xp, rows = namespace(gram), gallery.rows

    def classmates() -> Iterator[Array]:
        for _, members in gallery.stacks(BLOCK_PAIRS // rows.shape[1]):
            classes = xp.reshape(padded(rows, members.ravel()), (*members.shape, -1))
            for part in spans(members.shape[1], BLOCK_PAIRS // members.size):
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
        some = padded(rows, positions)
        return (some[:, : part.shape[1]] @ part.mT for part in solved)

    return codes


def _running_codes(white_rows: Array, white: Array, widths: Sequence[int]) -> Codes:
    """The same from ``A R^-1``, which costs more at first but makes the codes a running sum."""

    def codes(positions: IntArray) -> Iterator[Array]:
        some = padded(white_rows, positions)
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
    winners = np.empty((len(widths), m), np.intp)
    for span in gallery.query_blocks(m):
        costs = gallery.costs(queries[span, :], widths, codes(white[span, :], widths))
        winners[:, span] = cheapest(costs)
    return winners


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
    gram, products, squares = (zeros(queries, shape) for shape in [(n, n), (n, m), (m,)])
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
    screens = not is_foreign(queries) and len(order) ** 2 * queries.shape[0] >= _SCREENED_FROM
    for gram, raw_products, squares in _running_products(gallery.rows, order, queries, widths):
        products = raw_products
        if normalize:
            scales = inverse_lengths(xp.linalg.diagonal(gram))[:, None]
            products = raw_products * scales
            gram[...] *= scales
            gram[...] *= scales.mT
        classmates = xp.take(xp.reshape(gram, (-1,)), same_class)
        chosen = ridge_from_triangle(gram, labels, classmates) if ridge is None else ridge
        system = _System(stacks, _factor(gram, chosen), classmates)
        if screens and normalize:  # The trace is then n, which no eigenvalue exceeds.
            yield _screened(system, len(order) / chosen, to_numpy(products), to_numpy(squares))
        else:
            yield cheapest(system.costs(products, squares))
        del gram, system  # The next width needs the room.


class _System(NamedTuple):
    """The n x n system at one width, with the rows in the order of the stacks."""

    stacks: Sequence[Classes]
    factor: Array
    classmates: Array
    """Each class's Gram matrix in turn, flat."""

    def costs(self, products: Array, squares: Array) -> FloatArray:
        """Squared costs (classes, queries), from codes in the precision of the factor."""
        xp, m = namespace(products), squares.shape[0]
        codes = _divided(products.mT, self.factor)
        divide(codes, self.factor, transpose=True)
        costs = np.empty((sum(len(stack.numbers) for stack in self.stacks), m))
        row = entry = 0
        for numbers, members in self.stacks:
            span, size = slice(row, row + members.size), members.shape[1]
            grams = self.classmates[entry : entry + members.size * size]
            code, product = (xp.reshape(a[span, :], (-1, size, m)) for a in (codes.mT, products))
            grams = xp.reshape(grams, (-1, size, size))
            costs[numbers] = costs_from_products(code, grams, product, squares)
            row += members.size
            entry += members.size * size
        return costs


def _screened(
    system: _System, condition: float, products: FloatArray, squares: FloatArray
) -> IntArray:
    """The cheapest classes, from codes in float32, and from float64 for each close call.

    ``condition`` bounds the system's condition number, which multiplies float32's errors.
    """
    margin = _MARGIN * (len(products) + condition)
    if margin > _WIDEST_MARGIN or not 1e-20 < squares.max() < 1e20:
        return cheapest(system.costs(products, squares))
    single = system._replace(factor=to_numpy(system.factor).astype(np.float32))
    in_reach = within(single.costs(products, squares), margin)
    winners = first_true(in_reach)
    close = np.flatnonzero(in_reach.sum(axis=0, dtype=np.int32) != 1)
    if len(close):
        winners[close] = cheapest(system.costs(products.take(close, axis=1), squares[close]))
    return winners


def _places_in_triangle(stacks: Sequence[Classes]) -> IntArray:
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
