"""What the pixels of flat images show of their shape.

A flat image is its lines, end to end. So values that lie one line apart are neighbours, and
differ less than values that lie one step nearer or further.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from subspace2d.core.arrays import FloatArray

MAX_ASPECT = 4
MIN_SIDE = 4
_STANDARD_ERRORS = 4


class ShapeEvidence(NamedTuple):
    """How far neighbouring lines differ in one shape, and whether that clearly shows it right."""

    roughness: float
    shape: tuple[int, int]
    shown: bool


def plausible_lines(n_pixels: int) -> list[int]:
    """Give each length of a line that divides the pixels into an image of ordinary proportions."""
    return [
        line
        for line in range(2, math.isqrt(n_pixels * MAX_ASPECT) + 1)
        if n_pixels % line == 0 and line < n_pixels <= MAX_ASPECT * line**2
    ]


def weigh_shapes(images: FloatArray, lines: Sequence[int], by_column: bool) -> list[ShapeEvidence]:
    """Weigh the shape that each length of a line gives to flat ``images``, the smoothest first."""
    evidence = []
    for line in lines:
        n_lines = images.shape[1] // line
        shape = (line, n_lines) if by_column else (n_lines, line)
        roughness, shown = _roughness(images, line)
        evidence.append(ShapeEvidence(roughness, shape, shown))
    return sorted(evidence)


def colours_in_planes(images: FloatArray, line: int) -> bool:
    """Tell whether flat colour images lie in three planes, or with each pixel's colours together.

    A value's neighbour in the next line lies one line on in a plane, and otherwise three.
    """
    return 0.9 * _roughness(images, line)[0] <= _roughness(images, 3 * line)[0]


def _roughness(images: FloatArray, line: int) -> tuple[float, bool]:
    """Give the mean difference of values ``line`` apart, and whether it is a clear dip."""
    n_pairs = images.shape[1] - line - 1
    with np.errstate(all="ignore"):  # A NaN or infinity is reported when its image is read.
        nearer, at_line, further = (
            np.abs(images[:, lag : lag + n_pairs] - images[:, :n_pairs]).mean(axis=0)
            for lag in (line - 1, line, line + 1)
        )
        roughness = float(at_line.mean())
        is_dip = all(
            rise.mean() > max(_STANDARD_ERRORS * rise.std() / math.sqrt(n_pairs), 0.03 * roughness)
            for rise in (nearer - at_line, further - at_line)
        )
    return roughness, is_dip and line >= MIN_SIDE
