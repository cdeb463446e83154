"""Which figures there are: by name for `plot`, and with their captions for a report."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import partial

from matplotlib.axes import Axes

from subspace2d.core.parameters import check_choice
from subspace2d.evaluation.axes import CORRUPT, DATASET, TASK
from subspace2d.evaluation.base_result import Result
from subspace2d.evaluation.comparison import Comparison
from subspace2d.evaluation.names import capitalised
from subspace2d.evaluation.ranks import Ranking, rank_across_datasets
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.results import Results, Study
from subspace2d.evaluation.rows import OWN_CLASSIFIER, Key, Place
from subspace2d.report import galleries, plots, rank_diagram, text
from subspace2d.report.curves import has_bands
from subspace2d.report.figures import Chart, chart, new_axes
from subspace2d.report.wording import dashed, dimension_symbol, joined, slugs, titled

_BAND_OVER = "Bands are one standard deviation over {}."
BAND = _BAND_OVER.format("the splits")
_FAIR = "At equal k the methods store very different amounts; this is the fair comparison."
_MOST_SETS = 6
"""Drawing is most of a report's time, so it is kept to so many pairs of data set and classifier."""


def plot(
    result: Result | Study,
    kind: str | None = None,
    *,
    ax: Axes | None = None,
    method: str | None = None,
    classifier: str | None = None,
    metric: str | None = None,
    where: Place | None = None,
) -> Axes:
    """Draw one figure of a result.

    Parameters
    ----------
    result : Comparison, Reconstruction, Clustering, or a study
        A study is a dict of results along named axes, as `compare_reordered`, `compare_reshaped`
        and experiments give.
    kind : str, optional
        The score against the dimension is "accuracy", "error" or "nmi", and is the default. With
        "-stored" after it, it is against the numbers stored per image. Any result has "ranking",
        "sensitivity", "sensitivity-test", "convergence" and "time". A `Comparison` adds
        "confusion"; a `Reconstruction` "variance", "examples" and "bases"; and the first task of
        an experiment "features". A study adds the name of an axis, such as "cv", "corrupt" or
        "height", for the score along it (by default the longest), and "critical-difference".
    ax : matplotlib Axes, optional
        Where to draw; by default on a new pyplot figure. Legends go below the axes, for which
        ``layout="constrained"`` leaves room.
    method, classifier : str, optional
        Whose figure, where it is not of all. By default, the winner's.
    metric : str, optional
        "accuracy", "error" or "nmi", where the result has several that the kind could show.
    where : dict, optional
        The part of a study to draw, as ``{"dataset": "ORL"}``. An axis that is neither named here
        nor drawn is held at its first value; "critical-difference" averages over it. The "task" is
        by default the first that has the kind.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import subspace2d as s2d
    >>> from matplotlib.figure import Figure
    >>> result = s2d.compare_reconstruction(s2d.load_dataset().images)
    >>> s2d.plot(result, "error-stored", ax=Figure().add_subplot()).get_xlabel()
    'Numbers stored per image'
    """
    if where and isinstance(result, Result):
        raise ValueError("where= picks a part of a study, and this is a single result.")
    kinds: dict[str, Callable[[Axes], Axes]] = {}
    for results in _chosen(Results.read_all(result), dict(where or {}), metric, method, classifier):
        kinds |= {
            k: draw for k, draw in _kinds(results, method, classifier).items() if k not in kinds
        }
    kind = next(iter(kinds)) if kind is None else kind
    check_choice("kind", kind, tuple(kinds))
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    return kinds[kind](ax)


def _keys(results: Results, method: str | None, classifier: str | None) -> list[Key]:
    """The rows of the first condition that these names allow, the best first."""
    keys = results.conditions[0].summary or results.first.scores
    return [key for key in keys if method in (None, key[0]) and classifier in (None, key[1])]


def _chosen(
    by_metric: list[Results],
    where: dict[str, Hashable],
    metric: str | None,
    method: str | None,
    classifier: str | None,
) -> list[Results]:
    """The part at this place of each task and metric that has it, and has these estimators."""
    if TASK in where and TASK not in by_metric[0].axes:
        task = where.pop(TASK)
        check_choice(TASK, task, list(dict.fromkeys(each.first.task for each in by_metric)))
        by_metric = [each for each in by_metric if each.first.task == task]
    if metric is not None:
        check_choice("metric", metric, list(dict.fromkeys(e.first.score_name for e in by_metric)))
        by_metric = [each for each in by_metric if each.first.score_name == metric]
    there = [e for e in by_metric if any(where.items() <= c.place.items() for c in e.conditions)]
    parts = [each.at(where) for each in there or by_metric]
    if not any(_keys(part, method, classifier) for part in parts):
        keys = _keys(parts[0], None, None)
        raise ValueError(f"There is no result for {(method, classifier)}; there are {keys}.")
    return [part for part in parts if _keys(part, method, classifier)]


