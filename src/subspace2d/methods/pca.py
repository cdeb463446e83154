"""2DPCA in all six schemes."""

from collections.abc import Iterator, Sequence

import numpy as np

from subspace2d.core.arrays import Array
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Components, Dimension, resolve
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.moments import SIDES, Moments
from subspace2d.core.multilinear import MultilinearMap
from subspace2d.core.parameters import check_choice, check_number
from subspace2d.core.paths import is_overridden
from subspace2d.core.schemes import Dimensions, alternate
from subspace2d.core.stacks import Stack
from subspace2d.methods.closed_form import ClosedForm
from subspace2d.solvers.criteria import variance
from subspace2d.solvers.prepared import SPARE_BYTES, interleave, reduced, scatter


class PCA2D(ClosedForm):
    """Two-dimensional principal component analysis.

    The right basis U holds the leading eigenvectors of ``sum X'X`` over the centred images,
    and the left basis V those of ``sum X X'``.

    Parameters
    ----------
    n_components : int, pair, float or None, default=None
        A count for every side; a pair ``(l, k)`` for left and right; a share in (0, 1), for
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
        Most sweeps of the alternating scheme.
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
        For the alternating scheme, under "right", the kept variance after each sweep.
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

    def __init__(
        self,
        n_components: Components = None,
        *,
        scheme: str = "right",
        fusion: str | float = "average",
        center: bool = True,
        smoothness: float = 0.0,
        max_iter: int = 100,
        tol: float = 1e-6,
        image_shape: tuple[int, int] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.scheme = scheme
        self.fusion = fusion
        self.center = center
        self.smoothness = smoothness
        self.max_iter = max_iter
        self.tol = tol
        self.image_shape = image_shape
        self.n_jobs = n_jobs

    def check_parameters(self) -> None:
        super().check_parameters()
        check_choice("center", self.center, (True, False))
        check_number("tol", self.tol, 0)

    def _criterion(self, measured: Moments, side: str, dimension: Dimension) -> Basis:
        return variance(measured, side, dimension, center=self.center, smoothness=self.smoothness)

    def _alternate(
        self, images: Stack, dimensions: Dimensions, codes: np.ndarray | None
    ) -> MultilinearMap:
        start = self._solve_moments(self._measure(images, None, SIDES), dimensions, False)
        return alternate(self.solve, images, start, {**start.dimensions}, self.max_iter, self.tol)

    def _refits(
        self,
        samples: Stack,
        n_components: Sequence[Dimension],
        codes: np.ndarray | None,
        shared: FitCache | None,
    ) -> Iterator[tuple[MultilinearMap, list[dict[int, int]]]]:
        """Alternating fits of few images share their start, and a copy that suits both sides."""
        small = isinstance(samples, np.ndarray) and 8 * samples.size <= SPARE_BYTES
        quick = small and samples.ndim == 3 and samples.dtype != np.float32
        if self.scheme != "alternating" or not quick or is_overridden(self, "solve"):
            yield from super()._refits(samples, n_components, codes, shared)
            return
        measured = self._measure(samples, None, SIDES)
        centred = interleave(samples, measured.mean if self.center else 0 * measured.mean)

        def reduce(_: Stack, fitted: MultilinearMap, mode: int) -> Moments:
            part = reduced(centred, fitted.bases[1 - mode].vectors, SIDES[1 - mode])
            within = scatter(part, SIDES[mode])
            return Moments(measured.counts, np.zeros((1, 1, len(within))), {"right": within})

        def solve(part: Moments, dimension: Dimension) -> Basis:
            return self._criterion(part, "right", dimension)

        whole = self._solve_moments(measured, self._dimensions(None), False)
        maps = []
        for dimension in n_components:
            dimensions = {
                m: resolve(c, whole.bases[m].values) for m, c in self._dimensions(dimension).items()
            }
            start = whole.truncate(dimensions)
            maps.append(
                alternate(solve, samples, start, {**dimensions}, self.max_iter, self.tol, reduce)
            )
        centred = np.empty(0)  # The features need the room.
        yield from ((fitted, [fitted.dimensions]) for fitted in maps)

    @property
    def explained_variance_(self) -> dict[str, Array]:
        """For each side, the variance along each component."""
        return self._kept_values()
