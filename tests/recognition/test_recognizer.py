"""The recogniser's interface, and what it does with awkward probes and labels."""

import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event
from zipfile import ZipFile

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, shift
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import subspace2d as s2d
from subspace2d.recognition import views
from subspace2d.recognition.templates import Templates

pytestmark = pytest.mark.filterwarnings("ignore:There are too few people")


@pytest.fixture(scope="module")
def faces(make_people):
    return make_people(16, 5)


@pytest.fixture(scope="module")
def trained(faces):
    return s2d.Recognizer().fit(np.concatenate(faces[:12, :4]), np.repeat(range(12), 4))


@pytest.fixture
def model(trained):
    return copy.deepcopy(trained)


def scores(model, probes, labels):
    found = (dict(result.candidates) for result in model.identify(probes, top=99))
    return np.array([[each[label] for label in labels] for each in found])


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(monkeypatch):
    monkeypatch.setattr(views, "_ROWS_WITH_COPIES", 200)
    check_estimator(s2d.Recognizer(n_components=3))


def test_known_people_are_named_and_strangers_are_not(model, faces):
    results = model.identify(faces[:, 4], top=3)
    assert [result.label for result in results] == [*range(12), None, None, None, None]
    assert model.predict(faces[:, 4]).tolist() == [result.candidates[0].label for result in results]
    assert all(result.score == result.candidates[0].score for result in results)


def test_pairs_need_not_be_in_the_gallery_after_calibration(model, faces, make_people):
    assert model.verify(faces[13, :1], faces[13, 1:2])[0].reason == "uncalibrated"
    model.calibrate(np.concatenate(make_people(24, 3)[16:]), np.repeat(range(16, 24), 3))
    same, different = model.verify(faces[[13, 13], 0], faces[[13, 14], 1])
    assert (same.same, different.same, bool(same), bool(different)) == (True, False, True, False)
    assert model.verify(faces[13, 1:2], faces[13, :1])[0].score == pytest.approx(same.score, 1e-4)
    with pytest.raises(ValueError, match="pair up"):
        model.verify(faces[0], faces[1, :2])


def test_top_lists_distinct_people_in_order(make_images):
    images, labels = make_images()
    [result] = s2d.Recognizer().fit(images, labels).identify(images[5:6], top=5)
    assert result.label == 1
    assert sorted(label for label, _ in result.candidates) == [0, 1, 2]
    assert result.candidates == sorted(result.candidates, key=lambda each: -each.score)


@pytest.mark.parametrize("method", ["auto", "db2dpca"])
@pytest.mark.parametrize("gain", [1 / 255, 257.0])
def test_a_probe_on_another_scale_gets_the_same_answer(make_images, method, gain):
    images, labels = make_images(each=5)
    model = s2d.Recognizer(method).fit(images[1:], labels[1:])
    expected = scores(model, images, range(3))
    np.testing.assert_allclose(scores(model, images * gain, range(3)), expected, atol=1e-4)


def test_bad_probes(make_images):
    images, labels = make_images()
    model = s2d.Recognizer().fit(images, labels)
    with pytest.raises(ValueError, match="6x8, but 8x6"):
        model.identify(images.mT)
    with pytest.raises(ValueError, match=r"X\[None\]"):
        model.identify(images[0])
    with pytest.raises(ValueError, match="mage 2"):
        model.identify(np.where(np.arange(12)[:, None, None] == 2, np.nan, images))
    blanks = np.full((3, 8, 6), [[[0]], [[128]], [[255]]], np.uint8)
    assert [(r.label, r.reason) for r in model.identify(blanks)] == [(None, "blank")] * 3
    assert not any(model.verify(blanks, blanks))
    with pytest.raises(ValueError, match="blank"):
        model.enroll(blanks, 7)


