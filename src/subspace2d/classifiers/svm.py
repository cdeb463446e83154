"""Support vector machines: the linear one of the DB2DPCA paper, and one with an RBF kernel."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from subspace2d.classifiers.base import FeatureClassifier
from subspace2d.core import memory
from subspace2d.core.arrays import FloatArray, IntArray, spans, to_numpy
from subspace2d.core.parameters import check_number
from subspace2d.core.paths import FeaturePath
from subspace2d.solvers import smo

_MOST_GRAM_ROWS = 8192
"""Above this the Gram matrix would pass 512 MB, and LIBSVM computes the kernel as it goes."""


def _ranges(rows: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each feature's least value, and the factor that takes its range to 1."""
    low = rows.min(axis=0)
    extent = rows.max(axis=0) - low
    # A feature that varies by rounding error alone must not be blown up.
    return low, 1 / np.where(extent > 1e-12 * extent.max(), extent, np.inf)


def _require_classes(codes: IntArray) -> None:
    if codes.max() < 1:
        raise ValueError("A support vector machine needs two classes or more; got 1 class.")


class _Machine(FeatureClassifier):
    """LIBSVM's machines for each pair of classes, held as arrays so that they can be stored."""

    _stored: ClassVar = {
        "support": "_support",
        "sizes": "_sizes",
        "weights": "_weights",
        "intercepts": "_intercepts",
    }

    def _kernel(self, rows: FloatArray, queries: FloatArray) -> FloatArray:
        return rows @ queries.T

    def _keep(self, machine: SVC, rows: FloatArray) -> None:
        """Keep the arrays of a machine that was fitted on these rows."""
        sign = -1 if len(self.classes_) == 2 else 1  # scikit-learn flips the two-class case.
        self._support, self._sizes = rows[machine.support_], machine.n_support_
        self._weights, self._intercepts = sign * machine.dual_coef_, sign * machine.intercept_

    def _vote(self, queries: FloatArray) -> np.ndarray:
        """The label that wins most of the contests between pairs of classes."""
        n_classes, ends = len(self.classes_), np.cumsum(self._sizes)
        first, second = np.triu_indices(n_classes, 1)
        by_class = list(map(slice, ends - self._sizes, ends))
        winners = []
        for span in spans(len(queries), 2**22 // max(len(self._support), n_classes**2)):
            kernel = self._kernel(self._support, queries[span])
            # Entry (a, b) is class a's part in the decision against its b-th rival.
            parts = np.stack([self._weights[:, rows] @ kernel[rows] for rows in by_class])
            decisions = parts[first, second - 1] + parts[second, first] + self._intercepts[:, None]
            ballots = np.where(decisions > 0, first[:, None], second[:, None])
            winners += [np.bincount(ballot).argmax() for ballot in ballots.T]
        return self.classes_[winners]


class LinearSVM(_Machine):
    """LIBSVM with a linear kernel, one class against another, on features scaled to [0, 1].

    Parameters
    ----------
    C : float, default=1.0
        The cost of a violated margin.

    Attributes
    ----------
    classes_ : ndarray

    References
    ----------
    Chang and Lin (2011), ACM TIST 2, 27. Wang et al. (2022), Applied Sciences 12, 12913.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> s2d.LinearSVM().fit([[0, 0], [4, 4]], ["a", "b"]).predict([[1, 0]]).tolist()
    ['a']
    """

    trusted = True
    _stored: ClassVar = {"low": "_low", "scale": "_scale"}

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def check_parameters(self) -> None:
        check_number("C", self.C, 0, above=True)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from the features ``X``, (n, d) or (n, rows, columns), and their labels."""
        rows, codes = self._training_rows(X, y)
        _require_classes(codes)
        self._low, self._scale = _ranges(rows)
        rows = (rows - self._low) * self._scale
        if len(rows) <= _MOST_GRAM_ROWS:
            machine = SVC(C=self.C, kernel="precomputed").fit(rows @ rows.T, codes)
        else:
            machine = SVC(C=self.C, kernel="linear").fit(rows, codes)
        self._keep(machine, rows)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label of each row or matrix of ``X``."""
        return self._vote((self._query_rows(X) - self._low) * self._scale)

    def _predict_codes(self, path: FeaturePath, codes: IntArray) -> IntArray | None:
        if len(codes) > _MOST_GRAM_ROWS:
            return None
        _require_classes(codes)
        rows, queries = to_numpy(path.train), to_numpy(path.test)
        needed = 8 * len(rows) * (len(rows) + len(queries))
        memory.require(needed, "the SVM's Gram matrix", "use fewer images or fewer jobs")
        rows = rows.astype(float, copy=False)
        return smo.classify(rows, codes, queries, path.widths, self.C, _ranges(rows))


class RadialSVM(_Machine):
    """scikit-learn's ``SVC`` with the kernel ``exp(-gamma |x - z|^2)``, on unscaled features.

    Parameters
    ----------
    C : float, default=10.0
        The cost of a violated margin. scikit-learn's 1 underfits classes of a few images.
    gamma : float or "scale", default="scale"
        "scale" is one over the number of features times the variance of all their entries.
    """

    trusted = True
    _stored: ClassVar = {"origin": "_origin"}

    def __init__(self, C: float = 10.0, *, gamma: float | str = "scale") -> None:
        self.C = C
        self.gamma = gamma

    def check_parameters(self) -> None:
        check_number("C", self.C, 0, above=True)
        if self.gamma != "scale":
            check_number("gamma, if not 'scale',", self.gamma, 0, above=True)

    def _kernel(self, rows: FloatArray, queries: FloatArray) -> FloatArray:
        return rbf_kernel(rows, queries, self.gamma_)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from the features ``X``, (n, d) or (n, rows, columns), and their labels."""
        rows, codes = self._training_rows(X, y)
        _require_classes(codes)
        natural = 1 / float(rows.shape[1] * rows.var() or 1.0)
        self.gamma_ = natural if self.gamma == "scale" else float(self.gamma)
        self._origin = rows.mean(axis=0)  # Distances about a near origin lose no digits.
        rows = rows - self._origin
        if len(rows) <= _MOST_GRAM_ROWS:
            memory.require(16 * len(rows) ** 2, "the SVM's kernel matrix", "use fewer images")
            machine = SVC(C=self.C, kernel="precomputed").fit(self._kernel(rows, rows), codes)
        else:
            machine = SVC(C=self.C, gamma=self.gamma_).fit(rows, codes)
        self._keep(machine, rows)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label of each row or matrix of ``X``."""
        return self._vote(self._query_rows(X) - self._origin)
