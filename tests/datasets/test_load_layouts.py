"""Layouts that are easily misread: each loads rightly, or its message says what to do."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter

SMOOTH = gaussian_filter(np.random.default_rng(0).normal(128, 200, (20, 16, 12, 3)), (0, 2, 2, 0))
COLOUR = SMOOTH.clip(0, 255).astype("u1")
GREY, LABELS = COLOUR[..., 0], np.arange(20) // 4


@pytest.mark.parametrize(
    ("mask", "exclude"),
    [
        ("maps/{}.png", "maps"),
        ("{}_mask.png", "*mask*"),
        ("mask{}.png", "*mask*"),
        ("{}.bmp", "*.bmp"),
        ("../masks/{}.png", "masks"),
    ],
)
def test_masks_are_announced_with_the_exclude_that_settles_it(mask, exclude, folder, small, load):
    for file in list(folder.glob("*/*.png")):
        (path := file.parent / mask.format(file.stem)).parent.mkdir(exist_ok=True)
        Image.new("1", (6, 8)).save(path)
    load(folder, warns=f"masks.*'{re.escape(exclude)}'")
    assert_array_equal(load(folder, exclude=exclude).images, small.images)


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


@pytest.mark.parametrize("form", ["{} {} {}", "{2},{0},{1}", "{};{}", "{0:.1},{0},{1},{2}"])
@pytest.mark.parametrize("options", [{}, {"labels": "3"}])
def test_a_list_of_pairs_is_no_data_set(form, options, folder, load):
    rows = [("a/0.png", "a/1.png", 1), ("a/2.png", "b/4.png", 0), ("c/8.png", "c/9.png", 1)]
    (folder / "pairs.txt").write_text("\n".join(form.format(*row) for row in rows))
    with pytest.raises(ValueError, match="list of pairs"):
        load(folder / "pairs.txt", **options)


@pytest.mark.parametrize("labels", [np.arange(1, 21), 101 + 7 * np.arange(20), np.arange(20) % 19])
@pytest.mark.parametrize("step", [1, -1])
def test_one_image_a_class_is_not_passed_over_for_a_pixel_that_recurs(labels, step, tmp_path, load):
    pixels = GREY.reshape(20, -1).copy()
    pixels[:, -2:] = np.arange(20)[:, None] % 2
    np.savetxt(tmp_path / "a.csv", np.column_stack([labels, pixels])[:, ::step], "%d", ",")
    with pytest.raises(ValueError, match="first column or the last"):
        load(tmp_path / "a.csv", image_shape=(16, 12))


@given(st.integers(0, 99), st.sampled_from(["f4", "f8", "u2", "i2"]), st.integers(3, 20))
def test_resizing_keeps_an_arrays_range(tmp_path_factory, load, seed, dtype, side):
    images = 3 + np.random.default_rng(seed).integers(2, size=(4, 8, 6)).astype(dtype)
    np.save(path := tmp_path_factory.mktemp("set") / "a.npy", images)
    resized = load(path, size=(side, side)).images
    assert resized.min() >= 3 and resized.max() <= 4


def test_a_column_of_file_names_is_no_second_image(folder, load):
    (folder / "a.csv").write_text("path,name,label\na/0.png,0.png,0\nb/4.png,4.png,1\n")
    assert load(folder / "a.csv").labels.tolist() == ["0", "1"]
