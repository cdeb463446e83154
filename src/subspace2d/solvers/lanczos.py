"""2DPCA without the w x w scatter matrix, for wide images."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension
from subspace2d.core.eigen import fix_signs
from subspace2d.solvers.criteria import principal_rows


def lanczos(images: np.ndarray, dimension: Dimension) -> Basis:
    """The leading eigenvectors of ``u -> sum X'(X u)``.

    A share, or a dimension near the rank, needs the whole spectrum, and is solved densely.
    """
    mean, width = images.mean(axis=0), images.shape[2]
    rows = (images - mean).reshape(-1, width)
    if not isinstance(dimension, int) or dimension >= min(rows.shape) - 1 or not rows.any():
        return Basis(dense_basis(rows, dimension), mean=mean)
    rows /= np.linalg.norm(rows)  # ARPACK's tolerance turns absolute for tiny eigenvalues.
    operator = LinearOperator((width, width), lambda u: rows.T @ (rows @ u), dtype=float)
    _, vectors = eigsh(operator, dimension, v0=np.random.default_rng(0).standard_normal(width))
    return Basis(fix_signs(vectors[:, ::-1]), mean=mean)


def dense_basis(rows: np.ndarray, dimension: Dimension) -> np.ndarray:
    """The principal directions of ``rows``, even if more are wanted than there are rows."""
    missing = dimension - len(rows) if isinstance(dimension, int) else 0
    return principal_rows(np.pad(rows, ((0, missing), (0, 0))) if missing > 0 else rows, dimension)[
        1
    ]
