"""Lists of paths and labels: CSV, TSV, OpenCV's ``path;label`` and Caffe's ``path label``.

Every row is an image, the header, a title above it, or a comment. A row that is skipped and
could have been meant as an image is counted in a warning.
"""

import os
import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.errors import InputError, announce, option, warn_unused
from subspace2d.datasets.file_names import composed, excluded, labels_by_pattern
from subspace2d.datasets.options import ReadOptions
from subspace2d.datasets.pictures import image_suffixes, suffix
from subspace2d.datasets.pixel_tables import read_pixel_rows
from subspace2d.datasets.stacking import read_files
from subspace2d.datasets.tables import (
    DELIMITERS,
    LABEL_HEADING,
    MISSING,
    Row,
    announce_lines,
    choose_label_column,
    column_labels,
    read_lines,
    split_rows,
)

_ROWS_TRIED = _COLUMNS_TRIED = 50
_VERDICTS = {"0", "1", "-1", "true", "false", "yes", "no", "same", "different"}
_PATH_HEADING = re.compile(r"[a-z_ -]*(path|file|image|img|photo|picture)[a-z_ -]*", re.I)


def read_list(path: Path, options: ReadOptions) -> Dataset:
    """Read the images that a list names, in its order. Paths are relative to the list."""
    lines = read_lines(path)
    if not (form := _find_paths(path, lines)):
        return read_pixel_rows(path, lines, options)
    delimiter, path_column = form
    rows = _without_comments(path, list(split_rows(path, lines, delimiter)), delimiter, path_column)
    _check_quotes(path, rows, delimiter, path_column)
    header, rows = _split_header(path, rows, path_column)
    _check_not_pairs(path, rows, path_column)

    names = [row.cell(path_column).replace("\\", "/") for row in rows]
    dropped = excluded(names, options.exclude)
    skipped = {_locate(path.parent, name): "excluded" for name in names if name in dropped}
    rows = [row for row, name in zip(rows, names, strict=True) if name not in dropped]
    names = [name for name in names if name not in dropped]
    if not rows:
        raise InputError(f"{path} lists no images after {option('exclude')}")

    paths = [_locate(path.parent, name) for name in names]
    for row, name, file in zip(rows, names, paths, strict=True):
        if not name:
            raise InputError(f"{path}, line {row.line}: the path is missing")
        if not options.skip_unreadable and not os.path.isfile(file):  # noqa: PTH113
            raise FileNotFoundError(
                f"{path}, line {row.line}: there is no file '{row.cell(path_column)}' "
                f"(looked for {file}; paths are relative to the list)"
            )
    labels: np.ndarray | None
    if options.label_pattern:
        warn_unused(options, f"{path} together with {option('label_pattern')}", "labels")
        labels = labels_by_pattern(names, options.label_pattern)
    else:
        headings = _other_columns(path, header, rows, path_column)
        column = choose_label_column(path, headings, options.labels)
        labels = None if column is None else column_labels(path, rows, column)
    return read_files(str(path), paths, labels, skipped, options)


def _locate(folder: Path, name: str) -> str:
    path = str(folder / name.replace("\\", "/"))
    if not name.isascii():  # The list and the disk may spell accents differently.
        for spelling in (name, composed(name), unicodedata.normalize("NFD", name)):
            if os.path.isfile(other := folder / spelling.replace("\\", "/")):  # noqa: PTH113
                return str(other)
    return path


def _exists(path: Path, cell: str) -> bool:
    return os.path.isfile(_locate(path.parent, cell))  # noqa: PTH113 (Path's raises on long names)


def _names_image(path: Path, cell: str) -> bool:
    return suffix(cell) in image_suffixes() or _exists(path, cell)


def _find_paths(path: Path, lines: list[str]) -> tuple[str, int] | None:
    """Give the delimiter and the column that yield most paths, if any does."""
    scores: dict[tuple[str, int], list[int]] = defaultdict(lambda: [0, 0, 0])
    for delimiter in DELIMITERS:
        rows = split_rows(path, lines, delimiter)
        if delimiter == " ":  # A comment would shift its columns.
            rows = (row for row in rows if not row.begins_as_comment)
        with suppress(InputError):  # The wrong delimiter can make one huge cell.
            for row in islice((row for row in rows if row.cells[0][:2] != "# "), _ROWS_TRIED):
                for column, cell in enumerate(row.cells[:_COLUMNS_TRIED]):
                    score, has_ending = scores[delimiter, column], suffix(cell) in image_suffixes()
                    score[0] += _exists(path, cell)
                    score[1] += has_ending
                    score[2] += has_ending and len(row.cells) > 1 and delimiter != " "
    return max(scores, key=scores.__getitem__) if any(map(any, scores.values())) else None


