"""Files of arrays, each seen as a list of named variables."""

import gzip
import math
import re
import struct
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from subspace2d.datasets.errors import InputError, reading
from subspace2d.datasets.hdf5 import hdf5_variables
from subspace2d.datasets.matlab import matlab_variables
from subspace2d.datasets.pictures import check_npy_length, npy_header
from subspace2d.datasets.variables import DiskArray, Slices, Variable, kind_of

if TYPE_CHECKING:
    import zarr

IDX_NAME = re.compile(r"(idx\d?(-\w+)?|ubyte)(\.gz)?$", re.IGNORECASE)
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def is_array_file(path: Path) -> bool:
    """Tell whether a path is a Zarr store, or is named as a file of arrays."""
    if path.is_dir():
        return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))
    return path.suffix.lower() in _READERS or bool(IDX_NAME.search(path.name))


def variables_in(path: Path) -> list[Variable]:
    """List the arrays in a file."""
    by_name = _READERS.get(path.suffix.lower(), ("an IDX file", _idx))
    kind, reader = ("a Zarr store", _zarr) if path.is_dir() else by_name
    with reading(path, kind):
        return list(reader(path))


def _read_npy(path: Path, key: Slices) -> np.ndarray:
    """Map the file anew for each read, so that pages already read do not stay resident."""
    return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False)[key])


def _npy(path: Path) -> Iterator[Variable]:
    with path.open("rb") as file:
        shape, dtype = npy_header(file)
        check_npy_length(file, path, shape, dtype)
    array = DiskArray(dtype, partial(_read_npy, path.absolute()))
    yield Variable(path, "", shape, kind_of(dtype), array)


def _npz(path: Path) -> Iterator[Variable]:
    def fetch(member: str) -> np.ndarray:
        with zipfile.ZipFile(path) as archive, archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    shape, dtype = npy_header(file)
                yield Variable(
                    path, member[:-4], shape, kind_of(dtype), partial(fetch, member), dtype.itemsize
                )


def _idx(path: Path) -> Iterator[Variable]:
    def open_idx() -> IO[bytes] | gzip.GzipFile:
        return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")

    with open_idx() as file:
        zeros, code, rank = struct.unpack(">HBB", file.read(4))
        if zeros or code not in _IDX_TYPES:
            raise InputError(f"{path} does not begin as an IDX file does")
        shape = struct.unpack(f">{rank}I", file.read(4 * rank))
    dtype = np.dtype(_IDX_TYPES[code])

    def fetch() -> np.ndarray:
        with open_idx() as file:
            file.seek(4 + 4 * rank)
            values = file.read(math.prod(shape) * dtype.itemsize)
            if file.read(1):  # Reading to the end also has gzip test its checksum.
                raise InputError(f"{path} is longer than its header says")
        return np.frombuffer(values, dtype).reshape(shape)

    yield Variable(path, "", shape, "numbers", fetch, dtype.itemsize)


def _zarr(path: Path) -> Iterator[Variable]:
    import zarr

    root = zarr.open(path.absolute(), mode="r")
    members = root.members(max_depth=None) if isinstance(root, zarr.Group) else [("", root)]
    for name, array in sorted(members, key=lambda member: member[0]):
        if isinstance(array, zarr.Array):
            values = DiskArray(np.dtype(array.dtype), partial(_read_zarr, array))
            yield Variable(path, name, array.shape, kind_of(values.dtype), values)


def _read_zarr(array: "zarr.Array", key: Slices) -> np.ndarray:
    return np.asarray(array[key])


_READERS: dict[str, tuple[str, Callable[[Path], Iterator[Variable]]]] = {
    ".npy": ("a .npy file", _npy),
    ".npz": ("a .npz file", _npz),
    ".mat": ("a MATLAB file", matlab_variables),
    ".h5": ("an HDF5 file", hdf5_variables),
    ".hdf5": ("an HDF5 file", hdf5_variables),
}
