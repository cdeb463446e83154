"""The partial eigensolvers, against the full solution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ortho_group

from subspace2d.core import eigen
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import resolve
from subspace2d.core.eigen import eigh, fix_signs, spectrum

SIZE = 240
AXES = ortho_group.rvs(SIZE, random_state=0)
FALLING = 0.7 ** np.arange(SIZE)


def with_values(values):
    return AXES * values @ AXES.T


@pytest.fixture
def lanczos(monkeypatch):
    monkeypatch.setattr(eigen, "_LANCZOS_FROM", SIZE)


@pytest.mark.parametrize(("rank", "count"), [(500, 5), (500, 300), (3, 8), (0, 2)])
def test_a_large_spectrum_with_few_vectors_is_that_of_the_full_solution(rank, count):
    rows = np.random.default_rng(0).normal(size=(rank, 400))
    values, vectors = spectrum(rows.T @ rows, count)
    expected, axes = eigh(rows.T @ rows)
    assert_allclose(values, expected, atol=1e-9)
    assert_allclose(vectors[:, :rank], axes[:, : min(rank, count)], atol=1e-8)
    assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-10)


@pytest.mark.parametrize("scale", [1e-150, 1.0, 1e150])
def test_lanczos_finds_the_leading_pairs_at_any_scale(scale, lanczos):
    values, vectors = eigen._lanczos(with_values(scale * FALLING), 6)
    assert_allclose(values, scale * FALLING[:6], rtol=1e-12)
    assert_allclose(vectors, fix_signs(AXES[:, :6]), atol=1e-10)


def test_a_pair_that_lanczos_missed_is_noticed(monkeypatch, lanczos):
    found = [3, 2, 0]
    monkeypatch.setattr(eigen, "eigsh", lambda matrix, *_, **__: (
        np.vecdot(AXES[:, found], matrix @ AXES[:, found], axis=0), AXES[:, found]
    ))  # fmt: skip
    assert eigen._lanczos(with_values(FALLING), 3) is None
    found[:] = [2, 1, 0]
    assert eigen._lanczos(with_values(FALLING), 3) is not None


@pytest.mark.parametrize(
    "values",
    [
        np.repeat(FALLING, 4)[:SIZE],
        FALLING * (np.arange(SIZE) < 3),
        np.linspace(1, 0.99, SIZE),
        FALLING - 0.5,
        np.zeros(SIZE),
    ],
    ids=["ties", "low rank", "flat", "indefinite", "zero"],
)
def test_awkward_spectra_give_true_eigenpairs(values, lanczos):
    found, vectors = eigh(matrix := with_values(values), 6)
    assert_allclose(found, values[:6], atol=1e-12)
    assert_allclose(matrix @ vectors, vectors * found, atol=1e-10)
    assert_allclose(vectors.T @ vectors, np.eye(6), atol=1e-10)


@pytest.mark.parametrize("solver", [eigh, spectrum])
@pytest.mark.parametrize("n_components", [1, 3, 75])
def test_a_few_of_many_equal_eigenvalues_have_their_vectors(solver, n_components):
    centring = np.eye(500) - 1 / 500
    _, vectors = solver(centring, n_components)
    assert_allclose(centring @ vectors, vectors, atol=1e-10)
    assert_allclose(vectors.T @ vectors, np.eye(n_components), atol=1e-10)


def test_equal_eigenvalues_always_get_the_same_vectors(lanczos):
    matrix = np.kron(np.eye(9, 10).T @ np.eye(9, 10), np.ones((24, 24)))
    assert len({eigh(matrix, 9)[1].tobytes() for _ in range(6)}) == 1


@pytest.mark.parametrize("count", [3, 0.5, 0.9, 0.96, 0.9999])
def test_a_share_keeps_what_the_full_solution_keeps(count, lanczos):
    values, vectors = spectrum(with_values(FALLING), count)
    kept = resolve(count, FALLING)
    assert_allclose(vectors, fix_signs(AXES[:, :kept]), atol=1e-8)
    assert_allclose(values[:kept] / values.sum(), FALLING[:kept] / FALLING.sum())


@pytest.mark.parametrize("width", [5, 4])
def test_a_truncated_basis_is_undone_by_its_own_pseudo_inverse(width):
    vectors, other = np.random.default_rng(0).normal(size=(2, 5, width))
    fewer = Basis(vectors, inverse=np.linalg.pinv(vectors)).truncate(2)
    assert_allclose(fewer.synthesis, np.linalg.pinv(vectors[:, :2]))
    assert_allclose(Basis(vectors, inverse=other.T).truncate(2).synthesis, other.T[:2])
