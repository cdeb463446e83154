"""Each method's own grid, where the user lists no dimensions."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import subspace2d as s2d
from subspace2d.evaluation.default_grids import DefaultGrid
from subspace2d.evaluation.estimators import read_methods
from subspace2d.evaluation.grids import DimensionWarning

SERIES = [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 80, 100, 120, 150, 200, 250, 300]


class Rows(TransformerMixin, BaseEstimator):
    """A user's method that keeps the first rows, and breaks beyond ``most`` of them."""

    def __init__(self, n_components=1, most=None):
        self.n_components, self.most = n_components, most

    def fit(self, X, y=None):
        if self.n_components > (self.most or X.shape[1]):
            raise IndexError("too many rows")
        return self

    def transform(self, X):
        return X[:, : self.n_components].reshape(len(X), -1)


def measured(result, method):
    return [dimension for dimension in result.counts[method] if dimension]


@pytest.fixture(scope="module")
def data():
    """Classes that differ in every pixel, so that a method gains from more dimensions."""
    rng, labels = np.random.default_rng(0), np.arange(48) % 8
    return rng.normal(size=(8, 14, 11))[labels] + rng.normal(0, 2, (48, 14, 11)), labels


def test_each_method_goes_as_far_as_the_data_allow_it(data):
    methods = ["pca", "fisherfaces", "2dpca", "a2dpca", "raw"]
    with warnings.catch_warnings(action="error"):
        result = s2d.compare(*data, methods, "nn", cv="per-class:4x2")
    for method, limit in {"pca": 32, "fisherfaces": 7, "2dpca": 11, "a2dpca": 14}.items():
        assert measured(result, method) == [k for k in SERIES if k < limit] + [limit]
    assert np.isfinite(result.scores["raw", "nn"]).all()


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.sampled_from(["pca", "2dpca", "f-2dpca", "nmf"]), st.integers(1, 300), st.data())
def test_a_grid_is_refined_until_it_holds_the_top_of_a_hill(name, limit, draws):
    grid, done = DefaultGrid.of(read_methods(name)[0], limit), []
    top = draws.draw(st.sampled_from([k for k in SERIES if k < limit] + [limit]))
    bests = []
    while more := grid.next_dimensions(done, bests):
        assert not set(more) & set(done)
        done += more
        bests = [min(done, key=lambda k: abs(np.log(k / top)))]
    assert bests == [top] and max(done) <= limit


@pytest.mark.parametrize("options", [{}, {"select": True}, {"tune": {"svm": {"C": [0.1, 1]}}}])
def test_a_refined_grid_scores_as_the_same_dimensions_listed(data, options):
    arguments = (*data, ["f-2dpca", "pca", "raw"], ["nn", "svm"])
    result = s2d.compare(*arguments, cv=2, **options)
    grids = {method: measured(result, method) for method in ("f-2dpca", "pca")}
    assert {1, 2, 5, 10, 11} < set(grids["f-2dpca"])
    with warnings.catch_warnings(action="ignore", category=DimensionWarning):
        listed = s2d.compare(*arguments, cv=2, n_components=grids, **options)
    np.testing.assert_equal(result.scores, listed.scores)
    np.testing.assert_equal(result.selection_scores, listed.selection_scores)
    assert result.summary() == listed.summary()


def test_the_refinement_is_stored_and_counted(data, tmp_path):
    steps, options = [], {"cv": 2, "checkpoint": tmp_path}
    first = s2d.compare(*data, "f-2dpca", "nn", progress=lambda *n: steps.append(n), **options)
    again = s2d.compare(*data, "f-2dpca", "nn", **options)
    n_cells = first.settings["reused"][1]
    assert n_cells > 2 and again.settings["reused"] == [n_cells, n_cells]
    assert steps[-1] == (n_cells, n_cells)
    np.testing.assert_equal(first.scores, again.scores)


def test_a_users_estimator_ends_at_its_own_limit_without_a_word(data):
    methods = {"pca": PCA(), "lda": LinearDiscriminantAnalysis(), "rows": Rows()}
    with warnings.catch_warnings(action="error"):
        result = s2d.compare(*data, methods, "nn", cv="per-class:4x2")
    assert [max(measured(result, method)) for method in methods] == [31, 7, 14]


def test_any_other_failure_ends_the_grid_and_is_told(data):
    with pytest.warns(DimensionWarning, match="ends below .* too many rows"):
        result = s2d.compare(*data, {"rows": Rows(most=3)}, "nn", cv=2)
    assert measured(result, "rows") == [1, 2, 3]
    with pytest.raises(IndexError):
        s2d.compare(*data, {"rows": Rows(most=0.5)}, "nn", cv=2)


def test_if_one_method_is_tuned_all_pick_inside_the_training_images(data):
    tune = {"db2dlda": {"regularization": [0.01, 1]}}
    result = s2d.compare(*data, ["pca", "db2dlda", "raw"], "nn", cv=2, tune=tune)
    picked_on = {row["method"]: row["picked_on"] for row in result.summary()}
    assert picked_on == {"pca": "training", "db2dlda": "training", "raw": "fixed"}


def test_the_first_command_fits_a_screen_and_leads_with_its_answer(cli, saved):
    lines = cli("compare", saved(noise=90, each=8), "--cv", "2").out.splitlines()
    assert lines[0].startswith("Best: ")
    assert sum(len(line) // 80 + 1 for line in lines) < 24
