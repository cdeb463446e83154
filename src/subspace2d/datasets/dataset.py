"""What every reader gives back."""

from dataclasses import dataclass, field

import numpy as np

from subspace2d.core.arrays import size_text
from subspace2d.datasets.images import ImageSource
from subspace2d.datasets.lazy import LazyImages
from subspace2d.datasets.options import ReadOptions


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Images, with their labels and where they came from.

    Attributes
    ----------
    images : ndarray of shape (n, height, width) or (n, height, width, 3)
        Of shape (n, d1, ..., dN) with ``tensor=True``. C-ordered; uint8 for 8-bit data, otherwise
        floating point. With ``lazy=True`` it may be a stand-in with ``shape``, ``ndim``, ``dtype``
        and ``len``, which reads when indexed.
    labels : ndarray of shape (n,) or None
        Text where they come from names or lists; integers where an array holds numbers.
    paths : list of str or None
        Each image's file, or None where the images come from an array.
    skipped : dict of str to str
        The reason for each file that was left out.
    preprocessing : dict
        ``load_dataset(probe, **preprocessing)`` prepares a probe as these images were. The keys
        are "size", "color", "equalize" and, only where they are set, "unit_length" and "tensor". A
        `Recognizer` that is fitted on the data set keeps it.
    source : str or None
        The path or name that it was loaded from, by which results and reports know it.
    """

    images: np.ndarray | LazyImages
    labels: np.ndarray | None = None
    paths: list[str] | None = None
    skipped: dict[str, str] = field(default_factory=dict)
    preprocessing: dict[str, object] = field(default_factory=dict)
    _stored_sizes: dict[tuple[int, ...], list[str]] = field(default_factory=dict)
    """The images' names by their size before resizing. Those in one array have no names."""
    _files: ImageSource | None = None
    """The images before their preprocessing, if they are files on disk."""
    source: str | None = None
    _options: ReadOptions | None = None
    """How it was read, so that its test sets are read alike."""

    def _image_source(self, *, whole: bool) -> ImageSource:
        """The prepared images or, if ``whole`` ones are wanted and on disk, their files."""
        if whole and self._files is not None:
            return self._files
        return ImageSource(self.images, self.paths, original_sizes=tuple(self._stored_sizes))

    def __repr__(self) -> str:
        classes = "unlabelled" if self.labels is None else f"{len(set(self.labels))} classes"
        return (
            f"<Dataset: {len(self.images)} images of {size_text(self.images.shape[1:])}, {classes}>"
        )
