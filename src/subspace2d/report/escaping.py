"""A user's text, written so that it stays text in a terminal, CSV, HTML, Markdown and LaTeX.

Only a formula in a title that was given in LaTeX is set as mathematics.
"""

import csv
import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import TextIO

from markupsafe import Markup, escape

from subspace2d.core import formulas

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Where a semicolon separates cells, as in much of Europe, quotes do not protect what follows one.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[=+@-])')

_ASCII = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # A row may not start with these.
    **{sign: f"${sign}$" for sign in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    '"': r"\texttt{\symbol{34}}",
    "`": r"\texttt{\symbol{18}}",
}
_MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0326\u0327"
_ACCENTS = dict(zip(_MARKS, [*"`'^~=u.\"rHvd", "textcommabelow", "c"], strict=True))
_ACCENTS |= {"\u0328": "k", "\u0331": "b"}
_NEEDS_T1 = re.compile(r"\\(?:k|(?i:dh|dj|th|ng)|guil[a-z]+|quote[a-z]+base)\b")
_SYMBOL = re.compile(r"(\\[A-Za-z]+)|\\ensuremath\{(\\[A-Za-z]+|-)\}")
_LOOKALIKE = re.compile("[A-Za-z]+")  # As for the Greek capital alpha, or a ligature.


def visible(text: object) -> str:
    """Spell out line breaks and other control characters."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def plain(text: object) -> str:
    """`visible`, with any formula in Unicode, for output that has no markup."""
    return visible(formulas.as_text(str(text)))


def html(text: object) -> Markup:
    """The text, with nothing in it read as a tag. Markup stays as it is."""
    if isinstance(text, Markup):
        return text
    return Markup(formulas.convert(visible(text), escape, _html_formula))


def _html_formula(formula: str) -> str:
    forms = {"": "{}", "_": "<sub>{}</sub>", "^": "<sup>{}</sup>"}
    return "".join(forms[mark].format(escape(text)) for mark, text in formulas.scripts(formula))


def write_csv(file: TextIO, rows: Iterable[Iterable[object]]) -> None:
    """Write rows, with an apostrophe before any text that a spreadsheet would run as a formula."""
    bare, quoted = csv.writer(file), csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        cells = [_FORMULA.sub(r"\1'", plain(c)) if isinstance(c, str) else c for c in row]
        (quoted if any(isinstance(c, str) and ";" in c for c in cells) else bare).writerow(cells)


def markdown(text: str) -> str:
    """The text, with nothing in it read as markup."""
    return formulas.convert(visible(text), _markdown_text, _markdown_formula)


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~#@^]", r"\\\g<0>", text)


def _markdown_formula(formula: str) -> str:
    """As Pandoc and GitHub read it. A bar would end a cell, and a reader may know no formulas."""
    for sign, command in ((r"\|", r"\Vert "), ("|", r"\vert "), ("<", r"\lt "), ("](", "] (")):
        formula = formula.replace(sign, command)
    return f"${formula.strip()}$"


def latex(text: str) -> str:
    """The text for any engine, without a package. What pdfLaTeX has no font for is spelt out."""
    return formulas.convert(visible(text), _latex_text, "${}$".format)


def _latex_text(text: str) -> str:
    composed = unicodedata.normalize("NFC", text)
    return re.sub(r"([-',])(?=\1)", r"\1{}", "".join(map(_latex_character, composed)))


def is_spelt_out(character: str) -> bool:
    """Whether plain pdfLaTeX is likely to print this character as its code point."""
    command = _latex_character(character)
    return command.endswith(r"]}\fi}") or "T2A" in command


@cache
def _latex_character(character: str) -> str:
    if character.isascii():
        return _ASCII.get(character, character)
    missing = f"{{[U+{ord(character):04X}]}}"
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and marks and set(marks) <= set(_ACCENTS):
        # pylatexenc lacks the letters with two accents, and gives ű the wrong one.
        above = any(unicodedata.combining(mark) == 230 for mark in marks)
        command = f"\\{letter}" if letter in "ij" and above else letter
        for mark in sorted(marks, key=unicodedata.combining, reverse=True):
            command = f"\\{_ACCENTS[mark]}{{{command}}}"
        if len(marks) == 1 and not _NEEDS_T1.match(command):
            return command
        command = rf"\fontencoding{{T1}}\selectfont{command}"
    elif symbol := _SYMBOL.fullmatch(_symbols().get(ord(character), "")):
        command = symbol[0]
        if _NEEDS_T1.match(command):
            command = rf"\fontencoding{{T1}}\selectfont{command}"
        elif command.lower().startswith(r"\cyr"):
            command = (
                rf"\ifdefined{command}\fontencoding{{T2A}}\selectfont{command}\else{missing}\fi"
            )
        elif character.encode("cp1252", "ignore") or character < "\u0180" or symbol[2] == "-":
            return f"{{{command}}}"  # LaTeX itself has all of these.
        else:
            macro = symbol[1] or symbol[2]
            drawn = macro if macro.startswith(r"\text") else rf"\ensuremath{{{macro}}}"
            command = rf"\ifdefined{macro}{drawn}\else{missing}\fi"
    elif lookalike := _LOOKALIKE.fullmatch(_symbols().get(ord(character), "")):
        command = f" {lookalike[0]}"
    else:
        command = missing
    # Only XeTeX and LuaTeX, which take any character, define \Umathchar.
    return rf"{{\ifdefined\Umathchar {character}\else{command}\fi}}"


@cache
def _symbols() -> dict[int, str]:
    from pylatexenc.latexencode import get_builtin_uni2latex_dict

    # Without a package, LaTeX defines the commands of these three as errors.
    return {code: v for code, v in get_builtin_uni2latex_dict().items() if chr(code) not in "⊏⊐⟿"}
