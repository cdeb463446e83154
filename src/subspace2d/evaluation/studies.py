"""How accuracy depends on the order of the pixels, and on the shape of the image."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike

from subspace2d.core.arrays import to_numpy
from subspace2d.core.parameters import check_choice, check_number
from subspace2d.datasets.dataset import Dataset
from subspace2d.evaluation import pixel_orders
from subspace2d.evaluation.cells import Cell
from subspace2d.evaluation.classification import Classification
from subspace2d.evaluation.compare import Options, warn_of_edges
from subspace2d.evaluation.comparison import Comparison
from subspace2d.evaluation.estimators import METHODS, Listing, read_methods
from subspace2d.evaluation.grids import DimensionsArgument, DimensionWarning, make_grid
from subspace2d.evaluation.inputs import Seed, as_dataset, as_images, as_seed
from subspace2d.evaluation.outcome import Outcome
from subspace2d.evaluation.plan import Plan
from subspace2d.evaluation.planning import make_plan
from subspace2d.evaluation.results import StudyResults
from subspace2d.evaluation.run import Checkpoint, Progress, run, share_of
from subspace2d.evaluation.workers import Scheduler, connected
from subspace2d.methods.flat import FlatProjection

Case = TypeVar("Case")

SHARES = (0.5, 0.6, 0.7, 0.8)


def compare_reordered(
    X: ArrayLike | Dataset,
    y: ArrayLike | None = None,
    methods: Listing = METHODS,
    classifiers: Listing = ("crc",),
    *,
    n_components: DimensionsArgument = None,
    image_shape: tuple[int, int] | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> StudyResults[int, Comparison]:
    """Run `compare` on the same splits with the pixels in seven orders (Wang et al. 2022).

    Parameters
    ----------
    X, y, methods, classifiers, n_components, image_shape, random_state
        As for `compare`.
    n_jobs, scheduler, checkpoint, progress, **options
        As for `compare`.

    Returns
    -------
    dict of variant to Comparison
        0 is the original, 1 rotated by 180 degrees, 2 upside down, 3 mirrored, 4 has its upper
        and lower halves swapped, and 5 and 6 are two random permutations of the pixels.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> data = s2d.load_dataset()
    >>> study = s2d.compare_reordered(data.images, data.labels, ["2dpca"], n_components=2, cv=3)
    >>> study[5].scores["2dpca", "crc"].shape
    (3, 1)
    """
    data, seed = as_dataset(X, y), as_seed(random_state)
    images = to_numpy(as_images(data.images, image_shape))
    variants = range(len(pixel_orders.VARIANTS))
    cases = {
        variant: partial(pixel_orders.reordered, images, variant, seed) for variant in variants
    }
    plans = _plans(cases, data, methods, classifiers, n_components, seed, options)
    results = _run(plans, len(cases), images.size, n_jobs, scheduler, checkpoint, progress)
    warn_of_edges(next(iter(results.values())))
    for variant, result in results.items():
        result.notes["axes"] = {"pixel_order": pixel_orders.VARIANTS[variant]}
    return StudyResults(results)


def compare_reshaped(
    X: ArrayLike | Dataset,
    y: ArrayLike | None = None,
    methods: Listing = METHODS,
    classifiers: Listing = ("crc",),
    *,
    heights: Iterable[int] | None = None,
    fill: str = "nearest",
    n_shuffles: int = 2,
    n_components: DimensionsArgument = SHARES,
    image_shape: tuple[int, int] | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> StudyResults[tuple[int, int], Comparison]:
    """Run `compare` on the same splits with the images at other heights (Wang et al. 2022).

    Pixels are read, and written again, column by column.

    Parameters
    ----------
    X, y, methods, classifiers, image_shape, random_state
        As for `compare`.
    n_jobs, scheduler, checkpoint, progress, **options
        As for `compare`.
    heights : list of int, optional
        Any from 1 to the number of pixels, d. By default the divisors of d up to its square root.
    fill : "nearest", "mean" or "random", default="nearest"
        What fills the end of the last column where a height does not divide d: the nearest
        pixels, the image's mean, or pixels from random places, the same in every image.
    n_shuffles : int, default=2
        Variants 1 to this permute the pixels at random before reshaping. Variant 0 does not.
    n_components : list, default=(0.5, 0.6, 0.7, 0.8)
        Shares of the variance, which each side meets by itself; or dimensions that every height
        allows.

    Returns
    -------
    dict of (variant, height) to Comparison

    Examples
    --------
    >>> import subspace2d as s2d
    >>> data = s2d.load_dataset()
    >>> study = s2d.compare_reshaped(data.images, data.labels, heights=[5], n_shuffles=0, cv=3)
    >>> study[0, 5].settings["image_shape"]
    [5, 13]
    """
    data, seed = as_dataset(X, y), as_seed(random_state)
    images = to_numpy(as_images(data.images, image_shape))
    size = math.prod(images.shape[1:3])
    check_choice("fill", fill, pixel_orders.FILLS)
    check_number("n_shuffles", n_shuffles, 0, whole=True)
    listed = pixel_orders.exact_heights(size) if heights is None else list(heights)
    if not listed:
        raise ValueError("heights must list at least one height.")
    for height in listed:  # A height that some method cannot take must fail before any work.
        check_number("A height", height, 1, size, whole=True)
        shape = (height, -(-size // height), *images.shape[3:])
        ready = [method.for_samples(shape, False) for method in read_methods(methods)]
        with warnings.catch_warnings(action="ignore", category=DimensionWarning):
            make_grid(n_components, ready, shape)

    def make(variant: int, height: int) -> np.ndarray:
        return pixel_orders.reshaped(
            pixel_orders.shuffled(images, variant, seed), height, fill, seed
        )

    keys = [(variant, int(height)) for variant in range(n_shuffles + 1) for height in listed]
    cases = {key: partial(make, *key) for key in keys}
    plans = _plans(cases, data, methods, classifiers, n_components, seed, options)
    results = _run(plans, len(cases), images.size, n_jobs, scheduler, checkpoint, progress)
    warn_of_edges(next(iter(results.values())))
    for (variant, height), result in results.items():
        result.notes["axes"] = {"variant": variant, "height": height}
    return StudyResults(results)


def _plans(
    cases: Mapping[Case, Callable[[], np.ndarray]],
    data: Dataset,
    methods: Listing,
    classifiers: Listing,
    n_components: DimensionsArgument,
    seed: int,
    options: Options,
) -> Iterator[tuple[Case, Plan[Comparison]]]:
    """Yield a plan for each case, with the splits of the first, and make its images only then."""
    first_cv = None
    for case, make_images in cases.items():
        with warnings.catch_warnings():
            if first_cv:  # The first case has said all that there is to say of the data.
                warnings.filterwarnings("ignore", ".*(identical copy|same splits|repeats)")
                warnings.simplefilter("ignore", DimensionWarning)
            plan = make_plan(
                Classification(),
                replace(data, images=make_images()),
                methods,
                classifiers,
                n_components=n_components,
                random_state=seed,
                **options,
            )
        if first_cv is None:  # A splitter without a seed would not give these splits again.
            first_cv, options["cv"] = plan.protocol.cv, plan.splits
            if not (n_components is None or isinstance(n_components, Mapping)):
                n_components = plan.protocol.grid.columns
        yield case, replace(plan, protocol=replace(plan.protocol, cv=first_cv))


def _run(
    plans: Iterable[tuple[Case, Plan[Comparison]]],
    n_plans: int,
    n_pixels: int,
    n_jobs: int | None,
    scheduler: Scheduler,
    checkpoint: Checkpoint,
    progress: Progress | None,
) -> dict[Case, Comparison]:
    """Run the plans in turn. A flat method is blind to the order of pixels, so it runs once."""
    results: dict[Case, Comparison] = {}
    flat: dict[Cell, Outcome] = {}
    with connected(scheduler) as client:
        for position, (case, plan) in enumerate(plans):
            has_same_pixels = math.prod(plan.images.shape) == n_pixels and plan.damage is None
            (job,) = run(
                [plan],
                n_jobs=n_jobs,
                scheduler=client,
                checkpoint=checkpoint,
                progress=share_of(progress, position, n_plans),
                known=flat if has_same_pixels else {},
            )
            results[case] = job.result()
            if has_same_pixels:
                flat = {
                    cell: outcome
                    for cell, outcome in job.outcomes.items()
                    if isinstance(plan.methods[cell.method].estimator, FlatProjection)
                }
    return results
