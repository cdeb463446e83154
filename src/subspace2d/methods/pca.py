"""2DPCA in all six schemes."""

from dataclasses import dataclass

import numpy as np

from subspace2d.core.arrays import FloatArray, Stack, to_numpy
from subspace2d.core.basis import Basis, mean_of
from subspace2d.core.dimensions import Dimension, Dimensions, resolve
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.moments import SIDES, Moments
from subspace2d.core.parameters import check_flags, check_number
from subspace2d.core.schemes import Bases, alternating, dimensions_of
from subspace2d.core.stacks import slabs
from subspace2d.methods.closed_form import ClosedForm
from subspace2d.solvers.centred import interleave, reduced, side_scatter
from subspace2d.solvers.criteria import variance


@dataclass(repr=False, eq=False, kw_only=True)
class PCA2D(ClosedForm):
    """Two-dimensional principal component analysis.

    The right basis U holds the leading eigenvectors of ``sum X'X`` over the centred images,
    and the left basis V those of ``sum X X'``.

    Parameters
    ----------
    n_components : int, pair, float or None, default=None
        A dimension for every side; a pair ``(l, k)`` for left and right; a share in (0, 1), for
        the fewest components on each side that explain more than it; or None for all.
    scheme : str, default="right"
        "right" (2DPCA, ``X U``), "left" (A2DPCA, ``V'X``), "bilateral" ((2D)²PCA, ``V'X U``),
        "direct" (DB2DPCA, ``X U`` and ``V'X``), "sequential" (RC2DPCA) or "alternating" (GLRAM).
    fusion : "average", "least-squares" or float, default="average"
        How the direct scheme rebuilds an image: the average of the two one-sided
        reconstructions, the orthogonal projection onto all that the features determine, or the
        generalised mean with this exponent (0 is geometric), after clipping pixels at 0.
    center : bool, default=True
        Subtract the mean image. GLRAM is often run without.
    smoothness : float, default=0
        Weight of a penalty on rough basis vectors; 1 is a moderate value.
    max_iter : int, default=100
        Most passes of the alternating scheme.
    tol : float, default=1e-6
        Relative change of the kept variance at which the alternating scheme stops.
    image_shape : (h, w), optional
        Shape of the images when they come as flat rows. Without it, a row is a 1 x d image.
    n_jobs : int, optional
        Threads; -1 for all cores. The result does not depend on it.

    Attributes
    ----------
    mean_ : ndarray of shape (h, w)
    right_basis_ : ndarray of shape (w, k), or None
    left_basis_ : ndarray of shape (h, l), or None
        Orthonormal columns, each with its largest entry positive.
    n_components_ : int, or (l, k) if both sides are used
    explained_variance_, explained_variance_ratio_ : dict of ndarray
        For "left" and "right", the variance along each component, and its share of the total.
        In the sequential and alternating schemes the total is what the other side kept.
    objective_history_ : dict of ndarray
        For the alternating scheme, under "right", the kept variance after each pass.
    n_iter_ : int
    image_shape_ : (h, w)

    References
    ----------
    Yang, Zhang, Frangi and Yang (2004), IEEE TPAMI 26, 131-137.
    Wang et al. (2022), Applied Sciences 12, 12913.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> images = s2d.load_dataset().images
    >>> s2d.PCA2D(3, scheme="direct").fit_transform(images).shape
    (1797, 48)
    """

    center: bool = True
    tol: float = 1e-6

    def check_parameters(self) -> None:
        super().check_parameters()
        check_flags(center=self.center)
        check_number("tol", self.tol, 0)

    def _criterion(self, measured: Moments, side: str, dimension: Dimension) -> Basis:
        return variance(measured, side, dimension, center=self.center, smoothness=self.smoothness)

    def _alternate(
        self, images: Stack, dimensions: Dimensions, codes: np.ndarray | None, cache: FitCache
    ) -> Bases:
        measured = cache.get(Moments, lambda: self._measure(images, None, SIDES))
        # A sweep starts from every eigenvector, and a single fit from only those that it needs.
        wanted = dict.fromkeys(dimensions) if cache.repeated else dimensions
        bilateral = cache.get("start", lambda: self._solve_moments(measured, wanted))
        start = {m: b.truncate(resolve(dimensions[m], b.values)) for m, b in bilateral.items()}
        mean, whole = mean_of(start[1]), dimensions_of(start)
        if not isinstance(images, np.ndarray) or len(slabs(images)) > 1:
            return alternating(self.solve, images, mean, start, whole, self.max_iter, self.tol)

        # Of few images, a centred copy gives each step's scatter in two products.
        centred = cache.get("centred", lambda: interleave(images, to_numpy(mean)))

        def reduce(bases: Bases, mode: int) -> Moments:
            features = reduced(centred, to_numpy(bases[1 - mode].vectors), SIDES[1 - mode])
            scatter = side_scatter(features, SIDES[mode])
            return Moments(measured.counts, np.zeros((1, 1, len(scatter))), {"right": scatter})

        def solver(of_features: Moments, dimension: Dimension) -> Basis:
            return self._criterion(of_features, "right", dimension)

        return alternating(solver, images, mean, start, whole, self.max_iter, self.tol, reduce)

    @property
    def explained_variance_(self) -> dict[str, FloatArray]:
        """For each side, the variance along each component."""
        return self._kept_values()
