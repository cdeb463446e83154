"""The result store: finished pieces of a long computation, kept on disk so that it can continue."""

import os
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from subspace2d.core.atomic import atomic_write, sweep
from subspace2d.persistence.models import DAMAGE, read_array


class ResultStore:
    """A folder with a file of arrays for each key.

    A key is a fingerprint of all that its result depends on. Under the key None, or without a
    folder, nothing is kept.
    """

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        self._folder = None if folder is None else Path(folder).expanduser()
        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)
            sweep(self._folder, "*.npz")

    def __bool__(self) -> bool:
        return self._folder is not None

    def read(self, key: str | None) -> dict[str, np.ndarray] | None:
        """The arrays, if they were kept and are whole."""
        if not (self._folder and key):
            return None
        path = self._folder / f"{key}.npz"
        if not path.exists():
            return None
        try:
            with zipfile.ZipFile(path) as archive:
                record = read_array(archive, f"{key}.npy")
            return {name: record[name] for name in record.dtype.names or ()}
        except DAMAGE:
            message = f"A checkpoint in {self._folder} is damaged, so that work is done again."
            warnings.warn(message, stacklevel=1)
            return None

    def write(self, key: str | None, arrays: Mapping[str, ArrayLike]) -> None:
        """Keep some arrays. A run that is killed leaves the whole file or none."""
        if not (self._folder and key):
            return
        # One record is several times quicker to write and read than a member for each array.
        values = {name: np.asarray(array) for name, array in arrays.items()}
        fields = [(name, value.dtype, value.shape) for name, value in values.items()]
        record = np.array(tuple(values.values()), fields)
        with atomic_write(self._folder / f"{key}.npz", is_cache=True) as file:
            np.savez(file, allow_pickle=False, **{key: record})
