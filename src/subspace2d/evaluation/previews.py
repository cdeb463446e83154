"""The small arrays that a result keeps for its figures, so that it needs no fitted model."""

import math

import numpy as np

from subspace2d.core import stacks
from subspace2d.core.arrays import Stack

_SHOWN = 6
_LONGEST_SIDE = 256


def spread(positions: np.ndarray) -> list[int]:
    """A few of these positions, evenly spread."""
    return positions[np.unique(np.linspace(0, len(positions) - 1, _SHOWN).astype(int))].tolist()


def examples(images: Stack, picks: list[int]) -> np.ndarray:
    """The images at these positions."""
    shown = np.concatenate([stacks.read(images, slice(i, i + 1)) for i in picks])
    for index, image in zip(picks, shown, strict=True):
        stacks.require_finite(image[None], index)
    return shown


def thin(images: np.ndarray) -> np.ndarray:
    """A float32 copy of every so many pixels. A tensor is shown by its middle slice."""
    if images.shape[3:] != (3,):
        images = images[(..., *(length // 2 for length in images.shape[3:]))]
    step = math.ceil(max(images.shape[1:3]) / _LONGEST_SIDE)
    return images[:, ::step, ::step].astype(np.float32)


def variance(model: object) -> dict[str, np.ndarray]:
    """The cumulative share of the variance on each side, if the model reports one."""
    ratios = getattr(model, "explained_variance_ratio_", {})
    sides = ratios if isinstance(ratios, dict) else {"flat": ratios}
    return {side: np.cumsum(shares) for side, shares in sides.items()}


def bases(model: object, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """The leading basis images. A vector of one side is repeated along the other."""
    height, width = shape[:2]
    if len(shape) > 2:
        return {}
    rows, left, right = (
        np.asarray(getattr(model, name, None))
        for name in ("components_", "left_basis_", "right_basis_")
    )
    pictures = {}
    if rows.shape[1:] == (height * width,):
        pictures["flat"] = rows[:_SHOWN].reshape(-1, *shape)
    if right.shape[:-1] == (width,):
        pictures["right"] = right.T[:_SHOWN, None, :]
    if left.shape[:-1] == (height,):
        pictures["left"] = left.T[:_SHOWN, :, None]
    if len(pictures) == 2 and getattr(model, "scheme", None) != "direct":
        pairs = zip(pictures["left"], pictures["right"], strict=False)
        pictures = {"both": np.array([column * row for column, row in pairs])}
    return {side: thin(np.broadcast_to(b, (len(b), *shape))) for side, b in pictures.items()}
