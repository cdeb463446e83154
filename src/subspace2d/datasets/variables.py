"""An array in a file, whose shape is known before it is read."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from subspace2d.core.arrays import Array
from subspace2d.datasets.errors import InputError, check_room, reading

_SMALL = 2**26


@dataclass(frozen=True)
class Variable:
    """An array in a file.

    ``kind`` is "numbers", "text", "cell", "pickle" or, for what only MATLAB reads, "object".
    ``fetch`` gives the array or, where the format allows, a stand-in that reads it when
    indexed.
    """

    path: Path
    name: str
    shape: tuple[int, ...]
    kind: str
    fetch: Callable[[], Array]
    itemsize: int = 1
    on_disk: bool = False

    def __str__(self) -> str:
        return f"'{self.name}' in {self.path}" if self.name else str(self.path)

    @property
    def is_matlab(self) -> bool:
        """Whether MATLAB's habits apply: samples last, and pixels column by column."""
        return self.path.suffix.lower() == ".mat"

    def open(self) -> Array:
        """Give the array, on disk if it can stay there."""
        if self.kind == "pickle":
            raise InputError(
                f"{self} holds Python objects, which could run code when loaded; save it as "
                "numbers or text, for instance with .astype(str)"
            )
        if not self.on_disk and math.prod(self.shape) * self.itemsize > _SMALL:
            check_room(self, self.shape, self.itemsize)
        with reading(self.path, "an array file"):
            return self.fetch()

    def read(self) -> np.ndarray:
        """Give the array, in memory."""
        array = self.open()
        if self.on_disk:
            check_room(self, self.shape, self.itemsize)
        with reading(self.path, "an array file"):
            return np.array(array[...]) if self.on_disk else array


def kind_of(dtype: np.dtype) -> str:
    """Give the ``kind`` of a variable of this type."""
    return "pickle" if dtype.kind == "O" else "text" if dtype.kind in "SUT" else "numbers"
