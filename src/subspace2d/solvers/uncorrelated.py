"""UMPCA: rank-one tensors whose features have the most variance and no correlation."""

from functools import reduce

import numpy as np
from scipy.linalg import null_space

from subspace2d.core.basis import Basis
from subspace2d.core.eigen import eigh, fix_signs


def _outer(vectors: list[np.ndarray]) -> np.ndarray:
    """The flattened outer product; of no vectors, a single 1."""
    return reduce(np.kron, [np.ones(1), *vectors])


def _contract(samples: np.ndarray, vectors: list[np.ndarray], mode: int) -> np.ndarray:
    """The samples times a vector in every mode but this one: shape (n, d_mode)."""
    before, after = _outer(vectors[:mode]), _outer(vectors[mode + 1 :])
    if len(after) > 1:
        samples = samples.reshape(-1, len(after)) @ after
    return before @ samples.reshape(-1, len(before), len(vectors[mode]))


def uncorrelated(samples: np.ndarray, dimension: int, passes: int) -> Basis:
    """Find ``dimension`` projections of a float64 stack (n, d0, d1, ...), one after another.

    Each starts from constant vectors, and each mode's vector in turn maximises the variance
    among those that leave the feature uncorrelated with the earlier ones. That needs ``dimension``
    to be at most the shortest mode. The basis holds the rank-one tensors, flattened.
    """
    n, shape = len(samples), samples.shape[1:]
    mean = samples.mean(axis=0)
    centred = samples - mean
    features, tensors = np.empty((n, 0)), []
    for _ in range(dimension):
        vectors = [np.full(length, length**-0.5) for length in shape]
        for _, mode in np.ndindex(passes if len(shape) > 1 else 1, len(shape)):
            partial = _contract(centred, vectors, mode)
            allowed = null_space(features.T @ partial)
            scores = partial @ allowed
            vectors[mode] = allowed @ eigh(scores.T @ scores, 1)[1][:, 0]
        features = np.column_stack([features, partial @ vectors[-1]])
        tensors.append(_outer(vectors))
    values = (features**2).sum(axis=0) / max(n - 1, 1)
    return Basis(fix_signs(np.column_stack(tensors)), mean=mean.reshape(1, -1), values=values)
