"""The textbook bounds and tests that intervals and p-values are made of."""

import math
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

ALPHA = 0.05
"""The level of the tests. Intervals cover 1 - ALPHA."""
TAIL = ALPHA / 2


def rounded(values: ArrayLike, size: ArrayLike = 1.0) -> NDArray[np.float64]:
    """Scores of about this size, or their differences, without the digits that rounding made.

    A share keeps 12 decimals. An error is in the units of the pixels, which may be tiny.

    >>> rounded([0.1 + 0.2 - 0.3, 3e-15], size=[0.3, 2e-14]) != 0
    array([False,  True])
    """
    magnitude = np.where(np.abs(size) > 0, np.abs(size), 1.0)
    unit = 1000.0 ** np.ceil(np.log10(magnitude) / 3)
    return np.round(np.divide(values, unit), 12) * unit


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


def mcnemar_p(gaps: NDArray[np.float64], more_variance: float = 0.0) -> float:
    """The two-sided p of McNemar's exact test, on each image's part in a difference of scores.

    Unequal parts count as the number of equal ones that has the same sum and sum of squares.
    ``more_variance``, from another source, is added to that sum of squares.
    """
    gaps = gaps[abs(gaps) > 1e-14]
    if not len(gaps):
        return 1.0
    step = (gaps @ gaps + more_variance) / abs(gaps).sum()
    fewer, more = sorted([gaps[gaps > 0].sum() / step, -gaps[gaps < 0].sum() / step])
    return min(float(2 * special.betainc(more, fewer + 1, 0.5)), 1.0)


def paired_t_p(gaps: NDArray[np.float64], size: float = 1.0) -> float:
    """The two-sided p of Student's t test that independent differences have a mean of zero.

    Differences that are all equal have no spread to judge by, so they get the sign test.
    ``size`` is that of the scores.
    """
    mean, spread = abs(float(gaps.mean())), float(gaps.std(ddof=1))
    if not rounded(mean, size):
        return 1.0
    if not rounded(spread, size):
        return 2.0 ** (1 - len(gaps))
    return float(2 * special.stdtr(len(gaps) - 1, -mean / spread * math.sqrt(len(gaps))))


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


def tally(gaps: NDArray[np.float64], size: ArrayLike = 1.0) -> Tally:
    """Sum up paired differences of scores of this size. One within rounding of zero is a tie."""
    signs = np.sign(rounded(gaps, size))
    return {
        "difference": float(gaps.mean()) if rounded(gaps.mean(), np.min(size)) else 0.0,
        "wins": int(np.sum(signs > 0)),
        "ties": int(np.sum(signs == 0)),
        "losses": int(np.sum(signs < 0)),
    }
