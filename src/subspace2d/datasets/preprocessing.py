"""What is done to each image: colour, then size, then histogram, then length."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from PIL import Image

from subspace2d.core.arrays import FloatArray, namespace
from subspace2d.datasets.errors import announce, option

_LUMA = (0.299, 0.587, 0.114)  # The shares of red, green and blue: ITU-R BT.601, as in Pillow.
_Images = TypeVar("_Images")


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    """What is done to each image of a data set, and so to each probe of a model trained on it.

    The fields are the arguments of `load_dataset` that have the same names.
    """

    size: tuple[int, ...] | None = None
    color: bool = False
    equalize: bool = False
    unit_length: bool = False
    tensor: bool = False

    def keywords(self) -> dict[str, object]:
        """Give the arguments with which ``load_dataset`` prepares other images in the same way."""
        size = list(self.size) if self.size else None
        keywords: dict[str, object] = {"size": size, "color": self.color, "equalize": self.equalize}
        if self.unit_length:
            keywords["unit_length"] = True
        if self.tensor:
            keywords["tensor"] = True
        return keywords

    def shape(self, stored: tuple[int, ...]) -> tuple[int, ...]:
        """Give the shape that an image has once prepared."""
        size = self.size or stored[:2]
        if self.tensor and len(stored) > 2:
            return size + stored[2:]
        return (*size, 3) if self.color else size

    def dtype(self, stored: np.dtype) -> np.dtype:
        """Give the type that an image has once prepared."""
        if self.unit_length:
            return np.dtype(np.float64)
        return np.dtype(np.uint8) if self.equalize else working_type(stored)

    def greys(self, stored: tuple[int, ...]) -> bool:
        """Tell whether an image of this shape is turned to grey."""
        return len(stored) == 3 and not (self.color or self.tensor)

    def changes(self, stored: tuple[int, ...]) -> bool:
        """Tell whether an image of this shape needs more than a cast."""
        return self.equalize or self.unit_length or self.shape(stored) != stored

    def prepare(self, image: np.ndarray, *, is_picture: bool = False) -> np.ndarray:
        """Prepare one image or tensor.

        Bicubic resizing overshoots at edges. So a picture, like any 8-bit image, is kept within
        0..255, and an array of unknown scale within the least and greatest values of each plane.
        """
        if image.dtype == np.uint8 and not self.changes(image.shape):
            return image
        image = image.astype(working_type(image.dtype), copy=False)
        if self.greys(image.shape):
            if image.dtype == np.uint8:  # Pillow rounds as it does for a colour file.
                image = np.asarray(Image.fromarray(image).convert("L"))
            else:
                image = to_grey(image).astype(image.dtype)
        if self.size and image.shape[:2] != self.size:
            resized = _resize(image, self.size)
            if image.dtype == np.uint8:
                image = resized
            elif is_picture:
                image = resized.clip(0, 255)
            else:
                image = resized.clip(image.min(axis=(0, 1)), image.max(axis=(0, 1)))
        if self.equalize:
            image = _equalize(image)
        if self.color and image.ndim == 2:
            image = np.repeat(image[..., None], 3, axis=2)
        return to_unit_length(image[None])[0] if self.unit_length else image


def announce_greying(name: object, alternative: str = "") -> None:
    """Say that an array, which unlike a picture does not declare colour, is taken to have it."""
    announce(
        f"{name}: the axis of length 3 is read as red, green and blue, and turned to grey; keep "
        f"the colours with {option('color')}, or every axis as it is with {option('tensor')}"
        f"{alternative}"
    )


def working_type(stored: np.dtype) -> np.dtype:
    """Keep 8-bit data as it is; give the rest the smallest float that holds its values."""
    if stored in (np.uint8, np.bool_):
        return np.dtype(np.uint8)
    return np.dtype(np.float32 if np.can_cast(stored, np.float32) else np.float64)


def to_grey(images: _Images) -> _Images:
    """Merge the last axis of red, green and blue, in float64 and in the same array library."""
    xp = namespace(images)
    red, green, blue = (xp.astype(plane, xp.float64) for plane in xp.unstack(images, axis=-1))
    return _LUMA[0] * red + _LUMA[1] * green + _LUMA[2] * blue


def to_unit_peak(images: np.ndarray) -> FloatArray:
    """Scale each image of a stack so that its largest size is 1. A black one stays black."""
    values = np.asarray(images, dtype=np.float64)
    peaks = np.abs(values).max(axis=tuple(range(1, values.ndim)), keepdims=True)
    return values / np.where(peaks > 0, peaks, 1)


def to_unit_length(images: np.ndarray) -> FloatArray:
    """Scale each image of a stack so that its squares sum to 1. A black one stays black."""
    values = to_unit_peak(images)  # No square then overflows or vanishes.
    lengths = np.linalg.vector_norm(values, axis=tuple(range(1, values.ndim)), keepdims=True)
    return values / np.where(lengths > 0, lengths, 1)


def _resize(image: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    if image.ndim > 2:
        return np.stack([_resize(plane, size) for plane in np.moveaxis(image, -1, 0)], axis=-1)
    picture = Image.fromarray(image if image.dtype == np.uint8 else image.astype(np.float32))
    return np.asarray(picture.resize((size[1], size[0]), Image.Resampling.BICUBIC), image.dtype)


def _equalize(image: np.ndarray) -> np.ndarray:
    """Send each level to its share of the pixels above the darkest level, on 0..255.

    Pillow's version takes only 8-bit images, and does nothing to those under 256 pixels.
    """
    if image.dtype == np.uint8:
        levels = image - image.min()
    else:
        levels = np.unique(image, return_inverse=True)[1].reshape(image.shape)
    counts = np.bincount(levels.ravel())
    above = counts.cumsum() - counts[0]
    return np.rint(above * 255 / max(above[-1], 1)).astype(np.uint8)[levels]
