"""The command ``reproduce``."""

import re
from dataclasses import replace
from typing import Annotated, Literal

from cyclopts import Parameter

import subspace2d as s2d
from subspace2d.cli.data import DataOptions, read_data
from subspace2d.cli.options import Flag, Folder
from subspace2d.cli.reporting import open_folder
from subspace2d.cli.terminal import note, print_json, progress_bar


def reproduce(
    paper: Literal["db2dpca", "rs2dlda"],
    data: str | None = None,
    /,
    *,
    dataset: Literal["yaleb", "ar", "alphadigits", "polyu", "orl", "morph"] | None = None,
    repeats: int | None = None,
    tables: str | None = None,
    pool: int | None = None,
    exponent: float | None = None,
    seed: int = 0,
    jobs: int = -1,
    out: Folder = None,
    overwrite: Flag = False,
    as_json: Annotated[Flag, Parameter(name="--json")] = False,
    options: DataOptions | None = None,
) -> None:
    """Run a paper's experiments, beside its printed figures.

    Parameters
    ----------
    paper
        db2dpca for Wang et al. (2022), or rs2dlda for Bingham (2017).
    data
        Labelled images. Without it, handwritten digits.
    dataset
        Which of the papers' sets the data is. That gives the image size, the subset and the
        printed figures. The protocols for ar, polyu and morph have not been run on the real sets.
    repeats
        By default the paper's: ten folds 10 times over for db2dpca, and 30 splits for rs2dlda.
    tables
        For db2dpca: which of Tables 2 to 8 to make, with their figures, as 2-6 or 4,5,7.
        Table 8 takes most of the time.
    pool
        For rs2dlda: members draw from so many leading eigenvectors. The paper draws from all.
    exponent
        For rs2dlda: the b of the weights ARI^b, which the paper does not give. By default 2.
    seed
        Fixes the splits and all other randomness.
    jobs
        Threads, or processes for a long run; -1 for all cores. The results do not depend on it.
    out
        A folder for report.html, its tables and figures, and results.json. If the run is
        interrupted, the same command continues it.
    overwrite
        Replace an earlier report in that folder.
    as_json
        Print the tables as JSON.
    """
    options = options or DataOptions()
    if options.color:
        raise ValueError("Both papers use grey images, so --color has no meaning here.")
    if dataset and data is None:
        raise ValueError(f"--dataset {dataset} says which set DATA is; give its path too.")
    numbers = None if tables is None else _parse_tables(tables)
    options = replace(options, size=options.size or s2d.paper_image_size(dataset))
    with open_folder(out, overwrite) as folder:
        loaded = read_data(data, options, lazy=True)
        with progress_bar("Reproducing") as progress:
            result = s2d.reproduce(
                paper,
                loaded,
                dataset=dataset,
                repeats=repeats,
                tables=numbers,
                pool=pool,
                exponent=exponent,
                random_state=seed,
                n_jobs=jobs,
                checkpoint=folder.checkpoints if folder else None,
                progress=progress,
            )
        try:
            if as_json:
                print_json({"settings": result.settings, "tables": result.tables()})
            else:
                result.print_results()
        finally:  # A closed pipe must not cost the report.
            if folder:
                note(f"Wrote {result.write_report(folder.path, overwrite=overwrite)}")


def _parse_tables(text: str) -> list[int]:
    numbers: set[int] = set()
    for part in text.replace(" ", "").split(","):
        match = re.fullmatch(r"([2-8])(?:-([2-8]))?", part)
        if not match or match[1] > (match[2] or "8"):
            raise ValueError(f"--tables takes numbers from 2 to 8, as 2-6 or 4,5,7; got '{part}'.")
        numbers.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return sorted(numbers)
