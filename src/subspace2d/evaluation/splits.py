"""What ``cv`` means."""

import math
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import model_selection as selection

Split: TypeAlias = tuple[np.ndarray, np.ndarray]
"""The positions of the training images, and of the test images."""

_FORMS = (
    "10x10, stratified:10x10, grouped:5x2, per-class:5x30, first:7, holdout:0.3x10 or leave-one-out"
)
_TEXT = re.compile(r"(?:(stratified|grouped|per-class|first):)?(\d+)(?:[x\u00d7](\d+))?")
_HOLDOUT = re.compile(r"holdout:(\d*\.?\d+)(?:[x\u00d7](\d+))?")
_FIXED_LABELS = {"test": "test set", "files": "split files", "given": "given splits"}
MOST_SPLITS = 100_000


@dataclass(frozen=True, eq=False)
class FixedSplits:
    """Splits that come with the data, as a value of ``cv``. A result records their ``text``."""

    text: str
    pairs: Sequence[Sequence[ArrayLike]]

    def __repr__(self) -> str:
        return repr(self.text)


@dataclass(frozen=True)
class CrossValidation:
    """A value of ``cv``, as a result records it and a report names it.

    Attributes
    ----------
    text : str or None
        What the user wrote, or a splitter's ``repr``. None for a number or a list of splits.
    kind : str
        "random", "stratified", "grouped", "per-class", "first", "holdout" or "leave-one-out". A
        number as text is "ordered": scikit-learn's stratified folds, without shuffling. Those of
        `FixedSplits` are "test" (a test set), "files" and "given" (index lists). Anything else is
        "other".
    number : int
        The folds or, for "per-class" and "first", the training images of each class.
    repeats : int
    share : float
        For "holdout", the share of the images that is tested.
    name : str
        What the user calls fixed splits, if anything.
    """

    text: str | None = None
    kind: str = "other"
    number: int = 0
    repeats: int = 1
    share: float = 0.0
    name: str = ""

    @classmethod
    def read(cls, cv: object) -> Self:
        """Read the argument ``cv``, or the text by which a result recorded it."""
        if isinstance(cv, FixedSplits):
            cv = cv.text
        if not isinstance(cv, str):
            return cls(repr(cv) if hasattr(cv, "split") else None)
        kind, _, name = cv.partition(":")
        if kind in _FIXED_LABELS:
            return cls(cv, kind, name=name)
        text = cv.replace(" ", "").lower()
        if text == "leave-one-out":
            return cls(cv, text)
        if match := _HOLDOUT.fullmatch(text):
            return cls(cv, "holdout", repeats=int(match[2] or 1), share=float(match[1]))
        match = _TEXT.fullmatch(text)
        if match is None:
            return cls(cv)
        kind, number, repeats = match.groups()
        if kind == "first" and repeats:
            return cls(cv)
        if kind is None:
            kind = "random" if repeats else "ordered"
        return cls(cv, kind, int(number), int(repeats or 1))

    @property
    def is_per_class(self) -> bool:
        """True if ``number`` is that of the training images of each class, and not of folds."""
        return self.kind in ("per-class", "first")

    @property
    def is_fixed(self) -> bool:
        """True if the splits came with the data, as `FixedSplits`."""
        return self.kind in _FIXED_LABELS

    @property
    def label(self) -> str:
        """A few words for the head of a column."""
        if self.kind == "other":
            return str(self.text)
        if self.is_fixed:
            return self.name or _FIXED_LABELS[self.kind]
        if self.kind == "leave-one-out":
            return self.kind
        if self.kind == "holdout":
            return f"{self.share * 100:g}% held out"
        if self.kind == "per-class":
            return f"{self.number} per class"
        if self.kind == "first":
            return f"first {self.number}"
        if self.kind in ("stratified", "grouped"):
            return f"{self.kind} {self.number}-fold"
        return f"{self.number}-fold"


def default_cv(codes: np.ndarray) -> str:
    """Ten stratified folds, or as many as the median class has images."""
    return f"stratified:{np.clip(int(np.median(np.bincount(codes))), 2, 10)}x1"


