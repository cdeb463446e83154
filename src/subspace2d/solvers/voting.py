"""How an ensemble's members are scored, weighted and combined (Bingham 2017).

``votes`` is (members, images): the class, numbered from 0, that each member gives each image.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from subspace2d.core.arrays import FloatArray, IntArray

WEIGHTINGS = ("power", "logistic")


def adjusted_rand(votes: IntArray, codes: IntArray) -> FloatArray:
    """Each member's adjusted Rand index against the true classes (Hubert and Arabie 1985)."""

    def pairs_alike(keys: IntArray) -> FloatArray:
        """The number of pairs of equal keys, along the last axis."""
        keys, positions = np.sort(keys, axis=-1), np.arange(keys.shape[-1])
        opens = np.diff(keys, axis=-1, prepend=-1) != 0
        return (positions - np.maximum.accumulate(positions * opens, axis=-1)).sum(-1, dtype=float)

    both = pairs_alike(votes * (codes.max() + 1) + codes)
    voted, true, every = pairs_alike(votes), pairs_alike(codes), math.comb(len(codes), 2)
    chance = voted * true / max(every, 1)
    alike = (both == voted) & (both == true)
    return np.where(alike, 1.0, (both - chance) / np.where(alike, 1, (voted + true) / 2 - chance))


def entropy(wrong: NDArray[np.bool]) -> float:
    """Kuncheva's measure of diversity, from 0 to 1, given where each member is wrong."""
    n_members, errors = len(wrong), wrong.sum(axis=0)
    return float(np.minimum(errors, n_members - errors).mean() / max(n_members // 2, 1))


def weights(scores: FloatArray, exponent: float, weighting: str = "power") -> FloatArray:
    """Weights that sum to 1, from the members' adjusted Rand indices."""
    if weighting == "logistic":
        spread = float(scores.std())
        if spread <= 1e-12:
            spread = np.inf
        unscaled = expit(exponent * (scores - scores.mean()) / spread)
    elif scores.max() > 0:
        unscaled = (np.maximum(scores, 0) / scores.max()) ** exponent
    else:
        unscaled = np.ones(len(scores))
    return unscaled / unscaled.sum()


def shares(votes: IntArray, member_weights: FloatArray, n_classes: int) -> FloatArray:
    """The weight behind each class, of shape (images, classes)."""
    n_images = votes.shape[1]
    cells = votes + n_classes * np.arange(n_images)
    totals = np.bincount(cells.ravel(), np.repeat(member_weights, n_images), n_images * n_classes)
    return totals.astype(float, copy=False).reshape(n_images, n_classes)
