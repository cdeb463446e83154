"""Projections that need only the moments: they stream, merge and run on any array library."""

from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from subspace2d.core.arrays import Array, asarray_like, namespace, to_numpy
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.moments import Moments, merge, moments
from subspace2d.core.multilinear import MultilinearMap
from subspace2d.core.parameters import check_number
from subspace2d.core.paths import is_overridden
from subspace2d.core.schemes import SEPARATE, SIDES, Dimensions, combine, fit_modes
from subspace2d.core.stacks import Stack
from subspace2d.core.state import State
from subspace2d.methods.projection import Projection2D
from subspace2d.methods.validation import check_images, check_labels, check_same_namespace


def _is_mergeable(estimator: "ClosedForm") -> bool:
    if estimator.scheme not in SEPARATE:
        raise AttributeError(f"The {estimator.scheme} scheme needs several passes over the images.")
    if is_overridden(estimator, "solve"):
        raise AttributeError("A subclass's own solve needs all the images at once.")
    return True


class ClosedForm(Projection2D):
    """A subclass defines ``_criterion`` and ``_alternate``."""

    nested = True
    takes_shares = True
    _stored: ClassVar = {"moments": "_moments"}

    smoothness: float
    max_iter: int

    def _criterion(self, measured: Moments, side: str, dimension: Dimension) -> Basis:
        raise NotImplementedError

    def _alternate(
        self, images: Stack, dimensions: Dimensions, codes: np.ndarray | None
    ) -> MultilinearMap:
        raise NotImplementedError

    def _is_solvable(self, measured: Moments) -> bool:
        """Whether enough batches have come in to find a basis."""
        return True

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("smoothness", self.smoothness, 0)
        check_number("max_iter", self.max_iter, 1, whole=True)

    def _measure(self, images: Stack, codes: np.ndarray | None, sides: tuple[str, ...]) -> Moments:
        # Discriminants divide by the smallest variances, which float32 does not resolve.
        return moments(images, codes, sides, single=not self.supervised, n_jobs=self.n_jobs)

    def solve(self, X: Stack, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        """Find the basis of the right side, as `Projection2D.solve` describes."""
        return self._criterion(self._measure(X, y, ("right",)), "right", n_components)

    def _solve_moments(
        self, measured: Moments, dimensions: Dimensions, direct: bool
    ) -> MultilinearMap:
        bases = {
            m: self._criterion(measured, SIDES[m], dimension) for m, dimension in dimensions.items()
        }
        return combine(bases, self.image_shape_, direct)

    def _fit_map(
        self,
        samples: Stack,
        dimensions: Dimensions,
        codes: np.ndarray | None,
        shared: FitCache | None,
    ) -> MultilinearMap:
        self.__dict__.pop("_moments", None)
        if is_overridden(self, "solve"):
            return super()._fit_map(samples, dimensions, codes, shared)
        if self.scheme == "alternating":
            return self._alternate(samples, dimensions, codes)
        if self.scheme == "sequential":
            return fit_modes(partial(self.solve, y=codes), samples, self.scheme, dimensions)
        sides, direct = tuple(SIDES[mode] for mode in dimensions), self.scheme == "direct"
        if shared is None:
            self._moments = self._measure(samples, codes, sides)
            return self._solve_moments(self._moments, dimensions, direct)
        quick = shared.remainder if codes is None else None
        measure = quick or partial(moments, samples, codes)
        settings, bases = repr((type(self), self.get_params() | {"scheme": None})), {}
        # Squarish images have cheap scatter on both sides, which are then measured together.
        squarish = max(self.image_shape_) <= 4 * min(self.image_shape_)
        for mode, dimension in dimensions.items():
            sides = SIDES if squarish else (SIDES[mode],)
            measured = shared.get((Moments, self.supervised, sides), partial(measure, sides))
            solve = partial(self._criterion, measured, SIDES[mode], dimension)
            bases[mode] = shared.get((settings, mode, dimension), solve)
        return combine(bases, self.image_shape_, direct)

    @available_if(_is_mergeable)
    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Add a batch of images. The result is that of one ``fit`` on all images so far.

        Available for the right, left, bilateral and direct schemes. New classes may come in
        any batch; a discriminant has a basis once it has enough classes, and two images of one.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h * w)
        y : array-like of shape (n,)
            Class labels. Unsupervised methods ignore them.
        """
        seen = getattr(self, "_moments", None)
        images = check_images(self, X, reset=seen is None, stream=True)
        dimensions = self._dimensions(self.n_components)
        sides = tuple(SIDES[mode] for mode in dimensions)
        classes, codes = check_labels(self, y, images.shape[0]) if self.supervised else (None, None)
        measured = self._measure(images, codes, sides)
        if seen is not None:
            check_same_namespace(self, "partial_fit", images, seen.means)
            if set(seen.within) != set(sides):
                raise ValueError("The scheme has changed since the last batch. Call fit instead.")
            if classes is not None:
                known = to_numpy(self.classes_)
                if (classes.dtype.kind in "OSU") != (known.dtype.kind in "OSU"):
                    raise ValueError("Labels must be all text or all numbers, in every batch.")
                union = np.union1d(known, classes)
                seen = seen.widen(np.searchsorted(union, known), len(union))
                measured = measured.widen(np.searchsorted(union, classes), len(union))
                classes = union
            measured = merge(seen, measured)
        if self._is_solvable(measured):
            self._keep(self._solve_moments(measured, dimensions, self.scheme == "direct"))
        self._moments = measured
        if classes is not None:
            self.classes_ = asarray_like(y, classes)
        return self

    def _kept_values(self) -> dict[str, Array]:
        return {side: b.values[: b.vectors.shape[1]] for side, b in self._by_side().items()}

    @property
    def explained_variance_ratio_(self) -> dict[str, Array]:
        """For each side, every kept eigenvalue's share of the sum of all."""
        totals = {side: namespace(b.values).sum(b.values) for side, b in self._by_side().items()}
        return {s: kept / (float(totals[s]) or 1.0) for s, kept in self._kept_values().items()}

    def _get_state(self) -> State:
        state = super()._get_state()
        return state | {"moments": self._moments._asdict()} if "moments" in state else state

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        if "moments" in state:
            self._moments = Moments(**state["moments"])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = not is_overridden(self, "solve")
        return tags
