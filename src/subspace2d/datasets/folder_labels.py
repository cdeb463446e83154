"""The classes that a tree's folders, or else its file names, give to its images."""

import glob
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from subspace2d.datasets.errors import InputError, announce, option, some
from subspace2d.datasets.file_names import normalize_label
from subspace2d.datasets.pictures import image_suffixes, suffix

_ROLE = re.compile(
    r"train|test|gallery|probe|query|enrol"
    r"|(?<![a-z])(e?val(id|idation|uation)?|dev)(?=[-_ ]*(\d|set|data|im|$))"
)
_SESSION = re.compile(
    r"(sess(ion)?|fold|split|visit)[-_ ]?\d+|session[-_ ]?[a-z]+|[a-z\d]+[-_ ]?session$"
)
_CONVENTIONS = [
    re.compile(r"(.*[^-_. ])[-_. ]+\(?\d+\)?$"),  # s01_02, George_W_Bush_0001, m-001-14, ann (2)
    re.compile(r"([^-_. ]+)"),  # subject02.happy, yaleB01_P00A+000E+00
    re.compile(r"(\D+)\d+$"),  # ann3
]
_BETWEEN_FIELDS = re.compile(r"([-_. ]+|(?<=\d)(?=[A-Za-z]))")
_SEXES = ({"m", "w"}, {"m", "f"}, {"male", "female"}, {"man", "woman"})


class UnclearClasses(InputError):
    """Paths that give classes in two ways. The images themselves can still be read."""


def labels_from_paths(source: str, names: Sequence[str]) -> dict[str, str] | None:
    """Give the label of each image that is in a class, or None if the paths show no classes.

    Folders that only wrap the others, or that are parts of one set, are passed over. The next
    folders are the classes. Where there are none, the classes lie in the file names.
    """
    by_parent = {
        parent: [normalize_label(part) or part for part in parent.split("/") if part]
        for parent in {name.rpartition("/")[0] for name in names}
    }
    folders = {name: by_parent[name.rpartition("/")[0]] for name in names}
    depth, wrapper = _pass_over_folders(source, by_parent.values())
    has_class_folders = any(len(each) > depth for each in by_parent.values())
    min_depth = depth + 1 if has_class_folders else depth
    kept = {name: each[depth:] for name, each in folders.items() if len(each) >= min_depth}
    loose = [name for name in names if name not in kept]
    if len(loose) >= len(kept):
        raise UnclearClasses(
            f"{source} has images both in folders and beside them ({some(loose, 2)}); leave one "
            f"kind out with {option('exclude')}, or give {option('label_pattern')}"
        )

    if has_class_folders:
        labels = {name: each[0] for name, each in kept.items()}
        if any(len(each) > 1 for each in kept.values()):
            _check_inner_folders(source, kept)
        else:
            _check_file_names(source, labels)
    else:
        labels = _labels_in_file_names(source, list(kept))
        if not labels and wrapper:
            labels = dict.fromkeys(kept, wrapper)
    if labels and loose:
        announce(f"{source}: skipped images that are in no class folder: {some(loose)}")
    return labels or None


def _pass_over_folders(source: str, paths: Collection[list[str]]) -> tuple[int, str | None]:
    """Give the depth at which classes may begin, and the one folder above them, if it is one."""
    depth = 0
    wrapper = None
    while True:
        folders = {path[depth] for path in paths if len(path) > depth}
        if _are_parts(folders):
            parts = some(sorted(folders))
            announce(f"{source}: {parts} are read as parts of one set, not as classes")
            wrapper = None
        elif len(folders) == 1:
            [wrapper] = folders
        else:
            return depth, wrapper
        depth += 1


def _are_parts(folders: Iterable[str]) -> bool:
    """Tell whether folders are named as parts of a set: TrainDatabase, test-data, session2."""
    matches = [_SESSION.search(name) or _ROLE.search(name) for name in map(str.casefold, folders)]
    # The parts must differ, since test1 and test2, or ann_train and bob_train, are classes.
    return all(matches) and len({match[0] for match in matches if match}) > 1


def _check_inner_folders(source: str, folders: dict[str, list[str]]) -> None:
    """Announce that the outer folders are the classes, or ask if the inner ones are as likely."""
    outer = sorted({each[0] for each in folders.values()})
    nested = {name: each for name, each in folders.items() if len(each) > 1}
    inner = {each[1] for each in nested.values()}
    shared = _recurring((each[0], each[1]) for each in nested.values())
    example = next(iter(nested))
    if len(shared) > len(inner) / 2 and len(shared) >= len(outer) and not _are_parts(shared):
        above = "[^/]+/" * (example.count("/") - len(nested[example]))
        raise UnclearClasses(
            f"{source}: the folders {some(outer, 3)} hold the same folders, {some(shared, 3)}, so "
            f"either could be the classes. Give {option('label_pattern')} "
            f"'^{above}[^/]+/([^/]+)/' for the inner ones, or '^{above}([^/]+)/' for the outer"
        )
    message = (
        f"{source}: folders are nested, and the outer one is taken as the class "
        f"({example} is '{nested[example][0]}'); {option('label_pattern')} chooses otherwise"
    )
    if shared:
        choices = " or ".join(f"'{glob.escape(each)}'" for each in shared[:4])
        message += (
            f". All that is in {some(shared)} is read as samples; if that is masks or maps, "
            f"leave it out with {option('exclude')} {choices}"
        )
    announce(message)


