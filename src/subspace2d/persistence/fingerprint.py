"""A digest of a value and of the code that it names.

A new digest shows that a result must be computed again. The same digest is proof of the same result
only for this package and its libraries: a user's code can read files, variables and other code.
"""

import copyreg
import dis
import hashlib
import pickle
import sys
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import NamedTuple

import numpy as np

from subspace2d import registry
from subspace2d.catalogue import CATALOGUE
from subspace2d.core.source import SOURCE_DIGEST, is_installed, users_modules
from subspace2d.plugin_files import files_beside, plugin_modules

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, type(Ellipsis))
_READS_A_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME")
_HIDES_WHAT_IT_READS = {"globals", "eval", "exec", "__import__"}
_KNOWN_PACKAGES = {"subspace2d", "numpy", "scipy", "sklearn", *sys.stdlib_module_names}
_UNREADABLE = (TypeError, ValueError, AttributeError, OSError, RecursionError, pickle.PickleError)
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "__slotnames__"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "__static_attributes__"),
    *("__dataclass_fields__", "__dataclass_params__", "__orig_bases__", "_abc_impl"),
}


class Examined(NamedTuple):
    """What one walk through a value shows."""

    fingerprint: str | None
    has_users_code: bool
    """Whether it refers, or may refer, to code from outside this package and its libraries."""


def fingerprint(value: object) -> str | None:
    """A text that changes whenever the value, or code that it refers to, does.

    Installed code counts by the size and time of its files. Other code counts by its bytecode,
    and by the globals and closures that it reads. None means that some part could not be read.
    """
    return examine(value).fingerprint


def examine(value: object) -> Examined:
    """A value's `fingerprint`, and whether it has a user's code in it."""
    digest, walk = hashlib.sha256(), _Walk()
    try:
        for token in walk.tokens(value):
            data = token if isinstance(token, bytes) else repr(token).encode()
            digest.update(b"%d:%b" % (len(data), data))
    except _UNREADABLE:
        return Examined(None, has_users_code=True)
    return Examined(digest.hexdigest(), has_users_code=not walk.packages <= _KNOWN_PACKAGES)


def helpers_fingerprint() -> str | None:
    """That of the user's Python files which have been imported, or which a plug-in could import."""
    files = {*users_modules().values(), *files_beside(plugin_modules)}
    contents = {(file.name, file.read_bytes()) for file in files if file.is_file()}
    return fingerprint(sorted(contents))


