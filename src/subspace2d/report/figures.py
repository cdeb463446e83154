"""What all figures share: their size, the methods' colours, and text that stays text."""

import io
import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import TypedDict, cast

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font

from subspace2d.core import formulas

# Okabe and Ito's colours, without yellow, then three of Tol's. Markers differ too, for print.
COLORS = (
    *("#555555", "#0072B2", "#009E73", "#E69F00", "#D55E00"),
    *("#CC79A7", "#56B4E9", "#332288", "#999933", "#882255"),
)
_MARKERS = "os^vDP<X>ph"
_RESERVED = ("pca", "2dpca", "a2dpca", "2d2pca", "db2dpca")
_DASHES = ("--", "-", (0, (1, 1)), "-.")
COLUMN = 3.45
"""The width of a column of a two-column paper, in inches."""
_PAGE = 7.1
_SMALL = 8


class Style(TypedDict, total=False):
    """Keyword arguments of ``Axes.plot``."""

    color: str
    marker: str
    markerfacecolor: str
    linestyle: object
    markersize: float
    markeredgewidth: float
    linewidth: float
    zorder: int


_OURS = Style(color="black", markerfacecolor="black", linestyle="-", linewidth=1.7, zorder=3)


@dataclass(frozen=True)
class Chart:
    """A figure in a report. ``name`` is the stem of its files."""

    name: str
    title: str
    figure: Figure
    note: str = ""

    @property
    def inches(self) -> float:
        """Its width."""
        return self.figure.get_figwidth()

    def render(self, kind: str) -> bytes:
        """The "png" or the "pdf", whose fonts are of the type that publishers accept."""
        if engine := self.figure.get_layout_engine():  # With one, each file is drawn twice.
            engine.execute(self.figure)
            with matplotlib.rc_context(
                {"figure.autolayout": False, "figure.constrained_layout.use": False}
            ):
                self.figure.set_layout_engine(None)
        file, dpi = io.BytesIO(), _dpi(self.inches)
        if kind == "png":
            self.figure.savefig(file, format=kind, dpi=dpi, pil_kwargs={"compress_level": 3})
        else:
            with matplotlib.rc_context({"pdf.fonttype": 42}):
                self.figure.savefig(file, format=kind, dpi=dpi, metadata={"CreationDate": None})
        return file.getvalue()


def _dpi(inches: float) -> int:
    return 300 if inches <= COLUMN else 200


def new_axes(width: float = COLUMN, height: float = 2.35) -> Axes:
    """One panel on a figure of its own, in inches. pyplot, and so any window, is not involved."""
    return _add_panel(_new_figure(width, height), 1, 1, 1)


def new_panels(titles: Sequence[str], n_columns: int, *, height: float = 1.9) -> list[Axes]:
    """A panel under each title, in rows. Several in a row take the width of a page."""
    n_columns = min(n_columns, len(titles))
    n_rows, width = math.ceil(len(titles) / n_columns), COLUMN if n_columns == 1 else _PAGE
    figure = _new_figure(width, n_rows * (height + 0.3))
    figure.set_layout_engine("constrained", wspace=0.06)
    panels = [_add_panel(figure, n_rows, n_columns, n + 1) for n in range(len(titles))]
    for ax, title in zip(panels, titles, strict=True):
        ax.set_title(wrapped(title, int(14 * width / n_columns)), size=_SMALL)
    return panels


def _new_figure(width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), dpi=_dpi(width), layout="constrained")
    FigureCanvasAgg(figure)  # Measuring and drawing then share one renderer, and its caches.
    return figure


def _add_panel(figure: Figure, n_rows: int, n_columns: int, number: int) -> Axes:
    ax = figure.add_subplot(n_rows, n_columns, number)
    ax.tick_params(which="both", labelsize=_SMALL)
    for text in ax.xaxis.label, ax.yaxis.label, ax.yaxis.get_offset_text():
        text.set_fontsize(_SMALL)
    return ax


