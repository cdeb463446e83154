"""From images to crops of the model's shape: the detector, if there is one, then preprocessing."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import IntArray, flatten, size_text, spans
from subspace2d.core.threads import ordered_map
from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.errors import option
from subspace2d.datasets.images import NOT_ARRAYS, ImageLike, ImageSource
from subspace2d.datasets.preprocessing import Preprocessing, to_unit_peak
from subspace2d.recognition.detection import Detector, Which, cut_out_faces
from subspace2d.recognition.encoders import Images
from subspace2d.recognition.results import Box

ImagesLike: TypeAlias = Dataset | ImageLike | Iterable[ImageLike]
"""What a recogniser's methods take as their images."""

_BATCH, _BATCH_PIXELS = 256, 2**23
_OTHER_PROPORTIONS, _OTHER_SIZE = 1.25, 4


@dataclass(frozen=True, eq=False)
class Batch:
    """Crops, each with the position of its image in the source, and its box in that image."""

    images: Images
    index: IntArray
    boxes: list[Box | None]
    faceless: list[int]
    """The positions of the images that gave no crop."""
    sizes: set[tuple[int, ...]]
    """The sizes that the images had at first."""


class _Crops(NamedTuple):
    """The crops of one image, and its size."""

    images: list[Images]
    boxes: list[Box | None]
    size: tuple[int, ...]


def are_blank(images: Images) -> NDArray[np.bool_]:
    """Mark the images that are of one colour."""
    return flatten(images == images[:, :1, :1]).all(axis=1)


def size_range(sizes: Iterable[Sequence[int]]) -> list[list[int]]:
    """Of these sizes, the tallest, the widest, the smallest and the largest."""
    table = np.array([size[:2] for size in sizes])
    keys = (table[:, 1] / table[:, 0], table.prod(axis=1))
    return [table[pick(key)].tolist() for key in keys for pick in (np.argmin, np.argmax)]