def test_enrolling_leaves_other_scores_and_removing_undoes_it(model, faces):
    before, thresholds = scores(model, faces[:, 4], range(12)), model.thresholds_
    model.enroll(faces[12, :4], 12).enroll(faces[13, :1], [13])
    assert [result.label for result in model.identify(faces[12:15, 4])] == [12, 13, None]
    np.testing.assert_allclose(scores(model, faces[:, 4], range(12)), before, atol=1e-5)
    model.remove([12, 13])
    np.testing.assert_allclose(scores(model, faces[:, 4], range(12)), before, atol=1e-5)
    assert model.thresholds_ == pytest.approx(thresholds)


def test_a_removed_person_leaves_no_trace(faces, tmp_path):
    """Whoever the person was, what remains is the same, but for what the fit learnt."""
    images, labels = np.concatenate(faces[:12, :4]), np.repeat(range(12), 4)
    first = s2d.Recognizer(n_components=4).fit(images, labels)
    [view], familiarity = first._gallery.views, first._gallery.familiarity
    other, templates = view.encoder.templates(faces[15, :4]), view.templates.blocks[0].copy()
    templates[:4] = other
    copies = np.where((view.copied < 4)[:, None], other[0], view.copies)
    view = replace(view, templates=Templates([templates]), copies=copies).whitened(labels, 0)
    familiarity = replace(familiarity, templates=templates)._fitted(labels)
    second = copy.copy(first)
    gallery = replace(first._gallery, views=[view], familiarity=familiarity)
    gallery = gallery.reviewed().calibrated(0.01)
    second._model = first._model._replace(gallery=gallery)

    def stored(model):
        s2d.save(model, tmp_path / "m.s2d")
        with ZipFile(tmp_path / "m.s2d") as file:
            return [file.read(name) for name in file.namelist()]

    assert stored(first) != stored(second)
    assert stored(first.remove(0)) == stored(second.remove(0))
    assert first.identify(faces[0, 4:])[0].reason == "stranger"


@pytest.mark.parametrize("method", ["r2dlda", "rs-r2dlda:n_estimators=5:pool=6:exponent=1"])
def test_no_mean_image_of_a_person_is_kept(faces, method, tmp_path):
    model = s2d.Recognizer(method).fit(np.concatenate(faces[:7]), np.repeat(range(7), 5))
    s2d.save(model.remove(0), tmp_path / "model.s2d")
    with np.load(tmp_path / "model.s2d") as file:
        arrays = [file[name] for name in file if not name.endswith(".json")]
    assert not [array.shape for array in arrays if array.shape[1:] == (14, 12) or 35 in array.shape]


def test_a_gallery_can_be_emptied_and_built_up_one_person_at_a_time(model, faces):
    model.remove(model.classes_)
    with pytest.raises(ValueError, match="empty"):
        model.identify(faces[0])
    for person in range(12):
        model.enroll(faces[person, :4], f"p{person}")
    assert [result.label for result in model.identify(faces[[0, 11, 15], 4])] == ["p0", "p11", None]


def test_a_refused_change_changes_nothing(model, faces):
    with pytest.raises(ValueError, match="99 is not in"):
        model.remove([1, 99])
    with pytest.raises(ValueError, match="labels are numbers"):
        model.enroll(faces[12], "12")
    assert model.labels_.tolist() == np.repeat(range(12), 4).tolist()


def test_one_image_a_person_is_enough(faces):
    model = s2d.Recognizer(false_accept_rate=0.1).fit(faces[:12, 0], range(12))
    assert [result.label for result in model.identify(faces[:12, 1])] == list(range(12))


def test_identical_copies_give_finite_scores(faces):
    model = s2d.Recognizer().fit(np.repeat(faces[:, 0], 3, axis=0), np.repeat(range(16), 3))
    assert model.score(faces[:, 1], np.arange(16)) == 1
    assert np.isfinite(list(model.thresholds_.values())).all()


