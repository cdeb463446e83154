"""What ``Projection2D`` gives a subclass, and what ``check_method`` catches."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import check_estimator

import subspace2d as s2d
from subspace2d.core.schemes import SCHEMES


class Plain(s2d.Projection2D):
    nested = True
    input_kind = "tensor"

    def solve(self, X, n_components, y=None):
        rows = (X - X.mean(axis=0)).reshape(-1, X.shape[-1])
        values, vectors = np.linalg.eigh(rows.T @ rows)
        return s2d.Basis(vectors[:, ::-1][:, :n_components], values=values[::-1])


class Flat(Plain):
    input_kind = "vector"


class NotNested(Plain):
    def solve(self, X, n_components, y=None):
        return s2d.Basis(super().solve(X, n_components).vectors[:, ::-1])


class Spoiling(Plain):
    def solve(self, X, n_components, y=None):
        X -= X.mean(axis=0)
        return super().solve(X, n_components)


class Unseeded(Plain):
    def solve(self, X, n_components, y=None):
        return s2d.Basis(np.random.default_rng().normal(size=(X.shape[2], n_components)))


class Batchwise(PCA):
    def transform(self, X):
        return super().transform(X - X.mean(axis=0))


class Hasty(s2d.NearestNeighbor):
    def predict_path(self, X_train, y_train, X_test, widths):
        return np.zeros((len(widths), len(X_test)), int)


@pytest.mark.parametrize(
    ("estimator", "law"),
    [
        (NotNested(3), "nested"),
        (Spoiling(3), "leaves its input unchanged"),
        (Unseeded(3), "repeatable"),
        (Batchwise(3), "treats each image by itself"),
        (Hasty(), "path equals refits"),
    ],
)
def test_the_broken_law_is_named(estimator, law):
    with pytest.raises(AssertionError, match=f"breaks the law '{law}'"):
        s2d.check_method(estimator)


@pytest.mark.parametrize(
    "estimator", [Plain, Flat(3), PCA(3), s2d.CRC(), s2d.LinearSVM(), s2d.NearestNeighbor()]
)
def test_lawful_estimators_pass(estimator):
    assert s2d.check_method(estimator) is None


def test_a_subclass_is_a_scikit_learn_estimator():
    check_estimator(Plain(), on_skip=None)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("count", [3, 0.7])
def test_a_plain_solver_gives_2dpca_in_every_scheme(scheme, count, make_images):
    images = make_images()[0]
    ours, theirs = (kind(count, scheme=scheme).fit(images) for kind in (s2d.PCA2D, Plain))
    assert theirs.n_components_ == ours.n_components_
    rebuilt = [model.inverse_transform(model.transform(images)) for model in (ours, theirs)]
    assert_allclose(*rebuilt, atol=1 if scheme == "alternating" else 1e-7)


def test_a_class_attribute_that_would_be_ignored_is_refused():
    with pytest.raises(TypeError, match="scheme is a parameter"):
        type("Direct", (Plain,), {"scheme": "direct"})


def test_a_vector_method_gets_rows(make_images):
    images = make_images()[0]
    assert_allclose(abs(Flat(4).fit_transform(images)), abs(s2d.FlatPCA(4).fit_transform(images)))


def test_a_solver_that_spoils_its_input_harms_nobody(make_images):
    images = make_images()[0].astype(float)
    before = images.copy()
    assert_allclose(Spoiling(2).fit_transform(images), Plain(2).fit_transform(images))
    assert_array_equal(images, before)


@pytest.mark.parametrize(
    ("basis", "message"),
    [
        (np.eye(6)[:, :2], "must return a Basis"),
        (s2d.Basis(np.eye(6)[:2]), r"vectors of shape \(2, 6\), not \(6, 2\)"),
        (s2d.Basis(np.eye(6)[:, :2], mean=np.zeros((6, 8))), "mean of shape"),
        (s2d.Basis(np.full((6, 2), np.nan)), "NaN"),
        (s2d.Basis(np.eye(6)[:, :2] * 1j), "complex"),
    ],
)
def test_a_wrong_basis_is_named(basis, message, make_images):
    wrong = type("Wrong", (Plain,), {"solve": lambda *_: basis})
    with pytest.raises((TypeError, ValueError), match=message):
        wrong(2).fit(make_images()[0])


def test_a_subclass_with_its_own_transform_is_not_passed_over(make_images):
    class Blind(s2d.PCA2D):
        def transform(self, X):
            return 0 * super().transform(X)

    result = s2d.compare(*make_images(), [Blind()], ["nn"], n_components=[1, 2], cv=2)
    assert_allclose(result.scores["Blind", "nn"], 1 / 3)


@given(
    shape=st.lists(st.integers(2, 4), min_size=2, max_size=4),
    scheme=st.sampled_from(SCHEMES[:4]),
    dtype=st.sampled_from([np.uint8, float]),
)
def test_the_map_is_the_mode_products_in_any_order(shape, scheme, dtype):
    samples = np.random.default_rng(0).integers(0, 255, (9, *shape)).astype(dtype)
    model = Plain(2, scheme=scheme, fusion="least-squares").fit(samples)
    modes = [mode for mode, basis in enumerate(model.bases_) if basis is not None]
    blocks = []
    for reduced in [[mode] for mode in modes[::-1]] if scheme == "direct" else [modes]:
        block = samples - samples.mean(axis=0)
        for mode in reduced:
            block = np.moveaxis(
                np.tensordot(block, model.bases_[mode], (mode + 1, 0)), -1, mode + 1
            )
        blocks.append([each.ravel(order="F") for each in block])
    features = model.transform(samples)
    assert_allclose(features, np.hstack(blocks), atol=1e-9)
    assert_allclose(model.transform(model.inverse_transform(features)), features, atol=1e-8)

    (path,) = model.transform_path(samples, None, samples, [1, 2])
    for count, width in zip([1, 2], path.widths, strict=True):
        leading = path.test[:, np.argsort(path.positions[:width])]
        assert_allclose(leading, Plain(count, scheme=scheme).fit_transform(samples), atol=1e-9)


@pytest.mark.parametrize("name", ["PCA2D", "LDA2D", "FlatPCA", "FilterCascade", "CRC"])
def test_a_dataset_is_refused_with_what_to_give(name):
    data = s2d.load_dataset()
    with pytest.raises(ValueError, match=r"not a Dataset\. Give it data\.images"):
        getattr(s2d, name)().fit(data, data.labels)
