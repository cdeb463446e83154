"""A paper's table as measured, beside its printed figures."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from subspace2d.evaluation.pivot import Pivot
from subspace2d.report.tables import Cell, Table

Layout: TypeAlias = Pivot[tuple[Hashable, ...], Hashable]
"""Figures in the rows and columns that the paper has."""


@dataclass(frozen=True)
class PaperTable:
    """``axes`` names the parts of a row's index, and then the columns.

    ``printed`` and ``errors``, the standard errors, have the shape of the measured values.
    """

    name: str
    title: str
    axes: Sequence[str]
    measured: Layout
    printed: np.ndarray | None = None
    note: str = ""
    format: str = ".4f"
    printed_format: str | None = None
    errors: np.ndarray | None = None

    def records(self) -> list[dict[str, object]]:
        """One dict for each figure."""
        records = []
        for (i, j), value in np.ndenumerate(self.measured.values):
            record: dict[str, object] = dict(zip(self.axes, self._place(i, j), strict=True))
            record |= {"measured": value.item(), "printed": None, "difference": None}
            if self.printed is not None:
                printed = self.printed[i, j]
                record |= {"printed": printed.item(), "difference": (value - printed).item()}
            if self.errors is not None:
                record["standard_error"] = self.errors[i, j].item()
            records.append(record)
        return records

    def table(self) -> Table:
        """A row for each figure if there are printed ones, and otherwise the paper's layout."""
        values = self.measured.values
        if self.printed is not None:
            left, signed = len(self.axes), "d" if self.format == "d" else f"+z{self.format}"
            header = [*self.axes, "measured", "printed", "difference"]
            rows = [
                [
                    *map(str, self._place(i, j)),
                    value,
                    Cell(self.printed[i, j], self.printed_format),
                    Cell(value - self.printed[i, j], signed),
                ]
                for (i, j), value in np.ndenumerate(values)
            ]
        else:
            left, columns = len(self.axes) - 1, list(map(str, self.measured.columns))
            if self.errors is not None:
                columns = [name for column in columns for name in (column, f"{column} SE")]
                values = np.dstack([values, self.errors]).reshape(len(values), -1)
            header = [*self.axes[:-1], *columns]
            rows = [[*map(str, k), *v] for k, v in zip(self.measured.index, values, strict=True)]
        return Table(self.name, self.title, header, rows, self.note, left, self.format)

    def best(self) -> tuple[tuple[Hashable, ...], float]:
        """The place of the largest measured figure on each of the axes, and that figure."""
        values = self.measured.values
        i, j = divmod(int(values.argmax()), values.shape[1])
        return self._place(i, j), float(values[i, j])

    def _place(self, row: int, column: int) -> tuple[Hashable, ...]:
        return (*self.measured.index[row], self.measured.columns[column])


def times_over(repeats: int) -> str:
    """As in "once" and "10 times over"."""
    return "once" if repeats == 1 else f"{repeats} times over"
