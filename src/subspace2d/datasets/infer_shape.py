"""How flat images fold up: the shape that was stated, or a square if nothing speaks against it."""

import math
from typing import NamedTuple

import numpy as np

from subspace2d.core.arrays import Array, size_text
from subspace2d.datasets.errors import InputError, announce, option
from subspace2d.datasets.options import ReadOptions
from subspace2d.datasets.variables import Variable

MAX_ASPECT = 4
_SHORTEST_SIDE = 4
_LONGEST_SAMPLED = 2**24
_STANDARD_ERRORS = 4


class _Fold(NamedTuple):
    """A plausible shape, how far its neighbouring lines differ, and whether the pixels show it."""

    roughness: float
    shape: tuple[int, int]
    shown: bool


def by_column(variable: Variable, options: ReadOptions) -> bool:
    """Tell whether flat pixels run column by column."""
    return variable.is_matlab != options.transpose


def choose_folding(
    variable: Variable, array: Array, axes: list[int], options: ReadOptions
) -> tuple[int, tuple[int, ...]]:
    """Give the axis, among ``axes``, that counts a matrix's images, and their shape."""
    stated = options.image_shape
    readings = {}
    for axis in axes:
        length = variable.shape[1 - axis]
        shape = stated or (math.isqrt(length),) * 2
        if math.prod(shape) == length and (stated or length > 1):
            readings[axis] = shape
    order = "column by column" if by_column(variable, options) else "row by row"
    if stated and len(readings) == 1:
        [(axis, shape)] = readings.items()
        folds = _folds(variable, array, axis, options, only=stated)
        _check_order(variable, stated, folds, order)
        return axis, shape

    plausible = {axis: _folds(variable, array, axis, options) for axis in axes}
    if len(set(readings.values())) != 1:
        raise _needs_shape(variable, plausible, stated)
    axis, shape = next(iter(readings.items()))
    rivals = [] if 1 - axis in readings else plausible.get(1 - axis, [])
    rivals = [fold for fold in rivals if min(fold.shape) >= _SHORTEST_SIDE]
    if not stated and not _supports_square(variable, axis, plausible[axis], rivals):
        raise _needs_shape(variable, plausible, stated)
    other = f", not as {_reading(variable, 1 - axis, rivals[0].shape)}" if rivals else ""
    announce(
        f"{variable} is {size_text(variable.shape)}: read as {_reading(variable, axis, shape)}, "
        f"stored {order}{other}; see {option('image_shape')}, {option('sample_axis')} and "
        f"{option('transpose')}"
    )
    return axis, shape


def _supports_square(
    variable: Variable, axis: int, folds: list[_Fold], rivals: list[_Fold]
) -> bool:
    """Tell whether more than its size speaks for a square. ``rivals`` lie along the other axis."""
    shown = [fold.shape for fold in folds if fold.shown]
    square_shown = any(height == width for height, width in shown)
    rival_shown = any(fold.shown for fold in rivals)
    if shown and not square_shown:
        return False
    if axis == 0 and not variable.is_matlab:  # Outside MATLAB, samples are nearly always rows.
        return square_shown or not rival_shown
    return not rivals or (square_shown and not rival_shown)


def _reading(variable: Variable, axis: int, shape: tuple[int, ...]) -> str:
    where = "column" if axis else "row"
    return f"{variable.shape[axis]:,} images of {size_text(shape)}, one in each {where}"


def _folds(
    variable: Variable,
    array: Array,
    axis: int,
    options: ReadOptions,
    only: tuple[int, ...] | None = None,
) -> list[_Fold]:
    """Measure the first images in each plausible shape, or ``only`` one both ways round."""
    length = variable.shape[1 - axis]
    if length > _LONGEST_SAMPLED or (only and (len(only) > 2 or min(only) < _SHORTEST_SIDE)):
        return []
    rows = first_images(variable, array, axis)
    lines = only or [
        line
        for line in range(2, math.isqrt(length * MAX_ASPECT) + 1)
        if length % line == 0 and line < length <= MAX_ASPECT * line**2
    ]
    step = 1 if by_column(variable, options) else -1
    folds = []
    for line in lines:
        roughness, shown = line_evidence(rows, line)
        height, width = (line, length // line)[::step]
        folds.append(_Fold(roughness, (height, width), shown))
    return sorted(folds)


def first_images(variable: Variable, array: Array, axis: int) -> np.ndarray:
    """Give a few of the flat images that ``axis`` counts, as rows."""
    first = slice(max(1, min(64, 2**18 // variable.shape[1 - axis])))
    return np.asarray(array[:, first].T if axis else array[first], np.float64)


def line_evidence(rows: np.ndarray, line: int) -> tuple[float, bool]:
    """Give the mean difference of values ``line`` apart, and whether it is a clear dip.

    At a line's true length the values are neighbours, and one step more or less they are not.
    """
    count = rows.shape[1] - line - 1
    with np.errstate(all="ignore"):  # A NaN or infinity is reported when its image is read.
        before, at, after = (
            np.abs(rows[:, lag : lag + count] - rows[:, :count]).mean(axis=0)
            for lag in (line - 1, line, line + 1)
        )
        clear = all(
            gain.mean() > max(_STANDARD_ERRORS * gain.std() / math.sqrt(count), 0.03 * at.mean())
            for gain in (before - at, after - at)
        )
        return float(at.mean()), clear and line >= _SHORTEST_SIDE


def _check_order(
    variable: Variable, stated: tuple[int, ...], folds: list[_Fold], order: str
) -> None:
    """Warn when the pixels show the stated shape only the other way round."""
    if [fold.shape for fold in folds if fold.shown] == [stated[::-1]] and max(stated) % min(stated):
        announce(
            f"{variable} looks scrambled as {size_text(stated)} images stored {order}; try "
            f"{option('transpose')} or the shape {size_text(stated[::-1])}, and look at them with "
            "'subspace2d inspect'"
        )


def _needs_shape(
    variable: Variable, plausible: dict[int, list[_Fold]], stated: tuple[int, ...] | None
) -> InputError:
    size = size_text(variable.shape)
    problem = (
        f"{size_text(stated)} images do not fit {variable} ({size})"
        if stated
        else f"{variable} is {size}, which leaves the images' shape open"
    )
    every = [fold for folds in plausible.values() for fold in folds]
    best = min(every, key=lambda fold: (not fold.shown, fold.roughness), default=None)
    example = best.shape if best else (1, variable.shape[1 - next(iter(plausible))])
    advice = f"{problem}: give"
    for length in (variable.shape[1 - axis] for axis in plausible):
        if (side := math.isqrt(length // 3)) >= _SHORTEST_SIDE and 3 * side**2 == length:
            advice += (
                f" image_shape={side, side} (--image-shape {side}x{side}) for colour; for grey"
            )
    advice += f", for instance, image_shape={example} (--image-shape {size_text(example)})"
    for axis, folds in plausible.items():
        if folds:
            shapes = ", ".join(size_text(fold.shape) for fold in folds[:12])
            advice += (
                f". Plausible shapes, smoothest first: {shapes} (as {variable.shape[axis]:,} "
                f"images in {'columns' if axis else 'rows'})"
            )
    if len(plausible) > 1:
        advice += f". If the array is one image, its shape is {size}"
    return InputError(advice)
