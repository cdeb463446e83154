"""Refuse a job that cannot fit in memory before it starts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

SHRINK = "shrink the images with size (--size)"

_NEVER_A_PROBLEM = 64 * 2**20
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# For each version of cgroups, by its controller's name: the files of the limit and of the use,
# and the rows of memory.stat that count cached files.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


class NoRoomError(MemoryError):
    """A job that was refused before it started. The message has the figure and a remedy."""


def require(n_bytes: float, purpose: str, remedy: str) -> None:
    """Raise MemoryError, with the figure and the remedy, unless ``n_bytes`` are available."""
    if n_bytes <= _NEVER_A_PROBLEM:
        return
    free, cap = min(_allowances())
    if n_bytes > free:
        raise NoRoomError(
            f"About {_amount(n_bytes)} of memory is needed for {purpose}, and {_amount(free)} is "
            f"available{cap}. {remedy[:1].upper()}{remedy[1:].rstrip('.')}."
        )


def available() -> int:
    """The bytes that this process may still take."""
    return min(_allowances())[0]


def _amount(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{max(n_bytes, 0) / 1e6:.0f} MB"


def _allowances() -> Iterator[tuple[int, str]]:
    """Give the bytes left under each cap, with the words that name it."""
    import psutil

    yield psutil.virtual_memory().available, ""
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        used = process.memory_info()
        for flag, limit, taken in (
            ("-v", psutil.RLIMIT_AS, used.vms),
            ("-d", psutil.RLIMIT_DATA, used.data),
        ):
            if (most := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                yield most - taken, f" under 'ulimit {flag}'"
    for free in _cgroup_allowances():
        yield free, " under the container's or job's limit (cgroup)"


def _cgroup_allowances() -> Iterator[int]:
    """Give the bytes left in this process's control group, and in each one above it."""
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            for controller in _CGROUP_FILES.keys() & controllers.split(","):
                limit, use, cache = _CGROUP_FILES[controller]
                path = Path(group.lstrip("/"))
                for name in (path, *path.parents):
                    folder = _CGROUP_ROOT / controller / name
                    with suppress(OSError, ValueError):  # Not mounted here, or "max".
                        free = int((folder / limit).read_text()) - int((folder / use).read_text())
                        yield free + _page_cache(folder, cache)


def _page_cache(folder: Path, names: tuple[str, ...]) -> int:
    """Give the bytes that a control group counts as used, but that the kernel can take back."""
    with suppress(OSError):
        rows = map(str.split, (folder / "memory.stat").read_text().splitlines())
        return sum(int(value) for name, value in rows if name in names)
    return 0
