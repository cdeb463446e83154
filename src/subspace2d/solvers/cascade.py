"""Learn the two stages of a filter cascade. A bank has shape ``(filters, size, size)``."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray, to_numpy
from subspace2d.core.eigen import eigh
from subspace2d.solvers.greedy import greedy
from subspace2d.solvers.sign_codes import Padding, unit_peak

MAX_FILTERS = 8  # A pixel's code is one byte.
_SAMPLED_PIXELS = 100_000
_MAX_PATCHES = 40_000

Learner = Callable[[FloatArray, int, int], FloatArray]


def patches(maps: FloatArray, size: int, padding: Padding) -> FloatArray:
    """Return the patch around every pixel, as ``(maps, size * size, pixels)``."""
    n_maps, height, width = maps.shape
    margin = (size // 2, size // 2)
    padded = np.pad(maps, ((0, 0), margin, margin), padding)
    shifted = sliding_window_view(padded, (height, width), axis=(1, 2))  # type: ignore[call-overload, unused-ignore]
    return shifted.reshape(n_maps, size * size, height * width)


def correlate(maps: FloatArray, bank: FloatArray, padding: Padding) -> FloatArray:
    """Filter ``(maps, h, w)`` at the same size, giving ``(maps, filters, h, w)``."""
    weights = bank.reshape(len(bank), -1).astype(maps.dtype)
    responses = weights @ patches(maps, bank.shape[1], padding)
    return responses.reshape(len(maps), len(bank), *maps.shape[1:])


def variance_filters(maps: FloatArray, n_filters: int, size: int) -> FloatArray:
    """Return the products v u' of 2DPCA vectors with the most energy, less their means.

    Patches lose their own mean. Their row and column scatter are the two partial traces of their
    full second moment, which ranking the products needs anyway.
    """
    moment = np.zeros((size * size, size * size))
    for one in maps:
        columns = patches(one[None].astype(float), size, "edge")[0]
        moment += columns @ columns.T
    centring = np.eye(size * size) - 1 / size**2
    moment = centring @ moment @ centring
    blocks = moment.reshape(size, size, size, size)
    left = eigh(np.einsum("ajbj->ab", blocks))[1]
    right = eigh(np.einsum("iaib->ab", blocks))[1]
    products = np.kron(left, right).T
    energy = ((products @ moment) * products).sum(axis=1)
    best = np.argsort(-energy, kind="stable")[:n_filters]
    return (products[best] @ centring).reshape(n_filters, size, size)


def l1_filters(maps: FloatArray, n_filters: int, size: int) -> FloatArray:
    """Return the products v_j u_j' of the patches' greedy 2DPCA-L1 vectors.

    Patches lose their map's mean patch. Past a limit, a fixed sample of them is used.
    """
    rng, each = np.random.default_rng(0), max(1, _MAX_PATCHES // len(maps))
    sample = []
    for one in maps:
        rows = patches(one[None].astype(float), size, "constant")[0].T
        sample.append(rows[rng.permutation(len(rows))[:each]] - rows.mean(axis=0))
    stack = np.concatenate(sample).reshape(-1, size, size)
    right, left = (
        greedy(np.ascontiguousarray(side), n_filters).vectors for side in (stack, stack.mT)
    )
    return np.einsum("aj,bj->jab", to_numpy(left), to_numpy(right))


def learn_filters(
    images: NDArray[np.number], n_filters: int, size: int, learner: Learner, padding: Padding
) -> FloatArray:
    """Learn both stages from evenly spaced images, giving ``(2, n_filters, size, size)``."""
    wanted = min(len(images), max(8, _SAMPLED_PIXELS // images[0].size))
    sample = unit_peak(images[np.linspace(0, len(images) - 1, wanted).round().astype(int)])
    first = learner(sample, n_filters, size)
    maps = np.concatenate([correlate(image[None], first, padding)[0] for image in sample])
    return np.stack([first, learner(maps, n_filters, size)])
