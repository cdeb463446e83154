"""Estimators to and from what a file holds. A class is known only by its registered name."""

from functools import partial

from sklearn.base import BaseEstimator

from subspace2d import registry
from subspace2d.catalogue import CATALOGUE
from subspace2d.core.arrays import is_foreign, to_numpy
from subspace2d.core.state import State, Stateful, Stored, learnt
from subspace2d.persistence.tree import Tree, TreeWriter
from subspace2d.plugin_files import plugin_modules


class MissingClassError(Exception):
    """A file names a class that is not registered here."""


def state_tree(writer: TreeWriter, value: BaseEstimator) -> Tree:
    """Describe an estimator in full, or refuse a value that no file can hold."""
    other = partial(state_tree, writer)
    if is_foreign(value):
        return writer.tree(to_numpy(value), other)
    entry = CATALOGUE.entry_of(type(value))
    if entry is None:
        raise ValueError(
            f"a {type(value).__name__} cannot be saved: a model file holds only arrays, plain "
            "data, and estimators of subspace2d or of a class given to subspace2d.register"
        )
    state = value._get_state() if isinstance(value, Stateful) else learnt(value)
    return {
        "kind": "estimator",
        "name": entry.name,
        "plugin": _origin(type(value)) if entry.provenance == registry.PLUGIN else None,
        "parameters": writer.each(_parameters(value), other),
        "state": writer.each(state, other),
    }


def _parameters(estimator: BaseEstimator) -> State:
    """The parameters as a file holds them."""
    if isinstance(estimator, Stateful):
        return estimator._get_parameters()
    return estimator.get_params(deep=False)


def _origin(estimator_type: type) -> str:
    """The plug-in file, or else the module, that defines a user's class."""
    files = {module.__name__: file.name for file, module in plugin_modules.items()}
    return files.get(estimator_type.__module__, estimator_type.__module__)


def public_tree(writer: TreeWriter, value: object) -> Tree:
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
        "parameters": writer.each(_parameters(value), other),
        "attributes": writer.each(attributes, other),
    }


def restore(stored: Stored) -> BaseEstimator:
    """Build a stored estimator, and those that it holds."""
    estimator_type = _class_of(stored)
    estimator = estimator_type(**{key: _restored(item) for key, item in stored.parameters.items()})
    state = {key: _restored(item) for key, item in stored.state.items()}
    if isinstance(estimator, Stateful):
        estimator._set_state(state)
    else:
        vars(estimator).update(state)
    return estimator


def _restored(value: object) -> object:
    """The value, with every stored estimator in it built."""
    match value:
        case list() | tuple():
            return type(value)(map(_restored, value))
        case dict():
            return {key: _restored(item) for key, item in value.items()}
        case Stored():
            return restore(value)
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
