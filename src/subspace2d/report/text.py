"""What was done, in words: for captions, and as a paragraph for a paper."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from subspace2d.datasets.load import BUNDLED
from subspace2d.evaluation.axes import CORRUPT, CV, DATASET
from subspace2d.evaluation.base_result import Result
from subspace2d.evaluation.clustering import Clustering
from subspace2d.evaluation.comparison import Comparison
from subspace2d.evaluation.names import capitalised
from subspace2d.evaluation.protocol import CLAIMS, Protocol
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.results import Results
from subspace2d.evaluation.rows import CLASSIFICATION, OWN_CLASSIFIER, Key, Sentence
from subspace2d.evaluation.statistics import ALPHA
from subspace2d.report import escaping, latex
from subspace2d.report.bibliography import Bibliography
from subspace2d.report.wording import (
    counted,
    dimension_noun,
    dimension_symbol,
    joined,
    listed,
    shape_text,
)


class Phrase(NamedTuple):
    """Text, the keys of what is cited after it, and what follows those."""

    text: str
    cited: Sequence[str] = ()
    end: str = ""


def last_name(path: str | None) -> str | None:
    """The last part of the path by which a result knows its data."""
    return path and (Path(path).name or path)


def dataset_name(results: Results) -> str | None:
    """The name of the first data set, if it has one."""
    if DATASET in results.axes:
        return str(results.axes[DATASET].values[0])
    return last_name(results.first.protocol.data.name)


def _size(result: Result) -> str:
    """The number and shape of the images and, in a comparison, the number of classes."""
    data = result.protocol.data
    text = counted(data.n_images, "image")
    if data.image_shape:
        text += f" of {shape_text(data.image_shape)}"
    if isinstance(result, Comparison):
        text += f" in {counted(len(result.classes), 'class')}"
    return text


def _data(results: Results) -> str:
    if len(parts := results.parts(DATASET)) > 1:
        return listed(map(dataset_name, parts))
    if len({_size(each.result) for each in results.conditions}) == 1:
        size = _size(results.first)
    elif len({protocol.data.n_images for protocol in results.protocols}) == 1:
        size = counted(results.first.protocol.data.n_images, "image")
    else:
        size = "the images"
    name = dataset_name(results)
    return f"{name} ({size})" if name else size


def _preparation(results: Results) -> str:
    """A sentence for each way in which the images' values were changed when they were loaded."""
    words = {"equalize": "histogram-equalised", "unit_length": "scaled to unit length"}
    parts = results.parts(DATASET)
    datasets: dict[str, list[str | None]] = {}
    for part in parts:
        steps = []
        for key, step in words.items():
            done = [(each.data.preprocessing or {}).get(key) for each in part.protocols]
            if any(done):
                steps.append(step if all(done) else f"{step} in some conditions")
        if steps:
            datasets.setdefault(" and then ".join(steps), []).append(dataset_name(part))
    return " ".join(
        f"Each image is {steps}."
        if len(names) == len(parts)
        else f"Each image of {listed(names)} is {steps}."
        for steps, names in datasets.items()
    )


def _test_sets(protocols: Sequence[Protocol]) -> str:
    """As in "training on a fixed set of 120 images and testing on the set A (80 images)"."""
    sizes = {each.cv.name: each.split_sizes for each in protocols if each.cv.kind == "test"}
    n_train, n_test = next(iter(sizes.values()))
    tested = f"a fixed set of {n_test:,}"
    if "" not in sizes:
        sets = listed(f"{name} ({counted(each[1], 'image')})" for name, each in sizes.items())
        tested = f"the sets {sets}" if len(sizes) > 1 else f"the set {sets}"
    return f"training on a fixed set of {counted(n_train, 'image')} and testing on {tested}"


def _given_splits(protocol: Protocol) -> str:
    """As in "50 fixed splits (50Train/*.mat) with 1,900 training and 514 test images"."""
    text = counted(protocol.n_splits, "fixed split")
    if protocol.cv.name:
        text += f" ({protocol.cv.name})"
    if protocol.split_sizes:
        n_train, n_test = protocol.split_sizes
        text += f" with {n_train:,} training and {counted(n_test, 'test image')}"
    return text


