"""Lanczos, 2DLPP, the sub-image methods and smoothness, against plain versions."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.fft import dct
from scipy.spatial.distance import pdist, squareform

import subspace2d as s2d
from subspace2d.solvers import locality


@pytest.fixture
def images(smooth_images):
    return smooth_images(shape=(7, 14), occluded=8)


def fit(spec, images, k=3, **settings):
    return s2d.make_method(spec, n_components=k, **settings).fit(images)


def rebuilt(method, images):
    return method.inverse_transform(method.transform(images))


@given(seed=st.integers(0, 999), k=st.sampled_from([1, 4, 11, 0.7]), n=st.integers(5, 12))
def test_lanczos_is_2dpca(seed, k, n):
    images = np.random.default_rng(seed).normal(size=(n, 3, 40))
    found, expected = (fit(name, images, k).right_basis_ for name in ("lanczos-2dpca", "2dpca"))
    np.testing.assert_allclose(found, expected, atol=1e-8)


def test_lanczos_takes_images_too_wide_for_a_scatter_matrix():
    images = np.random.default_rng(0).normal(size=(4, 2, 100_000))
    expected = np.linalg.svdvals((images - images.mean(axis=0)).reshape(8, -1))[:2]
    found = fit("lanczos-2dpca", images, 2).feature_matrices(images)
    np.testing.assert_allclose(np.linalg.norm(found, axis=(0, 1)), expected)


def test_2dlpp_follows_the_equations(images, same_span, monkeypatch):
    monkeypatch.setattr(locality, "_DISTANCES_AT_ONCE", 500)
    squares = squareform(pdist(images.reshape(40, -1), "sqeuclidean"))
    near = np.argsort(np.argsort(squares)) <= 5
    edges = (near | near.T) & ~np.eye(40, dtype=bool)
    w = edges * np.exp(-squares / squares[edges].mean())
    x, degrees = images - images.mean(axis=0), np.diag(w.sum(axis=1))
    s_l, s_d = (np.einsum("ij,ira,jrb->ab", m, x, x) for m in (degrees - w, degrees))
    found = fit("2dlpp", images, regularization=0).right_basis_
    same_span(found, scipy.linalg.eigh(s_l, s_d)[1][:, :3])
    np.testing.assert_allclose(np.linalg.norm(found, axis=0), 1)


def test_2dlpp_on_the_graph_of_classes_is_2dlda(images, same_span):
    labels = np.arange(40) % 5
    graph = sparse.csr_array(np.equal.outer(labels, labels) / 8)
    lda = s2d.LDA2D(3, regularization=0).fit(images, labels)
    same_span(locality.locality(images, graph, 3, 0).vectors, lda.right_basis_)


def test_2dlpp_passes_over_blank_columns(images):
    basis = fit("2dlpp", np.pad(images, ((0, 0), (0, 0), (2, 0)))).right_basis_
    np.testing.assert_allclose(basis[:2], 0, atol=1e-8)


@pytest.mark.parametrize("name", ["2dlpp", "smooth-2dpca"])
def test_smoothness_lowers_roughness(name, images):
    steps = np.diff(np.eye(14), axis=0)
    bases = [fit(name, images, smoothness=weight).right_basis_ for weight in (0, 1, 100)]
    roughness = [np.linalg.norm(steps.T @ steps @ basis) for basis in bases]
    assert roughness[0] > roughness[1] > roughness[2]


def test_great_smoothness_gives_cosines(images, same_span):
    basis = fit("smooth-2dpca", images, smoothness=1e8).right_basis_
    same_span(basis, dct(np.eye(14), norm="ortho")[:, :3], atol=1e-4)


@pytest.mark.parametrize(("prefix", "plain"), [("", "2dpca"), ("bi-", "2d2pca")])
class TestStrips:
    def test_each_part_has_its_own_fit(self, prefix, plain, images):
        parts = [*np.array_split(images, 4, axis=2), images]
        fits = [(fit(plain, part, 2), part) for part in parts]
        joined = np.concatenate([m.feature_matrices(part) for m, part in fits], axis=2)
        first = fit(f"{prefix}esimpca", images, 2)
        np.testing.assert_allclose(first.transform(images), joined.mT.reshape(40, -1), atol=1e-9)
        *strips, whole = (rebuilt(m, part) for m, part in fits)
        np.testing.assert_allclose(rebuilt(first, images), (np.dstack(strips) + whole) / 2)
        second = fit(f"{prefix}eflpca", images, 2).transform(images)
        expected = fit(plain, joined, (2, 4)).transform(joined)
        np.testing.assert_allclose(second, expected, atol=1e-9)

    def test_one_strip_gives_two_copies(self, prefix, plain, images):
        found = fit(f"{prefix}esimpca", images, n_strips=1).transform(images)
        np.testing.assert_allclose(found, np.tile(fit(plain, images).transform(images), 2))

    def test_a_full_second_stage_changes_nothing(self, prefix, plain, images):
        one, two = fit(f"{prefix}esimpca", images), fit(f"{prefix}eflpca", images, second_stage=99)
        np.testing.assert_allclose(pdist(one.transform(images)), pdist(two.transform(images)))
        np.testing.assert_allclose(rebuilt(one, images), rebuilt(two, images))

    def test_narrow_strips_keep_all_their_columns(self, prefix, plain, images):
        features = fit(f"{prefix}esimpca", images, (7, 5)).transform(images)
        assert features.shape == (40, 7 * (14 + 5))
