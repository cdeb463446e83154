"""Nearest neighbours at every number of features, from running sums.

Inner products give distances quickly, but lose the digits of those that are tiny beside the
vectors' lengths. A query whose neighbours lie so close is searched again, by differences.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from subspace2d.core.arrays import (
    Array,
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
_FEW_PAIRS = 0.2
_CACHED_ROWS = 32
_SLACK = 1e-9  # Far above rounding, so that a query's present neighbour is never dropped.
_TOO_CLOSE = 1e-8  # A squared distance below this share of a squared length has few true digits.
_ROOT_ROUNDING = 1e-6  # Of a length: far above what rounding adds to a distance near zero.
_COMPILED_FROM = 2e7  # Fewer products are not worth the time that loading a kernel takes.


def highest(scores: Array, count: int) -> np.ndarray:
    """Positions of the ``count`` highest finite scores on the last axis; of equals, the first."""
    xp = namespace(scores)
    if count == 1:
        return to_numpy(xp.argmax(scores, axis=-1))[..., None]
    if xp is not np or count > 32:
        return to_numpy(xp.argsort(-scores, axis=-1, stable=True)[..., :count])
    scores, positions = scores.copy(), []
    for _ in range(count):
        positions.append(np.argmax(scores, axis=-1, keepdims=True))
        np.put_along_axis(scores, positions[-1], -np.inf, axis=-1)
    return np.concatenate(positions, axis=-1)


def majority(votes: np.ndarray) -> np.ndarray:
    """The commonest class along the last axis; of equally common ones, the lowest."""
    if votes.shape[-1] == 1:
        return votes[..., 0]
    votes = np.sort(votes, axis=-1)
    support = sum(votes == votes[..., [i]] for i in range(votes.shape[-1]))
    return np.take_along_axis(votes, np.argmax(support, axis=-1, keepdims=True), axis=-1)[..., 0]


def inverse_lengths(squares: Array) -> Array:
    """One over the square root, and zero for zero: an empty vector resembles nothing."""
    xp = namespace(squares)
    return 1 / xp.sqrt(xp.where(squares > 0, squares, xp.inf))


def distances(queries: Array, gallery: Array) -> Array:
    """Euclidean distances (..., m, n) between the rows of (..., m, d) and of (..., n, d)."""
    xp = namespace(gallery)
    squares = (-2 * queries) @ gallery.mT
    squares += xp.vecdot(queries, queries)[..., :, None]
    squares += xp.vecdot(gallery, gallery)[..., None, :]
    return xp.sqrt(xp.abs(squares))


def typical_row(rows: np.ndarray) -> np.ndarray:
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
    count: int = 1,
    cuts: Sequence[int] = (),
) -> np.ndarray:
    """The ``count`` nearest gallery rows to each query, using the first ``width`` features.

    ``widths`` rise. For the metric "columns", ``cuts`` says where each column ends, and includes
    the widths. The result has shape (widths, queries, count).
    """
    step = max(cache_scale(gallery) * _BLOCK_PAIRS // gallery.shape[0], _FEWEST_QUERIES)
    positions = np.empty((len(widths), queries.shape[0], count), dtype=np.intp)
    for span in spans(queries.shape[0], step):
        if metric == "euclidean":
            search = _euclidean(gallery, queries[span, :], widths, count)
        elif metric == "cosine":
            search = _cosine(gallery, queries[span, :], widths, count)
        else:
            search = _columns(gallery, queries[span, :], widths, count, cuts)
        positions[:, span] = list(search)
    return positions


def _close_calls(
    scores: Array, best: np.ndarray, perfect: Array, margin: Array
) -> tuple[np.ndarray, np.ndarray]:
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


def _last_scores(scores: Array, best: np.ndarray) -> Array:
    """The score of each query's furthest neighbour."""
    positions = asarray_like(scores, best[:, -1:])
    return namespace(scores).take_along_axis(scores, positions, axis=1)[:, 0]


def _rows(features: Array, positions: np.ndarray, width: int) -> np.ndarray:
    return to_numpy(take_rows(features[:, :width], positions))


