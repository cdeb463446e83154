"""The one way in for data: recognise the source, and hand it to its reader."""

import glob
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from subspace2d.core.parameters import check_flags, check_number, check_texts
from subspace2d.datasets.array_files import IDX_NAME, is_array_file
from subspace2d.datasets.arrays import read_array_file, read_stack
from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.errors import (
    IS_A_VIDEO,
    VIDEO_ENDINGS,
    InputError,
    announce,
    check_file_not_pointer,
    option,
    some,
)
from subspace2d.datasets.file_names import excluded, labels_by_pattern, natural_order
from subspace2d.datasets.folders import is_hidden, read_folder, read_zip
from subspace2d.datasets.options import ReadOptions, check_sides
from subspace2d.datasets.path_lists import read_path_list
from subspace2d.datasets.pictures import image_suffixes, is_picture
from subspace2d.datasets.pixel_tables import read_pixel_table
from subspace2d.datasets.stacking import read_files
from subspace2d.datasets.tables import MIN_PIXELS, TEXT_ENDINGS, read_table
from subspace2d.datasets.variables import Variable

_NOT_READ = {
    VIDEO_ENDINGS: IS_A_VIDEO,
    (".xlsx", ".xls", ".ods"): "is a workbook; save the list as 'CSV UTF-8'",
    (".tar", ".tgz", ".gz", ".bz2", ".xz", ".7z", ".rar"): "must be unpacked first",
    (".pkl", ".pickle", ".pkz", ".joblib", ".pt", ".pth"): (
        "is a pickle, which could run code when loaded; save the arrays with numpy.savez"
    ),
}

_MOST_AXES = 64  # That NumPy allows.

BUNDLED = ("digits", "olivetti")
"""The sets that scikit-learn provides."""


def load_dataset(
    source: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None = None,
    *,
    size: Sequence[int] | None = None,
    image_shape: Sequence[int] | None = None,
    exclude: str | Iterable[str] | None = None,
    color: bool = False,
    equalize: bool = False,
    unit_length: bool = False,
    label_pattern: str | None = None,
    labels: str | os.PathLike[str] | None = None,
    variable: str | None = None,
    sample_axis: int | None = None,
    transpose: bool = False,
    skip_unreadable: bool = False,
    skip_unclear_labels: bool = False,
    lazy: bool = False,
    tensor: bool = False,
) -> Dataset:
    """Read images, and their labels if they have any.

    Pictures come upright and on the scale 0..255; arrays keep their values. A guess about the
    layout is announced with a warning, and where two readings fit equally it is an error.

    Parameters
    ----------
    source : path, list of paths, "digits" or "olivetti", default="digits"
        A folder or zip file of images; a text file of paths and labels, or of pixels; a .npy, .npz,
        .mat, HDF5, Zarr or IDX file; one image; or a list of image files, read unlabelled and in
        order. A path that does not exist may hold the wildcards ``*`` and ``?``. "digits" comes
        with scikit-learn, which downloads "olivetti" on first use.
    size : (height, width), optional
        Resize every image to this, bicubically.
    image_shape : (height, width), optional
        The shape of images that are stored flat. A square is assumed where one fits. With
        ``tensor`` it may have more sides.
    exclude : str or list of str, optional
        Leave out the files and folders that match these wildcards, such as ``"*Ambient*"``.
    color : bool, default=False
        Give red, green and blue channels instead of grey.
    equalize : bool, default=False
        Equalise each image's histogram, after resizing.
    unit_length : bool, default=False
        Last, scale each image so that the squares of its pixels sum to 1, in float64.
    label_pattern : str, optional
        A regular expression whose first group finds the label in each image's path.
    labels : str or path, optional
        The variable, the list's column, or the separate file that holds the labels.
    variable : str, optional
        The variable that holds the images, in a file that has several.
    sample_axis : int, optional
        The array axis that counts the images: 0 for the first, -1 for the last.
    transpose : bool, default=False
        Swap rows and columns. Flat images are read column by column from .mat files and row by
        row from the rest; this reads them the other way, still as ``image_shape``.
    skip_unreadable : bool, default=False
        Leave out damaged or missing image files instead of stopping.
    skip_unclear_labels : bool, default=False
        Where a folder's paths give classes in two ways, go on without labels, with a warning.
    lazy : bool, default=False
        Leave folders, lists, .npy, HDF5 and Zarr data on disk until ``images`` is indexed.
    tensor : bool, default=False
        Keep every axis of a sample as a mode, so that ``images`` is (n, d1, ..., dN). No axis is
        taken for colour and turned to grey, and colour pictures come as (n, height, width, 3).
        ``size`` and ``transpose`` act on the first two modes.

    Returns
    -------
    Dataset

    Raises
    ------
    ValueError
        If the data is damaged, ambiguous or above a limit.
    OSError
        If a file cannot be opened.
    MemoryError
        If the images would not fit in memory.

    Examples
    --------
    >>> load_dataset(size=(16, 12))
    <Dataset: 1797 images of 16x12, 10 classes>
    """
    if not isinstance(labels, str | os.PathLike | None):
        raise InputError("labels takes the name of a variable, column or file, not the labels")
    check_flags(color=color, tensor=tensor, equalize=equalize, transpose=transpose)
    check_flags(skip_unreadable=skip_unreadable, skip_unclear_labels=skip_unclear_labels, lazy=lazy)
    check_flags(unit_length=unit_length)
    check_texts(label_pattern=label_pattern, variable=variable)
    if sample_axis is not None:
        check_number("sample_axis", sample_axis, -_MOST_AXES, _MOST_AXES, whole=True)
    options = ReadOptions(
        size=check_sides("size", size),
        image_shape=check_sides("image_shape", image_shape, any_order=tensor),
        exclude=_wildcards(exclude),
        color=bool(color),
        tensor=bool(tensor),
        equalize=bool(equalize),
        unit_length=bool(unit_length),
        label_pattern=_pattern(label_pattern),
        labels=None if labels is None else os.fspath(labels),
        variable=variable,
        sample_axis=sample_axis,
        transpose=bool(transpose),
        skip_unreadable=bool(skip_unreadable),
        skip_unclear_labels=bool(skip_unclear_labels),
        lazy=bool(lazy),
    )
    return replace(read_source(source, options), _options=options)


