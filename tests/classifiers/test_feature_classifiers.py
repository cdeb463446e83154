"""Nearest neighbour, CRC and the SVM against plain versions, alone and as sweeps."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, normalize
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import subspace2d as s2d
from subspace2d.classifiers import svm
from subspace2d.solvers import collaborative, neighbors


def problem(seed, n_classes=4, n=50, width=12, m=30):
    """Overlapping classes of unequal sizes, in no order."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.r_[:n_classes, rng.integers(n_classes, size=n - n_classes)])
    centres = rng.normal(size=(n_classes, width))
    rows, queries = (
        centres[c] + 1.5 * rng.normal(size=(len(c), width))
        for c in (codes, np.arange(m) % n_classes)
    )
    return rows, codes, queries


def plain_costs(rows, codes, queries, ridge):
    """CRC through the singular values, which is stable however small the ridge."""
    u, s, vt = np.linalg.svd(rows, full_matrices=False)
    p = queries @ vt.T * (s / (s**2 + ridge)) @ u.T
    return np.transpose(
        [
            np.linalg.norm(queries - p[:, own] @ rows[own], axis=1)
            / np.linalg.norm(p[:, own], axis=1)
            for own in (codes == c for c in np.unique(codes))
        ]
    )


@parametrize_with_checks([s2d.NearestNeighbor(), s2d.CRC(), s2d.LinearSVM()])
def test_estimator_checks(estimator, check):
    check(estimator)


@given(st.integers(0, 999), st.sampled_from(["euclidean", "cosine"]), st.sampled_from([1, 4, 40]))
def test_neighbours_are_scikit_learns(seed, metric, count):
    rows, codes, queries = problem(seed)
    ours, theirs = (
        s2d.NearestNeighbor(count, metric=metric),
        KNeighborsClassifier(count, metric=metric),
    )
    widths = [2, 3, 7, 12]
    expected = [theirs.fit(rows[:, :w], codes).predict(queries[:, :w]) for w in widths]
    assert_array_equal(ours.predict_path(rows, codes, queries, widths), expected)
    assert_array_equal(ours.fit(rows, codes).predict(queries), expected[-1])
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))


def test_neighbours_in_blocks_and_far_from_the_origin(monkeypatch):
    monkeypatch.setattr(neighbors, "_BLOCK_PAIRS", 1)
    rows, codes, queries = problem(0, m=200)
    found = s2d.NearestNeighbor().fit(rows + 1e9, codes).predict(queries + 1e9)
    assert_array_equal(found, KNeighborsClassifier(1).fit(rows, codes).predict(queries))


def test_the_per_column_distance():
    rows, codes, queries = problem(0)
    a, b = (x.reshape(-1, 3, 4).mT for x in (rows, queries))
    expected = codes[np.linalg.norm(b[:, None] - a, axis=2).sum(axis=2).argmin(axis=1)]
    model = s2d.NearestNeighbor(metric="columns")
    assert_array_equal(model.fit(a, codes).predict(b), expected)
    with pytest.raises(ValueError, match="column_length"):
        model.fit(rows, codes)
    assert_array_equal(
        model.set_params(column_length=4).fit(rows, codes).predict(queries), expected
    )


@given(
    st.integers(0, 999), st.sampled_from([8, 50, 200]), st.sampled_from([12, 150]), st.booleans()
)
def test_crc_follows_its_equations(seed, n, width, unit):
    rows, codes, queries = problem(seed, n=n, width=width)
    scale = normalize if unit else np.asarray
    expected = plain_costs(scale(rows), codes, scale(queries), 0.001 * n / 700)
    found = s2d.CRC(normalize=unit).fit(rows, codes).decision_function(queries)
    assert_allclose(-found, expected, rtol=1e-6)


@given(st.integers(0, 999), st.sampled_from([8, 50, 200]))
def test_the_crc_sweep_in_both_forms(seed, n):
    rows, codes, queries = problem(seed, n=n, width=150)
    widths = [2, 5, 30, 70, 149, 150]
    expected = [plain_costs(rows[:, :w], codes, queries[:, :w], 0.01).argmin(1) for w in widths]
    assert_array_equal(s2d.CRC(0.01).predict_path(rows, codes, queries, widths), expected)


@pytest.mark.parametrize(
    ("gain", "rank", "single"), [(1, 150, True), (1e4, 40, False), (1e20, 150, False)]
)
def test_the_crc_sweep_takes_float32_only_where_that_is_accurate(gain, rank, single, monkeypatch):
    rows, codes, queries = problem(0, 7, n=200, width=150, m=90)
    rows = gain * rows @ np.linalg.pinv(rows[:rank]) @ rows[:rank]  # The queries leave their span.
    queries, widths, precisions = gain * queries, range(10, 151, 10), []
    running = collaborative._running_codes
    monkeypatch.setattr(collaborative, "_SINGLE_FROM", 0)
    monkeypatch.setattr(
        collaborative, "_running_codes", lambda *a: precisions.append(a[0].dtype) or running(*a)
    )
    expected = [plain_costs(rows[:, :w], codes, queries[:, :w], 1e3).argmin(1) for w in widths]
    assert_array_equal(s2d.CRC(1e3).predict_path(rows, codes, queries, list(widths)), expected)
    assert precisions == [np.float32 if single else np.float64]


