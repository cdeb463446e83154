"""Reordering and reshaping."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold

import subspace2d as s2d
from subspace2d.evaluation import pixel_orders


@pytest.fixture(scope="module")
def noisy(make_images):
    return make_images(classes=4, each=10, shape=(7, 6), noise=90)


def test_the_seven_variants():
    images = np.arange(24).reshape(2, 4, 3)
    first, *shuffles = [pixel_orders.reordered(images, v, 0) for v in range(7)][4:]
    expected = [images, np.rot90(images, 2, (1, 2)), images[:, ::-1], images[:, :, ::-1]]
    np.testing.assert_array_equal(
        [pixel_orders.reordered(images, v, 0) for v in range(4)], expected
    )
    np.testing.assert_array_equal(first, images[:, [2, 3, 0, 1]])
    assert not np.array_equal(*shuffles)
    for one, other in shuffles:
        assert sorted(one.flat) == list(range(12)) and np.all(other == one + 12)


@given(
    st.integers(1, 5), st.integers(1, 5), st.integers(1, 25), st.sampled_from(pixel_orders.FILLS)
)
def test_reshaping_goes_column_by_column(h, w, height, fill):
    images, height = np.random.default_rng(0).random((2, h, w)), min(height, h * w)
    places = []
    for image, new in zip(images, pixel_orders.reshaped(images, height, fill, 0), strict=True):
        pixels, written = image.ravel("F"), new.ravel("F")
        assert new.shape == (height, int(np.ceil(h * w / height)))
        np.testing.assert_array_equal(written[: h * w], pixels)
        blanks = written[h * w :]
        if fill == "mean":
            np.testing.assert_allclose(blanks, image.mean())
        elif fill == "nearest" and len(blanks):
            np.testing.assert_array_equal(blanks, new[-len(blanks) :, -2])
        else:
            places.append([list(pixels).index(blank) for blank in blanks])
    assert places[:1] == places[1:]


def test_colour_is_moved_as_a_whole_pixel():
    images = np.random.default_rng(0).random((2, 4, 5, 3))
    for move in (
        lambda x: pixel_orders.reshaped(x, 3, "mean", 0),
        lambda x: pixel_orders.reordered(x, 5, 0),
    ):
        np.testing.assert_allclose(move(images)[..., 1], move(images[..., 1]))


@pytest.mark.parametrize("classifier", ["nn", "svm", "crc"])
def test_shares_from_one_fit_match_a_fit_for_each(noisy, classifier):
    shares, (images, labels) = [0.8, 0.1, 0.5, 0.52, 0.999], noisy
    methods = ["pca", "2dpca", "a2dpca", "2d2pca", "db2dpca", "db2dpca:center=false"]
    result = s2d.compare(images, labels, methods, [classifier], n_components=shares, cv=2)
    train, test = result.splits[0]
    judge = {"nn": s2d.NearestNeighbor(), "svm": s2d.LinearSVM(), "crc": s2d.CRC()}[classifier]
    for method in methods:
        for column, share in enumerate(shares):
            rows = s2d.make_method(method, n_components=share).fit(images[train]).transform(images)
            expected = judge.fit(rows[train], labels[train]).predict(rows[test])
            assert result.n_features[method][0, column] == rows.shape[1]
            assert list(result.predictions[method, classifier][0][column]) == list(expected)


def test_reordering_matches_plain_comparisons_on_the_same_splits(noisy):
    study = s2d.compare_reordered(*noisy, n_components=[1, 2], cv=KFold(3, shuffle=True))
    images = pixel_orders.reordered(noisy[0], 6, 0)
    plain = s2d.compare(images, noisy[1], n_components=[1, 2], cv=study[0].splits)
    assert list(study) == list(range(7)) and list(study[6].scores) == list(study[0].scores)
    assert study[6].settings["cv"].startswith("KFold")
    for key, scores in study[0].scores.items():
        np.testing.assert_array_equal(study[6].scores[key], plain.scores[key])
        for variant in range(1, 5):  # These only permute whole rows and columns.
            np.testing.assert_array_equal(study[variant].scores[key], scores)


def test_reshaping_matches_plain_comparisons(noisy):
    calls = []
    options = {"n_components": [0.5, 0.8], "cv": "3x1", "random_state": 4}
    study = s2d.compare_reshaped(
        *noisy, heights=[5, 1, 6], fill="mean", progress=lambda *a: calls.append(a), **options
    )
    assert len(study) == 9 and calls == sorted(calls) and calls[-1] == (900, 900)
    for variant, height in [(0, 5), (2, 5), (1, 6)]:
        images = pixel_orders.reshaped(
            pixel_orders.shuffled(noisy[0], variant, 4), height, "mean", 4
        )
        plain = s2d.compare(images, noisy[1], classifiers=["crc"], **options)
        assert study[variant, height].records() == plain.records()
    row = study[0, 1].scores
    np.testing.assert_array_equal(row["2dpca", "crc"], row["pca", "crc"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"heights": [43]}, "height"),
        ({"heights": []}, "at least one"),
        ({"fill": "zero"}, "fill"),
        ({"heights": [6, 1], "n_components": 2}, "too many"),
    ],
)
def test_bad_settings_are_refused_before_any_work(noisy, options, message):
    with pytest.raises(ValueError, match=message):
        s2d.compare_reshaped(*noisy, progress=pytest.fail, **options)
