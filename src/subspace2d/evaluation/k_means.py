"""The measure of `compare_clustering`: the class that each test image's cluster is matched to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from threadpoolctl import ThreadpoolController

from subspace2d.core.arrays import Array, IntArray, to_numpy
from subspace2d.core.threads import stop_if_cancelled
from subspace2d.datasets.dataset import Dataset
from subspace2d.evaluation import estimators
from subspace2d.evaluation.classification import Classification
from subspace2d.evaluation.clustering import K_MEANS, MOST_SEEDS, Clustering, seed_of_run
from subspace2d.evaluation.compare import warn_of_edges
from subspace2d.evaluation.comparison import Comparison
from subspace2d.evaluation.corruption import Corrupt
from subspace2d.evaluation.estimators import Grid, Listing, Method, Setting
from subspace2d.evaluation.grids import DimensionsArgument
from subspace2d.evaluation.inputs import Seed, as_dataset
from subspace2d.evaluation.outcome import Outcome
from subspace2d.evaluation.plan import Plan
from subspace2d.evaluation.planning import make_plan
from subspace2d.evaluation.rows import Key
from subspace2d.evaluation.run import Checkpoint, Progress, run
from subspace2d.evaluation.sweep import Fold, Sweep, sweep
from subspace2d.evaluation.workers import Scheduler

CLUSTERER = {K_MEANS: KMeans()}
"""What a plan for clustering lists as its classifiers."""


class TooFewToClusterError(ValueError):
    """A split tests so few images of each class that any features would cluster them well."""


def compare_clustering(
    X: ArrayLike | Dataset,
    y: ArrayLike | None = None,
    methods: Listing = estimators.METHODS,
    *,
    n_components: DimensionsArgument = None,
    cv: object = None,
    groups: ArrayLike | None = None,
    select: bool = False,
    tune: Mapping[str, Grid] | None = None,
    ours: str | None = None,
    claim: str = "new-images",
    corrupt: Corrupt | None = None,
    tensor: bool = False,
    image_shape: tuple[int, ...] | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
    progress: Progress | None = None,
) -> Clustering:
    """Measure how well k-means finds the classes in each method's features.

    A method is fitted on a split's training images, so it may use their labels. scikit-learn's
    ``KMeans``, with its defaults, then divides the features of the test images into as many
    clusters as they have classes. Each split is run from two seeds, or from enough for ten runs.

    Parameters
    ----------
    X, y, methods, n_components, groups, ours, claim, corrupt, tensor, image_shape
        As for `compare`. A method must give features, so it cannot be a classifier.
    random_state, n_jobs, scheduler, checkpoint, progress
        As for `compare`.
    cv : str, int, splitter or list of (train, test), optional
        As for `compare`, but a split must test two or more images a class, on average. By default
        "holdout:0.5x10" or, with groups, "grouped:2x5".
    select, tune : optional
        As for `compare`. On an inner fold, all the training images are clustered, the clusters are
        matched to classes by those that were fitted on, and the others are scored.

    Returns
    -------
    Clustering

    Examples
    --------
    >>> import subspace2d as s2d
    >>> data = s2d.load_dataset()
    >>> result = s2d.compare_clustering(data.images[:300], data.labels[:300], "pca", n_components=9)
    >>> result.nmi["pca", "k-means"].shape
    (20, 1)
    """
    plan = make_plan(
        KMeansClustering(),
        as_dataset(X, y),
        methods,
        CLUSTERER,
        n_components=n_components,
        cv=default_cv(groups) if cv is None else cv,
        groups=groups,
        select=select,
        tune=tune,
        ours=ours,
        claim=claim,
        corrupt=corrupt,
        tensor=tensor,
        image_shape=image_shape,
        random_state=random_state,
    )
    plan = with_seeds(plan)
    (job,) = run(
        [plan], n_jobs=n_jobs, scheduler=scheduler, checkpoint=checkpoint, progress=progress
    )
    result = job.result()
    assert isinstance(result, Clustering)
    warn_of_edges(result)
    return result


def default_cv(groups: ArrayLike | None) -> str:
    """Halves, since the folds that suit classification leave too few images to cluster."""
    return "holdout:0.5x10" if groups is None else "grouped:2x5"


def with_seeds(plan: Plan[Comparison]) -> Plan[Comparison]:
    """The plan with enough seeds for ten runs, and with two at least, to show their luck."""
    return replace(plan, measure=KMeansClustering(max(math.ceil(MOST_SEEDS / len(plan.splits)), 2)))


@dataclass(frozen=True)
class KMeansClustering(Classification):
    """The answers of a split are those of its ``n_seeds`` runs, end to end."""

    caller = "compare_clustering"
    answers_each_alone = False
    result_type = Clustering

    n_seeds: int = 2

    def obstacle(self, method: Method, has_labels: bool) -> str | None:
        """Why a method has nothing to cluster, if it has not."""
        return (
            "is a classifier, and gives no features to cluster" if method.own_classifier else None
        )

    def check(self, plan: Plan[Comparison]) -> None:
        """Refuse splits that test too few images, and settings of k-means to tune."""
        if plan.classifiers[K_MEANS].settings != ({},):
            raise ValueError("Only methods can be tuned for clustering, and not k-means.")
        for _, test in plan.splits:
            n_classes = len(np.unique(plan.codes[test]))
            if n_classes < 2 or len(test) < 2 * n_classes:
                raise TooFewToClusterError(
                    f"A split tests {len(test)} image(s) of {n_classes} class(es), but clustering "
                    "needs two classes, and on average two images of each. Test a larger share, as "
                    "cv='holdout:0.5x10' does, or add images."
                )

    def sweep(
        self,
        plan: Plan[Comparison],
        method: Method,
        setting: Setting,
        classifiers: Sequence[BaseEstimator],
        fold: Fold,
    ) -> Sweep:
        """Cluster the test images from each seed. An inner fold gets one run."""
        if fold.is_inner:
            known = np.searchsorted(plan.classes, fold.classes)[fold.codes]
            runs = [_MatchedKMeans(known, int(fold.seed), with_training=True)]
        else:
            known = plan.codes[plan.splits[fold.number][1]]
            seeds = (seed_of_run(plan.seed, fold.number, each) for each in range(self.n_seeds))
            runs = [_MatchedKMeans(known, seed, with_training=False) for seed in seeds]
        result = sweep(method, setting, runs, plan.protocol.grid.rising(method), fold)
        answers = np.hstack(list(result.predictions)).astype(np.min_scalar_type(len(plan.classes)))
        return result._replace(predictions=answers[None], seconds=result.seconds.sum(keepdims=True))

    def score(self, plan: Plan[Comparison], truth: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """The accuracy over all the runs."""
        return plan.metric(np.resize(truth, answers.shape[-1]), answers)

    def collect(self, plan: Plan[Comparison], outcomes: Mapping[Key, list[Outcome]]) -> Comparison:
        """Score each run as classification scores a split."""
        runs = {
            key: [
                self._run(outcome, repeat) for repeat in range(self.n_seeds) for outcome in splits
            ]
            for key, splits in outcomes.items()
        }
        return super().collect(replace(plan, splits=plan.splits * self.n_seeds), runs)

    def _run(self, outcome: Outcome, repeat: int) -> Outcome:
        """One run's part of a split's outcome."""
        return outcome._replace(
            answers=np.hsplit(outcome.answers, self.n_seeds)[repeat],
            fit_seconds=outcome.fit_seconds / self.n_seeds,
            seconds=outcome.seconds / self.n_seeds,
        )


class _MatchedKMeans(BaseEstimator):
    """k-means on the test rows or, ``with_training``, on the training rows and then those.

    The first rows have the classes ``known``. By them, each cluster is matched to a class of its
    own, so that as many as can be are right.
    """

    trusted = True

    def __init__(self, known: IntArray, seed: int, *, with_training: bool) -> None:
        self.known, self.seed, self.with_training = known, seed, with_training

    def predict_path(
        self, X_train: Array, y_train: IntArray, X_test: Array, widths: Sequence[int]
    ) -> IntArray:
        """The class of each test row's cluster, with so many leading features."""
        rows = to_numpy(X_test)
        if self.with_training:
            rows = np.concatenate([to_numpy(X_train), rows])
        classes, codes = np.unique(self.known, return_inverse=True)
        answers = []
        for width in widths:
            stop_if_cancelled()
            with _openmp().limit(limits=1):  # Its sums would depend on the number of threads.
                clusters = KMeans(len(classes), random_state=self.seed).fit_predict(rows[:, :width])
            together = np.zeros((len(classes), len(classes)), int)
            np.add.at(together, (clusters[: len(codes)], codes), 1)
            matched = linear_sum_assignment(together, maximize=True)[1]
            answers.append(classes[matched[clusters[-X_test.shape[0] :]]])
        return np.array(answers)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
