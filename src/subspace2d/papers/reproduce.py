"""`reproduce`: the experiments of one of the two papers, beside its printed figures."""

import os
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from subspace2d.core.arrays import size_text, to_numpy
from subspace2d.core.parameters import check_choice, check_number
from subspace2d.datasets.dataset import Dataset
from subspace2d.evaluation.inputs import as_images, as_seed
from subspace2d.evaluation.protocol import describe_data
from subspace2d.evaluation.provenance import versions
from subspace2d.evaluation.result_files import results_json
from subspace2d.evaluation.run import Checkpoint, Progress, run
from subspace2d.methods.validation import check_labels
from subspace2d.papers import db2dpca, rs2dlda
from subspace2d.papers.published_values import DATASETS, PaperDataset
from subspace2d.papers.tables import PaperTable
from subspace2d.report.folder import OutputFolder
from subspace2d.report.tables import Table
from subspace2d.report.terminal import show
from subspace2d.report.text import last_name
from subspace2d.report.wording import titled

if TYPE_CHECKING:
    from subspace2d.report.page import Section

_TITLES = {"db2dpca": "DB2DPCA (Wang et al. 2022)", "rs2dlda": "RS-2DLDA (Bingham 2017)"}
_REPEATS = {"db2dpca": 10, "rs2dlda": 30}
_MOST_REPEATS = 1000


