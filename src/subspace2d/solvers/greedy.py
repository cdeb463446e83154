"""Greedy solvers: find one vector, deflate the images, and repeat.

Images enter only as one tall matrix of all their rows. Deflation is applied to the vector, as
``X (I - U U') u``, so that matrix is never rewritten.

That published deflation is a projection only if U is orthonormal. Otherwise it can lead back to
the earlier vectors, and the basis loses rank. G2DPCA owes its gains in recognition to this: at p a
little above 2, repeats of the leading vectors keep their weight as the dimension grows.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension
from subspace2d.core.eigen import eigh, fix_signs
from subspace2d.core.fit_cache import FitCache
from subspace2d.solvers.centred import principal_start
from subspace2d.solvers.iteration import Stop, run, summed_history

VANISHED = 1e-12
"""The share of the variance below which deflated images hold only rounding error."""

_LEAST_SINE = 0.01

Dispersion: TypeAlias = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From a vector to the objective there, and the direction of its gradient."""

Steps: TypeAlias = Iterator[tuple[float, np.ndarray]]
"""The objective and the vector, at the start and after each step."""


class Norms(NamedTuple):
    """Maximise ``sum |X u|^s`` with ``||u||_p = 1``. The defaults give 2DPCA-L1."""

    s: float = 1.0
    p: float = 2.0
    sparsity: float = 0.0
    """The weight of 2DPCAL1-S's lasso. Needs p = 2."""
    smoothness: float = 0.0
    """The weight of ``u'L u`` for the path Laplacian L. Needs p = 2."""
    saturation: float | None = None
    """The a of the transformed L1 norm, as a share of the pixels' range. Excludes the others."""


def greedy(
    images: np.ndarray,
    dimension: Dimension,
    norms: Norms = Norms(),  # noqa: B008
    stop: Stop = Stop(tol=1e-4),  # noqa: B008
    cache: FitCache | None = None,
    weights: np.ndarray | None = None,
    *,
    full_rank: bool = False,
) -> Basis:
    """Fit ``dimension`` vectors to a float64 stack (n, h, w); by default, by 2DPCA-L1.

    ``weights`` (n,) multiply the images' terms in ``sum |X u|^s``. The history is the objective
    summed over the vectors, step by step. With ``full_rank``, the images are
    projected off the span of the basis, from the first vector that is not new.
    """
    mean, scatter, starts = principal_start(images, dimension, cache)
    width = images.shape[2]
    centred = images - mean
    if weights is not None:
        centred *= weights[:, None, None] ** (1 / norms.s)
    if norms.saturation is not None:
        centred /= np.ptp(images) or 1.0
    rows = centred.reshape(-1, width)
    dispersion = _dispersion(rows, norms)
    negligible = VANISHED * np.trace(scatter)

    def solve(vector: np.ndarray, deflation: np.ndarray) -> tuple[np.ndarray, list[float], bool]:
        remaining = deflation @ scatter @ deflation
        if np.trace(remaining) <= negligible:
            return eigh(_complement(basis), 1)[1][:, 0], [], True
        if norms.saturation is not None or vector @ remaining @ vector <= negligible / width:
            vector = eigh(remaining, 1)[1][:, 0]
        objective = deflated(dispersion, deflation)
        if norms.saturation is None:
            return run(fixed_point(objective, vector, norms), stop)
        return run(along_the_sphere(objective, vector), stop)

    basis, histories, converged, published = np.empty((width, 0)), [], True, True
    for start in starts.T:
        if published:
            deflation = np.eye(width) - basis @ basis.T
            vector, values, settled = solve(start, deflation)
            published = not full_rank or _is_new(vector, basis, deflation)
        if not published:
            vector, values, settled = solve(start, _complement(basis))
        histories.append(values)
        basis, converged = np.column_stack([basis, vector]), converged and settled
    return Basis(
        fix_signs(basis), mean=mean, history=summed_history(histories), converged=converged
    )


def _complement(basis: np.ndarray) -> np.ndarray:
    """The projector on all that is orthogonal to the basis."""
    frame = np.linalg.qr(basis)[0]
    return np.eye(len(basis)) - frame @ frame.T


def _is_new(vector: np.ndarray, basis: np.ndarray, deflation: np.ndarray) -> bool:
    """Whether the deflation amplified nothing, and led out of the span of the basis."""
    outside = np.linalg.norm(_complement(basis) @ vector) / np.linalg.norm(vector)
    return bool(outside > _LEAST_SINE and np.linalg.eigvalsh(deflation)[0] >= -1)


