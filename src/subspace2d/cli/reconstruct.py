"""The command ``reconstruct``."""

from typing import Annotated

from cyclopts import Parameter

import subspace2d as s2d
from subspace2d.cli.data import DataOptions, read_data
from subspace2d.cli.options import Flag, Folder, parse_grids, parse_names, parse_tuning
from subspace2d.cli.reporting import open_folder, publish
from subspace2d.cli.terminal import print_json, progress_bar


def reconstruct(
    data: str | None = None,
    /,
    *,
    methods: str = "pca,2dpca,a2dpca,2d2pca,db2dpca",
    components: list[str] | None = None,
    rebuilt_components: int | float | None = None,
    examples: str | None = None,
    cv: str | None = None,
    tune: list[str] | None = None,
    ours: str | None = None,
    corrupt: str | None = None,
    seed: int = 0,
    jobs: int = -1,
    out: Folder = None,
    overwrite: Flag = False,
    as_json: Annotated[Flag, Parameter(name="--json")] = False,
    options: DataOptions | None = None,
) -> None:
    """Measure how well each method rebuilds the images.

    Parameters
    ----------
    data
        Images, which need no labels and need not fit in memory. Without it, handwritten digits.
    methods
        Names from `subspace2d methods`. Settings follow a name, as in db2dpca:fusion=least-squares.
    components
        Dimensions, as 1-16, 2-30:2 or 1,2,4, or shares of the variance, as 0.9. By default 1 to 16,
        or as far as every method goes. Repeat it to give a method its own, as pca=10-150:10.
    rebuilt_components
        The one dimension at which the methods are tested and their rebuilt images are shown.
    examples
        The images to show, by their positions from 0 or the ends of their paths, as 0,s7/2.pgm.
    cv
        Rebuild the test images of these splits, as for compare, not the images that were fitted.
    tune
        Values of a method's setting, to choose among inside the training images, as
        l2p-2dpca:p=0.5,1. Repeat it for others.
    ours
        The method to test against each of the others, in place of tests of all pairs.
    corrupt
        Fit on images of which a share is damaged: block:0.2, salt-pepper:0.2 or gaussian:0.2.
        Add :area=0.25 for the share of each one's pixels, and :on=test or :on=both to project
        damaged images. The error is always against the clean ones.
    seed
        Fixes the corruption.
    jobs
        Threads, or processes for a long run; -1 for all cores.
    out
        A folder for report.html, its tables and figures, and results.json.
    overwrite
        Replace an earlier report in that folder.
    as_json
        Print the results as JSON.
    """
    dimensions = parse_grids(components)
    chosen = None
    if examples is not None:
        chosen = [int(name) if name.isdecimal() else name for name in parse_names(examples)]
    with open_folder(out, overwrite):
        dataset = read_data(data, options, labelled=False, lazy=True)

        with progress_bar("Rebuilding") as progress:
            result = s2d.compare_reconstruction(
                dataset,
                methods=parse_names(methods),
                n_components=dimensions,
                rebuilt_components=rebuilt_components,
                examples=chosen,
                cv=cv,
                tune=parse_tuning(tune),
                ours=ours,
                corrupt=corrupt,
                random_state=seed,
                n_jobs=jobs,
                progress=progress,
            )
        try:
            if as_json:
                tests = {"summary": result.summary(), "paired_tests": result.paired_tests()}
                print_json({"settings": result.settings, "results": result.records(), **tests})
            else:
                s2d.print_results(result)
        finally:  # A closed pipe must not cost the report.
            publish(result, out, overwrite)
