"""Collaborative representation (CRC) at every number of features.

With the gallery as the rows of A, a query x has the code ``p = (A A' + ridge I)^-1 A x``, and goes
to the class that rebuilds it at least cost (`class_costs`).

Few features are solved here, by the d x d form ``A (A'A + ridge I)^-1 x``, and many in
`collaborative_dual`. Rows that are taken as they are share one factorisation of ``A'A`` among the
widths. Rows at unit length change with every added feature, so each width has its own. A query's
length scales all its costs alike.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from subspace2d.core.arrays import (
    Array,
    IntArray,
    SameArray,
    is_foreign,
    namespace,
    spans,
    to_numpy,
    zeros,
)
from subspace2d.core.blas import add_product, cholesky_solve, divided
from subspace2d.solvers.class_costs import (
    BLOCK_PAIRS,
    Codes,
    Gallery,
    cheapest,
    padded,
)
from subspace2d.solvers.collaborative_dual import dual, dual_at_unit_length, dual_operations
from subspace2d.solvers.collaborative_factor import (
    centring_offset,
    needs_stable_factor,
    ridged_factor,
    stable_factor,
)
from subspace2d.solvers.collaborative_ridge import ridge_from_cosines, sum_of_squares
from subspace2d.solvers.neighbors import unit_rows

_SINGLE_FROM = 1e8
"""The operations from which float32 is tried for the running sums."""
_SINGLE_ERROR = 3e-4
"""The relative error of the codes above which it is given up."""
_TINY_RIDGE = 1e-14
"""As a share of the sum of the squared features. That of 8-bit faces is several times larger."""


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


def smaller_gram(rows: SameArray) -> SameArray:
    """``A A'`` if there are more features than rows, and otherwise ``A'A``."""
    xp = namespace(rows)
    return xp.matmul(rows, rows.mT) if rows.shape[1] > rows.shape[0] else xp.matmul(rows.mT, rows)


def coder(rows: SameArray, gram: Array, ridge: float) -> SameArray:
    """The matrix (n, d) that takes a query to its code. The rows' `smaller_gram` is used up."""
    xp, wide = namespace(rows), rows.shape[1] > rows.shape[0]
    if not wide:
        return xp.asarray(cholesky_solve(stable_factor(gram, ridge), rows.mT).mT)
    return xp.asarray(cholesky_solve(stable_factor(gram + centring_offset(rows), ridge), rows))


def _fresh_codes(rows: Array, factor: Array, white: Array, widths: Sequence[int]) -> Codes:
    """Each width's codes as ``A R^-1 (x R^-1)'``, taken from the right. ``white`` is ``x R^-1``."""
    solved = [divided(white[:, :w], factor[:w, :w], transpose=True) for w in widths]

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
    white_rows = divided(rows, to_numpy(factor).astype(np.float32))
    probes = np.random.default_rng(0).standard_normal((4, white.shape[0])) @ to_numpy(white)
    exact = to_numpy(rows @ divided(probes, factor, transpose=True).mT)
    errors = np.linalg.norm(to_numpy(white_rows) @ probes.T.astype(np.float32) - exact, axis=0)
    return white_rows if (errors <= _SINGLE_ERROR * np.linalg.norm(exact, axis=0)).all() else None


def _operations(n: int, m: int, widths: Sequence[int]) -> tuple[int, int]:
    """What fresh and what running codes take, given the factor."""
    most = max(widths, default=0)
    return sum(m * w * (w + 2 * n) for w in widths), n * most * (most + 2 * m)


def _n_primal(rows: Array, m: int, widths: Sequence[int], ridge: float) -> int:
    """How many widths should share the factor; for the rest, n x n systems do better.

    Each form is the more accurate where its matrix is the smaller. Time may decide from n features
    on, unless the ridge is tiny, as on 16-bit pixels.
    """
    n = rows.shape[0]
    n_narrow = sum(width < n for width in widths)
    if n_narrow == len(widths) or ridge < _TINY_RIDGE * sum_of_squares(rows[:, : widths[-1]]):
        return n_narrow

    def cost(n_shared: int) -> float:
        width = widths[n_shared - 1] if n_shared else 0
        primal = width * width * (n + m + width / 3) + min(_operations(n, m, widths[:n_shared]))
        return primal + 2 * n * m * width + dual_operations(n, m, widths[n_shared:])

    return min(range(n_narrow, len(widths) + 1), key=cost)


def _primal(
    gallery: Gallery, queries: Array, widths: Sequence[int], ridge: float, gram: Array | None = None
) -> IntArray:
    """`classify` by the factor for ``A'A``. That for fewer features is its leading block.

    ``gram`` is ``A'A``, if it is to hand.
    """
    xp, rows, m = namespace(queries), gallery.rows[:, : widths[-1]], queries.shape[0]
    queries = queries[:, : widths[-1]]
    if gram is None:
        gram = rows.mT @ rows
    trace = float(xp.linalg.trace(gram))
    factor = ridged_factor(gram, ridge)
    del gram  # The factor has overwritten it.
    white = divided(queries, factor)
    if needs_stable_factor(queries, white, trace, ridge):
        if widths[1:]:  # Each has its own null space.
            return np.concatenate([_primal(gallery, queries, [w], ridge) for w in widths])
        factor = stable_factor(rows.mT @ rows, ridge)
        white = divided(queries, factor)
    fresh, running = _operations(rows.shape[0], m, widths)
    # Float32 halves the time of the running sums, and of the costs that follow.
    white_rows = _in_single(rows, factor, white) if 2 * fresh > running and widths[1:] else None
    if white_rows is None and fresh <= running:
        codes = partial(_fresh_codes, rows, factor)
    else:
        white_rows = divided(rows, factor) if white_rows is None else white_rows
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
    return _primal(gallery, queries, [width], ridge, gram)[0]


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
        solve_dual = partial(dual_at_unit_length, ridge=ridge)
    else:
        n_primal = _n_primal(rows, m, widths, ridge)
        if n_primal:
            winners[:n_primal] = _primal(gallery, queries, widths[:n_primal], ridge)
        solve_dual = partial(dual, ridge=ridge)
    if wide := widths[n_primal:]:
        for span in gallery.query_blocks(m):
            winners[n_primal:, span] = list(solve_dual(gallery, queries[span, :], wide))
    return winners