def chart(name: str, title: str, ax: Axes, note: str = "") -> Chart:
    """The chart of the figure that ``ax`` is on, which grows to hold the legend."""
    figure = cast(Figure, ax.figure)
    if legend := ax.get_legend():
        figure.set_figheight(
            figure.get_figheight() + legend.get_window_extent().height / figure.dpi
        )
    return Chart(name, title, figure, note)


def drawable(text: object, longest: int = 40) -> str:
    """A user's text, shortened, with dollars kept plain and missing glyphs spelt out."""
    plain = formulas.as_text(str(text))
    if len(plain) > longest:
        return _drawable_text(f"{plain[: longest // 2 - 1]}…{plain[-(longest // 2) :]}")
    return formulas.convert(str(text), _drawable_text, "${}$".format)


def _drawable_text(text: str) -> str:
    font = get_font(findfont("DejaVu Sans"))
    drawn = (c if c.isprintable() and font.get_char_index(ord(c)) else ascii(c)[1:-1] for c in text)
    return "".join(drawn).replace("$", r"\$")


def wrapped(text: str, width: int) -> str:
    """`drawable` in up to four lines, for a name that must be told from others like it."""
    if len(formulas.as_text(text)) <= width:
        return drawable(text, width)
    may_cut = not formulas.has_formula(text)
    lines = textwrap.wrap(text, width, break_long_words=may_cut, break_on_hyphens=may_cut) or [text]
    return "\n".join(drawable(line, width) for line in [*lines[:3], " ".join(lines[3:])] if line)


def styles(methods: Iterable[str], ours: str | None = None) -> dict[str, Style]:
    """Each method's line style. The DB2DPCA paper's five have the same in every report.

    The line of ``ours`` is black, solid and thick, so that it stands out in grey too.
    """
    methods = list(methods)
    places = {name: _RESERVED.index(name) for name in methods if name in _RESERVED}
    order = chain(range(len(_RESERVED), len(COLORS)), range(len(_RESERVED)), count(len(COLORS)))
    for name in methods:
        if name not in places:
            places[name] = next(place for place in order if place not in places.values())
    looks = {name: style(places[name]) for name in methods}
    if ours in looks:
        looks[ours] |= _OURS
    return looks


def style(place: int) -> Style:
    """The style of the line in this place.

    Neighbours differ in marker, in whether it is hollow, and in dashes, so colour is not needed.
    """
    color = COLORS[place % len(COLORS)]
    return {
        "color": color,
        "marker": _MARKERS[place % len(_MARKERS)],
        "markerfacecolor": color if place % 2 else "white",
        "linestyle": _DASHES[(place + place // len(COLORS)) % len(_DASHES)],
        "markersize": 4.2,
        "markeredgewidth": 0.8,
        "linewidth": 1.0,
    }


def finish(ax: Axes, xlabel: str, ylabel: str, *, legend: bool = True) -> Axes:
    """Label the axes, and put the legend below them, where it can cover no line."""
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.grid(color="0.92", linewidth=0.5)
    ax.spines[["top", "right"]].set_visible(False)
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    if legend and lines:
        labels = [str(line.get_label()) for line in lines]
        size = min(float(ax.xaxis.label.get_fontsize()) - 1, 8.5)
        inches = [size / 72 * (3.6 + 0.62 * max(map(len, label.split("\n")))) for label in labels]
        room = 1.2 * ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
        most = len(inches) if sum(inches) <= room else max(int(room / max(inches)), 1)
        # Slanted ticks take more room.
        slant = max(
            (len(t.get_text()) for t in ax.get_xticklabels() if t.get_rotation()), default=0
        )
        ax.legend(
            lines,
            [f" {label}" if label.startswith("_") else label for label in labels],
            loc="upper center",
            bbox_to_anchor=(0.45, 0),
            borderaxespad=4.3 + 0.33 * slant,
            ncols=math.ceil(len(lines) / math.ceil(len(lines) / most)),
            columnspacing=0.9,
            handlelength=2.4,
            handletextpad=0.4,
            labelspacing=0.3,
            borderpad=0,
            fontsize=size,
            frameon=False,
        )
    return ax
