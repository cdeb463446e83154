"""Work in other processes gives its results, warnings and errors to this one."""

import multiprocessing
import os
import subprocess
import sys
import time
import warnings

import psutil
import pytest

from subspace2d.core import memory
from subspace2d.core.processes import can_start_processes, map_in_processes


def test_results_warnings_and_errors_come_back():
    def halve(number):
        if number == 3:
            warnings.warn("3 is odd.", RuntimeWarning, stacklevel=1)
        return 6 // number, os.getpid()

    with pytest.warns(RuntimeWarning, match="3 is odd"):
        results = list(map_in_processes(halve, [1, 2, 3], 2))
    assert sorted(value for value, _ in results) == [2, 3, 6]
    assert os.getpid() not in {process for _, process in results}
    with pytest.raises(ZeroDivisionError):
        list(map_in_processes(halve, [1, 0], 2))


@pytest.mark.filterwarnings("error")
def test_results_may_be_left_unread():
    results = map_in_processes(abs, [-1] * 20, 2)
    assert next(results) == 1
    results.close()


def test_a_worker_that_dies_is_named():
    with pytest.raises(OSError, match="fewer jobs"):
        list(map_in_processes(os._exit, [1, 1], 2))


def test_workers_end_when_their_parent_is_killed():
    script = (
        "import os, time\n"
        "from subspace2d.core.processes import map_in_processes\n"
        "print(*map_in_processes(lambda _: os.getpid(), [0], 2), flush=True)\n"
        "time.sleep(60)"
    )
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], **options) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()  # Until it is waited for, it stays in the table of processes.

        def is_alive():
            try:
                return worker.status() != psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return False

        deadline = time.monotonic() + 30
        while is_alive() and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not is_alive()


def test_processes_need_memory_and_the_right_to_start(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 2**31)
    assert can_start_processes(2, 2**20)
    assert not can_start_processes(8, 2**20)
    assert not can_start_processes(2, 2**30)
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert not can_start_processes(2, 2**20)
