"""Tables with an image in each row: a pixel in each cell, or all of them in one cell."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from subspace2d.datasets.arrays import read_stack
from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.errors import InputError, announce, check_room, option, warn_unused
from subspace2d.datasets.file_names import natural_order
from subspace2d.datasets.labels import find_labels
from subspace2d.datasets.options import ReadOptions
from subspace2d.datasets.tables import (
    DELIMITERS,
    Row,
    announce_lines,
    choose_label_column,
    column_labels,
    split_rows,
)
from subspace2d.datasets.variables import Variable

_ROWS_TRIED = 12
_FEWEST_PIXELS = 16
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d{3}(?!\d))*([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_PIXELS_HEADING = re.compile("pixel|image|img", re.IGNORECASE)
_NOT_LABELS = {"", "#", "usage", "split"}  # Row numbers, and FER2013's train-or-test column.


def read_pixel_rows(path: Path, lines: list[str], options: ReadOptions) -> Dataset:
    """Read a table of pixels, with a column of labels or without."""
    fewest = min(math.prod(options.image_shape or [_FEWEST_PIXELS]), _FEWEST_PIXELS)
    delimiter, example = _find_pixels(path, lines, fewest)
    warn_unused(options, path, "exclude", "label_pattern", "skip_unreadable", "variable")
    rows = split_rows(path, lines, delimiter)
    header, rows = _split_header(path, rows, len(example.cells))
    columns = _pixel_columns(header, example)
    check_room(path, (len(lines), len(_numbers(example))), 1)

    headings = dict(enumerate(header.cells)) if header else {}
    headings = {n: headings.get(n, str(n + 1)) for n in range(len(example.cells))}
    in_file = options.labels is not None and Path(options.labels).is_file()
    if options.labels is None:
        named = {n: text for n, text in headings.items() if text.lower() not in _NOT_LABELS}
        label = choose_label_column(path, {n: named[n] for n in named.keys() - columns}, None)
    else:
        label = None if in_file else choose_label_column(path, headings, options.labels)
    columns = [n for n in columns if n != label]
    # Unless the labels are found, either end of the pixels may yet prove to hold them.
    ends = [columns[0], columns[-1]] if label is None and not in_file and columns[2:] else []
    kept = ends if label is None else [label]
    texts, pixels = _parse(path, rows, len(example.cells), kept, columns[1:-1] if ends else columns)

    position = _end_with_labels(path, texts, ends, pixels, options) if ends else None
    if ends:
        sides = [_values(path, row, [row.cells[n] for n in {0, 1} - {position}]) for row in texts]
        before = int(position != 0)
        edges = np.stack(sides)
        pixels = np.hstack([edges[:, :before], pixels, edges[:, before:]])
    if pixels[3:].any() and np.allclose(pixels[-1], pixels[:-1].sum(axis=0), atol=0):
        raise InputError(f"{path}, line {texts[-1].line}: the row holds totals; delete it")
    variable = Variable(path, "", pixels.shape, "numbers", lambda: pixels)
    if in_file:
        labels = find_labels(variable, [], {len(pixels)}, options.labels)
    elif label is None and position is None:
        labels = None
    else:
        labels = column_labels(path, texts, position or 0)
    if options.sample_axis is None and pixels.shape != options.image_shape:
        options = replace(options, sample_axis=0)
    return read_stack(variable, labels, options)


def _numbers(row: Row) -> list[str]:
    """Give a row's numbers. Those within one cell count only if the row has other cells."""
    words = " ".join(row.cells).split() if row.cells[1:] else row.cells
    return list(filter(_NUMBER.fullmatch, words))


def _find_pixels(path: Path, lines: list[str], fewest: int) -> tuple[str, Row]:
    """Give the delimiter that yields most numbers, and a row that has the usual number of cells."""
    most, result, fault = fewest - 1, None, None
    for delimiter in DELIMITERS:
        try:
            rows = list(islice(split_rows(path, lines, delimiter), _ROWS_TRIED))
        except InputError as error:
            fault = fault or error
            continue
        counts = [0 if _is_heading(row) else len(_numbers(row)) for row in rows]
        if max(counts, default=0) > most:
            most = max(counts)
            rows = [row for row, count in zip(rows, counts, strict=True) if 2 * count > most]
            widths = Counter(len(row.cells) for row in rows)
            result = delimiter, max(rows, key=lambda row: widths[len(row.cells)])
    if result:
        return result
    raise fault or InputError(
        f"{path} names no image file, and has no rows of pixels. A list has a row for each image, "
        "with its path (relative to the list) and its label, such as 's1/1.pgm,s1'"
    )


def _is_heading(row: Row) -> bool:
    """Tell whether a row has no numbers, or only the columns' own, as pandas writes them."""
    numbers = _numbers(row)
    counts = ([str(n + first) for n in range(len(numbers))] for first in (0, 1))
    return not numbers or (len(numbers) > 3 and numbers in counts)


