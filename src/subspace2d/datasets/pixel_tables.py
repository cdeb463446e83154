"""Tables with an image in each row: a pixel in each cell, or all of them in one cell."""

import math
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from subspace2d.datasets.arrays import read_stack
from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.errors import InputError, announce, check_room, option
from subspace2d.datasets.file_names import natural_order
from subspace2d.datasets.labels import choose_label_column, column_labels, find_labels
from subspace2d.datasets.options import ReadOptions
from subspace2d.datasets.tables import NUMBER, Row, Table
from subspace2d.datasets.variables import Variable

_NOT_LABELS = {"", "#", "usage", "split"}  # Row numbers, and FER2013's train-or-test column.


def read_pixel_table(table: Table, options: ReadOptions) -> Dataset:
    """Read a table of pixels, with a column of labels or without."""
    path, example = table.format.path, table.format.example
    options.warn_unused(path, "exclude", "label_pattern", "skip_unreadable", "variable")
    check_room(path, (table.n_lines, len(example.numbers())), 1)

    columns = _pixel_columns(table)
    labels_in_file = options.labels is not None and Path(options.labels).is_file()
    label_column = None if labels_in_file else _label_column(table, columns, options.labels)
    if label_column is not None:
        columns = [column for column in columns if column != label_column]
        label_rows, pixels = _parse(table, [label_column], columns)
    elif labels_in_file or len(columns) < 3:
        label_rows, pixels = _parse(table, [], columns)
    else:
        label_rows, pixels = _parse_unnamed(table, columns, options)
    if pixels[3:].any() and np.allclose(pixels[-1], pixels[:-1].sum(axis=0), atol=0):
        raise InputError(f"{path}, line {label_rows[-1].line}: the row holds totals; delete it")

    variable = Variable(path, "", pixels.shape, "numbers", pixels)
    if labels_in_file:
        labels = find_labels(variable, [], {len(pixels)}, options.labels)
    else:
        labels = column_labels(path, label_rows, 0) if label_rows[0].cells else None
    if options.sample_axis is None and pixels.shape != options.image_shape:
        options = replace(options, sample_axis=0)
    return read_stack(variable, labels, options)


def _pixel_columns(table: Table) -> list[int]:
    """Give the one column that holds many numbers, or those that are headed alike, or all."""
    example, header = table.format.example, table.header
    if 2 * len(example.cell(table.format.image_column).split()) > len(example.numbers()):
        return [table.format.image_column]
    if header is None:
        return list(range(len(example.cells)))
    stems = [re.sub(r"\d+", "0", heading).casefold() for heading in header.cells]
    [(usual_stem, n_alike)] = Counter(stems).most_common(1)
    if 2 * n_alike < len(stems):
        return list(range(len(stems)))
    columns = [column for column, stem in enumerate(stems) if stem == usual_stem]
    if usual_stem.count("0") == 1:  # With two numbers, rows or columns may be named first.
        # Sorting the headings as text, as some programs do, puts pixel10 before pixel2.
        columns.sort(key=lambda column: natural_order(header.cells[column]))
    return columns


def _label_column(table: Table, pixel_columns: list[int], wanted: str | None) -> int | None:
    """Give the column of labels that was asked for, or that stands beside the pixels."""
    numbered = [str(column + 1) for column in range(len(table.format.example.cells))]
    headings = dict(enumerate(table.header.cells if table.header else numbered))
    if wanted is None:
        others = sorted(headings.keys() - pixel_columns)
        headings = {n: headings[n] for n in others if headings[n].lower() not in _NOT_LABELS}
    return choose_label_column(table.format.path, headings, wanted)


