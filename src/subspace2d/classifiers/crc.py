"""Collaborative representation-based classification."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from subspace2d.classifiers.base import FeatureClassifier
from subspace2d.core import memory
from subspace2d.core.arrays import Array, to_numpy
from subspace2d.core.parameters import check_choice, check_number
from subspace2d.solvers import collaborative
from subspace2d.solvers.neighbors import inverse_lengths


class CRC(FeatureClassifier):
    """Collaborative representation-based classification.

    With the training features as the rows of A, a query x has the code
    ``p = (A A' + regularization I)^-1 A x``, and goes to the class c with the least
    ``|x - A_c' p_c| / |p_c|``.

    Parameters
    ----------
    regularization : float or "auto", default="auto"
        The ridge; "auto" is 0.001 n / 700 for n training images. A ridge too small to survive
        rounding is raised to 1e-15 of the sum of the squared features, or 1e-7 for float32.
    normalize : bool, default=False
        Scale each feature vector to unit length, as Zhang et al. do and Wang et al. do not.

    Attributes
    ----------
    classes_ : ndarray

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

    def __init__(self, regularization: float | str = "auto", *, normalize: bool = False) -> None:
        self.regularization = regularization
        self.normalize = normalize

    def check_parameters(self) -> None:
        if self.regularization != "auto":
            check_number("regularization, if not 'auto',", self.regularization, 0, above=True)
        check_choice("normalize", self.normalize, (True, False))

    def _ridge(self, n_rows: int) -> float:
        return 0.001 * n_rows / 700 if self.regularization == "auto" else float(self.regularization)

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return rows * inverse_lengths(np.vecdot(rows, rows))[:, None] if self.normalize else rows

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from the features ``X``, (n, d) or (n, rows, columns), and their labels."""
        rows, codes = self._training_rows(X, y)
        memory.require(5 * rows.nbytes, "fitting CRC", "use fewer features or images")
        self._rows, self._codes = np.array(self._scaled(rows), order="C"), codes
        ridge = self._ridge(len(rows))
        if to_numpy(X).dtype == np.float32:
            # Rounding gave these features directions that they lack, which a tiny ridge would use.
            ridge = max(ridge, float(np.finfo(np.float32).eps) * np.vdot(self._rows, self._rows))
        self._coder = collaborative.coder(self._rows, ridge)
        return self

    def _squared_costs(self, X: ArrayLike) -> np.ndarray:
        queries = self._scaled(self._query_rows(X))
        gallery, widths = collaborative.Gallery(self._rows, self._codes), [queries.shape[1]]

        def costs(block: np.ndarray) -> np.ndarray:
            codes = collaborative.known_codes([self._coder @ block.T])
            return gallery.costs(block, widths, codes)[0]

        return np.concatenate([costs(queries[span]) for span in gallery.query_blocks(len(queries))])

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Minus each class's cost, (n, classes); for two classes, the second's lead, (n,)."""
        scores = -np.sqrt(self._squared_costs(X))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label of each row or matrix of ``X``."""
        winners = self._squared_costs(X).argmin(axis=1)
        return self.classes_[winners]

    def _predict_codes(
        self,
        rows: Array,
        codes: np.ndarray,
        queries: Array,
        widths: Sequence[int],
        columns: np.ndarray | None,
    ) -> np.ndarray | None:
        if self.normalize:
            return None  # The lengths change with every added feature.
        return collaborative.classify(rows, codes, queries, widths, self._ridge(len(codes)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # The rule gives x and -x the same class, so it cannot separate blobs in a plane.
        tags.classifier_tags.poor_score = True
        return tags
