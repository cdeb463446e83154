"""One method on one split, with every classifier at every dimension, through the path protocol."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from subspace2d.core.arrays import Array, Stack, is_foreign, to_numpy
from subspace2d.core.compiled import clock
from subspace2d.core.dimensions import Dimension
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.paths import FeaturePath, has_parameter, has_path, is_trusted
from subspace2d.core.stacks import is_finite
from subspace2d.evaluation.estimators import Method, Setting
from subspace2d.evaluation.fits import Fitted, fit, private_copy
from subspace2d.evaluation.grids import data_limit
from subspace2d.persistence.fingerprint import examine, fingerprint

_BLENDS = 256


class Fold(NamedTuple):
    """The images of one split. ``codes`` numbers the training images' ``classes`` from 0."""

    train: Stack
    codes: np.ndarray
    classes: np.ndarray
    test: Stack
    seed: int
    shared: dict[bool, FitCache]
    """For the images as they are, under False, and made grey, under True."""
    wants_evidence: bool = False
    clean_test: Stack | None = None
    """For a measure that compares with them, the test images before any damage."""
    number: int = 0
    """The position in its plan of the split that it is, or that it lies within."""
    is_inner: bool = False
    """Whether both its parts are training images of that split."""


class Sweep(NamedTuple):
    """What one method did on one fold. The first axis of the last two is the classifier."""

    n_features: np.ndarray
    history: np.ndarray
    """The objective at each step of the last fit, if the method reports it."""
    fit_seconds: float
    seconds: np.ndarray
    predictions: np.ndarray
    """Positions in the fold's classes, (classifiers, dimensions, test images)."""
    evidence: list[str]
    """If the fold wants it, a digest of how the method and each classifier behaved."""
    details: Mapping[str, np.ndarray] = {}
    """Any further arrays that a measure keeps."""

    def of_classifier(self, place: int) -> "Sweep":
        """The sweep of one of the classifiers alone."""
        one = slice(place, place + 1)
        return self._replace(
            seconds=self.seconds[one],
            predictions=self.predictions[one],
            evidence=self.evidence[one],
        )


def sweep(
    method: Method,
    setting: Setting,
    classifiers: Sequence[BaseEstimator],
    dimensions: Sequence[Dimension],
    fold: Fold,
) -> Sweep:
    """Fit on the fold's training images, and predict its test images at these rising dimensions."""
    model = method.copy(fold.seed, setting) if setting else method.estimator  # Only to be read.
    if is_foreign(fold.train) and not get_tags(model).array_api_support:
        fold = fold._replace(train=to_numpy(fold.train), test=to_numpy(fold.test), shared={})
    fold = fold._replace(train=method.view(fold.train), test=method.view(fold.test))
    if most := data_limit(model, fold.codes):  # An inner fold allows fewer than its split.
        dimensions = [dimension and min(dimension, most) for dimension in dimensions]
    distinct = list(dict.fromkeys(dimensions))
    if method.own_classifier:
        result = _sweep_classifier(method, setting, distinct, fold)
    else:
        result = _sweep_transformer(method, setting, classifiers, distinct, fold)
    places = [distinct.index(dimension) for dimension in dimensions]
    n_features, predictions = result.n_features[places], result.predictions[:, places]
    return result._replace(n_features=n_features, predictions=predictions)


def _sweep_classifier(
    method: Method, setting: Setting, dimensions: list[Dimension], fold: Fold
) -> Sweep:
    """A method that is a classifier itself is fitted for each dimension."""
    predictions, fit_seconds, seconds = [], 0.0, 0.0
    evidence = _digest(fold.train, fold.test) if fold.wants_evidence else ""
    for dimension in dimensions:
        start = clock()
        fitted = fit(method.at(dimension, fold.seed, setting), fold.train, fold.classes[fold.codes])
        middle = clock()
        predictions.append(_coded(fitted.predict(fold.test), fold.classes))
        fit_seconds, seconds = fit_seconds + middle - start, seconds + clock() - middle
        if fold.wants_evidence:
            evidence += _on_blends(fitted.predict, fold.train)
    widths, times = np.zeros(len(dimensions), int), np.array([seconds])
    return Sweep(widths, np.zeros(0), fit_seconds, times, np.array([predictions]), [evidence])


def _sweep_transformer(
    method: Method,
    setting: Setting,
    classifiers: Sequence[BaseEstimator],
    dimensions: list[Dimension],
    fold: Fold,
) -> Sweep:
    cache = fold.shared.setdefault(method.takes_grey, FitCache())
    widths: list[int] = []
    predictions, seconds, evidence = [], np.zeros(len(classifiers)), [""] * len(classifiers)
    fit_seconds, start = 0.0, clock()
    for model, path in _features(method, setting, dimensions, fold, cache):
        fit_seconds += clock() - start
        answers, last_model = [], model
        for number, classifier in enumerate(classifiers):
            before = clock()
            answers.append(_predict(classifier, path, fold))
            seconds[number] += clock() - before
        if fold.wants_evidence:
            features = _digest(path.train, path.test)
            for number, classifier in enumerate(classifiers):
                evidence[number] += features + _classifier_evidence(classifier, path, fold)
        widths += path.widths
        predictions.append(answers)
        del path  # The next features need the room.
        start = clock()
    fit_seconds += cache.pop_saved_seconds()
    if len(widths) != len(dimensions):
        raise ValueError(
            f"transform_path gave {len(widths)} widths for {len(dimensions)} dimensions."
        )
    history, joined = Fitted(last_model).history, np.concatenate(predictions, axis=1)
    return Sweep(np.array(widths), history, fit_seconds, seconds, joined, evidence)


