"""The one eigensolver, with a fixed order and sign."""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from subspace2d.core.arrays import Array, asarray_like, device, namespace

_PARTIAL_FROM = 400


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


def eigh(matrix: Array, count: int | None = None) -> tuple[Array, Array]:
    """The ``count`` largest eigenvalues of a symmetric matrix, descending, and their vectors."""
    xp, size = namespace(matrix), matrix.shape[0]
    count = size if count is None else count
    if xp is np and size >= _PARTIAL_FROM and 4 * count <= size:
        values, vectors = scipy.linalg.eigh(matrix, subset_by_index=(size - count, size - 1))
    else:
        values, vectors = xp.linalg.eigh(matrix)
    if xp is np:
        return values[::-1][:count], fix_signs(vectors[:, ::-1][:, :count])
    return xp.flip(values)[:count], fix_signs(xp.flip(vectors, axis=1)[:, :count])


def spectrum(matrix: Array, count: Callable[[Array], int]) -> tuple[Array, Array]:
    """All eigenvalues, descending, and as many leading vectors as ``count`` makes of them."""
    size = matrix.shape[0]
    if namespace(matrix) is not np or size < _PARTIAL_FROM or matrix.dtype != np.float64:
        values, vectors = eigh(matrix)
        return values, vectors[:, : count(values)]
    # Most of a full solution's time goes to the vectors that are not wanted.
    room = {"lwork": 64 * size}
    reflectors, *bands, scales, _ = scipy.linalg.lapack.dsytrd(matrix, lower=True, **room)
    values = scipy.linalg.eigvalsh_tridiagonal(*bands, lapack_driver="sterf")[::-1]
    if 4 * (kept := count(values)) > size:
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
