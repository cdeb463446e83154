"""Small pieces of English, and names that are safe for files."""

import re
from collections.abc import Iterable, Mapping, Sequence

from subspace2d.evaluation.rows import SummaryRow


def listed(items: Iterable[object], conjunction: str = "and") -> str:
    """As in "a, b and c"."""
    *most, last = map(str, items)
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def counted(number: int, noun: str) -> str:
    """As in "1 image" and "1,200 images"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}es" if noun.endswith("s") else f"{number:,} {noun}s"


def joined(*sentences: str) -> str:
    """Those sentences that are not empty, as one paragraph."""
    return " ".join(sentence for sentence in sentences if sentence)


def titled(title: str, detail: str | None) -> str:
    """As in "Accuracy: ORL", or the title alone if there is no detail."""
    return f"{title}: {detail}" if detail else title


def dashed(*words: str) -> str:
    """Those words that are not empty, as the name of a file."""
    return "-".join(word for word in words if word)


def slugs(names: Iterable[str]) -> dict[str, str]:
    """For each name, a distinct word that is safe in the name of a file and in a LaTeX label.

    A lone empty name, as that of no classifier, stays empty.
    """
    names = list(dict.fromkeys(names))
    if names == [""]:
        return {"": ""}
    words = [re.sub("[^a-z0-9]+", "-", name.lower())[:40].strip("-") for name in names]
    if len(set(words) - {""}) < len(words):
        words = [f"{place}-{word}".strip("-") for place, word in enumerate(words, 1)]
    return dict(zip(names, words, strict=True))


def are_shares(dimensions: Sequence[int | float]) -> bool:
    """True if these are all shares of the variance, and not numbers of components."""
    return bool(dimensions) and all(isinstance(dimension, float) for dimension in dimensions)


def dimension_symbol(dimensions: Sequence[int | float]) -> str:
    """The head of a column of these dimensions."""
    return "share" if are_shares(dimensions) else "k"


def dimension_noun(dimensions: Sequence[int | float]) -> str:
    """What these dimensions are, in a sentence."""
    return "the share of the variance" if are_shares(dimensions) else "the number of components"


def p_text(value: float) -> str:
    """A p-value in a sentence."""
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def shape_text(shape: Sequence[int]) -> str:
    """With a sign of multiplication."""
    return "\u00d7".join(map(str, shape))


def _setting_text(setting: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in setting.items())


def tuned_text(row: SummaryRow) -> str:
    """The setting that was picked, as "p = 1, s = 2", and any that did as well on inner folds."""
    text, tied = _setting_text(row.tuned or {}), row.tuned_ties
    if not tied:
        return text
    others = "; ".join(map(_setting_text, tied)) if len(tied) < 4 else f"{len(tied)} other settings"
    return f"{text} (a tie with {others})"