def _classifier_evidence(classifier: BaseEstimator, path: FeaturePath, fold: Fold) -> str:
    """A digest of its answers to blends. Those of a library's code follow from the features."""
    if not examine(classifier).has_users_code:
        return ""

    def predict(blends: np.ndarray) -> np.ndarray:
        blended = path._replace(train=to_numpy(path.train), test=blends)
        return _predict(classifier, blended, fold)

    return _on_blends(predict, path.train)


def _on_blends(predict: Callable[[np.ndarray], np.ndarray], samples: Stack) -> str:
    """A digest of the answers to samples of which each entry lies between those of two others.

    They lie near the borders of classes, so a change to a classifier shows in its answers to
    them, even if it answers every test image as before.
    """
    samples, rng = to_numpy(samples), np.random.default_rng(0)
    first, second = samples[rng.integers(len(samples), size=(2, _BLENDS))].astype(float)
    try:
        answers = predict(first + rng.random(first.shape) * (second - first))
    except Exception:  # It takes only certain values. With no evidence, nothing must match.
        return uuid.uuid4().hex
    return _digest(np.asarray(answers))


def _digest(*arrays: Stack) -> str:
    return str(fingerprint([to_numpy(array) for array in arrays]))


def _features(
    method: Method, setting: Setting, dimensions: list[Dimension], fold: Fold, cache: FitCache
) -> Iterator[tuple[BaseEstimator, FeaturePath]]:
    """The features at every dimension: from the method's path if it has one, or else by refits."""
    model, paths = method.at(dimensions[-1], fold.seed, setting), None
    if has_path(model, "transform_path") and method.dimension_parameter in ("n_components", None):
        wanted = (
            dimensions if method.dimension_parameter else [getattr(model, "n_components", None)]
        )
        paths = _call(
            model, "transform_path", fold.train, fold.codes, fold.test, wanted, cache=cache
        )
    if paths is not None:
        is_checked = is_trusted(model, "transform_path")
        for path in paths:
            yield model, path if is_checked else _checked(*path)
            del path  # The next features need the room.
        return
    for dimension in dimensions:
        fitted = fit(method.at(dimension, fold.seed, setting), fold.train, fold.classes[fold.codes])
        rows, queries = fitted.features(fold.train), fitted.features(fold.test)
        yield fitted.model, _checked(rows, queries, [rows.shape[1]])


def _checked(train: Array, test: Array, widths: Sequence[int], *layout: np.ndarray) -> FeaturePath:
    train, test = np.asarray(train, dtype=float), np.asarray(test, dtype=float)
    if not (is_finite(train) and is_finite(test)):
        raise ValueError("Some features are NaN or infinite.")
    return FeaturePath(train, test, list(map(int, widths)), *layout)


def _predict(classifier: BaseEstimator, path: FeaturePath, fold: Fold) -> np.ndarray:
    """The answers at each width: from the classifier's path if it has one, or else by refits."""
    widths = sorted(set(path.widths))
    places = [widths.index(width) for width in path.widths]
    answers = None
    if has_path(classifier, "predict_path"):
        arguments = (path.train, fold.codes, path.test, widths)
        answers = _call(classifier, "predict_path", *arguments, columns=path.columns)
    if answers is not None:
        if not is_trusted(classifier, "predict_path"):
            answers = _coded(answers, np.arange(len(fold.classes)))
        return answers.reshape(len(widths), -1)[places]
    answers = []
    for width in widths:
        # Some classifiers, such as forests, depend on the order of the features.
        order = np.arange(width) if path.positions is None else np.argsort(path.positions[:width])
        rows, queries = (to_numpy(part).take(order, axis=1) for part in (path.train, path.test))
        fitted = clone(classifier)
        try:
            fitted.fit(rows, fold.classes[fold.codes])
        except ValueError as error:
            raise ValueError(f"the classifier {type(fitted).__name__} failed: {error}") from error
        answers.append(_coded(fitted.predict(queries), fold.classes))
    return np.array(answers)[places]


def _call(
    estimator: BaseEstimator,
    name: str,
    train: Stack,
    codes: np.ndarray,
    test: Stack,
    sizes: Sequence[Dimension],
    **optional: object,
) -> Any:
    """Call a path method, with those optional arguments that it takes. It may be a user's."""
    if not is_trusted(estimator, name):
        estimator, codes = clone(estimator), codes.copy()
        train, test = private_copy(train), private_copy(test)
    extra = {key: value for key, value in optional.items() if has_parameter(estimator, name, key)}
    return getattr(estimator, name)(train, codes, test, sizes, **extra)


def _coded(labels: ArrayLike, classes: np.ndarray) -> np.ndarray:
    flat = np.ravel(labels)
    if not np.isin(flat, classes).all():
        raise ValueError("A classifier predicted a label that no training image has.")
    return np.searchsorted(classes, flat)
