"""The command ``reproduce``."""

import re
import warnings
from dataclasses import replace
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from subspace2d.cli.data import DataOptions, read_data
from subspace2d.cli.options import Flag, Folder
from subspace2d.cli.reporting import describe, open_folder, show
from subspace2d.cli.terminal import note, print_json, progress_bar

_MOST_REPEATS = 1000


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
        Threads; -1 for all cores. The results do not depend on it.
    out
        A folder for report.html, its tables and figures, and results.json. If the run is
        interrupted, the same command continues it.
    overwrite
        Replace an earlier report in that folder.
    as_json
        Print the tables as JSON.
    """
    foreign = {"pool": pool, "exponent": exponent} if paper == "db2dpca" else {"tables": tables}
    for flag, value in foreign.items():
        if value is not None:
            raise ValueError(f"--{flag} has no meaning for {paper}.")
    options = options or DataOptions()
    if options.color:
        raise ValueError("Both papers use grey images, so --color has no meaning here.")
    if dataset and data is None:
        raise ValueError(f"--dataset {dataset} says which set DATA is; give its path too.")
    numbers = _parse_tables(tables)

    from subspace2d.core.parameters import check_number
    from subspace2d.evaluation.inputs import as_images, as_seed
    from subspace2d.evaluation.provenance import provenance
    from subspace2d.methods.validation import check_labels
    from subspace2d.papers import ensembles, paper_tables, protocols

    repeats = {"db2dpca": 10, "rs2dlda": 30}[paper] if repeats is None else repeats
    exponent = 2.0 if exponent is None else exponent
    check_number("--repeats", repeats, 1, _MOST_REPEATS, whole=True)
    check_number("--pool", 1 if pool is None else pool, 1)
    check_number("--exponent", exponent, 0)
    seed, protocol = as_seed(seed), protocols.PROTOCOLS.get(dataset or "", protocols.Protocol())
    if protocol.size and options.size is None:
        options = replace(options, size=protocol.size)
    with open_folder(out, overwrite) as folder:
        loaded = read_data(data, options, lazy=True)
        labels: Any = loaded.labels
        caveat = protocols.mismatch(protocol, loaded.images.shape, labels)
        if caveat:
            warnings.warn(caveat, stacklevel=1)
        kept = slice(None) if paper == "db2dpca" else ensembles.subset(labels, protocol, seed)
        images, labels = as_images(loaded.images[kept], None), labels[kept]
        classes, codes = check_labels("reproduce", labels, len(images))

        settings = {"paper": paper, "dataset": dataset, "repeats": repeats, "seed": seed}
        settings |= describe(data, loaded) | provenance(images, codes)
        common: dict[str, Any] = {"repeats": repeats, "seed": seed, "n_jobs": jobs}
        common |= {"checkpoint": folder and folder.checkpoints, "stage": progress_bar}
        results: dict[str, Any] = {"settings": settings}
        if paper == "db2dpca":
            numbers = numbers or protocols.default_tables(images.shape)
            results |= protocols.run_db2dpca(images, labels, protocol, numbers, **common)
            sheets = paper_tables.db2dpca_sheets(results, numbers, images.shape, len(classes))
            lead, shown = paper_tables.db2dpca_answer(sheets), [sheet.table() for sheet in sheets]
        else:
            own: dict[str, Any] = {"pool": pool, "exponent": exponent}
            results |= ensembles.run_rs2dlda(images, labels, protocol, **own, **common)
            settings |= own | {"drawn": protocol.drawn, "n_neighbors": protocol.n_neighbors}
            results["subset"] = kept
            sheets = paper_tables.rs2dlda_sheets(results)
            lead, shown = paper_tables.rs2dlda_answer(sheets[-1], pool), [s.table() for s in sheets]
        try:
            if as_json:
                print_json({"settings": settings, "tables": {s.name: s.records() for s in sheets}})
            else:
                show(lead, shown)
        finally:  # A closed pipe must not cost the report.
            if folder:
                from subspace2d.papers.paper_reports import paper_files

                files = paper_files(
                    results, [*lead, *filter(None, [caveat])], shown, images, labels
                )
                note(f"Wrote {folder.write(files)}")


def _parse_tables(text: str | None) -> list[int]:
    numbers: set[int] = set()
    for part in [] if text is None else text.replace(" ", "").split(","):
        match = re.fullmatch(r"([2-8])(?:-([2-8]))?", part)
        if not match or match[1] > (match[2] or "8"):
            raise ValueError(f"--tables takes numbers from 2 to 8, as 2-6 or 4,5,7; got '{part}'.")
        numbers.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return sorted(numbers)
