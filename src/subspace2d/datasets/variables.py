"""The arrays in a file, and which of them holds the images."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import EllipsisType
from typing import Literal, TypeAlias

import numpy as np

from subspace2d.core.arrays import size_text
from subspace2d.datasets.errors import InputError, announce, check_room, option, reading, some

Kind: TypeAlias = Literal["numbers", "text", "cell", "pickle", "object"]
"""What a variable holds. An "object" is one that only MATLAB reads."""

Slices: TypeAlias = slice | EllipsisType | tuple[slice, ...]

_SMALL_BYTES = 2**26
_IMAGES_NAME = re.compile(r"(.*/)?(x|fea|data?|images?|imgs?|faces)", re.IGNORECASE)
_LABEL_WORD = re.compile(r"y|gnd|gt|lab|lbls?|\w*labels?|targets?|class(es)?|subjects?|persons?")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_PARTS = re.compile("train|test|val", re.IGNORECASE)


@dataclass(frozen=True)
class DiskArray:
    """A stand-in for an array, which ``read``s only what is indexed. It can be pickled."""

    dtype: np.dtype
    read: Callable[[Slices], np.ndarray]

    def __getitem__(self, key: Slices) -> np.ndarray:
        return self.read(key)


StoredArray: TypeAlias = np.ndarray | DiskArray


@dataclass(frozen=True)
class Variable:
    """An array in a file, whose shape is known before it is read.

    ``values`` is the array, in memory or on disk, or a function that reads all of it, which then
    takes ``itemsize`` bytes a value.
    """

    path: Path
    name: str
    shape: tuple[int, ...]
    kind: Kind
    values: StoredArray | Callable[[], np.ndarray]
    itemsize: int = 1

    def __str__(self) -> str:
        return f"'{self.name}' in {self.path}" if self.name else str(self.path)

    @property
    def is_matlab(self) -> bool:
        """Whether MATLAB's habits apply: samples last, and pixels column by column."""
        return self.path.suffix.lower() == ".mat"

    @property
    def first_index(self) -> int:
        """The number of the first class, where only its place tells a class: 1 in MATLAB."""
        return 1 if self.is_matlab else 0

    @property
    def size(self) -> int:
        """The number of values."""
        return math.prod(self.shape)

    @property
    def is_vector(self) -> bool:
        """Whether at most one axis is longer than 1."""
        return bool(self.shape) and max(self.shape) == self.size

    @property
    def is_named_as_labels(self) -> bool:
        """Whether the name is one that people give to labels: gnd, y_train, trainLabels..."""
        name = _PARTS.sub("_", self.name.rpartition("/")[2])
        words = [word.lower() for word in _WORDS.findall(name)]
        describes_classes = {"names", "num", "n", "count", "counts"}.intersection(words)
        return any(map(_LABEL_WORD.fullmatch, words)) and not describes_classes

    @property
    def parts(self) -> list[str]:
        """The parts of a data set that the name mentions: ["test"] for x_test."""
        return _PARTS.findall(self.name.lower())

    def open(self) -> StoredArray:
        """Give the array, on disk if it can stay there."""
        if self.kind == "pickle":
            raise InputError(
                f"{self} holds Python objects, which could run code when loaded; save it as "
                "numbers or text, for instance with .astype(str)"
            )
        if not callable(self.values):
            return self.values
        if self.size * self.itemsize > _SMALL_BYTES:
            check_room(self, self.shape, self.itemsize)
        with reading(self.path, "an array file"):
            return self.values()

    def read(self) -> np.ndarray:
        """Give the array, in memory."""
        array = self.open()
        if not isinstance(array, DiskArray):
            return array
        check_room(self, self.shape, array.dtype.itemsize)
        with reading(self.path, "an array file"):
            return np.array(array[...])


def kind_of(dtype: np.dtype) -> Kind:
    """Give the ``kind`` of a variable of this type."""
    if dtype.kind == "O":
        return "pickle"
    return "text" if dtype.kind in "SUT" else "numbers"


def describe(variables: list[Variable]) -> str:
    """List variables with their shapes."""
    descriptions = [f"'{v.name}' ({size_text(v.shape) or v.kind})" for v in variables]
    return some(descriptions, 12) or "nothing"


def find_images(
    path: Path, variables: list[Variable], wanted: str | None, labels_name: str | None
) -> Variable:
    """Give the variable asked for, the only one that fits, or the largest if its name is usual."""
    if wanted:
        for variable in variables:
            if variable.name == wanted:
                return variable
        raise InputError(f"{path} has no '{wanted}'; it holds {describe(variables)}")
    if len(variables) == 1 and variables[0].kind in ("numbers", "pickle"):
        return variables[0]
    others = [v for v in variables if not v.is_named_as_labels and v.name != labels_name]
    candidates = list(filter(_could_be_images, others))
    if not candidates:
        candidates = [v for v in variables if _could_be_images(v) or _IMAGES_NAME.fullmatch(v.name)]
    if not candidates:
        raise InputError(f"{path} holds no array of images, only {describe(variables)}")
    if len(candidates) == 1:
        return candidates[0]
    largest = max(candidates, key=lambda variable: variable.size)
    if [v for v in candidates if _IMAGES_NAME.fullmatch(v.name)] != [largest]:
        raise InputError(
            f"{path}: the images could be {describe(candidates)}; choose with {option('variable')}"
        )
    announce(f"took {largest} as the images; {option('variable')} chooses otherwise")
    return largest


def _could_be_images(variable: Variable) -> bool:
    if variable.kind == "cell":
        return any(map(is_matrix, variable.read().flat))
    return variable.kind == "numbers" and variable.size > 1 and not variable.is_vector


def is_matrix(cell: object) -> bool:
    """Tell whether a MATLAB cell holds real numbers, in several rows and columns."""
    if not isinstance(cell, np.ndarray) or cell.dtype.kind not in "buif":
        return False
    return cell.ndim >= 2 and min(cell.shape[:2]) > 1