@given(st.lists(st.integers(1, 3) | st.integers(17, 24), min_size=3, max_size=9))
def test_padding_classes_to_one_size_changes_no_crc_cost(sizes):
    rng = np.random.default_rng(sizes)
    codes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    rows, queries = rng.normal(size=(len(codes), 220)), rng.normal(size=(5, 220))
    widths, model = [3, 9, 14, 220], s2d.CRC(0.01)
    expected = np.array([plain_costs(rows[:, :w], codes, queries[:, :w], 0.01) for w in widths])
    assert_array_equal(model.predict_path(rows, codes, queries, widths), expected.argmin(axis=2))
    assert_allclose(-model.fit(rows, codes).decision_function(queries), expected[-1], rtol=1e-6)


def test_the_crc_sweep_in_blocks(monkeypatch):
    monkeypatch.setattr(collaborative, "_BLOCK_PAIRS", 1)
    monkeypatch.setattr(collaborative, "_CACHED_PAIRS", 1)
    rows, codes, queries = problem(0, n=20, width=200, m=70)
    expected = [plain_costs(rows[:, :w], codes, queries[:, :w], 0.01).argmin(1) for w in (5, 200)]
    assert_array_equal(s2d.CRC(0.01).predict_path(rows, codes, queries, [5, 200]), expected)


@pytest.mark.parametrize("gain", [1, 257, 1e6])
def test_crc_on_rank_deficient_direct_features_matches_a_stable_solve(gain, real):
    images, labels = real("ar_60x43")
    codes, train = np.unique(labels, return_inverse=True)[1], np.arange(len(labels)) % 14 > 2
    (path,) = s2d.PCA2D(scheme="direct").transform_path(images[train], None, images[~train], [7])
    rows, queries = gain * path.train, gain * path.test
    expected = plain_costs(rows, codes[train], queries, gain**2 * 0.001 * len(rows) / 700).argmin(1)
    found = s2d.CRC().predict_path(rows, codes[train], queries, [103, rows.shape[1]])[1]
    assert np.mean(found != expected) < 0.01


def test_crc_cannot_tell_x_from_minus_x():
    """Which is why it declares a poor score on scikit-learn's blobs in a plane."""
    rows, codes, queries = problem(0)
    model = s2d.CRC().fit(rows, codes)
    assert_array_equal(model.predict(queries), model.predict(-queries))


@given(st.integers(0, 999), st.integers(2, 6), st.sampled_from([0.01, 1.0, 30.0]))
def test_the_svm_and_its_sweep_predict_what_libsvm_does(seed, n_classes, cost):
    rows, codes, queries = problem(seed, n_classes)
    rows[:, 1], rows[-1] = 3.0, rows[-2]
    libsvm, widths = make_pipeline(MinMaxScaler(), SVC(C=cost, kernel="linear")), [1, 3, 7, 12]
    queries[:, 1] = 3.0
    expected = [libsvm.fit(rows[:, :w], codes).predict(queries[:, :w]) for w in widths]
    assert np.sum(s2d.LinearSVM(cost).predict_path(rows, codes, queries, widths) != expected) <= 1
    assert_array_equal(s2d.LinearSVM(cost).fit(rows, codes).predict(queries), expected[-1])


def test_many_rows_go_to_libsvm_without_a_gram_matrix(monkeypatch, make_images):
    images, labels = make_images(4, 10, noise=80)
    settings = {"methods": "2dpca", "classifiers": "svm", "cv": "2x1"}
    expected = s2d.compare(images, labels, **settings).scores["2dpca", "svm"]
    monkeypatch.setattr(svm, "_MOST_GRAM_ROWS", 5)
    assert_array_equal(s2d.compare(images, labels, **settings).scores["2dpca", "svm"], expected)


def test_crc_is_not_misled_by_the_rounding_of_float32_features():
    data = s2d.load_dataset()
    images, labels = 16.0 * data.images[:300], data.labels[:300]
    model = make_pipeline(s2d.PCA2D(4, scheme="direct"), s2d.CRC())
    single, double = (
        model.fit(x[:30], labels[:30]).predict(x[30:]) for x in (images.astype(np.float32), images)
    )
    assert np.mean(single == double) > 0.95


def test_cosines_of_one_feature_tie_and_the_first_image_wins():
    rows, codes, queries = (part[:, :1] if part.ndim > 1 else part for part in problem(0))
    expected = codes[np.argmax(np.sign(queries) == np.sign(rows.T), axis=1)]
    assert_array_equal(
        s2d.NearestNeighbor(metric="cosine").fit(rows, codes).predict(queries), expected
    )


@given(st.integers(0, 999), st.sampled_from([0.015, 0.3, 1.0]), st.sampled_from([0.6, 1.0, 1.3]))
def test_dropping_distant_pairs_changes_no_neighbour(seed, few, decay):
    rows, _, queries = problem(seed, n=300, width=20)
    rows, queries = (part * decay ** np.arange(20) for part in (rows, queries))
    queries[0], widths = rows[7], [1, 2, 4, 5, 9, 14, 18]
    expected = [cdist(queries[:, :w], rows[:, :w]).argmin(axis=1) for w in widths]
    with patch.multiple(neighbors, _FEW_PAIRS=few, _COMPILED_FROM=0):
        assert_array_equal(neighbors.nearest(rows, queries, widths, "euclidean")[..., 0], expected)
