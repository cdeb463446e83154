"""Work on one set of training images that several methods need."""

import time
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

from subspace2d.core.moments import Moments

Value = TypeVar("Value")


class FitCache:
    """A cache that charges each of its users the full time, whoever came first.

    Parameters
    ----------
    remainder : callable, optional
        A quick way to the unlabelled moments of the images, given the sides.
    """

    def __init__(self, remainder: Callable[[tuple[str, ...]], Moments] | None = None) -> None:
        self.remainder = remainder
        self._results: dict[Hashable, tuple[object, float]] = {}
        self._saved: dict[Hashable, float] = {}

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The result under ``key``, computed if it is new. ``compute`` must not call this."""
        if key not in self._results:
            start = time.perf_counter()
            self._results[key] = (compute(), time.perf_counter() - start)
            self._saved[key] = 0.0
        value, seconds = self._results[key]
        self._saved.setdefault(key, seconds)
        return cast(Value, value)

    def settle(self) -> float:
        """The seconds that the cache has saved its present user. The next user starts afresh."""
        saved, self._saved = sum(self._saved.values()), {}
        return saved
