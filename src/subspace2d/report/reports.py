"""`write_report`: what goes on the page of a result, and in which order."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from subspace2d.core.arrays import size_text
from subspace2d.evaluation.axes import DATASET
from subspace2d.evaluation.base_result import Result
from subspace2d.evaluation.provenance import without_folders
from subspace2d.evaluation.ranks import rank_across_datasets
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.result_files import results_json
from subspace2d.evaluation.results import Condition, Results, Study
from subspace2d.evaluation.rows import CLASSIFICATION
from subspace2d.recognition.metrics import Assessment
from subspace2d.report import answers, charts, detail_tables, method_charts, summary_tables, text
from subspace2d.report.bibliography import Bibliography
from subspace2d.report.figures import Chart
from subspace2d.report.folder import OutputFolder
from subspace2d.report.page import Item, Listing, Report, Section
from subspace2d.report.recognition import assessment_report
from subspace2d.report.tables import Table
from subspace2d.report.wording import dashed, listed, slugs, titled

_MOST_CONFUSED = 2000
_DATA_FACTS = {
    "data": "Data",
    "n_images": "Images",
    "image_shape": "Image size",
    "preprocessing": "Preprocessing",
    "data_sha256": "SHA-256 of the data",
}
_FACTS = {
    **_DATA_FACTS,
    "cv": "Splits",
    "repeats": "Repeats",
    "corrupt": "Corruption",
    "scoring": "Metric",
    "ours": "Ours",
    "seed": "Seed",
    "methods": "Methods",
    "classifiers": "Classifiers",
    "versions": "Versions",
}


def write_report(
    result: Result | Study | Assessment,
    folder: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    facts: Mapping[str, object] | None = None,
) -> Path:
    """Write what ``--out`` writes: the page, its tables, figures and texts, and ``results.json``.

    Parameters
    ----------
    result : Comparison, Reconstruction, Clustering, Assessment, or a study
        A study is a dict of results, as `compare_reordered`, `compare_reshaped` and
        experiments give. The keys of your own dict are places on the axes that it names, as in
        ``{"settings": {"axes": ["dataset", "size"]}, ("ORL", 32): comparison, ...}``.
    folder : path
        Made if need be.
    overwrite : bool, default=False
        Replace an earlier report in the folder. Without this, one is an error.
    facts : dict, optional
        More lines for the list of settings that ends the page, as ``{"Model": "door.s2d"}``.

    Returns
    -------
    Path
        That of ``report.html``.
    """
    out = OutputFolder(folder, overwrite)
    if isinstance(result, Assessment):
        report, saved = assessment_report(result), json.dumps(result.to_dict()).encode()
    else:
        report, saved = _report(Results.read_all(result)), results_json(result)
    given = {name: without_folders(str(value)) for name, value in (facts or {}).items()}
    report = replace(report, facts={**given, **report.facts})
    return out.write(report.files() | {"results.json": saved})


def _report(by_metric: Sequence[Results]) -> Report:
    results = by_metric[0]
    tasks = [each for each in by_metric if _is_first_metric(each)]
    sections = []
    for each in by_metric:
        parts = _sections(each, with_fits=len(by_metric) == 1)
        if len(by_metric) > 1:
            parts = [Section(text.task_title(each), [i for part in parts for i in part.items])]
        if each.first.task != CLASSIFICATION and (each.axes or len(by_metric) > 1):
            prefix = each.first.task if _is_first_metric(each) else each.first.score_name
            parts = [Section(t, [_prefixed(item, prefix) for item in items]) for t, items in parts]
        sections += parts
    if len(by_metric) > 1:
        sections.append(Section("Single fits", list(_fits(results))))
    if results.varied:
        hint = "subspace2d.plot draws the figures of any other condition or classifier."
        sections[-1] = Section(sections[-1].title, [*sections[-1].items, hint])
    texts: dict[str, str] = {}
    if results.first.protocol.n_splits:
        protocol, texts = _protocol(tasks)
        sections.append(protocol)
    if DATASET in results.axes:
        title = titled("Experiment", listed(results.axes[DATASET].values))
    else:
        kind = "Study" if results.varied else type(results.first).__name__
        title = titled(kind, text.dataset_name(results))
    lead = [*answers.answer(*by_metric), *answers.edges(*by_metric)]
    return Report(title, lead, _filled(sections), _all_facts(results), texts)


def _is_first_metric(results: Results) -> bool:
    """False for NMI, whose runs, settings and times are those of clustering accuracy."""
    return results.first.score_name != "nmi"


def _prefixed(item: Item, prefix: str) -> Item:
    """The item with a prefix to the name of its files, which keeps those of the tasks apart."""
    if isinstance(item, Table | Chart) and not item.name.startswith(prefix):
        return replace(item, name=dashed(prefix, item.name))
    return item


def _sections(results: Results, *, with_fits: bool) -> list[Section]:
    """Those of one metric."""
    fits = _fits(results) if with_fits else ()
    return [
        Section("Overall" if results.varied else "Ranking", list(_overall(results))),
        *_curves(results),
        Section("Details", [*fits, *_details(results)]),
    ]


def _fits(results: Results) -> Iterator[Item]:
    """What single fits show, whichever task they were made for."""
    yield detail_tables.one_fit(results)
    yield from method_charts.convergence(results)
    yield from method_charts.planes(results)


def _overall(results: Results) -> Iterator[Item]:
    """The tables that hold all the methods in all the data sets."""
    if not results.conditions[0].summary:
        return
    if len(results.varied) > 1:
        for classifier, stem in slugs(results.classifiers).items():
            yield summary_tables.combined(results, classifier, stem)
    if results.main_axis is None or results.main_axis.name == DATASET:
        yield from summary_tables.scores(results)
    if not results.varied:
        yield _with_plain_csv(summary_tables.ranking, results)
        yield charts.ranking(results)
    for classifier, stem in slugs(results.classifiers).items():
        if ranks := rank_across_datasets(results, classifier):
            yield summary_tables.across_datasets(results, ranks, stem)
            yield charts.mean_ranks(results, ranks, stem)
    if results.ours:
        yield summary_tables.against_ours(results, results.ours)


def _curves(results: Results) -> Iterator[Section]:
    """A section for each data set of a study, or for each classifier of one result."""
    if results.main_axis is None:
        for classifier in results.all_classifiers:
            make = partial(detail_tables.by_dimension, classifier=classifier)
            table = _with_plain_csv(make, results)
            curves = charts.by_dimension(results, classifier, table.name, table.title)
            items: list[Item] = [*curves, table]
            if isinstance(results.first, Reconstruction):
                items.append(_with_plain_csv(detail_tables.errors_within, results))
            yield Section(table.title, items)
        if isinstance(results.first, Reconstruction):
            yield Section("Pictures", list(charts.of_reconstruction(results.first)))
        return
    parts = {text.dataset_name(part) or "Results": part for part in results.parts(DATASET)}
    for name, stem in slugs(parts).items():
        is_split = results.main_axis.name != DATASET
        tables = summary_tables.scores(results, parts[name]) if is_split else []
        curves = charts.of_dataset(results, parts[name], stem if len(parts) > 1 else "")
        yield Section(name, [*tables, *curves])


def _details(results: Results) -> Iterator[Item]:
    if _is_first_metric(results):
        if results.first.task == CLASSIFICATION:
            yield from method_charts.sensitivity(results)
        yield from method_charts.sensitivity_on_test(results)
        if not results.varied:
            yield from _mistakes(results)
            yield charts.time(results)
        yield from (detail_tables.times(results), detail_tables.tuned(results))
    if results.varied:
        yield summary_tables.everything(results)
        return
    yield _with_plain_csv(detail_tables.paired_tests, results)
    if _is_first_metric(results):
        yield detail_tables.records(results)


def _mistakes(results: Results) -> Iterator[Item]:
    """Those of a classification's winner, unless the classes are too many to draw."""
    is_classification = results.first.task == CLASSIFICATION
    if is_classification and len(results.comparisons[0].classes) <= _MOST_CONFUSED:
        yield from (charts.confusion(results), detail_tables.mistakes(results))


