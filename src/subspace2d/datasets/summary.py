"""What a data set holds: the facts that ``subspace2d inspect`` prints."""

import hashlib
import math
from collections import defaultdict
from typing import Any

import numpy as np

from subspace2d.core.arrays import Array, spans
from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.lazy import LazyImages

_SLAB_PIXELS = 2**22


def members(data: Dataset) -> dict[Any, list[int]]:
    """Give each class's indices: names in the order of the data, numbers in their own order."""
    if data.labels is None:
        return {}
    classes = defaultdict(list)
    for index, label in enumerate(data.labels.tolist()):
        classes[label].append(index)
    return dict(classes.items() if data.labels.dtype.kind == "U" else sorted(classes.items()))


def first_two_modes(tensors: Array) -> LazyImages:
    """Give tensors as images that can be drawn, by taking the mean over their further modes."""

    def read(start: int, stop: int) -> np.ndarray:
        return tensors[start:stop].mean(axis=tuple(range(3, tensors.ndim)))

    return LazyImages("tensors", read, tensors.shape[:3], np.dtype(np.float64))


def summarize(data: Dataset) -> dict[str, Any]:
    """Describe a data set in plain values, reading it once, a slab at a time."""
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

    def entry(index: int) -> dict[str, Any]:
        return {
            "index": index,
            "path": data.paths[index] if data.paths else None,
            "label": None if data.labels is None else data.labels[index].item(),
        }

    sizes = sorted(data._stored_sizes.items(), key=lambda item: -item[1].count)
    return {
        "n_images": len(images),
        "image_shape": list(images.shape[1:]),
        "dtype": str(images.dtype),
        "min": low,
        "max": high,
        "classes": [{"label": label, "count": len(at)} for label, at in members(data).items()],
        "stored_sizes": [
            {"size": list(size), "count": sized.count, "examples": sized.examples}
            for size, sized in sizes
        ],
        "n_distinct": len(first_with),
        "duplicates": [list(map(entry, copies[first])) for first in sorted(copies)],
        "blank": list(map(entry, blank)),
        "skipped": [{"path": path, "reason": reason} for path, reason in data.skipped.items()],
    }
