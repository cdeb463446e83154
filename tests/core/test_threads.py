"""Threads, interrupts, and compiling where nothing can be cached."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest
from threadpoolctl import (
    LibController,
    OpenBLASController,
    ThreadpoolController,
    threadpool_info,
    threadpool_limits,
)

import subspace2d as s2d
from subspace2d.core import threads as threads_module
from subspace2d.core.compiled import compiled
from subspace2d.core.threads import ordered_map, pinned_blas
from subspace2d.solvers.iteration import Stop, run

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and folders")

# The key derivation stands for any compiled call that takes minutes and heeds no signal.
ENDLESS = """
import hashlib, sys
from subspace2d.cli.app import main
from subspace2d.solvers import smo

def endless(*args, **kwargs):
    print("busy", flush=True)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**30)

smo.classify = endless
sys.exit(main(sys.argv[1:]))
"""
COMPARE = ["compare", "--methods", "2dpca", "--components", "1", "--cv", "2x1"]


@posix
@pytest.mark.parametrize("jobs", ["1", "2"])
def test_ctrl_c_ends_a_command_inside_a_compiled_call(jobs):
    command = [sys.executable, "-c", ENDLESS, *COMPARE, "--classifiers", "svm", "--jobs", jobs]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stdout.readline().startswith(b"busy")
            time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=20) == 130
            assert b"Traceback" not in process.stderr.read()
        finally:
            process.kill()


def test_an_interrupt_waits_for_no_thread_and_stops_their_solvers():
    started, release, ended = threading.Event(), threading.Event(), threading.Event()

    def work(item):
        if item == 0:
            started.wait()
            raise KeyboardInterrupt
        started.set()
        try:
            release.wait(20)
            run(((step, None) for step in count()), Stop(10**8, 0))
        finally:
            ended.set()

    with pytest.raises(KeyboardInterrupt):
        list(ordered_map(work, range(2), 2))
    assert not ended.is_set()
    release.set()
    assert ended.wait(20)


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_is_pinned_during_the_work_and_restored_after_an_error():
    with threadpool_limits(2, "blas"):
        before = threads()
        assert all(seen <= {1} for seen in ordered_map(lambda _: threads(), range(3), 2))
        with pytest.raises(ZeroDivisionError):
            list(ordered_map(lambda item: 1 / item, range(5), 2))
        assert threads() == before


@posix
def test_compare_runs_where_no_cache_can_be_written(tmp_path):
    # Files stand where the folders would be, which stops even the administrator.
    package = tmp_path / "subspace2d"
    shutil.copytree(
        Path(s2d.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "XDG"))}
    done = subprocess.run(
        [sys.executable, "-m", "subspace2d", *COMPARE, "--classifiers", "svm"],
        env=kept | {"HOME": os.devnull, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "2dpca" in done.stdout.lower()


@pytest.mark.parametrize("setting", [gc.disable, gc.enable])
def test_loading_a_kernel_leaves_the_garbage_collector_as_it_was(setting):
    setting()
    try:
        assert compiled(lambda x: x + 1)(1) == 2
        assert gc.isenabled() == (setting is gc.enable)
    finally:
        gc.enable()


def overlap(look):
    """Pin BLAS on two threads, of which the first to come is the first to go, and stays alive."""
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        pins, seen = {first: pinned_blas(), second: pinned_blas()}, []
        for thread, pin in pins.items():
            thread.submit(pin.__enter__).result()
        for thread, pin in pins.items():
            seen.append(thread.submit(look).result())
            thread.submit(pin.__exit__, None, None, None).result()
        return seen, [thread.submit(look).result() for thread in pins]


def test_a_process_wide_limit_is_restored_after_fits_on_two_threads():
    limit = threadpool_limits(2, "blas")
    OpenBLASController.clear_controlling_thread()
    try:
        before = threads()
        during, after = overlap(threads)
        assert all(seen <= {1} for seen in during) and after == [before] * 2
    finally:
        limit.restore_original_limits()


def test_a_limit_for_each_thread_is_set_on_each(monkeypatch):
    class Mkl(LibController):
        user_api, internal_api, state = "blas", "mkl", threading.local()

        def __init__(self):
            self.prefix = self.filepath = self.version = "mkl"

        def get_num_threads(self):
            return getattr(self.state, "threads", 8)

        def set_num_threads(self, number):
            self.state.threads = number

        def get_version(self):
            return "1"

    controller = ThreadpoolController()
    controller.lib_controllers = [mkl := Mkl()]
    monkeypatch.setattr(threads_module, "ThreadpoolController", lambda: controller)
    monkeypatch.setattr(threads_module, "_loaded_blas", threads_module._loaded_blas.__wrapped__)
    assert overlap(mkl.get_num_threads) == ([1, 1], [8, 8])
    assert set(ordered_map(lambda _: mkl.get_num_threads(), range(4), 2)) == {1}
