"""The tables behind a summary: scores at every dimension, tests, times, settings and mistakes."""

import numpy as np

from subspace2d.evaluation.axes import DATASET
from subspace2d.evaluation.pivot import pivot
from subspace2d.evaluation.protocol import CLAIMS, NEW_IMAGES, OVER_SPLITS
from subspace2d.evaluation.results import Results
from subspace2d.evaluation.rows import NO_CLASSIFIER, Key
from subspace2d.report import text
from subspace2d.report.tables import Cell, Table, dimension_cell, marked, p_cell
from subspace2d.report.wording import dimension_symbol, joined, listed, slugs, tuned_text


def by_dimension(results: Results, classifier: str) -> Table:
    """The mean score of one result with one classifier, by dimension and method."""
    names, result = results.names, results.first
    rows = [row for row in results.rows if row.classifier == classifier]
    scores = pivot(
        ((row.requested, row.method, names.scale * row.score) for row in rows),
        order=[None, *result.n_components],  # The first row is for methods without a dimension.
    )
    body = [
        [dimension_cell(dimension), *marked(values, names.format, result.higher_is_better)]
        for dimension, values in zip(scores.index, scores.values, strict=True)
    ]
    if len(body) > 1 and not np.isnan(scores.values).any():
        means = marked(scores.values.mean(axis=0), names.format, result.higher_is_better)
        body.append([Cell("mean"), *means])
    limits = {row.method: row.n_components for row in rows if row.n_components != row.requested}
    notes = [result.describe_score()]
    if np.isnan(scores.values).any():
        notes.append("A dash is a dimension that is not in that method's grid.")
    notes += [
        f"{names[m]} stops at {k}, which larger dimensions repeat." for m, k in limits.items()
    ]
    tuned = [names[m] for m, c in result.tuning if c == classifier]
    if tuned:
        notes.append(f"Tuned inside the training data at each dimension: {listed(tuned)}.")
    name = result.score_name
    if classifier != NO_CLASSIFIER:
        name += f"-{slugs(results.all_classifiers)[classifier]}"
    symbol = dimension_symbol([dimension for dimension in scores.index if dimension])
    header = [symbol, *(names[method] for method in scores.columns)]
    title = names.heading + names.with_classifier(classifier)
    return Table(name, title, header, body, joined(*notes), setup=text.setup(results))


def errors_within(results: Results) -> Table:
    """Each method's least error within a budget of numbers per image."""
    sizes = [(row.method, int(row.n_features or 1), row.score) for row in results.rows]
    largest = {method: max(n for m, n, _ in sizes if m == method) for method in results.methods}
    first = (min(size for _, size, _ in sizes) - 1).bit_length()
    last = (max(largest.values()) - 1).bit_length()
    body: list[list[object]] = []
    for budget in (2**power for power in range(first, last + 1)):
        within = [(m, error) for m, size, error in sizes if size <= budget < 2 * largest[m]]
        least = [min((e for m, e in within if m == method), default=np.nan) for method in largest]
        if within:
            body.append([budget, *marked(least, results.names.format, higher_is_better=False)])
    return Table(
        "error-stored",
        "Least error within so many numbers per image",
        ["at most", *(results.names[method] for method in largest)],
        body,
        "Among the dimensions that were run. A dash is a size outside their range.",
        setup=text.setup(results),
    )


def records(results: Results) -> Table:
    """The rows of one result in long form, for plotting elsewhere."""
    result = results.first
    rows: list[dict[str, object]] = [dict(record) for record in result.records()]
    for row in rows:
        is_swept = result.protocol.methods[str(row["method"])].is_swept
        row["n_components"] = dimension_cell(row["n_components"] if is_swept else None)
        if result.scoring == "accuracy":
            del row["score"]
    header = list(rows[0])
    return Table(
        "results",
        "Every dimension",
        header,
        [list(row.values()) for row in rows],
        f"std is over {text.repeats(results) if results.comparisons else 'the images'}.",
        left=header.index("n_components"),
        folded=True,
        setup=text.setup(results),
    )


def paired_tests(results: Results) -> Table:
    """Every pair of one comparison, or ours against each, before and after Holm's correction."""
    names, condition = results.names, results.conditions[0]
    tests = condition.tests if results.ours else condition.tests_of_all_pairs
    body = [
        [
            names.pair(test["method"], test["classifier"]),
            names.pair(test["other_method"], test["other_classifier"]),
            names.scale * test["difference"],
            p_cell(test["p_value"]),
            p_cell(test["p_holm"]),
            *(test["wins"], test["ties"], test["losses"]),
            *(p_cell(p) for p in (test["p_splits"], test["p_splits_holm"]) if p is not None),
        ]
        for test in tests
    ]
    header = ["ours", "against"] if results.ours else ["ahead", "behind"]
    header += ["difference", "p", "p (Holm)", "wins", "ties", "losses"]
    claims = f"p is for a difference {CLAIMS[NEW_IMAGES]}."
    if any(test["p_splits"] is not None for test in tests):
        header += ["p splits", "p splits (Holm)"]
        claims += f" p splits is for one {CLAIMS[OVER_SPLITS]}."
    note = joined("Differences are in percentage points." if names.percent else "", claims)
    return Table(
        "paired-tests",
        "Paired tests",
        header,
        body,
        note,
        left=2,
        format=names.format,
        folded=True,
        setup=text.caption(results),
    )


