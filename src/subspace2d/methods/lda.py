"""2DLDA in all six schemes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from subspace2d.core.arrays import FloatArray, Stack, asarray_like, namespace, to_numpy
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension, Dimensions
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.moments import SIDES, Moments
from subspace2d.core.parameters import check_auto_or_number
from subspace2d.core.schemes import Bases, alternating, dimensions_of
from subspace2d.methods.closed_form import ClosedForm
from subspace2d.solvers.criteria import inseparable, separation


def require_separable(name: str, sizes: np.ndarray) -> None:
    """Refuse class sizes on which discriminant analysis has no meaning."""
    if reason := inseparable(sizes):
        raise ValueError(f"{name} cannot be fitted: {reason}. 2DPCA ('2dpca') needs no labels.")


@dataclass(repr=False, eq=False, kw_only=True)
class LDA2D(ClosedForm):
    """Two-dimensional linear discriminant analysis.

    Each basis holds the leading solutions of ``Sb u = value Sw u``, where Sb and Sw are the
    between-class and within-class scatter of that side, scaled to unit length.

    Parameters
    ----------
    n_components : int, pair, float or None, default=None
        As for `PCA2D`; a share refers to the sum of the eigenvalues.
    scheme : str, default="right"
        "right", "left", "bilateral", "direct", "sequential", or "alternating" (Ye's form).
    regularization : float or "auto", default=1e-6
        This times the mean diagonal of Sw is added to its diagonal. "auto" is the size of Sw over
        the number of independent rows that it sums. The sequential and alternating schemes, whose
        rows are few, overfit without it, so ``rc2dlda`` and ``ye-2dlda`` have it.
    fusion : "average", "least-squares" or float, default="average"
        As for `PCA2D`. Each side rebuilds through the pseudo-inverse of its basis.
    smoothness : float, default=0
        Weight of a penalty on rough basis vectors, added to Sw.
    max_iter : int, default=1
        Passes of the alternating scheme, which need not settle and so makes exactly this many.
    image_shape : (h, w), optional
    n_jobs : int, optional
        As for `PCA2D`.

    Attributes
    ----------
    mean_, right_basis_, left_basis_, n_components_, objective_history_, n_iter_, image_shape_
        As for `PCA2D`, but the bases are not orthogonal.
    eigenvalues_ : dict of ndarray
        For "left" and "right", the ratio of between- to within-class scatter of each component.
    explained_variance_ratio_ : dict of ndarray
        Each eigenvalue's share of the sum of all of that side.
    classes_ : ndarray

    References
    ----------
    Ye, Janardan and Li (2004), NIPS 17. Bingham (2017), arXiv:1711.00575.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> data = s2d.load_dataset()
    >>> s2d.LDA2D((4, 3), scheme="bilateral").fit_transform(data.images, data.labels).shape
    (1797, 12)
    """

    supervised = True

    regularization: float | str = 1e-6
    max_iter: int = 1

    def check_parameters(self) -> None:
        super().check_parameters()
        check_auto_or_number("regularization", self.regularization, 0)

    def check_class_sizes(self, sizes: np.ndarray) -> None:
        require_separable("2DLDA", sizes)

    def _is_solvable(self, measured: Moments) -> bool:
        # Each class adds at most as many directions to a side as the other side has lines.
        lines, rivals = self.image_shape_[::-1], len(measured.counts) - 1
        dimensions = self._dimensions(self.n_components)
        return inseparable(measured.counts) is None and all(
            (dimension or 0) <= rivals * lines[mode] for mode, dimension in dimensions.items()
        )

    def _criterion(self, measured: Moments, side: str, dimension: Dimension) -> Basis:
        self.check_class_sizes(measured.counts)
        ridge = self.regularization
        return separation(measured, side, dimension, ridge=ridge, smoothness=self.smoothness)

    def _alternate(
        self, images: Stack, dimensions: Dimensions, codes: np.ndarray | None, cache: FitCache
    ) -> Bases:
        measured = cache.get(Moments, lambda: self._measure(images, codes, SIDES))
        sizes = dimensions_of(self._solve_moments(measured, dimensions))
        # Ye starts from the first columns; those of a constant border would show nothing.
        total = measured.within["right"] + measured.between("right")
        spread = to_numpy(namespace(total).linalg.diagonal(total))
        first = np.argsort(spread <= 1e-12 * spread.max(), kind="stable")[: sizes[1]]
        start = {1: Basis(asarray_like(total, np.eye(len(spread))[:, first]))}
        wanted = {
            mode: None if given is None else sizes[mode] for mode, given in dimensions.items()
        }
        solver, mean = partial(self.solve, y=codes), measured.mean
        return alternating(solver, images, mean, start, wanted, self.max_iter, None)

    @property
    def eigenvalues_(self) -> dict[str, FloatArray]:
        """For each side, the ratio of between- to within-class scatter of each component."""
        return self._kept_values()