class _Walk:
    """One walk through a value, which notes the packages of the code that it meets."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, object]] = {}
        self.packages: set[str] = set()

    def tokens(self, value: object) -> Iterator[object]:
        """Plain values that, in this order, tell this value from any other."""
        if type(value) in _PLAIN:
            yield repr(value)
            if isinstance(value, str) and (entry := _plugin_named(value)):
                yield from self.tokens(entry.estimator)
        elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            yield from (value.dtype.str, value.shape, value.tobytes())
        elif id(value) in self._seen:
            yield "again", self._seen[id(value)][0]
        else:
            if not isinstance(value, tuple | frozenset):  # Equal ones may or may not be one object.
                self._seen[id(value)] = (len(self._seen), value)
            if isinstance(value, type | FunctionType):
                self.packages.add(str(value.__module__).partition(".")[0])
            parts = self._parts(value)
            yield type(value).__name__, len(parts)
            for part in parts:
                yield from self.tokens(part)

    def _parts(self, value: object) -> list[object]:
        """What a value is made of."""
        if type(value) in (list, tuple, dict, set, frozenset, MappingProxyType):
            return _items(value)
        match value:
            case ModuleType():
                public = {k: v for k, v in vars(value).items() if not k.startswith("__")}
                return [value.__name__, _stamp(value) or public]
            case FunctionType():
                return self._function(value)
            case type():
                if stamp := _stamp(sys.modules.get(value.__module__)):
                    return [value.__module__, value.__qualname__, stamp, *_patches(value)]
                # scikit-learn adds set_fit_request and its like to each subclass.
                members = {
                    name: member
                    for name, member in vars(value).items()
                    if name not in _BOOKKEEPING and not name.endswith("_request")
                }
                return [value.__qualname__, value.__bases__, members]
            case CodeType():
                return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
            case staticmethod() | classmethod():
                return [value.__func__]
            case property():
                return [value.fget, value.fset]
            case cached_property():
                return [value.func]
        if inner := getattr(value, "py_func", None):  # Numba's, whose state is a cache.
            return [type(value), inner, getattr(value, "targetoptions", None)]
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):  # It is known by name, as a compiled or a cached function is.
            home = sys.modules.get(getattr(value, "__module__", None) or type(value).__module__)
            inner = getattr(value, "__wrapped__", None)
            if not (_stamp(home) or inner):
                raise ValueError(f"{reduced} has no code to read.")
            return [reduced, _stamp(home) or inner]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _function(self, function: FunctionType) -> list[object]:
        """An installed function's name and stamp; any other's code, and all that it reads."""
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        if stamp := _stamp(_defining_module(function)):
            if not _stamp(sys.modules.get(function.__module__)):
                return [function.__qualname__, stamp, closure, vars(function)]
            inner = [each for each in closure if callable(each) or type(each) in _PLAIN]
            return [function.__qualname__, stamp, inner]
        self.packages.add(str(function.__globals__.get("__name__")).partition(".")[0])
        steps = list(_instructions(function.__code__))
        names = sorted({step.argval for step in steps if step.opname in _READS_A_GLOBAL})
        if hidden := _HIDES_WHAT_IT_READS.intersection(names):
            raise ValueError(f"{function.__qualname__} calls {hidden}.")
        imported = [_imported(step.argval) for step in steps if step.opname == "IMPORT_NAME"]
        read = {name: function.__globals__[name] for name in names if name in function.__globals__}
        defaults = (function.__defaults__, function.__kwdefaults__)
        return [function.__code__, defaults, closure, read, imported, vars(function)]


def _plugin_named(text: str) -> registry.Entry | None:
    """A user's estimator may be reached by its name alone, as in ``RandomSubspace2D("mine")``."""
    name = text[:200].partition(":")[0].strip().lower().removeprefix(registry.ENSEMBLE_PREFIX)
    entry = CATALOGUE.lookup(name)
    return entry if entry and entry.provenance == registry.PLUGIN else None


def _defining_module(function: FunctionType) -> ModuleType | None:
    """Where its globals lie. A decorator copies ``__module__`` from what it wraps."""
    return sys.modules.get(function.__globals__.get("__name__", ""))


def _patches(installed: type) -> list[tuple[str, FunctionType]]:
    """The methods that a user's code has put into an installed class, or into its bases."""
    patches = []
    for base in installed.__mro__:
        for name, member in list(vars(base).items()):
            if isinstance(member, FunctionType):
                module = _defining_module(member)
                if module and not _stamp(module):
                    patches.append((name, member))
    return patches


def _items(container: object) -> list[object]:
    """The items of a built-in container, in an order that every process agrees on."""
    if isinstance(container, Mapping):
        return list(container.items())
    assert isinstance(container, list | tuple | set | frozenset)
    return list(container) if isinstance(container, list | tuple) else sorted(container, key=repr)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _imported(name: str) -> object:
    """What stands for a module that a function imports as it runs: its stamp, or else its text."""
    top = name.partition(".")[0]
    spec = find_spec(top) if top else None
    file = spec.origin if spec and spec.has_location else None
    if stamp := _file_stamp(top, file):
        return stamp
    folders = (spec and spec.submodule_search_locations) or ()
    inner = sorted(each for folder in folders for each in Path(folder).rglob("*.py"))
    return [each.read_bytes() for each in inner or ([Path(file)] if file else [])]


def _stamp(module: ModuleType | None) -> str | None:
    """What stands for the code of an installed module; None if the module is not installed."""
    if module is None:
        return None
    return _file_stamp(module.__name__.partition(".")[0], getattr(module, "__file__", None))


@cache
def _file_stamp(package: str, file: str | None) -> str | None:
    if package == "subspace2d":
        return SOURCE_DIGEST
    if package in sys.stdlib_module_names and file is None:
        return sys.version
    if file is None or not is_installed(file):
        return None
    status = Path(file).stat()  # Installing a package again rewrites all its files.
    return f"{status.st_size} {status.st_mtime_ns}"
