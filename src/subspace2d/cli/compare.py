"""The command ``compare``."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import subspace2d as s2d
from subspace2d.cli.data import DataOptions, read_data
from subspace2d.cli.options import Flag, Folder, parse_grids, parse_names, parse_tuning
from subspace2d.cli.reporting import note_reuse, open_folder, publish
from subspace2d.cli.terminal import print_json, progress_bar

if TYPE_CHECKING:
    import numpy as np


def compare(
    data: str | None = None,
    /,
    *,
    methods: str = "pca,2dpca,a2dpca,2d2pca,db2dpca",
    classifiers: str = "nn,svm,crc",
    components: list[str] | None = None,
    cv: str | None = None,
    groups: str | None = None,
    group_pattern: str | None = None,
    select: Flag = False,
    tune: list[str] | None = None,
    scoring: str | None = None,
    ours: str | None = None,
    corrupt: str | None = None,
    seed: int = 0,
    jobs: int = -1,
    scheduler: str | None = None,
    device: str | None = None,
    out: Folder = None,
    overwrite: Flag = False,
    as_json: Annotated[Flag, Parameter(name="--json")] = False,
    options: DataOptions | None = None,
) -> None:
    """Compare methods and classifiers at every number of components.

    Parameters
    ----------
    data
        Labelled images: a folder, a zip, a list or an array file. Without it, handwritten digits.
    methods
        Names from `subspace2d methods`, rs-NAME for the ensemble over NAME, or recognizer.
        Settings follow a name, as in rs-2dlda:n_estimators=100:pool=20.
    classifiers
        Names from `subspace2d methods`, as nn, svm or crc. Settings follow a name, as in svm:C=10.
    components
        Dimensions, as 1-16, 2-30:2 or 1,2,4, or shares of the variance, as 0.9. By default 1 to 16,
        or as far as every method goes. Repeat it to give a method its own, as pca=10-150:10.
    cv
        10x10 (ten random folds, ten times over), stratified:10x10, grouped:5x2, per-class:5x30
        (five training images a class, thirty times over), first:7, holdout:0.3x10 (30% tested, ten
        times over) or leave-one-out. By default ten stratified folds, or as many as the median
        class has images.
    groups
        For grouped folds: the variable, the list's column or the file that holds the groups.
    group_pattern
        For grouped folds: a regular expression that finds the group in each image's path.
    select
        Pick the number of components inside the training images. About five times as slow.
    tune
        Values of a method's or a classifier's setting, to choose among inside the training images,
        as svm:C=0.1,1,10. Repeat it for others.
    scoring
        A scikit-learn scorer to use in place of accuracy, as balanced_accuracy.
    ours
        The method to test against each of the others, in place of tests of all pairs.
    corrupt
        Damage a share of the training images: block:0.2, salt-pepper:0.2 or gaussian:0.2. Add
        :area=0.25 for the share of each one's pixels, :sigma=0.1 for the Gaussian noise as a share
        of their range, and :on=test or :on=both.
    seed
        Fixes the splits and all other randomness.
    jobs
        Threads; -1 for all cores. The scores do not depend on it.
    scheduler
        The address of a Dask scheduler, to run on its workers.
    device
        cuda, to run on a GPU through PyTorch or CuPy.
    out
        A folder for report.html, its tables and figures, and results.json. If the run is
        interrupted, the same command continues it.
    overwrite
        Replace an earlier report in that folder.
    as_json
        Print the results as JSON.
    """
    dimensions = parse_grids(components)
    with open_folder(out, overwrite) as folder:
        dataset = read_data(data, options)

        with progress_bar("Comparing") as progress:
            result = s2d.compare(
                dataset,
                methods=parse_names(methods),
                classifiers=parse_names(classifiers),
                n_components=dimensions,
                cv=cv,
                groups=_read_groups(data, options or DataOptions(), groups, group_pattern),
                select=select,
                tune=parse_tuning(tune),
                scoring=scoring,
                ours=ours,
                corrupt=corrupt,
                random_state=seed,
                n_jobs=jobs,
                scheduler=scheduler,
                device=device,
                checkpoint=folder.checkpoints if folder else None,
                progress=progress,
            )
        if folder and result.settings["reused"][0]:
            note_reuse(*result.settings["reused"])
        try:
            if as_json:
                tests = {"summary": result.summary(), "paired_tests": result.paired_tests()}
                print_json({"settings": result.settings, "results": result.records(), **tests})
            else:
                s2d.print_results(result)
        finally:  # A closed pipe must not cost the report.
            publish(result, out, overwrite)


def _read_groups(
    data: str | None, options: DataOptions, source: str | None, pattern: str | None
) -> "np.ndarray | None":
    """Groups are a second set of labels for the same images."""
    if source is None and pattern is None:
        return None
    return read_data(data, replace(options, labels=source, label_pattern=pattern), lazy=True).labels
