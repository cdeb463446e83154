"""What the recogniser's commands share: opening a model, and reading images for it."""

import math
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from subspace2d.cli.data import DataOptions, read_data

if TYPE_CHECKING:
    from subspace2d.recognition.gallery import Labels
    from subspace2d.recognition.matcher import Matcher
    from subspace2d.recognition.reading import Reader, Sources
    from subspace2d.recognition.recognizer import Recognizer
    from subspace2d.recognition.results import Label

_PICTURES = {".png", ".jpg", ".jpeg", ".pgm", ".ppm", ".bmp", ".tif", ".tiff", ".gif", ".webp"}
_LOADED_AT_ONCE = 2**27  # Pixels. More stay on disk, and are read in batches.


def open_recognizer(path: Path) -> "Recognizer":
    """Load a model file that must hold a trained recogniser."""
    from subspace2d.persistence.models import load
    from subspace2d.recognition.recognizer import Recognizer

    model = load(path)
    if not isinstance(model, Recognizer):
        raise ValueError(f"{path} holds a {type(model).__name__}; `train` makes a recogniser")
    if not model.__sklearn_is_fitted__():
        raise ValueError(f"{path} holds a recogniser that was saved before it was fitted")
    return model


def open_matcher(path: Path) -> "Matcher":
    """Open a recogniser to match images, without scikit-learn if its encoder needs none."""
    from subspace2d.persistence.models import damage_in, read
    from subspace2d.recognition.stored import from_plain, holds_estimators

    stored = read(path)
    if stored.name == "recognizer" and (plain := stored.state.get("matcher")):
        with damage_in(path):
            if not holds_estimators(plain):
                return from_plain(plain)
    return open_recognizer(path)._matcher


@contextmanager
def editing(path: Path, jobs: int | None = None) -> Iterator["Recognizer"]:
    """Yield the recogniser in a file and write it back, while other commands wait their turn."""
    from subspace2d.core.atomic import exclusive
    from subspace2d.persistence.models import save

    path.stat()  # A mistyped name must not leave a lock file.
    with exclusive(path):
        model = open_recognizer(path)
        stored_jobs = model.n_jobs
        yield model.set_params(n_jobs=jobs)
        save(model.set_params(n_jobs=stored_jobs), path)


class Input(NamedTuple):
    """Images for a recogniser, with what the command line knows of them."""

    sources: "Sources"
    names: Sequence[str]
    labels: "Labels | None" = None
    are_files: bool = True
    preprocessing: Mapping[str, object] = {}
    sizes: Iterable[tuple[int, ...]] = ()


def read_input(
    sources: list[str],
    options: DataOptions | None,
    *,
    labelled: bool,
    detect: bool,
    preprocessing: Mapping[str, object] | None = None,
) -> Input:
    """Open one data set or several image files. To ``detect`` faces, photographs stay whole."""
    source, options = sources[0] if len(sources) == 1 else sources, options or DataOptions()
    if detect:
        options, preprocessing = replace(options, size=None, equalize=False), None
    read = partial(read_data, source, labelled=labelled, preprocessing=preprocessing)
    with warnings.catch_warnings(record=True) as caught:
        # The recogniser reads photographs itself, so only their paths are wanted here.
        data = read(replace(options, size=(1, 1)) if detect else options, lazy=True)
    paths = data.paths or []
    on_disk = detect and paths and not options.transpose and all(map(os.path.isfile, paths))
    is_small = math.prod(data.images.shape) <= _LOADED_AT_ONCE
    if detect and not on_disk:
        data = read(options, lazy=True)
    elif is_small and not detect and not hasattr(data.images, "flags"):
        data = read(options)
    else:
        for warning in caught:
            warnings.warn(warning.message, stacklevel=2)
    names = data.paths or [f"{sources[0]}[{index}]" for index in range(len(data.images))]
    images = list(names) if on_disk else data.images
    return Input(
        images, names, data.labels, bool(data.paths), data.preprocessing, data._stored_sizes
    )


def read_for(
    reader: "Reader", sources: list[str], options: DataOptions | None, *, labelled: bool
) -> Input:
    """Open images for a model, to be prepared as its training images were."""
    from subspace2d.core.arrays import size_text

    options = options or DataOptions()
    are_pictures = all(Path(s).suffix.lower() in _PICTURES and Path(s).is_file() for s in sources)
    if are_pictures and not labelled and options == DataOptions():
        return Input(list(sources), sources)  # The data set readers take long to import.
    stored = {name: value for name, value in reader.preprocessing.items() if value}
    if options.size:
        stored.pop("size", None)
    if options.equalize and reader.preprocessing.get("equalize") is False:
        raise ValueError("the model was trained without --equalize, so its probes must be too")
    detect = bool(reader.detect)
    options = replace(options, color=options.color or reader.color)
    images = read_input(sources, options, labelled=labelled, detect=detect, preprocessing=stored)
    if not detect and (shape := images.sources.shape[1:3]) != reader.shape[:2]:  # type: ignore[union-attr]
        wanted = size_text(reader.shape[:2])
        raise ValueError(
            f"{sources[0]}: the model takes images of {wanted} (height x width), not "
            f"{size_text(shape)}; if these are cropped alike, --size {wanted} resizes them"
        )
    reader.warn_of_sizes(images.sizes)
    return images


def as_gallery_labels(classes: "Labels", labels: Iterable["Label"]) -> list["Label"]:
    """Match labels with the gallery's by their text: ``7`` finds 7, and ``007`` does not."""
    from subspace2d.datasets.file_names import normalize_label

    exact = {str(label): label for label in classes.tolist()}
    known = {normalize_label(text): label for text, label in exact.items()}

    def match(label: "Label") -> "Label":
        spelled = normalize_label(label) if isinstance(label, str) else label
        return exact.get(str(label), known.get(str(spelled), spelled))

    return [match(label) for label in labels]
