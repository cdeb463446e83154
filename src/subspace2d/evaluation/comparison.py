"""The result of classification: scores, the dimension that is picked, intervals and tests."""

import warnings
from collections.abc import Sequence
from dataclasses import InitVar, dataclass, field
from typing import NamedTuple, TypedDict

import numpy as np

from subspace2d.evaluation import picking
from subspace2d.evaluation.base_result import Result, std_over_splits
from subspace2d.evaluation.protocol import Settings
from subspace2d.evaluation.rows import CLASSIFICATION, Key, Sentence
from subspace2d.evaluation.scoring import MEANS, Metric
from subspace2d.evaluation.uncertainty import Design, Evidence


class Record(TypedDict):
    """An item of `Comparison.records`."""

    method: str
    classifier: str
    n_components: int | float | None
    n_features: int | None
    accuracy: float
    score: float
    std: float


class HeldOut(NamedTuple):
    """What held-out picking found by a metric that a result cannot compute again."""

    columns: np.ndarray
    """For the answers of all splits, end to end, the column of ``scores`` that each is from."""
    scores: np.ndarray
    """The metric of those answers on each split."""


@dataclass(eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """The result of `compare`.

    Attributes
    ----------
    scores : dict of (method, classifier) to ndarray of shape (splits, dimensions)
        Accuracy, or the metric that ``scoring`` names, on each split's test images.
    n_components : list
        The dimensions of all methods, in the order of the columns of ``scores``.
    counts : dict of method to list
        The dimension that the method really used in each column. Where that is None, it was not
        measured: its scores are NaN, and its ``n_features`` and ``predictions`` mean nothing.
    n_features : dict of method to ndarray of shape (splits, dimensions)
        The numbers stored per image; 0 for a method that is a classifier itself.
    selection_scores : dict like ``scores``, or None
        The score on inner folds of each split's training images: of tuned methods and, with
        ``select=True``, of all.
    tuning : dict of (method, classifier) to Tuning
        For tuned methods, the ``settings`` that were tried, their ``scores`` on inner folds, and
        their ``test_scores``.
    seconds : dict of (method, classifier) to float
        Time over all splits. Under the classifier "" is that of fitting and projecting.
    splits : list of (train, test) index arrays
    classes : ndarray
    codes : ndarray of shape (n,)
        Each image's position in ``classes``.
    groups : ndarray of shape (n,), or None
        A number for each image's group.
    fits : dict of method to Fit
        In the first task of an experiment: the time, iterations and features of one fit.
    jackknife : dict of (method, classifier) to ndarray
        For a metric other than accuracy and balanced accuracy, its values without each block of
        test images in turn.
    predictions : dict of (method, classifier) to list of ndarray of shape (dimensions, test images)
        For each split, the predicted positions in ``classes``.
    settings : dict
        A copy of the seed, the ``cv`` text, the corruption, each estimator's text, the data's size
        and digest, and the libraries' versions.
    """

    task = CLASSIFICATION
    score_name = "accuracy"
    higher_is_better = True

    n_features: dict[str, np.ndarray]
    seconds: dict[Key, float]
    classes: np.ndarray
    codes: np.ndarray
    predictions: dict[Key, list[np.ndarray]]
    jackknife: dict[Key, np.ndarray] = field(default_factory=dict)
    held_out: dict[Key, HeldOut] = field(default_factory=dict)
    """With ``jackknife``: for each row whose dimension is picked on held-out images, the picks."""
    scoring_scale: list[float] | None = None
    """With ``jackknife``: the score of perfect answers, and its slope with the share of errors."""
    at_edge: list[tuple[str, str, float]] = field(default_factory=list)
    """Each method and classifier whose best dimension lies at the edge of its grid, with that."""
    metric: InitVar[Metric | None] = None

    def __post_init__(self, metric: Metric | None) -> None:
        if metric is None or metric.name in MEANS:
            return
        # A function cannot be stored, so it does its work here.
        design = self._design()
        self.scoring_scale = metric.scale(design.truth)
        self.held_out, self.jackknife = {}, {}
        with warnings.catch_warnings(action="ignore"):
            for key in self.scores:
                if self._is_picked_on_test_images(key):
                    columns = self._held_out_columns(key, design, metric)
                    scores = design.by_split(metric, self._answers(key, columns))
                    self.held_out[key] = HeldOut(columns[0], scores)
                (predicted,) = self._answers(key, self._answer_columns(key, design))
                self.jackknife[key] = design.jackknife(metric, predicted)

    def __repr__(self) -> str:
        (method, classifier), best = next(iter(self._ranking(self._design()).items()))
        return (
            f"<{type(self).__name__} of {len(self.scores)} on {len(self.splits)} split(s), led by "
            f"{method} with {classifier} at {best.scores.mean():.4f}>"
        )

    @property
    def scoring(self) -> str:
        """The name of the metric in ``scores``."""
        return self.protocol.scoring or "accuracy"

    @property
    def settings(self) -> Settings:
        """The protocol, as a new dict of plain values."""
        settings = super().settings | {"convergence": self.histories, "at_edge": self.at_edge}
        if self.scoring_scale is not None:
            settings["scoring_scale"] = self.scoring_scale
        return settings

    def times(self) -> dict[Key, float]:
        """The values of ``seconds``, for one split."""
        return {key: seconds / len(self.splits) for key, seconds in self.seconds.items()}

    def describe_score(self) -> str:
        """What a row's score is the mean of, for the note under a table."""
        return f"The mean of {len(self.splits)} splits." if len(self.splits) > 1 else ""

    def records(self) -> Sequence[Record]:
        """One dict for each method, classifier and dimension, as ``pandas.DataFrame`` takes them.

        ``accuracy`` and ``score`` are means over the splits, and differ only under ``scoring=``.
        ``std`` is the sample standard deviation of the score.
        """
        return [
            {
                "method": method,
                "classifier": classifier,
                "n_components": self.counts[method][column],
                "n_features": round(self._n_features(method, column)) or None,
                "accuracy": float(self._accuracies((method, classifier), column).mean()),
                "score": float(scores[:, column].mean()),
                "std": float(std_over_splits(scores[:, column])),
            }
            for (method, classifier), scores in self.scores.items()
            for column in sorted(self._columns(method))
        ]

    def confusion(self, method: str, classifier: str) -> np.ndarray:
        """How often each class (row) was taken for each (column), at the dimension of `summary`.

        The order is that of ``classes``. An image counts once for each split that tests it.
        """
        n, key = len(self.classes), (method, classifier)
        truth = self.codes[np.concatenate([test for _, test in self.splits])].astype(np.intp)
        picked = zip(self.predictions[key], self._picks(key), strict=True)
        cells = n * truth + np.concatenate([answers[column] for answers, column in picked])
        return np.bincount(cells, minlength=n * n).reshape(n, n)

    def _describe_one_split(self, design: Design, units: str) -> list[Sentence]:
        how, scope = super()._describe_one_split(design, units)
        if self.scoring in MEANS and not design.grouped:
            text = (
                f"With one split, the intervals of {self.task} are Wilson's and its tests McNemar's"
            )
            how = Sentence(text, ("Wilson", "McNemar"))
        return [how, scope]

    def _n_features(self, method: str, column: int) -> float:
        return float(self.n_features[method][:, column].mean())

    def _interval(self, key: Key, evidence: Evidence, design: Design) -> tuple[float, float]:
        return design.interval(evidence, *(self.scoring_scale or (1, 1)))

    def _figures(self, key: Key, evidence: Evidence, design: Design) -> dict[str, float]:
        accuracies = evidence.scores
        if self.scoring != "accuracy" and evidence.predicted is not None:
            accuracies = design.by_split(Metric("accuracy", self.classes), evidence.predicted)
        best = float(np.nanmax(self._means(key)))
        return {"accuracy": float(accuracies.mean()), "best_on_test": best}

    def _accuracies(self, key: Key, column: int) -> np.ndarray:
        """The accuracy on each split, in one column."""
        if self.scoring == "accuracy":
            return self.scores[key][:, column]
        splits = zip(self.predictions[key], self.splits, strict=True)
        return np.array([(each[column] == self.codes[test]).mean() for each, (_, test) in splits])

    def _columns(self, method: str) -> np.ndarray:
        """The first column of each dimension that was measured, from the smallest dimension up."""
        dimensions = self.counts[method]
        distinct = {(c, isinstance(c, float)): i for i, c in [*enumerate(dimensions)][::-1] if c}
        return np.array([distinct[dimension] for dimension in sorted(distinct)])

    def _is_picked_on_test_images(self, key: Key) -> bool:
        is_swept = len(self.protocol.dimensions(key[0])) > 1
        return is_swept and key not in (self.selection_scores or {})

    def _picked_on(self, key: Key) -> str:
        if self._is_picked_on_test_images(key):
            # A file of format 2 with any other metric holds too little to pick again.
            return "held-out" if self.scoring in MEANS or key in self.held_out else "test"
        has_choice = len(self.protocol.dimensions(key[0])) > 1 or key in self.tuning
        return "training" if has_choice else "fixed"

    def _picks(self, key: Key) -> np.ndarray:
        """The best column of each split: by its inner scores, or else by all the test scores."""
        columns = self._columns(key[0])
        if (inner := (self.selection_scores or {}).get(key)) is not None:
            return columns[inner[:, columns].argmax(axis=1)]
        best = picking.best_position(self.scores[key][:, columns].mean(axis=0))
        return np.full(len(self.splits), columns[best])

    def _held_out_columns(self, key: Key, design: Design, metric: Metric | None) -> np.ndarray:
        """The column at which each answer is scored, (deals, answers).

        Without a metric, the score is a mean of hits. Any other is slow, and so gets one deal.
        """
        columns, answers = self._columns(key[0]), self._answers_by_dimension(key)
        if metric is None:
            picks = picking.held_out_picks_by_hits(design.deals, design.answer_hits(answers))
        else:
            picks = picking.held_out_picks(
                design.deals[:1], lambda kept: metric(design.truth[kept], answers[:, kept])
            )
        return columns[picks]

    def _answer_columns(self, key: Key, design: Design) -> np.ndarray:
        """The column at which `summary` scores each answer, (deals, answers)."""
        if key in self.held_out:
            return self.held_out[key].columns[None]
        if self._picked_on(key) == "held-out":
            return self._held_out_columns(key, design, None)
        return self._picks(key).repeat(design.test_sizes)[None]

    def _answers_by_dimension(self, key: Key) -> np.ndarray:
        """The predictions of all splits, end to end, in a row for each of `_columns`."""
        return np.concatenate(self.predictions[key], axis=1)[self._columns(key[0])]

    def _answers(self, key: Key, columns: np.ndarray) -> np.ndarray:
        """The predictions of all splits, end to end, each from its own column."""
        return np.take_along_axis(np.concatenate(self.predictions[key], axis=1), columns, axis=0)

    def _design(self) -> Design:
        return Design(self.splits, self.codes, self.groups, self.scoring)

    def _evidence(self, key: Key, design: Design) -> Evidence:
        predicted = self._answers(key, self._answer_columns(key, design))
        picked_on, pick_variance = self._picked_on(key), 0.0
        if picked_on == "held-out":
            slope = self.scoring_scale[1] if self.scoring_scale else 1
            pick_variance = slope**2 * design.pick_variance(self._answers_by_dimension(key))
        scores = at_pick = self.scores[key][np.arange(len(self.splits)), self._picks(key)]
        if key in self.held_out:
            scores = self.held_out[key].scores
        elif picked_on == "held-out":
            scores = design.by_split(Metric(self.scoring, self.classes), predicted)
        return Evidence(
            scores=scores,
            at_pick=at_pick,
            predicted=predicted,
            hits=design.weighted_hits(predicted),
            jackknife=None if self.scoring in MEANS else self.jackknife[key],
            pick_variance=pick_variance,
            n_tried=len(self._columns(key[0])) if picked_on == "test" else 1,
        )
