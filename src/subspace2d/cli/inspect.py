"""The command that shows what is read from a data set."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from subspace2d.cli.data import DataOptions, read_data
from subspace2d.cli.options import Flag
from subspace2d.cli.terminal import note, print_json, say
from subspace2d.core.arrays import size_text

if TYPE_CHECKING:
    from subspace2d.datasets.dataset import Dataset

_SHEET_ENDINGS = (".png", ".pdf", ".svg")
_LINES = 6
_PREVIEW_SIDE = 256


def inspect(
    data: str | None = None,
    /,
    *,
    sheet: Path | None = None,
    overwrite: Flag = False,
    json: Flag = False,
    options: DataOptions | None = None,
) -> None:
    """Show what is read from a data set, and what is skipped.

    Parameters
    ----------
    data
        A folder, zip file, list or array file. The default is scikit-learn's digits.
    sheet
        Draw a contact sheet, with a row for each class, in this .png, .pdf or .svg file.
    overwrite
        Replace the contact sheet if it exists.
    json
        Print everything, unabridged, as JSON.
    """
    from subspace2d.core.atomic import check_free
    from subspace2d.datasets.errors import check_total
    from subspace2d.datasets.summary import summarize

    if sheet and sheet.suffix.lower() not in _SHEET_ENDINGS:
        raise ValueError(f"--sheet takes a name that ends in .png, .pdf or .svg, not '{sheet}'")
    if sheet:
        check_free(sheet, overwrite)

    options = options or DataOptions()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        dataset, mixed = _read(data, options)
        check_total(data, dataset.images.shape, dataset.images.dtype.itemsize)
        facts = summarize(dataset)
    notes = [*dict.fromkeys(str(warning.message) for warning in caught), *mixed]
    for text in notes:
        note(f"warning: {text}")
    source = data or "digits"
    if sheet:
        _draw(dataset, source, sheet)
    if json:
        print_json(
            {"source": source, **facts, "warnings": notes, "sheet": str(sheet) if sheet else None}
        )
    else:
        _print(source, facts, tensor=options.tensor)
        _section("Sheet", [str(sheet or "none; --sheet sheet.png draws one")])


def _read(source: str | None, options: DataOptions) -> tuple["Dataset", list[str]]:
    """Load the data; if its sizes are mixed, resize it so as to describe it, and say so."""
    from subspace2d.datasets.array_files import is_array_file
    from subspace2d.datasets.stacking import SizesDiffer

    lazy = source is not None and is_array_file(Path(source))
    try:
        return read_data(source, options, labelled=False, lazy=lazy), []
    except SizesDiffer as error:
        problem, usual = str(error), error.usual
    shrink = max(1, max(usual) / _PREVIEW_SIDE)
    size = tuple(max(1, round(side / shrink)) for side in usual)
    dataset = read_data(source, replace(options, size=size), labelled=False)
    return dataset, [f"shown at {size_text(size)}, but other commands will stop because {problem}"]


def _draw(data: "Dataset", title: str, path: Path) -> None:
    from subspace2d.core.atomic import atomic_write
    from subspace2d.datasets.summary import first_two_modes, members
    from subspace2d.report.contact_sheet import contact_sheet

    classes = {str(label): indices for label, indices in members(data).items()}
    images = data.images
    if data.preprocessing.get("tensor") and not data.preprocessing["color"]:
        images = first_two_modes(images)
    figure = contact_sheet(images, classes, title)
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi="figure")


def _section(title: str, lines: Sequence[str]) -> None:
    """Print a heading line, then the first few details."""
    say(f"{title:<11}{lines[0]}")
    for line in lines[1 : 1 + _LINES]:
        say(f"{'':<13}{line}")
    if len(lines) > 1 + _LINES:
        say(f"{'':<13}and {len(lines) - 1 - _LINES:,} more; --json lists them")


def _print(source: str, facts: dict[str, Any], *, tensor: bool) -> None:
    from subspace2d.datasets.errors import some

    def short(path: str) -> str:
        return path.removeprefix(f"{Path(source)}/")

    def name(image: dict[str, Any]) -> str:
        where = short(image["path"]) if image["path"] else f"image {image['index']}"
        return where if image["label"] is None else f"{where} ({image['label']})"

    shape = facts["image_shape"]
    _section("Data", [source])
    if tensor:
        each = f"{size_text(shape)} (tensors of order {len(shape)})"
    else:
        each = f"{size_text(shape[:2])} (height x width){', in colour' if shape[2:] else ''}"
    _section("Images", [f"{facts['n_images']:,} of {each}"])
    sizes = facts["stored_sizes"]
    if len(sizes) > 1:
        lines = [
            f"{size['count']:,} of {size_text(size['size'])}, such as {short(size['examples'][0])}"
            for size in sizes
        ]
        _section("Stored at", [f"{len(sizes):,} sizes", *lines])
    elif sizes[0]["size"] != shape[:2]:
        _section("Stored at", [size_text(sizes[0]["size"])])
    _section("Values", [f"{facts['min']:.6g} to {facts['max']:.6g}, {facts['dtype']}"])

    by_count = defaultdict(list)
    for entry in facts["classes"]:
        by_count[entry["count"]].append(entry["label"])
    counts = " to ".join(f"{n:,}" for n in sorted({*sorted(by_count)[:1], *sorted(by_count)[-1:]}))
    lines = [f"{n:,} each: {some(by_count[n], 8)}" for n in sorted(by_count)]
    heading = f"{len(facts['classes']):,}, with {counts} images each"
    _section("Classes", [heading, *lines] if lines else ["none: the images are unlabelled"])

    # Copies under different labels come first, as they point to a mistake.
    groups = sorted(facts["duplicates"], key=lambda group: not _conflicts(group))
    heading = (
        f"{facts['n_images'] - facts['n_distinct']:,}, leaving {facts['n_distinct']:,} distinct "
        f"images; groups of copies with different labels: {sum(map(_conflicts, groups)):,}"
    )
    lines = [some(list(map(name, group))) for group in groups]
    _section("Duplicates", [heading, *lines] if lines else ["none"])
    if blank := facts["blank"]:
        _section("Blank", [f"{len(blank):,}: {some(list(map(name, blank)))}"])

    reasons = defaultdict(list)
    for file in facts["skipped"]:
        reasons[file["reason"]].append(short(file["path"]))
    lines = [f"{reason} ({len(paths):,}): {some(paths, 2)}" for reason, paths in reasons.items()]
    _section("Skipped", [f"{len(facts['skipped']):,}", *lines] if lines else ["nothing"])


def _conflicts(copies: list[dict[str, Any]]) -> bool:
    return len({image["label"] for image in copies}) > 1
