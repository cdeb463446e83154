"""The random-subspace ensemble against a member-by-member version."""

from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import subspace2d as s2d
from subspace2d.solvers import member_search, members, voting


@pytest.fixture(scope="module")
def data(make_images):
    images, labels = make_images(6, 10, (9, 7), noise=90)
    labels = np.array(list("fedcba"))[labels]
    return images[::2], labels[::2], images[1::2], labels[1::2]


def member_vectors(model, member, images):
    """A member's feature, as a list of (n, length) projections."""
    x, drawn = images - model.method_.mean_, model.subspaces_
    u = model.method_.right_basis_[:, drawn["right"][member]] if "right" in drawn else None
    v = model.method_.left_basis_[:, drawn["left"][member]] if "left" in drawn else None
    if model.method_.scheme == "bilateral":
        return list(np.moveaxis(v.T @ x @ u, 2, 0))
    return [x @ c for c in (u.T if u is not None else [])] + [
        c @ x for c in (v.T if v is not None else [])
    ]


def plain_votes(model, member, train, labels, test=None):
    a, b = (member_vectors(model, member, x) for x in (train if test is None else test, train))
    if model.metric == "columns":
        distances = sum(cdist(p, q) for p, q in zip(a, b, strict=True))
    else:
        distances = cdist(np.hstack(a), np.hstack(b), model.metric)
    if test is None:
        np.fill_diagonal(distances, np.inf)
    nearest = labels[np.argsort(distances)[:, : model.n_neighbors]]
    return np.array([Counter(sorted(row)).most_common(1)[0][0] for row in nearest])


@pytest.mark.parametrize("method", ["r2dlda", "l2dlda", "b2dlda", "db2dpca"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "columns"])
@pytest.mark.parametrize(("count", "tile"), [(1, 512), (3, 7)])
def test_it_is_the_plain_ensemble(method, metric, count, tile, data, monkeypatch):
    monkeypatch.setattr(members, "_TILE", tile)
    train, labels, test, truth = data
    model = s2d.RandomSubspace2D(
        method, n_estimators=7, n_components=(3, 2), n_neighbors=count, metric=metric, pool=None
    )
    model.set_params(exponent=2, random_state=0).fit(train, labels)
    inside = np.array([plain_votes(model, t, train, labels) for t in range(7)])
    votes = np.array([plain_votes(model, t, train, labels, test) for t in range(7)])
    scores = np.array([adjusted_rand_score(labels, row) for row in inside])
    weights = np.maximum(scores, 0) ** 2
    shares = np.transpose([weights @ (votes == label) for label in model.classes_]) / weights.sum()
    assert_allclose(model.ari_, scores, atol=1e-12)
    assert_array_equal(model.predict_members(test), votes)
    assert_allclose(model.predict_proba(test), shares, atol=1e-12)
    assert model.entropy_ == voting.entropy(inside != labels)
    assert model.entropy(test, truth) == voting.entropy(votes != truth)


