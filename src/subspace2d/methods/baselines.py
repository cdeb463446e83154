"""Flat baselines that need no solver of ours: the pixels, and scikit-learn's LDA and NMF."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls
from sklearn import decomposition
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, check_non_negative

from subspace2d.core import memory
from subspace2d.core.arrays import flatten, to_numpy, working_dtype
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension, check_dimension, require_at_most, resolve
from subspace2d.core.eigen import fix_signs
from subspace2d.core.parameters import check_number
from subspace2d.core.stacks import materialise
from subspace2d.methods.base import ImageTransformer
from subspace2d.methods.flat import VectorProjection, principal_basis
from subspace2d.methods.lda import require_separable
from subspace2d.methods.validation import check_images, require_n_features


@dataclass(repr=False, eq=False, kw_only=True)
class _OfRows(ImageTransformer):
    """An invertible transformer of samples as vectors, which subtracts no mean."""

    input_kind = "vector"

    n_components: Dimension = field(default=None, kw_only=False)
    image_shape: tuple[int, ...] | None = None

    def _encode(self, rows: np.ndarray) -> np.ndarray:
        return rows

    def _decode(self, features: np.ndarray) -> np.ndarray:
        return features

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The features (n, n_features): float32 for float32 samples, otherwise float64."""
        check_is_fitted(self)
        samples = to_numpy(check_images(self, X, reset=False))
        rows = flatten(to_numpy(materialise(samples, "the samples as rows", 2)))
        return self._encode(rows).astype(working_dtype(samples))

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Rebuild samples from their features."""
        check_is_fitted(self)
        features = check_array(X, dtype=[np.float64, np.float32], copy=True)
        require_n_features(features, self._n_features_out)
        rows = self._decode(features).astype(features.dtype, copy=False)
        return rows if self._flat_input else rows.reshape(-1, *self.image_shape_)


class Pixels(_OfRows):
    """The pixels themselves, in row order: the baseline that reduces nothing.

    Parameters
    ----------
    n_components
        Ignored, so that every name in the catalogue takes it.
    image_shape : tuple, optional
        Shape of the samples when they come as flat rows.
    """

    has_components = False
    trusted = True

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Note the shape of the samples."""
        check_dimension(self.n_components)
        check_images(self, X, reset=True)
        return self

    @property
    def _n_features_out(self) -> int:
        return math.prod(self.image_shape_)


@dataclass(repr=False, eq=False, kw_only=True)
class NMF(_OfRows):
    """Non-negative matrix factorisation of samples as vectors, by scikit-learn's ``NMF``.

    The components are scaled to unit length. A sample's features are its non-negative
    least-squares weights, solved exactly, so they do not depend on the other samples.

    Parameters
    ----------
    n_components : int, float or None
        At most the number of samples or of pixels, whichever is less. None is that, up to 50. A
        share stands for the number of principal components that hold it.
    max_iter, tol
        As in scikit-learn, whose coordinate descent starts from the SVD.
    image_shape : tuple, optional
        Shape of the samples when they come as flat rows.
    """

    trusted = True

    max_iter: int = 1000
    tol: float = 1e-3

    def check_parameters(self) -> None:
        check_number("max_iter", self.max_iter, 1, whole=True)
        check_number("tol", self.tol, 0)

    def max_components(self, shape: tuple[int, ...]) -> int:
        return math.prod(shape)

    def max_rank(self, codes: np.ndarray) -> int:
        return len(codes)

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the components from samples without negative entries."""
        self.check_parameters()
        rows = flatten(to_numpy(materialise(check_images(self, X, reset=True), "fitting NMF", 4)))
        check_non_negative(rows, "NMF")
        n, size = rows.shape
        dimension = check_dimension(self.n_components) or min(n, size, 50)
        if isinstance(dimension, float):
            dimension = int(principal_basis(rows[:, None, :], dimension).vectors.shape[1])
        require_at_most(dimension, min(n, size), f"for n_samples={n} of {size} pixels")
        # scikit-learn's start has thresholds that assume values near 1.
        solver = decomposition.NMF(dimension, max_iter=self.max_iter, tol=self.tol, random_state=0)
        components = solver.fit(rows / (rows.max() or 1.0)).components_
        lengths = np.linalg.norm(components, axis=1, keepdims=True)
        self.components_ = components / np.where(lengths > 0, lengths, 1)
        self.n_components_, self.n_iter_ = int(dimension), int(solver.n_iter_)
        return self

    def _encode(self, rows: np.ndarray) -> np.ndarray:
        orthonormal, triangle = np.linalg.qr(self.components_.T)
        steps = 100 * len(triangle)
        return np.array([nnls(triangle, row, maxiter=steps)[0] for row in rows @ orthonormal])

    def _decode(self, features: np.ndarray) -> np.ndarray:
        return features @ self.components_

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class FlatLDA(VectorProjection):
    """LDA of samples as vectors, by scikit-learn's ``LinearDiscriminantAnalysis``.

    The features are scaled to equal within-class variance. Where there are about as many
    samples as pixels, that variance is poorly estimated: set ``shrinkage``, or use fisherfaces.

    Parameters
    ----------
    n_components : int, float or None
        A dimension up to one less than the number of classes, a share of the eigenvalues, or None.
    shrinkage : float from 0 to 1, "auto" or None
        As in scikit-learn. Shrinkage needs a pixels-by-pixels matrix; None does not.
    image_shape : tuple, optional
        Shape of the samples when they come as flat rows.
    """

    supervised = True

    shrinkage: float | str | None = None

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.shrinkage not in (None, "auto"):
            check_number("shrinkage, if not 'auto' or None,", self.shrinkage, 0, 1)

    def check_class_sizes(self, sizes: np.ndarray) -> None:
        require_separable("LDA", sizes)

    def max_rank(self, codes: np.ndarray) -> int:
        return int(codes.max())

    def solve(self, X: np.ndarray, n_components: Dimension, y: np.ndarray | None = None) -> Basis:
        sizes, size, mean = np.bincount(np.asarray(y)), X.shape[1], X.mean(axis=0)
        self.check_class_sizes(sizes)
        most = min(len(sizes) - 1, size)
        require_at_most(n_components, most, f"for {len(sizes)} classes of {size} pixels")
        if np.array_equal(X, X[np.unique(np.asarray(y), return_index=True)[1]][y]):
            raise ValueError("LDA needs a class whose samples differ. Use fisherfaces instead.")
        if self.shrinkage is not None:
            memory.require(
                64 * size**2, "LDA with shrinkage", f"{memory.SHRINK}, or use fisherfaces"
            )
        solver = "svd" if self.shrinkage is None else "eigen"
        fitted = LinearDiscriminantAnalysis(solver, self.shrinkage).fit(X - mean, y)
        # scikit-learn leaves out the directions in which the class means do not differ.
        vectors, values = np.zeros((size, most)), np.zeros(most)
        rank = min(most, fitted.scalings_.shape[1])
        vectors[:, :rank] = fitted.scalings_[:, :rank]
        values[:rank] = fitted.explained_variance_ratio_[:rank]
        kept = fix_signs(vectors[:, : resolve(n_components, values)])
        return Basis(kept, mean=mean, values=values)
