"""The comparison of methods and classifiers at every number of components."""

import warnings
from collections.abc import Hashable, Mapping
from typing import TypedDict, Unpack, overload

from numpy.typing import ArrayLike

from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.probe_sets import ProbeSet, Tests
from subspace2d.evaluation import estimators
from subspace2d.evaluation.axes import CV
from subspace2d.evaluation.classification import Classification
from subspace2d.evaluation.comparison import Comparison
from subspace2d.evaluation.corruption import Corrupt
from subspace2d.evaluation.estimators import Grid, Listing
from subspace2d.evaluation.fixed_splits import SplitList, Splits, are_named, fixed_splits
from subspace2d.evaluation.grids import DimensionsArgument, DimensionWarning
from subspace2d.evaluation.inputs import Seed, as_dataset, as_seed
from subspace2d.evaluation.planning import make_plan
from subspace2d.evaluation.results import StudyResults
from subspace2d.evaluation.run import Checkpoint, Progress, run
from subspace2d.evaluation.scoring import Scoring
from subspace2d.evaluation.workers import Scheduler


class Options(TypedDict, total=False):
    """The keyword arguments of `compare` that its studies pass on as they are."""

    cv: object
    groups: ArrayLike | None
    select: bool
    tune: Mapping[str, Grid] | None
    scoring: Scoring | None
    ours: str | None
    claim: str
    corrupt: Corrupt | None
    tensor: bool
    device: str | None


class _AllOptions(Options, total=False):
    """All keyword arguments of `compare` but the two on which the type of its result depends."""

    n_components: DimensionsArgument
    image_shape: tuple[int, ...] | None
    random_state: Seed
    n_jobs: int | None
    scheduler: Scheduler
    checkpoint: Checkpoint
    progress: Progress | None


