"""The views' shortcuts against whitening done in the space of the features."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subspace2d as s2d
from subspace2d.recognition import custom_encoder, templates, views
from subspace2d.recognition.encoders import TransformerEncoder, unit_gain
from subspace2d.recognition.held_out import HeldOut, scores_left_out
from subspace2d.recognition.templates import Templates
from subspace2d.recognition.views import View
from subspace2d.solvers import whitening


@pytest.fixture(autouse=True, scope="module")
def several_panels():
    with patch.object(whitening, "_PANEL", 7):
        yield


sizes = st.lists(st.integers(1, 4), min_size=3, max_size=6)
cases = given(sizes, st.sampled_from([5, 40]), st.booleans(), st.integers(0, 99))


def fitted_view(sizes, width, with_copies, seed, means=True):
    """A view whose last two images, of a new person, were enrolled after the fit."""
    rng, people = np.random.default_rng(seed), np.repeat(range(len(sizes) + 1), [*sizes, 2])
    rows = rng.normal(size=(len(sizes) + 1, width))[people] + rng.normal(size=(len(people), width))
    rows = (10 * rows).astype(np.float32)
    view = View(
        TransformerEncoder(None, "rows"), Templates([rows[:-2]]), None if with_copies else 0.3
    )
    if with_copies:
        copied = np.arange(2 * len(rows) - 4) % (len(rows) - 2)
        view = view.with_copies(rows[copied] + rng.normal(0, 9, (len(copied), width)), copied)
    with patch.object(views, "HANDFUL", 2):
        return view.whitened(people[:-2], seed, means=means).extended(rows[-2:]), rows, people


def plain_cosines(view, rows, people, seen):
    """All the rows' cosines, under the centre and the scatter of those marked as seen."""
    seen, rows = seen & (view.fitted >= 0), rows.astype(float)
    within = [rows[i] - rows[seen & (people == people[i])].mean(0) for i in np.flatnonzero(seen)]
    scatter = np.transpose(within) @ within / view.ridge
    if view.copies is not None:
        moves = (view.copies - rows[view.copied])[seen[view.copied]]
        scatter += moves.T @ moves / (view.ridge * views._COPY_RIDGE / views._RIDGE)
    if view.means:
        means = np.array([rows[seen & (people == p)].mean(axis=0) for p in set(people[seen])])
        means -= means.mean(axis=0)
        scatter += means.T @ means / (view.ridge * views._MEAN_RIDGE / views._RIDGE)
    values, vectors = np.linalg.eigh(scatter)
    whitened = (rows - rows[seen].mean(axis=0)) @ vectors / np.sqrt(1 + values)
    whitened /= np.linalg.norm(whitened, axis=1, keepdims=True)
    return whitened @ whitened.T


@cases
def test_scores_and_vectors_give_the_plain_whitened_cosine(sizes, width, with_copies, seed):
    view, rows, people = fitted_view(sizes, width, with_copies, seed)
    expected = plain_cosines(view, rows, people, people >= 0)
    np.testing.assert_allclose(view.scores(rows), expected, atol=1e-3)
    np.testing.assert_allclose(view.embed(rows) @ view.embed(rows).T, expected, atol=1e-3)
    np.testing.assert_allclose(
        view.pair_scores(rows[:-1], rows[1:]), expected.diagonal(1), atol=1e-3
    )


@cases
def test_leaving_out_an_image_equals_a_refit(sizes, width, with_copies, seed):
    view, rows, people = fitted_view(sizes, width, with_copies, seed, means=False)
    for index, scores in enumerate(scores_left_out(view)):
        expected = plain_cosines(view, rows, people, np.arange(len(rows)) != index)
        np.testing.assert_allclose(scores, expected[index, :-2], atol=2e-3)


