"""Stacking images that come one at a time: a file each, or a MATLAB cell each."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np

from subspace2d.core.arrays import size_text
from subspace2d.datasets.dataset import Dataset, Sizes, tally
from subspace2d.datasets.errors import (
    InputError,
    announce,
    check_room,
    option,
    reading,
    some,
    warn_unused,
)
from subspace2d.datasets.file_names import wildcard_for
from subspace2d.datasets.lazy import LazyImages
from subspace2d.datasets.options import ReadOptions
from subspace2d.datasets.pictures import Picture, decode, open_picture, suffix
from subspace2d.datasets.preprocessing import Preparation, announce_greying

Opener = Callable[[str], IO[bytes]]

_SIZES_SURVEYED = 500
_TWELVE_BITS = 4096 / 257


class SizesDiffer(InputError):
    """Images that cannot be stacked as they are. ``usual`` is their commonest size."""

    def __init__(self, message: str, usual: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.usual = usual


def open_file(path: str) -> IO[bytes]:
    """Open a file on disk. A small one is read at once, as each seek in it is a system call."""
    with io.FileIO(path) as file:
        start = file.read(2**16)
        if not file.read(1):
            return io.BytesIO(start)
    return Path(path).open("rb")


def prepare(picture: Picture, name: str, preparation: Preparation) -> np.ndarray:
    """Check one image's values, and prepare it."""
    if picture.resized_from and not preparation.equalize:  # Pillow has done the rest.
        return picture.pixels
    if not picture.scaled and not np.isfinite(picture.pixels).all():
        raise InputError(f"{name} has a NaN or infinite value")
    return preparation(picture.pixels, is_picture=picture.scaled)


def stack(source: str, names: Sequence[str], images: Iterable[np.ndarray | None]) -> np.ndarray:
    """Copy prepared images into one array as they come, leaving out each ``None``."""
    result = np.empty(0)
    sizes: dict[tuple[int, ...], list[str]] = defaultdict(list)
    count, surveyed = 0, 0.0
    for name, image in zip(names, images, strict=True):
        if image is None:
            continue
        sizes[image.shape].append(name)
        if len(sizes) > 1:  # Go on a little, to tell the odd ones from the rest.
            surveyed += image.size / 2**20 + 1
            if surveyed > _SIZES_SURVEYED:
                break
            continue
        if not count or not np.can_cast(image.dtype, result.dtype):
            check_room(source, (len(names), *image.shape), image.itemsize)
            wider = np.empty((len(names), *image.shape), image.dtype)
            if count:
                wider[:count] = result[:count]
            result = wider
        result[count] = image
        count += 1
    if len(sizes) > 1:
        raise _sizes_differ(sizes)
    return result[:count]


def _sizes_differ(sizes: dict[tuple[int, ...], list[str]]) -> InputError:
    if len({shape[2:] for shape in sizes}) > 1:
        examples = [f"{names[0]} is {size_text(shape)}" for shape, names in sizes.items()]
        return InputError(f"the samples differ beyond their first two modes: {some(examples)}")
    sizes = {shape[:2]: names for shape, names in sizes.items()}
    (usual, most), *odd = sorted(sizes.items(), key=lambda item: -len(item[1]))
    others = [f"{name} is {size_text(size)}" for size, names in odd for name in names]
    example = most[0] if len(most) == 1 else f"{most[0]}, like {len(most) - 1:,} more,"
    return SizesDiffer(
        f"the images differ in size (height x width): {example} is {size_text(usual)}, but "
        f"{some(others)}. Resize them all with size={usual} (--size {size_text(usual)}), or leave "
        f"files out with {option('exclude')}",
        usual,
    )


@dataclass(frozen=True)
class _Reader:
    opener: Opener
    preparation: Preparation
    transpose: bool

    def declared_size(self, path: str) -> tuple[int, ...]:
        """Give the size in a file's header. Its faults are left for ``picture`` to name."""
        with suppress(Exception), self.opener(path) as file:
            return open_picture(file, path).size[::-1]
        return ()

    def is_colour(self, path: str) -> bool:
        """Tell from a file's header, or its palette, whether it is a colour picture."""
        with suppress(Exception), self.opener(path) as file:
            image = open_picture(file, path)
            if image.mode == "P":
                return bool(np.ptp(np.reshape(image.getpalette() or [], (-1, 3)), axis=1).any())
            return len(image.getbands()) > 2
        return False

    def picture(self, path: str) -> Picture:
        size = None if self.transpose else self.preparation.size
        color, tensor = self.preparation.color, self.preparation.tensor
        shrinks = bool(self.preparation.size)
        with reading(path, "an image"), self.opener(path) as file:
            picture = decode(file, path, color=color, size=size, tensor=tensor, may_reduce=shrinks)
        if self.transpose:
            return Picture(picture.pixels.swapaxes(0, 1), picture.scaled)
        return picture

    def __call__(self, path: str) -> Picture:
        picture = self.picture(path)
        return Picture(prepare(picture, path, self.preparation), picture.scaled)


