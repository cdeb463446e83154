"""The Python files in which users register their own estimators."""

import re
import sys
from collections.abc import Collection, Iterable
from importlib import invalidate_caches
from importlib.util import cache_from_source
from os import PathLike
from pathlib import Path
from traceback import extract_tb
from types import ModuleType

from subspace2d.core.source import users_modules

plugin_modules: dict[Path, ModuleType] = {}
"""The plug-in files that have been run. Another process cannot import these by name."""


def load_plugins(paths: str | PathLike[str] | Iterable[str | PathLike[str]]) -> None:
    """Run these files, so that they can call `register`.

    Each call runs them afresh, with the modules beside them, since any may have been edited.

    Parameters
    ----------
    paths : path, or list of paths
        Python files, as for ``--plugin``.
    """
    if isinstance(paths, str | PathLike):
        paths = [paths]
    files = {path: Path(path).expanduser().resolve() for path in paths}
    for path, file in files.items():
        if not (file.is_file() and file.suffix == ".py"):
            raise ValueError(f"The plug-in {path} is not a Python file (.py) that exists.")
    for name, helper in modules_beside(files.values()).items():
        del sys.modules[name]
        # Python would trust the bytecode after an edit that kept the size and the second.
        Path(cache_from_source(helper)).unlink(missing_ok=True)
    invalidate_caches()
    for path, file in files.items():
        name = "subspace2d_plugin_" + re.sub(r"\W", "_", file.stem)
        module = sys.modules[name] = plugin_modules[file] = ModuleType(name)
        module.__file__ = str(file)
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))  # Like a script, it may import the files beside it.
        try:
            exec(compile(file.read_bytes(), file, "exec"), vars(module))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}{place_in_plugin(error)}"
            raise ValueError(f"The plug-in {path} failed: {cause}") from error


def modules_beside(plugins: Iterable[Path]) -> dict[str, Path]:
    """The modules and packages that have been imported from the folders of these files."""
    folders = {plugin.parent for plugin in plugins}
    if not folders:
        return {}
    beside = {}
    for name, file in users_modules().items():
        depth = name.count(".") + (file.name == "__init__.py")
        if folders.intersection(file.resolve().parents[depth : depth + 1]):
            beside[name] = file
    return beside


def files_beside(plugins: Collection[Path]) -> set[Path]:
    """The Python files that these plug-ins could import from their folders, but for the script."""
    files: set[Path] = set()
    for folder in {plugin.parent for plugin in plugins}:
        files.update(folder.glob("*.py"))
        for package in folder.glob("*/__init__.py"):
            files.update(package.parent.rglob("*.py"))
    script = getattr(sys.modules["__main__"], "__file__", "")
    return files - {*plugins, Path(script).resolve()}


def place_in_plugin(error: Exception) -> str:
    """The last line of a plug-in file that led to an error, in brackets, if there is one."""
    frames = [f for f in extract_tb(error.__traceback__) if Path(f.filename) in plugin_modules]
    return f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
