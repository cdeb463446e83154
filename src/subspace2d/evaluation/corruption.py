"""Seeded damage to images, by which robust methods are judged."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from subspace2d.core.parameters import check_choice, check_number
from subspace2d.core.stacks import require_finite
from subspace2d.registry import parse

_KINDS = ("block", "salt-pepper", "gaussian")
_PARTS = ("train", "test")

_Function: TypeAlias = Callable[..., np.ndarray]
Corrupt: TypeAlias = str | _Function | Mapping[str, _Function]
"""The ``corrupt`` argument."""


class Corruption(NamedTuple):
    """Damage to a ``share`` of the images, over an ``area`` of each, ``on`` one part or both."""

    kind: str
    share: float
    area: float
    sigma: float
    on: str

    @classmethod
    def read(cls, text: str) -> "Corruption":
        """Read ``KIND:SHARE``, which ``:area=A``, ``:sigma=S`` and ``:on=PART`` may follow."""
        kind, colon, rest = text.partition(":")
        if not colon:
            raise ValueError(f"Write corruption as block:0.2 or gaussian:0.2; got {text!r}.")
        is_named = "=" in rest.partition(":")[0]
        kind, settings = parse(text if is_named else f"{kind}:share={rest}")
        check_choice("The kind of corruption", kind, _KINDS)
        known = ["share", "area", "on", *["sigma"] * (kind == "gaussian")]
        for key in settings:
            check_choice("A setting of the corruption", key, known)
        usual = cls(kind, 1.0, 1.0 if kind == "gaussian" else 0.25, 0.1, "train")
        corruption = usual._replace(**settings)  # type: ignore[arg-type]
        check_number("The share of images to corrupt", corruption.share, 0, 1)
        check_number("The area to corrupt", corruption.area, 0, 1, above=True)
        check_number("sigma", corruption.sigma, 0, above=True)
        check_choice("on", corruption.on, (*_PARTS, "both"))
        return corruption

    def apply(self, images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Damage the images in place, if their type allows, and return them.

        A pixel takes the least or the greatest value in the images, at random. Gaussian noise has
        ``sigma`` times that range for its standard deviation, and is clipped to the range.
        """
        n, height, width = images.shape[:3]
        low, high = images.min(), images.max()
        extremes = np.array([low, high]).reshape(2, *[1] * (images.ndim - 3))
        damaged = images.astype(float) if self.kind == "gaussian" else images
        tall, wide = (max(round(side * math.sqrt(self.area)), 1) for side in (height, width))
        for index in rng.permutation(n)[: round(self.share * n)]:
            if self.kind == "block":
                mask = np.zeros((height, width), dtype=bool)
                top, left = rng.integers([height - tall + 1, width - wide + 1])
                mask[top : top + tall, left : left + wide] = True
            else:
                mask = rng.random((height, width)) < self.area
            if self.kind == "gaussian":
                noisy = rng.normal(damaged[index][mask], self.sigma * (float(high) - float(low)))
                damaged[index][mask] = noisy.clip(low, high)
            else:
                damaged[index][mask] = extremes[rng.integers(2, size=mask.sum())]
        return damaged


@dataclass(frozen=True)
class Damage:
    """A function for the "train" images, the "test" images or each, under a name for reports."""

    name: str
    functions: Mapping[str, _Function]
    is_users: bool = False
    """A user's function gets floats, which its arithmetic cannot overflow."""

    def apply(self, images: np.ndarray, part: str, rng: np.random.Generator) -> np.ndarray:
        """A damaged copy of the images, or the images themselves if that part is spared."""
        if (function := self.functions.get(part)) is None:
            return images
        copy = np.array(images, dtype=float if self.is_users else None)
        damaged = np.asarray(function(copy, rng) if _takes_rng(function) else function(copy))
        if damaged.shape != images.shape:
            raise ValueError(
                f"{self.name} must return images of shape {images.shape}; got {damaged.shape}."
            )
        require_finite(damaged)
        return damaged


def _name(function: _Function) -> str:
    if isinstance(function, partial):
        settings = (f"{key}={value}" for key, value in function.keywords.items())
        return ":".join([_name(function.func), *settings])
    return getattr(function, "__name__", type(function).__name__)


def _takes_rng(function: _Function) -> bool:
    parameters = list(inspect.signature(function).parameters.values())[1:2]
    return any(p.default is p.empty or p.name in ("rng", "random_state") for p in parameters)


def read_damage(corrupt: Corrupt | None) -> Damage | None:
    """Read a function, one for each part, or ``KIND:SHARE`` and any settings. "none" is None."""
    if corrupt is None or (isinstance(corrupt, str) and corrupt.strip().lower() == "none"):
        return None
    if isinstance(corrupt, str):
        return _from_text(corrupt)
    functions = dict(corrupt) if isinstance(corrupt, Mapping) else {"train": corrupt}
    if not (functions and set(functions) <= set(_PARTS) and all(map(callable, functions.values()))):
        raise ValueError(
            f"corrupt is text, a function, or functions under 'train' and 'test'; not {corrupt!r}."
        )
    names = (f"{_name(function)}:on={part}" for part, function in functions.items())
    return Damage(", ".join(names), functions, is_users=True)


def _from_text(text: str) -> Damage:
    corruption = Corruption.read(text)
    return Damage(
        text, {part: corruption.apply for part in _PARTS if corruption.on in (part, "both")}
    )
