"""The LaTeX is compiled, as only TeX can say whether it fits and what it prints."""

import re
import shutil
import subprocess
import unicodedata
from dataclasses import replace

import pytest
from pylatexenc.latexencode import get_builtin_uni2latex_dict

import subspace2d as s2d
from subspace2d.evaluation.protocol import Protocol
from subspace2d.report import escaping
from subspace2d.report.tables import Cell, Table

LONG = "An exceedingly long title, of the kind that an author gives to a method: " + "W" * 45


def installed(*files):
    programs = all(map(shutil.which, ["pdflatex", "bibtex", "kpsewhich"]))
    present = programs and not subprocess.run(["kpsewhich", *files], capture_output=True).returncode
    return pytest.mark.skipif(not present, reason=f"TeX with {', '.join(files)} is not installed")


def compiled(folder, kind, texts):
    """The log of a document that loads only booktabs."""
    preamble = rf"\documentclass{{{kind}}}\usepackage{{booktabs}}\begin{{document}}"
    (folder / "all.tex").write_text("\n".join([preamble, *texts, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stdout[-800:]
    return (folder / "all.log").read_text("latin-1")


def tables(folder):
    return [path.read_text("utf-8") for path in sorted(folder.glob("tables/*.tex"))]


@installed("booktabs.sty")
def test_any_text_compiles_with_booktabs_alone(hostile, hostile_report, tmp_path):
    characters = "".join(
        map(chr, {*range(0x250), *range(0x1E00, 0x1F00), *get_builtin_uni2latex_dict()})
    )
    texts = [*hostile.classes, *map(chr, range(128)), "*a", "😀", "e\u0301", characters[-60:]]
    tall = Table("tall", "\\input{x}", ["[a]", "b"], [[t, Cell(t, bold=True)] for t in texts], "%")
    every = [f"{escaping.latex(character)}\n" for character in characters]
    assert "too large" not in compiled(
        tmp_path, "article", [tall.latex(), *tables(hostile_report), *every]
    )


@installed("IEEEtran.cls", "ptmr8t.tfm")
@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not installed")
def test_labels_are_typeset_as_written(tmp_path):
    labels = [
        "Erdős",
        "Doğan",
        "O\u2019Neil",
        "3\u00d74",
        "45°",
        "Szűcs",
        "Þór",
        "«a»",
        "Čapek",
    ]
    compiled(tmp_path, "IEEEtran", [Table("t", "T", ["a"], [[label] for label in labels]).latex()])
    done = subprocess.run(["pdftotext", "-raw", "all.pdf", "-"], cwd=tmp_path, capture_output=True)

    def glyphs(text):  # A PDF may hold an accent apart from its letter, on either side.
        return sorted(re.sub(r"\s", "", unicodedata.normalize("NFKD", text)))

    printed = [glyphs(line) for line in done.stdout.decode().splitlines()]
    assert [label for label in labels if glyphs(label) not in printed] == []
    assert escaping.latex("张") == r"{\ifdefined\Umathchar 张\else{[U+5F20]}\fi}"


@installed("IEEEtran.cls", "IEEEtran.bst")
def test_all_tables_fit_a_two_column_paper(experiment, experiment_report, tmp_path, undrawn):
    result = experiment["A", "per-class:2x3", "none"]
    titles = {label: f"{LONG} {label}" for label in result.settings["titles"]}
    protocol = Protocol.from_settings(result.settings | {"titles": titles}, result.protocol.grid)
    long = replace(result, protocol=protocol)
    wide = {"settings": {"axes": ["dataset"]}} | {f"{n} {LONG}"[: 8 * n]: long for n in range(1, 9)}
    runs = {
        "one": result,
        "other": experiment["B", "per-class:2x3", "none"],
        "long": long,
        "wide": wide,
    }
    folders = [s2d.write_report(run, tmp_path / name).parent for name, run in runs.items()]
    texts = ["\n".join(tables(folder)) + r"\clearpage" for folder in [experiment_report, *folders]]
    shutil.copy(experiment_report / "text/references.bib", tmp_path)
    paragraph = (experiment_report / "text/protocol.tex").read_text("utf-8")
    ending = r"\bibliographystyle{IEEEtran}\bibliography{references}"
    for _ in range(2):
        log = compiled(tmp_path, "IEEEtran", [paragraph, *texts, ending])
        assert not subprocess.run(["bibtex", "all"], cwd=tmp_path, capture_output=True).returncode
    assert not re.findall("Overfull.*|.*too large.*|.*multiply.defined.*", log)


def test_labels_differ_between_runs_and_stay_in_a_rerun(experiment, tmp_path, undrawn):
    result = experiment["A", "per-class:2x3", "none"]
    slower = replace(result, seconds=dict.fromkeys(result.seconds, 9.0))
    reseeded = replace(result, protocol=replace(result.protocol, seed=1))
    first, again, other = (
        re.findall(
            r"\\label\{(.*?)\}", "".join(tables(s2d.write_report(run, tmp_path / str(n)).parent))
        )
        for n, run in enumerate([result, slower, reseeded])
    )
    assert first == again and len({*first, *other}) == 2 * len(first) > 0
