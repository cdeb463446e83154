"""Polar ascent: maximise a sum of lengths of projections by ``U = polar(gradient)``."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from subspace2d.core.basis import Basis
from subspace2d.core.eigen import fix_signs
from subspace2d.core.fit_cache import FitCache
from subspace2d.solvers.centred import image_scatters, image_squares, principal_start
from subspace2d.solvers.iteration import (
    Stop,
    chunks,
    floor_of,
    polar,
    run,
    squared_lengths,
)
from subspace2d.solvers.signed_sums import Rows

_MEDIAN_STEPS = 50

_Gradient: TypeAlias = Callable[[np.ndarray], np.ndarray]


def ascend(
    images: np.ndarray,
    dimension: int,
    stop: Stop,
    cache: FitCache,
    *,
    unit: str,
    cosine: bool,
    median: bool,
) -> Basis:
    """Maximise the summed length of each "entry", "row" or "image" of ``X U``.

    ``cosine`` first scales each centred image (for the other units, each row) to length 1.
    ``median`` centres them on their geometric median.
    """
    mean, scatter, basis = principal_start(images, dimension, cache)
    n, height, width = images.shape
    units = 1 if unit == "image" else height
    floor = floor_of(scatter, n * units)

    def centre() -> tuple[np.ndarray, np.ndarray]:
        by_unit = images.reshape(n, units, -1)
        middle = geometric_median(by_unit, floor) if median else mean.reshape(units, -1)
        centred = by_unit - middle
        if cosine:
            centred /= np.sqrt(squared_lengths(centred) + floor**2)[..., None]
        return middle.reshape(height, width), centred.reshape(n, height, width)

    def as_rows() -> tuple[np.ndarray, Rows]:
        if not (cosine or median):
            return mean, Rows(images, mean)
        middle, centred = centre()
        return middle, Rows(centred, 0 * middle)

    scatters = image_scatters(images, cache) if unit == "image" and not median else None
    if scatters is not None:
        scales = 1 / (image_squares(images, cache) + floor**2) if cosine else np.ones(n)
        gradient = _of_scatters(scatters, scales)
    elif unit == "entry":
        mean, rows = cache.get((ascend, unit, cosine, median), as_rows)
        gradient = rows.signed_sums(basis.shape[1])
    else:
        mean, centred = cache.get((ascend, unit, cosine, median), centre)
        gradient = _of_lengths(centred, units)

    def steps(basis: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
        while True:
            slope = gradient(basis)
            yield float(np.vdot(slope, basis)), basis  # The objective is homogeneous of degree 1.
            basis = polar(slope)

    basis, history, converged = run(steps(basis), stop)
    return Basis(fix_signs(basis), mean=mean, history=tuple(history), converged=converged)


def _of_lengths(centred: np.ndarray, units: int) -> _Gradient:
    """The gradient of the summed lengths of the projections, with so many units in an image."""

    def gradient(basis: np.ndarray) -> np.ndarray:
        total = np.zeros_like(basis)
        for span in chunks(centred):
            rows = centred[span].reshape(-1, len(basis))
            scores = rows @ basis
            parts = scores.reshape(len(centred[span]) * units, -1)
            lengths = np.sqrt(squared_lengths(parts))
            parts *= (1 / np.where(lengths > 0, lengths, 1))[:, None]
            total += rows.T @ scores
        return total

    return gradient


def _of_scatters(scatters: np.ndarray, scales: np.ndarray) -> _Gradient:
    """The same for whole images, from their scatter matrices times ``scales``."""

    def gradient(basis: np.ndarray) -> np.ndarray:
        squares = scales * (scatters @ (basis @ basis.T).ravel())
        weights = scales / np.sqrt(np.where(squares > 0, squares, np.inf))
        return (weights @ scatters).reshape(len(basis), -1) @ basis

    return gradient


def geometric_median(points: np.ndarray, floor: float) -> np.ndarray:
    """For (n, m, d), the m points of least summed distance, by Weiszfeld's iteration."""
    median = points.mean(axis=0)
    for _ in range(_MEDIAN_STEPS):
        totals, sums = np.zeros(len(median)), np.zeros_like(median)
        for span in chunks(points):
            gaps = points[span] - median
            weights = (squared_lengths(gaps) + floor**2) ** -0.5
            totals += weights.sum(axis=0)
            sums += (weights.T[:, None, :] @ gaps.transpose(1, 0, 2))[:, 0]
        median = median + sums / totals[:, None]
    return median
