"""What a data set holds: its sizes, classes, duplicates, blank images and skipped files."""

import hashlib
import math
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypedDict

import numpy as np

from subspace2d.core.arrays import size_text, spans
from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.errors import some

_SLAB_PIXELS = 2**22
_DETAILS_SHOWN = 6
_EXAMPLES = 4


class _Class(TypedDict):
    label: str | int
    count: int


class _StoredSize(TypedDict):
    size: list[int]
    count: int
    examples: list[str]


class _Image(TypedDict):
    index: int
    path: str | None
    label: str | int | None


class _SkippedFile(TypedDict):
    path: str
    reason: str


@dataclass(frozen=True, kw_only=True, repr=False)
class DatasetSummary:
    """What `inspect_dataset` found. ``print`` shows it, abridged.

    Attributes
    ----------
    source : str
        The data's name.
    n_images : int
        The number of images.
    image_shape : list of int
        The shape of one image, as loaded.
    dtype : str
        The type of the pixels.
    min, max : float
        The least and the greatest pixel.
    classes : list of dict
        The "label" and "count" of each.
    stored_sizes : list of dict
        The "size", "count" and a few "examples" for each size before resizing.
    n_distinct : int
        The number of images without their exact copies.
    duplicates : list of list of dict
        Groups of identical images. Each image has "index", "path" and "label".
    blank : list of dict
        The images of one level, in the same form.
    skipped : list of dict
        The "path" and "reason" of each file that was left out.
    warnings : list of str
        The text of each warning that loading gave.
    sheet : str or None
        The contact sheet's file.
    """

    source: str
    n_images: int
    image_shape: list[int]
    dtype: str
    min: float
    max: float
    classes: list[_Class]
    stored_sizes: list[_StoredSize]
    n_distinct: int
    duplicates: list[list[_Image]]
    blank: list[_Image]
    skipped: list[_SkippedFile]
    warnings: list[str] = field(default_factory=list)
    sheet: str | None = None
    _is_tensor: bool = False

    def to_dict(self) -> dict[str, object]:
        """Give the attributes as plain values, as ``subspace2d inspect --json`` prints them."""
        return {name: value for name, value in asdict(self).items() if not name.startswith("_")}

    def lines(self) -> list[str]:
        """Give the abridged text, without the warnings, a line at a time."""
        shape = self.image_shape
        if self._is_tensor:
            each = f"{size_text(shape)} (tensors of order {len(shape)})"
        else:
            each = f"{size_text(shape[:2])} (height x width){', in colour' if shape[2:] else ''}"
        blank = [self._name(image) for image in self.blank]
        sections = {
            "Data": [self.source],
            "Images": [f"{self.n_images:,} of {each}"],
            "Stored at": self._size_lines(),
            "Values": [f"{self.min:.6g} to {self.max:.6g}, {self.dtype}"],
            "Classes": self._class_lines(),
            "Duplicates": self._duplicate_lines(),
            "Blank": [f"{len(blank):,}: {some(blank)}"] if blank else [],
            "Skipped": self._skipped_lines(),
            "Sheet": [self.sheet or "none; --sheet sheet.png draws one"],
        }
        lines = []
        for title, texts in sections.items():
            if texts:
                heading, *details = texts
                n_more = len(details) - _DETAILS_SHOWN
                if n_more > 0:
                    details[_DETAILS_SHOWN:] = [f"and {n_more:,} more; --json lists them"]
                lines += [f"{title:<11}{heading}", *(f"{'':<13}{text}" for text in details)]
        return lines

    def __repr__(self) -> str:
        return "\n".join([*(f"warning: {text}" for text in self.warnings), *self.lines()])

    def _short(self, path: str) -> str:
        return path.removeprefix(f"{Path(self.source)}/")

    def _name(self, image: _Image) -> str:
        where = self._short(image["path"]) if image["path"] else f"image {image['index']}"
        return where if image["label"] is None else f"{where} ({image['label']})"

    def _size_lines(self) -> list[str]:
        if len(self.stored_sizes) == 1:
            stored = self.stored_sizes[0]["size"]
            return [] if stored == self.image_shape[:2] else [size_text(stored)]
        lines = [f"{len(self.stored_sizes):,} sizes"]
        for entry in self.stored_sizes:
            example = self._short(entry["examples"][0])
            lines.append(f"{entry['count']:,} of {size_text(entry['size'])}, such as {example}")
        return lines

    def _class_lines(self) -> list[str]:
        if not self.classes:
            return ["none: the images are unlabelled"]
        by_count = defaultdict(list)
        for entry in self.classes:
            by_count[entry["count"]].append(entry["label"])
        counts = sorted(by_count)
        span = f"{counts[0]:,} to {counts[-1]:,}" if len(counts) > 1 else f"{counts[0]:,}"
        heading = f"{len(self.classes):,}, with {span} images each"
        return [heading, *(f"{n:,} each: {some(by_count[n], 8)}" for n in counts)]

    def _duplicate_lines(self) -> list[str]:
        def has_one_label(copies: list[_Image]) -> bool:
            return len({image["label"] for image in copies}) == 1

        if not self.duplicates:
            return ["none"]
        n_conflicts = sum(not has_one_label(copies) for copies in self.duplicates)
        heading = (
            f"{self.n_images - self.n_distinct:,}, leaving {self.n_distinct:,} distinct images; "
            f"groups of copies with different labels: {n_conflicts:,}"
        )
        # Copies under different labels come first, as they point to a mistake.
        groups = sorted(self.duplicates, key=has_one_label)
        return [heading, *(some(list(map(self._name, copies))) for copies in groups)]

    def _skipped_lines(self) -> list[str]:
        if not self.skipped:
            return ["nothing"]
        by_reason = defaultdict(list)
        for file in self.skipped:
            by_reason[file["reason"]].append(self._short(file["path"]))
        lines = [f"{why} ({len(paths):,}): {some(paths, 2)}" for why, paths in by_reason.items()]
        return [f"{len(self.skipped):,}", *lines]


