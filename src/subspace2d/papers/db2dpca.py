"""The experiments of Wang et al. (2022), and its Tables 2 to 8."""

import math
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from subspace2d.evaluation.compare import compare
from subspace2d.evaluation.comparison import Comparison
from subspace2d.evaluation.estimators import METHODS
from subspace2d.evaluation.pivot import Pivot, pivot
from subspace2d.evaluation.pixel_orders import exact_heights
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.reconstruction_error import compare_reconstruction
from subspace2d.evaluation.results import Results
from subspace2d.evaluation.run import Checkpoint, Progress, share_of
from subspace2d.evaluation.studies import compare_reordered, compare_reshaped
from subspace2d.papers.published_values import DB2DPCA, PaperDataset
from subspace2d.papers.tables import Layout, PaperTable, times_over
from subspace2d.report.wording import joined

TITLES = {
    2: "The data",
    3: "The most components",
    4: "Variance explained by the first components",
    5: "Mean reconstruction error",
    6: "Mean accuracy",
    7: "Accuracy with reordered pixels",
    8: "Mean accuracy with reshaped images",
}
_CRC = {"crc": "crc:normalize=false"}
"""The paper's CRC takes the features as they are."""
_CLASSIFIERS = {"nn": "nn", "svm": "svm", **_CRC}
_MOST_RESHAPED = 4096
_LAST_IMAGE = (
    "The printed 2DPCA and A2DPCA figures follow from the scatter of the last image alone, not "
    "of all images as the paper's equations have it."
)


@dataclass
class Measurements:
    """The results behind the tables that were asked for, and behind their figures."""

    reconstruction: Reconstruction | None = None
    examples: Reconstruction | None = None
    last_image: np.ndarray | None = None
    recognition: Comparison | None = None
    reordered: dict[int, Comparison] | None = None
    reshaped: dict[tuple[int, int], Comparison] | None = None

    def as_study(self) -> dict[str, object]:
        """Those that are there, under the keys that ``results.json`` has."""
        study = {
            "reconstruction": self.reconstruction,
            "examples": self.examples,
            "last_image": self.last_image,
            "recognition": self.recognition,
            "reordered": self.reordered,
            "reshaped": self.reshaped,
        }
        return {key: value for key, value in study.items() if value is not None}


class _Shared(TypedDict):
    """The arguments that all the experiments on recognition have in common."""

    cv: str
    random_state: int
    n_jobs: int | None
    checkpoint: Checkpoint


def default_tables(shape: tuple[int, ...]) -> list[int]:
    """All the tables, unless the images are too large to be reshaped to one row."""
    if math.prod(shape[1:3]) <= _MOST_RESHAPED:
        return list(TITLES)
    warnings.warn(
        f"Table 8 is left out, as it is very slow above {_MOST_RESHAPED:,} pixels. "
        "Shrink the images with --size, or ask for it with --tables.",
        stacklevel=3,
    )
    return [number for number in TITLES if number != 8]


def first_classes(labels: np.ndarray, n_classes: int | None) -> np.ndarray:
    """Which images are of the first classes: by number, or for names in the order of the data."""
    classes, firsts = np.unique(labels, return_index=True)
    classes = classes[np.argsort(firsts)] if classes.dtype.kind in "OSU" else classes
    return np.isin(labels, classes[:n_classes])


def last_image_variance(images: np.ndarray) -> np.ndarray:
    """The cumulative variance of the last centred image alone, as Table 4 prints it."""
    squares = np.linalg.svd(images[-1] - images.mean(axis=0), compute_uv=False) ** 2
    return np.cumsum(squares) / (squares.sum() or 1.0)


def measure(
    images: np.ndarray,
    labels: np.ndarray,
    dataset: PaperDataset,
    numbers: Collection[int],
    *,
    repeats: int,
    seed: int,
    n_jobs: int | None,
    checkpoint: Checkpoint,
    progress: Progress | None,
) -> Measurements:
    """Run the experiments behind the tables with these numbers."""
    found, dimensions = Measurements(), range(1, min(30, *images.shape[1:3]) + 1)
    steps = sorted({max(number, 5) for number in numbers if number >= 4})
    bars = {number: share_of(progress, step, len(steps)) for step, number in enumerate(steps)}
    if 5 in steps:  # Table 4 comes from the same fits.
        found.reconstruction = compare_reconstruction(
            images, n_components=dimensions, n_jobs=n_jobs, progress=bars[5]
        )
        shown = 10 if len(dimensions) > 10 else (len(dimensions) + 1) // 2
        found.examples = compare_reconstruction(images, n_components=shown, n_jobs=n_jobs)
        found.last_image = last_image_variance(images)
    kept = first_classes(labels, dataset.classified)
    X, y = images[kept], labels[kept]
    shared = _Shared(cv=f"10x{repeats}", random_state=seed, n_jobs=n_jobs, checkpoint=checkpoint)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The best dimension lies")  # The paper fixes the grid.
        for number in (number for number in steps if number >= 6):
            bar = bars[number]
            if number == 6:
                found.recognition = compare(
                    X, y, classifiers=_CLASSIFIERS, n_components=dimensions, progress=bar, **shared
                )
            elif number == 7:
                few = sorted({2, *dimensions[:10]})
                found.reordered = compare_reordered(
                    X, y, classifiers=_CRC, n_components=few, progress=bar, **shared
                )
            else:
                # The text stops at the square root, but Table 8 also counts the original height.
                heights = sorted({*exact_heights(math.prod(X.shape[1:3])), X.shape[1]})
                found.reshaped = compare_reshaped(
                    X, y, classifiers=_CRC, heights=heights, progress=bar, **shared
                )
            warnings.filterwarnings("ignore", ".*an identical copy")  # Once is enough.
    return found


