"""The work on one split: choose any settings on inner folds, then answer for the test images."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from subspace2d.core.arrays import take_rows
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.folds import grouped_inner_folds, inner_folds
from subspace2d.evaluation.plan import Outcome, Plan
from subspace2d.evaluation.sweep import Fold, Sweep
from subspace2d.plugin_files import place_in_plugin

_Candidate: TypeAlias = tuple[str, int]
"""A classifier, and a position in `Plan.candidates`."""


class Cell(NamedTuple):
    """The smallest piece of work that is kept: one method and classifier on one split."""

    split: int
    method: str
    classifier: str


class _InnerFold(NamedTuple):
    """Positions among a split's training images. Only the cache is kept between methods."""

    kept: np.ndarray
    held: np.ndarray
    shared: dict[bool, FitCache]


def run_cells(plan: Plan[object], cells: Sequence[Cell]) -> Iterator[tuple[Cell, Outcome]]:
    """Run cells of one split. Randomness depends on the seed and the split's number alone."""
    number = cells[0].split
    damaging, dealing, seeding = np.random.default_rng([plan.seed, number]).spawn(3)
    outer = plan.measure.fold(plan, number, damaging, int(seeding.integers(2**31)))
    inner = cache(lambda: _inner_folds(plan, outer, dealing))
    for method in dict.fromkeys(cell.method for cell in cells):
        classifiers = [cell.classifier for cell in cells if cell.method == method]
        selecting = [name for name in classifiers if plan.selects(method, name)]
        try:
            scores = _inner_scores(plan, method, selecting, outer, inner()) if selecting else {}
            outcomes = _outcomes(plan, method, classifiers, scores, outer)
        except ValueError as error:
            raise ValueError(f"{method}: {error}{place_in_plugin(error)}") from error
        for classifier, outcome in zip(classifiers, outcomes, strict=True):
            yield Cell(number, method, classifier), outcome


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


def _sweeps(
    plan: Plan[object], method: str, wanted: list[_Candidate], fold: Fold
) -> dict[_Candidate, tuple[Sweep, int]]:
    """For each candidate, its sweep and the place of its classifier in that.

    Candidates that differ only in their classifier share one sweep.
    """
    found: dict[_Candidate, tuple[Sweep, int]] = {}
    candidates = {name: plan.candidates(method, name) for name in {name for name, _ in wanted}}
    settings = {(name, n): candidates[name][n] for name, n in wanted}
    for setting in plan.methods[method].settings:
        sharing = [candidate for candidate in wanted if settings[candidate][0] is setting]
        if not sharing:
            continue
        classifiers = [
            listed.copy(fold.seed, settings[name, n][1])
            for name, n in sharing
            if (listed := plan.listed_classifier(method, name))
        ]
        sweep = plan.measure.sweep(plan, plan.methods[method], setting, classifiers, fold)
        found |= {candidate: (sweep, place) for place, candidate in enumerate(sharing)}
    return found


def _inner_scores(
    plan: Plan[object], method: str, classifiers: list[str], outer: Fold, folds: list[_InnerFold]
) -> dict[str, np.ndarray]:
    """For each classifier, the score of every candidate at every dimension, on training images."""
    sizes = {name: len(plan.candidates(method, name)) for name in classifiers}
    wanted = [(name, number) for name, size in sizes.items() for number in range(size)]
    answers: dict[_Candidate, list[np.ndarray]] = {candidate: [] for candidate in wanted}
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
        for candidate, (sweep, place) in _sweeps(plan, method, wanted, fold).items():
            answers[candidate].append(sweep.predictions[place])
    held_out = np.concatenate([fold.held for fold in folds])
    truth = np.searchsorted(plan.classes, outer.classes)[outer.codes[held_out]]
    scores = {
        candidate: plan.measure.inner_score(plan, truth, np.hstack(parts))
        for candidate, parts in answers.items()
    }
    return {name: np.array([scores[name, n] for n in range(size)]) for name, size in sizes.items()}


def _outcomes(
    plan: Plan[object],
    method: str,
    classifiers: list[str],
    inner_scores: dict[str, np.ndarray],
    fold: Fold,
) -> list[Outcome]:
    """Answer for the test images, at each dimension with the first of its best candidates.

    The other candidates are scored on them too, which shows how much a setting matters.
    """
    measure, listed = plan.measure, plan.methods[method]
    n_dimensions = len(plan.protocol.grid.rising(listed))
    best = {name: [0] * n_dimensions for name in classifiers}
    for name, scores in inner_scores.items():
        best[name] = (scores if measure.higher_is_better else -scores).argmax(axis=0).tolist()
    numbers = {name: range(len(plan.candidates(method, name))) for name in classifiers}
    wanted = [(name, number) for name in classifiers for number in numbers[name]]
    sweeps, outcomes = _sweeps(plan, method, wanted, fold), []
    truth, no_scores = plan.codes[plan.splits[fold.number][1]], np.zeros((0, n_dimensions))
    for name in classifiers:
        test_scores = no_scores
        if plan.is_tuned(method, name):
            tried = [sweeps[name, number] for number in numbers[name]]
            test_scores = np.array([measure.score(plan, truth, s.predictions[i]) for s, i in tried])
        used = [sweeps[name, number] for number in best[name]]  # One for each dimension.
        outcome = Outcome(
            answers=np.array([sweep.predictions[i, k] for k, (sweep, i) in enumerate(used)]),
            n_features=np.array([sweep.n_features[k] for k, (sweep, _) in enumerate(used)]),
            inner_scores=inner_scores.get(name, no_scores),
            test_scores=test_scores,
            history=used[-1][0].history,
            fit_seconds=float(np.mean([sweep.fit_seconds for sweep, _ in used])),
            seconds=float(np.mean([sweep.seconds[i] for sweep, i in used])),
            details=used[measure.detailed_position(plan, listed)][0].details,
            evidence="".join(sweep.evidence[i] for sweep, i in used),
        )
        outcomes.append(outcome)
    return outcomes
