"""The tables of an experiment file, read into data sets and the arguments of `compare`."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from subspace2d import registry
from subspace2d.catalogue import CATALOGUE
from subspace2d.core import formulas
from subspace2d.core.parameters import check_flags, check_texts
from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.load import BUNDLED, load_dataset
from subspace2d.evaluation.estimators import (
    Grid,
    Listing,
    labelled,
    read_classifiers,
    read_methods,
    title_of,
)
from subspace2d.evaluation.fixed_splits import fixed_splits
from subspace2d.evaluation.grids import read_dimensions
from subspace2d.evaluation.provenance import without_folders
from subspace2d.evaluation.reconstruction_error import Examples

Table: TypeAlias = Mapping[str, Any]
"""A TOML table, or the dict that stands for one."""

_READING = [
    name
    for name in inspect.signature(load_dataset).parameters
    if name not in ("lazy", "skip_unclear_labels")
]
_SPLITTING = ("cv", "test", "splits")
_SHOWING = ("rebuilt_components", "examples")
_ABOUT = ("citation", "bibtex")


@contextmanager
def at_key(key: str) -> Iterator[None]:
    """Say which key an error belongs to."""
    try:
        yield
    except (ValueError, TypeError, OSError) as error:
        raise ValueError(f"{key}: {error}") from error


def require_keys(table: Table, known: Sequence[str], where: str = "") -> None:
    """Refuse a key that a table cannot have, and suggest the nearest that it can."""
    for key in table:
        if key not in known:
            hint = registry.suggestion(str(key), list(known)) or f" It has: {', '.join(known)}."
            raise ValueError(f"Unknown key {f'{where}.{key}' if where else key!r}.{hint}")


def as_list(value: object) -> list[Any]:
    """The values of a key that takes one or several."""
    values = list(value) if isinstance(value, list | tuple) else [value]
    if not values:
        raise ValueError("the list is empty.")
    return values


@dataclass(frozen=True, kw_only=True)
class Data:
    """A data set of an experiment."""

    dataset: Dataset
    """Its ``source`` is its name in the experiment."""
    groups: ArrayLike | None = None
    cv: object = None
    """Its own splits, in place of the experiment's."""
    rebuilt_components: int | float | None = None
    examples: Examples | None = None
    about: dict[str, str]


def read_data(
    name: str, given: object, folder: Path, misplaced: Sequence[str], *, needs_labels: bool
) -> Data:
    """Load a data set from its table, its path, a `Dataset` or a pair of images and labels."""
    where = f"datasets.{name}"
    table: dict[str, Any] = dict(given) if isinstance(given, Mapping) else {"source": given}
    require_top_level(table, set(misplaced) - {"cv", *_SHOWING}, where)
    require_keys(
        table, [*_READING, "groups", "group_pattern", *_SPLITTING, *_SHOWING, *_ABOUT], where
    )
    if "source" not in table:
        raise ValueError(f"{where} needs a source: a path, or 'digits' for the bundled set.")
    about = {key: table.pop(key) for key in _ABOUT if key in table}
    showing = {key: table.pop(key) for key in _SHOWING if key in table}
    source = table.pop("source")
    cv, test, splits = (table.pop(key, None) for key in _SPLITTING)
    groups, pattern = table.pop("groups", None), table.pop("group_pattern", None)
    with at_key(where):
        check_texts(group_pattern=pattern, **about)
        check_flags(tensor=table.get("tensor", False))
        if not isinstance(groups, str | PathLike | None) and np.ndim(groups) != 1:
            raise ValueError(
                f"groups takes a variable, a column, a file or a list; got {groups!r}."
            )
        if isinstance(source, Dataset) or _is_pair(source):
            require_keys(table, ["tensor"])
            if not isinstance(source, Dataset):
                images, labels = source
                source = Dataset(images=images, labels=labels, paths=None, preprocessing={})
            dataset = replace(source, preprocessing={**source.preprocessing, **table})
        else:
            about["source"] = ", ".join(without_folders(str(each)) for each in as_list(source))
            dataset = _load(source, table, folder)
            if isinstance(groups, str | PathLike) or pattern:  # They are a second set of labels.
                options = table | {"labels": groups, "label_pattern": pattern, "lazy": True}
                groups = _load(source, options, folder).labels
        if needs_labels and dataset.labels is None:
            raise ValueError("the images have no labels. Set the key labels or label_pattern.")
        if test is not None or splits is not None:
            dataset, cvs = fixed_splits(dataset, cv, test, splits, folder)
            cv = list(cvs.values())
    return Data(dataset=replace(dataset, source=name), groups=groups, cv=cv, about=about, **showing)