def mistakes(results: Results) -> Table:
    """The ten commonest confusions of a comparison's winner."""
    result = results.comparisons[0]
    matrix = result.confusion(*next(iter(results.conditions[0].summary)))
    wrong = np.argwhere((matrix > 0) & ~np.eye(len(matrix), dtype=bool))
    worst = wrong[np.argsort(-matrix[tuple(wrong.T)], kind="stable")[:10]]
    classes = [str(label) for label in result.classes]
    body = [
        [classes[i], classes[j], matrix[i, j], matrix[i, j] / matrix[i].sum()] for i, j in worst
    ]
    header, title = ["class", "taken for", "times", "share"], "The winner's commonest mistakes"
    return Table("mistakes", title, header, body, left=2, setup=text.caption(results))


def times(results: Results) -> Table:
    """Seconds a split, for each step and method, on each data set or along the main axis."""
    names, axis = results.names, results.axes.get(DATASET) or results.main_axis
    entries: list[tuple[Key, str, float]] = []
    for condition in results.conditions:
        column = axis.labels[condition.place[axis.name]] if axis else "Seconds"
        entries += [(key, column, time) for key, time in condition.result.times().items()]
    steps = sorted(dict.fromkeys(step for (_, step), _, _ in entries), key=bool)  # Fitting first.
    seconds = pivot(entries, order=[(method, step) for step in steps for method in results.methods])
    body = [
        [names[step] if step else "Fit", names[method], *values]
        for (method, step), values in zip(seconds.index, seconds.values, strict=True)
    ]
    note = joined(
        "A time covers the method's whole grid, with any search inside the training images, so "
        "it is not that of one model. Fit includes projecting.",
        "Averaged over the conditions." if len(results.conditions) > len(seconds.columns) else "",
        "It is wall time, which other work on the machine inflates.",
    )
    header = ["Step", "Method", *seconds.columns]
    setup = joined(text.setup(results), text.grids(results))
    return Table("time", "Seconds per split", header, body, note, left=2, format=".3f", setup=setup)


def one_fit(results: Results) -> Table:
    """The time and the iterations of one fit of each method, with a row for each condition."""
    conditions = [each for each in results.conditions if each.result.fits]
    methods = [m for m in results.methods if any(m in each.result.fits for each in conditions)]
    body, numbers = [], []
    for condition in conditions:
        fits, cells = condition.result.fits, {}
        for method, fit in fits.items():
            steps = f" / {fit.n_iter}" if fit.n_iter else ""
            at = f" ({fit.n_components})" if fit.n_components else ""
            digits = 1 if fit.seconds < 0.1 else 0
            cells[method] = f"{1000 * fit.seconds:,.{digits}f}{steps}{at}"
            place = condition.place.values()
            numbers.append([*place, method, fit.n_components, fit.seconds, fit.n_iter])
        body.append([results.label(condition.place) or "Time", *map(cells.get, methods)])
    note = (
        "Milliseconds / iterations (dimension) of one fit on the first split, at the dimension and "
        f"the setting that are reported for {results.first.task}. A closed form has no iterations, "
        "and a greedy method's are the most that one vector took. It is wall time on one thread, "
        "which other work on the machine inflates."
    )
    keys = [*results.axes, "method", "n_components", "seconds", "n_iter"]
    return Table(
        "one-fit",
        "Time and iterations of one fit",
        ["Condition", *(results.names[method] for method in methods)],
        body,
        note,
        setup=text.setup(results),
        data=Table("", "", keys, numbers),
    )


def tuned(results: Results) -> Table:
    """The setting that most splits picked, for each tuned method."""
    header = ["Condition", "Method", "Setting"]
    body = [
        [results.label(condition.place), results.names.pair(*key), tuned_text(row)]
        for condition in results.conditions
        for key, row in condition.summary.items()
        if row.tuned
    ]
    if not results.varied:
        header, body = header[1:], [row[1:] for row in body]
    title = "The commonest of the settings picked inside the training images"
    setup = text.setup(results)
    return Table("tuned", title, header, body, left=len(header), folded=True, setup=setup)
