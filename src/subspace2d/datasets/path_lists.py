"""Lists of paths and labels: CSV, TSV, OpenCV's ``path;label`` and Caffe's ``path label``."""

import os
from pathlib import Path

from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.errors import InputError, option
from subspace2d.datasets.file_names import excluded, labels_by_pattern
from subspace2d.datasets.labels import Labels, choose_label_column, column_labels
from subspace2d.datasets.options import ReadOptions
from subspace2d.datasets.stacking import read_files
from subspace2d.datasets.tables import LABEL_HEADING, Row, Table, locate, names_image

_ROWS_SEARCHED = 50
_VERDICTS = {"0", "1", "-1", "true", "false", "yes", "no", "same", "different"}


def read_path_list(table: Table, options: ReadOptions) -> Dataset:
    """Read the images that a list names, in its order. Paths are relative to the list."""
    path, path_column = table.format.path, table.format.image_column
    rows = list(table.rows)
    _check_not_pairs(path, rows, path_column)

    names = [row.cell(path_column).replace("\\", "/") for row in rows]
    dropped = excluded(names, options.exclude)
    skipped = {locate(path, name): "excluded" for name in names if name in dropped}
    rows = [row for row, name in zip(rows, names, strict=True) if name not in dropped]
    names = [name for name in names if name not in dropped]
    if not rows:
        raise InputError(f"{path} lists no images after {option('exclude')}")

    files = [locate(path, name) for name in names]
    for row, name, file in zip(rows, names, files, strict=True):
        if not name:
            raise InputError(f"{path}, line {row.line}: the path is missing")
        if not options.skip_unreadable and not os.path.isfile(file):  # noqa: PTH113
            raise FileNotFoundError(
                f"{path}, line {row.line}: there is no file '{row.cell(path_column)}' "
                f"(looked for {file}; paths are relative to the list)"
            )
    labels: Labels | None
    if options.label_pattern:
        options.warn_unused(f"{path} together with {option('label_pattern')}", "labels")
        labels = labels_by_pattern(names, options.label_pattern)
    else:
        headings = _other_columns(path, table.header, rows, path_column)
        column = choose_label_column(path, headings, options.labels)
        labels = None if column is None else column_labels(path, rows, column)
    return read_files(str(path), files, labels, skipped, options)


def _check_not_pairs(path: Path, rows: list[Row], path_column: int) -> None:
    """Refuse rows of two images and a yes or no, as lists for verification have."""

    def holds_another_image(row: Row, column: int) -> bool:
        shorter, longer = sorted((row.cell(column), row.cell(path_column)), key=len)
        return not longer.endswith(shorter) and names_image(path, row.cell(column))

    first_rows = rows[:_ROWS_SEARCHED]
    others = set(range(max(len(row.cells) for row in rows))) - {path_column}
    with_images = {
        column
        for column in others
        if 2 * sum(holds_another_image(row, column) for row in first_rows) > len(first_rows)
    }
    if not with_images:
        return
    values = [{row.cell(column).lower() for row in rows} for column in others - with_images]
    has_verdicts = any(len(each) == 2 and each <= _VERDICTS for each in values)
    if has_verdicts or all(len(each) <= 2 for each in values):
        raise InputError(
            f"{path} is a list of pairs of images, as for verification, and not a data set. Give "
            "a list with one image and its class in each row; if the second image is a mask, "
            "delete that column"
        )


def _other_columns(
    path: Path, header: Row | None, rows: list[Row], path_column: int
) -> dict[int, str]:
    """Give the heading, or else the number, of each column that could hold the labels."""
    width = len(header.cells) if header else max(len(rows[0].cells), 2)
    for row in rows:
        if len(row.cells) > width:
            raise InputError(
                f"{path}, line {row.line}: {len(row.cells)} columns, where there should be "
                f"{width}; put quotes round a value that holds the separator"
            )
    headings = {}
    for column in range(width):
        heading = header.cells[column] if header else str(column + 1)
        if column == path_column or heading in ("", "#"):  # Pandas and R head row numbers so.
            continue
        if LABEL_HEADING.fullmatch(heading) or any(row.cell(column) for row in rows):
            headings[column] = heading
    return headings
