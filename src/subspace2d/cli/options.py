"""Flags that the evaluating commands share."""

import re
from typing import Annotated, Any

from cyclopts import Parameter

Flag = Annotated[bool, Parameter(show_default=False)]
Folder = Annotated[str | None, Parameter(alias="-o")]


def parse_names(text: str) -> list[str]:
    """Split a list at its commas, except those inside brackets, as in ``n_components=(6,4)``."""
    return [name.strip() for name in re.split(r",(?![^()\[\]]*[)\]])", text) if name.strip()]


def parse_counts(text: str | None) -> list[int | float] | None:
    """Read ``1-16``, ``2-30:2`` (in steps of 2), ``1,2,4`` or ``0.9``."""
    from subspace2d.core import dimensions

    return None if text is None else dimensions.parse_dimensions(text, "--components")


def parse_grids(texts: list[str] | None) -> list[int | float] | dict[str, Any] | None:
    """Read counts for all methods, or as ``NAME=COUNTS`` for one."""
    parts = [text.rpartition("=") for text in texts or ()]
    grids = {name.strip() or "*": parse_counts(counts) for name, _, counts in parts}
    if len(grids) < len(parts):
        raise ValueError("--components is given twice for the same methods; join them with commas.")
    return grids if set(grids) - {"*"} else grids.get("*")


def parse_tuning(texts: list[str] | None) -> dict[str, dict[str, list[object]]]:
    """Read each ``NAME:SETTING=VALUE,VALUE``."""
    from subspace2d.registry import literal

    grids: dict[str, dict[str, list[object]]] = {}
    for text in texts or ():
        if not (match := re.fullmatch(r"(.+):([\w-]+)=(.+)", text.strip())):
            raise ValueError(f"Write --tune as svm:C=0.1,1,10; got '{text}'.")
        values = [literal(value) for value in parse_names(match[3])]
        grids.setdefault(match[1], {})[match[2].replace("-", "_")] = values
    return grids


def parse_count(text: str | None) -> Any:
    """Read one count: ``8``, ``6x4`` for left and right, or ``0.9``."""
    if text is None:
        return None
    sides = [parse_counts(side) or [] for side in re.split("[xX\u00d7]", text)]
    if len(sides) > 2 or any(len(side) != 1 for side in sides):
        raise ValueError(f"--components takes one count, as 8, 6x4 or 0.9; got '{text}'.")
    return (sides[0][0], sides[1][0]) if len(sides) == 2 else sides[0][0]
