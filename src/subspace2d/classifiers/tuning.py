"""The automatic settings of a random-subspace ensemble, from training images alone.

Leave-one-out scores flatter a basis that was fitted on the same images, and flatter its noisy
directions most. So every choice is judged on held-out images, with the basis refitted without them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from subspace2d.classifiers.subspaces import Panel, Sizes, available, pooled
from subspace2d.core.arrays import FloatArray, IntArray
from subspace2d.core.folds import inner_folds
from subspace2d.methods.projection import Projection2D
from subspace2d.solvers import voting
from subspace2d.solvers.criteria import inseparable

SIZES = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50)
POOL_FACTORS = (1.5, 2, 3, 4, 6, 9, 14, 20, 30, 50, 100)
EXPONENTS = (0.0, 1.0, 2.0, 5.0, 10.0, 20.0)

_ENOUGH_QUERIES = 2000
_ENOUGH_FOR_ARI = 1000
_PATIENCE = 2


class _Fold(NamedTuple):
    model: Projection2D
    train: IntArray
    held_out: IntArray


class Trials:
    """Inner folds with their own bases, on which settings are tried."""

    def __init__(
        self,
        method: Projection2D,
        panel: Panel,
        images: NDArray[np.number],
        codes: IntArray,
        rng: np.random.Generator,
    ) -> None:
        self._panel, self._images, self._codes = panel, images, codes
        self._priority = rng.random(len(codes))
        self._folds: list[_Fold] = []
        for train, held_out in inner_folds(codes, rng):
            if sum(len(fold.held_out) for fold in self._folds) >= _ENOUGH_QUERIES:
                break
            if not (method.supervised and inseparable(np.bincount(codes[train]))):
                held_out = held_out[self._sample(held_out, _ENOUGH_QUERIES)]
                model = clone(method).fit(images[train], codes[train])
                self._folds.append(_Fold(model, train, held_out))
        self._tried: dict[str, list[IntArray]] = {}

    def _sample(self, positions: IntArray, most: int) -> IntArray:
        """The places of at most so many of these positions, drawn at random."""
        return np.argsort(self._priority[positions])[:most]

    def _votes(self, fold: _Fold, size: Sizes, pool: Sizes, *, leave_one_out: bool) -> IntArray:
        """The members' votes on the held-out images, or else on a sample of the training images."""
        pool = {side: min(pool[side], most) for side, most in available(fold.model).items()}
        draws, codes = self._panel.draw(size, pool), self._codes[fold.train]
        gallery = pooled(fold.model, self._images[fold.train], max(pool.values()))
        if leave_one_out:
            return self._panel.votes(
                draws, gallery, codes, self._sample(fold.train, _ENOUGH_FOR_ARI)
            )
        queries = pooled(fold.model, self._images[fold.held_out], max(pool.values()))
        return self._panel.votes(draws, gallery, codes, queries)

    def _held_out_votes(self, size: Sizes, pool: Sizes) -> list[IntArray]:
        """Those of each fold, computed once for each setting."""
        key = repr((size, pool))
        if key not in self._tried:
            self._tried[key] = [
                self._votes(fold, size, pool, leave_one_out=False) for fold in self._folds
            ]
        return self._tried[key]

    def _hits(self, fold: _Fold, votes: IntArray, weights: FloatArray) -> int:
        """How many held-out images the weighted vote gets right."""
        winners = voting.shares(votes, weights, self._codes.max() + 1).argmax(axis=1)
        return int(np.sum(winners == self._codes[fold.held_out]))

    def size(self, pool: Sizes) -> Sizes:
        """The number of eigenvectors a member draws at which the members are most diverse."""
        if not self._folds:
            return {side: min(5, most) for side, most in pool.items()}
        truth = np.concatenate([self._codes[fold.held_out] for fold in self._folds])
        candidates = [d for d in SIZES if d == 1 or d < max(pool.values())]
        return max(
            ({side: min(d, most) for side, most in pool.items()} for d in candidates),
            key=lambda size: voting.entropy(np.hstack(self._held_out_votes(size, pool)) != truth),
        )

    def pool(self, size: Sizes, limit: Sizes) -> Sizes:
        """The pool with the best plain vote. It grows until that has twice failed to improve."""
        best, record, failures = limit, -1, 0
        for factor in POOL_FACTORS if self._folds else [2]:
            pool = {side: min(math.ceil(factor * size[side]), limit[side]) for side in size}
            hits = sum(
                self._hits(fold, votes, np.ones(len(votes)))
                for fold, votes in zip(self._folds, self._held_out_votes(size, pool), strict=True)
            )
            if hits > record:
                best, record, failures = pool, hits, 0
            else:
                failures += 1
            if failures == _PATIENCE or pool == limit:
                break
        return best

    def exponent(self, size: Sizes, pool: Sizes, weighting: str) -> float:
        """The exponent with the best weighted vote; of equals, the least."""
        hits = np.zeros(len(EXPONENTS))
        for fold, votes in zip(self._folds, self._held_out_votes(size, pool), strict=True):
            truth = self._codes[fold.train][self._sample(fold.train, _ENOUGH_FOR_ARI)]
            scores = voting.adjusted_rand(self._votes(fold, size, pool, leave_one_out=True), truth)
            hits += [
                self._hits(fold, votes, voting.weights(scores, b, weighting)) for b in EXPONENTS
            ]
        return EXPONENTS[int(np.argmax(hits))]
