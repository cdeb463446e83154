"""Self-paced 2DPCA: minimise ``sum q ||E||`` with a learnt mean, trusting easy images most."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimensions
from subspace2d.core.eigen import eigh
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.schemes import Bases
from subspace2d.solvers.centred import (
    image_squares,
    interleaved_runs,
    keeps_copies,
    principal_start,
    reduced,
    side_scatter,
    weighted_shift,
)
from subspace2d.solvers.iteration import CANCELLED, Stop, floor_of, run

_Runs: TypeAlias = Iterable[tuple[slice, np.ndarray, np.ndarray]]


class _Fit(NamedTuple):
    shift: np.ndarray
    """The learnt mean less the plain one, (h, w, 1)."""
    left: np.ndarray | None
    right: np.ndarray
    errors: np.ndarray


def self_paced(
    images: np.ndarray,
    dimensions: Dimensions,
    stop: Stop,
    cache: FitCache,
    *,
    pace: float,
    rounds: int,
) -> tuple[Bases, np.ndarray]:
    """The fit, on both sides if mode 0 has a dimension, and each image's last weight q.

    Each round sets ``q = exp(-pace e / max e)`` and descends. The history runs through all the
    rounds, so it may rise where one begins.
    """
    mean, total, right = principal_start(images, dimensions[1], cache)
    left = principal_start(images, dimensions[0], cache, "left").basis if 0 in dimensions else None
    floor = floor_of(total, len(images))

    def halves(
        side: str, basis: np.ndarray | None, shift: np.ndarray, weights: np.ndarray
    ) -> _Runs:
        """Each run, and the same less the shift, reduced on one side and weighted."""
        offset = shift if basis is None else reduced(shift, basis, side)
        for span, part in interleaved_runs(images, cache):
            half = part.copy("K") if basis is None else reduced(part, basis, side)
            half -= offset
            half *= np.sqrt(weights[span])
            yield span, part, half

    def leading(side: str, dimension: int, runs: _Runs) -> np.ndarray:
        return eigh(np.asarray(sum(side_scatter(half, side) for *_, half in runs)), dimension)[1]

    def measured(
        shift: np.ndarray,
        left: np.ndarray | None,
        right: np.ndarray,
        weights: np.ndarray,
        runs: _Runs | None = None,
    ) -> _Fit:
        """The errors. ``runs`` are the left `halves` with these weights, if they are to hand."""
        squares = image_squares(images, cache) + np.vdot(shift, shift)
        least = CANCELLED * squares
        for span, part, half in runs or halves("left", left, shift, weights):
            squares[span] -= 2 * shift.ravel() @ part.reshape(shift.size, -1)
            kept = reduced(half, right, "right")
            squares[span] -= np.einsum("ijk,ijk->k", kept, kept) / weights[span]
        for position in np.flatnonzero(squares <= least):
            image = images[position] - mean - shift[..., 0]
            kept = image @ right if left is None else left @ (left.T @ (image @ right))
            squares[position] = np.square(image - kept @ right.T).sum()
        return _Fit(shift, left, right, np.sqrt(squares + floor**2))

    def step(fit: _Fit, trust: np.ndarray) -> _Fit:
        weights = trust / fit.errors
        weights /= weights.sum()
        shift = weighted_shift(images, weights, cache)[..., None]
        left, right = fit.left, fit.right
        if left is not None:
            left = leading("left", left.shape[1], halves("right", right, shift, weights))
        runs = halves("left", left, shift, weights)
        held = list(runs) if keeps_copies(images, cache) else None
        right = leading("right", right.shape[1], held or runs)
        return measured(shift, left, right, weights, held)

    def steps(fit: _Fit, trust: np.ndarray) -> Iterator[tuple[float, _Fit]]:
        while True:
            yield float(trust @ fit.errors), fit
            fit = step(fit, trust)

    fit = measured(np.zeros_like(mean[..., None]), left, right, np.ones(len(images)))
    history, converged = [], True
    for _ in range(rounds):
        trust = np.exp(-pace * fit.errors / fit.errors.max())
        fit, values, converged = run(steps(fit, trust), stop)
        history += values
    mean = mean + fit.shift[..., 0]
    bases = {1: Basis(fit.right, mean=mean, history=tuple(history), converged=converged)}
    if fit.left is not None:
        bases[0] = Basis(fit.left, mean=mean.T)
    return bases, trust
