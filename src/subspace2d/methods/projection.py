"""The method contract: a subclass finds a basis, and gets everything else."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import get_annotations
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from subspace2d.core.arrays import Array, asarray_like, namespace, to_numpy
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Components, Dimension, check_dimension, per_mode, resolve
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.moments import moments
from subspace2d.core.multilinear import MultilinearMap
from subspace2d.core.parameters import check_choice
from subspace2d.core.paths import FeaturePath, is_overridden
from subspace2d.core.schemes import (
    SCHEMES,
    SEPARATE,
    Dimensions,
    alternate,
    check_dimensions,
    fit_modes,
    modes_of,
)
from subspace2d.core.stacks import Stack, materialise
from subspace2d.methods.base import INPUT_KINDS
from subspace2d.methods.linear import LinearTransformer
from subspace2d.methods.validation import (
    check_basis,
    check_images,
    check_labels,
)
from subspace2d.solvers.criteria import variance

_SWEEPS = 10


@dataclass(repr=False, eq=False, kw_only=True)
class Projection2D(LinearTransformer):
    """The base class of linear methods. A subclass writes `solve`, for the right side.

    It then has every scheme, ``transform``, ``inverse_transform``, `save`, and a place in
    `compare`, `RandomSubspace2D` and `Recognizer`. To add parameters, write an ``__init__`` as
    scikit-learn asks, or make the subclass a ``dataclass(kw_only=True, repr=False, eq=False)``.

    Three class attributes describe the method. ``nested`` says that the basis for fewer components
    is the leading part of that for more, so that a sweep solves only once. ``supervised`` says
    that `solve` needs labels. ``input_kind`` is "matrix"; "vector", for a method that takes an
    image as one row; or "tensor", for one that also takes samples with more than two modes.

    Parameters
    ----------
    n_components : int, tuple, float or None, default=None
        A count for every side; ``(left, right)``; a share of the variance in (0, 1); or None for
        all. A share refers to a nested method's own eigenvalues, and otherwise to 2DPCA's.
    scheme : str, default="right"
        "right" (``X U``), "left" (``V'X``), "bilateral" (``V'X U``), "direct" (``X U`` and
        ``V'X``), "sequential" (V is solved on ``X U``) or "alternating" (each side is solved on
        the other's features, in up to ten sweeps).
    fusion : "average", "least-squares" or float, default="average"
        How the direct scheme rebuilds an image; see `PCA2D`.
    image_shape : (h, w), optional
        Shape of the images when they come as flat rows.

    Attributes
    ----------
    mean_ : ndarray of shape (h, w)
    left_basis_, right_basis_ : ndarray of shape (h, l) and (w, k), or None
    bases_ : list of ndarray or None
        The basis of each mode.
    n_components_ : int, or a tuple if several modes are reduced
    objective_history_ : dict of ndarray
        For each side, the history that the solver gave.
    n_iter_ : int
    image_shape_ : (h, w)

    Examples
    --------
    >>> import numpy as np
    >>> import subspace2d as s2d
    >>> class MedianCentred2D(s2d.Projection2D):
    ...     nested = True
    ...
    ...     def solve(self, X, n_components, y=None):
    ...         median = np.median(X, axis=0)
    ...         rows = (X - median).reshape(-1, X.shape[2])
    ...         vectors = np.linalg.eigh(rows.T @ rows).eigenvectors[:, ::-1]
    ...         return s2d.Basis(vectors[:, :n_components], mean=median)
    >>> MedianCentred2D(3, scheme="direct").fit_transform(s2d.load_dataset().images).shape
    (1797, 48)
    """

    nested: ClassVar[bool] = False

    schemes: ClassVar[tuple[str, ...]] = SCHEMES
    takes_shares: ClassVar[bool] = False
    """Whether `solve` takes a share or None as it is."""

    n_components: Components = field(default=None, kw_only=False)
    scheme: str = "right"
    fusion: str | float = "average"
    image_shape: tuple[int, ...] | None = None

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        ignored = {"n_components", "scheme", "fusion"}.intersection(vars(cls))
        if (ignored := ignored - set(get_annotations(cls))) and "__init__" not in vars(cls):
            raise TypeError(
                f"{ignored.pop()} is a parameter, so a class attribute would be ignored. "
                "Pass it to the constructor, or give it a default in a dataclass or __init__."
            )

    def solve(self, X: np.ndarray, n_components: int, y: np.ndarray | None = None) -> Basis:
        """Find the basis of the right side.

        Parameters
        ----------
        X : ndarray of shape (n, h, w)
            Finite, uncentred float64 images, which must not be changed. For the left side they
            come transposed, and for a mode of a tensor unfolded, as (n, other modes, this mode).
            A method whose ``input_kind`` is "vector" gets (n, h * w).
        n_components : int
        y : ndarray of shape (n,) or None
            For a supervised method, the classes, numbered from 0.

        Returns
        -------
        Basis
        """
        raise NotImplementedError(f"{type(self).__name__} must define solve.")

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the mean and the bases.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h * w)
            Training images.
        y : array-like of shape (n,)
            Class labels. Unsupervised methods ignore them.
        """
        stream = self.input_kind != "color"
        images, codes = check_images(self, X, reset=True, stream=stream), None
        if self.supervised:
            classes, codes = check_labels(self, y, images.shape[0])
            self.classes_ = asarray_like(y, classes)
        dimensions = self._dimensions(self.n_components)
        self._keep(self._fit_map(self._arranged(images), dimensions, codes, None))
        return self

    def transform_path(
        self,
        X_train: Array,
        y_train: np.ndarray | None,
        X_test: Array,
        n_components: Sequence[Dimension],
        *,
        shared: FitCache | None = None,
    ) -> Iterator[FeaturePath] | None:
        """Give the features at each of these rising counts, from one fit if the method is nested.

        `compare` calls this, on a copy of the estimator and on checked stacks of images.

        Returns
        -------
        iterator of (train, test, widths, ...), or None
            The features of a count are the first so many columns of ``train`` and ``test``.
            None if a subclass has its own ``fit`` or ``transform``.
        """
        if is_overridden(self, "fit", "transform"):
            return None
        colour = self.input_kind == "color"
        self.image_shape_ = tuple(X_train.shape[1 : 3 if colour else None])
        codes = None
        if self.supervised:
            codes = check_labels(self, y_train, X_train.shape[0])[1]
        maps = self._fit_path(self._arranged(X_train), n_components, codes, shared)
        n_maps = 1 if self.is_nested else len(n_components)
        return (self._path(fitted, rising, X_train, X_test, n_maps) for fitted, rising in maps)

    # Fitting. A solver that finds several modes at once overrides _fit_map.

    def check_parameters(self) -> None:
        super().check_parameters()
        check_choice("input_kind", self.input_kind, INPUT_KINDS)
        check_choice("scheme", self.scheme, ["right"] if self._is_flat else self.schemes)

    def _dimensions(self, n_components: Components) -> Dimensions:
        """Check the parameters, and give the count for each mode that the scheme reduces."""
        self.check_parameters()
        if self._is_flat:
            return {1: check_dimension(n_components)}
        shape = self.image_shape_
        each = per_mode(n_components, len(shape))
        dimensions = {mode: each[mode] for mode in modes_of(self.scheme, len(shape))}
        check_dimensions(dimensions, shape)
        return dimensions

    def _fit_map(
        self,
        samples: Stack,
        dimensions: Dimensions,
        codes: np.ndarray | None,
        shared: FitCache | None,
    ) -> MultilinearMap:
        """Fit arranged samples, which may be on disk and have not been checked for NaN.

        ``shared`` is given in a sweep, where other methods are fitted on the same samples.
        """
        solver = partial(self._solve_stack, codes=codes)
        if self.scheme != "alternating":
            return fit_modes(solver, samples, self.scheme, dimensions)
        start = fit_modes(solver, samples, "bilateral", dimensions)
        fitted = alternate(solver, samples, start, {**start.dimensions}, _SWEEPS, 1e-9)
        # There is no max_iter to raise, so the last sweep stands without a warning.
        return replace(
            fitted, bases={m: replace(b, converged=True) for m, b in fitted.bases.items()}
        )

    def _solve_stack(self, stack: Stack, dimension: Dimension, codes: np.ndarray | None) -> Basis:
        """Call `solve` as its contract says, and check what it returns."""
        name = type(self).__name__
        images = np.ascontiguousarray(to_numpy(materialise(stack, f"fitting {name}", 4)))

        def solve(dimension: Dimension) -> Basis:
            given = images[:, 0] if self.input_kind == "vector" else images
            labels = None if codes is None else codes.copy()
            if is_overridden(self, "solve"):  # Other fits will use these images.
                given = given.copy()
            basis = self.solve(given, dimension, labels)  # type: ignore[arg-type]
            return check_basis(name, basis, images, None if self.takes_shares else dimension)

        if self.takes_shares or isinstance(dimension, int):
            return solve(dimension)
        most = min(images.shape[2], len(images) if self._is_flat else images.shape[2])
        if dimension is None:
            return solve(most)
        whole = solve(most) if self.nested else None
        values = None if whole is None else whole.values
        if values is None:
            values = variance(moments(images, None, ("right",)), "right", None).values
        kept = min(resolve(dimension, values), most)
        return solve(kept) if whole is None else whole.truncate(kept)

    def _fit_path(
        self,
        samples: Stack,
        n_components: Sequence[Dimension],
        codes: np.ndarray | None,
        shared: FitCache | None,
    ) -> Iterator[tuple[MultilinearMap, list[dict[int, int]]]]:
        """Fitted maps, each with its truncations, that between them serve these rising counts."""
        waiting = list(n_components)
        kinds = {type(dimension) for dimension in waiting}
        if self.is_nested and kinds in ({int}, {float}):
            largest = self._fit_map(samples, self._dimensions(waiting.pop()), codes, shared)
            spectra = {mode: basis.values for mode, basis in largest.bases.items()}
            if kinds == {int} or all(values is not None for values in spectra.values()):
                smaller = [
                    {m: min(resolve(c, v), largest.dimensions[m]) for m, v in spectra.items()}
                    for c in waiting
                ]
                yield largest, [*smaller, largest.dimensions]
                return
            yield from self._refits(samples, waiting, codes, shared)
            yield largest, [largest.dimensions]
        else:
            yield from self._refits(samples, waiting, codes, shared)

    def _refits(
        self,
        samples: Stack,
        n_components: Sequence[Dimension],
        codes: np.ndarray | None,
        shared: FitCache | None,
    ) -> Iterator[tuple[MultilinearMap, list[dict[int, int]]]]:
        """A fit for each count. A solver that can share work between counts overrides this."""
        for dimension in n_components:
            fitted = self._fit_map(samples, self._dimensions(dimension), codes, shared)
            yield fitted, [fitted.dimensions]

    def _path(
        self,
        fitted: MultilinearMap,
        rising: list[dict[int, int]],
        train: Array,
        test: Array,
        n_maps: int,
    ) -> FeaturePath:
        self._keep(fitted)
        order, widths = fitted.nesting(rising)
        quick = fitted.project_all([train, test], order, n_maps) if self._is_arranged else None
        rows, queries = quick or self._project([train, test], namespace(train).float64, order)
        return FeaturePath(rows, queries, widths, order, fitted.columns[order])

    def _keep(self, fitted: MultilinearMap) -> None:
        self._map = fitted
        if not all(basis.converged for basis in fitted.bases.values()):
            message = f"{type(self).__name__} did not converge. Raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    @property
    def is_nested(self) -> bool:
        """Whether the whole map is nested, which only the separate schemes keep a solver."""
        return self.nested and self.scheme in SEPARATE

    def max_components(self, shape: tuple[int, ...]) -> int:
        if self._is_flat:
            return math.prod(shape)
        return min(shape[mode] for mode in modes_of(self.scheme, len(shape)))
