"""Methods that keep samples near their neighbours: LPP, NPE and tensor subspace analysis."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from subspace2d.core import memory
from subspace2d.core.arrays import Stack, to_numpy
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension, Dimensions, require_at_most, resolve
from subspace2d.core.eigen import fix_signs
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.parameters import check_flags, check_number
from subspace2d.core.schemes import Bases, alternating
from subspace2d.core.stacks import read
from subspace2d.methods.flat import VectorProjection, principal_basis
from subspace2d.methods.projection import Projection2D
from subspace2d.methods.tensor import TensorProjection
from subspace2d.solvers.locality import (
    locality,
    nearest_neighbours,
    neighbour_graph,
    require_graph_size,
)
from subspace2d.solvers.npe import mixture_weights, preserve_mixtures


@dataclass(repr=False, eq=False, kw_only=True)
class _Neighbourly(Projection2D):
    """The parameters of a graph of neighbours."""

    n_neighbors: int = 5
    same_class: bool = False
    regularization: float = 1e-6

    @property
    def supervised(self) -> bool:  # type: ignore[override]
        """Whether the graph needs labels."""
        return self.same_class is True

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        check_flags(same_class=self.same_class)
        check_number("regularization", self.regularization, 0)

    def check_class_sizes(self, sizes: np.ndarray) -> None:
        require_graph_size(int(sizes.sum()))
        if self.supervised and sizes.max() < 2:
            raise ValueError(
                "A graph within classes needs two samples of some class. With same_class=false, "
                "neighbours come from any class."
            )

    def _require_neighbours(self, n: int, codes: np.ndarray | None) -> None:
        name = type(self).__name__
        if n < 2:
            raise ValueError(f"{name} needs neighbouring samples, but there is only 1 sample.")
        self.check_class_sizes(np.array([n]) if codes is None else np.bincount(codes))
        memory.require(64 * n * min(self.n_neighbors, n), f"{name}'s graph", "lower n_neighbors")


@dataclass(repr=False, eq=False, kw_only=True)
class _AfterPCA(VectorProjection, _Neighbourly):
    """A method of the leading principal components, folded with them into one projection."""

    pca_components: int | str = "auto"

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.pca_components != "auto":
            check_number("pca_components, if not 'auto',", self.pca_components, 1, whole=True)

    def max_rank(self, codes: np.ndarray) -> int:
        return self._stage_size(len(codes))

    def _stage_size(self, n: int) -> int:
        automatic = min(max(n // 3, 10), 200)
        return min(automatic if self.pca_components == "auto" else int(self.pca_components), n)

    def _embed(self, scores: np.ndarray, codes: np.ndarray | None) -> Basis:
        raise NotImplementedError

    def solve(self, X: np.ndarray, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        self._require_neighbours(len(X), y)
        size = min(self._stage_size(len(X)), X.shape[1])
        require_at_most(n_components, size, "the size of the PCA stage (pca_components)")
        pca = principal_basis(X[:, None, :], size)
        basis = self._embed((X - pca.mean) @ pca.vectors, y)
        vectors = pca.vectors @ basis.vectors[:, : resolve(n_components, basis.values)]
        return Basis(fix_signs(vectors), mean=pca.mean, values=basis.values)


class LPP(_AfterPCA):
    """Locality preserving projection of samples as vectors, after PCA.

    With ``same_class=True`` it is Laplacianfaces.

    Parameters
    ----------
    n_components : int, float or None
        A dimension up to ``pca_components``, a share of the eigenvalues, or None for all.
    n_neighbors : int
        Neighbours of each sample in the graph, if there are so many.
    same_class : bool
        Take neighbours only from a sample's own class, which needs labels.
    pca_components : int or "auto"
        Size of the PCA stage. "auto" is a third of the samples, from 10 to 200.
    regularization : float
        This times the mean diagonal of the neighbours' scatter is added to its diagonal.
    image_shape : tuple, optional
        Shape of the samples when they come as flat rows.
    """

    def _embed(self, scores: np.ndarray, codes: np.ndarray | None) -> Basis:
        graph = neighbour_graph(scores, self.n_neighbors, codes)
        return locality(scores[:, None, :], graph, None, self.regularization)


class NPE(_AfterPCA):
    """Neighbourhood preserving embedding: each sample stays the same mixture of its neighbours.

    Parameters
    ----------
    n_components, n_neighbors, same_class, pca_components, regularization, image_shape
        As for lpp.
    """

    def _embed(self, scores: np.ndarray, codes: np.ndarray | None) -> Basis:
        nearest, squares = nearest_neighbours(scores, self.n_neighbors, codes)
        neighbours = [near[np.isfinite(far)] for near, far in zip(nearest, squares, strict=True)]
        return preserve_mixtures(scores, mixture_weights(scores, neighbours), self.regularization)


@dataclass(repr=False, eq=False, kw_only=True)
class TSA(_Neighbourly, TensorProjection):
    """Tensor subspace analysis: 2DLPP of each mode in turn, with one graph of the whole samples.

    The passes keep every vector of every mode, and the leading ones are taken at the end.

    Parameters
    ----------
    same_class : bool
        Take neighbours only from a sample's own class, as the paper does. False needs no labels.
    n_neighbors, regularization
        As for lpp.
    max_iter : int
        The passes over the modes.
    n_components, scheme, fusion, image_shape
        As for mpca.
    """

    joint_schemes = ("alternating",)

    scheme: str = "alternating"
    same_class: bool = True

    @property
    def is_nested(self) -> bool:
        return self.scheme != "sequential"

    def _graph(self, samples: np.ndarray, codes: np.ndarray | None) -> sparse.csr_array:
        self._require_neighbours(len(samples), codes)
        memory.require(64 * max(self.image_shape_) ** 2, "TSA", "give flat rows their image_shape")
        return neighbour_graph(samples, self.n_neighbors, codes)

    def solve(self, X: np.ndarray, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        return locality(X, self._graph(X, y), n_components, self.regularization)

    def solve_modes(
        self, X: np.ndarray, n_components: Dimensions, y: np.ndarray | None, *, cache: FitCache
    ) -> Bases:
        memory.require(6 * X.nbytes, "fitting TSA", f"{memory.SHRINK}, or use fewer")
        graph = self._graph(X, y)

        def solver(stack: Stack, dimension: Dimension) -> Basis:
            samples = to_numpy(read(stack, slice(0, len(X))))
            return locality(samples, graph, dimension, self.regularization)

        mean, every = X.mean(axis=0), dict.fromkeys(n_components)
        bases = alternating(solver, X, mean, {}, every, self.max_iter, None)
        return {m: b.truncate(resolve(n_components[m], b.values)) for m, b in bases.items()}
