"""What was done, in words: for captions, and as a paragraph for a paper."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from subspace2d.datasets.load import BUNDLED
from subspace2d.evaluation import statistics
from subspace2d.evaluation.results import Comparison, Key, describe_tests
from subspace2d.report import escaping, latex, names
from subspace2d.report.bibliography import Bibliography
from subspace2d.report.names import capitalised, listed
from subspace2d.report.study import DATASET, Study


class Phrase(NamedTuple):
    """Text, the keys of what is cited after it, and what follows those."""

    text: str
    cited: Sequence[str] = ()
    end: str = ""


def dataset_name(study: Study) -> str | None:
    """The name of the data of a study that has one data set."""
    if DATASET in study.axes:
        return str(study.axes[DATASET].values[0])
    return names.data_name(study.first.settings) or names.data_name(study.settings)


def _damages(study: Study) -> list[str]:
    each = (case.result.settings.get("corrupt") or "none" for case in study.cases)
    return list(dict.fromkeys(map(str, each)))


def _data(study: Study) -> str:
    if len(parts := study.parts(DATASET)) > 1:
        return listed(map(dataset_name, parts))
    sizes = list(dict.fromkeys(names.data_text(case.result) for case in study.cases))
    size = sizes[0] if len(sizes) == 1 else "the images"
    if len(sizes) > 1 and len({len(case.result.codes) for case in study.cases}) == 1:
        size = names.counted(len(study.first.codes), "image")
    return f"{name} ({size})" if (name := dataset_name(study)) else size


def _splits(study: Study) -> str:
    groups: dict[str, list[str | None]] = {}
    for part in study.parts(DATASET):
        text = names.cv_text([case.result for case in part.cases])
        groups.setdefault(text, []).append(dataset_name(part))
    return "; ".join(
        text + f" for {listed(own)}" * (len(groups) > 1) for text, own in groups.items()
    )


def _damage(study: Study) -> list[str]:
    """A sentence for each kind of damage, which lists the shares of the images that get it."""
    damages = _damages(study)
    shares: dict[str, list[str]] = {}
    for text in (names.damage_text(own) for own in damages if not names.is_clean(own)):
        share, _, rest = text.partition(" ")
        shares.setdefault(rest, []).append(share)
    clauses = [f"{' or '.join(own)} {rest}" for rest, own in shares.items()]
    if len(damages) == 1:
        return [f"{capitalised(clause)}." for clause in clauses]
    return [f"In the damaged conditions, {'; or '.join(clauses)}."]


def setup(study: Study) -> str:
    """The data, the splits and the damage."""
    return " ".join([f"Data: {_data(study)}. Protocol: {_splits(study)}.", *_damage(study)])


def reconstruction_setup(settings: Mapping[str, Any]) -> str:
    """The data, the splits and the damage of a reconstruction."""
    shape = names.size_text(settings["image_shape"])
    size = f"{names.counted(settings['n_images'], 'image')} of {shape}"
    parts = [f"Data: {name} ({size})." if (name := names.data_name(settings)) else f"Data: {size}."]
    if n_splits := settings.get("n_splits"):
        how = f" ({settings['cv']})" * bool(settings["cv"])
        parts.append(f"Protocol: {names.counted(n_splits, 'split')}{how}.")
    if corrupt := settings.get("corrupt"):
        parts.append(
            f"{capitalised(names.damage_text(corrupt))}; errors are against the clean ones."
        )
    return " ".join(parts)


def count_noun(result: Comparison) -> str:
    """What the counts of a result count."""
    shares = names.count_name(result.n_components) == "share"
    return "the share of the variance" if shares else "the number of components"


def _measured(result: Comparison, method: str) -> list[Any]:
    if method in result.settings.get("unswept", ()):
        return []
    return sorted({count for count in result.counts[method] if count is not None})


def _choice(study: Study, key: Key) -> str | None:
    """What is picked for a row, and where. Any pick on test images is owned up to."""
    rows = [(c.result, row) for c in study.cases if (row := c.rows.get(key))]
    sources, noun = {row["picked_on"] for _, row in rows}, count_noun(rows[0][0])
    if "test" in sources:
        return f"{noun} is picked on the test images, which is optimistic"
    if "training" not in sources:
        return f"{noun} is fixed" if any(row["n_components"] for _, row in rows) else None
    picked = [noun] * any(len(_measured(result, key[0])) > 1 for result, _ in rows)
    picked += dict.fromkeys(name for _, row in rows for name in row["tuned"] or ())
    verb = "are" if len(picked) > 1 else "is"
    return f"{listed(picked or ['the setting'])} {verb} picked inside each split's training images"


def picking(study: Study, classifier: str | None = None) -> str:
    """Where each method's count and settings were picked, with one classifier or with any."""
    keys = dict.fromkeys(key for case in study.cases for key in case.result.scores)
    choices = {
        k: _choice(study, k) for k in keys if classifier is None or k[1] in (classifier, "own")
    }
    groups: dict[str | None, dict[str, None]] = {}
    for key, choice in choices.items():
        alike = all(other == choice for (method, _), other in choices.items() if method == key[0])
        groups.setdefault(choice, {})[study.names[key[0]] if alike else study.names.pair(*key)] = (
            None
        )
    return " ".join(
        f"{capitalised(choice)}." if len(groups) == 1 else f"For {listed(methods)}, {choice}."
        for choice, methods in groups.items()
        if choice
    )