@pytest.mark.parametrize("method", ["r2dlda", "b2dlda", "db2dpca"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_kernel_finds_the_plain_votes(method, metric, data, kernels, monkeypatch):
    monkeypatch.setattr(members, "_SINGLE_FROM", 0)
    monkeypatch.setattr(members, "_COMPILED_FROM", 0)
    train, labels, test, _ = data
    model = s2d.RandomSubspace2D(method, n_estimators=4, n_components=(3, 2), metric=metric)
    with kernels(member_search, "_scan"):
        model.set_params(pool=5, exponent=2, random_state=0).fit(train, labels)
        votes = model.predict_members(test)
    assert_array_equal(votes, [plain_votes(model, t, train, labels, test) for t in range(4)])
    inside = [plain_votes(model, t, train, labels) for t in range(4)]
    assert_allclose(model.ari_, [adjusted_rand_score(labels, row) for row in inside], atol=1e-12)


def test_members_draw_distinct_eigenvectors_from_the_pool(data):
    model = s2d.RandomSubspace2D("b2dlda", n_components=3, pool=5, random_state=0).fit(*data[:2])
    for drawn in model.subspaces_.values():
        assert drawn.shape == (50, 3) and set(drawn.ravel()) == set(range(5))
        assert np.all(np.diff(drawn) > 0)
    assert not np.array_equal(model.subspaces_["left"], model.subspaces_["right"])


@pytest.mark.parametrize("method", ["r2dlda", "b2dpca", "pca", "fisherfaces", "2dpca-l1"])
def test_automatic_settings_repeat_as_fixed_ones_on_any_number_of_threads(method, data):
    train, labels, test, _ = data
    auto = s2d.RandomSubspace2D(method, n_estimators=9, n_components="auto", random_state=1)
    auto.fit(train, labels)
    fixed = s2d.RandomSubspace2D(method, n_estimators=9, random_state=1, n_jobs=3).set_params(
        n_components=auto.n_components_, pool=int(np.max(auto.pool_)), exponent=auto.exponent_
    )
    assert_array_equal(fixed.fit(train, labels).predict_proba(test), auto.predict_proba(test))


def test_the_automatic_pool_leaves_out_noise():
    rng, labels = np.random.default_rng(0), np.arange(80) % 10
    images = rng.normal(size=(80, 40, 40))
    images[:, :5, :5] += 1.2 * rng.normal(size=(10, 5, 5))[labels]
    auto, every = (
        s2d.RandomSubspace2D("b2dlda", n_components=3, pool=pool, random_state=0)
        .fit(images[:50], labels[:50])
        .score(images[50:], labels[50:])
        for pool in ("auto", None)
    )
    assert auto > 0.8 and every < auto - 0.2


@pytest.mark.parametrize("labels", [["a"] * 4, list("abcd")])
def test_one_class_or_one_image_a_class(labels, data):
    images = data[0][:4]
    assert s2d.RandomSubspace2D("2dpca").fit(images, labels).score(images, labels) == 1
    with pytest.raises(ValueError, match="2DPCA"):
        s2d.RandomSubspace2D("r2dlda").fit(images, labels)


def test_singular_scatter_and_two_images_a_class(make_images):
    images, labels = make_images(3, 2)
    images[:, :, 0], images[1] = 0, images[0]
    assert s2d.RandomSubspace2D(random_state=0).fit(images, labels).score(images, labels) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "glram"}, "ordered basis"),
        ({"method": "f-2dpca"}, "ordered basis"),
        ({"n_components": 8}, "limit is 7"),
        ({"n_components": 4, "pool": 3}, "limit is 3"),
        ({"n_components": 0.5}, "whole number"),
        ({"exponent": -1}, "exponent"),
        ({"n_neighbors": 31}, "n_neighbors"),
    ],
)
def test_bad_settings(settings, message, data):
    with pytest.raises(ValueError, match=message):
        s2d.RandomSubspace2D(**settings).fit(*data[:2])


def test_grid_search_on_stacks(make_images):
    search = GridSearchCV(s2d.RandomSubspace2D(random_state=0), {"n_components": [1, 3]}, cv=2)
    assert search.fit(*make_images(4, 6)).best_score_ == 1


@parametrize_with_checks([s2d.RandomSubspace2D()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["rs-r2dlda", "rs-b2dlda"])
def test_the_defaults_beat_the_paper_on_orl(method, data_dir):
    orl = s2d.load_dataset(data_dir / "orl")
    result = s2d.compare(orl.images, orl.labels, method, n_components=5, cv="per-class:5x5")
    assert result.scores[method, "nn"].mean() > 0.948


@pytest.mark.parametrize("gain", [1, 1e25])
@pytest.mark.parametrize(("method", "metric"), [("r2dlda", "cosine"), ("2d2pca", "euclidean")])
def test_a_large_gallery_votes_in_float32_as_in_float64(method, metric, gain, make_images):
    images, labels = make_images(8, 12, (10, 9), noise=80)
    model = s2d.RandomSubspace2D(method, metric=metric, pool=8, exponent=2, random_state=0)
    votes = model.fit(gain * images[::2].astype(float), labels[::2]).predict_members(
        gain * images[1::2].astype(float)
    )
    with patch("subspace2d.solvers.members._SINGLE_FROM", 0):
        np.testing.assert_array_equal(
            model.predict_members(gain * images[1::2].astype(float)), votes
        )


def test_many_images_are_scored_on_a_sample(make_images):
    images, labels = make_images(5, 80, (6, 8), noise=150)
    model = s2d.RandomSubspace2D(n_components=2, pool=8, exponent=2, random_state=0)
    whole = model.fit(images, labels).ari_
    with patch("subspace2d.classifiers.ensemble._MOST_SCORED", 200):
        sampled = model.fit(images, labels).ari_
    assert 0 < np.abs(sampled - whole).mean() < 0.05
