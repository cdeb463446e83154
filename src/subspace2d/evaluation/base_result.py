"""What the result of any measure has: a protocol, scores, their summary and paired tests."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import ClassVar, Literal

import numpy as np

from subspace2d.core.parameters import check_choice
from subspace2d.evaluation import statistics
from subspace2d.evaluation.display import Displayed
from subspace2d.evaluation.estimators import Setting
from subspace2d.evaluation.protocol import OVER_SPLITS, Protocol, Settings
from subspace2d.evaluation.rows import (
    Fit,
    Key,
    PairedTest,
    Row,
    Sentence,
    SummaryRow,
    Tuning,
)
from subspace2d.evaluation.splits import Split
from subspace2d.evaluation.uncertainty import Design, Evidence


@dataclass(eq=False, repr=False, kw_only=True)
class Result(Displayed):
    """The result of one measure under one condition."""

    task: ClassVar[str]
    score_name: ClassVar[str]
    """What tables and figures of the score are called, as "accuracy"."""
    higher_is_better: ClassVar[bool]

    protocol: Protocol
    scores: dict[Key, np.ndarray]
    """The score on each split's test images, (splits, dimensions)."""
    splits: list[Split]
    groups: np.ndarray | None = None
    selection_scores: dict[Key, np.ndarray] | None = None
    tuning: dict[Key, Tuning] = field(default_factory=dict)
    fits: dict[str, Fit] = field(default_factory=dict)
    """In the first task of an experiment, one fit of each method."""
    histories: dict[str, list[float]] = field(default_factory=dict)
    """For each iterative method, its objective at every step of one fit."""
    notes: Settings = field(default_factory=Settings)
    """The other keys of ``settings``: a study's "axes", "reused", and any that a file had."""

    @property
    def n_components(self) -> list[int | float]:
        """The dimensions of all methods."""
        return self.protocol.grid.columns

    @property
    def counts(self) -> dict[str, list[int | float | None]]:
        """For each method, the dimension that it really used in each column of ``scores``."""
        return self.protocol.grid.dimensions

    @property
    def sign(self) -> int:
        """1 or -1: a score times this is higher where it is better."""
        return 1 if self.higher_is_better else -1

    @property
    def has_spread(self) -> bool:
        """True if a spread over the splits means something, as that of single images does not."""
        return len(self.splits) > 1 and self.protocol.cv.kind != "leave-one-out"

    @property
    def settings(self) -> Settings:
        """The protocol, as a new dict of plain values."""
        return self.protocol.as_settings() | self.notes

    @property
    @abstractmethod
    def scoring(self) -> str:
        """The name of the metric."""

    @property
    def metric_name(self) -> str:
        """What the metric is called in print."""
        return self.scoring

    def history(self, method: str) -> list[float]:
        """A method's objective at each step: in its single fit, or else in its sweep's last."""
        return self.fits[method].history if method in self.fits else self.histories.get(method, [])

    def by_metric(self) -> "list[Result]":
        """A result for each metric that is reported, with that metric as its score."""
        return [self]

    @abstractmethod
    def records(self) -> Sequence[Mapping[str, object]]:
        """One dict for each method, classifier and dimension."""

    def rows(self) -> list[Row]:
        """A row for each method and classifier, at each dimension of the grid that it was given."""
        rows = []
        for (method, classifier), scores in self.scores.items():
            is_swept = self.protocol.methods[method].is_swept
            measured = [i for i, used in enumerate(self.counts[method]) if used is not None]
            means, stds = self._means((method, classifier)), std_over_splits(scores)
            for column in measured if is_swept else measured[:1]:
                row = Row(
                    method=method,
                    classifier=classifier,
                    n_components=self.counts[method][column] if is_swept else None,
                    requested=self.n_components[column] if is_swept else None,
                    n_features=self._n_features(method, column) or None,
                    score=float(means[column]),
                    std=float(stds[column]),
                )
                rows.append(row)
        return rows

    def summary(self) -> list[dict[str, object]]:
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
            Otherwise it is "test". Reconstruction and clustering say what their rows add.
        """
        return [row.as_dict() for row in self.summary_rows()]

    def summary_rows(self) -> list[SummaryRow]:
        """The same, as rows of the long table."""
        design, rows = self._design(), []
        for key, evidence in self._ranking(design).items():
            method, classifier = key
            commonest = int(np.bincount(self._picks(key)).argmax())
            is_swept, settings = self.protocol.methods[method].is_swept, self._best_settings(key)
            low, high = self._interval(key, evidence, design)
            row = SummaryRow(
                method=method,
                classifier=classifier,
                n_components=self.counts[method][commonest] if is_swept else None,
                n_features=round(self._n_features(method, commonest)) or None,
                score=self._score(key, evidence),
                std=float(std_over_splits(evidence.scores)),
                figures=self._figures(key, evidence, design),
                low=low,
                high=high,
                picked_on=self._picked_on(key),
                ranked_on="training" if len(self._variants(key)) > 1 else "test",
                tuned=settings[0] if settings else None,
                tuned_ties=settings[1:] or None,
                has_spread=self.has_spread,
            )
            rows.append(row)
        return rows

    def paired_tests(self, *, ours: str | Literal[False] | None = None) -> list[PairedTest]:
        """Test pairs of the rows of `summary` for a difference in score.

        Parameters
        ----------
        ours : str or False, optional
            A method, chosen before the results were seen, to test against each other method with
            the same classifier (or with any, if the two share none). False tests all pairs. The
            default is the method that was given as ``ours``, or else all pairs.

        Returns
        -------
        list of dict
            ``method`` and ``classifier``, which lead ``other_method`` and ``other_classifier`` by
            ``difference``, with ``wins``, ``ties`` and ``losses`` over the splits. The two-sided
            ``p_value`` is for the claim that the two differ on new images. ``p_splits`` is for the
            narrower one that they differ on this data set, over random splits; it is None without
            independent repeats. ``p_holm`` and ``p_splits_holm`` are adjusted for the number of
            tests. Among all pairs, those with the winner come first. A difference may be negative
            with ``ours``, or where variants are ranked on training scores. For an error, the lower
            one leads.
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
                **statistics.tally(self.sign * (rows[a].scores - rows[b].scores), design.size),
                "p_value": on_images[number],
                "p_holm": holm_images[number],
                "p_splits": on_splits[number],
                "p_splits_holm": holm_splits[number] if holm_splits else None,
            }
            for number, (a, b) in enumerate(pairs)
        ]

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
        else:
            sentences = self._describe_one_split(design, units)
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

    @abstractmethod
    def times(self) -> dict[Key, float]:
        """The seconds of each method and classifier. Fitting is under `NO_CLASSIFIER`."""

    @abstractmethod
    def describe_score(self) -> str:
        """What a row's score is the mean of, for the note under a table."""

    @property
    def decimals(self) -> int:
        """The decimal places with which a score is printed, unless it is a percentage."""
        return 4

    def _frame_rows(self, kind: str | None) -> Sequence[Mapping[str, object]]:
        if kind is None:
            kind = "summary" if self._summarised() else "records"
        check_choice("kind", kind, ["summary", "records", "paired_tests"])
        return getattr(self, kind)()

    @abstractmethod
    def _design(self) -> Design:
        """The splits, as the intervals and tests need them."""

    @abstractmethod
    def _picked_on(self, key: Key) -> str:
        """How a row's dimension is picked."""

    @abstractmethod
    def _picks(self, key: Key) -> np.ndarray:
        """The column of ``scores`` that is reported for each split."""

    @abstractmethod
    def _evidence(self, key: Key, design: Design) -> Evidence:
        """What a row did on the test images, at the dimensions that were picked."""

    @abstractmethod
    def _interval(self, key: Key, evidence: Evidence, design: Design) -> tuple[float, float]:
        """The 95% interval of a row's score."""

    @abstractmethod
    def _figures(self, key: Key, evidence: Evidence, design: Design) -> dict[str, float]:
        """The figures of a row of the summary that only this task has."""

    @abstractmethod
    def _n_features(self, method: str, column: int) -> float:
        """The numbers stored per image, averaged over the splits."""

    def _summarised(self) -> list[Key]:
        """The rows of the summary, in no order."""
        return list(self.scores)

    def _means(self, key: Key) -> np.ndarray:
        """The score in each column."""
        return self.scores[key].mean(axis=0)

    def _score(self, key: Key, evidence: Evidence) -> float:
        """The score of a row of the summary."""
        return float(evidence.scores.mean())

    def _describe_one_split(self, design: Design, units: str) -> list[Sentence]:
        """How the intervals and the tests are found where all splits are the same."""
        return [
            Sentence(
                f"With one split, the standard errors of {self.task} are the jackknife's over "
                f"test {units}"
            ),
            Sentence(f"They are about new {units}, given these training images"),
        ]

    def _best_settings(self, key: Key) -> list[Setting]:
        """The setting that most splits use, and then those that are best in as many splits."""
        if (tuning := self.tuning.get(key)) is None:
            return []
        scores = self.sign * tuning.scores[np.arange(len(self.splits)), :, self._picks(key)]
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
        rows = {key: self._evidence(key, design) for key in self._summarised()}
        scores = [self.sign * self._score(key, row) for key, row in rows.items()]
        tested = dict(zip(rows, statistics.rounded(scores, design.size), strict=True))
        inner = {
            key: statistics.rounded(each[np.arange(len(each)), self._picks(key)].mean())
            for key, each in (self.selection_scores or {}).items()
        }
        order: list[Key] = []
        for key in rows:
            if key not in order:
                variants = sorted(self._variants(key), key=lambda k: -inner.get(k, 0))
                capped = np.minimum.accumulate([tested[k] for k in variants])
                tested |= zip(variants, capped, strict=True)
                order += variants
        return {key: rows[key] for key in sorted(order, key=lambda key: -tested[key])}


def std_over_splits(scores: np.ndarray) -> np.ndarray:
    """The sample standard deviation along the first axis, or 0 if there is one split."""
    return scores.std(axis=0, ddof=min(len(scores) - 1, 1))
