"""Lines on an ``Axes``, and the scales that suit them."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from subspace2d.evaluation.names import Names
from subspace2d.evaluation.results import Results
from subspace2d.evaluation.rows import Row
from subspace2d.report.figures import Style, drawable, styles, wrapped

_MOST_BANDS = 3
"""More lines than this are drawn without their spread, which would hide them."""


def curve(
    ax: Axes, x: ArrayLike, y: ArrayLike, spread: ArrayLike | None, label: str, style: Style
) -> None:
    """A line through the points in order of ``x``, in a band of ``spread`` either way."""
    order = np.argsort(np.asarray(x), kind="stable")
    xs, ys = np.asarray(x)[order], np.asarray(y)[order]
    step = max(len(xs) // 7, 1)  # Lines that coincide take turns to show their markers.
    ax.plot(xs, ys, label=wrapped(label, 42), markevery=(len(ax.lines) % step, step), **style)
    if spread is None:
        return
    low, high = ys - np.asarray(spread)[order], ys + np.asarray(spread)[order]
    if xs[0] == xs[-1]:
        ax.vlines(xs[0], low[0], high[0], color=style["color"], alpha=0.5)
    else:
        ax.fill_between(xs, low, high, color=style["color"], alpha=0.13, linewidth=0)


def has_bands(results: Results, rows: Sequence[Row]) -> bool:
    """True if these rows are of few enough methods to show their spread over the splits."""
    return results.first.has_spread and len({row.method for row in rows}) <= _MOST_BANDS


def score_curves(
    ax: Axes,
    results: Results,
    rows: Sequence[Row],
    x: Callable[[Row], float | None],
    *,
    bands: bool,
) -> None:
    """A line for each method through its rows' scores. Where ``x`` is None, the line is level."""
    for method, style in styles(results.methods, results.ours).items():
        points, label = {x(row): row for row in rows if row.method == method}, results.names[method]
        if None in points:
            ax.axhline(points[None].score, label=wrapped(label, 42), **style | {"marker": "None"})
        elif points:
            means = [row.score for row in points.values()]
            spread = [row.std for row in points.values()] if bands else None
            curve(ax, np.array(list(points)), means, spread, label, style)


def whole_ticks(ax: Axes) -> None:
    """Tick the x axis at whole numbers only."""
    ax.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def log_ticks(ax: Axes) -> None:
    """Put the x axis on a logarithmic scale, with plain numbers."""
    low, high = ax.dataLim.intervalx
    ax.set_xscale("log")
    decades = np.log10(high / low)
    subs = range(1, 10) if decades < 0.6 else (1, 2, 5) if decades < 2.6 else (1,)
    ax.xaxis.set_major_locator(LogLocator(subs=tuple(subs)) if decades > 0.3 else MaxNLocator(4))
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.minorticks_off()


def named_ticks(ax: Axes, labels: Sequence[str]) -> None:
    """Name the places 0, 1, 2 and so on of the x axis, at a slant if they would collide."""
    texts = [drawable(label, 24) for label in labels]
    if max(map(len, texts)) * len(texts) > 42:
        ax.set_xticks(range(len(texts)), texts, rotation=30, ha="right", rotation_mode="anchor")
    else:
        ax.set_xticks(range(len(texts)), texts)
    ax.set_xlim(-0.3, len(texts) - 0.7)


def score_axis(ax: Axes, names: Names, classifier: str) -> str:
    """Keep the y axis within what a score can be, and return its label."""
    if names.percent:
        low, high = ax.get_ylim()
        # Autoscaling stays on, for a second panel that shares this axis.
        ax.set_ylim(max(low, 0), min(high, 1 + 0.02 * (1 - low)), auto=None)
        ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        ax.yaxis.set_major_formatter(lambda score, _: f"{100 * score:.4g}")
    return drawable(names.heading, 30) + drawable(names.with_classifier(classifier), 22)
