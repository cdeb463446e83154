"""The rule for how images lie in an array: which axis counts them, and what the others are.

Each step keeps the readings that fit, and a choice made in the last two is announced.

1. The options: ``sample_axis``, ``image_shape`` and ``tensor``.
2. The number of labels.
3. For flat images without ``image_shape``, a square, unless the pixels speak against it.
4. Habit: samples come last in MATLAB's stacks, and first elsewhere.

If no reading is left, or a flat image's shape is still open, the error names the option to give.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from subspace2d.core.arrays import FloatArray, size_text
from subspace2d.datasets.errors import InputError, announce, option
from subspace2d.datasets.infer_shape import (
    MAX_ASPECT,
    MIN_SIDE,
    ShapeEvidence,
    colours_in_planes,
    plausible_lines,
    weigh_shapes,
)
from subspace2d.datasets.options import ReadOptions
from subspace2d.datasets.variables import StoredArray, Variable

_MAX_PIXELS_WEIGHED = 2**24


@dataclass(frozen=True)
class Layout:
    """One reading of an array.

    ``sample_axis`` counts the images (None: the array is one image). The other axes are reshaped
    to ``stored_shape``, put in ``order``, and are then (h, w), (h, w, 3) or a tensor's modes.
    """

    sample_axis: int | None
    stored_shape: tuple[int, ...]
    order: tuple[int, ...]

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The shape of one image."""
        return tuple(self.stored_shape[axis] for axis in self.order)

    @property
    def is_square(self) -> bool:
        """Whether an image is as high as it is wide."""
        return self.image_shape[0] == self.image_shape[1]

    def take(self, array: StoredArray, start: int, stop: int) -> np.ndarray:
        """Give these images, as a view where possible."""
        if self.sample_axis is None:
            block = array[...][None][start:stop]
        else:
            block = array[(slice(None),) * self.sample_axis + (slice(start, stop),)]
            block = np.moveaxis(block, self.sample_axis, 0)
        block = block.reshape(len(block), *self.stored_shape)
        return block.transpose(0, *(axis + 1 for axis in self.order))


def choose_layout(
    variable: Variable, array: StoredArray, n_labels: int | None, options: ReadOptions
) -> Layout:
    """Give the reading of an array of images, by the rule above."""
    shape = variable.shape
    if len(shape) < 2 or 0 in shape or (len(shape) > 4 and not options.tensor):
        raise InputError(
            f"{variable} has shape {shape}, but images are (n, height, width), "
            f"(n, height, width, 3) or flat (n, pixels); for more axes give {option('tensor')}"
        )
    could_be_one_image = options.tensor or shape[2:] in ((), (3,))
    if could_be_one_image and options.sample_axis is None and n_labels in (None, 1):
        one_image = _as_stack(None, shape, options)
        if one_image and _sides(one_image, options) == options.image_shape:
            return one_image
    axes = _sample_axes(variable, n_labels, options)
    if len(shape) > 2:
        return _stack_layout(variable, axes, n_labels is not None, options)
    flat = _FlatImages(variable, array, by_column=variable.is_matlab != options.transpose)
    if options.image_shape:
        return _stated_flat_layout(flat, axes, options.image_shape, options.tensor)
    return _square_flat_layout(flat, axes)


def _sample_axes(variable: Variable, n_labels: int | None, options: ReadOptions) -> list[int]:
    """Give the axes that could count the images, the usual one first."""
    shape = variable.shape
    if options.sample_axis is None:
        last = len(shape) - 1
        axes = [last, 0] if variable.is_matlab and len(shape) > 2 else [0, last]
    elif -len(shape) <= options.sample_axis < len(shape):
        axes = [options.sample_axis % len(shape)]
    else:
        raise InputError(f"{option('sample_axis')}: {variable} has only {len(shape)} axes")
    axes = [axis for axis in axes if n_labels in (None, shape[axis])]
    if not axes:
        where = "its first or last axis" if options.sample_axis is None else "that axis"
        raise InputError(
            f"{variable} is {size_text(shape)}, and {n_labels:,} labels do not fit {where}; "
            f"see {option('sample_axis')} and {option('labels')}"
        )
    return axes


