"""Colour methods. Each lays a colour image out as a real matrix, and projects that."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

import numpy as np

from subspace2d.core.arrays import FloatArray, Stack, to_numpy
from subspace2d.core.basis import Basis, mean_of
from subspace2d.core.dimensions import Dimension, require_at_most
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.parameters import check_number
from subspace2d.core.schemes import SINGLE_PASS
from subspace2d.core.stacks import materialise, view
from subspace2d.methods.iterative import Iterative
from subspace2d.methods.projection import Projection2D
from subspace2d.methods.sparse import check_norms
from subspace2d.solvers import quaternion
from subspace2d.solvers.centred import Start
from subspace2d.solvers.greedy import Norms
from subspace2d.solvers.lanczos import dense_basis
from subspace2d.solvers.penalised import regression
from subspace2d.solvers.reweighted import Loss, reweighted


@dataclass(repr=False, eq=False, kw_only=True)
class ColorPCA2D(Projection2D):
    """2DPCA of colour images laid out as 3 x hw, a row for each channel. The feature is 3 x k.

    Parameters
    ----------
    n_components : int, float or None
        A dimension, a share of the variance in (0, 1), or None for all.
    image_shape : (h, w), optional
        Shape of the images when they come as flat rows.
    """

    input_kind = "color"
    color_layout = "channels"
    nested = True
    takes_shares = True

    scheme: str = field(default="right", init=False)
    fusion: str | float = field(default="average", init=False)

    def solve(self, X: np.ndarray, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        require_at_most(n_components, X.shape[2], "the number of pixels")
        mean = X.mean(axis=0)
        return Basis(dense_basis((X - mean).reshape(-1, X.shape[2]), n_components), mean=mean)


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
    color_layout = "quaternions"
    nested = True
    schemes: ClassVar[tuple[str, ...]] = SINGLE_PASS
    takes_shares = True
    streams = True

    def solve(self, X: Stack, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        # The first of each four rows says all, so only those are read.
        firsts = view(X, lambda part: to_numpy(part)[:, ::4].copy())
        rows = to_numpy(materialise(firsts, "a quaternion fit", 8))
        basis = self._improve(rows, quaternion.quaternion_start(rows, n_components))
        mean = to_numpy(mean_of(basis))
        return replace(basis, mean=quaternion.embed(mean.reshape(len(mean), -1, 4)))

    def _improve(self, rows: np.ndarray, start: Start) -> Basis:
        """The method's basis, given 2D-QPCA's. ``rows`` is (n, h, 4 w)."""
        return Basis(start.basis, mean=start.mean)

    @property
    def bases_(self) -> list[FloatArray | None]:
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

    def _improve(self, rows: np.ndarray, start: Start) -> Basis:
        leading = partial(quaternion.leading, dimension=start.basis.shape[1] // 4)
        return reweighted(rows, start, Loss(), self._stop, FitCache(), leading)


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

    def _improve(self, rows: np.ndarray, start: Start) -> Basis:
        return quaternion.quaternion_greedy(rows, start, Norms(self.s, self.p), self._stop)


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

    def _improve(self, rows: np.ndarray, start: Start) -> Basis:
        return regression(start, self.regularization / 4, 0.0, self._stop)  # B is there 4 times.
