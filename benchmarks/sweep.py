"""The sweep of ``compare`` beside refitting at every k with scikit-learn, on DB2DPCA."""

import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from harness import QUICK, TITLES, arithmetic, data_path, load, run, seconds, target, timed
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import subspace2d as s2d

RAW_CRC = "crc:normalize=false"
TARGETS = {
    ("alphadigits", 16): {"nn": 45, RAW_CRC: 24, "svm": 15},
    ("ar_60x43", 10): {"nn": 45, RAW_CRC: 14, "svm": 13},
}


class VectorisedDB2DPCA(TransformerMixin, BaseEstimator):
    def __init__(self, k):
        self.k = k

    def fit(self, X, y=None):
        self.mean_ = X.mean(axis=0)
        centred = X - self.mean_
        rows = centred.reshape(-1, X.shape[2])
        columns = centred.transpose(0, 2, 1).reshape(-1, X.shape[1])
        self.u_, self.v_ = (
            np.linalg.eigh(lines.T @ lines)[1][:, ::-1][:, : self.k].copy()
            for lines in (rows, columns)
        )
        return self

    def transform(self, X):
        centred = X - self.mean_
        halves = (centred @ self.u_, self.v_.T @ centred)
        return np.hstack([half.reshape(len(X), -1) for half in halves])


class CholeskyCRC(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.rows_, self.labels_, self.classes_ = X, y, np.unique(y)
        self.factor_ = cho_factor(X @ X.T + 0.001 * len(X) / 700 * np.eye(len(X)))
        return self

    def predict(self, X):
        codes = cho_solve(self.factor_, self.rows_ @ X.T).T
        costs = [
            np.linalg.norm(X - codes[:, own] @ self.rows_[own], axis=1)
            / np.linalg.norm(codes[:, own], axis=1)
            for own in (self.labels_ == label for label in self.classes_)
        ]
        return self.classes_[np.argmin(costs, axis=0)]


BASELINES = {
    "nn": [KNeighborsClassifier(1)],
    RAW_CRC: [CholeskyCRC()],
    "svm": [MinMaxScaler(), SVC(kernel="linear")],
}


def refit(X, y, classifier, counts, splits):
    pipelines = (make_pipeline(VectorisedDB2DPCA(k), *BASELINES[classifier]) for k in counts)
    return np.transpose([cross_val_score(pipeline, X, y, cv=splits) for pipeline in pipelines])


def sweep(X, y, classifiers, counts, splits, n_jobs=1):
    return s2d.compare(
        X, y, "db2dpca", classifiers, n_components=counts, cv=splits, n_jobs=n_jobs
    ).scores


def cases():
    warnings.filterwarnings("ignore", ".*(identical copy|edge of its grid)")
    for (name, most), targets in TARGETS.items():
        X, y = load(name)
        splits = list(KFold(10, shuffle=True, random_state=0).split(X))[: 2 if QUICK else None]
        for classifier, least in targets.items():
            yield (
                f"{TITLES[name]}, {classifier}",
                (X, y, classifier, range(1, most + 1), splits),
                least,
            )


def operations(X, y, classifier, counts, splits):
    """The float64 and float32 operations of an NN sweep that prunes nothing, or of a CRC sweep."""
    (total, h, w), (n, m) = X.shape, map(len, splits[0])
    d, projection = (h + w) * counts[-1], 4 * total * h * w * counts[-1]
    if classifier == "nn":
        return len(splits) * (projection + 2 * m * n * d), 0
    gram_and_factor = d * d * (n + m + d / 3)
    return len(splits) * (projection + gram_and_factor), len(splits) * n * d * (d + 4 * m)


def against_refits():
    """The sweep of DB2DPCA on ten folds, beside a refit at every k, on one thread."""
    for title, case, least in cases():
        slow = fast = np.inf
        for _ in range(1 if QUICK else 3):  # They take turns, to meet the same load.
            theirs, expected = timed(partial(refit, *case), 1)
            ours, scores = timed(partial(sweep, *case), 7 if case[2] == "nn" else 3)
            slow, fast = min(slow, theirs), min(fast, ours)
        gap = np.abs((scores["db2dpca", case[2]] - expected).mean(axis=0)).max()
        print(f"{title}: {slow:.2f} s against {fast:.3f} s; accuracies differ by {gap:.4f} at most")
        target("  times faster", slow / fast, least=least)
        if case[2] != "svm":
            arithmetic(*operations(*case), fast, slow / least)


def default_crc():
    """The same sweeps with the default CRC, which has a factorisation for each k."""
    for title, (X, y, classifier, counts, splits), _ in cases():
        if classifier == RAW_CRC:
            runs = (partial(sweep, X, y, each, counts, splits) for each in (RAW_CRC, "crc"))
            (raw, default), _ = seconds(*runs, repeats=2)
            print(f"{title}: {raw:.2f} s; the default takes {default / raw:.1f} times as long")


def in_processes(pool, X, y, classifier, counts, splits):
    return list(pool.map(partial(sweep, X, y, classifier, counts), [splits[::2], splits[1::2]]))


def threads():
    """The same sweeps on two threads, against one. Two processes share no interpreter lock."""
    for title, case, _ in cases():
        with ProcessPoolExecutor(2, initializer=warnings.simplefilter, initargs=["ignore"]) as pool:
            runs = [partial(sweep, *case, n) for n in (1, 2)] + [partial(in_processes, pool, *case)]
            repeats = {"nn": 15, RAW_CRC: 7, "svm": 3}[case[2]]
            (one, two, apart), _ = seconds(*runs, repeats=repeats, clock=time.perf_counter)
        target(f"{title} (two processes: {one / apart:.2f})", one / two, least=1.7)


def compiling():
    """What compiling adds to the first run of ``compare``, in CPU seconds."""
    command = [sys.executable, "-m", "subspace2d", "compare", data_path("alphadigits")]
    command += ["--methods", "db2dpca", "--components", "1-16", "--cv", "per-class:30x1"]
    pairs = []
    for _ in range(1 if QUICK else 5):
        with tempfile.TemporaryDirectory() as folder:
            settings = {"env": os.environ | {"NUMBA_CACHE_DIR": folder}, "capture_output": True}
            once = partial(subprocess.run, command, check=True, **settings)
            pairs.append(seconds(once, once, repeats=1, clock=lambda: sum(os.times()[2:4]))[0])
    first, later = np.min(pairs, axis=0)
    target(f"First run {first:.1f} s, later runs {later:.1f} s; added", first - later, most=3)


def whole_comparison():
    """Yale B: five methods, three classifiers, k = 1..30, ten folds, two threads."""
    command = [sys.executable, "-m", "subspace2d", "compare", data_path("yaleb_48x42")]
    command += ["--components", "1-30", "--cv", "2x1" if QUICK else "10x1", "--jobs", "2"]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e6)
    target(f"In {time.perf_counter() - start:.0f} s; GB at the peak", gigabytes, most=2)


if __name__ == "__main__":
    run(whole_comparison, against_refits, default_crc, threads, compiling)
