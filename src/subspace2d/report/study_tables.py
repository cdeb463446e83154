"""The tables of a paper's experiments section, and the answer that they give."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subspace2d.evaluation import ranks
from subspace2d.evaluation.statistics import LEVEL
from subspace2d.report import names, protocol
from subspace2d.report.findings import marked, p_cell, p_text
from subspace2d.report.names import counted, listed
from subspace2d.report.study import DATASET, Case, Study
from subspace2d.report.tables import Cell, Table

_ALPHA = round(1 - LEVEL, 9)
_TALLY = ("wins", "ties", "losses")
_FIGURES = ("n_components", "n_features", "accuracy", "score", "std", "low", "high", "picked_on")


class Ranking(NamedTuple):
    """Mean ``scores`` (data sets, methods) with one classifier, and the tests across them."""

    classifier: str
    methods: list[str]
    scores: NDArray[np.float64]
    friedman: ranks.Friedman
    critical_difference: float


def ranking(study: Study, classifier: str) -> Ranking | None:
    """Of the methods that ran everywhere. The conditions of one data set count once, as a mean."""
    methods = [m for m in study.methods if all(case.row(m, classifier) for case in study.cases)]
    if not protocol.can_rank(study) or len(methods) < 2:
        return None
    scores = np.array(
        [
            [np.mean([case.score(m, classifier) for case in part.cases]) for m in methods]
            for part in study.parts(DATASET)
        ]
    )
    gap = ranks.critical_difference(*scores.shape)
    return Ranking(classifier, methods, scores, ranks.friedman(scores), gap)


def _with(study: Study, classifier: str) -> str:
    return f" with {study.names[classifier]}" * (classifier != "own")


def _significant(test: dict[str, Any] | None) -> int:
    """1 where ours is significantly ahead, and -1 where it is behind."""
    return int(np.sign(test["difference"])) if test and test["p_holm"] < _ALPHA else 0


def _column(study: Study, case: Case, classifier: str, methods: Sequence[str]) -> list[Cell | None]:
    scale, form = study.names.scale, ".1f" if study.names.percent else ".3f"
    rows = [case.row(method, classifier) for method in methods]
    best = max((row["score"] for row in rows if row), default=0.0)
    cells: list[Cell | None] = []
    for method, row in zip(methods, rows, strict=True):
        if row is None:
            cells.append(None)
            continue
        mean = f"{scale * row['score']:{form}}"
        text = mean + f" ± {scale * row['std']:{form}}" * (len(case.result.splits) > 1)
        text += f" ({row['n_components']})" * (row["n_components"] is not None)
        text += ("", "*", "†")[_significant(case.test(method, classifier))]
        cells.append(Cell(text, bold=len(methods) > 1 and mean == f"{scale * best:{form}}"))
    return cells


def _records(study: Study, columns: Sequence[tuple[Case, str]]) -> Table:
    """The numbers behind some columns, in long form."""
    tested = (*_TALLY, "p_value", "p_holm") if study.ours else ()
    rows = [
        [
            *(*case.place.values(), method, row["classifier"], *(row[key] for key in _FIGURES)),
            names.tuned_text(row),
            *((case.test(method, classifier) or {}).get(key) for key in tested),
        ]
        for case, classifier in columns
        for method in study.methods
        if (row := case.row(method, classifier))
    ]
    return Table("", "", [*study.axes, "method", "classifier", *_FIGURES, "tuned", *tested], rows)


def _key(study: Study, columns: Sequence[tuple[Case, str]]) -> str:
    rows = [row for case, c in columns for m in study.methods if (row := case.row(m, c))]
    spread = any(len(case.result.splits) > 1 for case, _ in columns)
    parts = ["Mean ± standard deviation over the splits."] * spread
    if any(row["n_components"] is not None for row in rows):
        varies = spread and any(row["picked_on"] == "training" for row in rows)
        commonest = " (the commonest, where each split picks its own)" * varies
        parts.append(f"In brackets, {protocol.count_noun(study.first)}{commonest}.")
    parts += ["The best of each column is in bold."] * (len(study.methods) > 1)
    if any(case.tests for case, _ in columns):
        parts.append(
            f"* and † mark a method significantly worse and better than {study.names[study.ours]} "
            f"(paired test with Holm's correction, p < {_ALPHA})."
        )
    return " ".join(parts)


def _score_table(name: str, title: str, part: Study, columns: dict[str, tuple[Case, str]]) -> Table:
    pairs = list(columns.values())
    methods = [m for m in part.methods if any(case.row(m, c) for case, c in pairs)]
    cells = [_column(part, case, classifier, methods) for case, classifier in pairs]
    rows = [[part.names[method], *row] for method, *row in zip(methods, *cells, strict=True)]
    classifiers = {classifier for _, classifier in pairs}
    setup = protocol.caption(part, classifiers.pop() if len(classifiers) == 1 else None)
    header, data = ["Method", *columns], _records(part, pairs)
    return Table(name, title, header, rows, _key(part, pairs), setup=setup, data=data)


def scores(study: Study, part: Study) -> list[Table]:
    """The tables of a part of the study, with a row for each method.

    The columns are the study's main axis or, if it has none, the classifiers.
    """
    axis, heading = study.main_axis, study.names.heading
    if axis is None:
        columns = {study.names[c]: (study.cases[0], c) for c in study.classifiers}
        return [_score_table("summary", heading, study, columns)]
    lines = {
        study.label(line.cases[0].place, but=axis.name): line for line in study.lines(axis.name)
    }
    stems = names.slugs(f"{where} {c}" for where in lines for c in study.classifiers)
    return [
        _score_table(
            f"scores-{stems[f'{where} {classifier}']}",
            heading + _with(study, classifier) + f": {where}" * bool(where),
            line,
            {axis.labels[case.place[axis.name]]: (case, classifier) for case in line.cases},
        )
        for where, line in lines.items()
        if line.cases[0] in part.cases
        for classifier in line.classifiers
    ]


def _ranking_note(result: Ranking) -> str:
    friedman, n = result.friedman, len(result.scores)
    return (
        f"Friedman's test over the {n} data sets: {p_text(friedman.p_value)} (Iman and Davenport). "
        f"Nemenyi's critical difference in mean rank is {result.critical_difference:.2f}."
    )


def across(study: Study, result: Ranking, stem: str) -> Table:
    """Each method's mean on each data set, its mean rank, and a test against ours or the first."""
    methods, means, n = result.methods, result.friedman.mean_ranks, len(result.scores)
    ours = study.ours if study.ours in methods else None
    first = ours or methods[int(means.argmin())]
    tests = ranks.wilcoxon_holm(result.scores, methods, ours)
    against = {test["other_method"]: test for test in tests if test["method"] == first}
    form = ".1f" if study.names.percent else ".3f"
    columns = [marked(study.names.scale * row, max, form) for row in result.scores]
    columns.append(marked(means, min, ".2f"))
    rows = []
    for method, *cells in zip(methods, *columns, strict=True):
        test = against.get(method)
        tail = [_tally([test]), p_cell(float(test["p_holm"]))] if test else [None, None]
        rows.append([study.names[method], *cells, *tail])
    note = (
        f"{_ranking_note(result)} W/T/L: the data sets on which {study.names[first]} wins, ties "
        f"and loses. p: Wilcoxon's signed-rank test against {study.names[first]}, with Holm's "
        f"correction for {counted(len(tests), 'pair')}."
    )
    if len(tests) * 2.0 ** (1 - n) >= _ALPHA:
        note += f" So few data sets cannot give a corrected p below {_ALPHA}."
    averaged = ", averaged over each one's conditions" * (len(study.varied) > 1)
    title = f"{study.names.heading}{_with(study, result.classifier)} across data sets{averaged}"
    header = ["Method", *map(str, study.axes[DATASET].values), "Mean rank", "W/T/L", "p"]
    setup = protocol.caption(study, result.classifier)
    return Table(f"ranks-{stem}", title, header, rows, note, setup=setup)


