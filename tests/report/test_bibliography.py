"""The sources that reports cite, and the marks on those that are unconfirmed."""

import re
import shutil
import subprocess
from importlib import resources

import pytest

from subspace2d.report.bibliography import Bibliography, known


def test_every_entry_of_the_file_is_read():
    text = resources.files("subspace2d.methods").joinpath("references.bib").read_text("utf-8")
    assert list(known()) == re.findall(r"(?m)^@\w+\{(.+),", text)


@pytest.mark.parametrize(
    ("name", "mark"),
    [("2dlpp", "The whole entry"), ("db2dpca", "Check the authors"), ("pca", None)],
)
def test_an_entry_says_what_is_unconfirmed(name, mark):
    sources = Bibliography()
    sources.about(name)
    marks = re.findall(r"unconfirmed = \{(.+?)[.;]", sources.bibtex())
    assert marks == ([mark] if mark else [])


@pytest.mark.skipif(not shutil.which("bibtex"), reason="BibTeX is not installed")
def test_bibtex_takes_every_entry_and_prints_no_mark(tmp_path):
    sources = Bibliography()
    sources.about(*(word for _, words in known().values() for word in words))
    (tmp_path / "references.bib").write_text(sources.bibtex(), "utf-8")
    (tmp_path / "paper.aux").write_text("\\citation{*}\n\\bibstyle{plain}\n\\bibdata{references}\n")
    done = subprocess.run(["bibtex", "paper"], cwd=tmp_path, capture_output=True, text=True)
    assert not done.returncode and "Warning" not in done.stdout
    printed = (tmp_path / "paper.bbl").read_text("utf-8")
    assert printed.count(r"\bibitem") == len(known())
    assert not re.search("(?i)confirmed|check", printed)
