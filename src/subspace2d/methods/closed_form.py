"""Projections that need only the moments: they stream, merge and run on any array library."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from subspace2d.core.arrays import (
    FloatArray,
    Stack,
    as_result,
    asarray_like,
    namespace,
    to_numpy,
)
from subspace2d.core.basis import Basis, values_of
from subspace2d.core.dimensions import Dimension, Dimensions
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.moments import SIDES, Moments, merge, moments, moments_key
from subspace2d.core.multilinear import MultilinearMap
from subspace2d.core.parameters import check_number
from subspace2d.core.paths import declares
from subspace2d.core.schemes import SCHEMES, SEPARATE, Bases, sequential
from subspace2d.core.state import State, field
from subspace2d.methods.projection import Projection2D
from subspace2d.methods.validation import check_images, check_labels, check_same_namespace


def _is_mergeable(estimator: "ClosedForm") -> bool:
    if estimator.scheme not in SEPARATE:
        raise AttributeError(f"The {estimator.scheme} scheme needs several passes over the images.")
    if not declares(estimator, "streams", "solve", "solve_modes"):
        raise AttributeError("A subclass's own solve needs all the images at once.")
    return True


@dataclass(repr=False, eq=False, kw_only=True)
class ClosedForm(Projection2D):
    """What 2DPCA and 2DLDA share. Each defines ``_criterion`` and ``_alternate``."""

    nested = True
    joint_schemes = SCHEMES
    takes_shares = True
    streams = True
    _stored: ClassVar = {"moments": "_moments"}

    smoothness: float = 0.0
    max_iter: int = 100
    n_jobs: int | None = None

    def _criterion(self, measured: Moments, side: str, dimension: Dimension) -> Basis:
        """The basis of one side, from the moments of the images."""
        raise NotImplementedError

    def _alternate(
        self, images: Stack, dimensions: Dimensions, codes: np.ndarray | None, cache: FitCache
    ) -> Bases:
        """The bases in the alternating scheme."""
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

    def solve_modes(
        self, X: Stack, n_components: Dimensions, y: np.ndarray | None, *, cache: FitCache
    ) -> Bases:
        """Find the bases of all sides, from one pass over the images where the scheme allows."""
        self.__dict__.pop("_moments", None)
        if self.scheme == "sequential":
            solver = partial(self.solve, y=y)
            return sequential(solver, X, {1: solver(X, n_components[1])}, n_components)
        if self.scheme == "alternating":
            return self._alternate(X, n_components, y, cache)
        if cache.split is not None:
            return self._solve_with_others(X, n_components, y, cache.split)
        self._moments = self._measure(X, y, tuple(SIDES[mode] for mode in n_components))
        return self._solve_moments(self._moments, n_components)

    def _solve_moments(self, measured: Moments, dimensions: Dimensions) -> Bases:
        return {mode: self._criterion(measured, SIDES[mode], d) for mode, d in dimensions.items()}

    def _solve_with_others(
        self, images: Stack, dimensions: Dimensions, codes: np.ndarray | None, split: FitCache
    ) -> Bases:
        """The bases, from moments and solutions that the other methods on a split use too."""
        settings = repr((type(self), self.get_params() | {"scheme": None}))
        # Squarish images have cheap scatter on both sides, which are then measured together.
        is_squarish = max(self.image_shape_) <= 4 * min(self.image_shape_)
        bases = {}
        for mode, dimension in dimensions.items():
            sides = SIDES if is_squarish else (SIDES[mode],)
            measure = partial(moments, images, codes, sides)
            measured = split.get(moments_key(self.supervised, sides), measure)
            solve = partial(self._criterion, measured, SIDES[mode], dimension)
            bases[mode] = split.get((settings, mode, dimension), solve)
        return bases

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
        self.check_parameters()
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
            bases, direct = self._solve_moments(measured, dimensions), self.scheme == "direct"
            self._keep(MultilinearMap.from_bases(bases, self.image_shape_, direct))
        self._moments = measured
        if classes is not None:
            self.classes_ = asarray_like(y, classes)
        return self

    def _kept_values(self) -> dict[str, FloatArray]:
        bases = self._by_side().items()
        return {side: as_result(values_of(b)[: b.vectors.shape[1]]) for side, b in bases}

    @property
    def explained_variance_ratio_(self) -> dict[str, FloatArray]:
        """For each side, every kept eigenvalue's share of the sum of all."""
        totals = {side: namespace(b.values).sum(b.values) for side, b in self._by_side().items()}
        return {s: kept / (float(totals[s]) or 1.0) for s, kept in self._kept_values().items()}

    def _get_state(self) -> State:
        state = super()._get_state()
        return state | {"moments": self._moments._asdict()} if "moments" in state else state

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        if "moments" in state:
            self._moments = Moments(**field(state, "moments", dict))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = declares(self, "streams", "solve", "solve_modes")
        return tags
