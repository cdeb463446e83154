"""The cache of work that several fits on the same images share."""

import time
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar, cast

Value = TypeVar("Value")


class FitCache:
    """Keeps work on one set of training images, so that the next fit need not repeat it.

    `Projection2D.solve` gets one if it has a parameter ``cache``. In a sweep, the fits of one
    method at every dimension get the same cache for the same ``X``.

    Parameters
    ----------
    repeated : bool, default=False
        Whether several fits will use the cache, so that a costly preparation may pay.
    split : FitCache, optional
        The cache that all the methods of a comparison share on this split. A key in it must name
        all that its result depends on, but for the images.
    shortcuts : mapping, optional
        For some keys, a quicker function that gives the same result.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> cache = s2d.FitCache()
    >>> cache.get("total", lambda: sum(range(5))), cache.get("total", lambda: 0)
    (10, 10)
    """

    def __init__(
        self,
        *,
        repeated: bool = False,
        split: "FitCache | None" = None,
        shortcuts: Mapping[Hashable, Callable[[], object]] | None = None,
    ) -> None:
        self.repeated, self.split = repeated, split
        self._shortcuts = shortcuts or {}
        self._results: dict[Hashable, tuple[object, float]] = {}
        self._saved: dict[Hashable, float] = {}

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The result under ``key``, from ``compute()`` the first time. It must not be changed."""
        if key not in self._results:
            start = time.perf_counter()
            result = self._shortcuts.get(key, compute)()
            self._results[key] = (result, time.perf_counter() - start)
            self._saved[key] = 0.0
        result, seconds = self._results[key]
        self._saved.setdefault(key, seconds)
        return cast(Value, result)

    def pop_saved_seconds(self) -> float:
        """The time that others spent on the results which were read since the last call.

        `compare` adds it to a method's time, so that the order of the methods does not matter.
        """
        saved = sum(self._saved.values())
        self._saved.clear()
        return saved
