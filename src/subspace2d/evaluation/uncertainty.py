"""How far a mean score may be from the truth, given which images each split used.

There are two sources of evidence. The spread of the scores over the splits shows the luck of
training and test images alike, but only as far as the splits differ. The spread over the test
images, or over their groups, shows the luck of the test images however the splits were made. An
interval or a p-value is never surer than either allows.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

from subspace2d.evaluation import picking, statistics
from subspace2d.evaluation.scoring import MEANS, image_weights, lowest_score
from subspace2d.evaluation.splits import Split, independent_repeats, split_kinds

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer]

_ROUNDING = 1e-9
"""Scores that differ by less than this share are equal."""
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

    ``scores`` has one score for each split, and ``at_pick`` those at the one dimension that is
    reported, which differ only under held-out picking. ``predicted`` has the answers of all splits,
    end to end, in a row for each deal of `picking`. ``hits`` is from `Design.weighted_hits`, and
    ``jackknife`` from `Design.jackknife`, for a metric that is not a mean of hits. A score that is
    a mean of other values, as an error is, has no ``predicted``: see `Design.mean_of`.
    """

    scores: Floats
    at_pick: Floats
    predicted: Integers | None
    hits: Floats
    jackknife: Floats | None
    pick_variance: float = 0.0
    """What held-out picking adds to the variance of the mean score: see `Design.pick_variance`."""
    n_tried: int = 1
    """If the scores are the best of several on these very images, the number of those."""


def _effective_number(weights: Floats | Integers) -> float:
    """Kish's count of the equal weights that would give a mean the same variance."""
    return float(weights.sum() ** 2 / np.sum(weights**2))


