"""The four kinds of figure of Bingham (2017), for right 2DLDA."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from subspace2d.papers import rs2dlda
from subspace2d.report.curves import curve, whole_ticks
from subspace2d.report.figures import Chart, chart, finish, new_axes, style
from subspace2d.report.page import Section
from subspace2d.report.tables import Table

_STYLES = dict(zip(rs2dlda.METRICS, (style(7), style(5)), strict=True))


def sections(
    found: rs2dlda.Measurements, sizes: list[int], tables: Sequence[Table]
) -> list[Section]:
    """The tables, and then the figures."""
    featured = rs2dlda.METHODS.index(rs2dlda.FEATURED)
    # The entropy's denominator alternates with the parity of T, so only even T are drawn.
    by_members = found["entropy_by_members"][:, featured, :, 1::2]
    members = 2 * np.arange(1, by_members.shape[-1] + 1)
    by_size, by_exponent = found["entropy_by_size"], found["accuracy_by_exponent"][:, featured]
    diversity = [
        _curves("entropy", "d", "Eigenvectors that a member draws", sizes, by_size),
        _curves("entropy", "T", "Members", members, by_members),
    ]
    weighting = [
        _spread_of_ari(found["ari"][:, featured]),
        _curves("accuracy", "b", "Exponent of the weights", rs2dlda.EXPONENTS, by_exponent),
    ]
    return [
        Section("Accuracy", tables),
        Section("Diversity", diversity),
        Section("Weighting", weighting),
    ]


def _curves(measure: str, symbol: str, meaning: str, x: ArrayLike, values: np.ndarray) -> Chart:
    """``values`` is (repeats, metrics, x)."""
    ax = new_axes()
    for place, (metric, look) in enumerate(_STYLES.items()):
        runs = values[:, place]
        curve(ax, x, runs.mean(axis=0), rs2dlda.standard_errors(runs), metric, look)
    whole_ticks(ax)
    finish(ax, f"{meaning}, {symbol}", measure.title())
    note = f"{rs2dlda.FEATURED}, on the test images. Bands are one standard error."
    return chart(f"{measure}-{symbol.lower()}", f"{measure.title()} against {symbol}", ax, note)


def _spread_of_ari(scores: np.ndarray) -> Chart:
    ax, edges = new_axes(), np.histogram_bin_edges(scores, 25)
    for place, (metric, look) in enumerate(_STYLES.items()):
        shares = np.histogram(scores[:, place], edges)[0] / scores[:, place].size
        ax.stairs(shares, edges, color=look["color"], fill=True, alpha=0.13)
        outline = [0, *shares.repeat(2), 0]
        ax.plot(edges.repeat(2), outline, ("-", "--")[place], color=look["color"], label=metric)
    finish(ax, "Adjusted Rand index (ARI)", "Share of the members")
    note = f"{rs2dlda.FEATURED}, leave-one-out on the training images, over all repeats."
    return chart("ari", "The spread of ARI", ax, note)
