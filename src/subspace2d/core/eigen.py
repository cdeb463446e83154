"""The one eigensolver, with a fixed order and sign."""

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import ArpackError, eigsh

from subspace2d.core.arrays import Array, asarray_like, device, namespace
from subspace2d.core.blas import add_product, cholesky
from subspace2d.core.dimensions import Dimension, resolve

_PARTIAL_FROM = 400
_LANCZOS_FROM, _LANCZOS_SHARE, _LANCZOS_RESTARTS = 800, 1 / 24, 12


def fix_signs(basis: Array) -> Array:
    """Make each column's largest entry positive; among near-equal ones, the first."""
    xp = namespace(basis)
    size = xp.abs(basis)
    if xp is np and basis.dtype.kind == "f":
        rows = (size >= (1 - 1e-6) * size.max(axis=0)).argmax(axis=0)
        return basis * np.copysign(1, basis[rows, np.arange(len(rows))])
    largest = xp.astype(size >= (1 - 1e-6) * xp.max(size, axis=0), xp.int8)
    rows = asarray_like(basis, np.arange(basis.shape[0]))[:, None]
    pivot = xp.sum(xp.where(rows == xp.argmax(largest, axis=0), basis, 0.0), axis=0)
    return basis * xp.where(pivot == 0, 1.0, xp.conj(xp.sign(pivot)))


def _suits_lanczos(matrix: Array, count: int) -> bool:
    size = matrix.shape[0]
    is_double = namespace(matrix) is np and matrix.dtype == np.float64
    return is_double and size >= _LANCZOS_FROM and count <= _LANCZOS_SHARE * size


def _lanczos(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray] | None:
    """As `eigh`, by ARPACK. None unless that soon converges, and surely missed nothing."""
    size, scale = len(matrix), np.abs(matrix.diagonal()).max()
    if not 0 < scale < np.inf:
        return None
    scaled, start = matrix / scale, np.random.default_rng(0).standard_normal(size)
    try:
        values, vectors = eigsh(scaled, count, which="LA", v0=start, maxiter=_LANCZOS_RESTARTS)
        # Among equal eigenvalues, ARPACK's choice of vectors may depend on a random restart.
        if np.diff(values, prepend=0).min() < 1e-9:
            return None
        # All other eigenvalues lie below these if, and only if, this matrix is positive definite.
        scaled *= -1
        add_product(scaled, vectors * values, vectors.T)
        scaled.flat[:: size + 1] += values[0] * (1 - 1e-6)
        cholesky(scaled)
    except (ArpackError, np.linalg.LinAlgError):
        return None
    return scale * values[::-1], fix_signs(vectors[:, ::-1])


def eigh(matrix: Array, count: int | None = None) -> tuple[Array, Array]:
    """The ``count`` largest eigenvalues of a symmetric matrix, descending, and their vectors."""
    xp, size = namespace(matrix), matrix.shape[0]
    count = size if count is None else count
    if _suits_lanczos(matrix, count) and (found := _lanczos(matrix, count)):
        return found
    if xp is np and size >= _PARTIAL_FROM and 4 * count <= size:
        values, vectors = scipy.linalg.eigh(matrix, subset_by_index=(size - count, size - 1))
    else:
        values, vectors = xp.linalg.eigh(matrix)
    if xp is np:
        return values[::-1][:count], fix_signs(vectors[:, ::-1][:, :count])
    return xp.flip(values)[:count], fix_signs(xp.flip(vectors, axis=1)[:, :count])


def spectrum(matrix: Array, count: Dimension) -> tuple[Array, Array]:
    """The eigenvalues of a scatter matrix, descending, and the vectors that ``count`` keeps.

    If few of many are kept, the last value may stand for the sum of all that follow.
    """
    size = matrix.shape[0]
    tries = [8, int(_LANCZOS_SHARE * size)] if isinstance(count, float) else [count or size]
    for few in tries:
        if not (_suits_lanczos(matrix, few) and (found := _lanczos(matrix, few))):
            break
        values = np.append(found[0], max(matrix.trace() - found[0].sum(), 0))
        if (kept := resolve(count, values)) <= few:
            return values, found[1][:, :kept]
        if found[0].sum() + (tries[-1] - few) * found[0][-1] < (count or 1) * values.sum():
            break
    if namespace(matrix) is not np or size < _PARTIAL_FROM or matrix.dtype != np.float64:
        values, vectors = eigh(matrix)
        return values, vectors[:, : resolve(count, values)]
    # Most of a full solution's time goes to the vectors that are not wanted.
    room = {"lwork": 64 * size}
    reflectors, *bands, scales, _ = scipy.linalg.lapack.dsytrd(matrix, lower=True, **room)
    values = scipy.linalg.eigvalsh_tridiagonal(*bands, lapack_driver="sterf")[::-1]
    if 4 * (kept := resolve(count, values)) > size:
        _, vectors = scipy.linalg.eigh_tridiagonal(*bands)
    else:
        wanted = (size - kept, size - 1)
        _, vectors = scipy.linalg.eigh_tridiagonal(*bands, select="i", select_range=wanted)
    vectors = vectors[:, ::-1][:, :kept].copy()
    vectors[1:] = scipy.linalg.lapack.dormqr(
        "L", "N", reflectors[1:, :-1], scales, vectors[1:], **room
    )[0]
    return values, fix_signs(vectors)


def generalised_eigh(a: Array, b: Array, ridge: float) -> tuple[Array, Array]:
    """Solve ``a u = value (b + r I) u``, largest value first, with unit-length vectors.

    ``r`` is ``ridge`` times the mean diagonal of ``b``, or of ``a`` where ``b`` vanishes.
    """
    xp, size = namespace(a), a.shape[0]
    scale_a, scale_b = (float(xp.linalg.trace(m)) / size for m in (a, b))
    scale = scale_b if scale_b > 1e-14 * scale_a else scale_a or 1.0
    values, vectors = xp.linalg.eigh(b + ridge * scale * identity(b))
    if float(values[0]) <= 1e-14 * float(values[-1]):
        raise ValueError("The scatter matrix is singular. Set regularization above 0, as 1e-6.")
    whitening = vectors / xp.sqrt(values)
    values, vectors = eigh(whitening.mT @ a @ whitening)
    vectors = whitening @ vectors
    return values, fix_signs(vectors / xp.linalg.vector_norm(vectors, axis=0))


def identity(matrix: Array) -> Array:
    """The identity of the size, type and device of a square matrix."""
    return namespace(matrix).eye(matrix.shape[-1], dtype=matrix.dtype, device=device(matrix))
