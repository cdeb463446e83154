"""Penalised solvers. The scatter S is divided by its trace, so that penalties have no units."""

from collections.abc import Iterator

import numpy as np

from subspace2d.core.basis import Basis
from subspace2d.core.eigen import fix_signs
from subspace2d.solvers.centred import Start
from subspace2d.solvers.iteration import Stop, polar, run

_BATCH = 32


def regression(start: Start, ridge: float, sparsity: float, stop: Stop) -> Basis:
    """Minimise ``||X - X B P'||^2 + ridge ||B||^2 + sparsity sum ||rows of B||``, with P'P = I.

    B is the basis, and P' its inverse. ``ridge`` must be positive.
    """
    scatter = start.scatter / (np.trace(start.scatter) or 1.0)
    eye = np.eye(len(scatter))

    def steps(free: np.ndarray, frame: np.ndarray) -> Iterator[tuple[float, list[np.ndarray]]]:
        while True:
            lengths, spread = np.linalg.norm(free, axis=1), scatter @ free
            error = np.trace(scatter) + np.vdot(free - 2 * frame, spread)
            yield float(error + ridge * lengths @ lengths + sparsity * lengths.sum()), [free, frame]
            # In terms of B / sqrt(row length), a vanishing row makes no infinite weight.
            roots = np.sqrt(lengths)[:, None] if sparsity else np.ones((len(eye), 1))
            system = roots * (scatter + ridge * eye) * roots.T + sparsity / 2 * eye
            free = roots * np.linalg.solve(system, roots * (scatter @ frame))
            frame = polar(scatter @ free)

    (free, frame), history, converged = run(steps(start.basis, start.basis), stop)
    return Basis(
        free, mean=start.mean, inverse=frame.T, history=tuple(history), converged=converged
    )


def proximal(
    images: np.ndarray, start: Start, sparsity: float, stop: Stop, random: np.random.RandomState
) -> Basis:
    """Minimise ``sparsity sum |U| - tr(U'S U)`` by stochastic proximal steps, with U'U = I.

    All ``max_iter`` steps are made. As single steps are noisy, convergence is judged on the mean
    objective of the last two tenths of them.
    """
    n, _, width = images.shape
    total = np.trace(start.scatter) or 1.0
    scatter, basis = start.scatter / total, start.basis
    largest = float(basis[:, 0] @ scatter @ basis[:, 0]) or 1.0

    def objective(basis: np.ndarray) -> float:
        return float(sparsity * np.abs(basis).sum() - np.vdot(basis, scatter @ basis))

    history = [objective(basis)]
    for step in range(stop.max_iter):
        if n <= _BATCH:
            gradient = -2 * scatter @ basis
        else:
            rows = (images[random.randint(n, size=_BATCH)] - start.mean).reshape(-1, width)
            gradient = -2 * n / _BATCH / total * (rows.T @ (rows @ basis))
        rate = 0.5 / (largest * (1 + step / 50) ** 0.5)
        moved = basis - rate * (gradient - basis @ (basis.T @ gradient))
        basis = polar(np.sign(moved) * np.maximum(np.abs(moved) - rate * sparsity, 0))
        history.append(objective(basis))
    tenth = max(stop.max_iter // 10, 1)
    converged = stop.settled(np.reshape(history[-2 * tenth :], (2, -1)).mean(axis=1).tolist())
    return Basis(fix_signs(basis), mean=start.mean, history=tuple(history), converged=converged)
