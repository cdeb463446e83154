"""The one eigensolver, with a fixed order and sign."""

from typing import TypeAlias

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import ArpackError, eigsh

from subspace2d.core.arrays import (
    Array,
    FloatArray,
    SameArray,
    asarray_like,
    device,
    namespace,
    to_numpy,
)
from subspace2d.core.blas import add_product, cholesky
from subspace2d.core.dimensions import Dimension, resolve

_PARTIAL_FROM = 400
"""The rows from which only the kept eigenvectors are computed."""
_LANCZOS_FROM, _LANCZOS_SHARE = 800, 1 / 24
"""The rows from which ARPACK is tried, for at most this share of the eigenvectors."""
_LANCZOS_RESTARTS = 12

_Eigenpairs: TypeAlias = tuple[FloatArray, FloatArray]


def fix_signs(basis: SameArray) -> SameArray:
    """Make each column's largest entry positive; among near-equal ones, the first."""
    xp = namespace(basis)
    size = xp.abs(basis)
    if isinstance(basis, np.ndarray) and basis.dtype.kind == "f":
        rows = (size >= (1 - 1e-6) * size.max(axis=0)).argmax(axis=0)
        return basis * np.copysign(1, basis[rows, np.arange(len(rows))])
    largest = xp.astype(size >= (1 - 1e-6) * xp.max(size, axis=0), xp.int8)
    rows = asarray_like(basis, np.arange(basis.shape[0]))[:, None]
    pivot = xp.sum(xp.where(rows == xp.argmax(largest, axis=0), basis, 0.0), axis=0)
    return xp.multiply(basis, xp.where(pivot == 0, 1.0, xp.conj(xp.sign(pivot))))


def eigh(matrix: SameArray, n_components: int | None = None) -> tuple[SameArray, SameArray]:
    """The largest eigenvalues of a symmetric matrix, descending, and their vectors."""
    xp, size = namespace(matrix), matrix.shape[0]
    kept = size if n_components is None else n_components
    if found := _lanczos(matrix, kept):
        return xp.asarray(found[0]), xp.asarray(found[1])
    if _is_large(matrix) and 4 * kept <= size:
        found = _tridiagonal_spectrum(to_numpy(matrix), kept)
        return xp.asarray(found[0][:kept]), xp.asarray(found[1])
    values, vectors = xp.linalg.eigh(matrix)
    if xp is np:
        return values[::-1][:kept], fix_signs(vectors[:, ::-1][:, :kept])
    return xp.flip(values)[:kept], fix_signs(xp.flip(vectors, axis=1)[:, :kept])


def spectrum(matrix: Array, dimension: Dimension) -> tuple[Array, Array]:
    """The eigenvalues of a scatter matrix, descending, and the vectors that ``dimension`` keeps.

    If few of many are kept, the last value may stand for the sum of all that follow.
    """
    if _is_large(matrix):
        square = to_numpy(matrix)
        return _lanczos_spectrum(square, dimension) or _tridiagonal_spectrum(square, dimension)
    values, vectors = eigh(matrix)
    return values, vectors[:, : resolve(dimension, values)]


def _is_large(matrix: Array) -> bool:
    """True for a float64 NumPy matrix of which it pays to compute only some eigenvectors."""
    is_double = isinstance(matrix, np.ndarray) and matrix.dtype == np.float64
    return is_double and matrix.shape[0] >= _PARTIAL_FROM


def _lanczos(matrix: Array, n_components: int) -> _Eigenpairs | None:
    """As `eigh`, by ARPACK, for few of the eigenvectors of a large float64 matrix.

    None for any other problem, and unless ARPACK soon converges and surely missed nothing.
    """
    size = matrix.shape[0]
    if not (isinstance(matrix, np.ndarray) and matrix.dtype == np.float64):
        return None
    if size < _LANCZOS_FROM or n_components > _LANCZOS_SHARE * size:
        return None
    scale = np.abs(matrix.diagonal()).max()
    if not 0 < scale < np.inf:
        return None
    scaled, start = matrix / scale, np.random.default_rng(0).standard_normal(size)
    try:
        values, vectors = eigsh(
            scaled, n_components, which="LA", v0=start, maxiter=_LANCZOS_RESTARTS
        )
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


def _lanczos_spectrum(matrix: FloatArray, dimension: Dimension) -> _Eigenpairs | None:
    """`spectrum` by `_lanczos`, or None. For a share it tries eight vectors, and then the most."""
    most = int(_LANCZOS_SHARE * len(matrix))
    tries = [8, most] if isinstance(dimension, float) else [dimension or len(matrix)]
    for n_components in tries:
        found = _lanczos(matrix, n_components)
        if found is None:
            return None
        leading, vectors = found
        values = np.append(leading, max(matrix.trace() - leading.sum(), 0))
        kept = resolve(dimension, values)
        if kept <= n_components:
            return values, vectors[:, :kept]
        within_reach = leading.sum() + (most - n_components) * leading[-1]
        if within_reach < (dimension or 1) * values.sum():
            return None
    return None


def _tridiagonal_spectrum(matrix: FloatArray, dimension: Dimension) -> _Eigenpairs:
    """All eigenvalues, but only the kept vectors, as the others would take most of the time."""
    size, lapack = len(matrix), scipy.linalg.lapack
    reflectors, *bands, scales, _ = lapack.dsytrd(matrix, lower=True, lwork=64 * size)
    values = scipy.linalg.eigvalsh_tridiagonal(*bands, lapack_driver="sterf")[::-1]
    kept = resolve(dimension, values)
    if 4 * kept > size:
        _, vectors = scipy.linalg.eigh_tridiagonal(*bands)
    else:
        # The default driver for a range, bisection, fails where the range ends among equal values.
        _, vectors = scipy.linalg.eigh_tridiagonal(
            *bands, select="i", select_range=(size - kept, size - 1), lapack_driver="stemr"
        )
    vectors = vectors[:, ::-1][:, :kept].copy()
    turned = lapack.dormqr("L", "N", reflectors[1:, :-1], scales, vectors[1:], lwork=64 * size)
    vectors[1:] = turned[0]
    return values, fix_signs(vectors)


def generalised_eigh(a: SameArray, b: SameArray, ridge: float) -> tuple[SameArray, SameArray]:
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


def identity(matrix: SameArray) -> SameArray:
    """The identity of the size, type and device of a square matrix."""
    return namespace(matrix).eye(matrix.shape[-1], dtype=matrix.dtype, device=device(matrix))
