"""The tables of a paper's experiments section: each method at the dimension that was picked."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from subspace2d.evaluation.axes import DATASET
from subspace2d.evaluation.clustering import Clustering
from subspace2d.evaluation.protocol import CLAIMS
from subspace2d.evaluation.ranks import Ranking, wilcoxon_holm
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.results import Results, claimed_p, significant_sign
from subspace2d.evaluation.rows import (
    CLASSIFICATION,
    CLUSTERING,
    OWN_CLASSIFIER,
    PairedTest,
    SummaryRow,
)
from subspace2d.evaluation.statistics import ALPHA, Tally
from subspace2d.report import text
from subspace2d.report.tables import Cell, Table, dimension_cell, marked, p_cell
from subspace2d.report.wording import (
    counted,
    dashed,
    dimension_noun,
    dimension_symbol,
    joined,
    p_text,
    slugs,
    titled,
    tuned_text,
)

_TALLY = ("wins", "ties", "losses")
_SCORES = ("accuracy", "error", "nmi", "score", "std", "low", "high")
_FIGURES = ("n_components", "n_features", *_SCORES, "picked_on", "best_on_test")
"""The columns of a CSV. A task has only some of them."""
_P_VALUES = ("p_value", "p_holm", "p_splits", "p_splits_holm")
_MARKS = {0: "", 1: "*", -1: "†"}


def scores(results: Results, part: Results | None = None) -> list[Table]:
    """Tables with a row for each method, of all the results or of one part of them.

    The columns are the main axis or, if nothing is varied, the classifiers.
    """
    axis, names = results.main_axis, results.names
    if axis is None:
        columns = {names[c] or names.heading: results.summary(c) for c in results.classifiers}
        only = results.classifiers[0] if len(results.classifiers) == 1 else None
        return [_score_table("summary", names.heading, results, only, columns)]
    lines = {
        results.label(line.conditions[0].place, but=axis.name): line
        for line in results.along(axis.name)
    }
    stems = slugs(f"{where} {name}".strip() for where in lines for name in results.classifiers)
    tables = []
    for where, line in lines.items():
        if part is not None and line.conditions[0] not in part.conditions:
            continue
        for classifier in line.classifiers:
            columns = {}
            for row in line.summary(classifier):
                columns.setdefault(axis.labels[row.place[axis.name]], []).append(row)
            name = dashed("scores", stems[f"{where} {classifier}".strip()])
            title = titled(names.heading + names.with_classifier(classifier), where)
            tables.append(_score_table(name, title, line, classifier, columns))
    return tables


def _score_table(
    name: str,
    title: str,
    results: Results,
    classifier: str | None,
    columns: dict[str, list[SummaryRow]],
) -> Table:
    rows = [row for column in columns.values() for row in column]
    methods = _methods(results, rows)
    cells = [_score_cells(results, column) for column in columns.values()]
    return Table(
        name,
        title,
        ["Method", *columns],
        [[results.names[method], *(column.get(method) for column in cells)] for method in methods],
        _key_to_cells(results, rows, "column"),
        setup=text.caption(results, classifier),
        data=_long_form(results, rows),
    )


def combined(results: Results, classifier: str, stem: str) -> Table:
    """One table for all the conditions of a study: a row for each, and a column for each method."""
    names, axes, rows = results.names, results.varied, results.summary(classifier)
    methods, body = _methods(results, rows), []
    above: list[str] = []
    for condition in results.conditions:
        labels = [axis.labels[condition.place[axis.name]] for axis in axes]
        # A label is left out while it, and all to its left, are as in the row above.
        shown = ["" if labels[:n] == above[:n] else label for n, label in enumerate(labels, 1)]
        cells = _score_cells(results, [row for row in rows if row.place == condition.place])
        body.append([*shown, *(cells.get(method) for method in methods)])
        above = labels
    return Table(
        dashed("combined", stem),
        f"{names.heading}{names.with_classifier(classifier)} in all conditions",
        [*(axis.title for axis in axes), *(names[method] for method in methods)],
        body,
        _key_to_cells(results, rows, "row"),
        left=len(axes),
        setup=text.caption(results, classifier),
        data=_long_form(results, rows),
    )


def _methods(results: Results, rows: Iterable[SummaryRow]) -> list[str]:
    """The methods of these rows, and then those whose cells stay empty."""
    present = {row.method for row in rows}
    measured = [method for method in results.methods if method in present]
    return [*measured, *(method for method in results.skipped if method not in present)]


def _score_cells(results: Results, column: Sequence[SummaryRow]) -> dict[str, Cell]:
    """For each of some rivals, a cell such as ``85.6 ± 1.2 (112)*``."""
    names, sign, has_rivals = results.names, results.first.sign, len(column) > 1
    if not column:
        return {}
    result = next(each.result for each in results.conditions if each.place == column[0].place)
    form = names.brief_format(result)

    def printed(score: float) -> str:
        return f"{names.scale * score:{form}}"

    best, cells = printed(sign * max(sign * row.score for row in column)), {}
    for row in column:
        content = printed(row.score)
        if row.has_spread:
            content += f" ± {printed(row.std)}"
        if row.n_components is not None:
            content += f" ({row.n_components})"
        content += _MARKS[significant_sign(row.test, results.claim)]
        cells[row.method] = Cell(content, bold=has_rivals and printed(row.score) == best)
    return cells


def _key_to_cells(results: Results, rows: Sequence[SummaryRow], rivals: str) -> str:
    """The note under a table, in which the methods of a condition share a "row" or a "column"."""
    has_spread, sentences = any(row.has_spread for row in rows), []
    if has_spread:
        sentences.append(f"Mean ± standard deviation over {text.repeats(results)}.")
    if any(row.n_components is not None for row in rows):
        noun = dimension_noun(results.first.n_components)
        if has_spread and any(row.picked_on == "training" for row in rows):
            noun += " (the commonest, where each split picks its own)"
        elif any(row.picked_on == "held-out" for row in rows):
            best = "most accurate" if isinstance(results.first, Clustering) else "best"
            noun += f" that is {best} on all test images"
        sentences.append(f"In brackets, {noun}.")
        sizes = {(tuple(row.place.values()), row.n_features) for row in rows}
        if isinstance(results.first, Reconstruction) and len(sizes) > len(dict(sizes)):
            sentences.append("At one dimension, the methods store unequal amounts.")
    if len(results.methods) > 1:
        sentences.append(f"The best of each {rivals} is in bold.")
    if results.ours and any(condition.tests for condition in results.conditions):
        sentences.append(
            "* and † mark a method significantly worse and better than "
            f"{results.names[results.ours]} {CLAIMS[results.claim]} (paired test with Holm's "
            f"correction, p < {ALPHA})."
        )
    return joined(*sentences, text.skipped(results))


def _long_form(results: Results, rows: Sequence[SummaryRow]) -> Table:
    """The numbers behind some cells, for the CSV."""
    tested = (*_TALLY, *_P_VALUES) if results.ours else ()
    figures = [name for name in _FIGURES if rows and name in rows[0].as_dict()]
    body = [
        [
            *row.place.values(),
            row.method,
            row.classifier,
            *(row.as_dict()[name] for name in figures),
            tuned_text(row),
            *(row.test.get(key) if row.test else None for key in tested),
        ]
        for row in rows
    ]
    return Table("", "", [*results.axes, "method", "classifier", *figures, "tuned", *tested], body)


def everything(results: Results) -> Table:
    """Every cell of a study. Its CSV has all the figures."""
    names = results.names
    header = ["Condition", "Method", dimension_symbol(results.first.n_components), "Picked on"]
    header += ["Mean", "Std", "Low", "High"]
    note = "Low, high: the 95% interval."
    if results.ours:
        header.append("p")
        note += (
            f" p: against {names[results.ours]} {CLAIMS[results.claim]}, with Holm's correction."
        )
    rows = [each.tested(key, key[1]) for each in results.conditions for key in each.summary]
    body = []
    for row in rows:
        cells: list[object] = [results.label(row.place), names.pair(row.method, row.classifier)]
        cells += [row.n_components, row.picked_on]
        cells += [names.scale * figure for figure in (row.score, row.std, row.low, row.high)]
        if results.ours:
            cells.append(p_cell(claimed_p(row.test, results.claim)) if row.test else None)
        body.append(cells)
    rows = [
        each.tested((method, classifier), classifier)
        for each in results.conditions
        for classifier in results.all_classifiers
        for method in results.methods
        if (method, classifier) in each.summary
    ]
    return Table(
        "results",
        f"{names.heading} in every condition",
        header,
        body,
        note,
        left=2,
        format=names.format,
        folded=True,
        setup=text.caption(results),
        data=_long_form(results, rows),
    )


def ranking(results: Results, *, brief: bool = False) -> Table:
    """Each method and classifier of one comparison, the best first.

    If ``brief``, the note does not say how the tests are made.
    """
    names, condition, result = results.names, results.conditions[0], results.first
    rows = list(condition.summary.values())
    header = ["method", "classifier", dimension_symbol(result.n_components), "stored"]
    is_named = result.scoring == "accuracy" or isinstance(result, Reconstruction)
    header += [result.score_name if is_named else "score", "low", "high", "p"]
    tests = condition.tests_of_best
    p_values = [None, *(p_cell(claimed_p(test, results.claim)) for test in tests)]
    body: list[list[object]] = [
        [
            names[row.method],
            names[row.classifier],
            dimension_cell(row.n_components),
            row.n_features,
            Cell(names.scale * row.score, bold=names.alike(row.score, rows[0].score)),
            names.scale * row.low,
            names.scale * row.high,
            p_value,
        ]
        for row, p_value in zip(rows, p_values, strict=True)
    ]
    notes = [
        "Stored: numbers per image. Low, high: the 95% interval.",
        f"p: against the first row {CLAIMS[results.claim]}, by Holm's correction for all pairs.",
    ]
    if any(row.picked_on != "fixed" for row in rows):
        header.append("best on test")
        for cells, row in zip(body, rows, strict=True):
            cells.append(names.scale * row.figures["best_on_test"])
        notes.append("Best on test: the optimistic figure that most papers give.")
    if any(row.ranked_on == "training" for row in rows):
        notes.append("Variants of one method are ordered by their scores inside the training data.")
    n_names = 2
    if result.task != CLASSIFICATION:  # There is no choice of classifier.
        n_names, header = 1, [header[0], *header[2:]]
        body = [[cells[0], *cells[2:]] for cells in body]
    if not brief:
        notes += [f"{sentence.text}." for sentence in result.describe_tests()]
    return Table(
        "ranking",
        names.heading,
        header,
        body,
        joined(*notes),
        left=n_names,
        format=names.format,
        setup=text.caption(results),
    )


def across_datasets(results: Results, ranks: Ranking, stem: str) -> Table:
    """Each method's mean on each data set, its mean rank, and a test against ours or the first."""
    names, methods, mean_ranks = results.names, ranks.methods, ranks.friedman.mean_ranks
    ours = results.ours if results.ours in methods else None
    first = ours or methods[int(mean_ranks.argmin())]
    tests = wilcoxon_holm(ranks.scores, methods, ours)
    against = {test["other_method"]: test for test in tests if test["method"] == first}
    columns = [
        marked(names.scale * r.sign * means, names.brief_format(r), r.higher_is_better)
        for means, r in zip(ranks.scores, [p.first for p in results.parts(DATASET)], strict=True)
    ]
    columns.append(marked(mean_ranks, ".2f", higher_is_better=False))
    body = []
    for position, method in enumerate(methods):
        test = against.get(method)
        tested = [_tally([test]), p_cell(test["p_holm"])] if test else [None, None]
        body.append([names[method], *(column[position] for column in columns), *tested])
    n_datasets = len(ranks.scores)
    note = (
        f"Friedman's test over the {n_datasets} data sets: {p_text(ranks.friedman.p_value)} (Iman "
        "and Davenport). Nemenyi's critical difference in mean rank is "
        f"{ranks.critical_difference:.2f}. W/T/L: the data sets on which {names[first]} wins, ties "
        f"and loses. p: Wilcoxon's signed-rank test against {names[first]}, with Holm's "
        f"correction for {counted(len(tests), 'pair')}."
    )
    if len(tests) * 2.0 ** (1 - n_datasets) >= ALPHA:
        note += f" So few data sets cannot give a corrected p below {ALPHA}."
    title = f"{names.heading}{names.with_classifier(ranks.classifier)} across data sets"
    if len(results.varied) > 1:
        title += ", averaged over each one's conditions"
    header = ["Method", *map(str, results.axes[DATASET].values), "Mean rank", "W/T/L", "p"]
    caption = text.caption(results, ranks.classifier)
    return Table(dashed("ranks", stem), title, header, body, note, setup=caption)