@cases
def test_leaving_out_people_equals_a_refit(sizes, width, with_copies, seed):
    view, rows, people = fitted_view([*sizes, 2], width, with_copies, seed)
    out = np.r_[np.flatnonzero(people < 2), len(rows) - 1]
    held, others = HeldOut(view, out), np.setdiff1d(range(len(rows)), out)
    expected, members = plain_cosines(view, rows, people, people >= 2)[out], np.arange(len(out))
    scores = held.scores(members, held.columns(others))
    np.testing.assert_allclose(scores, expected[:, np.r_[out, others]], atol=2e-3)
    np.testing.assert_allclose(held.scores_among(members), expected[:, out], atol=2e-3)


@cases
def test_a_downdate_equals_a_refit(sizes, width, with_copies, seed):
    view, rows, people = fitted_view([*sizes, 2], width, with_copies, seed)
    kept = people != 1
    expected = plain_cosines(view, rows, people, kept)[:, kept]
    np.testing.assert_allclose(view.downdated(kept).scores(rows), expected, atol=2e-3)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=6), st.integers(0, 99))
def test_blocks_act_as_one_array(lengths, seed):
    rng = np.random.default_rng(seed)
    blocks = [rng.integers(-127, 128, (length, 7), np.int8) for length in lengths]
    whole, kept = np.concatenate(blocks), rng.random(sum(lengths)) < 0.7
    store = Templates(blocks).keeping(kept).extended(blocks[:1])
    whole, queries = np.concatenate([whole[kept], blocks[0]]), rng.normal(size=(3, 7))
    order = rng.permutation(len(whole))
    np.testing.assert_array_equal(store[order], whole[order])
    np.testing.assert_allclose(store.products(queries), queries @ whole.T, atol=1e-3)


def test_the_first_scan_and_later_ones_are_equal_and_right_even_at_the_extremes(monkeypatch):
    monkeypatch.setattr(templates, "_WORTH_COMPILING", 0)
    monkeypatch.setattr(templates, "_scans", iter([0, 0, 1, 1]))
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.integers(-127, 128, (9, 3104)), np.full(3104, 127)]).astype(np.int8)
    queries = np.vstack([rng.normal(size=3104), np.ones(3104)])
    first, products = (Templates([rows[:4], rows[4:]]).products(queries) for _ in range(2))
    np.testing.assert_array_equal(first, products)
    lengths = np.outer(*(np.linalg.norm(each, axis=1) for each in (queries, rows)))
    np.testing.assert_allclose(products / lengths, queries @ rows.T / lengths, atol=1e-4)


def test_a_large_gallery_is_whitened_by_people_with_several_images():
    people = np.r_[np.arange(20), [20] * 9, [21] * 4, [-1] * 5]
    chosen = people[views.whitening_sample(people, 10, seed=0)]
    assert sorted(chosen) == [20] * 6 + [21] * 4


@pytest.mark.parametrize("scheme", ["right", "left", "bilateral", "direct"])
def test_an_ensemble_gives_the_weighted_mean_of_its_members_inner_products(make_people, scheme):
    images, people = np.concatenate(make_people(4, 4, noise=40)), np.repeat(range(4), 4)
    method = s2d.PCA2D(scheme=scheme)
    ensemble = s2d.RandomSubspace2D(
        method, n_estimators=6, n_components=2, pool=5, exponent=1, random_state=0
    )
    view = custom_encoder.fit_view(ensemble, images, people)
    features = view.encoder.features(view.encoder.templates(images))

    ensemble.fit(unit_gain(images, False), people)
    fit, expected = ensemble.method_, 0
    centred = unit_gain(images, False) - fit.mean_
    for member, weight in enumerate(ensemble.weights_):
        basis = {
            side: getattr(fit, f"{side}_basis_")[:, draws[member]]
            for side, draws in ensemble.subspaces_.items()
        }
        left, right = basis.get("left", np.eye(14)).T, basis.get("right", np.eye(12))
        parts = (
            [centred @ right, left @ centred] if scheme == "direct" else [left @ centred @ right]
        )
        expected += weight * sum(np.einsum("aij,bij->ab", part, part) for part in parts)
    np.testing.assert_allclose(features @ features.T, expected, atol=1e-4)
