"""The options that say how to read data, shared by every command that takes DATA."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter, Token

from subspace2d.datasets.options import ReadOptions

if TYPE_CHECKING:
    from subspace2d.datasets.dataset import Dataset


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
class DataOptions(ReadOptions):
    """A flag for each of ``ReadOptions``. Only those that are spelled otherwise stand here."""

    size: Annotated[tuple[int, ...] | None, _SIDES] = None
    image_shape: Annotated[tuple[int, ...] | None, _SIDES] = None
    lazy: Annotated[bool, Parameter(parse=False)] = False


def read_data(
    source: str | list[str] | None,
    options: DataOptions | None,
    *,
    labelled: bool = True,
    lazy: bool = False,
    preprocessing: Mapping[str, object] | None = None,
) -> "Dataset":
    """Load a command's DATA. A model's ``preprocessing`` takes the place of those options."""
    from subspace2d.datasets.folder_labels import UnclearClasses
    from subspace2d.datasets.load import load_dataset

    arguments = asdict(options or DataOptions())
    arguments.update(preprocessing or {}, lazy=lazy)
    # Pillow warns just before it fails, and a fault should take one line.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    try:
        data = load_dataset(source, **arguments)
    except UnclearClasses as error:
        if labelled:
            raise
        warnings.warn(f"the images are read without labels, because {error}", stacklevel=1)
        arguments["label_pattern"] = r"\S"  # Any label will do.
        data = replace(load_dataset(source, **arguments), labels=None)
    if labelled and data.labels is None:
        remedy = (
            "put each class in its own folder, list 'path,label' rows in a CSV file, or say "
            "where the class is in the file names with --label-pattern"
            if data.paths
            else "name their variable or file with --labels"
        )
        raise ValueError(f"{source} has no labels, which this command needs: {remedy}")
    return data
