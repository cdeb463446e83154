"""Cholesky factors of CRC's Gram matrices, in which a tiny ridge amplifies little rounding."""

import numpy as np

from subspace2d.core.arrays import Array, namespace, symmetric, to_numpy
from subspace2d.core.blas import cholesky
from subspace2d.core.eigen import eigh
from subspace2d.solvers.collaborative_ridge import sum_of_squares

_ROUNDING = 4 * float(np.finfo(float).eps)
"""The share of a Gram matrix's trace by which rounding may lower an eigenvalue."""
_SMALL_RIDGE, _SMALL_PIVOT = 1e-13, 1e-10
"""Both are shares of that trace."""
_CENTRED = 1e-20
"""Rows sum to zero if the squared length of their sum is below this share of their own."""


def centring_offset(rows: Array) -> float:
    """What to add to every entry of ``A A'``: nothing, unless the rows sum to zero.

    Then it is singular along (1, ..., 1), where no code has a part, and a tiny ridge would fill
    that part with rounding errors. This gives the direction an average eigenvalue.
    """
    xp, squares = namespace(rows), sum_of_squares(rows)
    total = xp.sum(rows, axis=0)
    return squares / rows.shape[0] ** 2 if float(total @ total) <= _CENTRED * squares else 0.0


def ridged_factor(gram: Array, ridge: float) -> Array:
    """R, where ``R'R = gram + ridge I``. It reads the upper triangle, and may overwrite it.

    The ridge is raised if need be to where rounding cannot make the matrix indefinite.
    """
    xp, size = namespace(gram), gram.shape[0]
    flat = xp.reshape(gram, (-1,))
    flat[:: size + 1] += max(ridge, _ROUNDING * float(xp.linalg.trace(gram)))
    return cholesky(xp.reshape(flat, (size, size)))


def stable_factor(gram: Array, ridge: float) -> Array:
    """As `ridged_factor`, but safe from rows or features that depend on each other.

    The null space has no part in any code, so it may be given an average eigenvalue. Finding it
    is slow, and is done only where a small ridge and a small pivot show the need.
    """
    xp = namespace(gram)
    trace = float(xp.linalg.trace(gram))
    if ridge >= _SMALL_RIDGE * trace:
        return ridged_factor(gram, ridge)
    factor = ridged_factor(xp.asarray(gram, copy=True), ridge)
    if float(xp.min(xp.linalg.diagonal(factor))) ** 2 > _SMALL_PIVOT * trace:
        return factor
    values, vectors = eigh(symmetric(gram))
    null = vectors[:, int(xp.count_nonzero(values > _ROUNDING * trace)) :]
    return ridged_factor(gram + trace / gram.shape[0] * (null @ null.mT), ridge)


def needs_stable_factor(queries: Array, white: Array, trace: float, ridge: float) -> bool:
    """Whether the ridge is small, and much of any query lies outside the span of the rows.

    ``trace`` is that of ``A'A``, and ``white`` is ``x R^-1`` for its `ridged_factor`. Features
    that depend on each other in every image, as the direct scheme's do, leave no part outside.
    """
    if ridge >= _SMALL_RIDGE * trace:
        return False
    xp = namespace(queries)
    squares, white_squares = (to_numpy(xp.vecdot(each, each)) for each in (queries, white))
    return bool(np.any(squares < _SMALL_RIDGE * trace * white_squares))
