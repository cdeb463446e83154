"""The laws that every method obeys, as a check that users can run on their own."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator, clone

from subspace2d.core.arrays import to_numpy
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.paths import FeaturePath, has_parameter, has_path
from subspace2d.core.schemes import SEPARATE
from subspace2d.methods.projection import Projection2D

_DIMENSION = 3


class _Broken(Exception):
    pass


@dataclass(frozen=True)
class _Case:
    """An estimator, and samples of the kind that it takes."""

    estimator: BaseEstimator
    X: np.ndarray
    y: np.ndarray

    def at(self, dimension: int | None = None, **settings: object) -> BaseEstimator:
        given = self.estimator.get_params()
        settings |= {k: 0 for k, v in given.items() if k.endswith("random_state") and v is None}
        if dimension is not None and "n_components" in given:
            settings["n_components"] = dimension
        return clone(self.estimator).set_params(**settings)

    def fitted(self, dimension: int | None = None, **settings: object) -> BaseEstimator:
        return self.at(dimension, **settings).fit(self.X.copy(), self.y.copy())


def _output(model: BaseEstimator, X: np.ndarray) -> np.ndarray:
    return np.asarray((model.transform if hasattr(model, "transform") else model.predict)(X))


def _require_close(a: np.ndarray, b: np.ndarray, complaint: str) -> None:
    if a.shape != b.shape or not np.allclose(a, b, rtol=0, atol=1e-5 * np.abs(b).max()):
        raise _Broken(complaint)


def _require_same_features(a: np.ndarray, b: np.ndarray, complaint: str) -> None:
    """The order and the signs of features do not matter, so compare their inner products."""
    _require_close(a @ a.T, b @ b.T, complaint)


def _leaves_its_input_unchanged(case: _Case) -> None:
    X, y = case.X.copy(), case.y.copy()
    model = case.at().fit(X, y)
    steps: dict[str, Callable[[], object]] = {"fit": lambda: None}
    steps["transform" if hasattr(model, "transform") else "predict"] = lambda: _output(model, X)
    if isinstance(model, Projection2D) and model.input_kind != "color":
        given = X.reshape(len(X), -1) if model.input_kind == "vector" else X
        labels = y if model.supervised else None
        options = {"cache": FitCache()} if has_parameter(model, "solve", "cache") else {}
        steps["solve"] = lambda: case.fitted().solve(given, 2, labels, **options)
    for name, step in steps.items():
        step()
        if not (np.array_equal(X, case.X) and np.array_equal(y, case.y)):
            raise _Broken(f"{name} changes its input, as X -= mean would; write X = X - mean")


def _keeps_its_parameters(case: _Case) -> None:
    model = case.at()
    before = repr(model.get_params())
    if isinstance(model, Projection2D) and "n_components" not in model.get_params():
        raise _Broken("__init__ must name n_components, and each other parameter; not **kwargs")
    if model.fit(case.X.copy(), case.y) is not model:
        raise _Broken("fit must return the estimator")
    if repr(model.get_params()) != before:
        raise _Broken("fit changes a parameter")


def _is_repeatable(case: _Case) -> None:
    again = case.at().fit(case.X[::-2] * 0.5, case.y[::-2]).fit(case.X.copy(), case.y)
    complaint = "two fits on the same images differ; draw randomness from a random_state parameter"
    _require_close(_output(again, case.X), _output(case.fitted(), case.X), complaint)


def _treats_each_image_by_itself(case: _Case) -> None:
    model = case.fitted()
    whole = _output(model, case.X)
    if not np.isfinite(whole).all():
        raise _Broken("some features are NaN or infinite")
    complaint = "the result for an image depends on the others in its batch"
    _require_close(_output(model, case.X[4::-1].copy())[::-1], whole[:5], complaint)


def _ignores_labels_unless_supervised(case: _Case) -> None:
    if getattr(case.estimator, "supervised", True) is False:
        blind = case.at().fit(case.X.copy(), np.roll(case.y, 3))
        complaint = "its fit depends on the labels, but it does not declare supervised = True"
        _require_close(_output(blind, case.X), _output(case.fitted(), case.X), complaint)


def _works_in_every_scheme(case: _Case) -> None:
    model = case.estimator
    if not isinstance(model, Projection2D):
        return
    if model.input_kind == "vector" or "scheme" not in model.get_params():
        return
    for scheme in model.schemes:
        fitted = case.fitted(_DIMENSION, scheme=scheme)
        rebuilt = fitted.inverse_transform(fitted.transform(case.X))
        if rebuilt.shape != case.X.shape or not np.isfinite(rebuilt).all():
            raise _Broken(f"the {scheme} scheme does not rebuild images")


def _is_nested_if_it_says_so(case: _Case) -> None:
    model = case.estimator
    if not (isinstance(model, Projection2D) and model.nested):
        return
    settings = {} if model.scheme in SEPARATE else {"scheme": "right"}
    largest = case.fitted(_DIMENSION + 1, **settings)
    for dimension in range(1, _DIMENSION + 1):
        _require_same_features(
            largest.truncate(dimension).transform(case.X),
            case.fitted(dimension, **settings).transform(case.X),
            f"it declares nested = True, but its fit for {dimension} component(s) is not the "
            f"leading part of that for {_DIMENSION + 1}",
        )


def _has_a_path_that_equals_refits(case: _Case) -> None:
    X, y, dimensions = case.X, case.y, list(range(1, _DIMENSION + 1))
    if has_path(case.estimator, "transform_path"):
        paths = (
            FeaturePath(*p) for p in case.at().transform_path(X.copy(), y, X[::2], dimensions) or ()
        )
        features = [to_numpy(path.test)[:, :width] for path in paths for width in path.widths]
        for dimension, given in zip(dimensions, features, strict=bool(features)):
            complaint = f"transform_path differs from a fit with n_components={dimension}"
            _require_same_features(given, _output(case.fitted(dimension), X[::2]), complaint)
    if has_path(case.estimator, "predict_path"):
        rows, widths = X.reshape(len(X), -1), [5, 20, 60]
        answers = case.at().predict_path(rows[::2].copy(), y[::2], rows[1::2].copy(), widths)
        for width, given in zip(widths, answers, strict=True) if answers is not None else ():
            refit = case.at().fit(rows[::2, :width], y[::2]).predict(rows[1::2, :width])
            if not np.array_equal(given, refit):
                raise _Broken(f"predict_path differs from a fit on the first {width} features")


_LAWS = {
    "leaves its input unchanged": _leaves_its_input_unchanged,
    "keeps its parameters": _keeps_its_parameters,
    "repeatable": _is_repeatable,
    "treats each image by itself": _treats_each_image_by_itself,
    "ignores labels unless supervised": _ignores_labels_unless_supervised,
    "nested": _is_nested_if_it_says_so,
    "works in every scheme": _works_in_every_scheme,
    "path equals refits": _has_a_path_that_equals_refits,
}


def check_method(estimator: BaseEstimator | type[BaseEstimator]) -> None:
    """Check that a method or a classifier obeys the laws that `compare` relies on.

    It must leave its input and its parameters unchanged, give the same fit twice, and treat each
    image by itself. A `Projection2D` must also work in every scheme, and be nested and unsupervised
    if it says so. A ``transform_path`` or ``predict_path`` must give what refits give.

    Parameters
    ----------
    estimator : estimator or class
        Copies of it are fitted on 48 generated images of 12x10, in 6 classes.

    Raises
    ------
    AssertionError
        Names the first law that is broken.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> s2d.check_method(s2d.PCA2D(3))
    """
    estimator = estimator() if isinstance(estimator, type) else estimator
    kind, rng = getattr(estimator, "input_kind", None), np.random.default_rng(0)
    y, shape = np.repeat(np.arange(6), 8), (12, 10, 3) if kind == "color" else (12, 10)
    smooth = np.cumsum(rng.normal(size=(54, *shape)), axis=1).cumsum(axis=2)
    X = 120 + 4 * smooth[48:][y] + 3 * smooth[:48] + 3 * rng.standard_t(4, (48, *shape))
    X = np.abs(X)
    if kind is None and hasattr(estimator, "transform"):  # It gets rows if it refuses a stack.
        try:
            with warnings.catch_warnings(action="ignore"):
                _Case(estimator, X, y).fitted()
        except ValueError:
            X = X.reshape(len(X), -1)
    if not hasattr(estimator, "transform") and not hasattr(estimator, "image_shape"):
        X = X.reshape(len(X), -1)  # A classifier takes features.
    for name, law in _LAWS.items():
        heading = f"{type(estimator).__name__} breaks the law {name!r}"
        try:
            with warnings.catch_warnings(action="ignore"):
                law(_Case(estimator, X.copy(), y.copy()))
        except _Broken as broken:
            raise AssertionError(f"{heading}: {broken}.") from None
