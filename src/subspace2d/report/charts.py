"""Which figures there are: by name for `plot`, and with their captions for a report."""

from collections.abc import Callable, Iterator
from functools import partial

from matplotlib.axes import Axes

from subspace2d.core.parameters import check_choice
from subspace2d.evaluation.axes import DATASET
from subspace2d.evaluation.base_result import NO_CLASSIFIER, OWN_CLASSIFIER, Place, Result
from subspace2d.evaluation.names import capitalised
from subspace2d.evaluation.ranks import Ranking, rank_across_datasets
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.results import Results, Study
from subspace2d.report import galleries, plots, rank_diagram, text
from subspace2d.report.curves import has_bands
from subspace2d.report.figures import Chart, chart, new_axes
from subspace2d.report.wording import dimension_symbol, joined, slugs, titled

BAND = "Bands are one standard deviation over the splits."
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
    where: Place | None = None,
) -> Axes:
    """Draw one figure of a result.

    Parameters
    ----------
    result : Comparison, Reconstruction, or a study
        A study is a dict of comparisons along named axes, as `compare_reordered`,
        `compare_reshaped` and experiments give.
    kind : str, optional
        For a `Comparison`: "accuracy" (the default), "accuracy-stored" (against the numbers
        stored per image), "ranking", "confusion", "sensitivity", "convergence" or "time". For a
        `Reconstruction`: "error" (the default), "error-stored", "variance", "examples", "bases"
        or "time". For a study: the name of an axis, such as "cv", "corrupt" or "height", for the
        score along it (by default the longest); "critical-difference"; or a comparison's kinds.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new pyplot figure. Legends go below the axes, for which
        ``layout="constrained"`` leaves room.
    method, classifier : str, optional
        Whose confusion matrix, sensitivity and accuracy curves. By default, the winner's.
    where : dict, optional
        The part of a study to draw, as ``{"dataset": "ORL"}``. An axis that is neither named here
        nor drawn is held at its first value; "critical-difference" averages over it.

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
    kinds = _kinds(Results.read(result).at(where or {}), method, classifier)
    kind = next(iter(kinds)) if kind is None else kind
    check_choice("kind", kind, tuple(kinds))
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    return kinds[kind](ax)


def _kinds(
    results: Results, method: str | None, classifier: str | None
) -> dict[str, Callable[[Axes], Axes]]:
    """What draws each kind of figure that these results have. The default comes first."""
    first = results.first_condition()
    if isinstance(results.first, Reconstruction):
        return {
            "error": partial(plots.by_dimension, first, NO_CLASSIFIER),
            "error-stored": partial(plots.by_size, first, NO_CLASSIFIER),
            "variance": partial(plots.variance, results.first, results.names),
            "examples": partial(galleries.examples, results.first, results.names),
            "bases": partial(galleries.bases, results.first, results.names),
            "time": partial(plots.time, first),
        }
    keys, comparison = list(first.conditions[0].summary), first.comparisons[0]
    wanted = [key for key in keys if method in (None, key[0]) and classifier in (None, key[1])]
    if not wanted:
        raise ValueError(f"There is no result for {(method, classifier)}; there are {keys}.")
    chosen = next((name for _, name in wanted if name != OWN_CLASSIFIER), OWN_CLASSIFIER)
    tunings = {
        results.names.pair(*k): comparison.tuning[k] for k in wanted if k in comparison.tuning
    }
    histories = {
        results.names[m]: h for m, h in comparison.histories.items() if method in (None, m)
    }

    kinds: dict[str, Callable[[Axes], Axes]] = {}
    for axis in sorted(results.varied, key=lambda axis: axis is not results.main_axis):
        line = max(results.along(axis.name), key=lambda line: len(line.conditions) > 1)
        kinds[axis.name] = partial(plots.along, line, axis.name, chosen)
    kinds |= {
        "accuracy": partial(plots.by_dimension, first, chosen),
        "accuracy-stored": partial(plots.by_size, first, chosen),
        "ranking": partial(plots.ranking, first),
        "confusion": partial(plots.confusion, comparison, wanted[0]),
        "sensitivity": partial(plots.sensitivity, dict([*tunings.items()][:1]), results.names),
        "convergence": partial(plots.convergence, histories),
        "time": partial(plots.time, first),
    }
    if results.axes:
        kinds["critical-difference"] = lambda ax: rank_diagram.draw(
            results, rank_across_datasets(results, chosen), ax
        )
    return kinds


def _bar_axes(n_bars: int) -> Axes:
    return new_axes(height=max(0.6 + 0.15 * n_bars, 1.3))


def _band_note(results: Results, classifier: str) -> str:
    return BAND if has_bands(results, results.scores(classifier)) else ""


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
    return chart(f"critical-difference-{stem}", title, ax, note)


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

    Axes that are not drawn are held at their first value.
    """
    metric, first = capitalised(results.names.metric), part.first_condition()
    n_drawn = max(_MOST_SETS // len(results.parts(DATASET)), 1)
    for classifier, slug in list(slugs(results.classifiers).items())[:n_drawn]:
        if classifier not in part.classifiers:
            continue
        tail, band = f"{stem}-{slug}".strip("-"), _band_note(first, classifier)
        for name, axis_slug in slugs(axis.name for axis in part.varied).items():
            if len(part.axes[name].values) < 3 and part.first is not results.first:
                continue  # Two points say no more than the table does, so one such figure will do.
            line = part.along(name)[0]
            ax = plots.along(line, name, classifier, new_axes())
            against = "training size" if "Training" in ax.get_xlabel() else part.axes[name].title
            where = results.label(line.conditions[0].place, but=name)
            title = titled(f"{metric} against {against.lower()}", where)
            note = joined(text.picking(line, classifier), band)
            yield chart(f"by-{axis_slug}-{tail}", title, ax, note)
        if len(part.first.n_components) > 1:
            ax = plots.by_dimension(first, classifier, new_axes())
            title = titled(
                f"{metric} against the dimension", results.label(first.conditions[0].place)
            )
            yield chart(f"count-{tail}", title, ax, band)


def of_methods(results: Results) -> Iterator[Chart]:
    """The sensitivity of each tuned method, and the convergence of each iterative one.

    Each data set is shown in its first condition.
    """
    firsts = {text.dataset_name(part): part.comparisons[0] for part in results.parts(DATASET)}
    condition = results.label(results.conditions[0].place, but=DATASET)
    where = f"In the first condition: {condition}." if condition else ""
    tuned = results.comparisons[0].tuning
    for method, slug in slugs(results.methods).items():
        title = results.names[method]
        key = next((key for key in tuned if key[0] == method), None)
        if key and (n_varied := len(plots.varied_settings(tuned[key]))):
            tunings = {
                name or title: r.tuning[key] for name, r in firsts.items() if key in r.tuning
            }
            heading = f"Sensitivity of {results.names.pair(*key)}"
            best = "dimension and other settings" if n_varied > 2 else "dimension"
            note = joined(
                f"The mean score on folds inside the training images, at the best {best}.",
                "No test image is used.",
                where,
            )
            if n_varied > 1 and len(tunings) > 1:  # Two settings take a map for each data set.
                for name, stem in slugs(tunings).items():
                    ax = plots.sensitivity({name: tunings[name]}, results.names, new_axes())
                    yield chart(f"sensitivity-{slug}-{stem}", titled(heading, name), ax, note)
            else:
                ax = plots.sensitivity(tunings, results.names, new_axes())
                yield chart(f"sensitivity-{slug}", heading, ax, note)
        lines = {
            n or title: r.histories[method] for n, r in firsts.items() if method in r.histories
        }
        if lines:
            ax = plots.convergence(lines, new_axes())
            note = joined("One fit.", where)
            yield chart(f"convergence-{slug}", f"Convergence of {title}", ax, note)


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
    ax = galleries.gallery_axes(n_rows, result.examples["original"][0])
    galleries.examples(result, Results.read(result).names, ax)
    at = f"{dimension_symbol(result.n_components)} = {result.rebuilt_components}"
    return chart(name, f"{title} at {at}", ax, "All are on the grey scale of the originals.")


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
