"""The one table from which every report is drawn: results in long rows, along named axes."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias, TypedDict, TypeVar

from subspace2d.core.parameters import check_choice
from subspace2d.datasets.errors import some
from subspace2d.evaluation.axes import CORRUPT, DATASET, TASK, Axis
from subspace2d.evaluation.base_result import Result
from subspace2d.evaluation.comparison import Comparison
from subspace2d.evaluation.display import Displayed
from subspace2d.evaluation.names import Names
from subspace2d.evaluation.protocol import OVER_SPLITS
from subspace2d.evaluation.rows import OWN_CLASSIFIER, Key, PairedTest, Place, Row, SummaryRow
from subspace2d.evaluation.statistics import ALPHA

StudyKey = TypeVar("StudyKey", bound=Hashable)
Value = TypeVar("Value")

Study: TypeAlias = Mapping[Hashable, object]
"""A dict of results, or of further dicts. Under "settings" it may have `StudySettings`."""


class StudySettings(TypedDict, total=False):
    """What a study says of itself. All but "axes" come from an experiment."""

    axes: list[str]
    seed: int
    ours: str | None
    datasets: dict[str, dict[str, str]]
    """The "source", "citation" and "bibtex" of each data set."""
    source: str | None
    """The text of the experiment's file."""
    reused: list[int]


@dataclass(frozen=True, eq=False)
class Condition:
    """One result and its place. It keeps the intervals and tests, which are slow to find."""

    place: Place
    result: Result

    @cached_property
    def rows(self) -> list[Row]:
        """The scores at every dimension."""
        return [replace(row, place=self.place) for row in self.result.rows()]

    @cached_property
    def summary(self) -> dict[Key, SummaryRow]:
        """The scores at the picked dimensions, the best first."""
        rows = self.result.summary_rows()
        return {(row.method, row.classifier): replace(row, place=self.place) for row in rows}

    @cached_property
    def tests(self) -> list[PairedTest]:
        """The tests of ours against each other method; none if no method is ours."""
        return self.result.paired_tests() if self.result.protocol.ours else []

    @cached_property
    def tests_of_all_pairs(self) -> list[PairedTest]:
        """The tests of all pairs of rows of the summary."""
        return self.result.paired_tests(ours=False)

    @property
    def tests_of_best(self) -> list[PairedTest]:
        """The tests of the best row against each other row, corrected for all pairs."""
        return self.tests_of_all_pairs[: len(self.summary) - 1]

    def tested(self, key: Key, classifier: str) -> SummaryRow:
        """A row of the summary with its test against ours, if a method is ours.

        Where ours meets the row with several classifiers, the test is that with ``classifier``
        or, failing that, with the best of them.
        """
        tests = [t for t in self.tests if (t["other_method"], t["other_classifier"]) == key]
        alike = [test for test in tests if test["classifier"] == classifier]
        return replace(self.summary[key], test=next(iter(alike or tests), None))


