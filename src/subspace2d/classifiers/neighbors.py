"""The nearest-neighbour classifier."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from subspace2d.classifiers.base import FeatureClassifier
from subspace2d.core.arrays import Array, FloatArray, IntArray, asarray_like, flatten, namespace
from subspace2d.core.parameters import check_choice, check_number
from subspace2d.core.paths import FeaturePath
from subspace2d.solvers.neighbors import METRICS, majority, nearest, typical_row


def require_neighbors(n_neighbors: int, n_rows: int) -> None:
    """Refuse more neighbours than there are training images."""
    if n_neighbors > n_rows:
        raise ValueError(
            f"n_neighbors={n_neighbors} is more than the training images (n_samples={n_rows})."
        )


class NearestNeighbor(FeatureClassifier):
    """Classification by the nearest training images, found exactly and in blocks.

    Parameters
    ----------
    n_neighbors : int, default=1
        How many neighbours vote. A tie goes to the first of the sorted classes.
    metric : "euclidean", "cosine" or "columns", default="euclidean"
        "columns" is the sum of the Euclidean distances between the columns of two feature
        matrices (Yang et al. 2004). It takes the matrices, (n, rows, columns), or flat features
        with ``column_length``.
    column_length : int, optional
        The length of a column in flat features: the image height, for 2DPCA.

    Attributes
    ----------
    classes_ : ndarray

    Examples
    --------
    >>> import subspace2d as s2d
    >>> s2d.NearestNeighbor().fit([[0, 0], [4, 4]], ["a", "b"]).predict([[1, 0]]).tolist()
    ['a']
    """

    trusted = True
    _stored: ClassVar = {"origin": "_origin", "rows": "_rows", "codes": "_codes"}

    def __init__(
        self, n_neighbors: int = 1, *, metric: str = "euclidean", column_length: int | None = None
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.column_length = column_length

    def check_parameters(self) -> None:
        check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        check_choice("metric", self.metric, METRICS)
        if self.column_length is not None:
            check_number("column_length", self.column_length, 1, whole=True)

    def _by_column(self, rows: FloatArray) -> FloatArray:
        """Flat features, reordered so that each column of their matrices lies together."""
        return flatten(rows.reshape(-1, *self.image_shape_).mT)

    def _cuts(self, width: int) -> range:
        """Where each column ends, if the metric needs that."""
        if self.metric != "columns":
            return range(0)
        length = self.image_shape_[0] if self.image_shape_[0] > 1 else self.column_length
        if length is None or width % length:
            raise ValueError(
                f"The metric 'columns' needs feature matrices, or a column_length that divides "
                f"the {width} features; got {length}."
            )
        return range(length, width + 1, length)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the training features ``X``, (n, d) or (n, rows, columns), and their labels."""
        rows, codes = self._training_rows(X, y)
        require_neighbors(self.n_neighbors, len(rows))
        self._cuts(rows.shape[1])
        rows = self._by_column(rows)
        # Distances come from inner products, which lose no digits about a central origin.
        # About this one whole numbers stay whole, so that of equal distances the first wins.
        self._origin = np.zeros(rows.shape[1]) if self.metric == "cosine" else typical_row(rows)
        self._rows, self._codes = rows - self._origin, codes
        return self

    def _votes(self, X: ArrayLike) -> IntArray:
        """The class numbers of each query's neighbours."""
        queries = self._by_column(self._query_rows(X)) - self._origin
        width = queries.shape[1]
        cuts = self._cuts(width)
        indices = nearest(self._rows, queries, [width], self.metric, self.n_neighbors, cuts)
        return self._codes[indices[0]]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label of each row or matrix of ``X``."""
        winners = majority(self._votes(X))
        return self.classes_[winners]

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Each class's share of the neighbours, of shape (n, classes)."""
        votes = self._votes(X)
        shares = np.zeros((len(votes), len(self.classes_)))
        np.add.at(shares, (np.arange(len(votes))[:, None], votes), 1)
        return shares / votes.shape[1]

    def _predict_codes(self, path: FeaturePath, codes: IntArray) -> IntArray | None:
        require_neighbors(self.n_neighbors, len(codes))
        rows, queries, widths, _, columns = path

        def vote(a: Array, b: Array, widths: Sequence[int], cuts: Sequence[int]) -> IntArray:
            return majority(codes[nearest(a, b, widths, self.metric, self.n_neighbors, cuts)])

        if self.metric != "columns":
            return vote(rows, queries, widths, ())
        if columns is None:
            return None
        ends = _run_ends(columns)
        if len(ends) == len(np.unique(columns)) and set(widths) <= set(ends):
            return vote(rows, queries, widths, ends)
        winners = []
        for width in widths:  # The columns grow with the width, so each is gathered anew.
            order = np.argsort(columns[:width], kind="stable")
            a, b = (namespace(x).take(x, asarray_like(x, order), axis=1) for x in (rows, queries))
            winners.append(vote(a, b, [width], _run_ends(columns[order]))[0])
        return np.array(winners)


def _run_ends(numbers: IntArray) -> list[int]:
    """Where each run of equal numbers ends."""
    return (np.flatnonzero(np.diff(numbers, append=-1)) + 1).tolist()
