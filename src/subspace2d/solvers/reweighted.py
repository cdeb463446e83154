"""The re-weighted eigenproblem: minimise a loss of the lengths of rows or images.

A unit x (a row, or a whole image) has the error ``e = ||x - x U U'||`` and the projection
``r = ||x U||``. Each step takes the leading eigenvectors of ``sum d x'x``, where d is the slope
of the unit's loss in e^2.
"""

import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from subspace2d.core.arrays import column_dots, flatten
from subspace2d.core.basis import Basis
from subspace2d.core.eigen import eigh
from subspace2d.core.fit_cache import FitCache
from subspace2d.solvers.centred import (
    Start,
    image_scatters,
    image_squares,
    interleaved,
    keeps_copies,
    mean_image,
    row_squares,
    side_scatter,
)
from subspace2d.solvers.criteria import roughness
from subspace2d.solvers.iteration import (
    CANCELLED,
    Stop,
    chunks,
    floor_of,
    run,
    squared_lengths,
)

LOSSES = {"error": 0, "angle": -1, "area": 1}
"""The power q in ``(e r^q)^p``."""

_DAMPINGS = 1e-3 * 2.0 ** np.arange(40)
_COARSE = 1e-6
"""A row's error below this share of its squared length is not taken as a difference."""


class Loss(NamedTuple):
    """The sum over units of e^p ("error"), (e / r)^p ("angle") or (e r)^p ("area")."""

    kind: str = "error"
    p: float = 1.0
    unit: str = "image"
    learn_mean: bool = False
    """Needs the "error" kind: the others can be driven to zero by the mean alone."""
    smoothness: float = 0.0


class Weighing(NamedTuple):
    """The loss of a basis and a mean; the best mean under its weights, and the scatter about it."""

    value: float
    mean: np.ndarray
    scatter: Callable[[], np.ndarray]
    """Called only if another step is taken."""


def _terms(
    errors: np.ndarray, kept: np.ndarray | float, loss: Loss
) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's loss and weight, from e^2 and r^2."""
    q = LOSSES[loss.kind]
    terms = errors ** (loss.p / 2) * (kept ** (q * loss.p / 2) if q else 1)
    return terms, loss.p / 2 * terms * (1 / errors - q / kept if q else 1 / errors)


