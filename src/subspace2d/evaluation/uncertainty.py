"""How far a mean score may be from the truth, given which images each split used.

There are two sources of evidence. The spread of the scores over the splits shows the luck of
training and test images alike, but only as far as the splits differ. The spread over the test
images, or over their groups, shows the luck of the test images however the splits were made. An
interval or a p-value is never surer than either allows.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

from subspace2d.evaluation import statistics
from subspace2d.evaluation.scoring import MEANS, image_weights, lowest_score
from subspace2d.evaluation.splits import Split, split_kinds

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer]

JACKKNIFE_BLOCKS = 30
MOST_SPLITS = 15
"""Nadeau and Bengio's 1/J term is all that covers the images' effect on each other, as when two
are each other's nearest neighbour. Repeats do not average that away, so J stops at this number, or
at one pass over the images if that is more. benchmarks/calibration.py checks that it is enough.
"""


class Error(NamedTuple):
    """An estimate of the variance of a mean score, and its degrees of freedom."""

    variance: float
    df: float


@dataclass(frozen=True)
class Evidence:
    """What a method and classifier did on the test images.

    ``scores`` has one score for each split. ``predicted`` has the answers of all splits, end to
    end. ``hits`` has a row for each dimension among which the best was picked on these scores, and
    in it each image's weighted hits; ``picked`` is that best row. ``jackknife`` is from
    `Design.jackknife`, for a metric that is not a mean of hits.
    """

    scores: Floats
    predicted: Integers
    hits: Floats
    picked: int
    jackknife: Floats | None


def _effective_number(weights: Floats | Integers) -> float:
    """Kish's count of the equal weights that would give a mean the same variance."""
    return float(weights.sum() ** 2 / np.sum(weights**2))


