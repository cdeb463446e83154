"""Results with a grid for each method, tuning and other metrics."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import subspace2d as s2d
from subspace2d.evaluation.grids import DimensionGrid
from subspace2d.evaluation.protocol import Protocol
from subspace2d.evaluation.rows import Tuning
from subspace2d.evaluation.scoring import make_metric

CLASSES = np.array(["a", "b", "c"])


def uneven(scoring="accuracy"):
    """Three splits of made-up answers: "short" lacks two counts, and "held" stops at 3."""
    rng = np.random.default_rng(0)
    codes = np.repeat([0, 1, 2], [18, 12, 6])
    tests = [np.arange(start, 36, 3) for start in range(3)]
    counts = {"short": [1, 2, None, None], "held": [1, 2, 3, 3], "tuned": [None, 2, 4, 8]}
    metric, predictions, scores = make_metric(scoring, CLASSES), {}, {}
    for (method, grid), rate in zip(counts.items(), (0.4, 0.7, 0.9), strict=True):
        answers = np.where(rng.random((4, 36)) < rate, codes, rng.integers(3, size=(4, 36)))
        answers = answers[[0, 1, 2, 2]] if method == "held" else answers
        predictions[method, "nn"] = [answers[:, test] for test in tests]
        scores[method, "nn"] = np.array([metric(codes[t], answers[:, t]) for t in tests])
        scores[method, "nn"][:, [count is None for count in grid]] = np.nan
    inner = np.full((3, 2, 4), 0.5)
    inner[:, :, 0], inner[0, 0, 1], inner[1:, 1, 2] = np.nan, 0.9, 0.8
    return s2d.Comparison(
        scores=scores,
        protocol=Protocol.from_settings(
            {"scoring": metric.name, "n_splits": 3}, DimensionGrid([1, 2, 4, 8], counts)
        ),
        n_features={m: np.tile([c or 0 for c in grid], (3, 1)) for m, grid in counts.items()},
        selection_scores={("tuned", "nn"): inner.max(axis=1)},
        tuning={("tuned", "nn"): Tuning([{"p": 1}, {"p": 1.5}], inner)},
        seconds=dict.fromkeys(scores, 0.5),
        splits=[(np.setdiff1d(np.arange(36), test), test) for test in tests],
        classes=CLASSES,
        codes=codes,
        groups=np.arange(36) % 18,
        predictions=predictions,
        metric=metric,
    )


def test_records_show_each_measured_count_once():
    shown = [(row["method"], row["n_components"]) for row in uneven().records()]
    grids = {"short": [1, 2], "held": [1, 2, 3], "tuned": [2, 4, 8]}
    assert shown == [(method, count) for method, grid in grids.items() for count in grid]


def test_each_row_says_how_it_was_picked():
    result = uneven()
    rows = {row["method"]: row for row in result.summary()}
    assert [rows[m]["picked_on"] for m in result.counts] == ["held-out", "held-out", "training"]
    assert [rows[m]["tuned"] for m in result.counts] == [None, None, {"p": 1.5}]
    scores = result.scores["tuned", "nn"][range(3), [1, 2, 2]]
    assert rows["tuned"]["n_components"] == 4
    assert [rows["tuned"][k] for k in ("score", "std")] == [scores.mean(), scores.std(ddof=1)]
    assert rows["short"]["best_on_test"] == np.nanmax(result.scores["short", "nn"].mean(axis=0))


def test_ours_is_tested_against_each_other_method():
    result = uneven()
    tests = result.paired_tests(ours="short")
    assert [test["other_method"] for test in tests] == ["tuned", "held"]
    assert all(t["difference"] < 0 and t["wins"] + t["ties"] + t["losses"] == 3 for t in tests)
    assert tests[0]["losses"] == 3
    least = min(tests, key=lambda test: test["p_value"])
    assert least["p_holm"] == min(2 * least["p_value"], 1)
    named = replace(result, protocol=replace(result.protocol, ours="short"))
    assert named.paired_tests() == tests
    assert named.paired_tests(ours=False) == result.paired_tests()
    with pytest.raises(ValueError, match="ours must be one of"):
        result.paired_tests(ours="shrot")


def test_ours_meets_the_same_classifier_or_a_method_that_is_its_own(make_images):
    methods = {"a": "2dpca", "b": "pca", "c": s2d.CRC()}
    result = s2d.compare(*make_images(), methods, ["nn", "svm"], n_components=1, cv=2)
    (own,) = (classifier for method, classifier in result.scores if method == "c")
    names = ("classifier", "other_method", "other_classifier")
    pairs = {tuple(map(test.get, names)) for test in result.paired_tests(ours="a")}
    assert pairs >= {("nn", "b", "nn"), ("svm", "b", "svm"), ("nn", "c", own)}
    assert ("nn", "b", "svm") not in pairs


def test_accuracy_stays_accuracy_under_another_metric():
    plain, kappa = uneven(), uneven(metrics.make_scorer(metrics.cohen_kappa_score))
    for row, other in zip(plain.records(), kappa.records(), strict=True):
        assert row["score"] == row["accuracy"] == other["accuracy"] >= other["score"]
    assert kappa.records()[0]["score"] < kappa.records()[0]["accuracy"]
    assert "cohen_kappa" in kappa.scoring


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize(
    ("scoring", "plain"),
    [
        (None, metrics.accuracy_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        (metrics.cohen_kappa_score, metrics.cohen_kappa_score),
        ("matthews_corrcoef", metrics.matthews_corrcoef),
        (
            metrics.make_scorer(metrics.recall_score, labels=["c"], average="macro"),
            lambda truth, predicted: np.mean(predicted[truth == "c"] == "c"),
        ),
    ],
)
def test_metrics_are_scikit_learns(scoring, plain):
    truth = np.repeat([0, 2], [14, 6])
    predicted = np.random.default_rng(0).integers(3, size=(2, 3, 20))
    metric = pickle.loads(pickle.dumps(make_metric(scoring, CLASSES)))
    expected = [[plain(CLASSES[truth], CLASSES[row]) for row in part] for part in predicted]
    np.testing.assert_allclose(metric(truth, predicted), expected)


@pytest.mark.parametrize(
    ("scoring", "message"),
    [
        ("f1_marco", "Try 'f1_macro'"),
        ("roc_auc_ovr", "no probabilities"),
        ("f1", "multiclass"),
        (metrics.zero_one_loss, "greater_is_better=False"),
        (["accuracy"], "must be a metric"),
        (lambda classifier, X, y: np.nan, "not finite"),
    ],
)
def test_an_unusable_metric_is_refused_at_once(scoring, message):
    with pytest.raises(ValueError, match=message):
        make_metric(scoring, CLASSES)


def test_uneven_results_come_back_from_a_file(tmp_path):
    result = uneven("balanced_accuracy")
    s2d.save_results({"settings": {"a": [1]}, ("x", "3x1", None): result}, tmp_path / "r.json")
    again = s2d.load_results(tmp_path / "r.json")["x", "3x1", None]
    for name in ("scores", "counts", "selection_scores", "groups", "predictions"):
        np.testing.assert_equal(getattr(again, name), getattr(result, name))
    np.testing.assert_equal(vars(again.tuning["tuned", "nn"]), vars(result.tuning["tuned", "nn"]))
    assert (again.summary(), again.paired_tests()) == (result.summary(), result.paired_tests())


def test_version_2_opens():
    result = s2d.load_results(Path(__file__).parent / "results-2.json")
    fresh = uneven(metrics.cohen_kappa_score)
    np.testing.assert_equal(result.predictions, fresh.predictions)
    # The file cannot give this metric on held-out images, and says so.
    assert [row["picked_on"] for row in result.summary()] == ["training", "test", "test"]
    for row, again in zip(result.summary(), fresh.summary(), strict=True):
        figure = "score" if row["picked_on"] == "training" else "best_on_test"
        assert (row["score"], row["tuned"]) == (pytest.approx(again[figure]), again["tuned"])
        assert row["low"] < row["score"] < row["high"]


def test_held_out_picks_by_a_function_come_back_from_a_file(tmp_path):
    result = uneven(metrics.cohen_kappa_score)
    s2d.save_results(result, tmp_path / "r.json")
    again = s2d.load_results(tmp_path / "r.json")
    assert (again.summary(), again.paired_tests()) == (result.summary(), result.paired_tests())
    assert again.summary()[-1]["picked_on"] == "held-out"


def test_a_tuned_value_that_json_lacks_is_stored_as_text(tmp_path):
    result = uneven()
    result.tuning["tuned", "nn"].settings[:] = [{"p": np.int64(2)}, {"p": np.inf}]
    s2d.save_results(result, tmp_path / "r.json")
    assert s2d.load_results(tmp_path / "r.json").tuning["tuned", "nn"].settings == [
        {"p": 2},
        {"p": "inf"},
    ]
