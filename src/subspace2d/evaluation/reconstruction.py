"""How well each method rebuilds images, at every number of components."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from subspace2d.core import stacks
from subspace2d.core.arrays import flatten, is_foreign, to_numpy
from subspace2d.core.dimensions import Dimension
from subspace2d.core.paths import is_overridden
from subspace2d.core.stacks import Stack
from subspace2d.core.threads import ordered_map
from subspace2d.evaluation import estimators, exhibits
from subspace2d.evaluation.corruption import Corrupt, Damage, read_damage
from subspace2d.evaluation.estimators import Listing, Method
from subspace2d.evaluation.fits import Fitted, fit
from subspace2d.evaluation.grids import DimensionsArgument, make_grid
from subspace2d.evaluation.inputs import Seed, as_images, as_seed
from subspace2d.evaluation.jobs import Progress
from subspace2d.evaluation.provenance import provenance
from subspace2d.evaluation.splits import Split, describe_cv, make_splits
from subspace2d.methods.projection import Projection2D
from subspace2d.methods.validation import check_labels


@dataclass(eq=False, repr=False, kw_only=True)
class Reconstruction:
    """The result of `compare_reconstruction`.

    Attributes
    ----------
    errors : dict of method to ndarray of shape (counts,)
        The mean over the images of the Frobenius norm of the error; NaN at a count that the
        method was not given, or cannot reach.
    std : dict of method to ndarray of shape (counts,)
        The standard deviation of that norm over the images.
    n_components : list
    n_features : dict of method to ndarray of shape (counts,)
        The numbers stored per image.
    variance : dict of method to dict of side to ndarray
        The cumulative share of the variance, by component, for methods that report one. The side
        is "left", "right" or "flat".
    bases : dict of method to dict of side to ndarray of shape (components, h, w)
        The leading basis images of the linear methods. The side "both" is ``v_j u_j'``.
    examples : dict of str to ndarray of shape (images, h, w)
        A few images, under "original" and, where they were damaged before projection, "damaged".
    rebuilt : dict of method to ndarray
        Those images, rebuilt from ``rebuilt_components``. All these pictures are thinned to at
        most 256 pixels a side. A tensor is shown by the middle slice of its later modes.
    rebuilt_components : int or float
        The count nearest to a quarter of the images' shorter side, or to 10 if that is less.
    seconds : dict of method to float
    settings : dict
    """

    errors: dict[str, np.ndarray]
    std: dict[str, np.ndarray]
    n_components: list[Any]
    n_features: dict[str, np.ndarray]
    variance: dict[str, dict[str, np.ndarray]]
    bases: dict[str, dict[str, np.ndarray]]
    examples: dict[str, np.ndarray]
    rebuilt: dict[str, np.ndarray]
    rebuilt_components: Any
    seconds: dict[str, float]
    settings: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Reconstruction by {', '.join(self.errors)} at {len(self.n_components)} count(s)>"

    def records(self) -> list[dict[str, Any]]:
        """One dict for each method and count, as ``pandas.DataFrame`` takes them."""
        return [
            {
                "method": method,
                "n_components": count,
                "n_features": int(self.n_features[method][column]),
                "error": float(errors[column]),
                "std": float(self.std[method][column]),
            }
            for method, errors in self.errors.items()
            for column, count in enumerate(self.n_components)
            if not np.isnan(errors[column])
        ]


def compare_reconstruction(
    X: ArrayLike,
    y: ArrayLike | None = None,
    methods: Listing = estimators.METHODS,
    *,
    n_components: DimensionsArgument = None,
    cv: object = None,
    groups: ArrayLike | None = None,
    corrupt: Corrupt | None = None,
    tensor: bool = False,
    image_shape: tuple[int, ...] | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Reconstruction:
    """Measure how well each method rebuilds the images that it was fitted on, or held-out ones.

    Parameters
    ----------
    X : array-like of shape (n, h, w), (n, h, w, 3) or (n, h * w)
        Images. A stack on disk is read a part at a time, unless it is to be split or corrupted.
        With colour, all errors are over three channels: a grey method's include the lost colour.
    y : array-like of shape (n,), optional
        Labels, for supervised methods.
    methods, n_components, tensor, image_shape, random_state, n_jobs, progress
        As for `compare`. A method needs an ``inverse_transform``.
    cv, groups : optional
        As for `compare`. The errors are then those of the test images of all splits. Without
        ``cv``, all images are both fitted on and rebuilt.
    corrupt : str, callable or dict, optional
        As for `compare`: damage to the images that are fitted on ("train"), to those that are
        projected ("test"), or to both. The error is always measured against the clean images.

    Returns
    -------
    Reconstruction

    Examples
    --------
    >>> import subspace2d as s2d
    >>> result = s2d.compare_reconstruction(s2d.load_dataset().images, n_components=[1, 4])
    >>> result.errors["db2dpca"].round(1)
    array([26.7,  9.6])
    """
    listed, seed, damage = (
        estimators.read_methods(methods),
        as_seed(random_state),
        read_damage(corrupt),
    )
    stream = damage is None and cv is None
    clean = as_images(
        to_numpy(X) if is_foreign(X) else X, image_shape, stream=stream, tensor=tensor
    )
    shape, n = tuple(clean.shape[1:]), clean.shape[0]
    listed = [method.for_samples(shape, tensor) for method in listed]
    classes, codes = check_labels("compare_reconstruction", np.zeros(n, int) if y is None else y, n)
    for method in listed:
        if not hasattr(method.estimator, "inverse_transform"):
            raise ValueError(f"{method.name} cannot rebuild images from its features.")
        if y is None and getattr(method.estimator, "supervised", False):
            raise ValueError(f"{method.name} needs labels.")
    splits = None if cv is None else make_splits(cv, classes, codes, groups, seed)
    trainings = [codes[train] for train, _ in splits] if splits else [codes]
    grid = make_grid(n_components, listed, shape, trainings)
    labels = None if y is None else classes[codes]

    def parts() -> Iterator[_Part]:
        return _parts(clean, labels, splits, damage, seed)

    originals, given = _examples(next(parts()))
    damaged = {} if np.array_equal(originals, given) else {"damaged": exhibits.thin(given)}
    common = [
        c for i, c in enumerate(grid.columns) if all(own[i] for own in grid.dimensions.values())
    ]
    shown = min(common or grid.columns, key=lambda count: abs(count - min(10, min(shape[:2]) / 4)))
    result = Reconstruction(
        errors={},
        std={},
        n_components=grid.columns,
        n_features={},
        variance={},
        bases={},
        examples={"original": exhibits.thin(originals), **damaged},
        rebuilt={},
        rebuilt_components=shown,
        seconds={},
        settings={
            "seed": seed,
            "cv": describe_cv(cv),
            "n_splits": len(splits or ()),
            "corrupt": damage and damage.name,
            **estimators.describe(listed),
            **provenance(clean, codes),
        },
    )
    steps = len(splits or stacks.slabs(clean))
    done, total, report = 0, len(listed) * steps, progress or (lambda *_: None)
    for method in listed:
        name, counts, start, norms = method.name, grid.rising(method), time.perf_counter(), []
        report(done, total)
        for number, part in enumerate(parts()):
            try:
                fits = _fit(method, counts, part, seed, n_jobs)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from error
            for slab, widths in _measure(method, fits, part, n_jobs):
                norms.append(slab)
                result.n_features[name] = grid.spread(method, widths, 0)
                report(done := done + (not splits), total)
            report(done := done + bool(splits), total)
            if number == 0:
                place = grid.spread(method, np.arange(len(fits)), -1)[grid.columns.index(shown)]
                _exhibit(result, method, fits[place] if place >= 0 else None, fits[-1], given)
        result.errors[name] = grid.spread(method, np.hstack(norms).mean(axis=1), np.nan)
        result.std[name] = grid.spread(method, np.hstack(norms).std(axis=1), np.nan)
        result.seconds[name] = time.perf_counter() - start
    return result


class _Part(NamedTuple):
    """The images to fit on, those to project, and what the latter should be rebuilt as."""

    train: Stack
    labels: np.ndarray | None
    test: Stack
    clean: Stack


def _parts(
    images: Stack,
    labels: np.ndarray | None,
    splits: list[Split] | None,
    damage: Damage | None,
    seed: int,
) -> Iterator[_Part]:
    def damaged(stack: Stack, part: str, entropy: int | list[int]) -> Stack:
        return damage.apply(stack, part, np.random.default_rng(entropy)) if damage else stack

    if splits is None:
        # One seed for both, so that "both" projects the very images that were fitted on.
        yield _Part(damaged(images, "train", seed), labels, damaged(images, "test", seed), images)
    for number, (train, test) in enumerate(splits or ()):
        fitted, clean = damaged(images[train], "train", [seed, number, 0]), images[test]
        own = None if labels is None else labels[train]
        yield _Part(fitted, own, damaged(clean, "test", [seed, number, 1]), clean)


def _examples(part: _Part) -> tuple[np.ndarray, np.ndarray]:
    """A few clean images, and the same as they are projected: damaged ones, if there are any."""
    positions = np.arange(part.clean.shape[0])
    if part.test is not part.clean and (hit := flatten(part.test != part.clean).any(axis=1)).any():
        positions = positions[hit]
    picks = exhibits.spread(positions)
    return exhibits.examples(part.clean, picks), exhibits.examples(part.test, picks)


def _exhibit(
    result: Reconstruction, method: Method, shown: Fitted | None, largest: Fitted, given: np.ndarray
) -> None:
    """Add a method's pictures to the result."""
    seen = method.view(given).astype(float)
    if shown:
        result.rebuilt[method.name] = exhibits.thin(_rebuild(shown, seen)[0])
    if shares := exhibits.variance(largest.model):
        result.variance[method.name] = shares
    if bases := exhibits.bases(largest.model, seen.shape[1:]):
        result.bases[method.name] = bases


