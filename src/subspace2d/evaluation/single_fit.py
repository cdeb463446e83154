"""The measure of one fit: its time, its objective at each step, and a plane of its features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from subspace2d import registry
from subspace2d.core.arrays import FloatArray, IntArray, take_rows
from subspace2d.core.compiled import clock
from subspace2d.evaluation.base_result import Result
from subspace2d.evaluation.estimators import Method, Setting
from subspace2d.evaluation.fits import Fitted, fit
from subspace2d.evaluation.grids import DimensionGrid
from subspace2d.evaluation.outcome import Outcome
from subspace2d.evaluation.plan import Measure, Plan
from subspace2d.evaluation.rows import Fit, Key
from subspace2d.evaluation.sweep import Fold, Sweep

Fits: TypeAlias = dict[str, Fit]

_CLASSES_IN_A_PLANE = 8
_POINTS_OF_A_CLASS = 20
"""Of its training images, and again of its test images."""


@dataclass(frozen=True)
class SingleFit(Measure[Fits]):
    """Each method is fitted by itself, so that no work is shared, on the images of a ``task``."""

    caller = "Experiment"
    classifies = False

    task: Measure[object]

    @classmethod
    def plan(cls, plan: Plan[Result], result: Result) -> Plan[Fits]:
        """The first split of a plan, with the dimension and setting of each method's best row."""
        methods, dimensions = {}, {}
        for row in result.summary_rows():
            name, key = row.method, (row.method, row.classifier)
            if name in methods:
                continue
            method = plan.methods[name]
            number = result.tuning[key].settings.index(row.tuned) if row.tuned else 0
            setting = plan.candidates(*key)[number][0]
            estimator = registry.configure(method.estimator, name, setting)
            methods[name] = replace(method, estimator=estimator, settings=({},))
            dimensions[name] = [row.n_components]
        parts = vars(plan).copy()  # `replace` would keep the type of the task's result.
        parts.update(
            measure=cls(plan.measure),
            protocol=replace(plan.protocol, grid=DimensionGrid([1], dimensions)),
            splits=plan.splits[:1],
            methods={name: methods[name] for name in plan.methods},
            classifiers={},
            select=False,
        )
        return Plan(**parts)

    def fold(self, plan: Plan[Fits], number: int, rng: np.random.Generator, seed: int) -> Fold:
        """The images that the task had, with the same damage."""
        return self.task.fold(plan, number, rng, seed)

    def sweep(
        self,
        plan: Plan[Fits],
        method: Method,
        setting: Setting,
        classifiers: Sequence[BaseEstimator],
        fold: Fold,
    ) -> Sweep:
        """Fit once. All that is measured is in the details, but for the time and the history."""
        (dimension,) = plan.protocol.grid.rising(method)
        model, images = method.at(dimension, fold.seed), method.view(fold.train)
        labels = fold.classes[fold.codes] if plan.has_labels else None
        start = clock()
        fitted = fit(model, images, labels)
        seconds = clock() - start
        details = {"n_iter": np.array(fitted.n_iter or 0)}
        if plan.has_labels and not method.own_classifier:
            details["plane"] = _plane(plan, method, fitted, fold)
        no_answers = np.zeros((1, 1, 0))
        return Sweep(np.zeros(1), fitted.history, seconds, np.zeros(1), no_answers, [""], details)

    def collect(self, plan: Plan[Fits], outcomes: Mapping[Key, list[Outcome]]) -> Fits:
        """A `Fit` for each method."""
        fits = {}
        for (name, _), (outcome,) in outcomes.items():
            plane = outcome.details.get("plane", np.zeros((0, 4)))
            fits[name] = Fit(
                n_components=plan.protocol.grid.rising(plan.methods[name])[0],
                seconds=outcome.fit_seconds,
                n_iter=int(outcome.details["n_iter"]) or None,
                history=outcome.history.tolist(),
                points=plane[:, :2].tolist(),
                labels=[str(label) for label in plan.classes[plane[:, 2].astype(int)]],
                is_test=plane[:, 3].astype(bool).tolist(),
            )
        return fits


def _plane(plan: Plan[Fits], method: Method, fitted: Fitted, fold: Fold) -> FloatArray:
    """A row for each of some images: its place in the plane, its code, and 1 if it is tested.

    The plane is that of the two leading principal components of these images' features, scaled
    so that no coordinate exceeds 1.
    """
    train_codes = np.searchsorted(plan.classes, fold.classes)[fold.codes]
    sides = [(fold.train, train_codes), (fold.test, plan.codes[plan.splits[0][1]])]
    shown = np.unique(train_codes)[:_CLASSES_IN_A_PLANE]
    features, marks = [], []
    for is_test, (images, codes) in enumerate(sides):
        if len(positions := _some_of_each(codes, shown)):
            features.append(fitted.features(method.view(take_rows(images, positions))))
            marks += [(code, is_test) for code in codes[positions]]
    rows = np.concatenate(features)
    left, lengths, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    points = np.pad(left * lengths, [(0, 0), (0, 1)])[:, :2]  # One feature gives only a line.
    return np.column_stack([(points / (abs(points).max() or 1)).round(4), marks])


def _some_of_each(codes: IntArray, shown: IntArray) -> IntArray:
    """The positions of the first few images of each of these classes."""
    return np.concatenate([np.flatnonzero(codes == code)[:_POINTS_OF_A_CLASS] for code in shown])
