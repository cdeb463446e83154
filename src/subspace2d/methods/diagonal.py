"""DiaPCA: 2DPCA of images whose rows are rolled, so that rows and columns mix."""

from dataclasses import replace

import numpy as np

from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension
from subspace2d.core.moments import moments
from subspace2d.core.schemes import SINGLE_PASS
from subspace2d.methods.projection import Projection2D
from subspace2d.solvers.criteria import variance


class DiaPCA(Projection2D):
    """Diagonal PCA: the basis is that of the diagonal images, and projects the originals.

    Row i of a diagonal image is the original's, rolled left by i. In an image that is taller than
    it is wide, column j is rolled up by j.

    Parameters
    ----------
    n_components, scheme, fusion, image_shape
        As for 2dpca, without the alternating scheme.
    """

    nested = True
    takes_shares = True
    schemes = SINGLE_PASS

    def solve(self, X: np.ndarray, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        height, width = X.shape[1:]
        i, j = np.indices((height, width))
        diagonal = X[:, i, (i + j) % width] if height <= width else X[:, (i + j) % height, j]
        basis = variance(moments(diagonal, None, ("right",)), "right", n_components)
        return replace(basis, mean=X.mean(axis=0))
