"""The chunked, threaded and merged moments, against the plain sums."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from subspace2d.core import raw_sums, stacks
from subspace2d.core.moments import Remainders, merge, moments


def plain_within(images, codes):
    rest = [x for c in set(codes) for x in images[codes == c] - images[codes == c].mean(axis=0)]
    return {"right": sum(x.T @ x for x in rest), "left": sum(x @ x.T for x in rest)}


@given(
    st.integers(3, 300),
    st.integers(1, 40),
    st.integers(1, 40),
    st.sampled_from(["uint8", "uint16", "int64", "float32", "float64"]),
    st.booleans(),
)
def test_moments_are_the_plain_sums(n, height, width, dtype, labelled):
    rng = np.random.default_rng(n)
    images = rng.integers(0, 256, (n, height, width)).astype(dtype)
    codes = rng.permutation(np.arange(n) % 3) if labelled else np.zeros(n, int)
    found = moments(images, codes if labelled else None)
    assert_allclose(found.mean, images.mean(axis=0, dtype=float), rtol=1e-12)
    for side, expected in plain_within(images.astype(float), codes).items():
        assert_allclose(found.within[side], expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(112, 92), (1, 1024), (1025, 2), (3, 3)])
def test_float32_products_of_8_bit_images_are_exact_at_the_extremes(shape):
    images = np.zeros((400, *shape), np.uint8)
    images[::2, ..., ::2] = 254
    found = moments(images)
    for side, expected in plain_within(images.astype(float), np.zeros(400, int)).items():
        assert_allclose(found.within[side], expected, rtol=1e-14, atol=1e-7)


def test_a_large_offset_costs_no_digits():
    images = np.random.default_rng(0).normal(size=(200, 6, 5))
    assert_allclose(moments(images + 1e6).within["right"], moments(images).within["right"], 0, 1e-6)


@given(st.integers(1, 29))
def test_merged_batches_equal_the_whole(cut):
    images = np.random.default_rng(0).normal(5, 1, (30, 4, 3))
    merged, whole = merge(moments(images[:cut]), moments(images[cut:])), moments(images)
    assert_allclose(merged.mean, whole.mean)
    assert_allclose(merged.within["left"], whole.within["left"])


def test_threads_change_no_bit(monkeypatch):
    monkeypatch.setattr(stacks, "_SLAB_PIXELS", 200)
    images, codes = np.random.default_rng(0).normal(size=(100, 6, 5)), np.arange(100) // 7
    one, three = (moments(images, codes, n_jobs=n) for n in (1, 3))
    assert_array_equal(one.within["right"], three.within["right"])
    assert_allclose(one.within["right"], plain_within(images, codes)["right"])


@given(st.integers(1, 59))
def test_the_whole_less_a_part_is_the_rest_bit_for_bit(cut):
    images = np.random.default_rng(cut).integers(0, 256, (60, 7, 5), dtype=np.uint8)
    parts = np.split(np.arange(len(images)), [cut])[: 1 + cut % 2]  # One part, or two folds.
    found, rest = Remainders(images, parts).without(0, ("left", "right")), moments(images[cut:])
    assert_array_equal(found.means, rest.means)
    for side, scatter in rest.within.items():
        assert_array_equal(found.within[side], scatter)


@pytest.mark.parametrize("parts", ["folds", "repeated folds", "overlapping"])
def test_threads_and_copies_share_the_remainders(parts):
    rng = np.random.default_rng(0)
    images = rng.integers(0, 256, (60, 7, 5), dtype=np.uint8)
    folds = [np.array_split(rng.permutation(60), 7) for _ in range(2)]
    overlapping = [rng.permutation(60)[:20] for _ in range(5)]
    parts = {"folds": folds[0], "repeated folds": folds[0] + folds[1]}.get(parts, overlapping)
    remainders = Remainders(images, parts)
    remainders.without(0, ("left",))
    remainders = pickle.loads(pickle.dumps(remainders))
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda i: remainders.without(i, ("left",)), range(len(parts))))
    for part, measured in zip(parts, found, strict=True):
        rest = moments(np.delete(images, part, axis=0))
        assert_array_equal(measured.within["left"], rest.within["left"])
        assert_array_equal(measured.means, rest.means)


@settings(max_examples=4)
@pytest.mark.parametrize(("dtype", "n_classes"), [("float64", 1), ("float64", 3), ("uint8", 3)])
@given(height=st.integers(24, 35), width=st.integers(24, 35))
def test_the_kernel_gives_the_plain_sums(height, width, dtype, n_classes, kernels):
    rng = np.random.default_rng([height, width])
    images = (rng.uniform(0, 256, (7, height, width)) + 1e4 * (dtype == "float64")).astype(dtype)
    codes = np.minimum([2, 0, 2, 2, 1, 0, 2], n_classes - 1)
    with kernels(raw_sums, "_add_products", _COMPILED_FROM=0, _ROW_BYTES=600):
        found = moments(images, codes if n_classes > 1 else None)
    assert_allclose(found.means, [images[codes == c].mean(axis=0) for c in range(n_classes)])
    for side, expected in plain_within(images.astype(float), codes).items():
        assert_allclose(found.within[side], expected, atol=1e-6)


def test_the_kernel_is_exact_at_the_extremes_and_finds_bad_pixels(monkeypatch):
    images, codes = np.zeros((600, 192, 24), np.uint8), np.arange(600) % 3 // 2
    images[::2, ..., ::2] = 255
    expected = moments(images, codes)
    monkeypatch.setattr(raw_sums, "_COMPILED_FROM", 0)
    found = moments(images, codes)
    assert_array_equal(found.means, expected.means)
    for side, scatter in expected.within.items():
        assert_array_equal(found.within[side], scatter)
    images = images[:20] / 7
    images[13, -1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        moments(images)


@pytest.mark.parametrize("odd", [7, 0.5, -1, 256])
def test_8_bit_pixels_held_as_floats_take_the_exact_path_unless_one_is_not(odd, monkeypatch):
    monkeypatch.setattr("subspace2d.core.moments._MANY_PIXELS", 0)
    monkeypatch.setattr(stacks, "_SLAB_PIXELS", 300)
    images, codes = np.random.default_rng(0).integers(0, 256, (60, 6, 5)) * 1.0, np.arange(60) % 4
    images[-1, -1, -1] = odd
    within = moments(images, codes).within["right"]
    assert_allclose(within, plain_within(images, codes)["right"], rtol=1e-9)
    if odd == 7:
        assert_array_equal(within, moments(images.astype(np.uint8), codes).within["right"])


@pytest.mark.parametrize("shape", [(2, 600), (600, 2), (7, 40)])
def test_elongated_8_bit_images_are_exact_on_both_sides(shape):
    images, codes = np.zeros((1200, *shape), np.uint8), np.arange(1200) % 3
    images[::2, ..., ::2] = 254
    measured = moments(images, codes)
    for side, flip in (("right", (0, 1, 2)), ("left", (0, 2, 1))):
        rest = (images - measured.means[codes]).transpose(flip)
        rows = rest.reshape(-1, rest.shape[2])
        assert_allclose(measured.within[side], rows.T @ rows, rtol=1e-14, atol=1e-7)
