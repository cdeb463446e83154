"""Where code comes from, for the caches that must not outlive it."""

import hashlib
import site
import sys
import sysconfig
from functools import cache
from pathlib import Path

_FILES = sorted(Path(__file__).parents[1].rglob("*.py"))
SOURCE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _FILES))).hexdigest()
"""A text that changes with any edit or upgrade of this package.

It is taken on import, as the files may change under a program that runs."""


@cache
def _library_folders() -> list[str]:
    return [
        *map(sysconfig.get_path, ("stdlib", "purelib")),
        sys.base_exec_prefix + "/DLLs",
        *site.getsitepackages(),
        site.getusersitepackages(),
    ]


@cache
def is_installed(file: str) -> bool:
    """Whether a module's file is part of Python, or of an installed package."""
    return any(map(Path(file).is_relative_to, _library_folders()))


def users_modules() -> dict[str, Path]:
    """The Python files that have been imported and are not installed, by their modules' names.

    The main script, plug-in files and this package are left out.
    """
    files = {}
    for name, module in sys.modules.copy().items():
        file = getattr(module, "__dict__", {}).get("__file__")
        is_ours = name.partition(".")[0] == "subspace2d" or name.startswith("subspace2d_plugin_")
        if is_ours or name in ("__main__", "__mp_main__") or not isinstance(file, str):
            continue
        if file.endswith(".py") and not is_installed(file):
            files[name] = Path(file)
    return files
