"""Nearest neighbours at every number of features, from running sums.

Inner products give distances quickly, but lose the digits of those that are tiny beside the
vectors' lengths. A query whose neighbours lie so close is searched again, by differences.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from subspace2d.core.arrays import (
    Array,
    FloatArray,
    IntArray,
    SameArray,
    asarray_like,
    cache_scale,
    namespace,
    spans,
    take_rows,
    to_numpy,
    zeros,
)
from subspace2d.core.blas import add_product
from subspace2d.core.compiled import compiled_sums

METRICS = ("euclidean", "cosine", "columns")

_BLOCK_PAIRS = 2**20
_FEWEST_QUERIES = 64
_FEW_PAIRS = 0.2  # The share of the pairs below which following them beats a product of all.
_CACHED_ROWS = 64
_SLACK = 1e-9  # Far above rounding, so that a query's present neighbour is never dropped.
_TOO_CLOSE = 1e-8  # A squared distance below this share of a squared length has few true digits.
_ROOT_ROUNDING = 1e-6  # Of a length: far above what rounding adds to a distance near zero.
_COMPILED_FROM = 2e7  # Fewer products are not worth the time that loading a kernel takes.


def highest(scores: Array, n: int) -> IntArray:
    """The positions of the ``n`` highest finite scores on the last axis; of equals, the first."""
    xp = namespace(scores)
    if n == 1:
        return to_numpy(xp.argmax(scores, axis=-1))[..., None]
    if not isinstance(scores, np.ndarray) or n > 32:
        return to_numpy(xp.argsort(-scores, axis=-1, stable=True)[..., :n])
    rest, positions = scores.copy(), []
    for _ in range(n):
        positions.append(np.argmax(rest, axis=-1, keepdims=True))
        np.put_along_axis(rest, positions[-1], -np.inf, axis=-1)
    return np.concatenate(positions, axis=-1)


def majority(votes: IntArray) -> IntArray:
    """The commonest class along the last axis; of equally common ones, the lowest."""
    if votes.shape[-1] == 1:
        return votes[..., 0]
    votes = np.sort(votes, axis=-1)
    support = sum(votes == votes[..., [i]] for i in range(votes.shape[-1]))
    return np.take_along_axis(votes, np.argmax(support, axis=-1, keepdims=True), axis=-1)[..., 0]


def inverse_lengths(squares: SameArray) -> SameArray:
    """One over the square root, and zero for zero: an empty vector resembles nothing."""
    xp = namespace(squares)
    return 1 / xp.sqrt(xp.where(squares > 0, squares, xp.inf))


def distances(queries: SameArray, gallery: SameArray) -> SameArray:
    """Euclidean distances (..., m, n) between the rows of (..., m, d) and of (..., n, d)."""
    xp = namespace(gallery)
    squares = (-2 * queries) @ gallery.mT
    squares += xp.vecdot(queries, queries)[..., :, None]
    squares += xp.vecdot(gallery, gallery)[..., None, :]
    return xp.sqrt(xp.abs(squares))


def typical_row(rows: FloatArray) -> FloatArray:
    """The median of a few rows: an origin near most of them, which no outlier drags away.

    Its entries are those of the rows, so whole numbers stay whole when it is subtracted.
    """
    sample = rows[:: max(len(rows) // 16, 1)]
    return np.sort(sample, axis=0)[len(sample) // 2]


def nearest(
    gallery: Array,
    queries: Array,
    widths: Sequence[int],
    metric: str,
    n_neighbors: int = 1,
    cuts: Sequence[int] = (),
) -> IntArray:
    """The ``n_neighbors`` nearest gallery rows to each query, using the first ``width`` features.

    ``widths`` rise. For the metric "columns", ``cuts`` says where each column ends, and includes
    the widths. The result has shape (widths, queries, n_neighbors).
    """
    step = max(cache_scale(gallery) * _BLOCK_PAIRS // gallery.shape[0], _FEWEST_QUERIES)
    positions = np.empty((len(widths), queries.shape[0], n_neighbors), dtype=np.intp)
    for span in spans(queries.shape[0], step):
        if metric == "euclidean":
            search = _euclidean(gallery, queries[span, :], widths, n_neighbors)
        elif metric == "cosine":
            search = _cosine(gallery, queries[span, :], widths, n_neighbors)
        else:
            search = _columns(gallery, queries[span, :], widths, n_neighbors, cuts)
        positions[:, span] = list(search)
    return positions


def _close_calls(
    scores: Array, best: IntArray, perfect: Array, margin: Array
) -> tuple[IntArray, IntArray]:
    """The queries whose neighbours rounding may have chosen, and the gallery rows in question.

    Those are the queries whose ``best`` all score within a ``margin`` of a ``perfect`` match.
    """
    xp = namespace(scores)
    last = _last_scores(scores, best)
    asked = np.flatnonzero(to_numpy(last > perfect - margin))
    if not len(asked):
        return asked, asked
    in_reach = take_rows(scores, asked) >= take_rows(last - margin, asked)[:, None]
    return asked, np.flatnonzero(to_numpy(xp.any(in_reach, axis=0)))


def _last_scores(scores: Array, best: IntArray) -> Array:
    """The score of each query's furthest neighbour."""
    xp, (m, n) = namespace(scores), scores.shape
    return xp.take(xp.reshape(scores, (-1,)), asarray_like(scores, n * np.arange(m) + best[:, -1]))