def _with_plain_csv(make: Callable[[Results], Table], results: Results) -> Table:
    """A table whose CSV keeps the names that the user typed, and fractions."""
    return replace(make(results), data=make(results.plain()))


def _protocol(tasks: Sequence[Results]) -> tuple[Section, dict[str, str]]:
    """The section on the protocol, and the files for ``text/``."""
    results, sources = tasks[0], Bibliography()
    paragraph = text.paragraph(tasks, sources)
    comparisons = [
        {
            "place": dict(each.place),
            "task": each.result.task,
            **each.result.settings,
            "counts": each.result.counts,
        }
        for task in tasks
        for each in task.conditions
    ]
    settings = {"settings": results.settings, "comparisons": comparisons}
    texts = {
        "protocol.tex": text.as_latex(paragraph),
        "protocol.md": text.as_markdown(paragraph),
        "references.bib": sources.bibtex(),
        "settings.json": json.dumps(settings, indent=1, default=str) + "\n",
    }
    items: list[Item] = [text.as_text(paragraph)]
    items.append(Listing("References", "references.bib", texts["references.bib"]))
    if source := results.settings.get("source"):
        texts["study.toml"] = source
        items.append(Listing("The experiment's file", "study.toml", source))
    return Section("Protocol", items), texts


def _filled(sections: list[Section]) -> list[Section]:
    """Without tables that have no rows, and sections that are then empty."""
    kept = [
        Section(title, [item for item in items if not isinstance(item, Table) or item.rows])
        for title, items in sections
    ]
    return [section for section in kept if section.items]


def _fact_text(value: object) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_fact_text(item)}" for key, item in value.items() if item)
    return size_text(value) if isinstance(value, list) else str(value)


def list_settings(
    settings: Mapping[str, object], keys: Mapping[str, str] = _FACTS
) -> dict[str, str]:
    """Those settings that a page lists at its end, by their titles."""
    texts = {keys[key]: _fact_text(settings[key]) for key in keys if settings.get(key) is not None}
    return {title: text for title, text in texts.items() if text}


def _all_facts(results: Results) -> dict[str, str]:
    """What all conditions share, the axes, and each distinct stack of images."""
    each = [condition.result.settings for condition in results.conditions]
    shared = {key: v for key, v in each[0].items() if all(other.get(key) == v for other in each)}
    shared["methods"] = {name: v for other in each for name, v in other["methods"].items()}
    shared["classifiers"] = {name: v for other in each for name, v in other["classifiers"].items()}
    found = list_settings(shared)
    if grids := text.grids(results):
        found["Grids"] = grids
    found |= {axis.title: ", ".join(map(str, axis.values)) for axis in results.axes.values()}
    stacks: dict[str, Condition] = {}
    for condition in results.conditions:
        stacks.setdefault(condition.result.protocol.data.sha256, condition)
    if len(stacks) > 1:
        is_by_name = len(stacks) == len(results.parts(DATASET))
        for condition in stacks.values():
            name = condition.place[DATASET] if is_by_name else results.label(condition.place)
            found[f"Data: {name}"] = _fact_text(
                list_settings(condition.result.settings, _DATA_FACTS)
            )
    return found
