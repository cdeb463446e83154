"""The table reader: rows of cells from a text file, for lists of paths and tables of pixels alike.

Every row is an image, the header, a title above it, or a comment. A row that is skipped and
could have been meant as an image is counted in a warning.
"""

import csv
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from subspace2d.datasets.errors import InputError, announce, some
from subspace2d.datasets.file_names import composed
from subspace2d.datasets.pictures import image_suffixes, suffix

TEXT_ENDINGS = (".csv", ".tsv", ".txt")
MIN_PIXELS = 16
MISSING = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "N/A", "NA", "NaN", "nan", "NULL"}
NUMBER = re.compile(r"[-+]?(\d+([.,]\d{3}(?!\d))*([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
LABEL_HEADING = re.compile(
    r"(class|label|subject|person|identity|category|target|y)[-_ ]?(id|name|label)?s?", re.I
)

_IMAGE_HEADING = re.compile(r"[a-z_ -]*(path|file|image|img|photo|picture|pixel)[a-z_ -]*", re.I)
_SEPARATORS = ",;\t| "
_ROWS_SEARCHED = _COLUMNS_SEARCHED = 50
_ROWS_COUNTED = 12  # Fewer, since a row may hold thousands of numbers.


class Row(NamedTuple):
    """A row's first line in the file, and its cells up to the last that is filled."""

    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        """Give a cell's text, which is empty past the row's end."""
        return self.cells[column] if column < len(self.cells) else ""

    def numbers(self) -> list[str]:
        """Give the row's numbers. Those within one cell count only if the row has other cells."""
        words = " ".join(self.cells).split() if len(self.cells) > 1 else self.cells
        return list(filter(NUMBER.fullmatch, words))


@dataclass(frozen=True)
class TableFormat:
    """How a file's rows hold their images.

    ``image_column`` has the paths if ``has_paths``. Otherwise it has all of an image's pixels
    or, where each cell has one, the middle pixel. ``example`` is a typical row.
    """

    path: Path
    separator: str
    has_paths: bool
    image_column: int
    example: Row


class Table(NamedTuple):
    """A table's header, if any, and the rows of images, which are split as they are taken."""

    format: TableFormat
    header: Row | None
    rows: Iterator[Row]
    n_lines: int


def read_table(path: Path, min_pixels: int = MIN_PIXELS) -> Table:
    """Read a table whose rows each have an image's path, or at least ``min_pixels`` numbers."""
    lines = read_lines(path)
    table_format = _find_format(path, lines, min_pixels)
    rows = split_rows(path, lines, table_format.separator)
    header, rows = _split_header(table_format, _without_comments(table_format, rows))
    return Table(table_format, header, rows, len(lines))


def read_lines(path: Path) -> list[str]:
    """Read a text file, which must be in UTF-8."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _not_text(path, line, "the text's encoding is not UTF-8") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise _not_text(path, line, "there is a NUL character, as in UTF-16")
    if not text or text.isspace():
        raise InputError(f"{path} is empty")
    return [line + "\n" for line in text.split("\n")]


def _not_text(path: Path, line: int, cause: str) -> InputError:
    if path.suffix.lower() in TEXT_ENDINGS:
        return InputError(f"{path}, line {line}: {cause}; save it as UTF-8 (in Excel, 'CSV UTF-8')")
    return InputError(f"{path} is not an image, a known kind of data file, or text in UTF-8")


def split_rows(path: Path, lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Give the rows that are not blank."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            cells = list(map(str.strip, record))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a quotation mark is not closed, or a cell is above the limit "
            f"of {csv.field_size_limit():,} characters"
        ) from None


def locate(table_path: Path, cell: str) -> str:
    """Give the path that a cell names, relative to the table's folder."""
    name = cell.replace("\\", "/")
    if not name.isascii():  # The list and the disk may spell accents differently.
        for spelling in (name, composed(name), unicodedata.normalize("NFD", name)):
            if os.path.isfile(table_path.parent / spelling):  # noqa: PTH113
                return str(table_path.parent / spelling)
    return str(table_path.parent / name)


def names_file(table_path: Path, cell: str) -> bool:
    """Tell whether a cell names a file that exists."""
    return os.path.isfile(locate(table_path, cell))  # noqa: PTH113 (Path's raises on long names)


def names_image(table_path: Path, cell: str) -> bool:
    """Tell whether a cell names a file that exists, or one with an image's ending."""
    return suffix(cell) in image_suffixes() or names_file(table_path, cell)


class _Evidence(NamedTuple):
    """What a separator brings to light in the first rows. An earlier field outweighs a later."""

    n_files: int = 0
    n_image_endings: int = 0
    n_split_off: int = 0  # Endings in a cell of their own, since 'ann;1.png' unsplit has one too.
    n_numbers: int = 0


class _Candidate(NamedTuple):
    evidence: _Evidence
    format: TableFormat


def _find_format(path: Path, lines: list[str], min_pixels: int) -> TableFormat:
    """Choose the separator that yields most paths in one column, or else most numbers in a row."""
    candidates = []
    error = InputError(
        f"{path} names no image file, and has no rows of pixels. A list has a row for each image, "
        "with its path (relative to the list) and its label, such as 's1/1.pgm,s1'"
    )
    for separator in _SEPARATORS:
        rows: list[Row] = []
        uncommented = ("" if line.startswith("# ") else line for line in lines)
        try:
            rows.extend(islice(split_rows(path, uncommented, separator), _ROWS_SEARCHED))
        except InputError as too_long:  # The wrong separator can make one huge cell.
            error = too_long
        if rows:
            candidates.append(_as_paths(path, rows, separator))
            candidates.append(_as_pixels(path, rows[:_ROWS_COUNTED], separator, min_pixels))
    enough = [each for each in candidates if each.evidence >= _Evidence(n_numbers=min_pixels)]
    if not enough:
        raise error
    return max(enough, key=lambda each: each.evidence).format


def _as_paths(path: Path, rows: list[Row], separator: str) -> _Candidate:
    """Take the column that names most images for the paths."""
    by_column = []
    for column in range(min(max(len(row.cells) for row in rows), _COLUMNS_SEARCHED)):
        n_files = sum(names_file(path, row.cell(column)) for row in rows)
        with_ending = [row for row in rows if suffix(row.cell(column)) in image_suffixes()]
        n_split_off = sum(len(row.cells) > 1 and separator != " " for row in with_ending)
        by_column.append(_Evidence(n_files, len(with_ending), n_split_off))
    column = by_column.index(max(by_column))
    example = next((row for row in rows if names_image(path, row.cell(column))), rows[0])
    return _Candidate(by_column[column], TableFormat(path, separator, True, column, example))


def _as_pixels(path: Path, rows: list[Row], separator: str, min_pixels: int) -> _Candidate:
    """Among the rows with enough numbers, take those of the commonest size for the images."""
    sizes = [(len(row.numbers()), len(row.cells)) for row in rows]
    counts = Counter((n_numbers, width) for n_numbers, width in sizes if n_numbers >= min_pixels)
    n_numbers, width = max(sizes, key=lambda size: (counts[size], size))
    example = rows[sizes.index((n_numbers, width))]
    n_words = [len(cell.split()) for cell in example.cells]
    column = n_words.index(max(n_words)) if 2 * max(n_words) > n_numbers else width // 2
    evidence = _Evidence(n_numbers=max(n_numbers for n_numbers, _ in sizes))
    return _Candidate(evidence, TableFormat(path, separator, False, column, example))


def _holds_image(table: TableFormat, row: Row) -> bool:
    """Tell whether a row names an image, or has more than half of an image's numbers."""
    if table.has_paths:
        return names_image(table.path, row.cell(table.image_column))
    numbers = row.numbers()
    return 2 * len(numbers) > len(table.example.numbers()) and not _are_column_numbers(numbers)


def _are_column_numbers(numbers: list[str]) -> bool:
    """Tell whether numbers count up from 0 or 1, as the headings that pandas writes do."""
    counting = [str(n) for n in range(len(numbers) + 1)]
    return len(numbers) > 3 and numbers in (counting[:-1], counting[1:])


def _without_comments(table: TableFormat, rows: Iterator[Row]) -> Iterator[Row]:
    """Give the rows that are not comments, and at the end count the images that are."""
    commented_out = []
    for row in rows:
        _check_quotes(table, row)
        if not _is_comment(table, row):
            yield row
            continue
        first, *others = row.cells
        uncommented = others if first == "#" else [first.lstrip("# "), *others]
        is_spoiled_cell = first == "#" and others and table.separator != " "
        if is_spoiled_cell or _holds_image(table, Row(row.line, uncommented)):
            commented_out.append(row)
    _announce_skipped(table, commented_out, "that '#' marks as a comment")


def _is_comment(table: TableFormat, row: Row) -> bool:
    first = row.cells[0]
    if first != "#":
        return first.startswith("# ") and not names_file(table.path, first)
    # A cell of only '#' before the image is a label, or the heading of the row numbers.
    return table.separator == " " or table.image_column == 0 or not row.cell(table.image_column)


def _check_quotes(table: TableFormat, row: Row) -> None:
    """Refuse a row in which an open quotation mark has swallowed the images below it."""
    if "\n" not in "".join(row.cells):
        return
    for cell in row.cells:
        for line in cell.split("\n")[1:]:
            swallowed = Row(row.line, [text.strip(' "') for text in line.split(table.separator)])
            if _holds_image(table, swallowed):
                raise InputError(f"{table.path}, line {row.line}: a quotation mark is not closed")


def _split_header(table: TableFormat, rows: Iterator[Row]) -> tuple[Row | None, Iterator[Row]]:
    """Give the header, if there is one, and every row that should hold an image."""
    above = []
    for row in rows:
        if _holds_image(table, row):
            break
        above.append(row)
    else:
        raise InputError(f"{table.path} has no image outside its comments")
    below = [row, *islice(rows, _ROWS_SEARCHED)]
    header, first_line = _choose_header(table, above, below)
    body = (row for row in chain(above, below, rows) if row.line >= first_line)
    if header is None:
        return None, body
    # A header that recurs shows tables that were joined end to end.
    return header, (row for row in body if row.cells != header.cells)


def _choose_header(
    table: TableFormat, above: list[Row], below: list[Row]
) -> tuple[Row | None, int]:
    """Give the header among the rows above the first image, and the line where the images begin.

    It is the row with most of the usual headings or else, with a warning, the last that fits.
    """
    column = table.image_column
    cells_above = [row.cells for row in above]  # A header may recur below.
    labels_below = {_other_cells(row, column) for row in below if row.cells not in cells_above}
    labels_below.discard(())

    def n_usual_headings(row: Row) -> int:
        others = _other_cells(row, column)
        has_labels = any(map(LABEL_HEADING.fullmatch, others)) and others not in labels_below
        is_wide = len(row.cells) == len(table.example.cells) >= MIN_PIXELS  # Unlike any title.
        return bool(_IMAGE_HEADING.fullmatch(row.cell(column))) + has_labels + is_wide

    def is_spoiled_image(row: Row) -> bool:
        folder = row.cell(column).replace("\\", "/").rpartition("/")[0]
        in_folder = folder != "" and os.path.isdir(table.path.parent / folder)  # noqa: PTH112
        return in_folder or row.cell(column) in MISSING or _other_cells(row, column) in labels_below

    fitting = [row for row in above if _fits_as_header(table, row)]
    header = max(fitting, key=n_usual_headings, default=None)
    if header and n_usual_headings(header):
        return header, header.line + 1

    first_line = next(filter(is_spoiled_image, above), below[0]).line
    fitting = [row for row in fitting if row.line < first_line and row.cell(column)]
    header = fitting[-1] if fitting else None
    skipped = [row for row in above if row.line < (header.line if header else first_line)]
    if header:
        announce(f"{table.path}: line {header.line} names no image, and is taken as the header")
        first_line = header.line + 1
    if column == 0 and len(table.example.cells) > 1:  # A single cell is then plainly a title.
        skipped = [row for row in skipped if len(row.cells) > 1]
    _announce_skipped(table, skipped, "without an image, above the table")
    return header, first_line


def _fits_as_header(table: TableFormat, row: Row) -> bool:
    width = len(table.example.cells)
    if row.cell(table.image_column) in MISSING:
        return False
    if table.has_paths:
        return len(row.cells) > 1 or width == 1
    numbers = row.numbers()
    return len(row.cells) == width and (not numbers or _are_column_numbers(numbers))


def _other_cells(row: Row, column: int) -> tuple[str, ...]:
    return (*row.cells[:column], *row.cells[column + 1 :])


def _announce_skipped(table: TableFormat, rows: Sequence[Row], reason: str) -> None:
    if rows:
        lines = some([row.line for row in rows])
        what = f"{len(rows):,} rows (lines {lines})" if len(rows) > 1 else f"1 row (line {lines})"
        announce(f"{table.path}: skipped {what} {reason}")
