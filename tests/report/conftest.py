"""Results that several files of tests share."""

import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import subspace2d as s2d
from subspace2d.evaluation.rows import Tuning


@pytest.fixture(scope="session")
def experiment(make_images):
    """An experiment's results. The tuning and the history are made up, so as to be known."""
    datasets = {
        "A": {"citation": "Erdős & {Co, 100% of 1994"},
        "B": {"bibtex": "@misc{mine, author = {Me}, title = {Mine}}"},
        "C ğ\u00d7°": {},
    }
    settings = {"axes": ["dataset", "cv", "corrupt"], "datasets": datasets, "source": "seed = 0\n"}
    results, rng = {"settings": settings}, np.random.default_rng(0)
    for name, noise in zip(datasets, (60, 110, 150), strict=True):
        data = make_images(classes=6, each=20, shape=(8, 7), noise=noise)
        for cv, corrupt in product(["per-class:2x3", "per-class:4x3"], ["none", "block:0.2"]):
            damage = None if corrupt == "none" else corrupt
            options = {"n_components": [1, 2], "cv": cv, "corrupt": damage}
            with warnings.catch_warnings(
                action="ignore"
            ):  # The best dimension is at the grid's edge.
                result = s2d.compare(*data, ["pca", "2dpca", "db2dlda"], ["nn", "crc"], **options)
            inner = {("db2dlda", c): rng.random((3, 2, 2)) for c in ("nn", "crc")}
            result.tuning = {key: Tuning([{"p": 1}, {"p": 2}], v) for key, v in inner.items()}
            result.selection_scores = {key: v.max(axis=1) for key, v in inner.items()}
            result.protocol = replace(result.protocol, ours="db2dlda")
            result.histories = {"2dpca": [8.0, 4.0, 2.0]}
            results[name, cv, corrupt] = result
    return results


@pytest.fixture(scope="session")
def experiment_report(experiment, tmp_path_factory):
    """The folder of its report, in which the figures are empty files."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("subspace2d.report.figures.Chart.render", lambda self, kind: b"")
        return s2d.write_report(experiment, tmp_path_factory.mktemp("experiment")).parent