def _announce_reading(variable: Variable, reading: str) -> None:
    announce(f"{variable} is {size_text(variable.shape)}: read as {reading}")


def _give_shape(shape: tuple[int, ...]) -> str:
    return f"image_shape={shape} (--image-shape {size_text(shape)})"


# Stacks


def _stack_layout(
    variable: Variable, axes: list[int], labelled: bool, options: ReadOptions
) -> Layout:
    shape = variable.shape
    readings = (_as_stack(axis, shape[:axis] + shape[axis + 1 :], options) for axis in axes)
    layouts = [layout for layout in readings if layout]
    if not layouts:
        raise InputError(
            f"{variable} is {size_text(shape)}: four axes need one of 1 or 3 channels; "
            f"to keep every axis as a mode, give {option('tensor')}"
        )
    if options.image_shape:
        stored = _sides(layouts[0], options)
        layouts = [layout for layout in layouts if _sides(layout, options) == options.image_shape]
        if not layouts:
            raise InputError(
                f"{variable} holds images of {size_text(stored)}, not "
                f"{size_text(options.image_shape)}: "
                f"{option('image_shape')} describes flat data; to resize, use {option('size')}"
            )
    if variable.is_matlab and not labelled:  # 2000x32x32 is not 32 images, whoever saved it.
        layouts.sort(key=lambda layout: not layout.is_square)

    chosen = layouts[0]
    doubts = _doubts_about_stack(variable, layouts, labelled, options)
    if doubts:
        where = "last" if chosen.sample_axis else "first"
        if chosen.sample_axis and variable.is_matlab:
            where += ", as is usual in MATLAB"
        images = f"{shape[chosen.sample_axis or 0]:,} images of {size_text(chosen.image_shape)}"
        _announce_reading(variable, "; ".join([f"{images}, samples {where}", *doubts]))
    return chosen


def _as_stack(
    sample_axis: int | None, rest: tuple[int, ...], options: ReadOptions
) -> Layout | None:
    """Read the other axes as a tensor, or as an image with 1 or 3 channels, if they fit."""
    order: tuple[int, ...]
    if options.tensor or len(rest) == 2 or rest[2] == 3:
        order = tuple(range(len(rest)))
    elif rest[2] == 1:
        rest, order = rest[:2], (0, 1)
    elif rest[0] == 1:  # Channels first, as in PyTorch.
        rest, order = rest[1:], (0, 1)
    elif rest[0] == 3:
        order = (1, 2, 0)
    else:
        return None
    if options.transpose:
        order = (order[1], order[0], *order[2:])
    return Layout(sample_axis, rest, order)


def _sides(layout: Layout, options: ReadOptions) -> tuple[int, ...]:
    """Give the sides that ``image_shape`` states: all of a tensor's, and two of an image's."""
    return layout.image_shape if options.tensor else layout.image_shape[:2]


def _doubts_about_stack(
    variable: Variable, layouts: list[Layout], labelled: bool, options: ReadOptions
) -> list[str]:
    """Say what else a stack could be than the first of ``layouts``, and which option reads that."""
    shape, chosen = variable.shape, layouts[0]
    if len(layouts) == 1:
        is_usual = chosen.sample_axis == (len(shape) - 1 if variable.is_matlab else 0)
        by_channels = len(shape) == 4 and not options.tensor
        if is_usual or by_channels or options.sample_axis is not None or options.image_shape:
            return []
        return ["only that fits the number of labels"]  # A miscount would look just like this.

    other, doubts = layouts[1], []
    many_squares_last = other.is_square and shape[-1] > MAX_ASPECT * max(shape[:-1])
    if variable.is_matlab or (many_squares_last and not labelled):
        axis = other.sample_axis
        doubts.append(f"otherwise give sample_axis={axis} (--sample-axis {axis})")
    if len(shape) == 3 and not (labelled or options.tensor):
        is_thin = max(chosen.image_shape) > MAX_ASPECT**2 * min(chosen.image_shape)
        if is_thin and not options.image_shape:
            doubts.append(
                "if its axes are pixels, shots and classes, give the images' shape as "
                + option("image_shape")
            )
        if shape[2] == 3:
            doubts.append(f"if it is one colour image, give {_give_shape(shape[:2])}")
    return doubts


