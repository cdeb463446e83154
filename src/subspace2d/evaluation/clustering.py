"""The result of clustering: the accuracy and the normalised mutual information of each run."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from subspace2d.core.arrays import FloatArray, IntArray
from subspace2d.evaluation import picking
from subspace2d.evaluation.base_result import Result, std_over_splits
from subspace2d.evaluation.comparison import Comparison, Record
from subspace2d.evaluation.rows import CLUSTERING, Key, Sentence
from subspace2d.evaluation.scoring import Metric
from subspace2d.evaluation.uncertainty import ClusteringDesign, Design, Evidence

K_MEANS = "k-means"
"""Stands where a comparison has its classifier."""
MOST_SEEDS = 10


class ClusteringRecord(Record):
    """An item of `Clustering.records`."""

    nmi: float


def seed_of_run(seed: int, split: int, repeat: int) -> int:
    """The ``random_state`` of k-means, on the split and in the repeat with these numbers."""
    return (seed + MOST_SEEDS * split + repeat) % 2**32


def mutual_information_terms(truth: IntArray, clusters: IntArray) -> FloatArray:
    """A term for each image, whose mean is scikit-learn's ``normalized_mutual_info_score``.

    It is the pointwise mutual information of its class and its cluster, over their mean entropy.
    """

    def surprise(labels: IntArray) -> FloatArray:
        return np.log(len(labels) / np.bincount(labels)[labels])

    first, second = (np.unique(each, return_inverse=True)[1] for each in (truth, clusters))
    apart = surprise(first) + surprise(second)
    return (apart - surprise(first * (second.max() + 1) + second)) / (apart.mean() / 2)


@dataclass(eq=False, repr=False, kw_only=True)
class Clustering(Comparison):
    """The result of `compare_clustering`.

    It is a `Comparison` whose classifier is "k-means", with a run of that in place of each split:
    all the splits from one seed each, and then all again. An image's prediction is the class that
    its cluster is matched to, so ``scores`` are clustering accuracies.

    The dimension is picked by accuracy. Rows of `records` and `summary` add ``nmi``; those of
    `summary` also ``nmi_std``, ``nmi_low`` and ``nmi_high``. ``std`` is over the runs.

    Attributes
    ----------
    nmi : dict like ``scores``
        The normalised mutual information of each run, with the arithmetic mean of the entropies.
    seeds : list of int
        The ``random_state`` of each run.
    """

    task = CLUSTERING

    @property
    def metric_name(self) -> str:
        """What the metric is called in print."""
        return "clustering accuracy"

    @property
    def n_seeds(self) -> int:
        """The runs on each split."""
        return len(self.splits) // self.protocol.n_splits

    @property
    def seeds(self) -> list[int]:
        """The ``random_state`` of each run."""
        seed, numbers = self.protocol.seed or 0, range(self.protocol.n_splits)
        return [seed_of_run(seed, n, repeat) for repeat in range(self.n_seeds) for n in numbers]

    @cached_property
    def nmi(self) -> dict[Key, np.ndarray]:
        """The normalised mutual information, laid out as ``scores`` is."""
        nmi = {}
        for key, scores in self.scores.items():
            means = [terms.mean(axis=1).clip(0, 1) for terms in self._nmi_terms(key)]
            nmi[key] = np.where(np.isnan(scores), np.nan, means)
        return nmi

    def by_nmi(self) -> "Clustering":
        """The same runs and dimensions with NMI as the score, for its tests and figures."""
        shared = {each.name: getattr(self, each.name) for each in fields(Clustering)}
        shared.update(scores=self.nmi, fits={})
        return _ByNMI(**shared, by_accuracy=self)

    def by_metric(self) -> list[Result]:
        """The result by accuracy, and by NMI."""
        return [self, self.by_nmi()]

    def times(self) -> dict[Key, float]:
        """The values of ``seconds``, for one split."""
        return {key: seconds / self.protocol.n_splits for key, seconds in self.seconds.items()}

    def describe_score(self) -> str:
        """What a row's score is the mean of, for the note under a table."""
        return f"The mean of {len(self.splits)} runs of k-means."

    def describe_tests(self) -> list[Sentence]:
        """How the intervals and the tests are found, for a caption."""
        seeds = (
            "For clustering, standard errors also hold the luck of k-means' seeds, and twice that "
            "of the test images, since each of those moves the clusters"
        )
        return [*super().describe_tests(), Sentence(seeds)]

    def records(self) -> Sequence[ClusteringRecord]:
        """As for a `Comparison`, with ``nmi``."""
        means = [
            float(self.nmi[key][:, column].mean())
            for key in self.scores
            for column in sorted(self._columns(key[0]))
        ]
        return [{**row, "nmi": nmi} for row, nmi in zip(super().records(), means, strict=True)]

    def _design(self) -> Design:
        return ClusteringDesign(self.splits, self.codes, self.groups, self.n_seeds)

    def _describe_one_split(self, design: Design, units: str) -> list[Sentence]:
        return Result._describe_one_split(self, design, units)

    def _held_out_columns(self, key: Key, design: Design, metric: Metric | None) -> np.ndarray:
        columns = self._columns(key[0])
        hits = design.answer_hits(self._answers_by_dimension(key))
        runs = np.arange(len(self.splits)).repeat(design.test_sizes)
        return columns[picking.held_out_picks_across_runs(design.deals, runs, hits)]

    def _figures(self, key: Key, evidence: Evidence, design: Design) -> dict[str, float]:
        nmi = self._nmi_evidence(key, design)
        low, high = _nmi_interval(nmi, design)
        return super()._figures(key, evidence, design) | {
            "nmi": float(nmi.scores.mean()),
            "nmi_std": float(std_over_splits(nmi.scores)),
            "nmi_low": low,
            "nmi_high": high,
        }

    def _nmi_terms(self, key: Key) -> list[FloatArray]:
        """For each run, the terms of its test images, (dimensions, images)."""
        return [
            np.array([mutual_information_terms(self.codes[test], row) for row in predicted])
            for predicted, (_, test) in zip(self.predictions[key], self.splits, strict=True)
        ]

    def _nmi_evidence(self, key: Key, design: Design) -> Evidence:
        """Each image's term is taken at the dimension at which its hit is."""
        terms, columns = np.hstack(self._nmi_terms(key)), self._answer_columns(key, design)
        at_pick = self.nmi[key][np.arange(len(self.splits)), self._picks(key)]
        return design.mean_of(np.take_along_axis(terms, columns, axis=0).mean(axis=0), at_pick)


