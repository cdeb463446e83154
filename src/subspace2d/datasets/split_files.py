"""Published splits: files that hold the positions of the training images and of the test images."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from subspace2d.core.arrays import IntArray
from subspace2d.datasets.array_files import is_array_file, variables_in
from subspace2d.datasets.errors import InputError, check_file_not_pointer, option
from subspace2d.datasets.file_names import natural_order
from subspace2d.datasets.folders import is_hidden
from subspace2d.datasets.load import expand_wildcards
from subspace2d.datasets.variables import Variable, describe


def read_split_files(
    patterns: Sequence[str | os.PathLike[str]], n_images: int, folder: Path
) -> list[tuple[IntArray, IntArray]]:
    """The split in each file that these paths, wildcards or folders name, counted from 0."""
    files = []
    for path in map(Path, expand_wildcards(folder / Path(each).expanduser() for each in patterns)):
        if not path.exists():
            raise FileNotFoundError(f"{option('splits')}: there is no file '{path}'")
        if is_array_file(path) or not path.is_dir():
            files.append(path)
            continue
        inside = [
            each for each in path.iterdir() if is_array_file(each) and not is_hidden(each.name)
        ]
        if not inside:
            raise InputError(f"{option('splits')}: {path} holds no .mat, .npz or HDF5 file")
        files += sorted(inside, key=lambda each: natural_order(each.name))
    return [_read_split(file, n_images) for file in files]


def _read_split(path: Path, n_images: int) -> tuple[IntArray, IntArray]:
    """Without a list of test images, all the others are tested."""
    check_file_not_pointer(path)
    variables = variables_in(path) if is_array_file(path) else []
    sides = []
    for part in ("train", "test"):
        named = [v for v in variables if v.parts == [part] and not v.is_named_as_labels]
        sides.append([v for v in named if v.name.lower() == f"{part}idx"] or named)
    if len(sides[0]) != 1 or len(sides[1]) > 1:
        raise InputError(
            f"{path} should be a .mat, .npz or HDF5 file with trainIdx and testIdx, but it holds "
            f"{describe(variables) if variables else 'no arrays'}"
        )
    train = _positions(sides[0][0], n_images)
    rest = np.setdiff1d(np.arange(n_images), train)
    test = _positions(sides[1][0], n_images) if sides[1] else rest
    if shared := len(np.setdiff1d(test, rest)):
        raise InputError(f"{path} tests on {shared:,} of its own training images")
    return train, test


def _positions(variable: Variable, n_images: int) -> IntArray:
    """Read positions, which count from 1 in MATLAB's files; or a mask."""
    is_list = variable.kind == "numbers" and variable.is_vector and variable.size > 0
    values = variable.read().ravel() if is_list else np.zeros(0)
    if not is_list or values.dtype.kind == "c" or np.any(values != np.round(values.astype(float))):
        raise InputError(f"{variable} should be one list of whole numbers, which are positions")
    if len(values) == n_images and np.isin(values, (0, 1)).all():
        return np.flatnonzero(values)
    first, last = variable.first_index, variable.first_index + n_images - 1
    if values.min() < first or values.max() > last:
        raise InputError(
            f"{variable} runs from {values.min():g} to {values.max():g}, but the {n_images:,} "
            f"images are numbered {first} to {last}. Positions count from 1 in a .mat file, and "
            "from 0 in any other. Is it a split of these images?"
        )
    if len(np.unique(values)) < len(values):
        raise InputError(f"{variable} lists an image twice")
    return values.astype(np.intp) - first
