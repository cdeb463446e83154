"""The members of a random-subspace ensemble: a fitted basis, a gallery, and who draws what."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import Array, FloatArray, IntArray, to_numpy
from subspace2d.core.paths import is_trusted
from subspace2d.methods.projection import Projection2D
from subspace2d.solvers import members
from subspace2d.solvers.members import Draws
from subspace2d.solvers.neighbors import majority

Sizes: TypeAlias = dict[str, int]
"""A number of eigenvectors for "left" and/or "right"."""


def available(model: Projection2D) -> Sizes:
    """How many eigenvectors each side of a fitted method has."""
    return {name: int(side.vectors.shape[1]) for name, side in model._by_side().items()}


def pooled(model: Projection2D, images: NDArray[np.number], pool: int) -> list[FloatArray]:
    """The feature matrices of the leading ``pool`` eigenvectors of each side."""
    smaller = model.truncate(pool)
    if not is_trusted(model, "feature_matrices"):
        blocks = smaller.feature_matrices(images)
        matrices: Sequence[Array] = blocks if isinstance(blocks, tuple) else [blocks]
    else:
        flat = smaller._features(images, "feature_matrices", by_kernel=True)
        matrices = smaller._map.unflatten(flat)
    return [to_numpy(matrix).astype(float, copy=False) for matrix in matrices]


class Panel(NamedTuple):
    """What stays the same while sizes are tried out: the random keys, and the k-NN rule."""

    keys: dict[str, FloatArray]
    """For each side, (members, eigenvectors) random numbers. A member draws its lowest."""
    metric: str
    n_neighbors: int
    n_jobs: int | None

    def draw(self, size: Sizes, pool: Sizes) -> Draws:
        """Each member's ``size`` eigenvectors out of the leading ``pool``, in order."""
        return {
            side: np.sort(np.argsort(self.keys[side][:, : pool[side]])[:, : size[side]])
            for side in pool
        }

    def votes(
        self,
        draws: Draws,
        gallery: list[FloatArray],
        codes: IntArray,
        queries: list[FloatArray] | IntArray,
    ) -> IntArray:
        """Each member's class for each query, of shape (members, queries).

        Queries are feature matrices, or positions in the gallery for leave-one-out votes.
        """
        matrices = queries if isinstance(queries, list) else []
        origins = members.far_origins(gallery)
        if origins and self.metric != "cosine":  # The other metrics do not depend on the origin.
            gallery = list(map(np.subtract, gallery, origins))
            matrices = list(map(np.subtract, matrices, origins))
        dtype = np.float64 if origins else members.precision(gallery, matrices, self.metric)
        parts = members.split(gallery, draws, self.metric, dtype)
        if isinstance(queries, list):
            asked = members.split(matrices, draws, self.metric, None)
            n_neighbors = min(self.n_neighbors, len(codes))
            found = members.neighbors(parts, asked, self.metric, n_neighbors, self.n_jobs)
        else:
            n_neighbors = max(min(self.n_neighbors, len(codes) - 1), 1)
            found = members.neighbors(parts, queries, self.metric, n_neighbors, self.n_jobs)
        return majority(codes[found])
