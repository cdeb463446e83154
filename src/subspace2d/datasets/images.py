"""The one source of images: paths, bytes, PIL images or arrays, read as they are needed."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from subspace2d.core.arrays import IntArray, is_foreign, to_numpy
from subspace2d.datasets.errors import InputError, reading
from subspace2d.datasets.pictures import Picture, decode, from_pillow
from subspace2d.datasets.preprocessing import Preprocessing

ImageLike: TypeAlias = str | os.PathLike[str] | bytes | io.IOBase | Image.Image | ArrayLike
Opener: TypeAlias = Callable[[str], IO[bytes]]

_PATHS = (str, os.PathLike)
_BYTES = (bytes, bytearray, memoryview)
NOT_ARRAYS = (*_PATHS, *_BYTES, io.IOBase, Image.Image)
"""The types that hold one image in some other form than an array."""


class ImageStack(Protocol):
    """An array of images, in memory or on disk."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, key: slice | IntArray, /) -> NDArray[np.number]: ...


def open_file(path: str) -> IO[bytes]:
    """Open a file on disk. A small one is read at once, as each seek in it is a system call."""
    with io.FileIO(path) as file:
        start = file.read(2**16)
        if not file.read(1):
            return io.BytesIO(start)
    return Path(path).open("rb")


@dataclass(frozen=True, eq=False)
class ImageSource:
    """Images that are read by their position. Several threads may read at once.

    Attributes
    ----------
    items : list or stack
        A list of paths, bytes, PIL images and arrays, in any mixture; or one array of images.
    names : list of str, optional
        What messages call the images. By default a path, or else the position.
    opener : callable
        Opens a path, which may be that of a member of a zip file.
    transpose : bool
        Whether each image's rows and columns are swapped.
    original_sizes : tuple of (height, width)
        For images that have been prepared already, the sizes that they had before.
    """

    items: Sequence[ImageLike] | ImageStack
    names: Sequence[str] | None = None
    opener: Opener = open_file
    transpose: bool = False
    original_sizes: tuple[tuple[int, ...], ...] = ()

    @classmethod
    def of(cls, images: ImageLike | Iterable[ImageLike]) -> Self:
        """Take what a user gives: one file, any iterable of images, or an array of them."""
        if isinstance(images, NOT_ARRAYS):
            images = [images]
        is_column_of_paths = (
            getattr(images, "ndim", 0) == 1 and np.asarray(images).dtype.kind in "OUT"
        )
        if is_column_of_paths or isinstance(images, list | tuple | Iterator):
            return cls([_rereadable(image) for image in images])  # type: ignore[union-attr]
        return cls(to_numpy(images) if is_foreign(images) else images)  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self.items) if isinstance(self.items, Sequence) else self.items.shape[0]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array of images, or () for a list."""
        return tuple(getattr(self.items, "shape", ()))

    def path(self, position: int) -> str | None:
        """Give the name that an image was given, or its path; None if it has neither."""
        if self.names is not None:
            return self.names[position]
        if isinstance(self.items, list) and isinstance(item := self.items[position], _PATHS):
            return os.fspath(item)
        return None

    def name(self, position: int) -> str:
        """Give what a message calls an image."""
        return self.path(position) or f"Image {position} (counting from 0)"

    def select(self, positions: IntArray) -> "ImageSource":
        """Give the images at these rising positions, under their names. A stack's are read now."""
        names = [self.name(position) for position in positions.tolist()]
        if isinstance(self.items, Sequence):
            chosen = [self.items[position] for position in positions]
            return ImageSource(chosen, names, self.opener, self.transpose)
        first, last = int(positions[0]), int(positions[-1])
        is_run = last - first + 1 == len(positions)  # A run is read from disk at once.
        key = slice(first, last + 1) if is_run else positions
        return ImageSource(np.asarray(self.items[key]), names, transpose=self.transpose)

    def decode(
        self, position: int, preprocessing: Preprocessing, *, may_reduce: bool = False
    ) -> Picture:
        """Give one image, upright and checked, with as much done as its decoder does cheaply.

        The largest photographs are read only if they are to be resized, or with ``may_reduce``.
        """
        name, color = self.name(position), preprocessing.color
        may_reduce = may_reduce or preprocessing.size is not None
        if isinstance(self.items, list):
            item = self.items[position]
        else:
            item = self.items[position : position + 1][0]
        if isinstance(item, Image.Image):
            with reading(name, "an image"):
                picture = from_pillow(item, color=color, may_reduce=may_reduce)
        elif isinstance(item, (*_PATHS, *_BYTES)):
            size, tensor = None if self.transpose else preprocessing.size, preprocessing.tensor
            with reading(name, "an image"), self._open(item) as file:
                picture = decode(
                    file, name, color=color, size=size, tensor=tensor, may_reduce=may_reduce
                )
        else:
            picture = _from_array(item, name, preprocessing)
        if not picture.scaled and not np.isfinite(picture.pixels).all():
            raise InputError(f"{name} has a NaN or infinite value")
        return Picture(picture.pixels.swapaxes(0, 1), picture.scaled) if self.transpose else picture

    def read(self, position: int, preprocessing: Preprocessing) -> Picture:
        """Give one image, fully prepared."""
        picture = self.decode(position, preprocessing)
        pixels = preprocessing.prepare(picture.pixels, is_picture=picture.scaled)
        return Picture(pixels, picture.scaled, picture.stored_shape[:2])

    def _open(self, item: str | os.PathLike[str] | bytes | bytearray | memoryview) -> IO[bytes]:
        return self.opener(os.fspath(item)) if isinstance(item, _PATHS) else io.BytesIO(item)


def _rereadable(image: ImageLike) -> ImageLike:
    """Give an image in a form that any thread can read, any number of times."""
    if isinstance(image, io.IOBase):
        return image.read()
    if not isinstance(image, _PATHS):
        return image
    path = os.path.expanduser(image)  # noqa: PTH111 (Path's version raises on '~name')
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Give its files, or what load_dataset makes of it.")
    return path


def _from_array(image: object, name: str, preprocessing: Preprocessing) -> Picture:
    """Take an array as one grey or colour image, or if the preprocessing says so as a tensor."""
    if image is None:
        raise InputError(f"{name} is None, as from a reader that failed.")
    pixels = np.asarray(image)
    if preprocessing.tensor:
        return Picture(pixels, scaled=False)
    if pixels.shape[2:] == (4,) and pixels.dtype == np.uint8:
        return from_pillow(Image.fromarray(pixels), color=preprocessing.color)
    if pixels.shape[2:] == (1,):
        pixels = pixels[..., 0]
    is_image = pixels.ndim >= 2 and pixels.shape[2:] in ((), (3,)) and pixels.size
    if not is_image or pixels.dtype.kind not in "biuf":
        raise InputError(
            f"{name} is not a path, bytes, a PIL image, or an array of (height, width) or "
            f"(height, width, 3) numbers; it has the shape {pixels.shape} and type {pixels.dtype}."
        )
    return Picture(pixels, scaled=False)
