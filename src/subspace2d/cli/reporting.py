"""What ``compare``, ``reconstruct`` and ``reproduce`` do with their results."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from subspace2d.cli.terminal import note, print_table, say
from subspace2d.report.folder import OutputFolder
from subspace2d.report.tables import Table

if TYPE_CHECKING:
    from subspace2d.datasets.dataset import Dataset


@contextmanager
def open_folder(out: str | None, overwrite: bool) -> Iterator[OutputFolder | None]:
    """Check ``--out`` before any work is done, and keep other runs out of it."""
    if out is None:
        if overwrite:
            raise ValueError("--overwrite needs --out.")
        yield None
        return
    folder = OutputFolder(out, overwrite)
    with folder.turn():
        if any(folder.checkpoints.glob("*.npz")):
            note(f"{out} holds an unfinished run. Its splits are reused where the settings match.")
        yield folder


def describe(source: str | None, dataset: "Dataset") -> dict[str, Any]:
    """The settings that only the command line knows."""
    from subspace2d.evaluation.provenance import without_folders

    return {"data": without_folders(source or "digits"), "preprocessing": dataset.preprocessing}


def note_reuse(n_reused: int, n_results: int) -> None:
    """Say how much of a run was read from its folder."""
    note(f"Reused {n_reused:,} of {n_results:,} results, and computed {n_results - n_reused:,}.")


def show(lead: Iterable[str], tables: Iterable[Table]) -> None:
    """Print the answer, and then the tables."""
    for line in lead:
        say(line)
    for table in tables:
        say()
        say(table.title)
        print_table(table.header, table.texts(), left=_leading(table.flush_left()))
        for line in textwrap.wrap(table.note, min(shutil.get_terminal_size().columns, 100)):
            say(line)


def _leading(flags: list[bool]) -> int:
    return [*flags, False].index(False)


def show_study(results: Mapping[Any, Any]) -> None:
    """Print the answer of a dict of comparisons, such as an experiment, and its main tables."""
    from subspace2d.report import study_tables
    from subspace2d.report.study import Study

    study = Study.read(results)
    scores = study_tables.scores(study, study)
    # The key to the cells stands once, under the last table.
    key = max((table.note for table in scores), key=len)
    tables = [replace(table, note=key * (table is scores[-1])) for table in scores]
    rankings = filter(None, (study_tables.ranking(study, name) for name in study.classifiers))
    tables += [study_tables.across(study, ranking, "") for ranking in rankings]
    show([], tables)
    say()
    show(study_tables.answer(study), [])


def publish(result: Any, out: str | None, overwrite: bool) -> None:
    """Write the report, if one was asked for."""
    if out is not None:
        from subspace2d.report.reports import write_report

        note(f"Wrote {write_report(result, out, overwrite=overwrite)}")
