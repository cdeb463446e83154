"""A first look at a data set: its summary and its contact sheet."""

import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from subspace2d.core.arrays import size_text
from subspace2d.core.atomic import atomic_write, check_free
from subspace2d.datasets.array_files import is_array_file
from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.errors import announce, check_total, option
from subspace2d.datasets.lazy import LazyImages
from subspace2d.datasets.load import load_dataset
from subspace2d.datasets.preprocessing import to_unit_peak
from subspace2d.datasets.stacking import SizesDiffer
from subspace2d.datasets.summary import DatasetSummary, class_indices, summarize

_SHEET_ENDINGS = (".png", ".pdf", ".svg")
_PREVIEW_SIDE = 256


def inspect_dataset(
    source: str | os.PathLike[str] | None = None,
    *,
    sheet: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    **options: object,
) -> DatasetSummary:
    """Show what is read from a data set, and what is skipped.

    Unlike `load_dataset`, it goes on where the images differ in size or the paths leave their
    classes unclear. Warnings are collected in the result, and not raised.

    Parameters
    ----------
    source : path, "digits" or "olivetti", default="digits"
        As for `load_dataset`, but not a list.
    sheet : path, optional
        Draw a contact sheet, with a row for each class, in this .png, .pdf or .svg file.
    overwrite : bool, default=False
        Replace the contact sheet if it exists.
    **options
        The options of `load_dataset`.

    Returns
    -------
    DatasetSummary

    Examples
    --------
    >>> summary = inspect_dataset(size=(16, 12))
    >>> summary.n_distinct, len(summary.classes)
    (1797, 10)
    """
    if sheet:
        if Path(sheet).suffix.lower() not in _SHEET_ENDINGS:
            raise ValueError(
                f"{option('sheet')} takes a name that ends in .png, .pdf or .svg, not '{sheet}'"
            )
        check_free(sheet, overwrite)
    name = "digits" if source is None else os.fspath(source)
    load: Callable[..., Dataset] = partial(
        load_dataset, source, lazy=is_array_file(Path(name)), skip_unclear_labels=True
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        warnings.filterwarnings("ignore", module=r"PIL\.")
        try:
            data = load(**options)
        except SizesDiffer as error:
            shrink = max(1, max(error.usual) / _PREVIEW_SIDE)
            size = tuple(max(1, round(side / shrink)) for side in error.usual)
            data = load(**options | {"size": size})
            announce(f"shown at {size_text(size)}, but other commands will stop because {error}")
        check_total(name, data.images.shape, data.images.dtype.itemsize)
        summary = summarize(data, name)
    if sheet:
        _write_sheet(data, name, Path(sheet))
    messages = list(dict.fromkeys(str(warning.message) for warning in caught))
    return replace(summary, warnings=messages, sheet=os.fspath(sheet) if sheet else None)


def _write_sheet(data: Dataset, title: str, path: Path) -> None:
    from subspace2d.report.contact_sheet import contact_sheet  # Matplotlib takes long to import.

    def mean_of_further_modes(start: int, stop: int) -> np.ndarray:
        return data.images[start:stop].mean(axis=tuple(range(3, data.images.ndim)))

    images = data.images
    if data.preprocessing.get("tensor") and not data.preprocessing["color"]:
        images = LazyImages(title, mean_of_further_modes, images.shape[:3], np.dtype(np.float64))
    if data.preprocessing.get("unit_length"):
        # On one grey scale, an image that is a single bright spot would leave the others black.
        scaled, title = images, f"{title}, each image at its own scale"
        images = LazyImages(
            title, lambda start, stop: to_unit_peak(scaled[start:stop]), scaled.shape, scaled.dtype
        )
    classes = {str(label): indices for label, indices in class_indices(data).items()}
    figure = contact_sheet(images, classes, title)
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi="figure")