class Results:
    """Results by one metric, under one or more conditions. A lone result has no axes.

    Attributes
    ----------
    conditions : list of Condition
    first : Result
        That of the first condition.
    axes : dict of str to Axis
    rows : list of Row
        The long table: a row for each condition, method, classifier and dimension.
    methods, classifiers : list of str
        A method's own classifier is listed only in ``all_classifiers``, unless there is no other.
    skipped : dict of str to str
        The methods that cannot do the task in some condition, each with the reason.
    ours : str or None
    claim : str
    names : Names
        As published or, if ``plain``, as the user typed them.
    settings : StudySettings
    """

    def __init__(
        self, conditions: Sequence[Condition], settings: StudySettings, *, plain: bool = False
    ) -> None:
        self.conditions, self.settings, self._plain = list(conditions), settings, plain
        self.first = conditions[0].result
        self.axes = {
            name: Axis(name, list(dict.fromkeys(each.place[name] for each in conditions)))
            for name in conditions[0].place
        }
        self.rows = [row for condition in conditions for row in condition.rows]
        self.methods = list(dict.fromkeys(row.method for row in self.rows))
        self.all_classifiers = list(dict.fromkeys(row.classifier for row in self.rows))
        self.classifiers = [name for name in self.all_classifiers if name != OWN_CLASSIFIER]
        self.classifiers = self.classifiers or [OWN_CLASSIFIER]
        self.ours, self.claim = self.first.protocol.ours, self.first.protocol.claim
        self.protocols = [condition.result.protocol for condition in conditions]
        self.estimators = {k: v for each in self.protocols for k, v in each.estimators.items()}
        self.skipped = {k: v for each in self.protocols for k, v in each.skipped.items()}
        self.names = Names(self.estimators, self.first, plain=plain)

    @classmethod
    def read(cls, given: object) -> "Results":
        """The first of `read_all`."""
        return cls.read_all(given)[0]

    @classmethod
    def read_all(cls, given: object) -> list["Results"]:
        """Read a result, or a study: a dict whose keys are places on the axes that it names.

        There is an item for each metric of each task. None has the axis of tasks.
        """
        tasks: dict[str, list[Condition]] = {}
        for each in _conditions(given, {}):
            place = {name: value for name, value in each.place.items() if name != TASK}
            is_task = each.place.get(TASK) == each.result.task
            tasks.setdefault(each.result.task, []).append(
                Condition(place if is_task else each.place, each.result)
            )
        if not tasks:
            raise ValueError("This dict holds no Comparison.")
        found = []
        for conditions in tasks.values():
            _check_one_table(conditions)
            places = [each.place for each in conditions]
            for results in zip(*(each.result.by_metric() for each in conditions), strict=True):
                found.append(cls(list(map(Condition, places, results)), study_settings(given)))
        return found

    def plain(self) -> "Results":
        """The same results under the names that the user typed, with scores as fractions."""
        return Results(self.conditions, self.settings, plain=True)

    @property
    def comparisons(self) -> list[Comparison]:
        """The result of each condition, if these are of classification or clustering."""
        return [each.result for each in self.conditions if isinstance(each.result, Comparison)]

    def scores(self, classifier: str) -> list[Row]:
        """The rows of each method with this classifier, or else with its own."""
        return [row for row in self.rows if row.classifier in (classifier, OWN_CLASSIFIER)]

    def summary(self, classifier: str) -> list[SummaryRow]:
        """As `scores`, but only at the picked dimension, and with the test against ours."""
        rows = []
        for condition in self.conditions:
            for method in self.methods:
                for key in ((method, classifier), (method, OWN_CLASSIFIER)):
                    if key in condition.summary:
                        rows.append(condition.tested(key, classifier))
                        break
        return rows

    @cached_property
    def _lengths(self) -> dict[str, int]:
        """The most values that each axis takes within one data set, which may have its own."""
        parts = self.parts(DATASET)
        lengths = {name: max(len(part.axes[name].values) for part in parts) for name in self.axes}
        return lengths | {DATASET: len(parts)}

    @property
    def varied(self) -> list[Axis]:
        """The axes that take more than one value."""
        return [axis for axis in self.axes.values() if self._lengths[axis.name] > 1]

    @property
    def main_axis(self) -> Axis | None:
        """What goes along a table's columns: the longest axis, and data sets only if no other."""
        return max(
            self.varied, key=lambda a: (a.name != DATASET, self._lengths[a.name]), default=None
        )

    def at(self, place: Place) -> "Results":
        """The part that lies at this place."""
        for name, value in place.items():
            check_choice("An axis", name, tuple(self.axes))
            if value not in self.axes[name].values:
                raise ValueError(f"{name} must be one of {self.axes[name].values}; got {value!r}.")
        conditions = [each for each in self.conditions if place.items() <= each.place.items()]
        if not conditions:
            raise ValueError(f"There is no comparison at {dict(place)}.")
        return Results(conditions, self.settings, plain=self._plain)

    def first_condition(self) -> "Results":
        """The part in which every axis is held at its first value."""
        return self.at(self.conditions[0].place)

    def parts(self, *axes: str) -> list["Results"]:
        """The part at each place on these axes. An axis that is not there is ignored."""
        present = [name for name in axes if name in self.axes]
        places = (tuple(each.place[name] for name in present) for each in self.conditions)
        return [self.at(dict(zip(present, v, strict=True))) for v in dict.fromkeys(places)]

    def along(self, axis: str) -> list["Results"]:
        """The parts in which only this axis varies."""
        return self.parts(*(other.name for other in self.varied if other.name != axis))

    def under_damage(self) -> list["Results"]:
        """The conditions that differ from the first only in their damage: at most three of them.

        Those are the first, the last and one between, since drawing takes most of a report's time.
        """
        first = self.conditions[0].place
        line = self.at({name: value for name, value in first.items() if name != CORRUPT})
        parts = line.parts(CORRUPT)
        return [parts[i] for i in sorted({0, len(parts) // 2, len(parts) - 1})]

    def label(self, place: Place, *, but: str | None = None) -> str:
        """A place in words, on the axes that vary."""
        return ", ".join(axis.labels[place[axis.name]] for axis in self.varied if axis.name != but)


class StudyResults(Displayed, dict[StudyKey, Value]):
    """A study that the package made or loaded: a dict of results, and any "settings"."""

    @property
    def settings(self) -> StudySettings:
        """What is under "settings"."""
        return study_settings(self)

    def table(self) -> list[dict[str, object]]:
        """One dict for each cell, as ``pandas.DataFrame`` takes them.

        The keys are the axes, as ``dataset``, ``cv`` and ``corrupt``; ``task``; and those of the
        result's ``summary``. A method that cannot do a task has None for each figure, and a
        ``reason``.
        """
        rows: list[dict[str, object]] = []
        for place, result in self.comparisons():
            summary = {(row["method"], row["classifier"]): row for row in result.summary()}
            cells = [summary[key] for key in result.scores if key in summary]
            for method, reason in result.protocol.skipped.items():
                empty = dict.fromkeys(cells[0])
                cells.append(empty | {"method": method, "reason": f"{method} {reason}."})
            rows += [{**place, **cell} for cell in cells]
        return rows

    def paired_tests(self) -> list[dict[str, object]]:
        """The ``paired_tests`` of every result, each with its place, ``task`` and ``metric``."""
        return [
            {**place, "metric": each.metric_name, **test}
            for place, result in self.comparisons()
            for each in result.by_metric()
            for test in each.paired_tests()
        ]

    def comparisons(self) -> Iterator[tuple[dict[str, Hashable], Result]]:
        """Each result, with its place, which ends with its task."""
        for condition in _conditions(self, {}):
            place = dict(condition.place)
            place.setdefault(TASK, condition.result.task)
            yield place, condition.result

    def _frame_rows(self, kind: str | None) -> Sequence[Mapping[str, object]]:
        if kind in (None, "summary"):
            return self.table()
        if kind == "paired_tests":
            return self.paired_tests()
        conditions = _conditions(self, {})
        return [
            {**each.place, **row} for each in conditions for row in each.result._frame_rows(kind)
        ]

    def __repr__(self) -> str:
        keys = [repr(key) for key in self if key != "settings"]
        return f"<Study of {len(keys)} result(s), under {some(keys, 2)}>"


def claimed_p(test: PairedTest, claim: str) -> float:
    """The p-value, with Holm's correction, by which a test is judged under this claim."""
    over_splits = test["p_splits_holm"]
    return over_splits if claim == OVER_SPLITS and over_splits is not None else test["p_holm"]


def significant_sign(test: PairedTest | None, claim: str) -> int:
    """1 where a test finds its first method significantly ahead, -1 behind, and otherwise 0."""
    if test is None or claimed_p(test, claim) >= ALPHA:
        return 0
    return 1 if test["difference"] > 0 else -1


def study_settings(study: object) -> StudySettings:
    """What a study has under "settings". Anything else has none."""
    return (study.get("settings") if isinstance(study, Mapping) else None) or {}


def _check_one_table(conditions: Sequence[Condition]) -> None:
    """Refuse results of one task that cannot stand in one table."""
    if any(list(each.place) != list(conditions[0].place) for each in conditions):
        raise ValueError("The keys of a study must all have the same number of parts.")
    if len({tuple(each.place.values()) for each in conditions}) < len(conditions):
        raise ValueError("Two comparisons have the same place. Name the dict's axes.")
    if len(metrics := {each.result.scoring for each in conditions}) > 1:
        raise ValueError(f"A study has one metric; got {' and '.join(sorted(metrics))}.")
    if len({each.result.protocol.claim for each in conditions}) > 1:
        raise ValueError("A study makes one claim: give all its comparisons the same.")


def _conditions(given: object, place: Place) -> Iterator[Condition]:
    """Walk a study. Where its settings name no axes, a comparison may give its own place."""
    if isinstance(given, Result):
        yield Condition(place, given)
        return
    if not isinstance(given, Mapping):
        found = f"a dict that holds {type(given).__name__}" if place else type(given).__name__
        raise ValueError(
            "Give a Comparison, a Reconstruction, a Clustering, or a study, which is a dict of "
            f"nothing but those; got {found}. A Reproduction has methods of its own for this."
        )
    named = study_settings(given).get("axes")
    for key, value in given.items():
        if key == "settings":
            continue
        values = key if isinstance(key, tuple) else (key,)
        here: Place
        if named:
            if len(named) != len(values):
                raise ValueError(f"The key {key!r} does not fit the axes {named}.")
            here = dict(zip(named, values, strict=True))
        elif isinstance(value, Result) and value.notes.get("axes"):
            here = value.notes["axes"]
        else:
            numbered = enumerate(values, len(place) + 1)
            here = {f"case {n}" if n > 1 else "case": each for n, each in numbered}
        yield from _conditions(value, {**place, **here})
