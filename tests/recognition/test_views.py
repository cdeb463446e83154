"""The views' shortcuts against whitening done in the space of the features."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subspace2d.recognition import views
from subspace2d.recognition.encoders import TransformerEncoder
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


def test_a_large_gallery_is_whitened_by_people_with_several_images():
    people = np.r_[np.arange(20), [20] * 9, [21] * 4, [-1] * 5]
    chosen = people[views.whitening_sample(people, 10, seed=0)]
    assert sorted(chosen) == [20] * 6 + [21] * 4
