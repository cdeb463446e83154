"""The one way in which loops are compiled: by Numba, on first use, and cached where possible.

Every kernel adds to the time of a first run, and so does each new combination of argument types.
Kernels therefore keep to loops and arithmetic on contiguous arrays, which their callers allocate.
"""

import gc
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from threading import Lock, local
from typing import TYPE_CHECKING, ParamSpec, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from subspace2d.core.vectors import BYTES

if TYPE_CHECKING:
    from numba.core.dispatcher import Dispatcher

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_FINITE = {"nnan", "ninf", "nsz"}

_lock, _waits = Lock(), local()
_subroutines: list[Callable[..., object]] = []
_loaded: set[Callable[..., object]] = set()


def subroutine(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let the kernels of the same file call this function, which then rounds as they may."""
    _subroutines.append(function)
    return function


def compiled(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run a function of finite numbers as machine code, without the interpreter lock.

    Numba is not imported before the first call. Every operation is rounded as it is written.
    """
    return _on_first_call(function, _FINITE)


def compiled_sums(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """As `compiled`, but for any numbers, whose sums may be reordered and fused with products."""
    return _on_first_call(function, {"reassoc", "contract", "nsz"})


@contextmanager
def _without_collection() -> Iterator[None]:
    """Pause the garbage collector, which would take a sixth of the time that Numba needs."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _on_first_call(
    function: Callable[Arguments, Result], liberties: set[str]
) -> Callable[Arguments, Result]:
    options = {"error_model": "numpy", "fastmath": liberties, "nogil": True}

    @cache
    def load() -> "Dispatcher":
        from numba import njit
        from numba.extending import register_jitable

        from subspace2d.core import instructions  # noqa: F401  Teaches Numba the vectors.

        while _subroutines:
            register_jitable(error_model="numpy")(_subroutines.pop())
        try:
            return njit(function, cache=True, **options)  # type: ignore[call-overload, unused-ignore]
        except RuntimeError:  # No folder that could hold the cache is writable.
            return njit(function, **options)  # type: ignore[call-overload, unused-ignore]

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if call not in _loaded:
            start = time.perf_counter()
            with _lock, _without_collection():
                from numba import typeof

                load().compile(tuple(map(typeof, args)))
                _loaded.add(call)
            _waits.seconds = getattr(_waits, "seconds", 0.0) + time.perf_counter() - start
        return load()(*args, **kwargs)

    return call


def clock() -> float:
    """Seconds, less this thread's waits for kernels, for which no method is to be timed."""
    return time.perf_counter() - getattr(_waits, "seconds", 0.0)


def is_loaded(kernel: Callable[..., object]) -> bool:
    """Whether this process has called a kernel, so that it is worth even a little work."""
    return kernel in _loaded


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that begin on a cache line. A short vector loop is much slower if it straddles two."""
    size = (math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + BYTES, np.uint8)
    return spare[-spare.ctypes.data % BYTES :][:size].view(dtype).reshape(shape)
