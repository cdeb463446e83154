"""The one way in which loops are compiled: by Numba, on first use, and cached where possible.

Every kernel adds to the time of a first run, and so does each new combination of argument types.
Kernels therefore keep to loops and arithmetic on contiguous arrays, which their callers allocate.
"""

import gc
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from threading import local
from typing import TYPE_CHECKING, ParamSpec, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from subspace2d.core.source import SOURCE_DIGEST
from subspace2d.core.threads import fork_safe_lock

if TYPE_CHECKING:
    from numba.core.dispatcher import Dispatcher

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

CACHE_LINE = 64
"""In bytes. It is also the widest vector that a processor has."""

_FINITE = {"nnan", "ninf", "nsz"}

_lock, _waits = fork_safe_lock(), local()
_subroutines: list[Callable[..., object]] = []
_loaded: set[Callable[..., object]] = set()


def subroutine(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let kernels call this function, which then rounds as they may."""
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


@contextmanager
def _with_compiler() -> Iterator[None]:
    """Compile even under NUMBA_DISABLE_JIT, which is set to debug other code.

    As Python, the kernels would turn a comparison of seconds into one of minutes.
    """
    from numba import config

    settings = vars(config)
    was_disabled, settings["DISABLE_JIT"] = settings["DISABLE_JIT"], 0
    try:
        yield
    finally:
        settings["DISABLE_JIT"] = was_disabled


def _on_first_call(
    function: Callable[Arguments, Result], liberties: set[str]
) -> Callable[Arguments, Result]:
    kernels: dict[tuple[object, ...], Callable[Arguments, Result]] = {}

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        types = tuple(map(_type_of, args))
        if types not in kernels:
            start = time.perf_counter()
            with _lock, _without_collection(), _with_compiler():
                if types not in kernels:
                    kernels[types] = _compile(function, liberties, args)
                _loaded.add(call)
            _waits.seconds = getattr(_waits, "seconds", 0.0) + time.perf_counter() - start
        return kernels[types](*args, **kwargs)

    return call


def _type_of(value: object) -> object:
    """What tells apart the arguments that need different machine code. Numba's own is slow."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.writeable
    return type(value)


def _compile(
    function: Callable[Arguments, Result], liberties: set[str], arguments: tuple[object, ...]
) -> Callable[Arguments, Result]:
    """The machine code for these arguments: from the cache on disk if that works, or else anew."""
    import numba
    from numba.extending import register_jitable

    while _subroutines:
        register_jitable(error_model="numpy")(_subroutines.pop())
    # Numba watches only a kernel's own file, but names its cache after the function.
    function.__qualname__ = f"{function.__name__}_{SOURCE_DIGEST[:16]}"

    def jit(*, cache: bool) -> "Dispatcher":
        options = {"error_model": "numpy", "fastmath": liberties, "nogil": True}
        return numba.njit(function, cache=cache, **options)  # type: ignore[call-overload, unused-ignore]

    signature = tuple(map(numba.typeof, arguments))
    try:
        kernel = jit(cache=True)
        try:
            kernel.compile(signature)
        except Exception:  # A damaged file raises nearly anything.
            kernel.recompile()  # This starts the cache again.
            kernel.compile(signature)
    except (OSError, RuntimeError):  # The disk is full, or no folder can be written.
        kernel = jit(cache=False)
        kernel.compile(signature)
    return kernel


def clock() -> float:
    """Seconds, less this thread's waits for kernels, for which no method is to be timed."""
    return time.perf_counter() - getattr(_waits, "seconds", 0.0)


def is_loaded(kernel: Callable[..., object]) -> bool:
    """Whether this process has called a kernel, so that it is worth even a little work."""
    return kernel in _loaded


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that begin on a cache line. A short vector loop is much slower if it straddles two."""
    size = (math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + CACHE_LINE, np.uint8)
    return spare[-spare.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


@subroutine
def padded_length(length: int, step: int) -> int:
    """The next multiple of ``step``, at which a vector loop leaves no remainder."""
    return -(-length // step) * step
