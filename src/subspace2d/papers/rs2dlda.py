"""The experiments of Bingham (2017) on random-subspace ensembles, and their tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from subspace2d.classifiers.ensemble import RandomSubspace2D
from subspace2d.classifiers.neighbors import NearestNeighbor
from subspace2d.core.arrays import to_numpy
from subspace2d.datasets.dataset import Dataset
from subspace2d.evaluation.estimators import Method, Setting
from subspace2d.evaluation.outcome import Outcome
from subspace2d.evaluation.pivot import Pivot
from subspace2d.evaluation.plan import Measure, Plan
from subspace2d.evaluation.planning import make_plan
from subspace2d.evaluation.rows import NO_CLASSIFIER, Key
from subspace2d.evaluation.splits import Split
from subspace2d.evaluation.sweep import Fold, Sweep
from subspace2d.papers.published_values import RS2DLDA_BEST, PaperDataset
from subspace2d.papers.tables import PaperTable, times_over
from subspace2d.solvers import voting

METHODS = ("b2dlda", "l2dlda", "r2dlda", "b2dpca", "l2dpca", "r2dpca")
METRICS = ("euclidean", "cosine")
VOTES = ("weighted", "unweighted", "single")
FEATURED = "r2dlda"
"""The method of the figures."""
EXPONENTS = (0, 1, 2, 3, 5, 7, 10, 15, 20)

_SIZES = (1, 2, 3, 5, 7, 10, 15, 20, 30)
_MEMBERS = 50
_EACH = 5

Measurements: TypeAlias = dict[str, np.ndarray]
"""Arrays whose first axes are the repeat, the method if they have one, and the metric."""


def subset(labels: np.ndarray, dataset: PaperDataset, seed: int) -> np.ndarray:
    """The images of the people who have ten or more; of so many at random, if the paper says."""
    classes, sizes = np.unique(labels, return_counts=True)
    classes = classes[sizes >= 2 * _EACH]
    if len(classes) < 2:
        raise ValueError(
            f"The protocol needs two classes or more with {2 * _EACH} images each, to train on "
            f"{_EACH} and test on {_EACH}; the data has {len(classes)}."
        )
    picked = np.random.default_rng(seed).permutation(classes)[: dataset.classified]
    return np.flatnonzero(np.isin(labels, picked))


def _draw(codes: np.ndarray, seed: int, repeat: int) -> tuple[Split, int]:
    """Five training and five test images of each class, and a seed for the ensembles."""
    rng = np.random.default_rng([seed, repeat])
    members = [np.flatnonzero(codes == code) for code in np.unique(codes)]
    drawn = np.array([rng.choice(images, 2 * _EACH, replace=False) for images in members])
    train, test = (np.sort(part, axis=None) for part in np.hsplit(drawn, 2))
    return (train, test), int(rng.integers(2**31))


@dataclass(frozen=True)
class Ensembles(Measure[Measurements]):
    """The accuracy and the diversity of each method's ensemble, by both distances."""

    caller = "reproduce"
    classifies = False  # An ensemble is its own classifier.

    dataset: PaperDataset
    pool: int | None
    exponent: float

    def plan(
        self, images: np.ndarray, labels: np.ndarray, repeats: int, seed: int
    ) -> Plan[Measurements]:
        """The paper's splits, so many times over."""
        room = min(*images.shape[1:], self.pool or images.shape[1])
        if room < self.dataset.drawn:
            raise ValueError(
                f"Each member draws {self.dataset.drawn} eigenvectors, but the image size and the "
                f"pool leave only {room}."
            )
        codes = np.unique(labels, return_inverse=True)[1]
        splits = [_draw(codes, seed, repeat)[0] for repeat in range(repeats)]
        data, drawn = Dataset(images, codes), self.dataset.drawn
        return make_plan(self, data, METHODS, n_components=drawn, cv=splits, random_state=seed)

    def sizes(self, plan: Plan[Measurements]) -> list[int]:
        """The numbers of drawn eigenvectors at which the diversity is measured."""
        height, width = plan.images.shape[1:]
        most = min(width, plan.codes.max() * height, self.pool or width)
        return [size for size in _SIZES if size <= most]

    def sweep(
        self,
        plan: Plan[Measurements],
        method: Method,
        setting: Setting,
        classifiers: Sequence[BaseEstimator],
        fold: Fold,
    ) -> Sweep:
        """All that is measured goes in the details, with a row for each metric."""
        (_, test), seed = _draw(plan.codes, plan.seed, fold.number)
        truth, n_neighbors = plan.codes[test], self.dataset.n_neighbors

        def ensemble(metric: str, size: int) -> RandomSubspace2D:
            return RandomSubspace2D(
                method.name,
                n_estimators=_MEMBERS,
                n_components=size,
                n_neighbors=n_neighbors,
                metric=metric,
                pool=self.pool,
                exponent=0,
                random_state=seed,
            ).fit(to_numpy(fold.train), fold.codes)

        def accuracy(votes: np.ndarray, ari: np.ndarray, exponent: float) -> float:
            shares = voting.shares(votes, voting.weights(ari, exponent), len(plan.classes))
            return float(np.mean(shares.argmax(axis=1) == truth))

        single = method.at(self.dataset.drawn, seed)
        features, queries = (
            single.fit_transform(fold.train, fold.codes),
            single.transform(fold.test),
        )
        rows = []
        for metric in METRICS:
            model = ensemble(metric, self.dataset.drawn)
            votes, ari = model.predict_members(to_numpy(fold.test)), model.ari_
            nearest = NearestNeighbor(n_neighbors, metric=metric).fit(features, fold.codes)
            row = {
                "accuracy": [
                    accuracy(votes, ari, self.exponent),
                    accuracy(votes, ari, 0),
                    nearest.score(queries, truth),
                ],
                "accuracy_by_exponent": [accuracy(votes, ari, b) for b in EXPONENTS],
                "entropy_by_members": [
                    voting.entropy(votes[: t + 1] != truth) for t in range(_MEMBERS)
                ],
                "ari": ari,
            }
            if method.name == FEATURED:
                ensembles = (ensemble(metric, size) for size in self.sizes(plan))
                row["entropy_by_size"] = [
                    each.entropy(to_numpy(fold.test), truth) for each in ensembles
                ]
            rows.append(row)
        details = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        return Sweep(np.zeros(1), np.zeros(0), 0.0, np.zeros(1), np.zeros((1, 1, 0)), [""], details)

    def collect(
        self, plan: Plan[Measurements], outcomes: Mapping[Key, list[Outcome]]
    ) -> Measurements:
        """Stack the details of all repeats and methods, and add the splits."""

        def stacked(name: str, method: str) -> np.ndarray:
            return np.array([outcome.details[name] for outcome in outcomes[method, NO_CLASSIFIER]])

        names = ("accuracy", "accuracy_by_exponent", "entropy_by_members", "ari")
        found = {name: np.stack([stacked(name, m) for m in METHODS], axis=1) for name in names}
        found["entropy_by_size"] = stacked("entropy_by_size", FEATURED)
        found["train"], found["test"] = map(np.array, zip(*plan.splits, strict=True))
        return found


