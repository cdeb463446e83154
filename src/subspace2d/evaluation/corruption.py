"""Seeded damage to images, by which robust methods are judged."""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeAlias

import numpy as np

from subspace2d.core.parameters import check_choice, check_number
from subspace2d.core.stacks import require_finite
from subspace2d.registry import parse

CLEAN = "none"
_PARTS = ("train", "test")
_PART_NAMES = {"train": "training", "test": "test", "both": "training and test"}
# For each kind, what its images are called, and what is said of them.
_KINDS = {
    "block": ("occluded", "have {area} of their area hidden by a block of black and white dots"),
    "salt-pepper": ("speckled", "have salt-and-pepper noise on {area} of their pixels"),
    "gaussian": (
        "noisy",
        "have Gaussian noise on {area} of their pixels, with a standard deviation of {sigma} times "
        "the range of the pixels",
    ),
}

_Function: TypeAlias = Callable[..., np.ndarray]
Corrupt: TypeAlias = str | _Function | Mapping[str, _Function]
"""The ``corrupt`` argument."""


@dataclass(frozen=True)
class Corruption:
    """Damage to a ``share`` of the images, over an ``area`` of each, ``on`` one part or both.

    ``text`` is what a result records, and ``given`` lists the settings that it has. For a user's
    function, ``kind`` is None and only the text means anything.
    """

    text: str
    kind: str | None = None
    share: float = 1.0
    area: float = 0.25
    sigma: float = 0.1
    on: str = "train"
    given: tuple[str, ...] = ()

    @classmethod
    def read(cls, text: str) -> Self:
        """Read ``KIND:SHARE``, which ``:area=A``, ``:sigma=S`` and ``:on=PART`` may follow."""
        kind, colon, rest = text.partition(":")
        if not colon:
            raise ValueError(f"Write corruption as block:0.2 or gaussian:0.2; got {text!r}.")
        is_named = "=" in rest.partition(":")[0]
        kind, settings = parse(text if is_named else f"{kind}:share={rest}")
        check_choice("The kind of corruption", kind, _KINDS)
        known, defaults = ["share", "area", "on"], {}
        if kind == "gaussian":
            known, defaults = [*known, "sigma"], {"area": 1.0}
        for key in settings:
            check_choice("A setting of the corruption", key, known)
        corruption = cls(text, kind, given=tuple(settings), **defaults | settings)  # type: ignore[arg-type]
        check_number("The share of images to corrupt", corruption.share, 0, 1)
        check_number("The area to corrupt", corruption.area, 0, 1, above=True)
        check_number("sigma", corruption.sigma, 0, above=True)
        check_choice("on", corruption.on, _PART_NAMES)
        return corruption

    @classmethod
    def recorded(cls, text: str | None) -> Self | None:
        """The corruption that a result recorded by this text, or None for clean images."""
        if text is None or text == CLEAN:
            return None
        if re.fullmatch(r"\w+:on=\w+", text):  # A user's function, which may be called "block".
            return cls(text)
        try:
            return cls.read(text)
        except ValueError:
            return cls(text)

    @property
    def label(self) -> str:
        """A few words for the head of a column."""
        if self.kind is None:
            return self.text
        images = "images" if self.on == "train" else f"{_PART_NAMES[self.on]} images"
        extras = [f"{key} {getattr(self, key)}" for key in self.given if key in ("area", "sigma")]
        return ", ".join([f"{self.share * 100:g}% of {images} {_KINDS[self.kind][0]}", *extras])

    @property
    def description(self) -> tuple[str, str]:
        """A clause in two parts: how many images are damaged, and how."""
        if self.kind is None:
            return "images", f"are damaged by {self.text}"
        how = _KINDS[self.kind][1].format(area=f"{self.area * 100:g}%", sigma=self.sigma)
        return f"{self.share * 100:g}%", f"of the {_PART_NAMES[self.on]} images {how}"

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
    """A corruption, ready to apply: a function for the "train" images, the "test" ones or each."""

    corruption: Corruption
    functions: Mapping[str, _Function]

    def apply(self, images: np.ndarray, part: str, rng: np.random.Generator) -> np.ndarray:
        """A damaged copy of the images, or the images themselves if that part is spared."""
        if (function := self.functions.get(part)) is None:
            return images
        # A user's function gets floats, which its arithmetic cannot overflow.
        copy = np.array(images, dtype=None if self.corruption.kind else float)
        damaged = np.asarray(function(copy, rng) if _takes_rng(function) else function(copy))
        if damaged.shape != images.shape:
            raise ValueError(
                f"{self.corruption.text} must return images of shape {images.shape}; got "
                f"{damaged.shape}."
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
    if corrupt is None or (isinstance(corrupt, str) and corrupt.strip().lower() == CLEAN):
        return None
    if isinstance(corrupt, str):
        corruption = Corruption.read(corrupt)
        parts = [part for part in _PARTS if corruption.on in (part, "both")]
        return Damage(corruption, dict.fromkeys(parts, corruption.apply))
    functions = dict(corrupt) if isinstance(corrupt, Mapping) else {"train": corrupt}
    if not (functions and set(functions) <= set(_PARTS) and all(map(callable, functions.values()))):
        raise ValueError(
            f"corrupt is text, a function, or functions under 'train' and 'test'; not {corrupt!r}."
        )
    names = (f"{_name(function)}:on={part}" for part, function in functions.items())
    return Damage(Corruption(", ".join(names)), functions)