def class_indices(data: Dataset) -> dict[str | int, list[int]]:
    """Give each class's indices: names in the order of the data, numbers in their own order."""
    if data.labels is None:
        return {}
    classes = defaultdict(list)
    for index, label in enumerate(data.labels.tolist()):
        classes[label].append(index)
    return dict(classes.items() if data.labels.dtype.kind == "U" else sorted(classes.items()))


def summarize(data: Dataset, source: str) -> DatasetSummary:
    """Describe a data set, reading it once, a slab at a time."""
    images = data.images
    low, high = math.inf, -math.inf
    blank: list[int] = []
    first_with: dict[bytes, int] = {}
    copies: dict[int, list[int]] = {}
    for slab in spans(len(images), _SLAB_PIXELS // math.prod(images.shape[1:])):
        rows = images[slab].reshape(slab.stop - slab.start, -1) + 0  # Turns -0.0 into 0.0.
        lows, highs = rows.min(axis=1), rows.max(axis=1)
        low, high = min(low, lows.min().item()), max(high, highs.max().item())
        blank += (slab.start + np.flatnonzero(lows == highs)).tolist()
        for index, row in enumerate(rows, slab.start):
            first = first_with.setdefault(hashlib.sha256(row.tobytes()).digest(), index)
            if first != index:
                copies.setdefault(first, [first]).append(index)

    def entry(index: int) -> _Image:
        return {
            "index": index,
            "path": data.paths[index] if data.paths else None,
            "label": None if data.labels is None else data.labels[index].item(),
        }

    sizes = sorted(data._stored_sizes.items(), key=lambda item: -len(item[1]))
    return DatasetSummary(
        source=source,
        n_images=len(images),
        image_shape=list(images.shape[1:]),
        dtype=str(images.dtype),
        min=low,
        max=high,
        classes=[{"label": label, "count": len(at)} for label, at in class_indices(data).items()],
        stored_sizes=[
            {"size": list(size), "count": len(names) or len(images), "examples": names[:_EXAMPLES]}
            for size, names in sizes
        ],
        n_distinct=len(first_with),
        duplicates=[list(map(entry, copies[first])) for first in sorted(copies)],
        blank=list(map(entry, blank)),
        skipped=[{"path": path, "reason": reason} for path, reason in data.skipped.items()],
        _is_tensor=bool(data.preprocessing.get("tensor")),
    )
