"""The filter cascade against a plain version of its equations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import correlate

import subspace2d as s2d
from subspace2d.solvers import cascade, sign_codes


@pytest.fixture(scope="module")
def images():
    return np.random.default_rng(0).integers(0, 256, (5, 13, 10), dtype=np.uint8)


def plain_counts(image, filters, grid, mode):
    rows, columns = np.indices(image.shape)
    blocks = rows * grid[0] // image.shape[0] * grid[1] + columns * grid[1] // image.shape[1]
    counts = []
    for first in filters[0]:
        response = correlate(image / image.max(), first, mode=mode)
        bits = [correlate(response, second, mode=mode) > 1e-5 for second in filters[1]]
        codes = sum(2**place * bit for place, bit in enumerate(bits))
        for block in range(grid[0] * grid[1]):
            counts.append(np.bincount(codes[blocks == block], minlength=2 ** len(bits)))
    return np.concatenate(counts)


@pytest.mark.parametrize(
    ("criterion", "mode", "power", "width"),
    [("variance", "nearest", 2, 8 * 16 * 256), ("l1", "constant", 1, 4 * 16 * 16)],
)
def test_features_are_the_plain_histograms(images, criterion, mode, power, width):
    model = s2d.FilterCascade(criterion=criterion).fit(images)
    features = model.transform(images)
    assert features.shape == (5, width) == (5, len(model.get_feature_names_out()))
    expected = [plain_counts(image, model.filters_, model.grid_, mode) for image in images]
    np.testing.assert_allclose(features**power, expected, atol=1e-4)


@pytest.mark.parametrize("criterion", ["variance", "l1", "pca"])
@pytest.mark.parametrize(
    ("shape", "grid"), [((8, 8), (4, 4)), ((48, 42), (6, 7)), ((112, 30), (7, 5))]
)
def test_the_blocks_follow_the_size_of_the_images(criterion, shape, grid):
    images = np.random.default_rng(0).random((1, *shape))
    assert s2d.FilterCascade(1, criterion=criterion).fit(images).grid_ == grid


def test_variance_filters_are_the_strongest_products_of_2dpca_vectors(images):
    padded = np.pad(images.astype(float), ((0, 0), (1, 1), (1, 1)), "edge")
    patches = np.array([p[i : i + 3, j : j + 3] for p in padded for i, j in np.ndindex(13, 10)])
    patches -= patches.mean(axis=(1, 2), keepdims=True)
    right = np.linalg.eigh(sum(patch.T @ patch for patch in patches))[1]
    left = np.linalg.eigh(sum(patch @ patch.T for patch in patches))[1]
    products = [np.outer(v, u) for v in left.T for u in right.T]
    products.sort(key=lambda product: -np.square((patches * product).sum(axis=(1, 2))).sum())
    for found, product in zip(cascade.variance_filters(images, 4, 3), products, strict=False):
        expected = product - product.mean()
        np.testing.assert_allclose(found * np.sign(np.vdot(found, expected)), expected, atol=1e-9)


def test_l1_filters_are_orthonormal_and_of_rank_one(images):
    for stage in s2d.FilterCascade(criterion="l1").fit(images).filters_:
        assert np.linalg.matrix_rank(stage, tol=1e-9).tolist() == [1] * 4
        np.testing.assert_allclose(np.einsum("aij,bij->ab", stage, stage), np.eye(4), atol=1e-9)


@given(st.integers(1, 20), st.integers(1, 20), st.integers(-20, 20), st.integers(0, 99))
def test_counts_fill_the_image_and_ignore_gain(height, width, exponent, seed):
    images = np.random.default_rng(seed).normal(size=(2, height, width))
    model = s2d.FilterCascade(3, grid=(3, 2)).fit(images)
    features = model.transform(images)
    np.testing.assert_allclose(np.square(features).reshape(6, -1).sum(axis=1), height * width, 1e-5)
    np.testing.assert_array_equal(model.transform(images * 2.0**exponent), features)


def test_threads_and_batches_change_nothing():
    images = np.random.default_rng(1).normal(size=(70, 9, 8))
    model = s2d.FilterCascade(4).fit(images)
    alone = np.concatenate([model.transform(image[None]) for image in images])
    np.testing.assert_array_equal(model.set_params(n_jobs=2).transform(images), alone)


@pytest.mark.parametrize(("criterion", "padding"), [("variance", "edge"), ("l1", "constant")])
def test_the_kernel_counts_exactly_as_numpy_does(criterion, padding, monkeypatch):
    images = np.random.default_rng(2).integers(0, 256, (32, 41, 30), dtype=np.uint8)
    images[:8, 10:] = 200
    filters = s2d.FilterCascade(criterion=criterion).fit(images[8:10]).filters_
    compiled = sign_codes.histograms(images, filters, (4, 4), padding)
    monkeypatch.setattr(sign_codes, "count_many", sign_codes.count_few)
    np.testing.assert_array_equal(compiled, sign_codes.histograms(images, filters, (4, 4), padding))


@given(st.integers(0, 999), st.sampled_from([3, 5, 15]), st.integers(0, 17), st.integers(0, 17))
def test_filters_are_separated_even_if_nearly_constant(seed, size, flat_v, flat_u):
    noise = np.random.default_rng(seed).normal(size=(2, 2, 3, size))
    v, u = (1 + part * 10.0**-flat for part, flat in zip(noise, (flat_v, flat_u), strict=True))
    filters = v[..., None] * u[..., None, :] / size
    filters[0] -= filters[0].mean(axis=(1, 2), keepdims=True)
    u, v, constant = np.moveaxis(sign_codes.separate(filters), 2, 0)
    rebuilt = v[..., None] * u[..., None, :] - constant[..., None]
    np.testing.assert_allclose(rebuilt, filters, atol=1e-6)


def test_filters_that_do_not_separate_are_refused():
    with pytest.raises(ValueError, match="must be a product"):
        sign_codes.separate(np.random.default_rng(0).normal(size=(2, 1, 5, 5)))


def test_a_large_flat_image_overflows_no_count(images):
    model = s2d.FilterCascade(2, grid=(1, 1))
    model.fit(np.resize(images, (1, 300, 300)))
    counts = np.square(model.transform(np.full((1, 300, 300), 7)))
    np.testing.assert_allclose(counts, [[90_000, 0, 0, 0] * 2])


def test_spreading_adds_a_share_of_each_neighbouring_block():
    counts = np.zeros((1, 1, 6, 1))
    counts[0, 0, 0] = 16
    assert sign_codes.spread_counts(counts, (2, 3), 0.25).ravel().tolist() == [16, 4, 0, 4, 1, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 9}, "to 8"),
        ({"n_components": 6, "criterion": "l1"}, "to 5"),
        ({"patch_size": 4}, "odd"),
        ({"grid": (0, 4)}, "grid"),
        ({"criterion": "l2"}, "criterion"),
    ],
)
def test_bad_settings_are_named(images, settings, message):
    with pytest.raises(ValueError, match=message):
        s2d.FilterCascade(**settings).fit(images)
