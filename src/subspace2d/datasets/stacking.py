"""Stacking images that come one at a time: a file each, or a MATLAB cell each."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from subspace2d.core.arrays import size_text
from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.errors import InputError, announce, check_room, option, some
from subspace2d.datasets.file_names import wildcard_for
from subspace2d.datasets.images import ImageSource, Opener, open_file
from subspace2d.datasets.lazy import LazyImages
from subspace2d.datasets.options import ReadOptions
from subspace2d.datasets.pictures import Picture, open_picture, suffix
from subspace2d.datasets.preprocessing import Preprocessing, announce_greying

_SIZES_SURVEYED = 500
_TWELVE_BITS = 4096 / 257


class SizesDiffer(InputError):
    """Images that cannot be stacked as they are. ``usual`` is their commonest size."""

    def __init__(self, message: str, usual: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.usual = usual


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


def _declared_size(path: str, opener: Opener) -> tuple[int, ...]:
    """Give the size in a file's header. Its faults are named when it is decoded."""
    with suppress(Exception), opener(path) as file:
        return open_picture(file, path).size[::-1]
    return ()


def _is_colour(path: str, opener: Opener) -> bool:
    """Tell from a file's header, or its palette, whether it is a colour picture."""
    with suppress(Exception), opener(path) as file:
        image = open_picture(file, path)
        if image.mode == "P":
            return bool(np.ptp(np.reshape(image.getpalette() or [], (-1, 3)), axis=1).any())
        return len(image.getbands()) > 2
    return False


def _read_run(
    files: ImageSource, preprocessing: Preprocessing, first: Picture, start: int, stop: int
) -> np.ndarray:
    """Read a run of files for a lazy stack, whose first file has fixed the shape and type."""
    like, first_path = first.pixels, files.name(0)
    images = np.empty((stop - start, *like.shape), like.dtype)
    for position in range(start, stop):
        image, scaled, *_ = files.read(position, preprocessing)
        path = files.name(position)
        if image.shape != like.shape:
            raise _sizes_differ({like.shape: [first_path], image.shape: [path]})
        if scaled != first.scaled or not np.can_cast(image.dtype, like.dtype):
            raise InputError(
                f"{path} differs in bit depth from {first_path}; files that are streamed "
                "from disk must share one depth"
            )
        images[position - start] = image
    return images


@dataclass
class _Survey:
    """What is noticed of the files as they are read, to be said once at the end."""

    preprocessing: Preprocessing
    sizes: dict[tuple[int, ...], list[str]] = field(default_factory=dict)
    greyed: list[str] = field(default_factory=list)
    masks: set[str] = field(default_factory=set)
    scales: dict[str, str] = field(default_factory=dict)
    """A file for each range of levels that has been seen."""
    deep_peak: float = 0
    """The brightest level in the pictures of more than 8 bits."""

    def add(self, path: str, picture: Picture) -> None:
        """Take note of one file, before it is prepared."""
        self.sizes.setdefault(picture.stored_shape[:2], []).append(path)
        if not picture.scaled and self.preprocessing.greys(picture.pixels.shape):
            self.greyed.append(path)
        if picture.has_few_levels:
            self.masks.add(path)
        if picture.scaled or picture.pixels.max() <= 1:
            self.scales.setdefault("0..255" if picture.scaled else "0..1", path)
        if picture.scaled and picture.pixels.dtype != np.uint8:
            self.deep_peak = max(self.deep_peak, picture.pixels.max())

    def report(self, source: str, paths: list[str]) -> None:
        """Warn of what may be a mistake, and refuse files that are on different scales."""
        if self.greyed:
            announce_greying(self.greyed[0])
        if len(self.masks) > 1 and 0.1 <= len(self.masks) / len(paths) <= 0.8:
            _announce_masks(source, self.masks, set(paths) - self.masks)
        if len(self.scales) > 1:
            raise InputError(
                f"{self.scales['0..1']} holds real values no greater than 1, but "
                f"{self.scales['0..255']} is a picture on 0..255; save them on one scale"
            )
        if 0 < self.deep_peak < _TWELVE_BITS:
            announce(
                f"{source}: the 16-bit files use 12 bits or fewer, so their levels reach only "
                f"{self.deep_peak:.3g} on 0..255; 8-bit copies stretched to white will not match "
                f"them, except with {option('equalize')}"
            )


def read_files(
    source: str,
    paths: list[str],
    labels: np.ndarray | None,
    skipped: dict[str, str],
    options: ReadOptions,
    opener: Opener = open_file,
) -> Dataset:
    """Read images whose paths and labels are known. ``skipped`` is what was left out so far."""
    options.warn_unused(source, "variable", "sample_axis")
    files = ImageSource(paths, paths, opener, options.transpose)
    if options.tensor and any(_is_colour(path, opener) for path in paths):
        options = replace(options, color=True)
    survey = _Survey(options)
    unreadable: dict[str, str] = {}

    def attempt(position: int) -> np.ndarray | None:
        try:
            picture = files.decode(position, options)
        except (InputError, OSError) as error:
            if options.skip_unreadable:
                unreadable[files.name(position)] = "unreadable"
                return None
            if isinstance(error, OSError) or len(files) == 1:
                raise
            raise InputError(
                f"{error}. To go on without it: {option('skip_unreadable')}"
            ) from error
        survey.add(files.name(position), picture)
        return options.prepare(picture.pixels, is_picture=picture.scaled)

    is_on_disk = opener is open_file
    lazy = options.lazy and is_on_disk
    images: np.ndarray | LazyImages
    if not lazy:
        if not options.size:
            check_room(source, (len(paths), *_declared_size(paths[0], opener)), 1)
        images = stack(source, paths, map(attempt, range(len(paths))))
    elif options.skip_unreadable:  # The number of images must be known before any is used.
        for position in range(len(paths)):
            attempt(position)
    elif suffix(paths[0]) == ".npy":
        attempt(0)
    survey.report(source, paths)
    if unreadable:
        if len(unreadable) == len(set(paths)):
            raise InputError(f"{source}: no image can be read ({some(list(unreadable))})")
        announce(f"skipped {len(unreadable):,} unreadable: {some(list(unreadable))}")
        if labels is not None:
            before, labels = labels, labels[[path not in unreadable for path in paths]]
            if lost := np.setdiff1d(before, labels).tolist():
                announce(f"{source}: no image is left of the class {some(lost, 20)}")
        paths = [path for path in paths if path not in unreadable]
        files = replace(files, items=paths, names=paths)
        skipped = skipped | unreadable
    if options.image_shape:
        stored_shape = files.decode(0, options).stored_shape
        check_stored_shape(paths[0], stored_shape, options.image_shape)
    if lazy:
        first = files.read(0, options)
        runs = partial(_read_run, files, options, first)
        images = LazyImages(source, runs, (len(paths), *first.pixels.shape), first.pixels.dtype)
    originals = files if is_on_disk else None
    return Dataset(images, labels, paths, skipped, options.keywords(), survey.sizes, originals)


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
