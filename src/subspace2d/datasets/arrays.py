"""Data sets held in arrays: choosing the variable, and reading stacks and cell arrays."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from subspace2d.core.arrays import Array, size_text
from subspace2d.datasets.array_files import variables_in
from subspace2d.datasets.dataset import Dataset, SizeCount, Sizes, tally
from subspace2d.datasets.errors import (
    InputError,
    announce,
    check_pixels,
    option,
    reading,
    warn_unused,
)
from subspace2d.datasets.images import ImageSource
from subspace2d.datasets.labels import describe, find_labels, is_named_as_labels, is_vector
from subspace2d.datasets.layouts import Layout, choose_layout
from subspace2d.datasets.lazy import LazyImages
from subspace2d.datasets.options import ReadOptions
from subspace2d.datasets.preprocessing import Preprocessing, announce_greying
from subspace2d.datasets.stacking import check_stored_shape, stack
from subspace2d.datasets.variables import Variable

_IMAGES_NAME = re.compile(r"(.*/)?(x|fea|data?|images?|imgs?|faces)", re.IGNORECASE)


def read_container(path: Path, options: ReadOptions) -> Dataset:
    """Read a .npy, .npz, .mat, HDF5, Zarr or IDX data set."""
    warn_unused(options, path, "exclude", "label_pattern", "skip_unreadable")
    variables = variables_in(path)
    images = _choose_images(path, variables, options)
    if images.kind == "cell":
        return _read_cells(images, variables, options)
    if class_axes := _class_and_shot_axes(images, options):
        return _read_by_class(images, class_axes, variables, options)
    counts = {
        *images.shape,
        *([1] if options.image_shape in (images.shape, images.shape[:2]) else []),
    }
    labels = find_labels(images, variables, counts, options.labels)
    return read_stack(images, labels, options)


def _class_and_shot_axes(images: Variable, options: ReadOptions) -> tuple[int, int] | None:
    """Give the two axes that the stated images leave over, the outer first, if there are two."""
    shape, stated = images.shape, options.image_shape
    if not stated or options.tensor or options.sample_axis is not None or len(shape) < 3:
        return None
    forms = [stated, (math.prod(stated),)]
    channels = (1, 3) if len(shape) == 4 else (1,)
    if shape[:-2] in forms and not set(shape[-2:]).intersection(channels):
        return len(shape) - 1, len(shape) - 2
    if shape[2:] in forms and not set(shape[:2]).intersection(channels):
        return 0, 1
    return None


def _read_by_class(
    images: Variable, axes: tuple[int, int], variables: list[Variable], options: ReadOptions
) -> Dataset:
    """Read an array such as (pixels, shots, classes), or (classes, shots, height, width)."""
    n_classes, n_shots = (images.shape[axis] for axis in axes)
    counts = {n_classes, n_shots, n_classes * n_shots}
    labels = find_labels(images, variables, counts, options.labels)
    if labels is not None and len(labels) == n_shots != n_classes:
        axes, n_classes, n_shots = axes[::-1], n_shots, n_classes
    if labels is None:
        labels = np.arange(n_classes) + images.is_matlab
        announce(
            f"{images} is {size_text(images.shape)}: read as {n_classes:,} classes of {n_shots:,} "
            "images each; if it is the other way round, swap those two axes"
        )
    if len(labels) == n_classes:
        labels = labels.repeat(n_shots)
    ordered = np.moveaxis(images.read(), axes, (0, 1))
    samples = ordered.reshape(len(labels), *ordered.shape[2:])
    stacked = replace(images, shape=samples.shape, fetch=lambda: samples, on_disk=False)
    return read_stack(stacked, labels, replace(options, sample_axis=0))


def _choose_images(path: Path, variables: list[Variable], options: ReadOptions) -> Variable:
    if options.variable:
        for variable in variables:
            if variable.name == options.variable:
                return variable
        raise InputError(f"{path} has no '{options.variable}'; it holds {describe(variables)}")
    if len(variables) == 1 and variables[0].kind in ("numbers", "pickle"):
        return variables[0]
    others = [v for v in variables if not is_named_as_labels(v) and v.name != options.labels]
    candidates = [v for v in others if _could_be_images(v)] or [
        v for v in variables if _could_be_images(v) or _IMAGES_NAME.fullmatch(v.name)
    ]
    if not candidates:
        raise InputError(f"{path} holds no array of images, only {describe(variables)}")
    if len(candidates) == 1:
        return candidates[0]
    largest = max(candidates, key=lambda variable: math.prod(variable.shape))
    usual = [variable for variable in candidates if _IMAGES_NAME.fullmatch(variable.name)]
    if usual != [largest]:
        raise InputError(
            f"{path}: the images could be {describe(candidates)}; choose with {option('variable')}"
        )
    announce(f"took {largest} as the images; {option('variable')} chooses otherwise")
    return largest


def _could_be_images(variable: Variable) -> bool:
    if variable.kind == "cell":
        return any(map(_is_matrix, variable.read().flat))
    return variable.kind == "numbers" and math.prod(variable.shape) > 1 and not is_vector(variable)


def _is_matrix(cell: object) -> bool:
    if not isinstance(cell, np.ndarray) or cell.dtype.kind not in "buif":
        return False
    return cell.ndim >= 2 and min(cell.shape[:2]) > 1


@dataclass(frozen=True)
class _ArrayRuns:
    """Read, check and prepare runs of images from an array."""

    name: str
    array: Array
    layout: Layout
    preprocessing: Preprocessing

    def __call__(self, start: int, stop: int) -> np.ndarray:
        with reading(self.name, "an array"):
            block = self.layout.take(self.array, start, stop)
        if block.dtype.kind == "f" and not (finite := np.isfinite(block)).all():
            index, row, column = np.unravel_index(np.argmin(finite), block.shape)[:3]
            raise InputError(
                f"{self.name}: image {start + index} has a NaN or infinite value at row {row}, "
                f"column {column} (all counted from 0)"
            )
        if self.preprocessing.changes(block.shape[1:]):
            return np.stack([self.preprocessing(image) for image in block])
        return block


def read_stack(variable: Variable, labels: np.ndarray | None, options: ReadOptions) -> Dataset:
    """Give the images of a numeric array, in memory or, if asked and possible, on disk."""
    array = variable.open()
    if array.dtype.kind not in "buif":
        remedy = "; save their magnitude" if array.dtype.kind == "c" else ""
        raise InputError(f"{variable} holds values of type {array.dtype}, not real numbers{remedy}")
    with reading(variable, "an array"):
        layout = choose_layout(variable, array, None if labels is None else len(labels), options)
    stored = layout.image_shape
    check_pixels(variable, stored)
    preprocessing = Preprocessing.of(options)
    if preprocessing.greys(stored):
        announce_greying(f"{variable} is {size_text(variable.shape)}")
    count = 1 if layout.axis is None else variable.shape[layout.axis]
    shape, dtype = (count, *preprocessing.shape(stored)), preprocessing.dtype(array.dtype)
    sizes = {stored[:2]: SizeCount(count, [])}
    runs = _ArrayRuns(str(variable), array, layout, preprocessing)
    images = LazyImages(str(variable), runs, shape, dtype, math.prod(stored) * array.dtype.itemsize)
    lazy = options.lazy and variable.on_disk
    return Dataset(images if lazy else images[:], labels, None, {}, preprocessing.keywords(), sizes)


def _read_cells(variable: Variable, variables: list[Variable], options: ReadOptions) -> Dataset:
    """Read a list of images, a grid with a line for each class, or a stack for each class."""
    cells = variable.read()
    if cells.ndim > 2:
        raise InputError(f"{variable} is a cell array with {cells.ndim} axes; it may have two")
    cells = np.atleast_2d(cells)
    depths = {np.shape(cell)[2:] for cell in cells.flat}
    samples_last = options.sample_axis in (-1, 2) and 1 in cells.shape and depths != {()}
    in_stacks = not options.tensor and (samples_last or not depths <= {(), (3,)})
    labels = find_labels(variable, variables, {*cells.shape, cells.size} - {1}, options.labels)
    grid = _label_grid(variable, cells.shape, labels, in_stacks, options)
    names, images, classes, skipped = [], [], [], {}
    for (row, column), label in grid:
        cell, name = cells[row, column], f"{variable.name}{{{row + 1},{column + 1}}}"
        if np.size(cell) == 0:
            skipped[name] = "empty cell"
            continue
        if not _is_matrix(cell):
            raise InputError(f"{variable.path}: {name} is not a real matrix")
        if cell.ndim > 3 and not options.tensor:
            raise InputError(
                f"{variable.path}: {name} is {size_text(cell.shape)}; to read each cell as one "
                f"sample, give {option('tensor')}"
            )
        check_pixels(name, cell.shape[:2] if in_stacks else cell.shape)
        pages = np.moveaxis(np.atleast_3d(cell), 2, 0) if in_stacks else [cell]
        for number, page in enumerate(pages, start=1):
            names.append(f"{name}(:,:,{number})" if in_stacks else name)
            images.append(page.swapaxes(0, 1) if options.transpose else page)
            classes.append(label)
    if not images:
        raise InputError(f"{variable} holds no images")
    if options.image_shape:
        check_stored_shape(names[0], images[0].shape, options.image_shape)
    preprocessing = Preprocessing.of(options)
    if any(preprocessing.greys(image.shape) for image in images):
        announce_greying(variable, "; for three images in each cell, give sample_axis=-1")
    source = ImageSource(images, [f"{variable.path}: {name}" for name in names])
    prepared = (source.read(position, preprocessing).pixels for position in range(len(source)))
    labels = None if classes[0] is None else np.array(classes)
    sizes: Sizes = {}
    for name, image in zip(names, images, strict=True):
        tally(sizes, image.shape[:2], name)
    stacked = stack(str(variable), names, prepared)
    return Dataset(stacked, labels, None, skipped, preprocessing.keywords(), sizes)


def _label_grid(
    variable: Variable,
    shape: tuple[int, ...],
    labels: np.ndarray | None,
    in_stacks: bool,
    options: ReadOptions,
) -> list[tuple[tuple[int, ...], object]]:
    """Pair each cell's position with its label, in the order in which to read them."""
    positions = list(np.ndindex(*shape))
    if 1 in shape:
        if labels is None and in_stacks:
            announce(f"{variable}: each cell is read as the stack of one class, samples last")
            labels = np.arange(1, len(positions) + 1)
        return [(at, None if labels is None else labels[n]) for n, at in enumerate(positions)]
    if labels is not None and len(labels) == len(positions):
        raise InputError(
            f"{variable} is a {size_text(shape)} grid of cells with a label for each, in an "
            "unknown order; save both as vectors, with (:)"
        )
    axes = [0, 1] if options.sample_axis is None else [1 - options.sample_axis % 2]
    axes = [axis for axis in axes if labels is None or shape[axis] == len(labels)]
    if not axes:
        raise InputError(f"{variable}: the class names do not fit this {option('sample_axis')}")
    if len(axes) > 1:
        announce(
            f"{variable}: each of its {shape[0]} rows is read as a class; if the columns are the "
            "classes, give sample_axis=0 (--sample-axis 0)"
        )
    axis = axes[0]
    names = np.arange(1, shape[axis] + 1) if labels is None else labels
    return [(at, names[at[axis]]) for at in sorted(positions, key=lambda at: at[axis])]
