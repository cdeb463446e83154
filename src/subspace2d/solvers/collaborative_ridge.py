"""CRC's ridge: its choice from the cosines between the training rows, and the factors with it.

A small ridge evens out the directions of the features. That helps where the strong ones are
few and tell no class, as lighting does in faces. Elsewhere it only amplifies noise. So the
ridge grows with the number of directions that tell the class: the effective number of all
directions, times the share of the variance that lies between the classes.

Features that are taken as they are have the published ridge, which may be tiny beside them. The
factors here keep it from amplifying rounding errors.
"""

from collections.abc import Iterable

import numpy as np

from subspace2d.core.arrays import Array, IntArray, namespace, to_numpy
from subspace2d.core.blas import cholesky
from subspace2d.core.eigen import eigh

_ROUNDING = 4 * float(np.finfo(float).eps)
"""The share of a Gram matrix's trace by which rounding may lower an eigenvalue."""
_SMALL_RIDGE, _SMALL_PIVOT = 1e-13, 1e-10
"""Both are shares of that trace."""
_CENTRED = 1e-20
"""Rows sum to zero if the squared length of their sum is below this share of their own."""
_ALIKE = 1e-9
"""Rows whose cosine is this near to 1 are copies."""
_LEAST_RIDGE, _MOST_RIDGE = 0.01, 2.0
"""The range of a chosen ridge, in units of the rows' variance."""
_PRIOR_SHARE, _PRIOR_PAIRS = 1 / 3, 10
"""The share of the variance between classes where no class has two rows, and its weight."""


def ridge_from_cosines(
    sizes: IntArray, sums: Array, squares: float, classmates: Iterable[Array]
) -> float:
    """The ridge for rows of unit length, from their cosines.

    ``sizes`` counts each class's rows that are not zero, and ``sums`` adds up each row's cosines.
    ``squares`` is the sum of all squared cosines. ``classmates`` has those within the classes, in
    any parts.
    """
    xp, n, n_within = namespace(sums), max(int(sizes.sum()), 1), int(sizes @ sizes)
    total = float(xp.sum(sums))
    variance = 1 - total / n**2
    if variance < _ALIKE:  # The rows are all alike, and a large ridge keeps their ties exact.
        return _MOST_RIDGE
    centred_squares = squares - 2 * float(sums @ sums) / n + (total / n) ** 2
    # There are at most n directions, whatever rounding has done to that difference.
    n_directions = (n * variance) ** 2 / max(centred_squares, n * variance**2)

    within, n_copies = 0.0, 0  # A row with itself, or with its copy, shows nothing of its class.
    for cosines in classmates:
        within += float(xp.sum(cosines))
        n_copies += int(xp.count_nonzero(cosines > 1 - _ALIKE))
    between = (total - within) / max(n**2 - n_within, 1)
    n_pairs = n_within - n_copies
    shares = (within - n_copies - n_pairs * between) / variance
    share = (shares + _PRIOR_PAIRS * _PRIOR_SHARE) / (n_pairs + _PRIOR_PAIRS)

    telling = max(share, 0) * n_directions
    return variance * min(max((telling / 5) ** 2, _LEAST_RIDGE), _MOST_RIDGE)


def ridge_from_triangle(cosines: Array, labels: IntArray, classmates: Array) -> float:
    """The same, from the upper triangle of the rows' cosines, with zeros below it."""
    xp = namespace(cosines)
    diagonal = xp.linalg.diagonal(cosines)
    sizes = np.bincount(labels[to_numpy(diagonal > 0)])
    sums = xp.sum(cosines, axis=0) + xp.sum(cosines, axis=1) - diagonal
    squares = 2 * sum_of_squares(cosines) - int(sizes.sum())
    return ridge_from_cosines(sizes, sums, squares, [classmates])


def safe_ridge(gram: Array, ridge: float) -> float:
    """The ridge, raised if need be to where rounding cannot make a Gram matrix indefinite."""
    return max(ridge, _ROUNDING * float(namespace(gram).linalg.trace(gram)))


def centring_offset(rows: Array) -> float:
    """What to add to every entry of ``A A'``: nothing, unless the rows sum to zero.

    Then it is singular along (1, ..., 1), where no code has a part, and a tiny ridge would fill
    that part with rounding errors. This gives the direction an average eigenvalue.
    """
    xp, squares = namespace(rows), sum_of_squares(rows)
    total = xp.sum(rows, axis=0)
    return squares / rows.shape[0] ** 2 if float(total @ total) <= _CENTRED * squares else 0.0


def ridged_factor(gram: Array, ridge: float) -> Array:
    """R, where ``R'R = gram + ridge I``. It reads the upper triangle, and may overwrite it."""
    xp, size = namespace(gram), gram.shape[0]
    flat = xp.reshape(gram, (-1,))
    flat[:: size + 1] += safe_ridge(gram, ridge)
    return cholesky(xp.reshape(flat, (size, size)))


def dual_factor(gram: Array, ridge: float) -> Array:
    """As `ridged_factor` for ``A A'``, but safe from rows that depend on each other.

    No code has a part in its null space, so that may be given an average eigenvalue. Finding it
    is slow, and is done only where a small ridge and a small pivot show the need.
    """
    xp = namespace(gram)
    trace = float(xp.linalg.trace(gram))
    if ridge >= _SMALL_RIDGE * trace:
        return ridged_factor(gram, ridge)
    factor = ridged_factor(xp.asarray(gram, copy=True), ridge)
    if float(xp.min(xp.linalg.diagonal(factor))) ** 2 > _SMALL_PIVOT * trace:
        return factor
    values, vectors = eigh(xp.triu(gram) + xp.triu(gram, k=1).mT)
    null = vectors[:, int(xp.count_nonzero(values > _ROUNDING * trace)) :]
    return ridged_factor(gram + trace / gram.shape[0] * (null @ null.mT), ridge)


def sum_of_squares(matrix: Array) -> float:
    """The sum of the squared entries."""
    xp = namespace(matrix)
    return float(xp.sum(xp.vecdot(matrix, matrix)))
