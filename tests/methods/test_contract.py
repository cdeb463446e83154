"""What ``Projection2D`` gives a subclass, and what ``check_method`` catches."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import check_estimator

import subspace2d as s2d
from subspace2d.catalogue import CATALOGUE
from subspace2d.core.paths import is_trusted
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


@pytest.fixture(scope="module")
def reweighted():
    """The class that the manual gives as its iterative example."""
    page = (Path(__file__).parents[2] / "docs" / "own-methods.md").read_text(encoding="utf-8")
    names = {"__name__": __name__}
    exec(re.search(r"(?s)## An iterative method.*?```python\n(.*?)```", page)[1], names)
    return names["Reweighted2D"]


@pytest.mark.parametrize("scheme", SCHEMES[:5])
def test_the_manuals_iterative_method_equals_ours(scheme, reweighted, smooth_images):
    images = smooth_images(occluded=8)
    models = [reweighted(scheme=scheme), s2d.make_method("f-2dpca", scheme=scheme)]
    theirs, ours = (model.transform_path(images, None, images, [1, 2, 4]) for model in models)
    for first, second in zip(theirs, ours, strict=True):
        assert_allclose(abs(first.test), abs(second.test), atol=1e-8)
        histories = [model.objective_history_ for model in models]
        for side in histories[1]:
            assert_allclose(histories[0][side], histories[1][side])
    s2d.check_method(reweighted(3, scheme=scheme))


class Caching(Plain):
    nested = False

    def solve(self, X, n_components, y=None, *, cache):
        return cache.get("all", lambda: Plain.solve(self, X, X.shape[2])).truncate(n_components)


def test_a_cache_serves_one_side_of_one_method_on_one_split(make_images, monkeypatch):
    shapes, solve = [], Plain.solve
    monkeypatch.setattr(Plain, "solve", lambda m, X, k: shapes.append(X.shape) or solve(m, X, k))
    methods = {"direct": Caching(scheme="direct"), "right": Caching(), "db2dpca": "db2dpca"}
    result = s2d.compare(*make_images(noise=90), methods, "nn", n_components="1-4", cv=2, n_jobs=1)
    assert shapes == [(6, 6, 8), (6, 8, 6), (6, 8, 6)] * 2
    assert_array_equal(result.scores["direct", "nn"], result.scores["db2dpca", "nn"])


def test_a_solver_with_a_cache_cannot_spoil_the_images(make_images):
    class Spoiler(Caching):
        def solve(self, X, n_components, y=None, *, cache):
            X -= X.mean(axis=0)

    images = make_images()[0].astype(float)
    with pytest.raises(ValueError, match="read-only"):
        Spoiler(2).fit(images)
    assert images.flags.writeable


class Joint(Plain):
    joint_schemes = ("alternating",)

    def solve_modes(self, X, n_components, y, *, cache):
        assert X.dtype == float and not X.flags.writeable
        return {0: self.solve(X.mT, n_components[0]), 1: self.solve(X, n_components[1])}


@pytest.mark.parametrize("n_components", [(3, 2), 0.7, None])
def test_a_method_can_solve_all_modes_at_once(n_components, make_images):
    images = make_images()[0]
    features = Joint(n_components, scheme="alternating").fit_transform(images)
    assert_allclose(features, Plain(n_components, scheme="bilateral").fit_transform(images))


@pytest.mark.parametrize(
    ("bases", "message"),
    [
        ({1: s2d.Basis(np.eye(6, 2))}, r"a dict with the keys \[0, 1\]"),
        (dict.fromkeys([0, 1], s2d.Basis(np.eye(6, 2))), r"solve_modes gave vectors of shape"),
    ],
)
def test_wrong_joint_bases_are_named(bases, message, make_images):
    wrong = type("Wrong", (Joint,), {"solve_modes": lambda *_, cache: bases})
    with pytest.raises((TypeError, ValueError), match=message):
        wrong(2, scheme="alternating").fit(make_images()[0])


@pytest.mark.parametrize("name", ["2dpca", "glram", "pca", "mpca", "nb-2dpca"])
def test_a_declaration_does_not_cover_a_subclasss_own_solve(name, make_images):
    ours, types = s2d.make_method(name, n_components=2), []

    class Spoiler(type(ours)):
        def solve(self, X, n_components, y=None):
            types.append(X.dtype)
            basis = super().solve(X.copy(), n_components)
            X *= 0
            return basis

    for images in (make_images()[0], make_images()[0] / 1):
        before = images.copy()
        Spoiler(**ours.get_params()).fit(images)
        assert_array_equal(images, before)
    assert set(types) == {np.dtype(float)}


@pytest.mark.parametrize("trusted", [False, True])
def test_only_a_trusted_estimator_gets_the_images_themselves(trusted, make_images):
    types = set()

    def transform(self, X):
        types.add(X.dtype.name)
        return s2d.PCA2D.transform(self, X)

    declared = {"trusted": True, "transform_path": None} if trusted else {}
    method = type("Watching", (s2d.PCA2D,), {"transform": transform, **declared})()
    s2d.compare(*make_images(), [method], "nn", n_components=2, cv=2)
    assert types == {"uint8" if trusted else "float64"}


@pytest.mark.parametrize("entry", CATALOGUE.built_in, ids=lambda entry: entry.name)
def test_our_estimators_use_only_the_public_contract(entry):
    assert is_trusted(entry.estimator, "fit", "transform", "predict")
    if isinstance(entry.estimator, s2d.Projection2D):
        bases = type(entry.estimator).__mro__
        defined = {name for base in bases[: bases.index(s2d.Projection2D)] for name in vars(base)}
        private = {
            name for name in defined & set(dir(s2d.Projection2D)) if re.match("_[a-z]", name)
        }
        assert private <= {"_stored", "_get_state", "_set_state", "_sklearn_auto_wrap_output_keys"}
