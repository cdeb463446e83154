"""The L1, Lp and sparse criteria: greedy or penalised."""

import math
from dataclasses import dataclass

import numpy as np
from sklearn.utils import check_random_state

from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.parameters import check_flags, check_number
from subspace2d.methods.iterative import Iterative
from subspace2d.solvers.centred import principal_start
from subspace2d.solvers.greedy import Norms, class_weights, greedy
from subspace2d.solvers.penalised import proximal, regression


def check_norms(s: float, p: float) -> None:
    """Refuse powers that G2DPCA cannot use."""
    check_number("s", s, 1, 10)
    if p != math.inf:
        check_number("p, if not inf,", p, 0.1)


@dataclass(repr=False, eq=False, kw_only=True)
class G2DPCA(Iterative):
    """G2DPCA: maximise ``sum |X u|^s`` with ``||u||_p = 1``, a vector at a time, with deflation.

    Unless p is 2 and there is no penalty, the basis is not orthonormal, and images are rebuilt
    through its pseudo-inverse. Later vectors can then repeat earlier ones, as in the paper.

    Parameters
    ----------
    s : float
        From 1 (robust) to 10; 2 is the variance.
    p : float
        From 0.1 to inf. Below 2 the vectors grow sparse.
    sparsity : float
        Weight of 2DPCAL1-S's lasso, useful from 0.001 to 10. Needs p = 2.
    smoothness : float
        Weight of a penalty on rough vectors; 1 is a moderate value. Needs p = 2.
    full_rank : bool
        Depart from the paper's deflation once it leads back to earlier vectors, so that every
        vector is new. Images are rebuilt better, but the paper's gain in recognition is lost.
    max_iter, tol
        End a vector after this many steps, or when its objective changes by at most this share.
    n_components, scheme, fusion, image_shape
        As for 2dpca, without the alternating scheme. A share refers to 2DPCA's variances.
    """

    nested = True
    takes_shares = True

    s: float = 1.0
    p: float = 2.0
    sparsity: float = 0.0
    smoothness: float = 0.0
    full_rank: bool = False
    tol: float = 1e-4

    def check_parameters(self) -> None:
        super().check_parameters()
        check_norms(self.s, self.p)
        check_number("sparsity", self.sparsity, 0)
        check_number("smoothness", self.smoothness, 0)
        check_flags(full_rank=self.full_rank)
        if self.p != 2 and (self.sparsity or self.smoothness):
            raise ValueError(f"sparsity and smoothness need p=2; got p={self.p}.")

    def _weights(self, images: np.ndarray, codes: np.ndarray | None) -> np.ndarray | None:
        return None

    def solve(
        self,
        X: np.ndarray,
        n_components: Dimension,
        y: np.ndarray | None = None,
        *,
        cache: FitCache | None = None,
    ) -> Basis:
        norms = Norms(self.s, self.p, self.sparsity, self.smoothness)
        weights = self._weights(X, y)
        return greedy(X, n_components, norms, self._stop, cache, weights, full_rank=self.full_rank)


@dataclass(repr=False, eq=False, kw_only=True)
class L1PCA2D(G2DPCA):
    """2DPCA-L1: maximise the features' L1 norm, one basis vector at a time.

    The parameters are those of `G2DPCA`.
    """


@dataclass(repr=False, eq=False, kw_only=True)
class SparseL1PCA2D(G2DPCA):
    """2DPCAL1-S: 2DPCA-L1 with a lasso on each basis vector.

    The parameters are those of `G2DPCA`.
    """

    sparsity: float = 0.1


@dataclass(repr=False, eq=False, kw_only=True)
class ClassWeightedG2DPCA(G2DPCA):
    """G2DPCA in which a class weighs more the larger its own leading variance is.

    Parameters
    ----------
    class_share : float
        From 0 (plain G2DPCA) to 1: the share of the weight that follows the classes.
    s, p, sparsity, smoothness, full_rank, max_iter, tol, n_components, scheme, fusion, image_shape
        As for g2dpca.
    """

    supervised = True

    class_share: float = 0.5

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("class_share", self.class_share, 0, 1)

    def _weights(self, images: np.ndarray, codes: np.ndarray | None) -> np.ndarray:
        assert codes is not None
        return class_weights(images, codes, self.class_share)


@dataclass(repr=False, eq=False, kw_only=True)
class TransformedL1PCA2D(Iterative):
    """Maximise the sum of ``(a + 1) |z| / (a + |z|)`` over z = x u, one vector at a time.

    Parameters
    ----------
    a : float
        Where the measure saturates, as a share of the range of the pixels. Large is 2DPCA-L1.
    max_iter, tol
        End a vector after this many steps, or when its objective changes by at most this share.
    n_components, scheme, fusion, image_shape
        As for 2dpca, without the alternating scheme. A share refers to 2DPCA's variances.
    """

    nested = True
    takes_shares = True

    a: float = 0.5
    tol: float = 1e-4

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("a", self.a, 1e-12, 1e12)

    def solve(
        self,
        X: np.ndarray,
        n_components: Dimension,
        y: np.ndarray | None = None,
        *,
        cache: FitCache | None = None,
    ) -> Basis:
        return greedy(X, n_components, Norms(saturation=self.a), self._stop, cache)


@dataclass(repr=False, eq=False, kw_only=True)
class RegressionPCA2D(Iterative):
    """Minimise ||X - X B P'||^2 / ||X||^2 and penalties on B. The feature is X B, and P'P = I.

    Parameters
    ----------
    regularization : float
        Weight of ||B||^2, from 1e-12.
    sparsity : float
        Weight of the summed lengths of B's rows, which drops whole columns of the images.
    max_iter, tol
        Stop after this many steps, or when the objective changes by at most this share.
    n_components, scheme, fusion, image_shape
        As for 2dpca, without the alternating scheme. A share refers to 2DPCA's variances.
    """

    regularization: float = 1e-3
    sparsity: float = 1e-2
    max_iter: int = 1000

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("regularization", self.regularization, 1e-12)
        check_number("sparsity", self.sparsity, 0)

    def solve(
        self,
        X: np.ndarray,
        n_components: int,
        y: np.ndarray | None = None,
        *,
        cache: FitCache | None = None,
    ) -> Basis:
        start = principal_start(X, n_components, cache)
        return regression(start, self.regularization, self.sparsity, self._stop)


@dataclass(repr=False, eq=False, kw_only=True)
class ProximalPCA2D(Iterative):
    """Maximise the share of variance kept, less a lasso on an orthonormal U, by stochastic steps.

    Parameters
    ----------
    sparsity : float
        Weight of ``sum |U|``. Entries become small, but not exactly zero.
    random_state : int, RandomState or None
        Draws the batches of 32 images.
    max_iter, tol
        The steps made. The fit has converged if the mean objectives of their last two tenths
        differ by at most this share.
    n_components, scheme, fusion, image_shape
        As for 2dpca, without the alternating scheme. A share refers to 2DPCA's variances.
    """

    sparsity: float = 1e-3
    random_state: int | np.random.RandomState | None = 0
    max_iter: int = 600
    tol: float = 1e-2

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("sparsity", self.sparsity, 0)

    def solve(
        self,
        X: np.ndarray,
        n_components: int,
        y: np.ndarray | None = None,
        *,
        cache: FitCache | None = None,
    ) -> Basis:
        random = check_random_state(self.random_state)
        return proximal(
            X, principal_start(X, n_components, cache), self.sparsity, self._stop, random
        )
