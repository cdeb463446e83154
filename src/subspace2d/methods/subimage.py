"""Sub-image methods: vertical strips, each with its own 2DPCA, beside the whole image."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, check_is_fitted

from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Components, Dimension
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.parameters import check_number
from subspace2d.core.schemes import SINGLE_PASS
from subspace2d.methods.base import ImageTransformer
from subspace2d.methods.pca import PCA2D
from subspace2d.methods.projection import Projection2D
from subspace2d.methods.validation import check_images, require_n_features
from subspace2d.solvers.strips import cut, second_dimension, strips


def _check_stages(n_strips: int, second_stage: float | None) -> None:
    check_number("n_strips", n_strips, 1, whole=True)
    if second_stage is not None:
        check_number("second_stage, if not None,", second_stage, 0, above=True)


@dataclass(repr=False, eq=False, kw_only=True)
class ESIMPCA(Projection2D):
    """2DPCA of each vertical strip and of the whole image, with the features side by side.

    An image is rebuilt as the average of what the strips and the whole give. The left side cuts
    horizontal strips. ``n_components_`` counts all the columns of the features.

    Parameters
    ----------
    n_components : int, pair, float or None
        For each part, as for 2dpca. A narrower strip keeps all its columns.
    n_strips : int
        At most one for each column is cut.
    second_stage : float or None
        If given, a second 2DPCA of the joined features keeps this times n_components columns.
    scheme, fusion, image_shape
        As for 2dpca, without the alternating scheme.
    """

    takes_shares = True
    schemes = SINGLE_PASS

    n_strips: int = 4
    second_stage: float | None = None

    def check_parameters(self) -> None:
        super().check_parameters()
        _check_stages(self.n_strips, self.second_stage)

    def solve(
        self,
        X: np.ndarray,
        n_components: Dimension,
        y: np.ndarray | None = None,
        *,
        cache: FitCache | None = None,
    ) -> Basis:
        return strips(X, n_components, self.n_strips, self.second_stage, cache)


@dataclass(repr=False, eq=False, kw_only=True)
class BiESIMPCA(ImageTransformer):
    """(2D)²PCA of each vertical strip and of the whole image, with the features side by side.

    An image is rebuilt as the average of what the strips and the whole give.

    Parameters
    ----------
    n_components : int, pair, float or None
        For the whole image, as for 2dpca. Each strip keeps as many, or all its columns.
    n_strips : int
        At most one for each column is cut.
    second_stage : float or None
        If given, a second (2D)²PCA of the joined features keeps all their rows, and this times
        n_components columns.
    image_shape : (h, w), optional
        Shape of the images when they come as flat rows.
    """

    trusted = True

    n_components: Components = field(default=None, kw_only=False)
    n_strips: int = 4
    second_stage: float | None = None
    image_shape: tuple[int, int] | None = None

    def check_parameters(self) -> None:
        _check_stages(self.n_strips, self.second_stage)

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the bases of every part from images (n, h, w) or (n, h * w)."""
        self.check_parameters()
        images = np.asarray(check_images(self, X, reset=True))
        whole = PCA2D(self.n_components, scheme="bilateral").fit(images)
        rows, columns = self.n_components_ = tuple(whole._map.dimensions.values())
        self.parts_ = [
            PCA2D((rows, min(columns, strip.shape[2])), scheme="bilateral").fit(strip)
            for strip in (images[..., span] for span in cut(images.shape[2], self.n_strips))
        ] + [whole]
        self.second_stage_ = None
        if self.second_stage is not None:
            joined = self._joined(images)
            kept = second_dimension(self.second_stage, columns, joined.shape[2])
            self.second_stage_ = PCA2D((rows, kept), scheme="bilateral").fit(joined)
        return self

    def _joined(self, images: np.ndarray) -> np.ndarray:
        spans = [*cut(images.shape[2], len(self.parts_) - 1), slice(None)]
        pairs = zip(self.parts_, spans, strict=True)
        return np.concatenate([part.feature_matrices(images[..., span]) for part, span in pairs], 2)

    @property
    def _n_features_out(self) -> int:
        last = self.parts_ if self.second_stage_ is None else [self.second_stage_]
        return sum(part._n_features_out for part in last)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Project images; each row of the result is a feature matrix, column by column."""
        check_is_fitted(self, "parts_")
        joined = self._joined(np.asarray(check_images(self, X, reset=False)))
        if self.second_stage_ is not None:
            return self.second_stage_.transform(joined)
        return joined.mT.reshape(len(joined), -1)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Rebuild images from features."""
        check_is_fitted(self, "parts_")
        flat = check_array(X)
        require_n_features(flat, self._n_features_out)
        if self.second_stage_ is not None:
            flat = self.second_stage_.inverse_transform(flat).mT.reshape(len(flat), -1)
        ends = np.cumsum([part._n_features_out for part in self.parts_])
        pieces = zip(self.parts_, np.split(flat, ends[:-1], axis=1), strict=True)
        *local, whole = (part.inverse_transform(piece) for part, piece in pieces)
        images = (np.concatenate(local, axis=2) + whole) / 2
        return images.reshape(-1, math.prod(self.image_shape_)) if self._flat_input else images
