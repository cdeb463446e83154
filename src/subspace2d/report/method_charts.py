"""The figures of single methods: sensitivity to settings, convergence, and planes of features."""

from collections.abc import Iterator

from subspace2d.evaluation.axes import DATASET
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.results import Results
from subspace2d.evaluation.rows import Key
from subspace2d.report import plots, text
from subspace2d.report.figures import Chart, chart, new_axes, new_panels
from subspace2d.report.wording import dimension_symbol, joined, slugs, titled

_MOST_DATASETS = 6
"""A figure with a panel for each condition shows so many data sets."""


def _shown(results: Results) -> tuple[dict[str, Results], int]:
    """The conditions that get a panel, by their titles; and the number of panels in a row.

    Each data set has a column, with a row for each kind of damage.
    """
    columns = [part.under_damage() for part in results.parts(DATASET)[:_MOST_DATASETS]]
    if len(columns) == 1:
        columns = [[each] for each in columns[0]]
    rows = range(max(map(len, columns)))
    conditions = [column[row] for row in rows for column in columns if row < len(column)]
    titled_conditions = {results.label(each.conditions[0].place): each for each in conditions}
    return titled_conditions, min(len(columns), 3)


def _first_tuned(results: Results) -> Iterator[tuple[Key, str]]:
    """Each method that has a setting with several values, with a classifier and a file's stem."""
    tuned = results.first.tuning
    for method, slug in slugs(results.methods).items():
        key = next((key for key in tuned if key[0] == method), None)
        if key and plots.varied_settings(tuned[key]):
            yield key, slug


def _at_best(results: Results, key: Key, where: str = "") -> str:
    """What a figure of sensitivity does with the dimension, and with any further settings."""
    has_others = len(plots.varied_settings(results.first.tuning[key])) > 2
    if isinstance(results.first, Reconstruction):
        others = f" and the best other settings{where}" if has_others else ""
        return f"at the dimension of the tables{others}"
    return f"at the best dimension{' and other settings' if has_others else ''}{where}"


def sensitivity(results: Results) -> Iterator[Chart]:
    """For each tuned method, its score inside the training images of each first condition."""
    firsts = {text.dataset_name(part): part.first for part in results.parts(DATASET)}
    condition = results.label(results.conditions[0].place, but=DATASET)
    for key, slug in _first_tuned(results):
        title, names = results.names[key[0]], results.names
        tables = {
            name or title: plots.settings_table(result, key, on_test=False)
            for name, result in firsts.items()
            if key in result.tuning
        }
        heading = f"Sensitivity of {names.pair(*key)}"
        note = joined(
            f"The mean score on folds inside the training images, {_at_best(results, key)}.",
            "No test image is used.",
            f"In the first condition: {condition}." if condition else "",
        )
        has_map = len(plots.varied_settings(results.first.tuning[key])) > 1
        if has_map and len(tables) > 1:  # Two settings take a map for each data set.
            for name, stem in slugs(tables).items():
                ax = plots.sensitivity({name: tables[name]}, names, new_axes())
                yield chart(f"sensitivity-{slug}-{stem}", titled(heading, name), ax, note)
        else:
            ax = plots.sensitivity(tables, names, new_axes())
            yield chart(f"sensitivity-{slug}", heading, ax, note)


def sensitivity_on_test(results: Results) -> Iterator[Chart]:
    """For each tuned method, what each setting scores on the test images, by data and damage."""
    shown, n_columns = _shown(results)
    for key, slug in _first_tuned(results):
        tables = {
            title: plots.settings_table(each.first, key, on_test=True)
            for title, each in shown.items()
            if key in each.first.tuning and each.first.tuning[key].test_scores is not None
        }
        if not tables:
            continue
        panels = new_panels(list(tables), n_columns)
        for ax, table in zip(panels, tables.values(), strict=True):
            plots.sensitivity({"": table}, results.names, ax)
        at = _at_best(results, key, " inside each split's training images")
        note = f"The mean score of each setting on the test images, {at}. None was chosen by these."
        title = f"Sensitivity of {results.names.pair(*key)} on the test images"
        yield chart(f"sensitivity-test-{slug}", title, panels[0], note)


def convergence(results: Results) -> Iterator[Chart]:
    """For each iterative method, its objective by step, with a panel for each data and damage."""
    shown, n_columns = _shown(results)
    for method, slug in slugs(results.methods).items():
        histories = {}
        for title, each in shown.items():
            if len(history := each.first.history(method)) > 1:
                fit = each.first.fits.get(method)
                if fit and fit.n_components:
                    at = f"{dimension_symbol([fit.n_components])}={fit.n_components}"
                    title = f"{title}, {at}" if title else at
                histories[title] = history
        if not histories:
            continue
        panels = new_panels(list(histories), n_columns, height=1.6)
        for ax, history in zip(panels, histories.values(), strict=True):
            plots.convergence({"": history}, ax)
        at = "dimension and setting of the tables" if results.first.fits else "largest dimension"
        note = f"The method's own objective in one fit, on the first split, at the {at}."
        title = f"Convergence of {results.names[method]}"
        yield chart(f"convergence-{slug}", title, panels[0], note)


def planes(results: Results) -> Iterator[Chart]:
    """For each data set, a plane of each method's features, under the last damage that is shown."""
    parts = {text.dataset_name(part) or "": part for part in results.parts(DATASET)}
    for name, stem in list(slugs(parts).items())[:_MOST_DATASETS]:
        condition = parts[name].under_damage()[-1]
        fits = {results.names[m]: fit for m, fit in condition.first.fits.items() if fit.points}
        if not fits:
            continue
        panels = new_panels(list(fits), 4 if len(fits) in (4, 7, 8) else 3, height=1.7)
        for ax, fit in zip(panels, fits.values(), strict=True):
            plots.plane(fit, ax, legend=False)
        plots.legend_of_classes(panels[0])
        note = (
            "Some images of the first classes, on the two principal components of their features. "
            "Hollow marks are training images, and filled ones test images, of the first split."
        )
        title = titled("Features by class", results.label(condition.conditions[0].place) or name)
        yield chart(f"features-{stem}", title, panels[0], note)
