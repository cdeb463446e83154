"""The BibTeX entries that a report cites."""

import re
from functools import cache
from importlib import resources
from itertools import count

from subspace2d.report import escaping
from subspace2d.report.wording import slugs

_KEY = re.compile(r"@\s*(?!comment|string|preamble)\w+\s*[{(]\s*([^,\s{}]+)\s*,", re.IGNORECASE)


@cache
def known() -> dict[str, tuple[str, frozenset[str]]]:
    """Each entry of ``methods/references.bib`` by key, with its keywords."""
    text = resources.files("subspace2d.methods").joinpath("references.bib").read_text("utf-8")
    entries = re.findall(r"(?ms)^(@\w+\{(.+?),.+?),\n  keywords = \{(.+?)\}\n\}", text)
    return {key: (f"{entry}\n}}", frozenset(words.split(", "))) for entry, key, words in entries}


def links(name: str) -> dict[str, str]:
    """The addresses of a catalogue name's sources, by DOI or else by arXiv number.

    Each is under its first author and year, which are read from the entry's key.
    """
    addresses = {}
    for key, (entry, words) in known().items():
        if words.isdisjoint({name, f"after {name}"}):
            continue
        source = re.sub(r"(\d+).*", r" \1", key).title()
        if doi := re.search(r"doi = \{(.+)\}", entry):
            addresses[source] = f"https://doi.org/{doi[1]}"
        elif number := re.search(r"arXiv:([\d.]+)", entry):
            addresses[source] = f"https://arxiv.org/abs/{number[1]}"
    return addresses


class Bibliography:
    """Collects what is cited. Each method returns the keys to cite."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def about(self, *keywords: str | None) -> list[str]:
        """The sources of these catalogue names, or of the tests named after these people."""
        entries = {k: entry for k, (entry, words) in known().items() if words & set(keywords)}
        return [self._add(key, entry) for key, entry in entries.items()]

    def given(self, name: str, citation: str | None, bibtex: str | None = None) -> list[str]:
        """The user's own BibTeX, as it is, or else an entry that holds the user's citation."""
        if bibtex and (keys := _KEY.findall(bibtex)):
            starts = [match.start() for match in _KEY.finditer(bibtex)][1:]
            spans = zip(keys, [0, *starts], [*starts, None], strict=True)
            return [self._add(key, bibtex[start:end].strip()) for key, start, end in spans]
        if not (text := citation or bibtex):
            return []
        # BibTeX counts even escaped braces.
        note = escaping.latex(" ".join(text.split()))
        note = note.replace(r"\{", r"\textbraceleft{}").replace(r"\}", r"\textbraceright{}")
        key = f"cite-{slugs([name])[name]}"
        return [self._add(key, f"@misc{{{key},\n  key = {{{key}}},\n  note = {{{note}}}\n}}")]

    def _add(self, key: str, entry: str) -> str:
        """Keep an entry, and return its key: a new one, if another entry has its own."""
        found = _KEY.search(entry)
        assert found
        # BibTeX takes keys that differ only in case for the same.
        taken = {other.lower(): text.split() for other, text in self._texts.items()}
        for number in count(1):
            free = key if number == 1 else f"{key}-{number}"
            text = entry[: found.start(1)] + free + entry[found.end(1) :]
            if taken.get(free.lower(), text.split()) == text.split():
                break
        self._texts[free] = text
        return free

    def bibtex(self) -> str:
        """The content of the file."""
        return "\n\n".join(self._texts.values()) + "\n"
