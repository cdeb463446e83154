"""The gallery: an immutable value, so an edit makes another and readers never see a part of one."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray, IntArray, spans
from subspace2d.datasets.errors import some
from subspace2d.datasets.file_names import normalize_label
from subspace2d.recognition.calibration import Calibration, calibrate
from subspace2d.recognition.cohort import Cohort, Regression
from subspace2d.recognition.colors import ColorHistogram, distances, farthest_match
from subspace2d.recognition.descriptor import Descriptor
from subspace2d.recognition.encoders import Images, encode, grey
from subspace2d.recognition.familiarity import Familiarity
from subspace2d.recognition.held_out import Fold
from subspace2d.recognition.rates import FEWEST_PEOPLE
from subspace2d.recognition.results import GalleryImage, Label
from subspace2d.recognition.review import Review
from subspace2d.recognition.templates import Block
from subspace2d.recognition.views import HANDFUL, View, copy_sources

Labels = NDArray[np.generic]

_SMALL = 2000  # Images. A gallery up to this size is worked out afresh at every edit.
_STALE = 0.25  # The share of a larger one that may change before it is calibrated again.
_TIE = 1e-5  # Rounding depends on the size of the batch, and must not choose the person.


class Members(NamedTuple):
    """The people in sorted order, each image's person, and the images sorted by person."""

    classes: Labels
    people: IntArray
    order: IntArray
    starts: IntArray


