"""Grids for each method, tuning, scoring, damage and times."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import subspace2d as s2d
from subspace2d.core import fit_cache
from subspace2d.core.folds import inner_folds
from subspace2d.evaluation.corruption import read_damage
from subspace2d.evaluation.grids import DimensionWarning, edge

pytestmark = pytest.mark.filterwarnings("ignore:The best dimension")
TUNE = {"2dlda": {"regularization": [1e-6, 10]}, "nn": {"n_neighbors": [1, 3]}}


@pytest.fixture(scope="module")
def data(make_images):
    return make_images(5, 10, (9, 7), noise=130)


def test_each_method_has_its_own_counts(data):
    counts = {"pca": "10-20:10", "*": [2, 8, 10]}
    with pytest.warns(DimensionWarning, match="left out for (2dpca.*7|a2dpca.*9)"):
        result = s2d.compare(*data, ["pca", "2dpca", "a2dpca"], "nn", n_components=counts, cv=2)
    assert result.n_components == [2, 8, 10, 20]
    rows = [(row["method"], row["n_components"]) for row in result.records()]
    assert rows == [("pca", 10), ("pca", 20), ("2dpca", 2), ("a2dpca", 2), ("a2dpca", 8)]
    for row in result.records():
        alone = s2d.compare(*data, row["method"], "nn", n_components=row["n_components"], cv=2)
        assert alone.records() == [row]


@pytest.mark.parametrize(
    ("counts", "scores", "limit", "expected"),
    [
        ([1, 2, 3], [1, 2, 3], 7, 3),
        ([1, 2, 3], [1, 2, 3], 3, None),
        ([1, 2, 3], [1, 3, 3], 7, None),
        ([1, 2, 3], [3, 2, 1], 7, None),
        ([2, 4, 6], [3, 2, 1], None, 2),
        ([4], [1], 7, None),
    ],
)
def test_an_edge_is_an_end_beyond_which_there_is_more(counts, scores, limit, expected):
    assert edge(counts, np.array(scores), limit) == expected


def test_a_best_count_at_the_edge_draws_a_warning():
    digits = s2d.load_dataset()
    with warnings.catch_warnings(record=True, action="always") as caught:
        s2d.compare(digits.images[:200], digits.labels[:200], "pca", "nn", n_components="1-3", cv=2)
    assert any(
        "edge of its grid" in (text := str(w.message)) and "pca with nn at 3" in text
        for w in caught
    )


def test_tuning_is_a_plain_search_inside_the_training_images(data):
    images, labels = data
    options = {"n_components": [1, 3], "cv": "first:7", "scoring": "balanced_accuracy"}
    result = s2d.compare(images, labels, ["2dlda"], ["nn"], tune=TUNE, **options)
    ((train, test),), tuning = result.splits, result.tuning["2dlda", "nn"]
    folds = inner_folds(labels[train], np.random.default_rng([0, 0]).spawn(3)[1])
    for column, count in enumerate([1, 3]):
        models, scores = [], []
        for setting in tuning.settings:
            lda = s2d.LDA2D(count, regularization=setting["regularization"])
            models.append(model := make_pipeline(lda, s2d.NearestNeighbor(setting["n_neighbors"])))
            answers = np.empty(len(train), int)
            for kept, held in folds:
                fitted = clone(model).fit(images[train[kept]], labels[train[kept]])
                answers[held] = fitted.predict(images[train[held]])
            scores.append(balanced_accuracy_score(labels[train], answers))
        assert_allclose(tuning.scores[0, :, column], scores)
        best = models[np.argmax(np.round(scores, 12))].fit(images[train], labels[train])
        assert_array_equal(result.predictions["2dlda", "nn"][0][column], best.predict(images[test]))


def test_test_images_change_no_tuned_setting(data):
    images, labels = data
    options = {"n_components": [1, 2, 3], "cv": "first:7", "corrupt": "block:0.3:on=both"}
    first = s2d.compare(images, labels, ["2dlda"], ["nn"], tune=TUNE, **options)
    other, test = images.copy(), first.splits[0][1]
    other[test] = np.random.default_rng(0).integers(0, 50, other[test].shape)
    second = s2d.compare(other, labels, ["2dlda"], ["nn"], tune=TUNE, **options)
    assert_array_equal(*(each.tuning["2dlda", "nn"].scores for each in (first, second)))
    (a,), (b,) = first.summary(), second.summary()
    assert (a["tuned"], a["n_components"]) == (b["tuned"], b["n_components"])
    assert a["picked_on"] == "training" and a["accuracy"] != b["accuracy"]


def test_inner_folds_keep_groups_together():
    digits, rng = s2d.load_dataset(), np.random.default_rng(0)
    groups = np.repeat(np.arange(120), 3)
    images = digits.images[groups] + rng.normal(0, 0.01, (360, 8, 8))
    options = {"n_components": [2, 20], "cv": "grouped:4x1", "groups": groups, "select": True}
    result = s2d.compare(images, digits.labels[groups], "pca", "nn", **options)
    inner, tested = (
        each["pca", "nn"].mean(axis=0) for each in (result.selection_scores, result.scores)
    )
    assert_allclose(inner, tested, atol=0.15)
    assert result.summary()[0]["n_components"] == 20


def test_rows_are_variants_by_their_method_and_not_their_label(data):
    methods = {
        "A: PCA": "pca",
        "A: 2DPCA": "2dpca",
        "b": "2dlda",
        "c": "2dlda:smoothness=1",
        "d": "svm",
    }
    rows = s2d.compare(*data, methods, "nn", n_components=[1, 2], cv=2, select=True).summary()
    assert {row["method"] for row in rows if row["ranked_on"] == "training"} == {"b", "c"}
    assert [row["classifier"] for row in rows if row["method"] == "d"] == ["own"]


def test_a_search_over_the_count_shows_no_count(data):
    pipeline = make_pipeline(s2d.PCA2D(), s2d.NearestNeighbor())
    methods = {
        "count": GridSearchCV(pipeline, {"pca2d__n_components": [2, 4]}, cv=2),
        "other": GridSearchCV(pipeline, {"pca2d__scheme": ["left", "right"]}, cv=2),
    }
    result = s2d.compare(*data, methods, n_components=[1, 3], cv="first:6")
    counts = {row["method"]: row["n_components"] for row in result.summary()}
    assert counts["count"] is None and counts["other"] in (1, 3)


def test_shared_work_is_charged_to_every_method(data, monkeypatch):
    ticks = iter(range(0, 10**6, 100))
    monkeypatch.setattr(fit_cache, "time", type("Clock", (), {"perf_counter": ticks.__next__}))
    result = s2d.compare(*data, ["2dpca", "a2dpca", "db2dpca"], "nn", n_components=2, cv="2x1")
    # On that clock each piece takes 100 s. Only what a method did not itself compute is added.
    borrowed = [round(result.seconds[method, ""], -2) for method in ("2dpca", "a2dpca", "db2dpca")]
    assert borrowed == [0, 2 * 100, 2 * 300]


def test_gaussian_noise_has_its_share_and_size():
    images = np.full((10, 30, 30), 100, np.uint8)
    images[:, 0, :2] = 0, 200
    change = (
        read_damage("gaussian:0.3:sigma=0.05").apply(images, "train", np.random.default_rng(0))
        - images
    )
    assert_allclose(np.sort(change.std(axis=(1, 2))), [0] * 7 + [10] * 3, atol=0.6)


def test_a_function_damages_the_part_that_it_is_given_for(data):
    def blank(images, rng):
        return rng.random(images.shape)

    options = {"n_components": 3, "cv": "first:6"}
    result = s2d.compare(*data, "2dpca", "nn", corrupt={"test": blank}, **options)
    assert result.scores["2dpca", "nn"] == 0.2 and result.settings["corrupt"] == "blank:on=test"
    with pytest.raises(ValueError, match="must return images of shape"):
        s2d.compare(*data, "2dpca", "nn", corrupt=lambda images: images[1:], **options)


def test_reconstruction_can_hold_images_out(data):
    images, labels = data
    counts = {"pca": [5, 20], "2dpca": [2]}
    result = s2d.compare_reconstruction(
        images, labels, list(counts), n_components=counts, cv="first:6"
    )
    test = np.arange(50) % 10 >= 6
    assert len(result.records()) == 3
    for row in result.records():
        model = s2d.make_method(row["method"], n_components=row["n_components"]).fit(images[~test])
        errors = model.inverse_transform(model.transform(images[test])) - images[test]
        assert row["error"] == pytest.approx(np.linalg.norm(errors, axis=(1, 2)).mean())


def test_the_examples_of_damage_are_damaged(data):
    result = s2d.compare_reconstruction(data[0], n_components=2, corrupt="block:0.2:on=both")
    changed = result.examples["damaged"] != result.examples["original"]
    assert changed.any(axis=(1, 2)).tolist() == [True] * 6


def test_the_command_takes_grids_and_tuning(cli):
    done = cli(
        *("compare", "--methods", "pca,2dlda", "--classifiers", "nn", "--cv", "per-class:4x2"),
        *("--components", "1-2", "--components", "pca=10", "--ours", "2dlda", "--json"),
        *("--tune", "2dlda:regularization=0.1,1", "--scoring", "f1_macro"),
    ).json()
    assert [row["n_components"] for row in done["results"]] == [10, 1, 2]
    assert {row["method"]: bool(row["tuned"]) for row in done["summary"]} == {
        "pca": False,
        "2dlda": True,
    }
    assert (done["paired_tests"][0]["method"], done["settings"]["scoring"]) == ("2dlda", "f1_macro")


def test_an_axis_of_channels_is_dropped_or_named(make_images):
    X, y = make_images(noise=90)
    options = {"n_components": 2, "cv": 2}
    expected = s2d.compare(X, y, "2dpca", "nn", **options).summary()
    for images in (X[:, None], X[..., None]):
        assert s2d.compare(images, y, "2dpca", "nn", **options).summary() == expected
    with pytest.raises(ValueError, match=r"moveaxis\(X, 1, -1\)"):
        s2d.compare(np.stack([X] * 3, axis=1), y, "2dpca", "nn", **options)
    with pytest.raises(ValueError, match=r"X\[:, 0\]"):
        s2d.PCA2D().fit(X[:, None])


@pytest.mark.parametrize(
    "method", ["lpp", "npe", "tsa", "2dlpp", "rs-2dpca:n_estimators=100000000"]
)
def test_a_job_past_a_limit_is_refused_before_any_work(method):
    X, y = np.random.default_rng(0).random((60_000, 3, 2)), np.arange(60_000) % 2
    with pytest.raises(ValueError, match=r"limit is 25,000|from 1 to 10000"):
        s2d.compare(X, y, method, "nn", cv=2, progress=lambda *_: pytest.fail("It began."))
    with pytest.raises(ValueError, match=r"limit is 25,000|from 1 to 10000"):
        s2d.make_method(method).fit(X, y)


def test_photographs_too_large_for_memory_are_refused_before_any_work(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=2**28))
    X, y = np.random.default_rng(0).integers(256, size=(9, 1200, 900), dtype="u1"), np.arange(9) % 3
    with pytest.raises(MemoryError, match=r"size \(--size\)"):
        s2d.compare(X, y, progress=lambda *_: pytest.fail("It began."))
