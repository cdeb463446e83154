"""Within-class whitening, and what it would have been without some of its images.

The rows of D are the ways in which one person's features were seen to vary, each divided by the
root of its ridge. The whitened inner product of centred features is a'A b, where
A = (I + D'D)^-1: a direction of variance v shrinks by sqrt(s / (s + v)) under a ridge s. Every
other direction is kept, so the metric also serves classes that it never saw.

Features are longer than the rows are many, so A is never formed. With L L' = I + D D' and
R = L^-1, it is I - D'R'R D. Leaving rows out changes A by a matrix of low rank, so Woodbury's
identity gives the refitted inner products from the fitted ones.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray, spans

_PANEL = 256  # Rows of R that are multiplied at once, so that most of its zeros are skipped.


def deviations(rows: FloatArray, classes: NDArray[np.integer]) -> FloatArray:
    """Subtract from each row the mean of its class."""
    result = np.array(rows, order="C")
    for members in (classes == each for each in set(classes.tolist())):
        result[members] -= result[members].mean(axis=0)
    return result


def squared_norms(rows: FloatArray) -> NDArray[np.float64]:
    """The squared length of each row."""
    return np.vecdot(rows, rows).astype(float)


@dataclass(frozen=True, eq=False)
class Whitening:
    """The metric A, from ``rows``, which is D, and ``factor``, which is R."""

    rows: FloatArray
    factor: FloatArray

    @classmethod
    def of(cls, rows: FloatArray) -> Self:
        """Factor the metric of these rows."""
        from scipy.linalg.lapack import dtrtri  # Matching needs no SciPy, and starts without it.

        lower = np.linalg.cholesky(rows @ rows.T + np.eye(len(rows)))
        inverse = dtrtri(lower.T)[0].T if len(rows) else lower
        return cls(rows, inverse.astype(np.float32))

    def _removed(self, features: FloatArray) -> FloatArray:
        """R D a for each row a: the whitening takes its squared length from that of a."""
        products = features @ self.rows.T
        for panel in reversed(spans(len(self.factor), _PANEL)):
            products[:, panel] = products[:, : panel.stop] @ self.factor[panel, : panel.stop].T
        return products

    def _times_factor(self, removed: FloatArray) -> FloatArray:
        result = np.zeros_like(removed)
        for panel in spans(len(self.factor), _PANEL):
            result[:, : panel.stop] += removed[:, panel] @ self.factor[panel, : panel.stop]
        return result

    def squares(self, features: FloatArray) -> NDArray[np.float64]:
        """a'A a for each row a."""
        return squared_norms(features) - squared_norms(self._removed(features))

    def coefficients(self, features: FloatArray) -> FloatArray:
        """D A a for each row a."""
        return self._times_factor(self._removed(features))

    def apply(self, features: FloatArray) -> tuple[FloatArray, NDArray[np.float64], FloatArray]:
        """For each row a, return A a, a'A a and D A a."""
        removed = self._removed(features)
        coefficients = self._times_factor(removed)
        squares = squared_norms(features) - squared_norms(removed)
        return features - coefficients @ self.rows, squares, coefficients

    @cached_property
    def root(self) -> FloatArray:
        """The M for which W = I - D'M D has W W' = A, as in Andrews's square-root filter (1968)."""
        factor = self.factor.astype(float)
        solved = np.linalg.solve(np.eye(len(factor)) + factor, factor)
        return (factor.T @ solved).astype(np.float32)

    def whiten(self, features: FloatArray) -> FloatArray:
        """a'W for each row a. Plain inner products of the results are the whitened ones."""
        return features - features @ self.rows.T @ self.root @ self.rows

    @cached_property
    def precision(self) -> FloatArray:
        """R'R, which is I - D A D'."""
        return self.factor.T @ self.factor

    def regained(self, omitted: FloatArray) -> FloatArray:
        """The C for which A becomes A + C'C without some combinations, in columns, of D's rows."""
        basis = np.linalg.qr((self.factor @ omitted).astype(float))[0]
        return basis.T.astype(np.float32) @ self.factor @ self.rows


def cosines(inner: FloatArray, row_squares: FloatArray, column_squares: FloatArray) -> FloatArray:
    """Divide inner products by the norms, given squared; a vector of no length scores zero."""
    return (inner * inverse_lengths(row_squares) * inverse_lengths(column_squares)).clip(-1, 1)


def log_squares(squares: FloatArray) -> FloatArray:
    """The logarithm of each square, which is finite for a vector of no length too."""
    return np.log(squares.clip(1e-9))


def inverse_lengths(squares: FloatArray) -> FloatArray:
    """One over the root of each square, and zero for a vector of no length."""
    return (squares > 1e-9) / np.sqrt(squares.clip(1e-9))


def refitted(
    inner: FloatArray,
    squares: FloatArray,
    places: NDArray[np.integer],
    coefficients: FloatArray,
    precision: FloatArray,
    shares: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Return ``inner`` and ``squares`` after the whitening loses s rows, and the centre images.

    Parameters
    ----------
    inner : ndarray of shape (k, n)
        Whitened inner products of k images, among them all that leave the centre, with n images.
    squares : ndarray of shape (n,)
        The n images' squared whitened norms.
    places : ndarray of shape (k,)
        The column that each row's image has.
    coefficients : ndarray of shape (n, s)
    precision : ndarray of shape (s, s)
        The omitted rows' part of `Whitening.coefficients` and of `Whitening.precision`.
    shares : ndarray of shape (k,)
        For an image that leaves the centre, one over the number that stay. Otherwise zero.
    """
    if len(precision):
        solved = coefficients @ np.linalg.inv(precision.astype(float))
        inner = inner + solved[places] @ coefficients.T
        squares = squares + np.vecdot(solved, coefficients)
    if shares.any():  # The centre moves away from these images, which adds a vector to all.
        shift = shares @ inner
        shift_square = shares @ shift[places]
        inner = inner + shift[places, None] + shift + shift_square
        squares = squares + 2 * shift + shift_square
    return inner, squares
