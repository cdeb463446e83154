"""Thresholds hold for real strangers, and the measurements of them are right."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm

import subspace2d as s2d
from subspace2d.recognition import gallery, views
from subspace2d.recognition.rates import fit_tail, interval, least_threshold, shortfall

SMALL = s2d.FilterCascade(5)
pytestmark = pytest.mark.filterwarnings("error")


def trained(faces, method=SMALL, rate=0.05):
    labels = np.repeat(range(len(faces)), faces.shape[1])
    return s2d.Recognizer(method, false_accept_rate=rate).fit(np.concatenate(faces), labels)


def threshold(scores, rate):
    return fit_tail(scores[:, None], rate).threshold


def admitted(model, images):
    return np.mean([result.label is not None for result in model.identify(images, top=1)])


@pytest.mark.parametrize("rate", [0.002, 0.01, 0.05, 0.4])
def test_threshold_gives_about_the_rate_and_errs_on_the_strict_side(rate):
    rng = np.random.default_rng(0)
    fresh = rng.normal(0.1, 0.05, 100_000)
    found = np.mean(
        [(fresh > threshold(rng.normal(0.1, 0.05, 200), rate)).mean() for _ in range(99)]
    )
    assert rate / 6 < found < 1.15 * rate


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=50), st.floats(1e-6, 0.25))
def test_a_lower_rate_never_lowers_the_threshold(scores, rate):
    loose, strict = (threshold(np.array(scores), each) for each in (min(2 * rate, 0.15), rate / 2))
    assert -1 <= loose <= strict <= 1


@pytest.mark.parametrize("method", [SMALL, "fisherfaces"], ids=["cascade", "fisherfaces"])
def test_the_rates_hold_for_strangers_as_the_gallery_grows(make_people, method):
    faces = make_people(600, 3)
    model, strangers = trained(faces[:30], method), faces[200:]
    assert admitted(model, strangers[:, 0]) < 0.09
    model.enroll(np.concatenate(faces[30:100]), np.repeat(range(30, 100), 3))
    before = dict(model.thresholds_)
    model.enroll(np.concatenate(faces[100:200]), np.repeat(range(100, 200), 3))
    assert model.thresholds_["identify"] > before["identify"] > before["verify"]
    assert 0.005 < admitted(model, strangers[:, 0]) < 0.09
    model.calibrate(np.concatenate(strangers[-20:]), np.repeat(range(580, 600), 3))
    strangers = strangers[:-20]
    assert (
        0.005 < np.mean([r.same for r in model.verify(strangers[1:, 0], strangers[:-1, 1])]) < 0.09
    )
    assert np.mean([r.same for r in model.verify(strangers[:, 0], strangers[:, 1])]) > 0.8


def test_trials_are_people_however_many_images_they_have(make_people):
    for each in (2, 8):
        assert trained(make_people(9, each), rate=0.1).supported_rates_["identify"] == 1 / 10
    with pytest.warns(UserWarning, match="rate of 1%.* needs 99 people.* support 12% or more"):
        model = trained(make_people(8, 3), rate=0.01)
    assert model.rate_interval_[0] < 0.01 < 0.3 < model.rate_interval_[1]


@given(st.integers(6, 3000))
def test_a_rate_just_out_of_reach_is_told_from_the_one_in_reach(people):
    finest = 1 / (people + 1)
    message = shortfall(1 / (people + 2), finest)
    assert f"needs {people + 1:,} people" in message
    assert shortfall(float(message.split()[-3].rstrip("%")) / 100 + 1e-12, finest) is None


@given(st.integers(2, 200), st.floats(1e-6, 0.4))
def test_fewer_trials_never_lower_the_least_threshold(trials, rate):
    scores = np.tanh(np.random.default_rng(trials).normal(0.1, 0.05, 1000))
    fewer, more = (least_threshold(scores, rate, each) for each in (trials, trials + 1))
    z = np.arctanh(scores)
    assert fewer > more > np.tanh(norm.isf(rate, z.mean(), z.std()))


def test_the_interval_is_wilsons():
    assert interval(0.05, 60) == pytest.approx(binomtest(3, 60).proportion_ci(method="wilson"))


def test_look_alikes_are_named_until_one_leaves(make_people):
    faces = make_people(24, 4).astype(float)
    faces[5] = 0.6 * faces[5] + 0.4 * faces[17, ::-1]
    model = trained(faces)
    assert model.look_alikes_[0][:2] == (5, 17)
    assert not any(17 in pair[:2] for pair in model.remove(17).look_alikes_)


def test_own_strangers_set_the_thresholds_and_edits_carry_that_over(make_people):
    faces = make_people(221, 2).astype(float)
    model = trained(faces[:20])
    # These strangers resemble the gallery more than its people do each other.
    strangers = 0.65 * faces[21:] + 0.35 * faces[np.arange(200) % 20, ::-1]
    assert admitted(model, strangers[100:, 0]) > 0.15
    with pytest.warns(UserWarning, match="match the gallery as its own"):
        model.calibrate(np.concatenate(strangers[:100]), np.repeat(range(100, 200), 2))
    assert model.supported_rates_["identify"] == 1 / 101
    assert 0 < admitted(model, strangers[100:, 0]) < 0.12
    assert admitted(model.enroll(faces[20], 20), strangers[100:, 0]) < 0.12
    model.set_params(false_accept_rate=0.1).calibrate(np.concatenate(make_people(51, 3)[21:]))
    assert 1 / 35 < model.supported_rates_["identify"] < 1 / 20  # They are 30 people, not 90.
    with pytest.raises(ValueError, match="in the gallery, so no strangers: 3"):
        model.calibrate(strangers[0], [3, 77])
    with pytest.raises(ValueError, match=r"Image 0 .* is in the gallery"):
        model.calibrate(faces[3])
    with pytest.raises(ValueError, match="at least two"):
        model.calibrate(0 * faces[3])


def test_a_large_gallery_is_edited_without_a_new_calibration(make_people, monkeypatch):
    monkeypatch.setattr(gallery, "_SMALL", 100)
    monkeypatch.setattr(views, "_ROWS_WITH_COPIES", 120)
    faces = make_people(900, 2, (10, 10))
    model = s2d.Recognizer(n_components=4, false_accept_rate=0.05)
    model.fit(np.concatenate(faces[:300]), np.repeat(range(300), 2))
    first = model.thresholds_["identify"]
    with monkeypatch.context() as patch:
        patch.setattr(gallery, "calibrate", None)
        model.enroll(np.concatenate(faces[300:360]), np.repeat(range(300, 360), 2))
        assert model.thresholds_["identify"] > first
        model.remove(model.labels_[model._gallery.views[0].sample[0]])
    assert 0.01 < admitted(model, faces[500:, 0]) < 0.08
    model.enroll(np.concatenate(faces[360:500]), np.repeat(range(360, 500), 2))
    assert model._gallery.calibration.changed == 0
    assert 0.01 < admitted(model, faces[500:, 0]) < 0.08


@pytest.mark.parametrize("people", [1, 2, 3, 5])
def test_a_household_knows_its_own_and_turns_most_strangers_away(make_people, people):
    faces = make_people(100, 12)
    with pytest.warns(UserWarning, match="too few people"):
        model = trained(faces[:people, :6], SMALL if people > 2 else "auto")
    assert admitted(model, np.concatenate(faces[:people, 6:])) >= 0.6
    assert admitted(model, faces[5:, 0]) < 0.1
    assert np.mean([result.same for result in model.verify(faces[5:-1, 0], faces[6:, 0])]) < 0.1


@pytest.mark.parametrize("people", [1, 2])
def test_another_method_names_only_copies_of_one_or_two_people(make_people, people):
    faces = make_people(people, 4)
    with pytest.warns(UserWarning, match="Only copies are named"):
        model = trained(faces[:, :3], "2dpca")
    assert (admitted(model, faces[:, 0]), admitted(model, faces[:, 3])) == (1, 0)


@pytest.mark.parametrize("people", [1, 2])
def test_one_or_two_real_people_do_not_let_everyone_in(data_dir, people):
    faces = s2d.load_dataset(data_dir / "orl").images.reshape(40, 10, 112, 92)[1:]
    with pytest.warns(UserWarning, match="too few people"):
        model = trained(faces[:people, :3], "auto")
    assert admitted(model, faces[2:, 0]) < 0.1
    assert admitted(model, np.concatenate(faces[:people, 3:])) > 0.2


def test_strangers_from_the_gallerys_camera_can_lower_a_households_threshold(make_people):
    faces = make_people(300, 3, (20, 16))
    with pytest.warns(UserWarning, match="too few people"):
        model = trained(faces[:2], "auto")
    before = model.thresholds_["identify"]
    model.calibrate(np.concatenate(faces[2:25]), np.repeat(range(2, 25), 3))
    assert model.thresholds_["identify"] < before
    assert admitted(model, faces[25:, 0]) < 0.1


def test_an_edit_keeps_no_threshold_that_strangers_lowered(make_people):
    faces = make_people(35, 3, (20, 16))
    with pytest.warns(UserWarning, match="too few people"):
        plain = trained(faces[:2], "auto")
        model = copy.copy(plain).calibrate(np.concatenate(faces[12:]), np.repeat(range(12, 35), 3))
        assert model.thresholds_["identify"] < plain.thresholds_["identify"]
        for each in (plain, model):
            each.enroll(np.concatenate(faces[2:12]), np.repeat(range(2, 12), 3))
    assert model.thresholds_ == plain.thresholds_


@pytest.mark.parametrize("people", [1, 2])
def test_strangers_from_another_camera_lower_no_threshold(make_people, people):
    foreign = make_people(7, 3, (20, 16), seed=1)
    with pytest.warns(UserWarning, match="too few people"):
        model = trained(make_people(people, 3, (20, 16), noise=12), "auto")
        before = model.thresholds_
        model.calibrate(np.concatenate(foreign), np.repeat(range(10, 17), 3))
    assert model.thresholds_ == before


def test_one_person_under_two_labels_is_reported_and_spoils_no_threshold(make_people):
    faces = make_people(20, 8)
    model = trained(faces[:, :4])
    before = model.thresholds_["identify"]
    with pytest.warns(UserWarning, match="Images of 3, 99 match"):
        model.enroll(faces[3, 4:], 99)
    assert model.thresholds_["identify"] == pytest.approx(before, abs=0.02)


def test_real_strangers_and_newcomers(data_dir):
    data = s2d.load_dataset(data_dir / "orl", size=(56, 46))
    faces = data.images.reshape(40, 10, 56, 46)
    with pytest.warns(UserWarning, match="too few people"):
        model = trained(faces[:20, :5], "auto", 0.01)
        model.enroll(np.concatenate(faces[20:30, :5]), np.repeat(range(20, 30), 5))
    probes = np.concatenate([*faces[:30, 5:], *faces[30:]])
    found = model.evaluate(probes, np.repeat(range(40), [5] * 30 + [10] * 10))
    assert found.cmc[0] > 0.97
    assert found.identified > 0.85
    assert found.strangers_accepted <= 0.05