@dataclass(eq=False, repr=False, kw_only=True)
class Reproduction:
    """The result of `reproduce`.

    Attributes
    ----------
    settings : dict
        The paper, the arguments, the data's size and digest, and the libraries' versions.
    results : dict
        All that was measured, as ``results.json`` holds it.
    """

    settings: dict[str, object]
    results: dict[str, object]
    _title: str
    _answer: list[str]
    _caveats: list[str]
    _tables: list[PaperTable]
    _sections: "Callable[[list[Table]], list[Section]]"

    def tables(self) -> dict[str, list[dict[str, object]]]:
        """For each table, a dict for each figure.

        It has the figure's place, ``measured``, ``printed`` and their ``difference``. The last two
        are None where the paper prints no such figure.
        """
        return {table.name: table.records() for table in self._tables}

    def print_results(self) -> None:
        """Print how far the tables are from the printed ones, and then the tables."""
        show([*self._answer, *(table.table() for table in self._tables)])

    def write_report(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the paper's tables and figures as `write_report` does. Returns the page's path."""
        from subspace2d.report.page import Report  # Matplotlib is slow to import.
        from subspace2d.report.reports import list_settings

        out, lead = OutputFolder(folder, overwrite), [*self._answer, *self._caveats]
        sections = self._sections([table.table() for table in self._tables])
        report = Report(self._title, lead, sections, list_settings(self.settings))
        saved = results_json({"settings": self.settings, **self.results})
        return out.write(report.files() | {"results.json": saved})


def reproduce(
    paper: str,
    data: Dataset,
    *,
    dataset: str | None = None,
    repeats: int | None = None,
    tables: int | Collection[int] | None = None,
    pool: int | None = None,
    exponent: float | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    checkpoint: Checkpoint = None,
    progress: Progress | None = None,
) -> Reproduction:
    """Run a paper's experiments, and set what they give beside its printed figures.

    Parameters
    ----------
    paper : "db2dpca" or "rs2dlda"
        Wang et al. (2022), or Bingham (2017).
    data : Dataset
        Labelled grey images. `paper_image_size` gives the size at which to load a paper's set.
    dataset : "yaleb", "ar", "alphadigits", "polyu", "orl" or "morph", optional
        Which of the papers' sets the data is. That gives the subset and the printed figures.
    repeats : int, optional
        By default the paper's: ten folds 10 times over for db2dpca, and 30 splits for rs2dlda.
    tables : int or list of int, optional
        For db2dpca: which of Tables 2 to 8 to make. Table 8 takes most of the time.
    pool : int, optional
        For rs2dlda: members draw from so many leading eigenvectors. The paper draws from all.
    exponent : float, default=2
        For rs2dlda: the b of the weights ARI^b, which the paper does not give.
    random_state, n_jobs, checkpoint, progress
        As for `compare`.

    Returns
    -------
    Reproduction

    Examples
    --------
    >>> import subspace2d as s2d
    >>> result = s2d.reproduce("db2dpca", s2d.load_dataset(), tables=[3])
    >>> [figure["measured"] for figure in result.tables()["table-3"]]
    [64, 8, 8]
    """
    if tables is not None:
        tables = list(tables) if isinstance(tables, Collection) else [tables]
    _check_arguments(paper, tables, pool, exponent)
    repeats, seed = _REPEATS[paper] if repeats is None else repeats, as_seed(random_state)
    check_number("repeats", repeats, 1, _MOST_REPEATS, whole=True)
    if not isinstance(data, Dataset) or data.labels is None or len(data.images.shape) != 3:
        raise ValueError("reproduce takes a Dataset of grey images with labels, from load_dataset.")
    described = _paper_dataset(dataset)
    caveats = _mismatch(described, data.images.shape, data.labels)
    for caveat in caveats:
        warnings.warn(caveat, stacklevel=2)
    kept = slice(None) if paper == "db2dpca" else rs2dlda.subset(data.labels, described, seed)
    images, labels = to_numpy(as_images(data.images[kept], None)), data.labels[kept]
    classes, codes = check_labels("reproduce", labels, len(images))
    description = describe_data(data, images, codes)
    settings: dict[str, object] = {"paper": paper, "dataset": dataset, "repeats": repeats}
    settings |= {"seed": seed, **description.as_settings(), "versions": versions()}

    if paper == "db2dpca":
        numbers = tables or db2dpca.default_tables(images.shape)
        found = db2dpca.measure(
            images,
            labels,
            described,
            numbers,
            repeats=repeats,
            seed=seed,
            n_jobs=n_jobs,
            checkpoint=checkpoint,
            progress=progress,
        )
        made = list(
            db2dpca.tables(
                found,
                numbers,
                name=dataset,
                dataset=described,
                shape=images.shape,
                n_classes=len(classes),
                repeats=repeats,
            )
        )
        results, answer = found.as_study(), db2dpca.answer(made)
        sections = partial(_db2dpca_sections, found, images, labels, seed)
    else:
        measure = rs2dlda.Ensembles(described, pool, 2.0 if exponent is None else exponent)
        plan = measure.plan(images, labels, repeats, seed)
        (job,) = run([plan], n_jobs=n_jobs, checkpoint=checkpoint, progress=progress)
        arrays, sizes = job.result(), measure.sizes(plan)
        settings |= {"pool": pool, "exponent": measure.exponent}
        settings |= {"drawn": described.drawn, "n_neighbors": described.n_neighbors}
        made = rs2dlda.tables(arrays, measure, dataset)
        results = {**arrays, "axes": rs2dlda.axes(sizes), "subset": kept}
        answer = rs2dlda.answer(made[-1], pool)
        sections = partial(_rs2dlda_sections, arrays, sizes)

    return Reproduction(
        settings=settings,
        results=results,
        _title=titled(_TITLES[paper], last_name(description.name)),
        _answer=answer,
        _caveats=caveats,
        _tables=made,
        _sections=sections,
    )


def _db2dpca_sections(
    found: db2dpca.Measurements,
    images: np.ndarray,
    labels: np.ndarray,
    seed: int,
    tables: list[Table],
) -> "list[Section]":
    from subspace2d.papers import db2dpca_figures  # Matplotlib is slow to import.

    return db2dpca_figures.sections(found, tables, images, labels, seed)


def _rs2dlda_sections(
    found: rs2dlda.Measurements, sizes: list[int], tables: list[Table]
) -> "list[Section]":
    from subspace2d.papers import rs2dlda_figures

    return rs2dlda_figures.sections(found, sizes, tables)


def paper_image_size(dataset: str | None) -> tuple[int, int] | None:
    """The height and width at which the papers use one of their data sets.

    Parameters
    ----------
    dataset : str or None
        As for `reproduce`.

    Returns
    -------
    tuple or None
        A ``size`` for `load_dataset`; None where the images are used as they are.
    """
    return _paper_dataset(dataset).size


def _paper_dataset(name: str | None) -> PaperDataset:
    if name is None:
        return PaperDataset()
    check_choice("dataset", name, DATASETS)
    return DATASETS[name]


def _check_arguments(
    paper: str, tables: Collection[int] | None, pool: int | None, exponent: float | None
) -> None:
    check_choice("paper", paper, _TITLES)
    foreign = {"pool": pool, "exponent": exponent} if paper == "db2dpca" else {"tables": tables}
    for name, value in foreign.items():
        if value is not None:
            raise ValueError(f"The option {name} has no meaning for {paper}.")
    for number in tables or ():
        check_number("A table's number", number, 2, 8, whole=True)
    if pool is not None:
        check_number("pool", pool, 1, whole=True)
    if exponent is not None:
        check_number("exponent", exponent, 0)


def _mismatch(dataset: PaperDataset, shape: tuple[int, ...], labels: np.ndarray) -> list[str]:
    """A sentence on how the data differs from the paper's, if it does."""
    n_images, n_classes = shape[0], len(np.unique(labels))
    if dataset.n_images is None:
        return []
    if (n_images, n_classes) != (dataset.n_images, dataset.n_classes):
        difference = (
            f"The paper's {dataset.title} set has {dataset.n_images:,} images in "
            f"{dataset.n_classes} classes, and this one {n_images:,} in {n_classes}"
        )
    elif dataset.size and shape[1:3] != dataset.size:
        difference = (
            f"The paper's images are {size_text(dataset.size)}, and these {size_text(shape[1:3])}"
        )
    else:
        return []
    return [f"{difference}, so the printed figures are only a guide."]
