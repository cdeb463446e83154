"""From long rows to a grid of numbers."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from subspace2d.core.arrays import FloatArray

Index = TypeVar("Index", bound=Hashable)
Column = TypeVar("Column", bound=Hashable)


@dataclass(frozen=True)
class Pivot(Generic[Index, Column]):
    """``values`` has a row for each of ``index``, and a column for each of ``columns``."""

    index: list[Index]
    columns: list[Column]
    values: FloatArray


def pivot(
    entries: Iterable[tuple[Index, Column, float]], order: Iterable[Index] = ()
) -> Pivot[Index, Column]:
    """The mean of the values in each row and column, or NaN where there are none.

    Rows and columns come as they first occur, but any rows that ``order`` lists come first.

    >>> pivot([("pca", 1, 0.25), ("pca", 1, 0.75), ("lda", 2, 1.0)]).values.tolist()
    [[0.5, nan], [nan, 1.0]]
    """
    cells: dict[Index, dict[Column, list[float]]] = {row: {} for row in order}
    columns: dict[Column, None] = {}
    for row, column, value in entries:
        cells.setdefault(row, {}).setdefault(column, []).append(value)
        columns[column] = None
    index = [row for row in cells if cells[row]]
    means = [[np.mean(cells[row].get(column, np.nan)) for column in columns] for row in index]
    return Pivot(index, list(columns), np.array(means))
