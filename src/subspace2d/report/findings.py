"""What one result says, in sentences and tables, for the terminal and the page alike.

A comparison's tables hold the names that the user typed and fractions, unless they are given the
published `Names`.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subspace2d.evaluation import statistics
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.results import Comparison, describe_tests
from subspace2d.report import names as wording
from subspace2d.report.names import Names, count_name, listed
from subspace2d.report.tables import Cell, Table

Best = Callable[[Sequence[float]], float]


def slugs(result: Comparison) -> dict[str, str]:
    """For each classifier, a distinct word that is safe in the name of a file."""
    return wording.slugs(classifier for _, classifier in result.scores)


def marked(values: ArrayLike, best: Best = max, format: str | None = None) -> list[Cell]:
    """The values, with those that print as the best in bold."""
    numbers, form = np.asarray(values, dtype=float).tolist(), format or ".4f"
    rivals = [number for number in numbers if not np.isnan(number)]
    top = f"{best(rivals):{form}}" if len(rivals) > 1 else None
    return [Cell(number, format, f"{number:{form}}" == top) for number in numbers]


def _count(count: object) -> Cell:
    return Cell(count, "g" if isinstance(count, float) else None)


def p_cell(value: float) -> Cell:
    """A p-value in a table."""
    return Cell(value, ".3f" if value >= 0.001 else ".0e")


def p_text(value: float) -> str:
    """A p-value in a sentence."""
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _name(names: Names, row: Mapping[str, Any], prefix: str = "") -> str:
    return names.pair(row[prefix + "method"], row[prefix + "classifier"])


def _ties(row: Mapping[str, Any], best: Mapping[str, Any]) -> bool:
    return f"{row['score']:.4f}" == f"{best['score']:.4f}"


def _or_plain(result: Comparison | Reconstruction, names: Names | None) -> Names:
    return names or Names(result.settings, plain=True)


def _against_best(result: Comparison, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The first row's test against each other row, corrected for all pairs."""
    return result.paired_tests(ours=False)[: len(rows) - 1]


def _picked(rows: Sequence[Mapping[str, Any]], source: str, names: Names) -> list[str]:
    return list(dict.fromkeys(names[row["method"]] for row in rows if row["picked_on"] == source))


def answer(result: Comparison, names: Names | None = None) -> list[str]:
    """What won, whether its lead is more than noise, and what to beware of."""
    names, rows = _or_plain(result, names), result.summary()
    best, tests = rows[0], _against_best(result, rows)
    figure = names.figure
    at = f" at {count_name(result.n_components)} = {best['n_components']}"
    at = "" if best["n_components"] is None else at
    at += f"{' and' if at else ' at'} {wording.tuned_text(best)}" if best["tuned"] else ""
    at = f", most often{at}" if at and best["picked_on"] == "training" else at
    lines = [
        f"{'Best' if tests else 'Result'}: {_name(names, best)}{at}. "
        f"{wording.capitalised(names.metric)} {figure(best['score'])} "
        f"(95% interval {figure(best['low'])} to {figure(best['high'])})."
    ]
    if tests:
        close = [test for test in tests if test["p_holm"] >= 1 - statistics.LEVEL]
        rival = (close or tests)[0]
        gap = figure(rival["difference"]).replace("%", " points")
        lead = f"Its lead of {gap} over {_name(names, rival, 'other_')} is"
        if tied := [row for row in rows[1:] if _ties(row, best)]:
            more = f" and {len(tied) - 1} more" * (len(tied) > 1)
            lines.append(f"It ties with {_name(names, tied[0])}{more}.")
        else:
            verdict = "within" if close else "more than"
            lines.append(f"{lead} {verdict} noise ({p_text(rival['p_holm'])}).")
        if len(tests) > 1:
            beaten = len(tests) - len(close)
            some = f"{beaten or 'none'} of the" if close else "all"
            lines[-1] += f" It is clearly ahead of {some} {len(tests)} others."
    on_test, on_training = (_picked(rows, source, names) for source in ("test", "training"))
    if on_test:
        whose = f"the count of {listed(on_test)}" if on_training else "each count"
        lines.append(
            f"Optimistic: {whose} was picked on the test scores. --select picks it inside the "
            "training data."
        )
    if on_training:
        whose = f" for {listed(on_training)}" if on_test else ""
        what = "count and settings" if result.tuning else "count"
        lines.append(f"Each split picked its {what}{whose} inside its own training data.")
        if len(rows) > 1:
            lines[-1] += " The best row is still named by its test scores."
    return lines


