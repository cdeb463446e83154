"""A picture of a data set, with a row for each class, in which a wrong reading is plain to see."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from matplotlib.figure import Figure

from subspace2d.datasets.lazy import LazyImages
from subspace2d.report.figures import drawable

_Item = TypeVar("_Item")

_MAX_ROWS = 120
_PER_ROW = 10
_LONGEST_SIDE = 72
_LONGEST_CAPTION = 28
_DPI = 100
_GAP = 3
_TOP = 44
_LETTER = 8


def _spread(items: Sequence[_Item], most: int) -> list[_Item]:
    """Pick up to ``most`` items evenly, the first and last among them."""
    picks = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[pick] for pick in picks]


def contact_sheet(
    images: np.ndarray | LazyImages, classes: dict[str, list[int]] | None, title: str
) -> Figure:
    """Draw some images of each class, all on one grey scale. ``classes`` holds their indices."""
    if classes:
        rows = [
            (f"{drawable(name, _LONGEST_CAPTION)} ({len(indices):,})", _spread(indices, _PER_ROW))
            for name, indices in _spread([*classes.items()], _MAX_ROWS)
        ]
        shown = f"{len(rows):,} of {len(classes):,} classes, "
    else:
        picks = _spread(range(len(images)), 10 * _PER_ROW)
        runs = [picks[start : start + _PER_ROW] for start in range(0, len(picks), _PER_ROW)]
        rows, shown = [(f"from {run[0]:,}", run) for run in runs], "unlabelled, "

    height, width = images.shape[1:3]
    tall, wide = (max(round(n * _LONGEST_SIDE / max(height, width)), 16) for n in (height, width))
    tiles = {index: _tile(images[index], tall, wide) for _, picks in rows for index in picks}
    low = min(float(tile.min()) for tile in tiles.values())
    high = max(float(tile.max()) for tile in tiles.values())

    margin = _LETTER * (max(len(caption) for caption, _ in rows) + 3)
    block = margin + max(len(picks) for _, picks in rows) * (wide + _GAP)
    blocks = max(1, round(math.sqrt(len(rows) * (tall + _GAP) / block)))
    per_block = math.ceil(len(rows) / blocks)
    canvas = np.ones((_TOP + per_block * (tall + _GAP) + 8, max(blocks * block + 8, 640), 3), "f4")
    figure = Figure(figsize=(canvas.shape[1] / _DPI, canvas.shape[0] / _DPI), dpi=_DPI)

    def write(x: float, y: float, text: str, align: str) -> None:
        at = (x / canvas.shape[1], 1 - y / canvas.shape[0])
        figure.text(*at, text, ha=align, va="center", size=9)

    for number, (caption, picks) in enumerate(rows):
        column, row = divmod(number, per_block)
        top, left = _TOP + row * (tall + _GAP), column * block + margin
        write(left - 6, top + tall / 2, caption, "right")
        for place, index in enumerate(picks):
            x = left + place * (wide + _GAP)
            shade = (tiles[index] - low) / (high - low or 1)
            canvas[top - 1 : top + tall + 1, x - 1 : x + wide + 1] = 0.75
            canvas[top : top + tall, x : x + wide] = np.atleast_3d(shade.clip(0, 1))
    write(8, 12, drawable(title, 75), "left")
    shown += f"{len(tiles):,} of {len(images):,} images, {height} high and {width} wide"
    write(8, 29, f"{shown}; black is {low:.4g}, white {high:.4g}", "left")
    figure.figimage(canvas, origin="upper", zorder=-1)
    return figure


def _tile(image: np.ndarray, tall: int, wide: int) -> np.ndarray:
    """Scale an image by picking pixels, which keeps its levels as they are."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for old, new in zip(image.shape, (tall, wide), strict=False)
    )
    return image[np.ix_(rows, columns)].astype(np.float64)
