"""Intervals, paired tests, and the dimension that a summary picks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import confusion_matrix

import subspace2d as s2d
from subspace2d.evaluation import statistics
from subspace2d.evaluation.results import Results
from subspace2d.report import answers


def answer(result):
    return answers.answer(Results.read(result).plain())


@pytest.fixture(scope="module")
def noisy(make_images):
    return make_images(classes=4, each=15, noise=110)


@pytest.fixture(scope="module")
def result(noisy):
    methods = ["pca", "2dpca", "db2dpca"]
    return s2d.compare(*noisy, methods, ["nn", "crc"], n_components=[3, 1, 2], cv="5x3")


def test_rows_are_ranked_and_tests_adjusted(result):
    rows, tests = result.summary(), result.paired_tests()
    assert [row["accuracy"] for row in rows] == sorted((r["accuracy"] for r in rows), reverse=True)
    assert {row["picked_on"] for row in rows} == {"held-out"}
    assert len(tests) == 15
    scores = {(row["method"], row["classifier"]): row["score"] for row in rows}
    for test in tests:
        a = scores[test["method"], test["classifier"]]
        b = scores[test["other_method"], test["other_classifier"]]
        assert test["difference"] == pytest.approx(a - b)
    adjusted = statistics.holm([test["p_value"] for test in tests])
    assert [test["p_holm"] for test in tests] == list(adjusted)


@given(st.lists(st.floats(0, 1), max_size=8), st.floats(0.001, 0.9))
def test_holms_values_reject_what_his_procedure_rejects(p_values, level):
    rejected = set()
    for step, index in enumerate(np.argsort(p_values)):
        if p_values[index] * (len(p_values) - step) > level:
            break
        rejected.add(index)
    assert set(np.flatnonzero(statistics.holm(p_values) <= level)) == rejected


def test_one_split_gets_wilsons_interval_and_mcnemars_test(noisy):
    result = s2d.compare(*noisy, ["pca", "db2dpca"], ["nn"], n_components=1, cv="first:5")
    truth = result.codes[result.splits[0][1]]
    a, b = (result.predictions[r["method"], "nn"][0][0] == truth for r in result.summary())
    row, (test,) = result.summary()[0], result.paired_tests()
    wilson = stats.binomtest(a.sum(), len(a)).proportion_ci(method="wilson")
    assert (row["low"], row["high"], row["picked_on"]) == pytest.approx((*wilson, "fixed"))
    assert test["p_value"] == pytest.approx(stats.binomtest((a & ~b).sum(), (a != b).sum()).pvalue)


def test_perfect_scores_do_not_claim_certainty(make_images):
    result = s2d.compare(*make_images(noise=1), ["2dpca", "a2dpca"], ["nn"], cv=2)
    assert result.summary()[0]["n_components"] == 1
    assert 0.7 < result.summary()[0]["low"] < 0.8
    assert result.paired_tests()[0]["p_holm"] == 1
    assert answer(result)[1] == "It ties with a2dpca with nn."


def test_a_selected_count_ignores_the_test_scores(noisy):
    result = s2d.compare(*noisy, ["2dpca"], ["nn"], n_components=[1, 2, 3], cv=4, select=True)
    columns = result.selection_scores["2dpca", "nn"].argmax(axis=1)
    (row,) = result.summary()
    assert row["accuracy"] == pytest.approx(result.scores["2dpca", "nn"][range(4), columns].mean())
    assert row["picked_on"] == "training"
    assert "inside each split's training images" in answer(result)[-1]


def test_a_method_with_a_fixed_count_has_nothing_picked(noisy):
    result = s2d.compare(*noisy, ["2dpca:n_components=2"], ["nn"], n_components=[1, 3], cv=3)
    (row,) = result.summary()
    assert (row["n_components"], row["picked_on"]) == (None, "fixed")


def test_the_confusion_matrix_is_scikit_learns(result):
    column = result.scores["2dpca", "nn"].mean(axis=0).argmax()
    expected = sum(
        confusion_matrix(result.codes[test], found[column], labels=range(4))
        for (_, test), found in zip(result.splits, result.predictions["2dpca", "nn"], strict=True)
    )
    np.testing.assert_array_equal(result.confusion("2dpca", "nn"), expected)


def test_the_answer_tells_a_real_gap_from_noise(result):
    data = s2d.load_dataset()
    clear = s2d.compare(data.images, data.labels, ["pca", "db2dpca"], ["nn"], n_components=1)
    assert answer(clear)[0].startswith("Best: db2dpca with nn at k = 1.")
    assert answer(clear)[1].endswith("is more than noise (p < 0.001) on new images.")
    assert "within noise" in answer(result)[1]
    assert answer(result)[2].startswith("Each fifth of the test images is scored")
