"""From names to estimators: methods and classifiers, ours and users'."""

import ast
import difflib
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from types import ModuleType
from typing import TypeVar

from sklearn.base import BaseEstimator, clone

from subspace2d.core.parameters import check_flags

Estimator = TypeVar("Estimator", bound=BaseEstimator)

GROUP = "subspace2d.methods"
ENSEMBLE, ENSEMBLE_PREFIX = "random-subspace", "rs-"
PUBLISHED, DERIVED, OURS, PLUGIN = "published", "derived", "ours", "plug-in"
PROVENANCES = {
    PUBLISHED: "the published algorithm",
    DERIVED: "our derivation from the published objective",
    OURS: "a design of our own",
    PLUGIN: "the code of its plug-in",
}

# Each of these has a tuple, ENTRIES. They are read by name, as they import this module.
_BUILT_IN = ("methods.entries", "classifiers.entries", "recognition.entries")


@dataclass(frozen=True)
class Entry:
    """One name. ``title`` is how it is printed, and ``provenance`` what the code follows.

    ``note`` says where the code departs from the source, or fills a gap in it. The ``role`` is
    "method" for a transformer, "classifier" for a classifier of features, and "model" for one of
    images; by default it follows from the estimator.
    """

    name: str
    title: str
    estimator: BaseEstimator
    citation: str = ""
    provenance: str = PUBLISHED
    aliases: tuple[str, ...] = ()
    note: str = ""
    role: str = ""

    def __post_init__(self) -> None:
        default = "method" if hasattr(self.estimator, "transform") else "classifier"
        object.__setattr__(self, "role", self.role or default)


_registered: dict[str, Entry] = {}


@cache
def _built_in() -> dict[str, Entry]:
    rows = [row for module in _BUILT_IN for row in import_module(f"subspace2d.{module}").ENTRIES]
    return {name: entry for entry in rows for name in (entry.name, *entry.aliases)}


def register(
    name: str,
    estimator: BaseEstimator | type[BaseEstimator],
    *,
    title: str | None = None,
    citation: str = "",
) -> None:
    """Give a method or a classifier a name, by which it serves wherever a built-in one does.

    It can then also be saved. Registering a name again replaces the earlier estimator.

    Parameters
    ----------
    name : str
        Letters, digits, hyphens, dots and underscores; case is ignored.
    estimator : class or estimator
        A scikit-learn transformer or classifier: a class, or an instance with its settings.
    title : str, optional
        The name in tables and figures. By default ``name``.
    citation : str, optional
        Shown by ``subspace2d methods``, and in reports.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> s2d.register("uncentred-2dpca", s2d.PCA2D(center=False))  # doctest: +SKIP
    """
    key = str(name).strip().lower()
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.+-]*", key):
        raise ValueError(f"A name has only letters, digits, '-', '.' and '_'; got {name!r}.")
    if key in _built_in() or key == "auto" or key.startswith(ENSEMBLE_PREFIX):
        raise ValueError(f"The name {name!r} is taken by subspace2d itself. Choose another.")
    instance = estimator() if isinstance(estimator, type) else estimator
    if not all(hasattr(instance, method) for method in ("get_params", "fit")) or not (
        hasattr(instance, "transform") or hasattr(instance, "predict")
    ):
        raise ValueError(
            f"{name} must be a scikit-learn transformer or classifier; got {instance!r}."
        )
    _registered[key] = Entry(key, title or name, clone(instance), citation, PLUGIN)


@cache
def _load_installed() -> None:
    """Load the entry points. Each is a class or an estimator, or a module that calls `register`."""
    for point in entry_points(group=GROUP):
        try:
            target = point.load()
            if not isinstance(target, ModuleType) and point.name.lower() not in _registered:
                register(point.name, target)
        except Exception as error:  # One broken package must not stop the others.
            warnings.warn(f"The plug-in {point.name!r} failed to load: {error!r}", stacklevel=2)


def _all() -> Iterator[Entry]:
    """Every entry. Plug-ins are loaded only if the built-in entries do not satisfy the caller."""
    yield from (entry for name, entry in _built_in().items() if name == entry.name)
    _load_installed()
    yield from list(_registered.values())


def entries(role: str = "method") -> list[Entry]:
    """The entries with this role."""
    return [entry for entry in _all() if entry.role == role]


