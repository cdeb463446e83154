"""The limits on input, and the wording that every reader's errors share."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from subspace2d.core.arrays import size_text
from subspace2d.core.memory import require

MAX_PIXELS = 80_000_000
MAX_PHOTOGRAPH_PIXELS = 250_000_000  # Phones make up to 200 million.
MAX_BYTES = 64 * 2**30
MAX_ZIPPED_FILE_BYTES = 256 * 2**20

VIDEO_ENDINGS = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".3gp", ".mpg", ".mpeg", ".wmv")
IS_A_VIDEO = "is a video; save some of its frames as images, and give those"

_POINTERS = {
    b"version https://git-lfs": "a Git LFS pointer, not the data; fetch that with 'git lfs pull'",
    b"/annex/objects/": "a git-annex pointer, not the data; fetch that with 'git annex get'",
}


class InputError(ValueError):
    """A fault in the data whose message already names the file and the cause."""


def option(name: str) -> str:
    """Spell an option for Python and for the command line."""
    return f"{name} (--{name.replace('_', '-')})"


def some(items: Sequence[object], limit: int = 4) -> str:
    """List the first few items, and count the rest."""
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + rest


def announce(message: str) -> None:
    """Tell the user about a choice that was made for them."""
    warnings.warn(message, stacklevel=2)


def is_pointer(start: bytes) -> bool:
    """Tell from its first bytes whether a file only stands in for the data."""
    return start.startswith(tuple(_POINTERS))


def check_not_pointer(name: object, start: bytes) -> None:
    """Refuse a file whose first bytes show that it only stands in for the data."""
    for mark, cause in _POINTERS.items():
        if start.startswith(mark):
            raise InputError(f"{name} is {cause}")


def check_file_not_pointer(path: Path) -> None:
    """Refuse a file on disk that only stands in for the data. A folder or a pipe is not read."""
    if path.is_file():
        with path.open("rb") as file:
            check_not_pointer(path, file.read(64))


def too_long(name: object, excess: int) -> InputError:
    """Give the error for bytes that a file's header does not account for."""
    amount = "1 byte" if excess == 1 else f"{excess:,} bytes"
    return InputError(
        f"{name} is longer than its header says, by {amount}. If it was copied as text (by Git or "
        "FTP), its line feeds became CR LF and its values are shifted; copy it again as binary"
    )


@contextmanager
def reading(name: object, kind: str) -> Iterator[None]:
    """Name the file in whatever a decoder raises: damaged files raise nearly every type."""
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError, MemoryError, Warning):
        raise
    except ModuleNotFoundError as error:
        raise InputError(
            f"reading {name} needs another package: pip install {error.name}"
        ) from error
    except Exception as error:
        raise InputError(
            f"{name} cannot be read as {kind}; it may be cut off or damaged "
            f"({str(error) or type(error).__name__})"
        ) from error


def check_pixels(name: object, shape: Sequence[int]) -> None:
    """Refuse a sample above the limit. Three channels of colour count as one pixel."""
    sides = shape[:2] if tuple(shape[2:]) == (3,) else shape
    if math.prod(sides) > MAX_PIXELS:
        raise InputError(
            f"{name}: an image of {size_text(sides)} is above the limit of {MAX_PIXELS:,} pixels"
        )


_REMEDY = (
    f"shrink the images with {option('size')}, or stream them from a folder or a .npy, HDF5 "
    "or Zarr file (lazy=True; the transform and reconstruct commands do so)"
)


def check_total(name: object, shape: Sequence[int], itemsize: int) -> None:
    """Refuse an array above the limit."""
    n_bytes = math.prod(shape) * itemsize
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"{name}: {size_text(shape)} values take {n_bytes / 2**30:,.0f} GiB, above the limit "
            f"of {MAX_BYTES // 2**30} GiB; {_REMEDY}"
        )


def check_room(name: object, shape: Sequence[int], itemsize: int) -> None:
    """Refuse an array above the limit, or larger than the free memory, before it is made."""
    check_total(name, shape, itemsize)
    require(math.prod(shape) * itemsize, f"loading {name} ({size_text(shape)} values)", _REMEDY)
