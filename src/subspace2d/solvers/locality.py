"""2DLPP: the directions in which neighbouring images stay close."""

import numpy as np
from scipy import sparse

from subspace2d.core.arrays import spans
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension, resolve
from subspace2d.core.eigen import generalised_eigh
from subspace2d.core.moments import cross
from subspace2d.solvers.criteria import roughness
from subspace2d.solvers.iteration import squared_lengths
from subspace2d.solvers.neighbors import typical_row

_DISTANCES_AT_ONCE = 2**22
_MOST_IMAGES = 25_000


def require_graph_size(n_images: int) -> None:
    """Refuse a graph of so many images that finding their neighbours would take minutes."""
    if n_images > _MOST_IMAGES:
        raise ValueError(
            f"A graph of neighbours compares every pair of images, so its limit is "
            f"{_MOST_IMAGES:,} training images; got {n_images:,}. Train on a sample of them."
        )


def nearest_neighbours(
    images: np.ndarray, n_neighbors: int, codes: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each image's nearest others, and their squared distances: infinite across classes."""
    n = len(images)
    flat = images.reshape(n, -1)
    flat = flat - typical_row(flat)  # Whole values stay whole, so both sides break ties alike.
    norms, count = squared_lengths(flat), min(n_neighbors, n - 1)
    nearest, lengths = np.empty((n, count), dtype=np.int64), np.empty((n, count))
    for span in spans(n, _DISTANCES_AT_ONCE // n):
        squares = norms[span, None] + norms - 2 * flat[span] @ flat.T
        np.fill_diagonal(squares[:, span], np.inf)
        if codes is not None:
            squares[codes[span, None] != codes] = np.inf
        nearest[span] = np.argpartition(squares, count - 1, axis=1)[:, :count]
        lengths[span] = np.take_along_axis(squares, nearest[span], axis=1)
    return nearest, np.maximum(lengths, 0)


def neighbour_graph(
    images: np.ndarray, n_neighbors: int, codes: np.ndarray | None = None
) -> sparse.csr_array:
    """Join each image to its nearest, both ways, with weights ``exp(-d^2 / mean d^2)``.

    With ``codes``, only images of one class are joined.
    """
    n, (nearest, lengths) = len(images), nearest_neighbours(images, n_neighbors, codes)
    joined = np.isfinite(lengths)
    ends = np.sort([np.nonzero(joined)[0], nearest[joined]], axis=0)
    ends, first = np.unique(ends, axis=1, return_index=True)
    lengths = lengths[joined][first]
    upper = sparse.csr_array((np.exp(-lengths / (lengths.mean() or 1.0)), tuple(ends)), (n, n))
    return upper + upper.T


def locality(
    images: np.ndarray,
    graph: sparse.csr_array,
    dimension: Dimension,
    ridge: float,
    smoothness: float = 0.0,
) -> Basis:
    """Solve ``S_D u = value S_L u``, for the graph's degrees D and Laplacian L.

    This is the reciprocal of the usual form, which would rank first the directions where the
    images do not vary at all.
    """
    mean = images.mean(axis=0)
    centred = images - mean
    spread = cross(centred, graph.sum(axis=1)[:, None, None] * centred, "right")
    neighbours = (graph @ centred.reshape(len(images), -1)).reshape(images.shape)
    local = spread - cross(centred, neighbours, "right")
    if smoothness:
        local = local + smoothness * roughness(local)
    values, vectors = generalised_eigh(spread, local, ridge)
    basis = vectors[:, : resolve(dimension, values)]
    return Basis(basis, mean=mean, values=values, inverse=np.linalg.pinv(basis))
