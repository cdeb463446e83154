"""The work on one split: choose any settings on inner folds, then answer for the test images."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple, TypeAlias

import numpy as np

from subspace2d.core.arrays import namespace, take_rows
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.folds import grouped_inner_folds, inner_folds
from subspace2d.evaluation.outcome import Outcome
from subspace2d.evaluation.plan import Plan
from subspace2d.evaluation.sweep import Fold, Sweep
from subspace2d.plugin_files import place_in_plugin

_Sweeps: TypeAlias = dict[str, list[Sweep]]
"""For each classifier, a sweep of it alone for each of `Plan.candidates`."""


class Cell(NamedTuple):
    """The smallest piece of work that is kept: one method and classifier on one split."""

    split: int
    method: str
    classifier: str


class Task(NamedTuple):
    """Cells of one split, and the positions of the plans that lack them."""

    plans: tuple[int, ...]
    cells: list[Cell]


class Finished(NamedTuple):
    """The outcome of a cell, and the position of the plan that it is for."""

    plan: int
    cell: Cell
    outcome: Outcome


class _Generators(NamedTuple):
    """The randomness of a split: for its damage, its inner folds and its estimators' seed."""

    damaging: np.random.Generator
    dealing: np.random.Generator
    seeding: np.random.Generator


class _InnerFold(NamedTuple):
    """Positions among a split's training images. Only the cache is kept between methods."""

    kept: np.ndarray
    held: np.ndarray
    shared: dict[bool, FitCache]


def run_cells(plans: Sequence[Plan[object]], task: Task) -> Iterator[Finished]:
    """Run a task. Randomness depends on the seed and the split's number alone.

    Its plans have the same training images, so each fit answers for the test images of all.
    """
    try:
        yield from _run_together(plans, task)
    except ValueError:
        if len(task.plans) > 1:  # The plan that fails by itself is the one to name.
            for position in task.plans:
                list(_run_together(plans, Task((position,), task.cells)))
        raise


def _run_together(plans: Sequence[Plan[object]], task: Task) -> Iterator[Finished]:
    plans, number = [plans[position] for position in task.plans], task.cells[0].split
    plan, outer = plans[0], _joint_fold(plans, number)
    inner = cache(lambda: _inner_folds(plan, outer, _generators(plan, number).dealing))
    for method in dict.fromkeys(cell.method for cell in task.cells):
        cells = [cell for cell in task.cells if cell.method == method]
        classifiers = [cell.classifier for cell in cells]
        selecting = [name for name in classifiers if plan.selects(method, name)]
        with _naming(plan, method):
            scores = _inner_scores(plan, method, selecting, outer, inner()) if selecting else {}
            parts = _divided(_sweeps(plan, method, classifiers, outer), plans, number)
            for position, each, sweeps in zip(task.plans, plans, parts, strict=True):
                for cell, name in zip(cells, classifiers, strict=True):
                    outcome = _outcome(each, cell, sweeps[name], scores.get(name))
                    yield Finished(position, cell, outcome)


@contextmanager
def _naming(plan: Plan[object], method: str = "") -> Iterator[None]:
    """Begin the message of a ValueError with the names of the plan and of the method."""
    try:
        yield
    except ValueError as error:
        names = [name for name in (plan.name, method) if name]
        if not names:
            raise
        place = place_in_plugin(error) if method else ""
        raise ValueError(": ".join([*names, f"{error}{place}"])) from error


def _generators(plan: Plan[object], number: int) -> _Generators:
    return _Generators(*np.random.default_rng([plan.seed, number]).spawn(3))


def _fold(plan: Plan[object], number: int) -> Fold:
    damaging, _, seeding = _generators(plan, number)
    with _naming(plan):
        return plan.measure.fold(plan, number, damaging, int(seeding.integers(2**31)))


def _joint_fold(plans: Sequence[Plan[object]], number: int) -> Fold:
    """The training images of a split, and the test images of one plan after another."""
    first = _fold(plans[0], number)
    if len(plans) == 1:
        return first
    tests = [first.test, *(_fold(plan, number).test for plan in plans[1:])]
    return first._replace(test=namespace(first.test).concat(tests))


