"""NPE: the directions in which each sample stays a mixture of its neighbours."""

import numpy as np
from scipy import sparse

from subspace2d.core.basis import Basis
from subspace2d.core.eigen import generalised_eigh

_LOCAL_RIDGE = 1e-3
"""Of the trace of a neighbourhood's Gram matrix, as in locally linear embedding."""


def mixture_weights(rows: np.ndarray, neighbours: list[np.ndarray]) -> sparse.csr_array:
    """The weights, summing to 1, with which its neighbours best rebuild each row.

    A row without neighbours is its own mixture, and so costs nothing.
    """
    members = [near if len(near) else np.array([i]) for i, near in enumerate(neighbours)]
    weights = []
    for row, near in zip(rows, members, strict=True):
        gaps = rows[near] - row
        gram = gaps @ gaps.T
        gram += _LOCAL_RIDGE * (np.trace(gram) or 1.0) * np.eye(len(near))
        solved = np.linalg.solve(gram, np.ones(len(near)))
        weights.append(solved / solved.sum())
    starts = np.cumsum([0, *map(len, members)])
    shape = (len(rows), len(rows))
    return sparse.csr_array((np.concatenate(weights), np.concatenate(members), starts), shape)


def preserve_mixtures(rows: np.ndarray, weights: sparse.csr_array, ridge: float) -> Basis:
    """Solve ``X'X a = value X'M X a`` for centred rows X, with ``M = (I - W)'(I - W)``.

    As for 2DLPP, this is the reciprocal of the usual form, so directions of no variance come last.
    """
    residuals = rows - weights @ rows
    values, vectors = generalised_eigh(rows.T @ rows, residuals.T @ residuals, ridge)
    return Basis(vectors, values=values)
