"""A table, and its CSV, Markdown and LaTeX. Whatever a text cell holds stays text."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from subspace2d.report import latex
from subspace2d.report.escaping import markdown, visible, write_csv


class Cell(NamedTuple):
    """A value with its own format, or in bold. CSV gets a number in full."""

    value: object
    format: str | None = None
    bold: bool = False


def marked(values: ArrayLike, format: str, higher_is_better: bool = True) -> list[Cell]:
    """The values, with those that print as the best in bold. NaN is a missing value."""
    numbers = np.asarray(values, dtype=float).tolist()
    rivals = [number for number in numbers if not math.isnan(number)]
    best = None
    if len(rivals) > 1:
        best = f"{max(rivals) if higher_is_better else min(rivals):{format}}"
    return [Cell(number, format, f"{number:{format}}" == best) for number in numbers]


def dimension_cell(dimension: object) -> Cell:
    """A number of components, or a share of the variance."""
    return Cell(dimension, "g" if isinstance(dimension, float) else None)


def p_cell(value: float) -> Cell:
    """A p-value."""
    return Cell(value, ".3f" if value >= 0.001 else ".0e")


@dataclass(frozen=True)
class Table:
    """``name`` is the stem of its files, and the first ``left`` columns are set flush left.

    A cell is text, a number, None or a `Cell`. Floats are shown in ``format``. A page shows a
    ``folded`` table only when asked. Where cells are composed for a reader, ``data`` holds their
    plain numbers for the CSV. ``setup`` states the data and the protocol, for a caption.
    """

    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""
    left: int = 1
    format: str = ".4f"
    folded: bool = False
    setup: str = ""
    data: "Table | None" = None

    def shown(self) -> Iterator[list[tuple[str, bool]]]:
        """Each row, as the text of each cell and whether it is bold."""
        for row in self.rows:
            yield [(self._text(cell), cell.bold) for cell in map(_as_cell, row)]

    def texts(self) -> list[list[str]]:
        """The rows as they are printed."""
        return [[text for text, _ in row] for row in self.shown()]

    def flush_left(self) -> list[bool]:
        """For each column, whether it is set flush left: names are, and so is "mean ± std"."""
        columns = enumerate(zip(self.header, *self.texts(), strict=True))
        return [i < self.left or any(" ± " in text for text in texts[1:]) for i, texts in columns]

    def _text(self, cell: Cell) -> str:
        if cell.value is None:
            return "-"
        if not isinstance(cell.value, Real):
            return visible(cell.value)
        default = "d" if isinstance(cell.value, Integral) else self.format
        return format(cell.value, cell.format or default)

    def csv(self) -> str:
        """With a byte-order mark, without which Excel misreads UTF-8."""
        table, text = self.data or self, io.StringIO()
        write_csv(text, ([_as_cell(c).value for c in row] for row in (table.header, *table.rows)))
        return "\ufeff" + text.getvalue()

    def markdown(self) -> str:
        """A pipe table under its title."""
        head = [markdown(name) for name in self.header]
        rule = [":--" if left else "--:" for left in self.flush_left()]
        body = [
            [f"**{markdown(text)}**" if bold else markdown(text) for text, bold in row]
            for row in self.shown()
        ]
        lines = "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))
        title = f"**{markdown(self.title)}**"
        return (
            "\n\n".join(filter(None, [title, markdown(self.setup), lines, markdown(self.note)]))
            + "\n"
        )

    def latex(self, tag: str = "") -> str:
        """For ``\\input``. The ``tag`` ends the label, to keep it apart from other reports'."""
        return latex.floats(
            [visible(name) for name in self.header],
            list(self.shown()),
            n_names=max(self.left, 1),
            flush="".join("l" if left else "r" for left in self.flush_left()),
            caption=f"{self.title}. {self.setup}".strip(),
            note=self.note,
            label=f"tab:{self.name}:{tag}".rstrip(":"),
        )


def _as_cell(cell: object) -> Cell:
    cell = cell if isinstance(cell, Cell) else Cell(cell)
    missing = isinstance(cell.value, Real) and math.isnan(cell.value)
    return Cell(None) if missing else cell
