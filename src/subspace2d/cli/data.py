"""The options that say how to read data, shared by every command that takes DATA."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter, Token

if TYPE_CHECKING:
    from subspace2d import Dataset


def _parse_sides(_: type, tokens: Sequence[Token]) -> tuple[int, ...]:
    """Turn ``48x42`` into ``(48, 42)``."""
    token = tokens[0]
    sides = re.split("[xX\u00d7,]", token.value)
    if len(sides) < 2 or not all(re.fullmatch(r"\s*0*[1-9]\d*\s*", side) for side in sides):
        raise ValueError(f"it takes HEIGHTxWIDTH, such as 48x42, not '{token.value}'")
    return tuple(map(int, sides))


_SIDES = Parameter(converter=_parse_sides, n_tokens=1, allow_repeating=False, metavar="HxW")


@Parameter(name="*", group=Group("Reading the data", sort_key=1), show_default=False)
@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """A flag for each option of ``load_dataset`` that a command does not decide for itself.

    Parameters
    ----------
    size
        Resize every image to HEIGHTxWIDTH, such as 48x42.
    image_shape
        The HEIGHTxWIDTH of images that are stored flat; with `--tensor`, any number of sides.
    exclude
        Leave out files and folders that match this wildcard, such as `'*Ambient*'`. Repeatable.
    color
        Keep red, green and blue instead of turning to grey.
    tensor
        Keep every axis of a sample as a mode, such as bands, frames or a picture's colours.
    equalize
        Equalise each image's histogram.
    unit_length
        Scale each image so that the squares of its pixels sum to 1.
    label_pattern
        A regular expression whose first group finds the label in each image's path.
    labels
        The variable, the list's column, or the separate file that holds the labels.
    variable
        The variable that holds the images, in a file that has several.
    sample_axis
        The array axis that counts the images: 0 for the first, -1 for the last.
    transpose
        Swap rows and columns; read flat images in the other pixel order.
    skip_unreadable
        Leave out damaged or missing image files instead of stopping.
    """

    size: Annotated[tuple[int, ...] | None, _SIDES] = None
    image_shape: Annotated[tuple[int, ...] | None, _SIDES] = None
    exclude: Sequence[str] | None = None
    color: bool = False
    tensor: bool = False
    equalize: bool = False
    unit_length: bool = False
    label_pattern: str | None = None
    labels: str | None = None
    variable: str | None = None
    sample_axis: int | None = None
    transpose: bool = False
    skip_unreadable: bool = False


def read_data(
    source: str | list[str] | None,
    options: DataOptions | None,
    *,
    labelled: bool = True,
    lazy: bool = False,
    preprocessing: Mapping[str, object] | None = None,
) -> "Dataset":
    """Load a command's DATA. A model's ``preprocessing`` takes the place of those options."""
    from subspace2d import load_dataset

    arguments = asdict(options or DataOptions())
    arguments.update(preprocessing or {}, lazy=lazy, skip_unclear_labels=not labelled)
    # Pillow warns just before it fails, and a fault should take one line.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    data = load_dataset(source, **arguments)
    if labelled and data.labels is None:
        remedy = (
            "put each class in its own folder, list 'path,label' rows in a CSV file, or say "
            "where the class is in the file names with --label-pattern"
            if data.paths
            else "name their variable or file with --labels"
        )
        raise ValueError(f"{source} has no labels, which this command needs: {remedy}")
    return data