def _tally(tests: Sequence[dict[str, Any]]) -> str:
    return "/".join(str(sum(test[key] for test in tests)) for key in _TALLY)


def against_ours(study: Study) -> Table:
    """How often ours is ahead of each other method: by split, and significantly."""
    rows, plain = [], []
    for classifier in study.classifiers:
        for method in study.methods:
            if tests := [t for case in study.cases if (t := case.test(method, classifier))]:
                signs = Counter(map(_significant, tests))
                gap = float(np.mean([test["difference"] for test in tests]))
                lead = Cell(study.names.scale * gap, f"+z{study.names.format}")
                ahead = (signs[1], signs[0], signs[-1])
                last = "/".join(map(str, ahead)) if study.varied else p_cell(tests[0]["p_holm"])
                rival = study.names.pair(method, tests[0]["other_classifier"])
                if tests[0]["other_classifier"] != classifier:
                    rival += f" (ours{_with(study, classifier)})"
                rows.append([rival, lead, _tally(tests), last])
                tally = [sum(test[key] for test in tests) for key in _TALLY]
                plain.append([method, classifier, gap, *tally, *ahead])
    ours, points = study.names[study.ours], ", in percentage points" * study.names.percent
    note = (
        f"Lead: the mean difference in {study.names.metric}{points}. Splits: those that {ours} "
        "wins, ties and loses, which overlap and so are no test. "
    )
    note += (
        f"Conditions: those in which it is significantly ahead, neither, and behind (p < {_ALPHA})."
        if study.varied
        else "p: the paired test, with Holm's correction."
    )
    header = ["Against", "Lead", "Splits", "Conditions" if study.varied else "p"]
    keys = ["method", "classifier", "difference", *_TALLY, "ahead", "neither", "behind"]
    setup = protocol.caption(study)
    title = f"{ours} against each other method"
    return Table("ours", title, header, rows, note, setup=setup, data=Table("", "", keys, plain))


