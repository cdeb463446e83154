"""Each member's single nearest image, by a kernel that keeps only the best of its scores.

BLAS gives the inner products of each part, for a tile of the gallery. The kernel adds up those that
a member drew, while they are in the cache.
"""

import numpy as np
from numpy import float32, int32, uint64

from subspace2d.core.arrays import FloatArray, IntArray, spans
from subspace2d.core.compiled import aligned_zeros, compiled, subroutine

_TILE = 256
_MOST_QUERIES, _MOST_PRODUCTS = 64, 2**22
_LOWEST = float32(-3e38)


class MemberSearch:
    """A gallery of float32 stacks (parts, images, length), made ready for many searches.

    A member's score of an image is the sum of the inner products of its ``drawn`` parts. That is
    multiplied by the image's factor if ``is_cosine``, and otherwise less the factor. ``factors``
    is (members, images).
    """

    def __init__(
        self, stacks: list[FloatArray], drawn: IntArray, factors: FloatArray, *, is_cosine: bool
    ) -> None:
        self._stacks, self._is_cosine = stacks, is_cosine
        self._drawn = drawn.astype(uint64, order="C")
        self._tiles = [(tile, factors[:, tile].copy()) for tile in spans(factors.shape[1], _TILE)]
        self._n_parts = sum(len(stack) for stack in stacks)
        self.n_queries = min(_MOST_QUERIES, _MOST_PRODUCTS // (self._n_parts * _TILE))
        """How many queries are best given at once."""

    def nearest(self, queries: list[FloatArray], left_out: IntArray) -> IntArray:
        """The position of each member's best image, (members, queries); of equals, the first.

        ``left_out`` has the position that each query must not find, or -1.
        """
        m = len(left_out)
        best_scores = np.full((len(self._drawn), m), _LOWEST)
        winners = np.zeros(best_scores.shape, np.intp)
        room = np.empty(m * self._n_parts * _TILE, float32)
        scores = aligned_zeros(_TILE, float32)
        for tile, factors in self._tiles:
            n = factors.shape[1]
            products = room[: m * self._n_parts * n].reshape(m, self._n_parts, n)
            unfilled = products.swapaxes(0, 1)
            for asked, stack in zip(queries, self._stacks, strict=True):
                np.matmul(asked, stack[:, tile].mT, out=unfilled[: len(stack)])
                unfilled = unfilled[len(stack) :]
            _scan(
                products,
                self._drawn,
                factors,
                self._is_cosine,
                tile.start,
                left_out,
                scores[:n],
                best_scores,
                winners,
            )
        return winners


@subroutine
def _first_highest(scores: FloatArray) -> int32:
    """As ``argmax``, by two loops that run on vector instructions."""
    highest, end = _LOWEST, int32(len(scores))
    for image in range(len(scores)):
        highest = max(highest, scores[image])
    first = end
    for image in range(len(scores)):
        position = int32(image) if scores[image] == highest else end
        first = position if position < first else first
    return first


@compiled
def _scan(
    products: FloatArray,
    drawn: IntArray,
    factors: FloatArray,
    is_cosine: bool,
    start: int,
    left_out: IntArray,
    scores: FloatArray,
    best_scores: FloatArray,
    winners: IntArray,
) -> None:
    """Update each member's best with a tile (queries, parts, images) that begins at ``start``."""
    (n_members, n_drawn), n = drawn.shape, len(scores)
    for query in range(len(products)):
        parts, barred = products[query], left_out[query] - start
        for member in range(n_members):
            for image in range(n):
                scores[image] = 0
            # Four parts share a pass where they can. The last part waits for the last pass.
            done = 0
            while done + 4 < n_drawn:
                a, b = drawn[member, done], drawn[member, done + 1]
                c, d = drawn[member, done + 2], drawn[member, done + 3]
                for image in range(n):
                    pair = parts[a, image] + parts[b, image]
                    scores[image] += pair + parts[c, image] + parts[d, image]
                done += 4
            for turn in range(done, n_drawn - 1):
                part = drawn[member, turn]
                for image in range(n):
                    scores[image] += parts[part, image]
            last, best, n_better = drawn[member, n_drawn - 1], best_scores[member, query], int32(0)
            for image in range(n):
                total, factor = scores[image] + parts[last, image], factors[member, image]
                scores[image] = total * factor if is_cosine else total - factor
                n_better = int32(n_better + (scores[image] > best))
            if n_better:
                if 0 <= barred < n:
                    scores[barred] = _LOWEST
                winner = _first_highest(scores)
                if scores[winner] > best:
                    best_scores[member, query] = scores[winner]
                    winners[member, query] = start + winner
