"""An image's colours, wherever in it they lie."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray, IntArray

BINS = 8  # For each of red, green and blue.
_USUAL, _BEYOND_USUAL = 0.95, 1.5  # A quantile of the distances within classes, and a factor.
_LEAST_LIMIT = 0.25


@dataclass(frozen=True, eq=False)
class ColorHistogram:
    """The fourth root of each colour's share of the pixels. An image's gain does not matter."""

    name = "ColorHistogram"
    stores_features = True
    takes_color = True

    def templates(self, images: NDArray[np.number]) -> FloatArray:
        """A level is shared between its two nearest bins, so that a small change stays small."""
        histograms = np.empty((len(images), BINS**3), np.float32)
        for image, histogram in zip(images, histograms, strict=True):
            levels = image.reshape(-1, 3).T.clip(0).astype(np.float32)
            levels *= (BINS - 1) / (levels.max() or 1)
            distances = np.abs(levels[:, None] - np.arange(BINS, dtype=np.float32)[:, None])
            red, green, blue = (1 - distances).clip(0)
            counts = (red[:, None] * green).reshape(BINS**2, -1) @ blue.T
            histogram[:] = (counts.ravel() / levels.shape[1]) ** 0.25
        return histograms

    def features(self, templates: NDArray[np.number]) -> FloatArray:
        return templates.astype(np.float32)


def distances(first: NDArray[np.number], second: NDArray[np.number]) -> FloatArray:
    """The Hellinger distances between histograms, from 0 to 1.41 where no colour is shared."""
    return np.sqrt((2 - 2 * np.square(first) @ np.square(second).T).clip(0))


def farthest_match(histograms: NDArray[np.number], people: IntArray) -> float:
    """The distance beyond which two images have other colours than one person's do."""
    are_mates = (people[:, None] == people) & ~np.eye(len(people), dtype=bool)
    if not are_mates.any():
        return _BEYOND_USUAL * _LEAST_LIMIT
    nearest = distances(histograms, histograms).min(axis=1, initial=2, where=are_mates)
    return max(_BEYOND_USUAL * float(np.quantile(nearest[nearest < 2], _USUAL)), _LEAST_LIMIT)
