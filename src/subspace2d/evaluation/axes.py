"""The things that a study varies, and how their values are named and placed on a scale."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

from subspace2d.evaluation.corruption import Corruption
from subspace2d.evaluation.names import capitalised
from subspace2d.evaluation.splits import CrossValidation

DATASET = "dataset"
"""The one axis whose values are independent samples, so that tests across them hold."""
CV = "cv"
CORRUPT = "corrupt"
TASK = "task"
"""Results of different tasks share no table, so a report takes this axis apart."""

_TITLES = {DATASET: "Data set", CV: "Splits", CORRUPT: "Damage"}


@dataclass(frozen=True)
class Axis:
    """Something that a study varies, and its values in order."""

    name: str
    values: list[Hashable]

    @property
    def title(self) -> str:
        """Its name in print."""
        return _TITLES.get(self.name) or capitalised(self.name.replace("_", " "))

    @cached_property
    def labels(self) -> dict[Hashable, str]:
        """Each value in a few words that stand alone, and differ from the others'."""
        short = []
        if self.name == DATASET:
            short = [str(value) for value in self.values]
        elif self.name == CV:
            short = [cv.label for cv in self._cvs()]
        elif self.name == CORRUPT:
            short = [each.label if each else "clean" for each in self._corruptions()]
        if len(set(short)) == len(self.values):
            return dict(zip(self.values, short, strict=True))
        return {v: f"{self.name} {v}" if isinstance(v, Real) else str(v) for v in self.values}

    def scale(self) -> tuple[list[float], str] | None:
        """The values as numbers, and what those measure, if they differ in one number only."""
        if all(isinstance(value, Real) for value in self.values):
            return [float(str(value)) for value in self.values], self.title
        if self.name == CV:
            return _cv_scale(self._cvs())
        if self.name == CORRUPT:
            return _corruption_scale(self._corruptions())
        return None

    def _cvs(self) -> list[CrossValidation]:
        return [CrossValidation.read(str(value)) for value in self.values]

    def _corruptions(self) -> list[Corruption | None]:
        return [Corruption.recorded(None if v is None else str(v)) for v in self.values]


def _cv_scale(cvs: list[CrossValidation]) -> tuple[list[float], str] | None:
    if cvs[0].kind == "other" or cvs[0].is_fixed:
        return None
    if len({(cv.kind, cv.repeats) for cv in cvs}) > 1:
        return None
    if cvs[0].kind == "holdout":
        return [cv.share for cv in cvs], "Share of images held out"
    title = "Training images per class" if cvs[0].is_per_class else "Folds"
    return [float(cv.number) for cv in cvs], title


def _corruption_scale(corruptions: list[Corruption | None]) -> tuple[list[float], str] | None:
    """Clean images lie at zero."""
    damaged = [each for each in corruptions if each is not None]
    if len({(each.kind, each.on, each.fill) for each in damaged}) != 1 or damaged[0].kind is None:
        return None
    measures = [each.measures() for each in damaged]
    if any(each.keys() != measures[0].keys() for each in measures):
        return None
    varied = [title for title in measures[0] if len({each[title] for each in measures}) > 1]
    if len(varied) > 1:
        return None
    title = (varied or list(measures[0]))[0]
    numbers = [each.measures()[title] if each else 0.0 for each in corruptions]
    return numbers, f"{title} ({damaged[0].kind})"
