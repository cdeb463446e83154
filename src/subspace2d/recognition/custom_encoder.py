"""Views of a method that the user names: one of ours, or any scikit-learn transformer."""

import os
import re
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, clone

from subspace2d.classifiers.catalogue import METHODS_AND_CLASSIFIERS
from subspace2d.classifiers.ensemble import RandomSubspace2D
from subspace2d.core import memory
from subspace2d.core.arrays import FloatArray, IntArray, flatten
from subspace2d.methods.base import ImageTransformer
from subspace2d.methods.cascade import FilterCascade
from subspace2d.methods.validation import reads_stacks
from subspace2d.recognition.encoders import (
    CascadeEncoder,
    Images,
    TransformerEncoder,
    encode,
    grey,
    has_offset,
    reduced,
    unit_gain,
)
from subspace2d.recognition.network import Network
from subspace2d.recognition.templates import Templates
from subspace2d.recognition.views import View
from subspace2d.registry import parse

_CASCADE_RIDGE, _RIDGE = 0.03, 0.3  # Of the mean within-class eigenvalue.
_COMPONENTS = 10
_FOLDS = 3
_NETWORK = re.compile(r"(?P<path>.+\.onnx)(?P<settings>(:.*)?)", re.IGNORECASE)


Method: TypeAlias = str | os.PathLike[str] | BaseEstimator
"""What a user gives as a recogniser's method, or lists."""

Source: TypeAlias = BaseEstimator | Network | None
"""What a view is made from: an unfitted estimator, a network, or for "auto" None."""


def keeps_contract(method: Source) -> bool:
    """Whether a method keeps to this package's contract, as the default, None, does."""
    return method is None or isinstance(method, ImageTransformer | RandomSubspace2D)


def resolve_all(
    methods: Method | Sequence[Method], n_components: object, seed: int, n_jobs: int | None
) -> list[Source]:
    """Return what a recogniser's parameters ask for. ``n_components`` is for the first."""
    listed = list(methods) if isinstance(methods, list | tuple) else [methods]
    sources = [
        _resolve(method, None if place else n_components, seed, n_jobs)
        for place, method in enumerate(listed)
    ]
    if not sources or None in sources[1:]:
        raise ValueError(
            f"A list of methods needs one or more, with any 'auto' first; got {methods!r}."
        )
    return sources


def _as_network(method: object) -> re.Match[str] | None:
    """Split a network's file into its ``path`` and its ``settings``; None for another method."""
    return _NETWORK.fullmatch(os.fspath(method)) if isinstance(method, str | os.PathLike) else None


def without_folder(method: object) -> object:
    """Return a method as a model file holds it: a network by its file's name and its settings."""
    found = _as_network(method)
    return Path(found["path"]).name + found["settings"] if found else method


def _resolve(method: object, n_components: object, seed: int, n_jobs: int | None) -> Source:
    if isinstance(method, str) and method.lower() == "auto":
        return None
    if found := _as_network(method):
        if n_components is not None:
            raise ValueError("A network has no n_components.")
        return Network.of(found["path"], parse(f"network{found['settings']}")[1])
    chosen = METHODS_AND_CLASSIFIERS.make(method) if isinstance(method, str) else method
    is_transformer = all(hasattr(chosen, name) for name in ("fit", "transform", "get_params"))
    if isinstance(chosen, type) or not (is_transformer or isinstance(chosen, RandomSubspace2D)):
        raise ValueError(
            f"method must be a method's name, an .onnx file or a transformer; got {method!r}."
        )
    chosen = clone(chosen)
    parameters = chosen.get_params(deep=False)
    settings: dict[str, object] = {
        name: value
        for name, value in {"random_state": seed, "n_jobs": n_jobs}.items()
        if name in parameters and parameters[name] is None
    }
    if n_components is not None:
        settings["n_components"] = n_components
    return chosen.set_params(**settings) if settings else chosen


def _with_default_dimension(method: BaseEstimator, shape: tuple[int, ...]) -> BaseEstimator:
    """Give a 2D projection a dimension if it has none, as it would then only turn the pixels."""
    has_default = isinstance(method, RandomSubspace2D) or method.input_kind == "vector"
    if has_default or getattr(method, "n_components", 0) is not None:
        return method
    return method.set_params(n_components=min(_COMPONENTS, method.max_components(shape)))


