"""The command ``run``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import subspace2d as s2d
from subspace2d.cli.options import Flag, Folder
from subspace2d.cli.reporting import note_reuse
from subspace2d.cli.terminal import note, print_json, progress_bar


def run(
    study: Path | None = None,
    /,
    *,
    out: Folder = None,
    example: Flag = False,
    jobs: int = -1,
    scheduler: str | None = None,
    overwrite: Flag = False,
    as_json: Annotated[Flag, Parameter(name="--json")] = False,
) -> None:
    """Run the experiments of a paper from one file.

    Parameters
    ----------
    study
        The experiment file, in TOML.
    out
        A folder for report.html, its tables, figures and texts, and results.json. It keeps the
        finished work, so that the same command then computes only what is missing or changed.
    example
        Write a commented study to start from: to STUDY, or without one to standard output.
    jobs
        Threads, or processes for a long run; -1 for all cores. The scores do not depend on it.
    scheduler
        The address of a Dask scheduler, to run on its workers.
    overwrite
        Replace a report that no experiment wrote; with --example, replace STUDY.
    as_json
        Print the results as JSON.
    """
    if example:
        if study is None:
            print(s2d.Experiment.example(), end="")
        else:
            s2d.Experiment.write_example(study, overwrite=overwrite)
            note(f"Wrote {study}. Next: subspace2d run {study} --out results")
        return
    if study is None:
        raise ValueError(
            "Name an experiment file. `subspace2d run --example study.toml` writes one."
        )

    with progress_bar("Running") as progress:
        results = s2d.Experiment.from_toml(study).run(
            out, n_jobs=jobs, scheduler=scheduler, overwrite=overwrite, progress=progress
        )
    if as_json:
        print_json(
            {
                "settings": results.settings,
                "results": results.table(),
                "paired_tests": results.paired_tests(),
            }
        )
    else:
        s2d.print_results(results)
    if out is not None:
        note_reuse(*results.settings["reused"])
        note(f"Wrote {Path(out, 'report.html')}")
