"""The re-weighted eigenproblem and polar ascent, against their equations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ortho_group

import subspace2d as s2d
from subspace2d.solvers import iteration
from subspace2d.solvers.ascent import geometric_median

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# The unit; the loss, and its slope in e^2 up to a factor, from e, r and t.
DESCENTS = {
    "f-2dpca": ("image", lambda e, r, t: (e, 1 / e)),
    "omf-2dpca": ("image", lambda e, r, t: (e, 1 / e)),
    "l2p-2dpca": ("row", lambda e, r, t: (e, 1 / e)),
    "l2p-2dpca:p=0.5": ("row", lambda e, r, t: (e**0.5, e**-1.5)),
    "angle-2dpca": ("image", lambda e, r, t: (e / r, t**2 / (e * r**3))),
    "fp-2dpca": ("image", lambda e, r, t: ((e / r) ** 0.5, t**2 * e**-1.5 / r**2.5)),
    "fp-2dpca:p=1.5": ("image", lambda e, r, t: ((e / r) ** 1.5, t**2 * e**-0.5 / r**3.5)),
    "area-2dpca": ("image", lambda e, r, t: (e * r, (r**2 - e**2) / (e * r))),
}
ASCENTS = {
    "f-2dpca-max": ("image", lambda e, r, t: (r, 1 / r)),
    "r1-2dpca": ("row", lambda e, r, t: (r, 1 / r)),
    "cos-2dpca": ("image", lambda e, r, t: (r / t, 1 / (r * t))),
    "median-cos-2dpca": ("row", lambda e, r, t: (r / t, 1 / (r * t))),
}
RULES = DESCENTS | ASCENTS


@pytest.fixture
def images(smooth_images):
    return smooth_images(occluded=8)


def fit(spec, images, k=3, **settings):
    return s2d.make_method(spec, n_components=k, **settings).fit(images)


def plain(spec, images, mean, basis):
    """The objective, and the weight of every row."""
    unit, rule = RULES[spec]
    x, axis = images - mean, (1, 2) if unit == "image" else 2
    parts = (x - x @ basis @ basis.T, x @ basis, x)
    terms, weights = rule(*(np.linalg.norm(part, axis=axis, keepdims=True) for part in parts))
    return terms.sum(), weights


@pytest.mark.parametrize("spec", RULES)
def test_one_step_follows_the_equations(spec, images, same_span, monkeypatch):
    monkeypatch.setattr(iteration, "_CHUNK_PIXELS", 1)  # Two chunks.
    start, stepped = fit("2dpca", images), fit(spec, images, max_iter=1)
    mean = stepped.mean_ if "median" in spec else start.mean_
    value, weights = plain(spec, images, mean, start.right_basis_)
    if stepped.mean == "optimal":
        mean = (weights * images).sum(axis=0) / weights.sum(axis=0)
    scatter = sum(x.T @ (d * x) for x, d in zip(images - mean, weights, strict=True))
    expected = scatter @ start.right_basis_ if spec in ASCENTS else np.linalg.eigh(scatter)[1]
    same_span(stepped.right_basis_, expected[:, -3:])
    np.testing.assert_allclose(stepped.mean_, mean, atol=1e-9)
    after = plain(spec, images, mean, stepped.right_basis_)[0]
    np.testing.assert_allclose(stepped.objective_history_["right"], [value, after])


@pytest.mark.filterwarnings("ignore:The area loss")
@pytest.mark.parametrize("spec", [*RULES, "2dpca-l1-nongreedy", "angle-2dpca:smoothness=1"])
@given(seed=st.integers(0, 999), k=st.integers(1, 4), height=st.integers(1, 5))
def test_no_step_makes_it_worse(spec, seed, k, height, never_rises):
    method = fit(spec, np.random.default_rng(seed).standard_cauchy((9, height, 5)), k, max_iter=8)
    sign = 1 if "loss" in method.get_params() else -1
    never_rises(sign * method.objective_history_["right"])
    np.testing.assert_allclose(method.right_basis_.T @ method.right_basis_, np.eye(k), atol=1e-10)


@pytest.mark.parametrize("spec", RULES)
def test_the_fit_turns_with_the_images_and_ignores_their_scale(spec, images, same_span):
    turn = ortho_group.rvs(8, random_state=0)
    basis = fit(spec, images, max_iter=5).right_basis_
    same_span(fit(spec, images @ turn, max_iter=5).right_basis_, turn.T @ basis)
    same_span(fit(spec, 255 * images, max_iter=5).right_basis_, basis)


@pytest.mark.parametrize("spec", DESCENTS)
def test_occluded_training_images_do_less_harm(spec, smooth_images):
    clean, occluded = smooth_images(100, seed=1), smooth_images(100, occluded=20)

    def error(method):
        return np.linalg.norm(method.inverse_transform(method.transform(clean)) - clean)

    assert error(fit(spec, occluded, 6)) < error(fit("2dpca", occluded, 6))


@pytest.mark.parametrize("smoothness", [0, 1])
def test_the_square_is_2dpca(images, same_span, smoothness):
    expected = fit("2dpca", images, smoothness=smoothness).right_basis_
    same_span(fit("l2p-2dpca", images, p=2, smoothness=smoothness).right_basis_, expected)


def test_smoothness_lowers_roughness(images):
    bases = [fit("f-2dpca", images, 6, smoothness=weight).right_basis_ for weight in (0, 0.1, 10)]
    steps = np.diff(np.eye(8), axis=0)
    roughness = [np.linalg.norm(steps.T @ steps @ basis) for basis in bases]
    assert roughness[0] > roughness[1] > roughness[2]


def test_area_warns_when_it_collapses():
    with pytest.warns(UserWarning, match="under half of the variance"):
        fit("area-2dpca", np.random.default_rng(0).normal(size=(30, 6, 8)), 1)


def test_a_ratio_has_no_optimal_mean(images):
    with pytest.raises(ValueError, match="no optimal mean"):
        fit("angle-2dpca:mean=optimal", images)


def test_non_greedy_l1_steps_by_signs(images):
    x, start = images - images.mean(axis=0), fit("2dpca", images).right_basis_
    p, _, q = np.linalg.svd(sum(a.T @ np.sign(a @ start) for a in x), full_matrices=False)
    stepped = fit("2dpca-l1-nongreedy", images, max_iter=1)
    np.testing.assert_allclose(np.abs(stepped.right_basis_), np.abs(p @ q), atol=1e-10)
    assert stepped.objective_history_["right"][-1] == pytest.approx(np.abs(x @ p @ q).sum())


def test_one_l1_vector_is_the_same_by_three_solvers(images, same_span):
    greedy = fit("2dpca-l1", images, 1, tol=1e-14).right_basis_
    for name in ("2dpca-l1-nongreedy", "r1-2dpca"):
        same_span(fit(name, images, 1, tol=1e-14).right_basis_, greedy)


def test_cosines_ignore_the_length_of_each_image(images):
    pairs = np.concatenate([images - 0.5, 0.5 - images])  # The mean stays zero.
    gains = np.tile(np.linspace(0.5, 2, len(images)), 2)[:, None, None]
    best = [
        fit("cos-2dpca", x, tol=1e-12).objective_history_["right"][-1]
        for x in (pairs, gains * pairs)
    ]
    assert best[0] == pytest.approx(best[1], rel=1e-8)
    assert best[0] <= len(pairs)


@pytest.mark.parametrize("rank", [None, 2])
@pytest.mark.parametrize(
    "spec",
    [
        *["f-2dpca", "omf-2dpca:scheme=direct", "ba2dpca", "cos-2dpca:scheme=left"],
        *["median-cos-2dpca", "2dpca-l1-nongreedy", "sp2dpca", "glram", "glram:center=false"],
        *["l2p-2dpca", "l2p-2dpca:p=0.5", "l2p-2dpca:mean=fixed", "angle-2dpca:unit=row"],
    ],
)
def test_fits_that_share_a_stack_are_those_made_alone(spec, rank, images):
    images = images if rank is None else images[..., :rank] @ images[0, :rank]
    counts = [1, 2] if rank else [1, 2, 4]
    paths = s2d.make_method(spec).transform_path(images, None, images[:3], counts)
    for count, path in zip(counts, paths, strict=True):
        alone = s2d.make_method(spec, n_components=count).fit_transform(images)[:, path.positions]
        np.testing.assert_allclose(path.train @ path.train.T, alone @ alone.T, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    "spec", ["f-2dpca", "l2p-2dpca", "2dpca-l1-nongreedy", "sp2dpca", "n-2dpca"]
)
def test_a_sweep_of_8_bit_images_is_that_of_their_values(spec, images):
    images = (255 * images.clip(0, 1)).astype(np.uint8)
    (narrow,), (wide,) = (
        s2d.make_method(spec).transform_path(x, None, x[:3], [3]) for x in (images, images / 1)
    )
    np.testing.assert_allclose(narrow.train, wide.train, atol=1e-4)


def test_images_too_many_to_copy_give_the_same_fit(images, monkeypatch):
    expected = s2d.make_method("sp2dpca", n_components=2).fit_transform(images)
    monkeypatch.setattr("subspace2d.solvers.centred.SPARE_BYTES", 0)
    monkeypatch.setattr("subspace2d.solvers.iteration._CHUNK_PIXELS", 1)
    features = s2d.make_method("sp2dpca", n_components=2).fit_transform(images)
    np.testing.assert_allclose(features, expected, atol=1e-8)


def test_the_geometric_median_balances_the_directions_to_the_points(images):
    gaps = images - geometric_median(images, 1e-9)
    pulls = (gaps / np.linalg.norm(gaps, axis=2, keepdims=True)).sum(axis=0)
    np.testing.assert_allclose(pulls, 0, atol=1e-6)


@pytest.mark.parametrize("name", ["fp-2dpca", "angle-2dpca", "l2p-2dpca"])
def test_a_full_second_stage_rebuilds_as_one_side_does(name, images):
    one, two = fit(name, images), fit(name, images, (10, 3), scheme="sequential")
    np.testing.assert_allclose(*(m.inverse_transform(m.transform(images)) for m in (one, two)))