def _pooled_members(ensemble: RandomSubspace2D) -> tuple[ImageTransformer, FloatArray]:
    """Return the pool's projection, and the root of the members' total weight on each feature.

    Votes have no scale on which a stranger would stand out. With this emphasis, an inner product
    is instead the weighted mean of the members' own.
    """
    projection = ensemble.method_.truncate(int(np.max(ensemble.pool_)))
    draws, totals = ensemble.subspaces_, []
    used = [("right",), ("left",)] if projection._map.direct else [tuple(draws)]
    for sides, shape in zip(used, projection._map.shapes, strict=True):
        rows, columns = (
            (draws[side][:, :, None] == np.arange(size)).any(axis=1)
            if side in sides
            else np.ones((len(ensemble.weights_), size))
            for side, size in zip(("left", "right"), shape, strict=True)
        )
        totals.append((rows.T * ensemble.weights_ @ columns).ravel(order="F"))
    return projection, np.sqrt(np.concatenate(totals), dtype=np.float32)


def fit_foreign(method: BaseEstimator, images: Images, people: IntArray) -> TransformerEncoder:
    """Fit another library's transformer on the stack or, if it refuses that, on flat rows."""
    try:
        encoder = TransformerEncoder(method.fit(images.astype(float), people), "stack")
        encoder.templates(images[:2])  # One that learns nothing objects only now.
    except ValueError:
        if reads_stacks(method):
            raise
        encoder = TransformerEncoder(method.fit(flatten(images).astype(float), people), "rows")
    return encoder


def fit_view(method: BaseEstimator, images: Images, people: IntArray) -> View:
    """Fit a copy of the method, and return its view, as yet with no gallery."""
    memory.require(24 * images.size, "the training images", f"{memory.SHRINK}, or use fewer")
    method, empty = clone(method), Templates([])
    if not keeps_contract(method):
        return View(fit_foreign(method, images, people), empty, _RIDGE)
    images = images if getattr(method, "input_kind", None) == "color" else grey(images)
    level = has_offset(images)
    if isinstance(method, FilterCascade):
        method.fit(reduced(images, level))
        separable = method.criterion != "pca"
        cascade = CascadeEncoder(method.filters_, method.grid_, method._padding, level, separable)
        return View(cascade, empty, _CASCADE_RIDGE)
    method = _with_default_dimension(method, images.shape[1:3]).fit(
        unit_gain(images, level), people
    )
    # What partial_fit needs includes each person's mean image, which `remove` must not leave.
    vars(getattr(method, "method_", method)).pop("_moments", None)
    emphasis = None
    if isinstance(method, RandomSubspace2D):
        method, emphasis = _pooled_members(method)
    return View(TransformerEncoder(method, "unit gain", level, emphasis), empty, _RIDGE)


def deal_into_folds(people: IntArray, seed: int) -> IntArray:
    """Return the fold of each image's person; -1 if there are too few people for folds."""
    n_people = people.max() + 1
    if n_people < 2 * _FOLDS:
        return np.full(len(people), -1)
    return (np.random.default_rng(seed).permutation(n_people) % _FOLDS)[people]


def fold_views(
    method: BaseEstimator, view: View, images: Images, people: IntArray, folds: IntArray
) -> list[View]:
    """Fit the method again without each fold of the images.

    A cascade needs no folds, since its few hundred numbers describe patches and not people, and nor
    does a transformer that learns nothing.
    """
    if isinstance(method, FilterCascade) or folds.max() < 0:
        return []
    views = []
    for fold in range(_FOLDS):
        seen = folds != fold
        codes = np.unique(people[seen], return_inverse=True)[1]
        smaller, wanted = clone(method), getattr(method, "n_components", None)
        limit = method.max_rank(codes) if isinstance(method, ImageTransformer) else None
        if limit and isinstance(wanted, Integral):
            smaller.set_params(n_components=min(int(wanted), limit))
        try:
            views.append(fit_view(smaller, images[seen], codes))
        except ValueError as error:
            raise ValueError(
                f"To calibrate, the method is fitted to two thirds of the people, and that failed: "
                f"{error} Ask it for fewer components, or set false_accept_rate=None."
            ) from error
        trial = images[:4]
        if np.array_equal(encode(view.encoder, trial), encode(views[0].encoder, trial)):
            return []
    return views
