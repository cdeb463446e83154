"""Solid blocks and outlier images."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin

import subspace2d as s2d
from subspace2d.evaluation.axes import Axis
from subspace2d.evaluation.corruption import Corruption, read_damage


def grey_images(shape):
    images = np.full((10, *shape), 100, np.uint8)
    images[0, 0, 0], images[0, 0, 1] = 10, 200
    return images


@given(st.integers(1, 9), st.integers(1, 7), st.sampled_from([("black", 10), ("white", 200)]))
def test_a_solid_block_has_its_size_in_pixels(tall, wide, fill):
    damage = read_damage(f"block:1:size={tall}x{wide}:fill={fill[0]}")
    for image in damage.apply(grey_images((9, 7)), "train", np.random.default_rng(0))[1:]:
        rows, columns = np.nonzero(image != 100)
        assert (np.ptp(rows) + 1, np.ptp(columns) + 1, len(rows)) == (tall, wide, tall * wide)
        assert set(image[rows, columns]) == {fill[1]}


@pytest.mark.parametrize("shape", [(9, 7), (9, 7, 3)])
@pytest.mark.parametrize(("text", "number"), [("0.3", 3), ("number=12", 12), ("0", 0)])
def test_outliers_follow_the_untouched_images(shape, text, number):
    images, damage, rng = (
        grey_images(shape),
        read_damage(f"outliers:{text}"),
        np.random.default_rng(0),
    )
    damaged = damage.apply(images, "train", rng)
    assert damaged.shape == (10 + number, *shape) and damaged.dtype == images.dtype
    assert_array_equal(damaged[:10], images)
    assert all(set(image.ravel()) == {10, 200} for image in damaged[10:])
    assert damage.apply(images, "test", rng) is images


def test_outliers_are_in_every_fit_and_in_no_test(make_images):
    X, y = make_images(each=6)
    fits = []

    class Watched(TransformerMixin, BaseEstimator):
        def fit(self, X, y):
            is_outlier = [len(np.unique(image)) == 2 for image in X]
            fits.append(y[is_outlier].tolist())
            return self

        def transform(self, X):
            return X.reshape(len(X), -1)

    options = {"cv": "first:4", "corrupt": "outliers:0.5", "select": True}
    result = s2d.compare(X, y, {"m": Watched()}, "nn", **options)
    assert fits == [[0, 0, 1, 1, 2, 2]] * 6
    assert result.predictions["m", "nn"][0].shape[1] == 6


def test_the_error_with_outliers_is_that_of_the_real_images(make_images):
    X = make_images()[0].astype(float)
    result = s2d.compare_reconstruction(X, methods="2dpca", n_components=2, corrupt="outliers:0.5")
    train = read_damage("outliers:0.5").apply(X, "train", np.random.default_rng([0]))
    model = s2d.make_method("2dpca").set_params(n_components=2).fit(train)
    errors = np.linalg.norm(model.inverse_transform(model.transform(X)) - X, axis=(1, 2))
    assert_allclose(result.errors["2dpca"], errors.mean())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("block:0.2:size=9x2", "9x2 does not fit images of 8x6"),
        ("block:0.2:size=0.5", "size in pixels"),
        ("block:0.2:size=2:area=0.1", "area or size, not both"),
        ("block:0.2:fill=red", "fill must be"),
        ("outliers:30", "number=30"),
        ("outliers:0.2:on=test", "A setting of outliers"),
    ],
)
def test_mistakes_are_named(make_images, text, message):
    with pytest.raises(ValueError, match=message):
        s2d.compare(*make_images(), corrupt=text)


def test_they_are_put_in_words_and_on_a_scale():
    block = Corruption.recorded("block:0.2:size=4:fill=white")
    assert " ".join(block.description) == (
        "20% of the training images have 4\u00d74 pixels hidden by a white block"
    )
    sizes = Axis("corrupt", ["none", "block:0.2:size=4", "block:0.2:size=6"])
    assert sizes.scale() == ([0, 4, 6], "Side in pixels (block)")
    outliers = Axis("corrupt", ["outliers:number=5", "outliers:number=9"])
    assert list(outliers.labels.values()) == ["5 outliers", "9 outliers"]
    assert outliers.scale()[0] == [5, 9]
