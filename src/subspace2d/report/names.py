"""What methods, metrics, data, splits and damage are called in print."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from subspace2d.evaluation.corruption import Corruption
from subspace2d.evaluation.results import Comparison

_SHARES = re.compile(r"(balanced_)?accuracy|(precision|recall|f1|jaccard)(_[a-z]+)?")
_FOLDS = {None: "", "stratified": "stratified ", "grouped": "grouped "}
_DAMAGE = {
    "block": ("occluded", "have {area} of their area hidden by a block of black and white dots"),
    "salt-pepper": ("speckled", "have salt-and-pepper noise on {area} of their pixels"),
    "gaussian": (
        "noisy",
        "have Gaussian noise on {area} of their pixels, with a standard deviation of {sigma} times "
        "the range of the pixels",
    ),
}
_PARTS = {"train": "training", "test": "test", "both": "training and test"}


class Names:
    """The names and the unit of a result: as published or, if ``plain``, as the user typed them."""

    def __init__(self, settings: Mapping[str, Any], *, plain: bool = False) -> None:
        titles = {} if plain else settings.get("titles") or {}
        uses = Counter(titles.values())
        self._titles = {
            label: title if uses[title] == 1 or label == title else _told_apart(label, title)
            for label, title in titles.items()
        }
        scoring = str(settings.get("scoring") or "accuracy")
        self.metric = re.sub(r"^f1", "F1", scoring.replace("_", " "))
        self.percent = not plain and bool(_SHARES.fullmatch(scoring))
        self.scale = 100 if self.percent else 1
        self.format = ".2f" if self.percent else ".4f"
        self.heading = capitalised(self.metric) + " (%)" * self.percent

    def __getitem__(self, label: str) -> str:
        return self._titles.get(label, label)

    def figure(self, score: float) -> str:
        """A score in a sentence."""
        return f"{self.scale * score:{self.format}}" + "%" * self.percent

    def pair(self, method: str, classifier: str) -> str:
        """A method with its classifier, unless it is its own."""
        return self[method] if classifier == "own" else f"{self[method]} with {self[classifier]}"


def _told_apart(label: str, title: str) -> str:
    _, colon, settings = label.partition(":")
    return f"{title} ({settings.replace(':', ', ') if colon else label})"


def capitalised(text: str) -> str:
    """With a capital first letter, and the others as they are."""
    return text[:1].upper() + text[1:]


def listed(items: Iterable[object]) -> str:
    """As in "a, b and c"."""
    *most, last = map(str, items)
    return f"{', '.join(most)} and {last}" if most else last


def counted(number: int, noun: str) -> str:
    """As in "1 image" and "1,200 images"."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def slugs(names: Iterable[str]) -> dict[str, str]:
    """For each name, a distinct word that is safe in the name of a file and in a LaTeX label."""
    names = list(dict.fromkeys(names))
    words = [re.sub("[^a-z0-9]+", "-", name.lower())[:40].strip("-") for name in names]
    if len(set(words) - {""}) < len(words):
        words = [f"{place}-{word}".strip("-") for place, word in enumerate(words, 1)]
    return dict(zip(names, words, strict=True))


def count_name(counts: Sequence[Any]) -> str:
    """What to call a column of these counts."""
    return "share" if all(isinstance(count, float) for count in counts) else "k"


def setting_text(setting: Mapping[str, object]) -> str:
    """As in "p = 1, s = 2"."""
    return ", ".join(f"{name} = {value}" for name, value in setting.items())


def tuned_text(row: Mapping[str, Any]) -> str:
    """The setting of a row of a summary, and any that did as well inside the training images."""
    text, tied = setting_text(row["tuned"] or {}), row["tuned_ties"]
    if not tied:
        return text
    others = "; ".join(map(setting_text, tied)) if len(tied) < 4 else f"{len(tied)} other settings"
    return f"{text} (a tie with {others})"


def data_name(settings: Mapping[str, Any]) -> str | None:
    """The last part of the data's path, if the result knows it."""
    return (Path(settings["data"]).name or settings["data"]) if "data" in settings else None


def size_text(shape: Sequence[int]) -> str:
    """With a sign of multiplication."""
    return "\u00d7".join(map(str, shape))


def data_text(result: Comparison) -> str:
    """The number and size of the images, and the number of classes."""
    shape = result.settings.get("image_shape")
    size = f" of {size_text(shape)}" if shape else ""
    return f"{counted(len(result.codes), 'image')}{size} in {counted(len(result.classes), 'class')}"


def _read_cv(cv: object) -> tuple[str | None, int, int] | None:
    match = re.fullmatch(
        r"(?:([a-z-]+):)?(\d+)(?:[x\u00d7](\d+))?", str(cv).replace(" ", "").lower()
    )
    return (match[1], int(match[2]), int(match[3] or 1)) if match else None


def cv_label(cv: str) -> str:
    """The splits, for the head of a column."""
    match _read_cv(cv):
        case "per-class", number, _:
            return f"{number} per class"
        case "first", number, _:
            return f"first {number}"
        case kind, folds, _ if kind in _FOLDS:
            return f"{_FOLDS[kind]}{folds}-fold"
    return cv


def cv_text(results: Sequence[Comparison]) -> str:
    """The splits of all these results, as a noun phrase."""
    kinds: dict[tuple[str | None, int], dict[int, None]] = {}
    phrases = []
    for result in results:
        cv = result.settings.get("cv")
        if (read := _read_cv(cv)) and not str(cv).strip().isdecimal():
            kinds.setdefault((read[0], read[2]), {})[read[1]] = None
        else:
            source = f" by {cv}" if cv and not read else ""
            phrases.append(f"{counted(len(result.splits), 'split')}{source}")
    for (kind, repeats), numbers in kinds.items():
        some = listed(numbers).replace(" and ", " or ")
        images = "image" if some == "1" else "images"
        if kind == "per-class":
            splits = counted(repeats, "random split")
            phrases.append(f"{splits} with {some} training {images} per class")
        elif kind == "first":
            phrases.append(f"training on the first {some} {images} of each class")
        else:
            folds = f"{_FOLDS.get(kind, '')}{some}-fold cross-validation"
            phrases.append(f"{repeats} repeats of {folds}" if repeats > 1 else folds)
    return listed(dict.fromkeys(phrases))


def _read_noise(text: str) -> Corruption | None:
    """None for a user's function, which is recorded as NAME:on=PART whatever its name."""
    try:
        return None if re.fullmatch(r"\w+:on=\w+", text) else Corruption.read(text)
    except ValueError:
        return None


def is_clean(corrupt: object) -> bool:
    """Whether this value of ``corrupt`` damages nothing."""
    return corrupt in (None, "none")


def damage_label(corrupt: str) -> str:
    """The damage, for the head of a column."""
    if (noise := _read_noise(corrupt)) is None:
        return "clean" if is_clean(corrupt) else corrupt
    images = "images" if noise.on == "train" else f"{_PARTS[noise.on]} images"
    extra = re.findall(r"(area|sigma)\s*=\s*([^:]+)", corrupt)
    label = f"{noise.share * 100:g}% of {images} {_DAMAGE[noise.kind][0]}"
    return ", ".join([label, *map(" ".join, extra)])


def damage_text(corrupt: str) -> str:
    """What is done to the images, as a clause."""
    if (noise := _read_noise(corrupt)) is None:
        return f"images are damaged by {corrupt}"
    how = _DAMAGE[noise.kind][1].format(area=f"{noise.area * 100:g}%", sigma=noise.sigma)
    return f"{noise.share * 100:g}% of the {_PARTS[noise.on]} images {how}"
