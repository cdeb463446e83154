"""The images that a recogniser's command is given."""

import math
import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import subspace2d as s2d
from subspace2d.cli.data import DataOptions, read_data

_PICTURES = {".png", ".jpg", ".jpeg", ".pgm", ".ppm", ".bmp", ".tif", ".tiff", ".gif", ".webp"}
_LOADED_AT_ONCE = 2**27  # Pixels. More stay on disk, and are read in batches.
ONLY_PATHS = (1, 1)
"""The size at which files are opened when they are only to be listed. It admits any photograph."""


def read_images(
    sources: list[str],
    options: DataOptions,
    *,
    labelled: bool,
    detect: bool,
    preprocessing: Mapping[str, object] | None = None,
) -> "s2d.Dataset":
    """Load one data set or several image files. To ``detect`` faces, photographs stay whole."""
    import numpy as np

    if detect:
        if options.unit_length:
            raise ValueError("--unit-length is for images that are already cropped; leave it out")
        options, preprocessing = replace(options, size=None, equalize=False), None
    source = sources[0] if len(sources) == 1 else sources
    read = partial(read_data, source, labelled=labelled, preprocessing=preprocessing)
    with warnings.catch_warnings(record=True) as caught:  # A second reading would repeat them.
        data = read(replace(options, size=ONLY_PATHS) if detect else options, lazy=True)
    if detect and not (data.paths and all(map(os.path.isfile, data.paths))):
        return read(options, lazy=True)
    is_small = math.prod(data.images.shape) <= _LOADED_AT_ONCE
    if not detect and is_small and not isinstance(data.images, np.ndarray):
        return read(options)
    for warning in caught:
        warnings.warn(warning.message, stacklevel=2)
    return data


def read_for(
    model: "s2d.Matcher", sources: list[str], options: DataOptions | None, *, labelled: bool = False
) -> "s2d.Dataset":
    """Load images with a model's preprocessing. A --size takes the place of the model's."""
    options = options or DataOptions()
    steps = {name: value for name, value in model.preprocessing_.items() if value}
    if options.size:
        steps.pop("size", None)
    if steps.get("color"):
        options = replace(options, color=True)
    return read_images(
        sources, options, labelled=labelled, detect=model.detects_, preprocessing=steps
    )


def read_probes(
    model: "s2d.Matcher", sources: list[str], options: DataOptions | None
) -> tuple["s2d.Dataset | list[str]", list[str]]:
    """Give unlabelled images for a model, and a name for each."""
    are_pictures = all(Path(s).suffix.lower() in _PICTURES and Path(s).is_file() for s in sources)
    if are_pictures and options in (None, DataOptions()):
        return sources, sources  # The readers of data sets take long to import.
    data = read_for(model, sources, options)
    return data, names_in(data, sources[0])


def names_in(data: "s2d.Dataset", source: str) -> list[str]:
    """Each image's path, or its place in an array file."""
    return data.paths or [f"{source}[{index}]" for index in range(len(data.images))]
