"""One-against-one linear SVMs at every number of features, on a running Gram matrix.

The solver is sequential minimal optimisation with the second-order choice of pairs of Fan, Chen
and Lin (2005), JMLR 6, 1889-1918. It starts from zero, breaks ties and stops as LIBSVM does, so
that it takes the same steps. What it saves is the overhead: its loops are in float32 and have no
branches, so they run on vector instructions, and all pairs of classes are solved in one call.

The bits of a positive float order as an integer. With its last bits replaced by its position, one
integer maximum finds the last of the largest values, and compilers vectorise that.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import float32, int32, uint64

from subspace2d.core.arrays import FloatArray, IntArray
from subspace2d.core.blas import add_gram, add_product
from subspace2d.core.compiled import aligned_zeros, compiled, padded_length, subroutine
from subspace2d.core.threads import stop_if_cancelled

_ZERO, _BARRED = float32(0), float32(1e30)
_TOLERANCE = int32(float32(1e-3).view(int32))
_LEAST_CURVATURE = float32(1e-12)
_MOST_STEPS = 10_000_000
_LANES = 16

_DIAGONAL, _ROUNDING, _SLOPE, _NO_RISE, _NO_FALL = range(5)
"""The rows of the solver's work. The last two are zero where a multiplier is free to move."""


@subroutine
def _solve(
    kernel: FloatArray, work: FloatArray, weight: FloatArray, first: int, size: int, cost: float
) -> float:
    """Train the ``first`` rows against the rest of ``size``; return the intercept.

    ``weight`` receives the signed multipliers. Slopes are kept relative to the last one that
    moved, so those that still compete are near zero and keep their digits.
    """
    padded = uint64((size + _LANES - 1) & -_LANES)
    level = 0.0  # What has been taken off all slopes.
    places = _LANES
    while places < size:
        places *= 2
    high_bits, i = int32(-places), uint64(first - 1)
    for t in range(padded):
        weight[t] = 0.0
        work[_SLOPE, t] = 1.0 if int32(t) < first else -1.0
        work[_NO_RISE, t] = _ZERO if int32(t) < first else _BARRED
        work[_NO_FALL, t] = _ZERO if first <= int32(t) < size else _BARRED
    for _ in range(_MOST_STEPS):
        # Choose the partner j with which i gains most.
        top, square = work[_SLOPE, i], work[_DIAGONAL, i]
        best = widest = int32(0)
        for t in range(padded):
            gap = top - work[_SLOPE, t] - work[_NO_FALL, t]
            gap = gap if gap > _ZERO else _ZERO
            curvature = square + work[_DIAGONAL, t] - (kernel[i, t] + kernel[i, t])
            merit = gap * gap / (curvature if curvature > _LEAST_CURVATURE else _LEAST_CURVATURE)
            key = int32(float32(merit).view(int32) & high_bits | int32(t))
            bits = float32(gap).view(int32)
            best = key if key > best else best
            widest = bits if bits > widest else widest
        if widest < _TOLERANCE:
            break
        j = uint64(best & ~high_bits)
        curvature = square + work[_DIAGONAL, j] - (kernel[i, j] + kernel[i, j])
        curvature = curvature if curvature > _LEAST_CURVATURE else _LEAST_CURVATURE
        move = (top - work[_SLOPE, j]) / curvature
        ceiling = cost if int32(i) < first else 0.0
        floor = 0.0 if int32(j) < first else -cost
        above, below = ceiling - weight[i], weight[j] - floor
        if move < above < cost and move < below < cost:
            weight[i], weight[j] = weight[i] + move, weight[j] - move
        else:  # A multiplier reaches a bound, or leaves one.
            step = above if above < below else below
            step = move if move < step else step
            weight[i] = ceiling if step == above else weight[i] + step
            weight[j] = floor if step == below else weight[j] - step
            work[_NO_RISE, i] = _BARRED if step == above else _ZERO
            work[_NO_FALL, j] = _BARRED if step == below else _ZERO
            work[_NO_FALL, i] = work[_NO_RISE, j] = _ZERO
            move = float32(step)
        # Update the slopes, and choose the steepest that may rise as the next i.
        shift = work[_SLOPE, j] - move * (kernel[i, j] - kernel[j, j])
        best = int32(j)
        level += shift
        for t in range(padded):
            work[_SLOPE, t] = slope = work[_SLOPE, t] - move * (kernel[i, t] - kernel[j, t]) - shift
            key = int32(float32(slope - work[_NO_RISE, t]).view(int32) & high_bits | int32(t))
            best = key if key > best else best
        highest = uint64(best & ~high_bits)
        if (highest == i or highest == j) and work[_NO_RISE, i] == work[_NO_FALL, j] == _ZERO:  # noqa: SIM109
            # The step made these two level, and LIBSVM's rounding of their lengths decides.
            highest = i if work[_ROUNDING, i] + work[_ROUNDING, j] > _ZERO else j
        i = highest
    total, free, bottom = 0.0, 0, _BARRED
    for t in range(uint64(size)):
        low = work[_SLOPE, t] + work[_NO_FALL, t]
        bottom = low if low < bottom else bottom
        if work[_NO_RISE, t] == work[_NO_FALL, t]:
            total, free = total + work[_SLOPE, t], free + 1
    return level + (total / free if free else (top + bottom) / 2)


