"""From whatever holds a picture to images as the recogniser was trained on them."""

import io
import math
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from subspace2d.core.arrays import flatten, size_text, spans
from subspace2d.core.threads import ordered_map
from subspace2d.datasets.errors import reading
from subspace2d.datasets.pictures import Picture, decode, from_pillow
from subspace2d.datasets.preprocessing import Preprocessing
from subspace2d.recognition import detection
from subspace2d.recognition.encoders import Images
from subspace2d.recognition.results import Box
from subspace2d.recognition.views import Indices

Source: TypeAlias = str | os.PathLike[str] | bytes | io.IOBase | Image.Image | NDArray[np.number]
ENCODED = (str, os.PathLike, bytes, bytearray, memoryview, io.IOBase, Image.Image)
Which: TypeAlias = Literal["largest", "large", "all"]
"""The faces of a photograph that are wanted."""
OWN_FUNCTION = "function"
"""What a model file says in place of a user's detector, which it cannot hold."""

_BATCH, _BATCH_PIXELS = 256, 2**23
_OTHER_PROPORTIONS, _OTHER_SIZE = 1.25, 4


class Stack(Protocol):
    """An array of images, in memory or on disk."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, key: slice | Indices, /) -> Images: ...


Sources: TypeAlias = list[Source] | Stack


@dataclass(frozen=True, eq=False)
class Batch:
    """Prepared images. Each has the ``index`` of its source, which may give several, or none."""

    images: Images
    index: Indices
    boxes: list[Box | None]
    sizes: set[tuple[int, ...]]

    @property
    def blank(self) -> NDArray[np.bool_]:
        """Which images are of one colour."""
        return are_blank(self.images)


def are_blank(images: Images) -> NDArray[np.bool_]:
    """Mark the images that are of one colour."""
    return flatten(images == images[:, :1, :1]).all(axis=1)


def count(sources: Sources) -> int:
    """The number of sources."""
    return len(sources) if isinstance(sources, list) else sources.shape[0]


def name_of(sources: Sources, index: int) -> str:
    """What to call a source in a message."""
    if isinstance(sources, list) and isinstance(path := sources[index], str | os.PathLike):
        return os.fspath(path)
    return f"Image {index} (counting from 0)"


def size_range(sizes: Iterable[Sequence[int]]) -> list[list[int]]:
    """Of these sizes, the tallest, the widest, the smallest and the largest."""
    table = np.array([size[:2] for size in sizes])
    keys = (table[:, 1] / table[:, 0], table.prod(axis=1))
    return [table[pick(key)].tolist() for key in keys for pick in (np.argmin, np.argmax)]


def _picture(source: Source, name: str, color: bool, may_reduce: bool) -> Picture:
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        raise ValueError(f"{name} is a folder. Give its files, which load_dataset lists as paths.")
    if isinstance(source, ENCODED):
        with reading(name, "an image"):
            if isinstance(source, Image.Image):
                return from_pillow(source, color=color, may_reduce=may_reduce)
            is_path = isinstance(source, str | os.PathLike)
            with open(os.path.expanduser(name), "rb") if is_path else io.BytesIO(source) as file:  # type: ignore[arg-type]  # noqa: PTH111, PTH123
                return decode(file, name, color=color, size=None, may_reduce=may_reduce)
    if source is None:
        raise ValueError(f"{name} is None, as from a reader that failed.")
    pixels = np.asarray(source)
    if pixels.shape[2:] == (4,) and pixels.dtype == np.uint8:
        return from_pillow(Image.fromarray(pixels), color=color)
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    is_image = pixels.ndim >= 2 and pixels.shape[2:] in ((), (3,)) and pixels.size
    if not is_image or pixels.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} is not a path, bytes, a PIL image, or an array of (height, width) or "
            f"(height, width, 3) numbers; it has the shape {pixels.shape} and type {pixels.dtype}."
        )
    return Picture(pixels, scaled=False)


def _eight_bits(pixels: Images) -> Image.Image:
    if pixels.dtype != np.uint8:
        levels = pixels.astype(float) - pixels.min()
        pixels = (255 * levels / (levels.max() or 1)).round().astype(np.uint8)
    return Image.fromarray(pixels)


@dataclass(frozen=True, eq=False)
class Reader:
    """The stored preprocessing.

    ``shape`` is that of the model's images, with any colour axis, and empty while it is not known.
    ``sizes`` is the `size_range` of the training images before they were resized.
    """

    shape: tuple[int, ...]
    color: bool
    detect: str | detection.Detector | None = None
    preprocessing: dict[str, object] = field(default_factory=dict)
    sizes: list[list[int]] | None = None

    @property
    def resizes(self) -> bool:
        """Whether images of any size are welcome."""
        return bool(self.detect or self.preprocessing.get("size"))

    def spans(self, sources: Sources, total: int) -> list[slice]:
        """Cut so many of these sources into batches of a bounded size."""
        pixels = math.prod(self.shape if isinstance(sources, list) else sources.shape[1:])
        return spans(total, min(_BATCH, _BATCH_PIXELS // max(pixels, 1)))

    def batches(
        self, sources: Sources, n_jobs: int | None, *, which: Which = "largest"
    ) -> Iterator[tuple[slice, Batch]]:
        """Read a bounded number of sources at a time."""
        for span in self.spans(sources, count(sources)):
            yield span, self.read(sources, span, n_jobs, which=which)

    def read(
        self,
        sources: Sources,
        key: slice | Indices,
        n_jobs: int | None,
        *,
        which: Which = "largest",
    ) -> Batch:
        """Read at least one of the sources, in rising order."""
        index = np.arange(key.start, key.stop) if isinstance(key, slice) else key
        if index[-1] - index[0] + 1 == len(index):  # A run is read from disk at once.
            key = slice(int(index[0]), int(index[-1]) + 1)
        if isinstance(sources, list):
            part = [sources[position] for position in index]
        elif sources.shape[1:] == self.shape and not self.preprocessing.get("equalize"):
            images = np.asarray(sources[key])
            if not (finite := flatten(np.isfinite(images)).all(axis=1)).all():
                raise ValueError(f"{name_of(sources, index[~finite][0])} contains NaN or infinity.")
            return Batch(images, index, [None] * len(index), {self.shape[:2]})
        else:
            part = list(np.asarray(sources[key]))

        def crops(place: int) -> tuple[list[tuple[Images, Box | None]], tuple[int, ...]]:
            return self._crops(part[place], name_of(sources, index[place]), which)

        places = range(len(part))
        results = list(ordered_map(crops, places, n_jobs) if len(part) > 1 else map(crops, places))
        pairs = [pair for each, _ in results for pair in each]
        return Batch(
            np.stack([image for image, _ in pairs]) if pairs else np.empty((0, *self.shape)),
            np.repeat(index, [len(each) for each, _ in results]),
            [box for _, box in pairs],
            {size for _, size in results},
        )

    def _crops(
        self, source: Source, name: str, which: Which
    ) -> tuple[list[tuple[Images, Box | None]], tuple[int, ...]]:
        """The prepared images in one source, and its size."""
        picture = _picture(source, name, self.color or callable(self.detect), self.resizes)
        pixels, size = picture.pixels, picture.stored_shape[:2]
        if not picture.scaled and not np.isfinite(pixels).all():
            raise ValueError(f"{name} contains NaN or infinity.")
        if self.detect and size != self.shape[:2]:
            crops = self._faces(_eight_bits(pixels), which)
            scale = size[0] / len(pixels)  # A huge photograph has been reduced.
            return [(self._prepared(crop, True), _scaled(box, scale)) for crop, box in crops], size
        if self.shape and size != self.shape[:2] and not self.resizes:
            raise ValueError(
                f"{name} is {size_text(size)}, but {size_text(self.shape[:2])} is expected (height "
                "x width). If it is cropped alike, resize it "
                f"(--size {size_text(self.shape[:2])}). A model takes any size if it is trained "
                "with size or, for photographs of faces, with detect (--detect face)."
            )
        image = self._prepared(pixels, picture.scaled)
        is_array = not picture.scaled and image.shape == pixels.shape
        if is_array and self.preprocessing.get("equalize") and _is_equalized(pixels, image):
            image = pixels  # A second equalisation would move a few levels.
        return [(image, None)], size

    def _prepared(self, pixels: Images, scaled: bool) -> Images:
        size = self.shape[:2] or self.preprocessing.get("size")
        equalize = bool(self.preprocessing.get("equalize"))
        steps = Preprocessing(size=size and tuple(size), color=self.color, equalize=equalize)  # type: ignore[arg-type]
        return steps(pixels, is_picture=scaled)

    def _faces(self, photograph: Image.Image, which: Which) -> list[tuple[Images, Box]]:
        if self.detect == OWN_FUNCTION:
            raise ValueError(
                "This model was trained with a detector function, which a file cannot hold. Give "
                "it again, with set_params(detect=function), or pass crops of the model's size."
            )
        shape, most = (self.shape[0], self.shape[1]), 1 if which == "largest" else None
        picture = photograph.convert("RGB" if self.color else "L")
        if callable(self.detect):
            boxes = detection.own_boxes(self.detect, photograph)[:most]
            return [(detection.crop_box(picture, box, shape), box) for box in boxes]
        grey = picture.convert("L")
        detected = (
            detection.find_large_faces(grey)
            if which == "large"
            else detection.find_faces(grey, which == "all")
        )[:most]
        return [(detection.crop(picture, face, shape), face.box) for face in detected]

    def warn_of_sizes(self, sizes: Iterable[Sequence[int]]) -> None:
        """Warn if a probe's shape is far from the training images', as resizing hides that."""
        if self.detect or not self.shape:
            return
        tall, wide, small, large = self.sizes or [list(self.shape[:2])] * 4
        least, most = tall[1] / tall[0] / _OTHER_PROPORTIONS, wide[1] / wide[0] * _OTHER_PROPORTIONS
        fewest, largest = np.prod(small) / _OTHER_SIZE**2, np.prod(large) * _OTHER_SIZE**2
        for height, width in sorted(tuple(size[:2]) for size in sizes):
            is_sized = self.sizes is None or fewest <= height * width <= largest
            if (height, width) != self.shape[:2] and not (
                is_sized and least <= width / height <= most
            ):
                warnings.warn(
                    f"An image of {height}x{width} is far in shape from the model's, such as "
                    f"{size_text(large)}, and was resized all the same. Crop it as they were "
                    "or, for photographs of faces, train with detect (--detect face).",
                    stacklevel=4,
                )
                return


def _scaled(box: Box, scale: float) -> Box:
    return Box(*(round(scale * value) for value in box))


def _is_equalized(pixels: Images, equalized: Images) -> bool:
    peak = float(pixels.max())
    return peak > 0 and np.abs(pixels * (255 / peak) - equalized).max() <= 1.5
