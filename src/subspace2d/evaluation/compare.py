"""The comparison of methods and classifiers at every number of components."""

import math
import os
import warnings
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from subspace2d.core import memory
from subspace2d.core.arrays import is_foreign, to_numpy
from subspace2d.core.moments import Remainders, is_exact
from subspace2d.core.parameters import check_flags
from subspace2d.core.threads import thread_count
from subspace2d.evaluation import estimators
from subspace2d.evaluation.corruption import Corrupt, read_damage
from subspace2d.evaluation.estimators import Grid, Listing, require_listed
from subspace2d.evaluation.grids import DimensionsArgument, DimensionWarning, edge, make_grid
from subspace2d.evaluation.inputs import Seed, as_images, as_seed
from subspace2d.evaluation.jobs import Job, Progress, Scheduler, connected
from subspace2d.evaluation.plan import Cell, Outcome, Plan
from subspace2d.evaluation.provenance import provenance, without_folders
from subspace2d.evaluation.results import Comparison, Tuning
from subspace2d.evaluation.scoring import Scoring, make_metric
from subspace2d.evaluation.splits import default_cv, describe_cv, make_splits, warn_of_copies
from subspace2d.methods.flat import FACTOR_COPIES, VectorProjection
from subspace2d.methods.validation import check_labels
from subspace2d.persistence.store import ResultStore


