"""The smoothed nuclear norm ``sum sqrt(sigma^2 + eps^2)`` of many matrices, and its gradient."""

import numpy as np
from numpy import float32, uint64

from subspace2d.core.arrays import FloatArray
from subspace2d.core.compiled import aligned_zeros, compiled, padded_length

LANES = 64
"""How many matrices are best given at once."""

MOST_ROTATED = 3000
"""The entries of a matrix above which rotations leave the cache, and LAPACK is as fast."""

_MOST_SWEEPS = 30
_SETTLED = float32(2e-3)
"""The squared cosine below which a sweep is the last; it leaves far smaller ones behind."""
_NEGLIGIBLE, _TINY = float32(1e-8), float32(1e-30)


def nuclear_norm(matrices: FloatArray, eps: float) -> tuple[float, FloatArray]:
    """The sum over a stack (n, h, w), and the gradients ``E (E'E + eps^2 I)^(-1/2)``.

    A float32 stack, whose singular values must be around 1, is solved in that precision.
    """
    n, height, width = matrices.shape
    if height < width:
        value, gradients = nuclear_norm(matrices.mT, eps)
        return value, gradients.mT
    if matrices.dtype != float32:
        squares, right = np.linalg.eigh(matrices.mT @ matrices)
        sizes = np.sqrt(np.maximum(squares, 0) + eps**2)
        return float(sizes.sum()), matrices @ (right / sizes[:, None, :] @ right.mT)
    columns = aligned_zeros((width, padded_length(height, 4), padded_length(n, 16)), float32)
    columns[:, :height, :n] = matrices.T
    work = aligned_zeros((width + 2, columns.shape[2]), float32)
    _orthogonalise(columns, work[2:], work[0], work[1])
    left = np.ascontiguousarray(columns[:, :height, :n].transpose(2, 0, 1))  # Times sigma.
    squares = np.vecdot(left, left)
    sizes = np.sqrt(squares + float32(eps**2))
    weighted = left / (sizes * (squares + _NEGLIGIBLE))[..., None]
    return float(sizes.sum(dtype=float)), weighted.mT @ (left @ matrices)


@compiled
def _orthogonalise(
    columns: FloatArray, squares: FloatArray, cosines: FloatArray, sines: FloatArray
) -> None:
    """Rotate pairs of columns until all are orthogonal (Hestenes 1958).

    ``columns`` is (columns, rows, matrices), so that every inner loop runs over the matrices.
    """
    width, height, lanes = columns.shape
    for _ in range(_MOST_SWEEPS):
        unsettled = 0
        for p in range(width):
            for turn in range(p + 1):
                # A column meets itself first, which measures its length.
                q = turn - 1 if turn else p
                for at in range(lanes):
                    sines[at] = 0
                for rows in range(height // 4):
                    for at in range(lanes):
                        dot = sines[at]
                        for more in range(4):
                            line = uint64(4 * rows + more)
                            dot += columns[p, line, at] * columns[uint64(q), line, at]
                        sines[at] = dot
                if p == q:
                    for at in range(lanes):
                        squares[p, at] = sines[at]
                    continue
                for at in range(lanes):
                    dot, a, b = sines[at], squares[p, at], squares[uint64(q), at]
                    unsettled += dot * dot > _SETTLED * (a + _NEGLIGIBLE) * (b + _NEGLIGIBLE)
                    half = (b - a) * float32(0.5)
                    root = np.sqrt(half * half + dot * dot + _TINY)
                    tangent = dot / (half + root if half >= 0 else half - root)
                    cosines[at] = cosine = float32(1) / np.sqrt(float32(1) + tangent * tangent)
                    sines[at] = cosine * tangent
                    squares[p, at], squares[uint64(q), at] = a - tangent * dot, b + tangent * dot
                for row in range(height):
                    for at in range(lanes):
                        x, y = columns[p, row, at], columns[uint64(q), row, at]
                        columns[p, row, at] = cosines[at] * x - sines[at] * y
                        columns[uint64(q), row, at] = sines[at] * x + cosines[at] * y
        if not unsettled:
            return