def _kinds(
    results: Results, method: str | None, classifier: str | None
) -> dict[str, Callable[[Axes], Axes]]:
    """What draws each kind of figure that these results have. The default comes first."""
    first, result, names = results.first_condition(), results.first, results.names
    wanted = _keys(results, method, classifier)
    chosen = next((name for _, name in wanted if name != OWN_CLASSIFIER), OWN_CLASSIFIER)
    histories = {names[m]: result.history(m) for m in first.methods if method in (None, m)}

    def sensitivity(ax: Axes, *, on_test: bool) -> Axes:
        if (key := next((key for key in wanted if key in result.tuning), None)) is None:
            raise ValueError("No such method was tuned, so there is no sensitivity to draw.")
        table = plots.settings_table(result, key, on_test=on_test)
        return plots.sensitivity({names.pair(*key): table}, names, ax)

    kinds: dict[str, Callable[[Axes], Axes]] = {}
    for axis in sorted(results.varied, key=lambda axis: axis is not results.main_axis):
        line = max(results.along(axis.name), key=lambda line: len(line.conditions) > 1)
        kinds[axis.name] = partial(plots.along, line, axis.name, chosen)
    kinds |= {
        result.score_name: partial(plots.by_dimension, first, chosen),
        f"{result.score_name}-stored": partial(plots.by_size, first, chosen),
        "ranking": partial(plots.ranking, first),
        "sensitivity": partial(sensitivity, on_test=False),
        "sensitivity-test": partial(sensitivity, on_test=True),
        "convergence": partial(plots.convergence, {k: h for k, h in histories.items() if h[1:]}),
        "features": partial(plots.plane, result.fits.get(wanted[0][0])),
        "time": partial(plots.time, first),
    }
    if isinstance(result, Comparison):
        kinds["confusion"] = partial(plots.confusion, result, wanted[0])
    if isinstance(result, Reconstruction):
        kinds["variance"] = partial(plots.variance, result, names)
        kinds["examples"] = partial(galleries.examples, result, names)
        kinds["bases"] = partial(galleries.bases, result, names)
    if results.axes:
        kinds["critical-difference"] = lambda ax: rank_diagram.draw(
            results, rank_across_datasets(results, chosen), ax
        )
    return kinds


def _bar_axes(n_bars: int) -> Axes:
    return new_axes(height=max(0.6 + 0.15 * n_bars, 1.3))


def _band_note(results: Results, classifier: str) -> str:
    if not has_bands(results, results.scores(classifier)):
        return ""
    return _BAND_OVER.format(text.repeats(results))


def ranking(results: Results) -> Chart:
    """The intervals of one comparison."""
    ax = plots.ranking(results, _bar_axes(len(results.conditions[0].summary)))
    return chart("ranking", results.names.heading, ax, text.picking(results))


def mean_ranks(results: Results, ranks: Ranking, stem: str) -> Chart:
    """The diagram of the mean ranks across data sets."""
    height = 0.65 + 0.115 * len(ranks.methods) * rank_diagram.row_pitch(results, ranks)
    ax = rank_diagram.draw(results, ranks, new_axes(height=height))
    note = joined(
        f"Over {len(ranks.scores)} data sets; 1 is the best. A bar joins methods that the tests "
        "of Friedman and Nemenyi do not tell apart at the 5% level.",
        text.picking(results, ranks.classifier),
    )
    title = f"Mean ranks{results.names.with_classifier(ranks.classifier)}"
    return chart(dashed("critical-difference", stem), title, ax, note)


def by_dimension(results: Results, classifier: str, stem: str, title: str) -> Iterator[Chart]:
    """The score of one result against the dimension, and against the number of features."""
    rows = [row for row in results.rows if row.classifier == classifier]
    if any(row.n_components for row in rows):
        ax = plots.by_dimension(results, classifier, new_axes())
        yield chart(stem, title, ax, _band_note(results, classifier))
    if any(row.n_features for row in rows):
        ax = plots.by_size(results, classifier, new_axes())
        yield chart(f"{stem}-stored", f"{title}, by numbers stored", ax, _FAIR)


