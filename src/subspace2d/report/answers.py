"""The sentences that lead a report: what won, whether by more than noise, and what to beware of."""

from collections import Counter

import numpy as np

from subspace2d.evaluation.names import capitalised
from subspace2d.evaluation.pivot import pivot
from subspace2d.evaluation.protocol import CLAIMS
from subspace2d.evaluation.ranks import rank_across_datasets
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.results import Results, claimed_p, significant_sign
from subspace2d.evaluation.statistics import ALPHA, rounded
from subspace2d.report import text
from subspace2d.report.wording import counted, dimension_symbol, joined, listed, p_text, tuned_text


def answer(*by_metric: Results) -> list[str]:
    """The answer of any results, a paragraph to an item.

    Of several tasks or metrics, each has one paragraph, and `text.pickings` says the rest.
    """
    if len(by_metric) > 1:
        return [joined(f"{text.task_title(each)}:", *_verdict(each)) for each in by_metric]
    (results,) = by_metric
    picking = "" if _is_averaged(results) else text.picking(results)
    return [line for line in [*_verdict(results), picking, text.skipped(results)] if line]


def _is_averaged(results: Results) -> bool:
    """True for a lone reconstruction with no ours, whose answer is over all the dimensions."""
    return isinstance(results.first, Reconstruction) and not (results.ours or results.axes)


def _verdict(results: Results) -> list[str]:
    """What won, and whether by more than noise."""
    if results.varied:
        return [*_leaders(results), *_ours(results)]
    if isinstance(results.first, Reconstruction) and _is_averaged(results):
        return _least_error(results, results.first)
    return [_winner(results), *_its_lead(results)]


def edges(*by_metric: Results) -> list[str]:
    """A warning of the methods whose grid may have been too short, if there are any."""
    results = by_metric[0]
    comparisons = [comparison for each in by_metric for comparison in each.comparisons]
    methods = [method for each in comparisons for method, _, _ in each.at_edge]
    if not methods:
        return []
    whose = listed(dict.fromkeys(results.names[method] for method in methods))
    where = " in at least one condition" if len(results.conditions) > 1 else ""
    return [
        f"The best dimension of {whose} lies at the edge of its grid{where}, so a wider grid may "
        "do better."
    ]


def _winner(results: Results) -> str:
    names = results.names
    best, *others = results.conditions[0].summary.values()
    choices = []
    if best.n_components is not None:
        choices.append(f"{dimension_symbol(results.first.n_components)} = {best.n_components}")
    if best.tuned:
        choices.append(tuned_text(best))
    winner = names.pair(best.method, best.classifier)
    if choices:
        often = ", most often" if best.picked_on == "training" else ""
        winner += f"{often} at {' and '.join(choices)}"
    line = (
        f"{'Best' if others else 'Result'}: {winner}. {capitalised(names.metric)} "
        f"{names.score(best.score)} (95% interval {names.score(best.low)} to "
        f"{names.score(best.high)})"
    )
    on_test = names.score(best.figures.get("best_on_test", best.score))
    if best.picked_on == "held-out" and on_test != names.score(best.score):
        line += f", with held-out picks; the peak of its curve, {on_test}, is optimistic"
    return f"{line}."


def _its_lead(results: Results) -> list[str]:
    names, condition, claim = results.names, results.conditions[0], results.claim
    best, *others = condition.summary.values()
    if not others:
        return []
    close = [test for test in condition.tests_of_best if significant_sign(test, claim) != 1]
    tied = [row for row in others if names.alike(row.score, best.score)]
    # A variant that is ranked first by its inner scores may have a lower test score than others.
    test = min(close or condition.tests_of_best, key=lambda test: min(test["difference"], 0))
    gap = names.score(abs(test["difference"])).replace("%", " points")
    rival = names.pair(test["other_method"], test["other_classifier"])
    verdict = "more than" if significant_sign(test, claim) else "within"
    noise = f"{verdict} noise ({p_text(claimed_p(test, claim))})"
    if test["difference"] < 0:
        line = (
            f"It did best inside the training data, but on the test images it trails {rival} by "
            f"{gap}, which is {noise}."
        )
    elif tied:
        more = f" and {len(tied) - 1} more" if len(tied) > 1 else ""
        line = f"It ties with {names.pair(tied[0].method, tied[0].classifier)}{more}."
    else:
        line = f"Its lead of {gap} over {rival} is {noise}."
    if len(others) > 1:
        some = f"{len(others) - len(close) or 'none'} of the" if close else "all"
        line += (
            f" {capitalised(CLAIMS[claim])}, it is clearly ahead of {some} {len(others)} others."
        )
    elif not tied:
        line = f"{line.removesuffix('.')} {CLAIMS[claim]}."
    return [line]


