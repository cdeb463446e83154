"""Demšar's (2006) diagram of the methods' mean ranks across data sets."""

import math

import numpy as np
from matplotlib.axes import Axes

from subspace2d.evaluation.ranks import Ranking
from subspace2d.evaluation.results import Results
from subspace2d.evaluation.statistics import ALPHA
from subspace2d.report.figures import wrapped

_NAME_WIDTH = 20


def cliques(means: list[float], gap: float) -> list[tuple[int, int]]:
    """The longest runs of the rising ``means`` whose ends lie less than ``gap`` apart."""
    ends = [max(j for j, other in enumerate(means) if other - mean < gap) for mean in means]
    return [(i, end) for i, end in enumerate(ends) if end > max(i, ends[i - 1] if i else 0)]


def row_pitch(results: Results, ranking: Ranking) -> float:
    """The height of a name in the diagram of ranks, where that of one line is 1."""
    return 1 + 0.6 * max(
        wrapped(results.names[m], _NAME_WIDTH).count("\n") for m in ranking.methods
    )


def draw(results: Results, ranking: Ranking | None, ax: Axes) -> Axes:
    """Draw the mean ranks, and bars that join methods which are not told apart.

    Where Friedman's test finds no difference, one bar joins them all.
    """
    if ranking is None:
        raise ValueError("Ranks need two methods, and two values on an axis named dataset.")
    order = np.argsort(ranking.friedman.mean_ranks, kind="stable")
    means, gap = ranking.friedman.mean_ranks[order].tolist(), ranking.critical_difference
    n, half, size = len(order), (len(order) + 1) // 2, 7
    bars = cliques(means, gap if ranking.friedman.p_value < ALPHA else math.inf)
    pitch = row_pitch(results, ranking)
    top, last = 0.45 * len(bars) + 0.5 + pitch / 2, max(n, 1 + gap)
    for position, mean in enumerate(means):
        left, label = position < half, ranking.methods[order[position]]
        y = top + pitch * (position if left else n - 1 - position)
        edge = 0.8 if left else last + 0.2
        width = 1.3 if label == results.ours else 0.6
        ax.plot([mean, mean, edge], [0, y, y], color="black", linewidth=width, clip_on=False)
        ax.annotate(
            wrapped(results.names[label], _NAME_WIDTH),
            (edge, y),
            (-2 if left else 2, 0),
            textcoords="offset points",
            ha="right" if left else "left",
            va="center",
            size=size,
            annotation_clip=False,
        )
    for level, (first, end) in enumerate(bars, 1):
        ends = means[first] - 0.06, means[end] + 0.06
        ax.hlines(0.45 * level, *ends, color="black", linewidth=2.2)
    ax.hlines(0, 1, n, color="black", linewidth=0.8)
    for rank in range(1, n + 1, math.ceil(n / 12)):
        ax.plot([rank, rank], [0, -0.25], color="black", linewidth=0.8)
        ax.text(rank, -0.35, str(rank), ha="center", va="bottom", size=size)
    ax.plot([1, 1 + gap], [-1.7, -1.7], "|-", color="black", linewidth=0.8, markersize=4)
    ax.text(1 + gap / 2, -1.9, f"CD = {gap:.2f}", ha="center", va="bottom", size=size)
    ax.set(xlim=(0.8, last + 0.2), ylim=(top + pitch * (half - 0.5), -2.8))
    ax.set_axis_off()
    return ax
