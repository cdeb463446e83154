"""No one gallery image admits strangers: not a misfiled one, nor an odd one."""

import copy
import json
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.sparse.csgraph import connected_components

import subspace2d as s2d
from subspace2d.recognition import gallery, review

pytestmark = pytest.mark.filterwarnings("error", "ignore:There are too few", "ignore:.* unlike any")

GUEST, LABELS = 12, np.repeat(range(12), 3)


@pytest.fixture(scope="module")
def faces(make_people):
    return make_people(40, 8, (20, 16))


@pytest.fixture(scope="module")
def clean(faces):
    return s2d.Recognizer(n_components=4).fit(np.concatenate(faces[:12, :3]), LABELS)


def with_the_guest(faces, method="auto", n_wrong=1, **keywords):
    images = np.concatenate([*faces[:12, :3], faces[GUEST, :n_wrong]])
    model = s2d.Recognizer(method, n_components=4 if method == "auto" else None)
    return model.fit(images, [*LABELS, *[5] * n_wrong], **keywords)


def labels(model, probes, **keywords):
    return [result.label for result in model.identify(probes, **keywords)]


@pytest.mark.parametrize(("method", "n_wrong"), [("auto", 1), ("auto", 2), ("r2dlda", 1)])
def test_a_misfiled_image_is_named_and_admits_nobody(faces, method, n_wrong):
    with pytest.warns(UserWarning, match=r"set aside and admit nobody: Image 36 \(.* under 5"):
        model = with_the_guest(faces, method, n_wrong)
    assert model.set_aside_ == [(row, 5, None) for row in range(36, 36 + n_wrong)]
    for result in model.identify(faces[GUEST, 2:]):
        assert (result.label, result.reason, result.match.row >= 36) == (None, "doubtful", True)
    assert labels(model, faces[GUEST, 2:], threshold=0.35) == [None] * 6
    assert not any(model.verify(faces[GUEST, 2:], labels=5))
    assert labels(model, faces[5, 3:]) == [5] * 5


@pytest.fixture(scope="module")
def misfiled(faces):
    with pytest.warns(UserWarning, match="set aside.*--set-aside"):
        return with_the_guest(faces)


def test_a_misfiled_image_does_not_block_its_owner_and_leaves_with_them(misfiled, faces):
    model = copy.copy(misfiled).enroll(faces[GUEST, 1:2], GUEST)
    assert labels(model, faces[GUEST]) == model.predict(faces[GUEST]).tolist() == [GUEST] * 8
    with pytest.warns(UserWarning, match="Image 33 of the gallery under 5"):
        model.remove(0)
    assert model.remove(GUEST).labels_.tolist() == LABELS[3:].tolist()


def test_images_that_are_set_aside_can_be_removed_alone(cli, misfiled, faces, tmp_path):
    s2d.save(misfiled, model := tmp_path / "m.s2d")
    Image.fromarray(faces[GUEST, 1]).save(probe := tmp_path / "guest.png")
    assert "remove --set-aside" in cli("identify", model, probe).err
    assert "takes a label" in cli("remove", model).err
    assert "Removed 1 image set aside" in cli("remove", model, "--set-aside").out
    assert s2d.load(model).labels_.tolist() == LABELS.tolist()


def test_labels_can_be_trusted_and_stay_so(faces):
    model = with_the_guest(faces, trust_labels=True).enroll(faces[20, :2], 20).remove(0)
    assert (model.set_aside_, labels(model, faces[GUEST, :1])) == ([], [5])


def test_those_accepted_earlier_are_not_outvoted(clean, faces):
    with pytest.warns(UserWarning, match="Image 0 .* Image 4 .* under 5"):
        model = copy.copy(clean).enroll(faces[GUEST, :5], 5)
    assert labels(model, faces[[GUEST, 5], 7]) == [None, 5]
    assert not model.enroll(faces[GUEST, :1], 5, trust_labels=True).set_aside_


def test_of_two_images_that_differ_neither_is_believed(clean, faces):
    with pytest.warns(UserWarning, match="set aside"):
        model = copy.copy(clean).enroll(faces[[20, 21], 0], 77)
    assert labels(model, faces[[20, 21], 1]) == [None, None]
    assert labels(model.enroll(faces[20, 2:3], 77), faces[[20, 21], 1]) == [77, None]


def test_of_two_groups_as_large_neither_is_believed(clean, faces):
    with pytest.warns(UserWarning, match="set aside"):
        model = copy.copy(clean).enroll(np.concatenate(faces[[20, 21], :2]), 77)
    assert labels(model, faces[[20, 21], 7]) == [None, None]
    assert labels(model.enroll(faces[21, 2:3], 77), faces[[20, 21], 7]) == [None, 77]


def test_a_large_gallery_reviews_new_images_in_parts(clean, faces, monkeypatch):
    monkeypatch.setattr(gallery, "_SMALL", 10)
    monkeypatch.setattr(review, "_BATCH", 2)
    monkeypatch.setattr(review, "_COMPARED_WITH", 1)
    with pytest.warns(UserWarning, match="set aside"):
        model = copy.copy(clean).enroll(np.concatenate([faces[5, 3:], faces[GUEST, :1]]), 5)
    assert model.set_aside_ == [(41, 5, None)]


