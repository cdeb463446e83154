"""What an estimator can declare to a sweep, and how that is read.

A path is an optional method that serves every dimension at once. Where an estimator lacks one, or
it returns None, the sweep refits at each dimension, so a path must give what those refits would.

A transformer's ``transform_path(X_train, y_train, X_test, n_components)`` gives `FeaturePath`
tuples, with one width for each of those rising dimensions. If it has a parameter ``cache``, it is
given the `FitCache` of the split.

A classifier's ``predict_path(X_train, y_train, X_test, widths)`` gives the labels, (widths, test
rows), that fits on so many leading features predict. The widths rise, and the labels are numbers
from 0. If it has a parameter ``columns``, it is given those of the `FeaturePath`.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from subspace2d.core.arrays import Array, IntArray


class FeaturePath(NamedTuple):
    """Features at one or more dimensions. Those of the i-th are the first ``widths[i]`` columns."""

    train: Array
    test: Array
    widths: Sequence[int]
    positions: IntArray | None = None
    """Where ``transform`` puts each of these features, if it has another order."""
    columns: IntArray | None = None
    """For each feature, a number for the column of the feature matrices that it is in."""


def declares(estimator: object, attribute: str, *methods: str) -> bool:
    """Whether this class attribute is true, and holds for the estimator's present methods.

    It speaks of the methods of the class that sets it. A subclass that replaces one of them must
    set it again, just as one that replaces ``__eq__`` must set ``__hash__``.
    """
    for base in type(estimator).__mro__:
        members = vars(base)
        if attribute in members:
            return bool(members[attribute])
        if any(method in members for method in methods):
            return False
    return False


def is_trusted(estimator: object, *methods: str) -> bool:
    """Whether the estimator declares ``trusted = True`` for these methods.

    They then take images in any type and leave them unchanged, give finite features or known
    labels, and agree with the estimator's paths. So they need no copies and no checks.
    """
    return declares(estimator, "trusted", *methods)


def has_path(estimator: object, name: str) -> bool:
    """Whether the estimator has this path method, and no subclass has made it untrue."""
    stands_for = ("fit", name.removesuffix("_path"))
    if declares(estimator, name, *stands_for):
        return True
    return callable(getattr(estimator, name, None)) and is_trusted(estimator, *stands_for)


def has_parameter(estimator: object, method: str, parameter: str) -> bool:
    """Whether a method of the estimator names this parameter."""
    return parameter in _parameters(getattr(type(estimator), method))


@lru_cache
def _parameters(function: Callable[..., object]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)
