"""From the arguments of `compare` and its kin to a plan, with every check before any work."""

import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from subspace2d.core.arrays import is_foreign
from subspace2d.core.folds import grouped_inner_folds
from subspace2d.core.moments import Remainders, is_exact
from subspace2d.core.parameters import check_choice, check_flags
from subspace2d.datasets.dataset import Dataset
from subspace2d.evaluation.corruption import Corrupt, read_damage
from subspace2d.evaluation.estimators import (
    Grid,
    Listing,
    Method,
    Named,
    read_classifiers,
    read_methods,
    require_listed,
)
from subspace2d.evaluation.grids import DimensionsArgument, make_grid
from subspace2d.evaluation.inputs import Seed, as_images, as_seed
from subspace2d.evaluation.plan import Collected, Measure, Plan
from subspace2d.evaluation.protocol import (
    CLAIMS,
    NEW_IMAGES,
    OVER_SPLITS,
    EstimatorDescription,
    Protocol,
    describe_data,
)
from subspace2d.evaluation.provenance import versions, without_folders
from subspace2d.evaluation.scoring import Scoring, make_metric
from subspace2d.evaluation.splits import (
    CrossValidation,
    default_cv,
    given_sizes,
    independent_repeats,
    make_splits,
)
from subspace2d.methods.validation import check_labels


def make_plan(
    measure: Measure[Collected],
    data: Dataset,
    methods: Listing,
    classifiers: Listing = (),
    *,
    n_components: DimensionsArgument = None,
    cv: object = None,
    groups: ArrayLike | None = None,
    select: bool = False,
    tune: Mapping[str, Grid] | None = None,
    scoring: Scoring | None = None,
    ours: str | None = None,
    claim: str = NEW_IMAGES,
    corrupt: Corrupt | None = None,
    tensor: bool = False,
    image_shape: tuple[int, ...] | None = None,
    random_state: Seed = 0,
    device: str | None = None,
    titles: Mapping[str, str] | None = None,
    skip: bool = False,
) -> Plan[Collected]:
    """Check the arguments of `compare` and its kin, resolve the names, and make the splits.

    A method that cannot do the task is an error or, with ``skip``, is left out with the reason.
    """
    check_flags(select=select, tensor=tensor)
    check_choice("claim", claim, tuple(CLAIMS))
    tensor = tensor or bool(data.preprocessing.get("tensor"))
    listed, rules = _estimators(methods, classifiers if measure.classifies else None, tune or {})
    # A name with a path among its settings is known by its shortened form.
    ours = without_folders(ours) if isinstance(ours, str) else ours
    require_listed("ours", [] if ours is None else [ours], listed)
    if isinstance(n_components, Mapping):
        n_components = {without_folders(name): grid for name, grid in n_components.items()}

    seed, damage = as_seed(random_state), read_damage(corrupt)
    streams = not measure.classifies and cv is None and damage is None and not tune
    images = as_images(data.images, image_shape, stream=streams, tensor=tensor)
    n, shape = images.shape[0], tuple(images.shape[1:])
    if damage is not None:
        damage.corruption.check_fits(shape)
        damage = replace(damage, unit_length=bool(data.preprocessing.get("unit_length")))
    has_labels = measure.classifies or data.labels is not None
    classes, codes = check_labels(
        measure.caller, data.labels if has_labels else np.zeros(n, int), n
    )
    if measure.classifies:
        if len(classes) < 2:
            raise ValueError("There is only 1 class, so nothing to classify.")
        cv = default_cv(codes) if cv is None else cv
    if cv is None:
        splits = [(np.arange(n), np.arange(n))]
    else:
        splits = make_splits(cv, classes, codes, groups, seed)
    if claim == OVER_SPLITS and len(independent_repeats(splits, n)) < 2:
        raise ValueError(
            "A claim over random splits needs two or more independent repeats, as cv "
            "'stratified:10x5' or 'per-class:5x20' gives."
        )

    listed = [method.for_samples(shape, tensor) for method in listed]
    listed = [replace(each, title=(titles or {}).get(each.name, each.title)) for each in listed]
    rules = [replace(each, title=(titles or {}).get(each.name, each.title)) for each in rules]
    skipped = {m.name: reason for m in listed if (reason := measure.obstacle(m, has_labels))}
    if skipped and (not skip or len(skipped) == len(listed)):
        raise ValueError(" ".join(f"{name} {reason}." for name, reason in skipped.items()))
    described, listed = listed, [method for method in listed if method.name not in skipped]
    if isinstance(n_components, Mapping):
        n_components = {name: grid for name, grid in n_components.items() if name not in skipped}
    metric = make_metric(scoring, classes)
    trainings = (codes[train] for train, _ in splits)
    grid = make_grid(n_components, listed, shape, trainings, separate=measure.picks_dimension)
    protocol = Protocol(
        grid=grid,
        methods={
            method.name: EstimatorDescription.of(
                method, has_default_grid=method.name in grid.defaults
            )
            for method in described
        },
        skipped=skipped,
        classifiers={rule.name: EstimatorDescription.of(rule) for rule in rules},
        data=describe_data(data, images, codes),
        cv=CrossValidation.read(cv),
        n_splits=0 if cv is None else len(splits),
        split_sizes=given_sizes(cv, splits),
        corruption=damage.corruption if damage else None,
        scoring=metric.name if measure.classifies else None,
        ours=None if ours in skipped else ours,
        claim=claim,
        seed=seed,
        versions=versions(),
    )
    untouched = damage is None and device in (None, "cpu") and not is_foreign(images)
    shares_moments = measure.classifies and untouched and len(shape) == 2 and is_exact(images)
    plan = Plan(
        protocol=protocol,
        measure=measure,
        images=images,
        classes=classes,
        codes=codes,
        has_labels=has_labels,
        groups=None if groups is None else np.unique(groups, return_inverse=True)[1],
        splits=splits,
        methods={method.name: method for method in listed},
        classifiers={rule.name: rule for rule in rules},
        seed=seed,
        damage=damage,
        select=select,
        tunes=any(each.settings != ({},) for each in [*listed, *rules]),
        metric=metric,
        device=device,
        remainders=Remainders(images, [test for _, test in splits]) if shares_moments else None,
    )
    measure.check(plan)
    _check_training_sets(plan)
    return plan


