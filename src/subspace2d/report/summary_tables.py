"""The tables of a paper's experiments section: each method at the dimension that was picked."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

import numpy as np

from subspace2d.evaluation.axes import DATASET
from subspace2d.evaluation.base_result import OWN_CLASSIFIER
from subspace2d.evaluation.comparison import PairedTest
from subspace2d.evaluation.protocol import CLAIMS
from subspace2d.evaluation.ranks import Ranking, wilcoxon_holm
from subspace2d.evaluation.results import Results, SummaryRow, claimed_p, significant_sign
from subspace2d.evaluation.statistics import ALPHA, Tally
from subspace2d.report import text
from subspace2d.report.tables import Cell, Table, dimension_cell, marked, p_cell
from subspace2d.report.wording import (
    counted,
    dimension_noun,
    dimension_symbol,
    joined,
    p_text,
    slugs,
    titled,
    tuned_text,
)

_TALLY = ("wins", "ties", "losses")
_SCORES = ("accuracy", "score", "std", "low", "high")
_FIGURES = ("n_components", "n_features", *_SCORES, "picked_on", "best_on_test")
_P_VALUES = ("p_value", "p_holm", "p_splits", "p_splits_holm")
_MARKS = {0: "", 1: "*", -1: "†"}


def scores(results: Results, part: Results | None = None) -> list[Table]:
    """Tables with a row for each method, of all the results or of one part of them.

    The columns are the main axis or, if nothing is varied, the classifiers.
    """
    axis, names = results.main_axis, results.names
    if axis is None:
        columns = {names[name]: results.summary(name) for name in results.classifiers}
        only = results.classifiers[0] if len(results.classifiers) == 1 else None
        return [_score_table("summary", names.heading, results, only, columns)]
    lines = {
        results.label(line.conditions[0].place, but=axis.name): line
        for line in results.along(axis.name)
    }
    stems = slugs(f"{where} {name}" for where in lines for name in results.classifiers)
    tables = []
    for where, line in lines.items():
        if part is not None and line.conditions[0] not in part.conditions:
            continue
        for classifier in line.classifiers:
            columns = {}
            for row in line.summary(classifier):
                columns.setdefault(axis.labels[row.place[axis.name]], []).append(row)
            name = f"scores-{stems[f'{where} {classifier}']}"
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
    methods = [method for method in results.methods if any(row.method == method for row in rows)]
    cells = [_score_cells(results, column, len(methods) > 1) for column in columns.values()]
    return Table(
        name,
        title,
        ["Method", *columns],
        [[results.names[method], *(column.get(method) for column in cells)] for method in methods],
        _key_to_cells(results, rows),
        setup=text.caption(results, classifier),
        data=_long_form(results, rows),
    )


def _score_cells(
    results: Results, column: Sequence[SummaryRow], has_rivals: bool
) -> dict[str, Cell]:
    """For each method, a cell such as ``85.6 ± 1.2 (112)*``."""
    names = results.names

    def printed(score: float) -> str:
        return f"{names.scale * score:{'.1f' if names.percent else '.3f'}}"

    best, cells = printed(max(row.score for row in column)), {}
    for row in column:
        content = printed(row.score)
        if row.has_spread:
            content += f" ± {printed(row.std)}"
        if row.n_components is not None:
            content += f" ({row.n_components})"
        content += _MARKS[significant_sign(row.test, results.claim)]
        cells[row.method] = Cell(content, bold=has_rivals and printed(row.score) == best)
    return cells


def _key_to_cells(results: Results, rows: Sequence[SummaryRow]) -> str:
    has_spread, sentences = any(row.has_spread for row in rows), []
    if has_spread:
        sentences.append("Mean ± standard deviation over the splits.")
    if any(row.n_components is not None for row in rows):
        noun = dimension_noun(results.first.n_components)
        if has_spread and any(row.picked_on == "training" for row in rows):
            noun += " (the commonest, where each split picks its own)"
        elif any(row.picked_on == "held-out" for row in rows):
            noun += " that is best on all test images"
        sentences.append(f"In brackets, {noun}.")
    if len(results.methods) > 1:
        sentences.append("The best of each column is in bold.")
    if results.ours and any(condition.tests for condition in results.conditions):
        sentences.append(
            "* and † mark a method significantly worse and better than "
            f"{results.names[results.ours]} {CLAIMS[results.claim]} (paired test with Holm's "
            f"correction, p < {ALPHA})."
        )
    return joined(*sentences)


def _long_form(results: Results, rows: Sequence[SummaryRow]) -> Table:
    """The numbers behind some cells, for the CSV."""
    tested = (*_TALLY, *_P_VALUES) if results.ours else ()
    body = [
        [
            *row.place.values(),
            row.method,
            row.classifier,
            *(getattr(row, figure) for figure in _FIGURES),
            tuned_text(row),
            *(row.test.get(key) if row.test else None for key in tested),
        ]
        for row in rows
    ]
    return Table("", "", [*results.axes, "method", "classifier", *_FIGURES, "tuned", *tested], body)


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
    names, condition, result = results.names, results.conditions[0], results.comparisons[0]
    rows = list(condition.summary.values())
    header = ["method", "classifier", dimension_symbol(result.n_components), "stored"]
    header += ["accuracy" if result.scoring == "accuracy" else "score", "low", "high", "p"]
    tests = condition.tests_of_best
    p_values = [None, *(p_cell(claimed_p(test, results.claim)) for test in tests)]
    body: list[list[object]] = [
        [
            names[row.method],
            names[row.classifier],
            dimension_cell(row.n_components),
            row.n_features,
            Cell(names.scale * row.score, bold=f"{row.score:.4f}" == f"{rows[0].score:.4f}"),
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
        body = [[*cells, names.scale * r.best_on_test] for cells, r in zip(body, rows, strict=True)]
        notes.append("Best on test: the optimistic figure that most papers give.")
    if any(row.ranked_on == "training" for row in rows):
        notes.append("Variants of one method are ordered by their scores inside the training data.")
    if not brief:
        notes += [f"{sentence.text}." for sentence in result.describe_tests()]
    return Table(
        "ranking",
        names.heading,
        header,
        body,
        joined(*notes),
        left=2,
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
    form = ".1f" if names.percent else ".3f"
    columns = [marked(names.scale * dataset, form) for dataset in ranks.scores]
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
    return Table(f"ranks-{stem}", title, header, body, note, setup=caption)


def _totals(tests: Sequence[Tally]) -> list[int]:
    """The wins, ties and losses of all these tests."""
    return np.sum([[test["wins"], test["ties"], test["losses"]] for test in tests], 0).tolist()


def _tally(tests: Sequence[Tally]) -> str:
    return "/".join(map(str, _totals(tests)))


def against_ours(results: Results, ours: str) -> Table:
    """How often ours is ahead of each other method: by split, and significantly."""
    names, body, numbers = results.names, [], []
    by_pair: dict[tuple[str, str, str], list[PairedTest]] = {}
    for test in (test for condition in results.conditions for test in condition.tests):
        pair = (test["classifier"], test["other_method"], test["other_classifier"])
        by_pair.setdefault(pair, []).append(test)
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
        body.append([rival, Cell(names.scale * gap, f"+z{names.format}"), _tally(tests), last])
        listed = our_classifier if its_classifier == OWN_CLASSIFIER else its_classifier
        numbers.append([method, listed, gap, *_totals(tests), *significant])
    points = ", in percentage points" if names.percent else ""
    note = (
        f"Lead: the mean difference in {names.metric}{points}. Splits: those that {names[ours]} "
        "wins, ties and loses, which overlap and so are no test. "
    )
    if results.varied:
        note += "Conditions: those in which it is significantly ahead, neither, and behind "
        note += f"{CLAIMS[results.claim]} (p < {ALPHA})."
    else:
        note += (
            f"p: the paired test of a difference {CLAIMS[results.claim]}, with Holm's correction."
        )
    keys = ["method", "classifier", "difference", *_TALLY, "ahead", "neither", "behind"]
    return Table(
        "ours",
        f"{names[ours]} against each other method",
        ["Against", "Lead", "Splits", "Conditions" if results.varied else "p"],
        body,
        note,
        setup=text.caption(results),
        data=Table("", "", keys, numbers),
    )
