"""Kernels run, and are never old ones, whatever has happened to Numba's cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import subspace2d as s2d

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and resource limits")

KERNEL = """
from subspace2d.core.compiled import compiled
from subspace2d.core.row_combinations import GROUP

@compiled
def scaled(x):
    return GROUP * x
"""
FORK = """
import os, signal, threading, time
from kernel import scaled

threading.Thread(target=scaled, args=[1]).start()
time.sleep(0.05)
if not os.fork():
    signal.alarm(60)
    print(scaled(1.0), flush=True)
    os._exit(0)
os.wait()
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)

    def run(code="from kernel import scaled; print(scaled(1))", **variables):
        kept = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA")}
        done = subprocess.run(
            [sys.executable, "-B", "-c", code],
            cwd=tmp_path,
            env=kept | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return float(done.stdout)

    return run


def test_a_change_to_another_file_compiles_anew(run, tmp_path):
    package, ignore = tmp_path / "subspace2d", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(s2d.__file__).parent, package, ignore=ignore)
    assert run() == 4
    other = package / "core" / "row_combinations.py"
    other.write_text(other.read_text().replace("GROUP = 4", "GROUP = 2"))
    assert run() == 2


def test_a_damaged_cache_is_written_again(run, tmp_path):
    run()
    for ending in ("nbi", "nbc"):
        (file,) = tmp_path.rglob(f"*.{ending}")
        file.write_bytes(b"")
        assert run() == 4
        assert file.stat().st_size


@posix
def test_a_full_disk(run):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    assert run(f"{limit}; from kernel import scaled; print(scaled(1) * scaled(1.0))") == 16


def test_kernels_are_compiled_where_other_code_is_not(run, tmp_path):
    code = "import kernel, numba; print(kernel.scaled(1) * numba.config.DISABLE_JIT)"
    assert run(code, NUMBA_DISABLE_JIT="1") == 4
    assert list(tmp_path.rglob("*.nbi"))


@posix
def test_a_fork_while_a_kernel_loads(run):
    assert run(FORK) == 4
