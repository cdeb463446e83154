"""The colour methods, against complex arithmetic and their grey counterparts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import subspace2d as s2d
from subspace2d.solvers.quaternion import embed, extract, leading

QUATERNION = ["2dqpca", "f-2dqpca", "g-2dqpca", "g-2dqpca:s=1.5:p=1.5"]


@pytest.fixture
def images(smooth_images):
    return smooth_images(30, (7, 6, 3), occluded=6)


def fit(spec, images, k=3, **settings):
    return s2d.make_method(spec, n_components=k, **settings).fit(images)


def rebuilt(method, images):
    return method.inverse_transform(method.transform(images))


def chi(q):
    """The complex matrix of quaternions (..., h, w, 4), or of pure ones (..., h, w, 3)."""
    z1 = (q[..., 0] if q.shape[-1] == 4 else 0) + 1j * q[..., -3]
    z2 = q[..., -2] + 1j * q[..., -1]
    return np.block([[z1, z2], [-z2.conj(), z1.conj()]])


def adjoint(z):
    return z.conj().mT


@given(seed=st.integers(0, 999))
def test_the_real_embedding_keeps_products_and_adjoints(seed):
    a, b = np.random.default_rng(seed).normal(size=(2, 3, 2, 4))
    np.testing.assert_allclose(chi(extract(embed(a).T @ embed(b))), adjoint(chi(a)) @ chi(b))


def test_2dqpca_is_the_complex_eigenproblem(images):
    x = chi(images - images.mean(axis=0))
    values, vectors = np.linalg.eigh((adjoint(x) @ x).sum(axis=0))
    np.testing.assert_allclose(values[::2], values[1::2])
    method, projector = fit("2dqpca", images), vectors[:, -6:] @ adjoint(vectors[:, -6:])
    u = chi(method.right_basis_)
    np.testing.assert_allclose(u @ adjoint(u), projector, atol=1e-10)
    z1, z2 = np.split((x @ projector)[:, :7], 2, axis=2)
    expected = np.stack([z1.imag, z2.real, z2.imag], axis=-1) + method.mean_
    np.testing.assert_allclose(rebuilt(method, images), expected)
    assert method.n_components_ == 3


def test_features_are_the_quaternion_products(images):
    x = chi(images - images.mean(axis=0))
    direct, both = (fit("2dqpca", images, (2, 3), scheme=s) for s in ("direct", "bilateral"))
    u, v = chi(direct.right_basis_), chi(direct.left_basis_)
    found = [*direct.feature_matrices(images), both.feature_matrices(images)]
    for matrix, expected in zip(found, [x @ u, adjoint(v) @ x, adjoint(v) @ x @ u], strict=True):
        np.testing.assert_allclose(chi(matrix), expected, atol=1e-12)
    np.testing.assert_array_equal(both.transform(images), found[2].swapaxes(1, 2).reshape(30, -1))


@pytest.mark.parametrize("spec", QUATERNION)
@pytest.mark.parametrize("scheme", ["right", "sequential"])
def test_a_full_basis_is_unitary_and_loses_nothing(spec, scheme, images):
    method = fit(spec, images, None, scheme=scheme)
    u = chi(method.right_basis_)
    np.testing.assert_allclose(adjoint(u) @ u, np.eye(12), atol=1e-10)
    np.testing.assert_allclose(rebuilt(method, images), images, atol=1e-10)


def test_tied_eigenvalues_still_give_a_unitary_basis():
    basis = leading(np.eye(20) + 1e-16 * np.random.default_rng(0).normal(size=(20, 20)), None)
    np.testing.assert_allclose(basis.T @ basis, np.eye(20), atol=1e-10)
    np.testing.assert_allclose(embed(extract(basis)), basis, atol=1e-12)


@pytest.mark.parametrize(
    ("color", "grey"),
    [("2dqpca", "2dpca"), ("f-2dqpca", "f-2dpca"), ("g-2dqpca", "2dpca-l1"), ("c-2dpca", "pca")],
)
def test_grey_images_give_the_grey_method(color, grey, images):
    one = images[..., 0]
    three = np.stack([one] * 3, axis=-1)
    expected = np.stack([rebuilt(fit(grey, one), one)] * 3, axis=-1)
    np.testing.assert_allclose(rebuilt(fit(color, three), three), expected, atol=1e-7)


def test_the_f_form_lowers_the_summed_errors(images, never_rises):
    method = fit("f-2dqpca", images)
    x, u = chi(images - method.mean_), chi(method.right_basis_)
    errors = np.linalg.norm(x - x @ u @ adjoint(u), axis=(1, 2)) / 2**0.5
    never_rises(method.objective_history_["right"])
    assert method.objective_history_["right"][-1] == pytest.approx(errors.sum())


@pytest.mark.parametrize("p", [0.5, 1, 1.5, 2, np.inf])
def test_the_g_form_raises_the_dispersion(images, p, never_rises):
    never_rises(-fit("g-2dqpca", images, s=1.5, p=p).objective_history_["right"])


@pytest.mark.parametrize("p", [0.5, 4, np.inf])
def test_the_g_form_has_full_rank(images, p):
    method = s2d.make_method("g-2dqpca", n_components=images.shape[2], p=p).fit(images)
    rebuilt = method.inverse_transform(method.transform(images))
    np.testing.assert_allclose(rebuilt, images, atol=1e-12)


def test_the_g_form_sums_moduli(images):
    method = fit("g-2dqpca", images)
    moduli = np.linalg.norm(method.feature_matrices(images), axis=3)
    assert method.objective_history_["right"][-1] == pytest.approx(moduli.sum())


@pytest.mark.parametrize("spec", ["g-2dqpca:s=2", "qrr-2dqpca:regularization=1e-10"])
def test_equivalents_of_2dqpca(spec, images):
    found, expected = (pdist(fit(name, images).transform(images)) for name in (spec, "2dqpca"))
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_the_ridge_keeps_the_subspace(images, same_span):
    same_span(*(chi(fit(name, images).right_basis_) for name in ("qrr-2dqpca", "2dqpca")))


def test_c_2dpca_is_2dpca_of_channel_rows(images):
    rows = np.moveaxis(images, 3, 1).reshape(30, 3, 42)
    expected = fit("2dpca", rows).transform(rows)
    np.testing.assert_allclose(fit("c-2dpca", images).transform(images), expected, atol=1e-10)


@pytest.mark.parametrize("name", ["c-2dpca", "2dqpca"])
def test_grey_stacks_are_refused(name, images):
    with pytest.raises(ValueError, match="colour"):
        fit(name, images[..., 0])