def of_dataset(results: Results, part: Results, stem: str) -> Iterator[Chart]:
    """Of one data set of a study: the score along each axis, and against the dimension.

    Axes that are not drawn are held at their first value, but the dimension is drawn under damage.
    """
    metric, first = capitalised(results.names.metric), part.first_condition()
    n_drawn = max(_MOST_SETS // len(results.parts(DATASET)), 1)
    for classifier, slug in list(slugs(results.classifiers).items())[:n_drawn]:
        if classifier not in part.classifiers:
            continue
        tail, band = dashed(stem, slug), _band_note(first, classifier)
        for name, axis_slug in slugs(axis.name for axis in part.varied).items():
            if len(part.axes[name].values) < 3 and part.first is not results.first:
                continue  # Two points say no more than the table does, so one such figure will do.
            line = part.along(name)[0]
            ax = plots.along(line, name, classifier, new_axes())
            against = "training size" if "Training" in ax.get_xlabel() else part.axes[name].title
            where = results.label(line.conditions[0].place, but=name)
            title = titled(f"{metric} against {against.lower()}", where)
            note = joined(text.picking(line, classifier), band)
            yield chart(dashed("by", axis_slug, tail), title, ax, note)
        if len(part.first.n_components) > 1:
            for condition, where, end in _damages(results, part):
                ax = plots.by_dimension(condition, classifier, new_axes())
                title = titled(f"{metric} against the dimension", where)
                yield chart(dashed("count", tail, end), title, ax, band)
    if isinstance(part.first, Reconstruction):
        title = titled(f"{metric} against size", results.label(first.conditions[0].place))
        ax = plots.by_size(first, part.classifiers[0], new_axes())
        yield chart(dashed("stored", stem), title, ax, _FAIR)
        for condition, where, end in _damages(results, part):
            assert isinstance(condition.first, Reconstruction)
            name = dashed("examples", stem, end)
            rebuilt = examples(condition.first, name, "Reconstructions")
            yield replace(rebuilt, title=titled(rebuilt.title, where))


def _damages(results: Results, part: Results) -> Iterator[tuple[Results, str, str]]:
    """The conditions of a part that are drawn, each with its place in words and in a file's name.

    That of the first adds nothing to the name.
    """
    conditions = part.under_damage()
    damages = [str(each.conditions[0].place.get(CORRUPT)) for each in conditions]
    for condition, slug in zip(conditions, slugs(damages).values(), strict=True):
        where = results.label(condition.conditions[0].place)
        yield condition, where, "" if condition is conditions[0] else slug


def confusion(results: Results) -> Chart:
    """The confusion matrix of a comparison's winner."""
    best = next(iter(results.conditions[0].summary))
    ax = plots.confusion(results.comparisons[0], best, new_axes(5.0, 4.2))
    note = "Over the test images of all splits, at the dimension of the ranking."
    return chart("confusion", f"Confusion matrix of {results.names.pair(*best)}", ax, note)


def time(results: Results) -> Chart:
    """The time that each method of one result took."""
    ax = plots.time(results, _bar_axes(len(results.first.times())))
    note = "Wall time, which other work on the machine inflates."
    return chart("time", "Time per method", ax, note)


def examples(result: Reconstruction, name: str, title: str) -> Chart:
    """The gallery of rebuilt images."""
    n_rows = len(result.examples) + len(result.rebuilt)
    originals = result.examples["original"]
    ax = galleries.gallery_axes(n_rows, originals[0], max(len(originals), 6))
    galleries.examples(result, Results.read(result).names, ax)
    at = f"{dimension_symbol(result.n_components)} = {result.rebuilt_components}"
    note = joined(
        text.other_dimensions(Results.read(result)),
        "All are on the grey scale of the originals.",
        "They are rebuilt by the fits of the first split." if len(result.splits) > 1 else "",
    )
    return chart(name, f"{title} at {at}", ax, note)


def of_reconstruction(result: Reconstruction) -> Iterator[Chart]:
    """The rebuilt images and, of the methods that have them, the bases and their variance."""
    names = Results.read(result).names
    yield examples(result, "examples", "Reconstructions")
    if n_rows := sum(map(len, result.bases.values())):
        ax = galleries.gallery_axes(n_rows, result.examples["original"][0])
        note = (
            "Red is positive and blue negative. A vector of one side is repeated along the other; "
            "a bilateral method shows the product of its two."
        )
        yield chart("bases", "Basis images", galleries.bases(result, names, ax), note)
    if result.variance:
        ax = plots.variance(result, names, new_axes())
        yield chart(
            "variance", "Explained variance", ax, "Methods that share a basis are drawn once."
        )
