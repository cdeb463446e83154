"""What the result of any measure has: a protocol, and rows of scores."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, TypeAlias

from subspace2d.core.parameters import check_choice
from subspace2d.evaluation.display import Displayed
from subspace2d.evaluation.protocol import Protocol, Settings

Key: TypeAlias = tuple[str, str]
"""A method and a classifier, named as the user named them."""

Place: TypeAlias = Mapping[str, Hashable]
"""A value on each of some axes of a study, as ``{"dataset": "ORL", "cv": "first:5"}``."""

OWN_CLASSIFIER = "own"
"""Stands for the classifier of a user's method that is a classifier itself."""
NO_CLASSIFIER = ""
"""Stands for the classifier where the measure uses none."""


@dataclass(frozen=True, kw_only=True)
class Row:
    """The score of a method and a classifier at one dimension, under one condition."""

    place: Place = field(default_factory=dict)
    method: str
    classifier: str
    n_components: int | float | None
    """The dimension that was used; None for a method that has none."""
    requested: int | float | None = None
    """The dimension in the grid, which is larger where the images allow no more."""
    n_features: float | None
    score: float
    std: float


@dataclass(eq=False, repr=False, kw_only=True)
class Result(Displayed):
    """The result of one measure under one condition."""

    score_name: ClassVar[str]
    """What tables and figures of the score are called, as "accuracy"."""
    higher_is_better: ClassVar[bool]

    protocol: Protocol
    histories: dict[str, list[float]] = field(default_factory=dict)
    """For each iterative method, its objective at every step of one fit."""
    notes: Settings = field(default_factory=Settings)
    """The other keys of ``settings``: a study's "axes", "reused", and any that a file had."""

    @property
    def n_components(self) -> list[int | float]:
        """The dimensions of all methods."""
        return self.protocol.grid.columns

    @property
    def settings(self) -> Settings:
        """The protocol, as a new dict of plain values."""
        return self.protocol.as_settings() | self.notes

    @property
    @abstractmethod
    def scoring(self) -> str:
        """The name of the metric."""

    @abstractmethod
    def rows(self) -> list[Row]:
        """A row for each method and classifier, at each dimension of the grid that it was given."""

    @abstractmethod
    def times(self) -> dict[Key, float]:
        """The seconds of each method and classifier. Fitting is under `NO_CLASSIFIER`."""

    @abstractmethod
    def describe_score(self) -> str:
        """What a row's score is the mean of, for the note under a table."""

    @property
    def decimals(self) -> int:
        """The decimal places with which a score is printed, unless it is a percentage."""
        return 4

    def _frame_rows(self, kind: str | None) -> Sequence[Mapping[str, object]]:
        kinds = [name for name in ("summary", "records", "paired_tests") if hasattr(self, name)]
        kind = kinds[0] if kind is None else kind
        check_choice("kind", kind, kinds)
        return getattr(self, kind)()
