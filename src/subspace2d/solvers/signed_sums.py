"""``X' sign(X U)``, the gradient of an L1 norm, along the steps of an iteration.

Few signs change between steps, so a kernel corrects the last sums. Float32 shows which signs
surely stay, and the others are found in float64.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from subspace2d.core.compiled import aligned_zeros, compiled_sums
from subspace2d.core.vectors import ROWS, SINGLES, all_positive, broadcast, load, product, store
from subspace2d.solvers.iteration import chunks

_COMPILED_FROM = 2**17  # Fewer pixels are not worth the time that loading a kernel takes.


class Rows:
    """The rows of images (n, h, w) less a mean."""

    def __init__(self, images: np.ndarray, mean: np.ndarray) -> None:
        self._images, self._mean = (
            np.require(a, requirements=["C", "A", "W"]) for a in (images, mean)
        )

    @cached_property
    def _directions(self) -> np.ndarray:
        """The rows at unit length, sixteen abreast and padded with zeros: (strips, w, 16)."""
        n, height, width = self._images.shape
        strips = aligned_zeros((-(-n * height // SINGLES), width, SINGLES), np.float32)
        for run in chunks(self._images):
            strip, lane = np.divmod(np.arange(run.start * height, run.stop * height), SINGLES)
            rows = (self._images[run] - self._mean).reshape(-1, width)
            lengths = np.sqrt(np.vecdot(rows, rows))[:, None]
            strips[strip, :, lane] = rows / np.where(lengths > 0, lengths, 1)
        return strips

    def signed_sums(self, count: int) -> Callable[[np.ndarray], np.ndarray]:
        """The function from a basis (w, count) of unit vectors to the sums, of the same shape."""
        width = self._mean.shape[1]
        if self._images.size < _COMPILED_FROM:
            rows = (self._images - self._mean).reshape(-1, width)
            return lambda basis: rows.T @ np.sign(rows @ basis)
        lines, strips = self._images.reshape(-1, width), self._directions
        (vectors, sums), rounded = np.zeros((2, count, width)), np.zeros((count + ROWS, width), "f")
        signs = aligned_zeros((len(strips), count, SINGLES), np.float32)
        margins = np.full(SINGLES + 1, (width + 4) * np.finfo("f").eps, "f")

        def gradient(basis: np.ndarray) -> np.ndarray:
            rounded[:count] = vectors[:] = basis.T
            _correct(lines, self._mean, vectors, strips, rounded, margins, signs, sums)
            return sums.T.copy()

        return gradient


@compiled_sums
def _correct(
    lines: np.ndarray,
    mean: np.ndarray,
    vectors: np.ndarray,
    strips: np.ndarray,
    rounded: np.ndarray,
    margins: np.ndarray,
    signs: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Bring the signs and the sums up to date. The last of the margins bounds float32's error."""
    count, width = vectors.shape
    for strip in range(len(strips)):
        for first in range(0, count, ROWS):
            start = strip * width * SINGLES
            tile = product(rounded, first * width, width, 1, strips, start, SINGLES, width)
            for i in range(ROWS):
                k = first + i
                if k >= count:
                    continue
                before = load(signs, (strip * count + k) * SINGLES)
                margin = tile[i] * before - broadcast(margins, SINGLES)
                if all_positive(margin):
                    continue
                store(margins, 0, margin)
                for lane in range(min(SINGLES, len(lines) - strip * SINGLES)):
                    if margins[lane] <= 0:
                        line, score = strip * SINGLES + lane, 0.0
                        row = line % len(mean)
                        for j in range(width):
                            score += (lines[line, j] - mean[row, j]) * vectors[k, j]
                        change = np.sign(score) - signs[strip, k, lane]
                        signs[strip, k, lane] += change
                        for j in range(width):
                            sums[k, j] += change * (lines[line, j] - mean[row, j])