def _divided(sweeps: _Sweeps, plans: Sequence[Plan[object]], number: int) -> Iterator[_Sweeps]:
    """For each plan, its part of the answers on a joint fold, and of the time that they took."""
    if len(plans) == 1:
        yield sweeps
        return
    ends = np.cumsum([len(plan.splits[number][1]) for plan in plans])
    for start, stop in pairwise([0, *ends]):
        share = (stop - start) / ends[-1]
        yield {
            name: [
                sweep._replace(
                    predictions=sweep.predictions[..., start:stop], seconds=share * sweep.seconds
                )
                for sweep in candidates
            ]
            for name, candidates in sweeps.items()
        }


def _inner_folds(plan: Plan[object], outer: Fold, rng: np.random.Generator) -> list[_InnerFold]:
    """Folds of a split's training images, which keep its groups together if they can.

    Outliers that were added are always trained on, since no answer to them is right.
    """
    train = plan.splits[outer.number][0]
    outliers = np.arange(len(train), len(outer.codes))
    codes = plan.codes[train]
    folds = [] if plan.groups is None else grouped_inner_folds(codes, plan.groups[train], rng)
    folds = folds or inner_folds(codes, rng)
    return [_InnerFold(np.concatenate([kept, outliers]), held, {}) for kept, held in folds]


def _sweeps(plan: Plan[object], method: str, classifiers: list[str], fold: Fold) -> _Sweeps:
    """Sweep every candidate. Those that differ only in their classifier share their fits."""
    found: _Sweeps = {name: [] for name in classifiers}
    for setting in plan.methods[method].settings:
        names, estimators = [], []
        for name in classifiers:
            if listed := plan.listed_classifier(method, name):
                names += [name] * len(listed.settings)
                estimators += [listed.copy(fold.seed, each) for each in listed.settings]
            else:
                names.append(name)
        sweep = plan.measure.sweep(plan, plan.methods[method], setting, estimators, fold)
        for place, name in enumerate(names):
            found[name].append(sweep.of_classifier(place))
    return found


def _inner_scores(
    plan: Plan[object], method: str, classifiers: list[str], outer: Fold, folds: list[_InnerFold]
) -> dict[str, np.ndarray]:
    """For each classifier, the score of every candidate at every dimension, on training images."""
    swept = []
    for kept, held, shared in folds:
        train, test = take_rows(outer.train, kept), take_rows(outer.train, held)
        present, codes = np.unique(outer.codes[kept], return_inverse=True)
        fold = Fold(
            train,
            codes,
            outer.classes[present],
            test,
            outer.seed,
            shared,
            number=outer.number,
            is_inner=True,
        )
        swept.append(_sweeps(plan, method, classifiers, fold))
    held_out = np.concatenate([fold.held for fold in folds])
    truth = np.searchsorted(plan.classes, outer.classes)[outer.codes[held_out]]
    scores = {}
    for name in classifiers:
        by_fold = [[sweep.predictions[0] for sweep in each[name]] for each in swept]
        answers = np.concatenate(by_fold, axis=-1)  # (candidates, dimensions, images)
        scores[name] = np.array([plan.measure.inner_score(plan, truth, each) for each in answers])
    return scores


def _outcome(
    plan: Plan[object], cell: Cell, sweeps: list[Sweep], inner_scores: np.ndarray | None
) -> Outcome:
    """The answers for the test images, at each dimension from the first of its best candidates.

    The other candidates are scored on them too, which shows how much a setting matters.
    """
    measure, method = plan.measure, plan.methods[cell.method]
    n_dimensions = len(plan.protocol.grid.rising(method))
    no_scores = np.zeros((0, n_dimensions))
    used, test_scores = sweeps[:1] * n_dimensions, no_scores
    if inner_scores is not None:
        best = (inner_scores if measure.higher_is_better else -inner_scores).argmax(axis=0)
        used = [sweeps[candidate] for candidate in best]
    if plan.is_tuned(cell.method, cell.classifier):
        truth = plan.codes[plan.splits[cell.split][1]]
        test_scores = np.array([measure.score(plan, truth, s.predictions[0]) for s in sweeps])
    return Outcome(
        answers=np.array([sweep.predictions[0, k] for k, sweep in enumerate(used)]),
        n_features=np.array([sweep.n_features[k] for k, sweep in enumerate(used)]),
        inner_scores=no_scores if inner_scores is None else inner_scores,
        test_scores=test_scores,
        history=used[-1].history,
        fit_seconds=fmean(sweep.fit_seconds for sweep in used),
        seconds=fmean(sweep.seconds[0] for sweep in used),
        details=used[measure.detailed_position(plan, method)].details,
        evidence="".join(sweep.evidence[0] for sweep in used),
    )
