"""Eigenproblems that need the images themselves, not just their moments."""

from dataclasses import dataclass

import numpy as np

from subspace2d.core import memory
from subspace2d.core.arrays import Stack, to_numpy
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension
from subspace2d.core.parameters import check_number
from subspace2d.core.schemes import SINGLE_PASS
from subspace2d.core.stacks import materialise
from subspace2d.methods.projection import Projection2D
from subspace2d.solvers.lanczos import lanczos
from subspace2d.solvers.locality import locality, neighbour_graph, require_graph_size


@dataclass(repr=False, eq=False, kw_only=True)
class LanczosPCA2D(Projection2D):
    """2DPCA by the Lanczos iteration, which never forms the w x w scatter of wide images.

    Parameters
    ----------
    n_components : int, pair, float or None
        As for 2dpca. A share or None needs the whole spectrum, and is solved densely; None then
        keeps at most as many components as the images have rows in all.
    scheme, fusion, image_shape
        As for 2dpca, without the alternating scheme.
    """

    nested = True
    takes_shares = True
    schemes = SINGLE_PASS
    streams = True  # Wide images are spared a second copy.

    def solve(self, X: Stack, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        return lanczos(to_numpy(materialise(X, "fitting LanczosPCA2D", 4)), n_components)


@dataclass(repr=False, eq=False, kw_only=True)
class LPP2D(Projection2D):
    """Locality preserving projection: keep each image close to its nearest neighbours.

    Basis vectors have unit length, and images are rebuilt through the pseudo-inverse.

    Parameters
    ----------
    n_neighbors : int
        Neighbours of each image in the graph, if there are so many.
    regularization : float
        This times the mean diagonal of the neighbours' scatter is added to its diagonal.
    smoothness : float
        Weight of a penalty on rough basis vectors; 1 is a moderate value.
    n_components, scheme, fusion, image_shape
        As for 2dpca, without the alternating scheme. A share refers to the sum of the ratios of
        overall to neighbours' scatter.
    """

    nested = True
    takes_shares = True
    schemes = SINGLE_PASS

    n_neighbors: int = 5
    regularization: float = 1e-6
    smoothness: float = 0.0

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        check_number("regularization", self.regularization, 0)
        check_number("smoothness", self.smoothness, 0)

    def check_class_sizes(self, sizes: np.ndarray) -> None:
        require_graph_size(int(sizes.sum()))

    def solve(self, X: np.ndarray, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        n, _, width = X.shape
        if n < 2:
            raise ValueError("2DLPP needs neighbouring images, but there is only 1 sample.")
        require_graph_size(n)
        needed = 64 * (width**2 + n * min(self.n_neighbors, n))
        memory.require(needed, "2DLPP", "give flat rows their image_shape, or lower n_neighbors")
        graph = neighbour_graph(X, self.n_neighbors)
        return locality(X, graph, n_components, self.regularization, self.smoothness)
