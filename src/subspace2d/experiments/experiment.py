"""An experiment: several tasks on several data sets, with several splits and kinds of damage."""

import inspect
import tomllib
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from importlib.resources import files
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np

from subspace2d.core.atomic import atomic_write, check_free
from subspace2d.core.parameters import check_choice, check_flags, check_number, check_texts
from subspace2d.datasets.dataset import Dataset
from subspace2d.evaluation import k_means
from subspace2d.evaluation.axes import CORRUPT, CV, DATASET, TASK
from subspace2d.evaluation.base_result import Result
from subspace2d.evaluation.classification import Classification
from subspace2d.evaluation.comparison import Comparison
from subspace2d.evaluation.corruption import CLEAN, Corrupt, read_damage
from subspace2d.evaluation.estimators import CLASSIFIERS, Listing
from subspace2d.evaluation.fixed_splits import listed_cvs
from subspace2d.evaluation.grids import (
    OTHERS,
    DimensionWarning,
    read_dimensions,
)
from subspace2d.evaluation.plan import Plan
from subspace2d.evaluation.planning import make_plan
from subspace2d.evaluation.provenance import without_folders
from subspace2d.evaluation.reconstruction_error import ReconstructionError, showing
from subspace2d.evaluation.result_files import load_results
from subspace2d.evaluation.results import StudyResults, StudySettings, study_settings
from subspace2d.evaluation.rows import CLASSIFICATION, CLUSTERING, RECONSTRUCTION, TASKS
from subspace2d.evaluation.run import Progress, run
from subspace2d.evaluation.scoring import Scoring
from subspace2d.evaluation.single_fit import SingleFit
from subspace2d.evaluation.splits import CrossValidation, default_cv
from subspace2d.evaluation.workers import Scheduler
from subspace2d.experiments.tables import (
    Data,
    Estimators,
    Table,
    as_list,
    at_key,
    read_data,
    read_estimators,
    require_keys,
)
from subspace2d.plugin_files import load_plugins
from subspace2d.report.folder import OutputFolder

AXES = (DATASET, CV, CORRUPT)
_Place: TypeAlias = tuple[str, str, str, str]
"""A value on each of those axes, and a task."""
_STORE = ".results"


