"""Classifiers that give a query to the class whose training rows rebuild it best: SRC and LRC."""

from collections.abc import Sequence
from typing import ClassVar, Self

from numpy.typing import ArrayLike

from subspace2d.classifiers.base import CostClassifier
from subspace2d.core.arrays import FloatArray, IntArray, to_numpy
from subspace2d.core.parameters import check_auto_or_number, check_number
from subspace2d.core.paths import FeaturePath
from subspace2d.solvers import class_spans, lasso


class _ByResidual(CostClassifier):
    """A class's cost is the residual that it leaves. A subclass defines ``_residuals``."""

    trusted = True
    _stored: ClassVar = {"rows": "_rows", "codes": "_codes"}

    def _residuals(
        self, rows: FloatArray, codes: IntArray, queries: FloatArray, widths: Sequence[int]
    ) -> FloatArray:
        """Squared residuals (widths, queries, classes)."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the features ``X``, (n, d) or (n, rows, columns), and their labels."""
        rows, self._codes = self._training_rows(X, y)
        self._rows = rows.copy()
        return self

    def _squared_costs(self, queries: FloatArray) -> FloatArray:
        return self._residuals(self._rows, self._codes, queries, [queries.shape[1]])[0]

    def _predict_codes(self, path: FeaturePath, codes: IntArray) -> IntArray:
        rows, queries = to_numpy(path.train), to_numpy(path.test)
        return self._residuals(rows, codes, queries, path.widths).argmin(axis=2)


class SRC(_ByResidual):
    """Sparse representation-based classification.

    The training features, as the rows of A, and a query x are scaled to unit length. The code p
    minimises ``|x - A'p|^2 / 2 + regularization |p|_1``, and x goes to the class c with the least
    ``|x - A_c' p_c|``.

    Parameters
    ----------
    regularization : float or "auto", default="auto"
        From 1e-8 to 0.99. At 1 every code would be zero. "auto" is a tenth of the median cosine
        distance from a training row to its nearest, so it is small where all rows are alike.
    """

    def __init__(self, regularization: float | str = "auto") -> None:
        self.regularization = regularization

    def check_parameters(self) -> None:
        check_auto_or_number("regularization", self.regularization, 1e-8, 0.99)

    def _residuals(
        self, rows: FloatArray, codes: IntArray, queries: FloatArray, widths: Sequence[int]
    ) -> FloatArray:
        return lasso.squared_residuals(rows, codes, queries, widths, self.regularization)


class LRC(_ByResidual):
    """Linear regression classification: the class whose training features span the nearest space.

    It needs more features than a class has images, as otherwise every class spans them all.

    Parameters
    ----------
    regularization : float, default=1e-10
        The ridge of each regression, as a share of the training features' mean squared length.
        The default only settles ties, for the class that needs the smallest coefficients.
    """

    def __init__(self, regularization: float = 1e-10) -> None:
        self.regularization = regularization

    def check_parameters(self) -> None:
        check_number("regularization", self.regularization, 1e-12)

    def _residuals(
        self, rows: FloatArray, codes: IntArray, queries: FloatArray, widths: Sequence[int]
    ) -> FloatArray:
        return class_spans.squared_residuals(rows, codes, queries, widths, self.regularization)
