"""What ``n_components`` means."""

import re
from collections.abc import Mapping
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np

from subspace2d.core.arrays import Array, to_numpy

Dimension: TypeAlias = int | float | None
"""For one side: a number of components, a share of the eigenvalues, or None for all."""

Dimensions: TypeAlias = Mapping[int, Dimension]
"""The dimension of each mode that is to be reduced."""

Components: TypeAlias = Dimension | tuple[Dimension, ...]


def check_dimension(dimension: object) -> Dimension:
    """Check the dimension for one side, and return it as a plain Python value."""
    if dimension is None:
        return None
    if isinstance(dimension, Integral) and not isinstance(dimension, bool) and int(dimension) >= 1:
        return int(dimension)
    if isinstance(dimension, Real) and 0 < float(dimension) < 1:
        return float(dimension)
    raise ValueError(
        "n_components must be a whole number from 1, a share between 0 and 1, or None for all "
        f"(two-dimensional methods also take a pair, left then right); got {dimension!r}."
    )


def per_mode(n_components: object, order: int = 2) -> list[Dimension]:
    """Check ``n_components``, and give the dimension for each mode: for images, left then right."""
    if order > 2 and isinstance(n_components, tuple | list) and len(n_components) != order:
        raise ValueError(
            f"n_components must be one dimension, or one for each of the {order} modes; "
            f"got {n_components!r}."
        )
    if isinstance(n_components, tuple | list) and len(n_components) == order:
        return [check_dimension(dimension) for dimension in n_components]
    return [check_dimension(n_components)] * order


def parse_dimensions(text: str, name: str = "n_components") -> list[int | float]:
    """Read ``1-16``, ``2-30:2`` (in steps of 2), ``1,2,4`` or ``0.9``."""
    dimensions: list[int | float] = []
    number = r"0*([1-9]\d{0,5})"
    for part in filter(None, text.replace(" ", "").split(",")):
        match = re.fullmatch(rf"{number}(?:[-\u2013]{number}(?::{number})?)?", part)
        if match and int(match[1]) <= int(match[2] or match[1]):
            dimensions += range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1))
        elif re.fullmatch(r"0?\.\d+", part):
            dimensions.append(float(part))
        else:
            raise ValueError(
                f"{name} takes dimensions from 1, as 1-16, 2-30:2 or 1,2,4, or shares, as 0.9; "
                f"got '{part}'."
            )
    return list(dict.fromkeys(dimensions))


def require_at_most(dimension: Dimension, limit: int, reason: str) -> None:
    """Refuse more components than exist."""
    if isinstance(dimension, int) and dimension > limit:
        raise ValueError(f"n_components={dimension} is too many: the limit is {limit}, {reason}.")


def resolve(dimension: Dimension, values: Array | None) -> int:
    """How many of these eigenvalues to keep; for a share, the fewest whose sum exceeds it."""
    if not isinstance(dimension, float | None):
        return dimension
    if values is None:
        raise ValueError(f"n_components={dimension} needs eigenvalues, and this solver gives none.")
    if dimension is None:
        return values.shape[0]
    running = np.cumsum(np.maximum(to_numpy(values), 0))
    if running[-1] == 0:
        return 1
    return min(
        int(np.searchsorted(running / running[-1], dimension, side="right")) + 1, len(running)
    )