def deflated(dispersion: Dispersion, deflation: np.ndarray) -> Dispersion:
    """The dispersion of the images times a symmetric matrix."""

    def measure(vector: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = dispersion(deflation @ vector)
        return value, deflation @ gradient

    return measure


def _dispersion(rows: np.ndarray, norms: Norms) -> Dispersion:
    signs, total = np.zeros(len(rows), dtype=np.int8), np.zeros(rows.shape[1])

    def absolute(vector: np.ndarray) -> tuple[float, np.ndarray]:
        # Few signs change between steps, so the gradient is corrected, not summed afresh.
        nonlocal signs, total
        scores = rows @ vector
        new = (scores > 0).view(np.int8) - (scores < 0).view(np.int8)
        changed = np.flatnonzero(new != signs)
        if 8 * len(changed) > len(rows):
            total = new.astype(float) @ rows
        else:
            total = total + (new[changed] - signs[changed]) @ rows.take(changed, axis=0)
        signs = new
        return float(total @ vector), total

    def power(vector: np.ndarray) -> tuple[float, np.ndarray]:
        scores = rows @ vector
        slopes = np.abs(scores) ** (norms.s - 1) * np.sign(scores)
        return float(slopes @ scores), slopes @ rows

    def transformed(vector: np.ndarray) -> tuple[float, np.ndarray]:
        scores = rows @ vector
        sizes = np.abs(scores)
        shrink = 1 / (a + sizes)
        return (a + 1) * float(sizes @ shrink), np.copysign(shrink * shrink, scores) @ rows

    a = norms.saturation or 0.0
    if a > 0:
        return transformed
    return absolute if norms.s == 1 else power


def fixed_point(
    dispersion: Dispersion,
    vector: np.ndarray,
    norms: Norms,
    modulus: Callable[[np.ndarray], np.ndarray] = np.abs,
    parts: int = 1,
) -> Steps:
    """The updates of G2DPCA and 2DPCAL1-S.

    An entry may span ``parts`` numbers, each of which ``modulus`` replaces by the entry's size.
    """
    p = norms.p
    while (size := modulus(vector)).any():
        peak = size.max()
        vector = vector / peak / np.linalg.norm(size[::parts] / peak, p)
        value, gradient = dispersion(vector)
        yield value, vector
        if norms.sparsity or norms.smoothness:
            vector = _penalised(np.abs(vector), gradient, norms)
        elif p == 2:
            vector = gradient
        elif p < 1:
            vector = (modulus(vector) / modulus(vector).max()) ** (2 - p) * gradient
        else:
            vector = _dual_direction(gradient, modulus(gradient), p, parts)


def _dual_direction(gradient: np.ndarray, size: np.ndarray, p: float, parts: int) -> np.ndarray:
    """Of all vectors with one p-norm, that whose inner product with the gradient is largest."""
    direction = gradient / np.where(size > 0, size, 1)
    if p == 1:
        return direction * (np.arange(len(size)) // parts == size.argmax() // parts)
    if p == math.inf:
        return direction
    return direction * (size / (size.max() or 1)) ** (1 / (p - 1))


def _penalised(size: np.ndarray, gradient: np.ndarray, norms: Norms) -> np.ndarray:
    """``N (N + sparsity I + smoothness L N)^-1 v``, where N is the diagonal of ``size``."""
    if not norms.smoothness:
        return gradient * size / (norms.sparsity + size)
    size = size if norms.sparsity else np.ones_like(size)  # N cancels, and may be singular.
    steps = np.diff(np.eye(len(size)), axis=0)
    system = np.diag(size + norms.sparsity) + norms.smoothness * steps.T @ steps * size
    return size * np.linalg.solve(system, gradient)


def along_the_sphere(dispersion: Dispersion, vector: np.ndarray) -> Steps:
    """Gradient ascent on great circles, halving the angle until the objective does not fall."""
    angle = math.pi / 4
    value, gradient = dispersion(vector)
    while True:
        yield value, vector
        tangent = gradient - (gradient @ vector) * vector
        length = np.linalg.norm(tangent)
        if length <= 1e-8 * np.linalg.norm(gradient):
            return
        while True:
            trial = math.cos(angle) * vector + math.sin(angle) / length * tangent
            trial /= np.linalg.norm(trial)
            at_trial = dispersion(trial)
            if at_trial[0] >= value:
                break
            angle /= 2
            if angle < 1e-12:
                return
        vector, (value, gradient), angle = trial, at_trial, min(2 * angle, math.pi / 2)


def class_weights(images: np.ndarray, codes: np.ndarray, share: float) -> np.ndarray:
    """Weights of mean 1, of which ``share`` follows each class's largest variance."""
    sizes = np.bincount(codes)
    spread = np.empty(len(sizes))
    for code, size in enumerate(sizes):
        start = principal_start(images[codes == code], 1)
        spread[code] = max((start.basis.T @ start.scatter @ start.basis).item(), 0) / size
    if not spread.any():
        return np.ones(len(codes))
    return 1 - share + share * len(codes) * (spread / spread.sum() / sizes)[codes]
