"""Pictures of any kind and size: the stored preprocessing, and finding faces."""

import io
import sys
import threading

import numpy as np
import pytest
from PIL import ExifTags, Image

import subspace2d as s2d
from subspace2d.recognition import detection as detector

pytestmark = pytest.mark.filterwarnings("ignore:There are too few people")


def best(results):
    return [(result.label, round(result.score, 4)) for result in results]


@pytest.fixture(scope="module")
def faces(make_people):
    return make_people(8, 3, (28, 24))


@pytest.fixture(scope="module")
def model(faces):
    model = s2d.Recognizer(n_components=4, size=(21, 18), equalize=True)
    return model.fit(list(np.concatenate(faces[:, :2])), np.repeat(range(8), 2))


def test_every_kind_of_picture_gives_the_same_answer(model, faces, tmp_path):
    image, path = faces[3, 2], tmp_path / "probe.png"
    Image.fromarray(image).save(path)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(image)).save(tmp_path / "turned.png", exif=exif)
    colour, turned = np.dstack([image] * 3), Image.open(tmp_path / "turned.png")
    with_alpha = np.dstack([colour, np.full_like(image, 255)])
    kinds = [
        path,
        str(path),
        path.read_bytes(),
        io.BytesIO(path.read_bytes()),
        turned,
        Image.fromarray(colour),
        colour,
        with_alpha,
    ]
    [expected] = best(model.identify(s2d.load_dataset(path, **model.preprocessing_).images))
    assert expected[0] == 3
    assert best(model.identify(kinds)) == [expected] * len(kinds)
    for batch in (path, image[None], colour[None], tmp_path.glob("probe.*"), np.array([str(path)])):
        assert best(model.identify(batch)) == [expected]
    assert turned.size == (28, 24)


def test_an_empty_batch_gives_no_answers(model):
    for empty in ([], np.empty((0, 21, 18))):
        assert model.identify(empty) == model.verify(empty, empty) == []
        assert (len(model.predict(empty)), model.embed(empty).ndim) == (0, 2)


def test_a_probe_of_another_shape_gets_a_warning(model, faces):
    with pytest.warns(UserWarning, match="28x48 is far in shape .* such as 28x24"):
        model.identify([np.hstack([faces[0, 2]] * 2)])


def test_bad_pictures_are_named(model, faces, tmp_path):
    with pytest.raises(ValueError, match=r"Image 1 .* no format"):
        model.identify([faces[0, 0], b"no picture"])
    for wrong, cause in (([None], "is None"), (tmp_path, "is a folder")):
        with pytest.raises(ValueError, match=cause):
            model.identify(wrong)
    with pytest.raises(FileNotFoundError, match="absent"):
        model.identify(tmp_path / "absent.png")
    with pytest.raises(ValueError, match=r"Image 0 .* NaN"):
        model.identify([faces[0, 0] * np.nan])
    with pytest.raises(ValueError, match=r"Pass \[X\]"):
        model.identify(np.dstack([faces[0, 0]] * 3))
    with pytest.raises(ValueError, match="9x9, but 28x24"):
        s2d.Recognizer().fit([Image.fromarray(faces[0, 0]), faces[1, 0, :9, :9]], [0, 1])


def on_black(photograph):
    """A user's detector: each run of columns that are not black is one part."""
    lit = photograph.any(axis=2)
    edges = np.flatnonzero(np.diff(np.r_[0, lit.any(axis=0), 0])).reshape(-1, 2)
    rows = [np.flatnonzero(lit[:, left]) for left, _ in edges]
    return [(a, each[0], b - a, len(each)) for (a, b), each in zip(edges, rows, strict=True)]


def test_a_users_detector_serves_and_is_given_again_after_loading(faces, tmp_path):
    def scene(*parts):
        return np.hstack([np.pad(p.clip(1), ((5, 60 - len(p)), (7, 0))) for p in parts])

    photographs, nothing = [scene(face) for face in faces[:, 0]], np.zeros((50, 50), np.uint8)
    model = s2d.Recognizer(n_components=4, detect=on_black, size=(28, 24))
    with pytest.warns(UserWarning, match="No face .* Image 8 .* all that there were of 8"):
        model.fit([*photographs, nothing], range(9))
    assert (model.skipped_, model.classes_.tolist()) == ([8], list(range(8)))
    probes = [scene(faces[2, 1], faces[5, 1].repeat(2, 0).repeat(2, 1)), nothing]
    answers = [(r.index, r.label, r.reason, r.box) for r in model.identify(probes, all_faces=True)]
    assert answers == [
        (0, 5, None, (38, 5, 48, 56)),
        (0, 2, None, (7, 5, 24, 28)),
        (1, None, "no face", None),
    ]
    assert [r.label for r in model.identify(probes)] == [5, None]
    assert [r.reason for r in model.verify(probes, labels=5)] == [None, "no face"]
    assert [r.reason for r in model.verify(probes, probes[::-1])] == ["no face"] * 2
    assert model.identify([nothing])[0].candidates == []
    with pytest.raises(ValueError, match="no face"):
        model.predict(probes)
    s2d.save(model, tmp_path / "m.s2d")
    loaded = s2d.load(tmp_path / "m.s2d")
    with pytest.raises(ValueError, match="set_params"):
        loaded.identify(probes)
    assert loaded.set_params(detect=on_black).identify(probes) == model.identify(probes)
    with pytest.raises(ValueError, match="left, top, width, height"):
        model.set_params(detect=lambda _: (1, 2, 3, 4)).fit(photographs, range(8))


