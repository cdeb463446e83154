"""A process answers a call, or leaves it to the caller."""

import operator
import os
import subprocess
import sys
import time
import warnings
from functools import partial

import psutil
import pytest

from subspace2d.core import processes


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (answer := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return answer


def process_id(pool):
    return pool.call(operator.call, os.getpid)


@pytest.fixture
def pool(tmp_path, monkeypatch):
    """A pool of one process, started in a folder whose files must not be imported."""
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    pool = processes.Pool()
    assert process_id(pool) is None
    pool.grow(1, int)
    assert eventually(lambda: process_id(pool))
    yield pool
    pool.close()


def test_a_process_answers_in_the_callers_folder(pool, tmp_path):
    first = process_id(pool)
    assert first != os.getpid()
    assert [pool.call(f, -2) for f in (abs, abs, partial(pow, 2), abs)] == [2, 2, 0.25, 2]
    assert pool.call(partial(print, flush=True), "This is no reply.") is None
    assert os.path.samefile(pool.call(operator.call, os.getcwd), tmp_path)  # noqa: PTH121
    pool.grow(1, int)
    assert process_id(pool) == first


def test_each_warning_is_left_to_the_caller_once(pool):
    warn = partial(map, warnings.warn)
    assert pool.call(list, warn(["one"])) is None
    assert pool.call(list, warn(["one"])) == [None]
    assert pool.call(list, warn(["one", "two"])) is None


@pytest.mark.parametrize("function", [partial(operator.truediv, 1), os._exit, lambda _: 1])
def test_a_process_that_fails_is_ended_and_can_be_replaced(function, pool):
    first = process_id(pool)
    assert pool.call(function, 0) is None
    assert not psutil.pid_exists(first)
    assert process_id(pool) is None
    pool.grow(1, int)
    assert eventually(lambda: process_id(pool))


def test_a_process_with_other_code_gets_no_work():
    before, pool = set(psutil.Process().children()), processes.Pool()
    pool.grow(1, os.getpid)
    (child,) = set(psutil.Process().children()) - before
    assert eventually(lambda: not child.is_running())
    assert process_id(pool) is None


def test_a_process_ends_when_its_parent_is_killed():
    script = (
        "import operator, os, time\n"
        "from subspace2d.core.processes import shared_pool\n"
        "shared_pool().grow(1, int)\n"
        "while not (number := shared_pool().call(operator.call, os.getpid)): time.sleep(0.02)\n"
        "print(number, flush=True)\n"
        "time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()

    def has_ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert eventually(has_ended)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGPIPE")
def test_a_process_that_has_ended_is_not_written_to():
    script = (
        "import operator, os, signal, time\n"
        "from subspace2d.core.processes import shared_pool\n"
        "signal.signal(signal.SIGPIPE, signal.SIG_DFL)\n"
        "shared_pool().grow(1, int)\n"
        "while not (number := shared_pool().call(operator.call, os.getpid)): time.sleep(0.02)\n"
        "os.kill(number, signal.SIGKILL)\n"
        "os.waitpid(number, 0)\n"
        "assert shared_pool().call(abs, 1) is None"
    )
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0


def test_a_fork_has_its_own_pool(monkeypatch):
    ours = processes.shared_pool()
    assert processes.shared_pool() is ours
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert processes.shared_pool() is not ours
