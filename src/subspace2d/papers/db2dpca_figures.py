"""Figures 2 to 10 of Wang et al. (2022)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from subspace2d.evaluation import pixel_orders
from subspace2d.evaluation.results import Results
from subspace2d.evaluation.rows import NO_CLASSIFIER
from subspace2d.papers.db2dpca import Measurements
from subspace2d.report import charts, detail_tables, plots, summary_tables
from subspace2d.report.curves import score_curves, whole_ticks
from subspace2d.report.figures import Chart, chart, finish, new_axes
from subspace2d.report.galleries import gallery, gallery_axes
from subspace2d.report.page import Item, Section
from subspace2d.report.tables import Table


def sections(
    found: Measurements, tables: Sequence[Table], images: np.ndarray, labels: np.ndarray, seed: int
) -> list[Section]:
    """The figures, each with its tables."""

    def named(*names: str) -> list[Table]:
        return [table for table in tables if table.name in names]

    parts = [Section("The data", [*named("table-2", "table-3"), _samples(images, labels)])]
    items: list[Item]
    if found.reconstruction and found.examples:
        results = Results.read(found.reconstruction)
        variance = plots.variance(found.reconstruction, results.names, new_axes())
        title = "Figure 7. Reconstruction error"
        items = [
            *named("table-4"),
            chart("figure-5", "Figure 5. Explained variance", variance),
            *charts.by_dimension(results, NO_CLASSIFIER, "figure-7", title),
            *named("table-5", "last-image"),
            charts.examples(found.examples, "figure-6", "Figure 6. Reconstructions"),
            replace(detail_tables.errors_within(results.plain()), setup=""),
        ]
        parts.append(Section("Reconstruction", items))
    if found.recognition:
        results = Results.read(found.recognition)
        items = [*named("table-6"), replace(summary_tables.ranking(results.plain()), setup="")]
        for name in results.classifiers:
            title = f"Figure 8. Accuracy with {name}"
            items += charts.by_dimension(results, name, f"figure-8-{name}", title)
        parts.append(Section("Recognition", items))
    if found.reordered:
        curves = _reordered(Results.read(found.reordered).plain())
        parts.append(Section("Reordering", [*named("table-7"), _orders(images[:1], seed), curves]))
    if found.reshaped:
        curves = _reshaped(Results.read(found.reshaped).plain())
        parts.append(Section("Reshaping", [*named("table-8"), _shapes(images[:1], seed), curves]))
    return parts


def _samples(images: np.ndarray, labels: np.ndarray) -> Chart:
    rows = []
    for label in labels[np.sort(np.unique(labels, return_index=True)[1])[:4]]:
        members = np.flatnonzero(labels == label)
        rows.append((str(label), images[members[:: max(len(members) // 8, 1)][:8]]))
    ax = gallery(rows, gallery_axes(len(rows), images[0], 8))
    ax.set_ylabel("Class")
    return chart("figure-2", "Figure 2. Sample images", ax)


def _orders(first: np.ndarray, seed: int) -> Chart:
    variants = range(len(pixel_orders.VARIANTS))
    row = [pixel_orders.reordered(first, variant, seed)[0] for variant in variants]
    ax = gallery([("", row)], gallery_axes(1, first[0], 7), columns=variants, xlabel="Variant")
    note = "; ".join(f"{number}: {name}" for number, name in enumerate(pixel_orders.VARIANTS))
    return chart("figure-3", "Figure 3. The orders of the pixels", ax, f"{note}.")


def _shapes(first: np.ndarray, seed: int) -> Chart:
    low = pixel_orders.exact_heights(first.size)[-4:]
    low = [height for height in low if 2 * height >= low[-1]]
    heights, rows = sorted({*low, *(first.size // height for height in low)}), []
    for variant in range(3):
        image = pixel_orders.shuffled(first, variant, seed)
        row = [pixel_orders.reshaped(image, height, "nearest", seed)[0] for height in heights]
        rows.append((f"variant {variant}", row))
    ax = gallery(rows, new_axes(5.6, 2.4), columns=heights, xlabel="Image height")
    return chart("figure-4", "Figure 4. One image, reshaped", ax)


def _panels(n_rows: int, n_columns: int) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(10, 0.8 + 2.2 * n_rows), layout="constrained")
    return figure, figure.subplots(n_rows, n_columns, sharex=True, sharey=True, squeeze=False)


def _finish_panel(ax: Axes, title: str, xlabel: str) -> None:
    finish(ax, xlabel, "Accuracy with crc", legend=False).set_title(title, fontsize=10)
    ax.set_ylim(0, 1.02)
    whole_ticks(ax)
    ax.label_outer()


def _reordered(results: Results) -> Chart:
    figure, axes = _panels(2, 4)
    for variant, condition in enumerate(results.conditions):
        ax = axes.flat[variant]
        score_curves(ax, results, condition.rows, lambda row: row.requested, bands=True)
        _finish_panel(ax, f"{variant}: {pixel_orders.VARIANTS[variant]}", plots.DIMENSION)
    axes[0, -1].tick_params(labelbottom=True)
    axes[-1, -1].set_axis_off()
    axes[-1, -1].legend(*axes[0, 0].get_legend_handles_labels(), loc="center", frameon=False)
    return Chart("figure-9", "Figure 9. Accuracy with reordered pixels", figure, charts.BAND)


def _reshaped(results: Results) -> Chart:
    shares, variants = results.first.n_components, results.parts("variant")
    figure, axes = _panels(len(shares), len(variants))
    for (i, variant), ax in np.ndenumerate(axes):
        rows = [row for row in variants[variant].rows if row.requested == shares[i]]
        score_curves(ax, results, rows, lambda row: int(str(row.place["height"])), bands=True)
        _finish_panel(ax, f"θ = {shares[i]}, variant {variant}", "Image height")
    lines = axes[0, 0].get_legend_handles_labels()
    figure.legend(*lines, loc="outside lower center", ncols=len(results.methods), frameon=False)
    return Chart("figure-10", "Figure 10. Accuracy with reshaped images", figure, charts.BAND)
