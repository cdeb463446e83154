"""What ``test`` and ``splits`` mean: the protocols that come with a data set, as values of cv."""

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.probe_sets import Tests, add_probe_sets, has_names
from subspace2d.datasets.split_files import read_split_files
from subspace2d.evaluation.provenance import without_folders
from subspace2d.evaluation.splits import FixedSplits

_Path: TypeAlias = str | os.PathLike[str]
SplitList: TypeAlias = _Path | Sequence[_Path] | Sequence[tuple[ArrayLike, ArrayLike]]
Splits: TypeAlias = SplitList | Mapping[str, SplitList]
"""The argument ``splits``: files or index lists, or several sets of them by their names."""


def are_named(test: Tests | None, splits: Splits | None) -> bool:
    """True if these give protocols under names, each of which has a result of its own."""
    return has_names(test) or isinstance(splits, Mapping)


def fixed_splits(
    data: Dataset,
    cv: object,
    test: Tests | None,
    splits: Splits | None,
    folder: Path = Path(),
) -> tuple[Dataset, dict[str, object]]:
    """The data set with any test images added, and a value of ``cv`` for each protocol.

    A lone protocol is under "", as ``cv`` itself is if the other two are None.
    """
    arguments = {"cv": cv, "test": test, "splits": splits}
    if len(given := [key for key, value in arguments.items() if value is not None]) > 1:
        raise ValueError(f"{given[0]} and {given[1]} both say which images are tested. Give one.")
    if test is not None:
        data, train, tests = add_probe_sets(data, test, folder)
        return data, {
            name: FixedSplits(f"test:{name}" if name else "test", [(train, positions)])
            for name, positions in tests.items()
        }
    if splits is None:
        return data, {"": cv}
    named = splits if isinstance(splits, Mapping) else {"": splits}
    if not named:
        raise ValueError("splits names no files.")
    n_images = len(data.images)
    return data, {str(k): _read(str(k), each, n_images, folder) for k, each in named.items()}


def _read(name: str, given: object, n_images: int, folder: Path) -> FixedSplits:
    """Files are known by their name in the table, or else by the path that was given."""
    listed = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(listed, Iterable):
        raise ValueError(f"splits takes files, as '50Train/*.mat', or index lists; got {given!r}.")
    listed = list(listed)
    if not (listed and all(isinstance(each, str | os.PathLike) for each in listed)):
        return FixedSplits(f"given:{name}" if name else "given", listed)
    pairs = read_split_files(listed, n_images, folder)
    paths = [os.fspath(each) for each in listed]
    path = paths[0] if len(paths) == 1 else os.path.commonprefix(paths) + "*"  # noqa: RUF071
    return FixedSplits(f"files:{name or without_folders(path)}", pairs)


def listed_cvs(given: object) -> list[object]:
    """An experiment's ``cv``, which is one value or a list, with a name for any index lists."""
    is_list = isinstance(given, list | tuple) and not _is_index_lists(given)
    cvs: list[object] = list(given) if isinstance(given, list | tuple) and is_list else [given]
    if not cvs:
        raise ValueError("the list is empty.")
    for place, cv in enumerate(cvs):
        if isinstance(cv, list | tuple) and _is_index_lists(cv):
            cvs[place] = FixedSplits(f"given:list {place + 1}" if is_list else "given", cv)
        elif not (cv is None or isinstance(cv, str | int | FixedSplits) or hasattr(cv, "split")):
            raise ValueError(
                "it takes text such as 'per-class:5x10', a number, a splitter, or index lists as "
                "[(train, test)]."
            )
    return cvs


def _is_index_lists(cv: Sequence[object]) -> bool:
    """True for ``[(train, test), ...]``, and not for a list of such lists."""
    if not (cv and isinstance(cv[0], list | tuple) and len(cv[0]) == 2):
        return False
    train = cv[0][0]
    if isinstance(train, list | tuple):
        return all(isinstance(position, Number | np.bool_) for position in train)
    return isinstance(train, range | np.ndarray)