def _without_comments(path: Path, rows: list[Row], delimiter: str, column: int) -> list[Row]:
    def is_comment(row: Row) -> bool:
        if not row.begins_as_comment:
            return False
        if column == 0:
            return not _exists(path, row.cells[0])
        # A cell of only '#' before the paths is a label, or the heading of the row numbers.
        return row.cells[0] != "#" or delimiter == " " or not row.cell(column)

    kept, commented_out = [], []
    for row in rows:
        if not is_comment(row):
            kept.append(row)
        elif (row.cells[0] == "#" and row.cells[1:] and delimiter != " ") or any(
            _names_image(path, cell.lstrip("# ")) for cell in row.cells
        ):
            commented_out.append(row)
    announce_lines(path, commented_out, "that '#' marks as a comment")
    return kept


def _check_quotes(path: Path, rows: list[Row], delimiter: str, column: int) -> None:
    """Refuse a list in which an open quotation mark has swallowed the rows below it."""
    for row in rows:
        for cell in row.cells:
            below = cell.split("\n")[1:]
            swallowed = (text for line in below for text in line.split(delimiter)[column:][:1])
            if any(_names_image(path, text.strip(' "')) for text in swallowed):
                first = row.line - len(below)
                raise InputError(f"{path}, near line {first}: a quotation mark is not closed")


def _check_not_pairs(path: Path, rows: list[Row], column: int) -> None:
    """Refuse rows of two images and a yes or no, as lists for verification have."""

    def is_another_image(row: Row, n: int) -> bool:
        shorter, longer = sorted((row.cell(n), row.cell(column)), key=len)
        return not longer.endswith(shorter) and _names_image(path, row.cell(n))

    others = [n for n in range(max((len(row.cells) for row in rows), default=0)) if n != column]
    tried = rows[:_ROWS_TRIED]
    images = [n for n in others if 2 * sum(is_another_image(row, n) for row in tried) > len(tried)]
    if not images:
        return
    values = [{row.cell(n).lower() for row in rows} for n in others if n not in images]
    has_verdicts = any(len(each) == 2 and each <= _VERDICTS for each in values)
    if has_verdicts or all(len(each) <= 2 for each in values):
        raise InputError(
            f"{path} is a list of pairs of images, as for verification, and not a data set. Give "
            "a list with one image and its class in each row; if the second image is a mask, "
            "delete that column"
        )


def _split_header(path: Path, rows: list[Row], column: int) -> tuple[Row | None, list[Row]]:
    """Give the header, if there is one, and the rows of images: all that follow it."""
    first = next((n for n, row in enumerate(rows) if _names_image(path, row.cell(column))), None)
    if first is None:
        raise InputError(f"{path} names no image file outside its comments")
    if first == 0:
        return None, rows
    has_columns = len(rows[first].cells) > 1

    def rest(row: Row) -> tuple[str, ...]:
        return (*row.cells[:column], *row.cells[column + 1 :])

    labels_below = {rest(row) for row in rows[first:] if _names_image(path, row.cell(column))}
    labels_below.discard(())

    def known_headings(row: Row) -> int:
        if has_columns and len(row.cells) == 1:  # A title.
            return 0
        labels = any(map(LABEL_HEADING.fullmatch, rest(row))) and rest(row) not in labels_below
        return bool(_PATH_HEADING.fullmatch(row.cell(column))) + labels

    def is_like_an_image(row: Row) -> bool:
        folder = row.cell(column).replace("\\", "/").rpartition("/")[0]
        in_folder = bool(folder) and os.path.isdir(path.parent / folder)  # noqa: PTH112
        return in_folder or row.cell(column) in MISSING or rest(row) in labels_below

    header: Row | None = max(rows[:first], key=known_headings)
    if header and known_headings(header) and header.cell(column) not in MISSING:
        # A header that recurs shows lists that were joined end to end.
        return header, [r for r in rows if r.line > header.line and r.cells != header.cells]

    first = next((n for n in range(first) if is_like_an_image(rows[n])), first)
    doubtful = [row for row in rows[:first] if len(row.cells) > 1 or column or not has_columns]
    headers = [row for row in doubtful if len(row.cells) > column]
    header = next((row for row in reversed(headers) if row.cell(column)), None)
    if header:
        announce(f"{path}: line {header.line} names no image, and is taken as the header")
        doubtful = [row for row in doubtful if row.line < header.line]
    announce_lines(path, doubtful, "without an image, above the list")
    below = [row for row in rows if row.line > header.line] if header else rows[first:]
    return header, [row for row in below if not header or row.cells != header.cells]


def _other_columns(path: Path, header: Row | None, rows: list[Row], skip: int) -> dict[int, str]:
    """Give the heading, or else the number, of each column that could hold the labels."""
    width = len(header.cells) if header else max(len(rows[0].cells), 2)
    for row in rows:
        if len(row.cells) > width:
            raise InputError(
                f"{path}, line {row.line}: {len(row.cells)} columns, where there should be "
                f"{width}; put quotes round a value that holds the separator"
            )
    filled = [n for n in range(width) if n != skip and any(row.cell(n) for row in rows)]
    if not header:
        return {n: str(n + 1) for n in filled}
    # A column with no heading is a row number, as pandas and R write it.
    return {
        n: text
        for n, text in enumerate(header.cells)
        if n != skip and text not in ("", "#") and (n in filled or LABEL_HEADING.fullmatch(text))
    }
