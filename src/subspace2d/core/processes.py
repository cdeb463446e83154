"""Run pieces of work in joblib's worker processes, which share no interpreter lock."""

import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from typing import TypeVar

from subspace2d.core import memory
from subspace2d.core.threads import pinned_blas

Item = TypeVar("Item")
Result = TypeVar("Result")

_LIBRARY_BYTES = 250 * 2**20
"""What a process takes once it has loaded scikit-learn and the kernels."""
_WATCH_SECONDS = 0.5


def can_start_processes(n_processes: int, bytes_each: int) -> bool:
    """Whether so many may be started, and would leave half of the free memory with this data."""
    if multiprocessing.current_process().daemon:
        return False
    return n_processes * (_LIBRARY_BYTES + bytes_each) <= memory.available() / 2


def map_in_processes(
    function: Callable[[Item], Result], items: Sequence[Item], n_processes: int
) -> Iterator[Result]:
    """Yield ``function(item)`` as each finishes, with BLAS pinned. Warnings are repeated here.

    joblib keeps the processes for five minutes, for the next call.
    """
    from joblib import Parallel, delayed

    parallel = Parallel(
        n_processes,
        backend="loky",
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=None,  # Otherwise joblib writes large arrays, such as faces, to a shared folder.
        initializer=_serve,
        initargs=(os.getpid(),),
    )
    results = parallel(delayed(_call)(function, item) for item in items)
    try:
        for result, caught in results:
            for warning in caught:
                warnings.warn(warning, stacklevel=1)
            yield result
    except BrokenExecutor as error:
        raise OSError(
            "A worker process was ended, perhaps for lack of memory. Use fewer jobs."
        ) from error
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of unread results.
            results.close()


def _call(function: Callable[[Item], Result], item: Item) -> tuple[Result, list[Warning | str]]:
    with pinned_blas(), warnings.catch_warnings(record=True, action="always") as caught:
        return function(item), [warning.message for warning in caught]


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and end as soon as that does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        import psutil

        try:
            process = psutil.Process(parent)
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCH_SECONDS)
        finally:  # Asking about a process that has gone raises an error.
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
