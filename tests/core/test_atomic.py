"""Writes that meet a limit, a reader or another user."""

import stat
import subprocess
import sys
from pathlib import Path

import pytest

from subspace2d.core import atomic

LIMITED = """
import resource, sys
from subspace2d.core.atomic import atomic_write

resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
with atomic_write(sys.argv[1]) as file:
    file.write(bytes(5000))
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and modes")


@posix
def test_a_size_limit_names_the_file_and_the_remedy(tmp_path):
    (path := tmp_path / "model.s2d").write_text("old")
    error = subprocess.run(
        [sys.executable, "-c", LIMITED, path], capture_output=True, text=True
    ).stderr
    assert f"Cannot write {path}" in error and "ulimit -f" in error
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_writer_waits_for_readers_as_on_windows(tmp_path, monkeypatch):
    refusals, replace = [PermissionError()] * 3, Path.replace

    def busy(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", busy)
    with atomic.atomic_write(tmp_path / "m") as file:
        file.write(b"new")
    refusals.append(PermissionError())
    monkeypatch.setattr(atomic, "_READERS_SECONDS", -1)
    with pytest.raises(PermissionError, match="has it open"), atomic.atomic_write(tmp_path / "m"):
        pass
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"new"]


@posix
def test_any_user_can_take_the_lock(tmp_path):
    with atomic.locked(tmp_path / "m"):
        assert stat.S_IMODE((tmp_path / ".m.lock").stat().st_mode) == 0o666
