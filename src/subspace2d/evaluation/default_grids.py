"""The dimensions of a method for which the user lists none.

All default grids are parts of one series, 1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60,
80, 100 and so on, which ends at the largest dimension that the data allow the method. A method
starts on some of these, and is then measured on those that lie next to its best.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Self

from subspace2d.evaluation.estimators import Method

_FINE = (10, 12, 15, 20, 25, 30, 40, 50, 60, 80)
_COARSE = (10, 20, 50)


def _series(steps: Iterable[int], end: int) -> set[int]:
    """The steps in every decade below ``end``, and ``end`` itself."""
    values = {step * 10**decade // 10 for step in steps for decade in range(len(str(end)))}
    return {value for value in values if value < end} | {end}


@dataclass(frozen=True)
class DefaultGrid:
    """The dimensions that one method may be measured at."""

    fine: frozenset[int]
    """All of them."""
    coarse: frozenset[int]
    """The steps by which the grid grows while its largest dimension is the best."""
    start: frozenset[int]
    """Those that are measured whatever the scores."""
    possible_limits: frozenset[int] = frozenset()
    """For a method that declares no limit, the dimensions at which methods commonly end."""

    @classmethod
    def of(cls, method: Method, limit: int) -> Self:
        """The grid of a method that declares its ``limit``.

        A nested method, of which one fit gives every dimension, starts on the fine series.
        """
        fine, coarse = _series(_FINE, limit), _series(_COARSE, limit)
        is_nested = getattr(method.estimator, "is_nested", False)
        if getattr(method.estimator, "input_kind", None) == "vector":
            reach = 500 if is_nested else 100
        else:
            reach = 40  # A component is then a whole row or column of features.
        start = {k for k in (fine if is_nested else coarse) if k <= reach}
        return cls(frozenset(fine), frozenset(coarse), frozenset(start))

    @classmethod
    def undeclared(cls, most: int, possible_limits: Collection[int]) -> Self:
        """The grid of any other estimator, which may refuse a dimension below ``most``."""
        limits = {limit for limit in possible_limits if limit < most} | {most}
        fine, coarse = _series(_FINE, most) | limits, _series(_COARSE, most) | limits
        start = {k for k in coarse if k <= 100}
        return cls(frozenset(fine), frozenset(coarse), frozenset(start), frozenset(limits))

    def below(self, refused: int) -> Self:
        """The grid without a dimension that the method refused, or any larger one."""
        fine = frozenset(k for k in self.fine if k < refused)
        return replace(self, fine=fine, coarse=self.coarse & fine, start=self.start & fine)

    def next_dimensions(self, measured: Collection[int], bests: Iterable[int] = ()) -> list[int]:
        """What to measure next, given the best so far with each classifier; empty when done.

        An estimator that may refuse a dimension gets one at a time, from the smallest up.
        """
        wanted = set(self.start).difference(measured)
        for best in () if wanted else bests:
            lower = max((k for k in measured if k < best), default=0)
            upper = min((k for k in measured if k > best), default=None)
            if upper is None:
                upper = min((k for k in self.coarse if k > best), default=max(self.fine))
            wanted |= {k for k in self.fine if lower < k <= upper and k not in measured}
        return sorted(wanted)[: 1 if self.possible_limits else None]
