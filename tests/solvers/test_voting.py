"""The scores and weights of an ensemble's members."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

from subspace2d.solvers import voting


@given(st.integers(0, 999), st.integers(1, 30), st.integers(1, 30))
def test_the_adjusted_rand_index_is_scikit_learns(seed, n, n_classes):
    rng = np.random.default_rng(seed)
    codes = rng.integers(n_classes, size=n)
    votes = np.vstack([codes, np.zeros(n, int), np.arange(n), rng.integers(n_classes, size=(3, n))])
    expected = [adjusted_rand_score(codes, row) for row in votes]
    assert_allclose(voting.adjusted_rand(votes, codes), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("members_", "errors", "expected"),
    [(4, [0, 4], 0), (4, [2, 2], 1), (5, [2, 3], 1), (5, [0, 1, 2, 5], 3 / 8), (1, [0, 1], 0)],
)
def test_entropy_in_worked_cases(members_, errors, expected):
    assert voting.entropy(np.arange(members_)[:, None] < errors) == expected


def test_weights():
    scores = np.array([-0.1, 0.2, 0.4])
    assert_allclose(voting.weights(scores, 0), [1 / 3] * 3)
    assert_allclose(voting.weights(scores, 2), [0, 0.2, 0.8])
    assert_allclose(voting.weights(scores, 5000), [0, 0, 1])
    assert_allclose(voting.weights(-np.abs(scores), 2), [1 / 3] * 3)
    logistic = 1 / (1 + np.exp(-2 * (scores - scores.mean()) / scores.std()))
    assert_allclose(voting.weights(scores, 2, "logistic"), logistic / logistic.sum())
