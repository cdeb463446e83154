"""Methods for samples of any order: MPCA, its discriminant, and UMPCA."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from subspace2d.core import memory
from subspace2d.core.arrays import Stack, size_text
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension, Dimensions, require_at_most, resolve
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.moments import moments
from subspace2d.core.multilinear import common_mean
from subspace2d.core.parameters import check_auto_or_number, check_number
from subspace2d.core.schemes import (
    Bases,
    Solver,
    alternating,
    dimensions_of,
    modes_of,
    unfolded,
)
from subspace2d.methods.flat import VectorProjection
from subspace2d.methods.lda import require_separable
from subspace2d.methods.projection import Projection2D
from subspace2d.solvers.criteria import separation, variance
from subspace2d.solvers.iteration import Stop
from subspace2d.solvers.tucker import tucker
from subspace2d.solvers.uncorrelated import uncorrelated


@dataclass(repr=False, eq=False, kw_only=True)
class TensorProjection(Projection2D):
    """A projection of every mode. One dimension serves all, and a shorter mode stays whole."""

    input_kind = "tensor"
    nested = True
    takes_shares = True

    scheme: str = "alternating"
    max_iter: int = 10

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("max_iter", self.max_iter, 1, whole=True)

    def max_components(self, shape: tuple[int, ...]) -> int:
        return max(shape[mode] for mode in modes_of(self.scheme, len(shape)))


def _start(solver: Solver, samples: Stack, dimensions: Dimensions) -> tuple[Bases, dict[int, int]]:
    """The few separate fits that the alternating scheme needs, and every mode's whole dimension.

    The last mode's fit gives the mean, and that of a mode with a share or None its dimension.
    """
    given = {mode: each for mode, each in dimensions.items() if isinstance(each, int)}
    needed = [mode for mode in dimensions if mode == max(dimensions) or mode not in given]
    bases = {mode: solver(unfolded(samples, mode), dimensions[mode]) for mode in needed}
    return bases, given | dimensions_of(bases)


@dataclass(repr=False, eq=False, kw_only=True)
class MPCA(TensorProjection):
    """Multilinear principal component analysis of samples of any order.

    Each mode of the centred samples is multiplied by an orthonormal basis, and the bases keep as
    much variance as they can. For matrices this is GLRAM, and for vectors PCA. A stack on disk,
    such as a memory map, is fitted in bounded memory.

    Parameters
    ----------
    n_components : tuple, int, float or None, default=None
        A dimension for each mode; one for all, of which a shorter mode keeps its length; a share
        of each mode's variance in (0, 1); or None for all.
    scheme : str, default="alternating"
        "alternating" is the paper's iteration, which fits each mode on the samples reduced in the
        others. "bilateral" fits each mode on the whole samples, which is the truncated
        higher-order SVD, and "sequential" each on what the later modes have left. "direct" joins
        the features of each mode reduced alone, as DB2DPCA does for matrices. "left" and "right"
        reduce only the first or the last mode.
    fusion : "average", "least-squares" or float, default="average"
        How the direct scheme rebuilds a sample; see `PCA2D`.
    image_shape : tuple, optional
        Shape of the samples when they come as flat rows.
    max_iter : int, default=100
        The most passes over the modes.
    tol : float, optional
        The passes stop when one changes the squared error by at most this share of it, by
        default 5e-4. Matrices stop as in `PCA2D`, by default at 1e-6 of the kept variance.

    Attributes
    ----------
    mean_ : ndarray of the shape of a sample
    bases_ : list of ndarray of shape (d_mode, k_mode)
        None for a mode that the scheme does not reduce.
    n_components_ : tuple of int
    objective_history_ : dict of ndarray
        Under the last mode, the kept variance after each pass.
    n_iter_ : int
    image_shape_ : tuple

    References
    ----------
    Lu, Plataniotis and Venetsanopoulos (2008), IEEE Transactions on Neural Networks 19, 18-39.

    Examples
    --------
    >>> import numpy as np
    >>> import subspace2d as s2d
    >>> clips = np.random.default_rng(0).normal(size=(30, 16, 12, 5))
    >>> model = s2d.MPCA(n_components=(4, 4, 2)).fit(clips)
    >>> model.transform(clips).shape, model.feature_matrices(clips).shape
    ((30, 32), (30, 4, 4, 2))
    """

    joint_schemes = ("alternating",)
    streams = True

    max_iter: int = 100
    tol: float | None = None

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.tol is not None:
            check_number("tol", self.tol, 0)

    def solve(self, X: Stack, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        """Find the basis of one mode, as `Projection2D.solve` describes."""
        return variance(moments(X, None, ("right",)), "right", n_components)

    def solve_modes(
        self, X: Stack, n_components: Dimensions, y: np.ndarray | None, *, cache: FitCache
    ) -> Bases:
        """Find the bases in the alternating scheme, as `Projection2D.solve_modes` describes."""
        start, whole = _start(self.solve, X, n_components)
        if len(whole) == 2:
            mean, tol = (
                common_mean(start, self.image_shape_),
                1e-6 if self.tol is None else self.tol,
            )
            return alternating(self.solve, X, mean, start, whole, self.max_iter, tol)
        stop = Stop(int(self.max_iter), 5e-4 if self.tol is None else self.tol)
        return tucker(X, start, whole, stop)


@dataclass(repr=False, eq=False, kw_only=True)
class MDA(TensorProjection):
    """Multilinear discriminant analysis: 2DLDA of each mode, on the samples reduced in the others.

    It starts with no mode reduced. It need not settle, so it makes exactly ``max_iter`` passes.
    Basis vectors have unit length, and samples are rebuilt through the pseudo-inverse.

    Parameters
    ----------
    regularization : float or "auto"
        This times the mean diagonal of the within-class scatter is added to its diagonal. "auto"
        is the mode's length over the number of independent vectors that the scatter sums.
    max_iter : int
        The passes over the modes.
    n_components, scheme, fusion, image_shape
        As for mpca.
    """

    supervised = True
    joint_schemes = ("alternating",)
    streams = True

    max_iter: int = 5
    regularization: float | str = "auto"

    def check_parameters(self) -> None:
        super().check_parameters()
        check_auto_or_number("regularization", self.regularization, 0)

    def check_class_sizes(self, sizes: np.ndarray) -> None:
        require_separable("MDA", sizes)

    def solve(self, X: Stack, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        self.check_class_sizes(np.bincount(np.asarray(y)))
        measured = moments(X, y, ("right",))
        return separation(measured, "right", n_components, ridge=self.regularization)

    def solve_modes(
        self, X: Stack, n_components: Dimensions, y: np.ndarray | None, *, cache: FitCache
    ) -> Bases:
        solver = partial(self.solve, y=y)
        start, whole = _start(solver, X, n_components)
        mean = common_mean(start, self.image_shape_)
        return alternating(solver, X, mean, {}, whole, self.max_iter, None)


@dataclass(repr=False, eq=False, kw_only=True)
class UMPCA(VectorProjection):
    """Uncorrelated MPCA: each feature is the product with one rank-one tensor.

    The features are found in turn, each with the most variance that leaves it uncorrelated with
    those before it on the training samples.

    Parameters
    ----------
    n_components : int, float or None
        The number of features: at most the length of the shortest mode, which for colour is 3.
    max_iter : int
        The passes over the modes for each feature.
    image_shape : tuple, optional
        Shape of the samples when they come as flat rows.
    """

    max_iter: int = 10

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("max_iter", self.max_iter, 1, whole=True)

    def max_components(self, shape: tuple[int, ...]) -> int:
        return min(_long_modes(shape))

    def max_rank(self, codes: np.ndarray) -> int:
        return len(codes)

    def solve(self, X: np.ndarray, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        shape, n = _long_modes(self.image_shape_), len(X)
        most = min(*shape, n)
        require_at_most(
            n_components, most, f"for {n} samples (n_samples={n}) of {size_text(shape)}"
        )
        memory.require(32 * max(shape) ** 2, "UMPCA", "give flat rows their image_shape")
        dimension = n_components if isinstance(n_components, int) else most
        basis = uncorrelated(X.reshape(n, *shape), dimension, int(self.max_iter))
        return basis.truncate(resolve(n_components, basis.values))


def _long_modes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A mode of length 1 offers no choice, and so sets no limit."""
    return tuple(length for length in shape if length > 1) or (1,)
