"""Data sets held in arrays: stacks, flat images, grids of classes and shots, and cell arrays."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from subspace2d.core.arrays import size_text
from subspace2d.datasets.array_files import variables_in
from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.errors import InputError, announce, check_pixels, option, reading
from subspace2d.datasets.images import ImageSource
from subspace2d.datasets.labels import Labels, find_labels
from subspace2d.datasets.layouts import Layout, choose_class_axis, choose_layout, grid_axes
from subspace2d.datasets.lazy import LazyImages
from subspace2d.datasets.options import ReadOptions
from subspace2d.datasets.preprocessing import announce_greying
from subspace2d.datasets.stacking import check_stored_shape, stack
from subspace2d.datasets.variables import DiskArray, StoredArray, Variable, find_images, is_matrix


def read_array_file(path: Path, options: ReadOptions) -> Dataset:
    """Read a .npy, .npz, .mat, HDF5, Zarr or IDX data set."""
    options.warn_unused(path, "exclude", "label_pattern", "skip_unreadable")
    variables = variables_in(path)
    images = find_images(path, variables, options.variable, options.labels)
    if images.kind == "cell":
        return _read_cells(images, variables, options)
    if axes := grid_axes(images, options):
        return _read_grid(images, axes, variables, options)
    counts = set(images.shape)
    if options.image_shape in (images.shape, images.shape[:2]):  # The array is one image.
        counts.add(1)
    return read_stack(images, find_labels(images, variables, counts, options.labels), options)


def _read_grid(
    images: Variable, axes: list[int], variables: list[Variable], options: ReadOptions
) -> Dataset:
    """Read an array such as (pixels, shots, classes), or (classes, shots, height, width)."""
    lengths = [images.shape[axis] for axis in axes]
    n_images = math.prod(lengths)
    labels = find_labels(images, variables, {*lengths, n_images}, options.labels)
    if labels is None or len(labels) != n_images:
        n_names = None if labels is None else len(labels)
        if choose_class_axis(images, axes, n_names, "swap those two axes") != axes[0]:
            axes = axes[::-1]
        if labels is None:
            labels = np.arange(images.shape[axes[0]]) + images.first_index
        labels = labels.repeat(images.shape[axes[1]])
    by_class = np.moveaxis(images.read(), axes, (0, 1))
    samples = by_class.reshape(n_images, *by_class.shape[2:])
    stacked = replace(images, shape=samples.shape, values=samples)
    return read_stack(stacked, labels, replace(options, sample_axis=0))


def _read_run(
    name: str, array: StoredArray, layout: Layout, options: ReadOptions, start: int, stop: int
) -> np.ndarray:
    """Read, check and prepare a run of an array's images."""
    with reading(name, "an array"):
        block = layout.take(array, start, stop)
    if block.dtype.kind == "f" and not np.isfinite(block).all():
        index, row, column = np.unravel_index(np.argmin(np.isfinite(block)), block.shape)[:3]
        raise InputError(
            f"{name}: image {start + index} has a NaN or infinite value at row {row}, "
            f"column {column} (all counted from 0)"
        )
    if options.changes(block.shape[1:]):
        return np.stack([options.prepare(image) for image in block])
    return block


def read_stack(variable: Variable, labels: Labels | None, options: ReadOptions) -> Dataset:
    """Give the images of a numeric array, in memory or, if asked and possible, on disk."""
    array = variable.open()
    if array.dtype.kind not in "buif":
        remedy = "; save their magnitude" if array.dtype.kind == "c" else ""
        raise InputError(f"{variable} holds values of type {array.dtype}, not real numbers{remedy}")
    with reading(variable, "an array"):
        layout = choose_layout(variable, array, None if labels is None else len(labels), options)
    stored = layout.image_shape
    check_pixels(variable, stored)
    if options.greys(stored):
        announce_greying(f"{variable} is {size_text(variable.shape)}")
    n_images = 1 if layout.sample_axis is None else variable.shape[layout.sample_axis]
    shape = (n_images, *options.shape(stored))
    dtype = options.dtype(array.dtype)
    runs = partial(_read_run, str(variable), array, layout, options)
    images = LazyImages(str(variable), runs, shape, dtype, math.prod(stored) * array.dtype.itemsize)
    kept = images if options.lazy and isinstance(array, DiskArray) else images[:]
    return Dataset(kept, labels, None, {}, options.keywords(), {stored[:2]: []})


def _read_cells(variable: Variable, variables: list[Variable], options: ReadOptions) -> Dataset:
    """Read a list of images, a grid with a line for each class, or a stack for each class."""
    cells = variable.read()
    if cells.ndim > 2:
        raise InputError(f"{variable} is a cell array with {cells.ndim} axes; it may have two")
    cells = np.atleast_2d(cells)
    in_stacks = _cells_hold_stacks(cells, options)
    labels = find_labels(variable, variables, {*cells.shape, cells.size} - {1}, options.labels)
    if labels is None and in_stacks and 1 in cells.shape:
        announce(f"{variable}: each cell is read as the stack of one class, samples last")
        labels = np.arange(cells.size) + variable.first_index
    names, images, classes, skipped = [], [], [], {}
    for (row, column), label in _label_cells(variable, cells.shape, labels, options):
        cell = cells[row, column]
        name = f"{variable.name}{{{row + 1},{column + 1}}}"
        if np.size(cell) == 0:
            skipped[name] = "empty cell"
            continue
        if not is_matrix(cell):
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
    if any(options.greys(image.shape) for image in images):
        announce_greying(variable, "; for three images in each cell, give sample_axis=-1")
    source = ImageSource(images, [f"{variable.path}: {name}" for name in names])
    prepared = (source.read(position, options).pixels for position in range(len(source)))
    labels = None if classes[0] is None else np.array(classes)
    sizes: dict[tuple[int, ...], list[str]] = {}
    for name, image in zip(names, images, strict=True):
        sizes.setdefault(image.shape[:2], []).append(name)
    stacked = stack(str(variable), names, prepared)
    return Dataset(stacked, labels, None, skipped, options.keywords(), sizes)


def _cells_hold_stacks(cells: np.ndarray, options: ReadOptions) -> bool:
    """Tell whether the cells' third axis counts images, and is not one of colours or a mode."""
    depths = {np.shape(cell)[2:] for cell in cells.flat}
    if options.tensor or depths == {()}:
        return False
    samples_last = options.sample_axis in (-1, 2) and 1 in cells.shape
    return samples_last or not depths <= {(), (3,)}


def _label_cells(
    variable: Variable, shape: tuple[int, ...], labels: Labels | None, options: ReadOptions
) -> list[tuple[tuple[int, ...], object]]:
    """Pair each cell's position with its label, in the order in which to read them."""
    positions = list(np.ndindex(*shape))
    if 1 in shape:
        return [(at, None if labels is None else labels[n]) for n, at in enumerate(positions)]
    if labels is not None and len(labels) == len(positions):
        raise InputError(
            f"{variable} is a {size_text(shape)} grid of cells with a label for each, in an "
            "unknown order; save both as vectors, with (:)"
        )
    axes = [0, 1] if options.sample_axis is None else [1 - options.sample_axis % 2]
    n_names = None if labels is None else len(labels)
    axis = choose_class_axis(variable, axes, n_names, "give sample_axis=0 (--sample-axis 0)")
    names = np.arange(shape[axis]) + variable.first_index if labels is None else labels
    return [(at, names[at[axis]]) for at in sorted(positions, key=lambda at: at[axis])]
