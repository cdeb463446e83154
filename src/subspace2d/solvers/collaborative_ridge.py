"""The ridge that CRC takes from the cosines between its training rows.

A small ridge evens out the directions of the features. That helps where the strong ones are
few and tell no class, as lighting does in faces. Elsewhere it only amplifies noise. So the
ridge grows with the number of directions that tell the class: the effective number of all
directions, times the share of the variance that lies between the classes.
"""

from collections.abc import Iterable

import numpy as np

from subspace2d.core.arrays import Array, IntArray, namespace, to_numpy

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


def sum_of_squares(matrix: Array) -> float:
    """The sum of the squared entries."""
    xp = namespace(matrix)
    return float(xp.sum(xp.vecdot(matrix, matrix)))
