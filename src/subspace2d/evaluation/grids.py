"""The dimensions at which each method is measured."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TypeAlias

import numpy as np

from subspace2d.classifiers.ensemble import RandomSubspace2D
from subspace2d.core.arrays import size_text
from subspace2d.core.dimensions import check_dimension, parse_dimensions
from subspace2d.evaluation.default_grids import DefaultGrid
from subspace2d.evaluation.estimators import Method, require_listed
from subspace2d.methods.base import ImageTransformer

MOST_DIMENSIONS = 10_000
OTHERS = "*"

_Listed: TypeAlias = int | float | str | Iterable[int | float] | None
DimensionsArgument: TypeAlias = _Listed | Mapping[str, _Listed]
"""The ``n_components`` argument."""


class DimensionWarning(UserWarning):
    """A grid of dimensions does not suit a method."""


@dataclass(frozen=True)
class DimensionGrid:
    """The columns of a result, and what each method does in them."""

    columns: list[int | float]
    dimensions: dict[str, list[int | float | None]]
    """The dimension that a method uses in each column; None where it is not measured."""
    limits: dict[str, int | None] = field(default_factory=dict, compare=False)
    """The largest dimension that the data allow each method. A stored result has none."""
    defaults: dict[str, DefaultGrid] = field(default_factory=dict, compare=False)
    """The methods whose grid the run may extend. A stored result has none."""

    def only(self, name: str, dimensions: Sequence[int]) -> "DimensionGrid":
        """The grid of one method at these dimensions."""
        return replace(self, columns=list(dimensions), dimensions={name: list(dimensions)})

    def extended(self, other: "DimensionGrid", unswept: Iterable[str]) -> "DimensionGrid":
        """With the columns of another grid too. A method that runs as it is fills them all."""
        columns = sorted({*self.columns, *other.columns})
        dimensions = {}
        for name in self.dimensions:
            used = dict(zip(self.columns, self.dimensions[name], strict=True))
            used |= zip(other.columns, other.dimensions.get(name, ()), strict=False)
            dimensions[name] = [used.get(column) for column in columns]
        dimensions |= {name: [*columns] for name in unswept}
        return replace(self, columns=columns, dimensions=dimensions)

    def including(self, dimension: int | float, unswept: Iterable[str]) -> "DimensionGrid":
        """With a column in which every method has this dimension, or as many as the data allow."""
        if dimension in self.columns:
            column = self.columns.index(dimension)
            if all(used[column] is not None for used in self.dimensions.values()):
                return self
        used: dict[str, list[int | float | None]] = {
            name: [min(dimension, limit or dimension)] for name, limit in self.limits.items()
        }
        return self.extended(DimensionGrid([dimension], used), unswept)

    def rising(self, method: Method) -> list[int | float | None]:
        """The distinct dimensions of a method. One that runs as it is has just None."""
        if method.dimension_parameter is None:
            return [None]
        return [
            *sorted(
                {dimension for dimension in self.dimensions[method.name] if dimension is not None}
            )
        ]

    def spread(self, method: Method, values: np.ndarray, fill: float, axis: int = -1) -> np.ndarray:
        """Values for the `rising` dimensions, along ``axis``, as values for the columns."""
        dimensions, rising = self.dimensions[method.name], self.rising(method)
        places = [rising.index(dimension) if dimension in rising else 0 for dimension in dimensions]
        spread = values.take(places, axis=axis)
        np.moveaxis(spread, axis, 0)[[dimension is None for dimension in dimensions]] = fill
        return spread


def shape_limit(method: Method, shape: tuple[int, ...]) -> int | None:
    """The largest dimension that samples of this shape allow, if the method says."""
    has_limit = isinstance(method.estimator, ImageTransformer | RandomSubspace2D)
    if method.dimension_parameter != "n_components" or not has_limit:
        return None
    is_colour = method.takes_grey or getattr(method.estimator, "input_kind", None) == "color"
    copies = (method.copy(0, setting) for setting in method.settings)
    return min(copy.max_components(shape[:2] if is_colour else shape) for copy in copies)


def data_limit(estimator: object, codes: np.ndarray) -> int | None:
    """The largest dimension that training images of these classes allow, if the method says."""
    limit = estimator.max_rank(codes) if isinstance(estimator, ImageTransformer) else None
    return None if limit is None else max(limit, 1)


def read_dimensions(listed: _Listed) -> list[int | float]:
    """Check one list of dimensions or shares."""
    if isinstance(listed, str):
        listed = parse_dimensions(listed)
    given = list(islice(listed, MOST_DIMENSIONS + 1)) if isinstance(listed, Iterable) else [listed]
    if len(given) > MOST_DIMENSIONS:
        raise ValueError(f"At most {MOST_DIMENSIONS:,} dimensions can be compared.")
    for dimension in given:
        if dimension is None or isinstance(dimension, tuple | list | np.ndarray):
            raise ValueError(
                f"List dimensions or shares; set {dimension!r} as 'name:n_components=...'."
            )
    dimensions = [dimension for dimension in map(check_dimension, given) if dimension is not None]
    if not dimensions or len(set(dimensions)) < len(dimensions):
        raise ValueError("n_components must list at least one dimension, and each dimension once.")
    return dimensions


def make_grid(
    n_components: DimensionsArgument,
    methods: Sequence[Method],
    shape: tuple[int, ...],
    training_codes: Iterable[np.ndarray] = (),
    *,
    separate: bool = False,
) -> DimensionGrid:
    """Read ``n_components``.

    A method for which it lists nothing gets its own default grid if the grids are ``separate``.
    Otherwise such methods share 1 to 16, or as far as all go. A dimension that the shape does not
    allow a method is dropped for that method. One that the classes of some training set do not
    allow is lowered to what they do.
    """
    asked = _listed_grids(n_components, methods)
    trainings = [np.unique(codes, return_inverse=True)[1] for codes in training_codes]
    of_shape = {method.name: shape_limit(method, shape) for method in methods}
    of_data = {method.name: _least_data_limit(method, trainings) for method in methods}
    limits = {
        name: min(filter(None, (of_shape[name], of_data[name])), default=None) for name in of_shape
    }
    unlisted = [m for m in methods if m.dimension_parameter and m.name not in asked]
    defaults = {}
    for method in unlisted:
        if separate:
            default = _default_grid(method, limits[method.name], shape, trainings)
            defaults[method.name], limits[method.name] = default, max(default.fine)
            asked[method.name] = [*default.next_dimensions(())]
        else:
            sharing = [method] if isinstance(n_components, Mapping) else unlisted
            last = min(16, *(of_shape[each.name] or 16 for each in sharing))
            asked[method.name] = [*range(1, last + 1)]
    grids = list(asked.values()) or [[1]]
    is_common = all(grid == grids[0] for grid in grids)
    columns = grids[0] if is_common else sorted({dimension for grid in grids for dimension in grid})

    dimensions = {}
    for name, limit in limits.items():
        kept = _allowed(name, asked.get(name, columns), of_shape[name], shape)
        if (most := of_data[name]) and most < max(kept):
            message = f"On these images {name} has only {most} component(s); "
            warnings.warn(message + "larger dimensions stand for that many.", DimensionWarning, 4)
        dimensions[name] = [
            min(dimension, limit or dimension) if dimension in kept else None
            for dimension in columns
        ]
    return DimensionGrid(columns, dimensions, limits, defaults)


def _listed_grids(
    n_components: DimensionsArgument, methods: Sequence[Method]
) -> dict[str, list[int | float]]:
    """The dimensions of each method for which the user lists any."""
    by_name = dict(n_components) if isinstance(n_components, Mapping) else {OTHERS: n_components}
    others = by_name.pop(OTHERS, None)
    require_listed("n_components", by_name, methods)
    common = None if others is None else read_dimensions(others)
    grids = {}
    for method in methods:
        listed = by_name.get(method.name)
        if listed is not None and method.dimension_parameter is None:
            message = (
                f"{method.name} takes no dimension, or has its own, so its dimensions are ignored."
            )
            warnings.warn(message, DimensionWarning, 5)
        if grid := common if listed is None else read_dimensions(listed):
            grids[method.name] = grid
    return grids


def _least_data_limit(method: Method, trainings: Sequence[np.ndarray]) -> int | None:
    """The largest dimension that every training set allows, if the method says."""
    if method.dimension_parameter is None:
        return None
    copies = [method.copy(0, setting) for setting in method.settings]
    limits = (data_limit(copy, codes) for copy in copies for codes in trainings)
    return min(filter(None, limits), default=None)


def _default_grid(
    method: Method, limit: int | None, shape: tuple[int, ...], trainings: Sequence[np.ndarray]
) -> DefaultGrid:
    if limit is not None:
        return DefaultGrid.of(method, limit)
    rank = min(math.prod(shape), *(len(codes) - 1 for codes in trainings))
    between_classes = min(int(codes.max()) for codes in trainings)
    return DefaultGrid.undeclared(max(rank, *shape[:2]), {rank, between_classes, *shape[:2]} - {0})


def _allowed(
    name: str, dimensions: list[int | float], limit: int | None, shape: tuple[int, ...]
) -> set[int | float]:
    kept = {dimension for dimension in dimensions if dimension <= (limit or dimension)}
    reason = f"on {size_text(shape)} images the limit is {limit}"
    if not kept:
        raise ValueError(f"{min(dimensions)} components are too many for {name}: {reason}.")
    if len(kept) < len(dimensions):
        warnings.warn(f"Larger dimensions are left out for {name}: {reason}.", DimensionWarning, 5)
    return kept


def edge(
    dimensions: Sequence[int | float | None], scores: np.ndarray, limit: int | None
) -> float | None:
    """The best of these rising dimensions, if it stands alone at an end beyond which others lie."""
    best = np.flatnonzero(scores >= scores.max() - 1e-12)
    dimension = dimensions[best[0]]
    if len(dimensions) < 2 or len(best) > 1 or dimension is None:
        return None
    goes_up = dimension == dimensions[-1] and dimension != limit
    return dimension if goes_up or (dimension == dimensions[0] and dimension != 1) else None
