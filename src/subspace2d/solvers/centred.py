"""Forms of the centred images that fits at any dimension have in common.

Each function takes float64 images (n, h, w) and their `FitCache`, which keeps what it computes.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from subspace2d.core.arrays import column_dots, flatten, to_numpy
from subspace2d.core.basis import mean_of, values_of
from subspace2d.core.dimensions import Dimension, resolve
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.moments import cross, moments
from subspace2d.solvers.criteria import variance
from subspace2d.solvers.iteration import chunks

SPARE_BYTES = 2**25
"""The largest copy of the images that is kept only to save time."""


class Start(NamedTuple):
    """2DPCA of a stack (n, h, w): mean (h, w), scatter (w, w) and basis (w, k)."""

    mean: np.ndarray
    scatter: np.ndarray
    basis: np.ndarray


def principal_start(
    images: np.ndarray, dimension: Dimension, cache: FitCache | None = None, side: str = "right"
) -> Start:
    """Fit 2DPCA, which also turns a share into a dimension. The left side is the transposes'."""
    cache = cache or FitCache()
    measured = cache.get((moments, side), lambda: moments(images, None, (side,)))
    if cache.repeated:
        found = cache.get((variance, side), lambda: variance(measured, side, None))
    else:
        found = variance(measured, side, dimension)
    basis = np.ascontiguousarray(found.vectors[:, : resolve(dimension, values_of(found))])
    return Start(to_numpy(mean_of(found)), to_numpy(measured.within[side]), basis)


def mean_image(images: np.ndarray, cache: FitCache) -> np.ndarray:
    """The mean of the images, to the last bit as in `principal_start`."""
    measured = cache.get((moments, "right"), lambda: moments(images, None, ("right",)))
    return cache.get(mean_image, lambda: to_numpy(measured.mean))


def keeps_copies(images: np.ndarray, cache: FitCache) -> bool:
    """Whether the images are few enough, and will be used enough, to be kept in other forms."""
    return cache.repeated and images.nbytes <= SPARE_BYTES


def interleave(images: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The images less a mean as (h, w, n), in which order products with a basis are quick."""
    return np.subtract(images.transpose(1, 2, 0), mean[..., None], order="C", dtype=float)


def interleaved(images: np.ndarray, cache: FitCache) -> np.ndarray:
    """A copy of the centred images as (h, w, n)."""
    return cache.get(interleaved, lambda: interleave(images, mean_image(images, cache)))


def interleaved_runs(images: np.ndarray, cache: FitCache) -> Iterable[tuple[slice, np.ndarray]]:
    """Runs of centred images as (h, w, run): all in one, if a copy may be kept."""
    if keeps_copies(images, cache):
        return [(slice(None), interleaved(images, cache))]
    mean = mean_image(images, cache)
    return ((run, np.moveaxis(images[run] - mean, 0, -1)) for run in chunks(images, 2))


def weighted_shift(images: np.ndarray, weights: np.ndarray, cache: FitCache) -> np.ndarray:
    """The mean image under weights that sum to 1, less the plain mean."""
    mean = mean_image(images, cache)
    if not keeps_copies(images, cache):
        return np.tensordot(weights, images, 1) - mean
    return (interleaved(images, cache).reshape(mean.size, -1) @ weights).reshape(mean.shape)


def image_squares(images: np.ndarray, cache: FitCache) -> np.ndarray:
    """The squared length of each centred image."""

    def compute() -> np.ndarray:
        runs = (flatten(images[run] - mean_image(images, cache)) for run in chunks(images))
        return np.concatenate([np.vecdot(run, run) for run in runs])

    return cache.get(image_squares, compute)


def row_squares(images: np.ndarray, cache: FitCache) -> np.ndarray:
    """The squared length of each centred row, (h, n)."""
    centred = interleaved(images, cache)
    return cache.get(row_squares, lambda: column_dots(centred, centred))


def image_scatters(images: np.ndarray, cache: FitCache) -> np.ndarray | None:
    """``X'X`` of each centred image, (n, w w); None unless they are small and worth keeping."""
    n, height, width = images.shape
    if not keeps_copies(images, cache) or width > 2 * height or 8 * n * width**2 > SPARE_BYTES:
        return None

    def compute() -> np.ndarray:
        products = np.empty((n, width, width))
        for run in chunks(images):
            centred = images[run] - mean_image(images, cache)
            np.matmul(centred.mT.copy(), centred, out=products[run])
        return flatten(products)

    return cache.get(image_scatters, compute)


def reduced(run: np.ndarray, basis: np.ndarray, side: str) -> np.ndarray:
    """Of interleaved images, ``X U`` as (h, k, n) for the right side, or ``V'X`` as (l, w, n)."""
    height, width, n = run.shape
    if not run.flags.c_contiguous:
        images = np.moveaxis(run, -1, 0)
        return np.moveaxis(images @ basis if side == "right" else basis.T @ images, 0, -1)
    if side == "right":
        return basis.T @ run
    return (basis.T @ run.reshape(height, -1)).reshape(-1, width, n)


def side_scatter(run: np.ndarray, side: str) -> np.ndarray:
    """Of interleaved images, the sum of ``X'X`` for the right side, or of ``X X'`` for the left."""
    _, width, n = run.shape
    if not run.flags.c_contiguous:
        images = np.moveaxis(run, -1, 0)
        return cross(images, images, side)
    if side == "right" and n >= 2 * width:
        return (run @ run.mT).sum(axis=0)
    lines = flatten(run if side == "left" else run.swapaxes(0, 1))
    return lines @ lines.T