def read_source(
    source: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None, options: ReadOptions
) -> Dataset:
    """Do the work of `load_dataset`, whose options have been checked."""
    if source is None or (isinstance(source, str) and source in BUNDLED):
        return replace(_read_named(source, options), source=source or "digits")
    if not isinstance(source, str | os.PathLike):
        return _read_paths(expand_wildcards(source), options)
    paths = expand_wildcards([source])
    data = _read_path(paths[0], options) if len(paths) == 1 else _read_paths(paths, options)
    return replace(data, source=os.fspath(source))


def expand_wildcards(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Expand ``*`` and ``?``, as Windows' shells do not, in the paths that do not exist.

    A pattern without a match is kept, so that its error can name it.
    """
    expanded = []
    for path in (os.fspath(each) for each in paths):
        matches = []
        if ("*" in path or "?" in path) and not os.path.lexists(path):
            pattern = os.path.expanduser(path).replace("[", "[[]")  # noqa: PTH111
            matches = [match for match in glob.glob(pattern) if not is_hidden(Path(match).name)]  # noqa: PTH207
        expanded += sorted(matches, key=natural_order) or [path]
    return expanded


def _wildcards(exclude: str | Iterable[str] | None) -> tuple[str, ...] | None:
    if exclude is None:
        return None
    is_list = isinstance(exclude, Iterable) and not isinstance(exclude, str | Mapping)
    wildcards = tuple(exclude) if is_list else (exclude,)
    if not all(isinstance(each, str) for each in wildcards):
        raise ValueError(f"exclude must be a wildcard, or a list of them; got {exclude!r}")
    return tuple(map(str, wildcards)) or None


def _pattern(pattern: str | None) -> str | None:
    try:
        re.compile(pattern or "")
    except (re.error, OverflowError) as error:
        raise ValueError(
            f"{option('label_pattern')} must be a regular expression, such as '^(.+)_'; "
            f"'{pattern}' is not ({error})"
        ) from None
    return pattern


def _read_named(name: str | None, options: ReadOptions) -> Dataset:
    from sklearn import datasets

    if name and Path(name).exists():
        announce(f"'{name}' means scikit-learn's data set; for the one here, write ./{name}")
    name = name or "digits"
    options.warn_unused(name, "exclude", "label_pattern", "labels", "variable", "sample_axis")
    if name == "digits":
        bunch = datasets.load_digits()
        images = bunch.images.astype(np.uint8)
    else:
        try:
            bunch = datasets.fetch_olivetti_faces()
        except OSError as error:
            raise OSError(f"scikit-learn could not download the Olivetti faces: {error}") from error
        images = bunch.images * np.float32(255)  # The scale of picture files, so of probes.
    variable = Variable(Path(name), "", images.shape, "numbers", images)
    return read_stack(variable, bunch.target, replace(options, sample_axis=0))


def _read_path(source: str, options: ReadOptions) -> Dataset:
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's version raises on '~name')
    if not source or not path.exists():
        raise FileNotFoundError(f"there is no file or folder '{source}'")
    if path.is_dir():
        path = _idx_images_in(path) or path
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{path} is empty")
    check_file_not_pointer(path)
    if is_array_file(path):
        return read_array_file(path, options)
    if path.is_dir():
        return read_folder(path, options)
    ending = path.suffix.lower()
    if ending == ".zip":
        return read_zip(path, options)
    for endings, advice in _NOT_READ.items():
        if ending in endings:
            raise InputError(f"{path} {advice}")
    if ending not in TEXT_ENDINGS:
        with path.open("rb") as file:
            if is_picture(file) or ending in image_suffixes():
                return _read_paths([str(path)], options)
    n_pixels = math.prod(options.image_shape) if options.image_shape else MIN_PIXELS
    table = read_table(path, min(n_pixels, MIN_PIXELS))
    if table.format.has_paths:
        return read_path_list(table, options)
    return read_pixel_table(table, options)


def _idx_images_in(folder: Path) -> Path | None:
    with os.scandir(folder) as listing:
        names = [entry.name for entry in listing if "images" in entry.name and entry.is_file()]
    names = sorted(name for name in names if IDX_NAME.search(name) and not is_hidden(name))
    names = [name for name in names if not (name.endswith(".gz") and name[:-3] in names)]
    if len(names) > 1:
        raise InputError(f"{folder} holds several sets, {some(names)}; give one of these files")
    return folder / names[0] if names else None


def _read_paths(paths: list[str], options: ReadOptions) -> Dataset:
    source = paths[0] if len(paths) == 1 else "the images given"
    options.warn_unused(source, "labels")
    if folders := [path for path in paths if Path(path).is_dir()]:
        raise InputError(f"{folders[0]} is a folder; give one folder, or only image files")
    dropped = excluded([path.replace(os.sep, "/") for path in paths], options.exclude)
    skipped = {path: "excluded" for path in paths if path.replace(os.sep, "/") in dropped}
    paths = [path for path in paths if path not in skipped]
    if not paths:
        raise InputError(f"no image is left after {option('exclude')}" if skipped else "no images")
    labels = None
    if options.label_pattern:
        labels = labels_by_pattern([p.replace(os.sep, "/") for p in paths], options.label_pattern)
    return read_files(source, paths, labels, skipped, options)
