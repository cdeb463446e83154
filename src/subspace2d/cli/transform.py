"""The command ``transform``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import subspace2d as s2d
from subspace2d.cli.data import DataOptions, read_data
from subspace2d.cli.options import Flag, parse_dimension
from subspace2d.cli.terminal import print_json, progress_bar
from subspace2d.report.terminal import say


def transform(
    data: str | None = None,
    /,
    *,
    out: Annotated[Path, Parameter(alias="-o")],
    method: str = "db2dpca",
    components: str | None = None,
    fit_on: str | None = None,
    overwrite: Flag = False,
    seed: int = 0,
    jobs: int = -1,
    as_json: Annotated[Flag, Parameter(name="--json")] = False,
    options: DataOptions | None = None,
) -> None:
    """Write a method's features to a .npy or .csv file, a row for each image.

    Parameters
    ----------
    data
        Images, which need no labels and need not fit in memory. Without it, handwritten digits.
    out
        The file. A .csv file also has each image's path and label, where there are any.
    method
        A name from `subspace2d methods`. Settings follow it, as in 2dlda:scheme=direct.
    components
        A dimension, as 8; one for each side, as 6x4; or a share of the variance. By default 0.9.
    fit_on
        Fit the method on these images instead, so that DATA can be a test set.
    overwrite
        Replace the file if it exists.
    seed
        For a method that draws random numbers.
    jobs
        Threads; -1 for all cores.
    as_json
        Print what was written as JSON.
    """
    from sklearn.utils import get_tags

    n_components = parse_dimension(components)
    needs_labels = get_tags(s2d.make_method(method)).target_tags.required
    training = read_data(fit_on or data, options, labelled=needs_labels, lazy=True)
    dataset = read_data(data, options, labelled=False, lazy=True) if fit_on else training
    with progress_bar("Projecting") as progress:
        sizes = s2d.write_features(
            dataset,
            out,
            method=method,
            n_components=n_components,
            fit_on=training,
            overwrite=overwrite,
            random_state=seed,
            n_jobs=jobs,
            progress=progress,
        )
    if as_json:
        print_json({"out": str(out), "method": method, **sizes})
    else:
        n_features, n_images = sizes["n_features"], sizes["n_images"]
        say(f"Wrote {n_features} features for each of {n_images} images to {out}.")
