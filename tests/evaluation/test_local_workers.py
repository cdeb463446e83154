"""A run that hands tasks to processes gives what one thread gives."""

import itertools
import math
import threading
import time
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer

import subspace2d as s2d
from subspace2d.core import memory
from subspace2d.core.processes import Pool
from subspace2d.evaluation import local_workers

OPTIONS = {"n_components": [2, 3], "cv": "per-class:3x12"}

pytestmark = pytest.mark.filterwarnings("ignore:.*edge of its grid")


@pytest.fixture
def data(make_images):
    return make_images(4, 6, (9, 7), noise=90)


@pytest.fixture
def spy(monkeypatch):
    """A pool that answers nothing, and a clock by which every task waits for seconds."""
    ticks, spy = itertools.count(step=5), Mock(**{"call.return_value": None})
    monkeypatch.setattr(local_workers, "clock", lambda: next(ticks))
    monkeypatch.setattr(local_workers, "_START_SECONDS", 1)
    monkeypatch.setattr(local_workers, "shared_pool", lambda: spy)
    return spy


@pytest.fixture
def answers(spy):
    """What a real process, which has started, gives for each task that is offered to it."""
    pool, answers, deadline = Pool(), [], time.monotonic() + 120
    pool.grow(1, local_workers._identify_code)
    while not pool.call(abs, 1) and time.monotonic() < deadline:
        time.sleep(0.05)

    def call(function, task):
        answers.append(answer := pool.call(function, task))
        return answer

    spy.call = call
    yield answers
    pool.close()


def test_a_process_gives_what_one_thread_gives(data, answers, tmp_path):
    """One test for all tasks, so that few processes are started."""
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
    assert not answers
    found = study.run(n_jobs=2, progress=lambda *step: steps.append(step))
    assert any(answers)
    assert steps[-1][0] == steps[-1][1]
    for place in expected.keys() - {"settings"}:
        for key, scores in expected[place].scores.items():
            assert_array_equal(found[place].scores[key], scores)

    answers.clear()
    first = s2d.compare(*data, "db2dpca", "nn", n_jobs=2, checkpoint=tmp_path, **OPTIONS)
    assert any(answers)  # So the process has survived every task.
    again = s2d.compare(*data, "db2dpca", "nn", n_jobs=2, checkpoint=tmp_path, **OPTIONS)
    assert again.settings["reused"] == [12, 12]
    assert_array_equal(again.scores["db2dpca", "nn"], first.scores["db2dpca", "nn"])

    with pytest.warns(ConvergenceWarning):
        s2d.compare(*data, "r1-2dpca:max_iter=1", "nn", n_jobs=2, **OPTIONS)

    answers.clear()
    invalid = KNeighborsClassifier(1, algorithm="brute", leaf_size=0)
    with config_context(skip_parameter_validation=True):  # Threads and processes both need it.
        s2d.compare(*data, "pca", [invalid], n_jobs=2, **OPTIONS)
    assert any(answers)


def test_a_users_code_stays_in_this_process(data, spy):
    flat = FunctionTransformer(lambda images: images.reshape(len(images), -1))
    s2d.compare(*data, {"flat": flat}, "nn", n_jobs=2, **OPTIONS)
    s2d.compare(*data, "pca", "nn", scoring=lambda a, b: np.mean(a == b), n_jobs=2, **OPTIONS)
    assert not spy.mock_calls


def test_a_class_that_a_user_has_patched_stays_in_this_process(data, spy, monkeypatch):
    predict = KNeighborsClassifier.predict
    monkeypatch.setattr(KNeighborsClassifier, "predict", lambda self, X: predict(self, -X))
    s2d.compare(*data, "pca", [KNeighborsClassifier(1)], n_jobs=2, **OPTIONS)
    assert not spy.mock_calls


@pytest.mark.parametrize("patch", [("_START_SECONDS", math.inf), ("clock", lambda: 0)])
def test_no_process_starts_unless_it_saves_time(patch, data, spy, monkeypatch):
    monkeypatch.setattr(local_workers, *patch)
    s2d.compare(*data, "db2dpca", "nn", n_jobs=2, **OPTIONS)
    assert not spy.mock_calls


@pytest.mark.parametrize(("busy", "starts"), [(0.5, True), (0.95, False)])
def test_a_long_run_that_seldom_waits_stays_on_threads(busy, starts, data, spy, monkeypatch):
    """Each task takes 100 s by the clocks of its own thread."""
    own = threading.local()

    def ticking(name, step):
        return lambda: next(vars(own).setdefault(name, itertools.count(step=step)))

    monkeypatch.setattr(local_workers, "clock", ticking("wall", 100))
    monkeypatch.setattr(local_workers, "time", Mock(thread_time=ticking("busy", 100 * busy)))
    s2d.compare(*data, "db2dpca", "nn", n_jobs=2, **OPTIONS)
    assert spy.grow.called == starts


@pytest.mark.parametrize(("free", "n_processes"), [(2**40, 3), (2**30, 2), (2**28, 0)])
def test_processes_leave_a_core_and_half_of_the_memory(free, n_processes, data, spy, monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: free)
    s2d.compare(*data, "db2dpca", "nn", n_jobs=4, **OPTIONS)
    spy.grow.assert_called_once_with(n_processes, local_workers._identify_code)
