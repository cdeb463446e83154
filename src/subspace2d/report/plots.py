"""The figures of results, each drawn on one ``Axes``."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator, PercentFormatter

from subspace2d.core.arrays import FloatArray
from subspace2d.evaluation.base_result import Result
from subspace2d.evaluation.comparison import Comparison
from subspace2d.evaluation.names import Names
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.results import Results
from subspace2d.evaluation.rows import NO_CLASSIFIER, Fit, Key, Tuning
from subspace2d.report.curves import (
    curve,
    has_bands,
    log_ticks,
    named_ticks,
    score_axis,
    score_curves,
    whole_ticks,
)
from subspace2d.report.figures import drawable, finish, style, styles
from subspace2d.report.wording import are_shares

DIMENSION = "Number of components, k"


def by_dimension(results: Results, classifier: str, ax: Axes) -> Axes:
    """The score of one result against the dimension."""
    rows, dimensions = results.scores(classifier), results.first.n_components
    score_curves(ax, results, rows, lambda row: row.n_components, bands=has_bands(results, rows))
    if are_shares(dimensions):
        return _finish_scores(ax, "Share of the variance", results, classifier)
    ends = [np.max(line.get_xdata()) for line in ax.lines if line.get_marker() != "None"]
    if ends and max(ends) > 4 * min(ends):  # Grids of unlike length would crowd the short ones.
        log_ticks(ax)
    elif all(isinstance(dimension, int) for dimension in dimensions):
        whole_ticks(ax)
    return _finish_scores(ax, DIMENSION, results, classifier)


def by_size(results: Results, classifier: str, ax: Axes) -> Axes:
    """The score of one result against the number of features, for methods that have any."""
    bands = has_bands(results, results.scores(classifier))
    if rows := [row for row in results.scores(classifier) if row.n_features]:
        score_curves(ax, results, rows, lambda row: row.n_features, bands=bands)
        log_ticks(ax)
    return _finish_scores(ax, "Numbers stored per image", results, classifier)


def along(results: Results, name: str, classifier: str, ax: Axes) -> Axes:
    """Each method's score along the one axis on which these comparisons differ."""
    axis, rows = results.axes[name], results.summary(classifier)
    scale = axis.scale()
    x, xlabel = scale or (list(map(float, range(len(axis.values)))), axis.title)
    places = dict(zip(axis.values, x, strict=True))
    bands = has_bands(results, rows)
    score_curves(ax, results, rows, lambda row: places[row.place[name]], bands=bands)
    if scale is None:
        named_ticks(ax, list(axis.labels.values()))
    elif len(x) > 1 and np.diff(sorted(x)).min() > np.ptp(x) / 12:
        ax.set_xticks(x, [f"{value:g}" for value in x])
    return _finish_scores(ax, drawable(xlabel, 48), results, classifier)


def _finish_scores(ax: Axes, xlabel: str, results: Results, classifier: str) -> Axes:
    if not results.first.higher_is_better and ax.get_ylim()[0] < 0.3 * ax.get_ylim()[1]:
        ax.set_ylim(bottom=0)  # Far from zero, that would hide how the methods differ.
    return finish(ax, xlabel, score_axis(ax, results.names, classifier))


def varied_settings(tuning: Tuning) -> dict[str, list[object]]:
    """The values of each setting that has more than one."""
    varied = {}
    for key in dict.fromkeys(key for setting in tuning.settings for key in setting):
        distinct = {repr(setting.get(key)): setting.get(key) for setting in tuning.settings}
        if len(distinct) > 1:
            varied[key] = list(distinct.values())
    return varied


class SettingsTable(NamedTuple):
    """Mean ``scores``, with an axis for each of one or two settings and its ``values``."""

    values: dict[str, list[object]]
    scores: FloatArray
    on_test: bool
    higher_is_better: bool


def settings_table(result: Result, key: Key, *, on_test: bool) -> SettingsTable:
    """A tuned pair's score by its first two settings, on inner folds or on the test images.

    The dimension and any further settings are the best on inner folds: on average or, for the test
    images, in each split by itself. Reconstruction keeps its one dimension.
    """
    if result.score_name == "nmi":
        raise ValueError("Settings are scored by accuracy, so there is no sensitivity of NMI.")
    tuning = result.tuning[key]
    values = dict(list(varied_settings(tuning).items())[:2])
    if not values:
        raise ValueError("Only one setting was tried, so there is no sensitivity to draw.")
    shown = inner = tuning.scores.mean(axis=0, keepdims=True)
    if on_test:
        if tuning.test_scores is None:
            raise ValueError("This result was saved without the test scores of its settings.")
        shown, inner = tuning.test_scores, tuning.scores
    if isinstance(result, Reconstruction):
        column = [result.n_components.index(result.rebuilt_components)]
        shown, inner = shown[..., column], inner[..., column]
    texts = {name: [repr(value) for value in tried] for name, tried in values.items()}
    members: dict[tuple[int, ...], list[int]] = {}
    for number, setting in enumerate(tuning.settings):
        cell = tuple(texts[name].index(repr(setting.get(name))) for name in values)
        members.setdefault(cell, []).append(number)
    table = np.full([len(tried) for tried in values.values()], np.nan)
    for cell, numbers in members.items():
        best = np.nanargmax(result.sign * inner[:, numbers].reshape(len(inner), -1), axis=1)
        table[cell] = shown[:, numbers].reshape(len(shown), -1)[np.arange(len(shown)), best].mean()
    return SettingsTable(values, table, on_test, result.higher_is_better)


