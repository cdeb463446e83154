"""What must hold for every row of the catalogue."""

import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

import subspace2d as s2d
from subspace2d.core.schemes import SCHEMES
from subspace2d.methods.catalogue import METHODS
from subspace2d.methods.iterative import Iterative

CATALOGUE = METHODS.entries()
NAMES = s2d.list_methods()
ONE_SIDED = [e.name for e in CATALOGUE if e.estimator.get_params().get("scheme") == "right"]
ITERATIVE = [e.name for e in CATALOGUE if isinstance(e.estimator, Iterative)]
INVERTIBLE = [e.name for e in CATALOGUE if hasattr(e.estimator, "inverse_transform")]

# These checks pass rows whose length is no multiple of 3, which no colour image has.
NOT_FOR_COLOR = {
    "check_array_api_input",
    "check_dtype_object",
    "check_estimators_dtypes",
    "check_estimators_fit_returns_self",
    "check_estimators_overwrite_params",
    "check_fit2d_1feature",
    "check_fit2d_1sample",
    "check_fit_check_is_fitted",
    "check_fit_idempotent",
    "check_n_features_in",
    "check_n_features_in_after_fitting",
    "check_positive_only_tag_during_fit",
    "check_readonly_memmap_input",
}

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.filterwarnings("ignore:The area loss kept"),
    pytest.mark.filterwarnings("ignore:Maximum number of iterations"),  # NMF, on exact factors.
    pytest.mark.filterwarnings("ignore:Array API does not support LU"),
]


@pytest.fixture
def data(name, smooth_images):
    shape = (10, 8, 3) if METHODS.find(name).estimator.input_kind == "color" else (10, 8)
    return smooth_images(20, shape, occluded=4), np.arange(20) % 5


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("name", NAMES)
def test_estimator_checks(name):
    method = s2d.make_method(name)
    results = check_estimator(method, on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    for check in NOT_FOR_COLOR.intersection(failed) if method.input_kind == "color" else ():
        assert "are not images" in f"{failed[check]} {failed[check].__cause__}"
        del failed[check]
    assert not failed
    assert sum(r["status"] == "passed" for r in results) >= 30


@pytest.mark.parametrize("name", NAMES)
def test_the_laws_hold(name):
    method = s2d.make_method(name, n_components=2)
    if isinstance(method, Iterative):
        method.set_params(max_iter=3)
    s2d.check_method(method)


@pytest.mark.parametrize("name", NAMES)
def test_a_fit_repeats_and_survives_saving(name, data, tmp_path):
    images, labels = data
    images.flags.writeable = False
    method = s2d.make_method(name, n_components=3).fit(images, labels)
    features = method.transform(images)
    again = s2d.make_method(name, n_components=3).fit(images, labels)
    np.testing.assert_array_equal(again.transform(images), features)

    s2d.save(method, tmp_path / "model.s2d")
    loaded = s2d.load(tmp_path / "model.s2d")
    assert loaded.get_params() == method.get_params()
    np.testing.assert_array_equal(loaded.transform(images), features)
    if name in INVERTIBLE:
        rebuilt = method.inverse_transform(features)
        np.testing.assert_array_equal(loaded.inverse_transform(features), rebuilt)
        assert np.linalg.norm(rebuilt - images) < np.linalg.norm(images - images.mean(axis=0))


@pytest.mark.parametrize("name", NAMES)
def test_flat_rows_and_other_types_give_the_same_features(name, data):
    images, labels = np.clip(255 * data[0], 0, 255).astype(np.uint8), data[1]
    expected = s2d.make_method(name, n_components=2).fit_transform(images, labels)
    flat = images.reshape(len(images), -1).astype(float)
    method = s2d.make_method(name, n_components=2, image_shape=(10, 8)).fit(flat, labels)
    np.testing.assert_allclose(method.transform(flat), expected, atol=1e-5)
    single = method.transform(flat.astype(np.float32))
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, expected, atol=1e-2)
    assert len(method.get_feature_names_out()) == expected.shape[1]


