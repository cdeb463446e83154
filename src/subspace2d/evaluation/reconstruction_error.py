"""The measure of `compare_reconstruction`: how far each rebuilt image is from its original."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from subspace2d.core import stacks
from subspace2d.core.arrays import Stack, flatten, is_foreign, to_numpy
from subspace2d.core.compiled import clock
from subspace2d.core.dimensions import Dimension
from subspace2d.core.paths import is_trusted
from subspace2d.core.threads import ordered_map
from subspace2d.datasets.dataset import Dataset
from subspace2d.evaluation import estimators, previews
from subspace2d.evaluation.base_result import Key
from subspace2d.evaluation.corruption import Corrupt, with_outliers
from subspace2d.evaluation.estimators import Listing, Method, Setting
from subspace2d.evaluation.fits import Fitted, fit
from subspace2d.evaluation.grids import DimensionsArgument
from subspace2d.evaluation.inputs import Seed, as_dataset
from subspace2d.evaluation.plan import Measure, Outcome, Plan, make_plan
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.run import Progress, run
from subspace2d.evaluation.sweep import Fold, Sweep
from subspace2d.methods.projection import Projection2D


def compare_reconstruction(
    X: ArrayLike | Dataset,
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
    X : array-like of shape (n, h, w), (n, h, w, 3) or (n, h * w), or a Dataset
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
    plan = make_plan(
        ReconstructionError(),
        as_dataset(to_numpy(X) if is_foreign(X) else X, y),
        methods,
        n_components=n_components,
        cv=cv,
        groups=groups,
        corrupt=corrupt,
        tensor=tensor,
        image_shape=image_shape,
        random_state=random_state,
    )
    (job,) = run([plan], n_jobs=n_jobs, progress=progress)
    return job.result()


class ReconstructionError(Measure[Reconstruction]):
    """An answer is the Frobenius norm of an image's error. The first split also gives pictures."""

    caller = "compare_reconstruction"
    classifies = False
    uses_threads = True  # There is often only one split.

    def check(self, plan: Plan[Reconstruction]) -> None:
        """Refuse a method that cannot rebuild images, or lacks the labels that it needs."""
        for method in plan.methods.values():
            if not hasattr(method.estimator, "inverse_transform"):
                raise ValueError(f"{method.name} cannot rebuild images from its features.")
            if not plan.has_labels and getattr(method.estimator, "supervised", False):
                raise ValueError(f"{method.name} needs labels.")

    def fold(
        self, plan: Plan[Reconstruction], number: int, rng: np.random.Generator, seed: int
    ) -> Fold:
        """The images to fit on, those to project, and what the latter should be rebuilt as."""
        return _fold(plan, number)

    def sweep(
        self,
        plan: Plan[Reconstruction],
        method: Method,
        setting: Setting,
        classifiers: Sequence[BaseEstimator],
        fold: Fold,
    ) -> Sweep:
        """Fit at each dimension, and rebuild the test images a slab at a time."""
        start = clock()
        fits = _fit(plan, method, setting, fold)
        fitted = clock()
        slabs = stacks.slabs(fold.test)
        measured = list(ordered_map(lambda s: _errors(method, fits, fold, s), slabs, plan.n_jobs))
        return Sweep(
            n_features=measured[0][1],
            history=np.zeros(0),
            fit_seconds=fitted - start,
            seconds=np.array([clock() - fitted]),
            predictions=np.hstack([norms for norms, _ in measured])[None],
            evidence=[""],
            details=_pictures(plan, method, fits, fold) if fold.number == 0 else {},
        )

    def collect(
        self, plan: Plan[Reconstruction], outcomes: Mapping[Key, list[Outcome]]
    ) -> Reconstruction:
        """Average the errors over the test images of all splits."""
        originals, given = _examples(_fold(plan, 0))
        result = Reconstruction(
            protocol=plan.protocol,
            examples={"original": previews.thin(originals)},
            rebuilt_components=_shown_dimension(plan),
        )
        if not np.array_equal(originals, given):
            result.examples["damaged"] = previews.thin(given)
        for (name, _), splits in outcomes.items():
            method, grid = plan.methods[name], plan.protocol.grid
            norms = np.hstack([outcome.answers for outcome in splits])
            result.errors[name] = grid.spread(method, norms.mean(axis=1), np.nan)
            result.std[name] = grid.spread(method, norms.std(axis=1), np.nan)
            result.n_features[name] = grid.spread(method, splits[-1].n_features, 0)
            result.seconds[name] = math.fsum(each.fit_seconds + each.seconds for each in splits)
            for key, array in splits[0].details.items():
                kind, _, side = key.partition(" ")
                if kind == "rebuilt":
                    result.rebuilt[name] = array
                else:
                    sides = result.variance if kind == "variance" else result.bases
                    sides.setdefault(name, {})[side] = array
        return result


