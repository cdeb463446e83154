"""CRC by the n x n system ``(A A' + ridge I) p = A x``, for rows with many features.

``A A'`` and ``A x`` are running sums over the features. Where the rows are taken as they are, new
features B of the rows and y of a query move its code by ``(A A' + ridge I)^-1 B (y - B'p)``, as in
recursive least squares. So the system is solved for the columns of B, and not for every query.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from subspace2d.core.arrays import (
    Array,
    FloatArray,
    IntArray,
    asarray_like,
    cache_scale,
    is_foreign,
    namespace,
    spans,
    take_rows,
    to_numpy,
    zeros,
)
from subspace2d.core.blas import add_gram, add_product, cholesky_solve
from subspace2d.core.threads import stop_if_cancelled
from subspace2d.solvers.class_costs import (
    Classes,
    Gallery,
    cheapest,
    costs_from_products,
    first_true,
    within,
)
from subspace2d.solvers.collaborative_factor import centring_offset, ridged_factor, stable_factor
from subspace2d.solvers.collaborative_ridge import ridge_from_triangle
from subspace2d.solvers.neighbors import inverse_lengths

_BLOCK_FEATURES = 512
_SLOWER_SOLVE = 1.3
"""How much longer an operation takes in a triangular solve than in a product."""
_SCREENED_FROM = 2e6
"""The n n m from which the n x n systems of rows at unit length are first solved in float32."""
_MARGIN = 8 * float(np.finfo(np.float32).eps)
"""Costs within this share, times n plus the condition number, are a close call. That is no proven
bound, but several times the largest error that ``benchmarks/crc.py precision`` finds."""
_WIDEST_MARGIN = 0.05
"""A wider one would leave too many close calls."""


def _solve_operations(n: int, n_columns: int) -> float:
    return _SLOWER_SOLVE * 2 * n * n * n_columns


def _update_operations(n: int, m: int, n_new: int) -> float:
    return _solve_operations(n, n_new) + 4 * n * m * n_new


def dual_operations(n: int, m: int, widths: Sequence[int]) -> float:
    """What `dual` takes for n rows and m queries."""
    if not widths:
        return 0
    afresh = _solve_operations(n, m)
    later = sum(min(afresh, _update_operations(n, m, b - a)) for a, b in pairwise(widths))
    return n * widths[-1] * (n + 2 * m) + len(widths) * n**3 / 3 + afresh + later


class _Sums(NamedTuple):
    """The running sums at one width."""

    gram: Array
    """``A A'`` above its diagonal. It may be overwritten."""
    products: Array
    """``A x``, (rows, queries)."""
    squares: Array
    """``|x|^2``."""


class _Ordering(NamedTuple):
    """An order of the rows in which classes of one size lie together."""

    stacks: list[Classes]
    order: IntArray
    same_class: Array
    """Where each class's own Gram matrix lies in the flat upper triangle of that of all."""


def _by_class_size(gallery: Gallery) -> _Ordering:
    stacks = list(gallery.stacks(len(gallery.labels), least_filled=1))
    order = np.concatenate([stack.members for stack in stacks], axis=None)
    return _Ordering(stacks, order, asarray_like(gallery.rows, _places_in_triangle(stacks)))


def _running_sums(
    rows: Array, order: IntArray, queries: Array, widths: Sequence[int]
) -> Iterator[_Sums]:
    """The sums at each width, with the rows in this order."""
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
        yield _Sums(gram if stop == widths[-1] else xp.asarray(gram, copy=True), products, squares)


class _System(NamedTuple):
    """The n x n system at one width, with the rows in the order of the stacks."""

    stacks: Sequence[Classes]
    factor: Array
    classmates: Array
    """Each class's Gram matrix in turn, flat."""

    def costs(self, codes: Array, products: Array, squares: Array) -> FloatArray:
        """Squared costs (classes, queries)."""
        xp, m = namespace(products), squares.shape[0]
        costs = np.empty((sum(len(stack.numbers) for stack in self.stacks), m))
        row = entry = 0
        for numbers, members in self.stacks:
            span, size = slice(row, row + members.size), members.shape[1]
            grams = self.classmates[entry : entry + members.size * size]
            code, product = (xp.reshape(a[span, :], (-1, size, m)) for a in (codes, products))
            grams = xp.reshape(grams, (-1, size, size))
            costs[numbers] = costs_from_products(code, grams, product, squares)
            row += members.size
            entry += members.size * size
        return costs

    def solved_costs(self, products: Array, squares: Array) -> FloatArray:
        """The same, for the codes that solve the system."""
        return self.costs(cholesky_solve(self.factor, products), products, squares)


