"""The path protocol: optional methods by which an estimator serves every count at once.

A sweep asks for them. Where an estimator lacks one, or it returns None, the sweep refits at each
count, so a path must give what those refits would.

A transformer's ``transform_path(X_train, y_train, X_test, n_components)`` gives `FeaturePath`
tuples whose widths, end to end, match those rising counts. If it has a parameter ``shared``, it is
given a `FitCache`.

A classifier's ``predict_path(X_train, y_train, X_test, widths)`` gives the labels, (widths, test
rows), that fits on so many leading features predict. The widths rise, and the labels are numbers
from 0. If it has a parameter ``columns``, it is given those of the `FeaturePath`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from subspace2d.core.arrays import Array


class FeaturePath(NamedTuple):
    """Features for one or more counts. Those of the i-th are the first ``widths[i]`` columns."""

    train: Array
    test: Array
    widths: Sequence[int]
    positions: np.ndarray | None = None
    """Where ``transform`` puts each of these features, if it has another order."""
    columns: np.ndarray | None = None
    """For each feature, a number for the column of the feature matrices that it is in."""


def has_path(estimator: object, name: str) -> bool:
    """Whether the estimator has this path method, and it is no older than those it stands for.

    A user's subclass that replaces ``fit``, say, has made the path that it inherits untrue.
    """
    stands_for = {"fit", name.removesuffix("_path")}
    for base in type(estimator).__mro__:
        if name in vars(base):
            return True
        if stands_for.intersection(vars(base)) and not base.__module__.startswith("subspace2d."):
            return False
    return False


def is_overridden(estimator: object, *methods: str) -> bool:
    """Whether a subclass from outside this package has replaced one of these methods.

    A shortcut that this package takes would then pass over the user's code.
    """
    modules = (getattr(getattr(estimator, name), "__module__", None) for name in methods)
    return not all(str(module).startswith("subspace2d.") for module in modules)