@dataclass(frozen=True, eq=False)
class Gallery:
    """Labelled templates, and all that follows from them.

    ``views`` give the scores. Those at the places ``refitted`` have learnt from the people.
    ``fold_views`` has them again for each fold in turn, fitted without the images that ``folds``
    gives its number, to serve the calibration.
    ``names`` has the name of each image's file, or "". A closed set has no ``review``, and nor has
    a gallery from a file of format 1 or 2 until it is edited.
    """

    labels: Labels
    views: list[View]
    fold_views: list[View]
    folds: IntArray
    seed: int
    names: NDArray[np.str_]
    familiarity: Familiarity | None = None
    calibration: Calibration = field(default_factory=Calibration)
    review: Review | None = None
    cohort: Cohort | None = None
    refitted: list[int] = field(default_factory=list)

    @cached_property
    def members(self) -> Members:
        """Who is in the gallery, and where."""
        classes, people = np.unique(self.labels, return_inverse=True)
        order = np.argsort(people, kind="stable")
        starts = np.searchsorted(people[order], np.arange(len(classes)))
        return Members(classes, people, order, starts)

    @property
    def n_features(self) -> int:
        """The length of the vectors whose inner products are the scores."""
        return sum(len(view.centre) for view in self.views)

    @property
    def set_aside(self) -> NDArray[np.bool_]:
        """Marks the images that admit nobody."""
        return np.zeros(len(self.labels), bool) if self.review is None else self.review.set_aside

    @property
    def _folds(self) -> list[Fold]:
        folds = [Fold(self.views, self.folds < 0)]
        for fold, span in enumerate(spans(len(self.fold_views), len(self.refitted))):
            refits = dict(zip(self.refitted, self.fold_views[span], strict=True))
            views = [refits.get(place, view) for place, view in enumerate(self.views)]
            folds.append(Fold(views, self.folds == fold))
        return folds

    @cached_property
    def upgraded(self) -> Self:
        """The gallery itself or, if it is small and was never reviewed, as an edit would leave it.

        A match must pass in both, so an old file keeps its scores and gets today's decisions.
        """
        rate = self.calibration.rate
        if self.review is not None or rate is None or not 0 < len(self.labels) <= _SMALL:
            return self
        gallery = self.reviewed()
        gallery.warn_of_set_aside()
        calibration = gallery.calibration_from_members(rate).following(self.calibration)
        return replace(gallery, calibration=calibration)

    @cached_property
    def regression(self) -> Regression | None:
        """The cohort, if there is one, ready to judge pairs."""
        if self.cohort is None or self.calibration.rate is None:
            return None
        return Regression(self.cohort, self.views, self.calibration.rate, self.seed)

    def image(self, row: int) -> GalleryImage:
        """Say which image is in a row."""
        return GalleryImage(row, self.labels[[row]].tolist()[0], str(self.names[row]) or None)

    def rows_of(self, person: int) -> IntArray:
        """Return the images of the person at this place among the classes."""
        _, _, order, starts = self.members
        return order[starts[person] : starts[person + 1] if person + 1 < len(starts) else None]

    @cached_property
    def farthest_colors(self) -> float | None:
        """How far a match's colours may be from a probe's; None without a view of colours."""
        view = self.views[-1]
        if not isinstance(view.encoder, ColorHistogram) or self.calibration.rate is None:
            return None
        return farthest_match(view.templates[view.sample], view.fitted[view.sample])

    def have_colors_of(
        self, templates: list[Block], probe: int, rows: IntArray
    ) -> NDArray[np.bool_]:
        """Mark which of these images have a probe's colours, whatever their share of the score."""
        if self.farthest_colors is None:
            return np.ones(len(rows), bool)
        [found] = distances(templates[-1][[probe]], self.views[-1].templates[rows])
        return found <= self.farthest_colors

    def templates(self, rows: IntArray) -> list[Block]:
        """Return each view's templates of the images in these rows."""
        return [view.templates[rows] for view in self.views]

    def vectors(self, templates: list[Block]) -> FloatArray:
        """Return a vector for each image, such that their inner products are the scores."""
        return np.hstack(list(map(View.embed, self.views, templates)))

    def thresholds(self, task: str, rows: IntArray, given: float | None = None) -> FloatArray:
        """Return the score that a match with each of these images must exceed; 2 if none may."""
        threshold = self.calibration.thresholds[task] if given is None else given
        thresholds = np.full(len(rows), threshold)
        if self.review is None:
            return thresholds
        if given is None:
            thresholds = self.review.raised(threshold, rows)
        return np.where(self.review.set_aside[rows], 2, thresholds)

    def encode(self, images: Images, n_jobs: int | None) -> list[Block]:
        """Return each view's templates of these images."""
        if not len(images):
            return self.templates(np.empty(0, int))
        return [encode(view.encoder, images, n_jobs) for view in self.views]

    def positions(self, labels: Sequence[Label]) -> IntArray:
        """Return the place of each of these people among the classes."""
        places = {label: place for place, label in enumerate(self.members.classes.tolist())}
        if not places.keys() >= set(labels):
            labels = self.spelled(labels)
        if unknown := [label for label in labels if label not in places]:
            raise ValueError(f"{unknown[0]!r} is not in the gallery.")
        return np.array([places[label] for label in labels], int)

    def spelled(self, labels: Sequence[Label]) -> list[Label]:
        """Match labels with the gallery's by their text, and leave the others as they are.

        So "7" finds 7, and "007" does not. Outer spaces, and how accents are encoded, are ignored.
        """
        classes = self.members.classes.tolist()
        exact = {str(label): label for label in classes}
        normal = {normalize_label(str(label)): label for label in classes}
        return [
            exact.get(str(label), normal.get(normalize_label(str(label)), label))
            for label in labels
        ]

    def relabelled(self, labels: Labels) -> Self:
        """Return the gallery with another label for each image."""
        names = dict(zip(self.labels.tolist(), labels.tolist(), strict=True))
        pairs = [(names[a], names[b], score) for a, b, score in self.calibration.look_alikes]
        calibration = replace(self.calibration, look_alikes=pairs)
        return replace(self, labels=labels, calibration=calibration)

    def scores(self, templates: list[Block]) -> FloatArray:
        """Return the score of each probe with each gallery image."""
        if not len(self.labels):
            raise ValueError("The gallery is empty. Enrol someone first.")
        total, *others = map(View.scores, self.views, templates)
        for scores in others:
            total += scores
        return total.clip(-1, 1, out=total)

    def pair_scores(self, first: list[Block], second: list[Block]) -> FloatArray:
        """Return the score of each probe with its partner."""
        return np.sum(list(map(View.pair_scores, self.views, first, second)), axis=0).clip(-1, 1)

    def by_person(self, scores: FloatArray) -> FloatArray:
        """Reduce scores by gallery image to each person's best."""
        sorted_scores = scores.take(self.members.order, axis=1)
        table = np.maximum.reduceat(sorted_scores, self.members.starts, axis=1)
        best = table.max(axis=1, keepdims=True)
        return np.where(table > best - _TIE, best, table)

    def doubts(
        self, images: Images, templates: list[Block], familiarity: Familiarity | None
    ) -> NDArray[np.bool_]:
        """Mark the images that are of another kind than the gallery's, or than its cohort's."""
        if familiarity is None or not len(images):
            return np.zeros(len(images), bool)
        is_shared = isinstance(self.views[0].encoder, Descriptor)
        return familiarity.doubts(images, templates[0] if is_shared else None)

    def reviewed(self, *, trust_labels: bool = False) -> Self:
        """Return the gallery with its new images reviewed, and whitened without any set aside."""
        review = (self.review or Review.pending(self.views[0])).updated(
            self._folds,
            self.members.people,
            afresh=self.review is None or len(self.labels) <= _SMALL,
            trust_labels=trust_labels,
        )
        gallery = self._with(review=review)
        if any(view.has_seen(review.set_aside) for view in [*self.views, *self.fold_views]):
            return gallery.whitened()
        return gallery

    def warn_of_set_aside(self, first: int = 0, name: Callable[[int], str] | None = None) -> None:
        """Name the images from row ``first`` on that are set aside, by ``name`` of their place."""
        listed = []
        for place in np.flatnonzero(self.set_aside[first:]).tolist():
            image = self.image(first + place)
            called = name(place) if name else image.name or f"Image {image.row} of the gallery"
            listed.append(f"{called} under {image.label!r}")
        if listed:
            warnings.warn(
                "These images are unlike the rest of their person's, so they are set aside and "
                f"admit nobody: {some(listed, 20)}. If the labels are right, give them again with "
                "trust_labels (--trust-labels). If not, `remove` with set_aside (--set-aside) "
                "erases them.",
                stacklevel=3,
            )

    def calibration_from_members(self, rate: float | None) -> Calibration:
        """Let the people of a reviewed gallery play strangers."""
        if rate is None:
            return Calibration()
        assert self.review is not None
        calibration, twins = calibrate(self._folds, self.labels, self.review, rate, self.seed)
        if twins:
            warnings.warn(
                f"Images of {some(list(map(repr, twins)), 6)} match another person's as if one "
                "person had two labels. They were left out of the calibration; check them.",
                stacklevel=4,
            )
        return calibration

    def calibrated(self, rate: float | None, before: int = 0) -> Self:
        """Return the gallery with thresholds for its size, which was ``before`` until an edit."""
        old, size = self.calibration, len(self.labels)
        is_fresh = old.changed + abs(size - before) <= _STALE * size and old.rate == rate
        if size > _SMALL and is_fresh and old.slope:
            calibration = old.resized(before, size, self.members.classes)
        else:
            calibration = self.calibration_from_members(rate).following(old)
        if message := calibration.shortfall():
            warnings.warn(message, stacklevel=3)
        return self._with(calibration=calibration)

    def _with(self, **changes: object) -> Self:
        """A copy with the same labels, whose members are therefore not worked out again."""
        gallery = replace(self, **changes)  # type: ignore[arg-type]
        vars(gallery)["members"] = self.members
        return gallery

    def whitened(self) -> Self:
        """Return the gallery with each view whitened anew, by the images that are not set aside."""
        people = np.where(self.set_aside, -1, self.members.people)
        views, fold_views = [view.whitened(people, self.seed) for view in self.views], []
        for place, view in enumerate(self.fold_views):
            unseen = self.folds == place // len(self.refitted)
            fold_views.append(view.whitened(np.where(unseen, -1, people), self.seed))
        return self._with(views=views, fold_views=fold_views)

    def enrolled(
        self, batches: Iterable[Images], labels: Labels, names: NDArray[np.str_], n_jobs: int | None
    ) -> Self:
        """Return the gallery with more images. It is then to be `reviewed` and `calibrated`."""
        is_text = isinstance(labels[0], str)
        if len(self.labels) and isinstance(self.labels[0], str) != is_text:
            kind = "numbers" if is_text else "text"  # NumPy would turn the numbers into text.
            raise ValueError(f"The gallery's labels are {kind}, but {labels.tolist()[0]!r} is not.")
        if is_text:
            spelled = self.spelled(labels.tolist())
            labels = labels if spelled == labels.tolist() else np.array(spelled)
        joined, size = _joined(self.labels, labels), len(self.labels)
        people = np.unique(joined, return_inverse=True)[1]
        folds = np.full(people.max() + 1, -1)
        folds[people[:size]] = self.folds
        views, familiarity = [*self.views, *self.fold_views], self.familiarity
        whiten = len(np.unique(views[0].fitted[views[0].sample])) <= HANDFUL
        rng, first = np.random.default_rng([self.seed, size]), size
        odd: list[Label] = []
        for images in batches:
            templates = [encode(view.encoder, images, n_jobs) for view in views]
            views = list(map(View.extended, views, templates))
            doubts = self.doubts(images, templates, self.familiarity)
            odd += labels[first - size :][: len(images)][doubts].tolist()
            if whiten and isinstance(encoder := views[0].encoder, Descriptor):
                sources = copy_sources(len(images), len(joined))
                copies = encoder.copies(grey(images)[sources], rng)
                views[0] = views[0].with_copies(copies, first + sources)
                if views[0].mirrored is not None:
                    mirrors, rows = encode(encoder, images[:, :, ::-1]), np.arange(len(images))
                    views[0] = views[0].with_copies(mirrors, first + rows, mirrored=True)
            if familiarity:
                familiarity = familiarity.extended(images, first, people)
            first += len(images)
        if odd:
            warnings.warn(
                f"{len(odd)} of the images, among them one of {odd[0]!r}, are unlike any in the "
                "gallery. They are enrolled; if they are a mistake, remove the person.",
                stacklevel=3,
            )
        gallery = replace(
            self,
            labels=joined,
            views=views[: len(self.views)],
            fold_views=views[len(self.views) :],
            folds=folds[people],
            names=np.concatenate([self.names, names]),
            familiarity=familiarity,
            review=self.review and self.review.extended(len(labels)),
        )
        return gallery.whitened() if whiten else gallery

    def keeping(self, kept: NDArray[np.bool_]) -> Self:
        """Return the gallery with only the marked images, to be `reviewed` and `calibrated`."""
        views, people = [*self.views, *self.fold_views], self.members.people[kept]
        seen = [view.has_seen(~kept) for view in views]
        is_large = kept.sum() > _SMALL and all(view.can_downdate(kept) for view in views)
        views = [
            view.downdated(kept) if is_large and has_seen else view.keeping(kept)
            for view, has_seen in zip(views, seen, strict=True)
        ]
        gallery = replace(
            self,
            labels=self.labels[kept],
            views=views[: len(self.views)],
            fold_views=views[len(self.views) :],
            folds=self.folds[kept],
            names=np.array(self.names[kept].tolist(), str),  # Their width is that of the longest.
            familiarity=self.familiarity and self.familiarity.keeping(kept, people),
            review=self.review and self.review.keeping(kept),
        )
        return gallery.whitened() if any(seen) and not is_large else gallery

    def _matching(self, templates: list[Block], rows: IntArray) -> NDArray[np.bool_]:
        """Mark the templates that would be named by one of these gallery images."""
        if not len(rows):
            return np.zeros(len(templates[0]), bool)
        return np.any(self.scores(templates)[:, rows] > self.thresholds("identify", rows), axis=1)

    def images_of(self, labels: Sequence[Label]) -> NDArray[np.bool_]:
        """Mark these people's images. A label that neither they nor the cohort have is an error."""
        if cohort := self.cohort:
            classes, spelled = self.members.classes.tolist(), self.spelled(labels)
            labels = [one for one in spelled if one in classes or not cohort.marks([one]).any()]
        return np.isin(self.members.people, self.positions(labels))

    def misfiled(self, rows: IntArray) -> IntArray:
        """Return the images that are set aside, and match one of these."""
        aside = np.flatnonzero(self.set_aside)
        return aside[self._matching(self.templates(aside), rows)] if len(aside) else aside

    def without_in_cohort(self, labels: Sequence[Label], rows: IntArray) -> Self:
        """Take from the cohort whoever has one of these labels, or matches one of these images."""
        if (cohort := self.cohort) is None:
            return self
        leaving = cohort.marks(labels) | self._matching(cohort.templates, rows)
        cohort = cohort.keeping(~np.isin(cohort.people, cohort.people[leaving]))
        if cohort.n_people >= FEWEST_PEOPLE:
            return self._with(cohort=cohort)
        warnings.warn(
            f"Fewer than {FEWEST_PEOPLE} of the strangers whom `calibrate` kept are left, so all "
            "are erased. Calibrate again, for `verify` to vouch for pairs from their camera.",
            stacklevel=3,
        )
        return self._with(cohort=None)


def _joined(old: Labels, new: Labels) -> Labels:
    """Join labels without NumPy's turning long integers into floats."""
    if not len(old):
        return new
    if old.dtype.kind == new.dtype.kind:
        return np.concatenate([old, new])
    return np.array(old.tolist() + new.tolist())
