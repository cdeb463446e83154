"""A report, and the files that it becomes."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from subspace2d import __version__
from subspace2d.report.figures import Chart
from subspace2d.report.tables import Table
from subspace2d.report.templates import render


class Listing(NamedTuple):
    """The text of a file in ``text/``, which a page shows when asked."""

    title: str
    name: str
    text: str


Item = str | Table | Chart | Listing


class Section(NamedTuple):
    """Paragraphs, tables, charts and listings under a heading."""

    title: str
    items: Sequence[Item]


@dataclass(frozen=True)
class Report:
    """``lead`` is the answer, in paragraphs; ``facts`` are the settings, listed at the end.

    ``texts`` are further files, by their names in ``text/``.
    """

    title: str
    lead: Sequence[str]
    sections: Sequence[Section]
    facts: Mapping[str, str] = field(default_factory=dict)
    texts: Mapping[str, str] = field(default_factory=dict)

    @property
    def items(self) -> list[Item]:
        """Those of all sections."""
        return [item for section in self.sections for item in section.items]

    def tag(self) -> str:
        """What ends its LaTeX labels: a digest of what was run, and not of what came out."""
        facts = [(name, value) for name, value in self.facts.items() if name != "Versions"]
        captions = [(t.name, t.setup) for t in self.items if isinstance(t, Table)]
        return hashlib.sha256(ascii([self.title, facts, captions]).encode()).hexdigest()[:6]

    def files(self) -> dict[str, bytes]:
        """The content of every file, by its path in the output folder."""
        files = {f"text/{name}": text.encode(errors="replace") for name, text in self.texts.items()}
        pictures, tag = {}, self.tag()
        for item in self.items:
            if isinstance(item, Table):
                texts = {"csv": item.csv(), "md": item.markdown(), "tex": item.latex(tag)}
                files |= {f"tables/{item.name}.{kind}": t.encode() for kind, t in texts.items()}
            elif isinstance(item, Chart):
                files |= {f"figures/{item.name}.{k}": item.render(k) for k in ("png", "pdf")}
                pictures[item.name] = base64.b64encode(files[f"figures/{item.name}.png"]).decode()
        page = render("page.html", report=self, pictures=pictures, tag=tag, version=__version__)
        return files | {"report.html": page.encode()}
