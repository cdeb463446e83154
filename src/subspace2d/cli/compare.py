"""The command ``compare``."""

import os
import re
from dataclasses import replace
from pathlib import Path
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
    test: list[str] | None = None,
    test_labels: str | None = None,
    test_pattern: list[str] | None = None,
    splits: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    groups: str | None = None,
    group_pattern: str | None = None,
    select: Flag = False,
    tune: list[str] | None = None,
    scoring: str | None = None,
    ours: str | None = None,
    claim: str = "new-images",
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
        Dimensions, as 1-16, 2-30:2 or 1,2,4, or shares of the variance, as 0.9. By default each
        method has its own, as far as the data allow. Repeat it to list one's, as pca=10-150:10.
    cv
        10x10 (ten random folds, ten times over), stratified:10x10, grouped:5x2, per-class:5x30
        (five training images a class, thirty times over), first:7, holdout:0.3x10 (30% tested, ten
        times over) or leave-one-out. By default ten stratified folds, or as many as the median
        class has images.
    test
        A test set, in place of --cv: a path, another variable of DATA's file, or a wildcard on
        DATA's paths. The other images train. Repeat it with names for several, as A=probe_a.mat.
    test_labels
        The variable, the list's column or the file that holds the labels of --test.
    test_pattern
        As --test, but a regular expression that is found in the test images' paths.
    splits
        Files that each hold a split as trainIdx and testIdx, in place of --cv, as
        `50Train/*.mat`.
    groups
        For grouped folds: the variable, the list's column or the file that holds the groups.
    group_pattern
        For grouped folds: a regular expression that finds the group in each image's path.
    select
        Pick the number of components inside the training images, not on held-out test images.
        About five times as slow.
    tune
        Values of a method's or a classifier's setting, to choose among inside the training images,
        as svm:C=0.1,1,10. Repeat it for others.
    scoring
        A scikit-learn scorer to use in place of accuracy, as balanced_accuracy.
    ours
        The method to test against each of the others, in place of tests of all pairs.
    claim
        What a significant difference is claimed for: new-images, or splits, which is only this
        data set over random splits.
    corrupt
        Damage a share of the training images: block:0.2, salt-pepper:0.2 or gaussian:0.2. Add
        :area=0.25 for the share of each one's pixels, :sigma=0.1 for the Gaussian noise as a share
        of their range, and :on=test or :on=both. A block also takes :size=10x10 and :fill=black
        or white. outliers:0.2 adds a fifth more training images, of random dots.
    seed
        Fixes the splits and all other randomness.
    jobs
        Threads, or processes for a long run; -1 for all cores. The scores do not depend on it.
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
                test=_parse_tests(test or [], test_pattern or [], test_labels),
                splits=splits,
                groups=_read_groups(data, options or DataOptions(), groups, group_pattern),
                select=select,
                tune=parse_tuning(tune),
                scoring=scoring,
                ours=ours,
                claim=claim,
                corrupt=corrupt,
                random_state=seed,
                n_jobs=jobs,
                scheduler=scheduler,
                device=device,
                checkpoint=folder.checkpoints if folder else None,
                progress=progress,
            )
        first = next(iter(result.values())) if isinstance(result, dict) else result
        if folder and first.settings["reused"][0]:
            note_reuse(*first.settings["reused"])
        try:
            if as_json and isinstance(result, dict):
                print_json({"tests": {name: _as_json(each) for name, each in result.items()}})
            elif as_json:
                print_json(_as_json(first))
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


def _as_json(result: "s2d.Comparison") -> dict[str, object]:
    tests = {"summary": result.summary(), "paired_tests": result.paired_tests()}
    return {"settings": result.settings, "results": result.records(), **tests}


def _parse_tests(
    sources: list[str], patterns: list[str], labels: str | None
) -> dict[str, str] | dict[str, dict[str, str]] | None:
    """Read each ``TEST`` or ``NAME=TEST``. Of several, one without a name is called by its text."""
    if labels is not None and not sources:
        raise ValueError("--test-labels needs --test.")
    extra = {} if labels is None else {"labels": labels}
    given = [("source", text, extra) for text in sources]
    given += [("pattern", text, {}) for text in patterns]
    tables = {}
    for key, text, more in given:
        if not os.path.lexists(text) and (match := re.fullmatch(r"([\w .+-]+)=(.+)", text)):
            tables[match[1]] = {key: match[2], **more}
        elif len(given) == 1:
            return {key: text, **more}
        else:
            tables[Path(text).name if key == "source" else text] = {key: text, **more}
    if len(tables) < len(given):
        raise ValueError("Two test sets have the same name. Name each, as --test A=probe_a.mat.")
    return tables or None
