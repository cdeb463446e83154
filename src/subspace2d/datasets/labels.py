"""Labels from a variable beside the images, from a file of their own, or from a table's column."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import size_text
from subspace2d.datasets.array_files import is_array_file, variables_in
from subspace2d.datasets.errors import (
    InputError,
    announce,
    check_file_not_pointer,
    option,
    reading,
    some,
)
from subspace2d.datasets.file_names import normalize_label
from subspace2d.datasets.tables import LABEL_HEADING, MISSING, Row, read_lines, split_rows
from subspace2d.datasets.variables import Variable, describe

Labels: TypeAlias = NDArray[np.str_ | np.integer]

_ROUNDED_BY_EXCEL = re.compile(r"\d[.,]\d+E\+\d\d")
_PARTNERS = [  # What to replace in the name of a file of images, to get that of its labels.
    (r"images(.)idx3", r"labels\1idx1"),
    (r"images", "labels"),
    (r"(?<![A-Za-z])[Xx](?![A-Za-z])", "y"),
    (r"(?<![A-Za-z])X(?![A-Za-z])", "Y"),
]


def find_labels(
    images: Variable, variables: list[Variable], counts: set[int], wanted: str | None
) -> Labels | None:
    """Give an array's labels, whose number must be among ``counts``, or None if there are none.

    They are the variable or file that is ``wanted``; else the variable with a usual name; else
    the only one that fits. An array without a name has them in a file beside it.
    """
    others = [variable for variable in variables if variable is not images]
    if wanted:
        named = [variable for variable in others if variable.name == wanted]
        return _values(named[0], counts) if named else _from_file(images, others, wanted, counts)
    if not images.name:
        return _from_partner(images, counts)

    if images.parts:  # y_train never labels x_test, even if the two halves are of one size.
        others = [v for v in others if {"train", "test"} & set(v.parts) <= set(images.parts)]
    fitting = _named_as_labels(images, others, counts)
    if not fitting:
        vectors = [v for v in others if v.is_vector and v.size in counts - {1}]
        fitting = list(filter(_could_be_labels, vectors))
        if len(fitting) == 1:
            announce(f"took {fitting[0]} as the labels; {option('labels')} chooses otherwise")
    if len(fitting) > 1:
        raise InputError(
            f"{images.path}: the labels could be {describe(fitting)}; choose with "
            f"{option('labels')}"
        )
    return _values(fitting[0], counts) if fitting else None


def _named_as_labels(images: Variable, others: list[Variable], counts: set[int]) -> list[Variable]:
    """Give the variables that are named as labels and fit. One that does not fit is an error."""
    named = [v for v in others if v.is_named_as_labels and v.size > 0]
    named = [v for v in named if v.parts == images.parts] or named  # x_test goes with y_test.
    fitting = [v for v in named if counts & {*v.shape, v.size}]
    if named and not fitting:
        if named[0].kind == "object":
            raise InputError(
                f"{named[0]} is a MATLAB object (string, categorical or table), which only MATLAB "
                "reads; save it again after cellstr(...)"
            )
        if named[0].size > 1:
            raise _miscount(images, named[0], named[0].size)
    return fitting


def _miscount(images: Variable, labels: object, count: int) -> InputError:
    return InputError(
        f"{labels} has {count:,} labels, which fits no axis of {images} ({size_text(images.shape)})"
    )


def _could_be_labels(variable: Variable) -> bool:
    """Rule out times, frequencies, file names and indices: classes are whole, and recur."""
    try:
        values = _values(variable, set())
    except InputError:
        if variable.kind == "pickle":
            raise
        return False
    return 1 < len(np.unique(values)) < len(values)


def _from_partner(images: Variable, counts: set[int]) -> Labels | None:
    for old, new in _PARTNERS:
        partner = images.path.with_name(re.sub(old, new, images.path.name))
        if partner != images.path and partner.exists():
            labels = _from_file(images, [], str(partner), counts)
            if "idx" not in old:  # IDX files always come in such pairs.
                announce(f"took the labels from {partner}; {option('labels')} chooses otherwise")
            return labels
    return None


def _from_file(images: Variable, others: list[Variable], name: str, counts: set[int]) -> Labels:
    path = Path(name)
    if not path.exists():
        message = f"{option('labels')}: '{name}' is not a file"
        if others:
            message += f", nor a variable of {images.path}, which has {describe(others)}"
        raise InputError(message)
    check_file_not_pointer(path)
    if is_array_file(path):
        variables = variables_in(path)
        if len(variables) > 1:
            variables = [v for v in variables if v.is_named_as_labels] or variables
        if len(variables) != 1:
            raise InputError(f"{path} should hold just the labels, but has {describe(variables)}")
        labels = _values(variables[0], counts)
    else:
        labels = _read_text_labels(path)
    if len(labels) not in counts:
        raise _miscount(images, path, len(labels))
    return labels


def _values(variable: Variable, counts: set[int]) -> Labels:
    """Read labels as a vector of text or of integers."""
    values = variable.read()
    if variable.kind == "cell":
        cells = [np.asarray(cell) for cell in values.ravel()]
        if any(cell.size != 1 or cell.dtype.kind not in "buifSU" for cell in cells):
            raise InputError(f"{variable} does not hold one label in each cell")
        values = np.array([cell.item() for cell in cells])
    elif not variable.is_vector:
        values = _from_one_hot(variable, values, counts)
    values = values.ravel()
    if values.dtype.kind in "SUT":
        with reading(variable, "text in UTF-8"):
            texts = [v.decode() if isinstance(v, bytes) else v for v in values.tolist()]
        return np.array([normalize_label(text) for text in texts])
    if values.dtype.kind == "f":
        whole = (values == np.round(values)) & (np.abs(values) <= 2**53)
        if not whole.all():
            index = int(np.argmin(whole))
            raise InputError(
                f"{variable}: label {index} (counting from 0) is {values[index]}; labels must be "
                "text, or whole numbers that their type holds exactly"
            )
    elif values.dtype.kind not in "biu":
        raise InputError(f"{variable} has type {values.dtype}; labels must be text or integers")
    return values if values.dtype == np.uint64 else values.astype(np.int64)


def _from_one_hot(variable: Variable, values: np.ndarray, counts: set[int]) -> Labels:
    if values.ndim == 2 and variable.kind == "numbers" and np.isin(values, (0, 1)).all():
        for rows in (values, values.T):
            if len(rows) in counts and (rows.sum(axis=1) == 1).all():
                return rows.argmax(axis=1) + variable.first_index
    raise InputError(
        f"{variable} is {size_text(variable.shape)}, but labels are a vector or a one-hot matrix; "
        f"choose another with {option('labels')}"
    )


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


def column_labels(path: Path, rows: Sequence[Row], column: int) -> Labels:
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
    alike = [" and ".join(map(repr, sorted(each))) for each in spellings.values() if len(each) > 1]
    if alike:
        announce(
            f"{path}: labels that differ only in case, spacing or .0 stay apart: {some(alike)}"
        )
    if marks := sorted(MISSING.intersection(labels)):
        announce(f"{path}: {some(marks)} may mark a missing label, but is read as a class")
    return np.array(labels)


def _read_text_labels(path: Path) -> Labels:
    """Read one label a line, under a heading or not."""
    rows = list(split_rows(path, read_lines(path), ","))
    rows = [row for row in rows if not row.cells[0].startswith("# ")]
    texts = [row.cells[0] for row in rows]
    for n, text in enumerate(texts[:5]):
        if LABEL_HEADING.fullmatch(text) and texts.count(text) == 1:  # A class 'target' recurs.
            rows = rows[n + 1 :]
            break
    for row in rows:
        if len(row.cells) > 1 or re.search("[;\t\n]", row.cells[0]):
            raise InputError(f"{path}, line {row.line}: there should be one label on each line")
    return column_labels(path, rows, 0)
