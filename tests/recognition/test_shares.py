"""Several views, and the shares that they earn: colour, mirror images and lists of methods."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import logsumexp

import subspace2d as s2d
from subspace2d.recognition import shares
from subspace2d.recognition.colors import ColorHistogram

pytestmark = pytest.mark.filterwarnings("ignore:There are too few people")

PEOPLE = np.repeat(range(8), 3)
ARE_MATES = PEOPLE[:, None] == PEOPLE


def features(model):
    return {each["method"]: each for each in model.describe()["features"]}


@given(st.lists(st.floats(0, 3), min_size=2, max_size=4), st.integers(0, 99))
def test_shares_are_those_of_a_plain_softmax_regression(signals, seed):
    rng = np.random.default_rng(seed)
    tables = [rng.uniform(0.1, 9) * (s * ARE_MATES + rng.normal(size=(24, 24))) for s in signals]
    spreads = np.array([table[~ARE_MATES].std() for table in tables])

    def loss(slopes):
        logits = np.tensordot(slopes / spreads, tables, 1) - 1e9 * np.eye(24)
        chances = np.exp(logsumexp(logits, axis=1, b=ARE_MATES) - logsumexp(logits, axis=1))
        losses = -np.log(chances + shares._MISFILED)
        return losses.sum() + shares._RIDGE / 2 * np.sum(
            (slopes - shares._PRIOR / len(tables)) ** 2
        )

    slopes = minimize(loss, np.ones(len(tables)), bounds=[(0, None)] * len(tables)).x
    if slopes.sum() > 0.5:
        found = shares._regression(tables, PEOPLE, [True] * len(tables)).weights
        np.testing.assert_allclose(found, slopes / spreads / (slopes / spreads).sum(), atol=0.03)


def test_a_view_of_noise_gets_nothing_but_two_sound_views_share():
    noise = np.random.default_rng(0).normal(size=(2, 24, 24))
    sound = noise + 3 * ARE_MATES
    assert shares.learn_shares([noise[0], sound[1]], PEOPLE, [True] * 2).weights.tolist() == [0, 1]
    assert shares.learn_shares(sound, PEOPLE, [True] * 2).weights.min() > 0.3


def test_with_one_image_a_person_the_views_asked_for_have_an_equal_say():
    table = np.random.default_rng(0).normal(size=(9, 9))
    found = shares.learn_shares([table, 3 * table.T, table], np.arange(9), [True, True, False])
    np.testing.assert_allclose(found.weights, [0.75, 0.25, 0], atol=1e-6)


@given(st.integers(0, 99), st.floats(0.01, 300))
def test_a_histogram_sums_to_one_and_ignores_gain_and_place(seed, gain):
    image = np.random.default_rng(seed).integers(256, size=(6, 5, 3))
    first, second = ColorHistogram().templates(np.stack([image, gain * image[::-1]]))
    assert np.sum(first**4) == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(first**4, second**4, atol=1e-5)


@pytest.mark.parametrize("method", ["auto", "2dpca"])
@pytest.mark.parametrize("is_one_paint", [False, True])
def test_a_part_in_other_colours_is_not_named(make_people, method, is_one_paint, tmp_path):
    paints = np.random.default_rng(0).uniform([0.8, 0, 0], [1, 0.4, 1], (9, 3))
    parts = (
        make_people(9, 4)[..., None] * paints[[0] * 9 if is_one_paint else ...][:, None, None, None]
    )
    model = s2d.Recognizer(method, n_components=4, color=True).fit(
        np.concatenate(parts[:8, :3]), PEOPLE
    )
    s2d.save(model.enroll(parts[8, :3], 8).remove(0), tmp_path / "m.s2d")
    model = s2d.load_matcher(tmp_path / "m.s2d")
    assert [result.label for result in model.identify(parts[1:, 3])] == list(range(1, 9))
    assert {result.label for result in model.identify(parts[1:, 3][..., [1, 0, 2]])} == {None}


def test_colour_decides_where_nothing_else_can_and_is_exported(cli, make_people, tmp_path):
    paints = np.random.default_rng(0).uniform(0.1, 1, (8, 1, 1, 1, 3))
    parts = (make_people(1, 32).reshape(8, 4, 14, 12, 1) * paints).astype(np.uint8)
    np.savez(tmp_path / "a.npz", images=np.concatenate(parts[:, :3]), labels=PEOPLE)
    assert cli("train", tmp_path / "a.npz", "--color", "-o", tmp_path / "m.s2d").status == 0
    model = s2d.load(tmp_path / "m.s2d")
    assert features(model)["ColorHistogram"]["weight"] > 0.4
    assert model.predict(parts[:, 3]).tolist() == list(range(8))

    session = pytest.importorskip("onnxruntime").InferenceSession
    model.set_params(n_components=3).fit(parts[:, 0], range(8))  # Both views then have a share.
    path = s2d.export_onnx(model, tmp_path / "m.onnx")[0]
    [vectors] = session(path).run(None, {"images": parts[:, 3].astype(np.float32)})
    assert np.vecdot(vectors, model.embed(parts[:, 3])).min() > 0.999


@pytest.mark.parametrize("is_symmetric", [True, False])
def test_mirror_images_are_used_only_for_symmetric_things(make_people, is_symmetric, tmp_path):
    faces = make_people(10, 2, (20, 16)).astype(float)
    faces += 0.7 * is_symmetric * faces[..., ::-1]
    model = s2d.Recognizer(n_components=4).fit(faces[:8, 0], range(8))
    s2d.save(model.enroll(faces[8:, 0], [8, 9]).remove(0), tmp_path / "m.s2d")
    model = s2d.load(tmp_path / "m.s2d")
    [view] = model._gallery.views
    assert features(model)["Descriptor"]["mirrored"] == is_symmetric
    assert not is_symmetric or sorted(view.copied[view.mirrored]) == list(range(9))
    assert model.predict(faces[1:, 1]).tolist() == list(range(1, 10))


def test_a_method_earns_no_share_by_having_learnt_the_labels(make_people):
    faces = make_people(9, 4, noise=25)
    model = s2d.Recognizer(["auto", "fisherfaces", "2dpca"], n_components=4)
    model.fit(np.concatenate(faces[:8, :3]), PEOPLE).enroll(faces[8, :3], 8)
    gallery = model._gallery
    assert len(gallery.fold_views) == 3 * len(gallery.refitted) == 6
    assert sum(view.weight for view in gallery.views) == pytest.approx(1)
    assert features(model)["Fisherfaces"]["weight"] < 0.5
    assert model.predict(faces[:, 3]).tolist() == list(range(9))


@pytest.mark.parametrize("methods", [[], ["2dpca", "auto"]])
def test_a_list_has_a_method_and_any_default_first(make_images, methods):
    with pytest.raises(ValueError, match="A list of methods"):
        s2d.Recognizer(methods).fit(*make_images())


def test_a_good_view_does_not_lose_its_share_to_a_worse_one_that_is_like_it():
    rng, people = np.random.default_rng(0), np.repeat(range(20), 6)
    are_mates = people[:, None] == people
    plain, noise, more_noise = rng.normal(size=(3, 120, 120))
    wide = 3 * (people[:, None] % 5 == people % 5)  # It makes the spread large, and so the slope.
    good = wide + 0.6 * are_mates + 0.25 * noise
    tables = [plain, good + 0.25 * more_noise, good]
    weights = shares.learn_shares(tables, people, [True, False, False]).weights
    assert weights[2] > 3 * weights[1]