def caption(study: Study, classifier: str | None = None) -> str:
    """The data, the protocol, and where counts and settings were picked."""
    return f"{setup(study)} {picking(study, classifier)}".strip()


def edges(study: Study) -> str:
    """A warning of the methods whose grid may have been too short."""
    each = (case.result.settings.get("at_edge") or () for case in study.cases)
    if methods := list(dict.fromkeys(study.names[method] for own in each for method, *_ in own)):
        where = " in at least one condition" * (len(study.cases) > 1)
        return (
            f"The best count of {listed(methods)} lies at the edge of its grid{where}, so a wider "
            "grid may do better."
        )
    return ""


def _grid(counts: Sequence[Any]) -> str:
    steps = {round(b - a, 9) for a, b in pairwise(counts)}
    if len(counts) > 3 and len(steps) == 1:
        step = steps.pop()
        return f"{counts[0]} to {counts[-1]}" + f" in steps of {step}" * (step != 1)
    return listed(counts)


def grids(study: Study) -> str:
    """The counts that each method was run at, and the settings that were tried."""
    groups: dict[str, list[str]] = {}
    for method in study.methods:
        runs = [_measured(c.result, method) for c in study.cases if method in c.result.counts]
        if counts := sorted({count for run in runs for count in run}):
            # A limit that is not on the grid would hide the grid's steps.
            counts = counts if len(set(map(tuple, runs))) == 1 else max(runs, key=max)
            limited = " (as far as the data allow)" * any(run != counts for run in runs)
            groups.setdefault(_grid(counts) + limited, []).append(study.names[method])
    everyone = sum(map(len, groups.values())) == len(study.methods) and len(groups) == 1
    each = [grid + f" for {listed(own)}" * (not everyone) for grid, own in groups.items()]
    sentences = (
        [f"The values tried for {count_noun(study.first)} are {'; '.join(each)}."] if each else []
    )
    tried = {m: t.settings for case in study.cases for (m, _), t in case.result.tuning.items()}
    for method, candidates in tried.items():
        keys = dict.fromkeys(key for setting in candidates for key in setting)
        values = {k: dict.fromkeys(str(s[k]) for s in candidates if k in s) for k in keys}
        ranges = "; ".join(f"{key} = {', '.join(own)}" for key, own in values.items())
        sentences.append(f"For {study.names[method]}, the search covers {ranges}.")
    return " ".join(sentences)


def _series(phrases: Iterable[Phrase]) -> Iterator[Phrase]:
    *most, last = phrases
    for position, phrase in enumerate(most, 1):
        yield from (phrase, Phrase(", " if position < len(most) else " and "))
    yield last


def _estimator(study: Study, label: str, sources: Bibliography) -> Phrase:
    if citation := study.merged("citations").get(label):
        return Phrase(study.names[label], sources.given(label, citation))
    name = study.merged("registered").get(label) or ""
    if name.startswith("rs-"):
        return Phrase(study.names[label], sources.about("rs", name.removeprefix("rs-")))
    for prefix, words in {"after": "(a variant of", "described": "(as described in"}.items():
        if cited := sources.about(f"{prefix} {name}"):
            return Phrase(f"{study.names[label]} {words}", cited, ")")
    return Phrase(study.names[label], sources.about(name))


