"""The options that say how to read data, as the readers take them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral

from subspace2d.datasets.errors import announce, check_pixels, option
from subspace2d.datasets.preprocessing import Preprocessing


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Preprocessing):
    """The arguments of ``load_dataset``: the preprocessing, and how the images are found."""

    image_shape: tuple[int, ...] | None = None
    exclude: Sequence[str] | None = None
    label_pattern: str | None = None
    labels: str | None = None
    variable: str | None = None
    sample_axis: int | None = None
    transpose: bool = False
    skip_unreadable: bool = False
    skip_unclear_labels: bool = False
    lazy: bool = False

    def warn_unused(self, source: object, *names: str) -> None:
        """Say so when one of these options was given, instead of ignoring it in silence."""
        for name in names:
            value = getattr(self, name)
            if value is not None and value is not False:
                announce(f"{option(name)} has no effect on {source}")


def check_sides(
    name: str, value: Sequence[int] | None, *, any_order: bool = False
) -> tuple[int, ...] | None:
    """Give an option's (height, width) as a tuple. With ``any_order`` it may have more sides."""
    if value is None:
        return None
    sides = list(value) if isinstance(value, Iterable) else []
    whole = all(isinstance(n, Integral) and n is not True and int(n) > 0 for n in sides)
    if not whole or len(sides) < 2 or (len(sides) > 2 and not any_order):
        more = f", or more with {option('tensor')}" if name == "image_shape" else ""
        raise ValueError(
            f"{name} must be (height, width), two positive integers{more}; got {value!r}"
        )
    shape = tuple(map(int, sides))
    check_pixels(name, shape)
    return shape
