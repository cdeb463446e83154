"""The classes that a tree's folders, or else its file names, give to its images."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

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


def labels_by_layout(source: str, names: Sequence[str]) -> list[str | None] | None:
    """Take labels from the folders or else the file names; None marks an image in no class."""
    parents = [name.rpartition("/")[0] for name in names]
    split = {
        p: [normalize_label(part) or part for part in p.split("/") if part] for p in {*parents}
    }
    folders = [split[parent] for parent in parents]
    wrapper, depth = None, 0
    while tops := {folder[depth] for folder in folders if folder[depth:]}:
        if _are_parts(tops):
            announce(f"{source}: {some(sorted(tops))} are read as parts of one set, not as classes")
            wrapper = None
        elif len(tops) == 1:
            [wrapper] = tops
        else:
            break
        depth += 1

    # The classes are the folders at this depth or, where there are none, lie in the file names.
    placed = [len(folder) >= depth + bool(tops) for folder in folders]
    loose = [name for name, is_placed in zip(names, placed, strict=True) if not is_placed]
    if 2 * len(loose) >= len(names):
        raise UnclearClasses(
            f"{source} has images both in folders and beside them ({some(loose, 2)}); leave one "
            f"kind out with {option('exclude')}, or give {option('label_pattern')}"
        )
    kept = [name for name, is_placed in zip(names, placed, strict=True) if is_placed]
    if tops:
        inner = [folder[depth:] for folder in folders if folder[depth:]]
        labels = _outer_folders(source, kept, inner)
    elif (in_names := _labels_in_file_names(source, kept)) is not None:
        labels = in_names
    elif wrapper:
        labels = [wrapper] * len(kept)
    else:
        return None
    if loose:
        announce(f"{source}: skipped images that are in no class folder: {some(loose)}")
    remaining = iter(labels)
    return [next(remaining) if is_placed else None for is_placed in placed]


def _are_parts(folders: Iterable[str]) -> bool:
    """Tell whether folders are named as parts of a set: TrainDatabase, test-data, session2."""
    matches = [_SESSION.search(name) or _ROLE.search(name) for name in map(str.casefold, folders)]
    # The parts must differ, since test1 and test2, or ann_train and bob_train, are classes.
    return all(matches) and len({match[0] for match in matches if match}) > 1


def _outer_folders(source: str, names: Sequence[str], folders: list[list[str]]) -> list[str]:
    """Take the outer folders as the classes, unless what they hold is as likely to be."""
    labels = [folder[0] for folder in folders]
    nested = [(name, folder) for name, folder in zip(names, folders, strict=True) if folder[1:]]
    if nested:
        name, folder = nested[0]
        inner = _recurring((folder[0], folder[1]) for _, folder in nested)
        most = len(inner) > len({folder[1] for _, folder in nested}) / 2
        if most and len(inner) >= len(set(labels)) and not _are_parts(inner):
            above = name.count("/") - len(folder)
            outer_pattern, inner_pattern = (
                "^" + "[^/]+/" * n + "([^/]+)/" for n in (above, above + 1)
            )
            raise UnclearClasses(
                f"{source}: the folders {some(sorted(set(labels)), 3)} hold the same folders, "
                f"{some(inner, 3)}, so either could be the classes. Give {option('label_pattern')} "
                f"'{inner_pattern}' for the inner ones, or '{outer_pattern}' for the outer"
            )
        message = (
            f"{source}: folders are nested, and the outer one is taken as the class "
            f"({name} is '{folder[0]}'); {option('label_pattern')} chooses otherwise"
        )
        if inner:
            choices = " or ".join(f"'{glob.escape(each)}'" for each in inner[:4])
            message += (
                f". All that is in {some(inner)} is read as samples; if that is masks or maps, "
                f"leave it out with {option('exclude')} {choices}"
            )
        announce(message)
    else:
        _check_file_names(source, names, labels)
    return labels


def _recurring(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """Give the second names that go with more than one first name."""
    firsts = defaultdict(set)
    for first, second in pairs:
        firsts[second].add(first)
    return [second for second, each in firsts.items() if len(each) > 1]


def _check_file_names(source: str, names: Sequence[str], labels: list[str]) -> None:
    """Warn where the file names make more classes than the folders, and cut across them."""
    pairs = []
    for label, name in zip(labels, names, strict=True):
        if not (match := _CONVENTIONS[0].match(_stem(name))):
            return
        pairs.append((label, match[1]))
    if len(shared := _recurring(pairs)) > len(set(labels)):
        announce(
            f"{source}: the folders are taken as the classes, but files named {some(shared, 3)} "
            f"recur in them; if those are the classes, give {option('label_pattern')} "
            "'([^/]+)[-_. ]\\d+[^/]*$'"
        )


def _stem(name: str) -> str:
    file, ending = name.rpartition("/")[2], suffix(name)
    is_known = ending in image_suffixes() or ending == ".npy"
    return normalize_label(file.rpartition(".")[0] if is_known else file)


def _labels_in_file_names(source: str, names: Sequence[str]) -> list[str] | None:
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
            return labels
    return None


def _check_fields(source: str, classes: list[str]) -> None:
    """Ask where two fields of the labels vary independently, as a person and a session do."""
    pieces = [_BETWEEN_FIELDS.split(label) for label in classes]  # Fields, and what parts them.
    if len({len(each) for each in pieces}) > 1:
        return
    if {each[0].casefold() for each in pieces} in _SEXES:  # In the AR set, m-001 is not w-001.
        pieces = [["".join(each[:3]), *each[3:]] for each in pieces]
    columns = [set(column) for column in zip(*pieces, strict=True)]
    for n in range(0, len(columns), 2):
        pairs = [("/".join(each[:n] + each[n + 1 :]), each[n]) for each in pieces]
        n_others = len({others for others, _ in pairs})
        crossed = len(_recurring(pairs)) > 1 and len(_recurring((b, a) for a, b in pairs)) > 1
        if crossed and 2 * len(classes) > n_others * len(columns[n]):
            raise _unclear_fields(source, classes, columns)


def _unclear_fields(source: str, classes: list[str], columns: list[set[str]]) -> UnclearClasses:
    def expression(values: set[str]) -> str:
        if len(values) == 1:
            return re.escape(min(values))
        field = r"\d+" if "".join(values).isdecimal() else "[^-_. /]+"
        return field + f"[-_. ]{field}" * bool(re.search("[-_. ]", min(values)))

    parts = [
        expression(values) if n % 2 == 0 or len(values) == 1 else "[-_. ]*"
        for n, values in enumerate(columns)
    ]
    choices = [
        f"'{''.join(parts[:n])}({parts[n]}){''.join(parts[n + 1 :])}' for {some(sorted(values), 2)}"
        for n, values in enumerate(columns)
        if n % 2 == 0 and len(values) > 1
    ]
    return UnclearClasses(
        f"{source}: the file names begin {some(classes, 4)}, and one field may be a session or a "
        f"view of the same class. Choose the classes with {option('label_pattern')}: "
        f"{'; '.join(choices)}; or '({''.join(parts)})' to keep all {len(classes):,} apart"
    )
