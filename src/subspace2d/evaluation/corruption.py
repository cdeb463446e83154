"""Seeded damage to images, by which robust methods are judged."""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeAlias

import numpy as np

from subspace2d.core import memory
from subspace2d.core.arrays import size_text
from subspace2d.core.parameters import check_choice, check_number
from subspace2d.core.stacks import require_finite
from subspace2d.datasets.preprocessing import to_unit_length, to_unit_peak
from subspace2d.registry import parse

CLEAN = "none"
_PARTS = ("train", "test")
_PART_NAMES = {"train": "training", "test": "test", "both": "training and test"}
_OUTLIERS = "outliers"
# For each kind, what its images are called, and its settings.
_KINDS = {
    "block": ("occluded", ("share", "area", "size", "fill", "on")),
    "salt-pepper": ("speckled", ("share", "area", "on")),
    "gaussian": ("noisy", ("share", "area", "on", "sigma")),
    _OUTLIERS: ("", ("share", "number")),
}
_DOTS = "dots"
_SOLID_FILLS = ("black", "white")

_Function: TypeAlias = Callable[..., np.ndarray]
Corrupt: TypeAlias = str | _Function | Mapping[str, _Function]
"""The ``corrupt`` argument."""


@dataclass(frozen=True)
class Corruption:
    """Damage to a ``share`` of the images, over an ``area`` of each, ``on`` one part or both.

    A block may have a ``size`` in pixels in place of the area. Outliers are further training
    images: a ``share`` of those that there are, or a ``number``.

    ``text`` is what a result records, and ``given`` lists the settings that it has. For a user's
    function, ``kind`` is None and only the text means anything.
    """

    text: str
    kind: str | None = None
    share: float = 1.0
    area: float = 0.25
    sigma: float = 0.1
    on: str = "train"
    size: tuple[int, int] | None = None
    fill: str = _DOTS
    number: int | None = None
    given: tuple[str, ...] = ()

    @classmethod
    def read(cls, text: str) -> Self:
        """Read ``KIND:SHARE``, which settings such as ``:area=A`` and ``:on=PART`` may follow."""
        kind, colon, rest = text.partition(":")
        if not colon:
            raise ValueError(f"Write corruption as block:0.2 or gaussian:0.2; got {text!r}.")
        is_named = "=" in rest.partition(":")[0]
        kind, settings = parse(text if is_named else f"{kind}:share={rest}")
        check_choice("The kind of corruption", kind, _KINDS)
        for key in settings:
            check_choice(f"A setting of {kind}", key, _KINDS[kind][1])
        for pair in ({"area", "size"}, {"number", "share"}):
            if pair <= settings.keys():
                raise ValueError(f"Give {' or '.join(sorted(pair))}, not both; got {text!r}.")
        if "size" in settings:
            settings["size"] = _read_size(settings["size"])
        if "number" in settings:
            check_number("The number of outliers", settings["number"], 0, whole=True)
        if kind == _OUTLIERS and "share" in settings:
            check_number("The share of outliers (or write :number=30)", settings["share"], 0, 1)
        defaults = {"area": 1.0} if kind == "gaussian" else {}
        corruption = cls(text, kind, given=tuple(settings), **defaults | settings)  # type: ignore[arg-type]
        check_number("The share of images to corrupt", corruption.share, 0, 1)
        check_number("The area to corrupt", corruption.area, 0, 1, above=True)
        check_number("sigma", corruption.sigma, 0, above=True)
        check_choice("on", corruption.on, _PART_NAMES)
        check_choice("fill", corruption.fill, (_DOTS, *_SOLID_FILLS))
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
        if self.kind == _OUTLIERS:
            return f"{self._amount} outliers"
        images = "images" if self.on == "train" else f"{_PART_NAMES[self.on]} images"
        extras = [f"{key} {getattr(self, key)}" for key in self.given if key in ("area", "sigma")]
        if self.size:
            extras.append(self._size_text)
        if self.fill != _DOTS:
            extras.append(self.fill)
        return ", ".join([f"{self._amount} of {images} {_KINDS[self.kind][0]}", *extras])

    @property
    def description(self) -> tuple[str, str]:
        """A clause in two parts: how many images are damaged, and how."""
        if self.kind is None:
            return "images", f"are damaged by {self.text}"
        if self.kind == _OUTLIERS:
            more = "more " if self.number is None else ""
            how = "images, outliers of random black and white dots, join the training images"
            return self._amount, more + how
        area = f"{self.area * 100:g}%"
        if self.kind == "block":
            hidden = f"{self._size_text} pixels" if self.size else f"{area} of their area"
            block = "block of black and white dots" if self.fill == _DOTS else f"{self.fill} block"
            how = f"{hidden} hidden by a {block}"
        elif self.kind == "salt-pepper":
            how = f"salt-and-pepper noise on {area} of their pixels"
        else:
            how = (
                f"Gaussian noise on {area} of their pixels, with a standard deviation of "
                f"{self.sigma} times the range of the pixels"
            )
        return self._amount, f"of the {_PART_NAMES[self.on]} images have {how}"

    @property
    def _amount(self) -> str:
        return f"{self.share * 100:g}%" if self.number is None else f"{self.number:,}"

    @property
    def _size_text(self) -> str:
        return "\u00d7".join(map(str, self.size or ()))

    def measures(self) -> dict[str, float]:
        """How much damage there is, under the titles of an axis. The images' share comes first."""
        if self.kind == _OUTLIERS and self.number is not None:
            return {"Images added": self.number}
        if self.kind == _OUTLIERS:
            return {"Share of images added": self.share}
        extent = {"Area": self.area}
        if self.size and self.size[0] == self.size[1]:
            extent = {"Side in pixels": self.size[0]}
        elif self.size:
            extent = {"Pixels hidden": math.prod(self.size)}
        return {"Share of images damaged": self.share, **extent, "Sigma": self.sigma}

    def check_fits(self, shape: tuple[int, ...]) -> None:
        """Refuse a block that is larger than images of this shape."""
        if self.size and (self.size[0] > shape[0] or self.size[1] > shape[1]):
            raise ValueError(
                f"A block of {size_text(self.size)} does not fit images of {size_text(shape[:2])}."
            )

    def apply(self, images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Damage the images in place, if their type allows, and return them, before any outliers.

        Black is the least value in the images, white the greatest, and a dot either at random.
        Gaussian noise has ``sigma`` times that range for its standard deviation, and is clipped to
        the range.
        """
        n, height, width = images.shape[:3]
        low, high = images.min(), images.max()
        extremes = np.array([low, high]).reshape(2, *[1] * (images.ndim - 3))
        if self.kind == _OUTLIERS:
            number = round(self.share * n) if self.number is None else self.number
            memory.require(2 * (n + number) * images[0].nbytes, "these outliers", "add fewer")
            dots = extremes[rng.integers(2, size=(number, height, width), dtype=np.uint8)]
            return np.concatenate([images, np.broadcast_to(dots, (number, *images.shape[1:]))])
        damaged = images.astype(float) if self.kind == "gaussian" else images
        by_area = (max(round(side * math.sqrt(self.area)), 1) for side in (height, width))
        tall, wide = self.size or by_area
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
            elif self.fill == _DOTS:
                damaged[index][mask] = extremes[rng.integers(2, size=mask.sum())]
            else:
                damaged[index][mask] = low if self.fill == "black" else high
        return damaged


def _read_size(given: object) -> tuple[int, int]:
    """Read a block's side, or its height and width."""
    if not (match := re.fullmatch(r"([1-9]\d*)(?:[xX\u00d7]([1-9]\d*))?", str(given))):
        raise ValueError(f"Write a block's size in pixels, as size=10 or size=12x8; got {given!r}.")
    return int(match[1]), int(match[2] or match[1])


def with_outliers(codes: np.ndarray, n_images: int) -> np.ndarray:
    """The codes of ``n_images`` training images, of which any past ``codes`` are outliers.

    Those are spread evenly over the classes, in proportion to their sizes.
    """
    n_outliers = n_images - len(codes)
    places = (2 * np.arange(n_outliers) + 1) * len(codes) // max(2 * n_outliers, 1)
    return np.concatenate([codes, np.sort(codes)[places]])


@dataclass(frozen=True)
class Damage:
    """A corruption, ready to apply: a function for the "train" images, the "test" ones or each."""

    corruption: Corruption
    functions: Mapping[str, _Function]
    unit_length: bool = False
    """The images have unit length. Each is then damaged with its own brightest pixel as white,
    since the brightest of all may be many times that, and is scaled to unit length again."""

    def apply(self, images: np.ndarray, part: str, rng: np.random.Generator) -> np.ndarray:
        """A damaged copy of the images, or the images themselves if that part is spared.

        Any outliers come last, and get their classes from `with_outliers`.
        """
        if (function := self.functions.get(part)) is None:
            return images
        # A user's function gets floats, which its arithmetic cannot overflow.
        copy = np.array(images, dtype=None if self.corruption.kind else float)
        if self.unit_length:
            copy = to_unit_peak(copy)
        damaged = np.asarray(function(copy, rng) if _takes_rng(function) else function(copy))
        if self.corruption.kind is None and damaged.shape != images.shape:
            raise ValueError(
                f"{self.corruption.text} must return images of shape {images.shape}; got "
                f"{damaged.shape}."
            )
        require_finite(damaged)
        return to_unit_length(damaged) if self.unit_length else damaged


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