def _fit(
    method: Method, counts: Sequence[Dimension], part: _Part, seed: int, n_jobs: int | None
) -> list[Fitted]:
    """The fit at each of the rising counts: parts of one fit, if the method is nested."""
    images, estimator = method.view_stack(part.train), method.estimator

    def at(count: Dimension) -> Fitted:
        return fit(method.at(count, seed), images, part.labels)

    if not (
        isinstance(estimator, Projection2D)
        and estimator.is_nested
        and not is_overridden(estimator, "fit", "transform", "inverse_transform")
        and all(isinstance(count, int) for count in counts)
    ):
        return list(ordered_map(at, counts, n_jobs))
    (largest,) = ordered_map(at, counts[-1:], 1)
    return [Fitted(largest.model.truncate(count)) for count in counts]


def _rebuild(fitted: Fitted, images: np.ndarray) -> tuple[np.ndarray, int]:
    """The images as their features rebuild them, and the number of features."""
    features = fitted.model.transform(fitted.given(images))
    rebuilt = np.asarray(fitted.model.inverse_transform(features)).reshape(images.shape)
    return rebuilt, math.prod(features.shape[1:])


def _measure(
    method: Method, fits: list[Fitted], part: _Part, n_jobs: int | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each slab, the error norms (counts, images), and the number of features at each count."""

    def measure(span: slice) -> tuple[np.ndarray, np.ndarray]:
        truth = stacks.read(part.clean, span).astype(float)
        stacks.require_finite(truth, span.start)
        given = truth if part.test is part.clean else stacks.read(part.test, span).astype(float)
        given, norms, widths = method.view(given), [], []
        for fitted in fits:
            rebuilt, width = _rebuild(fitted, given)
            error = flatten((rebuilt if rebuilt.ndim == truth.ndim else rebuilt[..., None]) - truth)
            norms.append(np.sqrt(np.vecdot(error, error)))
            widths.append(width)
        return np.array(norms), np.array(widths)

    return ordered_map(measure, stacks.slabs(part.clean), n_jobs)
