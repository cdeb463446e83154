"""What the commands that write a report share."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager

import subspace2d as s2d
from subspace2d.cli.terminal import note


@contextmanager
def open_folder(out: str | None, overwrite: bool) -> Iterator["s2d.OutputFolder | None"]:
    """Check ``--out`` before any work is done, and keep other runs out of it."""
    if out is None:
        if overwrite:
            raise ValueError("--overwrite needs --out.")
        yield None
        return
    folder = s2d.OutputFolder(out, overwrite)
    with folder.turn():
        if any(folder.checkpoints.glob("*.npz")):
            note(f"{out} holds an unfinished run. Its splits are reused where the settings match.")
        yield folder


def note_reuse(n_reused: int, n_results: int) -> None:
    """Say how much of a run was read from its folder."""
    note(f"Reused {n_reused:,} of {n_results:,} results, and computed {n_results - n_reused:,}.")


def publish(
    result: "s2d.Comparison | s2d.Reconstruction | Mapping[Hashable, object]",
    out: str | None,
    overwrite: bool,
) -> None:
    """Write the report, if one was asked for."""
    if out is not None:
        note(f"Wrote {s2d.write_report(result, out, overwrite=overwrite)}")