def compare(
    X: ArrayLike,
    y: ArrayLike | None,
    methods: Listing = estimators.METHODS,
    classifiers: Listing = estimators.CLASSIFIERS,
    *,
    n_components: DimensionsArgument = None,
    cv: object = None,
    groups: ArrayLike | None = None,
    select: bool = False,
    tune: Mapping[str, Grid] | None = None,
    scoring: Scoring | None = None,
    ours: str | None = None,
    corrupt: Corrupt | None = None,
    tensor: bool = False,
    image_shape: tuple[int, ...] | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    scheduler: Scheduler = None,
    device: str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Measure each method with each classifier at each number of components, on the same splits.

    A nested method is fitted once a split, and all counts cost little more than the largest.
    Any other is refitted for each count. Nothing is learnt from test images.

    Parameters
    ----------
    X : array-like of shape (n, h, w), (n, h, w, 3) or (n, h * w)
        Images. Colour turns grey for the catalogue's grey methods.
    y : array-like of shape (n,)
    methods : list or dict, default=("pca", "2dpca", "a2dpca", "2d2pca", "db2dpca")
        Catalogue or registered names, "rs-NAME" or "recognizer", each with any settings as in
        ``"db2dlda:regularization=0.01"``; scikit-learn estimators; or (name, either) pairs.
        An estimator's ``n_components`` takes each count. It gets the stack of images or, if it
        refuses that with a ValueError, flat rows. A method that is a classifier is listed
        under the classifier "nn" if it is ours, and otherwise under "own".
    classifiers : list or dict, default=("nn", "svm", "crc")
        Those or other names, with any settings as in ``"svm:C=10"``;
        scikit-learn classifiers; or (name, either) pairs.
    n_components : int, float, list, str or dict, optional
        Counts, or shares of the variance; text such as "10-150:10" also serves. A dict gives
        methods their own, by name, and under "*" those of the rest. By default 1 to 16, or as far
        as every method goes. A count beyond one method's limit is left out for that method alone.
    cv : str, int, splitter or list of (train, test), optional
        "10x10" is ten random folds, ten times over; "stratified:10x10" and "grouped:5x2" are
        alike. "per-class:5x30" trains on five images a class, thirty times over, and "first:7"
        on each class's first seven. The default is ten stratified folds, or as many as the
        median class has images.
    groups : array-like of shape (n,), optional
        For grouped folds: images of one group are never on both sides of a split.
    select : bool, default=False
        Also score every count on five folds inside each training set, so that a count can be
        picked without looking at test images. This takes about five times as long.
    tune : dict, optional
        From the name of a method or a classifier to the values of its settings, as
        ``{"db2dlda": {"regularization": [0.001, 0.1]}}``. Each split chooses among all their
        combinations, and the counts, on five folds inside its training set.
    scoring : str or callable, optional
        What is reported and tuned for, in place of accuracy: the name of a scikit-learn scorer,
        as "balanced_accuracy", a scorer, or a function of the true and the predicted labels.
    ours : str, optional
        The method to test against each of the others, in place of tests of all pairs.
    corrupt : str, callable or dict, optional
        "block:0.2" occludes a fifth of the training images, "salt-pepper:0.2" speckles them, and
        "gaussian:0.2" adds noise to them. ":area=0.25" is the share of each one's pixels,
        ":sigma=0.1" the noise as a share of the pixels' range, and ":on=test" or ":on=both" damages
        the test images instead or as well. A function ``f(images, rng)`` returns damaged training
        images; ``{"train": f, "test": g}`` has one for either part.
    tensor : bool, default=False
        Take a last axis of three for a mode, as any other is, and not for colour.
    image_shape : (h, w), optional
        Shape of the images when they come as flat rows.
    random_state : int, RandomState or None, default=0
        Seeds the splits, the corruption, and every estimator whose own seed is None.
    n_jobs : int, optional
        Threads; -1 for all cores. The scores do not depend on it.
    scheduler : str, Dask cluster or client, optional
        Run on the workers of this Dask scheduler.
    device : "cpu" or "cuda", optional
        Run the closed-form methods and the NN and CRC sweeps on a GPU, with PyTorch or CuPy.
    checkpoint : path, optional
        A folder that keeps the result of each method and classifier on each split. Another call
        computes only those whose data, settings or code are new, and the first split of your own
        code. ``settings["reused"]`` has the number that were reused, and that of all.
    progress : callable, optional
        Called with the pieces of work done, and their total.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import subspace2d as s2d
    >>> data = s2d.load_dataset()
    >>> result = s2d.compare(data.images, data.labels, ["db2dpca"], ["nn"], n_components=[1, 2])
    >>> result.scores["db2dpca", "nn"].shape
    (10, 2)
    """
    plan = make_plan(
        X, y, methods, classifiers, n_components=n_components, cv=cv, groups=groups, select=select,
        tune=tune, scoring=scoring, ours=ours, corrupt=corrupt, tensor=tensor,
        image_shape=image_shape, random_state=random_state, device=device,
    )  # fmt: skip
    if scheduler is None:
        require_memory(plan, n_jobs)
    job = Job(plan, ResultStore(checkpoint))
    with connected(scheduler) as client:
        job.run(n_jobs, client, progress)
    result = collect(plan, job.outcomes)
    if checkpoint is not None:
        result.settings["reused"] = [job.n_reused, len(job.outcomes)]
    return result


def make_plan(
    X: ArrayLike,
    y: ArrayLike | None,
    methods: Listing,
    classifiers: Listing,
    *,
    n_components: DimensionsArgument = None,
    cv: object = None,
    groups: ArrayLike | None = None,
    select: bool = False,
    tune: Mapping[str, Grid] | None = None,
    scoring: Scoring | None = None,
    ours: str | None = None,
    corrupt: Corrupt | None = None,
    tensor: bool = False,
    random_state: Seed = 0,
    device: str | None = None,
    image_shape: tuple[int, ...] | None = None,
) -> Plan:
    """Check the arguments of `compare`: resolve the names, and make the splits."""
    check_flags(select=select, tensor=tensor)
    listed, rules = estimators.read_methods(methods), estimators.read_classifiers(classifiers)
    # A name with a path among its settings is known by its shortened form.
    grids = {without_folders(name): grid for name, grid in dict(tune or {}).items()}
    ours = without_folders(ours) if isinstance(ours, str) else ours
    if isinstance(n_components, Mapping):
        n_components = {without_folders(name): own for name, own in n_components.items()}
    require_listed("tune", grids, [*listed, *rules])
    require_listed("ours", [] if ours is None else [ours], listed)
    listed = [each.tuned(grids.pop(each.name)) if each.name in grids else each for each in listed]
    rules = [each.tuned(grids[each.name]) if each.name in grids else each for each in rules]

    images, seed = as_images(X, image_shape, tensor=tensor), as_seed(random_state)
    classes, codes = check_labels("compare", y, images.shape[0])
    if len(classes) < 2:
        raise ValueError("There is only 1 class, so nothing to classify.")
    cv = default_cv(codes) if cv is None else cv
    splits = make_splits(cv, classes, codes, groups, seed)
    warn_of_copies(to_numpy(images), splits)

    shape = tuple(images.shape[1:])
    listed = [method.for_samples(shape, tensor) for method in listed]
    damage = read_damage(corrupt)
    untouched = damage is None and device in (None, "cpu") and not is_foreign(images)
    plan = Plan(
        images=images,
        classes=classes,
        codes=codes,
        groups=None if groups is None else np.unique(groups, return_inverse=True)[1],
        splits=splits,
        methods={method.name: method for method in listed},
        classifiers={classifier.name: classifier for classifier in rules},
        grid=make_grid(n_components, listed, shape, (codes[train] for train, _ in splits)),
        seed=seed,
        damage=damage,
        select=select,
        metric=make_metric(scoring, classes),
        device=device,
        remainders=Remainders(images, [test for _, test in splits])
        if untouched and len(shape) == 2 and is_exact(images)
        else None,
        settings={
            "seed": seed,
            "cv": describe_cv(cv),
            "corrupt": damage and damage.name,
            "ours": ours,
            **estimators.describe(listed, rules),
            "classifiers": {classifier.name: classifier.describe() for classifier in rules},
            "unswept": [method.name for method in listed if method.dimension_parameter is None],
            **provenance(images, codes),
        },
    )
    plan.check_training_sets()
    return plan


def require_memory(plan: Plan, n_jobs: int | None) -> None:
    """Each thread holds a copy of the images, and a few of the widest features.

    A method that takes images as vectors also factorises them, if they are fewer than their pixels.
    """
    if is_foreign(plan.images):
        return
    n, *shape = plan.images.shape
    pixels, n_train = math.prod(shape), max(len(train) for train, _ in plan.splits)
    most = max(count if isinstance(count, int) else max(shape) for count in plan.grid.columns)
    features = sum(min(most, length) * pixels // length for length in shape[:2])
    threads = min(thread_count(n_jobs), len(plan.splits) * len(plan.methods))
    needed = threads * (plan.images.nbytes + 3 * 8 * n * features)
    has_flat_method = any(isinstance(m.estimator, VectorProjection) for m in plan.methods.values())
    if has_flat_method and n_train < pixels:
        needed += min(threads, len(plan.splits)) * FACTOR_COPIES * 8 * n_train * pixels
    memory.require(needed, "this comparison", f"{memory.SHRINK}, or use fewer components or jobs")


def collect(plan: Plan, outcomes: Mapping[Cell, Outcome]) -> Comparison:
    """Score the outcomes, and lay them out in the columns of the plan's grid."""
    scores, selection, tuning, predictions, n_features, seconds, histories = (
        {},
        {},
        {},
        {},
        {},
        {},
        {},
    )
    truths, edges = [plan.codes[test] for _, test in plan.splits], []
    for key in plan.rows():
        method, grid = plan.methods[key[0]], plan.grid
        cells = [outcomes[Cell(number, *key)] for number in range(len(plan.splits))]
        decisive = np.array(
            [plan.metric(t, c.predictions) for t, c in zip(truths, cells, strict=True)]
        )
        scores[key] = grid.spread(method, decisive, np.nan)
        predictions[key] = [grid.spread(method, cell.predictions, 0, axis=0) for cell in cells]
        if plan.selects(*key):
            inner = np.array([cell.inner_scores for cell in cells])
            selection[key] = grid.spread(method, decisive := inner.max(axis=1), np.nan)
            if (candidates := plan.candidates(*key)) != [({}, {})]:
                settings = [_joined(*pair, key[1]) for pair in candidates]
                tuning[key] = Tuning(settings, grid.spread(method, inner, np.nan))
        if count := edge(grid.rising(method), decisive.mean(axis=0), grid.limits[key[0]]):
            edges.append([*key, count])
        if key[0] not in n_features:
            n_features[key[0]] = grid.spread(method, np.array([c.n_features for c in cells]), 0)
            seconds[key[0], ""] = math.fsum(cell.fit_seconds for cell in cells)
            if len(cells[0].history) > 1:
                histories[key[0]] = cells[0].history.tolist()
        seconds[key] = math.fsum(cell.seconds for cell in cells)
    if edges:
        rows = "; ".join(f"{method} with {rule} at {count}" for method, rule, count in edges)
        message = (
            f"The best count lies at the edge of its grid, so one beyond may do better: {rows}."
        )
        warnings.warn(message, DimensionWarning, stacklevel=3)
    return Comparison(
        scores=scores,
        n_components=list(plan.grid.columns),
        counts=plan.grid.dimensions,
        n_features=n_features,
        selection_scores=selection or None,
        tuning=tuning,
        seconds=seconds,
        splits=plan.splits,
        classes=plan.classes,
        codes=plan.codes,
        groups=plan.groups,
        predictions=predictions,
        metric=plan.metric,
        settings=plan.settings | {"convergence": histories, "at_edge": edges},
    )


def _joined(
    method: dict[str, object], own: dict[str, object], classifier: str
) -> dict[str, object]:
    """The settings of a method and of its classifier, which is named where both have a key."""
    joined = method | {f"{classifier}:{k}" if k in method else k: v for k, v in own.items()}
    return {
        key: without_folders(str(value)) if isinstance(value, str | os.PathLike) else value
        for key, value in joined.items()
    }
