"""SRC and LRC against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Lasso, LassoLars
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import check_estimator

import subspace2d as s2d
from subspace2d.solvers import class_spans, lasso


def plain_src(rows, labels, queries, solver):
    rows, residuals = normalize(rows), []
    for query in normalize(queries):
        code = solver.fit(rows.T, query).coef_.ravel()
        owns = (labels == label for label in np.unique(labels))
        residuals.append([np.sum((query - code[own] @ rows[own]) ** 2) for own in owns])
    return np.array(residuals)


def test_src_has_the_residuals_of_scikit_learns_lasso_at_every_width():
    rng = np.random.default_rng(0)
    rows, queries, labels = rng.normal(size=(18, 25)), rng.normal(size=(5, 25)), np.arange(18) % 4
    widths = [6, 18, 25]
    path = lasso.squared_residuals(rows, labels, queries, widths, 0.05)
    for residuals, width in zip(path, widths, strict=True):
        solver = Lasso(0.05 / width, fit_intercept=False, tol=1e-12, max_iter=10**6)
        plain = plain_src(rows[:, :width], labels, queries[:, :width], solver)
        np.testing.assert_allclose(residuals, plain, atol=1e-6)


@given(seed=st.integers(0, 999), offset=st.sampled_from([0, 3, 100]), copies=st.integers(1, 2))
def test_srcs_own_penalty_is_a_tenth_of_the_usual_distance_to_a_neighbour(seed, offset, copies):
    rows, queries = offset + np.random.default_rng(seed).normal(size=(2, 12, 6))
    distances = 1 - np.abs(normalize(rows) @ normalize(rows).T) + np.eye(12)
    penalty = np.median(distances.min(axis=1)) / 10
    rows, labels = np.tile(rows, (copies, 1)), np.arange(12 * copies) % 3
    automatic, fixed = (
        s2d.make_method(name).fit(rows, labels).decision_function(queries)
        for name in ("src", f"src:regularization={penalty:.17f}")
    )
    np.testing.assert_allclose(automatic, fixed, atol=1e-6)


def test_src_answers_as_a_slow_reference_on_orl(data_dir):
    data = s2d.load_dataset(data_dir / "orl")
    labels, train = np.unique(data.labels, return_inverse=True)[1], np.arange(400) % 10 < 5
    rows = data.images[:, ::4, ::4].reshape(400, -1).astype(float)
    gallery, probes = rows[train], rows[~train][::4]
    solver = LassoLars(0.01 / rows.shape[1], fit_intercept=False, fit_path=False)
    plain = plain_src(gallery, labels[train], probes, solver)
    (residuals,) = lasso.squared_residuals(gallery, labels[train], probes, [rows.shape[1]], 0.01)
    np.testing.assert_array_equal(residuals.argmin(axis=1), plain.argmin(axis=1))


@pytest.mark.parametrize("ridge", [1e-10, 0.1])
def test_lrc_has_the_residuals_of_least_squares_at_every_width(ridge):
    rng = np.random.default_rng(0)
    rows, queries, labels = rng.normal(size=(14, 12)), rng.normal(size=(5, 12)), np.arange(14) % 3
    widths = [2, 4, 5, 12]
    path = class_spans.squared_residuals(rows, labels, queries, widths, ridge)
    for (position, width), label in ((pair, c) for pair in enumerate(widths) for c in range(3)):
        own = rows[labels == label, :width]
        shift = ridge * np.mean(np.sum(rows[:, :width] ** 2, axis=1))
        system = np.vstack([own.T, shift**0.5 * np.eye(len(own))])
        targets = np.vstack([queries[:, :width].T, np.zeros((len(own), 5))])
        plain = np.linalg.lstsq(system, targets)[1]
        np.testing.assert_allclose(path[position, :, label], plain, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize("name", ["src", "lrc", "svm-rbf"])
def test_the_classifiers_obey_the_laws_and_scikit_learns_checks(name):
    s2d.check_method(s2d.make_method(name))
    check_estimator(s2d.make_method(name), on_skip=None)