@dataclass(eq=False)
class Experiment:
    """The experiments section of a paper: each task on each data set, under each condition.

    The arguments are the keys of an experiment file, with dicts for its tables. Every cell equals
    what `compare`, `compare_reconstruction` or `compare_clustering` gives for the same settings.

    Parameters
    ----------
    datasets : dict
        From a name to a path, a `Dataset`, a pair ``(X, y)``, or a table. A table has one of those
        as its ``source``, and may have options of `load_dataset`, ``groups`` or ``group_pattern``,
        its own ``cv``, ``test`` or ``splits``, a ``citation`` or ``bibtex``, and the
        ``rebuilt_components`` and ``examples`` of `compare_reconstruction`.
    methods : list or dict
        As for `compare`, or from a name to a table. A table may have ``method`` (a name or an
        estimator; by default the table's name), ``title`` or ``latex_title``, ``components``,
        ``tune``, and parameters of the method.
    classifiers : list or dict, default=("nn", "svm", "crc")
        Likewise. A table has ``classifier`` in place of ``method``, and no ``components``.
    tasks : str or list, default="classification"
        Any of "classification", "reconstruction" and "clustering". A method that cannot do one is
        left out of it, with the reason.
    cv : str, int, splitter, list of (train, test), or list of those, optional
        As for `compare`. In place of any that tests too few images to cluster, clustering uses
        the default of `compare_clustering`.
    corrupt : str, callable, dict or list of them, default="none"
        As for `compare`; "none" is clean.
    components : str, int or list, optional
        The dimensions of the methods that list none. By default each has its own grid.
    rebuilt_components : int or float, optional
        As for `compare_reconstruction`, for the data sets that give none.
    ours, claim, select, scoring
        As for `compare`. ``scoring`` is for classification alone.
    seed : int, default=0
    plugins : list of paths, optional
        Python files that call `register`. They are run.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> methods = {"pca": {"components": "5-30:5"}, "2dpca": {"components": "1-8"}}
    >>> experiment = s2d.Experiment({"Digits": "digits"}, methods, ["nn"], cv="per-class:4x3")
    >>> [row["method"] for row in experiment.run().table()]
    ['pca', '2dpca']
    """

    datasets: Table
    methods: Listing | Table
    classifiers: Listing | Table = CLASSIFIERS
    _: KW_ONLY
    tasks: str | Sequence[str] = CLASSIFICATION
    cv: object = None
    corrupt: Corrupt | Sequence[Corrupt] = "none"
    components: int | float | str | Iterable[int | float] | None = None
    rebuilt_components: int | float | None = None
    ours: str | None = None
    claim: str = "new-images"
    select: bool = False
    scoring: Scoring | None = None
    seed: int = 0
    plugins: Sequence[str | PathLike[str]] = ()
    _folder: Path = field(default=Path(), init=False, repr=False)
    _text: str | None = field(default=None, init=False, repr=False)

    @classmethod
    def from_toml(cls, path: str | PathLike[str]) -> Self:
        """Read an experiment file. Paths in it are relative to the file."""
        file = Path(path).expanduser()
        try:
            text = file.read_text(encoding="utf-8-sig")
            document = tomllib.loads(text)
        except UnicodeDecodeError as error:
            raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
        except tomllib.TOMLDecodeError as error:
            raise ValueError(
                f"{path} is not valid TOML: {error}. Text needs straight quotes, and a path with "
                "backslashes single ones."
            ) from error
        require_keys(document, _KEYS)
        for key in ("datasets", "methods"):
            if key not in document:
                raise ValueError(f"{path} has no {key}. Add a table [{key}.NAME] for each.")
        experiment = cls(**document)
        experiment._folder, experiment._text = file.absolute().parent, text
        return experiment

    @staticmethod
    def example() -> str:
        """The text of a commented experiment file to start from."""
        return files("subspace2d.experiments").joinpath("example.toml").read_text("utf-8")

    @classmethod
    def write_example(cls, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write `example` to a file. One that is there is an error, without ``overwrite``."""
        check_free(path, overwrite)
        with atomic_write(path) as file:
            file.write(cls.example().encode())

    def run(
        self,
        out: str | PathLike[str] | None = None,
        *,
        n_jobs: int | None = None,
        scheduler: Scheduler = None,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> StudyResults[Hashable, object]:
        """Check every key and all the data, and then compute what is missing.

        Parameters
        ----------
        out : path, optional
            A folder for the report. It also keeps each finished piece of work, so that another
            run computes only what is missing or changed, and then replaces the report.
            ``results["settings"]["reused"]`` has the number that were reused, and that of all.
        n_jobs, scheduler, progress
            As for `compare`.
        overwrite : bool, default=False
            Also replace a report that no experiment wrote.

        Returns
        -------
        dict
            A `Comparison` under each ``(dataset, cv, corrupt)``, and "settings". With any other
            task than classification, the keys are ``(dataset, cv, corrupt, task)``. Its ``table()``
            has a dict for each cell: those four, and the keys of the result's ``summary``. It can
            be given to `plot`, `write_report` and `save_results`.
        """
        folder = None if out is None else OutputFolder(out, overwrite=True)
        with folder.turn() if folder else nullcontext():
            if folder and not (overwrite or _is_an_experiments(folder.path)):
                OutputFolder(folder.path)  # This refuses any report.
            plans, about = self._plans()
            store = folder.path / _STORE if folder else None
            jobs = run(
                list(plans.values()),
                n_jobs=n_jobs,
                scheduler=scheduler,
                checkpoint=store,
                progress=progress,
            )
            found = {place: job.result() for place, job in zip(plans, jobs, strict=True)}
            _warn_of_edges(found)
            _add_fits(plans, found, scheduler, store)
            axes = [*AXES] if self._tasks() == [CLASSIFICATION] else [*AXES, TASK]
            settings = StudySettings(axes=axes, seed=self.seed, ours=self.ours, datasets=about)
            settings["source"] = self._text and without_folders(self._text)
            if folder:
                settings["reused"] = [
                    sum(each) for each in zip(*(job.reuse for job in jobs), strict=True)
                ]
            results = StudyResults[Hashable, object](settings=settings)
            results.update((place[: len(axes)], result) for place, result in found.items())
            if folder:
                # Matplotlib is slow to import.
                from subspace2d.experiments.reporting import update_report

                update_report(results, folder, folder.path / _STORE)
        return results

    def _tasks(self) -> list[str]:
        """The tasks that are asked for, in the order of `TASKS`."""
        with at_key("tasks"):
            given = as_list(self.tasks)
            for task in given:
                check_choice("A task", task, TASKS)
        return [task for task in TASKS if task in given]

    def _plans(self) -> tuple[dict[_Place, Plan[Result]], dict[str, dict[str, str]]]:
        """A plan for each task in each condition, and what is known about each data set."""
        tasks, (methods, classifiers) = self._tasks(), self._estimators()
        with at_key("corrupt"):
            damages = as_list(self.corrupt)
            for corrupt in damages:
                read_damage(corrupt)
        if not (isinstance(self.datasets, Mapping) and self.datasets):
            raise ValueError("datasets needs a table [datasets.NAME] for each data set.")
        plans, about = {}, {}
        asked: dict[_Place, str] = {}
        for name, table in self.datasets.items():
            with _warnings_of(name):
                needs_labels = tasks != [RECONSTRUCTION]
                data = read_data(name, table, self._folder, _KEYS, needs_labels=needs_labels)
                if RECONSTRUCTION not in tasks:
                    self._refuse_keys_of_reconstruction(name, data)
                for task, cv, corrupt in product(tasks, self._cvs(name, data), damages):
                    with at_key(
                        f"datasets.{name}" if cv is None else f"datasets.{name}, cv = {cv!r}"
                    ):
                        plan = self._plan(task, data, methods, classifiers, cv, corrupt)
                    protocol = plan.protocol
                    damage = protocol.corruption.text if protocol.corruption else CLEAN
                    place = (name, str(protocol.cv.text or cv), damage, task)
                    # Clustering's default may stand for several values of cv.
                    stands_in = task == CLUSTERING and asked.get(place) != repr(cv)
                    asked[place] = repr(cv)
                    if place in plans and not stands_in:
                        message = f"cv and corrupt list {place[1]} with {damage} twice."
                        if callable(corrupt):
                            message += (
                                " Functions are listed by name, so define each under its own."
                            )
                        raise ValueError(message)
                    told_apart = place if len(tasks) > 1 else place[:-1]
                    plans[place] = replace(plan, name=", ".join(told_apart))
            about[name] = data.about
        return plans, about

    def _refuse_keys_of_reconstruction(self, name: str, data: Data) -> None:
        """Keys that would do nothing show that the task was forgotten."""
        given = {
            "rebuilt_components": self.rebuilt_components,
            f"datasets.{name}.rebuilt_components": data.rebuilt_components,
            f"datasets.{name}.examples": data.examples,
        }
        for key, value in given.items():
            if value is not None:
                raise ValueError(f'{key} is for reconstruction. Add "reconstruction" to tasks.')

    def _estimators(self) -> tuple[Estimators, Estimators]:
        """Load the plug-ins, check the keys that all data sets share, and read the estimators."""
        with at_key("plugins"):
            plugins = as_list(self.plugins) if self.plugins else []
            load_plugins(self._folder / Path(plugin).expanduser() for plugin in plugins)
        check_number("seed", self.seed, 0, 2**32 - 1, whole=True)
        check_flags(select=self.select)
        check_texts(ours=self.ours)
        methods = read_estimators(self.methods, "method", _KEYS)
        classifiers = read_estimators(self.classifiers, "classifier", _KEYS)
        if both := methods.listing.keys() & classifiers.listing.keys():
            raise ValueError(f"{both.pop()!r} names both a method and a classifier. Rename one.")
        with at_key("components"):
            others = None if self.components is None else read_dimensions(self.components)
        methods.components[OTHERS] = others
        return methods, classifiers

    def _cvs(self, name: str, data: Data) -> list[object]:
        """The values of ``cv`` for one data set."""
        with at_key("cv" if data.cv is None else f"datasets.{name}.cv"):
            cvs = listed_cvs(self.cv if data.cv is None else data.cv)
        if data.groups is not None and not any(map(_takes_groups, cvs)):
            raise ValueError(
                f"datasets.{name} has groups, but no cv uses them, as 'grouped:5' would."
            )
        return cvs

    def _plan(
        self,
        task: str,
        data: Data,
        methods: Estimators,
        classifiers: Estimators,
        cv: object,
        corrupt: Corrupt,
    ) -> Plan[Result]:
        """The plan of one task in one condition."""
        groups = data.groups if _takes_groups(cv) else None
        make = partial(
            make_plan,
            data=data.dataset,
            methods=methods.listing,
            n_components=methods.components,
            groups=groups,
            tune=methods.tune,
            ours=self.ours,
            claim=self.claim,
            corrupt=corrupt,
            random_state=self.seed,
            titles=methods.titles | classifiers.titles,
            skip=True,
        )
        if task == CLASSIFICATION:
            return make(
                Classification(),
                classifiers=classifiers.listing,
                cv=cv,
                select=self.select,
                tune=methods.tune | classifiers.tune,
                scoring=self.scoring,
            )
        if task == RECONSTRUCTION:
            plan = make(ReconstructionError(), cv=_default_cv(data.dataset) if cv is None else cv)
            dimension = data.rebuilt_components
            dimension = self.rebuilt_components if dimension is None else dimension
            return showing(plan, dimension, data.examples, data.dataset.paths)
        measure, halves = k_means.KMeansClustering(), k_means.default_cv(groups)
        make = partial(make, classifiers=k_means.CLUSTERER, select=self.select)
        try:
            return k_means.with_seeds(make(measure, cv=halves if cv is None else cv))
        except k_means.TooFewToClusterError:
            on_halves = make(measure, cv=halves)
            message = f"cv = {cv!r} tests too few images to cluster, so clustering uses {halves!r}."
            warnings.warn(message, stacklevel=1)
            return k_means.with_seeds(on_halves)


_KEYS = list(inspect.signature(Experiment).parameters)


def _is_an_experiments(folder: Path) -> bool:
    """Whether an experiment has begun its work in a folder, or has written the report there."""
    if (folder / _STORE).is_dir():
        return True
    try:
        results = load_results(folder)
    except (OSError, ValueError):
        return False
    return study_settings(results).get("axes") in ([*AXES], [*AXES, TASK])


def _add_fits(
    plans: Mapping[_Place, Plan[Result]],
    results: Mapping[_Place, Result],
    scheduler: Scheduler,
    store: Path | None,
) -> None:
    """Give each result of the first task one fit of each method. They take turns, to be timed."""
    first_task = next(iter(plans))[-1]
    places = [place for place in plans if place[-1] == first_task]
    single = [SingleFit.plan(plans[place], results[place]) for place in places]
    for place, job in zip(places, run(single, scheduler=scheduler, checkpoint=store), strict=True):
        results[place].fits = job.result()


def _default_cv(data: Dataset) -> str:
    """That of classification, so that the tasks share their splits."""
    labels = np.zeros(len(data.images)) if data.labels is None else data.labels
    return default_cv(np.unique(labels, return_inverse=True)[1])


def _takes_groups(cv: object) -> bool:
    if isinstance(cv, str):
        return CrossValidation.read(cv).kind == "grouped"
    return hasattr(cv, "split")


@contextmanager
def _warnings_of(name: str) -> Iterator[None]:
    """Give each distinct warning once, with the name of its data set."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    for message, category in dict.fromkeys((str(w.message), w.category) for w in caught or ()):
        warnings.warn(f"{name}: {message}", category, stacklevel=5)


def _warn_of_edges(results: Mapping[_Place, Result]) -> None:
    datasets: dict[tuple[str, float], list[str]] = {}
    for (dataset, *_), result in results.items():
        for method, _, dimension in result.at_edge if isinstance(result, Comparison) else ():
            datasets.setdefault((method, dimension), []).append(dataset)
    for (method, dimension), names in datasets.items():
        warnings.warn(
            f"In {len(names)} cell(s), on {', '.join(dict.fromkeys(names))}, the best dimension of "
            f"{method} lies at the edge of its grid, {dimension}. "
            f"Widen methods.{method}.components.",
            DimensionWarning,
            stacklevel=3,
        )
