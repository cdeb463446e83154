"""The folder that ``--out`` names."""

import hashlib
import os
import re
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from subspace2d.core.atomic import REPORT_LISTING, writing
from subspace2d.core.parameters import check_flags

_TEXTS = ("protocol.tex", "protocol.md", "references.bib", "settings.json", "study.toml")
_TOP = ("report.html", "results.json", "tables", "figures", *(f"text/{name}" for name in _TEXTS))
_OURS = re.compile(r"(?:tables/|figures/|text/)?[\w-]+\.(?:csv|md|tex|png|pdf|json|html|bib|toml)")
_LOCK = ".lock"


class OutputFolder:
    """A folder for a report. Make one before long work, to learn at once if it cannot be used.

    Parameters
    ----------
    path : path
    overwrite : bool, default=False
        Allow an earlier report in the folder. Without this, one is an error. Give
        `write_report` the same.

    Attributes
    ----------
    path : Path
    checkpoints : Path
        A ``checkpoint`` for `compare`. Writing the report deletes it.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> folder = s2d.OutputFolder("digits-report", overwrite=True)  # doctest: +SKIP
    >>> with folder.turn():  # doctest: +SKIP
    ...     result = s2d.compare(s2d.load_dataset(), checkpoint=folder.checkpoints)
    ...     s2d.write_report(result, folder.path, overwrite=True)
    """

    def __init__(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        check_flags(overwrite=overwrite)
        if not os.fspath(path):
            raise ValueError("--out needs the name of a folder.")
        self.path, self._overwrite = Path(os.path.expanduser(path)), overwrite  # noqa: PTH111
        self.checkpoints = self.path / ".unfinished"
        self._check()

    def _check(self) -> None:
        for folder in (self.path, *(self.path / name for name in ("tables", "figures", "text"))):
            nearest = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
            if not nearest.is_dir():
                raise NotADirectoryError(f"{nearest} is not a folder, so --out cannot use it.")
            if not os.access(nearest, os.W_OK | os.X_OK):
                raise PermissionError(f"There is no permission to write in {nearest}.")
        taken = [name for name in _TOP if os.path.lexists(self.path / name)]
        if taken and not self._overwrite:
            raise FileExistsError(
                f"{self.path} already holds {taken[0]}. Name another folder, or add --overwrite."
            )

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until no other run uses the folder, check it again, and keep others waiting."""
        from filelock import FileLock, Timeout

        is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path.resolve() / _LOCK, mode=0o666, is_singleton=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            warnings.warn(f"Waiting for another run to finish in {self.path}.", stacklevel=3)
            lock.acquire()
        try:
            self._check()
            yield
        finally:
            if is_new and [file.name for file in self.path.iterdir()] == [_LOCK]:
                with suppress(OSError):  # A run that was refused leaves no folder behind.
                    (self.path / _LOCK).unlink()
                    self.path.rmdir()
            lock.release()

    def write(self, files: Mapping[str, bytes]) -> Path:
        """Put the files in place of any earlier report's, and return the path of the page.

        All are written aside first, so that a full disk spoils nothing. Only a file that is still
        as a report left it is replaced or deleted. Any other that is in the way gets a new name.
        """
        listing = "".join(f"{_digest(content)}  {name}\n" for name, content in files.items())
        staging = self.checkpoints / "report"
        with self.turn():
            for name, content in {**files, REPORT_LISTING: listing.encode()}.items():
                with writing(self.path / name):
                    (staging / name).parent.mkdir(parents=True, exist_ok=True)
                    (staging / name).write_bytes(content)
            untouched = set(self.intact_files())
            for name in untouched.difference(files):
                (self.path / name).unlink()
            kept = [
                self._move_aside(name)
                for name, content in files.items()
                if name not in untouched
                and os.path.lexists(self.path / name)
                and not self._holds(name, _digest(content))
            ]
            for name in (*files, REPORT_LISTING):
                (self.path / name).parent.mkdir(exist_ok=True)
                (staging / name).replace(self.path / name)
            shutil.rmtree(self.checkpoints)
        if kept:
            warnings.warn(
                f"The report takes the place of {len(kept)} file(s) in {self.path} that may be "
                f"yours, or hold your edits. They are kept as {', '.join(kept)}.",
                stacklevel=3,
            )
        return self.path / "report.html"

    def _holds(self, name: str, digest: str) -> bool:
        file = self.path / name
        return file.is_file() and _digest(file.read_bytes()) == digest

    def intact_files(self) -> dict[str, str]:
        """The SHA-256 of each file of the last report that is still as it was written, by name."""
        listing = self.path / REPORT_LISTING
        lines = listing.read_text("utf-8", "replace").splitlines() if listing.exists() else []
        entries = [line.partition("  ") for line in lines]
        return {
            name: digest
            for digest, _, name in entries
            if _OURS.fullmatch(name) and self._holds(name, digest)
        }

    def _move_aside(self, name: str) -> str:
        """Rename ``a.tex`` to ``a.kept-1.tex``, or the next that is free, and return that name."""
        stem, _, ending = name.rpartition(".")
        names = (f"{stem}.kept-{number}.{ending}" for number in count(1))
        free = next(each for each in names if not os.path.lexists(self.path / each))
        (self.path / name).rename(self.path / free)
        return free


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
