"""Write a page for each public name and each command, and link mentions of them to it."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

from docutils import nodes
from numpydoc.docscrape_sphinx import SphinxDocString
from sphinx.application import Sphinx
from sphinx.util.nodes import make_refnode

import subspace2d
from subspace2d.catalogue import CATALOGUE
from subspace2d.cli.app import app as command_line

COMMANDS = [name for name in command_line if not name.startswith("-")]
# Their constructors are not public.
RESULTS = (
    "Assessment",
    "Clustering",
    "Comparison",
    "Dataset",
    "DatasetSummary",
    "Matcher",
    "Reconstruction",
    "Reproduction",
)


def _index(title: str, text: str, pages: list[str]) -> str:
    listed = "\n".join(pages)
    return f"# {title}\n\n{text}\n\n```{{toctree}}\n:maxdepth: 1\n\n{listed}\n```\n"


def _heading(title: str, rule: str) -> str:
    return f"{title}\n{rule * len(title)}"


def _settings_page() -> str:
    """The docstring of the class behind each catalogue name."""
    by_class: dict[type, list[str]] = {}
    for entry in CATALOGUE.entries() + CATALOGUE.entries("classifier"):
        by_class.setdefault(type(entry.estimator), []).append(entry.name)
    parts = [
        _heading("Settings by name", "="),
        "The settings of each name in the :doc:`catalogue </catalogue>`. Give them after the name, "
        "as in ``f-2dpca:p=0.5``, or to `~subspace2d.make_method`. ``subspace2d methods NAME`` "
        "prints the values that a name starts with.",
    ]
    for kind, names in by_class.items():
        parts.append(_heading(", ".join(names), "-"))
        package = kind.__module__.rpartition(".")[0]
        parts.append(f"``from {package} import {kind.__name__}``")
        if kind.__name__ in subspace2d.__all__:
            parts.append(f"See `~subspace2d.{kind.__name__}`.")
        else:
            parts.append(str(SphinxDocString(inspect.getdoc(kind))))
    return "\n\n".join(parts)


def _api_pages() -> Iterator[tuple[str, str]]:
    names = sorted(subspace2d.__all__)
    text = "A page for each name in `subspace2d`. The [overview](../reference.md) groups them."
    yield "index.md", _index("Classes and functions", text, [*names, "settings"])
    yield "settings.rst", _settings_page()
    for name in names:
        if inspect.isclass(getattr(subspace2d, name)):
            signature = "()" if name in RESULTS else ""
            body = f"autoclass:: {name}{signature}\n   :members:\n   :inherited-members:"
        else:
            body = f"autofunction:: {name}"
        title = _heading(name, "=")
        yield f"{name}.rst", f"{title}\n\n.. currentmodule:: subspace2d\n\n.. {body}\n"


def _command_pages() -> Iterator[tuple[str, str]]:
    text = (
        "Each page is what `subspace2d COMMAND --help` prints. The "
        "[overview](../reference.md#commands) has the exit statuses and the JSON keys."
    )
    yield "index.md", _index("Commands", text, COMMANDS)
    for section in command_line.generate_docs("markdown").split("\n## subspace2d ")[1:]:
        yield f"{section.split()[0]}.md", "# subspace2d " + section.replace("```console", "```text")


def _write_pages(app: Sphinx) -> None:
    for name, pages in (("api", dict(_api_pages())), ("commands", dict(_command_pages()))):
        folder = Path(app.srcdir, name)
        folder.mkdir(exist_ok=True)
        for stale in {file.name for file in folder.iterdir()} - pages.keys():
            (folder / stale).unlink()
        for file, text in pages.items():
            (folder / file).write_text(text, encoding="utf-8")


def _skip_foreign(app: Sphinx, what: str, name: str, member: object, *_: object) -> bool | None:
    """Leave what is inherited from scikit-learn to its own documentation."""
    module = getattr(member, "__module__", None) or "subspace2d"
    return None if module.startswith("subspace2d") else True


def _page_for(code: str) -> str | None:
    """The page of ``PCA2D``, ``compare(...)`` or ``subspace2d compare ...``.

    A bare ``compare`` may be the function or the command, and has none.
    """
    if (match := re.match(r"subspace2d (\w+)", code)) and match[1] in COMMANDS:
        return f"commands/{match[1]}"
    match = re.match(r"(?:s2d\.)?(\w+)(?=[(.]|$)", code)
    if match and match[1] in subspace2d.__all__ and code not in COMMANDS:
        return f"api/{match[1]}"
    return None


def _link_mentions(app: Sphinx, page: nodes.document, name: str) -> None:
    if name.startswith("api/"):
        return
    for code in list(page.findall(nodes.literal)):
        target = _page_for(code.astext())
        if target not in (None, name) and isinstance(code.parent, nodes.paragraph):
            code.replace_self(make_refnode(app.builder, name, target, None, code.deepcopy()))


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", _write_pages)
    app.connect("autodoc-skip-member", _skip_foreign)
    app.connect("doctree-resolved", _link_mentions)
    return {"parallel_read_safe": True}
