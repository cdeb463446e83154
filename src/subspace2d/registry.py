"""From names to estimators: methods and classifiers, ours and users'."""

import ast
import difflib
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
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
_TAKEN = "The name {!r} is taken by subspace2d itself. Choose another."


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
"""Users' entries, which every registry offers after its own."""


def _add(name: str, estimator: object, title: str | None = None, citation: str = "") -> None:
    """Check a user's class or estimator, and keep it under this name."""
    key = str(name).strip().lower()
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.+-]*", key):
        raise ValueError(f"A name has only letters, digits, '-', '.' and '_'; got {name!r}.")
    if key == "auto" or key.startswith(ENSEMBLE_PREFIX):
        raise ValueError(_TAKEN.format(name))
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
                _add(point.name, target)
        except Exception as error:  # One broken package must not stop the others.
            warnings.warn(f"The plug-in {point.name!r} failed to load: {error!r}", stacklevel=2)


class Registry:
    """Some built-in entries, followed by those of users.

    Each layer extends the registry of the one below it. So an ensemble can find its method by
    name, and have a name itself, with no cycle of imports.

    Parameters
    ----------
    *built_in : Entry
    missing : mapping
        The names of methods that are not implemented, each with that of the nearest which is.
    """

    def __init__(self, *built_in: Entry, missing: Mapping[str, str]) -> None:
        self.built_in, self.missing = built_in, missing
        self._by_name = {name: entry for entry in built_in for name in (entry.name, *entry.aliases)}

    def extended(self, *more: Entry) -> "Registry":
        """A registry with these entries too."""
        return Registry(*self.built_in, *more, missing=self.missing)

    def register(self, name: str, estimator: object, *, title: str | None, citation: str) -> None:
        """Add a user's class or estimator, unless a built-in one has that name."""
        if str(name).strip().lower() in self._by_name:
            raise ValueError(_TAKEN.format(name))
        _add(name, estimator, title, citation)

    def __iter__(self) -> Iterator[Entry]:
        """Every entry. Plug-ins are loaded only if the caller reads past the built-in ones."""
        yield from self.built_in
        _load_installed()
        for name, entry in list(_registered.items()):
            if name in self._by_name:
                warnings.warn(f"A plug-in is ignored. {_TAKEN.format(name)}", stacklevel=2)
            else:
                yield entry

    def entries(self, role: str = "method") -> list[Entry]:
        """The entries with this role."""
        return [entry for entry in self if entry.role == role]

    def entry_of(self, estimator_type: type) -> Entry | None:
        """The first entry whose estimator is of exactly this class."""
        return next((entry for entry in self if type(entry.estimator) is estimator_type), None)

    def lookup(self, name: str) -> Entry | None:
        """The entry with this lower-case name or alias, if there is one."""
        if name not in self._by_name and name not in _registered:
            _load_installed()
        return self._by_name.get(name) or _registered.get(name)

    def find(self, name: str, role: str = "method") -> Entry:
        """The entry with this name or alias, in any letter case. ``role`` words the error."""
        key = str(name).strip().lower()
        if key.startswith(ENSEMBLE_PREFIX) and ENSEMBLE in self._by_name:
            outer, inner = self.find(ENSEMBLE), self.find(key.removeprefix(ENSEMBLE_PREFIX))
            return replace(
                outer,
                name=ENSEMBLE_PREFIX + inner.name,
                title=f"{outer.title}-{inner.title}",
                estimator=clone(outer.estimator).set_params(method=clone(inner.estimator)),
            )
        if entry := self.lookup(key):
            return entry
        if key in self.missing:
            raise ValueError(
                f"{name} is not implemented, as its definition could not be obtained. "
                f"The nearest method here is {self.missing[key]}."
            )
        names = [each for entry in self.entries(role) for each in (entry.name, *entry.aliases)]
        advice = "`subspace2d methods` lists them"
        if role == "classifier":
            advice = f"Use {', '.join(names)}"
        raise ValueError(
            f"Unknown {role} {name!r}.{suggestion(key, names)} {advice}; --plugin adds more."
        )

    def make(self, text: str, role: str = "method", /, **settings: object) -> BaseEstimator:
        """The unfitted estimator that a name with its settings stands for."""
        name, given = parse(text)
        return configure(self.find(name, role).estimator, name, given | settings)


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
