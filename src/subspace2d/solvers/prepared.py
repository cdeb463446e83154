"""A stack of images, with the work on it that fits at any number of components have in common."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import TypeVar, cast

import numpy as np

from subspace2d.core.arrays import column_dots, flatten
from subspace2d.core.dimensions import Dimension, resolve
from subspace2d.core.moments import cross, moments
from subspace2d.solvers.criteria import variance
from subspace2d.solvers.iteration import Start, chunks

SPARE_BYTES = 2**25
"""The largest copy of the images that is kept only to save time."""

Value = TypeVar("Value")


class Prepared:
    """Float64 or uint8 images (n, h, w). ``repeated`` says they are few, for several fits."""

    def __init__(self, images: np.ndarray, *, repeated: bool = False) -> None:
        self.images, self.repeated = images, repeated
        self._results: dict[Hashable, object] = {}

    def once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The result under ``key``, which is computed the first time."""
        if key not in self._results:
            self._results[key] = compute()
        return cast(Value, self._results[key])

    def start(self, dimension: Dimension, side: str = "right") -> Start:
        """As `principal_start`, of the images or for the left side of their transposes."""
        return self.once((Start, repr(dimension), side), lambda: self._start(dimension, side))

    def _start(self, dimension: Dimension, side: str) -> Start:
        measured = self.once((moments, side), lambda: moments(self.images, None, (side,)))
        whole = self.once((variance, side), lambda: variance(measured, side, None))
        basis = np.ascontiguousarray(whole.vectors[:, : resolve(dimension, whole.values)])
        return Start(whole.mean, measured.within[side], basis)

    def interleaved(self) -> Iterable[tuple[slice, np.ndarray]]:
        """Runs of centred images as (h, w, run). Repeated fits keep a copy in that order."""
        images, mean = self.images, self.start(1).mean
        if self.repeated:
            return self.once(interleave, lambda: [(slice(None), interleave(images, mean))])
        return ((run, np.moveaxis(images[run] - mean, 0, -1)) for run in chunks(images, 2))

    def shift(self, weights: np.ndarray) -> np.ndarray:
        """The mean image under weights that sum to 1, less the plain mean."""
        mean = self.start(1).mean
        if not self.repeated:
            return np.tensordot(weights, self.images, 1) - mean
        ((_, centred),) = self.interleaved()
        return (centred.reshape(mean.size, -1) @ weights).reshape(mean.shape)

    @cached_property
    def traces(self) -> np.ndarray:
        """The squared length of each centred image."""
        runs = (flatten(self.images[run] - self.start(1).mean) for run in chunks(self.images))
        return np.concatenate([np.vecdot(run, run) for run in runs])

    @cached_property
    def squares(self) -> np.ndarray:
        """The squared length of each centred row, (h, n)."""
        return np.hstack([column_dots(part, part) for _, part in self.interleaved()])

    @cached_property
    def scatters(self) -> np.ndarray | None:
        """``X'X`` of each centred image, (n, w w), if they are small and will be used enough."""
        (n, height, width), mean = self.images.shape, self.start(1).mean
        if not self.repeated or width > 2 * height or 8 * n * width**2 > SPARE_BYTES:
            return None
        products = np.empty((n, width, width))
        for run in chunks(self.images):
            centred = self.images[run] - mean
            np.matmul(centred.mT.copy(), centred, out=products[run])
        return products.reshape(n, -1)


def interleave(images: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Images (n, h, w) less their mean, as (h, w, n)."""
    return np.subtract(images.transpose(1, 2, 0), mean[..., None], order="C", dtype=float)


def reduced(interleaved: np.ndarray, basis: np.ndarray, side: str) -> np.ndarray:
    """``X U`` as (h, k, n) for the right side, or ``V'X`` as (l, w, n) for the left."""
    height, width, n = interleaved.shape
    if not interleaved.flags.c_contiguous:
        images = np.moveaxis(interleaved, -1, 0)
        return np.moveaxis(images @ basis if side == "right" else basis.T @ images, 0, -1)
    if side == "right":
        return basis.T @ interleaved
    return (basis.T @ interleaved.reshape(height, -1)).reshape(-1, width, n)


def scatter(interleaved: np.ndarray, side: str) -> np.ndarray:
    """The sum of ``X'X`` for the right side, or of ``X X'`` for the left."""
    _, width, n = interleaved.shape
    if not interleaved.flags.c_contiguous:
        return cross(images := np.moveaxis(interleaved, -1, 0), images, side)
    if side == "right" and n >= 2 * width:
        return (interleaved @ interleaved.mT).sum(axis=0)
    lines = flatten(interleaved if side == "left" else interleaved.swapaxes(0, 1))
    return lines @ lines.T