def _rows(features: Array, positions: IntArray, width: int) -> FloatArray:
    """The leading features of some rows, in NumPy."""
    return to_numpy(take_rows(features[:, :width], positions))


def _by_differences(
    gallery: Array, queries: Array, asked: IntArray, known: IntArray, width: int, n_neighbors: int
) -> IntArray:
    """For the ``asked`` queries, the nearest of the ``known`` gallery rows, found exactly."""
    gaps = cdist(_rows(queries, asked, width), _rows(gallery, known, width), "sqeuclidean")
    return known[highest(-gaps, n_neighbors)]


def _euclidean(
    gallery: Array, queries: Array, widths: Sequence[int], n_neighbors: int
) -> Iterator[IntArray]:
    """Rank by ``q'g - |g|^2 / 2``, until few pairs are left that could still be the nearest.

    Distances only grow with the width. So a pair that is already further apart than the query's
    present neighbour will be at the full width can never win.
    """
    xp, n, m = namespace(gallery), gallery.shape[0], queries.shape[0]
    scores, squares = zeros(gallery, (m, n)), zeros(gallery, (m,))
    # The two ways round differently, so only the problem may choose, or exact ties would wander.
    may_prune = xp is np and n_neighbors == 1 and m * n * widths[-1] >= _COMPILED_FROM
    for position, (start, stop) in enumerate(pairwise([0, *widths])):
        block, asking = gallery[:, start:stop], queries[:, start:stop]
        add_product(scores, asking, block.mT)
        scores -= xp.vecdot(block, block) / 2
        squares += xp.vecdot(asking, asking)
        best = highest(scores, n_neighbors)
        asked, known = _close_calls(scores, best, squares / 2, _TOO_CLOSE * squares)
        if len(asked):
            best[asked] = _by_differences(gallery, queries, asked, known, stop, n_neighbors)
        yield best
        if may_prune and position + 1 < len(widths):
            search = _Search(*map(to_numpy, (gallery, queries, scores, squares)))
            if _few_pairs_remain(search, best[:, 0], widths[-1]):
                yield from _pruned(search, best[:, 0], widths[position:])
                return


class _Search(NamedTuple):
    """A Euclidean search at some width."""

    gallery: FloatArray
    queries: FloatArray
    scores: FloatArray
    """``q'g - |g|^2 / 2`` so far, (queries, gallery)."""
    squares: FloatArray
    """``|q|^2`` so far."""

    def of_queries(self, chosen: slice | IntArray) -> "_Search":
        return _Search(
            self.gallery, self.queries[chosen], self.scores[chosen], self.squares[chosen]
        )

    def limits(self, best: IntArray, full_width: int) -> FloatArray:
        """Each query's squared distance from its best at the full width, with room for rounding."""
        gaps = self.gallery[best, :full_width]
        gaps -= self.queries[:, :full_width]
        return np.vecdot(gaps, gaps) * (1 + _SLACK) + self.squares * _SLACK

    def within(self, limits: FloatArray) -> NDArray[np.bool]:
        """Which pairs have not passed their query's limit."""
        return self.scores >= (self.squares - limits)[:, None] / 2


def _few_pairs_remain(search: _Search, best: IntArray, full_width: int) -> bool:
    """Whether it is time to prune, as a few of the queries show cheaply."""
    few = slice(None, None, 16)
    sample = search.of_queries(few)
    remaining = sample.within(sample.limits(best[few], full_width))
    return bool(np.count_nonzero(remaining) <= _FEW_PAIRS * remaining.size)


def _pruned(search: _Search, best: IntArray, widths: Sequence[int]) -> IntArray:
    """The nearest rows at the widths after the first, from the pairs that can still win."""
    limits = search.limits(best, widths[-1])
    winners = np.zeros((len(widths) - 1, len(best)), np.intp)
    least = np.full(winners.shape, np.finfo(float).max)
    gallery = np.require(search.gallery, float, ["C", "W"])
    queries = np.require(search.queries, float, ["C", "W"])
    cuts, near = np.array(widths, np.uint64), np.empty(_CACHED_ROWS, np.uint64)
    _follow(gallery, queries, search.scores, search.squares, limits, cuts, near, least, winners)
    return winners[..., None]