def ranking(result: Comparison, names: Names | None = None) -> Table:
    """Each method and classifier, the best first."""
    names, rows = _or_plain(result, names), result.summary()
    tests = [None, *(p_cell(test["p_holm"]) for test in _against_best(result, rows))]
    sources = {row["picked_on"] for row in rows} - {None}
    title = names.heading
    if sources == {"test"}:
        title += " at the count that is best on the test scores (optimistic)"
    elif sources == {"training"}:
        what = "count and settings" if result.tuning else "count"
        title += f" with each row's {what} picked inside the training data"
    elif sources:
        title += " with counts picked as each row says (on test images is optimistic)"
    header = ["method", "classifier", count_name(result.n_components), "stored"]
    header += ["accuracy" if result.scoring == "accuracy" else "score", "low", "high", "p"]
    cells = [
        [
            *(names[row["method"]], names[row["classifier"]]),
            *(_count(row["n_components"]), row["n_features"]),
            Cell(names.scale * row["score"], bold=_ties(row, rows[0])),
            *(names.scale * row["low"], names.scale * row["high"], p),
            *([row["picked_on"]] if len(sources) > 1 else []),
        ]
        for row, p in zip(rows, tests, strict=True)
    ]
    header += ["picked on"] * (len(sources) > 1)
    inner = any(row.get("ranked_on") == "training" for row in rows)
    variants = ", but variants of one method by their scores inside the training data" * inner
    note = (
        f"Rows are ordered by their test scores{variants}. Stored: numbers per image. Low, high: "
        "the 95% interval. p: against the first row, by Holm's correction for all pairs. "
        f"{describe_tests(result)}"
    )
    return Table("ranking", title, header, cells, note, left=2, format=names.format)


def paired_tests(result: Comparison, names: Names | None = None) -> Table:
    """Every pair, or ours against each, with its p before and after Holm's correction."""
    names = _or_plain(result, names)
    rows = [
        [
            *(_name(names, test), _name(names, test, "other_"), names.scale * test["difference"]),
            *(p_cell(test["p_value"]), p_cell(test["p_holm"])),
            *(test[key] for key in ("wins", "ties", "losses")),
        ]
        for test in result.paired_tests()
    ]
    header = ["ours", "against"] if result.settings.get("ours") else ["ahead", "behind"]
    header += ["difference", "p", "p (Holm)", "wins", "ties", "losses"]
    note = "Differences are in percentage points. " * names.percent + describe_tests(result)
    return Table("paired-tests", "Paired tests", header, rows, note, 2, names.format, folded=True)


def mistakes(counts: NDArray[np.intp], classes: NDArray[Any]) -> Table:
    """The ten commonest confusions."""
    wrong = np.argwhere((counts > 0) & ~np.eye(len(counts), dtype=bool))
    worst = wrong[np.argsort(-counts[tuple(wrong.T)], kind="stable")[:10]]
    rows = [
        [str(classes[i]), str(classes[j]), counts[i, j], counts[i, j] / counts[i].sum()]
        for i, j in worst
    ]
    header = ["class", "taken for", "times", "share"]
    return Table("mistakes", "The winner's commonest mistakes", header, rows, left=2)


def _by_count(
    counts: Sequence[Any], columns: Mapping[str, NDArray[Any]], best: Best, format: str
) -> tuple[list[str], list[list[Any]]]:
    values = np.transpose(list(columns.values()))
    kept = ~np.isnan(values).all(axis=1)
    counts, values = list(compress(counts, kept)), values[kept]
    rows: list[list[Any]] = [
        [_count(count), *marked(row, best, format)]
        for count, row in zip(counts, values, strict=True)
    ]
    if len(rows) > 1 and not np.isnan(values).any():
        rows.append(["mean", *marked(values.mean(axis=0), best, format)])
    return [count_name([count for count in counts if count] or [1]), *columns], rows


def accuracies(result: Comparison, names: Names | None = None) -> list[Table]:
    """For each classifier, the mean score on the test images by count and method."""
    names, tables, unswept = _or_plain(result, names), [], result.settings["unswept"]
    for classifier, slug in slugs(result).items():
        methods = [method for method, own in result.scores if own == classifier]
        notes = [f"The mean of {len(result.splits)} splits."] * (len(result.splits) > 1)
        means = {}
        for method in methods:  # The first row is for the methods that take no count.
            own = names.scale * result.scores[method, classifier].mean(axis=0)
            pairs = zip(result.n_components, result.counts[method], strict=True)
            if method in unswept:
                means[names[method]] = np.r_[np.nanmax(own), np.full(len(own), np.nan)]
                continue
            means[names[method]] = np.r_[np.nan, own]
            if held := [used for asked, used in pairs if used and asked != used]:
                notes.append(f"{names[method]} stops at {max(held)}, which larger counts repeat.")
        if tuned := [names[m] for m in methods if (m, classifier) in result.tuning]:
            notes.append(f"Tuned inside the training data at each count: {listed(tuned)}.")
        title = names.heading + f" with {names[classifier]}" * (classifier != "own")
        content = _by_count([None, *result.n_components], means, max, names.format)
        tables.append(Table(f"accuracy-{slug}", title, *content, " ".join(notes)))
    return tables


