"""Each member's single nearest image, by a compiled kernel that never writes the scores out."""

from collections.abc import Callable

import numpy as np
from numpy import float32

from subspace2d.core.compiled import aligned_zeros, compiled_sums
from subspace2d.core.vectors import ROWS, SINGLES, broadcast, load, product, store, where_above

_LOWEST = float32(-3e38)


def searcher(
    stacks: list[np.ndarray], drawn: np.ndarray, scales: np.ndarray, offsets: np.ndarray
) -> Callable[[list[np.ndarray], np.ndarray], np.ndarray]:
    """Prepare a gallery of float32 stacks (parts, images, length), of four images or more.

    A member's score of an image is the sum of the inner products of its ``drawn`` parts, times
    the image's scale, plus its offset: both (members, images). The result is a function of the
    queries' stacks, and of the position that each must not find. It gives (members, queries).
    """
    n = stacks[0].shape[1]
    gallery = np.concatenate(stacks, axis=None) if stacks[1:] else stacks[0].ravel()
    cuts = np.cumsum([0, *(stack.shape[2] for stack in stacks for _ in stack)])
    terms = np.stack([scales.T, offsets.T], axis=-1).astype(float32, order="C")
    positions, places = np.arange(n, dtype=float32), np.ascontiguousarray(drawn * ROWS * SINGLES)

    def search(queries: list[np.ndarray], barred: np.ndarray) -> np.ndarray:
        columns = aligned_zeros((cuts[-1], SINGLES), float32)
        work = aligned_zeros((len(cuts) - 1, ROWS, SINGLES), float32)
        best, own = aligned_zeros((len(drawn), 2, SINGLES), float32), np.zeros(SINGLES + 2, float32)
        winners, own[-1] = np.empty((len(drawn), len(barred)), np.intp), _LOWEST
        for first in range(0, len(barred), SINGLES):
            span, done = slice(first, first + SINGLES), 0
            count = len(barred[span])
            for stack in queries:
                block = columns[done : (done := done + stack[:, 0].size)]
                block.reshape(len(stack), -1, SINGLES)[..., :count] = stack[:, span].mT
            own[:count], best[:, 0] = barred[span], _LOWEST
            _scan(gallery, columns, cuts, places, terms, positions, own, work, best)
            winners[:, span] = best[:, 1, :count]
        return winners

    return search


@compiled_sums
def _scan(
    gallery: np.ndarray,
    columns: np.ndarray,
    cuts: np.ndarray,
    places: np.ndarray,
    terms: np.ndarray,
    positions: np.ndarray,
    own: np.ndarray,
    work: np.ndarray,
    best: np.ndarray,
) -> None:
    """Keep each member's best score and position for sixteen queries; of equals, the first."""
    n, n_members = len(positions), len(places)
    barred, zero, lowest = load(own, 0), broadcast(own, SINGLES), broadcast(own, SINGLES + 1)
    for run in range(0, n, ROWS):
        first = min(run, n - ROWS)
        for part in range(len(cuts) - 1):
            start, length = cuts[part], cuts[part + 1] - cuts[part]
            rows = start * n + first * length
            tile = product(gallery, rows, length, 1, columns, start * SINGLES, SINGLES, length)
            for i in range(ROWS):
                store(work, (part * ROWS + i) * SINGLES, tile[i])
        for member in range(n_members):
            a = b = c = d = zero
            for at in places[member]:
                a, b = a + load(work, at), b + load(work, at + SINGLES)
                c, d = c + load(work, at + 2 * SINGLES), d + load(work, at + 3 * SINGLES)
            top, winner = load(best, 2 * member * SINGLES), load(best, (2 * member + 1) * SINGLES)
            for i, total in enumerate((a, b, c, d)):
                at = 2 * ((first + i) * n_members + member)
                score = total * broadcast(terms, at) + broadcast(terms, at + 1)
                position = broadcast(positions, first + i)
                score = where_above((position - barred) * (position - barred), zero, score, lowest)
                winner = where_above(score, top, position, winner)
                top = where_above(score, top, score, top)
            store(best, 2 * member * SINGLES, top)
            store(best, (2 * member + 1) * SINGLES, winner)
