"""The measure of `compare_reconstruction`: how far each rebuilt image is from its original."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from os import PathLike
from pathlib import PurePath
from typing import TypeAlias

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
from subspace2d.evaluation.corruption import Corrupt, with_outliers
from subspace2d.evaluation.estimators import Grid, Listing, Method, Setting
from subspace2d.evaluation.fits import Fitted, fit
from subspace2d.evaluation.grids import DimensionsArgument, data_limit, read_dimensions, shape_limit
from subspace2d.evaluation.inputs import Seed, as_dataset
from subspace2d.evaluation.outcome import Outcome
from subspace2d.evaluation.plan import Measure, Plan
from subspace2d.evaluation.planning import make_plan
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.rows import Key
from subspace2d.evaluation.run import Checkpoint, Progress, run
from subspace2d.evaluation.sweep import Fold, Sweep
from subspace2d.methods.projection import Projection2D

Examples: TypeAlias = Sequence[int | str | PathLike[str]]
"""The argument ``examples``."""

_MOST_EXAMPLES = 12
_EXACT = 1e-11
"""An error below this share of its image's norm is rounding."""


def compare_reconstruction(
    X: ArrayLike | Dataset,
    y: ArrayLike | None = None,
    methods: Listing = estimators.METHODS,
    *,
    n_components: DimensionsArgument = None,
    cv: object = None,
    groups: ArrayLike | None = None,
    rebuilt_components: int | float | None = None,
    examples: Examples | None = None,
    tune: Mapping[str, Grid] | None = None,
    ours: str | None = None,
    claim: str = "new-images",
    corrupt: Corrupt | None = None,
    tensor: bool = False,
    image_shape: tuple[int, ...] | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    checkpoint: Checkpoint = None,
    progress: Progress | None = None,
) -> Reconstruction:
    """Measure how well each method rebuilds the images that it was fitted on, or held-out ones.

    Parameters
    ----------
    X : array-like of shape (n, h, w), (n, h, w, 3) or (n, h * w), or a Dataset
        Images. A stack on disk is read a part at a time, unless it is split, tuned on or damaged.
        With colour, all errors are over three channels: a grey method's include the lost colour.
    y : array-like of shape (n,), optional
        Labels, for supervised methods.
    methods, ours, claim, tensor, image_shape, random_state, n_jobs, checkpoint, progress
        As for `compare`. A method needs an ``inverse_transform``.
    n_components : int, float, list, str or dict, optional
        As for `compare`, but by default 1 to 16, or as far as every method goes.
    rebuilt_components : int or float, optional
        The dimension at which all methods are summarised, tested and shown. By default, of those
        that all methods have, the nearest to a quarter of the images' shorter side, or to 10 if
        that is less. If it or ``ours`` is given, it is added to any grid that lacks it.
    examples : list, optional
        Up to 12 images to show, by their positions from 0 or, in a `Dataset`, by the ends of their
        paths. The first split's fits rebuild them. By default six of its test images.
    tune : dict, optional
        As for `compare`. At each dimension, a split takes the setting that best rebuilds held-out
        training images. If those are damaged, their clean originals are not used: the median error
        decides, against the images as they are.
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
    data = as_dataset(to_numpy(X) if is_foreign(X) else X, y)
    plan = make_plan(
        ReconstructionError(),
        data,
        methods,
        n_components=n_components,
        cv=cv,
        groups=groups,
        tune=tune,
        ours=ours,
        claim=claim,
        corrupt=corrupt,
        tensor=tensor,
        image_shape=image_shape,
        random_state=random_state,
    )
    for_all = rebuilt_components is not None or ours is not None
    plan = showing(plan, rebuilt_components, examples, data.paths, for_all=for_all)
    (job,) = run([plan], n_jobs=n_jobs, checkpoint=checkpoint, progress=progress)
    return job.result()


def showing(
    plan: Plan[Reconstruction],
    dimension: int | float | None,
    examples: Examples | None,
    paths: Sequence[str] | None,
    *,
    for_all: bool = True,
) -> Plan[Reconstruction]:
    """The plan that compares the methods at this dimension, and shows these images rebuilt.

    Unless it is ``for_all``, a method whose grid lacks the dimension is left out of that.
    """
    shape = tuple(plan.images.shape[1:])
    limits = {name: shape_limit(method, shape) for name, method in plan.methods.items()}
    if dimension is None:
        dimension = _default_dimension(plan, min(filter(None, limits.values()), default=math.inf))
    try:
        (checked,) = read_dimensions([dimension])
    except ValueError as error:
        message = f"rebuilt_components takes a whole number from 1, or a share; got {dimension!r}."
        raise ValueError(message) from error
    for name, limit in limits.items():
        if limit and checked > limit:
            raise ValueError(f"rebuilt_components is {checked}, but {name} has at most {limit}.")
    chosen = {} if examples is None else _find_examples(examples, len(plan.codes), paths)
    if for_all or checked not in plan.protocol.grid.columns:
        plan = plan.with_grid(plan.protocol.grid.including(checked, plan.unswept))
    return replace(plan, measure=ReconstructionError(checked, chosen))


def _default_dimension(plan: Plan[Reconstruction], most: float) -> int | float:
    """If it can be, one that all the methods list; and otherwise one that all can have."""
    grid, wanted = plan.protocol.grid, min(10, min(plan.images.shape[1:3]) / 4)
    used = list(grid.dimensions.values())
    common = [k for column, k in enumerate(grid.columns) if all(each[column] for each in used)]
    possible = [k for k in grid.columns if k <= most]
    return min(common or possible or [1], key=lambda dimension: abs(dimension - wanted))


def _find_examples(examples: Examples, n: int, paths: Sequence[str] | None) -> dict[int, str]:
    """The position of each image that the user chose, and its name."""
    is_list = isinstance(examples, Sequence | np.ndarray) and not isinstance(examples, str)
    if not (is_list and 1 <= len(examples) <= _MOST_EXAMPLES):
        raise ValueError(
            f"examples takes a list of 1 to {_MOST_EXAMPLES} images; got {examples!r}."
        )
    chosen = {}
    for example in examples:
        if isinstance(example, str | PathLike):
            end = PurePath(example).parts
            found = [i for i, p in enumerate(paths or ()) if PurePath(p).parts[-len(end) :] == end]
            if len(found) != 1:
                raise ValueError(
                    f"examples: the paths of {len(found)} images end in {str(example)!r}. Give an "
                    "end that only one has, or a position."
                )
            chosen[found[0]] = "/".join(end[-2:])
        elif isinstance(example, Integral) and not isinstance(example, bool) and 0 <= example < n:
            chosen[int(example)] = str(example)
        else:
            raise ValueError(
                f"examples takes positions from 0 to {n - 1}, or paths; got {example!r}."
            )
    return chosen


@dataclass(frozen=True)
class ReconstructionError(Measure[Reconstruction]):
    """An answer is the Frobenius norm of an image's error. The first split also gives pictures.

    `showing` sets the ``dimension`` of those, and the positions and names of any ``examples``.
    """

    caller = "compare_reconstruction"
    classifies = False
    higher_is_better = False
    uses_threads = True

    dimension: int | float = 1
    examples: Mapping[int, str] | None = None

    def obstacle(self, method: Method, has_labels: bool) -> str | None:
        """Why a method cannot rebuild these images, if it cannot."""
        is_switched_off = not getattr(method.estimator, "fit_inverse_transform", True)  # KernelPCA.
        if is_switched_off or not hasattr(method.estimator, "inverse_transform"):
            return "cannot rebuild images from its features"
        if not has_labels and getattr(method.estimator, "supervised", False):
            return "needs labels"
        return None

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
        details = {}
        if fold.number == 0 and not fold.is_inner:
            seen = to_numpy(method.view(self._examples(plan, fold)[1])).astype(float)
            details = _pictures(fits[-1], seen.shape[1:])
            if (position := self.detailed_position(plan, method)) >= 0:
                details["rebuilt"] = previews.thin(_rebuild(fits[position], seen)[0])
        return Sweep(
            n_features=measured[0][1],
            history=np.zeros(0),
            fit_seconds=fitted - start,
            seconds=np.array([clock() - fitted]),
            predictions=np.hstack([norms for norms, _ in measured])[None],
            evidence=[""],
            details=details,
        )

    def score(
        self, plan: Plan[Reconstruction], truth: np.ndarray, answers: np.ndarray
    ) -> np.ndarray:
        """The mean error."""
        return answers.mean(axis=-1)

    def inner_score(
        self, plan: Plan[Reconstruction], truth: np.ndarray, answers: np.ndarray
    ) -> np.ndarray:
        """The mean error or, of damaged training images, the median.

        Their clean originals are unknown, and the mean would reward rebuilding the damage.
        """
        is_damaged = plan.damage is not None and "train" in plan.damage.functions
        return np.median(answers, axis=-1) if is_damaged else answers.mean(axis=-1)

    def detailed_position(self, plan: Plan[Reconstruction], method: Method) -> int:
        """The position of the dimension at which the methods are compared; -1 if it has none."""
        grid = plan.protocol.grid
        positions = grid.spread(method, np.arange(len(grid.rising(method))), -1)
        return int(positions[grid.columns.index(self.dimension)])

    def collect(
        self, plan: Plan[Reconstruction], outcomes: Mapping[Key, list[Outcome]]
    ) -> Reconstruction:
        """Average the errors over the test images of each split, and of all."""
        originals, given = self._examples(plan, _fold(plan, 0))
        trained = plan.splits[0][0] if plan.protocol.n_splits else ()
        result = Reconstruction(
            protocol=plan.protocol,
            scores={},
            splits=plan.splits,
            groups=plan.groups,
            examples={"original": previews.thin(originals)},
            example_names=[
                f"{name} (training)" if position in trained else name
                for position, name in (self.examples or {}).items()
            ],
            rebuilt_components=self.dimension,
        )
        if not np.array_equal(originals, given):
            result.examples["damaged"] = previews.thin(given)
        for pair, splits in outcomes.items():
            name, grid = pair[0], plan.protocol.grid
            method, norms = plan.methods[name], np.hstack([outcome.answers for outcome in splits])
            means = np.array([outcome.answers.mean(axis=1) for outcome in splits])
            result.scores[pair] = grid.spread(method, means, np.nan)
            if (position := self.detailed_position(plan, method)) >= 0:
                result.image_errors[name] = norms[position].copy()
            if plan.is_tuned(*pair):
                result.tuning[pair] = plan.tuning(pair, splits)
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

    def _examples(self, plan: Plan[Reconstruction], fold: Fold) -> tuple[np.ndarray, np.ndarray]:
        """The images that are shown: clean, and as the first split has them, with any damage."""
        if not self.examples:
            return _some_test_images(fold)
        originals = previews.examples(plan.images, list(self.examples))
        given = originals.astype(float)
        for positions, images in zip(plan.splits[0], (fold.train, fold.test), strict=True):
            for number, position in enumerate(self.examples):
                if places := np.flatnonzero(positions == position)[:1].tolist():
                    given[number] = previews.examples(images, places)[0]
        return originals, given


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
    images, estimator = method.view_stack(fold.train), method.copy(fold.seed, setting)
    labels = fold.classes[fold.codes] if plan.has_labels else None
    dimensions = plan.protocol.grid.rising(method)
    if fold.is_inner and (most := data_limit(estimator, fold.codes)):  # Fewer than its split.
        dimensions = [dimension and min(dimension, most) for dimension in dimensions]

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
    if fold.test is not _clean(fold):
        given = to_numpy(stacks.read(fold.test, span)).astype(float)
    given, norms, widths = to_numpy(method.view(given)), [], []
    for fitted in fits:
        rebuilt, width = _rebuild(fitted, given)
        error = flatten((rebuilt if rebuilt.ndim == truth.ndim else rebuilt[..., None]) - truth)
        norms.append(np.sqrt(np.vecdot(error, error)))
        widths.append(width)
    rounding = _EXACT * np.linalg.norm(flatten(truth), axis=1)
    return np.where(np.array(norms) < rounding, 0.0, norms), np.array(widths)


def _some_test_images(fold: Fold) -> tuple[np.ndarray, np.ndarray]:
    """A few clean images, and the same as they are projected: damaged ones, if there are any."""
    positions = np.arange(fold.test.shape[0])
    if fold.test is not fold.clean_test:
        is_damaged = flatten(to_numpy(fold.test) != to_numpy(fold.clean_test)).any(axis=1)
        positions = positions[is_damaged] if is_damaged.any() else positions
    picks = previews.spread(positions)
    return previews.examples(_clean(fold), picks), previews.examples(fold.test, picks)


def _pictures(largest: Fitted, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """A method's arrays for the figures, under "variance SIDE" and "bases SIDE"."""
    pictures = {f"variance {side}": v for side, v in previews.variance(largest.model).items()}
    return pictures | {f"bases {s}": v for s, v in previews.bases(largest.model, shape).items()}
