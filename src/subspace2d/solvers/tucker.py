"""MPCA: the Tucker decomposition of a stack in every mode but the samples'.

Only one product in a few touches the whole stack. It reduces one mode, and its result serves the
updates of all the others. That result is held in blocks of shape (1, d0, d1, ..., some samples):
with the samples last, every further product is a few large ones, not many small ones.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from subspace2d.core import memory
from subspace2d.core.arrays import Stack, spans, to_numpy
from subspace2d.core.basis import Basis, values_of
from subspace2d.core.eigen import eigh
from subspace2d.core.multilinear import common_mean, mode_product
from subspace2d.core.schemes import Bases, with_mean
from subspace2d.core.stacks import read
from subspace2d.solvers.iteration import Stop

_ROUNDING = 1e-12
_BLOCK_ENTRIES = 2**18
_HELD_ENTRIES = 2**22
"""Blocks of up to 32 MB in all are kept. Larger ones are computed again for each mode."""


def _reduced_blocks(
    samples: Stack, mean: np.ndarray, mode: int, basis: np.ndarray
) -> Callable[[], Iterable[np.ndarray]]:
    """A function that passes over the centred samples, reduced in one mode."""
    offset = mode_product(mean[None], basis, mode)[..., None]

    def blocks() -> Iterable[np.ndarray]:
        for span in spans(samples.shape[0], _BLOCK_ENTRIES // mean.size):
            part = to_numpy(read(samples, span)).astype(float, copy=False)
            block = np.moveaxis(mode_product(part, basis, mode), 0, -1)[None]
            yield np.subtract(block, offset, order="C")

    if samples.shape[0] * offset.size > _HELD_ENTRIES:
        return blocks
    held = list(blocks())
    return lambda: held


def _scatter(block: np.ndarray, bases: Mapping[int, np.ndarray], mode: int) -> np.ndarray:
    for other, basis in sorted(bases.items()):
        block = mode_product(block, basis, other)
    lines = block.reshape(math.prod(block.shape[: mode + 1]), block.shape[mode + 1], -1)
    if lines.shape[2] < 2 * lines.shape[1]:  # The products would outweigh their operands.
        lines = lines.transpose(1, 0, 2).reshape(1, lines.shape[1], -1)
    return (lines @ lines.mT).sum(axis=0)


def tucker(samples: Stack, start: Bases, dimensions: Mapping[int, int], stop: Stop) -> Bases:
    """Higher-order orthogonal iteration on samples of two modes or more, in bounded memory.

    ``start`` holds at least the last mode's basis, with its mean and the variances along all its
    directions. The last mode's history is the kept variance after each pass. The passes stop when
    one changes the squared error by at most ``stop.tol`` of itself.
    """
    n, bases = samples.shape[0], dict(start)
    mean = to_numpy(common_mean(start, tuple(samples.shape[1:])))
    longest, last = max(mean.shape), mean.ndim - 1
    memory.require(32 * longest**2, f"a {longest} x {longest} scatter matrix", "shorten that mode")
    total, done = float(to_numpy(values_of(bases[last])).sum()), 0
    history: list[float] = []
    converged = False
    while not converged and len(history) < stop.max_iter:
        for mode, length in enumerate(mean.shape):
            if mode == done:
                done = (mode - 1) % mean.ndim
                blocks = _reduced_blocks(samples, mean, done, to_numpy(bases[done].vectors))
            others = {
                m: to_numpy(basis.vectors) for m, basis in bases.items() if m not in (mode, done)
            }
            scatter = np.zeros((length, length))
            for block in blocks():
                scatter += _scatter(block, others, mode)
            values, vectors = eigh(scatter / max(n - 1, 1))
            kept = np.ascontiguousarray(vectors[:, : dimensions[mode]])
            bases[mode] = Basis(kept, values=np.maximum(values, 0))
        history.append(float(to_numpy(values_of(bases[last]))[: dimensions[last]].sum()))
        if len(history) > 1:
            before, after = history[-2:]
            converged = abs(after - before) <= max(stop.tol * (total - before), _ROUNDING * total)
    bases[last] = replace(bases[last], history=tuple(history), converged=converged)
    return with_mean(bases, mean)