class _Scratch(NamedTuple):
    """Room for the largest pair of classes."""

    rows: IntArray
    kernel: FloatArray
    work: FloatArray
    weight: FloatArray
    decision: FloatArray


@compiled
def _vote(
    gram: FloatArray,
    products: FloatArray,
    rounding: FloatArray,
    starts: IntArray,
    cost: float,
    scratch: _Scratch,
    votes: IntArray,
) -> None:
    """Add to ``votes`` (classes, m), given ``products`` (n, m) and the upper half of ``gram``."""
    n_classes, m = votes.shape
    rows, kernel, work, weight, decision = scratch
    for a in range(n_classes):
        first = starts[a + 1] - starts[a]
        for b in range(a + 1, n_classes):
            size = first + starts[b + 1] - starts[b]
            # The first class's block is still there from its last pair.
            new = 0 if b == a + 1 else first
            for t in range(new, size):
                rows[t] = row = uint64(starts[a] + t if t < first else starts[b] + t - first)
                work[_DIAGONAL, t], work[_ROUNDING, t] = gram[row, row], rounding[row]
            for t in range(uint64(size)):
                row = rows[t]
                for u in range(uint64(new if new > int32(t) else int32(t)), uint64(size)):
                    kernel[t, u] = kernel[u, t] = gram[row, rows[u]]
            intercept = _solve(kernel, work, weight, first, size, cost)
            for q in range(m):
                decision[q] = intercept
            for t in range(size):
                if weight[t] != 0:
                    share, row = float32(weight[t]), rows[t]
                    for q in range(m):
                        decision[q] += share * products[row, q]
            for q in range(m):
                votes[a, q] += decision[q] > _ZERO
            for q in range(m):
                votes[b, q] += decision[q] <= _ZERO


def classify(
    rows: FloatArray,
    codes: IntArray,
    queries: FloatArray,
    widths: Sequence[int],
    cost: float,
    ranges: tuple[FloatArray, FloatArray],
) -> IntArray:
    """The class of each query from the first ``width`` features: shape (widths, queries).

    The machines see each feature less the first of the ``ranges``, times the second.
    """
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    starts = np.concatenate([[0], np.cumsum(sizes)])
    n, m = len(rows), padded_length(len(queries), _LANES)
    most = padded_length(np.sort(sizes)[-2:].sum(), _LANES)
    gram, squares = np.zeros((n, n), float32), np.zeros(n)
    products = aligned_zeros((n, m), float32)
    scratch = _Scratch(
        aligned_zeros(most, uint64),
        aligned_zeros((most, most), float32),
        aligned_zeros((5, most), float32),
        aligned_zeros(most, float),
        aligned_zeros(m, float32),
    )
    winners = []
    for start, stop in pairwise([0, *widths]):
        stop_if_cancelled()
        low, scale = ranges[0][start:stop], ranges[1][start:stop]
        block = rows[order, start:stop]
        block -= low
        block *= scale
        squares += np.vecdot(block, block)
        # The machines do not depend on the origin, and about the mean float32 loses least.
        centre = block.mean(axis=0)
        asked = (queries[:, start:stop] - low) * scale
        block, asked = ((part - centre).astype(float32) for part in (block, asked))
        add_gram(gram, block)
        add_product(products[:, : len(queries)], block, asked.T)
        rounding = (squares - squares.astype(float32)).astype(float32)
        votes = aligned_zeros((len(sizes), m), int32)
        _vote(gram, products, rounding, starts, float(cost), scratch, votes)
        winners.append(votes[:, : len(queries)].argmax(axis=0))
    return np.stack(winners)
