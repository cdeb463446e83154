"""How accuracy depends on the order of the pixels, and on the shape of the image."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from subspace2d.core.arrays import to_numpy
from subspace2d.core.parameters import check_choice, check_number
from subspace2d.evaluation import layouts
from subspace2d.evaluation.compare import collect, make_plan, require_memory
from subspace2d.evaluation.estimators import METHODS, Listing, read_methods
from subspace2d.evaluation.grids import DimensionsArgument, DimensionWarning, make_grid
from subspace2d.evaluation.inputs import Seed, as_images, as_seed
from subspace2d.evaluation.jobs import Job, Progress, Scheduler, connected
from subspace2d.evaluation.plan import Cell, Outcome
from subspace2d.evaluation.results import Comparison
from subspace2d.methods.flat import FlatProjection
from subspace2d.persistence.store import ResultStore

Case = TypeVar("Case")

SHARES = (0.5, 0.6, 0.7, 0.8)


def compare_reordered(
    X: ArrayLike,
    y: ArrayLike,
    methods: Listing = METHODS,
    classifiers: Listing = ("crc",),
    *,
    image_shape: tuple[int, int] | None = None,
    random_state: Seed = 0,
    **options: Any,
) -> dict[int, Comparison]:
    """Run `compare` on the same splits with the pixels in seven orders (Wang et al. 2022).

    Parameters
    ----------
    X, y, methods, classifiers, image_shape, random_state, **options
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
    images, seed = to_numpy(as_images(X, image_shape)), as_seed(random_state)
    cases = {v: partial(layouts.reordered, images, v, seed) for v in range(len(layouts.VARIANTS))}
    results = _run(cases, images, y, methods, classifiers, random_state=seed, **options)
    for variant, result in results.items():
        result.settings["axes"] = {"pixel_order": layouts.VARIANTS[variant]}
    return results


def compare_reshaped(
    X: ArrayLike,
    y: ArrayLike,
    methods: Listing = METHODS,
    classifiers: Listing = ("crc",),
    *,
    heights: Iterable[int] | None = None,
    fill: str = "nearest",
    n_shuffles: int = 2,
    n_components: DimensionsArgument = SHARES,
    image_shape: tuple[int, int] | None = None,
    random_state: Seed = 0,
    **options: Any,
) -> dict[tuple[int, int], Comparison]:
    """Run `compare` on the same splits with the images at other heights (Wang et al. 2022).

    Pixels are read, and written again, column by column.

    Parameters
    ----------
    X, y, methods, classifiers, image_shape, random_state, **options
        As for `compare`.
    heights : list of int, optional
        Any from 1 to the number of pixels, d. By default the divisors of d up to its square root.
    fill : "nearest", "mean" or "random", default="nearest"
        What fills the end of the last column where a height does not divide d: the nearest
        pixels, the image's mean, or pixels from random places, the same in every image.
    n_shuffles : int, default=2
        Variants 1 to this permute the pixels at random before reshaping. Variant 0 does not.
    n_components : list, default=(0.5, 0.6, 0.7, 0.8)
        Shares of the variance, which each side meets by itself; or counts that every height allows.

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
    images, seed = to_numpy(as_images(X, image_shape)), as_seed(random_state)
    size = math.prod(images.shape[1:3])
    check_choice("fill", fill, layouts.FILLS)
    check_number("n_shuffles", n_shuffles, 0, whole=True)
    listed = layouts.exact_heights(size) if heights is None else list(heights)
    if not listed:
        raise ValueError("heights must list at least one height.")
    for height in listed:  # A height that some method cannot take must fail before any work.
        check_number("A height", height, 1, size, whole=True)
        shape = (height, -(-size // height), *images.shape[3:])
        ready = [method.for_samples(shape, False) for method in read_methods(methods)]
        with warnings.catch_warnings(action="ignore", category=DimensionWarning):
            make_grid(n_components, ready, shape)

    def make(variant: int, height: int) -> np.ndarray:
        return layouts.reshaped(layouts.shuffled(images, variant, seed), height, fill, seed)

    keys = [(variant, int(height)) for variant in range(n_shuffles + 1) for height in listed]
    cases = {key: partial(make, *key) for key in keys}
    options |= {"n_components": n_components, "random_state": seed}
    results = _run(cases, images, y, methods, classifiers, **options)
    for (variant, height), result in results.items():
        result.settings["axes"] = {"variant": variant, "height": height}
    return results


def _run(
    cases: Mapping[Case, Callable[[], np.ndarray]],
    original: np.ndarray,
    y: ArrayLike,
    methods: Listing,
    classifiers: Listing,
    *,
    n_jobs: int | None = None,
    scheduler: Scheduler = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> dict[Case, Comparison]:
    """Compare each case. A flat method, blind to the order of pixels, runs once for all orders."""
    results: dict[Case, Comparison] = {}
    flat: dict[Cell, Outcome] = {}
    with connected(scheduler) as client:
        for position, (case, make) in enumerate(cases.items()):

            def report(done: int, total: int, position: int = position) -> None:
                if progress:
                    progress(100 * position + 100 * done // total, 100 * len(cases))

            with warnings.catch_warnings():
                if results:  # The first case has said all that there is to say of the data.
                    warnings.filterwarnings("ignore", ".*(identical copy|same splits|repeats)")
                    warnings.simplefilter("ignore", DimensionWarning)
                plan = make_plan(make(), y, methods, classifiers, **options)
                if client is None:
                    require_memory(plan, n_jobs)
                job = Job(plan, ResultStore(checkpoint))
                same_pixels = plan.images.size == original.size and plan.damage is None
                job.outcomes |= flat if same_pixels else {}
                job.run(n_jobs, client, report)
                results[case] = collect(plan, job.outcomes)
            if same_pixels:
                names = [
                    n for n, m in plan.methods.items() if isinstance(m.estimator, FlatProjection)
                ]
                flat = {cell: each for cell, each in job.outcomes.items() if cell.method in names}
            if position == 0:  # A splitter without a seed would not give these splits again.
                options["cv"], text = plan.splits, plan.settings["cv"]
                if not isinstance(options.get("n_components"), Mapping):
                    options["n_components"] = plan.grid.columns
            results[case].settings["cv"] = text
    return results
