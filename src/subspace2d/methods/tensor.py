"""Methods for samples of any order: MPCA, its discriminant, and UMPCA."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import cast

import numpy as np

from subspace2d.core import memory
from subspace2d.core.arrays import size_text
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Components, Dimension, require_at_most, resolve
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.moments import moments
from subspace2d.core.multilinear import MultilinearMap
from subspace2d.core.parameters import check_number
from subspace2d.core.paths import is_overridden
from subspace2d.core.schemes import Dimensions, alternate, fit_modes, modes_of
from subspace2d.core.stacks import Stack
from subspace2d.methods.flat import VectorProjection
from subspace2d.methods.lda import require_separable
from subspace2d.methods.projection import Projection2D
from subspace2d.solvers.criteria import separation, variance
from subspace2d.solvers.iteration import Stop
from subspace2d.solvers.tucker import tucker
from subspace2d.solvers.uncorrelated import uncorrelated


@dataclass(repr=False, eq=False, kw_only=True)
class TensorProjection(Projection2D):
    """A projection of every mode. One count serves all, and a shorter mode stays whole."""

    input_kind = "tensor"
    nested = True
    takes_shares = True

    scheme: str = "alternating"
    max_iter: int = 10

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("max_iter", self.max_iter, 1, whole=True)

    def _dimensions(self, n_components: Components) -> Dimensions:
        self.check_parameters()
        shape = self.image_shape_
        if isinstance(n_components, Integral) and not isinstance(n_components, bool):
            dimension, reason = int(n_components), f"the longest reduced mode of {size_text(shape)}"
            require_at_most(dimension, self.max_components(shape), reason)
            n_components = tuple(min(dimension, length) for length in shape)
        elif isinstance(n_components, tuple) and len(n_components) == 1 and shape[:-1] == (1,):
            n_components = (1, *n_components)  # A vector is held as 1 x d.
        return super()._dimensions(n_components)

    def max_components(self, shape: tuple[int, ...]) -> int:
        return max(shape[mode] for mode in modes_of(self.scheme, len(shape)))


class _FromMoments(TensorProjection):
    """A criterion that needs only moments, so that ``solve`` reads a stack where it lies."""

    def _solve_stack(self, stack: Stack, dimension: Dimension, codes: np.ndarray | None) -> Basis:
        if is_overridden(self, "solve"):
            return super()._solve_stack(stack, dimension, codes)
        return self.solve(stack, cast(int, dimension), codes)

    def _fit_map(
        self,
        samples: Stack,
        dimensions: Dimensions,
        codes: np.ndarray | None,
        shared: FitCache | None,
    ) -> MultilinearMap:
        if self.scheme != "alternating" or is_overridden(self, "solve"):
            return super()._fit_map(samples, dimensions, codes, shared)
        # The last mode gives the mean, and every mode without a whole count gives one.
        needed = {
            m: k for m, k in dimensions.items() if m == max(dimensions) or not isinstance(k, int)
        }
        start = fit_modes(partial(self.solve, y=codes), samples, "bilateral", needed)
        return self._alternate(
            samples, start, cast(dict[int, int], dimensions | start.dimensions), codes
        )

    def _alternate(
        self,
        samples: Stack,
        start: MultilinearMap,
        dimensions: dict[int, int],
        codes: np.ndarray | None,
    ) -> MultilinearMap:
        raise NotImplementedError


@dataclass(repr=False, eq=False, kw_only=True)
class MPCA(_FromMoments):
    """Multilinear principal component analysis of samples of any order.

    Each mode of the centred samples is multiplied by an orthonormal basis, and the bases keep as
    much variance as they can. For matrices this is GLRAM, and for vectors PCA. A stack on disk,
    such as a memory map, is fitted in bounded memory.

    Parameters
    ----------
    n_components : tuple, int, float or None, default=None
        A count for each mode; one count for all, of which a shorter mode keeps its length; a
        share of each mode's variance in (0, 1); or None for all.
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
        The most sweeps over the modes.
    tol : float, optional
        The sweeps stop when one changes the squared error by at most this share of it, by
        default 5e-4. Matrices stop as in `PCA2D`, by default at 1e-6 of the kept variance.

    Attributes
    ----------
    mean_ : ndarray of the shape of a sample
    bases_ : list of ndarray of shape (d_mode, k_mode)
        None for a mode that the scheme does not reduce.
    n_components_ : tuple of int
    objective_history_ : dict of ndarray
        Under the last mode, the kept variance after each sweep.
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

    max_iter: int = 100
    tol: float | None = None

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.tol is not None:
            check_number("tol", self.tol, 0)

    def solve(self, X: Stack, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        """Find the basis of one mode, as `Projection2D.solve` describes."""
        return variance(moments(X, None, ("right",)), "right", n_components)

    def _alternate(
        self,
        samples: Stack,
        start: MultilinearMap,
        dimensions: dict[int, int],
        codes: np.ndarray | None,
    ) -> MultilinearMap:
        if len(dimensions) == 2:
            tol = 1e-6 if self.tol is None else self.tol
            return alternate(self.solve, samples, start, {**dimensions}, self.max_iter, tol)
        stop = Stop(int(self.max_iter), 5e-4 if self.tol is None else self.tol)
        return tucker(samples, start, dimensions, stop)


@dataclass(repr=False, eq=False, kw_only=True)
class MDA(_FromMoments):
    """Multilinear discriminant analysis: 2DLDA of each mode, on the samples reduced in the others.

    It starts with no mode reduced. It need not settle, so it makes exactly ``max_iter`` sweeps.
    Basis vectors have unit length, and samples are rebuilt through the pseudo-inverse.

    Parameters
    ----------
    regularization : float
        This times the mean diagonal of the within-class scatter is added to its diagonal.
    max_iter : int
        The sweeps over the modes.
    n_components, scheme, fusion, image_shape
        As for mpca.
    """

    supervised = True

    max_iter: int = 5
    regularization: float = 1e-6

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("regularization", self.regularization, 0)

    def check_class_sizes(self, sizes: np.ndarray) -> None:
        require_separable("MDA", sizes)

    def solve(self, X: Stack, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        self.check_class_sizes(np.bincount(np.asarray(y)))
        measured = moments(X, y, ("right",))
        return separation(measured, "right", n_components, ridge=self.regularization)

    def _alternate(
        self,
        samples: Stack,
        start: MultilinearMap,
        dimensions: dict[int, int],
        codes: np.ndarray | None,
    ) -> MultilinearMap:
        solver, whole = partial(self.solve, y=codes), replace(start, bases={})
        return alternate(solver, samples, whole, {**dimensions}, self.max_iter, None)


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
        The sweeps over the modes for each feature.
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
