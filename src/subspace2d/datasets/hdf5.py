"""HDF5 files, which must hold all of their own data."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from subspace2d.datasets.errors import InputError
from subspace2d.datasets.variables import DiskArray, Kind, Slices, Variable

if TYPE_CHECKING:
    import h5py


def _read(path: Path, name: str, key: Slices) -> np.ndarray:
    """Open the file for each read, so that no handle is held."""
    import h5py

    with h5py.File(path, "r") as file:
        array = file[name]
        is_text = h5py.check_string_dtype(array.dtype)
        return array.asstr("utf-8")[key].astype(str) if is_text else array[key]


def hdf5_members(file: "h5py.File") -> Iterator[tuple[str, "h5py.Group | h5py.Dataset"]]:
    """Give a file's groups and data sets, unless any leads to another file."""
    import h5py

    def refuse(name: str, other: str) -> InputError:
        return InputError(
            f"{file.filename}: '{name}' is a link to another file, {other}, which is not followed; "
            "give that file, or copy its data into this one"
        )

    links: list[tuple[str, object]] = []
    file.visititems_links(lambda name, link: links.append((name, link)))
    for name, link in links:
        if isinstance(link, h5py.ExternalLink):
            raise refuse(name, link.filename)
    for name, link in links:
        if isinstance(link, h5py.HardLink):
            item = file[name]
            if isinstance(item, h5py.Dataset):
                sources = [s.file_name for s in item.virtual_sources()] if item.is_virtual else []
                for other in (*(entry[0] for entry in item.external or ()), *sources):
                    if other != ".":
                        raise refuse(name, other)
            yield name, item


def hdf5_variables(path: Path) -> Iterator[Variable]:
    """List the arrays in an HDF5 file."""
    import h5py

    with h5py.File(path, "r") as file:
        seen = set()  # One data set can have several names.
        for name, item in hdf5_members(file):
            is_array = isinstance(item, h5py.Dataset) and item.shape
            if is_array and not name.startswith("#") and item not in seen:
                seen.add(item)
                array = DiskArray(item.dtype, partial(_read, path.absolute(), name))
                kind: Kind = "text" if item.dtype.kind in "OS" else "numbers"
                yield Variable(path, name, item.shape, kind, array)