def times(study: Study) -> Table:
    """Seconds a split, for each step and method, on each data set or along the main axis."""
    axis = study.axes.get(DATASET) or study.main_axis
    parts = study.parts(axis.name) if axis else [study]
    steps = dict.fromkeys(step for case in study.cases for _, step in case.result.seconds)
    rows = []
    for step in sorted(steps, key=bool):
        for method in study.methods:
            cells: list[Cell | None] = []
            for part in parts:
                timed = [c.result for c in part.cases if (method, step) in c.result.seconds]
                each = [r.seconds[method, step] / len(r.splits) for r in timed]
                cells.append(Cell(float(np.mean(each)), ".3f") if each else None)
            if any(cells):
                rows.append([study.names[step] if step else "Fit", study.names[method], *cells])
    header = ["Step", "Method", *(axis.labels.values() if axis else ["Seconds"])]
    averaged = " Averaged over the conditions." * (len(study.cases) > len(parts))
    note = (
        "A time covers the method's whole grid, with any search inside the training images, so "
        f"it is not that of one model. Fit includes projecting.{averaged} It is wall time, which "
        "other work on the machine inflates."
    )
    setup = f"{protocol.setup(study)} {protocol.grids(study)}".strip()
    return Table("time", "Seconds per split", header, rows, note, left=2, setup=setup)


def tuned(study: Study) -> Table:
    """The setting that most splits picked, for each tuned method."""
    rows = [
        [study.label(case.place), study.names.pair(*key), names.tuned_text(row)]
        for case in study.cases
        for key, row in case.rows.items()
        if row["tuned"]
    ]
    skip = int(not study.varied)
    title = "The commonest of the settings picked inside the training images"
    header, rows = ["Condition", "Method", "Setting"][skip:], [row[skip:] for row in rows]
    setup = protocol.setup(study)
    return Table("tuned", title, header, rows, left=len(header), folded=True, setup=setup)


def everything(study: Study) -> Table:
    """Every cell of the study. Its CSV has all the figures."""
    pairs = [(case, classifier) for case in study.cases for classifier in study.classifiers]
    rows = [
        [
            *(study.label(case.place), study.names.pair(*key), row["n_components"]),
            row["picked_on"],
            *(study.names.scale * row[name] for name in ("score", "std", "low", "high")),
            *([p_cell(t["p_holm"]) if (t := case.test(*key)) else None] if study.ours else []),
        ]
        for case in study.cases
        for key, row in case.rows.items()
    ]
    header = ["Condition", "Method", names.count_name(study.first.n_components), "Picked on"]
    header += ["Mean", "Std", "Low", "High", *["p"] * bool(study.ours)]
    note = "Low, high: the 95% interval."
    note += f" p: against {study.names[study.ours]}, with Holm's correction." * bool(study.ours)
    title, data = f"{study.names.heading} in every condition", _records(study, pairs)
    setup = protocol.caption(study)
    return Table("results", title, header, rows, note, 2, study.names.format, True, setup, data)


def _leaders(study: Study, classifier: str) -> str:
    """A sentence on the methods that win most conditions alone, and on the ties for the best."""
    wins: Counter[str] = Counter()
    ties: Counter[str] = Counter()
    for case in study.cases:
        rows = {method: case.row(method, classifier) for method in study.methods}
        means = {method: round(row["score"], 12) for method, row in rows.items() if row}
        best = [method for method, mean in means.items() if mean == max(means.values())]
        (wins if len(best) == 1 else ties).update(best)
    records = {method: (wins[method], ties[method]) for method in study.methods}
    n_won, n_tied = max(records.values())
    leaders = [study.names[m] for m, record in records.items() if record == (n_won, n_tied)]
    best_score, n = f"the best {study.names.metric}", len(study.cases)
    has, tie = ("has", "ties") if len(leaders) == 1 else ("each have", "tie")
    conditions = f" in {n_won or n_tied} of {n} conditions" if n > 1 else ""
    if not n_won:
        return f"{listed(leaders)} {tie} for {best_score}{conditions}."
    also = f", and {tie} for it in {n_tied} more" if n_tied else ""
    return f"{listed(leaders)} {has} {best_score}{conditions}{also}."


def answer(study: Study) -> list[str]:
    """What leads, whether that is more than noise, and what to beware of."""
    lines, n = [], len(study.cases)
    for classifier in study.classifiers:
        line = _leaders(study, classifier)
        line = f"With {study.names[classifier]}, {line}" if classifier != "own" else line
        if result := ranking(study, classifier):
            p = result.friedman.p_value
            differ = "differ" if p < _ALPHA else "do not differ significantly"
            line += f" Across data sets, the methods' ranks {differ} (Friedman, {p_text(p)})."
        lines += [line] * (len(study.methods) > 1)
    if signs := Counter(_significant(test) for case in study.cases for test in case.tests):
        lines.append(
            f"Of {counted(signs.total(), 'paired test')}, {study.names[study.ours]} is "
            f"significantly ahead in {signs[1]} and behind in {signs[-1]}."
            + " Each condition's tests are corrected by themselves."
            * (n > 1)
        )
    return [*lines, *filter(None, [protocol.picking(study), protocol.edges(study)])]