LINEAR = [name for name in NAMES if isinstance(METHODS.find(name).estimator, s2d.Projection2D)]


@pytest.mark.parametrize("name", [n for n in LINEAR if METHODS.find(n).estimator.is_nested])
def test_nested_methods_hold_every_smaller_fit(name, data):
    images, labels = data
    for scheme in SCHEMES[:4] if name in ONE_SIDED else [None]:
        settings = {"scheme": scheme} if scheme else {}
        large = s2d.make_method(name, **settings)
        (path,) = large.transform_path(images, labels, images, [2, 4])
        small = s2d.make_method(name, n_components=2, **settings).fit(images, labels)
        features = small.transform(images)
        leading = path.test[:, np.argsort(path.positions[: path.widths[0]])]
        np.testing.assert_allclose(leading, features, atol=1e-8)
        cut = large.set_params(n_components=4).fit(images, labels).truncate(2)
        np.testing.assert_allclose(
            cut.inverse_transform(cut.transform(images)), small.inverse_transform(features)
        )


@pytest.mark.parametrize("name", ONE_SIDED)
def test_every_criterion_takes_every_scheme(name, data):
    images, labels = data

    def fit(scheme, images=images):
        method = s2d.make_method(name, n_components=(4, 3), scheme=scheme)
        features = method.fit_transform(images, labels)
        return features, method.inverse_transform(features)

    (right, from_right), (left, from_left) = fit("right"), fit("left")
    direct, fused = fit("direct")
    np.testing.assert_allclose(direct, np.hstack([right, left]), atol=1e-9)
    np.testing.assert_allclose(fused, (from_right + from_left) / 2, atol=1e-9)
    turned = s2d.make_method(name, n_components=4).fit(images.swapaxes(1, 2), labels)
    expected = turned.inverse_transform(turned.transform(images.swapaxes(1, 2)))
    np.testing.assert_allclose(from_left, expected.swapaxes(1, 2), atol=1e-6)
    for scheme in ("bilateral", "sequential"):
        features, rebuilt = fit(scheme)
        assert features.shape[1] * images[0].size * (4 / 3 if images.ndim == 4 else 1) == (
            pytest.approx(right.shape[1] * left.shape[1])
        )
        assert np.linalg.norm(rebuilt - images) < np.linalg.norm(images - images.mean(axis=0))


@pytest.mark.parametrize("name", ITERATIVE)
def test_iterative_solvers_keep_a_history_and_warn(name, data):
    method = s2d.make_method(name, n_components=3).fit(*data)
    assert len(method.objective_history_["left" if method.scheme == "left" else "right"]) > 1
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        s2d.make_method(name, n_components=3, max_iter=1, tol=0).fit(*data)


@pytest.mark.parametrize(
    "name", [n for n in INVERTIBLE if not METHODS.find(n).estimator.supervised]
)
@pytest.mark.parametrize("case", ["constant", "rank one", "two images", "tiny", "huge"])
def test_degenerate_images_are_rebuilt(name, data, case):
    images = data[0]
    images = {
        "constant": np.ones_like(images),
        "rank one": images[:, :, :1] * np.ones_like(images),
        "two images": images[:2],
        "tiny": images * 1e-30,
        "huge": images * 1e30,
    }[case]
    method = s2d.make_method(name, n_components=2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        rebuilt = method.inverse_transform(method.fit_transform(images))
    spread = np.linalg.norm(images - images.mean(axis=0))
    assert np.linalg.norm(rebuilt - images) <= spread + 1e-9 * np.linalg.norm(images)


@pytest.mark.parametrize("name", NAMES)
def test_every_bad_setting_is_refused_by_name(name, data):
    for key in s2d.make_method(name).get_params().keys() - {"random_state", "n_jobs"}:
        for value in ("wrong", float("nan")):
            with pytest.raises(ValueError, match=key):
                s2d.make_method(name, **{key: value}).fit(*data)
