"""`print_results`: the answer and the main tables, as the commands print them."""

from dataclasses import replace

from subspace2d.evaluation.base_result import Result
from subspace2d.evaluation.ranks import rank_across_datasets
from subspace2d.evaluation.results import Results, Study
from subspace2d.evaluation.rows import NO_CLASSIFIER
from subspace2d.report import answers, detail_tables, summary_tables, text
from subspace2d.report.tables import Table
from subspace2d.report.templates import render
from subspace2d.report.terminal import show

_MOST_RANKED = 10
"""More rows than this would not fit a screen, and are printed as methods by classifiers."""


def print_results(result: Result | Study) -> None:
    """Print the answer and the main tables of a result, as its command does.

    Parameters
    ----------
    result : Comparison, Reconstruction, Clustering, or a study

    Examples
    --------
    >>> import subspace2d as s2d
    >>> result = s2d.compare_reconstruction(s2d.load_dataset(), methods="pca", n_components=8)
    >>> s2d.print_results(result)  # doctest: +ELLIPSIS
    pca has a mean error of 19.41, averaged over k.
    ...
    """
    by_metric = Results.read_all(result)
    show(
        _all_items(
            [each.plain() for each in by_metric] if isinstance(result, Result) else by_metric
        )
    )


def as_html(result: Result | Study) -> str | None:
    """The same for a notebook; or None, for a dict of results that share no table."""
    try:
        by_metric = Results.read_all(result)
    except ValueError:
        return None
    items = _all_items(by_metric)
    lines = [item for item in items if item and isinstance(item, str)]
    tables = [item for item in items if isinstance(item, Table)]
    return render("notebook.html", lines=[*lines, text.setup(*by_metric)], tables=tables)


def _all_items(by_metric: list[Results]) -> list[str | Table]:
    """The answer, and the main tables of each task and metric."""
    lines = answers.answer(*by_metric)
    if len(by_metric) > 1:
        lines += text.pickings(by_metric)
    if by_metric[0].axes:
        tables = [table for results in by_metric for table in _study_tables(results)]
        return [*tables, "", *lines, *answers.edges(*by_metric)]
    return [*lines, *(table for results in by_metric for table in _lone_tables(results))]


def _lone_tables(results: Results) -> list[Table]:
    """The main tables of a result that is not in a study."""
    if not results.comparisons:
        ranking = [summary_tables.ranking(results, brief=True)] if results.ours else []
        return [*ranking, detail_tables.by_dimension(results, NO_CLASSIFIER)]
    is_long = len(results.conditions[0].summary) > _MOST_RANKED
    if is_long and len(results.classifiers) > 1:
        tables = summary_tables.scores(results)
    else:
        tables = [summary_tables.ranking(results, brief=True)]
    methods = results.first.protocol.methods.values()
    if len(results.first.n_components) > 1 and not any(each.has_default_grid for each in methods):
        tables += [detail_tables.by_dimension(results, c) for c in results.all_classifiers]
    return tables


def _study_tables(results: Results) -> list[Table]:
    *most, last = summary_tables.scores(results)
    # The key to the cells stands once, under the last table.
    key = max((table.note for table in [*most, last]), key=len)
    tables = [*(replace(table, note="") for table in most), replace(last, note=key)]
    for classifier in results.classifiers:
        if ranks := rank_across_datasets(results, classifier):
            tables.append(summary_tables.across_datasets(results, ranks, ""))
    return tables
