"""Nearest neighbour, CRC and the SVM against plain versions, alone and as sweeps."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, normalize
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import subspace2d as s2d
from subspace2d.classifiers import svm
from subspace2d.solvers import class_costs, collaborative, collaborative_dual, neighbors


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


@parametrize_with_checks(
    [s2d.NearestNeighbor(), s2d.CRC(), s2d.CRC(normalize=False), s2d.LinearSVM()]
)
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
    found = s2d.CRC("published", normalize=unit).fit(rows, codes).decision_function(queries)
    assert_allclose(-found, expected, rtol=1e-6)


@given(st.integers(0, 999), st.sampled_from([8, 50, 200]))
def test_the_crc_sweep_in_both_forms(seed, n):
    rows, codes, queries = problem(seed, n=n, width=150)
    widths = [2, 5, 30, 70, 149, 150]
    expected = [plain_costs(rows[:, :w], codes, queries[:, :w], 0.01).argmin(1) for w in widths]
    assert_array_equal(
        s2d.CRC(0.01, normalize=False).predict_path(rows, codes, queries, widths), expected
    )


@given(st.integers(0, 999), st.integers(8, 40), st.integers(1, 3), st.booleans())
def test_updated_codes_give_crcs_answers(seed, n, step, centred):
    rows, codes, queries = problem(seed, n=n, width=n + 12 * step, m=80)
    rows = rows - centred * rows.mean(axis=0)
    widths = list(range(n, rows.shape[1] + 1, step))
    expected = [plain_costs(rows[:, :w], codes, queries[:, :w], 0.01).argmin(1) for w in widths]
    found = collaborative_dual.dual(class_costs.Gallery(rows, codes), queries, widths, 0.01)
    assert_array_equal(list(found), expected)


@pytest.mark.parametrize("rank", [25, 60])
@pytest.mark.parametrize("gain", [1e4, 1e7])
def test_crc_on_dependent_rows_is_exact_beside_a_tiny_ridge(gain, rank):
    widths = [20, 30, 40, 64, 70, 80, 120]
    rows, codes, queries = problem(0, 12, n=60, width=120, m=2000)
    rows = rows @ np.linalg.pinv(rows[:rank]) @ rows[:rank]
    rows = rows - rows.mean(axis=0)
    # To the accuracy that is asked here, these two ridges are both zero.
    expected = np.array([plain_costs(rows[:, :w], codes, queries[:, :w], 1e-6) for w in widths])
    for width, costs in zip(widths, expected, strict=True):
        model = s2d.CRC(normalize=False).fit(gain * rows[:, :width], codes)
        assert_allclose(-model.decision_function(gain * queries[:, :width]), gain * costs, 1e-5)
    found = model.predict_path(gain * rows, codes, gain * queries, widths)
    assert_array_equal(found, expected.argmin(axis=2))


def test_crc_keeps_one_factor_for_queries_within_the_span(monkeypatch):
    rows, codes, queries = problem(0, 12, n=60, width=40, m=200)
    rows, queries = (each @ np.linalg.pinv(rows[:25]) @ rows[:25] for each in (rows, queries))
    expected = [plain_costs(rows[:, :w], codes, queries[:, :w], 1e-6).argmin(1) for w in (30, 40)]
    monkeypatch.delattr(collaborative, "stable_factor")
    found = s2d.CRC(normalize=False).predict_path(1e7 * rows, codes, 1e7 * queries, [30, 40])
    assert_array_equal(found, expected)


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
    assert_array_equal(
        s2d.CRC(1e3, normalize=False).predict_path(rows, codes, queries, list(widths)), expected
    )
    assert precisions == [np.float32 if single else np.float64]


@given(
    st.integers(0, 999),
    st.sampled_from([1e-24, 1e-9, 1, 1e12]),
    st.booleans(),
    st.sampled_from(["auto", 1e-2, 1e-5]),
)
def test_solving_in_float32_first_changes_no_crc_answer(seed, gain, centred, ridge):
    rows, codes, queries = problem(seed, 12, n=40, width=200, m=60)
    rows[1], codes[:2] = rows[0] + 10.0 ** -(seed % 8) * rows[1], (0, 1)  # A near copy.
    rows = gain * (rows - centred * rows.mean(axis=0))
    queries[0] = 0
    model, arguments = s2d.CRC(ridge), (rows, codes, gain * queries, [50, 90, 200])
    expected = model.predict_path(*arguments)
    with patch.object(collaborative_dual, "_SCREENED_FROM", 0):
        assert_array_equal(model.predict_path(*arguments), expected)


def test_a_close_call_that_float32_cannot_see_is_solved_in_float64():
    rows, codes, _ = problem(0, 50, n=150, width=400)
    rows = normalize(rows)
    first, second = (rows[codes == code][0] for code in (0, 1))

    def lead(share):
        (costs,) = plain_costs(rows, codes, (first + share * (second - first))[None], 0.5)
        return costs[0] - costs[1]

    shares = brentq(lead, 0.1, 0.9, xtol=1e-14) + 1e-8 * np.r_[-50:0, 1:51]
    queries = first + shares[:, None] * (second - first)
    (found,) = s2d.CRC(0.5).predict_path(rows, codes, queries, [400])
    assert_array_equal(found, np.repeat([0, 1], 50))


@given(st.lists(st.integers(1, 3) | st.integers(17, 24), min_size=3, max_size=9))
def test_padding_classes_to_one_size_changes_no_crc_cost(sizes):
    rng = np.random.default_rng(sizes)
    codes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    rows, queries = rng.normal(size=(len(codes), 220)), rng.normal(size=(5, 220))
    widths, model = [3, 9, 14, 220], s2d.CRC(0.01, normalize=False)
    expected = np.array([plain_costs(rows[:, :w], codes, queries[:, :w], 0.01) for w in widths])
    assert_array_equal(model.predict_path(rows, codes, queries, widths), expected.argmin(axis=2))
    assert_allclose(-model.fit(rows, codes).decision_function(queries), expected[-1], rtol=1e-6)


@pytest.mark.parametrize("n_classes", [3, 11])
def test_the_kernel_for_small_classes_gives_crcs_costs(n_classes, kernels):
    rows, codes, queries = problem(0, n_classes, n=24, width=40, m=9)
    queries[0], model, widths = 0, s2d.CRC(0.5, normalize=False), [9, 20, 40]
    expected = [plain_costs(rows[:, :w], codes, queries[1:, :w], 0.5) for w in widths]
    with kernels(class_costs, "_fill_costs", _COMPILED_FROM=0):
        costs = -model.fit(rows, codes).decision_function(queries)
        winners = model.predict_path(rows, codes, queries, widths)
    assert (costs[0] == 1e150).all()
    assert_allclose(costs[1:], expected[-1])
    assert_array_equal(winners[:, 1:], np.argmin(expected, axis=2))


@pytest.mark.parametrize("unit", [False, True])
def test_the_crc_sweep_in_blocks(unit, monkeypatch):
    monkeypatch.setattr(collaborative_dual, "_BLOCK_FEATURES", 64)
    monkeypatch.setattr(class_costs, "BLOCK_PAIRS", 1)
    monkeypatch.setattr(collaborative, "BLOCK_PAIRS", 1)
    monkeypatch.setattr(class_costs, "_CACHED_PAIRS", 1)
    rows, codes, queries = problem(0, n=20, width=200, m=70)
    model, expected = s2d.CRC("auto" if unit else 0.01, normalize=unit), []
    for a, b in ((rows[:, :width], queries[:, :width]) for width in (5, 200)):
        if unit:
            a, b = normalize(a), normalize(b)
        expected.append(plain_costs(a, codes, b, plain_ridge(a, codes) if unit else 0.01).argmin(1))
    assert_array_equal(model.predict_path(rows, codes, queries, [5, 200]), expected)


@pytest.mark.parametrize("gain", [1, 257, 1e6])
def test_crc_on_rank_deficient_direct_features_matches_a_stable_solve(gain, real):
    images, labels = real("ar_60x43")
    codes, train = np.unique(labels, return_inverse=True)[1], np.arange(len(labels)) % 14 > 2
    (path,) = s2d.PCA2D(scheme="direct").transform_path(images[train], None, images[~train], [7])
    rows, queries = gain * path.train, gain * path.test
    expected = plain_costs(rows, codes[train], queries, gain**2 * 0.001 * len(rows) / 700).argmin(1)
    found = s2d.CRC(normalize=False).predict_path(
        rows, codes[train], queries, [103, rows.shape[1]]
    )[1]
    assert np.mean(found != expected) < 0.01


def plain_ridge(rows, codes):
    """The default ridge, from every pair of rows."""
    rows = normalize(rows)
    cosines, same = rows @ rows.T, codes[:, None] == codes
    spectrum = np.linalg.eigvalsh(np.cov(rows.T, bias=True))
    variance, n_directions = spectrum.sum(), spectrum.sum() ** 2 / (spectrum**2).sum()
    shares = (cosines[same & (cdist(rows, rows) > 1e-6)] - cosines[~same].mean()) / variance
    share = np.r_[shares, [1 / 3] * 10].mean()
    return variance * np.clip((max(share, 0) * n_directions / 5) ** 2, 0.01, 2)


@given(st.integers(0, 999), st.sampled_from([4, 9, 60]), st.sampled_from([0, 5]))
def test_the_default_crc_and_its_sweep_follow_their_equations(seed, n, offset):
    """With 4 rows every class has one, and with 60 the sweep takes both forms."""
    rows, codes, queries = problem(seed, n=n, width=80)
    rows, queries, widths, expected = rows + offset, queries + offset, [3, 7, 29, 31, 80], []
    for width in widths:
        a, b = rows[:, :width], queries[:, :width]
        model, ridge = s2d.CRC().fit(a, codes), plain_ridge(a, codes)
        costs = plain_costs(normalize(a), codes, normalize(b), ridge)
        assert model.regularization_ == pytest.approx(ridge)
        assert_allclose(-model.decision_function(b), costs, rtol=1e-5)
        expected.append(costs.argmin(axis=1))
    assert_array_equal(s2d.CRC().predict_path(rows, codes, queries, widths), expected)


@given(st.integers(0, 999), st.integers(4, 30), st.floats(-30, 30), st.booleans())
def test_scaling_the_features_changes_no_crc_answer(seed, n, exponent, coarse):
    """Coarse features have copies, rows of zeros and ties, as a single feature always has."""
    rows, codes, queries = problem(seed, n=n, width=20)
    if coarse:
        rows, queries = abs(rows) // 3, abs(queries) // 3
    widths, gain = [1, 2, 5, 20], 10**exponent
    expected = s2d.CRC().predict_path(rows, codes, queries, widths)
    rows, queries = gain * rows, gain * queries
    assert_array_equal(s2d.CRC().predict_path(rows, codes, queries, widths), expected)
    fits = [s2d.CRC().fit(rows[:, :w], codes).predict(queries[:, :w]) for w in widths]
    assert_array_equal(fits, expected)


@pytest.mark.parametrize("gain", [1 / 255, 257])
def test_scaling_the_pixels_changes_no_score(gain, make_images):
    images, labels = make_images(5, 6, noise=90)
    classifiers = ["crc", "src", "lrc", "svm", "svm-rbf"]
    plain, scaled = (
        s2d.compare(x, labels, ["2dpca", "pca"], classifiers, n_components=[3, 6], cv=2).scores
        for x in (images, gain * images.astype(float))
    )
    np.testing.assert_equal(dict(scaled), dict(plain))


@pytest.mark.parametrize("width", [12, 300])
def test_copies_and_rows_of_zeros_do_not_mislead_the_ridge(width):
    rows, codes, queries = problem(0, width=width)
    rows[:, :2] *= width / 4  # This keeps the ridge within its range.
    model = s2d.CRC().fit(rows, codes)
    doubled = s2d.CRC().fit(np.r_[rows, rows], np.r_[codes, codes])
    assert 0.02 < model.regularization_ < 1
    assert doubled.regularization_ == pytest.approx(model.regularization_, rel=0.05)
    rows, codes = np.r_[rows, np.zeros((2, width))], np.r_[codes, 0, 4]
    padded = s2d.CRC().fit(rows, codes)
    assert_allclose(padded.decision_function(queries)[:, :4], model.decision_function(queries))
    assert_array_equal(padded.predict_path(rows, codes, queries, [width]), [model.predict(queries)])


@pytest.mark.parametrize("value", [0.0, 3.0])
def test_crc_gives_the_first_class_where_all_images_are_alike(value):
    rows, codes = np.full((6, 9), value), np.arange(6) % 3
    assert not s2d.CRC().fit(rows, codes).predict(rows).any()
    assert not s2d.CRC().predict_path(rows, codes, rows, [1, 2, 9]).any()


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
    model = make_pipeline(s2d.PCA2D(4, scheme="direct"), s2d.CRC(normalize=False))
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
