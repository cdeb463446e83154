"""The baselines that treat an image as one long row: PCA and Fisherfaces."""

import math
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from subspace2d.core.arrays import (
    Array,
    FloatArray,
    Stack,
    as_result,
    asarray_like,
    flatten,
    namespace,
)
from subspace2d.core.basis import Basis, mean_of, values_of
from subspace2d.core.dimensions import Dimension, check_dimension, require_at_most, resolve
from subspace2d.core.eigen import eigh, fix_signs, spectrum
from subspace2d.core.moments import moments
from subspace2d.core.multilinear import MultilinearMap
from subspace2d.core.parameters import check_flags, check_number
from subspace2d.core.paths import declares
from subspace2d.core.stacks import apply, materialise
from subspace2d.methods.layouts import LAYOUTS
from subspace2d.methods.lda import require_separable
from subspace2d.methods.projection import Projection2D
from subspace2d.methods.validation import check_images, check_same_namespace
from subspace2d.solvers.criteria import principal_rows, separation

FACTOR_COPIES = 6
"""The float64 copies of the images that PCA holds at once, if they are fewer than their pixels."""


def principal_basis(rows: Stack, dimension: Dimension, *, center: bool = True) -> Basis:
    """PCA of a stack (n, 1, d). The last of the values is the variance that is not kept.

    With few images, no pixels-by-pixels matrix is formed.
    """
    xp, (n, _, size) = namespace(rows), rows.shape
    require_at_most(dimension, min(n, size), f"for {n} images (n_samples={n}) of {size} pixels")
    if n < size:
        flat = flatten(materialise(rows, "PCA of fewer images than pixels", FACTOR_COPIES))
        mean = _origin(flat, center)
        return _basis_of_factor(flat - mean, mean, n, dimension)
    measured = moments(rows, None, ("right",))
    scatter, mean = measured.within["right"], measured.mean
    if not center:
        scatter, mean = scatter + n * mean.mT @ mean, xp.zeros_like(mean)
    covariance = scatter / max(n - 1, 1)
    values, vectors = (
        eigh(covariance, dimension)
        if isinstance(dimension, int)
        else spectrum(covariance, dimension)
    )
    kept = resolve(dimension, values)
    values = _with_rest(xp.clip(values[:kept], min=0.0), float(xp.linalg.trace(covariance)))
    return Basis(vectors[:, :kept], mean=mean, values=values)


def _origin(rows: Array, center: bool) -> Array:
    """The row that PCA subtracts: the mean, or zeros."""
    xp = namespace(rows)
    return xp.mean(rows, axis=0, keepdims=True) if center else xp.zeros_like(rows[:1, :])


def _basis_of_factor(factor: Array, mean: Array, n: int, dimension: Dimension) -> Basis:
    """As above, from any matrix whose ``factor' factor`` is the scatter."""
    values, vectors = principal_rows(factor, dimension)
    total = float(namespace(factor).linalg.vector_norm(factor)) ** 2
    return Basis(vectors, mean=mean, values=_with_rest(values, total) / max(n - 1, 1))


def _with_rest(values: Array, total: float) -> Array:
    xp = namespace(values)
    rest = max(total - float(xp.sum(values)), 0.0)
    return xp.concat([values, asarray_like(values, [rest], values.dtype)])


@dataclass(repr=False, eq=False, kw_only=True)
class VectorProjection(Projection2D):
    """A nested method of samples as vectors. With one side, it has no scheme to choose."""

    input_kind = "vector"
    nested = True
    takes_shares = True

    scheme: str = field(default="right", init=False)
    fusion: str | float = field(default="average", init=False)


class FlatProjection(VectorProjection):
    """What PCA and Fisherfaces share. Their ``solve`` takes rows, or a stack (n, 1, d)."""

    @property
    def components_(self) -> FloatArray:
        """The basis vectors as rows, with pixels in row order."""
        return as_result(self._fitted().bases[1].vectors.mT)

    def _kept_values(self) -> FloatArray:
        basis = self._fitted().bases[1]
        return as_result(values_of(basis)[: basis.vectors.shape[1]])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = declares(self, "streams", "solve")
        return tags


def _as_stack(X: Stack) -> Stack:
    return X[:, None, :] if len(X.shape) == 2 else X


