"""Nearest neighbours at every number of features, from running sums."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from subspace2d.core.arrays import Array, cache_scale, namespace, spans, to_numpy, zeros
from subspace2d.core.blas import add_product
from subspace2d.core.compiled import compiled_sums
from subspace2d.core.vectors import squared_distance

METRICS = ("euclidean", "cosine", "columns")

_BLOCK_PAIRS = 2**20
_FEWEST_QUERIES = 64
_FEW_PAIRS = 0.2
_CACHED_ROWS = 32
_SLACK = 1e-9  # Far above rounding, so that a query's present neighbour is never dropped.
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


def _euclidean(
    gallery: Array, queries: Array, widths: Sequence[int], count: int
) -> Iterator[np.ndarray]:
    """Rank by ``q'g - |g|^2 / 2``, until few pairs are left that could still be the nearest.

    Distances only grow with the width. So a pair that is already further apart than the query's
    present neighbour will be at the full width can never win.
    """
    xp, (n, _), m = namespace(gallery), gallery.shape, queries.shape[0]
    total = zeros(gallery, (m, n))
    # The two ways round differently, so only the problem may choose, or exact ties would wander.
    prunes = xp is np and count == 1 and m * n * widths[-1] >= _COMPILED_FROM
    for position, (start, stop) in enumerate(pairwise([0, *widths])):
        block = gallery[:, start:stop]
        add_product(total, queries[:, start:stop], block.mT)
        total -= xp.vecdot(block, block) / 2
        yield (best := highest(total, count))
        if not (prunes and widths[position + 1 :]):
            continue
        # A few queries show cheaply whether it is time to ask of all.
        squares, limits = _limits(gallery, queries[::16], best[::16, 0], stop, widths[-1])
        alive = total[::16] >= (squares - limits)[:, None] / 2
        if np.count_nonzero(alive) <= _FEW_PAIRS * alive.size:
            squares, limits = _limits(gallery, queries, best[:, 0], stop, widths[-1])
            cuts = np.array(widths[position:])
            winners = np.zeros((len(cuts) - 1, m), np.intp)
            least = np.full(winners.shape, np.finfo(float).max)
            gallery, queries = (np.require(a, float, ["C", "W"]) for a in (gallery, queries))
            _follow(gallery, queries, total, squares, limits, cuts, least, winners)
            yield from winners[..., None]
            return


def _limits(
    gallery: np.ndarray, queries: np.ndarray, best: np.ndarray, width: int, full: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's squared length at this width, and squared distance from its best at the full."""
    squares = np.vecdot(queries[:, :width], queries[:, :width])
    gaps = gallery[best, :full] - queries[:, :full]
    return squares, np.vecdot(gaps, gaps) * (1 + _SLACK) + squares * _SLACK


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
                    start, size = cuts[step], cuts[step + 1] - cuts[step]
                    at = (known * gallery.shape[1] + start, asked * queries.shape[1] + start)
                    distance += squared_distance(gallery, at[0], queries, at[1], size)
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
    for start, stop in pairwise([0, *widths]):
        block = gallery[:, start:stop]
        total += queries[:, start:stop] @ block.mT
        squares += xp.vecdot(block, block)
        # With one feature all cosines are 1 or -1, and rounding must not break the ties.
        yield highest(xp.sign(total) if stop == 1 else total * inverse_lengths(squares), count)


def _columns(
    gallery: Array, queries: Array, widths: Sequence[int], count: int, cuts: Sequence[int]
) -> Iterator[np.ndarray]:
    total: Array = 0.0
    for start, stop in pairwise([0, *cuts]):
        total -= distances(queries[:, start:stop], gallery[:, start:stop])
        if stop in widths:
            yield highest(total, count)
