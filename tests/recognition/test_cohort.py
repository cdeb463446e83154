"""Two images are the same only on evidence, which a cohort gives for its camera."""

import copy
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subspace2d as s2d
from subspace2d.recognition import cohort

pytestmark = pytest.mark.filterwarnings("error", "ignore:There are too few", "ignore:.* unlike any")

NAMES = np.repeat([f"visitor{number}" for number in range(7)], 3)


@pytest.fixture(scope="module")
def faces(make_people):
    return make_people(12, 5, (20, 16))


@pytest.fixture(scope="module")
def foreign(make_people):
    """People who share another face than the gallery's do."""
    return make_people(60, 3, (20, 16), seed=1)


@pytest.fixture(scope="module")
def model(faces):
    labels = np.repeat([f"p{number}" for number in range(12)], 3)
    return s2d.Recognizer(n_components=4).fit(np.concatenate(faces[:, :3]), labels)


@pytest.fixture(scope="module")
def calibrated(model, foreign):
    return copy.copy(model).calibrate(np.concatenate(foreign[:7]), NAMES)


def shares(model, people, **keywords):
    """Of pairs of two people and of one, those called the same."""
    pairs = (people[1:, 0], people[:-1, 1]), (people[:, 0], people[:, 1])
    return [np.mean([each.same for each in model.verify(*pair, **keywords)]) for pair in pairs]


def test_without_a_cohort_no_pair_from_another_camera_is_the_same(model, foreign):
    scores = [each.score for each in model.verify(foreign[1:, 0], foreign[:-1, 0])]
    assert np.mean(np.array(scores) > model.thresholds_["verify"]) > 0.1
    assert shares(model, foreign) == [0, 0]


def test_without_a_cohort_a_copy_of_a_stranger_is_the_same(model, make_people):
    images = make_people(13, 2, (20, 16))[12]
    assert [each.reason for each in model.verify(images, images[[0, 0]])] == [None, "uncalibrated"]


def test_a_cohort_serves_its_camera_and_spoils_no_other(
    model, calibrated, faces, foreign, make_people
):
    false, true = shares(calibrated, foreign[7:])
    assert false <= 0.02 and true > 0.9
    assert shares(calibrated, make_people(50, 2, (20, 16), seed=2))[0] <= 0.04
    assert calibrated.thresholds_ == model.thresholds_
    assert shares(calibrated, faces[:, 3:]) == shares(model, faces[:, 3:]) == [0, 1]
    noise = np.random.default_rng(0).integers(256, size=(8, 20, 16))
    assert not any(calibrated.verify(noise, noise))


@pytest.mark.parametrize("method", ["auto", "2dpca"])
def test_a_cohort_outlives_edits_and_files(faces, foreign, method, tmp_path):
    model = s2d.Recognizer(method, n_components=5)
    model.fit(np.concatenate(faces[:11, :3]), np.repeat(list("abcdefghijk"), 3))
    model.calibrate(np.concatenate(foreign[:7]), NAMES).enroll(faces[11], "l").remove("a")
    s2d.save(model, tmp_path / "m.s2d")
    false, true = shares(s2d.load_matcher(tmp_path / "m.s2d"), foreign[7:])
    assert false <= 0.04 and true > 0.8


@pytest.mark.parametrize("enrolled_as", [None, "visitor0", "another name"])
def test_a_person_leaves_the_cohort_too(calibrated, foreign, enrolled_as, tmp_path):
    model, templates = copy.copy(calibrated), calibrated._gallery.cohort.templates[0]
    if enrolled_as:
        model.enroll(foreign[0, :2], enrolled_as)
    s2d.save(model.remove(enrolled_as or "visitor0"), tmp_path / "m.s2d")
    with ZipFile(tmp_path / "m.s2d") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert [row.tobytes() in content for row in templates[:4]] == [False, False, False, True]
    assert "visitor0".encode("utf-32-le") not in content
    assert model.describe()["cohort_people"] == 6
    with pytest.warns(UserWarning, match="all are erased"):
        assert model.remove("visitor1").describe()["cohort_people"] == 0


def test_too_few_strangers_make_no_cohort(model, foreign):
    with pytest.warns(UserWarning, match="needs 6 strangers or more"):
        model = copy.copy(model).calibrate(np.concatenate(foreign[:5]), NAMES[:15])
    assert shares(model, foreign[7:]) == [0, 0]


def test_too_few_strangers_leave_an_earlier_cohort(calibrated, foreign):
    with pytest.warns(UserWarning, match="any from an earlier call stay"):
        model = copy.copy(calibrated).calibrate(foreign[7], ["late"] * 3)
    assert shares(model, foreign[8:]) == shares(calibrated, foreign[8:])


@given(st.integers(7, 58))
def test_a_pairs_threshold_is_that_of_a_plain_regression(calibrated, foreign, person):
    gallery, pair = calibrated._gallery, foreign[[person, person + 1], 0]
    vectors = calibrated.embed(np.concatenate([*foreign[:7], pair])).astype(float)
    vectors = np.column_stack([vectors, np.full(len(vectors), cohort._INTERCEPT**0.5)])
    others, both = vectors[:-2], vectors[-2:]
    # What a ridge regression leaves of the inner products, from its form in the features.
    _, values, directions = np.linalg.svd(others, full_matrices=False)
    along = both @ directions.T * (values / np.sqrt(values**2 + cohort._RIDGE))
    left = both @ both.T - along @ along.T
    scale = np.sqrt(left[0, 0] * left[1, 1])
    found = gallery.regression.thresholds(*(gallery.encode(each[None], 1) for each in pair))
    above = calibrated.verify(pair[:1], pair[1:])[0].score - found.plain[0]
    assert above / scale == pytest.approx(
        left[0, 1] / scale - gallery.regression.threshold, abs=1e-3
    )


def test_a_cohort_without_labels_is_counted_in_images(cli, model, make_people, tmp_path):
    strangers = make_people(24, 1, (20, 16))[12:, 0]
    s2d.save(copy.copy(model).calibrate(strangers), tmp_path / "m.s2d")
    described = cli("info", tmp_path / "m.s2d", "--json").json()
    assert (described["cohort_images"], described["cohort_people"]) == (12, None)
    assert "12 images of unlabelled strangers" in cli("info", tmp_path / "m.s2d").out