@overload
def compare(
    X: ArrayLike | Dataset,
    y: ArrayLike | None = ...,
    methods: Listing = ...,
    classifiers: Listing = ...,
    *,
    test: ProbeSet | None = ...,
    splits: SplitList | None = ...,
    **options: Unpack[_AllOptions],
) -> Comparison: ...
@overload
def compare(
    X: ArrayLike | Dataset,
    y: ArrayLike | None = ...,
    methods: Listing = ...,
    classifiers: Listing = ...,
    *,
    test: Tests | None = ...,
    splits: Splits | None = ...,
    **options: Unpack[_AllOptions],
) -> Comparison | StudyResults[Hashable, Comparison]: ...
def compare(
    X: ArrayLike | Dataset,
    y: ArrayLike | None = None,
    methods: Listing = estimators.METHODS,
    classifiers: Listing = estimators.CLASSIFIERS,
    *,
    n_components: DimensionsArgument = None,
    cv: object = None,
    test: Tests | None = None,
    splits: Splits | None = None,
    groups: ArrayLike | None = None,
    select: bool = False,
    tune: Mapping[str, Grid] | None = None,
    scoring: Scoring | None = None,
    ours: str | None = None,
    claim: str = "new-images",
    corrupt: Corrupt | None = None,
    tensor: bool = False,
    image_shape: tuple[int, ...] | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    scheduler: Scheduler = None,
    device: str | None = None,
    checkpoint: Checkpoint = None,
    progress: Progress | None = None,
) -> Comparison | StudyResults[Hashable, Comparison]:
    """Measure each method with each classifier at each number of components, on the same splits.

    A nested method is fitted once a split, and all dimensions cost little more than the largest.
    Any other is refitted for each dimension. Nothing is learnt from test images.

    Parameters
    ----------
    X : array-like of shape (n, h, w), (n, h, w, 3) or (n, h * w), or a Dataset
        Images. Colour turns grey for the catalogue's grey methods. A `Dataset` brings its labels,
        and the result records its name and preprocessing.
    y : array-like of shape (n,)
        The labels, unless ``X`` is a `Dataset`.
    methods : list or dict, default=("pca", "2dpca", "a2dpca", "2d2pca", "db2dpca")
        Catalogue or registered names, "rs-NAME" or "recognizer", each with any settings as in
        ``"db2dlda:regularization=0.01"``; scikit-learn estimators; or (name, either) pairs.
        An estimator's ``n_components`` takes each dimension. It gets the stack of images or, if it
        refuses that with a ValueError, flat rows. A method that is a classifier is listed
        under the classifier "nn" if it is ours, and otherwise under "own".
    classifiers : list or dict, default=("nn", "svm", "crc")
        Those or other names, with any settings as in ``"svm:C=10"``;
        scikit-learn classifiers; or (name, either) pairs.
    n_components : int, float, list, str or dict, optional
        Dimensions, or shares of the variance; text such as "10-150:10" also serves. A dict gives
        methods their own, by name, and under "*" those of the rest. By default each method has a
        grid of its own, which reaches as far as the data allow it, and is finest near its best. A
        listed dimension beyond one method's limit is left out for that method alone.
    cv : str, int, splitter or list of (train, test), optional
        "10x10" is ten random folds, ten times over; "stratified:10x10" and "grouped:5x2" are
        alike. "per-class:5x30" trains on five images a class, thirty times over, and "first:7"
        on each class's first seven. "holdout:0.3x10" tests a random 30% of each class, ten times
        over, and "leave-one-out" each image in turn. The default is ten stratified folds, or as
        many as the median class has images.
    test : Dataset, (X, y), path, str or dict, optional
        A test set, in place of ``cv``; ``X`` trains. Its labels are matched by name. A path is read
        with the options that ``X`` was loaded with. Text may also be another variable of that file,
        or a wildcard on the paths of ``X``, as "session2". A dict gives several under their names,
        and one fit serves them all.
    splits : path, list or dict, optional
        Files that each hold a split as ``trainIdx`` and ``testIdx``, in place of ``cv``, as
        ``"50Train/*.mat"``. Positions count from 1 in a .mat file. A dict gives several by name.
    groups : array-like of shape (n,), optional
        For grouped folds: images of one group are never on both sides of a split.
    select : bool, default=False
        Pick each split's dimension on five folds inside its training set, which takes about five
        times as long. By default it is picked on held-out test images: see `Comparison.summary`.
    tune : dict, optional
        From the name of a method or a classifier to the values of its settings, as
        ``{"db2dlda": {"regularization": [0.001, 0.1]}}``. Each split chooses among all their
        combinations, and the dimensions, on five folds inside its training set. The other methods
        then pick their dimensions there too.
    scoring : str or callable, optional
        What is reported and tuned for, in place of accuracy: the name of a scikit-learn scorer,
        as "balanced_accuracy", a scorer, or a function of the true and the predicted labels.
    ours : str, optional
        The method to test against each of the others, in place of tests of all pairs.
    claim : "new-images" or "splits", default="new-images"
        What tables mark a difference for: new images, or only this data set over random splits,
        which needs repeats. `Comparison.paired_tests` has both p-values either way.
    corrupt : str, callable or dict, optional
        "block:0.2" occludes a fifth of the training images, "salt-pepper:0.2" speckles them, and
        "gaussian:0.2" adds noise to them. ":area=0.25" is the share of each one's pixels,
        ":sigma=0.1" the noise as a share of the pixels' range, and ":on=test" or ":on=both" damages
        the test images instead or as well. A block also takes ":size=10x10" in pixels, and
        ":fill=black" or "white". "outliers:0.2" adds a fifth more training images, of random dots.
        A function ``f(images, rng)`` returns damaged training images; ``{"train": f, "test": g}``
        has one for either part.
    tensor : bool, default=False
        Take a last axis of three for a mode, as any other is, and not for colour.
    image_shape : (h, w), optional
        Shape of the images when they come as flat rows.
    random_state : int, RandomState or None, default=0
        Seeds the splits, the corruption, and every estimator whose own seed is None.
    n_jobs : int, optional
        Threads, or processes for a long run; -1 for all cores. The scores do not depend on it.
    scheduler : str, Dask cluster or client, optional
        Run on the workers of this Dask scheduler.
    device : "cpu" or "cuda", optional
        Run the closed-form methods and the NN and CRC sweeps on a GPU, with PyTorch or CuPy.
    checkpoint : path, optional
        A folder that keeps the result of each method and classifier on each split. Another call
        computes only those whose data, settings or code are new, and the first split of your own
        code. ``settings["reused"]`` has the number that were reused, and that of all.
    progress : callable, optional
        Called with the pieces of work done, and their total.

    Returns
    -------
    Comparison
        Or, where ``test`` or ``splits`` has names, a study: a dict with one for each name.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> data = s2d.load_dataset()
    >>> result = s2d.compare(data.images, data.labels, ["db2dpca"], ["nn"], n_components=[1, 2])
    >>> result.scores["db2dpca", "nn"].shape
    (10, 2)
    """
    if test is not None and groups is not None:
        raise ValueError("groups are for grouped folds, but test fixes the split. Give one.")
    data, cvs = fixed_splits(as_dataset(X, y), cv, test, splits)
    seed = as_seed(random_state)
    plans = [
        make_plan(
            Classification(),
            data,
            methods,
            classifiers,
            n_components=n_components,
            cv=each,
            groups=groups,
            select=select,
            tune=tune,
            scoring=scoring,
            ours=ours,
            claim=claim,
            corrupt=corrupt,
            tensor=tensor,
            image_shape=image_shape,
            random_state=seed,
            device=device,
        )
        for each in cvs.values()
    ]
    jobs = run(plans, n_jobs=n_jobs, scheduler=scheduler, checkpoint=checkpoint, progress=progress)
    results = {name: job.result() for name, job in zip(cvs, jobs, strict=True)}
    for result, job in zip(results.values(), jobs, strict=True):
        if checkpoint is not None:
            result.notes["reused"] = job.reuse
        warn_of_edges(result)
    if not are_named(test, splits):
        return results[""]
    for result in results.values():
        result.notes["axes"] = {CV: str(result.protocol.cv.text)}
    return StudyResults(results.items())


def warn_of_edges(result: Comparison) -> None:
    """Warn of each best dimension that lies at the edge of its grid."""
    if result.at_edge:
        pairs = "; ".join(f"{method} with {rule} at {k}" for method, rule, k in result.at_edge)
        warnings.warn(
            f"The best dimension lies at the edge of its grid, so one beyond may do better: "
            f"{pairs}.",
            DimensionWarning,
            stacklevel=3,
        )
