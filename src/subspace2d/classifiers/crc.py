"""Collaborative representation-based classification."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from subspace2d.classifiers.base import CostClassifier
from subspace2d.core import memory
from subspace2d.core.arrays import FloatArray, IntArray, to_numpy
from subspace2d.core.parameters import check_flags, check_number
from subspace2d.core.paths import FeaturePath
from subspace2d.solvers import class_costs, collaborative
from subspace2d.solvers.neighbors import unit_rows


class CRC(CostClassifier):
    """Collaborative representation-based classification.

    With the training features as the rows of A, a query x has the code
    ``p = (A A' + regularization I)^-1 A x``, and goes to the class c with the least
    ``|x - A_c' p_c| / |p_c|``. Of equal classes it goes to the first.

    Parameters
    ----------
    regularization : float, "auto" or "published", default="auto"
        The ridge. "published" is 0.001 n / 700 for n training images. "auto" takes it from the
        cosines between the training features; without ``normalize`` it is the published one.
        A ridge too small to survive rounding is raised to 1e-15 of the sum of the squared
        features, or 1e-7 for float32.
    normalize : bool, default=True
        Scale each feature vector to unit length, as Zhang et al. do. False gives the classifier
        of Wang et al., whose answers depend on the scale of the pixels.

    Attributes
    ----------
    classes_ : ndarray
    regularization_ : float
        The ridge, before any raise for rounding.

    References
    ----------
    Zhang, Yang and Feng (2011), ICCV, 471-478. Wang et al. (2022), Applied Sciences 12, 12913.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> s2d.CRC().fit([[1, 0], [0, 1]], ["a", "b"]).predict([[3, 1]]).tolist()
    ['a']
    """

    trusted = True
    _stored: ClassVar = {"rows": "_rows", "codes": "_codes", "coder": "_coder"}

    def __init__(self, regularization: float | str = "auto", *, normalize: bool = True) -> None:
        self.regularization = regularization
        self.normalize = normalize

    def check_parameters(self) -> None:
        if self.regularization not in ("auto", "published"):
            name = "regularization, if not 'auto' or 'published',"
            check_number(name, self.regularization, 0, above=True)
        check_flags(normalize=self.normalize)

    def _ridge(self, n_rows: int) -> float | None:
        """The ridge, or None if it is to be chosen from the features."""
        if not isinstance(self.regularization, str):
            return float(self.regularization)
        return None if self.normalize and self.regularization == "auto" else 0.001 * n_rows / 700

    def _scaled(self, rows: FloatArray) -> FloatArray:
        return unit_rows(rows) if self.normalize else rows

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from the features ``X``, (n, d) or (n, rows, columns), and their labels."""
        rows, codes = self._training_rows(X, y)
        memory.require(5 * rows.nbytes, "fitting CRC", "use fewer features or images")
        self._rows, self._codes = np.array(self._scaled(rows), order="C"), codes
        gram, ridge = collaborative.smaller_gram(self._rows), self._ridge(len(rows))
        if ridge is None:
            ridge = collaborative.choose_ridge(class_costs.Gallery(self._rows, codes), gram)
        self.regularization_ = ridge
        if to_numpy(X).dtype == np.float32:
            # Rounding gave these features directions that they lack, which a tiny ridge would use.
            ridge = max(ridge, float(np.finfo(np.float32).eps) * np.vdot(self._rows, self._rows))
        self._coder = collaborative.coder(self._rows, gram, ridge)
        return self

    def _squared_costs(self, queries: FloatArray) -> FloatArray:
        queries = self._scaled(queries)
        gallery, costs = class_costs.Gallery(self._rows, self._codes), []
        for span in gallery.query_blocks(len(queries)):
            codes = class_costs.known_codes(self._coder @ queries[span].T)
            costs.append(gallery.costs(queries[span], [queries.shape[1]], codes)[0].T)
        # A class that explains nothing keeps a finite score, so that two can be subtracted.
        return np.minimum(np.concatenate(costs), 1e300)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label of each row or matrix of ``X``."""
        winners = class_costs.cheapest(self._squared_costs(self._query_rows(X)).T)
        return self.classes_[winners]

    def _predict_codes(self, path: FeaturePath, codes: IntArray) -> IntArray:
        ridge = self._ridge(len(codes))
        return collaborative.classify(
            path.train, codes, path.test, path.widths, ridge, normalize=self.normalize
        )
