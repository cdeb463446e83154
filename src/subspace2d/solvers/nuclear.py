"""Minimise the nuclear norms of the error images.

The norm is smoothed to ``sum sqrt(sigma^2 + eps^2)``, with eps at a thousandth of the mean singular
value. Summed over many images it is nearly quadratic, and a few quasi-Newton steps solve a side.

Otherwise each image is re-weighted by a matrix. A small eps makes those steps very short, so they
go in rounds, from eps at the mean singular value down. They carry momentum, which is dropped
whenever the objective would rise.
"""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from subspace2d.core.arrays import spans
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimensions
from subspace2d.core.eigen import eigh, fix_signs
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.schemes import Bases
from subspace2d.core.threads import stop_if_cancelled
from subspace2d.solvers.centred import principal_start
from subspace2d.solvers.iteration import Stop, chunks, floor_of, polar, run
from subspace2d.solvers.singular import LANES, MOST_ROTATED, nuclear_norm

_SMOOTHINGS = np.geomspace(1, 1e-3, 7)
_NO_STEP_HELPS = 2  # The status of an L-BFGS whose search along the line has failed.
_MANY_VALUES = 500
"""With fewer singular values than this, each one's kink at zero shows in their sum."""

_Sides: TypeAlias = dict[str, np.ndarray]


def nuclear(images: np.ndarray, dimensions: Dimensions, stop: Stop, cache: FitCache) -> Bases:
    """N-2DPCA, for the errors ``X - X U U'``; with a dimension for mode 0, ``X - V V'X U U'``."""
    mean, scatter, right = principal_start(images, dimensions[1], cache)
    bases = {"right": right}
    if 0 in dimensions:
        bases["left"] = principal_start(images, dimensions[0], cache, "left").basis
    elif basis := _quasi_newton(images, mean, scatter, right.shape[1], stop):
        return {1: basis}
    centred = images - mean

    def step(bases: _Sides, eps: float) -> tuple[float, _Sides]:
        value, right = improve(centred, bases.get("left"), bases["right"], eps)
        if "left" not in bases:
            return value, {"right": right}
        return value, {"right": right, "left": improve(centred.mT, right, bases["left"], eps)[1]}

    def steps(trial: _Sides, eps: float) -> Iterator[tuple[float, _Sides]]:
        safe, lowest, streak = trial, math.inf, 0
        while True:
            value, better = step(trial, eps)
            if value > lowest:
                trial, streak = safe, 0
                value, better = step(safe, eps)
            yield value, trial
            momentum = streak / (streak + 3)
            trial = {side: _beyond(safe[side], better[side], momentum) for side in trial}
            safe, lowest, streak = better, value, streak + 1

    errors = (part[2] for part in _parts(centred, bases.get("left"), right))
    typical = sum(np.linalg.svdvals(e).sum() for e in errors) / len(images) / min(mean.shape)
    history, converged = [], True
    for eps in max(typical, 1e3 * floor_of(scatter, len(images))) * _SMOOTHINGS:
        bases, values, converged = run(steps(bases, eps), stop)
        history += values
    found = {1: Basis(bases["right"], mean=mean, history=tuple(history), converged=converged)}
    if "left" in bases:
        found[0] = Basis(bases["left"], mean=mean.T)
    return found


