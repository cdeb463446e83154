"""Quaternion 2DPCA in real arithmetic.

Each quaternion q becomes the 4 x 4 matrix that multiplies by q from the right, whose first row is
q itself. That turns products into products and conjugate transposes into transposes, so the real
schemes apply unchanged. The solvers take only those first rows: stacks of (n, h, 4 w).
"""

import numpy as np

from subspace2d.core.arrays import to_numpy
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension, resolve
from subspace2d.core.eigen import eigh
from subspace2d.core.moments import moments
from subspace2d.solvers.centred import Start
from subspace2d.solvers.greedy import VANISHED, Norms, deflated, fixed_point
from subspace2d.solvers.iteration import Stop, run, squared_lengths, summed_history

# _TABLE[a, b] is the product of the units a and b, of 1, i, j and k.
_SIGNS = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, -1, -1, 1], [1, 1, -1, -1]], dtype=np.int8)
_UNITS = np.bitwise_xor.outer(np.arange(4), np.arange(4))
_TABLE = _SIGNS[..., None] * np.eye(4, dtype=np.int8)[_UNITS]
_BLOCKS = _TABLE.transpose(1, 0, 2).copy()


def embed(matrices: np.ndarray) -> np.ndarray:
    """From quaternion matrices (..., h, w, 4), or pure ones (..., h, w, 3), to (..., 4 h, 4 w)."""
    *stack, height, width, parts = matrices.shape
    dtype = np.float32 if matrices.dtype == np.float32 else np.float64
    blocks = matrices[..., None, :, :] @ _TABLE[:, -parts:].astype(dtype)
    return blocks.reshape(*stack, 4 * height, 4 * width)


def extract(embedded: np.ndarray) -> np.ndarray:
    """Undo ``embed``."""
    first_rows = embedded[..., ::4, :]
    return first_rows.reshape(*first_rows.shape[:-1], -1, 4)


def _columns(vector: np.ndarray) -> np.ndarray:
    """The four columns (4 w, 4) of the quaternion vector with these 4 w numbers."""
    return embed(vector.reshape(-1, 1, 4))


def _nearest(matrix: np.ndarray) -> np.ndarray:
    """The quaternion matrix (h, w, 4) whose embedding is nearest to a real (4 h, 4 w)."""
    blocks = matrix.reshape(len(matrix) // 4, 4, -1, 4)
    return np.einsum("iajb,qab->ijq", blocks, _BLOCKS) / 4


def _moduli(vector: np.ndarray) -> np.ndarray:
    return np.repeat(np.linalg.norm(vector.reshape(-1, 4), axis=1), 4)


def _appended(basis: np.ndarray, vector: np.ndarray, least: float) -> np.ndarray:
    """The basis with the part of ``vector`` outside it, unless that is shorter than ``least``.

    The new column's largest entry is made real and positive.
    """
    columns = _columns(vector / np.linalg.norm(vector))
    for _ in range(2):
        columns = columns - basis @ (basis.T @ columns)
    sizes = np.linalg.norm(columns[::4], axis=1)
    if (length := np.linalg.norm(sizes)) < least:
        return basis
    pivot = int(np.argmax(sizes >= (1 - 1e-6) * sizes.max()))
    turn = columns[4 * pivot : 4 * pivot + 4].T / (sizes[pivot] * length)
    return np.hstack([basis, columns @ turn])


def leading(scatter: np.ndarray, dimension: Dimension) -> np.ndarray:
    """The leading quaternion eigenvectors of the scatter of first rows, embedded: (4 w, 4 k)."""
    values, vectors = eigh(embed(_nearest(scatter)))
    wanted, basis = 4 * resolve(dimension, values[::4]), np.empty((len(scatter), 0))
    # Eigenvalues come in fours, and any one of the four vectors gives the others.
    for vector in vectors.T:
        if basis.shape[1] < wanted:
            basis = _appended(basis, _conjugate(vector), len(scatter) ** -0.5)
    return basis


def _conjugate(column: np.ndarray) -> np.ndarray:
    """The quaternion vector whose embedding has this first column."""
    return (column.reshape(-1, 4) * [1, -1, -1, -1]).ravel()


def quaternion_start(images: np.ndarray, dimension: Dimension) -> Start:
    """2D-QPCA. The scatter is the embedding of a quarter of ``sum X* X``."""
    measured = moments(images, None, ("right",))
    scatter = embed(_nearest(to_numpy(measured.within["right"])))
    return Start(to_numpy(measured.mean), scatter, leading(scatter, dimension))


def quaternion_greedy(images: np.ndarray, start: Start, norms: Norms, stop: Stop) -> Basis:
    """G2DPCA with moduli for absolute values. Each vector is made orthonormal to the earlier."""
    size = len(start.scatter)
    rows = (images - start.mean).reshape(-1, size)

    def dispersion(column: np.ndarray) -> tuple[float, np.ndarray]:
        scores = rows @ _columns(_conjugate(column))
        sizes = np.sqrt(squared_lengths(scores))
        slopes = scores * (np.where(sizes > 0, sizes, 1) ** (norms.s - 2))[:, None]
        return float(np.vdot(slopes, scores)), _conjugate(_nearest(rows.T @ slopes))

    basis, histories, converged = np.empty((size, 0)), [], True
    negligible = VANISHED * np.trace(start.scatter)
    for column in start.basis[:, ::4].T:
        deflation = np.eye(size) - basis @ basis.T
        remaining = deflation @ start.scatter @ deflation
        if np.trace(remaining) > negligible:
            if column @ remaining @ column <= negligible / size:
                column = leading(remaining, 1)[:, 0]
            steps = fixed_point(deflated(dispersion, deflation), column, norms, _moduli, 4)
            column, values, settled = run(steps, stop)
            histories.append(values)
            converged = converged and settled
        else:
            column = deflation[np.argmax(deflation.diagonal())]
        basis = _appended(basis, _conjugate(column), 0.0)
    return Basis(basis, mean=start.mean, history=summed_history(histories), converged=converged)
