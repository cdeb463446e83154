"""Checks of single parameters."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a parameter that is not one of ``choices``."""
    if not any(type(value) is type(choice) and value == choice for choice in choices) and not (
        isinstance(value, str) and value in choices
    ):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_flags(**flags: object) -> None:
    """Refuse a value that is not True or False. The text "false" would count as true."""
    for name, value in flags.items():
        if not isinstance(value, bool | np.bool_):
            raise ValueError(f"{name} must be true or false, without quotes; got {value!r}.")


def check_auto_or_number(name: str, value: object, low: float, high: float = math.inf) -> None:
    """Refuse a parameter that is neither "auto" nor a finite number from ``low`` to ``high``."""
    if not (isinstance(value, str) and value == "auto"):
        check_number(f"{name}, if not 'auto',", value, low, high)


def check_texts(**texts: object) -> None:
    """Refuse a value that is neither text nor None."""
    for name, value in texts.items():
        if not isinstance(value, str | None):
            raise ValueError(f"{name} must be text, in quotes; got {value!r}.")


def check_number(
    name: str,
    value: object,
    low: float,
    high: float = math.inf,
    *,
    whole: bool = False,
    above: bool = False,
) -> None:
    """Refuse a parameter that is not a finite number from ``low`` (or ``above`` it) to ``high``."""
    number = math.nan
    if isinstance(value, Integral if whole else Real) and not isinstance(value, bool):
        number = float(value)
    if not (math.isfinite(number) and low <= number <= high) or (above and number == low):
        kind = "whole number" if whole else "number"
        limits = f"above {low}" if above else f"from {low}"
        if high < math.inf:
            limits += f" to {high}"
        raise ValueError(f"{name} must be a {kind} {limits}; got {value!r}.")
