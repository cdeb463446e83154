"""Mathematics in a title, which the user asks for by giving it in LaTeX.

A title passes through sentences, cells and legends as a string. Within it a formula stands between
two of Unicode's noncharacters, which are set aside for such use, so a dollar sign stays text. Each
kind of output finds the formulas with `convert`, which passes only those that `is_formula` allows.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache

from subspace2d.core.parameters import check_texts

_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_SPACE = "\ufdd2"  # So that no line is broken within a formula.
_MARKED = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]+){_CLOSE}")
_IN_DOLLARS = re.compile(r"(?<!\\)\$([^$]+)\$")
_SIGNS = re.compile(r"[A-Za-z0-9 \\{}_^,.:;!'+\-*/=<>|()\[\]]+")


@cache
def is_formula(source: str) -> bool:
    """True if Matplotlib can draw it. Its language has no command that reads or defines a thing."""
    from matplotlib.mathtext import MathTextParser

    if not _SIGNS.fullmatch(source) or "^^" in source:  # To TeX, ^^5c is a backslash.
        return False
    try:
        MathTextParser("path").parse(f"${source}$")
    except (ValueError, RecursionError):
        return False
    return True


def chosen_title(title: str | None, latex_title: str | None) -> str | None:
    """Check a user's two kinds of title, and return the one that is given, if any."""
    check_texts(title=title, latex_title=latex_title)
    if latex_title is None:
        return title
    if title is not None:
        raise ValueError("Give title or latex_title, not both.")
    _check(latex_title)
    return from_dollars(latex_title)


def _check(source: str) -> None:
    text = _IN_DOLLARS.sub("", source).replace(r"\$", "")
    if "$" in text or "\\" in text or not source.isprintable():
        raise ValueError(
            rf"Write latex_title as '$\ell_{{2,p}}$-2DPCA', with every command between a pair of "
            f"dollar signs, and in TOML within single quotes; got {source!r}."
        )
    for formula in _IN_DOLLARS.findall(source):
        if not is_formula(formula):
            raise ValueError(
                f"latex_title: ${formula}$ cannot be drawn. It may have symbols, scripts, accents "
                "and fonts that Matplotlib's mathtext knows, written in ASCII."
            )


def from_dollars(source: str) -> str:
    """The title that this text stands for. A dollar sign that is text has a backslash."""
    marked = _IN_DOLLARS.sub(lambda match: _OPEN + match[1].replace(" ", _SPACE) + _CLOSE, source)
    return marked.replace(r"\$", "$")


def in_dollars(title: str) -> str:
    """The inverse of `from_dollars`."""
    return convert(title, lambda text: text.replace("$", r"\$"), "${}$".format)


def has_formula(title: str) -> bool:
    """True if some of the text is marked as a formula."""
    return bool(_MARKED.search(title))


def convert(title: str, of_text: Callable[[str], str], of_formula: Callable[[str], str]) -> str:
    """Apply one function to each stretch of text, and the other to each formula's LaTeX."""
    parts = _MARKED.split(title)
    converted = [of_text(parts[0])]
    for marked, text in zip(parts[1::2], parts[2::2], strict=True):
        formula = marked.replace(_SPACE, " ")
        converted += [
            of_formula(formula) if is_formula(formula) else of_text(formula),
            of_text(text),
        ]
    return "".join(converted)


def scripts(formula: str) -> Iterator[tuple[str, str]]:
    """The formula in Unicode, in pieces that are each marked "_", "^" or, on the line, ""."""
    from pylatexenc.latex2text import LatexNodes2Text
    from pylatexenc.latexwalker import LatexWalker

    as_unicode, start = LatexNodes2Text().latex_to_text, 0
    while match := re.compile(r"(?<!\\)[_^]").search(formula, start):
        yield "", as_unicode(formula[start : match.start()])
        _, position, length = LatexWalker(formula).get_latex_expression(match.end())
        start = position + length
        yield match[0], as_unicode(formula[position:start])
    yield "", as_unicode(formula[start:])


def as_text(title: str) -> str:
    """The title for a terminal or a spreadsheet, where a superscript follows a caret."""

    def on_one_line(formula: str) -> str:
        return "".join(f"^{text}" if mark == "^" else text for mark, text in scripts(formula))

    return convert(title, str, on_one_line)