def sensitivity(tables: Mapping[str, SettingsTable], names: Names, ax: Axes) -> Axes:
    """A line for each table, against one setting; or a map of the first, against two."""
    first = next(iter(tables.values()))
    values, metric = first.values, names.metric if first.higher_is_better else "error"
    ylabel = f"{'Test' if first.on_test else 'Validation'} {drawable(metric, 20)}{names.unit}"
    if len(values) == 2:
        return _heat_map(first._replace(scores=names.scale * first.scores), ylabel, ax)
    ((key, tried),) = values.items()
    numbers = [float(v) for v in tried if isinstance(v, Real) and not isinstance(v, bool)]
    is_numeric = len(numbers) == len(tried) and bool(np.isfinite(numbers).all())
    is_wide = is_numeric and max(numbers) > 20 * min((v for v in numbers if v > 0), default=np.inf)
    has_scale = is_numeric and not (is_wide and min(numbers) <= 0)
    for place, (label, table) in enumerate(tables.items(), 1):
        x = numbers if has_scale else range(len(tried))
        curve(ax, x, table.scores, None, label, style(place))
    if not has_scale:
        named_ticks(ax, [str(value) for value in tried])
    elif is_wide:
        log_ticks(ax)
    score_axis(ax, names, NO_CLASSIFIER)
    return finish(ax, drawable(key), ylabel, legend=any(tables))


def _heat_map(settings: SettingsTable, label: str, ax: Axes) -> Axes:
    """The first of two settings goes across. The best scores are the brightest."""
    (across, columns), (up, rows) = settings.values.items()
    table, colors = settings.scores.T, "viridis" if settings.higher_is_better else "viridis_r"
    image = ax.imshow(table, cmap=colors, origin="lower", aspect="auto")
    bar = ax.figure.colorbar(image, ax=ax)
    bar.set_label(label, size=ax.xaxis.label.get_fontsize())
    bar.ax.tick_params(labelsize=ax.xaxis.label.get_fontsize())
    if max(table.shape) <= 7:
        digits = 3 if settings.higher_is_better else 4  # Errors differ less.
        for (row, column), score in np.ndenumerate(table):
            is_high = score > (np.nanmin(table) + np.nanmax(table)) / 2
            color = "black" if is_high == settings.higher_is_better else "white"
            text = "" if np.isnan(score) else f"{score:#.{digits}g}".rstrip(".")
            ax.text(column, row, text, ha="center", va="center", color=color, size=7)
    named_ticks(ax, [str(value) for value in columns])
    ax.set_xlim(-0.5, len(columns) - 0.5)
    ax.set_yticks(range(len(rows)), [drawable(value, 12) for value in rows])
    ax.set(xlabel=drawable(across), ylabel=drawable(up))
    return ax


def convergence(histories: Mapping[str, Sequence[float]], ax: Axes) -> Axes:
    """Objectives by step. Several share the axis, so each is divided by its largest magnitude."""
    if not histories:
        raise ValueError("None of these methods keeps the history of an objective.")
    is_alone = len(histories) == 1
    for place, (label, history) in enumerate(histories.items(), 1):
        values = np.divide(history, 1 if is_alone else np.abs(history).max() or 1)
        curve(ax, np.arange(len(values)), values, None, label, style(place))
    whole_ticks(ax)
    ax.yaxis.set_major_locator(MaxNLocator(4))
    ax.ticklabel_format(axis="y", useOffset=False, useMathText=True, scilimits=(-3, 5))
    ylabel = "Objective" if is_alone else "Objective, relative to its largest"
    return finish(ax, "Iteration", ylabel, legend=any(histories))


def plane(fit: Fit | None, ax: Axes, *, legend: bool = True) -> Axes:
    """Features by class. Training images are hollow, and test images filled."""
    if fit is None or not fit.points:
        raise ValueError(
            "Only the first task of an experiment keeps a plane of features, and only for methods "
            "that give features of labelled images."
        )
    points, labels, is_test = np.array(fit.points), np.array(fit.labels), np.array(fit.is_test)
    for place, label in enumerate(dict.fromkeys(fit.labels), 1):
        look = style(place) | {"linestyle": "None", "markersize": 3.5, "markeredgewidth": 0.6}
        trained, tested = points[(labels == label) & ~is_test], points[(labels == label) & is_test]
        ax.plot(*trained.T, **look | {"markerfacecolor": "none"})
        ax.plot(*tested.T, label=drawable(label, 16), **look | {"markerfacecolor": look["color"]})
    ax.set(xticks=[], yticks=[])
    return finish(ax, "First component", "Second component") if legend else ax