def test_an_image_in_an_odd_light_does_not_admit_strangers_in_it(clean, faces):
    lit = faces + 25.0 * np.sin(np.add.outer(np.arange(20), np.arange(16)) / 1.5)
    model, strangers = copy.copy(clean).enroll(lit[GUEST, :1], GUEST), lit[13:, 0]
    assert labels(model, strangers, threshold=model.thresholds_["identify"]).count(GUEST) > 5
    assert labels(model, strangers).count(GUEST) <= 1
    assert labels(model, lit[GUEST, 1:4]) == [GUEST] * 3


@pytest.mark.parametrize("people", [2, 5])
def test_nor_does_a_harsh_light_in_a_gallery_of_a_few(faces, people):
    lit = faces + 100.0 * np.sin(np.add.outer(np.arange(20), np.arange(16)) / 1.5)
    model = s2d.Recognizer(n_components=4)
    model.fit(np.concatenate(faces[:people, :3]), LABELS[: 3 * people])
    assert labels(model.enroll(lit[GUEST, :1], GUEST), lit[13:, 0]).count(GUEST) <= 1


def test_a_model_without_a_review_keeps_its_scores_and_gets_one(faces, tmp_path):
    old = with_the_guest(faces, trust_labels=True)
    scores = [result.score for result in old.identify(faces[:13, 7])]
    old._model = old._model._replace(gallery=replace(old._gallery, review=None))
    with pytest.warns(UserWarning, match="Image 36 of the gallery under 5"):
        s2d.save(old, tmp_path / "m.s2d")
        results = s2d.load_matcher(tmp_path / "m.s2d").identify(faces[:13, 7])
    assert [result.score for result in results] == scores
    assert [result.label for result in results] == [*range(12), None]


def test_the_export_of_such_a_model_is_no_looser_than_it(clean, faces, tmp_path):
    pytest.importorskip("onnx")
    old = copy.copy(clean)
    old.thresholds_ = {"identify": 0.9}
    old._model = old._model._replace(gallery=replace(old._gallery, review=None))
    s2d.export_onnx(old, tmp_path / "m.onnx")
    exported = json.loads((tmp_path / "m.gallery.json").read_text())
    assert min(exported["row_thresholds"]) == exported["thresholds"]["identify"] == 0.9


def test_an_answer_names_the_file_but_not_its_folder(cli, faces, tmp_path):
    for person, number in [*np.ndindex(8, 3), (GUEST, 0)]:
        (folder := tmp_path / "secret" / f"p{person % GUEST}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(faces[person, number]).save(folder / f"shot-{person}-{number}.png")
    model, probe = tmp_path / "m.s2d", tmp_path / "secret/p3/shot-3-1.png"
    with pytest.warns(UserWarning, match="secret.*shot-12-0.png under 'p0'"):
        s2d.save(s2d.Recognizer(n_components=4).fit(s2d.load_dataset(folder.parent)), model)
    assert "shot-12-0.png of p0" in cli("info", model).out
    assert cli("identify", model, probe).out.split()[-1] == probe.name
    match = cli("verify", model, probe, "--label", "p3", "--json").json()["match"]
    assert match == {"row": 11, "label": "p3", "name": probe.name}

    pytest.importorskip("onnx")
    s2d.export_onnx(s2d.load(model), tmp_path / "m.onnx")
    exported = json.loads((tmp_path / "m.gallery.json").read_text())
    assert exported["row_thresholds"][exported["names"].index("shot-12-0.png")] > 1

    with pytest.warns(UserWarning, match="shot-12-0.png under 'p0'"):
        s2d.save(s2d.load(model).remove("p3"), model)
    with ZipFile(model) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    for text, coding in np.ndindex(2, 2):
        assert ("secret", "shot-3")[text].encode(("utf-8", "utf-32-le")[coding]) not in content


@given(st.integers(2, 9), st.integers(0, 999))
def test_what_belongs_is_whole_groups_and_among_them_the_accepted(size, seed):
    rng = np.random.default_rng(seed)
    scores = np.triu(rng.uniform(-1, 0.5, (size, size)), 1)
    scores, accepted = scores + scores.T + np.eye(size), rng.random(size) < 0.2
    belongs = review._belonging(scores, 0.2, accepted)
    group = connected_components(scores > 0.2)[1]
    assert belongs[accepted].all()
    assert not set(group[belongs]) & set(group[~belongs])
    if accepted.any() or group.max() < size - 1:
        assert not belongs[(np.bincount(group)[group] == 1) & ~accepted].any()


@pytest.mark.parametrize("people", [3, 5])
def test_a_few_people_cannot_set_a_low_threshold(faces, people):
    model = s2d.Recognizer(n_components=4, false_accept_rate=0.5)
    model.fit(np.concatenate(faces[:people, :3]), LABELS[: 3 * people])
    assert model.thresholds_["identify"] == pytest.approx(2 * 0.68 / people)


def test_a_wide_margin_passes_in_part_to_the_images_that_are_whitened_with_it(faces):
    lit = faces + 60.0 * np.sin(np.add.outer(np.arange(20), np.arange(16)) / 1.5)
    images = np.concatenate([lit[0, 3:4], *faces[:12, :3]])
    model = s2d.Recognizer(n_components=4).fit(images, [0, *LABELS], trust_labels=True)
    odd, *others = model._gallery.review.margins[:4]
    assert odd > 0.4
    assert min(others) >= (odd - 0.3) / 2 - 1e-6
