"""A method's features of a data set, written to a file a few images at a time."""

import io
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np
from numpy.lib.format import write_array_header_1_0
from sklearn.base import BaseEstimator

from subspace2d.core import stacks
from subspace2d.core.arrays import FloatArray, flatten
from subspace2d.core.atomic import atomic_write, check_free
from subspace2d.core.dimensions import Components
from subspace2d.datasets.dataset import Dataset
from subspace2d.evaluation.estimators import read_methods
from subspace2d.evaluation.fits import fit
from subspace2d.report.escaping import write_csv

_Blocks: TypeAlias = Iterator[tuple[slice, FloatArray]]
"""Runs of images, each with its features."""

_DEFAULT_SHARE = 0.9


def write_features(
    data: Dataset,
    path: str | os.PathLike[str],
    *,
    method: str | BaseEstimator = "db2dpca",
    n_components: Components = None,
    fit_on: Dataset | None = None,
    overwrite: bool = False,
    random_state: int = 0,
    n_jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, object]:
    """Fit a method, and write a row of features for each image, as the command ``transform`` does.

    Parameters
    ----------
    data : Dataset
        It need not fit in memory. Colour is turned to grey for a method that takes only grey.
    path : str or path
        Ending in .npy or .csv. A .csv file also has each image's path and label, if there are any.
    method : str or transformer, default="db2dpca"
        A copy of it is fitted.
    n_components : int, pair or float, optional
        By default that of an estimator which has one, or else 0.9 of the variance, for a method
        that takes a share.
    fit_on : Dataset, optional
        Fit the method on these images instead, so that ``data`` can be a test set. Load that with
        ``**fit_on.preprocessing``.
    overwrite : bool, default=False
        Replace the file if it exists. Without this, one is an error.
    random_state : int, default=0
        For a method that draws random numbers.
    n_jobs : int, optional
        Threads.
    progress : callable, optional
        Called with the number of images done, and their total.

    Returns
    -------
    dict
        With ``n_images``, ``n_components`` and ``n_features``.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> s2d.write_features(s2d.load_dataset(), "features.npy", method="2dpca", n_components=3)
    {'n_images': 1797, 'n_components': 3, 'n_features': 24}
    """
    write = {".npy": _write_npy, ".csv": _write_csv}.get(Path(path).suffix.lower())
    if write is None:
        raise ValueError(f"The file's name must end in .npy or .csv; got {path}.")
    check_free(path, overwrite)
    training = data if fit_on is None else fit_on
    if not (isinstance(data, Dataset) and isinstance(training, Dataset)):
        raise ValueError(
            "write_features takes a Dataset, from load_dataset, as data and as fit_on."
        )
    if data.preprocessing != training.preprocessing:
        raise ValueError(
            f"The images were prepared with {data.preprocessing}, but those to fit on with "
            f"{training.preprocessing}. Load both alike."
        )
    (chosen,) = read_methods(method)
    if chosen.own_classifier:
        raise ValueError(f"{chosen.name} is a classifier, and gives no features.")
    if n_components is not None and not chosen.dimension_parameter:
        raise ValueError(
            f"{chosen.name} takes no dimension, or has its own. Leave out n_components "
            "(--components)."
        )
    if n_components is None and chosen.dimension_parameter and not isinstance(method, str):
        n_components = chosen.estimator.get_params()[chosen.dimension_parameter]
    if n_components is None and hasattr(chosen.estimator, "inverse_transform"):
        n_components = _DEFAULT_SHARE  # A cascade has no inverse, and no shares of the variance.
    model = chosen.at(n_components, random_state)
    if "n_jobs" in model.get_params():
        model.set_params(n_jobs=n_jobs)
    is_tensor = bool(training.preprocessing.get("tensor"))
    chosen = chosen.for_samples(tuple(training.images.shape[1:]), is_tensor)
    fitted = fit(model, chosen.view_stack(training.images), training.labels)

    def features(span: slice) -> FloatArray:
        images = stacks.read(data.images, span)
        stacks.require_finite(images, span.start)
        return flatten(np.asarray(model.transform(fitted.given(chosen.view(images)))))

    n_images, n_features = len(data.images), features(slice(0, 1)).shape[1]

    def blocks() -> _Blocks:
        for span in stacks.slabs(data.images, n_features):
            yield span, features(span)
            if progress:
                progress(span.stop, n_images)

    names = [f"{type(model).__name__.lower()}{number}" for number in range(n_features)]
    with atomic_write(path) as file:
        write(file, data, names, blocks())
    kept = getattr(model, "n_components_", None)
    return {"n_images": n_images, "n_components": kept, "n_features": n_features}


def _write_npy(file: BinaryIO, data: Dataset, names: list[str], blocks: _Blocks) -> None:
    for span, features in blocks:
        if span.start == 0:
            shape = (len(data.images), len(names))
            header = {"descr": features.dtype.str, "fortran_order": False, "shape": shape}
            write_array_header_1_0(file, header)
        file.write(features.tobytes())


def _write_csv(file: BinaryIO, data: Dataset, names: list[str], blocks: _Blocks) -> None:
    about = {}
    if data.paths is not None:
        about["path"] = data.paths
    if data.labels is not None:
        about["label"] = data.labels.tolist()
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="backslashreplace", newline="")
    write_csv(text, [[*about, *names]])
    for span, features in blocks:
        rows = enumerate(features.tolist(), span.start)
        write_csv(text, ([*(column[i] for column in about.values()), *row] for i, row in rows))
    text.detach()