# Flat images


@dataclass(frozen=True)
class _FlatImages:
    """A matrix with an image in each row or each column. Every ``axis`` here is a sample axis."""

    variable: Variable
    array: StoredArray
    by_column: bool

    @property
    def pixel_order(self) -> str:
        return "column by column" if self.by_column else "row by row"

    def length(self, axis: int) -> int:
        """Give the number of values in one image."""
        return self.variable.shape[1 - axis]

    def first_images(self, axis: int) -> FloatArray:
        """Give a few of the images, as rows."""
        first = slice(max(1, min(64, 2**18 // self.length(axis))))
        return np.asarray(self.array[:, first].T if axis else self.array[first], np.float64)

    def weigh(self, axis: int, lines: Sequence[int] | None = None) -> list[ShapeEvidence]:
        """Weigh the shapes that have lines of these lengths, or else every plausible one."""
        if self.length(axis) > _MAX_PIXELS_WEIGHED:
            return []
        lines = lines or plausible_lines(self.length(axis))
        return weigh_shapes(self.first_images(axis), lines, self.by_column)

    def layout(self, axis: int, shape: tuple[int, ...]) -> Layout:
        """Give the reading as grey images, or as tensors, of this shape."""
        step = -1 if self.by_column else 1
        return Layout(axis, shape[::step], tuple(range(len(shape)))[::step])

    def describe(self, axis: int, shape: tuple[int, ...]) -> str:
        where = "column" if axis else "row"
        return f"{self.variable.shape[axis]:,} images of {size_text(shape)}, one in each {where}"

    def announce(self, reading: str) -> None:
        _announce_reading(
            self.variable,
            f"{reading}; the pixels run {self.pixel_order}. See {option('image_shape')}, "
            f"{option('sample_axis')} and {option('transpose')}",
        )


def _stated_flat_layout(
    flat: _FlatImages, axes: list[int], shape: tuple[int, ...], tensor: bool
) -> Layout:
    """Read flat images that have one value, or else three, for each pixel of ``shape``."""
    grey = [axis for axis in axes if flat.length(axis) == math.prod(shape)]
    if len(grey) > 1:
        flat.announce(flat.describe(grey[0], shape))
    elif grey:
        _check_pixel_order(flat, grey[0], shape)
    if grey:
        return flat.layout(grey[0], shape)

    colour = [axis for axis in axes if flat.length(axis) == 3 * math.prod(shape)]
    if tensor or not colour:
        raise _needs_shape(flat, axes, f"{size_text(shape)} images do not fit")
    plane = flat.layout(colour[0], shape)
    reading = f"colour images of {size_text(shape)}, with red, green and blue"
    if colours_in_planes(flat.first_images(colour[0]), plane.stored_shape[1]):
        flat.announce(f"{reading} in three planes")
        return Layout(colour[0], (3, *plane.stored_shape), (*(n + 1 for n in plane.order), 0))
    flat.announce(f"{reading} together for each pixel")
    return Layout(colour[0], (*plane.stored_shape, 3), (*plane.order, 2))


def _check_pixel_order(flat: _FlatImages, axis: int, shape: tuple[int, ...]) -> None:
    """Warn when the pixels show the stated shape only the other way round."""
    if len(shape) > 2 or min(shape) < MIN_SIDE or max(shape) % min(shape) == 0:
        return
    shown = [each.shape for each in flat.weigh(axis, shape) if each.shown]
    if shown == [shape[::-1]]:
        announce(
            f"{flat.variable} looks scrambled as {size_text(shape)} images stored "
            f"{flat.pixel_order}; try {option('transpose')} or the shape {size_text(shape[::-1])}, "
            "and look at them with 'subspace2d inspect'"
        )


def _square_flat_layout(flat: _FlatImages, axes: list[int]) -> Layout:
    """Read flat images as squares, if more than their size speaks for that."""
    problem = "leaves the images' shape open"
    sides = {axis: math.isqrt(flat.length(axis)) for axis in axes}
    squares = {axis: side for axis, side in sides.items() if 1 < side**2 == flat.length(axis)}
    if len(set(squares.values())) != 1:
        raise _needs_shape(flat, axes, problem)
    axis = min(squares)
    square = (squares[axis], squares[axis])

    # A rival is a shape that the images could have if the other axis counted them.
    rivals = flat.weigh(1 - axis) if len(squares) < len(axes) else []
    rivals = [rival for rival in rivals if min(rival.shape) >= MIN_SIDE]
    rival_shown = any(rival.shown for rival in rivals)
    shown = [each.shape for each in flat.weigh(axis) if each.shown]
    if shown and square not in shown:
        is_settled = False
    elif axis == 0 and not flat.variable.is_matlab:  # Samples are then nearly always rows.
        is_settled = square in shown or not rival_shown
    else:
        is_settled = not rivals or (square in shown and not rival_shown)
    if not is_settled:
        raise _needs_shape(flat, axes, problem)

    reading = flat.describe(axis, square)
    if rivals:
        reading += f", not as {flat.describe(1 - axis, rivals[0].shape)}"
    flat.announce(reading)
    return flat.layout(axis, square)


def _needs_shape(flat: _FlatImages, axes: list[int], problem: str) -> InputError:
    """Give the error that asks for ``image_shape``, and lists its plausible values.

    ``problem`` continues "X is 130x2400, which".
    """
    plausible = {axis: flat.weigh(axis) for axis in axes}
    every = [each for evidence in plausible.values() for each in evidence]
    best = min(every, key=lambda each: (not each.shown, each.roughness), default=None)
    advice = f"{flat.variable} is {size_text(flat.variable.shape)}, which {problem}: give"
    for axis in axes:
        side = math.isqrt(flat.length(axis) // 3)
        if side >= MIN_SIDE and 3 * side**2 == flat.length(axis):
            advice += f" {_give_shape((side, side))} for colour; for grey"
    advice += f", for instance, {_give_shape(best.shape if best else (1, flat.length(axes[0])))}"
    for axis, evidence in plausible.items():
        if evidence:
            shapes = ", ".join(size_text(each.shape) for each in evidence[:12])
            advice += (
                f". Plausible shapes, smoothest first: {shapes} (as {flat.variable.shape[axis]:,} "
                f"images in {'columns' if axis else 'rows'})"
            )
    if len(axes) > 1:
        advice += f". If the array is one image, its shape is {size_text(flat.variable.shape)}"
    return InputError(advice)


# Grids, with an axis of classes and one of the shots of each class


def grid_axes(variable: Variable, options: ReadOptions) -> list[int]:
    """Give the two axes that images of the stated shape leave over, the outer first, or none."""
    shape, stated = variable.shape, options.image_shape
    if not stated or options.tensor or options.sample_axis is not None or len(shape) < 3:
        return []
    forms = [stated, (math.prod(stated),)]
    channels = {1, 3} if len(shape) == 4 else {1}
    if shape[:-2] in forms and channels.isdisjoint(shape[-2:]):
        return [len(shape) - 1, len(shape) - 2]
    if shape[2:] in forms and channels.isdisjoint(shape[:2]):
        return [0, 1]
    return []


def choose_class_axis(variable: Variable, axes: list[int], n_names: int | None, remedy: str) -> int:
    """Give the one of a grid's axes that has a name for each class, or else the first."""
    fitting = [axis for axis in axes if n_names in (None, variable.shape[axis])]
    if not fitting:
        raise InputError(f"{variable}: the class names do not fit this {option('sample_axis')}")
    if len(fitting) > 1:
        n_classes, n_shots = (variable.shape[axis] for axis in fitting)
        _announce_reading(
            variable,
            f"{n_classes:,} classes of {n_shots:,} images each; if it is the other way round, "
            + remedy,
        )
    return fitting[0]