def _euclidean(
    gallery: Array, queries: Array, widths: Sequence[int], count: int
) -> Iterator[np.ndarray]:
    """Rank by ``q'g - |g|^2 / 2``, until few pairs are left that could still be the nearest.

    Distances only grow with the width. So a pair that is already further apart than the query's
    present neighbour will be at the full width can never win.
    """
    xp, (n, _), m = namespace(gallery), gallery.shape, queries.shape[0]
    total, lengths = zeros(gallery, (m, n)), zeros(gallery, (m,))

    def by_differences(asked: np.ndarray, known: np.ndarray, width: int) -> np.ndarray:
        gaps = cdist(_rows(queries, asked, width), _rows(gallery, known, width), "sqeuclidean")
        return known[highest(-gaps, count)]

    # The two ways round differently, so only the problem may choose, or exact ties would wander.
    prunes = xp is np and count == 1 and m * n * widths[-1] >= _COMPILED_FROM
    for position, (start, stop) in enumerate(pairwise([0, *widths])):
        block, asking = gallery[:, start:stop], queries[:, start:stop]
        add_product(total, asking, block.mT)
        total -= xp.vecdot(block, block) / 2
        lengths += xp.vecdot(asking, asking)
        best = highest(total, count)
        asked, known = _close_calls(total, best, lengths / 2, _TOO_CLOSE * lengths)
        if len(asked):
            best[asked] = by_differences(asked, known, stop)
        yield best
        if not (prunes and widths[position + 1 :]):
            continue
        # A few queries show cheaply whether it is time to ask of all.
        limits = _limits(gallery, queries[::16], best[::16, 0], lengths[::16], widths[-1])
        alive = total[::16] >= (lengths[::16] - limits)[:, None] / 2
        if np.count_nonzero(alive) > _FEW_PAIRS * alive.size:
            continue
        limits = _limits(gallery, queries, best[:, 0], lengths, widths[-1])
        alive = total[asked] >= (lengths - limits)[asked, None] / 2
        cuts = np.array(widths[position:])
        winners = np.zeros((len(cuts) - 1, m), np.intp)
        least = np.full(winners.shape, np.finfo(float).max)
        gallery, queries = (np.require(a, float, ["C", "W"]) for a in (gallery, queries))
        _follow(gallery, queries, total, lengths, limits, cuts, least, winners)
        known = np.flatnonzero(alive.any(axis=0))
        for width, best in zip(cuts[1:], winners[..., None], strict=True):
            if len(asked):
                best[asked] = by_differences(asked, known, width)
            yield best
        return


def _limits(
    gallery: np.ndarray, queries: np.ndarray, best: np.ndarray, squares: np.ndarray, full: int
) -> np.ndarray:
    """Each query's squared distance from its best at the full width, with room for rounding."""
    gaps = gallery[best, :full]
    gaps -= queries[:, :full]
    return np.vecdot(gaps, gaps) * (1 + _SLACK) + squares * _SLACK


@compiled_sums
def _follow(
    gallery: np.ndarray,
    queries: np.ndarray,
    scores: np.ndarray,
    squares: np.ndarray,
    limits: np.ndarray,
    cuts: np.ndarray,
    least: np.ndarray,
    winners: np.ndarray,
) -> None:
    """Widen each pair from ``cuts[0]`` until it passes its limit, noting the best at each cut."""
    n_steps, n = len(least), len(gallery)
    for first in range(0, n, _CACHED_ROWS):
        last = first + _CACHED_ROWS if first + _CACHED_ROWS < n else n
        for asked in range(len(queries)):
            limit, square = limits[asked], squares[asked]
            for known in range(first, last):
                distance, step = square - 2 * scores[asked, known], 0
                while distance <= limit and step < n_steps:
                    for feature in range(np.uint64(cuts[step]), np.uint64(cuts[step + 1])):
                        gap = gallery[known, feature] - queries[asked, feature]
                        distance += gap * gap
                    if distance < least[step, asked]:
                        least[step, asked], winners[step, asked] = distance, known
                    step += 1
                if step == n_steps and distance < limit:
                    limits[asked] = limit = distance


def _cosine(
    gallery: Array, queries: Array, widths: Sequence[int], count: int
) -> Iterator[np.ndarray]:
    xp = namespace(gallery)
    total: Array = 0.0
    squares: Array = 0.0
    query_squares: Array = 0.0
    for start, stop in pairwise([0, *widths]):
        block, asking = gallery[:, start:stop], queries[:, start:stop]
        total += asking @ block.mT
        squares += xp.vecdot(block, block)
        query_squares += xp.vecdot(asking, asking)
        if stop == 1:  # All cosines are 1 or -1, and rounding must not break the ties.
            yield highest(xp.sign(total), count)
            continue
        scores, lengths = total * inverse_lengths(squares), xp.sqrt(query_squares)
        best = highest(scores, count)
        asked, known = _close_calls(scores, best, lengths, _TOO_CLOSE * lengths)
        if len(asked):
            a, b = _unit(_rows(queries, asked, stop)), _unit(_rows(gallery, known, stop))
            best[asked] = known[highest(-cdist(a, b, "sqeuclidean"), count)]
        yield best


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows * inverse_lengths(np.vecdot(rows, rows))[:, None]


def _columns(
    gallery: Array, queries: Array, widths: Sequence[int], count: int, cuts: Sequence[int]
) -> Iterator[np.ndarray]:
    xp = namespace(gallery)
    total: Array = 0.0
    lengths: Array = 0.0
    columns = [slice(*ends) for ends in pairwise([0, *cuts])]
    for number, column in enumerate(columns, start=1):
        total -= distances(queries[:, column], gallery[:, column])
        lengths += xp.linalg.vector_norm(queries[:, column], axis=1)
        if column.stop not in widths:
            continue
        best = highest(total, count)
        # Any one column may be a close call, and a root keeps only half of its few digits.
        last = _last_scores(total, best)
        in_reach = to_numpy(total >= (last - _ROOT_ROUNDING * lengths)[:, None])
        asked = np.flatnonzero(in_reach.sum(axis=1) > count)
        known = np.flatnonzero(in_reach[asked].any(axis=0))
        if len(asked):
            a, b = _rows(queries, asked, column.stop), _rows(gallery, known, column.stop)
            gaps = sum(cdist(a[:, each], b[:, each]) for each in columns[:number])
            best[asked] = known[highest(-gaps, count)]
        yield best
