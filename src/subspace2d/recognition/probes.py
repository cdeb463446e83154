"""Images on their way to an answer: cropped, encoded and scored, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray, IntArray
from subspace2d.datasets.errors import some
from subspace2d.datasets.images import ImageSource
from subspace2d.recognition.crops import Batch, Cropper, are_blank
from subspace2d.recognition.detection import Which
from subspace2d.recognition.gallery import Gallery
from subspace2d.recognition.rates import moved
from subspace2d.recognition.results import Reason, Verification
from subspace2d.recognition.templates import Block

# A match so far above the threshold, in Fisher's z, shows that an odd image is familiar after all.
_BEYOND_DOUBT = 0.1


@dataclass(frozen=True, eq=False)
class Probes:
    """A batch of crops, with their templates for each view of a gallery."""

    gallery: Gallery
    batch: Batch
    templates: list[Block]

    @cached_property
    def blank(self) -> NDArray[np.bool_]:
        """Marks the probes that are of one colour."""
        return are_blank(self.batch.images)

    @cached_property
    def scores(self) -> FloatArray:
        """The score of each probe with each gallery image. A blank one scores -1."""
        scores = self.gallery.scores(self.templates)
        scores[self.blank] = -1
        return scores

    def select(self, rows: IntArray) -> "Probes":
        """Give the probes in these rows."""
        batch = replace(
            self.batch,
            images=self.batch.images[rows],
            index=self.batch.index[rows],
            boxes=[self.batch.boxes[row] for row in rows],
        )
        return Probes(self.gallery, batch, [block[rows] for block in self.templates])

    def vectors(self) -> FloatArray:
        """Give vectors whose inner products are the scores. A blank probe's is zero."""
        vectors = self.gallery.vectors(self.templates)
        vectors[self.blank] = 0
        return vectors

    @cached_property
    def by_person(self) -> FloatArray:
        """The score of each probe with each person.

        Images that are set aside do not count for a probe that passes with another. One that is
        misfiled would otherwise outrank its real owner's.
        """
        gallery, scores = self.gallery, self.scores
        if gallery.set_aside.any():
            passes = scores > gallery.thresholds("identify", np.arange(len(gallery.labels)))
            scores = np.where(passes.any(axis=1, keepdims=True) & gallery.set_aside, -1, scores)
        return gallery.by_person(scores)

    @cached_property
    def unfamiliar(self) -> NDArray[np.bool_]:
        """Marks the probes of another kind than the gallery's."""
        return self.gallery.doubts(self.batch.images, self.templates, self.gallery.familiarity)

    def verdicts(
        self, people: IntArray, task: str, threshold: float | None = None
    ) -> list[Verification]:
        """Say whether each probe shows the person at that place among the gallery's classes."""
        gallery, upgraded = self.gallery, self.gallery.upgraded
        judges = [self] if upgraded is gallery else [self, replace(self, gallery=upgraded)]
        plain = gallery.calibration.thresholds[task] if threshold is None else threshold
        scores = self.by_person[np.arange(len(people)), people]
        beyond_doubt = moved(gallery.calibration.thresholds["identify"], _BEYOND_DOUBT)
        verdicts = []
        for probe, (person, score) in enumerate(zip(people, scores.tolist(), strict=True)):
            rows = gallery.rows_of(person)
            passes = gallery.have_colors_of(self.templates, probe, rows) | (threshold is not None)
            for judge in judges:
                limits = judge.gallery.thresholds(task, rows, threshold)
                passes &= judge.scores[probe, rows] > limits
            reason: Reason | None = None
            if self.blank[probe]:
                reason = "blank"
            elif score <= beyond_doubt and self.unfamiliar[probe]:
                reason = "unfamiliar"
            elif not passes.any():
                reason = "doubtful" if score > plain else "stranger"
            else:
                rows = rows[passes]
            match = gallery.image(int(rows[self.scores[probe, rows].argmax()]))
            verdicts.append(Verification(reason is None, score, reason, plain, match))
        return verdicts

    def named(self) -> IntArray:
        """Return the place among the classes of the person whom each probe shows, or -1."""
        if not len(self.gallery.labels):
            return np.full(len(self.blank), -1)
        best = self.by_person.argmax(axis=1)
        return np.where([each.same for each in self.verdicts(best, "identify")], best, -1)


class Model(NamedTuple):
    """All that a trained recogniser holds. It is immutable, and a call keeps one to its end."""

    gallery: Gallery
    cropper: Cropper

    def read(
        self, source: ImageSource, positions: IntArray, n_jobs: int | None, which: Which = "largest"
    ) -> Probes:
        """Crop and encode the images at these positions."""
        batch = self.cropper.read(source, positions, n_jobs, which)
        self.cropper.warn_of_sizes(batch.sizes)
        return Probes(self.gallery, batch, self.gallery.encode(batch.images, n_jobs))

    def probes(
        self, source: ImageSource, n_jobs: int | None, which: Which = "largest"
    ) -> Iterator[Probes]:
        """Crop and encode all the images, a bounded number at a time."""
        for positions in self.cropper.split(source, np.arange(len(source))):
            yield self.read(source, positions, n_jobs, which)


def no_face_in(source: ImageSource, positions: Sequence[int]) -> str:
    """A sentence that names the first of these images."""
    names = some([source.name(position) for position in positions], 20)
    return f"No face was found in {len(positions):,} of the photographs: {names}."