def lookup(name: str) -> Entry | None:
    """The entry with this lower-case name or alias, if there is one."""
    if name not in _built_in() and name not in _registered:
        _load_installed()
    return _built_in().get(name) or _registered.get(name)


def entry_of(estimator_type: type) -> Entry | None:
    """The first entry whose estimator is of exactly this class."""
    return next((entry for entry in _all() if type(entry.estimator) is estimator_type), None)


def find(name: str, role: str = "method") -> Entry:
    """The entry with this name or alias, in any letter case. ``role`` words the error."""
    key = str(name).strip().lower()
    if key.startswith(ENSEMBLE_PREFIX):
        outer, inner = find(ENSEMBLE), find(key.removeprefix(ENSEMBLE_PREFIX))
        ensemble = clone(outer.estimator).set_params(method=clone(inner.estimator))
        title = f"{outer.title}-{inner.title}"
        return replace(outer, name=ENSEMBLE_PREFIX + inner.name, title=title, estimator=ensemble)
    if entry := lookup(key):
        return entry
    if nearest := import_module("subspace2d.methods.entries").NOT_IMPLEMENTED.get(key):
        raise ValueError(
            f"{name} is not implemented, as its definition could not be obtained. "
            f"The nearest method here is {nearest}."
        )
    names = [each for entry in entries(role) for each in (entry.name, *entry.aliases)]
    rest = f"Use {', '.join(names)}" if role == "classifier" else "`subspace2d methods` lists them"
    raise ValueError(
        f"Unknown {role} {name!r}.{suggestion(key, names)} {rest}; --plugin adds more."
    )


def suggestion(word: str, choices: list[str]) -> str:
    """A question that names the choices nearest to a mistyped word, if any is near."""
    close = difflib.get_close_matches(word, choices, n=3)
    return f" Did you mean {' or '.join(close)}?" if close else ""


def parse(text: str) -> tuple[str, dict[str, object]]:
    """Split ``"name:key=value:key=value"`` into the lower-case name and its settings."""
    name, *parts = (part.strip() for part in str(text).split(":"))
    settings = {}
    for part in parts:
        key, equals, value = part.partition("=")
        if not equals:
            raise ValueError(f"Write settings as name:key=value; got {text!r}.")
        settings[key.strip().replace("-", "_")] = literal(value.strip())
    return name.lower(), settings


def literal(text: str) -> object:
    """The value that a setting's text stands for; a word stands for itself."""
    words = {"none": None, "true": True, "false": False, "inf": float("inf")}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return text


def parameter(estimator: BaseEstimator, name: str, key: str) -> str:
    """The parameter that a setting means: the estimator's own, or else that of its ``method``."""
    known = estimator.get_params()
    for candidate in (key, f"method__{key}"):
        if candidate in known:
            return candidate
    short = list(dict.fromkeys(each.removeprefix("method__") for each in known))
    raise ValueError(
        f"{name} has no setting {key!r}.{suggestion(key, short)} It has: {', '.join(short)}."
    )


def configure(estimator: Estimator, name: str, settings: Mapping[str, object]) -> Estimator:
    """An unfitted copy with these settings."""
    parameters = {parameter(estimator, name, key): value for key, value in settings.items()}
    present = estimator.get_params() if parameters else {}
    for key, value in parameters.items():
        # A user's estimator may not check, and would take any word for true.
        if isinstance(present[key], bool) and isinstance(value, str):
            check_flags(**{key: value})
    return clone(estimator).set_params(**parameters)


def make(text: str, role: str = "method", /, **settings: object) -> BaseEstimator:
    """The unfitted estimator that a name with its settings stands for."""
    name, given = parse(text)
    return configure(find(name, role).estimator, name, given | settings)


def list_methods() -> list[str]:
    """The names of the catalogue's methods and of registered ones, without their aliases."""
    return [entry.name for entry in entries()]


def make_method(name: str, **params: object) -> BaseEstimator:
    """A new, unfitted estimator, by its name.

    Parameters
    ----------
    name : str
        The name or alias of a method or a classifier, in any letter case, or ``rs-NAME`` for the
        ensemble over a method. Settings may follow it, as on the command line:
        ``"db2dpca:fusion=least-squares"``. Those that an ensemble lacks go to its method.
    **params
        Parameters of the estimator, such as ``n_components`` or ``scheme``.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> s2d.make_method("DB2DPCA", n_components=0.9)
    PCA2D(n_components=0.9, scheme='direct')
    """
    return make(name, **params)