@dataclass(repr=False, eq=False, kw_only=True)
class FlatPCA(FlatProjection):
    """Ordinary PCA of images as vectors ("eigenfaces"), solved exactly.

    Parameters
    ----------
    n_components : int, float or None, default=None
        A dimension, a share of the variance in (0, 1), or None for all.
    center : bool, default=True
        Subtract the mean image. Published results of SRC and CRC on eigenfaces do not, and the
        variances are then taken about the origin.
    image_shape : (h, w), optional
        Shape of the images when they come as flat rows.

    Attributes
    ----------
    mean_ : ndarray of shape (h, w)
    components_ : ndarray of shape (k, h * w)
        Orthonormal rows, with pixels in row order.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (k,)
    n_components_ : int
    image_shape_ : (h, w)
    """

    streams = True
    _stored: ClassVar = {"n_seen": "_n_seen", "factor": "_factor"}

    center: bool = True

    def check_parameters(self) -> None:
        super().check_parameters()
        check_flags(center=self.center)

    def max_rank(self, codes: np.ndarray) -> int:
        return len(codes)

    def solve(self, X: Stack, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        """Find the basis, as `Projection2D.solve` describes."""
        self._n_seen = int(X.shape[0])
        self._factor: Array | None = None
        return principal_basis(_as_stack(X), n_components, center=self.center)

    @property
    def explained_variance_(self) -> FloatArray:
        """The variance along each component."""
        return self._kept_values()

    @property
    def explained_variance_ratio_(self) -> FloatArray:
        """Each component's share of the total variance."""
        values = self._fitted().bases[1].values
        return self._kept_values() / (float(namespace(values).sum(values)) or 1.0)

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Add a batch of images. The result is that of one ``fit`` on all images so far.

        The model then holds a matrix of at most min(n, h w) rows of pixels. ``fit`` keeps no
        such matrix, so batches that follow a ``fit`` build on the components that it kept.
        """
        self.check_parameters()
        first = not self.__sklearn_is_fitted__()
        images = check_images(self, X, reset=first, stream=True)
        dimension, xp = check_dimension(self.n_components), namespace(images)
        rows = flatten(materialise(images, "this batch", 3))
        n, mean = rows.shape[0], _origin(rows, self.center)
        factor = rows - mean
        if not first:
            check_same_namespace(self, "partial_fit", images, self.mean_)
            seen, before = self._n_seen, self._factor
            if before is None:
                before = xp.sqrt((seen - 1) * self.explained_variance_)[:, None] * self.components_
            gap = mean - xp.reshape(self.mean_, (1, -1))
            factor = xp.concat([before, factor, math.sqrt(seen * n / (seen + n)) * gap])
            mean, n = mean - seen / (seen + n) * gap, seen + n
        if factor.shape[0] > factor.shape[1]:
            factor = xp.linalg.qr(factor)[1]
        require_at_most(dimension, factor.shape[1], "the number of pixels")
        if not isinstance(dimension, float):  # Early batches may hold fewer images than components.
            dimension = min(dimension or n, n, factor.shape[0])
        basis = _basis_of_factor(factor, mean, n, dimension)
        self._keep(MultilinearMap.from_bases({1: basis}, mean.shape, direct=False))
        self._n_seen, self._factor = n, factor
        return self


@dataclass(repr=False, eq=False, kw_only=True)
class Fisherfaces(FlatProjection):
    """PCA followed by LDA of images as vectors, folded into one projection.

    Parameters
    ----------
    n_components : int, float or None, default=None
        A dimension up to one less than the number of classes, a share of the eigenvalues, or None.
    pca_components : int, float or "auto", default="auto"
        Size of the PCA stage. With n images in c classes, "auto" is (n - c) / 3, but at most
        200 and at least c - 1. The classical n - c keeps directions whose within-class
        variance is too poorly estimated to divide by.
    regularization : float, default=1e-6
        This times the mean diagonal of the within-class scatter is added to its diagonal.
    image_shape : (h, w), optional

    Attributes
    ----------
    mean_, n_components_, image_shape_
        As for `FlatPCA`.
    components_ : ndarray of shape (k, h * w)
        Rows of unit length, not orthogonal.
    eigenvalues_ : ndarray of shape (k,)
    pca_components_ : int
    classes_ : ndarray

    References
    ----------
    Belhumeur, Hespanha and Kriegman (1997), IEEE TPAMI 19, 711-720.
    """

    supervised = True
    streams = True

    pca_components: int | float | str = "auto"
    regularization: float = 1e-6

    def check_parameters(self) -> None:
        check_number("regularization", self.regularization, 0)
        if self.pca_components != "auto":
            check_number("pca_components, if not 'auto',", self.pca_components, 0, above=True)

    def check_class_sizes(self, sizes: np.ndarray) -> None:
        require_separable("Fisherfaces", sizes)

    def max_rank(self, codes: np.ndarray) -> int:
        most = int(codes.max())
        return min(most, self.pca_components) if isinstance(self.pca_components, int) else most

    def solve(self, X: Stack, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        """Find the basis, as `Projection2D.solve` describes."""
        rows, sizes = _as_stack(X), np.bincount(np.asarray(y))
        self.check_class_sizes(sizes)
        n, c = rows.shape[0], len(sizes)
        automatic = min(max(c - 1, min((n - c) // 3, 200)), rows.shape[2])
        size = automatic if self.pca_components == "auto" else check_dimension(self.pca_components)
        pca = principal_basis(rows, size)
        project = MultilinearMap({1: pca}, (mean_of(pca),)).projector(namespace(rows).float64)
        scores = apply(rows, project, least=LAYOUTS["vector"].batch)[:, None, :]
        self.pca_components_ = int(scores.shape[2])
        measured = moments(scores, y, ("right",))
        lda = separation(measured, "right", n_components, ridge=self.regularization)
        return Basis(fix_signs(pca.vectors @ lda.vectors), mean=pca.mean, values=lda.values)

    @property
    def eigenvalues_(self) -> FloatArray:
        """The ratio of between- to within-class scatter of each component."""
        return self._kept_values()