def test_of_several_faces_the_one_like_the_persons_others_is_taken(faces):
    def scene(person, number, *, with_guest):
        guest = faces[7, number].repeat(2, 0).repeat(2, 1)
        parts = [faces[person, number], guest][: 1 + with_guest]
        return np.hstack([np.pad(p.clip(1), ((5, 60 - len(p)), (7, 0))) for p in parts])

    photographs = [scene(p, n, with_guest=(p, n) == (2, 0)) for p, n in np.ndindex(7, 2)]
    model = s2d.Recognizer(n_components=4, detect=on_black, size=(28, 24))
    with pytest.warns(UserWarning, match="several faces in Image 4"):
        model.fit(photographs, np.repeat(range(7), 2))
    with pytest.warns(UserWarning, match="several faces in Image 0"):
        model.enroll([scene(3, 2, with_guest=True)], 3)
    results = model.identify(faces[[2, 3, 7], [0, 2, 0]])
    assert [result.label for result in results] == [2, 3, None]
    assert [result.match.row for result in results[:2]] == [4, 14]


def test_a_detector_searches_a_data_sets_files_whatever_their_preprocessing(faces, tmp_path):
    for person, face in enumerate(faces[:, 0]):
        (tmp_path / f"p{person}").mkdir()
        Image.fromarray(np.pad(face.clip(1), 3 + person)).save(tmp_path / f"p{person}/0.png")
    model = s2d.Recognizer(n_components=3, detect=on_black, size=(28, 24), false_accept_rate=None)
    for options in ({"lazy": True}, {"size": (5, 5), "equalize": True}):
        model.fit(s2d.load_dataset(tmp_path, **options))
        assert model.preprocessing_ == {"size": [28, 24], "color": False, "equalize": False}
        assert model.identify(faces[2, :1])[0].score > 0.99


@pytest.fixture(scope="module")
def folder(faces, tmp_path_factory):
    root = tmp_path_factory.mktemp("people")
    for person, images in enumerate(faces):
        (root / f"p{person}").mkdir()
        for number, image in enumerate(images[:2]):
            Image.fromarray(image).save(root / f"p{person}/{number}.png")
    return root


def test_a_fit_on_a_data_set_keeps_its_labels_and_preprocessing(model, faces, folder, tmp_path):
    data = s2d.load_dataset(folder, size=(21, 18), equalize=True)
    s2d.save(s2d.Recognizer(n_components=4).fit(data), tmp_path / "m.s2d")
    expected = [(f"p{label}", score) for label, score in best(model.identify(faces[:, 2]))]
    for loaded in (s2d.load(tmp_path / "m.s2d"), s2d.load_matcher(tmp_path / "m.s2d")):
        assert loaded.preprocessing_ == data.preprocessing
        assert best(loaded.identify(faces[:, 2])) == expected
        assert loaded.evaluate(data).cmc[0] == 1
        with pytest.warns(UserWarning, match="such as 28x24"):
            loaded.identify([np.hstack([faces[0, 2]] * 2)])
    with pytest.raises(ValueError, match="list of images"):
        loaded.identify(faces[0, 0])


def test_a_data_set_that_has_lost_what_the_model_needs_is_refused(model, folder):
    with pytest.raises(ValueError, match="resized to 9x9, but the model takes 21x18"):
        model.identify(s2d.load_dataset(folder, size=(9, 9)))
    with pytest.raises(ValueError, match="--color"):
        s2d.Recognizer("c-2dpca").fit(s2d.load_dataset(folder, size=(9, 9)))
    plain = s2d.Recognizer("2dpca", false_accept_rate=None).fit(s2d.load_dataset(folder))
    with pytest.raises(ValueError, match="without --equalize"):
        plain.identify(s2d.load_dataset(folder, equalize=True))


def test_enroll_and_calibrate_take_a_data_sets_labels(make_people, tmp_path):
    faces = make_people(20, 2)
    for name, part in {"a": faces[:8], "b": faces[8:]}.items():
        labels = np.repeat(range(len(part)), 2)
        np.savez(tmp_path / f"{name}.npz", images=np.concatenate(part), labels=labels)
    first, others = (s2d.load_dataset(tmp_path / f"{name}.npz") for name in "ab")
    model = s2d.Recognizer(n_components=3).fit(first).calibrate(others)
    assert model.describe()["calibrated_on"] == "strangers"
    assert len(model.enroll(others).classes_) == 12


def test_without_opencv_the_error_says_how_to_install_it(cli, faces, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "cv2", None)
    monkeypatch.setattr(detector, "_thread", threading.local())
    np.savez(tmp_path / "a.npz", images=faces[:, 0], labels=range(8))
    run = cli("train", tmp_path / "a.npz", "-o", tmp_path / "m.s2d", "--detect", "face")
    assert (run.status, "extra 'faces'" in run.err) == (2, True)


@pytest.mark.parametrize("tilt", [0, 0.4])
def test_a_crop_is_the_upright_rectangle_even_beyond_the_edge(tilt):
    y, x = np.mgrid[:100, :120] + 0.5
    ramp = Image.fromarray((x + y).astype(np.uint8))
    crop = detector._cut(ramp, detector.Face(15, 50, 60, 40, tilt), (20, 30))
    down, along = 2 * (np.mgrid[:20, :30] + 0.5) - [[[20]], [[30]]]
    x = 15 + np.cos(tilt) * along - np.sin(tilt) * down
    y = 50 + np.sin(tilt) * along + np.cos(tilt) * down
    np.testing.assert_allclose(crop, x.clip(0.5) + y, atol=2)