def make_splits(
    cv: object, classes: np.ndarray, codes: np.ndarray, groups: ArrayLike | None, seed: int
) -> list[Split]:
    """Turn ``cv`` into checked splits of the images, whose classes are ``classes[codes]``."""
    if groups is not None and (n_groups := len(np.atleast_1d(groups))) != len(codes):
        raise ValueError(f"There are {len(codes)} images but {n_groups} groups.")
    if len(classes) == len(codes):
        raise ValueError(
            f"Each of the {len(classes)} classes has only one image, so no class can be both "
            "trained on and tested. Add images, or check that the labels name the classes and not "
            "the single images."
        )
    if isinstance(cv, Integral):
        cv = str(cv)
    scheme = CrossValidation.read(cv)
    pairs: Iterable[Sequence[ArrayLike]]
    if isinstance(cv, FixedSplits):
        pairs = cv.pairs
    elif scheme.kind != "other" and not scheme.is_fixed:
        pairs = _built_in_splits(scheme, classes, codes, groups, seed)
    elif isinstance(cv, str):
        raise ValueError(f"Write cv as {_FORMS}; got {cv!r}.")
    elif isinstance(cv, Iterable) and not hasattr(cv, "split"):
        pairs = cv
    else:
        splitter = selection.check_cv(cv, codes, classifier=True)
        pairs = splitter.split(codes, classes[codes], groups)
    splits = [_checked(pair, number, len(codes)) for number, pair in enumerate(pairs)]
    if not splits:
        raise ValueError("cv gives no splits.")
    _warn_of_repeats(splits, len(codes))
    return splits


def given_sizes(cv: object, splits: Sequence[Split]) -> tuple[int, ...]:
    """The numbers of training and test images, if the user gave splits that all have the same."""
    sizes = {(len(train), len(test)) for train, test in splits}
    return sizes.pop() if isinstance(cv, FixedSplits | list | tuple) and len(sizes) == 1 else ()


def split_kinds(splits: Sequence[Split], n: int) -> tuple[NDArray[np.intp], int]:
    """A number for each split, shared by equal ones; and how many parts the splits deal out.

    Images that are together in every split, as those of a group are, make one part.
    """
    # A set is known by the sum of its members' random 64-bit tags.
    rng = np.random.default_rng(0)
    image_tags, split_tags = (
        rng.integers(2**64, size=(2, k), dtype=np.uint64) for k in (n, len(splits))
    )
    of_splits, of_images = np.zeros((len(splits), 2), np.uint64), np.zeros(n, np.uint64)
    for number, split in enumerate(splits):
        for side, members in enumerate(split):
            of_splits[number, side] = image_tags[side, members].sum()
            of_images[members] += split_tags[side, number]
    kinds = np.unique(of_splits.sum(axis=1), return_inverse=True)[1]
    return kinds, int(np.count_nonzero(np.unique(of_images)))


def independent_repeats(splits: Sequence[Split], n: int) -> NDArray[np.intp]:
    """The numbers of the splits of each distinct random draw, (draws, splits in a draw).

    Folds that between them test each image once are one draw, and any other split is one by
    itself. Splits that differ in size, or that all train or all test on the same images, are not
    random draws.
    """
    tested = np.concatenate([test for _, test in splits])
    distinct = np.unique(tested)
    ends = np.cumsum([len(test) for _, test in splits])
    n_folds = int(np.searchsorted(ends, len(distinct))) + 1
    passes = np.split(tested, ends[n_folds - 1 : -1 : n_folds])
    if len(splits) % n_folds or not all(np.array_equal(np.sort(p), distinct) for p in passes):
        n_folds = 1
    sizes_differ = n_folds == 1 and len({len(train) for train, _ in splits}) > 1
    has_fixed_side = any(
        all(np.array_equal(split[side], splits[0][side]) for split in splits) for side in (0, 1)
    )
    if sizes_differ or has_fixed_side:
        return np.zeros((0, 1), np.intp)
    draws = np.sort(split_kinds(splits, n)[0].reshape(-1, n_folds), axis=1)
    firsts = np.unique(draws, axis=0, return_index=True)[1]
    return np.arange(len(splits)).reshape(-1, n_folds)[np.sort(firsts)]


