"""L1-2DLDA: greedy directions with the largest ratio of L1 dispersions, between to within."""

from functools import partial

import numpy as np
from scipy.linalg import null_space

from subspace2d.core.basis import Basis
from subspace2d.core.eigen import eigh, fix_signs
from subspace2d.solvers.greedy import along_the_sphere
from subspace2d.solvers.iteration import FLOOR, Stop, run, summed_history

_RIDGE = 1e-6


def l1_separation(images: np.ndarray, codes: np.ndarray, dimension: int, stop: Stop) -> Basis:
    """Maximise ``sum n_c |(M_c - M) u| / sum |(X - M_c) u|``, one orthonormal u after another.

    Each ascent starts from 2DLDA's direction, and runs in coordinates that whiten the
    within-class scatter, where it needs few steps. The history sums the vectors' ratios.
    """
    sizes, width, mean = np.bincount(codes), images.shape[2], images.mean(axis=0)
    means = np.stack([images[codes == code].mean(axis=0) for code in range(len(sizes))])
    within = (images - means[codes]).reshape(-1, width)
    between = (sizes[:, None, None] * (means - mean)).reshape(-1, width)
    spread = (np.sqrt(sizes)[:, None, None] * (means - mean)).reshape(-1, width)
    inner, outer = within.T @ within, spread.T @ spread
    scale = float(np.trace(inner + outer)) / width or 1.0
    inner += _RIDGE * scale * np.eye(width)

    def ratio(frame: np.ndarray, point: np.ndarray) -> tuple[float, np.ndarray]:
        vector = frame @ point
        apart, together = between @ vector, within @ vector
        bottom = np.abs(together).sum() + FLOOR * scale**0.5 * np.linalg.norm(vector)
        value = float(np.abs(apart).sum() / bottom)
        return value, (np.sign(apart) @ between - value * np.sign(together) @ within) @ frame

    basis, histories, converged = np.empty((width, 0)), [], True
    for _ in range(dimension):
        rest = null_space(basis.T)
        values, vectors = eigh(rest.T @ inner @ rest)
        frame = rest @ vectors / np.sqrt(values)
        start = eigh(frame.T @ outer @ frame, 1)[1][:, 0]
        point, ratios, settled = run(along_the_sphere(partial(ratio, frame), start), stop)
        vector = frame @ point
        basis = np.column_stack([basis, vector / np.linalg.norm(vector)])
        histories.append(ratios)
        converged = converged and settled
    return Basis(
        fix_signs(basis), mean=mean, history=summed_history(histories), converged=converged
    )
