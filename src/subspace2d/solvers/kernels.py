"""Kernel methods. Each is a linear map of a row's kernel values with some training rows."""

import numpy as np
from scipy import linalg

from subspace2d.core import memory
from subspace2d.core.arrays import spans
from subspace2d.core.basis import Basis
from subspace2d.core.eigen import eigh, fix_signs

KERNELS = ("rbf", "poly", "linear")

_NEGLIGIBLE = 1e-12
"""The share of the largest eigenvalue below which a direction is rounding error."""
_VALUES_AT_ONCE = 2**21


class Kernel:
    """``exp(-gamma |x - z|^2)``, ``(gamma x'z + 1)^degree`` or ``x'z``, for z in ``rows``."""

    def __init__(self, name: str, gamma: float, degree: int, rows: np.ndarray) -> None:
        self.name, self.gamma, self.degree, self.rows = name, gamma, degree, rows
        # Centred features of the other two do not depend on the origin; a near one keeps digits.
        self._origin = np.zeros(rows.shape[1]) if name == "poly" else rows.mean(axis=0)
        self._shifted = rows - self._origin
        self._squares = np.vecdot(self._shifted, self._shifted)

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        """The float64 values (queries, rows)."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = self._of(self._shifted if queries is self.rows else queries - self._origin)
        if not np.isfinite(values).all():
            raise ValueError("The kernel overflows. Lower gamma or degree, or scale the pixels.")
        return values

    def _of(self, shifted: np.ndarray) -> np.ndarray:
        products = shifted @ self._shifted.T
        if self.name == "linear":
            return products
        if self.name == "poly":
            return (self.gamma * products + 1) ** self.degree
        distances = np.vecdot(shifted, shifted)[:, None] + self._squares - 2 * products
        return np.exp(-self.gamma * np.maximum(distances, 0))

    def blocks(self, n: int, rows_each: int = 1) -> list[slice]:
        """Runs of n samples whose kernel values take bounded memory."""
        return spans(n, _VALUES_AT_ONCE // (rows_each * len(self.rows)))


def natural_gamma(name: str, rows: np.ndarray) -> float:
    """One over the mean squared distance between rows; for "poly", their mean squared length."""
    scale = np.mean(np.vecdot(rows, rows)) if name == "poly" else 2 * rows.var(axis=0).sum()
    return 1 / float(scale or 1.0)


def require_room(n_rows: int, length: int, remedy: str) -> None:
    """Refuse a kernel matrix that, with its eigenproblem and its rows, would not fit in memory."""
    needed = 8 * n_rows * (5 * n_rows + 3 * length)
    memory.require(needed, f"a {n_rows:,} x {n_rows:,} kernel matrix", remedy)


def _inverse_roots(values: np.ndarray) -> np.ndarray:
    """One over the square roots, and 0 for a direction that does not exist."""
    return np.where(values > _NEGLIGIBLE * max(values.max(), 0), values, np.inf) ** -0.5


def _centred(gram: np.ndarray) -> np.ndarray:
    """The kernel matrix of the same rows less their mean in the kernel's space."""
    means = gram.mean(axis=0)
    return gram - means - means[:, None] + means.mean()


def kernel_principal(gram: np.ndarray, dimension: int | None) -> Basis:
    """Kernel PCA, as a basis for rows of kernel values, with their variances."""
    values, vectors = eigh(_centred(gram), dimension)
    vectors = vectors * _inverse_roots(values)
    values = np.maximum(values, 0) / max(len(gram) - 1, 1)
    return Basis(fix_signs(vectors - vectors.mean(axis=0)), mean=gram.mean(axis=0), values=values)


def kernel_discriminant(gram: np.ndarray, codes: np.ndarray, ridge: float) -> Basis:
    """Solve ``Sb w = value (St + r I) w`` in the kernel's space, for w of unit length.

    r is ``ridge`` times the mean diagonal of the centred kernel matrix K. With the classes'
    indicators as the unit columns of Y, the coefficients of w are ``(K + r I)^-1 Y v`` for an
    eigenvector v of ``Y'K (K + r I)^-1 Y``, so that only one n x n system is solved.
    """
    sizes = np.bincount(codes)
    centred = _centred(gram)
    indicators = (codes[:, None] == np.arange(len(sizes))) / np.sqrt(sizes)
    indicators -= indicators.mean(axis=0)
    shifted = centred + ridge * (np.trace(centred) / len(gram) or 1.0) * np.eye(len(gram))
    solved = linalg.solve(shifted, indicators, assume_a="sym", overwrite_a=True)
    values, vectors = eigh(indicators.T @ (centred @ solved), len(sizes) - 1)
    vectors = solved @ vectors * (_inverse_roots(values) > 0)
    vectors -= vectors.mean(axis=0)
    lengths = (vectors * (centred @ vectors)).sum(axis=0)
    vectors *= np.where(lengths > 0, lengths, np.inf) ** -0.5
    return Basis(fix_signs(vectors), mean=gram.mean(axis=0), values=np.maximum(values, 0))


def kernel_rows(images: np.ndarray, kernel: Kernel) -> Basis:
    """2DPCA of images (n, h, w) whose rows are mapped into the kernel's space.

    The basis is sought in the span of the kernel's rows, which is exact if they are all the
    images' rows, and otherwise Nyström's approximation. The mean has shape (h, kernel's rows).
    """
    n, height, width = images.shape
    values, vectors = eigh(kernel(kernel.rows))
    scales = _inverse_roots(values)
    whitening = vectors * scales
    first = kernel(images[0])  # Sums about one image lose no digits to the mean.
    total, scatter = np.zeros_like(first), np.zeros_like(whitening)
    for span in kernel.blocks(n, height):
        block = kernel(images[span].reshape(-1, width)).reshape(-1, *first.shape) - first
        total += block.sum(axis=0)
        mapped = block.reshape(-1, len(whitening)) @ whitening
        scatter += mapped.T @ mapped
    shift = total @ whitening
    values, vectors = eigh(scatter - shift.T @ shift / n)
    values = np.maximum(values, 0) / max(n - 1, 1)
    vectors = whitening @ vectors * (_inverse_roots(values) > 0)
    return Basis(fix_signs(vectors), mean=first + total / n, values=values)