class Design:
    """The splits of a comparison, as its intervals and tests need them.

    A unit is what was drawn independently: a group if there are groups, and otherwise an image.
    ``size`` is about that of the scores, which tells their rounding errors from differences.
    """

    def __init__(
        self,
        splits: Sequence[Split],
        codes: Integers,
        groups: Integers | None,
        scoring: str,
        size: float = 1.0,
    ) -> None:
        self.size = size
        self.tested = np.concatenate([test for _, test in splits])
        self.truth, self._lowest = codes[self.tested], lowest_score(scoring)
        # Another metric may hang on a rare class, so it is given balanced accuracy's caution.
        name = scoring if scoring in MEANS else "balanced_accuracy"
        weights = [image_weights(name, codes[test]) for _, test in splits]
        self._counts_hits = scoring in MEANS
        self._answer_weights = np.concatenate(weights) / len(splits)
        self._weights = np.bincount(self.tested, self._answer_weights, len(codes))
        self.grouped = groups is not None and len(np.unique(groups[self.tested])) > 1
        self._units = np.arange(len(codes))
        if groups is not None and self.grouped:
            self._units = np.unique(groups, return_inverse=True)[1]
        self._shares = np.bincount(self._units, self._weights)
        self.n_blocks = min(int(np.count_nonzero(self._shares)), JACKKNIFE_BLOCKS)

        self._kinds, n_parts = split_kinds(splits, len(codes))
        _, firsts, self._copies = np.unique(self._kinds, return_index=True, return_counts=True)
        self.n_distinct = len(firsts)
        # Splits that deal out the same few parts of the data are worth no more than those parts.
        worth = min(_effective_number(self._copies), n_parts)
        one_pass = int(np.count_nonzero(self._weights)) * len(splits) / len(self.tested)
        self._worth = min(worth, max(MOST_SPLITS, one_pass))
        self._df = min(self.n_distinct, n_parts) - 1
        self._ratio = len(self.tested) / sum(len(train) for train, _ in splits)
        uses_all = all(len(train) + len(test) == len(codes) for train, test in splits)
        self.trains_on_few = uses_all and self._ratio > 1
        self._unseen = self._unseen_share([(splits[j][1], weights[j]) for j in firsts])
        self.test_sizes = np.array([len(test) for _, test in splits])
        self.repeats = independent_repeats(splits, len(codes))

    @property
    def answer_units(self) -> Integers:
        """The unit of each answer."""
        return self._units[self.tested]

    @cached_property
    def deals(self) -> NDArray[np.intp]:
        """The parts into which held-out picking deals the answers."""
        return picking.deal(self.answer_units)

    def answer_hits(self, predicted: Integers) -> Floats:
        """Each answer's part in the mean score, for each row of answers."""
        return (predicted == self.truth) * self._answer_weights

    def weighted_hits(self, predicted: Integers) -> Floats:
        """Each image's part in the mean score, averaged over the rows of answers."""
        hits = self.answer_hits(predicted).mean(axis=0)
        return np.bincount(self.tested, hits, len(self._units)).astype(float)

    def pick_variance(self, answers: Integers) -> float:
        """The variance that a mean of hits gains from held-out picks among these rows of answers.

        An image that is lucky at one dimension draws the other parts' picks to it, as they draw
        its own. So the luck of the picks counts twice, and this is the second time. The picks of
        random halves of the units show how other images would have picked.
        """
        hits = self.answer_hits(answers)
        picks = picking.held_out_picks_by_hits(self._halves, hits)
        picked, times = np.unique(picks, return_counts=True)
        shares = times / picks.size
        by_unit = np.array([np.bincount(self.answer_units, row) for row in hits[picked]])
        return float(shares @ np.sum((by_unit - shares @ by_unit) ** 2, axis=1))

    @cached_property
    def _halves(self) -> NDArray[np.intp]:
        return picking.deal(self.answer_units, 2)

    def mean_of(self, values: Floats, at_pick: Floats) -> Evidence:
        """The evidence of a score that is, on each split, the mean of a value for each answer."""
        starts = np.cumsum(self.test_sizes) - self.test_sizes
        parts = np.bincount(self.tested, values * self._answer_weights, len(self._units))
        scores = np.add.reduceat(values, starts) / self.test_sizes
        return Evidence(scores, at_pick, None, parts.astype(float), None)

    def margin(self, row: Evidence) -> float:
        """Half the width of the 95% interval of a mean of values."""
        errors = self._errors(row.scores, row.hits, None, row.pick_variance)
        margins = (-special.stdtrit(df, statistics.TAIL) * math.sqrt(v) for v, df in errors)
        return float(max(margins, default=0.0))

    def by_split(
        self, metric: Callable[[Integers, Integers], Floats], predicted: Integers
    ) -> Floats:
        """The metric on each split, averaged over the rows of answers."""
        ends = np.cumsum(self.test_sizes)[:-1]
        splits = zip(np.split(self.truth, ends), np.split(predicted, ends, axis=1), strict=True)
        return np.array([metric(truth, answers).mean() for truth, answers in splits])

    def jackknife(
        self, metric: Callable[[Integers, Integers], Floats], predicted: Integers
    ) -> Floats:
        """The metric over the answers of all splits, without each block of units in turn."""
        blocks = self._blocks()[self.answer_units]
        if self.n_blocks == 1:
            return np.zeros(1)
        kept = (blocks != block for block in range(self.n_blocks))
        return np.array([metric(self.truth[rest], predicted[rest]) for rest in kept])

    def interval(self, row: Evidence, perfect: float, slope: float) -> tuple[float, float]:
        """The 95% interval of a score that falls from ``perfect`` by ``slope`` times the errors."""
        mean, hits, tail = float(row.scores.mean()), row.hits, statistics.TAIL / row.n_tried
        errors = self._errors(row.scores, hits, row.jackknife, row.pick_variance)
        share, n = min(hits.sum(), 1), _effective_number(self._weights)
        if row.pick_variance and 0 < share < 1:
            n = 1 / (1 / n + row.pick_variance / (slope**2 * share * (1 - share)))
        if self.grouped:
            # Near 1, errors gather in a few groups, and Student's t misses the skew. Korn and
            # Graubard (1998) count as many independent images as would be equally sure.
            n = min([n, *(slope**2 * share * (1 - share) / error.variance for error in errors)])
            t = special.stdtrit(self._over_units(hits, None).df, statistics.TAIL)
            n = max(n * (special.ndtri(statistics.TAIL) / t) ** 2, 1e-3)
        below = [slope * (share - statistics.wilson_low(share, n, tail))]
        above = [slope * (1 - share - statistics.wilson_low(1 - share, n))]
        for variance, df in errors:
            below.append(-special.stdtrit(df, tail) * math.sqrt(variance))
            above.append(-special.stdtrit(df, statistics.TAIL) * math.sqrt(variance))
        low, high = float(mean - max(below)), float(min(mean + max(above), max(perfect, mean)))
        return max(low, self._lowest), high

    def p_value(self, row: Evidence, other: Evidence) -> float:
        """The two-sided p of a difference in the expected score on new images."""
        gap = float(np.mean(row.scores - other.scores))
        if not statistics.rounded(gap, self.size):
            return 1.0
        if gap < 0:
            return self.p_value(other, row)
        gaps, jackknife = row.hits - other.hits, None
        of_picks = row.pick_variance + other.pick_variance
        if row.predicted is None or other.predicted is None:
            # Values that differ only by rounding, or on one image, show no difference.
            is_rounding = gap <= _ROUNDING * row.scores.mean()
            counted = 0.5 if is_rounding else 0.5 ** np.count_nonzero(gaps)
        elif row.jackknife is None or other.jackknife is None:
            counted = statistics.mcnemar_p(gaps, of_picks) / 2
        else:
            jackknife = row.jackknife - other.jackknife
            # No test can do better than finding every disagreement on one side.
            disagree = (row.predicted != other.predicted).any(axis=0)
            counted = 0.5 ** len(np.unique(self.tested[disagree]))
        tails = [
            float(special.stdtr(df, -gap / math.sqrt(variance)))
            for variance, df in self._errors(row.scores - other.scores, gaps, jackknife, of_picks)
        ]
        return min(2 * row.n_tried * max([counted, *tails]), 1.0)

    def p_splits(self, row: Evidence, other: Evidence) -> float | None:
        """The two-sided p of a difference on these images, over random splits of them.

        None unless the splits are two or more independent repeats. Held-out picks have luck of
        their own that is the same in every split, so the difference must also hold at the
        dimensions that are reported.
        """
        if len(self.repeats) < 2:
            return None
        gaps = (row.scores - other.scores)[self.repeats].mean(axis=1)
        gaps_at_pick = (row.at_pick - other.at_pick)[self.repeats].mean(axis=1)
        is_rounding = abs(gaps.mean()) <= _ROUNDING * abs(row.scores.mean())
        if is_rounding or gaps.mean() * gaps_at_pick.mean() <= 0:
            return 1.0
        p = max(statistics.paired_t_p(each, self.size) for each in (gaps, gaps_at_pick))
        return min(max(row.n_tried, other.n_tried) * p, 1.0)

    def _errors(
        self, scores: Floats, hits: Floats, jackknife: Floats | None, of_picks: float
    ) -> list[Error]:
        """The errors of a mean score for Student's t. Counting hits is left to the caller."""
        units = self._over_units(hits, jackknife)
        errors = [units] if self.grouped or not self._counts_hits else []
        if self.n_distinct > 1:
            errors.append(self._over_splits(scores, units))
        return self._with_picks(errors, of_picks)

    def _with_picks(self, errors: list[Error], of_picks: float) -> list[Error]:
        """The errors that are more than rounding, each with the variance of the picks."""
        real = (each for each in errors if statistics.rounded(math.sqrt(each.variance), self.size))
        return [Error(variance + of_picks, df) for variance, df in real]

    def _over_splits(self, scores: Floats, units: Error) -> Error:
        """Nadeau and Bengio's (2003) error, plus the luck of test units that it cannot see.

        They take the variance of the mean of J scores as (1/J + r) s^2, with r = n_test / n_train.
        That is far too much for large r, where s^2 is mostly the luck of the few training images.
        Let a unit add a / n_train to the score of a split that trains on it, and b / n_test to one
        that tests it. The mean of all splits varies as a + b does, r s^2 as b - r a, and ``units``
        as b. Since a + b = (1 + 1/r) b - (b - r a) / r, the triangle inequality bounds the error.
        """
        ratio = self._ratio
        spread = float(np.var(np.bincount(self._kinds, scores) / self._copies, ddof=1))
        by_splits, by_units = (1 / self._worth + ratio) * spread, self._unseen * units.variance
        if self.trains_on_few:
            first, second = (1 + 1 / ratio) * math.sqrt(units.variance), math.sqrt(spread / ratio)
            bound = (first + second) * second + spread / self._worth, (first + second) * first
            by_splits, by_units = min(bound, (by_splits, by_units), key=sum)
        return _sum_of(Error(by_splits, self._df), Error(by_units, units.df))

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

    def _blocks(self) -> Integers:
        """A block for each unit. RandomState's stream is frozen, as stored results need."""
        tested = np.flatnonzero(self._shares)
        blocks = np.zeros(len(self._shares), int)
        blocks[tested] = np.random.RandomState(0).permutation(len(tested)) % JACKKNIFE_BLOCKS
        return blocks


