"""What the classifiers of features share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from subspace2d.core.arrays import Array, FloatArray, IntArray, Stack, flatten, to_numpy
from subspace2d.core.paths import FeaturePath, is_trusted
from subspace2d.core.stacks import materialise
from subspace2d.core.state import Stateful
from subspace2d.methods.validation import check_images, check_labels


class StackClassifier(ClassifierMixin, Stateful, BaseEstimator):
    """A classifier that takes flat rows (n, d) or a stack of matrices (n, h, w)."""

    image_shape_: tuple[int, int]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class FeatureClassifier(StackClassifier):
    """A classifier that ``compare`` can run at every number of features in one go."""

    def check_parameters(self) -> None:
        """Raise ValueError for a parameter that is out of its range."""
        raise NotImplementedError

    def _training_rows(self, X: ArrayLike, y: ArrayLike) -> tuple[FloatArray, IntArray]:
        """The features as flat rows, and their classes' numbers. This sets ``classes_``."""
        self.check_parameters()
        rows = self._as_rows(check_images(self, X, reset=True))
        self.classes_, codes = check_labels(self, y, len(rows))
        return rows, codes

    def _query_rows(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        return self._as_rows(check_images(self, X, reset=False))

    @staticmethod
    def _as_rows(stack: Stack) -> FloatArray:
        return flatten(to_numpy(materialise(stack, "the features", 3)))

    def predict_path(
        self,
        X_train: Array,
        y_train: np.ndarray,
        X_test: Array,
        widths: Sequence[int],
        *,
        columns: IntArray | None = None,
    ) -> np.ndarray | None:
        """Predict from each of several numbers of leading features, for little more than one.

        Parameters
        ----------
        X_train, X_test : ndarray of shape (n, d) and (m, d)
            Finite float64 features.
        y_train : ndarray of shape (n,)
        widths : sequence of int
            Rising numbers of features.
        columns : ndarray of shape (d,), optional
            A number for the column of the feature matrices that each feature is in.

        Returns
        -------
        ndarray of shape (len(widths), m), or None
            What fits on the first so many features predict. None if these settings, or a
            subclass's own ``fit`` or ``predict``, need a fit for each.
        """
        if not is_trusted(self, "fit", "predict"):
            return None
        self.check_parameters()
        classes, codes = np.unique(y_train, return_inverse=True)
        path = FeaturePath(X_train, X_test, widths, columns=columns)
        winners = self._predict_codes(path, codes)
        return None if winners is None else classes[winners]

    def _predict_codes(self, path: FeaturePath, codes: IntArray) -> IntArray | None:
        """`predict_path`, for classes that are numbered from 0."""
        return None


class CostClassifier(FeatureClassifier):
    """A classifier that gives a query to the class whose training rows rebuild it at least cost."""

    def _squared_costs(self, queries: FloatArray) -> FloatArray:
        """Each class's squared cost, (queries, classes)."""
        raise NotImplementedError

    def decision_function(self, X: ArrayLike) -> FloatArray:
        """Minus each class's cost, (n, classes); for two classes, the second's lead, (n,)."""
        scores = -np.sqrt(self._squared_costs(self._query_rows(X)))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label of each row or matrix of ``X``."""
        winners = self._squared_costs(self._query_rows(X)).argmin(axis=1)
        return self.classes_[winners]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # The rule gives x and -x the same class, so it cannot separate blobs in a plane.
        tags.classifier_tags.poor_score = True
        return tags
