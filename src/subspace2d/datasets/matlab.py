"""MATLAB files, whose variables are listed alike for v5 and v7.3."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from subspace2d.datasets.hdf5 import hdf5_members
from subspace2d.datasets.variables import Kind, Variable, kind_of

_KINDS: dict[str, Kind] = {
    "cell": "cell",
    "char": "text",
    "logical": "numbers",
    "sparse": "numbers",
}
_NUMBERS = re.compile(r"double|single|u?int\d+")


def matlab_variables(path: Path) -> Iterator[Variable]:
    """List the arrays in a .mat file. A struct's fields are named like 'db/x'."""
    from scipy.io.matlab import matfile_version

    return _v73(path) if matfile_version(str(path), appendmat=False)[0] == 2 else _v5(path)


def _kind(matlab_class: str) -> Kind:
    return "numbers" if _NUMBERS.fullmatch(matlab_class) else _KINDS.get(matlab_class, "object")


def _fields(path: Path, prefix: str, struct: np.ndarray) -> Iterator[Variable]:
    """List a struct's fields. Each field of an array of structs is like a cell array."""
    from scipy.sparse import issparse

    for field in struct.dtype.names or ():
        name = f"{prefix}/{field}"
        cells = np.empty(struct.shape, object)
        for index in np.ndindex(struct.shape):  # hdf5storage merges cells that share a shape.
            cells[index] = struct[field][index]
        value = cells.item() if cells.size == 1 else cells
        if not isinstance(value, np.ndarray) and issparse(value):
            yield Variable(path, name, value.shape, "numbers", value.toarray, value.dtype.itemsize)
        elif isinstance(value, np.ndarray) and value.dtype.names:
            yield from _fields(path, name, value)
        elif isinstance(value, np.ndarray):
            kind: Kind = "cell" if value.dtype == object else kind_of(value.dtype)
            yield Variable(path, name, value.shape, kind, value)


def _v5(path: Path) -> Iterator[Variable]:
    from scipy.io import loadmat, whosmat
    from scipy.sparse import issparse

    def fetch(name: str) -> np.ndarray:
        value = loadmat(str(path), appendmat=False, spmatrix=False, variable_names=[name])[name]
        return value.toarray() if issparse(value) else value

    for name, shape, matlab_class in whosmat(str(path), appendmat=False):
        kind = _kind(matlab_class)
        if matlab_class == "struct":
            yield from _fields(path, name, fetch(name))
        elif kind != "object":
            itemsize = 1 if matlab_class in ("uint8", "logical") else 8
            yield Variable(path, name, shape, kind, partial(fetch, name), itemsize)
        elif not name.startswith("__"):
            yield Variable(path, name, (), kind, partial(fetch, name))


def _v73(path: Path) -> Iterator[Variable]:
    import h5py
    import hdf5storage

    def fetch(name: str) -> np.ndarray:
        return np.asarray(hdf5storage.read(path=name, filename=str(path)))

    variables, struct_arrays = [], []
    with h5py.File(path, "r") as file:
        structs = {""}  # The groups whose members are variables of their own.
        for name, item in hdf5_members(file):
            if name.startswith("#") or name.rpartition("/")[0] not in structs:
                continue
            matlab_class = item.attrs.get("MATLAB_class", "")
            matlab_class = np.asarray(matlab_class).astype(str).item()
            kind = _kind(matlab_class)
            if "MATLAB_sparse" in item.attrs:
                shape = (int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1)
                variables.append(
                    Variable(path, name, shape, "numbers", partial(_sparse, path, name, shape), 8)
                )
            elif isinstance(item, h5py.Group) and matlab_class in ("struct", ""):
                # The fields of an array of structs are references, without a class of their own.
                if matlab_class and any(
                    "MATLAB_class" not in field.attrs for field in item.values()
                ):
                    struct_arrays.append(name)
                else:
                    structs.add(name)
            elif kind == "object" or isinstance(item, h5py.Group):
                variables.append(Variable(path, name, (), "object", partial(fetch, name)))
            elif not item.attrs.get("MATLAB_empty"):
                shape = item.shape[::-1]  # MATLAB's axes run the other way.
                shape = shape[:-1] if kind == "text" else shape
                variables.append(
                    Variable(path, name, shape, kind, partial(fetch, name), item.dtype.itemsize)
                )
    yield from variables  # Nothing is read until the whole file is known to be free of links.
    for name in struct_arrays:
        yield from _fields(path, name, fetch(name))


def _sparse(path: Path, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Read a sparse matrix of v7.3, which is a group of its compressed columns' three vectors."""
    import h5py
    from scipy.sparse import csc_array

    with h5py.File(path, "r") as file:
        group = file[name]
        if "data" not in group:
            return np.zeros(shape)
        data, rows, starts = (group[part][...].ravel() for part in ("data", "ir", "jc"))
    if data.dtype.names:
        data = data["real"] + 1j * data["imag"]
    matrix = csc_array((data, rows.astype(np.int64), starts.astype(np.int64)), shape)
    matrix.check_format()  # Otherwise a damaged index writes outside the array.
    return matrix.toarray()
