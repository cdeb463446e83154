"""Saving and loading: every estimator, the files of earlier releases, and damage."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import array_api_strict
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

import subspace2d as s2d
from subspace2d.persistence.tree import TreeReader

STORED = Path(__file__).parent / "model_files"
CLASSIFIERS = ["CRC", "LinearSVM", "NearestNeighbor", "RandomSubspace2D", "Recognizer"]
BY_NAME = ["src", "lrc", "svm-rbf"]
pytestmark = [
    pytest.mark.filterwarnings("ignore:There are too few people"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]


def answers(model, images):
    if isinstance(model, s2d.Recognizer):
        return np.array([[score for _, score in r.candidates] for r in model.identify(images)])
    return model.transform(images) if hasattr(model, "transform") else model.predict(images)


def for_method(model, images):
    colour = getattr(model, "input_kind", None) == "color" or getattr(model, "color", False)
    return np.stack([images, images[:, ::-1], images[:, :, ::-1]], axis=-1) if colour else images


def through_a_file(model, folder):
    s2d.save(model, folder / "model.s2d")
    return s2d.load(folder / "model.s2d")


@pytest.fixture(scope="module")
def saved(make_images, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.s2d"
    s2d.save(s2d.Recognizer(n_components=3).fit(*make_images()), path)
    return path


def with_header(source, target, change, member="model.json"):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        header = json.loads(old.read(member))
        change(header)
        for name in old.namelist():
            new.writestr(name, json.dumps(header) if name == member else old.read(name))
    return target


@pytest.mark.filterwarnings("ignore:The area loss")
@pytest.mark.parametrize("name", s2d.list_methods() + CLASSIFIERS + BY_NAME)
def test_every_estimator_comes_back_the_same(name, make_images, tmp_path):
    count = {} if name in BY_NAME else {"n_components": 2}
    model = getattr(s2d, name)() if name in CLASSIFIERS else s2d.make_method(name, **count)
    assert repr(through_a_file(model, tmp_path)) == repr(model)
    images, labels = make_images(shape=(8, 12))
    images = for_method(model, images)
    loaded = through_a_file(model.fit(images, np.array(["007", "7", "李"])[labels]), tmp_path)
    assert type(loaded) is type(model)
    assert vars(loaded).keys() == vars(model).keys()
    np.testing.assert_array_equal(answers(loaded, images[::-1]), answers(model, images[::-1]))


def test_a_loaded_model_goes_on_learning(make_images, tmp_path):
    images, labels = make_images()
    half = through_a_file(s2d.LDA2D(2).partial_fit(images[::2], labels[::2]), tmp_path)
    whole = s2d.LDA2D(2).fit(images, labels)
    half.partial_fit(images[1::2], labels[1::2])
    np.testing.assert_allclose(half.transform(images), whole.transform(images), atol=1e-6)


@pytest.mark.parametrize(
    "names",
    [
        np.array(["007", "7", "Дарья"], dtype=object),
        np.array([123456789012345678, 123456789012345679, -1]),
        np.array([2**64 - 1, 2**64 - 2, 0], dtype=np.uint64),
    ],
)
def test_labels_are_unchanged(names, make_images, tmp_path):
    images, labels = make_images()
    loaded = through_a_file(s2d.Recognizer(n_components=4).fit(images, names[labels]), tmp_path)
    assert loaded.predict(images).tolist() == names[labels].tolist()


def test_column_names_output_and_odd_parameters_are_kept(make_images, tmp_path):
    table = pd.DataFrame(make_images()[0].reshape(12, -1)).add_prefix("p")
    model = s2d.PCA2D(np.int64(2), image_shape=(8, 6)).set_output(transform="pandas").fit(table)
    pd.testing.assert_frame_equal(
        through_a_file(model, tmp_path).transform(table), model.transform(table)
    )
    odd = s2d.Recognizer(s2d.make_method("g2dpca:p=inf"), random_state=np.random.RandomState(3))
    loaded = through_a_file(odd, tmp_path)
    assert (loaded.method.p, loaded.random_state.rand()) == (np.inf, odd.random_state.rand())


def test_arrays_of_another_library_come_back_as_numpy(make_images, tmp_path):
    images = make_images()[0].astype(float)
    with config_context(array_api_dispatch=True):
        model = s2d.PCA2D(2).fit(array_api_strict.asarray(images))
    expected = s2d.PCA2D(2).fit_transform(images)
    np.testing.assert_allclose(through_a_file(model, tmp_path).transform(images), expected)


def test_a_new_process_gives_the_same_scores(make_images, tmp_path):
    images, labels = make_images(each=5)
    model = s2d.Recognizer().fit(images[1:], labels[1:])
    s2d.save(model, tmp_path / "m.s2d")
    np.save(tmp_path / "x.npy", images)
    code = (
        "import numpy, subspace2d as s2d;"
        "print([r.score for r in s2d.load('m.s2d').identify(numpy.load('x.npy'))])"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    with threadpool_limits(int(os.environ["OMP_NUM_THREADS"])):  # BLAS's threads move the last bit.
        assert json.loads(printed) == [result.score for result in model.identify(images)]


@pytest.mark.filterwarnings("ignore:The images of")
@pytest.mark.parametrize(
    "path", sorted(STORED.glob("*/*.s2d")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_files_of_earlier_releases_give_their_answers(path):
    model = s2d.load(path)
    with np.load(path.with_name("expected.npz")) as expected:
        images = for_method(model, expected["probes"])
        if (found := answers(model, images)).dtype.kind == "U":
            np.testing.assert_array_equal(found, expected[path.stem])
        else:
            np.testing.assert_allclose(found, expected[path.stem], atol=1e-4)
        if hasattr(model, "inverse_transform"):
            assert model.inverse_transform(expected[path.stem]).shape == images.shape
        if isinstance(model, s2d.Recognizer):
            assert model.enroll(images[-1:], "new").remove("p0").predict(images[-1:]) == ["new"]
            assert model.verify(images[1:2], images[1:2])[0].same


@pytest.mark.parametrize(
    ("stem", "name", "value"),
    [
        *((stem, "full_rank", True) for stem in ("G2DPCA", "SparseL1PCA2D", "ClassWeighted2D")),
        ("FilterCascade", "grid", (4, 4)),
        ("FlatPCA", "center", True),
        ("MDA", "regularization", 1e-6),
        ("SRC", "regularization", 0.01),
        ("TSA", "same_class", False),
    ],
)
def test_a_stored_method_takes_no_new_default(stem, name, value):
    assert s2d.load(STORED / "version-2" / f"{stem}.s2d").get_params()[name] == value


def test_a_recogniser_of_format_3_keeps_its_review_and_cohort():
    model = s2d.load(STORED / "version-3" / "Recognizer.s2d")
    assert [(image.row, image.label) for image in model.set_aside_] == [(21, "p0")]
    described = model.describe()
    assert (described["cohort_images"], described["cohort_people"]) == (21, 7)
    assert described["features"][-1]["method"] == "ColorHistogram"


@pytest.mark.parametrize("path", sorted(STORED.glob("version-1/*.s2d")), ids=lambda p: p.stem)
def test_files_of_format_1_keep_their_public_attributes(path):
    model = s2d.load(path)
    with np.load(path) as file:
        attributes = json.loads(file["header.json"])["model"]["attributes"]
        reader = TreeReader(file.get, {"estimator": lambda *_: None})
        for name in (name for name in attributes if not name.startswith("_")):
            stored, loaded = reader.value(attributes[name]), getattr(model, name)
            if name.endswith("ratio_"):  # These are worked out again, from the eigenvalues.
                pairs = zip(
                    *(v.values() if isinstance(v, dict) else [v] for v in (stored, loaded)),
                    strict=True,
                )
                assert all(np.allclose(*pair, rtol=1e-12) for pair in pairs)
            elif name in ("thresholds_", "supported_rates_"):
                assert stored.items() <= loaded.items()
            elif name not in ("parts_", "second_stage_", "method_"):
                np.testing.assert_equal(loaded, stored, err_msg=name)


@pytest.mark.parametrize("normalize", [False, True])
def test_a_crc_of_format_2_keeps_its_ridge_when_fitted_again(normalize, make_images, tmp_path):
    old = with_header(
        STORED / "version-2" / "CRC.s2d",
        tmp_path / "m.s2d",
        lambda header: header["model"]["parameters"].update(normalize=normalize),
    )
    model, (images, labels) = s2d.load(old), make_images()
    assert (model.normalize, model.regularization_) == (normalize, 0.001 * 21 / 700)
    assert model.fit(images, labels).regularization_ == 0.001 * len(images) / 700


@pytest.mark.parametrize(
    ("model", "version"),
    [(s2d.PCA2D(2), 2), (s2d.CRC(), 3), (s2d.RandomSubspace2D(s2d.make_method("g2dpca")), 3)],
)
def test_a_file_has_the_oldest_format_that_holds_it(model, version, tmp_path):
    s2d.save(model, tmp_path / "m.s2d")
    with np.load(tmp_path / "m.s2d") as file:
        assert json.loads(file["model.json"])["version"] == version
    assert repr(s2d.load(tmp_path / "m.s2d")) == repr(model)


def test_every_class_has_a_stored_file():
    classes = {type(s2d.make_method(name)).__name__ for name in s2d.list_methods() + BY_NAME}
    stored = {type(s2d.load(path)).__name__ for path in STORED.glob("*/*.s2d")}
    assert {*classes, *CLASSIFIERS} <= stored


def test_what_cannot_be_saved_leaves_the_old_file(saved):
    before = saved.read_bytes()
    for model in (Ridge(), "text", s2d.PCA2D(n_components=print)):
        with pytest.raises(ValueError, match=r"cannot be saved|takes an estimator"):
            s2d.save(model, saved)
    assert [file.read_bytes() for file in saved.parent.iterdir()] == [before]


@given(position=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_damage_is_reported_or_harmless(saved, make_images, tmp_path_factory, position, cut):
    content, images = bytearray(saved.read_bytes()), make_images()[0]
    index = int(position * len(content))
    content[index] ^= 0x55
    path = tmp_path_factory.getbasetemp() / "damaged.s2d"
    path.write_bytes(content[:index] if cut else content)
    try:
        model = s2d.load(path)
    except ValueError as error:
        assert "damaged.s2d is damaged" in str(error)
    else:
        assert model.identify(images) == s2d.load(saved).identify(images)


def test_a_newer_file_asks_for_an_upgrade(saved, tmp_path):
    newer = with_header(saved, tmp_path / "m.s2d", lambda header: header.update(version=4))
    with pytest.raises(ValueError, match=r"version 4.*upgrade"):
        s2d.load(newer)


@pytest.mark.parametrize("name", ["load_dataset", "Dataset", "os.system"])
def test_only_our_estimators_are_built(saved, tmp_path, name):
    path = with_header(saved, tmp_path / "m.s2d", lambda h: h["model"].update({"name": name}))
    with pytest.raises(ValueError, match="has no"):
        s2d.load(path)


def test_a_pickled_array_is_refused(saved, tmp_path):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(tmp_path / "m.s2d", "w") as new:
        for name in ("header.json", "model.json"):
            new.writestr(name, old.read(name))
        with new.open("0.npy", "w") as member:
            np.save(member, np.array([{}]))
    with pytest.raises(ValueError, match="allow_pickle"):
        s2d.load(tmp_path / "m.s2d")
