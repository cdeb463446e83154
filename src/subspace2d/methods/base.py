"""What every transformer of images shares."""

from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from subspace2d.core.dimensions import Components
from subspace2d.core.state import Stateful

INPUT_KINDS = ("matrix", "vector", "tensor", "color")


class ImageTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Stateful, BaseEstimator):
    """A transformer from stacks of images to flat features."""

    supervised: ClassVar[bool] = False
    input_kind: ClassVar[str] = "matrix"

    n_components: Components
    image_shape_: tuple[int, ...]
    _flat_input: bool

    def max_components(self, shape: tuple[int, ...]) -> int:
        """The largest whole ``n_components`` that samples of this shape allow."""
        return min(shape[:2])

    def check_class_sizes(self, sizes: np.ndarray) -> None:
        """Refuse training classes of these sizes, if the method cannot be fitted on them."""

    def max_rank(self, codes: np.ndarray) -> int | None:
        """The most components that training images of these classes can give, if that binds."""
        return None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = self.input_kind != "color"
        tags.target_tags.required = self.supervised
        return tags