def require_top_level(table: Table, keys: set[str], where: str) -> None:
    """In TOML, a key that is added at the end of the file falls into the last table."""
    if stray := sorted(keys.intersection(table)):
        raise ValueError(f"Move {where}.{stray[0]} to the top of the file, above the first table.")


def _is_pair(source: object) -> bool:
    return isinstance(source, tuple | list) and len(source) == 2 and np.ndim(source[1]) == 1


def _load(source: object, options: Table, folder: Path) -> Dataset:
    if not all(each and isinstance(each, str | PathLike) for each in as_list(source)):
        raise ValueError(f"source must be a path, or a list of them; got {source!r}.")
    paths = [folder / Path(each).expanduser() for each in as_list(source)]
    if isinstance(labels := options.get("labels"), str) and (folder / labels).is_file():
        options = {**options, "labels": folder / labels}
    if isinstance(source, str) and source in BUNDLED and not paths[0].exists():
        return load_dataset(source, **options)
    return load_dataset(paths if len(paths) > 1 else paths[0], **options)


@dataclass(frozen=True)
class Estimators:
    """The methods or the classifiers of an experiment, as `compare` takes them."""

    listing: dict[str, str | BaseEstimator]
    components: dict[str, list[int | float] | None]
    tune: dict[str, Grid]
    titles: dict[str, str]


def read_estimators(given: Listing | Table, role: str, misplaced: Sequence[str]) -> Estimators:
    """Read a list of names and estimators, or a table for each."""
    with at_key(f"{role}s"):
        if not isinstance(given, Mapping | str | BaseEstimator | list | tuple):
            raise ValueError(f"give a list of names, or a table for each {role}; got {given!r}.")
        items = dict(given) if isinstance(given, Mapping) and given else dict(labelled(given, role))
    result = Estimators({}, {}, {}, {})
    keys = [role, "title", "latex_title", "tune"]
    if role == "method":
        keys.append("components")
    read = read_methods if role == "method" else read_classifiers
    for name, value in items.items():
        where = f"{role}s.{name}"
        table: Table = value if isinstance(value, Mapping) else {role: value}
        with at_key(where):
            title = formulas.chosen_title(table.get("title"), table.get("latex_title"))
            ((_, item),) = labelled([(name, table.get(role, name))], role)
            estimator = CATALOGUE.make(item, role) if isinstance(item, str) else item
        parameters = [key.removeprefix("method__") for key in estimator.get_params()]
        require_top_level(table, set(misplaced) - {*keys, *parameters}, where)
        require_keys(table, [*keys, *(key for key in parameters if key != "n_components")], where)
        settings = {key: value for key, value in table.items() if key not in keys}
        if isinstance(item, str) and all(map(_survives_as_text, settings.values())):
            item = ":".join([item, *(f"{key}={value}" for key, value in settings.items())])
        elif settings:
            with at_key(where):
                item = registry.configure(estimator, name, settings)
        result.listing[name] = item
        if role not in table and isinstance(item, str):
            result.titles[name] = title_of(item, role)
        if table.get("components") is not None:
            with at_key(f"{where}.components"):
                result.components[name] = read_dimensions(table["components"])
        with at_key(where):
            (named,) = read({name: item})
        if "tune" in table:
            with at_key(f"{where}.tune"):
                named.tuned(table["tune"])
            result.tune[name] = table["tune"]
        if title is not None:
            result.titles[name] = title
    titles = [formulas.in_dollars(result.titles.get(name, name)) for name in result.listing]
    if twice := [title for title in titles if titles.count(title) > 1]:
        raise ValueError(f"Two {role}s would be printed as {twice[0]!r}. Give one a title.")
    return result


def _survives_as_text(value: object) -> bool:
    return ":" not in str(value) and registry.literal(str(value)) == value
