"""Write a file so that a reader sees the old content or the new, never a part."""

import errno
import glob
import os
import stat
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from subspace2d.core.parameters import check_flags

PRIVATE = 0o600
"""The mode of a file that only its owner may read, as one with biometric data should be."""

_NO_ROOM = (errno.EFBIG, errno.ENOSPC, errno.EDQUOT)
_READERS_SECONDS = 10.0
_being_written: set[Path] = set()

REPORT_LISTING = ".report-files"
"""The file that marks a folder as a report, and lists what was written there."""


def check_target(path: str | os.PathLike[str]) -> Path:
    """Return the file that ``path`` means, through any link, if one can be put there."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise OSError(f"{path} is a folder or a device; give the name of a file.")
    is_read_only = target.exists() and not os.access(target, os.W_OK)
    if is_read_only or not os.access(target.parent, os.W_OK):
        raise PermissionError(f"There is no permission to write {path}.")
    return target


def check_free(path: str | os.PathLike[str], overwrite: bool) -> None:
    """As `check_target`, and refuse to replace a file unasked."""
    check_flags(overwrite=overwrite)
    if check_target(path).exists() and not overwrite:
        raise FileExistsError(f"{path} exists; --overwrite replaces it")


def mode_of(path: str | os.PathLike[str]) -> int | None:
    """The permissions of a file, if there is one."""
    return stat.S_IMODE(Path(path).stat().st_mode) if Path(path).exists() else None


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Name the file and a remedy, if the block runs out of room."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM or error.__cause__:  # An inner block has named its own.
            raise
        remedy = "free some space, raise the limit (ulimit -f, or the quota), or write elsewhere"
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}; {remedy}") from error


@contextmanager
def atomic_write(
    path: str | os.PathLike[str], *, mode: int | None = None, is_cache: bool = False
) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of ``path`` if the block ends without an error.

    Without a ``mode`` it gets that of the file which it replaces, or else the usual one. A cache's
    file is quicker to write: it may not survive a power cut, and its owner calls `sweep`.
    """
    target = check_target(path)
    if not is_cache:
        sweep(target.parent, glob.escape(target.name))
    mode = mode_of(target) if mode is None else mode
    scratch = target.with_name(f".{target.name}.{os.getpid():08x}{uuid.uuid4().hex[:24]}.tmp")
    create = partial(os.open, mode=0o666 if mode is None else PRIVATE)
    _being_written.add(scratch)
    try:
        with writing(path), open(scratch, "xb", opener=create) as file:
            if mode is not None:
                scratch.chmod(mode)
            yield file
            if not is_cache:
                file.flush()
                os.fsync(file.fileno())
        _replace(scratch, target)
    finally:
        scratch.unlink(missing_ok=True)
        _being_written.discard(scratch)


def sweep(folder: Path, pattern: str, *, holds_lock: bool = False) -> None:
    """Delete what killed writers left, on their way to the files that match a wildcard.

    The holder of the files' lock knows that no writer is running, even if its number is in use.
    """
    for scratch in folder.resolve().glob(f".{pattern}.{'[0-9a-f]' * 32}.tmp"):
        if holds_lock or not _writer_is_running(scratch):
            with suppress(OSError):  # It may be another user's.
                scratch.unlink()


def _writer_is_running(scratch: Path) -> bool:
    """Whether the process whose number is in a scratch file's name may still be writing it."""
    import psutil

    writer = int(scratch.name.split(".")[-2][:8], 16)
    return scratch in _being_written if writer == os.getpid() else writer in psutil.pids()


def _replace(scratch: Path, target: Path) -> None:
    """Windows refuses to replace a file while a reader has it open, so wait a while for those."""
    deadline = time.monotonic() + _READERS_SECONDS
    while True:
        try:
            scratch.replace(target)
            return
        except PermissionError as error:
            if time.monotonic() > deadline:
                raise PermissionError(
                    f"Cannot replace {target}: another program has it open, or it is not yours."
                ) from error
            time.sleep(0.02)


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Wait for the turn to read, change and write a model file, as the commands do.

    Use it as ``with locked(path):`` around `load` and `save`. A killed process loses its turn, and
    what it left behind is deleted, as that may hold someone who is then removed.

    Parameters
    ----------
    path : str or path
        The file need not exist yet. The lock is an empty file beside it.
    """
    target = check_target(path)
    from filelock import FileLock

    # The lock file is empty, and whoever may edit the model must be able to open it for writing.
    with FileLock(target.with_name(f".{target.name}.lock"), mode=0o666):
        sweep(target.parent, glob.escape(target.name), holds_lock=True)
        yield
