"""A rerun never gives an old score, says what it reused, and computes little else."""

import os
import sys

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import subspace2d as s2d
from subspace2d import plugin_files
from subspace2d.evaluation import local_workers

pytestmark = pytest.mark.filterwarnings("ignore::subspace2d.evaluation.grids.DimensionWarning")

PLUGIN = """
import importlib, os, pathlib
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
import subspace2d as s2d

FILE = pathlib.Path(__file__).with_name("gain.txt")
AT_IMPORT = float(FILE.read_text())

def late():
    import helper
    return helper.GAIN

class Mine(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.reshape(len(X), -1) * {gain}

class Voter(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.rows_, self.labels_ = X.reshape(len(X), -1), y
        return self

    def predict(self, X):
        gaps = np.abs(X.reshape(len(X), 1, -1) - self.rows_) ** float(os.environ["POWER"])
        return self.labels_[gaps.sum(axis=2).argmin(axis=1)]

s2d.register("mine", Mine)
s2d.register("voter", Voter)
"""
GAINS = [
    "importlib.import_module('helper').GAIN",
    "late()",
    "float(FILE.read_text())",
    "AT_IMPORT",
    "float(os.environ['GAIN'])",
]


@pytest.fixture
def run(make_images, tmp_path, monkeypatch):
    monkeypatch.setattr("subspace2d.registry._registered", {})
    monkeypatch.setattr("subspace2d.report.reports.write_report", lambda *_, **__: None)
    monkeypatch.setattr(sys, "path", list(sys.path))
    data = {"A": make_images(each=8)}

    def run(methods, classifiers="nn", *, source="1", gain=1, power=2):
        (tmp_path / "p.py").write_text(PLUGIN.format(gain=source))
        (tmp_path / "helper.py").write_text(f"GAIN = {gain}")
        (tmp_path / "gain.txt").write_text(str(gain))
        monkeypatch.setenv("GAIN", str(gain))
        monkeypatch.setenv("POWER", str(power))
        options = {"cv": "per-class:3x4", "components": 2, "plugins": [tmp_path / "p.py"]}
        results = s2d.Experiment(data, methods, classifiers, **options).run(tmp_path / "out")
        return results.table()[0]["score"], results["settings"]["reused"][0]

    yield run
    sys.modules.pop("helper", None)
    plugin_files.plugin_modules.clear()


@pytest.mark.parametrize("source", GAINS)
def test_whatever_a_plugin_reads(run, source):
    assert run("mine", source=source, gain=0) == (pytest.approx(1 / 3), 0)
    assert run("mine", source=source) == (1, 0)
    assert run("mine", source=source) == (1, 3)


@pytest.mark.parametrize("roles", [("voter", "nn"), ("pca", "voter")])
def test_a_classifier_that_changes_but_answers_the_first_split_as_before(run, roles):
    assert run(*roles) == (1, 0)
    assert run(*roles) == (1, 3)
    assert run(*roles, power=1) == (1, 0)


def test_an_edit_to_a_helper_that_the_first_split_does_not_show(run):
    source = "np.sign(importlib.import_module('helper').GAIN)"
    run("mine", source=source)
    assert run("mine", source=source, gain=2) == (1, 0)


def test_an_added_method_costs_itself_and_one_split_of_each_plugin(run, monkeypatch):
    run(["mine", "pca"])
    cells, compute = [], local_workers.run_cells
    monkeypatch.setattr(
        local_workers,
        "run_cells",
        lambda plan, task: cells.extend(task.cells) or compute(plan, task),
    )
    assert run(["mine", "pca", "2dpca"])[1] == 7
    assert [cell.method for cell in cells if cell.classifier] == ["mine", *["2dpca"] * 4]
    assert [cell.method for cell in cells if not cell.classifier] == ["mine", "2dpca"]  # Timed.


def test_damage_that_reads_a_variable(make_images, tmp_path, monkeypatch):
    def damage(images):
        return images * np.float64(os.getenv("GAIN"))

    options = {"n_components": 2, "cv": "per-class:2x3", "corrupt": damage, "checkpoint": tmp_path}
    for gain, reused in (("1", 0), ("1", 2), ("2", 0)):
        monkeypatch.setenv("GAIN", gain)
        assert s2d.compare(*make_images(), "pca", "nn", **options).settings["reused"] == [reused, 3]


def test_an_edit_to_a_helper_that_the_first_split_does_not_import(run):
    source = "(1 if len(X) else importlib.import_module('helper').GAIN)"
    run("mine", source=source)
    assert run("mine", source=source, gain=2) == (1, 0)


def test_a_classifier_that_takes_no_blends_runs_and_is_not_reused(make_images, tmp_path):
    class Whole(KNeighborsClassifier):
        def predict(self, X):
            if (X % 1).any():
                raise ValueError("Unknown category.")
            return super().predict(X)

    options = {"cv": "per-class:2x3", "checkpoint": tmp_path}
    for _ in range(2):
        result = s2d.compare(*make_images(), "raw", [Whole(1)], **options)
    assert result.settings["reused"] == [0, 3]