def _fold(plan: Plan[Reconstruction], number: int) -> Fold:
    train = clean = plan.images
    # Without splits, one seed serves both parts, so "both" projects the images that were fitted on.
    train_seed = test_seed = [plan.seed]
    if plan.protocol.n_splits:
        train, clean = (plan.images[positions] for positions in plan.splits[number])
        train_seed, test_seed = [plan.seed, number, 0], [plan.seed, number, 1]
    test = clean
    if plan.damage is not None:
        train = plan.damage.apply(to_numpy(train), "train", np.random.default_rng(train_seed))
        test = plan.damage.apply(to_numpy(clean), "test", np.random.default_rng(test_seed))
    codes = with_outliers(plan.codes[plan.splits[number][0]], train.shape[0])
    return Fold(train, codes, plan.classes, test, plan.seed, {}, clean_test=clean, number=number)


def _fit(plan: Plan[Reconstruction], method: Method, setting: Setting, fold: Fold) -> list[Fitted]:
    """The fit at each of the rising dimensions: parts of one fit, if the method is nested."""
    images, estimator = method.view_stack(fold.train), method.estimator
    labels = fold.classes[fold.codes] if plan.has_labels else None
    dimensions = plan.protocol.grid.rising(method)

    def at(dimension: Dimension) -> Fitted:
        return fit(method.at(dimension, fold.seed, setting), images, labels)

    if not (
        isinstance(estimator, Projection2D)
        and estimator.is_nested
        and is_trusted(estimator, "fit", "transform", "inverse_transform")
        and all(isinstance(dimension, int) for dimension in dimensions)
    ):
        return list(ordered_map(at, dimensions, plan.n_jobs))
    largest = at(dimensions[-1])
    return [Fitted(largest.model.truncate(dimension)) for dimension in dimensions]


def _rebuild(fitted: Fitted, images: np.ndarray) -> tuple[np.ndarray, int]:
    """The images as their features rebuild them, and the number of features."""
    features = fitted.model.transform(fitted.given(images))
    rebuilt = np.asarray(fitted.model.inverse_transform(features)).reshape(images.shape)
    return rebuilt, math.prod(features.shape[1:])


def _clean(fold: Fold) -> Stack:
    """The test images before any damage."""
    return fold.test if fold.clean_test is None else fold.clean_test


def _errors(
    method: Method, fits: list[Fitted], fold: Fold, span: slice
) -> tuple[np.ndarray, np.ndarray]:
    """For one slab, the error norms (dimensions, images), and each dimension's features."""
    truth = given = to_numpy(stacks.read(_clean(fold), span)).astype(float)
    stacks.require_finite(truth, span.start)
    if fold.test is not fold.clean_test:
        given = to_numpy(stacks.read(fold.test, span)).astype(float)
    given, norms, widths = to_numpy(method.view(given)), [], []
    for fitted in fits:
        rebuilt, width = _rebuild(fitted, given)
        error = flatten((rebuilt if rebuilt.ndim == truth.ndim else rebuilt[..., None]) - truth)
        norms.append(np.sqrt(np.vecdot(error, error)))
        widths.append(width)
    return np.array(norms), np.array(widths)


def _shown_dimension(plan: Plan[Reconstruction]) -> int | float:
    """The dimension of the pictures: if it can be, one that all the methods have."""
    grid, wanted = plan.protocol.grid, min(10, min(plan.images.shape[1:3]) / 4)
    used = list(grid.dimensions.values())
    common = [k for column, k in enumerate(grid.columns) if all(each[column] for each in used)]
    return min(common or grid.columns, key=lambda dimension: abs(dimension - wanted))


def _examples(fold: Fold) -> tuple[np.ndarray, np.ndarray]:
    """A few clean images, and the same as they are projected: damaged ones, if there are any."""
    positions = np.arange(fold.test.shape[0])
    if fold.test is not fold.clean_test:
        is_damaged = flatten(to_numpy(fold.test) != to_numpy(fold.clean_test)).any(axis=1)
        positions = positions[is_damaged] if is_damaged.any() else positions
    picks = previews.spread(positions)
    return previews.examples(_clean(fold), picks), previews.examples(fold.test, picks)


def _pictures(
    plan: Plan[Reconstruction], method: Method, fits: list[Fitted], fold: Fold
) -> dict[str, np.ndarray]:
    """A method's arrays for the figures, under "rebuilt", "variance SIDE" and "bases SIDE"."""
    seen, largest = to_numpy(method.view(_examples(fold)[1])).astype(float), fits[-1].model
    pictures = {f"variance {side}": v for side, v in previews.variance(largest).items()}
    pictures |= {f"bases {side}": v for side, v in previews.bases(largest, seen.shape[1:]).items()}
    grid = plan.protocol.grid
    places = grid.spread(method, np.arange(len(fits)), -1)
    place = places[grid.columns.index(_shown_dimension(plan))]
    if place >= 0:
        pictures["rebuilt"] = previews.thin(_rebuild(fits[place], seen)[0])
    return pictures