@dataclass(frozen=True)
class _FileRuns:
    """Read runs of files for a lazy stack, whose first file has fixed the shape and type."""

    read: _Reader
    paths: list[str]
    first: Picture

    def __call__(self, start: int, stop: int) -> np.ndarray:
        like = self.first.pixels
        images = np.empty((stop - start, *like.shape), like.dtype)
        for position, path in enumerate(self.paths[start:stop]):
            image, scaled, *_ = self.read(path)
            if image.shape != like.shape:
                raise _sizes_differ({like.shape: self.paths[:1], image.shape: [path]})
            if scaled != self.first.scaled or not np.can_cast(image.dtype, like.dtype):
                raise InputError(
                    f"{path} differs in bit depth from {self.paths[0]}; files that are streamed "
                    "from disk must share one depth"
                )
            images[position] = image
        return images


def read_files(
    source: str,
    paths: list[str],
    labels: np.ndarray | None,
    skipped: dict[str, str],
    options: ReadOptions,
    opener: Opener = open_file,
) -> Dataset:
    """Read images whose paths and labels are known. ``skipped`` is what was left out so far."""
    warn_unused(options, source, "variable", "sample_axis")
    read = _Reader(opener, Preparation(options), options.transpose)
    if options.tensor and any(map(read.is_colour, paths)):
        read = replace(read, preparation=Preparation(replace(options, color=True)))
    sizes: Sizes = {}
    unreadable: dict[str, str] = {}
    scales: dict[str, str] = {}
    deep_peaks: list[float] = []
    greyed: list[str] = []
    masks: set[str] = set()

    def attempt(path: str) -> np.ndarray | None:
        try:
            picture = read.picture(path)
            image = prepare(picture, path, read.preparation)
        except (InputError, OSError) as error:
            if options.skip_unreadable:
                unreadable[path] = "unreadable"
                return None
            if isinstance(error, OSError) or len(paths) == 1:
                raise
            raise InputError(
                f"{error}. To go on without it: {option('skip_unreadable')}"
            ) from error
        if not picture.scaled and read.preparation.greys(picture.pixels.shape):
            greyed.append(path)
        if picture.has_few_levels:
            masks.add(path)
        tally(sizes, picture.stored_shape[:2], path)
        if picture.scaled or picture.pixels.max() <= 1:
            scales.setdefault("0..255" if picture.scaled else "0..1", path)
        if picture.scaled and picture.pixels.dtype != np.uint8:
            deep_peaks.append(picture.pixels.max())
        return image

    lazy = options.lazy and opener is open_file
    images: np.ndarray | LazyImages
    if not lazy:
        if not options.size:
            check_room(source, (len(paths), *read.declared_size(paths[0])), 1)
        images = stack(source, paths, map(attempt, paths))
    elif options.skip_unreadable:  # The count of images must be known before any is used.
        for path in paths:
            attempt(path)
    elif suffix(paths[0]) == ".npy":
        attempt(paths[0])
    if greyed:
        announce_greying(greyed[0])
    if len(masks) > 1 and 0.1 <= len(masks) / len(paths) <= 0.8:
        _announce_masks(source, masks, set(paths) - masks)
    if len(scales) > 1:
        raise InputError(
            f"{scales['0..1']} holds real values no greater than 1, but {scales['0..255']} is a "
            "picture on 0..255; save them on one scale"
        )
    if 0 < max(deep_peaks, default=0) < _TWELVE_BITS:
        announce(
            f"{source}: the 16-bit files use 12 bits or fewer, so their levels reach only "
            f"{max(deep_peaks):.3g} on 0..255; 8-bit copies stretched to white will not match "
            f"them, except with {option('equalize')}"
        )
    if unreadable:
        if len(unreadable) == len(set(paths)):
            raise InputError(f"{source}: no image can be read ({some(list(unreadable))})")
        announce(f"skipped {len(unreadable):,} unreadable: {some(list(unreadable))}")
        if labels is not None:
            before, labels = labels, labels[[path not in unreadable for path in paths]]
            if lost := np.setdiff1d(before, labels).tolist():
                announce(f"{source}: no image is left of the class {some(lost, 20)}")
        paths = [path for path in paths if path not in unreadable]
        skipped = skipped | unreadable
    if options.image_shape:
        check_stored_shape(paths[0], read.picture(paths[0]).stored_shape, options.image_shape)
    if lazy:
        first = read(paths[0])
        shape = (len(paths), *first.pixels.shape)
        images = LazyImages(source, _FileRuns(read, paths, first), shape, first.pixels.dtype)
    return Dataset(images, labels, paths, skipped, read.preparation.keywords(), sizes)


def _announce_masks(source: str, masks: set[str], others: set[str]) -> None:
    """Say that some images look like masks of the others, and which wildcard tells them apart."""
    wildcard = wildcard_for(masks, others)
    announce(
        f"{source}: {len(masks):,} of the images, such as {min(masks)}, have only a few levels. "
        f"They are read as samples; if they are masks, leave them out with {option('exclude')}"
        + (f" '{wildcard}'" if wildcard else "")
    )


def check_stored_shape(name: str, stored: tuple[int, ...], stated: tuple[int, ...]) -> None:
    """Refuse an ``image_shape`` that contradicts images which have a shape of their own."""
    stored = stored[: len(stated)]
    if stored != stated:
        raise InputError(
            f"{name} is {size_text(stored)}, not {size_text(stated)}: {option('image_shape')} "
            f"describes flat data; to resize, use {option('size')}"
        )