def _split_header(path: Path, rows: Iterator[Row], width: int) -> tuple[Row | None, Iterator[Row]]:
    """Pass over the titles, and give the header, if any, and every row below it."""

    def without_comments() -> Iterator[Row]:
        commented_out = []
        for row in rows:
            if not row.begins_as_comment or (row.cells[0] == "#" and len(row.cells) == width):
                yield row
            elif len(_numbers(row)) > 3 or len(row.cells) == width:
                commented_out.append(row)
        announce_lines(path, commented_out, "that '#' marks as a comment")

    remaining = without_comments()
    titles: list[Row] = []
    for row in remaining:
        if len(row.cells) == width and _is_heading(row):
            if width < _FEWEST_PIXELS and not any(map(_PIXELS_HEADING.search, row.cells)):
                announce(f"{path}: line {row.line} has no pixels, and is taken as the header")
            return row, (other for other in remaining if other.cells != row.cells)
        if _NUMBER.fullmatch(row.cells[0]) or len(_numbers(row)) > 3:
            announce_lines(path, titles, "without pixels, above the table")
            return None, chain([row], remaining)
        titles.append(row)
    raise InputError(f"{path} has no rows of pixels outside its comments")


def _pixel_columns(header: Row | None, example: Row) -> list[int]:
    """Give the one column that holds many numbers, or else those that are headed alike."""
    counts = [len(cell.split()) for cell in example.cells]
    if 2 * max(counts) > len(_numbers(example)):
        return [counts.index(max(counts))]
    if not header:
        return list(range(len(example.cells)))
    stems = [re.sub(r"\d+", "0", text).casefold() for text in header.cells]
    [(usual, count)] = Counter(stems).most_common(1)
    if 2 * count < len(stems):
        return list(range(len(stems)))
    # Sorting the headings as text, as some programs do, puts pixel10 before pixel2.
    columns = [n for n, stem in enumerate(stems) if stem == usual]
    one_number = usual.count("0") == 1  # Otherwise rows or columns may be named first.
    return sorted(columns, key=lambda n: natural_order(header.cells[n])) if one_number else columns


def _parse(
    path: Path, rows: Iterator[Row], width: int, kept: list[int], columns: list[int]
) -> tuple[list[Row], np.ndarray]:
    """Give the cells of the ``kept`` columns as text, and the numbers in ``columns``."""
    texts: list[Row] = []
    pixels: list[np.ndarray] = []
    for row in rows:
        if len(row.cells) != width:
            raise InputError(
                f"{path}, line {row.line}: the row ends at column {len(row.cells):,}, not at "
                f"column {width:,} as the others do"
            )
        cells = [row.cells[n] for n in columns]
        pixels.append(_values(path, row, cells if cells[1:] else " ".join(cells).split()))
        texts.append(Row(row.line, [row.cells[n] for n in kept]))
        if len(pixels[-1]) != len(pixels[0]):
            raise InputError(
                f"{path}, line {row.line}: {len(pixels[-1]):,} pixels, but line {texts[0].line} "
                f"has {len(pixels[0]):,}"
            )
    if not pixels:
        raise InputError(f"{path} has no rows of pixels outside its comments")
    return texts, np.stack(pixels)


def _values(path: Path, row: Row, words: list[str]) -> np.ndarray:
    """Give numbers as uint8 where that holds them, as it does for nearly every such table."""
    with suppress(ValueError):
        values = np.array(words, np.float64)
        with np.errstate(invalid="ignore"):
            small = values.astype(np.uint8)
        return small if np.array_equal(small, values) else values
    word = next(w for w in words if "," in w or not _NUMBER.fullmatch(w))
    remedy = "; write decimals with a point, and no commas" if _NUMBER.fullmatch(word) else ""
    raise InputError(f"{path}, line {row.line}: the pixel '{word[:40]}' is not a number{remedy}")


def _end_with_labels(
    path: Path, rows: list[Row], ends: list[int], inner: np.ndarray, options: ReadOptions
) -> int | None:
    """Tell whether the first (0) or the last (1) of the unnamed columns holds labels."""
    n_columns = inner.shape[1] + 2
    n_pixels = math.prod(options.image_shape or [math.isqrt(n_columns)] * 2)
    has_spare_column = n_columns - 1 in (n_pixels, 3 * n_pixels)
    if options.image_shape and not has_spare_column:
        return None
    counts = [Counter(row.cells[end] for row in rows) for end in (0, 1)]
    varied = [end for end in (0, 1) if len(counts[end]) > 1]
    likely = [end for end in (0, 1) if not any(map(_NUMBER.fullmatch, counts[end]))]
    if not likely:
        likely = [end for end in varied if min(counts[end].values()) > 1]
        # A pixel's values may recur too, while classes of a single image do not.
        if len(likely) == 1 and len(varied) == 2:
            gaps = [_gap(rows, end, beside) for end, beside in enumerate(inner[:, [0, -1]].T)]
            if gaps[likely[0]] < gaps[1 - likely[0]]:
                likely = varied
    if not likely and has_spare_column:
        likely = varied or [0, 1]
    if len(likely) > 1:
        raise InputError(
            f"{path}: the labels could be in the first column or the last; give "
            f"{ends[0] + 1} or {ends[1] + 1} as {option('labels')}"
        )
    if not likely:
        return None
    column = ends[likely[0]] + 1
    announce(f"{path}: took column {column} as the labels; {option('labels')} chooses otherwise")
    return likely[0]


def _gap(rows: list[Row], end: int, pixels: np.ndarray) -> float:
    """Give the mean distance of an end's numbers from the pixels beside it. A pixel's is small."""
    try:
        return float(np.abs(np.array([row.cells[end] for row in rows], float) - pixels).mean())
    except ValueError:
        return math.inf
