"""The greedy and penalised solvers, against their equations."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

import subspace2d as s2d
from subspace2d.solvers.centred import principal_start
from subspace2d.solvers.greedy import class_weights
from subspace2d.solvers.iteration import Stop
from subspace2d.solvers.penalised import regression

LABELS = np.arange(40) % 4


@pytest.fixture
def images(smooth_images):
    return smooth_images(occluded=8)


def fit(spec, images, k=3, **settings):
    return s2d.make_method(spec, n_components=k, **settings).fit(images, LABELS[: len(images)])


def plain_greedy(images, k, s=1, p=2, sparsity=0, smoothness=0, weights=None, full_rank=False):
    """The published loop: an image at a time, on deflated copies of the images."""
    original = images - images.mean(axis=0)
    weights = np.ones(len(images)) if weights is None else weights
    eye = np.eye(images.shape[2])
    laplacian, basis = np.diff(eye, axis=0).T @ np.diff(eye, axis=0), eye[:, :0]
    for u in fit("2dpca", images, k).right_basis_.T:
        deflation = eye - basis @ basis.T
        if full_rank and np.linalg.eigvalsh(deflation)[0] < -1:  # It amplifies earlier vectors.
            deflation = eye - basis @ np.linalg.pinv(basis)
        pairs = list(zip(weights, original @ deflation, strict=True))
        u, before = u / np.linalg.norm(u, p), math.nan
        while True:
            value = sum(q * np.sum(np.abs(x @ u) ** s) for q, x in pairs)
            if abs(value - before) <= 1e-4 * before:
                break
            v = sum(q * x.T @ (np.abs(x @ u) ** (s - 1) * np.sign(x @ u)) for q, x in pairs)
            if sparsity:
                n = np.diag(np.abs(u))
                u = n @ np.linalg.solve(n + sparsity * eye + smoothness * laplacian @ n, v)
            elif p < 1:
                u = np.abs(u) ** (2 - p) * v
            elif p == 1:
                u = eye[np.abs(v).argmax()] * np.sign(v)
            else:
                u = np.abs(v) ** (1 / (p - 1)) * np.sign(v)
            u, before = u / np.linalg.norm(u, p), value
        basis = np.column_stack([basis, u])
    return basis


def assert_equal_up_to_signs(a, b):
    np.testing.assert_allclose(a * np.sign(np.sum(a * b, axis=0)), b, atol=1e-8)


@pytest.mark.parametrize(
    "norms",
    [
        {},
        {"s": 1.5, "p": 1.5},
        {"s": 3, "p": 3},
        {"p": 0.5},
        {"p": 1},
        {"p": math.inf},
        {"s": 3, "p": 3, "full_rank": True},
        {"p": math.inf, "full_rank": True},
        {"sparsity": 0.1},
        {"sparsity": 0.1, "smoothness": 1},
    ],
    ids=str,
)
def test_the_whole_stack_solver_is_the_published_loop(images, norms):
    method = fit("g2dpca", images, **norms)
    basis = method.right_basis_
    assert_equal_up_to_signs(basis, plain_greedy(images, 3, **norms))
    rebuilt = (images - method.mean_) @ basis @ np.linalg.pinv(basis) + method.mean_
    np.testing.assert_allclose(
        method.inverse_transform(method.transform(images)), rebuilt, atol=1e-14
    )


@pytest.mark.parametrize(
    ("name", "norms"), [("g2dpca", {"s": 1.9, "p": 2.2}), ("2dpcal1-s", {"sparsity": 0.1})]
)
def test_thirty_components_follow_the_paper_though_they_lose_rank(name, norms, smooth_images):
    images = smooth_images(20, (6, 32)) + np.random.default_rng(0).normal(0, 0.005, (20, 6, 32))
    method = fit(name, images, 30, **norms)
    assert_equal_up_to_signs(method.right_basis_, plain_greedy(images, 30, **norms))
    assert np.linalg.cond(method.right_basis_) > 1e7
    # The features' rounding errors must not be magnified.
    double, single = (
        method.inverse_transform(method.transform(images.astype(dtype))) for dtype in "df"
    )
    np.testing.assert_allclose(single, double, atol=1e-3)


@pytest.mark.parametrize("rank", [8, 2])
@pytest.mark.parametrize(
    "spec",
    [
        *(f"g2dpca:p={p}" for p in (0.5, 1.5, 2.5, 10, "inf")),
        "g2dpca:s=2:p=inf",
        "g2dpca:smoothness=1000",
        "2dpcal1-s:sparsity=10",
        "class-weighted-2dpca:p=inf",
    ],
)
def test_every_norm_gives_a_basis_of_full_rank_if_asked(spec, rank, images):
    images = images[..., :rank] @ images[0, :rank]
    assert np.linalg.cond(fit(spec, images, None, full_rank=True).right_basis_) < 1e5
    published = fit(spec, images, None)
    errors = published.inverse_transform(published.transform(images)) - images
    assert np.linalg.norm(errors) <= np.linalg.norm(images - published.mean_)


@given(
    seed=st.integers(0, 999), s=st.floats(1, 3), p=st.sampled_from([0.5, 1, 1.3, 2, 4, math.inf])
)
def test_no_step_lowers_the_dispersion(seed, s, p, never_rises):
    images = np.random.default_rng(seed).laplace(size=(8, 3, 5))
    never_rises(-fit("g2dpca", images, s=s, p=p).objective_history_["right"])


@pytest.mark.parametrize("name", ["2dpca-l1", "2dpca-tl1", "class-weighted-2dpca"])
@pytest.mark.parametrize("rank", [8, 2])
def test_the_basis_is_orthonormal_even_past_the_rank(name, rank, images, never_rises):
    method = fit(name, images[..., :rank] @ images[0, :rank], None)
    np.testing.assert_allclose(method.right_basis_.T @ method.right_basis_, np.eye(8), atol=1e-9)
    never_rises(-method.objective_history_["right"])


def test_limits_are_simpler_methods(images, same_span):
    l1 = fit("2dpca-l1", images, tol=1e-12).right_basis_
    same_span(fit("g2dpca:s=2", images).right_basis_, fit("2dpca", images).right_basis_)
    same_span(fit("2dpcal1-s:sparsity=1e-12", images, tol=1e-12).right_basis_, l1)
    same_span(fit("class-weighted-2dpca:class_share=0", images, tol=1e-12).right_basis_, l1)
    far = fit("2dpca-tl1:a=1e6", images, 1, tol=1e-12).right_basis_
    x = images - images.mean(axis=0)
    assert np.abs(x @ far).sum() == pytest.approx(np.abs(x @ l1[:, 0]).sum(), rel=1e-3)


def test_the_transformed_objective_is_that_of_pixels_in_a_range_of_one(images):
    method = fit("2dpca-tl1", 255 * images)
    z = np.abs((images - images.mean(axis=0)) @ method.right_basis_) / np.ptp(images)
    assert method.objective_history_["right"][-1] == pytest.approx(np.sum(1.5 * z / (0.5 + z)))


def test_vectors_grow_sparse(images):
    def entries(spec):
        return np.sum(np.abs(fit(spec, images, 1, tol=1e-10, max_iter=5000).right_basis_) > 1e-4)

    counts = [entries(f"2dpcal1-s:sparsity={weight}") for weight in (0.001, 1, 100)]
    assert 8 == counts[0] >= counts[1] >= counts[2] == 1
    assert entries("g2dpca:p=1") == entries("g2dpca:p=0.5") == 1


def test_vectors_grow_smooth(images):
    bases = [fit("2dpcal1-s", images, 1, smoothness=eta).right_basis_ for eta in (0, 1, 10)]
    roughness = [np.linalg.norm(np.diff(basis, axis=0)) for basis in bases]
    assert roughness[0] > roughness[1] > roughness[2]


def test_penalties_need_the_euclidean_constraint(images):
    with pytest.raises(ValueError, match="need p=2"):
        fit("2dpcal1-s:p=1", images)


def test_classes_weigh_by_their_leading_variance(images):
    classes = [images[c::4] - images[c::4].mean(axis=0) for c in range(4)]
    q = np.array([np.linalg.eigvalsh((x.mT @ x).mean(axis=0))[-1] for x in classes])
    weights = 0.5 + 0.5 * 40 * (q / q.sum())[LABELS] / 10
    np.testing.assert_allclose(class_weights(images, LABELS, 0.5), weights)
    found = fit("class-weighted-2dpca:s=1.5", images).right_basis_
    assert_equal_up_to_signs(found, plain_greedy(images, 3, s=1.5, weights=weights))


def test_a_regression_step_follows_the_equations(images):
    start = principal_start(images, 3)
    s, p = start.scatter / np.trace(start.scatter), start.basis
    penalty = np.diag(1e-3 + 1e-2 / (2 * np.linalg.norm(p, axis=1)))
    b = np.linalg.solve(s + penalty, s @ p)
    side = regression(start, 1e-3, 1e-2, Stop(max_iter=1))
    np.testing.assert_allclose(side.vectors, b, atol=1e-12)
    rest = np.eye(8) - b @ side.inverse
    value = (
        np.trace(rest.T @ s @ rest) + 1e-3 * np.sum(b**2) + 1e-2 * np.linalg.norm(b, axis=1).sum()
    )
    assert side.history[-1] == pytest.approx(value)


def test_the_ridge_alone_finds_2dpca_from_any_start(images, same_span):
    start = principal_start(images, 3)
    random = np.linalg.qr(np.random.default_rng(0).normal(size=(8, 3)))[0]
    side = regression(start._replace(basis=random), 1e-3, 0, Stop(1000, 1e-15))
    same_span(side.vectors, start.basis, atol=1e-5)


def test_the_row_penalty_drops_columns(images, never_rises):
    method = fit("regression-2dpca:sparsity=0.15", images, tol=1e-10)
    never_rises(method.objective_history_["right"])
    assert 0 < np.sum(np.linalg.norm(method.right_basis_, axis=1) < 1e-4) < 8


def test_proximal_steps_trade_variance_for_sparsity(images):
    fits = [fit("proximal-2dpca", images, sparsity=weight) for weight in (0, 1e-2, 1e-1)]
    share = fit("2dpca", images).explained_variance_ratio_["right"].sum()
    assert -fits[0].objective_history_["right"][-1] == pytest.approx(share, rel=1e-2)
    small = [np.mean(np.abs(method.right_basis_) < 0.01) for method in fits]
    assert small[0] < small[1] < small[2]
    for method in fits:
        np.testing.assert_allclose(
            method.right_basis_.T @ method.right_basis_, np.eye(3), atol=1e-9
        )
    other = fit("proximal-2dpca", images, sparsity=0, random_state=1)
    assert not np.array_equal(other.right_basis_, fits[0].right_basis_)


def test_a_greedy_history_sums_the_vectors_step_by_step(images):
    method, x = fit("2dpca-l1", images, 4), images - images.mean(axis=0)
    history = method.objective_history_["right"]
    assert history[-1] == pytest.approx(np.abs(x @ method.right_basis_).sum())
    assert history[0] > 0.9 * history[-1]  # It starts from all four vectors, not from one.
    with pytest.warns(ConvergenceWarning):
        assert fit("2dpca-l1", images, 4, max_iter=1, tol=0).n_iter_ == 1
