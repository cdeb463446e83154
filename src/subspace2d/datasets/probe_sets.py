"""Test sets that come with a data set: other files, other variables, or some of its own paths."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from subspace2d.core.arrays import IntArray, plain, size_text, to_numpy
from subspace2d.datasets.array_files import is_array_file, variables_in
from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.errors import InputError, announce, option
from subspace2d.datasets.file_names import composed, matching
from subspace2d.datasets.lazy import LazyImages
from subspace2d.datasets.load import expand_wildcards, read_source
from subspace2d.datasets.options import ReadOptions

ProbeSet: TypeAlias = str | os.PathLike[str] | Dataset | tuple[ArrayLike, ArrayLike]
Tests: TypeAlias = ProbeSet | Mapping[str, ProbeSet | Mapping[str, str]]
"""The argument ``test``: one test set, a table that describes one, or several by their names."""

_KEYS = ("source", "variable", "labels", "pattern")
_MOST_SCALE_RATIO = 20


class ProbeSets(NamedTuple):
    """All the images in one data set, and the positions of those that train and of each test set.

    The name of a lone test set is "".
    """

    data: Dataset
    train: IntArray
    tests: dict[str, IntArray]


def has_names(test: object) -> bool:
    """True if ``test`` holds test sets under their names, and is not itself one."""
    return isinstance(test, Mapping) and not any(key in _KEYS for key in test)


def add_probe_sets(data: Dataset, test: Tests, folder: Path) -> ProbeSets:
    """Find or read the test sets. Every image of ``data`` that is in none of them trains."""
    named = dict(test) if isinstance(test, Mapping) and has_names(test) else {"": test}
    if not named:
        raise InputError(f"{option('test')} names no test set")
    parts = [_in_memory(data, "the training set")]
    n_own = n_images = len(parts[0].images)
    tests = {}
    for name, given in named.items():
        found = _find(data, given, folder)
        if isinstance(found, Dataset):
            parts.append(_in_memory(found, title_of_test(name)))
            _check_alike(parts[0], parts[-1], title_of_test(name))
            found = np.arange(n_images, n_images + len(parts[-1].images))
            n_images += len(found)
        tests[str(name)] = found
    train = np.setdiff1d(np.arange(n_own), np.concatenate(list(tests.values())))
    if not len(train):
        raise InputError(f"{option('test')} matches every image, and leaves none to train on")
    sets = ProbeSets(_joined(parts), train, tests)
    _check_copies(sets)
    return sets


def title_of_test(name: str) -> str:
    """What messages call the test set of this name."""
    return f"the test set '{name}'" if name else "the test set"


def _find(data: Dataset, given: object, folder: Path) -> Dataset | IntArray:
    """A test set's images or, if they are among those of ``data``, their positions."""
    if isinstance(given, Dataset):
        return given
    if isinstance(given, str | os.PathLike):
        return _find_by_text(data, os.fspath(given), None, folder)
    if isinstance(given, tuple | list) and len(given) == 2 and np.ndim(given[1]) == 1:
        return Dataset(images=given[0], labels=given[1])
    if not isinstance(given, Mapping):
        raise InputError(
            "a test set is a path, a variable, a wildcard on the paths, a Dataset or a pair "
            f"(X, y); got {type(given).__name__}. Give several in a table, under their names"
        )
    is_text = all(isinstance(value, str | os.PathLike) for value in given.values())
    table = {key: os.fspath(value) for key, value in given.items()} if is_text else {}
    if table.keys() == {"pattern"}:
        return _find_by_pattern(data, table["pattern"])
    if table.keys() - {"labels"} == {"source"}:
        return _find_by_text(data, table["source"], table.get("labels"), folder)
    if "variable" not in table or not table.keys() <= {"source", "variable", "labels"}:
        raise InputError(
            "the table of a test set has text under pattern alone, or under source, variable or "
            f"both, with any labels; got the keys {', '.join(map(str, given)) or 'of none'}"
        )
    source = folder / Path(table["source"]).expanduser() if "source" in table else data.source
    if source is None:
        raise InputError("the training images come from no file, so give the test set a source")
    return _read(data, Path(source), table["variable"], table.get("labels"), folder)


def _find_by_text(data: Dataset, text: str, labels: str | None, folder: Path) -> Dataset | IntArray:
    """Take the text for a path, else for a variable, else for a wildcard."""
    path, source = folder / Path(text).expanduser(), Path(data.source or "").expanduser()
    if text and path.exists():
        return _read(data, path, None, labels, folder)
    if text in _variable_names(source):
        return _read(data, source, text, labels, folder)
    if data.paths and labels is None:
        names = _relative_paths(data)
        if hits := matching(names, text):
            return np.flatnonzero([name in hits for name in names])
    matches = expand_wildcards([path])
    if len(matches) > 1 and is_array_file(Path(matches[0])):
        raise InputError(
            f"{option('test')}: '{text}' matches {len(matches)} files of arrays; give each under a "
            'name, as in test = { A = "a.mat", B = "b.mat" } or --test A=a.mat --test B=b.mat'
        )
    if matches != [str(path)]:
        return _read(data, path, None, labels, folder)
    message = f"{option('test')}: there is no file or folder '{text}'"
    if variables := _variable_names(source):
        message += f", nor such a variable among {', '.join(variables)}"
    elif data.paths:
        message += f", nor does it match a path such as {_relative_paths(data)[0]}"
    raise InputError(message)


