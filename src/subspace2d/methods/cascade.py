"""Filter cascades: ours with 2DPCA's filters, L1-2DPCA-Net and PCANet."""

from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from subspace2d.core import memory
from subspace2d.core.arrays import flatten, spans
from subspace2d.core.parameters import check_choice, check_number
from subspace2d.core.threads import ordered_map
from subspace2d.methods.base import ImageTransformer
from subspace2d.methods.validation import check_images
from subspace2d.solvers import cascade, pcanet, sign_codes

_MAX_PATCH = 15
_MAX_GRID = 32
_BLOCK = (8, 6)  # The pixels of a block in PCANet's experiments on faces.
_TASK = 32  # Images that a thread takes at once.


class _Recipe(NamedTuple):
    learner: cascade.Learner
    padding: cascade.Padding
    filters: int
    histograms: Callable[..., np.ndarray] = sign_codes.histograms


_RECIPES = {
    "variance": _Recipe(cascade.variance_filters, "edge", 8),
    "l1": _Recipe(cascade.l1_filters, "constant", 4),
    "pca": _Recipe(pcanet.principal_filters, "constant", 8, pcanet.histograms),
}


@dataclass(repr=False, eq=False, kw_only=True)
class FilterCascade(ImageTransformer):
    """Two stages of filters learnt from patches, then block histograms of their signs.

    Each first-stage map is filtered again, the signs of the responses make one code for each
    pixel, and the codes are counted in blocks. Multiplying an image by a positive number does not
    change its features. There is no inverse.

    Parameters
    ----------
    n_components : int, optional
        Filters in each stage: at most 8, and for "l1" at most ``patch_size``. None is 8, or
        4 for "l1".
    criterion : {"variance", "l1", "pca"}, default="variance"
        "variance" takes the products v_i u_j' of 2DPCA vectors that have the most energy, repeats
        the image's edge, and returns the square roots of the counts. "l1" follows [1]: the
        products v_j u_j' of greedy 2DPCA-L1 vectors, zero padding, and plain counts. "pca" is
        PCANet [2]: the patches' principal components, zero padding, and square roots.
    patch_size : int, default=5
        Side of the filters; odd, from 3 to 15.
    grid : (rows, columns), optional
        The blocks, up to 32 each way. None gives blocks of about 8 x 6 pixels, as in [2], but
        from 4 to 7 of them each way. More suit aligned images, and fewer suit varied poses.
    image_shape : (h, w), optional
        Shape of the images when they come as flat rows.
    n_jobs : int, optional
        Threads. The result does not depend on it.

    Attributes
    ----------
    filters_ : ndarray of shape (2, n_components, patch_size, patch_size)
        The two stages, learnt from evenly spaced training images of about 100,000 pixels in all.
    n_components_ : int
    grid_ : (rows, columns)
    image_shape_ : (h, w)

    References
    ----------
    [1] Li, Wu and Kittler (2019), L1-(2D)²PCANet: a deep learning network for face recognition.
    [2] Chan et al. (2015), PCANet: a simple deep learning baseline for image classification?

    Examples
    --------
    >>> import subspace2d as s2d
    >>> s2d.FilterCascade(4).fit_transform(s2d.load_dataset().images[:10]).shape
    (10, 1024)
    """

    trusted = True
    _stored: ClassVar = {"padding": "_padding", "roots": "_roots"}

    n_components: int | None = field(default=None, kw_only=False)
    criterion: str = "variance"
    patch_size: int = 5
    grid: tuple[int, int] | None = None
    image_shape: tuple[int, int] | None = None
    n_jobs: int | None = None

    def check_parameters(self) -> None:
        check_choice("criterion", self.criterion, _RECIPES)
        check_number("patch_size", self.patch_size, 3, _MAX_PATCH, whole=True)
        if self.patch_size % 2 == 0:
            raise ValueError(f"patch_size must be odd; got {self.patch_size}.")
        grid = (1, 1) if self.grid is None else self.grid
        if np.shape(grid) != (2,) or not all(
            isinstance(cuts, Integral) and 1 <= cuts <= _MAX_GRID for cuts in grid
        ):
            raise ValueError(f"grid must be (rows, columns), from 1 to {_MAX_GRID}; got {grid!r}.")

    def max_components(self, shape: tuple[int, ...]) -> int:
        return min(cascade.MAX_FILTERS, self.patch_size ** (1 if self.criterion == "l1" else 2))

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the filters.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h * w)
        y : ignored
        """
        self.check_parameters()
        recipe, most = _RECIPES[self.criterion], self.max_components(())
        dimension = min(recipe.filters, most) if self.n_components is None else self.n_components
        check_number("n_components, the filters in a stage,", dimension, 1, most, whole=True)
        images = np.asarray(check_images(self, X, reset=True))
        automatic = np.clip(np.round(np.divide(images.shape[1:], _BLOCK)), 4, 7)
        grid = automatic if self.grid is None else self.grid
        self.filters_ = cascade.learn_filters(
            images, int(dimension), int(self.patch_size), recipe.learner, recipe.padding
        )
        self.n_components_, self.grid_ = int(dimension), (int(grid[0]), int(grid[1]))
        self._padding, self._roots = recipe.padding, self.criterion != "l1"
        return self

    @property
    def _n_features_out(self) -> int:
        return self.n_components_ * self.grid_[0] * self.grid_[1] * 2**self.n_components_

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Compute the histograms.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h * w)

        Returns
        -------
        float32 ndarray of shape (n, n_components * blocks * 2 ** n_components)
            Ordered by first-stage map, then block, then code.
        """
        check_is_fitted(self, "filters_")
        images = np.asarray(check_images(self, X, reset=False))
        remedy = "lower n_components, or transform the images in batches"
        memory.require(4 * len(images) * self._n_features_out, "the histograms", remedy)
        features = np.empty((len(images), self._n_features_out), np.float32)
        histograms = _RECIPES[self.criterion].histograms

        def fill(span: slice) -> None:
            blocks = histograms(images[span], self.filters_, self.grid_, self._padding)
            features[span] = flatten(blocks)
            if self._roots:
                np.sqrt(features[span], out=features[span])

        list(ordered_map(fill, spans(len(images), _TASK), self.n_jobs))
        return features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