def records(name: str, result: Comparison | Reconstruction) -> Table:
    """Everything in long form, for plotting elsewhere."""
    rows = result.records()
    if isinstance(result, Comparison):
        for row in rows:
            if row["method"] in result.settings["unswept"]:
                row["n_components"] = None
            if result.scoring == "accuracy":
                del row["score"]
    cells = [[_count(v) if k == "n_components" else v for k, v in row.items()] for row in rows]
    over = "splits" if isinstance(result, Comparison) else "images"
    note, left = f"std is over the {over}.", list(rows[0]).index("n_components")
    return Table(name, "Every count", list(rows[0]), cells, note, left=left, folded=True)


def error_format(result: Reconstruction) -> str:
    """Enough decimals for four figures of the largest error."""
    largest = max(np.nanmax(errors) for errors in result.errors.values())
    return f".{int(np.clip(3 - np.floor(np.log10(largest)), 1, 8)) if largest > 1e-8 else 3}f"


def errors(result: Reconstruction, names: Names | None = None) -> Table:
    """The mean error by count and method."""
    names = _or_plain(result, names)
    columns = {names[method]: own for method, own in result.errors.items()}
    content = _by_count(result.n_components, columns, min, error_format(result))
    images = "test images" if result.settings.get("n_splits") else "images that were fitted on"
    note = f"The Frobenius norm of the error, averaged over the {images}."
    return Table("error", "Mean reconstruction error", *content, note)


def errors_within(result: Reconstruction, names: Names | None = None) -> Table:
    """Each method's least error within a budget of numbers per image."""
    names, form, rows = _or_plain(result, names), error_format(result), []
    measured = [
        (errors[~np.isnan(errors)], result.n_features[method][~np.isnan(errors)])
        for method, errors in result.errors.items()
    ]
    sizes = np.concatenate([stored for _, stored in measured])
    first, last = (int(size - 1).bit_length() for size in (sizes.min(), sizes.max()))
    for budget in (2**power for power in range(first, last + 1)):
        within = [own[(stored <= budget) & (budget < 2 * stored.max())] for own, stored in measured]
        if any(map(len, within)):
            rows.append([budget, *marked([min(own, default=np.nan) for own in within], min, form)])
    title = "Least error within so many numbers per image"
    note = "Among the counts that were run. A dash is a size outside their range."
    return Table(
        "error-stored", title, ["at most", *map(names.__getitem__, result.errors)], rows, note
    )


def error_answer(result: Reconstruction, names: Names | None = None) -> list[str]:
    """Which method has the least error at the counts that all share, and what that costs."""
    names, shared = _or_plain(result, names), ~np.isnan(np.sum([*result.errors.values()], axis=0))
    name, form = count_name(result.n_components), error_format(result)
    if not shared.any():
        return [f"The methods share no {name}, so compare them by the numbers that they store."]
    means = {names[method]: errors[shared].mean() for method, errors in result.errors.items()}
    best, *others = sorted(means, key=means.__getitem__)
    if not others:
        return [f"{best} has a mean error of {means[best]:{form}}, averaged over {name}."]
    gain = 1 - means[best] / means[others[0]] if means[others[0]] > 1e-8 else 0.0
    margin = f"{gain:.1%} below" if gain >= 5e-4 else "level with"
    error = f"{means[best]:{form}} on average"
    lines = [f"Least error at equal {name}: {best}, {error}, {margin} {others[0]}."]
    column = result.n_components.index(result.rebuilt_components)
    column = column if shared[column] else int(shared.argmax())
    sizes = {names[method]: int(stored[column]) for method, stored in result.n_features.items()}
    if len(set(sizes.values())) > 1:
        stored = ", ".join(f"{method} {size:,}" for method, size in sizes.items())
        at = f"{name} = {result.n_components[column]}"
        lines.append(f"Equal {name} is not equal size. Numbers stored per image at {at}: {stored}.")
    return lines
