"""Kernel methods: kernel PCA, kernel discriminant analysis and kernel 2DPCA."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from subspace2d.core.arrays import Array, as_result, flatten, to_numpy, working_dtype
from subspace2d.core.basis import Basis, mean_of, values_of
from subspace2d.core.dimensions import Dimension, check_dimension, require_at_most, resolve
from subspace2d.core.parameters import check_choice, check_number
from subspace2d.core.paths import FeaturePath, is_trusted
from subspace2d.core.stacks import apply, materialise
from subspace2d.methods.base import ImageTransformer
from subspace2d.methods.lda import require_separable
from subspace2d.methods.validation import check_images, check_labels
from subspace2d.solvers import kernels


@dataclass(repr=False, eq=False, kw_only=True)
class _KernelMethod(ImageTransformer):
    """A linear map of the kernel values between each row of a sample and some training rows."""

    input_kind = "vector"
    nested = True
    trusted = True
    _stored: ClassVar = {"kernel": "_kernel_settings", "mean": "_mean"}

    n_components: Dimension = field(default=None, kw_only=False)
    kernel: str = "rbf"
    gamma: float | str = "auto"
    degree: int = 2
    image_shape: tuple[int, ...] | None = None

    def check_parameters(self) -> None:
        check_choice("kernel", self.kernel, kernels.KERNELS)
        check_number("degree", self.degree, 1, whole=True)
        if self.gamma != "auto":
            check_number("gamma, if not 'auto',", self.gamma, 0, above=True)

    def max_components(self, shape: tuple[int, ...]) -> int:
        return math.prod(shape) if self.kernel == "linear" else 2**31

    def _rows(self, samples: np.ndarray) -> np.ndarray:
        """The stack (n, rows of a sample, their length)."""
        return flatten(samples)[:, None, :] if self.input_kind == "vector" else samples

    def _landmarks(self, n_rows: int) -> np.ndarray | slice:
        """Which training rows the kernel is taken with, if they fit in memory."""
        length = math.prod(self.image_shape_)
        kernels.require_room(n_rows, length, "use fewer samples, or a linear method")
        return slice(None)

    def _solve(self, rows: np.ndarray, dimension: Dimension, codes: np.ndarray | None) -> Basis:
        raise NotImplementedError

    @property
    def _kernel(self) -> kernels.Kernel:
        name, degree = self._kernel_settings
        return kernels.Kernel(name, self.gamma_, degree, self.landmarks_)

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn from the samples ``X`` and, for a discriminant, their labels ``y``."""
        self.check_parameters()
        dimension = check_dimension(self.n_components)
        samples, codes = check_images(self, X, reset=True, stream=True), None
        n = samples.shape[0]
        if self.supervised:
            self.classes_, codes = check_labels(self, y, n)
        chosen = self._landmarks(n if self.input_kind == "vector" else n * self.image_shape_[0])
        rows = self._rows(to_numpy(materialise(samples, f"fitting {type(self).__name__}", 3)))
        lines = rows.reshape(-1, rows.shape[2])
        self.landmarks_ = lines[chosen].copy()
        automatic = self.gamma == "auto"
        self.gamma_ = kernels.natural_gamma(self.kernel, lines) if automatic else float(self.gamma)
        self._kernel_settings = (str(self.kernel), int(self.degree))
        basis = self._solve(rows, dimension, codes)
        vectors, values = to_numpy(basis.vectors), to_numpy(values_of(basis))
        existing = max(int(vectors.any(axis=0).sum()), 1)
        self.n_components_ = kept = existing if dimension is None else resolve(dimension, values)
        self.coef_, self.eigenvalues_ = vectors[:, :kept].copy(), values[:kept]
        self._mean = to_numpy(mean_of(basis)).reshape(rows.shape[1], -1)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The features (n, n_features), component by component. There is no inverse."""
        check_is_fitted(self, "coef_")
        samples, kernel = check_images(self, X, reset=False, stream=True), self._kernel

        def project(part: Array) -> np.ndarray:
            rows, features = self._rows(to_numpy(part)), []
            for span in kernel.blocks(*rows.shape[:2]):
                values = kernel(rows[span].reshape(-1, rows.shape[2]))
                centred = values.reshape(-1, *self._mean.shape) - self._mean
                features.append(flatten((centred @ self.coef_).mT))
            return np.concatenate(features).astype(working_dtype(rows), copy=False)

        return as_result(apply(samples, project, least=512))

    def transform_path(
        self,
        X_train: Array,
        y_train: np.ndarray | None,
        X_test: Array,
        n_components: Sequence[Dimension],
    ) -> Iterable[FeaturePath] | None:
        """Give the features at each of these rising whole dimensions, from one fit."""
        whole = [dimension for dimension in n_components if isinstance(dimension, int)]
        if not is_trusted(self, "fit", "transform") or len(whole) < len(n_components):
            return None
        self.set_params(n_components=n_components[-1]).fit(X_train, y_train)
        train, test = (
            np.asarray(self.transform(to_numpy(part)), np.float64) for part in (X_train, X_test)
        )
        height = len(self._mean)
        widths = [height * dimension for dimension in whole]
        return [FeaturePath(train, test, widths, columns=np.arange(widths[-1]) // height)]

    @property
    def _n_features_out(self) -> int:
        return len(self._mean) * self.n_components_


class KPCA(_KernelMethod):
    """Kernel PCA of samples as vectors. It equals scikit-learn's ``KernelPCA``, but for signs.

    The model holds the training samples, and the fit needs an n x n matrix.

    Parameters
    ----------
    n_components : int, float or None
        A dimension up to the number of samples, a share of the variance, or None for all.
    kernel : {"rbf", "poly", "linear"}
        ``exp(-gamma |x - z|^2)``, ``(gamma x'z + 1)^degree`` or ``x'z``.
    gamma : float or "auto"
        "auto" is one over the mean squared distance between training samples, or for "poly" one
        over their mean squared length, so that it does not depend on the units.
    degree : int
    image_shape : tuple, optional
        Shape of the samples when they come as flat rows.
    """

    def max_rank(self, codes: np.ndarray) -> int:
        return len(codes)

    def _solve(self, rows: np.ndarray, dimension: Dimension, codes: np.ndarray | None) -> Basis:
        require_at_most(dimension, len(rows), f"the number of samples (n_samples={len(rows)})")
        gram = self._kernel(self.landmarks_)
        return kernels.kernel_principal(gram, dimension if isinstance(dimension, int) else None)


@dataclass(repr=False, eq=False, kw_only=True)
class KDA(_KernelMethod):
    """Kernel discriminant analysis of samples as vectors, with a ridge.

    Parameters
    ----------
    n_components : int, float or None
        A dimension up to one less than the number of classes, a share of the eigenvalues, or None.
    regularization : float
        This times the mean diagonal of the centred kernel matrix is added to the total scatter.
    kernel, gamma, degree, image_shape
        As for kpca.
    """

    supervised = True

    regularization: float = 1e-2

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("regularization", self.regularization, 0, above=True)

    def check_class_sizes(self, sizes: np.ndarray) -> None:
        require_separable("KDA", sizes)

    def max_rank(self, codes: np.ndarray) -> int:
        return int(codes.max())

    def _solve(self, rows: np.ndarray, dimension: Dimension, codes: np.ndarray | None) -> Basis:
        codes = np.asarray(codes)
        self.check_class_sizes(np.bincount(codes))
        require_at_most(dimension, self.max_rank(codes), "one less than the number of classes")
        gram = self._kernel(self.landmarks_)
        return kernels.kernel_discriminant(gram, codes, self.regularization)


@dataclass(repr=False, eq=False, kw_only=True)
class KernelPCA2D(_KernelMethod):
    """Kernel 2DPCA: 2DPCA of images whose rows are each mapped into a kernel's space.

    An image has h features for each component. A linear kernel gives 2DPCA's distances.

    Parameters
    ----------
    n_components : int, float or None
        A dimension up to the number of landmarks, a share of the variance, or None for all.
    n_landmarks : int or None
        The basis is sought in the span of so many training rows, drawn with a fixed seed
        (Nyström's method). None takes all n h rows, which is exact and needs their square.
    kernel, gamma, degree, image_shape
        As for kpca, between rows.
    """

    input_kind = "matrix"

    n_landmarks: int | None = 500

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.n_landmarks is not None:
            check_number("n_landmarks", self.n_landmarks, 1, whole=True)

    def max_components(self, shape: tuple[int, ...]) -> int:
        return min(shape[1], self.n_landmarks or shape[1])  # More would expand the images.

    def _landmarks(self, n_rows: int) -> np.ndarray:
        size = min(n_rows, self.n_landmarks or n_rows)
        kernels.require_room(size, self.image_shape_[1], "lower n_landmarks")
        return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))

    def _solve(self, rows: np.ndarray, dimension: Dimension, codes: np.ndarray | None) -> Basis:
        size = len(self.landmarks_)
        require_at_most(dimension, size, f"the number of landmark rows (n_samples={len(rows)})")
        return kernels.kernel_rows(rows, self._kernel)