def dual(
    gallery: Gallery, queries: Array, widths: Sequence[int], ridge: float
) -> Iterator[IntArray]:
    """The class of each query at each width, for rows as they are."""
    xp, (stacks, order, same_class) = namespace(queries), _by_class_size(gallery)
    n, m = len(order), queries.shape[0]
    offset = centring_offset(gallery.rows[:, : widths[-1]])
    codes, done = None, 0
    running = _running_sums(gallery.rows, order, queries, widths)
    for width, (gram, products, squares) in zip(widths, running, strict=True):
        classmates = xp.take(xp.reshape(gram, (-1,)), same_class)
        gram[...] += offset
        system = _System(stacks, stable_factor(gram, ridge), classmates)
        if codes is None or _solve_operations(n, m) <= _update_operations(n, m, width - done):
            codes = cholesky_solve(system.factor, products)
        else:
            new = take_rows(gallery.rows[:, done:width], order)
            unexplained = queries[:, done:width] - codes.mT @ new
            add_product(codes, cholesky_solve(system.factor, new), unexplained.mT)
        yield cheapest(system.costs(codes, products, squares))
        done = width
        del gram, system  # The next width needs the room.


def dual_at_unit_length(
    gallery: Gallery, queries: Array, widths: Sequence[int], ridge: float | None
) -> Iterator[IntArray]:
    """As `dual`, for rows scaled to unit length at each width. A ridge of None is chosen there."""
    xp, (stacks, order, same_class) = namespace(queries), _by_class_size(gallery)
    n, labels = len(order), gallery.labels[order]
    screens = not is_foreign(queries) and n * n * queries.shape[0] >= _SCREENED_FROM
    for gram, raw_products, squares in _running_sums(gallery.rows, order, queries, widths):
        scales = inverse_lengths(xp.linalg.diagonal(gram))[:, None]
        products = raw_products * scales
        gram[...] *= scales
        gram[...] *= scales.mT
        classmates = xp.take(xp.reshape(gram, (-1,)), same_class)
        chosen = ridge_from_triangle(gram, labels, classmates) if ridge is None else ridge
        system = _System(stacks, ridged_factor(gram, chosen), classmates)
        if screens:  # The trace is n, which no eigenvalue exceeds.
            yield _screened(system, n / chosen, to_numpy(products), to_numpy(squares))
        else:
            yield cheapest(system.solved_costs(products, squares))
        del gram, system  # The next width needs the room.


def _screened(
    system: _System, condition: float, products: FloatArray, squares: FloatArray
) -> IntArray:
    """The cheapest classes, from codes in float32, and from float64 for each close call.

    ``condition`` bounds the system's condition number, which multiplies float32's errors.
    """
    margin = _MARGIN * (len(products) + condition)
    if margin > _WIDEST_MARGIN or not 1e-20 < squares.max() < 1e20:
        return cheapest(system.solved_costs(products, squares))
    single = system._replace(factor=to_numpy(system.factor).astype(np.float32))
    in_reach = within(single.solved_costs(products, squares), margin)
    winners = first_true(in_reach)
    close = np.flatnonzero(in_reach.sum(axis=0, dtype=np.int32) != 1)
    if len(close):
        winners[close] = cheapest(system.solved_costs(products.take(close, axis=1), squares[close]))
    return winners


def _places_in_triangle(stacks: Sequence[Classes]) -> IntArray:
    """Where each class's own Gram matrix lies in a flat upper triangle of these stacks' rows."""
    n, start, places = sum(stack.members.size for stack in stacks), 0, []
    for _, members in stacks:
        rows = start + np.arange(members.size).reshape(*members.shape, 1)
        places.append(n * np.minimum(rows, rows.mT) + np.maximum(rows, rows.mT))
        start += members.size
    return np.concatenate(places, axis=None)
