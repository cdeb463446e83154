"""L1-2DLDA: class separation that outlying pixels sway less."""

from dataclasses import dataclass

import numpy as np

from subspace2d.core import memory
from subspace2d.core.basis import Basis
from subspace2d.methods.iterative import Iterative
from subspace2d.methods.lda import require_separable
from subspace2d.solvers.l1_separation import l1_separation


@dataclass(repr=False, eq=False, kw_only=True)
class L1LDA2D(Iterative):
    """2DLDA with sums of absolute values in place of squares, one orthonormal vector at a time.

    Parameters
    ----------
    max_iter, tol
        Each vector's ascent stops when a step changes its ratio by at most ``tol`` of itself.
    n_components, scheme, fusion, image_shape
        As for 2dpca, without the alternating scheme. A share refers to 2DPCA's variances.
    """

    nested = True
    supervised = True

    tol: float = 1e-4

    def check_class_sizes(self, sizes: np.ndarray) -> None:
        require_separable("L1-2DLDA", sizes)

    def solve(self, X: np.ndarray, n_components: int, y: np.ndarray | None = None) -> Basis:
        codes = np.asarray(y)
        self.check_class_sizes(np.bincount(codes))
        memory.require(64 * X.shape[2] ** 2, "L1-2DLDA", "give flat rows their image_shape")
        return l1_separation(X, codes, n_components, self._stop)
