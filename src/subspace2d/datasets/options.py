"""The options that say how to read data, as the readers take them."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The arguments of ``load_dataset``, checked. Its docstring describes each."""

    size: tuple[int, ...] | None = None
    image_shape: tuple[int, ...] | None = None
    exclude: Sequence[str] | None = None
    color: bool = False
    tensor: bool = False
    equalize: bool = False
    label_pattern: str | None = None
    labels: str | None = None
    variable: str | None = None
    sample_axis: int | None = None
    transpose: bool = False
    skip_unreadable: bool = False
    skip_unclear_labels: bool = False
    lazy: bool = False
