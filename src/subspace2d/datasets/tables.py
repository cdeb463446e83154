"""Text files of rows and columns: their rows, and their column of labels."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from subspace2d.datasets.errors import InputError, announce, check_not_pointer, option, some
from subspace2d.datasets.file_names import normalize_label

TEXT_ENDINGS = (".csv", ".tsv", ".txt")
DELIMITERS = ",;\t| "
LABEL_HEADING = re.compile(
    r"(class|label|subject|person|identity|category|target|y)[-_ ]?(id|name|label)?s?", re.I
)
MISSING = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "N/A", "NA", "NaN", "nan", "NULL"}
_ROUNDED_BY_EXCEL = re.compile(r"\d[.,]\d+E\+\d\d")


class Row(NamedTuple):
    """A row's last line in the file, and its cells up to the last that is filled."""

    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        """Give a cell's text, which is empty past the row's end."""
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def begins_as_comment(self) -> bool:
        """Whether the row begins with ``#`` and a space or a separator."""
        return self.cells[0] == "#" or self.cells[0].startswith("# ")


def read_lines(path: Path) -> list[str]:
    """Read a text file, which must be in UTF-8."""
    unknown = InputError(f"{path} is not an image, a known kind of data file, or text in UTF-8")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        if path.suffix.lower() not in TEXT_ENDINGS:
            raise unknown from None
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: the text's encoding is not UTF-8; save it as UTF-8 "
            "(in Excel, 'CSV UTF-8')"
        ) from None
    check_not_pointer(path, text[:64].encode())
    if not text or text.isspace():
        raise InputError(f"{path} is empty")
    if "\0" in text:
        raise unknown
    return [line + "\n" for line in text.split("\n")]


def split_rows(path: Path, lines: Sequence[str], delimiter: str) -> Iterator[Row]:
    """Give the rows that are not blank."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for record in reader:
            cells = list(map(str.strip, record))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(reader.line_num, cells)
    except csv.Error:
        raise InputError(
            f"{path}, line {reader.line_num}: a quotation mark above is not closed, or a cell is "
            f"above the limit of {csv.field_size_limit():,} characters"
        ) from None


def announce_lines(path: Path, rows: Sequence[Row], reason: str) -> None:
    """Account for rows that could be data and are not read as data."""
    if rows:
        lines = some([row.line for row in rows])
        count = f"{len(rows):,} rows (lines" if rows[1:] else "1 row (line"
        announce(f"{path}: skipped {count} {lines}) {reason}")


def choose_label_column(path: Path, headings: Mapping[int, str], wanted: str | None) -> int | None:
    """Choose among columns: the one asked for, the only one, or the one headed as labels are."""
    if wanted:
        name = normalize_label(wanted).casefold()
        chosen = [n for n, text in headings.items() if name == normalize_label(text).casefold()]
        chosen = chosen or [n for n in headings if name == str(n + 1)]
    elif len(headings) <= 1:
        return next(iter(headings), None)
    else:
        chosen = [n for n, text in headings.items() if LABEL_HEADING.fullmatch(text)]
    if len(chosen) != 1:
        problem = f"has no column '{wanted}'" if wanted else "has several possible label columns"
        raise InputError(
            f"{path} {problem}; choose among {some(list(headings.values()), 12) or 'none'} "
            f"with {option('labels')}"
        )
    return chosen[0]


def column_labels(path: Path, rows: Sequence[Row], column: int) -> np.ndarray:
    """Give a column as labels, refusing or announcing those that a spreadsheet has spoiled."""
    labels = [normalize_label(row.cell(column)) for row in rows]
    spellings: dict[str, set[str]] = defaultdict(set)
    for row, label in zip(rows, labels, strict=True):
        if not label:
            raise InputError(f"{path}, line {row.line}: the label is missing")
        if _ROUNDED_BY_EXCEL.fullmatch(label):
            raise InputError(
                f"{path}, line {row.line}: the label '{label}' is a long number that a "
                "spreadsheet has rounded; format the column as text and enter the labels again"
            )
        spellings[" ".join(label.casefold().split()).removesuffix(".0")].add(label)
    if alike := [" and ".join(map(repr, sorted(s))) for s in spellings.values() if len(s) > 1]:
        announce(
            f"{path}: labels that differ only in case, spacing or .0 stay apart: {some(alike)}"
        )
    if marks := sorted(MISSING.intersection(labels)):
        announce(f"{path}: {some(marks)} may mark a missing label, but is read as a class")
    return np.array(labels)


def read_labels(path: Path) -> np.ndarray:
    """Read one label a line, under a heading or not."""
    rows = [row for row in split_rows(path, read_lines(path), ",") if row.cells[0][:2] != "# "]
    texts = [row.cells[0] for row in rows]
    for n, text in enumerate(texts[:5]):
        if LABEL_HEADING.fullmatch(text) and texts.count(text) == 1:  # A class 'target' recurs.
            rows = rows[n + 1 :]
            break
    for row in rows:
        if len(row.cells) > 1 or re.search("[;\t\n]", row.cells[0]):
            raise InputError(f"{path}, line {row.line}: there should be one label on each line")
    return column_labels(path, rows, 0)