def _leaders(results: Results) -> list[str]:
    names, lines = results.names, []
    for classifier in results.classifiers if len(results.methods) > 1 else []:
        line = _most_wins(results, classifier)
        if names.with_classifier(classifier):
            line = f"With {names[classifier]}, {line}"
        if ranking := rank_across_datasets(results, classifier):
            p = ranking.friedman.p_value
            differ = "differ" if p < ALPHA else "do not differ significantly"
            line += f" Across data sets, the methods' ranks {differ} (Friedman, {p_text(p)})."
        lines.append(line)
    return lines


def _ours(results: Results) -> list[str]:
    """A sentence on how ours does in all its tests, if it has any."""
    tests = (test for each in results.conditions for test in each.tests)
    signs = Counter(significant_sign(test, results.claim) for test in tests)
    if not (results.ours and signs):
        return []
    return [
        f"Of {counted(signs.total(), 'paired test')}, {results.names[results.ours]} is "
        f"significantly ahead in {signs[1]} and behind in {signs[-1]}, {CLAIMS[results.claim]}. "
        "Each condition's tests are corrected by themselves."
    ]


def _most_wins(results: Results, classifier: str) -> str:
    """A sentence on the methods that win most conditions alone, and on the ties for the best."""
    rows = results.summary(classifier)
    scores = pivot((tuple(row.place.values()), row.method, row.score) for row in rows)
    sizes = np.nanmax(abs(scores.values), axis=1, keepdims=True)
    signed = rounded(results.first.sign * scores.values, sizes)
    is_best = signed == np.nanmax(signed, axis=1, keepdims=True)
    is_alone = is_best.sum(axis=1) == 1
    records = list(zip(is_best[is_alone].sum(axis=0), is_best[~is_alone].sum(axis=0), strict=True))
    n_won, n_tied = max(records)
    leaders = [
        results.names[method]
        for method, record in zip(scores.columns, records, strict=True)
        if record == (n_won, n_tied)
    ]
    extreme = "best" if results.first.higher_is_better else "least"
    has, tie = ("has", "ties") if len(leaders) == 1 else ("each have", "tie")
    best = f"the {extreme} {results.names.metric} in {n_won or n_tied} of {len(results.conditions)}"
    if not n_won:
        return f"{listed(leaders)} {tie} for {best} conditions."
    also = f", and {tie} for it in {n_tied} more" if n_tied else ""
    return f"{listed(leaders)} {has} {best} conditions{also}."


def _least_error(results: Results, result: Reconstruction) -> list[str]:
    """Which method has the least error at the dimensions that all share, and what that costs."""
    names, symbol = results.names, dimension_symbol(result.n_components)
    shared = ~np.isnan(np.sum([*result.errors.values()], axis=0))
    if not shared.any():
        return [f"The methods share no {symbol}, so compare them by the numbers that they store."]
    means = {names[method]: errors[shared].mean() for method, errors in result.errors.items()}
    best, *others = sorted(means, key=means.__getitem__)
    error = names.score(means[best])
    if not others:
        return [f"{best} has a mean error of {error}, averaged over {symbol}."]
    gain = 1 - means[best] / means[others[0]] if means[others[0]] > 1e-8 else 0.0
    margin = f"{gain:.1%} below" if gain >= 5e-4 else "level with"
    lines = [f"Least error at equal {symbol}: {best}, {error} on average, {margin} {others[0]}."]
    lines.append(text.other_dimensions(results))
    column = result.n_components.index(result.rebuilt_components)
    if not shared[column]:
        column = int(shared.argmax())
    sizes = {names[method]: int(stored[column]) for method, stored in result.n_features.items()}
    if len(set(sizes.values())) > 1:
        stored = ", ".join(f"{method} {size:,}" for method, size in sizes.items())
        at = f"{symbol} = {result.n_components[column]}"
        lines.append(
            f"Equal {symbol} is not equal size. Numbers stored per image at {at}: {stored}."
        )
    return lines
