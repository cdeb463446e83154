"""The random-subspace ensemble: RS-2DLDA and RS-2DPCA."""

from functools import cache
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from subspace2d.classifiers.base import StackClassifier
from subspace2d.classifiers.neighbors import require_neighbors
from subspace2d.classifiers.subspaces import Panel, Sizes, available, pooled
from subspace2d.classifiers.tuning import Trials
from subspace2d.core.arrays import FloatArray, IntArray, to_numpy
from subspace2d.core.dimensions import per_mode, require_at_most
from subspace2d.core.moments import SIDES
from subspace2d.core.parameters import check_choice, check_number
from subspace2d.methods.catalogue import METHODS
from subspace2d.methods.projection import Projection2D
from subspace2d.methods.validation import check_images, check_labels
from subspace2d.solvers import voting
from subspace2d.solvers.neighbors import METRICS

_MOST_MEMBERS = 10_000
_MOST_SCORED = 2500
"""So many images tell the members apart, and keep the time of a fit in step with n."""


class RandomSubspace2D(StackClassifier):
    """A weighted vote of k-NN classifiers, each on a few eigenvectors drawn at random.

    Each member is scored by the adjusted Rand index (ARI) of its leave-one-out predictions of
    the training images: of more than 2,500, a random sample of that many, each still against all
    the others. ``pool=None`` with a fixed ``exponent`` is Bingham's algorithm.

    Parameters
    ----------
    method : str or estimator, default="r2dlda"
        A nested method, with an ordered basis, in the right, left, bilateral or direct scheme.
    n_estimators : int, default=50
        The number of members, T: at most 10,000.
    n_components : int, pair, "auto" or None, default=None
        How many eigenvectors a member draws on each side, d. None is 5, or all there are if
        fewer. "auto" is the number at which the members' errors have the greatest entropy.
    n_neighbors : int, default=1
    metric : "cosine", "euclidean" or "columns", default="cosine"
        "columns" sums the Euclidean distances of the projections on each eigenvector.
    pool : int, "auto" or None, default="auto"
        Members draw from this many leading eigenvectors; None is all. Most eigenvectors of a
        large image are noise, so "auto" tries pools from 1.5 d upwards.
    exponent : float or "auto", default="auto"
        The b of the weights; 0 is the plain majority. "auto" tries 0, 1, 2, 5, 10 and 20.
    weighting : "power" or "logistic", default="power"
        Weights are ``max(ARI, 0)^b``, or ``1 / (1 + exp(-b z))`` of the standardised ARI z.
    image_shape : (h, w), optional
        Shape of the images when they come as flat rows.
    random_state : int, RandomState or None
    n_jobs : int, optional
        Threads; -1 for all cores. The result does not depend on it.

    Attributes
    ----------
    method_ : estimator
        The fitted method, with all its eigenvectors.
    subspaces_ : dict of ndarray of shape (n_estimators, d)
        For "left" and "right", the columns of that side's basis that each member drew.
    ari_, weights_ : ndarray of shape (n_estimators,)
        The weights are scaled to sum to 1.
    entropy_ : float
        The diversity of the members' leave-one-out errors, from 0 to 1.
    n_components_, pool_ : int, or (left, right) if both sides are used
    exponent_ : float
    classes_ : ndarray

    Notes
    -----
    The automatic settings are judged on five folds of the training images, each with a basis
    fitted without it.

    References
    ----------
    Bingham (2017), arXiv:1711.00575.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> data = s2d.load_dataset()
    >>> model = s2d.RandomSubspace2D("2dpca", n_components=3, random_state=0)
    >>> model.fit(data.images[:200], data.labels[:200]).subspaces_["right"].shape
    (50, 3)
    """

    trusted = True
    _stored: ClassVar = {"gallery": "_gallery", "codes": "_codes"}

    def __init__(
        self,
        method: str | Projection2D = "r2dlda",
        *,
        n_estimators: int = 50,
        n_components: int | tuple[int, int] | str | None = None,
        n_neighbors: int = 1,
        metric: str = "cosine",
        pool: int | str | None = "auto",
        exponent: float | str = "auto",
        weighting: str = "power",
        image_shape: tuple[int, int] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.n_estimators = n_estimators
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.pool = pool
        self.exponent = exponent
        self.weighting = weighting
        self.image_shape = image_shape
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_parameters(self) -> None:
        check_number("n_estimators", self.n_estimators, 1, _MOST_MEMBERS, whole=True)
        check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        check_choice("metric", self.metric, METRICS)
        check_choice("weighting", self.weighting, voting.WEIGHTINGS)
        if self.pool not in ("auto", None):
            check_number("pool, if not 'auto' or None,", self.pool, 1, whole=True)
        if self.exponent != "auto":
            check_number("exponent, if not 'auto',", self.exponent, 0)
        if self.n_components not in ("auto", None):
            for dimension in per_mode(self.n_components):
                check_number("n_components of an ensemble", dimension, 1, whole=True)

    def _method(self) -> Projection2D:
        """The unfitted method, set to find every eigenvector."""
        method = METHODS.make(self.method) if isinstance(self.method, str) else clone(self.method)
        if not (
            isinstance(method, Projection2D) and method.is_nested and method.input_kind != "color"
        ):
            raise ValueError(
                f"An ensemble needs a method that gives an ordered basis of grey images, in the "
                f"right, left, bilateral or direct scheme; {self.method!r} does not."
            )
        cleared = method.get_params(deep=False).keys() & {"n_components", "image_shape"}
        return method.set_params(**dict.fromkeys(cleared))

    def check_class_sizes(self, sizes: IntArray) -> None:
        self._method().check_class_sizes(sizes)

    def max_components(self, shape: tuple[int, ...]) -> int:
        return self._method().max_components(shape)

    def _panel(self, keys: dict[str, FloatArray]) -> Panel:
        return Panel(keys, self.metric, self.n_neighbors, self.n_jobs)

    def _fixed_size(self, limit: Sizes) -> Sizes:
        """How many eigenvectors a member draws, unless ``n_components`` is "auto"."""
        if self.n_components is None:
            return {side: min(5, most) for side, most in limit.items()}
        wanted = dict(zip(SIDES, per_mode(self.n_components), strict=True))
        for side, most in limit.items():
            require_at_most(wanted[side], most, "the number of eigenvectors to draw from")
        return {side: int(wanted[side] or most) for side, most in limit.items()}

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the basis, draw the members, and weigh them.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h * w)
        y : array-like of shape (n,)
        """
        self.check_parameters()
        images = to_numpy(check_images(self, X, reset=True))
        classes, codes = check_labels(self, y, len(images))
        require_neighbors(self.n_neighbors, len(images))
        model = self._method().fit(images, codes)
        limit = available(model)
        seed = check_random_state(self.random_state).randint(2**31)
        left, right, folds, sampling = np.random.default_rng(seed).spawn(4)
        rngs = {"left": left, "right": right}
        panel = self._panel({s: rngs[s].random((self.n_estimators, n)) for s, n in limit.items()})
        trials = cache(lambda: Trials(self._method(), panel, images, codes, folds))

        if not isinstance(self.pool, str | None):
            limit = {side: min(most, int(self.pool)) for side, most in limit.items()}
        size = trials().size(limit) if self.n_components == "auto" else self._fixed_size(limit)
        pool = trials().pool(size, limit) if self.pool == "auto" else limit
        if self.exponent == "auto":
            self.exponent_ = trials().exponent(size, pool, self.weighting)
        else:
            self.exponent_ = float(self.exponent)
        self.method_, self.classes_ = model, classes
        self.n_components_, self.pool_ = _published(size), _published(pool)
        self.subspaces_ = panel.draw(size, pool)
        self._gallery, self._codes = pooled(model, images, max(pool.values())), codes
        scored = np.sort(sampling.permutation(len(codes))[:_MOST_SCORED])
        votes = panel.votes(self.subspaces_, self._gallery, codes, scored)
        self.ari_ = voting.adjusted_rand(votes, codes[scored])
        self.entropy_ = voting.entropy(votes != codes[scored])
        self.weights_ = voting.weights(self.ari_, self.exponent_, self.weighting)
        return self

    def _votes(self, X: ArrayLike) -> IntArray:
        check_is_fitted(self, "weights_")
        images = to_numpy(check_images(self, X, reset=False))
        queries = pooled(self.method_, images, int(np.max(self.pool_)))
        return self._panel({}).votes(self.subspaces_, self._gallery, self._codes, queries)

    def predict_members(self, X: ArrayLike) -> np.ndarray:
        """The label that each member gives each image, of shape (n_estimators, n)."""
        votes = self._votes(X)
        return self.classes_[votes]

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Each class's share of the weighted vote, of shape (n, classes)."""
        return np.minimum(voting.shares(self._votes(X), self.weights_, len(self.classes_)), 1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label with the greatest share of the vote."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def entropy(self, X: ArrayLike, y: ArrayLike) -> float:
        """The diversity of the members' errors on labelled images, from 0 to 1."""
        votes = self.predict_members(X)
        classes, codes = check_labels(self, y, votes.shape[1])
        return voting.entropy(votes != classes[codes])


def _published(sizes: Sizes) -> int | tuple[int, int]:
    """The number of the one side, or those of the left and the right."""
    return (sizes["left"], sizes["right"]) if len(sizes) == 2 else next(iter(sizes.values()))