def _recurring(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """Give the second names that go with more than one first name."""
    firsts = defaultdict(set)
    for first, second in pairs:
        firsts[second].add(first)
    return [second for second, each in firsts.items() if len(each) > 1]


def _check_file_names(source: str, labels: dict[str, str]) -> None:
    """Warn where the file names make more classes than the folders, and cut across them."""
    pairs = []
    for name, label in labels.items():
        match = _CONVENTIONS[0].match(_stem(name))
        if not match:
            return
        pairs.append((label, match[1]))
    shared = _recurring(pairs)
    if len(shared) > len(set(labels.values())):
        announce(
            f"{source}: the folders are taken as the classes, but files named {some(shared, 3)} "
            f"recur in them; if those are the classes, give {option('label_pattern')} "
            "'([^/]+)[-_. ]\\d+[^/]*$'"
        )


def _stem(name: str) -> str:
    file = name.rpartition("/")[2]
    is_known = suffix(name) in image_suffixes() or suffix(name) == ".npy"
    return normalize_label(file.rpartition(".")[0] if is_known else file)


def _labels_in_file_names(source: str, names: Sequence[str]) -> dict[str, str]:
    """Give the labels by the first convention that groups the files into classes, if any does."""
    stems = list(map(_stem, names))
    for convention in _CONVENTIONS:
        labels = [match[1] for stem in stems if (match := convention.match(stem))]
        classes = list(dict.fromkeys(labels))
        if len(labels) == len(stems) and 1 < len(classes) < len(labels):
            if "".join(stems).isdecimal():
                raise UnclearClasses(
                    f"{source}: the files are only numbered ({some(names, 2)}), and the numbers "
                    f"recur. If each number is a class, give {option('label_pattern')} "
                    "'(\\d+)[^/]*$'; otherwise list 'path,label' rows in a CSV file"
                )
            _check_fields(source, classes)
            announce(
                f"{source}: took {len(classes):,} classes from the file names ({names[0]} is "
                f"'{labels[0]}'); {option('label_pattern')} chooses otherwise"
            )
            return dict(zip(names, labels, strict=True))
    return {}


def _check_fields(source: str, classes: list[str]) -> None:
    """Ask where two fields of the labels vary independently, as a person and a session do."""
    # Fields stand at the even places, and what separates them at the odd ones.
    split = [_BETWEEN_FIELDS.split(label) for label in classes]
    if len({len(pieces) for pieces in split}) > 1:
        return
    if {pieces[0].casefold() for pieces in split} in _SEXES:  # In the AR set, m-001 is not w-001.
        split = [["".join(pieces[:3]), *pieces[3:]] for pieces in split]
    values = [set(column) for column in zip(*split, strict=True)]
    for place in range(0, len(values), 2):
        field = [pieces[place] for pieces in split]
        rest = ["/".join(pieces[:place] + pieces[place + 1 :]) for pieces in split]
        field_recurs = len(_recurring(zip(rest, field, strict=True))) > 1
        rest_recurs = len(_recurring(zip(field, rest, strict=True))) > 1
        most_pairs_occur = 2 * len(classes) > len(set(field)) * len(set(rest))
        if field_recurs and rest_recurs and most_pairs_occur:
            raise UnclearClasses(
                f"{source}: the file names begin {some(classes, 4)}, and one field may be a "
                f"session or a view of the same class. Choose the classes with "
                f"{option('label_pattern')}: {_field_patterns(values)} to keep all "
                f"{len(classes):,} apart"
            )


def _field_patterns(values: list[set[str]]) -> str:
    """List a pattern for each field that varies, and then one for all the fields together."""
    parts = []
    for place, seen in enumerate(values):
        word = r"\d+" if "".join(seen).isdecimal() else "[^-_. /]+"
        if len(seen) == 1:
            parts.append(re.escape(min(seen)))
        elif place % 2 == 1:
            parts.append("[-_. ]*")
        elif re.search("[-_. ]", min(seen)):  # A sex and a number.
            parts.append(f"{word}[-_. ]{word}")
        else:
            parts.append(word)
    choices = []
    for place in range(0, len(values), 2):
        if len(values[place]) > 1:
            pattern = "".join([*parts[:place], f"({parts[place]})", *parts[place + 1 :]])
            choices.append(f"'{pattern}' for {some(sorted(values[place]), 2)}")
    return f"{'; '.join(choices)}; or '({''.join(parts)})'"
