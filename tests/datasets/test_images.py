"""The one source of images, and their preprocessing."""

import io

import numpy as np
import pytest
from PIL import Image

from subspace2d.datasets.images import ImageSource
from subspace2d.datasets.preprocessing import Preprocessing, to_grey

PIXELS = np.random.default_rng(0).integers(256, size=(4, 8, 6, 3), dtype=np.uint8)


@pytest.mark.parametrize("color", [False, True])
@pytest.mark.parametrize("size", [None, (5, 7)])
def test_every_form_of_an_image_is_prepared_alike(color, size, tmp_path):
    picture, path = Image.fromarray(PIXELS[0]), tmp_path / "a.png"
    picture.save(path)
    expected = picture.convert("RGB" if color else "L")
    if size:
        expected = expected.resize(size[::-1], Image.Resampling.BICUBIC)
    content = path.read_bytes()
    source = ImageSource.of([path, str(path), content, io.BytesIO(content), picture, PIXELS[0]])
    for position in [*range(len(source))] * 2:
        prepared = source.read(position, Preprocessing(size=size, color=color))
        np.testing.assert_array_equal(prepared.pixels, expected)
        assert prepared.stored_shape[:2] == (8, 6)


@pytest.mark.parametrize("positions", [[1, 2], [0, 3]])
@pytest.mark.parametrize("form", [np.array, list])
def test_selected_images_keep_their_names(form, positions):
    part = ImageSource.of(form(PIXELS)).select(np.array(positions))
    np.testing.assert_array_equal(part.items, PIXELS[positions])
    assert part.name(1).startswith(f"Image {positions[1]} ")


def test_grey_is_pillows_before_its_rounding():
    expected = Image.fromarray(PIXELS[0]).convert("L")
    np.testing.assert_allclose(to_grey(PIXELS)[0], expected, atol=0.51)
