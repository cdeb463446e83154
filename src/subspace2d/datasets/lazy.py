"""A stack of images that stays on disk."""

from collections.abc import Callable
from types import EllipsisType
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from subspace2d.core.arrays import size_text
from subspace2d.datasets.errors import check_room

_Index: TypeAlias = int | np.integer | slice | EllipsisType | list[int] | np.ndarray

_BLOCK_BYTES = 2**23


class LazyImages:
    """Images that are read and prepared when indexed. Safe to index from several threads.

    ``read(start, stop)`` gives those images, and keeps no state between calls. ``stored_bytes``
    is the room that one of them takes while it is read, where that exceeds the result.
    """

    def __init__(
        self,
        name: str,
        read: Callable[[int, int], np.ndarray],
        shape: tuple[int, ...],
        dtype: np.dtype,
        stored_bytes: int = 0,
    ) -> None:
        self.shape, self.dtype, self.ndim = shape, dtype, len(shape)
        self._name, self._read = name, read
        each = max(stored_bytes, int(np.prod(shape[1:])) * dtype.itemsize)
        self._block = max(1, _BLOCK_BYTES // each)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<{size_text(self.shape)} {self.dtype} images, on disk at {self._name}>"

    def __getitem__(self, key: _Index | tuple[_Index, ...]) -> np.ndarray:
        if isinstance(key, tuple):
            if key[0] is Ellipsis:
                return self[:][key]
            images = self[key[0]]
            is_stack = images.ndim == self.ndim
            return images[(slice(None), *key[1:]) if is_stack else key[1:]]
        if isinstance(key, int | np.integer):
            index = range(len(self))[key]
            return self[index : index + 1][0]
        if isinstance(key, slice) and key.step in (None, 1):
            return self._run(range(len(self))[key])
        indices = np.arange(len(self))[key]
        images = self._empty(len(indices))
        for position, index in enumerate(indices):
            images[position] = self[index]
        return images

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("images on disk cannot become an array without a copy")
        return np.asarray(self[:], dtype=dtype)

    def _empty(self, n_images: int) -> np.ndarray:
        shape = (n_images, *self.shape[1:])
        if n_images > self._block:
            check_room(self._name, shape, self.dtype.itemsize)
        return np.empty(shape, self.dtype)

    def _run(self, run: range) -> np.ndarray:
        images = self._empty(len(run))
        for offset in range(0, len(run), self._block):
            part = run[offset : offset + self._block]
            images[offset : offset + self._block] = self._read(part.start, part.stop)
        return images
