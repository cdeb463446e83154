"""The command ``transform``."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

from cyclopts import Parameter

from subspace2d.cli.data import DataOptions, read_data
from subspace2d.cli.options import Flag, parse_count
from subspace2d.cli.terminal import print_json, progress_bar, say

if TYPE_CHECKING:
    from subspace2d.datasets.dataset import Dataset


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
        A count, as 8; one for each side, as 6x4; or a share of the variance. By default 0.9.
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
    import numpy as np
    from sklearn.utils import get_tags

    from subspace2d.core import stacks
    from subspace2d.core.arrays import flatten
    from subspace2d.core.atomic import atomic_write, check_free
    from subspace2d.evaluation.estimators import read_methods
    from subspace2d.evaluation.fits import fit

    write = {".npy": _write_npy, ".csv": _write_csv}.get(out.suffix.lower())
    if write is None:
        raise ValueError(f"--out must end in .npy or .csv; got {out}.")
    check_free(out, overwrite)
    (chosen,) = read_methods(method)
    if chosen.own_classifier:
        raise ValueError(f"{method} is a classifier, and gives no features.")
    if components and not chosen.dimension_parameter:
        raise ValueError(f"{method} takes no count, or has its own. Leave out --components.")
    has_shares = hasattr(chosen.estimator, "inverse_transform")  # A cascade has none.
    model = chosen.at(parse_count(components) or (0.9 if has_shares else None), seed)
    if "n_jobs" in model.get_params():
        model.set_params(n_jobs=jobs)
    training = read_data(
        fit_on or data, options, labelled=get_tags(model).target_tags.required, lazy=True
    )
    dataset = read_data(data, options, labelled=False, lazy=True) if fit_on else training
    tensor = bool(training.preprocessing.get("tensor"))
    chosen = chosen.for_samples(tuple(training.images.shape[1:]), tensor)
    fitted = fit(model, chosen.view_stack(training.images), training.labels)

    def features(images: np.ndarray) -> np.ndarray:
        return flatten(np.asarray(model.transform(fitted.given(chosen.view(images)))))

    def blocks() -> Iterator[tuple[slice, Any]]:
        with progress_bar("Projecting") as progress:
            for span in stacks.slabs(dataset.images, len(names)):
                images = stacks.read(dataset.images, span)
                stacks.require_finite(images, span.start)
                yield span, features(images)
                progress(span.stop, n)

    n, width = (
        int(dataset.images.shape[0]),
        features(stacks.read(dataset.images, slice(0, 1))).shape[1],
    )
    names = [f"{type(model).__name__.lower()}{number}" for number in range(width)]
    with atomic_write(out) as file:
        write(file, dataset, names, blocks())
    if as_json:
        sizes = {
            "n_images": n,
            "n_components": getattr(model, "n_components_", None),
            "n_features": len(names),
        }
        print_json({"out": str(out), "method": method, **sizes})
    else:
        say(f"Wrote {len(names)} features for each of {n} images to {out}.")


def _write_npy(
    file: BinaryIO, dataset: "Dataset", names: list[str], blocks: Iterator[tuple[slice, Any]]
) -> None:
    from numpy.lib.format import write_array_header_1_0

    for span, features in blocks:
        if span.start == 0:
            shape = (int(dataset.images.shape[0]), len(names))
            header = {"descr": features.dtype.str, "fortran_order": False, "shape": shape}
            write_array_header_1_0(file, header)
        file.write(features.tobytes())


def _write_csv(
    file: BinaryIO, dataset: "Dataset", names: list[str], blocks: Iterator[tuple[slice, Any]]
) -> None:
    from subspace2d.report.escaping import write_csv

    labels = None if dataset.labels is None else dataset.labels.tolist()
    about = {name: v for name, v in (("path", dataset.paths), ("label", labels)) if v is not None}
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="backslashreplace", newline="")
    write_csv(text, [[*about, *names]])
    for span, features in blocks:
        rows = enumerate(features.tolist(), span.start)
        write_csv(text, ([*(column[i] for column in about.values()), *row] for i, row in rows))
    text.detach()