@compiled_sums
def _follow(
    gallery: FloatArray,
    queries: FloatArray,
    scores: FloatArray,
    squares: FloatArray,
    limits: FloatArray,
    cuts: IntArray,
    near: IntArray,
    least: FloatArray,
    winners: IntArray,
) -> None:
    """Widen each pair from ``cuts[0]`` until it passes its limit, noting the best at each cut."""
    n_steps, n = len(least), len(gallery)
    for first in range(0, n, _CACHED_ROWS):
        last = first + _CACHED_ROWS if first + _CACHED_ROWS < n else n
        for asked in range(len(queries)):
            limit, square = limits[asked], squares[asked]
            n_near = 0  # Listing the few pairs within the limit takes no branch.
            for known in range(np.uint64(first), np.uint64(last)):
                near[np.uint64(n_near)] = known
                n_near += square - 2 * scores[asked, known] <= limit
            for place in range(n_near):
                known = near[place]
                distance, step = square - 2 * scores[asked, known], 0
                start = cuts[0]
                if distance < _TOO_CLOSE * square:  # A close call is measured from the beginning.
                    distance, start = 0.0, np.uint64(0)
                while distance <= limit and step < n_steps:
                    for feature in range(start, cuts[step + 1]):
                        gap = gallery[known, feature] - queries[asked, feature]
                        distance += gap * gap
                    if distance < least[step, asked]:
                        least[step, asked], winners[step, asked] = distance, known
                    step += 1
                    start = cuts[step]
                if step == n_steps:
                    limits[asked] = limit = min(limit, distance + _SLACK * square)


def _cosine(
    gallery: Array, queries: Array, widths: Sequence[int], n_neighbors: int
) -> Iterator[IntArray]:
    """Rank by ``q'g / |g|``."""
    xp, n, m = namespace(gallery), gallery.shape[0], queries.shape[0]
    total = zeros(gallery, (m, n))
    squares, query_squares = zeros(gallery, (n,)), zeros(gallery, (m,))
    for start, stop in pairwise([0, *widths]):
        block, asking = gallery[:, start:stop], queries[:, start:stop]
        total += asking @ block.mT
        squares += xp.vecdot(block, block)
        query_squares += xp.vecdot(asking, asking)
        if stop == 1:  # All cosines are 1 or -1, and rounding must not break the ties.
            yield highest(xp.sign(total), n_neighbors)
            continue
        scores, lengths = total * inverse_lengths(squares), xp.sqrt(query_squares)
        best = highest(scores, n_neighbors)
        asked, known = _close_calls(scores, best, lengths, _TOO_CLOSE * lengths)
        if len(asked):
            a, b = unit_rows(_rows(queries, asked, stop)), unit_rows(_rows(gallery, known, stop))
            best[asked] = known[highest(-cdist(a, b, "sqeuclidean"), n_neighbors)]
        yield best


def unit_rows(rows: SameArray) -> SameArray:
    """The rows at unit length. One of zeros stays so."""
    xp = namespace(rows)
    return xp.multiply(rows, inverse_lengths(xp.vecdot(rows, rows))[:, None])


def _columns(
    gallery: Array, queries: Array, widths: Sequence[int], n_neighbors: int, cuts: Sequence[int]
) -> Iterator[IntArray]:
    """Rank by the sum of the distances between matching columns."""
    xp, n, m = namespace(gallery), gallery.shape[0], queries.shape[0]
    total, lengths = zeros(gallery, (m, n)), zeros(gallery, (m,))
    columns = [slice(*ends) for ends in pairwise([0, *cuts])]
    for number, column in enumerate(columns, start=1):
        total -= distances(queries[:, column], gallery[:, column])
        lengths += xp.linalg.vector_norm(queries[:, column], axis=1)
        if column.stop not in widths:
            continue
        best = highest(total, n_neighbors)
        # Any one column may be a close call, and a root keeps only half of its few digits.
        last = _last_scores(total, best)
        in_reach = to_numpy(total >= (last - _ROOT_ROUNDING * lengths)[:, None])
        asked = np.flatnonzero(in_reach.sum(axis=1) > n_neighbors)
        known = np.flatnonzero(in_reach[asked].any(axis=0))
        if len(asked):
            a, b = _rows(queries, asked, column.stop), _rows(gallery, known, column.stop)
            gaps = np.zeros((len(a), len(b)))
            for each in columns[:number]:
                gaps += cdist(a[:, each], b[:, each])
            best[asked] = known[highest(-gaps, n_neighbors)]
        yield best
