"""``compare_clustering`` equals scikit-learn and SciPy, and keeps the labels out of its picks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

import subspace2d as s2d
from subspace2d.evaluation import picking
from subspace2d.evaluation.clustering import mutual_information_terms

pytestmark = pytest.mark.filterwarnings("ignore::subspace2d.evaluation.grids.DimensionWarning")


@pytest.fixture(scope="module")
def data(make_images):
    return make_images(4, 10, (6, 5), noise=130)


@pytest.fixture(scope="module")
def result(data):
    methods = ["pca", "db2dpca", "2dlda"]
    return s2d.compare_clustering(
        *data, methods, n_components=[1, 3], cv="per-class:4x2", ours="2dlda", random_state=7
    )


def test_every_run_equals_scikit_learn_and_scipy(result, data):
    images, labels = data
    assert len(result.splits) == len(set(result.seeds)) == 10
    for (method, _), scores in result.scores.items():
        for run, ((train, test), seed) in enumerate(zip(result.splits, result.seeds, strict=True)):
            for column, dimension in enumerate(result.n_components):
                model = s2d.make_method(method, n_components=dimension)
                features = model.fit(images[train], labels[train]).transform(images[test])
                clusters = KMeans(4, random_state=seed).fit_predict(features)
                together = contingency_matrix(labels[test], clusters)
                matched = together[linear_sum_assignment(together, maximize=True)].sum()
                assert scores[run, column] == pytest.approx(matched / len(test))
                nmi = normalized_mutual_info_score(labels[test], clusters)
                assert result.nmi[method, "k-means"][run, column] == pytest.approx(nmi)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 6)), max_size=30))
def test_the_terms_average_to_the_nmi(pairs):
    truth, clusters = np.array([(0, 0), (1, 0), *pairs]).T
    expected = normalized_mutual_info_score(truth, clusters)
    assert mutual_information_terms(truth, clusters).mean() == pytest.approx(expected, abs=1e-9)


@given(seed=st.integers(0, 999))
def test_neither_an_answers_run_nor_its_part_picks_for_it(seed):
    rng = np.random.default_rng(seed)
    runs, hits = np.arange(4).repeat(12), rng.random((3, 48))
    parts = picking.deal(np.tile(np.arange(12), 4))[:2]
    picks = picking.held_out_picks_across_runs(parts, runs, hits)
    for dealt, picked in zip(parts, picks, strict=True):
        others = (runs != runs[:, None]) & (dealt != dealt[:, None])
        assert_array_equal(picked, (hits @ others.T).argmax(axis=0))


def test_at_one_dimension_the_summary_is_the_mean_of_the_runs(data):
    result = s2d.compare_clustering(*data, ["pca", "2dpca"], n_components=2, cv="first:4")
    for row in result.summary():
        key = row["method"], "k-means"
        for name, spread, runs in (
            ("accuracy", "std", result.scores),
            ("nmi", "nmi_std", result.nmi),
        ):
            assert runs[key].shape == (10, 1)
            assert_allclose([row[name], row[spread]], [runs[key].mean(), runs[key].std(ddof=1)])
        assert row["low"] < row["accuracy"] < row["high"]
        assert row["nmi_low"] < row["nmi"] < row["nmi_high"]
    (test,) = result.paired_tests()
    assert test["p_splits"] is None  # Seeds are no splits.


def test_nmi_has_its_own_tests_at_the_same_dimensions(result):
    rows = {row["method"]: row for row in result.summary()}
    for row in result.by_nmi().summary():
        same = rows[row["method"]]
        assert (row["score"], row["n_components"]) == (same["nmi"], same["n_components"])
    for test in result.by_nmi().paired_tests():
        gap = rows["2dlda"]["nmi"] - rows[test["other_method"]]["nmi"]
        assert test["difference"] == pytest.approx(gap)


def test_tuning_sees_no_test_image(data):
    images, labels = data
    options = {
        "n_components": [1, 2],
        "cv": "first:5",
        "tune": {"2dlda": {"regularization": [0.001, 1]}},
    }
    spoilt = images.copy()
    spoilt[np.arange(40) % 10 >= 5] //= 3
    first, second = (
        s2d.compare_clustering(each, labels, "2dlda", **options).tuning["2dlda", "k-means"]
        for each in (images, spoilt)
    )
    assert_array_equal(first.scores, second.scores)
    assert not np.array_equal(first.test_scores, second.test_scores)


def test_threads_and_the_store_change_nothing(data, result, tmp_path):
    options = {"n_components": [1, 3], "cv": "per-class:4x2", "random_state": 7}
    for _ in range(2):
        again = s2d.compare_clustering(*data, "pca", n_jobs=2, checkpoint=tmp_path, **options)
        assert_array_equal(again.scores["pca", "k-means"], result.scores["pca", "k-means"])
    assert len(list(tmp_path.glob("*.npz"))) == 2


def test_it_is_saved_and_reported_whole(result, tmp_path, undrawn, capsys):
    again = s2d.load_results(s2d.write_report(result, tmp_path).parent)
    assert type(again) is s2d.Clustering
    assert (again.summary(), again.records()) == (result.summary(), result.records())
    assert again.by_nmi().paired_tests() == result.by_nmi().paired_tests()
    tables = {path.stem for path in (tmp_path / "tables").iterdir()}
    assert {"clustering-summary", "clustering-ours", "nmi-summary", "nmi-ours"} <= tables
    s2d.print_results(again)
    assert "Clustering, by NMI: Best" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": "stratified:10"}, "tests 4 image.* of 4 class.*holdout:0.5x10"),
        ({"cv": "leave-one-out"}, "needs two classes"),
        ({"methods": "rs-2dpca"}, "rs-2dpca is a classifier"),
        ({"tune": {"k-means": {"n_init": [1, 2]}}}, "Only methods can be tuned"),
    ],
)
def test_what_cannot_be_clustered_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        s2d.compare_clustering(*data, n_components=2, **options)
