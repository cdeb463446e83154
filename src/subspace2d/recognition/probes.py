"""Images on their way to an answer: cropped, encoded and scored, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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
from subspace2d.recognition.results import Reason
from subspace2d.recognition.templates import Block
from subspace2d.recognition.views import View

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

    def scores(self) -> FloatArray:
        """Score each probe with each gallery image. A blank one scores -1."""
        scores = self.gallery.scores(self.templates)
        scores[self.blank] = -1
        return scores

    def vectors(self) -> FloatArray:
        """Give vectors whose inner products are the scores. A blank probe's is zero."""
        vectors = np.hstack(list(map(View.embed, self.gallery.views, self.templates)))
        vectors[self.blank] = 0
        return vectors

    def faults(self, best: FloatArray | None = None) -> list[Reason | None]:
        """Say of each probe why it can match nobody, if so. ``best`` is its gallery score."""
        doubts = self.gallery.doubts(self.batch.images, self.templates)
        if best is not None:
            doubts &= best <= moved(self.gallery.calibration.thresholds["identify"], _BEYOND_DOUBT)
        pairs = zip(self.blank, doubts, strict=True)
        return ["blank" if blank else "unfamiliar" if doubt else None for blank, doubt in pairs]

    def usable(self, best: FloatArray | None = None) -> NDArray[np.bool_]:
        """Mark the probes that have none of those faults."""
        return np.array([fault is None for fault in self.faults(best)], bool)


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
