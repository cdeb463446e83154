"""Every search for neighbours equals one by differences, wherever the features lie."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

import subspace2d as s2d
from subspace2d.solvers import neighbors
from subspace2d.solvers.locality import nearest_neighbours

WIDTHS, CUTS = [4, 8, 12], [2, 4, 6, 8, 10, 12]


def plain_distances(queries, gallery, metric):
    if metric == "cosine":
        return cdist(*(a / np.linalg.norm(a, axis=1, keepdims=True) for a in (queries, gallery)))
    step = 2 if metric == "columns" else queries.shape[1]
    starts = range(0, queries.shape[1], step)
    return sum(cdist(queries[:, at : at + step], gallery[:, at : at + step]) for at in starts)


def scattered(seed, offset, share):
    """Clusters of rows, of which a share lie far from the origin."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(60, 12)) + 8 * rng.normal(size=(12, 12))[rng.integers(12, size=60)]
    rows[rng.random(60) < share] += offset
    return rows[:40], rows[40:]


layouts = st.tuples(
    st.integers(0, 99), st.sampled_from([0, 1e4, 1e7, 1e9]), st.sampled_from([0.4, 1])
)


@pytest.mark.parametrize("metric", neighbors.METRICS)
@given(layouts, st.integers(1, 3))
def test_every_metric_at_every_width(metric, layout, count):
    gallery, queries = scattered(*layout)
    found = neighbors.nearest(gallery, queries, WIDTHS, metric, count, CUTS)
    for width, own in zip(WIDTHS, found, strict=True):
        order = plain_distances(queries[:, :width], gallery[:, :width], metric).argsort(axis=1)
        assert_array_equal(np.sort(own), np.sort(order[:, :count]))


@pytest.mark.parametrize(("offset", "share"), [(0, 1), (1e4, 1), (1e9, 0.15), (1e9, 1)])
def test_the_kernel_that_prunes(offset, share, kernels):
    parts = [scattered(seed, offset, share) for seed in range(4)]  # It takes several blocks.
    gallery, queries = map(np.concatenate, zip(*parts, strict=True))
    with kernels(neighbors, "_follow", _COMPILED_FROM=0, _FEW_PAIRS=1):
        found = neighbors.nearest(gallery, queries, WIDTHS, "euclidean")
    for width, own in zip(WIDTHS, found, strict=True):
        assert_array_equal(own[:, 0], cdist(queries[:, :width], gallery[:, :width]).argmin(axis=1))


def test_a_graph_whose_first_image_is_an_outlier():
    rows = np.random.default_rng(0).normal(size=(30, 5))
    rows[0, 0] = 1e12
    expected = cdist(rows, rows).argsort(axis=1)[:, 1]
    assert_array_equal(nearest_neighbours(rows, 1)[0][1:, 0], expected[1:])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("method", "where"), [("raw", ...), ("2dpca", (3, 4, 4))])
def test_compare_with_an_offset_or_one_wild_pixel(method, where):
    data = s2d.load_dataset()
    X, y, train, test = (
        data.images[:600].astype(float),
        data.labels[:600],
        *np.split(np.arange(600), 2),
    )
    X[where] += 1e9 if method == "raw" else 1e12
    result = s2d.compare(X, y, method, "nn", n_components=4, cv=[(train, test)])
    model = s2d.make_method(method, **({} if method == "raw" else {"n_components": 4}))
    features = model.fit(X[train]).transform(X)
    expected = y[cdist(features[test], features[train]).argmin(axis=1)]
    assert result.summary()[0]["score"] == pytest.approx(np.mean(expected == y[test]), abs=0.004)


@pytest.mark.parametrize("metric", ["euclidean", "columns"])
def test_an_ensembles_members_with_one_wild_pixel(metric, make_images):
    X, y = make_images(6, 10, noise=60)
    X = X.astype(float)
    X[0, 0, 0] = 1e12
    settings = {"n_estimators": 3, "n_components": 6, "pool": None, "exponent": 0, "metric": metric}
    model = s2d.RandomSubspace2D("2dpca", **settings).fit(X[::2], y[::2])
    features = model.method_.transform(X)
    exact = s2d.NearestNeighbor(metric=metric, column_length=8).fit(features[::2], y[::2])
    assert_array_equal(model.predict(X[1::2]), exact.predict(features[1::2]))


def test_close_columns_beside_a_distant_one():
    gallery, queries = scattered(0, 1e9, 1)
    queries[:, :2] += 1e7
    [found] = neighbors.nearest(gallery, queries, [12], "columns", 1, CUTS)
    assert_array_equal(found[:, 0], plain_distances(queries, gallery, "columns").argmin(axis=1))


def test_of_followed_copies_the_first_wins_at_every_width(kernels):
    rng = np.random.default_rng(0)
    rows = np.tile(rng.integers(0, 3, (37, 41)), (2, 1)).astype(float)
    queries, widths = rng.integers(0, 3, (5, 41)).astype(float), [3, 4, 12, 31, 41]
    expected = [cdist(queries[:, :w], rows[:, :w], "sqeuclidean").argmin(axis=1) for w in widths]
    with kernels(neighbors, "_follow", _FEW_PAIRS=1, _COMPILED_FROM=0):
        assert_array_equal(neighbors.nearest(rows, queries, widths, "euclidean")[..., 0], expected)


@given(st.integers(0, 99))
def test_a_fit_breaks_the_ties_of_binary_images_as_a_sweep_does(seed):
    rows, queries = np.random.default_rng(seed).integers(2, size=(2, 70, 12)).astype(float)
    expected = cdist(queries, rows, "sqeuclidean").argmin(axis=1)
    model = s2d.NearestNeighbor()
    assert_array_equal(model.fit(rows, np.arange(70)).predict(queries), expected)
    assert_array_equal(model.predict_path(rows, np.arange(70), queries, [12])[0], expected)