def _totals(tests: Sequence[Tally]) -> list[int]:
    """The wins, ties and losses of all these tests."""
    return np.sum([[test["wins"], test["ties"], test["losses"]] for test in tests], 0).tolist()


def _tally(tests: Sequence[Tally]) -> str:
    return "/".join(map(str, _totals(tests)))


def against_ours(results: Results, ours: str) -> Table:
    """How often ours is ahead of each other method: by split, and significantly."""
    names, body, numbers = results.names, [], []
    by_pair: dict[tuple[str, str, str], list[PairedTest]] = {}
    leads: dict[tuple[str, str, str], list[float]] = {}
    is_error = not results.first.higher_is_better
    for condition in results.conditions:
        for test in condition.tests:
            pair = (test["classifier"], test["other_method"], test["other_classifier"])
            by_pair.setdefault(pair, []).append(test)
            scale: float = names.scale
            if is_error:  # Errors have the scale of their data set, so only shares can be averaged.
                scale = 100 / (condition.summary[pair[1:]].score or np.inf)
            leads.setdefault(pair, []).append(scale * test["difference"])
    for key in product(results.all_classifiers, results.methods, results.all_classifiers):
        if key not in by_pair:
            continue
        (our_classifier, method, its_classifier), tests = key, by_pair[key]
        signs = Counter(significant_sign(test, results.claim) for test in tests)
        significant = (signs[1], signs[0], signs[-1])
        gap = float(np.mean([test["difference"] for test in tests]))
        rival = names.pair(method, its_classifier)
        if our_classifier not in (its_classifier, OWN_CLASSIFIER):
            rival += f" (ours{names.with_classifier(our_classifier)})"
        p_value = p_cell(claimed_p(tests[0], results.claim))
        last = "/".join(map(str, significant)) if results.varied else p_value
        lead = Cell(float(np.mean(leads[key])), "+z.2f" if is_error else f"+z{names.format}")
        body.append([rival, lead, _tally(tests), last])
        listed = our_classifier if its_classifier == OWN_CLASSIFIER else its_classifier
        numbers.append([method, listed, gap, *_totals(tests), *significant])
    points = ", in percentage points" if names.percent else ""
    meaning = f"the mean difference in {names.metric}{points}"
    if is_error:
        meaning = "the mean fall in the error, in percent of the other method's"
    samples = "Runs" if results.first.task == CLUSTERING else "Splits"
    note = (
        f"Lead: {meaning}. {samples}: those that {names[ours]} "
        "wins, ties and loses, which overlap and so are no test. "
    )
    if results.varied:
        note += "Conditions: those in which it is significantly ahead, neither, and behind "
        note += f"{CLAIMS[results.claim]} (p < {ALPHA})."
    else:
        note += (
            f"p: the paired test of a difference {CLAIMS[results.claim]}, with Holm's correction."
        )
    detail = None if results.first.task == CLASSIFICATION else names.metric
    keys = ["method", "classifier", "difference", *_TALLY, "ahead", "neither", "behind"]
    return Table(
        "ours",
        titled(f"{names[ours]} against each other method", detail),
        ["Against", "Lead", samples, "Conditions" if results.varied else "p"],
        body,
        note,
        setup=text.caption(results),
        data=Table("", "", keys, numbers),
    )
