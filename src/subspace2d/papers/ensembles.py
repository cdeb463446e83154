"""The experiments of Bingham (2017) on random-subspace ensembles."""

from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from subspace2d.catalogue import make_method
from subspace2d.classifiers.ensemble import RandomSubspace2D
from subspace2d.classifiers.neighbors import NearestNeighbor
from subspace2d.core.threads import ordered_map
from subspace2d.papers.protocols import Protocol, Stage
from subspace2d.persistence.fingerprint import fingerprint
from subspace2d.persistence.store import ResultStore
from subspace2d.solvers import voting

METHODS = ("b2dlda", "l2dlda", "r2dlda", "b2dpca", "l2dpca", "r2dpca")
METRICS = ("euclidean", "cosine")
VOTES = ("weighted", "unweighted", "single")
FEATURED = "r2dlda"
"""The method of the figures."""

_EXPONENTS = (0, 1, 2, 3, 5, 7, 10, 15, 20)
_SIZES = (1, 2, 3, 5, 7, 10, 15, 20, 30)
_MEMBERS = 50
_EACH = 5


def subset(labels: np.ndarray, protocol: Protocol, seed: int) -> np.ndarray:
    """The images of the people who have ten or more; of so many at random, if the protocol says."""
    classes, sizes = np.unique(labels, return_counts=True)
    classes = classes[sizes >= 2 * _EACH]
    if len(classes) < 2:
        raise ValueError(
            f"The protocol needs two classes or more with {2 * _EACH} images each, to train on "
            f"{_EACH} and test on {_EACH}; the data has {len(classes)}."
        )
    picked = np.random.default_rng(seed).permutation(classes)[: protocol.classified]
    return np.flatnonzero(np.isin(labels, picked))


class _Experiment(NamedTuple):
    images: np.ndarray
    codes: np.ndarray
    protocol: Protocol
    pool: int | None
    exponent: float
    seed: int

    def sizes(self) -> list[int]:
        height, width = self.images.shape[1:]
        most = min(width, self.codes.max() * height, self.pool or width)
        return [size for size in _SIZES if size <= most]

    def run(self, repeat: int) -> dict[str, np.ndarray]:
        """One split. The arrays' first axes are the method, if they have one, and the metric."""
        rng = np.random.default_rng([self.seed, repeat])
        members = [np.flatnonzero(self.codes == code) for code in np.unique(self.codes)]
        drawn = np.array([rng.choice(own, 2 * _EACH, replace=False) for own in members])
        train, test = (np.sort(part, axis=None) for part in np.hsplit(drawn, 2))
        data, queries = (self.images[train], self.codes[train]), self.images[test]
        truth, seed = self.codes[test], int(rng.integers(2**31))

        def ensemble(method: str, metric: str, size: int) -> RandomSubspace2D:
            return RandomSubspace2D(
                method,
                n_estimators=_MEMBERS,
                n_components=size,
                n_neighbors=self.protocol.n_neighbors,
                metric=metric,
                pool=self.pool,
                exponent=0,
                random_state=seed,
            ).fit(*data)

        def accuracy(votes: np.ndarray, scores: np.ndarray, exponent: float) -> float:
            shares = voting.shares(votes, voting.weights(scores, exponent), len(members))
            return float(np.mean(shares.argmax(axis=1) == truth))

        rows = []
        for method, metric in product(METHODS, METRICS):
            model = ensemble(method, metric, self.protocol.drawn)
            votes, plain = model.predict_members(queries), make_method(method)
            features = plain.set_params(n_components=self.protocol.drawn).fit_transform(*data)
            classifier = NearestNeighbor(self.protocol.n_neighbors, metric=metric).fit(
                features, data[1]
            )
            rows.append(
                {
                    "accuracy": [
                        *(accuracy(votes, model.ari_, b) for b in (self.exponent, 0)),
                        classifier.score(plain.transform(queries), truth),
                    ],
                    "accuracy_by_exponent": [accuracy(votes, model.ari_, b) for b in _EXPONENTS],
                    "entropy_by_members": [
                        voting.entropy(votes[: t + 1] != truth) for t in range(_MEMBERS)
                    ],
                    "ari": model.ari_,
                }
            )
        shape = (len(METHODS), len(METRICS), -1)
        arrays = {name: np.reshape([row[name] for row in rows], shape) for name in rows[0]}
        by_size = [
            [ensemble(FEATURED, metric, size).entropy(queries, truth) for size in self.sizes()]
            for metric in METRICS
        ]
        return arrays | {"entropy_by_size": np.array(by_size), "train": train, "test": test}


def run_rs2dlda(
    images: np.ndarray,
    labels: np.ndarray,
    protocol: Protocol,
    *,
    repeats: int,
    pool: int | None,
    exponent: float,
    seed: int,
    n_jobs: int | None,
    checkpoint: Path | None,
    stage: Stage,
) -> dict[str, Any]:
    """The measurements, whose first axis is the repeat, and under "axes" what the others mean."""
    if (room := min(*images.shape[1:], pool or images.shape[1])) < protocol.drawn:
        raise ValueError(
            f"Each member draws {protocol.drawn} eigenvectors, but the image size and the pool "
            f"leave only {room}."
        )
    codes = np.unique(labels, return_inverse=True)[1]
    experiment = _Experiment(images, codes, protocol, pool, exponent, seed)
    store, digest = ResultStore(checkpoint), fingerprint(experiment)

    def run(repeat: int) -> dict[str, np.ndarray]:
        key = digest and f"{digest}-{repeat}"
        if (arrays := store.read(key)) is None:
            store.write(key, arrays := experiment.run(repeat))
        return arrays

    runs = []
    with stage("Ensembles") as progress:
        progress(0, repeats)
        for arrays in ordered_map(run, range(repeats), n_jobs):
            runs.append(arrays)
            progress(len(runs), repeats)
    axes: dict[str, Any] = {"methods": METHODS, "metrics": METRICS, "votes": VOTES}
    axes |= {"exponents": _EXPONENTS, "sizes": experiment.sizes()}
    measured = {name: np.array([arrays[name] for arrays in runs]) for name in runs[0]}
    return measured | {"axes": {name: np.array(values) for name, values in axes.items()}}
