"""The textbook bounds and tests that intervals and p-values are made of."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy import special

ALPHA = 0.05
"""The level of the tests. Intervals cover 1 - ALPHA."""
TAIL = ALPHA / 2
DRAWS = 512


def wilson_low(share: float, n: float, tail: float = TAIL) -> float:
    """Wilson's lower bound for a share of ``n`` trials.

    His bound is too high for up to three successes, so there it gives way to Poisson's (Brown,
    Cai and DasGupta 2001). The upper bound is one minus the lower bound of the failures' share.
    """
    weight = special.ndtri(tail) ** 2 / n
    half = math.sqrt(weight * share * (1 - share) + weight**2 / 4)
    low = (share + weight / 2 - half) / (1 + weight)
    if 0 < (successes := round(share * n, 9)) <= 3:
        low = min(low, special.gammaincinv(successes, tail) / n)
    return max(float(low), 0.0)


def mcnemar_p(gaps: NDArray[np.float64]) -> float:
    """The two-sided p of McNemar's exact test, on each image's part in a difference of scores.

    Unequal parts count as the number of equal ones that has the same sum and sum of squares.
    """
    gaps = gaps[abs(gaps) > 1e-14]
    if not len(gaps):
        return 1.0
    step = gaps @ gaps / abs(gaps).sum()
    fewer, more = sorted([gaps[gaps > 0].sum() / step, -gaps[gaps < 0].sum() / step])
    return min(float(2 * special.betainc(more, fewer + 1, 0.5)), 1.0)


class Search:
    """The best of several correlated t statistics, as in Dunnett's (1955) test.

    Each row of ``deviations`` holds the independent terms of one statistic.
    """

    def __init__(self, deviations: NDArray[np.float64]) -> None:
        lengths = np.linalg.norm(deviations, axis=1)
        directions = deviations[lengths > 1e-12] / lengths[lengths > 1e-12, None]
        self._size = len(directions)
        if self._size > 1:
            correlations = directions @ directions.T
            values, vectors = np.linalg.eigh(correlations)
            root = vectors * np.sqrt(values.clip(min=0)) @ vectors.T
            draws, given = _normal_draws(self._size) @ root, np.arange(DRAWS) % self._size
            self._slopes = correlations[given]
            self._residuals = draws - self._slopes * draws[np.arange(DRAWS), given, None]

    def chance(self, tail: float, df: float) -> float:
        """The chance that any statistic falls in an upper ``tail`` of Student's t."""
        return tail * self._effective_size(tail, df)

    def tail(self, df: float) -> float:
        """The tail whose `chance` is that of one side of a 95% interval."""
        tail = TAIL / math.sqrt(max(self._size, 1))
        for _ in range(3):
            tail = TAIL / self._effective_size(tail, df)
        return tail

    def _effective_size(self, tail: float, df: float) -> float:
        """From 1, if all statistics agree, to their number, as in Bonferroni's correction.

        Each draw puts one statistic in the tail, and counts how many are there with it. This
        importance sampling is as exact for a tiny tail as for a large one.
        """
        if self._size < 2:
            return 1.0
        tail = min(max(tail, 1e-30), 0.5)
        given = -special.stdtrit(df, tail * (np.arange(DRAWS) + 0.5) / DRAWS)
        scale = np.sqrt((df + given**2) / np.random.RandomState(0).chisquare(df + 1, DRAWS))
        others = self._slopes * given[:, None] + self._residuals * scale[:, None]
        together = np.count_nonzero(others > -special.stdtrit(df, tail), axis=1)
        return self._size * float(np.mean(1 / together.clip(min=1)))


@lru_cache(maxsize=16)
def _normal_draws(size: int) -> NDArray[np.float64]:
    """Always the same, so that a result has one p-value. RandomState's stream is frozen."""
    return np.random.RandomState(1).standard_normal((DRAWS, size))


def holm(p_values: Sequence[float]) -> NDArray[np.float64]:
    """Holm's (1979) adjusted values: at any level, the chance of any false finding is within it."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    steps = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return adjusted


class Tally(TypedDict):
    """The mean of paired differences, and how many lie above, at and below zero."""

    difference: float
    wins: int
    ties: int
    losses: int


def tally(gaps: NDArray[np.float64]) -> Tally:
    """Sum up paired differences. One that is within rounding of zero is a tie."""
    signs = np.sign(gaps.round(12))
    return {
        "difference": float(gaps.mean()) if abs(gaps.mean()) > 1e-12 else 0.0,
        "wins": int(np.sum(signs > 0)),
        "ties": int(np.sum(signs == 0)),
        "losses": int(np.sum(signs < 0)),
    }
