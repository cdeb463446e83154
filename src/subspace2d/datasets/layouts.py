"""How images lie in an array: which axis counts them, and what the others are."""

import math
from dataclasses import dataclass

import numpy as np

from subspace2d.core.arrays import Array, size_text
from subspace2d.datasets.errors import InputError, announce, option
from subspace2d.datasets.infer_shape import (
    MAX_ASPECT,
    by_column,
    choose_folding,
    first_images,
    line_evidence,
)
from subspace2d.datasets.options import ReadOptions
from subspace2d.datasets.variables import Variable

_CHANNELS = (1, 3)


@dataclass(frozen=True)
class Layout:
    """One reading of an array.

    ``axis`` counts the images (None: the array is one image). The other axes are reshaped to
    ``folded``, put in ``order``, and are then (h, w), (h, w, 3) or a tensor's modes.
    """

    axis: int | None
    folded: tuple[int, ...]
    order: tuple[int, ...]

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The shape of one image."""
        return tuple(self.folded[axis] for axis in self.order)

    def take(self, array: np.ndarray, start: int, stop: int) -> np.ndarray:
        """Give these images, as a view where possible."""
        if self.axis is None:
            block = array[...][None][start:stop]
        else:
            block = array[(slice(None),) * self.axis + (slice(start, stop),)]
            block = np.moveaxis(block, self.axis, 0)
        block = block.reshape(len(block), *self.folded)
        return block.transpose(0, *(axis + 1 for axis in self.order))


def choose_layout(
    variable: Variable, array: Array, n_labels: int | None, options: ReadOptions
) -> Layout:
    """Find the reading that fits the shape, the label count and the options."""
    shape = variable.shape
    if len(shape) < 2 or 0 in shape or (len(shape) > 4 and not options.tensor):
        raise InputError(
            f"{variable} has shape {shape}, but images are (n, height, width), "
            f"(n, height, width, 3) or flat (n, pixels); for more axes give {option('tensor')}"
        )
    if options.sample_axis is not None:
        if not -len(shape) <= options.sample_axis < len(shape):
            raise InputError(f"{option('sample_axis')}: {variable} has only {len(shape)} axes")
        axes = [options.sample_axis % len(shape)]
    else:
        axes = [len(shape) - 1, 0] if variable.is_matlab and len(shape) > 2 else [0, len(shape) - 1]
        one = _stacked(None, shape, options)
        could_be_one = (options.tensor or shape[2:] in ((), (3,))) and n_labels in (None, 1)
        if one and could_be_one and _has_stated_shape(one, options):
            return one
    if n_labels is not None:
        axes = [axis for axis in axes if shape[axis] == n_labels]
        if not axes:
            where = "its first or last axis" if options.sample_axis is None else "that axis"
            raise InputError(
                f"{variable} is {size_text(shape)}, and {n_labels:,} labels do not fit {where}; "
                f"see {option('sample_axis')} and {option('labels')}"
            )
    if len(shape) == 2:
        if in_colour := _flat_colour(variable, array, axes, options):
            return in_colour
        axis, sides = choose_folding(variable, array, axes, options)
        step = -1 if by_column(variable, options) else 1
        return Layout(axis, sides[::step], tuple(range(len(sides)))[::step])
    return _stack(variable, axes, n_labels is not None, options)


def _flat_colour(
    variable: Variable, array: Array, axes: list[int], options: ReadOptions
) -> Layout | None:
    """Give the reading of flat images that have three values for each pixel of the stated shape."""
    if not options.image_shape or options.tensor:
        return None
    lengths = [variable.shape[1 - axis] for axis in axes]
    n_pixels = math.prod(options.image_shape)
    if n_pixels in lengths or 3 * n_pixels not in lengths:
        return None
    axis, step = axes[lengths.index(3 * n_pixels)], -1 if by_column(variable, options) else 1
    n_lines, line = options.image_shape[::step]
    rows = first_images(variable, array, axis)
    # A value's neighbour in the next line lies one line on in a plane, and otherwise three.
    in_planes = 0.9 * line_evidence(rows, line)[0] <= line_evidence(rows, 3 * line)[0]
    announce(
        f"{variable} is {size_text(variable.shape)}: read as colour images of "
        f"{size_text(options.image_shape)}, with red, green and blue "
        f"{'in three planes' if in_planes else 'together for each pixel'}, stored "
        f"{'column by column' if step < 0 else 'row by row'}; see {option('transpose')}"
    )
    if in_planes:
        return Layout(axis, (3, n_lines, line), (*(1, 2)[::step], 0))
    return Layout(axis, (n_lines, line, 3), (*(0, 1)[::step], 2))


def _has_stated_shape(layout: Layout, options: ReadOptions) -> bool:
    return layout.image_shape[: None if options.tensor else 2] == options.image_shape


def _stacked(axis: int | None, rest: tuple[int, ...], options: ReadOptions) -> Layout | None:
    order: tuple[int, ...]
    if options.tensor:
        order = tuple(range(len(rest)))
    elif len(rest) == 2 or rest[2:] == (1,):
        rest, order = rest[:2], (0, 1)
    elif rest[2:] == (3,):
        order = (0, 1, 2)
    elif len(rest) == 3 and rest[0] in _CHANNELS:  # Channels first, as in PyTorch.
        rest, order = (rest[1:], (0, 1)) if rest[0] == 1 else (rest, (1, 2, 0))
    else:
        return None
    return Layout(axis, rest, (order[1], order[0], *order[2:]) if options.transpose else order)


def _stack(variable: Variable, axes: list[int], labelled: bool, options: ReadOptions) -> Layout:
    shape = variable.shape
    readings = [_stacked(a, shape[:a] + shape[a + 1 :], options) for a in axes]
    layouts = [layout for layout in readings if layout]
    if not layouts:
        raise InputError(
            f"{variable} is {size_text(shape)}: four axes need one of 1 or 3 channels; "
            f"to keep every axis as a mode, give {option('tensor')}"
        )
    if options.image_shape:
        stored = layouts[0].image_shape[: None if options.tensor else 2]
        layouts = [each for each in layouts if _has_stated_shape(each, options)]
        if not layouts:
            raise InputError(
                f"{variable} holds images of {size_text(stored)}, not "
                f"{size_text(options.image_shape)}: "
                f"{option('image_shape')} describes flat data; to resize, use {option('size')}"
            )
    if len(layouts) == 1:
        only = layouts[0]
        usual = len(shape) - 1 if variable.is_matlab else 0
        in_colour = len(shape) == 4 and not options.tensor
        settled = options.sample_axis is not None or options.image_shape or in_colour
        if only.axis != usual and not settled:  # A miscount of labels would look just like this.
            announce(f"{_reading(variable, only)}, since only that fits the number of labels")
        return only
    habit, other = layouts
    square = [each.image_shape[0] == each.image_shape[1] for each in layouts]
    if variable.is_matlab:
        # 2000x32x32 is not 32 images, whoever saved it.
        chosen = other if square == [False, True] and not labelled else habit
        doubtful = True
    else:
        chosen = habit
        doubtful = not labelled and shape[-1] > MAX_ASPECT * max(shape[:-1]) and square[1]
    is_thin = max(chosen.image_shape) > MAX_ASPECT**2 * min(chosen.image_shape)
    if is_thin and len(shape) == 3 and not (labelled or options.image_shape or options.tensor):
        announce(
            f"{_reading(variable, chosen)}; if its axes are pixels, shots and classes, give the "
            f"images' shape as {option('image_shape')}"
        )
    if doubtful:
        alternative = (other if chosen is habit else habit).axis
        announce(
            f"{_reading(variable, chosen)}{', as is usual in MATLAB' if chosen.axis else ''}; "
            f"otherwise give sample_axis={alternative} (--sample-axis {alternative})"
        )
    elif shape[2:] == (3,) and not (labelled or options.tensor):
        announce(
            f"{_reading(variable, chosen)}; if it is one colour image, give "
            f"image_shape={shape[:2]} (--image-shape {size_text(shape[:2])})"
        )
    return chosen


def _reading(variable: Variable, layout: Layout) -> str:
    return (
        f"{variable} is {size_text(variable.shape)}: read as {variable.shape[layout.axis or 0]:,} "
        f"images of {size_text(layout.image_shape)}, samples {'last' if layout.axis else 'first'}"
    )
