"""The command that shows what is read from a data set."""

from dataclasses import asdict
from pathlib import Path

from subspace2d.cli.data import DataOptions
from subspace2d.cli.options import Flag
from subspace2d.cli.terminal import note, print_json
from subspace2d.report.terminal import say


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
    from subspace2d import inspect_dataset

    reading = asdict(options or DataOptions())
    summary = inspect_dataset(data, sheet=sheet, overwrite=overwrite, **reading)
    for text in summary.warnings:
        note(f"warning: {text}")
    if json:
        print_json(summary.to_dict())
    else:
        for line in summary.lines():
            say(line)