def axes(sizes: list[int]) -> dict[str, np.ndarray]:
    """What the axes of the measurements mean."""
    values = {"methods": METHODS, "metrics": METRICS, "votes": VOTES, "exponents": EXPONENTS}
    return {name: np.array(each) for name, each in values.items()} | {"sizes": np.array(sizes)}


def standard_errors(values: np.ndarray) -> np.ndarray | None:
    """Over the first axis, unless that has one entry."""
    return values.std(axis=0, ddof=1) / len(values) ** 0.5 if len(values) > 1 else None


def tables(found: Measurements, measure: Ensembles, name: str | None) -> list[PaperTable]:
    """The best accuracy beside the printed best, if there is one, and then the accuracy table."""
    accuracy, drawn = (
        found["accuracy"].reshape(len(found["accuracy"]), -1, 3),
        measure.dataset.drawn,
    )
    pool = f"the leading {measure.pool}" if measure.pool else "all"
    note = (
        f"Five training and five test images a class, {times_over(len(accuracy))}. 50 members "
        f"of {measure.dataset.n_neighbors}-NN each draw {drawn} of {pool} eigenvectors, "
        f"and are weighted by ARI to the power {measure.exponent:g}. Single is the method "
        f"with the leading {drawn}. SE is the plain standard error, as in the paper."
    )
    table = PaperTable(
        "accuracy",
        "Accuracy",
        ["method", "distance", "vote"],
        Pivot([*product(METHODS, METRICS)], [*VOTES], accuracy.mean(axis=0)),
        note=note,
        errors=standard_errors(accuracy),
    )
    if name not in RS2DLDA_BEST:
        return [table]
    best = PaperTable(
        "best",
        "The best accuracy",
        ["figure"],
        Pivot([()], ["best of the table"], np.array([[table.best()[1]]])),
        np.array([[RS2DLDA_BEST[name]]]),
        "The paper gives neither its image size nor its exponent, so expect a rough match.",
        ".3f",
    )
    return [best, table]


def answer(table: PaperTable, pool: int | None) -> list[str]:
    """The best of the accuracy table, and how the ensembles fare against single methods."""
    (method, distance, vote), best = table.best()
    weighted, unweighted, single = table.measured.values.T
    lines = [
        f"Best: {method}, {vote}, by {distance} distance, at {best:.4f}.",
        f"The weighted vote is ahead of the unweighted in {np.sum(weighted > unweighted)} of "
        f"{len(single)} rows, and of the single method in {np.sum(weighted > single)}.",
    ]
    if pool is None and np.max(single - weighted) > 0.1:
        lines.append(
            "Members draw from all eigenvectors, as in the paper, and most of those are noise in "
            "large images. Try --pool 20, or a smaller --size."
        )
    return lines