def _dataset(part: Study, sources: Bibliography) -> Phrase:
    name = dataset_name(part) or ""
    about = (part.settings.get("datasets") or {}).get(name) or {}
    cited = sources.given(name, about.get("citation"), about.get("bibtex"))
    # A file's name says nothing sure of what it holds, so only bundled data is cited unasked.
    source = about.get("source") or part.first.settings.get("data")
    return Phrase(_data(part), cited or (sources.about(source) if source in BUNDLED else []))


def paragraph(study: Study, sources: Bibliography) -> list[Phrase]:
    """The protocol, for the experiments section of a paper."""
    settings, datasets = study.first.settings, study.parts(DATASET)
    phrases = [Phrase("We compare " if len(study.methods) > 1 else "We evaluate ")]
    phrases += _series(_estimator(study, method, sources) for method in study.methods)
    phrases += [Phrase(" on "), *_series(_dataset(part, sources) for part in datasets), Phrase(".")]
    if study.classifiers != ["own"]:
        phrases.append(Phrase(" Features are classified by "))
        phrases += [*_series(_estimator(study, c, sources) for c in study.classifiers), Phrase(".")]
    spread = any(len(case.result.splits) > 1 for case in study.cases)
    sentences = [
        f"The protocol is {_splits(study)}. All methods share the same splits.",
        *(
            f"{axis.title} is varied over {listed(axis.values)}."
            for axis in study.varied
            if axis.name not in (DATASET, "cv", "corrupt")
        ),
        *_damage(study),
        grids(study),
        picking(study),
        f"We report the mean and the standard deviation of {study.names.metric} over the splits."
        if spread
        else f"We report {study.names.metric} on the test images.",
    ]
    phrases += [Phrase(f" {sentence}") for sentence in sentences if sentence]
    tests = f"{paired_testing(study)} {ranking_tests(study)}".strip()
    for sentence in dict.fromkeys(re.findall(r"\S.*?\.(?= [A-Z]|$)", tests)):
        phrases += [Phrase(f" {sentence[:-1]}", sources.about(*re.findall(r"[A-Z]\w+", sentence)))]
        phrases += [Phrase(".")]
    versions = settings.get("versions") or {}
    if "subspace2d" in versions:
        phrases.append(Phrase(f" We use subspace2d {versions['subspace2d']} and scikit-learn"))
        phrases += [Phrase("", sources.about("scikit-learn"))]
        phrases += [Phrase(f", with seed {settings.get('seed')}.")]
    return phrases


def paired_testing(study: Study) -> str:
    """How ours is tested against each other method; nothing if no method is ours."""
    if not any(case.tests for case in study.cases):
        return ""
    within = " within each condition" * (len(study.cases) > 1)
    how = " ".join(dict.fromkeys(describe_tests(case.result) for case in study.cases))
    return (
        f"{study.names[study.ours]} is tested against each other method by a two-sided paired test "
        f"at the {1 - statistics.LEVEL:.0%} level, with Holm's correction{within}. {how}"
    )


def can_rank(study: Study) -> bool:
    """Whether there are data sets and methods enough for tests across data sets."""
    return len(study.parts(DATASET)) > 1 and len(study.methods) > 1


def ranking_tests(study: Study) -> str:
    """How the methods are compared across data sets; nothing if there is only one."""
    if not can_rank(study):
        return ""
    each = ", each averaged over its conditions," * (len(study.varied) > 1)
    tests = ["Friedman's test in the form of Iman and Davenport", "Nemenyi's critical difference"]
    tests += ["Wilcoxon's signed-rank test with Holm's correction"]
    return f"Across the data sets{each} we use {listed(tests)}."


def as_text(phrases: Iterable[Phrase]) -> str:
    """With each citation as its keys in brackets."""
    return "".join(text + f" [{', '.join(keys)}]" * bool(keys) + end for text, keys, end in phrases)


def as_markdown(phrases: Iterable[Phrase]) -> str:
    """With citations as Pandoc reads them."""
    cite = "; @".join
    return (
        "".join(escaping.markdown(t) + f" [@{cite(k)}]" * bool(k) + end for t, k, end in phrases)
        + "\n"
    )


def as_latex(phrases: Iterable[Phrase]) -> str:
    """For ``\\input``."""
    text = "".join(
        latex.paragraph(t) + rf"~\cite{{{','.join(k)}}}" * bool(k) + end for t, k, end in phrases
    )
    return f"\\begin{{sloppypar}}\n{text}\n\\end{{sloppypar}}\n"