@dataclass(eq=False, repr=False, kw_only=True)
class _ByNMI(Clustering):
    """A view for reports, whose ``scores`` are the NMI at the dimensions that accuracy picks."""

    score_name = "nmi"

    by_accuracy: Clustering

    @property
    def metric_name(self) -> str:
        return "NMI"

    def by_nmi(self) -> Clustering:
        return self

    def by_metric(self) -> list[Result]:
        return [self]

    def _accuracies(self, key: Key, column: int) -> np.ndarray:
        return self.by_accuracy.scores[key][:, column]

    def _picks(self, key: Key) -> np.ndarray:
        return self.by_accuracy._picks(key)

    def _evidence(self, key: Key, design: Design) -> Evidence:
        return self.by_accuracy._nmi_evidence(key, design)

    def _interval(self, key: Key, evidence: Evidence, design: Design) -> tuple[float, float]:
        return _nmi_interval(evidence, design)

    def _figures(self, key: Key, evidence: Evidence, design: Design) -> dict[str, float]:
        best = float(np.nanmax(self._means(key)))
        return {"nmi": float(evidence.scores.mean()), "best_on_test": best}


def _nmi_interval(evidence: Evidence, design: Design) -> tuple[float, float]:
    mean, margin = float(evidence.scores.mean()), design.margin(evidence)
    return max(mean - margin, 0.0), min(mean + margin, 1.0)
