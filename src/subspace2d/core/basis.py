"""What a solver finds for one mode."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

from subspace2d.core.arrays import Array, namespace
from subspace2d.core.eigen import identity

_DEPENDENT = 1e-5
"""Unit vectors with a singular value below this share of the largest count as dependent. To
divide by it would rebuild images from the rounding errors of their features."""


@dataclass(frozen=True, eq=False)
class Basis:
    """What `Projection2D.solve` returns. The features of an image X are ``(X - mean) @ vectors``.

    Parameters
    ----------
    vectors : ndarray of shape (w, n_components)
        The basis vectors as columns, the most important first.
    mean : ndarray of shape (h, w), optional
        What is subtracted from each image. By default the mean of the training images.
    values : ndarray, optional
        The eigenvalue of each vector, and after them those of any that were not kept. A nested
        method that gives all its eigenvalues has shares, as ``n_components=0.9``, refer to them.
    inverse : ndarray of shape (n_components, w), optional
        Takes features back to centred images. By default the pseudo-inverse of ``vectors``.
    history : sequence of float, optional
        The objective after each step of an iterative solver.
    converged : bool, default=True
        False makes ``fit`` give a ``ConvergenceWarning``.
    """

    vectors: Array
    _: KW_ONLY
    mean: Array | None = None
    values: Array | None = None
    inverse: Array | None = None
    history: tuple[float, ...] = ()
    converged: bool = True

    @cached_property
    def synthesis(self) -> Array:
        """The matrix that takes features back to centred images."""
        if self.inverse is not None:
            return self.inverse
        gram = self.vectors.mT @ self.vectors
        if _close(gram, identity(gram)):
            return self.vectors.mT
        xp = namespace(gram)
        lengths = xp.linalg.vector_norm(self.vectors, axis=0)
        lengths = xp.where(lengths > 0, lengths, 1.0)
        return xp.linalg.pinv(self.vectors / lengths, rtol=_DEPENDENT) / lengths[:, None]

    def truncate(self, count: int) -> "Basis":
        """The basis of the leading ``count`` vectors."""
        if count >= self.vectors.shape[1]:
            return self
        inverse = self.inverse
        # The pseudo-inverse of fewer vectors is not a part of the pseudo-inverse of more.
        if inverse is not None:
            is_square = inverse.shape[0] == inverse.shape[1]  # Then a product can tell.
            undoes = is_square and _close(inverse @ self.vectors, identity(inverse))
            is_default = undoes or _close(inverse, namespace(inverse).linalg.pinv(self.vectors))
            inverse = None if is_default else inverse[:count, :]
        return replace(self, vectors=self.vectors[:, :count], inverse=inverse)


def _close(a: Array, b: Array) -> bool:
    xp = namespace(a)
    return float(xp.max(xp.abs(a - b))) <= 1e-8 * float(xp.max(xp.abs(b)))


def mean_of(basis: Basis) -> Array:
    """The mean of a basis that a fit has checked, and so has given one."""
    if basis.mean is None:
        raise ValueError("The basis has no mean.")
    return basis.mean


def values_of(basis: Basis) -> Array:
    """The eigenvalues of a basis whose solver gives them."""
    if basis.values is None:
        raise ValueError("The basis has no eigenvalues.")
    return basis.values