def _parse(
    table: Table, text_columns: list[int], pixel_columns: list[int]
) -> tuple[list[Row], NDArray[np.number]]:
    """Give the rows with only their ``text_columns``, and a matrix of the pixels."""
    path, width = table.format.path, len(table.format.example.cells)
    text_rows: list[Row] = []
    pixels: list[NDArray[np.number]] = []
    for row in table.rows:
        if len(row.cells) != width:
            raise InputError(
                f"{path}, line {row.line}: the row ends at column {len(row.cells):,}, not at "
                f"column {width:,} as the others do"
            )
        words = [row.cells[column] for column in pixel_columns]
        if len(words) == 1:
            words = words[0].split()
        pixels.append(_to_numbers(path, row.line, words))
        text_rows.append(Row(row.line, [row.cells[column] for column in text_columns]))
        if len(words) != len(pixels[0]):
            raise InputError(
                f"{path}, line {row.line}: {len(words):,} pixels, but line {text_rows[0].line} "
                f"has {len(pixels[0]):,}"
            )
    return text_rows, np.stack(pixels)


def _to_numbers(path: Path, line: int, words: list[str]) -> NDArray[np.number]:
    """Give numbers as uint8 where that holds them, as it does for nearly every such table."""
    try:
        values = np.array(words, np.float64)
    except ValueError:
        word = next(word for word in words if "," in word or not NUMBER.fullmatch(word))
        remedy = "; write decimals with a point, and no commas" if NUMBER.fullmatch(word) else ""
        raise InputError(
            f"{path}, line {line}: the pixel '{word[:40]}' is not a number{remedy}"
        ) from None
    with np.errstate(invalid="ignore"):
        levels = values.astype(np.uint8)
    return levels if np.array_equal(levels, values) else values


def _parse_unnamed(
    table: Table, columns: list[int], options: ReadOptions
) -> tuple[list[Row], NDArray[np.number]]:
    """As ``_parse``, where the first or the last of ``columns`` may prove to hold the labels."""
    path = table.format.path
    ends = [columns[0], columns[-1]]
    rows, pixels = _parse(table, ends, columns[1:-1])
    with_labels = _ends_with_labels(rows, pixels, options.image_shape)
    if len(with_labels) == 2:
        raise InputError(
            f"{path}: the labels could be in the first column or the last; give "
            f"{ends[0] + 1} or {ends[1] + 1} as {option('labels')}"
        )
    parts = [pixels]
    for end in (0, 1):
        if end in with_labels:
            announce(
                f"{path}: took column {ends[end] + 1} as the labels; {option('labels')} chooses "
                "otherwise"
            )
        else:
            values = np.stack([_to_numbers(path, row.line, [row.cells[end]]) for row in rows])
            parts = [values, *parts] if end == 0 else [*parts, values]
    label_rows = [Row(row.line, [row.cells[end] for end in with_labels]) for row in rows]
    return label_rows, np.hstack(parts)


def _ends_with_labels(
    rows: list[Row], inner_pixels: NDArray[np.number], image_shape: tuple[int, ...] | None
) -> list[int]:
    """Give the ends that could hold labels: 0 for the first cell of ``rows``, 1 for the second."""
    n_columns = inner_pixels.shape[1] + 2
    n_pixels = math.prod(image_shape) if image_shape else math.isqrt(n_columns) ** 2
    has_spare_column = n_columns - 1 in (n_pixels, 3 * n_pixels)
    if image_shape and not has_spare_column:
        return []
    counts = [Counter(row.cells[end] for row in rows) for end in (0, 1)]
    with_text = [end for end in (0, 1) if not any(map(NUMBER.fullmatch, counts[end]))]
    if with_text:
        return with_text
    varied = [end for end in (0, 1) if len(counts[end]) > 1]
    recurring = [end for end in varied if min(counts[end].values()) > 1]
    if len(recurring) == 1 and len(varied) == 2:
        # A pixel's values may recur too, while classes of a single image do not.
        [end] = recurring
        if _gap(rows, end, inner_pixels) < _gap(rows, 1 - end, inner_pixels):
            return varied
    if not recurring and has_spare_column:
        return varied or [0, 1]
    return recurring


def _gap(rows: list[Row], end: int, inner_pixels: NDArray[np.number]) -> float:
    """Give the mean distance of an end's numbers from the pixels beside it. A pixel's is small."""
    try:
        values = np.array([row.cells[end] for row in rows], np.float64)
    except ValueError:
        return math.inf
    return float(np.abs(values - inner_pixels[:, -1 if end else 0]).mean())