def weigh(
    images: np.ndarray, mean: np.ndarray, basis: np.ndarray, loss: Loss, floor: float
) -> Weighing:
    """One pass over a stack (n, h, w). Each length is taken as ``hypot(length, floor)``."""
    height, width = mean.shape
    units, q = (height if loss.unit == "row" else 1), LOSSES[loss.kind]
    # Errors are measured directly: t^2 - r^2 has no digits left just where weights are largest.
    outside = np.linalg.qr(basis, mode="complete")[0][:, basis.shape[1] :].copy()
    value, scatter = 0.0, np.zeros((width, width))
    totals, sums = np.zeros(units), np.zeros((units, 1, mean.size // units))
    for span in chunks(images):
        centred = images[span] - mean
        rows, by_unit = centred.reshape(-1, width), centred.reshape(len(centred), units, -1)
        errors = squared_lengths((rows @ outside).reshape(len(centred), units, -1)) + floor**2
        kept = squared_lengths((rows @ basis).reshape(*errors.shape, -1)) + floor**2 if q else 1.0
        terms, weights = _terms(errors, kept, loss)
        value += float(terms.sum())
        if loss.learn_mean:
            totals += weights.sum(axis=0)
            sums += weights.T[:, None, :] @ by_unit.transpose(1, 0, 2)
        if weights.min() >= 0:
            by_unit *= np.sqrt(weights)[..., None]
            scatter += rows.T @ rows
        else:
            scatter += rows.T @ (by_unit * weights[..., None]).reshape(rows.shape)
    if loss.learn_mean:
        shift = (sums / totals[:, None, None]).reshape(mean.shape)
        mean, scatter = mean + shift, scatter - shift.T @ sums.reshape(mean.shape)
    return Weighing(value, mean, lambda: scatter)


def _weigh_scatters(
    images: np.ndarray,
    cache: FitCache,
    mean: np.ndarray,
    basis: np.ndarray,
    loss: Loss,
    floor: float,
) -> Weighing | None:
    """As `weigh`, from each image's scatter matrix. None if that is not to hand, or too coarse."""
    scatters = image_scatters(images, cache)
    if scatters is None:
        return None
    origin, width, projector = mean_image(images, cache), len(basis), basis @ basis.T
    traces, kept = image_squares(images, cache), scatters @ projector.ravel()
    errors = traces - kept
    if loss.learn_mean:
        centred = cache.get(_weigh_scatters, lambda: flatten(images - origin))
        outside = ((mean - origin) - (mean - origin) @ projector).ravel()
        errors += outside @ outside - 2 * (centred @ outside)
    if (np.minimum(errors, kept) <= CANCELLED * traces).any():
        return None
    terms, weights = _terms(errors + floor**2, kept + floor**2, loss)
    shift = np.zeros_like(mean)
    if loss.learn_mean:
        shift = (weights @ centred / weights.sum()).reshape(mean.shape)
        mean = origin + shift

    def scatter() -> np.ndarray:
        return (weights @ scatters).reshape(width, width) - weights.sum() * shift.T @ shift

    return Weighing(float(terms.sum()), mean, scatter)


def _weigh_rows(
    images: np.ndarray,
    cache: FitCache,
    mean: np.ndarray,
    basis: np.ndarray,
    loss: Loss,
    floor: float,
) -> Weighing | None:
    """As `weigh`, from the rows' kept lengths. None if they are not to hand, or too coarse."""
    if not keeps_copies(images, cache):
        return None
    origin, width = mean_image(images, cache), len(basis)
    centred, shift = interleaved(images, cache), mean - origin
    scores, squares = basis.T @ centred, row_squares(images, cache)
    if shift.any():
        scores -= (shift @ basis)[..., None]
        squares = squares + np.vecdot(shift, shift)[:, None] - 2 * (shift[:, None] @ centred)[:, 0]
    kept = column_dots(scores, scores)
    errors = squares - kept
    smallest = np.minimum(errors, kept) if LOSSES[loss.kind] else errors
    if (smallest < _COARSE * row_squares(images, cache)).any():
        return None
    terms, weights = _terms(errors + floor**2, kept + floor**2, loss)
    if weights.min() < 0:
        return None
    if loss.learn_mean:
        totals = weights.sum(axis=1, keepdims=True)
        shift = (centred @ weights[..., None])[..., 0] / totals
        mean = origin + shift

    def scatter() -> np.ndarray:
        total = -shift.T @ (totals * shift) if loss.learn_mean else np.zeros((width, width))
        roots = np.sqrt(weights)[:, None]
        for span in chunks(centred):
            total += side_scatter(centred[span] * roots[span], "right")
        return total

    return Weighing(float(terms.sum()), mean, scatter)


def reweighted(
    images: np.ndarray,
    start: Start,
    loss: Loss,
    stop: Stop,
    cache: FitCache,
    leading: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Basis:
    """Descend from ``start``. ``leading`` gives the best basis for a scatter matrix."""
    dimension = start.basis.shape[1]
    leading = leading or (lambda scatter: eigh(scatter, dimension)[1])
    floor = floor_of(start.scatter, len(images) * (images.shape[1] if loss.unit == "row" else 1))

    def weighed(mean: np.ndarray, basis: np.ndarray) -> Weighing:
        quick = _weigh_rows if loss.unit == "row" else _weigh_scatters
        weighing = quick(images, cache, mean, basis, loss, floor)
        return weighing or weigh(images, mean, basis, loss, floor)

    def steps() -> Iterator[tuple[float, tuple[np.ndarray, np.ndarray]]]:
        basis, mean = start.basis, start.mean
        weighing = weighed(mean, basis)
        penalty = (
            loss.smoothness * roughness(np.abs(weighing.scatter())) if loss.smoothness else 0.0
        )
        value = weighing.value + float(np.sum(penalty * (basis @ basis.T)))
        while True:
            yield value, (basis, mean)
            for trial in map(leading, _damped(weighing.scatter() - penalty, basis)):
                after = weighed(weighing.mean, trial)
                lower = after.value + float(np.sum(penalty * (trial @ trial.T)))
                if lower <= value * (1 + 1e-12):
                    break
            else:
                return
            basis, mean, value, weighing = trial, weighing.mean, lower, after

    (basis, mean), history, converged = run(steps(), stop)
    if loss.kind == "area" and 2 * np.sum(basis * (start.scatter @ basis)) < start.scatter.trace():
        warnings.warn(
            "The area loss kept under half of the variance. It is also least where nothing is "
            "kept, so this basis may be worthless. Use more components, or another loss.",
            stacklevel=2,
        )
    return Basis(basis, mean=mean, history=tuple(history), converged=converged)


def _damped(scatter: np.ndarray, basis: np.ndarray) -> Iterator[np.ndarray]:
    """The scatter, then matrices whose leading eigenvectors lie ever closer to ``basis``."""
    yield scatter
    pull = np.linalg.norm(scatter, 2) * basis @ basis.T
    yield from (scatter + damping * pull for damping in _DAMPINGS)