def tables(
    found: Measurements,
    numbers: Collection[int],
    *,
    name: str | None,
    dataset: PaperDataset,
    shape: tuple[int, ...],
    n_classes: int,
    repeats: int,
) -> Iterator[PaperTable]:
    """The tables with these numbers. ``name`` is that of the paper's data set, if this is one."""
    (n, height, width), folds = shape, f"Ten random folds, {times_over(repeats)}."

    def table(number: int, axes: Sequence[str], measured: Layout, note: str = "") -> PaperTable:
        printed: np.ndarray | None = None
        if name is not None and name in DB2DPCA[number]:
            printed = np.array(DB2DPCA[number][name])[:, : len(measured.columns)]
            if number in (4, 5):
                note = joined(note, _LAST_IMAGE)
        title = f"Table {number}. {TITLES[number]}"
        return PaperTable(f"table-{number}", title, axes, measured, printed, note)

    if 2 in numbers:
        properties = ["height", "width", "images", "images per class", "classes"]
        sizes = np.array([[height, width, n, round(n / n_classes), n_classes]])
        yield replace(table(2, ["property"], Pivot([()], [*properties], sizes)), format="d")
    if 3 in numbers:
        limits = np.array([[min(height * width, n - 1), width, height]])
        yield replace(table(3, ["method"], Pivot([()], [*METHODS[:3]], limits)), format="d")
    if 4 in numbers and found.reconstruction and found.last_image is not None:
        curves = {m: next(iter(found.reconstruction.variance[m].values())) for m in METHODS[:3]}
        most = min(6, *map(len, curves.values()))
        shares: Layout = pivot(((m,), k + 1, curves[m][k]) for m in curves for k in range(most))
        variance = table(4, ["method", "k"], shares)
        yield variance
        if variance.printed is not None:
            yield PaperTable(
                "last-image",
                "Table 4's 2DPCA and A2DPCA rows, from the last image alone",
                ["k"],
                Pivot([()], shares.columns, found.last_image[None, :most]),
                variance.printed[1:2],
                "These match the print if the same image comes last as in the authors' copy.",
            )
    if 5 in numbers and found.reconstruction:
        averaged = found.reconstruction.n_components[: dataset.averaged]
        rows = [row for row in found.reconstruction.rows() if row.requested in averaged]
        note = f"Over k = 1 to {len(averaged)}, in the pixels' own units."
        errors = table(5, ["method"], pivot(((), row.method, row.score) for row in rows), note)
        yield replace(errors, format=f".{found.reconstruction.decimals}f", printed_format=".1f")
    if found.recognition:
        means: Layout = pivot(
            ((r.classifier,), r.method, r.score) for r in found.recognition.rows()
        )
        note = f"Over k = 1 to {len(found.recognition.n_components)}. {folds}"
        yield table(6, ["classifier", "method"], means, note)
    if found.reordered:
        means = pivot(
            ((variant,), row.method, row.score)
            for variant, result in found.reordered.items()
            for row in result.rows()
            if row.requested == 2
        )
        note = f"CRC at k = 2. {folds} Variants 5 and 6 are random, and change with the seed."
        yield table(7, ["variant", "method"], means, note)
    if found.reshaped:
        results = Results.read(found.reshaped)
        rows = sorted(results.rows, key=lambda row: row.requested or 0)
        means = pivot(((r.requested, r.place["variant"]), r.method, r.score) for r in rows)
        note = (
            f"CRC, over the heights {', '.join(map(str, results.axes['height'].values))}. {folds} "
            "Variants 1 and 2 are random, and change with the seed."
        )
        yield table(8, ["threshold", "variant", "method"], means, note)


def answer(tables: Sequence[PaperTable]) -> list[str]:
    """How far each table is from the printed one."""
    gaps, lines = [], []
    for table in tables:
        if table.printed is None or not table.name.startswith("table-"):
            continue
        differences = abs(table.measured.values - table.printed).ravel()
        if _LAST_IMAGE in table.note:
            differences = differences[
                [r["method"] not in ("2dpca", "a2dpca") for r in table.records()]
            ]
        gaps.append(f"{differences.max():{table.format}} in {table.title.partition('.')[0]}")
    if gaps:
        lines.append(f"Largest difference from the printed figures: {', '.join(gaps)}.")
    if any(_LAST_IMAGE in table.note for table in tables):
        lines.append(f"That leaves out two methods in Tables 4 and 5. {_LAST_IMAGE}")
    for table in tables:
        if table.name == "table-6":
            (classifier, method), best = table.best()
            lines.append(f"Best mean accuracy in Table 6: {method} with {classifier}, {best:.4f}.")
    if not gaps:
        lines.append("The paper prints no such figures for this data, so ours stand alone.")
    return lines
