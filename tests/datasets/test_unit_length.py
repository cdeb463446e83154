"""The data option ``unit_length``, from the readers to damage, reports and recognisers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

import subspace2d as s2d
from subspace2d.datasets.preprocessing import Preprocessing


def lengths(images):
    return np.linalg.norm(images.reshape(len(images), -1), axis=1)


@pytest.fixture
def stored(make_images, tmp_path):
    """A file of images in four classes."""
    images, labels = make_images(classes=4, each=6, shape=(12, 10))
    np.savez(tmp_path / "set.npz", images=images, labels=labels)
    return tmp_path / "set.npz"


@given(
    seed=st.integers(0, 999),
    power=st.integers(-300, 300),
    shape=st.sampled_from([(4, 3), (4, 3, 3), (2, 3, 4, 2)]),
)
def test_any_gain_gives_the_same_image(seed, power, shape):
    image = np.random.default_rng(seed).normal(size=shape)
    prepare = Preprocessing(unit_length=True, tensor=True).prepare
    np.testing.assert_allclose(prepare(image * 10.0**power), image / np.linalg.norm(image))
    assert not prepare(0 * image).any()


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("options", [{}, {"size": (6, 5), "equalize": True, "color": True}])
def test_it_comes_last_for_arrays_and_pictures(options, lazy, make_images, tmp_path):
    images = make_images(classes=2, each=2, shape=(12, 10))[0]
    np.save(tmp_path / "stack.npy", images)
    pictures = [tmp_path / f"{number}.png" for number in range(len(images))]
    for image, path in zip(images, pictures, strict=True):
        Image.fromarray(image).save(path)
    for source in (tmp_path / "stack.npy", pictures):
        plain = s2d.load_dataset(source, **options).images.astype(float)
        data = s2d.load_dataset(source, unit_length=True, lazy=lazy, **options)
        np.testing.assert_allclose(data.images[:].T, plain.T / lengths(plain))
        again = s2d.load_dataset(source, **data.preprocessing)
        np.testing.assert_array_equal(again.images, data.images[:])
    with pytest.raises(ValueError, match="unit_length must be true or false"):
        s2d.load_dataset(pictures, unit_length="false")


def test_damage_is_no_brighter_than_its_image_and_keeps_the_length(make_images, tmp_path):
    images = make_images(classes=2, each=3, shape=(12, 10))[0]
    images[0] = 0
    images[0, 0, 0] = 1  # Scaled, this pixel is ten times as bright as any other.
    np.save(tmp_path / "stack.npy", images)
    data = s2d.load_dataset(tmp_path / "stack.npy", unit_length=True)
    corrupt = "block:1:size=2:fill=white:on=test"
    result = s2d.compare_reconstruction(data, methods="2dpca", n_components=2, corrupt=corrupt)
    clean, damaged = result.examples["original"], result.examples["damaged"]
    np.testing.assert_allclose(lengths(damaged), 1, rtol=1e-6)
    assert (damaged != clean).any(axis=(1, 2)).all()
    assert (damaged.max(axis=(1, 2)) <= clean.max(axis=(1, 2))).all()
    shown = s2d.plot(result, "examples", ax=Figure().subplots()).images[: len(clean)]
    assert [picture.get_array().max() for picture in shown] == pytest.approx([1] * len(clean))


def test_a_study_says_what_was_done_and_reuses_no_other_images_results(stored, cli, tmp_path):
    def paragraph(first, second):
        (tmp_path / "study.toml").write_text(
            'classifiers = ["nn"]\ncomponents = 2\ncv = 2\n[methods.2dpca]\n'
            f'[datasets.A]\nsource = "set.npz"\n{first}\n'
            f'[datasets.B]\nsource = "set.npz"\n{second}\n'
        )
        done = cli("run", tmp_path / "study.toml", "--out", tmp_path / "out")
        return (tmp_path / "out/text/protocol.md").read_text("utf-8"), done.out + done.err

    assert "Each image" not in paragraph("", "")[0]
    text, printed = paragraph("unit_length = true", "unit_length = true\nequalize = true")
    assert "Each image of A is scaled to unit length." in text
    assert "Each image of B is histogram-equalised and then scaled to unit length." in text
    assert "reused 0 of 4" in printed.lower()
    assert "Each image is histogram-equalised." in paragraph(*["equalize = true"] * 2)[0]


@pytest.mark.filterwarnings("ignore:There are too few people")
@pytest.mark.parametrize("equalize", [False, True])
def test_a_recogniser_scales_its_probes(equalize, stored, cli, tmp_path):
    flags = ["--unit-length", *(["--equalize"] if equalize else [])]
    cli("train", stored, "--out", tmp_path / "model.s2d", *flags)
    model = s2d.load(tmp_path / "model.s2d")
    assert model.preprocessing_["unit_length"]
    prepared = s2d.load_dataset(stored, **model.preprocessing_)
    expected = model.embed(prepared.images)
    np.testing.assert_allclose(model.embed(s2d.load_dataset(stored).images), expected, atol=1e-6)
    unscaled = s2d.Recognizer().fit(s2d.load_dataset(stored, equalize=equalize))
    with pytest.raises(ValueError, match="without --unit-length"):
        unscaled.identify(prepared)