def _warn_of_repeats(splits: list[Split], n: int) -> None:
    """Warn if at least half the work adds nothing to the degrees of freedom."""
    kinds, n_parts = split_kinds(splits, n)
    n_distinct = kinds.max() + 1
    if 2 * (worth := min(n_distinct, n_parts)) <= len(splits):
        warnings.warn(
            f"The {len(splits)} splits repeat themselves: {n_distinct} are distinct, and they deal "
            f"out only {n_parts} groups of images. Intervals and tests count them as {worth}. More "
            "repeats add little; more groups or images would.",
            stacklevel=4,
        )


def _smallest(classes: np.ndarray, codes: np.ndarray) -> tuple[int, str]:
    sizes = np.bincount(codes)
    return int(sizes.min()), f"class '{classes[sizes.argmin()]}' has only {sizes.min()} image(s)"


def _check_folds(
    folds: int, classes: np.ndarray, codes: np.ndarray, stratified: bool = True
) -> None:
    most = int(np.bincount(codes).max()) if stratified else len(codes)
    if folds < 2:
        raise ValueError(f"There must be 2 folds or more; got {folds}.")
    if folds > most:
        reason = "the size of the largest class" if stratified else "the number of images"
        raise ValueError(f"There can be at most {most} folds, {reason}; got {folds}. Use fewer.")
    least, reason = _smallest(classes, codes)
    if folds > least:
        warnings.warn(f"There are {folds} folds, but {reason}: some folds lack it.", stacklevel=4)


def _built_in_splits(
    cv: CrossValidation, classes: np.ndarray, codes: np.ndarray, groups: ArrayLike | None, seed: int
) -> Iterable[Split]:
    if groups is not None and cv.kind != "grouped":
        raise ValueError(
            f"cv={cv.text!r} would ignore the groups. Use grouped folds, as 'grouped:5'."
        )
    if cv.kind != "ordered" and not 1 <= _count_splits(cv, len(codes)) <= MOST_SPLITS:
        raise ValueError(f"cv must give from 1 to {MOST_SPLITS:,} splits; got {cv.text!r}.")
    if cv.kind == "leave-one-out":
        return selection.LeaveOneOut().split(codes)
    if cv.kind == "holdout":
        return _holdout(cv, codes, seed)
    if cv.is_per_class:
        shuffling = None if cv.kind == "first" else seed
        return _per_class(cv.number, cv.repeats, classes, codes, shuffling)
    if cv.kind == "grouped":
        return _grouped_folds(cv, codes, groups, seed)
    _check_folds(cv.number, classes, codes, stratified=cv.kind != "random")
    repeated = {"n_splits": cv.number, "n_repeats": cv.repeats, "random_state": seed}
    if cv.kind == "ordered":
        splitter = selection.StratifiedKFold(cv.number)
    elif cv.kind == "stratified":
        splitter = selection.RepeatedStratifiedKFold(**repeated)
    else:
        splitter = selection.RepeatedKFold(**repeated)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # Ours says which.
        warnings.filterwarnings("ignore", "The number of unique classes")
        return list(splitter.split(codes, codes))


def _count_splits(cv: CrossValidation, n_images: int) -> int:
    if cv.kind == "leave-one-out":
        return n_images
    if cv.kind == "holdout" or (cv.is_per_class and cv.number > 0):
        return cv.repeats
    return cv.repeats * cv.number