@pytest.mark.parametrize("name", [*s2d.list_methods(), "rs-2dpca", "RS-b2dlda:n_estimators=9"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_any_method_can_be_asked_for(faces, name):
    if name in s2d.list_methods() and s2d.make_method(name).input_kind == "color":
        faces = np.stack([faces, faces[..., ::-1], 255 - faces], axis=-1)
    model = s2d.Recognizer(name).fit(np.concatenate(faces[:5, :4]), np.repeat(range(5), 4))
    assert model.enroll(faces[5, :4], 5).predict(faces[:6, 4]).tolist() == list(range(6))


def test_the_default_bears_misalignment_and_adapts_to_noise():
    rng, labels = np.random.default_rng(0), np.repeat(range(10), 5)
    patterns = gaussian_filter(rng.normal(0, 100, (10, 24, 24)), (0, 1.5, 1.5))[labels] + 128
    moved = [shift(one, rng.uniform(-3, 3, 2), order=1, mode="nearest") for one in patterns]
    assert s2d.Recognizer().fit(patterns[::5], range(10)).score(moved, labels) == 1
    patterns = gaussian_filter(patterns, (0, 2.5, 2.5))
    noisy = s2d.Recognizer().fit(patterns + rng.normal(0, 30, patterns.shape), labels)
    assert noisy.score(patterns + rng.normal(0, 30, patterns.shape), labels) > 0.85


@pytest.mark.parametrize("method", ["auto", "db2dpca", "2dpca-net"])
def test_a_large_offset_changes_no_answer(faces, method):
    labels, answers = np.repeat(range(12), 4), []
    for offset in (0.0, 1e8):
        model = s2d.Recognizer(method, n_components=5)
        model.fit(np.concatenate(faces[:12, :4]) + offset, labels)
        answers.append(scores(model, faces[:12, 4] + offset, range(12)))
        assert answers[-1].argmax(axis=1).tolist() == list(range(12))
    # A named method scales each image by its brightness, which it measures from another zero.
    np.testing.assert_allclose(*answers, atol=1e-4 if method == "auto" else 0.25)


@pytest.mark.parametrize("method", ["auto", "db2dpca"])
def test_images_of_another_kind_are_neither_named_nor_the_same(make_people, method):
    faces, rng = make_people(12, 5, (28, 24)), np.random.default_rng(0)
    model = s2d.Recognizer(method).fit(np.concatenate(faces[:, :4]), np.repeat(range(12), 4))
    assert [result.reason for result in model.identify(faces[:, 4])] == [None] * 12
    for odd in (rng.integers(0, 256, (8, 28, 24)), rng.poisson(0.3, (8, 28, 24))):
        results = model.identify(odd), model.verify(odd, odd[::-1]), model.verify(odd, labels=3)
        assert {result.reason for each in results for result in each} == {"unfamiliar"}
        assert not any(model.verify(odd, odd, threshold=-1))
    with pytest.warns(UserWarning, match="one of 77, are unlike any"):
        model.enroll(odd[:1], 77)


def test_a_name_is_one_person_however_its_accents_are_encoded(faces):
    model = s2d.Recognizer(n_components=3).fit(faces[:3, 0], ["Jose\u0301", "b", "c"])
    assert len(model.enroll(faces[0, 1:2], "Jos\u00e9 ").classes_) == 3
    assert model.remove("Jos\u00e9").classes_.tolist() == ["b", "c"]


def test_claims_and_thresholds(model, faces):
    true, false = model.verify(faces[[2, 2], 4], labels=[2, 3])
    assert (true.same, true.reason, false.same, false.reason) == (True, None, False, "stranger")
    assert [true.score, false.score] == pytest.approx(
        scores(model, faces[2, 4:], [2, 3])[0], abs=1e-5
    )
    assert not model.verify(faces[2, 4:], labels=2, threshold=0.999)[0]
    assert model.identify(faces[2, 4:], threshold=0.999)[0].reason == "stranger"
    assert model.identify(faces[15, 4:], threshold=-1)[0].label is not None
    with pytest.raises(ValueError, match="99 is not in"):
        model.verify(faces[2], labels=99)
    with pytest.raises(ValueError, match="either"):
        model.verify(faces[2], faces[2], labels=2)
    with pytest.raises(ValueError, match="threshold"):
        model.identify(faces[2], threshold=5)


def test_inner_products_of_embeddings_are_the_scores(model, faces):
    probes, gallery = model.embed(faces[:, 4]), model.embed(np.concatenate(faces[:12, :4]))
    assert (probes.dtype, probes.shape) == (np.float32, (16, 3104))
    by_person = (probes @ gallery.T).reshape(16, 12, 4).max(axis=2)
    np.testing.assert_allclose(by_person, scores(model, faces[:, 4], range(12)), atol=1e-4)
    pairs = [result.score for result in model.verify(faces[:, 4], faces[::-1, 4])]
    np.testing.assert_allclose(np.vecdot(probes, probes[::-1]), pairs, atol=1e-4)


@pytest.mark.parametrize(
    ("method", "folds"),
    [(PCA(20), 3), (FunctionTransformer(lambda stack: np.diff(stack, axis=2)), 0)],
    ids=["learns, from rows", "fixed, on stacks"],
)
def test_any_transformer_can_be_the_method(faces, method, folds):
    model = s2d.Recognizer(method).fit(np.concatenate(faces[:12, :4]), np.repeat(range(12), 4))
    assert len(model._gallery.fold_views) == folds
    assert model.enroll(faces[12, :4], 12).predict(faces[:13, 4]).tolist() == list(range(13))
    assert not hasattr(method, "components_")


def test_threads_change_no_result(make_people):
    images, labels = np.concatenate(make_people(24, 3, (8, 8))), np.repeat(range(24), 3)
    one, two = (s2d.Recognizer(n_components=3, n_jobs=n).fit(images, labels) for n in (1, 2))
    assert one.identify(images) == two.identify(images)


def test_each_answer_comes_from_the_gallery_before_an_edit_or_after(make_people):
    faces, done = make_people(13, 3, (10, 10)), Event()
    model = s2d.Recognizer(n_components=4, false_accept_rate=0.2)
    model.fit(np.concatenate(faces[1:, :2]), np.repeat(range(1, 13), 2))

    def answer(person):
        [result] = model.identify(faces[person, 2:], top=99)
        return result.label, [(label, round(score, 3)) for label, score in result.candidates]

    allowed = [[answer(person)] for person in range(13)]
    model.enroll(faces[0, :2], 0)  # It sorts first, and so moves everyone's place.
    allowed = [[*before, answer(person)] for person, before in enumerate(allowed)]

    def edit():
        edits = 0
        while not done.is_set():
            model.remove(0).enroll(faces[0, :2], 0)
            edits += 1
        return edits

    with ThreadPoolExecutor(1) as writer, ThreadPoolExecutor(8) as readers:
        editing = writer.submit(edit)
        try:
            answers = list(readers.map(answer, np.arange(1000) % 13))
        finally:
            done.set()
    assert editing.result() > 0
    assert all(each in allowed[call % 13] for call, each in enumerate(answers))


def test_without_a_rate_the_set_is_closed(faces):
    model = s2d.Recognizer(false_accept_rate=None).fit(faces[:3, 0], list("abc"))
    assert model.identify(faces[9, :1])[0].label in "abc"
    with pytest.raises(ValueError, match="false_accept_rate"):
        model.verify(faces[0], faces[1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"false_accept_rate": 1}, "false_accept_rate"),
        ({"false_accept_rate": 0}, "false_accept_rate"),
        ({"n_components": 9}, "to 8"),
        ({"detect": "palm"}, "detect must be"),
        ({"size": (0, 4)}, "size"),
        ({"method": "db2dpc"}, "Did you mean"),
        ({"method": "rs-2dpca-net"}, "ensemble needs"),
        ({"method": s2d.CRC()}, "method must be"),
    ],
)
def test_bad_settings_are_named_and_leave_no_model(model, faces, settings, message):
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(faces[:, 0], range(16))
    with pytest.raises(NotFittedError):
        model.predict(faces[0])
