"""Python processes to which threads can hand work, which then needs no interpreter lock of ours.

They only save time: what they do not answer, the caller computes itself.

No library's pool suits this. Those of `multiprocessing` run the user's script again, or fork a
process that has threads. That of joblib deadlocks if two threads use it differently, and its
workers import from the working folder.
"""

import atexit
import operator
import os
import pickle
import subprocess
import sys
import threading
import warnings
import weakref
from collections.abc import Callable
from contextlib import chdir, suppress
from functools import cache
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, TypeVar, cast

from subspace2d.core.threads import pinned_blas

Item = TypeVar("Item")
Result = TypeVar("Result")

PROCESS_BYTES = 250 * 2**20
"""What a process takes once it has loaded scikit-learn and the kernels."""
_IDLE_SECONDS = 300
"""A process that has had no work for so long ends."""


class Pool:
    """Processes that any thread may use. They end with this one at the latest."""

    def __init__(self) -> None:
        self._all: list[_Process] = []
        self._idle: SimpleQueue[_Process] = SimpleQueue()
        atexit.register(self.close)

    def grow(self, n_processes: int, identify_code: Callable[[], object]) -> None:
        """Start those that it lacks, and return at once.

        Each takes work once ``identify_code`` has given there what it gives here.
        """
        if getattr(sys, "frozen", False):  # Its executable is the whole program, and not Python.
            return
        self._all = [process for process in self._all if process.is_running()]
        with suppress(OSError):
            while len(self._all) < n_processes:
                process = _Process()
                self._all.append(process)
                arguments = process, identify_code
                threading.Thread(target=self._admit, args=arguments, daemon=True).start()

    def _admit(self, process: "_Process", identify_code: Callable[[], object]) -> None:
        with suppress(Exception):
            if process.call(operator.call, identify_code) == identify_code():
                self._idle.put(process)
                return
        process.end()

    def call(self, function: Callable[[Item], Result], item: Item) -> Result | None:
        """``function(item)`` from an idle process, with BLAS pinned.

        None if no process is idle, or if the call failed or gave a new warning there. The caller's
        own call then shows the error or the warning as it would without processes.
        """
        try:
            process = self._idle.get_nowait()
        except Empty:
            return None
        try:
            result = process.call(function, item)
        except Exception:  # It has ended, or the work is not fit to send.
            process.end()
            return None
        self._idle.put(process)
        return cast(Result | None, result)

    def close(self) -> None:
        """End all the processes now."""
        for process in self._all:
            process.end()


def shared_pool() -> Pool:
    """The pool of this process. A fork gets its own."""
    return _pool_of(os.getpid())


@cache
def _pool_of(process_id: int) -> Pool:
    return Pool()


class _Process:
    """A process that runs `serve`, and the pipes to it."""

    def __init__(self) -> None:
        home = Path(__file__).resolve().parents[2]
        folders = [*(entry for entry in sys.path if Path(entry).is_absolute()), home]
        settings = {"PYTHONPATH": os.pathsep.join(map(str, folders)), "OPENBLAS_NUM_THREADS": "1"}
        self._popen = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=home,
            env=os.environ | settings,
        )
        self._requests = cast(IO[bytes], self._popen.stdin)
        self._replies = cast(IO[bytes], self._popen.stdout)
        self._last_function: weakref.ref[object] | None = None

    def is_running(self) -> bool:
        return self._popen.poll() is None

    def call(self, function: Callable[[Item], object], item: Item) -> object:
        """Wait for the answer. The function may hold much data, and is sent only if it is new."""
        if not self.is_running():  # A write would end a program that does not ignore SIGPIPE.
            raise BrokenPipeError
        is_new = self._last_function is None or self._last_function() is not function
        pickle.dump((function if is_new else None, item, Path.cwd()), self._requests)
        self._requests.flush()
        self._last_function = weakref.ref(function)
        return pickle.load(self._replies)

    def end(self) -> None:
        """Kill the process, and close the pipes."""
        self._popen.kill()
        self._popen.wait()
        self._replies.close()
        with suppress(OSError):  # A part of a request may be unsent.
            self._requests.close()


def serve() -> None:
    """Answer the requests on the standard input. Their end, or any error, ends the process."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What the work prints is no reply.
    while True:
        idle = threading.Timer(_IDLE_SECONDS, os._exit, [0])
        idle.daemon = True
        idle.start()
        new_function, item, folder = pickle.load(sys.stdin.buffer)
        idle.cancel()
        if new_function:
            function, known_warnings = new_function, set[str]()
        with chdir(folder), pinned_blas(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            reply = function(item)
        if new_warnings := {repr(warning.message) for warning in caught} - known_warnings:
            known_warnings |= new_warnings
            reply = None
        pickle.dump(reply, replies)
        replies.flush()