def legend_of_classes(ax: Axes) -> None:
    """Name the classes of this `plane` once, below all the panels of its figure."""
    lines = ax.lines[1::2]
    ax.figure.legend(
        lines,
        [f" {line.get_label()}" for line in lines],  # Matplotlib hides one that starts with "_".
        loc="outside lower center",
        ncols=len(lines) if max(len(str(line.get_label())) for line in lines) < 8 else 4,
        handletextpad=0,
        columnspacing=0.5,
        fontsize=7,
        frameon=False,
    )


def variance(result: Reconstruction, names: Names, ax: Axes) -> Axes:
    """The cumulative share of the variance. Methods that share a basis are drawn once."""
    drawn: list[np.ndarray] = []
    for method, sides in sorted(result.variance.items(), key=lambda item: len(item[1])):
        for side, shares in sides.items():
            if any(len(other) == len(shares) and np.allclose(other, shares) for other in drawn):
                continue
            drawn.append(shares)
            label, line_style = names[method], styles(result.errors)[method]
            if len(sides) > 1:
                label += f", {side}"
                line_style["linestyle"] = "--" if side == "left" else "-"
            curve(ax, np.arange(len(shares)) + 1, shares, None, label, line_style)
    ax.set_ylim(0, 1.02)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    whole_ticks(ax)
    return finish(ax, DIMENSION, "Variance explained")


def _name_rows(ax: Axes, names: Sequence[str]) -> None:
    ax.set_yticks(range(len(names)), [drawable(name, 28) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(False, axis="y")
    ax.set_xlabel(ax.get_xlabel(), loc="right")  # The names may leave the axes narrower than this.


def ranking(results: Results, ax: Axes) -> Axes:
    """The score of each method and classifier of one comparison, with its interval."""
    rows, names = results.conditions[0].summary, results.names
    looks = styles(results.methods, results.ours)
    for place, row in enumerate(rows.values()):
        ax.hlines(place, row.low, row.high, color=looks[row.method]["color"])
        ax.plot(row.score, place, **looks[row.method])
    ax.locator_params("x", nbins=4)
    ax.xaxis.set_major_formatter(lambda score, _: f"{names.scale * score:.4g}")
    finish(ax, f"{drawable(names.heading, 24)}, 95% interval", "", legend=False)
    _name_rows(ax, [names.pair(*key) for key in rows])
    return ax


def time(results: Results, ax: Axes) -> Axes:
    """The seconds that each step of one result took, for all dimensions."""
    seconds, names, looks = results.first.times(), results.names, styles(results.methods)
    colors = [looks[method]["color"] for method, _ in seconds]
    bars = ax.barh(range(len(seconds)), list(seconds.values()), 0.7, color=colors)
    ax.bar_label(bars, fmt="%.3g", padding=2, fontsize=7)
    ax.margins(x=0.3)
    ax.locator_params("x", nbins=3)
    per_split = " per split" if results.first.protocol.n_splits else ""
    finish(ax, f"Seconds{per_split}, all dimensions", "", legend=False)
    if results.comparisons:
        _name_rows(ax, [f"{names[method]}: {names[step or 'fit']}" for method, step in seconds])
    else:
        _name_rows(ax, [names[method] for method, _ in seconds])
    return ax


def confusion(result: Comparison, key: Key, ax: Axes) -> Axes:
    """Each true class's share of predictions, on a scale that shows rare mistakes too."""
    matrix, classes, n = result.confusion(*key), result.classes, len(result.classes)
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    # With a fixed aspect, the layout engine would push the axis's label off the figure.
    norm = PowerNorm(0.5, 0, 1)
    image = ax.imshow(shares, cmap="Blues", norm=norm, interpolation="none", aspect="auto")
    bar = ax.figure.colorbar(image, ax=ax, format=PercentFormatter(1), shrink=0.8)
    bar.set_ticks([0, 0.01, 0.05, 0.2, 0.5, 1])
    bar.set_label("Share of the true class", size=ax.xaxis.label.get_fontsize())
    bar.ax.tick_params(labelsize=ax.xaxis.label.get_fontsize())
    ticks = range(0, n, -(-n // 40))
    names, size = [drawable(classes[i], 16) for i in ticks], min(9, 230 / len(ticks))
    upright = max(map(len, names)) * len(ticks) <= 40
    ax.set_xticks(ticks, names, fontsize=size, rotation=0 if upright else 90)
    ax.set_yticks(ticks, names, fontsize=size)
    ax.set(xlabel="Predicted class", ylabel="True class")
    for row, column in np.argwhere(matrix) if n <= 12 else ():
        color = "white" if shares[row, column] > 0.4 else "black"
        ax.text(column, row, matrix[row, column], ha="center", va="center", color=color, size=7)
    return ax
