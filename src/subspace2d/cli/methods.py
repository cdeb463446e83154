"""The ``methods`` command."""

import inspect
from typing import TYPE_CHECKING

from subspace2d.cli.options import Flag
from subspace2d.cli.terminal import print_json, print_table, say

if TYPE_CHECKING:
    from subspace2d.registry import Entry


def methods(name: str | None = None, /, *, json: Flag = False) -> None:
    """List the methods, or show the settings of one.

    Parameters
    ----------
    name
        A method to describe. Other commands take its settings as name:key=value.
    json
        Print JSON.
    """
    from subspace2d import registry

    entries = registry.entries() if name is None else [registry.find(name)]
    classifiers = registry.entries("classifier") if name is None else []
    if json:
        print_json(
            {"methods": [*map(_describe, entries)], "classifiers": [*map(_describe, classifiers)]}
        )
    elif name is None:
        for role, listed in (("method", entries), ("classifier", classifiers)):
            rows = [
                (", ".join((e.name, *e.aliases)), e.title, e.citation, e.provenance) for e in listed
            ]
            print_table(("name", role, "source", "follows"), rows, left=4)
            say()
        for word in dict.fromkeys(entry.provenance for entry in entries + classifiers):
            say(f"{word}: follows {registry.PROVENANCES[word]}.")
        say("`subspace2d methods NAME` describes a method and its settings.")
    else:
        _show(entries[0], registry.PROVENANCES[entries[0].provenance])


def _describe(entry: "Entry") -> dict[str, object]:
    from sklearn.utils import get_tags

    from subspace2d.report.bibliography import links

    plain = str | int | float | tuple | None
    settings = entry.estimator.get_params(deep=False).items()
    return {
        "name": entry.name,
        "aliases": list(entry.aliases),
        "title": entry.title,
        "citation": entry.citation,
        "links": links(entry.name),
        "provenance": entry.provenance,
        "note": entry.note,
        "supervised": get_tags(entry.estimator).target_tags.required,
        "color": getattr(entry.estimator, "input_kind", None) == "color",
        "settings": {k: v if isinstance(v, plain) else repr(v) for k, v in settings},
    }


def _show(entry: "Entry", follows: str) -> None:
    from subspace2d.report.bibliography import links

    say(f"{entry.name}: {entry.title}" + f" ({entry.citation})" * bool(entry.citation))
    for source, address in links(entry.name).items():
        say(f"{source}: {address}")
    say(f"Follows {follows}. {entry.note}".strip())
    say()
    print_table(("setting", "value"), entry.estimator.get_params(deep=False).items(), left=2)
    say()
    text = inspect.getdoc(entry.estimator) or ""
    parent = type(entry.estimator).__mro__[1]
    if f"`{parent.__name__}`" in text:  # It refers to that for its parameters.
        text += f"\n\n{inspect.getdoc(parent)}"
    for line in text.split("\n\nAttributes\n")[0].splitlines():
        say(line)
