"""Titles that are given in LaTeX, in every kind of output."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import subspace2d as s2d
from subspace2d.core import formulas
from subspace2d.report import escaping, figures, latex

TITLE = r"$\ell_{2, p}$-2DPCA"


def run(make_images, **table):
    methods = {"2dpca": table, "$x_1$": "pca"}
    return s2d.Experiment({"D": make_images()}, methods, ["nn"], components="1-2", cv=2).run()


@pytest.mark.filterwarnings("ignore:.*edge of its grid")
def test_only_the_latex_title_is_mathematics_and_a_saved_result_keeps_it(
    make_images, tmp_path, capsys, undrawn
):
    s2d.save_results(run(make_images, latex_title=TITLE), tmp_path / "saved.json")
    study = s2d.load_results(tmp_path / "saved.json")
    s2d.write_report(study, tmp_path / "out")
    for name, formula, text in [
        ("tables/summary.tex", TITLE, r"\$x\_1\$"),
        ("text/protocol.tex", TITLE, r"\$x\_1\$"),
        ("tables/summary.md", TITLE, r"\$x\_1\$"),
        ("report.html", "\u2113<sub>2, p</sub>-2DPCA", "$x_1$"),
    ]:
        content = (tmp_path / "out" / name).read_text("utf-8")
        assert formula in content and text in content
    files = [path for path in (tmp_path / "out").rglob("*.*") if path.is_file()]
    assert [path for path in files if "\ufdd0" in path.read_text("utf-8")] == []
    ax = s2d.plot(study, "accuracy", ax=Figure().add_subplot())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [TITLE, r"\$x_1\$"]
    s2d.print_results(study)
    assert "\u21132, p-2DPCA" in capsys.readouterr().out


@pytest.mark.parametrize(
    "source",
    [r"$\input{x}$", r"$a^^5cb$", r"$a%$", r"$\ell", r"\textsc{A}", "$\x08eta$", r"$a_{$", 3],
)
def test_what_cannot_be_set_everywhere_is_refused(make_images, source):
    with pytest.raises(ValueError, match=r"methods\.2dpca.*latex_title"):
        run(make_images, latex_title=source)


def test_a_label_cannot_pass_for_a_command():
    assert r"\input" not in escaping.latex(formulas.from_dollars(r"$\input{x}$"))


@given(st.text(st.characters(exclude_characters="\ufdd0\ufdd1\\")))
def test_text_beside_a_formula_survives_storing(text):
    title = text + formulas.from_dollars(TITLE) + text
    assert formulas.from_dollars(formulas.in_dollars(title)) == title
    assert formulas.as_text(title) == f"{text}\u21132, p-2DPCA{text}"


def test_no_line_breaks_within_a_formula():
    title = "A very long name of " + formulas.from_dollars(r"$\alpha - \beta^{2 + x}$")
    assert r"$\alpha - \beta^{2 + x}$" in latex.paragraph(title, room=2)
    assert r"$\alpha - \beta^{2 + x}$" in figures.wrapped(title, 14).splitlines()
