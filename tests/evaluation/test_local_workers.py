"""A run that moves from threads to processes gives what one thread gives."""

import itertools
import math
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.preprocessing import FunctionTransformer

import subspace2d as s2d
from subspace2d.evaluation import local_workers

OPTIONS = {"n_components": [2, 3], "cv": "per-class:3x12"}

pytestmark = pytest.mark.filterwarnings("ignore:.*edge of its grid")


@pytest.fixture
def data(make_images):
    return make_images(4, 6, (9, 7), noise=90)


@pytest.fixture
def in_processes(monkeypatch):
    """A spy on the move to processes, under a clock by which every task waits for seconds."""
    ticks = itertools.count(step=5)
    spy = Mock(wraps=local_workers.map_in_processes)
    monkeypatch.setattr(local_workers, "clock", lambda: next(ticks))
    monkeypatch.setattr(local_workers, "map_in_processes", spy)
    return spy


def test_every_task_gives_the_scores_of_one_thread(data, in_processes, tmp_path):
    """One test for all tasks, so that parallel test runs start few processes."""
    study = s2d.Experiment(
        {"noise": s2d.Dataset(*data)},
        ["db2dpca", "2dpca-l1", "fisherfaces"],
        classifiers=["nn", "crc"],
        tasks=["classification", "clustering", "reconstruction"],
        cv="per-class:3x8",
        corrupt=["none", "block:0.2:on=test"],
        components=[2, 3],
        select=True,
    )
    expected, steps = study.run(n_jobs=1), []
    assert not in_processes.called
    found = study.run(n_jobs=2, progress=lambda *step: steps.append(step))
    assert in_processes.call_count >= 3
    assert steps[-1][0] == steps[-1][1]
    for place in expected.keys() - {"settings"}:
        for key, scores in expected[place].scores.items():
            assert_array_equal(found[place].scores[key], scores)

    in_processes.reset_mock()
    first = s2d.compare(*data, "db2dpca", "nn", n_jobs=2, checkpoint=tmp_path, **OPTIONS)
    again = s2d.compare(*data, "db2dpca", "nn", n_jobs=2, checkpoint=tmp_path, **OPTIONS)
    assert in_processes.call_count == 1
    assert again.settings["reused"] == [12, 12]
    assert_array_equal(again.scores["db2dpca", "nn"], first.scores["db2dpca", "nn"])


def test_a_users_code_stays_in_this_process(data, in_processes):
    calls = []

    def flat(images):
        calls.append(len(images))
        return images.reshape(len(images), -1)

    s2d.compare(*data, {"flat": FunctionTransformer(flat)}, "nn", n_jobs=2, **OPTIONS)
    assert len(calls) >= 24
    s2d.compare(*data, "pca", "nn", scoring=lambda a, b: np.mean(a == b), n_jobs=2, **OPTIONS)
    assert not in_processes.called


@pytest.mark.parametrize(
    "cost", [("_START_SECONDS", math.inf), ("_SENT_PER_SECOND", 1), ("clock", lambda: 0)]
)
def test_threads_go_on_unless_processes_save_time(cost, data, in_processes, monkeypatch):
    monkeypatch.setattr(local_workers, *cost)
    result = s2d.compare(*data, "db2dpca", "nn", n_jobs=2, **OPTIONS)
    assert len(result.scores["db2dpca", "nn"]) == 12
    assert not in_processes.called