def _find_by_pattern(data: Dataset, pattern: str) -> IntArray:
    if not data.paths:
        raise InputError("the images come from an array, so they have no paths for a pattern")
    try:
        search = re.compile(composed(pattern)).search
    except re.error as error:
        raise InputError(f"'{pattern}' is not a regular expression ({error})") from None
    names = [composed(name) for name in _relative_paths(data)]
    hits = np.flatnonzero([bool(search(n) or search(n.rpartition("/")[2])) for n in names])
    if not len(hits):
        raise InputError(f"the pattern '{pattern}' matches no path, such as {names[0]}")
    return hits


def _relative_paths(data: Dataset) -> list[str]:
    """The images' paths within their folder, or from their list's, so that nothing above counts."""
    source = Path(data.source or "").expanduser()
    paths = [Path(path) for path in data.paths or ()]
    for base in (source, source.parent):
        if all(path.is_relative_to(base) for path in paths):
            return [path.relative_to(base).as_posix() for path in paths]
    return [path.as_posix() for path in paths]


def _variable_names(path: Path) -> list[str]:
    if not (path.exists() and is_array_file(path)):
        return []
    return [variable.name for variable in variables_in(path) if variable.name]


def _read(
    data: Dataset, path: Path, variable: str | None, labels: str | None, folder: Path
) -> Dataset:
    """Read a test set with the options of ``data``, but for those that name what it lacks."""
    options = data._options or ReadOptions()
    if labels is not None and (folder / labels).is_file():
        labels = str(folder / labels)
    if variable is None:
        names = _variable_names(path)
        variable = options.variable if options.variable in names else None
        is_column = not names and options.labels and not Path(options.labels).is_file()
        if labels is None and (options.labels in names or is_column):
            labels = options.labels
    options = replace(options, variable=variable, labels=labels, lazy=False)
    return read_source(path, options)


def _in_memory(data: Dataset, title: str) -> Dataset:
    """The data set with NumPy arrays, of which the labels fit the images."""
    images = data.images[:] if isinstance(data.images, LazyImages) else to_numpy(plain(data.images))
    labels = None if data.labels is None else np.ravel(to_numpy(plain(data.labels)))
    if np.ndim(images) < 2 or not len(images):
        raise InputError(f"{title} holds no images")
    if labels is not None and len(labels) != len(images):
        raise InputError(f"{title} has {len(images):,} images but {len(labels):,} labels")
    return replace(data, images=np.asarray(images), labels=labels)


def _check_alike(train: Dataset, test: Dataset, title: str) -> None:
    """Refuse a test set that no method could take as it takes the training images."""
    ours, theirs = train.images.shape[1:], test.images.shape[1:]
    if ours != theirs:
        raise InputError(
            f"the images of {title} are {size_text(theirs)}, but the training images are "
            f"{size_text(ours)}; {option('size')} gives both the same height and width"
        )
    if train.labels is not None and test.labels is None:
        raise InputError(
            f"{title} has no labels; name their variable or file, as in "
            'test = { source = "probe.npy", labels = "probe.txt" } or with --test-labels'
        )
    if train.preprocessing and test.preprocessing:
        keys = (train.preprocessing.keys() | test.preprocessing.keys()) - {"size", "tensor"}
        for key in sorted(keys):
            if train.preprocessing.get(key) != test.preprocessing.get(key):
                raise InputError(f"{title} and the training set differ in {key}; load them alike")
    reach = [
        max(float(part.images[:].max()), -float(part.images[:].min())) for part in (train, test)
    ]
    if max(reach) > _MOST_SCALE_RATIO * min(reach):
        announce(
            f"the values of {title} reach {reach[1]:.3g}, but the training images' {reach[0]:.3g}; "
            "if one of them was scaled, scale the other alike"
        )


def _joined(parts: list[Dataset]) -> Dataset:
    """The first data set, with the images of the others after its own. Labels match by name."""
    if len(parts) == 1:
        return parts[0]
    labels = [part.labels for part in parts if part.labels is not None]
    if not all(each.dtype.kind in "biuf" for each in labels):
        labels = [np.array([_label_text(label) for label in each.tolist()]) for each in labels]
    paths = [path for part in parts for path in part.paths or [""] * len(part.images)]
    return replace(
        parts[0],
        images=np.concatenate([part.images[:] for part in parts]),
        labels=None if parts[0].labels is None else np.concatenate(labels),
        paths=paths if any(paths) else None,
        _files=None,
    )


def _label_text(label: object) -> str:
    """A label as a folder would be named, so that 7, 7.0 and "7" are one class."""
    if isinstance(label, bytes):
        return label.decode()
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return composed(str(label))


def _check_copies(sets: ProbeSets) -> None:
    """Warn of test images that are also training images, and refuse a test set made of them.

    Some published sets hold a few duplicates, so those do not stop a run.
    """
    digests = [hash(image.tobytes()) for image in sets.data.images[:]]
    trained = {digests[position]: position for position in sets.train}

    def name_of(position: int, part: IntArray) -> str:
        path = sets.data.paths[position] if sets.data.paths else ""
        return path or f"image {np.searchsorted(part, position)} (counting from 0)"

    for name, test in sets.tests.items():
        copies = [position for position in test if digests[position] in trained]
        if not copies:
            continue
        original = name_of(trained[digests[copies[0]]], sets.train)
        message = (
            f"{len(copies):,} of the {len(test):,} images of {title_of_test(name)} have an "
            f"identical copy among the training images, as {name_of(copies[0], test)} has in "
            f"{original}"
        )
        if len(copies) == len(test):
            raise InputError(
                f"{message}; give only the training images as the source, or the test set as a "
                "wildcard on its paths"
            )
        announce(f"{message}, which biases the scores")