def _cross_validations(protocols: Sequence[Protocol]) -> str:
    """A noun phrase, in which splits of one kind share their words."""
    numbers: dict[tuple[str, int], dict[int | str, None]] = {}
    phrases = []
    for protocol in protocols:
        cv, splits = protocol.cv, counted(protocol.n_splits, "split")
        if cv.kind == "test":
            phrases.append(_test_sets(protocols))
        elif cv.is_fixed or protocol.split_sizes:
            phrases.append(_given_splits(protocol))
        elif cv.kind == "other" and cv.text:
            phrases.append(f"{splits} by {cv.text}")
        elif cv.kind in ("other", "ordered"):
            phrases.append(splits)
        elif cv.kind == "leave-one-out":
            phrases.append("leave-one-out cross-validation")
        elif cv.kind == "holdout":
            numbers.setdefault((cv.kind, cv.repeats), {})[f"{cv.share * 100:g}%"] = None
        else:
            numbers.setdefault((cv.kind, cv.repeats), {})[cv.number] = None
    for (kind, repeats), values in numbers.items():
        some = listed(values, "or")
        images = "image" if some == "1" else "images"
        if kind == "per-class":
            splits = counted(repeats, "random split")
            phrases.append(f"{splits} with {some} training {images} per class")
        elif kind == "holdout":
            splits = counted(repeats, "stratified random split")
            phrases.append(f"{splits} with {some} of the images held out")
        elif kind == "first":
            phrases.append(f"training on the first {some} {images} of each class")
        else:
            folds = f"{some}-fold cross-validation"
            folds = folds if kind == "random" else f"{kind} {folds}"
            phrases.append(f"{repeats} repeats of {folds}" if repeats > 1 else folds)
    return listed(dict.fromkeys(phrases))


def _splits(results: Results) -> str:
    datasets: dict[str, list[str | None]] = {}
    for part in results.parts(DATASET):
        datasets.setdefault(_cross_validations(part.protocols), []).append(dataset_name(part))
    if len(datasets) == 1:
        return next(iter(datasets))
    return "; ".join(f"{splits} for {listed(names)}" for splits, names in datasets.items())


def _damage(results: Results) -> str:
    """A sentence with a clause for each kind of damage, which lists the shares that get it."""
    corruptions = list(dict.fromkeys(protocol.corruption for protocol in results.protocols))
    shares: dict[str, list[str]] = {}
    for share, how in (corruption.description for corruption in corruptions if corruption):
        shares.setdefault(how, []).append(share)
    if not shares:
        return ""
    clauses = "; or ".join(f"{' or '.join(some)} {how}" for how, some in shares.items())
    return (
        f"In the damaged conditions, {clauses}." if corruptions[1:] else f"{capitalised(clauses)}."
    )


def task_title(results: Results) -> str:
    """What tells these results from those of other tasks and metrics."""
    if isinstance(results.first, Clustering):
        return f"Clustering, by {results.names.metric.removeprefix('clustering ')}"
    return capitalised(results.first.task)


def repeats(results: Results) -> str:
    """What a mean and a standard deviation are taken over."""
    return "the runs of k-means" if isinstance(results.first, Clustering) else "the splits"


def _task(results: Results) -> str:
    """What is measured, for the tasks other than classification."""
    if isinstance(results.first, Reconstruction):
        images = "test images" if results.first.protocol.n_splits else "images that were fitted on"
        is_damaged = any(protocol.corruption for protocol in results.protocols)
        clean = "; errors are against the clean ones" if is_damaged else ""
        return f"The reconstruction error is the mean Frobenius norm over the {images}{clean}."
    if isinstance(results.first, Clustering):
        seeds = sorted(
            {e.result.n_seeds for e in results.conditions if isinstance(e.result, Clustering)}
        )
        return (
            "k-means divides the features of each split's test images into as many clusters as "
            f"they have classes, from {listed(seeds, 'or')} seeds in turn."
        )
    return ""


def skipped(results: Results) -> str:
    """A sentence for each method that cannot do the task."""
    return joined(*(f"{results.names[m]} {reason}." for m, reason in results.skipped.items()))


def setup(*by_metric: Results) -> str:
    """The data, the splits, the damage and the task. What several results share is said once."""
    sentences = []
    for each in by_metric:
        splits = f"Protocol: {_splits(each)}." if each.first.protocol.n_splits else ""
        sentences += [
            f"Data: {_data(each)}.",
            _preparation(each),
            splits,
            _damage(each),
            _task(each),
        ]
    return joined(*dict.fromkeys(sentences))