def _holdout(cv: CrossValidation, codes: np.ndarray, seed: int) -> list[Split]:
    """scikit-learn's stratified random splits. The only image of a class is always trained on."""
    if not 0 < cv.share < 1:
        raise ValueError(
            f"The share to test on must lie between 0 and 1, as in holdout:0.3x10; got {cv.text!r}."
        )
    divisible = np.flatnonzero(np.bincount(codes)[codes] > 1)
    n_classes = len(np.unique(codes[divisible]))
    n_test = math.ceil(round(cv.share * len(divisible), 6))
    if min(n_test, len(divisible) - n_test) < n_classes:
        raise ValueError(
            f"cv={cv.text!r} tests {n_test} of {len(divisible)} images, but each side needs one "
            f"for each of the {n_classes} classes. Choose a share nearer to 0.5."
        )
    splitter = selection.StratifiedShuffleSplit(cv.repeats, test_size=n_test, random_state=seed)
    tests = [np.sort(divisible[test]) for _, test in splitter.split(divisible, codes[divisible])]
    return [(np.setdiff1d(np.arange(len(codes)), test), test) for test in tests]


def _grouped_folds(
    cv: CrossValidation, codes: np.ndarray, groups: ArrayLike | None, seed: int
) -> list[Split]:
    if groups is None:
        raise ValueError("Grouped folds need groups (--groups or --group-pattern).")
    n_groups = len(np.unique(groups))
    if not 2 <= cv.number <= n_groups:
        raise ValueError(
            "There must be 2 folds or more, each with a group of its own; got "
            f"{cv.number} fold(s) and {n_groups} group(s)."
        )
    folds = selection.GroupKFold(cv.number, shuffle=True, random_state=np.random.RandomState(seed))
    return [pair for _ in range(cv.repeats) for pair in folds.split(codes, codes, groups)]


def _per_class(
    n_train: int, repeats: int, classes: np.ndarray, codes: np.ndarray, seed: int | None
) -> list[Split]:
    """``n_train`` training images of each class: at random, or without a seed the first ones."""
    least, reason = _smallest(classes, codes)
    if n_train > least:
        raise ValueError(f"Cannot train on {n_train} images a class: {reason}.")
    if n_train * len(classes) == len(codes):
        raise ValueError(f"Training on {n_train} images a class leaves none to test on.")
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    arrange = np.asarray if seed is None else np.random.default_rng(seed).permutation
    trains = [
        np.sort([arrange(each)[:n_train] for each in members], axis=None) for _ in range(repeats)
    ]
    return [(train, np.setdiff1d(np.arange(len(codes)), train)) for train in trains]


def _positions(part: ArrayLike, number: int, n: int) -> np.ndarray:
    """One side of a split. MATLAB's files give it as a row or a column, and often as floats."""
    given = np.asarray(part)
    if given.ndim == 2 and 1 in given.shape:
        given = given.ravel()
    if given.dtype.kind == "f" and np.all(given == np.round(given)):
        given = given.astype(np.intp)
    try:
        return np.arange(n)[given]
    except IndexError as error:
        raise ValueError(
            f"Split {number} is not two lists of positions below {n}. Positions count from 0: if "
            "these count from 1, as in MATLAB, subtract 1."
        ) from error


def _checked(pair: Sequence[ArrayLike], number: int, n: int) -> Split:
    parts = list(pair) if isinstance(pair, Iterable) else []
    if len(parts) != 2:
        raise ValueError(f"Split {number} is not a pair. Give one split as cv=[(train, test)].")
    train, test = (_positions(part, number, n) for part in parts)
    if not (train.ndim == test.ndim == 1 and len(train) and len(test)):
        raise ValueError(f"Split {number} needs both training and test images.")
    if shared := np.isin(test, train, kind="table").sum():
        raise ValueError(f"Split {number} tests on {shared} of its own training images.")
    return train, test


def warn_of_copies(images: np.ndarray, splits: list[Split]) -> None:
    """Warn if a test image is identical to a training image."""
    kinds = np.unique([hash(image.tobytes()) for image in images], return_inverse=True)[1]
    if (distinct := kinds.max() + 1) == len(images):
        return
    leaks = [test[np.isin(kinds[test], kinds[train], kind="table")] for train, test in splits]
    if n_leaks := len(np.unique(np.concatenate(leaks))):
        warnings.warn(
            f"{n_leaks} test image(s) have an identical copy among the training images "
            f"({distinct} of the {len(images)} images are distinct), which biases accuracy.",
            stacklevel=5,
        )
