"""The criteria that also have a form for both sides at once."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import fractional_matrix_power

import subspace2d as s2d
from subspace2d.core.fit_cache import FitCache
from subspace2d.solvers import nuclear
from subspace2d.solvers.iteration import Stop
from subspace2d.solvers.nuclear import improve
from subspace2d.solvers.self_paced import self_paced
from subspace2d.solvers.singular import nuclear_norm


@pytest.fixture
def images(smooth_images):
    return smooth_images(occluded=8)


def fit(spec, images, k=3, **settings):
    return s2d.make_method(spec, n_components=k, **settings).fit(images)


def errors(method, images):
    return images - method.inverse_transform(method.transform(images))


@given(seed=st.integers(0, 999), height=st.integers(2, 8), two_sided=st.booleans())
def test_a_nuclear_step_follows_the_equations(seed, height, two_sided, same_span):
    rng = np.random.default_rng(seed)
    images, right = rng.normal(size=(6, height, 6)), np.linalg.qr(rng.normal(size=(6, 2)))[0]
    left = np.linalg.qr(rng.normal(size=(height, height - 1)))[0] if two_sided else None
    p = left @ left.T if two_sided else np.eye(height)
    scatter, value = 0, 0
    for x in images:
        error = x - p @ x @ right @ right.T
        d = fractional_matrix_power(error @ error.T + 0.01 * np.eye(height), -0.5).real
        scatter += x.T @ (d @ p + p @ d - p @ d @ p) @ x
        value += np.hypot(np.linalg.svdvals(error), 0.1).sum()
    found = improve(images, left, right, 0.1)
    assert found[0] == pytest.approx(value)
    same_span(found[1], np.linalg.eigh(scatter)[1][:, -2:])


@pytest.mark.parametrize(("name", "start"), [("n-2dpca", "2dpca"), ("nb-2dpca", "2d2pca")])
def test_the_nuclear_error_falls_below_that_of_the_start(name, start, images, never_rises):
    method = fit(name, images)
    never_rises(method.objective_history_["right"])
    ours, theirs = (
        np.linalg.svdvals(errors(m, images)).sum() for m in (method, fit(start, images))
    )
    assert ours < theirs
    assert method.objective_history_["right"][-1] == pytest.approx(ours, rel=1e-3)


@given(st.integers(1, 20), st.integers(1, 9), st.integers(1, 9), st.integers(0, 9), st.booleans())
def test_the_smoothed_norm_and_its_gradient_are_those_of_the_svd(n, height, width, rank, single):
    rng = np.random.default_rng(n)
    stack = rng.normal(size=(n, height, rank)) @ rng.normal(size=(n, rank, width)) / 5
    left, values, right = np.linalg.svd(stack, full_matrices=False)
    sizes = np.hypot(values, 0.01)
    value, gradients = nuclear_norm(stack.astype(np.float32 if single else float), 0.01)
    assert value == pytest.approx(sizes.sum(), rel=1e-4)
    np.testing.assert_allclose(gradients, left * (values / sizes)[:, None] @ right, atol=0.02)


@pytest.mark.parametrize(("tol", "gain"), [(1e-5, 1), (1e-5, 1e25), (1e-8, 1)])
def test_quasi_newton_steps_end_lower_and_sooner_than_reweighting(tol, gain, monkeypatch):
    images = gain * np.random.default_rng(0).standard_t(5, (90, 12, 9)).cumsum(axis=2)
    quick = fit("n-2dpca", images, tol=tol)
    monkeypatch.setattr(nuclear, "_MANY_VALUES", np.inf)
    plain = fit("n-2dpca", images, tol=tol)
    ours, theirs = (np.linalg.svdvals(errors(m, images)).sum() for m in (quick, plain))
    assert ours <= theirs * (1 + 1e-7)
    assert quick.objective_history_["right"][-1] == pytest.approx(ours, rel=1e-3)
    assert 2 * quick.n_iter_ < plain.n_iter_


def test_errors_that_can_vanish_are_left_to_reweighting():
    rng = np.random.default_rng(0)
    images = rng.normal(size=(60, 12, 3)) @ rng.normal(size=(3, 14))
    images[:10] += 3 * rng.normal(size=(10, 12, 14))
    images = np.concatenate([images, -images])
    assert np.abs(errors(fit("n-2dpca", images), images)[10:60]).max() < 0.01


def test_the_nuclear_norm_of_a_row_is_its_length(images, same_span):
    rows = images[:, :1]
    same_span(*(fit(n, rows, tol=1e-12).right_basis_ for n in ("n-2dpca", "f-2dpca")), atol=1e-3)


def test_nb_with_a_full_left_side_is_n(images, same_span):
    two, one = fit("nb-2dpca", images, (10, 3)), fit("n-2dpca", images)
    same_span(two.right_basis_, one.right_basis_)


def test_a_self_paced_step_follows_the_equations(images, same_span):
    start = fit("2d2pca", images)
    e = np.linalg.norm(errors(start, images), axis=(1, 2))
    d = (np.exp(-5 * e / e.max()) / e)[:, None, None]
    mean = (d * images).sum(axis=0) / d.sum()
    x, u = images - mean, start.right_basis_
    v = np.linalg.eigh((d * x @ u @ u.T @ x.mT).sum(axis=0))[1][:, -3:]
    u = np.linalg.eigh((d * x.mT @ v @ v.T @ x).sum(axis=0))[1][:, -3:]
    bases, _ = self_paced(images, {0: 3, 1: 3}, Stop(max_iter=1), FitCache(), pace=5, rounds=1)
    same_span(bases[0].vectors, v)
    same_span(bases[1].vectors, u)
    np.testing.assert_allclose(bases[1].mean, mean)


@pytest.mark.parametrize("scheme", ["right", "alternating"])
def test_a_round_never_rises(images, scheme, never_rises):
    never_rises(fit("sp2dpca", images, rounds=1, scheme=scheme).objective_history_["right"])


def test_occluded_images_get_little_trust(images):
    _, trust = self_paced(images, {0: 5, 1: 5}, Stop(), FitCache(), pace=5, rounds=5)
    assert trust[:8].mean() < trust[8:].mean() / 10


def test_no_pace_and_a_full_left_side_is_omf(images, same_span):
    ours, omf = fit("sp2dpca", images, (10, 3), pace=0, rounds=1), fit("omf-2dpca", images)
    same_span(ours.right_basis_, omf.right_basis_)
    np.testing.assert_allclose(ours.mean_, omf.mean_)