def _choice(results: Results, key: Key) -> str | None:
    """What is picked for a method and classifier, and where; the least sound way, if several."""
    conditions = [each for each in results.conditions if key in each.summary]
    rows = [each.summary[key] for each in conditions]
    sources = {row.picked_on for row in rows}
    noun = dimension_noun(conditions[0].result.n_components)
    if "test" in sources:
        return f"{noun} is picked on the test images, which is optimistic"
    if "held-out" in sources and isinstance(results.first, Clustering):
        return (
            f"each fifth of a run's test images is scored at {noun} that is most accurate on the "
            "other images, in the other runs"
        )
    if "held-out" in sources:
        return f"each fifth of the test images is scored at {noun} that is best on the rest"
    if "training" not in sources:
        return f"{noun} is fixed" if any(row.n_components for row in rows) else None
    picked = list(dict.fromkeys(name for row in rows for name in row.tuned or ()))
    if any(len(each.result.protocol.dimensions(key[0])) > 1 for each in conditions):
        picked.insert(0, noun)
    verb = "are" if len(picked) > 1 else "is"
    return f"{listed(picked or ['the setting'])} {verb} picked inside each split's training images"


def other_dimensions(results: Results) -> str:
    """A sentence on the methods whose reconstructions are not at the common dimension, if any."""
    clauses = {}
    for result in (each.result for each in results.conditions):
        if not isinstance(result, Reconstruction):
            continue
        column = result.n_components.index(result.rebuilt_components)
        for method, dimensions in result.counts.items():
            name, used = results.names[method], dimensions[column]
            described = result.protocol.methods[method]
            if not described.is_swept:
                clauses[method] = f"{name} runs as it is set, {described.text}"
            elif used not in (None, result.rebuilt_components):
                clauses[method] = f"{name} can have no more than {used}"
    return f"These are not at that dimension: {'; '.join(clauses.values())}." if clauses else ""


def _equal_dimension(results: Results) -> str:
    """Where reconstructions are compared, and how their settings are picked."""
    found = [each.result for each in results.conditions if isinstance(each.result, Reconstruction)]
    datasets: dict[int | float, dict[str | None, None]] = {}
    for result in found:
        name = last_name(result.protocol.data.name)
        datasets.setdefault(result.rebuilt_components, {})[name] = None
    values = [
        f"{dimension_symbol([k])} = {k}" + (f" for {listed(names)}" if len(datasets) > 1 else "")
        for k, names in datasets.items()
    ]
    sentences = [f"Errors are compared at one dimension: {'; '.join(values)}."]
    sentences.append(other_dimensions(results))
    if tuned := dict.fromkeys(results.names[m] for result in found for m, _ in result.tuning):
        sentences.append(
            f"The settings of {listed(tuned)} are picked inside each split's training images."
        )
        if any(protocol.corruption for protocol in results.protocols):
            sentences.append(
                "Where those are damaged, their median error decides, without the clean originals."
            )
    return joined(*sentences)


def picking(results: Results, classifier: str | None = None) -> str:
    """Where each method's dimension and settings were picked, with one classifier or with any."""
    if isinstance(results.first, Reconstruction):
        return _equal_dimension(results)
    keys = dict.fromkeys(key for comparison in results.comparisons for key in comparison.scores)
    choices = {
        key: _choice(results, key)
        for key in keys
        if classifier is None or key[1] in (classifier, OWN_CLASSIFIER)
    }
    groups: dict[str | None, dict[str, None]] = {}
    for key, choice in choices.items():
        alike = all(other == choice for (method, _), other in choices.items() if method == key[0])
        name = results.names[key[0]] if alike else results.names.pair(*key)
        groups.setdefault(choice, {})[name] = None
    return " ".join(
        f"{capitalised(choice)}." if len(groups) == 1 else f"For {listed(methods)}, {choice}."
        for choice, methods in groups.items()
        if choice
    )


def pickings(by_metric: Sequence[Results]) -> list[str]:
    """The `picking` of each task, under its name. Tasks that pick alike share a line."""
    tasks: dict[str, dict[str, None]] = {}
    for each in by_metric:
        tasks.setdefault(picking(each), {})[each.first.task] = None
    return [f"In {listed(names)}: {how}" for how, names in tasks.items() if how]


def caption(results: Results, classifier: str | None = None) -> str:
    """The data, the protocol, and where dimensions and settings were picked."""
    return joined(setup(results), picking(results, classifier))


def _grid(dimensions: Sequence[int | float]) -> str:
    steps = {round(b - a, 9) for a, b in pairwise(dimensions)}
    if len(dimensions) <= 3 or len(steps) > 1:
        return listed(dimensions)
    span, step = f"{dimensions[0]} to {dimensions[-1]}", steps.pop()
    return span if step == 1 else f"{span} in steps of {step}"