class Design:
    """The splits of a comparison, as its intervals and tests need them.

    A unit is what was drawn independently: a group if there are groups, and otherwise an image.
    """

    def __init__(
        self, splits: Sequence[Split], codes: Integers, groups: Integers | None, scoring: str
    ) -> None:
        self.tested = np.concatenate([test for _, test in splits])
        self.truth, self._lowest = codes[self.tested], lowest_score(scoring)
        # Another metric may hang on a rare class, so it is given balanced accuracy's caution.
        name = scoring if scoring in MEANS else "balanced_accuracy"
        weights = [image_weights(name, codes[test]) for _, test in splits]
        self._answer_weights = np.concatenate(weights) / len(splits)
        self._weights = np.bincount(self.tested, self._answer_weights, len(codes))
        self.grouped = groups is not None and len(np.unique(groups[self.tested])) > 1
        self._units = np.arange(len(codes))
        if groups is not None and self.grouped:
            self._units = np.unique(groups, return_inverse=True)[1]
        self._shares = np.bincount(self._units, self._weights)
        self.n_blocks = min(int(np.count_nonzero(self._shares)), JACKKNIFE_BLOCKS)

        self._kinds, n_parts = split_kinds(splits, len(codes))
        _, firsts, self._repeats = np.unique(self._kinds, return_index=True, return_counts=True)
        self.n_distinct = len(firsts)
        # Splits that deal out the same few parts of the data are worth no more than those parts.
        worth = min(_effective_number(self._repeats), n_parts)
        one_pass = int(np.count_nonzero(self._weights)) * len(splits) / len(self.tested)
        self._worth = min(worth, max(MOST_SPLITS, one_pass))
        self._df = min(self.n_distinct, n_parts) - 1
        self._ratio = len(self.tested) / sum(len(train) for train, _ in splits)
        uses_all = all(len(train) + len(test) == len(codes) for train, test in splits)
        self.trains_on_few = uses_all and self._ratio > 1
        self._unseen = self._unseen_share([(splits[j][1], weights[j]) for j in firsts])

    def weighted_hits(self, predicted: Integers) -> Floats:
        """Each image's part in the mean score, for each row of answers."""
        hits = (predicted == self.truth) * self._answer_weights
        return np.array([np.bincount(self.tested, row, len(self._units)) for row in hits])

    def jackknife(
        self, metric: Callable[[Integers, Integers], Floats], predicted: Integers
    ) -> Floats:
        """The metric over the answers of all splits, without each block of units in turn."""
        blocks = self._blocks()[self._units[self.tested]]
        if self.n_blocks == 1:
            return np.zeros(1)
        kept = (blocks != block for block in range(self.n_blocks))
        return np.array([metric(self.truth[rest], predicted[rest]) for rest in kept])

    def interval(self, row: Evidence, perfect: float, slope: float) -> tuple[float, float]:
        """The 95% interval of a score, which falls from ``perfect`` by ``slope`` times the errors.

        A dimension that was picked on these scores is more likely lucky than unlucky, so only the
        lower bound allows for the pick.
        """
        mean, hits = float(row.scores.mean()), row.hits[row.picked]
        errors = self._errors(row.scores, hits, row.jackknife)
        search = statistics.Search(self._centred(row.hits))
        share, n = min(hits.sum(), 1), _effective_number(self._weights)
        tail = search.tail(max(n - 1, 1))
        if self.grouped:
            # Near 1, errors gather in a few groups, and Student's t misses the skew. Korn and
            # Graubard (1998) count as many independent images as would be equally sure.
            n = min([n, *(slope**2 * share * (1 - share) / error.variance for error in errors)])
            t = special.stdtrit(self._over_units(hits, None).df, statistics.TAIL)
            n = max(n * (special.ndtri(statistics.TAIL) / t) ** 2, 1e-3)
        below = [slope * (share - statistics.wilson_low(share, n, tail))]
        above = [slope * (1 - share - statistics.wilson_low(1 - share, n))]
        for variance, df in errors:
            below.append(-special.stdtrit(df, search.tail(df)) * math.sqrt(variance))
            above.append(-special.stdtrit(df, statistics.TAIL) * math.sqrt(variance))
        low, high = float(mean - max(below)), float(min(mean + max(above), max(perfect, mean)))
        return max(low, self._lowest), high

    def p_value(self, row: Evidence, other: Evidence) -> float:
        """The two-sided p of a difference, allowing for the leader's pick of a dimension."""
        if (gap := float(np.mean(row.scores - other.scores))) < -1e-12:
            return self.p_value(other, row)
        paths = row.hits - other.hits[other.picked]
        gaps, jackknife = paths[row.picked], None
        if row.jackknife is None or other.jackknife is None:
            counted = statistics.mcnemar_p(gaps) / 2
        else:
            jackknife = row.jackknife - other.jackknife
            # No test can do better than finding every disagreement on one side.
            counted = 0.5 ** len(np.unique(self.tested[row.predicted != other.predicted]))
        tails = [(counted, max(len(self.tested) - 1.0, 1.0))] + [
            (special.stdtr(df, -gap / math.sqrt(variance)), df)
            for variance, df in self._errors(row.scores - other.scores, gaps, jackknife)
        ]
        search = statistics.Search(self._centred(paths))
        p = 2 * max(search.chance(float(tail), df) for tail, df in tails)
        return min(p, 1.0) if gap > 1e-12 else 1.0

    def _errors(self, scores: Floats, hits: Floats, jackknife: Floats | None) -> list[Error]:
        """The errors of a mean score for Student's t. Counting hits is left to the caller."""
        units = self._over_units(hits, jackknife)
        errors = [units] if self.grouped or jackknife is not None else []
        if self.n_distinct > 1:
            errors.append(self._over_splits(scores, units))
        return [error for error in errors if error.variance > 1e-24]

    def _over_splits(self, scores: Floats, units: Error) -> Error:
        """Nadeau and Bengio's (2003) error, plus the luck of test units that it cannot see.

        They take the variance of the mean of J scores as (1/J + r) s^2, with r = n_test / n_train.
        That is far too much for large r, where s^2 is mostly the luck of the few training images.
        Let a unit add a / n_train to the score of a split that trains on it, and b / n_test to one
        that tests it. The mean of all splits varies as a + b does, r s^2 as b - r a, and ``units``
        as b. Since a + b = (1 + 1/r) b - (b - r a) / r, the triangle inequality bounds the error.
        """
        ratio = self._ratio
        spread = float(np.var(np.bincount(self._kinds, scores) / self._repeats, ddof=1))
        by_splits, by_units = (1 / self._worth + ratio) * spread, self._unseen * units.variance
        if self.trains_on_few:
            first, second = (1 + 1 / ratio) * math.sqrt(units.variance), math.sqrt(spread / ratio)
            bound = (first + second) * second + spread / self._worth, (first + second) * first
            by_splits, by_units = min(bound, (by_splits, by_units), key=sum)
        if (variance := by_splits + by_units) < 1e-24:
            return Error(0.0, 1.0)
        # The degrees of freedom of a sum are Satterthwaite's.
        return Error(variance, variance**2 / (by_splits**2 / self._df + by_units**2 / units.df))

    def _over_units(self, hits: Floats, jackknife: Floats | None) -> Error:
        """The jackknife's error. Units of unequal weight give fewer degrees of freedom."""
        if jackknife is not None:
            shares = np.bincount(self._blocks(), self._shares)
        elif (tested := self._shares > 0).sum() > 1:
            shares = self._shares[tested]
            jackknife = (hits.sum() - np.bincount(self._units, hits)[tested]) / (1 - shares)
        else:
            return Error(0.0, 1.0)
        return Error(
            (len(jackknife) - 1) * float(jackknife.var()), max(_effective_number(shares) - 1, 1)
        )

    def _unseen_share(self, tests: list[tuple[Integers, Floats]]) -> float:
        """The share of the test units' variance that the spread over the splits misses.

        Were the units independent with variance 1, both the variance of the mean score and the
        expected spread would follow from their weights. Folds and random splits miss next to
        nothing; splits that share one test set miss all.
        """
        if len(tests) == 1:
            return 1.0
        total, squares = np.zeros(len(self._shares)), 0.0
        for test, weights in tests:
            shares = np.bincount(self._units[test], weights, len(total))
            total, squares = total + shares, squares + float(shares @ shares)
        spread = (squares - total @ total / len(tests)) / (len(tests) - 1)
        seen = (1 / self._worth + self._ratio) * spread
        return max(1 - float(seen) * _effective_number(self._shares), 0.0)

    def _centred(self, hits: Floats) -> Floats:
        return hits - hits.sum(axis=1, keepdims=True) * self._weights

    def _blocks(self) -> Integers:
        """A block for each unit. RandomState's stream is frozen, as stored results need."""
        tested = np.flatnonzero(self._shares)
        blocks = np.zeros(len(self._shares), int)
        blocks[tested] = np.random.RandomState(0).permutation(len(tested)) % JACKKNIFE_BLOCKS
        return blocks
