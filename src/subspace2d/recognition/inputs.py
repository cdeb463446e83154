"""Sort what a `Recognizer` is given: arrays as scikit-learn takes them, or pictures of any kind."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from io import IOBase
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from subspace2d.core.arrays import is_foreign, size_text, to_numpy
from subspace2d.datasets.errors import some
from subspace2d.methods.validation import check_images
from subspace2d.recognition.encoders import Images
from subspace2d.recognition.reading import (
    ENCODED,
    Reader,
    Source,
    Sources,
    count,
    name_of,
    size_range,
)
from subspace2d.recognition.views import Indices

Pictures: TypeAlias = ArrayLike | Source | Iterable[Source]


def _listed(X: Pictures) -> object:
    """Make a list of one file, of an iterator, and of an array or a column of paths."""
    if isinstance(X, ENCODED):
        return [X]
    is_text = getattr(X, "ndim", 0) == 1 and np.asarray(X).dtype.kind in "OUT"
    if is_text or isinstance(X, Iterator | tuple):
        return list(X)  # type: ignore[arg-type, call-overload, unused-ignore]
    return to_numpy(X) if is_foreign(X) else X


def _as_pictures(X: object, reader: Reader) -> Sources | None:
    """Return ``X`` if the reader is to prepare its images, and None if it is a plain array."""
    if isinstance(X, list):
        if any(item is None or isinstance(item, ENCODED) for item in X):
            # An open file can be read only once, and by one thread.
            return [item.read() if isinstance(item, IOBase) else item for item in X]
        is_plain = all(np.ndim(item) < 2 for item in X[:1])
        if is_plain or not (reader.resizes or np.ndim(X[0]) > 2):
            return None
        return X
    shape = tuple(getattr(X, "shape", ()))
    is_one = shape[2:] in ((3,), (4,)) and shape[1:] != reader.shape and min(shape[:2]) > 4
    is_flat = len(shape) == 2 and reader.shape and shape[1] == np.prod(reader.shape)
    if (is_one and reader.resizes) or (len(shape) == 2 and reader.detect and not is_flat):
        raise ValueError(f"X is one {size_text(shape)} image, but a list is expected. Pass [X].")
    is_other_colour = shape[3:] in ((1,), (3,), (4,)) and shape[3:] != (3,) * reader.color
    if is_other_colour or (len(shape) in (3, 4) and reader.resizes):
        return X  # type: ignore[return-value]
    return None


def probe_sources(model: BaseEstimator, X: Pictures, reader: Reader) -> Sources:
    """Check images for a fitted model."""
    given = _listed(X)
    if (isinstance(given, list) and not given) or getattr(given, "shape", ())[:1] == (0,):
        return []
    if (pictures := _as_pictures(given, reader)) is None:
        return check_images(model, given, reset=False, color=reader.color, stream=True)
    return pictures


def has_colour(X: Pictures) -> bool:
    """Whether ``X`` is an array of colour images."""
    return getattr(X, "shape", ())[3:] == (3,)


@dataclass
class TrainingSet:
    """Training images, which are read in batches as they are needed.

    ``used`` has the position in ``sources`` of each. Photographs without a face have none.
    """

    sources: Sources
    used: Indices
    reader: Reader
    n_jobs: int | None
    crops: Images | None = None
    sizes: set[tuple[int, ...]] = field(default_factory=set)

    @classmethod
    def of(
        cls, model: BaseEstimator, X: Pictures, reader: Reader, n_jobs: int | None
    ) -> "TrainingSet":
        """Check the images of a fit, and settle the model's ``image_shape_``."""
        given = _listed(X)
        if (sources := _as_pictures(given, reader)) is None:
            sources = check_images(model, given, reset=True, color=reader.color, stream=True)
            shape = reader.shape or sources.shape[1:]
            is_recorded = shape == sources.shape[1:]
        elif not count(sources):
            raise ValueError("There must be at least one image.")
        else:
            shape = reader.shape or reader.read(sources, slice(0, 1), None).images.shape[1:]
            is_recorded = False
        if not is_recorded:
            check_images(model, np.zeros((1, *shape)), reset=True, color=reader.color)
        return cls.read_by(replace(reader, shape=tuple(map(int, shape))), sources, n_jobs)

    @classmethod
    def read_by(cls, reader: Reader, sources: Sources, n_jobs: int | None) -> "TrainingSet":
        """Take sources for a reader that knows its shape. Faces are found now, and only once."""
        if not reader.detect:
            return cls(sources, np.arange(count(sources)), reader, n_jobs)
        batches = [batch for _, batch in reader.batches(sources, n_jobs, which="large")]
        if not (batches := [batch for batch in batches if len(batch.index)]):
            raise ValueError("No face was found in any of the photographs.")
        index = np.concatenate([batch.index for batch in batches])
        used, largest, faces = np.unique(index, return_index=True, return_counts=True)
        if crowded := [name_of(sources, position) for position in used[faces > 1]]:
            warnings.warn(
                f"There are several faces in {some(crowded, 20)}. The largest is taken for the "
                "person named; if that is someone else, crop the photograph.",
                stacklevel=4,
            )
        crops = np.concatenate([batch.images for batch in batches])[largest]
        return cls(sources, used, reader, n_jobs, crops)

    @property
    def skipped(self) -> list[int]:
        """The positions of the sources that gave no image."""
        return np.setdiff1d(np.arange(count(self.sources)), self.used).tolist()

    def __getitem__(self, index: Indices | slice) -> Images:
        if self.crops is not None:
            return self.crops[index]
        parts = []
        for span in self.reader.spans(self.sources, len(positions := self.used[index])):
            batch = self.reader.read(self.sources, positions[span], self.n_jobs)
            self.sizes |= batch.sizes
            parts.append(batch.images)
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def __iter__(self) -> Iterator[Images]:
        return (self[span] for span in self.reader.spans(self.sources, len(self.used)))

    def fitted_reader(self) -> Reader:
        """The reader, knowing the sizes that it has resized."""
        is_resized = self.sizes - {self.reader.shape[:2]}
        return replace(self.reader, sizes=size_range(self.sizes)) if is_resized else self.reader
