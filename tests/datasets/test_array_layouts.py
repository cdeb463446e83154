"""Layouts that are easily misread: each loads rightly, or its message says what to do."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.ndimage import gaussian_filter

matlab = pytest.mark.parametrize("kind", ["v5", "v7.3"])

SMOOTH = gaussian_filter(np.random.default_rng(0).normal(128, 200, (20, 16, 12, 3)), (0, 2, 2, 0))
COLOUR = SMOOTH.clip(0, 255).astype("u1")
GREY, LABELS = COLOUR[..., 0], np.arange(20) // 4


@pytest.mark.parametrize(
    ("kind", "axes"),
    [("npz", (0, 3, 1, 2)), ("npz", (0, 1, 2, 3)), ("v5", (0, 3, 2, 1)), ("v5", (0, 2, 1, 3))],
)
def test_flat_colour_in_planes_or_by_pixel(kind, axes, tmp_path, write_arrays, load):
    path = write_arrays(tmp_path, kind, data=COLOUR.transpose(axes).reshape(20, -1), labels=LABELS)
    data = load(path, warns="colour images", color=True, image_shape=(16, 12))
    assert_array_equal(data.images, COLOUR)


def test_cifars_shape_is_advised(tmp_path, write_arrays, load):
    path = write_arrays(tmp_path, "npz", data=np.zeros((20, 3072), "u1"), labels=LABELS)
    with pytest.raises(ValueError, match=r"give image_shape=\(32, 32\) .* for colour"):
        load(path, color=True)


BY_CLASS = GREY.reshape(5, 4, 16, 12)


@pytest.mark.parametrize(
    ("kind", "array"),
    [
        ("v5", BY_CLASS.T.reshape(192, 4, 5)),
        ("v5", BY_CLASS.transpose(2, 3, 1, 0)),
        ("npz", BY_CLASS.reshape(5, 4, 192)),
        ("npz", BY_CLASS),
    ],
)
def test_an_axis_of_shots_and_one_of_classes(kind, array, tmp_path, write_arrays, load):
    data = load(write_arrays(tmp_path, kind, x=array), "5 classes of 4", image_shape=(16, 12))
    assert_array_equal(data.images, GREY)
    assert_array_equal(data.labels, LABELS + (kind == "v5"))
    named = load(write_arrays(tmp_path, kind, x=array, y=np.arange(5) + 7), image_shape=(16, 12))
    assert_array_equal(named.labels, LABELS + 7)


def test_such_an_array_without_its_shape_asks_for_it(tmp_path, write_arrays, load):
    path = write_arrays(tmp_path, "v5", x=BY_CLASS.T.reshape(192, 4, 5))
    load(path, warns="pixels, shots and classes.*image_shape")


@given(st.integers(0, 99), st.sampled_from(["f4", "f8", "u2", "i2"]), st.integers(3, 20))
def test_resizing_keeps_an_arrays_range(tmp_path_factory, load, seed, dtype, side):
    images = 3 + np.random.default_rng(seed).integers(2, size=(4, 8, 6)).astype(dtype)
    np.save(path := tmp_path_factory.mktemp("set") / "a.npy", images)
    resized = load(path, size=(side, side)).images
    assert resized.min() >= 3 and resized.max() <= 4


def by_column(images):
    return images.transpose(0, 2, 1).reshape(len(images), -1)


@matlab
def test_a_cube_follows_the_habit_unless_told(tmp_path, make_images, write_arrays, load, kind):
    cube, labels = make_images(shape=(12, 12))
    path = write_arrays(tmp_path, kind, x=cube, y=labels)
    data = load(path, warns="samples last, as is usual in MATLAB.*--sample-axis 0")
    assert_array_equal(data.images, np.moveaxis(cube, -1, 0))
    assert_array_equal(load(path, sample_axis=0).images, cube)


def test_an_unusual_sample_axis_is_announced(tmp_path, small, write_arrays, load):
    path = write_arrays(tmp_path, "npz", x=np.moveaxis(small.images, 0, -1), y=small.codes)
    assert_array_equal(load(path, warns="samples last").images, small.images)
    path = write_arrays(tmp_path, "v5", x=small.images, y=small.codes)
    assert_array_equal(load(path, warns="samples first").images, small.images)


@matlab
def test_flat_squares_are_column_major(tmp_path, make_images, write_arrays, load, kind):
    images, labels = make_images(shape=(5, 5))
    path = write_arrays(tmp_path, kind, fea=by_column(images), gnd=labels)
    assert_array_equal(load(path, warns="12 images of 5x5.*column by column").images, images)
    assert_array_equal(load(path, image_shape=(5, 5), transpose=True).images, images.mT)


def test_other_flat_images_need_a_shape(tmp_path, write_arrays, load):
    images = gaussian_filter(np.random.default_rng(0).random((12, 30, 20)), (0, 2, 2))
    path = write_arrays(tmp_path, "v5", X=by_column(images), Y=np.arange(12) // 4)
    with pytest.raises(ValueError, match=r"--image-shape 30x20.*smoothest first: 30x20.*25x24"):
        load(path)
    with pytest.raises(ValueError, match="30x21 images do not fit"):
        load(path, image_shape=(30, 21))
    assert_array_equal(load(path, image_shape=(30, 20)).images, images)
    load(path, image_shape=(20, 30), warns="looks scrambled")


def test_two_flat_readings_are_a_question(tmp_path, load):
    np.save(path := tmp_path / "a.npy", np.ones((16, 25)))
    with pytest.raises(ValueError, match="leaves the images' shape open"):
        load(path)
    assert load(path, image_shape=(4, 4)).images.shape == (25, 4, 4)
    assert load(path, image_shape=(16, 25)).images.shape == (1, 16, 25)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 1, 2), (1, 2, 3, 0)])
def test_colour_stacks(tmp_path, load, order):
    colour = np.random.default_rng(0).integers(0, 256, (12, 8, 6, 3), np.uint8)
    np.save(tmp_path / "a.npy", colour.transpose(order))
    assert_array_equal(load(tmp_path / "a.npy", color=True).images, colour)


def smooth(*shape):
    return gaussian_filter(np.random.default_rng(0).random(shape), (0, 1, 1))


@pytest.mark.parametrize(
    "images", [smooth(900, 12, 10), np.random.default_rng(0).random((900, 12, 10))]
)
def test_a_square_size_alone_decides_nothing(tmp_path, write_arrays, load, images):
    path = write_arrays(tmp_path, "v5", X=by_column(images).T)
    with pytest.raises(ValueError, match=r"30x30.*120 images in rows.*12x10.*900 images in col"):
        load(path)
    assert_array_equal(load(path, image_shape=(12, 10)).images, images)


def test_pixels_can_speak_for_a_square_or_against_it(tmp_path, write_arrays, load):
    path = write_arrays(tmp_path, "v5", X=by_column(images := smooth(120, 30, 30)))
    assert_array_equal(load(path, warns="120 images of 30x30.*not as 900 images").images, images)
    path = write_arrays(tmp_path, "v5", X=by_column(smooth(12, 36, 25)), y=np.arange(12) // 4)
    with pytest.raises(ValueError, match="--image-shape 36x25"):
        load(path)
    np.save(tmp_path / "a.npy", smooth(900, 12, 10).reshape(900, -1).T)
    with pytest.raises(ValueError, match="--image-shape 12x10"):
        load(tmp_path / "a.npy")


def test_many_squares_in_a_mat_file_are_not_a_few_strips(tmp_path, write_arrays, load):
    images = smooth(20, 6, 6)
    data = load(write_arrays(tmp_path, "v5", x=images), warns="samples first.*--sample-axis 2")
    assert_array_equal(data.images, images)


def test_a_grid_with_equal_sides_is_announced(tmp_path, write_arrays, load):
    path = write_arrays(tmp_path, "npz", x=BY_CLASS[:4], y=np.arange(4))
    data = load(path, warns="4 classes of 4.*other way round", image_shape=(16, 12))
    assert_array_equal(data.images, GREY[:16])
