"""Estimators to and from what a file holds. A class is known only by its registered name."""

from functools import partial

from sklearn.base import BaseEstimator

from subspace2d import registry
from subspace2d.catalogue import CATALOGUE
from subspace2d.core.arrays import is_foreign, to_numpy
from subspace2d.core.state import Stateful, Stored, learnt
from subspace2d.persistence.tree import Tree, TreeWriter
from subspace2d.plugin_files import plugin_modules


class MissingClassError(Exception):
    """A file names a class that is not registered here."""


def state_tree(writer: TreeWriter, value: BaseEstimator) -> Tree:
    """Describe an estimator in full, or refuse a value that no file can hold."""
    other = partial(state_tree, writer)
    if is_foreign(value):
        return writer.tree(to_numpy(value), other)
    if (entry := CATALOGUE.entry_of(type(value))) is None:
        raise ValueError(
            f"a {type(value).__name__} cannot be saved: a model file holds only arrays, plain "
            "data, and estimators of subspace2d or of a class given to subspace2d.register"
        )
    state = value._get_state() if isinstance(value, Stateful) else learnt(value)
    parameters = value._get_parameters() if isinstance(value, Stateful) else value.get_params(False)
    return {
        "kind": "estimator",
        "name": entry.name,
        "plugin": _origin(type(value)) if entry.provenance == registry.PLUGIN else None,
        "parameters": writer.each(parameters, other),
        "state": writer.each(state, other),
    }


def _origin(estimator_type: type) -> str:
    files = {module.__name__: file.name for file, module in plugin_modules.items()}
    return files.get(estimator_type.__module__, estimator_type.__module__)


def public_tree(writer: TreeWriter, value: BaseEstimator) -> Tree:
    """Describe an estimator's parameters and public attributes, for programs other than ours."""
    other = partial(public_tree, writer)
    if is_foreign(value):
        return writer.tree(to_numpy(value), other)
    if not isinstance(value, BaseEstimator):
        return None
    names = [name for name in dir(value) if name.endswith("_") and not name.startswith("_")]
    attributes = {name: getattr(value, name) for name in names if hasattr(value, name)}
    return {
        "class": type(value).__name__,
        "parameters": writer.each(value.get_params(deep=False), other),
        "attributes": writer.each(attributes, other),
    }


def restore(value: object) -> BaseEstimator:
    """Build every estimator that is stored in ``value``."""
    match value:
        case list() | tuple():
            return type(value)(map(restore, value))
        case dict():
            return {key: restore(item) for key, item in value.items()}
        case Stored():
            estimator = _class_of(value)(**restore(value.parameters))
            if isinstance(estimator, Stateful):
                estimator._set_state(restore(value.state))
            else:
                vars(estimator).update(restore(value.state))
            return estimator
    return value


def _class_of(stored: Stored) -> type[BaseEstimator]:
    entry = CATALOGUE.lookup(stored.name)
    if entry and (entry.provenance == registry.PLUGIN) == (stored.plugin is not None):
        return type(entry.estimator)
    if stored.plugin is None:
        raise MissingClassError(
            f"needs {stored.name!r}; this subspace2d has no such estimator, a newer one may"
        )
    raise MissingClassError(
        f"needs the plug-in {stored.name!r}, from {stored.plugin}. Install its package, give its "
        "file to --plugin, or call subspace2d.register before loading."
    )
