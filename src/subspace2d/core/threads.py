"""Run pieces of work on threads, with results that do not depend on their number."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from numbers import Integral
from threading import Event, RLock, local
from typing import NamedTuple, TypeVar

from threadpoolctl import OpenBLASController, ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def fork_safe_lock() -> RLock:
    """A lock that a fork waits for, as the child would lack the thread that could release it."""
    lock = RLock()
    if hasattr(os, "register_at_fork"):
        release = lock.release
        os.register_at_fork(before=lock.acquire, after_in_parent=release, after_in_child=release)
    return lock


_lock = fork_safe_lock()
_pins: list["_Blas"] = []
_restores = ExitStack()
_worker = local()


def thread_count(n_jobs: int | None) -> int:
    """Read ``n_jobs`` as scikit-learn does: None is 1, -1 is every core, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of cores, or -1 for all; got {n_jobs!r}.")
    if n_jobs > 0:
        return int(n_jobs)
    from joblib import cpu_count

    return max(cpu_count() + 1 + int(n_jobs), 1)


class _Blas(NamedTuple):
    """The BLAS libraries that are loaded, by how far a limit on their threads reaches."""

    process_wide: ThreadpoolController
    per_thread: ThreadpoolController


@cache
def _loaded_blas(with_scipy: bool) -> _Blas:
    """The loaded libraries. SciPy brings another, so the answer is cached with and without it."""
    blas = ThreadpoolController().select(user_api="blas")
    per_thread = blas.select(internal_api="mkl", threading_layer="openmp")
    others = [each["filepath"] for each in blas.info() if each not in per_thread.info()]
    return _Blas(blas.select(filepath=others), per_thread)


@contextmanager
def pinned_blas() -> Iterator[None]:
    """Hold BLAS to one thread.

    Where the limit is per thread, each thread sets and restores it. Where it is process-wide, the
    first thread to come sets it, and the last to leave restores it.
    """
    with _lock:
        blas = _loaded_blas("scipy.linalg" in sys.modules)
        if blas not in _pins:
            _restores.callback(blas.process_wide.limit(limits=1).restore_original_limits)
        _pins.append(blas)
    thread_limit = blas.per_thread.limit(limits=1)
    try:
        yield
    finally:
        thread_limit.restore_original_limits()
        with _lock:
            _pins.remove(blas)
            if not _pins:
                # OpenBLAS heeds only the thread that set its limit, until that is cleared.
                OpenBLASController.clear_controlling_thread(force=True)
                _restores.close()
                OpenBLASController.clear_controlling_thread()


def stop_if_cancelled() -> None:
    """End this thread's work if nobody waits for it any more. Long loops call this."""
    if (cancelled := getattr(_worker, "cancelled", None)) and cancelled.is_set():
        raise CancelledError


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Like ``map``, on ``n_jobs`` threads with BLAS pinned; few results wait at any time.

    An interrupt does not wait for running work, which ends at its next ``stop_if_cancelled``.
    """
    threads, cancelled = thread_count(n_jobs), Event()

    def call(item: Item) -> Result:
        stop_if_cancelled()
        with pinned_blas():
            return function(item)

    with pinned_blas():
        if threads == 1:
            yield from map(call, items)
            return
        pool = ThreadPoolExecutor(
            threads, initializer=setattr, initargs=(_worker, "cancelled", cancelled)
        )
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                stop_if_cancelled()
                pending.append(pool.submit(call, item))
                if len(pending) >= 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except BaseException as error:
            cancelled.set()
            pool.shutdown(wait=isinstance(error, Exception), cancel_futures=True)
            raise
        pool.shutdown()
