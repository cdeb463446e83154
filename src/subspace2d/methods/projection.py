"""The method contract: a subclass finds a basis, and gets everything else."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import get_annotations
from numbers import Integral
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from subspace2d.core.arrays import (
    Array,
    IntArray,
    Stack,
    asarray_like,
    namespace,
    size_text,
    to_numpy,
)
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import (
    Components,
    Dimension,
    Dimensions,
    check_dimension,
    per_mode,
    require_at_most,
    resolve,
)
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.moments import moments
from subspace2d.core.multilinear import MultilinearMap, common_mean
from subspace2d.core.parameters import check_choice
from subspace2d.core.paths import FeaturePath, declares, has_parameter, is_trusted
from subspace2d.core.schemes import (
    SCHEMES,
    SEPARATE,
    Bases,
    alternating,
    dimensions_of,
    modes_of,
    sequential,
    unfolded,
)
from subspace2d.core.stacks import materialise
from subspace2d.methods.linear import LinearTransformer
from subspace2d.methods.validation import check_basis, check_images, check_labels
from subspace2d.solvers.criteria import variance

_ALTERNATIONS, _ALTERNATION_TOL = 10, 1e-9


@dataclass(repr=False, eq=False, kw_only=True)
class Projection2D(LinearTransformer):
    """The base class of linear methods. A subclass writes `solve`, for the right side.

    It then has every scheme, ``transform``, ``inverse_transform``, `save`, and a place in
    `compare`, `RandomSubspace2D` and `Recognizer`. To add parameters, write an ``__init__`` as
    scikit-learn asks, or make the subclass a ``dataclass(kw_only=True, repr=False, eq=False)``.

    Class attributes declare what the method is, and what it can do:

    - ``nested``: the basis for fewer components is the leading part of that for more, so that a
      sweep solves only once.
    - ``supervised``: `solve` needs labels.
    - ``input_kind``: "matrix"; "vector", for a method that takes an image as one row; "tensor",
      for one that also takes samples with more than two modes; or "color", with a
      ``color_layout`` of "channels" (3 x hw) or "quaternions" (their real form, 4h x 4w).
    - ``schemes``: the schemes that it allows.
    - ``joint_schemes``: those in which `solve_modes` finds all the bases at once.
    - ``takes_shares``: it is given ``n_components`` as it is, be that a share or None.
    - ``streams``: it is given the stack of matrices as it lies, unchecked: in any type or array
      library, in memory or on disk. It leaves the stack unchanged.

    A subclass that replaces `solve` does not inherit ``joint_schemes`` or ``streams``.

    Parameters
    ----------
    n_components : int, tuple, float or None, default=None
        A dimension for every side; ``(left, right)``; a share of the variance in (0, 1); or None
        for all. A share refers to a nested method's own eigenvalues, and otherwise to 2DPCA's.
    scheme : str, default="right"
        "right" (``X U``), "left" (``V'X``), "bilateral" (``V'X U``), "direct" (``X U`` and
        ``V'X``), "sequential" (V is solved on ``X U``) or "alternating" (each side is solved on
        the other's features, in up to ten passes).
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

    schemes: ClassVar[tuple[str, ...]] = SCHEMES
    joint_schemes: ClassVar[tuple[str, ...]] = ()
    takes_shares: ClassVar[bool] = False
    streams: ClassVar[bool] = False
    trusted: ClassVar[bool] = True

    n_components: Components = field(default=None, kw_only=False)
    scheme: str = "right"
    fusion: str | float = "average"
    image_shape: tuple[int, ...] | None = None

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        ignored = {"n_components", "scheme", "fusion"}.intersection(vars(cls))
        ignored -= set(get_annotations(cls))
        if ignored and "__init__" not in vars(cls):
            raise TypeError(
                f"{ignored.pop()} is a parameter, so a class attribute would be ignored. "
                "Pass it to the constructor, or give it a default in a dataclass or __init__."
            )

    def solve(self, X: np.ndarray, n_components: int, y: np.ndarray | None = None) -> Basis:
        """Find the basis of the right side.

        A subclass may add a keyword parameter ``cache``. It then gets a `FitCache` that the fits
        of a sweep share, and the same read-only ``X`` each time in place of a copy.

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

    def solve_modes(
        self, X: np.ndarray, n_components: dict[int, int], y: np.ndarray | None, *, cache: FitCache
    ) -> dict[int, Basis]:
        """Find the bases of several modes at once. It is called for the ``joint_schemes``.

        Parameters
        ----------
        X : ndarray of shape (n, h, w)
            As for `solve`, but read-only, and never transposed or unfolded.
        n_components : dict
            The dimension of each mode that the scheme reduces. Mode 0 is the left side.
        y : ndarray of shape (n,) or None
        cache : FitCache

        Returns
        -------
        dict
            The `Basis` of each of those modes, as `solve` would give it for that mode.
        """
        raise NotImplementedError(f"{type(self).__name__} must define solve_modes.")

    def check_parameters(self) -> None:
        """Raise a ``ValueError`` for a bad parameter. A subclass that adds some extends this."""
        super().check_parameters()
        check_choice("scheme", self.scheme, ["right"] if self._layout.is_flat else self.schemes)

    def max_components(self, shape: tuple[int, ...]) -> int:
        """The largest whole ``n_components`` that samples of this shape allow."""
        if self._layout.is_flat:
            return math.prod(shape)
        return min(shape[mode] for mode in modes_of(self.scheme, len(shape)))

    @property
    def is_nested(self) -> bool:
        """True if, in this scheme, one fit gives every smaller dimension."""
        return self.nested and self.scheme in SEPARATE

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the mean and the bases.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h * w)
            Training images.
        y : array-like of shape (n,)
            Class labels. Unsupervised methods ignore them.
        """
        self.check_parameters()
        images = check_images(self, X, reset=True, stream=self.input_kind != "color")
        codes = None
        if self.supervised:
            classes, codes = check_labels(self, y, images.shape[0])
            self.classes_ = asarray_like(y, classes)
        samples = self._layout.arranged(images)
        self._keep(self._fit_map(samples, self.n_components, codes, FitCache()))
        return self

    def _fit_map(
        self, samples: Stack, n_components: Components, codes: IntArray | None, cache: FitCache
    ) -> MultilinearMap:
        """Fit samples, which may be on disk and have not been checked for NaN."""
        dimensions = self._dimensions(n_components)
        if self.scheme in self.joint_schemes and declares(self, "joint_schemes", "solve"):
            bases = self._solve_jointly(samples, dimensions, codes, cache)
        else:
            bases = self._solve_each_mode(samples, dimensions, codes, cache)
        shape = tuple(samples.shape[1:])
        return self._layout.map_type.from_bases(bases, shape, self.scheme == "direct")

    def _dimensions(self, n_components: Components) -> Dimensions:
        """Check ``n_components``, and give the dimension of each mode that the scheme reduces."""
        if self._layout.is_flat:
            return {1: check_dimension(n_components)}
        shape, size = self.image_shape_, size_text(self.image_shape_)
        if self.input_kind == "tensor":
            if isinstance(n_components, Integral) and not isinstance(n_components, bool):
                # One dimension serves every mode, and a shorter mode stays whole.
                whole = int(n_components)
                require_at_most(whole, self.max_components(shape), f"for samples of {size}")
                n_components = tuple(min(whole, length) for length in shape)
            elif isinstance(n_components, tuple) and len(n_components) == 1 and shape[:-1] == (1,):
                n_components = (1, *n_components)  # A vector is held as 1 x d.
        each = per_mode(n_components, len(shape))
        dimensions = {mode: each[mode] for mode in modes_of(self.scheme, len(shape))}
        for mode, dimension in dimensions.items():
            reason = f"mode {mode} of {size} samples"
            if len(shape) == 2:
                reason = f"the {('height', 'width')[mode]} of {size} images"
            require_at_most(dimension, shape[mode], reason)
        return dimensions

    def _solve_each_mode(
        self, samples: Stack, dimensions: Dimensions, codes: IntArray | None, cache: FitCache
    ) -> Bases:
        """Apply the scheme to `solve`."""
        bases = {}
        for mode in [max(dimensions)] if self.scheme == "sequential" else dimensions:
            mode_cache = cache.get(mode, lambda: FitCache(repeated=cache.repeated))
            stack = unfolded(samples, mode)
            bases[mode] = self._solve_mode(stack, dimensions[mode], codes, mode_cache)
        if self.scheme in SEPARATE:
            return bases

        def solver(features: Stack, dimension: Dimension) -> Basis:
            return self._solve_mode(features, dimension, codes, FitCache())

        if self.scheme == "sequential":
            return sequential(solver, samples, bases, dimensions)
        mean = common_mean(bases, tuple(samples.shape[1:]))
        bases = alternating(
            solver, samples, mean, bases, dimensions_of(bases), _ALTERNATIONS, _ALTERNATION_TOL
        )
        # There is no max_iter to raise, so the last pass stands without a warning.
        return {mode: replace(basis, converged=True) for mode, basis in bases.items()}

    def _solve_mode(
        self, stack: Stack, dimension: Dimension, codes: IntArray | None, cache: FitCache
    ) -> Basis:
        """The basis of a stack's right side. A share or None is resolved, if `solve` needs that."""
        solve = partial(self._call_solve, stack, codes=codes, cache=cache)
        if self.takes_shares or isinstance(dimension, int):
            return solve(dimension)
        n_samples, _, width = stack.shape
        most = min(width, n_samples) if self.input_kind == "vector" else width
        if dimension is None:
            return solve(most)
        if not self.nested:
            return solve(min(_dimension_of_2dpca(stack, dimension), most))
        whole = solve(most)
        if whole.values is None:
            return whole.truncate(_dimension_of_2dpca(stack, dimension))
        return whole.truncate(resolve(dimension, whole.values))

    def _call_solve(
        self, stack: Stack, dimension: Dimension, codes: IntArray | None, cache: FitCache
    ) -> Basis:
        """Call `solve` as its contract says, and check what it returns."""
        options = {"cache": cache} if has_parameter(self, "solve", "cache") else {}
        if declares(self, "streams", "solve"):
            X = stack
        else:
            X = self._read_only(stack, cache) if options else self._copy(stack)
            if self.input_kind == "vector":
                X = X[:, 0]
        y = None if codes is None else codes.copy()
        basis = self.solve(X, dimension, y, **options)  # type: ignore[arg-type]  # takes_shares
        expected = None if self.takes_shares else dimension
        return check_basis(f"{type(self).__name__}.solve", basis, stack, 1, expected)

    def _solve_jointly(
        self, samples: Stack, dimensions: Dimensions, codes: IntArray | None, cache: FitCache
    ) -> Bases:
        """Call `solve_modes` as its contract says, and check what it returns."""
        if not self.takes_shares:
            dimensions = {
                mode: _dimension_of_2dpca(unfolded(samples, mode), dimension)
                for mode, dimension in dimensions.items()
            }
        X = samples if declares(self, "streams", "solve_modes") else self._read_only(samples, cache)
        y = None if codes is None else codes.copy()
        bases = self.solve_modes(X, dict(dimensions), y, cache=cache)  # type: ignore[arg-type]
        name = f"{type(self).__name__}.solve_modes"
        if not isinstance(bases, dict) or bases.keys() != dimensions.keys():
            raise TypeError(f"{name} must return a dict with the keys {list(dimensions)}.")
        return {
            mode: check_basis(name, bases[mode], samples, mode, None if self.takes_shares else kept)
            for mode, kept in dimensions.items()
        }

    def _copy(self, stack: Stack, *, always: bool = True) -> np.ndarray:
        """The stack as finite float64 numbers in row order: a copy, ``always`` or if need be."""
        images = to_numpy(materialise(stack, f"fitting {type(self).__name__}", 4))
        was_converted = stack.dtype != namespace(stack).float64
        return np.array(images, order="C", copy=True if always and not was_converted else None)

    def _read_only(self, stack: Stack, cache: FitCache) -> np.ndarray:
        """The same, read once for all the fits that share the cache, and safe from them."""
        images = cache.get(Projection2D, lambda: self._copy(stack, always=False)).view()
        images.flags.writeable = False
        return images

    def _keep(self, fitted: MultilinearMap) -> None:
        self._map = fitted
        if not all(basis.converged for basis in fitted.bases.values()):
            message = f"{type(self).__name__} did not converge. Raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    # Sweeps.

    def transform_path(
        self,
        X_train: Array,
        y_train: np.ndarray | None,
        X_test: Array,
        n_components: Sequence[Dimension],
        *,
        cache: FitCache | None = None,
    ) -> Iterator[FeaturePath] | None:
        """Give the features at these rising dimensions, from one fit if the method is nested.

        `compare` calls this on a copy of the estimator, with checked stacks of images and the
        ``cache`` that all methods share on the split.

        Returns
        -------
        iterator of (train, test, widths, ...), or None
            The features at a dimension are the first so many columns of ``train`` and ``test``.
            None if a subclass has its own ``fit`` or ``transform``.
        """
        if not is_trusted(self, "fit", "transform"):
            return None
        self.check_parameters()
        self.image_shape_ = tuple(X_train.shape[1 : 3 if self.input_kind == "color" else None])
        codes = check_labels(self, y_train, X_train.shape[0])[1] if self.supervised else None
        n_fits = 1 if self.is_nested else len(n_components)
        samples, shared = self._layout.arranged(X_train), FitCache(repeated=n_fits > 1, split=cache)
        maps = self._fit_maps(samples, n_components, codes, shared)
        if not self._layout.is_flat:  # The bases are small, and the features need the cache's room.
            maps = iter(list(maps))

        def features(fitted: MultilinearMap, rising: list[dict[int, int]]) -> FeaturePath:
            self._keep(fitted)
            order, widths = fitted.nesting(rising)
            dtype = namespace(X_train).float64
            train, test = self._project([X_train, X_test], dtype, order, kernel_maps=n_fits)
            return FeaturePath(train, test, widths, order, fitted.columns[order])

        return (features(fitted, rising) for fitted, rising in maps)

    def _fit_maps(
        self,
        samples: Stack,
        n_components: Sequence[Dimension],
        codes: IntArray | None,
        cache: FitCache,
    ) -> Iterator[tuple[MultilinearMap, list[dict[int, int]]]]:
        """Maps that between them serve these dimensions, each with its truncations that do."""
        *smaller, last = n_components
        kinds = {type(dimension) for dimension in n_components}
        largest = None
        if self.is_nested and kinds in ({int}, {float}):
            largest = self._fit_map(samples, last, codes, cache)
            values = {mode: basis.values for mode, basis in largest.bases.items()}
            if kinds == {int} or all(each is not None for each in values.values()):
                most = largest.dimensions
                rising = [{m: min(resolve(d, values[m]), most[m]) for m in most} for d in smaller]
                yield largest, [*rising, most]
                return
        for dimension in smaller:
            fitted = self._fit_map(samples, dimension, codes, cache)
            yield fitted, [fitted.dimensions]
        largest = largest or self._fit_map(samples, last, codes, cache)
        yield largest, [largest.dimensions]


def _dimension_of_2dpca(stack: Stack, dimension: Dimension) -> int:
    """The number of components that 2DPCA keeps on the right side, for a share or None."""
    if not isinstance(dimension, float):
        return dimension or int(stack.shape[2])
    return resolve(dimension, variance(moments(stack, None, ("right",)), "right", None).values)
