"""What every transformer of images shares."""

from typing import ClassVar

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from subspace2d.core.arrays import IntArray
from subspace2d.core.dimensions import Components
from subspace2d.core.state import Stateful

INPUT_KINDS = ("matrix", "vector", "tensor", "color")


class ImageTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Stateful, BaseEstimator):
    """A transformer from stacks of images to flat features.

    `compare` reads what is below before any work, to refuse or limit what cannot be done.
    """

    supervised: ClassVar[bool] = False
    input_kind: ClassVar[str] = "matrix"
    nested: ClassVar[bool] = False

    n_components: Components
    image_shape_: tuple[int, ...]
    _flat_input: bool

    @property
    def is_nested(self) -> bool:
        """True if one fit gives every smaller dimension."""
        return self.nested

    def check_parameters(self) -> None:
        """Raise a ``ValueError`` for a bad parameter. A subclass that adds some extends this."""

    def check_class_sizes(self, sizes: IntArray) -> None:
        """Raise a ``ValueError`` if training classes of these sizes cannot be fitted."""

    def max_components(self, shape: tuple[int, ...]) -> int:
        """The largest whole ``n_components`` that samples of this shape allow."""
        return min(shape[:2])

    def max_rank(self, y: IntArray) -> int | None:
        """The most components that training images can give, or None if only their shape binds.

        ``y`` holds the class of each image, numbered from 0.
        """
        return None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = self.input_kind != "color"
        tags.target_tags.required = self.supervised
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
