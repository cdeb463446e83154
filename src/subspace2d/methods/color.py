"""Colour methods. Each lays a colour image out as a real matrix, and projects that."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from subspace2d.core.arrays import flatten
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Components, Dimension, check_dimension, require_at_most
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.multilinear import MultilinearMap
from subspace2d.core.parameters import check_number
from subspace2d.core.schemes import SCHEMES, Dimensions, fit_modes
from subspace2d.core.stacks import Stack, materialise, view
from subspace2d.methods.iterative import Iterative
from subspace2d.methods.projection import Projection2D
from subspace2d.methods.sparse import check_norms
from subspace2d.solvers import quaternion
from subspace2d.solvers.greedy import Norms
from subspace2d.solvers.lanczos import dense_basis
from subspace2d.solvers.penalised import regression
from subspace2d.solvers.prepared import Prepared
from subspace2d.solvers.reweighted import Loss, reweighted


class ColorPCA2D(Projection2D):
    """2DPCA of colour images laid out as 3 x hw, a row for each channel. The feature is 3 x k.

    Parameters
    ----------
    n_components : int, float or None
        A count, a share of the variance in (0, 1), or None for all.
    image_shape : (h, w), optional
        Shape of the images when they come as flat rows.
    """

    input_kind = "color"
    nested = True
    takes_shares = True
    _batch = 64

    def __init__(
        self, n_components: Dimension = None, *, image_shape: tuple[int, int] | None = None
    ) -> None:
        self.n_components = n_components
        self.image_shape = image_shape

    def solve(self, X: np.ndarray, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        mean = X.mean(axis=0)
        return Basis(dense_basis((X - mean).reshape(-1, X.shape[2]), n_components), mean=mean)

    def _dimensions(self, n_components: Components) -> Dimensions:
        dimension = check_dimension(n_components)
        require_at_most(dimension, self.max_components(self.image_shape_), "the number of pixels")
        return {1: dimension}

    def max_components(self, shape: tuple[int, ...]) -> int:
        return math.prod(shape)

    def _arrange(self, images: np.ndarray) -> np.ndarray:
        return images.reshape(len(images), -1, 3).mT

    def _restore(self, samples: np.ndarray) -> np.ndarray:
        return samples.mT.reshape(-1, *self.image_shape_, 3)


class QuaternionMap(MultilinearMap):
    """The map of embedded quaternion matrices, whose features hold each quaternion once.

    A block has a first axis of 4, so that the parts of a quaternion lie together when it is flat.
    """

    @property
    def dimensions(self) -> dict[int, int]:
        return {mode: dimension // 4 for mode, dimension in super().dimensions.items()}

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [(4, rows // 4, columns // 4) for rows, columns in self._real.shapes]

    @property
    def _real(self) -> MultilinearMap:
        return MultilinearMap(self.bases, self.means, self.direct)

    def truncate(self, dimensions: Mapping[int, int]) -> Self:
        return super().truncate({mode: 4 * dimension for mode, dimension in dimensions.items()})

    def projector(
        self, dtype: object, order: np.ndarray | None = None
    ) -> Callable[[np.ndarray], np.ndarray]:
        real, project = self._real, self._real.projector(dtype)

        def extracted(samples: np.ndarray) -> np.ndarray:
            blocks = map(quaternion.extract, real.unflatten(project(samples)))
            flat = np.hstack([flatten(block.swapaxes(1, 2)) for block in blocks])
            return flat if order is None else flat.take(order, axis=1)

        return extracted

    def unflatten(self, flat: np.ndarray) -> list[np.ndarray]:
        return [np.moveaxis(block, 1, -1) for block in super().unflatten(flat)]

    def rebuilder(self, dtype: object, fusion: str | float) -> Callable[[np.ndarray], np.ndarray]:
        rebuild = self._real.rebuilder(dtype, fusion)
        return lambda flat: rebuild(
            np.hstack([flatten(quaternion.embed(block).mT) for block in self.unflatten(flat)])
        )


@dataclass(repr=False, eq=False, kw_only=True)
class QuaternionPCA2D(Projection2D):
    """2DPCA of colour images as matrices of quaternions R i + G j + B k.

    Each entry of a basis or a feature matrix is four numbers, along a last axis.

    Parameters
    ----------
    n_components, scheme, fusion, image_shape
        As for 2dpca, without the alternating scheme.
    """

    input_kind = "color"
    nested = True
    schemes: ClassVar[tuple[str, ...]] = SCHEMES[:5]
    _map_type = QuaternionMap

    def solve(self, X: np.ndarray, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        start = quaternion.quaternion_start(X, n_components)
        return Basis(start.basis, mean=start.mean)

    def _fit_map(
        self,
        samples: Stack,
        dimensions: Dimensions,
        codes: np.ndarray | None,
        shared: FitCache | None,
    ) -> MultilinearMap:
        def solver(embedded: Stack, dimension: Dimension) -> Basis:
            first_rows = view(embedded, lambda part: part[:, ::4].copy())
            basis = self.solve(materialise(first_rows, "a quaternion fit", 8), dimension)
            return replace(basis, mean=quaternion.embed(basis.mean.reshape(len(basis.mean), -1, 4)))

        real = fit_modes(solver, samples, self.scheme, dimensions)
        return QuaternionMap(real.bases, real.means, real.direct)

    def _arrange(self, images: np.ndarray) -> np.ndarray:
        return quaternion.embed(images)

    def _restore(self, samples: np.ndarray) -> np.ndarray:
        return quaternion.extract(samples)[..., 1:]

    @property
    def bases_(self) -> list[np.ndarray | None]:
        """The basis of each side, as (length, components, 4)."""
        return [None if basis is None else quaternion.extract(basis) for basis in super().bases_]


@dataclass(repr=False, eq=False, kw_only=True)
class FNormQuaternionPCA2D(QuaternionPCA2D, Iterative):
    """Quaternion 2DPCA that minimises the sum of the images' errors, not of their squares.

    Parameters
    ----------
    max_iter, tol, n_components, scheme, fusion, image_shape
        As for f-2dpca.
    """

    nested = False

    def solve(self, X: np.ndarray, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        start = quaternion.quaternion_start(X, n_components)
        leading = partial(quaternion.leading, dimension=start.basis.shape[1] // 4)
        return reweighted(Prepared(X), start, Loss(), self._stop, leading)


@dataclass(repr=False, eq=False, kw_only=True)
class QuaternionG2DPCA(QuaternionPCA2D, Iterative):
    """Quaternion G2DPCA: maximise ``sum |X u|^s`` with ``||u||_p = 1``, then orthonormalise u.

    Parameters
    ----------
    s, p, max_iter, tol, n_components, scheme, fusion, image_shape
        As for g2dpca.
    """

    s: float = 1.0
    p: float = 2.0
    tol: float = 1e-4

    def check_parameters(self) -> None:
        super().check_parameters()
        check_norms(self.s, self.p)

    def solve(self, X: np.ndarray, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        start = quaternion.quaternion_start(X, n_components)
        return quaternion.quaternion_greedy(X, start, Norms(self.s, self.p), self._stop)


@dataclass(repr=False, eq=False, kw_only=True)
class RidgeQuaternionPCA2D(QuaternionPCA2D, Iterative):
    """Quaternion 2DPCA as a ridge regression: the same directions, each shrunk by the ridge.

    Parameters
    ----------
    regularization, max_iter, tol, n_components, scheme, fusion, image_shape
        As for regression-2dpca.
    """

    nested = False

    regularization: float = 1e-3

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("regularization", self.regularization, 1e-12)

    def solve(self, X: np.ndarray, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        start = quaternion.quaternion_start(X, n_components)
        return regression(start, self.regularization / 4, 0.0, self._stop)  # B is there 4 times.
