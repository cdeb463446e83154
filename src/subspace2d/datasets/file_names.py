"""What paths say: their order, which to leave out, and the label that a pattern finds."""

import os
import re
import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from subspace2d.datasets.errors import InputError, announce, option

_DIGITS = re.compile("([0-9]+)")


def composed(text: str) -> str:
    """Give accents one spelling, since macOS stores them apart from their letters."""
    return unicodedata.normalize("NFC", text)


def normalize_label(text: str) -> str:
    """Give a label the one spelling that it has from any source: NFC, without outer spaces."""
    return composed(text).strip()


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Give a sort key that puts 2.pgm before 10.pgm, whatever the system and locale."""
    name = composed(name)
    parts: list[str | int] = list(_DIGITS.split(name.casefold()))
    parts[1::2] = map(int, parts[1::2])
    return parts, name


def matching(names: Sequence[str], wildcard: str) -> set[str]:
    """Give the paths of which a wildcard matches a folder, the file name, or a run of those."""
    wanted = composed(wildcard).replace("\\", "/").removeprefix("./").strip("/").split("/")
    return {name for name in names if _has_run(composed(name).split("/"), wanted)}


def excluded(names: Sequence[str], patterns: Sequence[str] | None) -> set[str]:
    """Give the paths that any of these wildcards matches."""
    result: set[str] = set()
    for pattern in patterns or ():
        hits = matching(names, pattern)
        if not hits:
            announce(f"{option('exclude')} '{pattern}' matches no file")
        result |= hits
    return result


def wildcard_for(paths: set[str], others: set[str]) -> str | None:
    """Give a folder's name, a word or an ending that excludes these paths and no others."""
    start = os.path.commonprefix([*paths, *others]).rfind("/") + 1  # noqa: RUF071
    paths, others = ({path[start:] for path in each} for each in (paths, others))
    *folders, file = min(paths).split("/")
    words = [f"*{word}*" for word in re.findall(r"[^\W\d_]+", file.rpartition(".")[0])]
    for wildcard in [*reversed(folders), *words, f"*.{file.rpartition('.')[2]}"]:
        if {p for p in paths | others if _has_run(p.split("/"), [wildcard])} == paths:
            return wildcard
    return None


def _has_run(parts: list[str], wanted: list[str]) -> bool:
    starts = range(len(parts) - len(wanted) + 1)
    return any(all(map(fnmatchcase, parts[start:], wanted)) for start in starts)


def labels_by_pattern(names: Sequence[str], text: str) -> np.ndarray:
    """Take each label from the pattern's first group, or its whole match."""
    pattern, labels = re.compile(composed(text)), []
    for name in map(composed, names):
        match = pattern.search(name) or pattern.search(name.rpartition("/")[2])
        label = match and normalize_label(match[min(pattern.groups, 1)] or "")
        if not label:
            raise InputError(
                f"{option('label_pattern')} '{text}' finds no label in {name}; mend "
                f"the pattern, or leave the file out with {option('exclude')}"
            )
        labels.append(label)
    return np.array(labels)
