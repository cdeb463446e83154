"""The result of classification: scores, the dimension that is picked, intervals and tests."""

import warnings
from dataclasses import InitVar, dataclass, field
from itertools import combinations, product
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from subspace2d.evaluation import picking, statistics
from subspace2d.evaluation.base_result import Key, Result, Row
from subspace2d.evaluation.estimators import Setting
from subspace2d.evaluation.protocol import OVER_SPLITS, Settings
from subspace2d.evaluation.scoring import MEANS, Metric
from subspace2d.evaluation.splits import Split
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


class Summary(Record):
    """An item of `Comparison.summary`."""

    picked_on: str
    best_on_test: float
    tuned: Setting | None
    tuned_ties: list[Setting] | None
    ranked_on: str
    low: float
    high: float


class PairedTest(statistics.Tally):
    """An item of `Comparison.paired_tests`."""

    method: str
    classifier: str
    other_method: str
    other_classifier: str
    p_value: float
    p_holm: float
    p_splits: float | None
    p_splits_holm: float | None


class Sentence(NamedTuple):
    """A sentence without its full stop, and the keywords of its sources in the bibliography."""

    text: str
    sources: tuple[str, ...] = ()
    in_general: str = ""
    """What stands for it and its like, where they differ from one condition to another."""


@dataclass(eq=False)
class Tuning:
    """How each candidate setting of a method did on inner folds of the training images.

    Attributes
    ----------
    settings : list of dict
        The candidates, each from parameter to value.
    scores : ndarray of shape (splits, settings, dimensions)
        Each split uses, at each dimension, the first of the best settings.
    """

    settings: list[Setting]
    scores: np.ndarray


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
        For tuned methods, the ``settings`` that were tried and their ``scores`` on inner folds.
    seconds : dict of (method, classifier) to float
        Time over all splits. Under the classifier "" is that of fitting and projecting.
    splits : list of (train, test) index arrays
    classes : ndarray
    codes : ndarray of shape (n,)
        Each image's position in ``classes``.
    groups : ndarray of shape (n,), or None
        A number for each image's group.
    jackknife : dict of (method, classifier) to ndarray
        For a metric other than accuracy and balanced accuracy, its values without each block of
        test images in turn.
    predictions : dict of (method, classifier) to list of ndarray of shape (dimensions, test images)
        For each split, the predicted positions in ``classes``.
    settings : dict
        A copy of the seed, the ``cv`` text, the corruption, each estimator's text, the data's size
        and digest, and the libraries' versions.
    """

    score_name = "accuracy"
    higher_is_better = True

    scores: dict[Key, np.ndarray]
    n_features: dict[str, np.ndarray]
    selection_scores: dict[Key, np.ndarray] | None
    seconds: dict[Key, float]
    splits: list[Split]
    classes: np.ndarray
    codes: np.ndarray
    predictions: dict[Key, list[np.ndarray]]
    tuning: dict[Key, Tuning] = field(default_factory=dict)
    groups: np.ndarray | None = None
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
            f"<Comparison of {len(self.scores)} on {len(self.splits)} split(s), led by "
            f"{method} with {classifier} at {best.scores.mean():.4f}>"
        )

    @property
    def scoring(self) -> str:
        """The name of the metric in ``scores``."""
        return self.protocol.scoring or "accuracy"

    @property
    def counts(self) -> dict[str, list[int | float | None]]:
        """For each method, the dimension that it really used in each column of ``scores``."""
        return self.protocol.grid.dimensions

    @property
    def settings(self) -> Settings:
        """The protocol, as a new dict of plain values."""
        settings = super().settings | {"convergence": self.histories, "at_edge": self.at_edge}
        if self.scoring_scale is not None:
            settings["scoring_scale"] = self.scoring_scale
        return settings

    def rows(self) -> list[Row]:
        """A row for each method and classifier, at each dimension of the grid that it was given."""
        rows = []
        for (method, classifier), scores in self.scores.items():
            is_swept = self.protocol.methods[method].is_swept
            measured = [i for i, used in enumerate(self.counts[method]) if used is not None]
            means, stds = scores.mean(axis=0), _std_over_splits(scores)
            for column in measured if is_swept else measured[:1]:
                row = Row(
                    method=method,
                    classifier=classifier,
                    n_components=self.counts[method][column] if is_swept else None,
                    requested=self.n_components[column] if is_swept else None,
                    n_features=float(self.n_features[method][:, column].mean()) or None,
                    score=float(means[column]),
                    std=float(stds[column]),
                )
                rows.append(row)
        return rows

    def times(self) -> dict[Key, float]:
        """The values of ``seconds``, for one split."""
        return {key: seconds / len(self.splits) for key, seconds in self.seconds.items()}

    def describe_score(self) -> str:
        """What a row's score is the mean of, for the note under a table."""
        return f"The mean of {len(self.splits)} splits." if len(self.splits) > 1 else ""

    def records(self) -> list[Record]:
        """One dict for each method, classifier and dimension, as ``pandas.DataFrame`` takes them.

        ``accuracy`` and ``score`` are means over the splits, and differ only under ``scoring=``.
        ``std`` is the sample standard deviation of the score.
        """
        return [
            self._record(key, column, self.scores[key][:, column], self._accuracies(key, column))
            for key in self.scores
            for column in sorted(self._columns(key[0]))
        ]

    def summary(self) -> list[Summary]:
        """One dict for each method and classifier, the best score first.

        Returns
        -------
        list of dict
            The keys of `records`, and these. ``low`` and ``high`` bound the score's 95% interval.
            ``picked_on`` says how the dimension was picked. With "held-out", each fifth of the
            test images is scored at the dimension that is best on the rest, and ``n_components``
            is the best on all. With "training", each split picks its own dimension and setting,
            and the commonest are shown. With "fixed" there was no choice. ``best_on_test`` is the
            highest mean score of any dimension, as most papers report it; it is optimistic.
            ``tuned`` is the setting, or None; ``tuned_ties`` lists any that were best at least as
            often, since a split takes the first of equally good ones. ``ranked_on`` is "training"
            for variants of one method and classifier, such as "svm:C=1" and "svm:C=10", that have
            inner scores. They are in the order of those scores, whatever their test scores are.
            Otherwise it is "test".
        """
        design, scale = self._design(), self.scoring_scale or (1, 1)
        rows: list[Summary] = []
        for key, evidence in self._ranking(design).items():
            accuracies = evidence.scores
            if self.scoring != "accuracy":
                accuracies = design.by_split(Metric("accuracy", self.classes), evidence.predicted)
            commonest = int(np.bincount(self._picks(key)).argmax())
            record = self._record(key, commonest, evidence.scores, accuracies)
            if not self.protocol.methods[key[0]].is_swept:
                record["n_components"] = None
            settings = self._best_settings(key)
            low, high = design.interval(evidence, *scale)
            rows.append(
                {
                    **record,
                    "picked_on": self._picked_on(key),
                    "best_on_test": float(np.nanmax(self.scores[key].mean(axis=0))),
                    "tuned": settings[0] if settings else None,
                    "tuned_ties": settings[1:] or None,
                    "ranked_on": "training" if len(self._variants(key)) > 1 else "test",
                    "low": low,
                    "high": high,
                }
            )
        return rows

    def paired_tests(self, *, ours: str | Literal[False] | None = None) -> list[PairedTest]:
        """Test pairs of the rows of `summary` for a difference in score.

        Parameters
        ----------
        ours : str or False, optional
            A method, chosen before the results were seen, to test against each other method with
            the same classifier (or with any, if the two share none). False tests all pairs. The
            default is the method that `compare` was given as ``ours``, or else all pairs.

        Returns
        -------
        list of dict
            ``method`` and ``classifier``, which lead ``other_method`` and ``other_classifier`` by
            ``difference``, with ``wins``, ``ties`` and ``losses`` over the splits. The two-sided
            ``p_value`` is for the claim that the two differ on new images. ``p_splits`` is for the
            narrower one that they differ on this data set, over random splits; it is None without
            independent repeats. ``p_holm`` and ``p_splits_holm`` are adjusted for the number of
            tests. Among all pairs, those with the winner come first. A difference may be negative
            with ``ours``, or where variants are ranked on training scores.
        """
        design = self._design()
        rows = self._ranking(design)
        pairs = self._pairs(list(rows), self.protocol.ours if ours is None else ours)
        on_images = [design.p_value(rows[a], rows[b]) for a, b in pairs]
        on_splits = [design.p_splits(rows[a], rows[b]) for a, b in pairs]
        holm_images = statistics.holm(on_images).tolist()
        holm_splits = statistics.holm([p for p in on_splits if p is not None]).tolist()
        return [
            {
                "method": a[0],
                "classifier": a[1],
                "other_method": b[0],
                "other_classifier": b[1],
                **statistics.tally(rows[a].scores - rows[b].scores),
                "p_value": on_images[number],
                "p_holm": holm_images[number],
                "p_splits": on_splits[number],
                "p_splits_holm": holm_splits[number] if holm_splits else None,
            }
            for number, (a, b) in enumerate(pairs)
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

    def describe_tests(self) -> list[Sentence]:
        """How the intervals and the tests are found, for a caption."""
        design = self._design()
        is_over_splits = self.protocol.claim == OVER_SPLITS
        subject = "Intervals" if is_over_splits else "Intervals and tests"
        units = "groups" if design.grouped else "images"
        if design.n_distinct > 1:
            splits = "distinct splits" if design.n_distinct < len(self.splits) else "splits"
            bound = ", with a tighter bound for small training sets" if design.trains_on_few else ""
            start = f"{subject} are about new {units}: they are corrected for the overlap of the"
            end = f"and never surer than the distinct {units} tested allow"
            text = f"{start} {design.n_distinct} {splits} (Nadeau and Bengio{bound}), {end}"
            general = (
                f"{start} splits (Nadeau and Bengio, with a tighter bound for any small training "
                f"sets), {end}"
            )
            sentences = [Sentence(text, ("Nadeau",), general)]
        elif self.scoring in MEANS and not design.grouped:
            text = "With one split, intervals are Wilson's and tests are McNemar's"
            sentences = [Sentence(text, ("Wilson", "McNemar"))]
        else:
            sentences = [Sentence(f"With one split, errors are the jackknife's over test {units}")]
        if design.n_distinct == 1:
            sentences.append(Sentence(f"They are about new {units}, given these training images"))
        if is_over_splits:
            n_repeats, n_folds = design.repeats.shape
            sample = "repeats of the folds" if n_folds > 1 else "splits"
            start = (
                "The tests are about this data set over random splits, and not about new images: "
                "each is a paired t test on the"
            )
            general = f"{start} independent splits, or repeats of the folds"
            return [Sentence(f"{start} {n_repeats} {sample}", (), general), *sentences]
        return sentences

    def _record(self, key: Key, column: int, scores: np.ndarray, accuracies: np.ndarray) -> Record:
        """The figures of these scores and accuracies by split, named by a column's dimension."""
        method, classifier = key
        return {
            "method": method,
            "classifier": classifier,
            "n_components": self.counts[method][column],
            "n_features": round(self.n_features[method][:, column].mean()) or None,
            "accuracy": float(accuracies.mean()),
            "score": float(scores.mean()),
            "std": float(_std_over_splits(scores)),
        }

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
        columns = self._columns(key[0])
        answers = np.concatenate(self.predictions[key], axis=1)[columns]
        if metric is None:
            hits = design.answer_hits(answers)
            picks = picking.held_out_picks(design.deals, lambda kept: hits @ kept)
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

    def _answers(self, key: Key, columns: np.ndarray) -> np.ndarray:
        """The predictions of all splits, end to end, each from its own column."""
        return np.take_along_axis(np.concatenate(self.predictions[key], axis=1), columns, axis=0)

    def _best_settings(self, key: Key) -> list[Setting]:
        """The setting that most splits use, and then those that are best in as many splits."""
        if (tuning := self.tuning.get(key)) is None:
            return []
        scores = tuning.scores[np.arange(len(self.splits)), :, self._picks(key)]
        used = np.bincount(scores.argmax(axis=1)).argmax()
        times_best = (scores == scores.max(axis=1, keepdims=True)).sum(axis=0)
        tied = [n for n in np.flatnonzero(times_best >= times_best[used]) if n != used]
        return [dict(tuning.settings[number]) for number in [used, *tied]]

    def _pairs(
        self, ranking: list[Key], ours: str | Literal[False] | None
    ) -> list[tuple[Key, Key]]:
        if ours is None or ours is False:
            return list(combinations(ranking, 2))
        if ours not in self.counts:
            raise ValueError(f"ours must be one of {list(self.counts)}; got {ours!r}.")
        alike = {method for method, classifier in ranking if (ours, classifier) in self.scores}
        return [
            (a, b)
            for a, b in product(ranking, ranking)
            if a[0] == ours != b[0] and (a[1] == b[1] or b[0] not in alike)
        ]

    def _variants(self, key: Key) -> list[Key]:
        """The rows that differ from this one only in settings, if all have inner scores."""
        names = {name: each.registered for name, each in self.protocol.estimators.items()}
        families = {k: [names.get(name) or (name,) for name in k] for k in self.scores}
        variants = [k for k in self.scores if families[k] == families[key]]
        return variants if all(k in (self.selection_scores or {}) for k in variants) else [key]

    def _ranking(self, design: Design) -> dict[Key, Evidence]:
        """The best score first, but no variant before one that did better on inner folds."""
        rows = {key: self._evidence(key, design) for key in self.scores}
        tested = {key: row.scores.mean().round(12) for key, row in rows.items()}
        inner = {
            key: scores[np.arange(len(scores)), self._picks(key)].mean().round(12)
            for key, scores in (self.selection_scores or {}).items()
        }
        order: list[Key] = []
        for key in self.scores:
            if key not in order:
                variants = sorted(self._variants(key), key=lambda k: -inner.get(k, 0))
                capped = np.minimum.accumulate([tested[k] for k in variants])
                tested |= zip(variants, capped, strict=True)
                order += variants
        return {key: rows[key] for key in sorted(order, key=lambda key: -tested[key])}

    def _design(self) -> Design:
        return Design(self.splits, self.codes, self.groups, self.scoring)

    def _evidence(self, key: Key, design: Design) -> Evidence:
        predicted = self._answers(key, self._answer_columns(key, design))
        picked_on, pick_variance = self._picked_on(key), 0.0
        if picked_on == "held-out":
            answers = np.concatenate(self.predictions[key], axis=1)[self._columns(key[0])]
            slope = self.scoring_scale[1] if self.scoring_scale else 1
            pick_variance = slope**2 * design.pick_variance(answers)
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


def _std_over_splits(scores: np.ndarray) -> np.ndarray:
    """The sample standard deviation along the first axis, or 0 if there is one split."""
    return scores.std(axis=0, ddof=min(len(scores) - 1, 1))
