"""Tests across data sets."""

from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from subspace2d.evaluation import ranks

# The ranks of four variants of C4.5 on 14 data sets, in Table 6 of Demšar (2006).
DEMSAR = np.array(
    [
        [4, 1, 4, 4, 4, 1, 3, 2.5, 4, 2.5, 4, 3, 4, 3],
        [3, 2, 1, 1, 2, 2.5, 2, 2.5, 3, 2.5, 2.5, 2, 1, 1],
        [2, 3, 2, 3, 3, 4, 4, 4, 2, 2.5, 1, 4, 2, 4],
        [1, 4, 3, 2, 1, 2.5, 1, 1, 1, 2.5, 2.5, 1, 3, 2],
    ]
).T


def test_demsars_worked_example():
    test = ranks.friedman(-DEMSAR)
    assert test.mean_ranks.round(3).tolist() == [3.143, 2.0, 2.893, 1.964]
    without_ties = DEMSAR.size * DEMSAR.var() / (14 * 4 * (4**2 - 1) / 12)  # He does not correct.
    chi2 = test.chi2 * without_ties
    assert (chi2, 13 * chi2 / (14 * 3 - chi2)) == pytest.approx((9.28, 3.69), abs=0.006)
    assert test.p_value == pytest.approx(stats.f.sf(test.f, 3, 39))
    assert ranks.critical_difference(14, 4) == pytest.approx(1.25, abs=0.005)
    assert ranks.critical_difference(14, 4, alpha=0.1) == pytest.approx(1.12, abs=0.005)


@pytest.mark.parametrize(
    ("shape", "digits"), [((6, 3), 9), ((20, 5), 9), ((8, 4), 1), ((30, 3), 1)]
)
def test_they_agree_with_scipy(shape, digits):
    table = np.random.default_rng(0).random(shape).round(digits)
    test, expected = ranks.friedman(table), stats.friedmanchisquare(*table.T)
    assert (test.chi2, test.p_chi2) == pytest.approx(tuple(expected))
    n, k = shape
    assert test.f == pytest.approx((n - 1) * test.chi2 / (n * (k - 1) - test.chi2))
    pairs = ranks.wilcoxon_holm(table, "abcde"[:k])
    assert len(pairs) == k * (k - 1) / 2
    for pair in pairs:
        a, b = (table[:, "abcde".index(pair[name])] for name in ("method", "other_method"))
        asymptotic = n > 13 and digits == 1  # SciPy's, with ties.
        expected = stats.wilcoxon((a - b).round(12)).pvalue
        assert pair["p_value"] == pytest.approx(expected, abs=0.02 if asymptotic else None)
        assert [pair["wins"], pair["ties"], pair["losses"]] == [*map(sum, (a > b, a == b, a < b))]


def test_ours_is_adjusted_for_its_own_tests_only():
    table = np.random.default_rng(0).random((7, 4)) + np.array([0, 0, 1, 0])
    tests = ranks.wilcoxon_holm(table, "abcd", ours="c")
    assert [(t["method"], t["p_holm"]) for t in tests] == [("c", pytest.approx(3 / 64))] * 3
    assert ranks.wilcoxon_holm(table, "abcd")[0]["p_holm"] == pytest.approx(6 / 64)


def test_full_agreement_is_no_certainty():
    tables = product(permutations(range(3)), repeat=3)
    chance = np.mean([len(set(table)) == 1 for table in tables])
    assert ranks.friedman([[1, 2, 3]] * 3).p_value == pytest.approx(chance)


def test_equal_methods_do_not_differ():
    assert ranks.friedman(np.ones((4, 3))).p_value == 1
    assert ranks.wilcoxon_holm(np.ones((4, 2)), "ab")[0]["p_value"] == 1


@pytest.mark.parametrize("table", [[[1, 2]], [[1], [2]], [1, 2], [[1, np.nan], [1, 2]]])
def test_an_unusable_table_is_refused(table):
    with pytest.raises(ValueError, match="data set"):
        ranks.friedman(table)


@given(st.lists(st.integers(-3, 3), min_size=2, max_size=14))
@example([1] * 11 + [-1] * 3)
def test_wilcoxons_p_counts_every_choice_of_signs(gaps):
    (test,) = ranks.wilcoxon_holm(np.column_stack([gaps, np.zeros(len(gaps))]), "ab")
    gaps = np.array([gap for gap in gaps if gap])
    sizes = stats.rankdata(np.abs(gaps))
    sums = np.array([*product((-1, 1), repeat=len(gaps))]) @ sizes
    assert test["p_value"] == pytest.approx(np.mean(np.abs(sums) >= abs(np.sign(gaps) @ sizes)))


def test_a_data_set_with_tiny_errors_is_ranked_like_any_other():
    table = np.array([[3, 2, 1], [3, 1, 2], [5, 4, 1.0]])
    scaled = table * [[1], [1e-15], [1e6]]
    assert ranks.mean_ranks(scaled).tolist() == ranks.mean_ranks(table).tolist()
    assert ranks.wilcoxon_holm(scaled, "abc")[0]["wins"] == 3