def grids(results: Results) -> str:
    """The dimensions that each method was run at, and the settings that were tried."""
    return joined(*_grid_sentences(results))


def _grid_sentences(results: Results) -> list[str]:
    groups: dict[str, list[str]] = {}
    largest: dict[int | float, list[str]] = {}
    for method in results.methods:
        runs = [each.dimensions(method) for each in results.protocols if method in each.methods]
        if results.estimators[method].has_default_grid:
            largest.setdefault(max(map(max, runs)), []).append(results.names[method])
        elif any(runs):
            # A union with limits that are not on the grid would hide the grid's steps.
            widest = max(filter(None, runs), key=max)
            is_cut = any(not set(widest).issubset(run) for run in runs)
            limited = " (as far as the data allow)" if is_cut else ""
            groups.setdefault(_grid(widest) + limited, []).append(results.names[method])
    if [len(methods) for methods in groups.values()] == [len(results.methods)]:
        values = next(iter(groups))
    else:
        values = "; ".join(f"{grid} for {listed(methods)}" for grid, methods in groups.items())
    noun = dimension_noun(results.first.n_components)
    sentences = [f"The values tried for {noun} are {values}."] if values else []
    if largest:
        ends = "; ".join(f"{end} for {listed(methods)}" for end, methods in largest.items())
        sentences.append(
            f"The values tried for {noun}{' otherwise' if values else ''} come from the series 1, "
            "2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40 and so on, include the neighbours of "
            f"each method's best, and reach {ends}."
        )
    tunings = (item for each in results.conditions for item in each.result.tuning.items())
    searches = {key: _search(tuning.settings) for key, tuning in tunings}
    for key, search in searches.items():
        alike = all(other == search for (method, _), other in searches.items() if method == key[0])
        name = results.names[key[0]] if alike else results.names.pair(*key)
        sentences.append(f"For {name}, the search covers {search}.")
    return list(dict.fromkeys(sentences))


def _search(candidates: Sequence[Mapping[str, object]]) -> str:
    """As in "p = 1, 2; s = 0.5"."""
    ranges = []
    for key in dict.fromkeys(key for setting in candidates for key in setting):
        choices = dict.fromkeys(str(setting[key]) for setting in candidates if key in setting)
        ranges.append(f"{key} = {', '.join(choices)}")
    return "; ".join(ranges)


def _tests(results: Results) -> list[Sentence]:
    """How ours is tested against each other method, and how all are ranked across data sets."""
    sentences = []
    if results.ours and any(condition.tests for condition in results.conditions):
        within = " within each condition" if len(results.conditions) > 1 else ""
        text = (
            f"{results.names[results.ours]} is tested against each other method by a two-sided "
            f"paired test of a difference {CLAIMS[results.claim]}, at the {ALPHA:.0%} level, with "
            f"Holm's correction{within}"
        )
        sentences.append(Sentence(text, ("Holm",)))
        sentences += [
            sentence for each in results.conditions for sentence in each.result.describe_tests()
        ]
    if len(results.parts(DATASET)) > 1 and len(results.methods) > 1:
        each = ", each averaged over its conditions," if len(results.varied) > 1 else ""
        text = (
            f"Across the data sets{each} we use Friedman's test in the form of Iman and Davenport, "
            "Nemenyi's critical difference and Wilcoxon's signed-rank test with Holm's correction"
        )
        sentences.append(Sentence(text, ("Friedman", "Iman", "Nemenyi", "Wilcoxon", "Holm")))
    return sentences


def _each_once(sentences: Iterable[Sentence]) -> list[Sentence]:
    """Without repeats. Those that differ only in a detail give way to their general form."""
    alike: dict[str, list[Sentence]] = {}
    for sentence in dict.fromkeys(sentences):
        alike.setdefault(sentence.in_general or sentence.text, []).append(sentence)
    return [
        first._replace(text=general) if others else first
        for general, (first, *others) in alike.items()
    ]


def _series(phrases: Iterable[Phrase]) -> Iterator[Phrase]:
    *most, last = phrases
    for position, phrase in enumerate(most, 1):
        yield from (phrase, Phrase(", " if position < len(most) else " and "))
    yield last


