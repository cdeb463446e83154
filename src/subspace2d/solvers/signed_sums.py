"""``X' sign(X U)``, the gradient of an L1 norm, along the steps of an iteration.

Few signs change between steps, so a kernel corrects the last sums. Float32 gives the signs that
it surely gets right, and the others are found in float64.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy import float32, int32, uint64
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray
from subspace2d.core.compiled import aligned_zeros, compiled_sums, padded_length
from subspace2d.core.row_combinations import GROUP, LINE, combine_rows, padded_basis
from subspace2d.solvers.iteration import chunks

_COMPILED_FROM = 2**17  # Fewer pixels are not worth the time that loading a kernel takes.
_STRIP = 128
"""The rows whose signs are checked together."""


class Rows:
    """The rows of images (n, h, w) less a mean."""

    def __init__(self, images: NDArray[np.number], mean: FloatArray) -> None:
        self._images = np.require(images, requirements=["C", "A", "W"])
        self._mean = np.require(mean, requirements=["C", "A", "W"])

    @cached_property
    def _directions(self) -> FloatArray:
        """The rows at unit length, as the columns of flat strips that are padded with zeros."""
        n, height, width = self._images.shape
        shape = (math.ceil(n * height / _STRIP), padded_length(width, GROUP), _STRIP)
        strips = aligned_zeros(shape, float32)
        for run in chunks(self._images):
            strip, place = np.divmod(np.arange(run.start * height, run.stop * height), _STRIP)
            rows = (self._images[run] - self._mean).reshape(-1, width)
            lengths = np.sqrt(np.vecdot(rows, rows))[:, None]
            strips[strip, :width, place] = rows / np.where(lengths > 0, lengths, 1)
        return strips.reshape(len(strips), -1)

    def signed_sums(self, n_components: int) -> Callable[[FloatArray], FloatArray]:
        """The function from a basis (w, n_components) of unit vectors to sums of that shape."""
        width = self._mean.shape[1]
        if self._images.size < _COMPILED_FROM:
            centred = (self._images - self._mean).reshape(-1, width)
            return lambda basis: centred.T @ np.sign(centred @ basis)
        rows, strips = self._images.reshape(-1, width), self._directions
        vectors, sums = np.zeros((2, n_components, width))
        rounded = padded_basis(vectors.T).astype(float32)
        cosines = aligned_zeros(rounded.shape[1] * LINE, float32)
        signs = aligned_zeros((len(strips), n_components, _STRIP), np.int8)
        margin = (width + 4) * np.finfo(float32).eps

        def gradient(basis: FloatArray) -> FloatArray:
            vectors[:] = basis.T
            rounded[:width, :n_components] = basis
            _correct(rows, self._mean, vectors, strips, rounded, margin, cosines, signs, sums)
            return sums.T.copy()

        return gradient


@compiled_sums
def _correct(
    rows: NDArray[np.number],
    mean: FloatArray,
    vectors: FloatArray,
    strips: FloatArray,
    rounded: FloatArray,
    margin: float32,
    cosines: FloatArray,
    signs: NDArray[np.int8],
    sums: FloatArray,
) -> None:
    """Bring the signs and the sums up to date. ``margin`` bounds float32's error in a cosine."""
    n_components, width = vectors.shape
    for strip in range(len(strips)):
        combine_rows(strips[strip], _STRIP, rounded, cosines)
        for k in range(n_components):
            last = int32(min(_STRIP, len(rows) - strip * _STRIP))
            while last > 0:
                # Step back to the next sign that is in doubt, which at the first call is each one.
                last = int32(last - 1)
                if cosines[uint64(k * LINE + last)] * signs[strip, k, uint64(last)] > margin:
                    end, last = last, int32(-1)
                    for each in range(_STRIP):  # A maximum runs on vector instructions.
                        cosine, sign = cosines[uint64(k * LINE + each)], signs[strip, k, each]
                        in_doubt = (cosine * float32(sign) <= margin) & (int32(each) < end)
                        key = int32(each) if in_doubt else int32(-1)
                        last = key if key > last else last
                    if last < 0:
                        break
                row = uint64(strip * _STRIP + last)
                mean_row = row % uint64(len(mean))
                score = float(cosines[uint64(k * LINE + last)])
                if abs(score) <= margin:
                    score = 0.0
                    for j in range(width):
                        score += (rows[row, j] - mean[mean_row, j]) * vectors[k, j]
                change = np.sign(score) - signs[strip, k, uint64(last)]
                signs[strip, k, uint64(last)] = np.sign(score)
                for j in range(width):
                    sums[k, j] += change * (rows[row, j] - mean[mean_row, j])