def _estimators(
    methods: Listing, classifiers: Listing | None, tune: Mapping[str, Grid]
) -> tuple[list[Method], list[Named]]:
    """The methods and the classifiers, each with the settings among which it is tuned."""
    listed = read_methods(methods)
    rules = [] if classifiers is None else read_classifiers(classifiers)
    grids = {without_folders(name): grid for name, grid in dict(tune).items()}
    require_listed("tune", grids, [*listed, *rules])
    listed = [each.tuned(grids.pop(each.name)) if each.name in grids else each for each in listed]
    rules = [each.tuned(grids[each.name]) if each.name in grids else each for each in rules]
    return listed, rules


def _check_training_sets(plan: Plan[object]) -> None:
    """Refuse training sets that are too small to select or to fit on."""
    sizes = (np.unique(plan.codes[train], return_counts=True)[1] for train, _ in plan.splits)
    poorest = min(sizes, key=lambda each: min(len(each), each.max()))
    selects = any(plan.selects(*pair) for pair in plan.pairs())
    if selects and poorest.max() < 2:
        raise ValueError(
            "To select a dimension or tune a setting, some class needs two training images."
        )
    if selects and plan.groups is not None:
        rng = np.random.default_rng(0)
        trains = [(plan.codes[train], plan.groups[train]) for train, _ in plan.splits]
        if not all(grouped_inner_folds(*train, rng) for train in trains):
            warnings.warn(
                "In some training sets no class has two groups, so dimensions and settings are "
                "chosen on folds that ignore the groups. They may suit new groups poorly.",
                stacklevel=4,
            )
    for name, method in plan.methods.items():
        try:
            method.check_class_sizes(poorest)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