def _estimator(results: Results, name: str, sources: Bibliography) -> Phrase:
    title, described = results.names[name], results.estimators.get(name)
    if described is None:
        return Phrase(title)
    if described.citation:
        return Phrase(title, sources.given(name, described.citation))
    registered = described.registered or ""
    if registered.startswith("rs-"):
        return Phrase(title, sources.about("rs", registered.removeprefix("rs-")))
    for prefix, words in {"after": "(a variant of", "described": "(as described in"}.items():
        if cited := sources.about(f"{prefix} {registered}"):
            return Phrase(f"{title} {words}", cited, ")")
    return Phrase(title, sources.about(registered))


def _dataset(part: Results, sources: Bibliography) -> Phrase:
    name = dataset_name(part) or ""
    about = part.settings.get("datasets", {}).get(name, {})
    cited = sources.given(name, about.get("citation"), about.get("bibtex"))
    # A file's name says nothing sure of what it holds, so only bundled data is cited unasked.
    source = about.get("source") or part.first.protocol.data.name
    return Phrase(_data(part), cited or (sources.about(source) if source in BUNDLED else []))


def _task_sentences(results: Results) -> list[str]:
    """The protocol of one task, and what is reported of it."""
    metric = results.names.metric
    if isinstance(results.first, Clustering):
        metric = "the accuracy, with clusters matched to classes one to one, and of the NMI"
    if isinstance(results.first, Reconstruction):
        metric = "the error"
    if any(each.result.has_spread for each in results.conditions):
        over = repeats(results)
        reported = f"We report the mean and the standard deviation of {metric} over {over}."
    else:
        reported = f"We report {metric} on the test images."
    others = [axis for axis in results.varied if axis.name not in (DATASET, CV, CORRUPT)]
    return [
        _task(results),
        skipped(results),
        f"The protocol is {_splits(results)}.",
        "All methods share the same splits." if results.first.protocol.n_splits > 1 else "",
        *(f"{axis.title} is varied over {listed(axis.values)}." for axis in others),
        _damage(results),
        *_grid_sentences(results),
        picking(results),
        reported,
    ]


def paragraph(tasks: Sequence[Results], sources: Bibliography) -> list[Phrase]:
    """The protocol, for the experiments section of a paper.

    Of a later task, it says only what differs from the earlier ones.
    """
    results, protocol = tasks[0], tasks[0].first.protocol
    methods = [*results.methods, *results.skipped]
    phrases = [Phrase("We compare " if len(methods) > 1 else "We evaluate ")]
    phrases += _series(_estimator(results, method, sources) for method in methods)
    phrases.append(Phrase(" on "))
    phrases += _series(_dataset(part, sources) for part in results.parts(DATASET))
    phrases.append(Phrase(joined(".", _preparation(results))))
    if results.first.task == CLASSIFICATION and results.classifiers != [OWN_CLASSIFIER]:
        phrases.append(Phrase(" Features are classified by "))
        phrases += _series(_estimator(results, name, sources) for name in results.classifiers)
        phrases.append(Phrase("."))
    said: list[str] = []
    for task in tasks:
        new = [sentence for sentence in _task_sentences(task) if sentence not in said]
        opening = f"We also measure {task.first.task}." if said else ""
        phrases.append(Phrase(f" {joined(opening, *new)}"))
        said += new
    tests = _each_once(sentence for task in tasks for sentence in _tests(task))
    phrases += [Phrase(f" {text}", sources.about(*cited), ".") for text, cited, _ in tests]
    if version := protocol.versions.get("subspace2d"):
        text = f" We use subspace2d {version} and scikit-learn"
        phrases.append(Phrase(text, sources.about("scikit-learn"), f", with seed {protocol.seed}."))
    return phrases


def as_text(phrases: Iterable[Phrase]) -> str:
    """With each citation as its keys in brackets."""
    return "".join(
        f"{text} [{', '.join(keys)}]{end}" if keys else text + end for text, keys, end in phrases
    )


def as_markdown(phrases: Iterable[Phrase]) -> str:
    """With citations as Pandoc reads them."""
    parts = []
    for text, keys, end in phrases:
        parts += [escaping.markdown(text), f" [@{'; @'.join(keys)}]" if keys else "", end]
    return "".join(parts) + "\n"


def as_latex(phrases: Iterable[Phrase]) -> str:
    """For ``\\input``."""
    parts = []
    for text, keys, end in phrases:
        parts += [latex.paragraph(text), rf"~\cite{{{','.join(keys)}}}" if keys else "", end]
    return f"\\begin{{sloppypar}}\n{''.join(parts)}\n\\end{{sloppypar}}\n"
