"""The ``methods`` command."""

import inspect

import subspace2d
from subspace2d.cli.options import Flag
from subspace2d.cli.terminal import print_json
from subspace2d.report.terminal import print_table, say


def methods(name: str | None = None, /, *, json: Flag = False) -> None:
    """List the methods, or show the settings of one.

    Parameters
    ----------
    name
        A method to describe. Other commands take its settings as name:key=value.
    json
        Print JSON.
    """
    if json:
        print_json(subspace2d.describe_methods(name))
    elif name is None:
        _print_all()
    else:
        _print_one(name)


def _print_all() -> None:
    described, phrases = subspace2d.describe_methods(), {}
    for role in ("method", "classifier"):
        rows = []
        for each in described[f"{role}s"]:
            names = ", ".join([each["name"], *each["aliases"]])
            rows.append((names, each["title"], each["citation"], each["provenance"]))
            phrases[each["provenance"]] = each["follows"]
        print_table(("name", role, "source", "follows"), rows, left=4)
        say()
    for word, phrase in phrases.items():
        say(f"{word}: follows {phrase}.")
    say("`subspace2d methods NAME` describes a method and its settings.")


def _print_one(name: str) -> None:
    (method,) = subspace2d.describe_methods(name)["methods"]
    heading = f"{method['name']}: {method['title']}"
    say(f"{heading} ({method['citation']})" if method["citation"] else heading)
    for source, address in method["links"].items():
        say(f"{source}: {address}")
    say(f"Follows {method['follows']}. {method['note']}".strip())
    say()
    print_table(("setting", "value"), method["settings"].items(), left=2)
    say()
    estimator_type = type(subspace2d.make_method(name))
    text, parent = inspect.getdoc(estimator_type) or "", estimator_type.__mro__[1]
    if f"`{parent.__name__}`" in text:  # It refers to that for its parameters.
        text += f"\n\n{inspect.getdoc(parent)}"
    for line in text.split("\n\nAttributes\n")[0].splitlines():
        say(line)
