"""Rows of pictures on one ``Axes``."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from subspace2d.evaluation.names import Names
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.report.figures import drawable, new_axes, wrapped

_GAP = 0.06


def gallery(
    rows: Sequence[tuple[str, np.ndarray | list[np.ndarray]]],
    ax: Axes,
    *,
    columns: Sequence[object] = (),
    xlabel: str = "",
    signed: bool = False,
) -> Axes:
    """Named rows of images, which may differ in shape.

    All are on the grey scale of the first row or, if ``signed``, each on its own about zero.
    """
    low, high = (float(f([f(image) for image in rows[0][1]])) for f in (np.min, np.max))
    tall, wide = np.max([_extent(image) for _, images in rows for image in images], axis=0)
    step = np.array([tall, wide]) + _GAP * max(tall, wide)
    for row, (_, images) in enumerate(rows):
        for column, image in enumerate(images):
            if signed:
                high = float(np.abs(image).max())
                low = -high
            (y, x), (down, across) = step * (row, column), _extent(image) / 2
            ax.imshow(
                ((image.astype(float) - low) / (high - low or 1)).clip(0, 1),
                cmap="RdBu_r" if signed else "gray",
                vmin=0,
                vmax=1,
                interpolation="none",
                extent=(x - across, x + across, y + down, y - down),
            )
    ax.set_xlim(-step[1] / 2, step[1] * (max(len(images) for _, images in rows) - 0.5))
    ax.set_ylim(step[0] * (len(rows) - 0.5), -step[0] / 2)
    ax.set_yticks(step[0] * np.arange(len(rows)), [drawable(n, 28) for n, _ in rows], fontsize=9)
    ax.set_xticks(step[1] * np.arange(len(columns)), [wrapped(str(c), 11) for c in columns], size=8)
    ax.set_xlabel(xlabel)
    ax.set_facecolor("#b4c7d6")  # Unlike white or black, this is never taken for a pixel.
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def _extent(image: np.ndarray) -> np.ndarray:
    """Height and width, with a sliver thickened until it can be seen."""
    return np.maximum(image.shape[:2], max(image.shape[:2]) / 5)


def gallery_axes(n_rows: int, image: np.ndarray, n_columns: int = 6) -> Axes:
    """Axes whose figure is about the shape of such a gallery."""
    tall, wide = _extent(image)
    return new_axes(5.6, 0.6 + n_rows * min(max(4.6 / n_columns * tall / wide, 0.25), 1.0))


def examples(result: Reconstruction, names: Names, ax: Axes) -> Axes:
    """Some images, and what each method makes of them."""
    rebuilt = [(names[method], images) for method, images in result.rebuilt.items()]
    rows = [*result.examples.items(), *rebuilt]
    if (result.protocol.data.preprocessing or {}).get("unit_length"):
        # Their peaks differ manyfold, so each column gets the scale of its own original.
        peaks = [np.abs(image).max() or 1 for image in result.examples["original"]]
        rows = [(name, (images.T / peaks).T) for name, images in rows]
    return gallery(rows, ax, columns=result.example_names)


def bases(result: Reconstruction, names: Names, ax: Axes) -> Axes:
    """The leading basis images: red is positive, and blue negative."""
    rows = [
        (f"{names[method]}, {side}" if len(sides) > 1 else names[method], images)
        for method, sides in result.bases.items()
        for side, images in sides.items()
    ]
    if not rows:
        raise ValueError("None of these methods has basis images.")
    columns = range(1, max(len(images) for _, images in rows) + 1)
    return gallery(rows, ax, columns=columns, xlabel="Component", signed=True)
