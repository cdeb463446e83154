"""Published accuracies of the baselines, beside ours.

Run as ``python benchmarks/published.py``. It prints the table of docs/published-figures.md. As in
those papers, a figure is the best over the dimensions of the mean on the test images.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from harness import data_path
from threadpoolctl import threadpool_limits

import subspace2d as s2d

MEMORY, SECOND_HAND = "from memory", "second-hand"


class Data(NamedTuple):
    """A data set: its name for `data_path`, and the options of ``load_dataset``."""

    title: str
    name: str
    options: Mapping[str, object] = {}


class Row(NamedTuple):
    """A published figure, and how to compute ours."""

    data: Data
    cv: str
    method: str
    classifier: str
    dimensions: Sequence[int | float] | None
    published: float
    caveat: str = ""


FERET = Data("FERET, 40x40", "")
ORL = Data("ORL, 112x92", "orl")
ORL_TINY = Data("ORL, 10x5", "orl", {"size": (10, 5)})
ORL_CAI = Data("ORL, Cai's 32x32", "formats/ORL_32x32")
YALE = Data("Yale B, 48x42", "yaleb_48x42")
YALE_CAI = Data(
    "Yale B, Cai's 32x32, unit length", "formats/fixed_split/YaleB_32x32", {"unit_length": True}
)
AR = Data("AR, 60x43", "ar_60x43")

ROWS = [
    Row(ORL, "first:5", "pca", "nn", [0.95], 88.0, MEMORY),
    Row(ORL, "first:5", "2dpca", "nn", [0.95], 90.5, MEMORY),
    Row(ORL, "first:5", "a2dpca", "nn", [0.95], 90.5, MEMORY),
    Row(ORL, "leave-one-out", "2dpca", "nn-columns", range(1, 11), 98.3),
    Row(ORL_TINY, "leave-one-out", "raw", "lrc", None, 98.75),
    Row(ORL, "per-class:2x10", "mda", "nn", range(4, 21, 4), 90.1, SECOND_HAND),
    Row(ORL_CAI, "per-class:2x20", "laplacianfaces", "nn", range(10, 27), 77.8, MEMORY),
    Row(ORL_CAI, "per-class:5x20", "laplacianfaces", "nn", range(10, 67), 94.5, MEMORY),
    Row(ORL_CAI, "per-class:2x20", "tsa", "nn", range(4, 21), 80.0, MEMORY),
    Row(ORL_CAI, "per-class:5x20", "tsa", "nn", range(4, 21), 95.2, MEMORY),
    Row(YALE, "first:1", "pcanet", "nn", [8], 99.6, SECOND_HAND),
    Row(AR, "first:7", "pca:center=false", "crc", [300], 93.7, MEMORY),
    Row(AR, "first:7", "pca:center=false", "crc:regularization=published", [300], 93.7, MEMORY),
    Row(AR, "first:7", "pca:center=false", "src", [300], 93.3, MEMORY),
    Row(YALE_CAI, "per-class:5x20", "raw", "nn", None, 36.4),
    Row(YALE_CAI, "per-class:10x20", "raw", "nn", None, 53.6),
    # These two are means over the dimensions.
    Row(FERET, "per-class:3", "g2dpca:s=1.9:p=2.2", "nn", range(1, 31), 64.8),
    Row(FERET, "per-class:3", "2dpcal1-s", "nn", range(1, 31), 44.6),
]


def ours(row):
    """Our accuracy in percent, as text."""
    if not (row.data.name and data_path(row.data.name).exists()):
        return "no data"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*read as .* images of 32x32")
        warnings.filterwarnings("ignore", "The best dimension lies at the edge")
        data = s2d.load_dataset(data_path(row.data.name), **row.data.options)
        result = s2d.compare(
            data,
            methods=[row.method],
            classifiers=[row.classifier],
            n_components=row.dimensions,
            cv=row.cv,
            n_jobs=1,
        )
    return f"{100 * np.nanmax(result.scores[row.method, row.classifier].mean(axis=0)):.2f}"


def main():
    print("| Data | `cv` | Method | Classifier | Published | Ours |\n|---|---|---|---|--:|--:|")
    for row in ROWS:
        names = " | ".join(f"`{name}`" for name in (row.cv, row.method, row.classifier))
        published = f"{row.published} ({row.caveat})" if row.caveat else row.published
        print(f"| {row.data.title} | {names} | {published} | {ours(row)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
