"""The measure of `compare`: the class that each test image is taken for."""

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from subspace2d.core import memory
from subspace2d.core.arrays import is_foreign, to_numpy
from subspace2d.core.threads import thread_count
from subspace2d.datasets.errors import some
from subspace2d.datasets.probe_sets import title_of_test
from subspace2d.evaluation.comparison import Comparison
from subspace2d.evaluation.estimators import Method, Setting
from subspace2d.evaluation.grids import edge
from subspace2d.evaluation.outcome import Outcome
from subspace2d.evaluation.plan import Measure, Plan
from subspace2d.evaluation.rows import NO_CLASSIFIER, Key
from subspace2d.evaluation.splits import warn_of_copies
from subspace2d.evaluation.sweep import Fold, Sweep, sweep
from subspace2d.methods.flat import FACTOR_COPIES, VectorProjection


class Classification(Measure[Comparison]):
    """An answer is a position in the plan's classes, and the plan's metric scores the answers."""

    caller = "compare"
    answers_each_alone = True
    picks_dimension = True
    result_type: ClassVar[type[Comparison]] = Comparison

    def check(self, plan: Plan[Comparison]) -> None:
        """Refuse what the splits cannot give, and warn of copies of training images."""
        if plan.protocol.cv.kind == "leave-one-out" and plan.metric.name != "accuracy":
            raise ValueError(
                f"Leaving one out tests a single image at a time, which gives no "
                f"{plan.metric.name}. Score by accuracy, or use folds, as cv='stratified:10'."
            )
        if plan.protocol.cv.kind == "test":  # Its copies were found, and named, as it was read.
            _require_known_labels(plan)
        else:
            warn_of_copies(to_numpy(plan.images), plan.splits)

    def require_memory(self, plan: Plan[Comparison], n_jobs: int | None) -> None:
        """Each thread holds a copy of the images, and a few of the widest features.

        A method that takes images as vectors also factorises them, if they are fewer than their
        pixels.
        """
        if is_foreign(plan.images):
            return
        n, *shape = plan.images.shape
        pixels, n_train = math.prod(shape), max(len(train) for train, _ in plan.splits)
        most = max(k if isinstance(k, int) else max(shape) for k in plan.protocol.grid.columns)
        features = sum(min(most, length) * pixels // length for length in shape[:2])
        threads = min(thread_count(n_jobs), len(plan.splits) * len(plan.methods))
        needed = threads * (to_numpy(plan.images[:1]).nbytes * n + 3 * 8 * n * features)
        has_flat = any(isinstance(m.estimator, VectorProjection) for m in plan.methods.values())
        if has_flat and n_train < pixels:
            needed += min(threads, len(plan.splits)) * FACTOR_COPIES * 8 * n_train * pixels
        remedy = f"{memory.SHRINK}, or use fewer components or jobs"
        memory.require(needed, "this comparison", remedy)

    def sweep(
        self,
        plan: Plan[Comparison],
        method: Method,
        setting: Setting,
        classifiers: Sequence[BaseEstimator],
        fold: Fold,
    ) -> Sweep:
        """Predict the test images, and number the predictions among all the classes."""
        result = sweep(method, setting, classifiers, plan.protocol.grid.rising(method), fold)
        numbers = np.searchsorted(plan.classes, fold.classes)
        numbers = numbers.astype(np.min_scalar_type(len(plan.classes)))
        return result._replace(predictions=numbers[result.predictions])

    def collect(self, plan: Plan[Comparison], outcomes: Mapping[Key, list[Outcome]]) -> Comparison:
        """Score the predictions, and lay them out in the columns of the grid."""
        grid, truths = plan.protocol.grid, [plan.codes[test] for _, test in plan.splits]
        scores, selection_scores, tuning, predictions = {}, {}, {}, {}
        n_features, seconds, histories, at_edge = {}, {}, {}, []
        for key, splits in outcomes.items():
            method = plan.methods[key[0]]
            answers = [outcome.answers for outcome in splits]
            tested = np.array([plan.metric(*pair) for pair in zip(truths, answers, strict=True)])
            scores[key] = grid.spread(method, tested, np.nan)
            predictions[key] = [grid.spread(method, each, 0, axis=0) for each in answers]
            decisive = tested
            if plan.selects(*key):
                decisive = np.array([outcome.inner_scores.max(axis=0) for outcome in splits])
                selection_scores[key] = grid.spread(method, decisive, np.nan)
            if plan.is_tuned(*key):
                tuning[key] = plan.tuning(key, splits)
            if best := edge(grid.rising(method), decisive.mean(axis=0), grid.limits[method.name]):
                at_edge.append((*key, best))
            if method.name not in n_features:  # A method's classifiers share its fits.
                widths = np.array([outcome.n_features for outcome in splits])
                n_features[method.name] = grid.spread(method, widths, 0)
                seconds[method.name, NO_CLASSIFIER] = math.fsum(each.fit_seconds for each in splits)
                if len(splits[0].history) > 1:
                    histories[method.name] = splits[0].history.tolist()
            seconds[key] = math.fsum(outcome.seconds for outcome in splits)
        return self.result_type(
            protocol=plan.protocol,
            scores=scores,
            n_features=n_features,
            selection_scores=selection_scores or None,
            tuning=tuning,
            seconds=seconds,
            splits=plan.splits,
            classes=plan.classes,
            codes=plan.codes,
            groups=plan.groups,
            predictions=predictions,
            metric=plan.metric,
            histories=histories,
            at_edge=at_edge,
        )


def _require_known_labels(plan: Plan[Comparison]) -> None:
    """Refuse a test set with a class that no method could answer."""
    trained, tested = (plan.classes[np.unique(plan.codes[part])] for part in plan.splits[0])
    if unknown := [repr(label) for label in np.setdiff1d(tested, trained).tolist()]:
        raise ValueError(
            f"No training image has these labels of {title_of_test(plan.protocol.cv.name)}: "
            f"{some(unknown)}. The training labels are {some(list(map(repr, trained.tolist())))}. "
            "Labels are matched by name, so spell them alike, or leave those images out."
        )
