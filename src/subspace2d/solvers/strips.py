"""Sub-image 2DPCA: a basis for each vertical strip, beside one for the whole image."""

import numpy as np
from scipy.linalg import block_diag

from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension, resolve
from subspace2d.core.eigen import eigh
from subspace2d.core.fit_cache import FitCache
from subspace2d.solvers.centred import principal_start


def cut(width: int, n_strips: int) -> list[slice]:
    """Strips of nearly equal width, each of at least one column."""
    pieces = np.array_split(np.arange(width), min(n_strips, width))
    return [slice(int(piece[0]), int(piece[-1]) + 1) for piece in pieces]


def strips(
    images: np.ndarray,
    dimension: Dimension,
    n_strips: int,
    second_stage: float | None,
    cache: FitCache | None,
) -> Basis:
    """ESIMPCA, as one basis whose columns are those of the strips and then of the whole.

    A strip's scatter is a block of the whole image's. With ``second_stage`` (EFLPCA), 2DPCA of the
    joined features keeps that many columns for each of the whole image's.
    """
    mean, scatter, whole = principal_start(images, dimension, cache)
    local = []
    for strip in cut(len(scatter), n_strips):
        values, vectors = eigh(scatter[strip, strip])
        local.append(vectors[:, : resolve(dimension, values)])
    basis = np.hstack([block_diag(*local), whole])
    if second_stage is not None:
        kept = second_dimension(second_stage, whole.shape[1], basis.shape[1])
        basis = basis @ eigh(basis.T @ scatter @ basis, kept)[1]
    return Basis(basis, mean=mean, inverse=basis.T / 2)


def second_dimension(ratio: float, dimension: int, joined: int) -> int:
    """How many of the ``joined`` columns the second stage keeps."""
    return max(round(min(ratio * dimension, joined)), 1)