def _quasi_newton(
    images: np.ndarray, mean: np.ndarray, scatter: np.ndarray, dimension: int, stop: Stop
) -> Basis | None:
    """Descend over the spans of ``[I; Z]``, in the axes of 2DPCA. None if that is not smooth."""
    (n, height, width), (variances, axes) = images.shape, eigh(scatter)
    rank = min(height, width - dimension)
    if n * rank < _MANY_VALUES or variances[dimension:].sum() <= 1e-6 * variances[0]:
        return None
    # In units of the root mean square singular value of the errors, float32 has room to spare.
    unit = math.sqrt(variances[dimension:].sum() / (n * rank))
    single = stop.tol >= 1e-6 and n >= 16 and height * (width - dimension) <= MOST_ROTATED
    turned = np.empty(images.shape, np.float32 if single else float)
    for span in chunks(images):
        turned[span] = (images[span] - mean) @ (axes / unit)
    runs = spans(n, LANES if single else chunks(images)[0].stop)
    # Re-weighting by one number would divide the gradient by these gaps.
    gaps = np.maximum(
        variances[:dimension] - variances[dimension:, None], 0.02 * variances[dimension]
    )
    # The weights also fall with the size of the errors along each axis that is left out.
    spreads = np.sqrt(np.abs(variances[dimension:, None]) / variances[dimension:].mean())
    scale = unit * np.sqrt((spreads + 0.3) / gaps)
    eps = _SMOOTHINGS[-1] * 0.4 * rank / min(height, width)  # The mean is about half the unit.

    def frame(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.linalg.qr(np.vstack([np.eye(dimension), scale * point]), mode="complete")

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        (rotation, triangle), value, pull = frame(point), 0.0, np.zeros(gaps.shape)
        for span in runs:
            parts = turned[span].reshape(-1, width) @ rotation.astype(turned.dtype)
            norm, slopes = nuclear_norm(
                parts[:, dimension:].reshape(-1, height, width - dimension), eps
            )
            value, pull = (
                value + norm,
                pull + slopes.reshape(len(parts), -1).T @ parts[:, :dimension],
            )
        gradient = -np.linalg.solve(
            triangle[:dimension], pull.T @ rotation[dimension:, dimension:].T
        ).T
        return value + eps * n * (min(height, width) - rank), scale * gradient

    if (result := _descend(objective, np.zeros(gaps.shape), stop)) is None:
        return None
    point, values, converged = result
    basis = axes @ frame(point)[0][:, :dimension]
    basis = fix_signs(basis @ eigh(basis.T @ scatter @ basis)[1])
    return Basis(basis, mean=mean, history=tuple(unit * np.array(values)), converged=converged)


def _descend(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray, stop: Stop
) -> tuple[np.ndarray, list[float], bool] | None:
    """The last point of L-BFGS, the history, and whether it converged; None if no step helped."""
    first_value, first_gradient = objective(start)
    history = [first_value]
    # SciPy's first step has length 1. In these units, that is the gradient, which is a fair one.
    unit = float(np.linalg.norm(first_gradient)) or 1.0

    def scaled(flat: np.ndarray) -> tuple[float, np.ndarray]:
        stop_if_cancelled()
        point = start + unit * flat.reshape(start.shape)
        value, gradient = objective(point) if flat.any() else (first_value, first_gradient)
        return value, unit * gradient.ravel()

    def record(intermediate_result: OptimizeResult) -> None:
        history.append(float(intermediate_result.fun))

    options = {"maxiter": stop.max_iter, "ftol": stop.tol, "gtol": 0, "maxcor": 20, "maxls": 5}
    result = minimize(
        scaled, np.zeros(start.size), method="L-BFGS-B", jac=True, callback=record, options=options
    )
    if result.status == _NO_STEP_HELPS:
        return None
    return start + unit * result.x.reshape(start.shape), history, bool(result.success)


def _beyond(old: np.ndarray, new: np.ndarray, share: float) -> np.ndarray:
    """The subspace that lies past ``new`` by this share of the way from ``old``."""
    return fix_signs(polar(new + share * (new - old @ (old.T @ new))))


def improve(
    centred: np.ndarray, left: np.ndarray | None, right: np.ndarray, eps: float
) -> tuple[float, np.ndarray]:
    """The smoothed objective, and the right basis that is best under its weights.

    With ``D = (E E' + eps^2 I)^(-1/2)`` and ``Y = V V'X``, that basis holds the leading
    eigenvectors of the symmetric part of ``sum (2 X - Y)'D Y``.
    """
    width, dimension = right.shape
    value, scatter = 0.0, np.zeros((width, width))
    for images, kept, errors in _parts(centred, left, right):
        tall = errors.shape[1] > errors.shape[2]
        squares, vectors = np.linalg.eigh(errors.mT @ errors if tall else errors @ errors.mT)
        sizes = np.sqrt(np.maximum(squares, 0) + eps**2)[:, None, :]
        if tall:  # D from the smaller Gram matrix: it is 1 / eps outside the range of E.
            factor = errors @ (vectors / np.sqrt(sizes * (sizes + eps)))
            weighted = (kept - factor @ (factor.mT @ kept)) / eps
        else:
            weighted = vectors / sizes @ (vectors.mT @ kept)
        value += float(sizes.sum()) + eps * (len(images) * min(images.shape[1:]) - sizes.size)
        scatter += (2 * images - kept).reshape(-1, width).T @ weighted.reshape(-1, width)
    return value, eigh(scatter + scatter.T, dimension)[1]


def _parts(
    centred: np.ndarray, left: np.ndarray | None, right: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """X, Y and E for each chunk. A one-sided E is given in the directions that U leaves out."""
    outside = np.linalg.qr(right, mode="complete")[0][:, right.shape[1] :].copy()
    for span in chunks(centred):
        images = np.ascontiguousarray(centred[span])
        if left is None:
            yield images, images, images @ outside
        else:
            kept = left @ (left.T @ images)
            yield images, kept, images - kept @ right @ right.T
