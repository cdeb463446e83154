"""Held-out picking: a score at the best dimension that is not inflated by the search for it.

The test images are dealt into five parts, and each part is scored at the dimension that is best on
the other four, over all splits. So no image helps to pick the dimension at which it is scored, and
nothing is fitted again.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray

N_PARTS = 5
N_DEALS = 10
"""The luck of one deal is averaged over this many."""


def deal(units: NDArray[np.integer], n_parts: int = N_PARTS) -> NDArray[np.intp]:
    """The part that each test answer belongs to in each deal, (deals, answers).

    ``units`` has each answer's image, or group. The answers of one unit stay together. The deals
    are always the same, so that a result has one score: RandomState's stream is frozen.
    """
    distinct, positions = np.unique(units, return_inverse=True)
    rng = np.random.RandomState(0)
    return np.array([rng.permutation(len(distinct))[positions] % n_parts for _ in range(N_DEALS)])


def held_out_picks(
    parts: NDArray[np.intp], score_on: Callable[[NDArray[np.bool_]], FloatArray]
) -> NDArray[np.intp]:
    """For each deal and answer, the position of the dimension that is best on the other parts.

    ``score_on`` takes a mask of the answers, and returns each dimension's score on those.
    """
    picks = np.zeros(parts.shape, np.intp)
    for dealt, picked in zip(parts, picks, strict=True):
        for part in np.unique(dealt):
            is_held = dealt == part
            if not is_held.all():
                picked[is_held] = best_position(score_on(~is_held))
    return picks


def held_out_picks_by_hits(parts: NDArray[np.intp], hits: FloatArray) -> NDArray[np.intp]:
    """As `held_out_picks`, for a score that is a sum of ``hits``, (dimensions, answers)."""
    picks = np.empty(parts.shape, np.intp)
    for dealt, picked in zip(parts, picks, strict=True):
        others = (dealt != np.arange(dealt.max() + 1)[:, None]).astype(float)
        picked[:] = (others @ hits.T).round(12).argmax(axis=1)[dealt]
    return picks


def best_position(scores: FloatArray) -> int:
    """The position of the highest score. A tie goes to the first, the smallest dimension."""
    return int(scores.round(12).argmax())


def held_out_picks_across_runs(
    parts: NDArray[np.intp], runs: NDArray[np.intp], hits: FloatArray
) -> NDArray[np.intp]:
    """As `held_out_picks`, but an answer's own run has no say either.

    The answers of one run of k-means share its luck, as when it merges two classes. ``runs`` has
    each answer's run, and ``hits`` its part in the score, (dimensions, answers).
    """
    picks, n_runs = np.zeros(parts.shape, np.intp), int(runs.max()) + 1
    for dealt, picked in zip(parts, picks, strict=True):
        sums = np.array([np.bincount(runs * N_PARTS + dealt, r, n_runs * N_PARTS) for r in hits])
        sums = sums.reshape(len(hits), n_runs, N_PARTS)
        other_runs = sums.sum(axis=1, keepdims=True) - sums
        and_other_parts = other_runs.sum(axis=2, keepdims=True) - other_runs
        picked[:] = and_other_parts.round(12).argmax(axis=0)[runs, dealt]
    return picks
