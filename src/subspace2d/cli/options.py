"""Flags that the evaluating commands share."""

import re
from typing import Annotated, cast

from cyclopts import Parameter

Flag = Annotated[bool, Parameter(show_default=False)]
Folder = Annotated[str | None, Parameter(alias="-o")]


def parse_names(text: str) -> list[str]:
    """Split a list at its commas, except those inside brackets, as in ``n_components=(6,4)``."""
    return [name.strip() for name in re.split(r",(?![^()\[\]]*[)\]])", text) if name.strip()]


def parse_dimensions(text: str) -> list[int | float]:
    """Read ``1-16``, ``2-30:2`` (in steps of 2), ``1,2,4`` or ``0.9``."""
    from subspace2d.core import dimensions

    return dimensions.parse_dimensions(text, "--components")


def parse_grids(texts: list[str] | None) -> list[int | float] | dict[str, list[int | float]] | None:
    """Read dimensions for all methods, or as ``NAME=DIMENSIONS`` for one."""
    parts = [text.rpartition("=") for text in texts or ()]
    grids = {name.strip() or "*": parse_dimensions(listed) for name, _, listed in parts}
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


def parse_dimension(text: str | None) -> int | float | tuple[int, int] | None:
    """Read one dimension: ``8``, ``6x4`` for left and right, or ``0.9``."""
    if text is None:
        return None
    match [parse_dimensions(side) for side in re.split("[xX\u00d7]", text)]:
        case [[dimension]]:
            return dimension
        case [[left], [right]]:
            return cast("tuple[int, int]", (left, right))  # Either side may also be a share.
    raise ValueError(f"--components takes one dimension, as 8, 6x4 or 0.9; got '{text}'.")