@dataclass(frozen=True, eq=False)
class Cropper:
    """Turns images into what a model was trained on.

    Attributes
    ----------
    shape : tuple of int
        That of the crops, with any colour axis. Empty until a fit without a size has seen an image.
    color : bool
    detect : "face", callable or None
    keywords : dict
        The preprocessing, as arguments of `load_dataset`. Empty if none was asked for.
    sizes : list or None
        The `size_range` of the training images before they were resized.
    """

    shape: tuple[int, ...]
    color: bool
    detect: str | Detector | None = None
    keywords: dict[str, object] = field(default_factory=dict)
    sizes: list[list[int]] | None = None

    @cached_property
    def preprocessing(self) -> Preprocessing:
        """What is done to each image, or to each face that is cut out of it."""
        resizes = bool(self.detect or self.keywords.get("size"))
        return Preprocessing(
            size=self.shape[:2] if resizes else None,
            color=self.color,
            equalize=bool(self.keywords.get("equalize")),
            unit_length=bool(self.keywords.get("unit_length")),
        )

    def source(self, X: ImagesLike) -> ImageSource:
        """Open what a user gives. A data set's photographs are searched for faces unprepared."""
        if isinstance(X, Dataset):
            source = X._image_source(whole=bool(self.detect))
            if not self.detect:
                self._check_preprocessing(X, source)
            return source
        source = ImageSource.of(X)
        if self._is_one_image(source.shape):
            raise ValueError(
                f"X is one {size_text(source.shape)} image, but a list is expected. Pass [X]."
            )
        return source

    def _check_preprocessing(self, data: Dataset, source: ImageSource) -> None:
        """Refuse a data set that has lost what the model needs."""
        if data.preprocessing.get("equalize") and self.keywords.get("equalize") is False:
            raise ValueError("The model was trained without --equalize, so its probes must be too.")
        is_known_unscaled = self.keywords and not self.preprocessing.unit_length
        if data.preprocessing.get("unit_length") and is_known_unscaled:
            raise ValueError(
                "The model was trained without --unit-length, so its probes must be too."
            )
        if self.color and len(source.shape) == 3:
            raise ValueError(f"This method takes colour images. Read them with {option('color')}.")
        if data.preprocessing.get("size") and source.shape[1:3] != self.shape[:2]:
            raise ValueError(
                f"The images were resized to {size_text(source.shape[1:3])}, but the model takes "
                f"{size_text(self.shape[:2])} (height x width). Give that as {option('size')}."
            )

    def _is_one_image(self, shape: tuple[int, ...]) -> bool:
        """Whether resizing would silently take the rows of one image for several images."""
        if len(shape) == 2:
            return bool(self.detect) and shape[1] != math.prod(self.shape)
        is_colour = shape[2:] in ((3,), (4,)) and shape[1:] != self.shape and min(shape[:2]) > 4
        return is_colour and self.preprocessing.size is not None

    def converts(self, source: ImageSource) -> bool:
        """Whether these images are to be decoded, resized or recoloured; else they are an array."""
        resizes = self.preprocessing.size is not None
        if isinstance(source.items, list):
            if any(item is None or isinstance(item, NOT_ARRAYS) for item in source.items):
                return True
            n_axes = np.ndim(source.items[0]) if source.items else 0
            return n_axes > 2 or (n_axes == 2 and resizes)
        channels = source.shape[3:]
        recolours = channels in ((1,), (4,)) or (channels == (3,) and not self.color)
        return recolours or (resizes and len(source.shape) in (3, 4))

    def split(self, source: ImageSource, positions: IntArray) -> list[IntArray]:
        """Cut these positions into batches of a bounded size."""
        pixels = max(math.prod(source.shape[1:] or self.shape), 1)
        step = min(_BATCH, _BATCH_PIXELS // pixels)
        return [positions[span] for span in spans(len(positions), step)]

    def read(
        self, source: ImageSource, positions: IntArray, n_jobs: int | None, which: Which = "largest"
    ) -> Batch:
        """Give the crops of the images at one or more rising positions."""
        part = source.select(positions)
        if isinstance(part.items, np.ndarray) and self._are_crops(part.items):
            sizes = set(source.original_sizes) or {self.shape[:2]}
            return Batch(part.items, positions, [None] * len(part), [], sizes)
        crop, places = partial(self._crops, part, which), range(len(part))
        found = list(ordered_map(crop, places, n_jobs)) if len(part) > 1 else [crop(0)]
        images = [image for crops in found for image in crops.images]
        n_crops = np.array([len(crops.images) for crops in found])
        return Batch(
            np.stack(images) if images else np.empty((0, *self.shape)),
            np.repeat(positions, n_crops),
            [box for crops in found for box in crops.boxes],
            positions[n_crops == 0].tolist(),
            set(source.original_sizes) or {crops.size for crops in found},
        )

    def _are_crops(self, images: Images) -> bool:
        """Whether a stack can be used as it is, without a look at each image."""
        if images.shape[1:] != self.shape or self.preprocessing.changes(self.shape):
            return False
        return images.dtype.kind in "biuf" and bool(np.isfinite(images).all())

    def _crops(self, source: ImageSource, which: Which, position: int) -> _Crops:
        if self.detect:
            whole = Preprocessing(color=self.color or callable(self.detect))
            picture = source.decode(position, whole, may_reduce=True)
        else:
            picture = source.decode(position, self.preprocessing)
        pixels, size = picture.pixels, picture.stored_shape[:2]
        if self.detect and size != self.shape[:2]:
            faces = cut_out_faces(pixels, self.detect, self.shape, which)
            scale = size[0] / len(pixels)  # A huge photograph has been reduced.
            return _Crops(
                [self.preprocessing.prepare(face, is_picture=True) for face, _ in faces],
                [Box(*(round(scale * value) for value in box)) for _, box in faces],
                size,
            )
        if size != self.shape[:2] and self.preprocessing.size is None:
            expected = size_text(self.shape[:2])
            raise ValueError(
                f"{source.name(position)} is {size_text(size)}, but {expected} is expected (height "
                f"x width). If it is cropped alike, resize it (--size {expected}). A model takes "
                "any size if it is trained with size or, for photographs of faces, with detect "
                "(--detect face)."
            )
        image = self.preprocessing.prepare(pixels, is_picture=picture.scaled)
        if self.preprocessing.equalize and not picture.scaled and _is_equalized(pixels, image):
            # A second equalisation would move a few levels.
            image = replace(self.preprocessing, equalize=False).prepare(pixels)
        return _Crops([image], [None], size)

    def warn_of_sizes(self, sizes: Iterable[tuple[int, ...]]) -> None:
        """Warn if a probe's shape is far from the training images', as resizing hides that."""
        if self.detect:
            return
        tall, wide, small, large = self.sizes or [list(self.shape[:2])] * 4
        narrowest = tall[1] / tall[0] / _OTHER_PROPORTIONS
        widest = wide[1] / wide[0] * _OTHER_PROPORTIONS
        fewest, most = math.prod(small) / _OTHER_SIZE**2, math.prod(large) * _OTHER_SIZE**2
        for height, width in sorted(set(sizes) - {self.shape[:2]}):
            has_usual_size = self.sizes is None or fewest <= height * width <= most
            if not (has_usual_size and narrowest <= width / height <= widest):
                warnings.warn(
                    f"An image of {height}x{width} is far in shape from the model's, such as "
                    f"{size_text(large)}, and was resized all the same. Crop it as they were "
                    "or, for photographs of faces, train with detect (--detect face).",
                    stacklevel=4,
                )
                return


def _is_equalized(pixels: Images, equalized: Images) -> bool:
    """Whether equalising has changed no more than the gain."""
    if pixels.shape != equalized.shape or pixels.max() <= 0:
        return False
    gaps = to_unit_peak(pixels[None]) - to_unit_peak(equalized[None])
    return bool(np.abs(gaps).max() <= 1.5 / 255)