class ClusteringDesign(Design):
    """The runs of k-means: all the splits from one seed each, then all again from another.

    A run's score has the luck of its images and that of its seed. Only the first grows as Nadeau
    and Bengio have it, so the spread among one split's seeds is taken out of that term.
    """

    IMAGE_FACTOR = 4
    """An image also moves the clusters, and so the answers to others, which one split cannot show.
    The images' variance is taken so many times; benchmarks/task_calibration.py checks the number.
    """

    def __init__(
        self, splits: Sequence[Split], codes: Integers, groups: Integers | None, n_seeds: int
    ) -> None:
        super().__init__(splits, codes, groups, "accuracy")
        self._n_seeds = n_seeds
        self.repeats = independent_repeats(splits[: len(splits) // n_seeds], len(codes))

    def p_splits(self, row: Evidence, other: Evidence) -> float | None:
        """As for classification, on each split's mean over its seeds."""

        def by_split(each: Evidence) -> Evidence:
            scores, at_pick = (
                runs.reshape(self._n_seeds, -1).mean(axis=0) for runs in (each.scores, each.at_pick)
            )
            return replace(each, scores=scores, at_pick=at_pick)

        return super().p_splits(by_split(row), by_split(other))

    def _errors(
        self, scores: Floats, hits: Floats, jackknife: Floats | None, of_picks: float
    ) -> list[Error]:
        runs, units = scores.reshape(self._n_seeds, -1), self._over_units(hits, None)
        of_seeds, n_splits = float(runs.var(axis=0, ddof=1).mean()), runs.shape[1]
        by_seeds = Error(of_seeds / runs.size, runs.size - n_splits)
        errors = [_sum_of(Error(self.IMAGE_FACTOR * units.variance, units.df), by_seeds)]
        if self.n_distinct > 1:
            spread = float(runs.mean(axis=0).var(ddof=1))
            of_images = max(spread - of_seeds / self._n_seeds, 0.0)
            errors.append(Error(spread / self._worth + self._ratio * of_images, self._df))
        return self._with_picks(errors, of_picks)


def _sum_of(*errors: Error) -> Error:
    """The sum of independent errors, with Satterthwaite's degrees of freedom."""
    variance = sum(error.variance for error in errors)
    if variance == 0:
        return Error(0.0, 1.0)
    return Error(variance, 1 / sum((error.variance / variance) ** 2 / error.df for error in errors))
