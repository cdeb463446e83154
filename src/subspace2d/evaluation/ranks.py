"""Tests of methods across data sets (Demšar 2006).

The tests take a table of scores with a row for each data set and a column for each method,
in which higher is better. The rows must be independent: the same images under several protocols
are not several data sets.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from subspace2d.evaluation.axes import DATASET
from subspace2d.evaluation.pivot import pivot
from subspace2d.evaluation.results import Results
from subspace2d.evaluation.statistics import Tally, holm, rounded, tally


class Friedman(NamedTuple):
    """The result of `friedman`.

    Attributes
    ----------
    mean_ranks : ndarray of shape (methods,)
    chi2, p_chi2 : float
        Friedman's statistic, and its p-value from the chi-squared distribution.
    f, p_value : float
        Iman and Davenport's (1980) statistic, and its p-value.
    """

    mean_ranks: NDArray[np.float64]
    chi2: float
    p_chi2: float
    f: float
    p_value: float


class SignedRankTest(Tally):
    """An item of `wilcoxon_holm`."""

    method: str
    other_method: str
    p_value: float
    p_holm: float


class Ranking(NamedTuple):
    """Mean ``scores`` (data sets, methods) with one classifier, and the tests across them.

    Errors are negated, so that higher is better.
    """

    classifier: str
    methods: list[str]
    scores: NDArray[np.floating]
    friedman: Friedman
    critical_difference: float


def rank_across_datasets(results: Results, classifier: str) -> Ranking | None:
    """Rank the methods that ran everywhere; None without two of them, or without two data sets.

    The conditions of one data set count once, as their mean.
    """
    if len(results.parts(DATASET)) < 2:
        return None
    rows = results.summary(classifier)
    n_runs = Counter(row.method for row in rows)
    everywhere = [row for row in rows if n_runs[row.method] == len(results.conditions)]
    sign = results.first.sign
    scores = pivot((row.place[DATASET], row.method, sign * row.score) for row in everywhere)
    if len(scores.columns) < 2:
        return None
    gap = critical_difference(*scores.values.shape)
    return Ranking(classifier, scores.columns, scores.values, friedman(scores.values), gap)


def mean_ranks(table: ArrayLike) -> NDArray[np.float64]:
    """Each method's mean rank. The best has rank 1, and ties share their ranks."""
    return _ranks(table).mean(axis=0)


def friedman(table: ArrayLike) -> Friedman:
    """Test whether all methods rank alike, with the correction for tied ranks that SciPy makes."""
    ranks = _ranks(table)
    (n, k), means = ranks.shape, ranks.mean(axis=0)
    between, within = n * np.sum((means - means.mean()) ** 2), np.sum((ranks - means) ** 2)
    if between == 0:
        return Friedman(means, 0.0, 1.0, 0.0, 1.0)
    chi2 = float(n * (k - 1) * between / (between + within))
    f = float((n - 1) * between / within) if within > 1e-9 else math.inf
    # As the data sets near full agreement, F's tail goes to 0. No exact p is below the chance
    # of full agreement, which is at least that of all rows repeating the first.
    p_value = max(float(stats.f.sf(f, k - 1, (k - 1) * (n - 1))), _least_p(ranks))
    return Friedman(means, chi2, float(stats.chi2.sf(chi2, k - 1)), f, p_value)


def critical_difference(n_datasets: int, n_methods: int, alpha: float = 0.05) -> float:
    """The least gap in mean rank that Nemenyi's test of all pairs finds significant."""
    _check_size(n_datasets, n_methods)
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1; got {alpha!r}.")
    q = stats.studentized_range.ppf(1 - alpha, n_methods, np.inf)
    return float(q * math.sqrt(n_methods * (n_methods + 1) / (12 * n_datasets)))


def wilcoxon_holm(
    table: ArrayLike, names: Sequence[str], ours: str | None = None
) -> list[SignedRankTest]:
    """Wilcoxon's signed-rank test of all pairs of methods, or of ``ours`` against each other.

    Returns
    -------
    list of dict
        ``method`` and ``other_method``, in the order of their mean ranks unless one is ``ours``;
        their mean ``difference``; ``wins``, ``ties`` and ``losses`` over the data sets; the
        exact two-sided ``p_value``, for which ties are left out; and ``p_holm``.
    """
    scores, names = _checked(table), list(names)
    if len(names) != scores.shape[1]:
        raise ValueError(f"There are {scores.shape[1]} methods but {len(names)} names.")
    if ours is not None and ours not in names:
        raise ValueError(f"ours must be one of {names}; got {ours!r}.")
    order = np.argsort(mean_ranks(scores), kind="stable").tolist()
    pairs = list(combinations(order, 2))
    if ours is not None:
        pairs = [(names.index(ours), other) for other in order if names[other] != ours]
    # Rounding keeps equal gaps tied, which subtraction in floating point would not.
    sizes = abs(scores).max(axis=1)
    gaps = [rounded(scores[:, a] - scores[:, b], sizes) for a, b in pairs]
    p_values = [_signed_rank_p(gap[gap != 0]) for gap in gaps]
    return [
        {
            "method": names[a],
            "other_method": names[b],
            **tally(gap, sizes),
            "p_value": p,
            "p_holm": float(adjusted),
        }
        for (a, b), gap, p, adjusted in zip(pairs, gaps, p_values, holm(p_values), strict=True)
    ]


def _signed_rank_p(gaps: NDArray[np.float64]) -> float:
    """The exact two-sided p over all signs of the gaps. With tied gaps, SciPy's is asymptotic."""
    ranks = (2 * stats.rankdata(np.abs(gaps))).astype(int)  # Doubled, so that all are whole.
    chances = np.ones(1)  # Of each sum of the positive gaps' ranks.
    for rank in ranks:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    smaller = min(ranks[gaps > 0].sum(), ranks[gaps < 0].sum())
    return min(2 * float(chances[: smaller + 1].sum()), 1.0)


def _least_p(ranks: NDArray[np.float64]) -> float:
    """The chance of these very ranks, under any one relabelling of all the methods."""
    ties = [np.unique(row, return_counts=True)[1] for row in ranks]
    orders = [math.factorial(sum(t)) // math.prod(map(math.factorial, t)) for t in ties]
    return max(orders) / math.prod(orders)


def _ranks(table: ArrayLike) -> NDArray[np.float64]:
    scores = _checked(table)
    return stats.rankdata(-rounded(scores, abs(scores).max(axis=1, keepdims=True)), axis=1)


def _checked(table: ArrayLike) -> NDArray[np.float64]:
    scores = np.asarray(table, dtype=float)
    if scores.ndim != 2 or not np.isfinite(scores).all():
        raise ValueError("The table needs a score for each data set (row) and method (column).")
    _check_size(*scores.shape)
    return scores


def _check_size(n_datasets: int, n_methods: int) -> None:
    if min(n_datasets, n_methods) < 2:
        raise ValueError(
            "A test across data sets needs at least 2 data sets and 2 methods; got "
            f"{n_datasets} and {n_methods}."
        )
