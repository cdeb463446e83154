"""A table as LaTeX floats that fit a column of a two-column paper, or else its page.

Widths are rough, in ems. With ``graphicx``, LaTeX shrinks a table that turns out too wide.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from subspace2d.core import formulas
from subspace2d.report import escaping

Row = Sequence[tuple[str, bool]]
"""The text of each cell, and whether it is bold."""

_COLUMN, _PAGE, _GAP = 30.0, 58.0, 0.75
_WIDEST_CELL, _NARROWEST_HEADING = 12.0, 6.5
_LINES_A_FLOAT = 42
_MARKS = {"*": "*", "†": r"\dagger"}


def floats(
    header: Sequence[str],
    rows: Sequence[Row],
    *,
    n_names: int,
    flush: str,
    caption: str,
    note: str,
    label: str,
) -> str:
    """One float for ``\\input``, or several if the table is too tall or wide for a page.

    Each part repeats the first ``n_names`` columns. ``flush`` has "l" or "r" for each column.
    """
    columns = [(name, [row[i][0] for row in rows]) for i, name in enumerate(header)]
    widths = [_column_width(*column, _WIDEST_CELL) for column in columns]
    roomy = [_column_width(*column, 2 * _WIDEST_CELL) for column in columns]
    if _total(roomy) <= (_COLUMN if _total(widths) <= _COLUMN else _PAGE):
        widths = roomy
    head = [_cell(name, False, widths[i], flush[i], "b") for i, name in enumerate(header)]
    body = [[_cell(*cell, widths[i], flush[i], "t") for i, cell in enumerate(row)] for row in rows]
    groups = _column_groups(widths, n_names)
    parts = list(product(_row_groups(rows, widths), groups))
    wide = max(_total(widths[i] for i in group) for group in groups) > _COLUMN
    kind, place = ("table*", "tp") if wide else ("table", "htbp")
    lines = [r"% Needs \usepackage{booktabs}. With graphicx, it also shrinks to a narrower page."]
    for number, (span, group) in enumerate(parts):
        if number:  # LaTeX holds only so many floats.
            clear = r"\clearpage" if len(parts) > 3 else ""
            lines.append(clear + r"\addtocounter{table}{-1}")
        first, *others = (" & ".join(row[i] for i in group) + r" \\" for row in [head, *body[span]])
        lines += [
            rf"\begin{{{kind}}}[{place}]",
            r"\caption[]{Continued.}" if number else rf"\caption{{{paragraph(caption)}}}",
            *([] if number else [rf"\label{{{label}}}"]),
            r"\centering\footnotesize\setlength{\tabcolsep}{3pt}\providecommand{\resizebox}[3]{#3}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{@{{}}{''.join(flush[i] for i in group)}@{{}}}}",
            *(r"\toprule", first, r"\midrule", *others, r"\bottomrule", r"\end{tabular}}"),
        ]
        if note and number == len(parts) - 1:
            lines.append(rf"\par\smallskip{{\scriptsize\raggedright {paragraph(note)}\par}}")
        lines.append(rf"\end{{{kind}}}")
    return "\n".join(lines) + "\n"


def paragraph(text: str, room: float = _WIDEST_CELL) -> str:
    """Escaped text, in which a word of more than ``room`` ems may break, best at punctuation."""
    words = []
    for word in text.split(" "):
        if formulas.has_formula(word):
            words.append(escaping.latex(word))
            continue
        parts = re.findall(r".+?(?:[:=_/,]|$)", word) if _width(word) > room else [word]
        pieces = [re.findall(r"[ -~]{1,3}|.", p) if _width(p) > room else [p] for p in parts]
        escaped = (r"\penalty500{}".join(map(escaping.latex, part)) for part in pieces)
        words.append(r"\allowbreak{}".join(escaped))
    return " ".join(words).replace(escaping.latex(" ± "), r"\,$\pm$\,")


def _width(text: str) -> float:
    """Half an em for a character, but less for a space or a point, and more for "[U+5F20]"."""
    text = formulas.convert(text, str, lambda formula: "x" * _length(formula))
    narrow, spelt_out = text.count(" ") + text.count("."), sum(map(escaping.is_spelt_out, text))
    return 0.5 * (len(text) - narrow / 2 + 8 * spelt_out)


def _length(formula: str) -> int:
    return sum(len(text) for _, text in formulas.scripts(formula))


def _total(widths: Iterable[float]) -> float:
    return sum(width + _GAP for width in widths) - _GAP


def _column_width(heading: str, texts: Sequence[str], most: float) -> float:
    """That of the widest cell. Only a heading that would waste much room is wrapped."""
    cells = min(max(map(_width, texts), default=0), most)
    name = _width(heading)
    return max(cells, min(name, max(_NARROWEST_HEADING, min(name / 3, _WIDEST_CELL))))


def _cell(text: str, bold: bool, width: float, flush: str, anchor: str) -> str:
    wrapped, mark = _width(text) > width, ""
    if figure := re.fullmatch(r"(-?[\d.]+(?: ± [\d.]+)?(?: \([\d.]+\))?)([*†]?)", text):
        text, mark = figure[1], f"$^{{{_MARKS[figure[2]]}}}$" if figure[2] else ""
    escaped = paragraph(text, 0.8 * width if wrapped else math.inf)
    escaped = escaped.replace("-", "$-$") if figure else escaped
    escaped = (rf"\textbf{{{escaped}}}" if bold else escaped) + mark
    if not wrapped:
        return escaped
    ragged = r"\raggedright" if flush == "l" else r"\raggedleft"
    return rf"\parbox[{anchor}]{{{width:.1f}em}}{{{ragged}\strut {escaped}\strut}}"


def _column_groups(widths: Sequence[float], n_names: int) -> list[list[int]]:
    """Even runs of columns that fit a page, each after the columns that name the rows."""
    names, rest = list(range(n_names)), range(n_names, len(widths))
    for n_groups in range(1, len(rest) + 1):
        size = math.ceil(len(rest) / n_groups)
        groups = [[*names, *rest[start : start + size]] for start in range(0, len(rest), size)]
        if size == 1 or all(_total(widths[i] for i in group) <= _PAGE for group in groups):
            return groups
    return [names]


def _row_groups(rows: Sequence[Row], widths: Sequence[float]) -> Iterator[slice]:
    start, used = 0, 0
    for position, row in enumerate(rows):
        height = max(_lines(text, width) for (text, _), width in zip(row, widths, strict=True))
        if used and used + height > _LINES_A_FLOAT:
            yield slice(start, position)
            start, used = position, 0
        used += height
    yield slice(start, None)


def _lines(text: str, room: float) -> int:
    """The lines that a cell takes. Wrapped text is ragged, and may be in wide capitals."""
    return math.ceil(_width(text) / (0.75 * room)) if _width(text) > room else 1
