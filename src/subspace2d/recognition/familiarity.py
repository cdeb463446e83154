"""Whether an image is of the same kind as the gallery's.

Scores mean nothing outside that kind: two noise images differ from faces in the same way, and so
look alike. An image's layout is therefore compared with the leading directions of the gallery's
layouts, and the limits come from people whom those directions have not seen.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray, IntArray, flatten
from subspace2d.recognition.descriptor import Descriptor
from subspace2d.recognition.encoders import Images, encode, grey
from subspace2d.solvers.whitening import inverse_lengths, squared_norms

SAMPLE = 200
_DIRECTIONS, _FOLDS = 20, 5
# A limit lies so many times as far below the median as the first percentile does.
_MARGINS = np.array([1.35, 1.6])
_MIDTONE_MARGIN = 0.2


def _midtones(images: Images) -> FloatArray:
    """The share of each image's pixels in the middle half of its levels. Line art has few."""
    rows = flatten(grey(images)).astype(float)
    low, high = rows.min(axis=1, keepdims=True), rows.max(axis=1, keepdims=True)
    return (4 * np.abs(rows - (low + high) / 2) < high - low).mean(axis=1)


def _directions(layouts: FloatArray) -> FloatArray:
    """The leading principal directions of the layouts at unit length, as rows."""
    unit = layouts * inverse_lengths(squared_norms(layouts))[:, None]
    values, vectors = np.linalg.eigh(unit @ unit.T)
    leading = vectors[:, -_DIRECTIONS:] * inverse_lengths(values[-_DIRECTIONS:])
    return (leading.T @ unit).astype(np.float32)


def _measures(layouts: FloatArray, directions: FloatArray) -> FloatArray:
    """The share of each layout's length that lies along the directions, and that length."""
    along = np.sqrt(squared_norms(layouts @ directions.T))
    return np.column_stack([along * inverse_lengths(squared_norms(layouts)), along])


@dataclass(frozen=True, eq=False)
class Familiarity:
    """Limits that follow from a sample of the gallery, and hold nothing of an image once it goes.

    ``sample`` says which gallery images have their ``templates`` and ``midtones`` here.
    """

    descriptor: Descriptor
    sample: IntArray
    templates: NDArray[np.number]
    midtones: FloatArray
    directions: FloatArray | None = None
    limits: FloatArray | None = None

    @classmethod
    def of(cls, descriptor: Descriptor, images: Images, sample: IntArray, people: IntArray) -> Self:
        """Fit to ``images``, which are the gallery's at ``sample``."""
        templates = encode(descriptor, images)
        return cls(descriptor, sample, templates, _midtones(images))._fitted(people)

    def _fitted(self, people: IntArray) -> Self:
        groups = np.unique(people[self.sample], return_inverse=True)[1]
        n_people = len(np.unique(groups))
        if len(groups) < 2:
            return replace(self, directions=None, limits=None)
        layouts = self.descriptor.layout(self.templates)
        folds = (groups if n_people > 1 else np.arange(len(groups))) % _FOLDS
        unseen = np.concatenate(
            [
                _measures(layouts[folds == fold], _directions(layouts[folds != fold]))
                for fold in np.unique(folds)
            ]
        )
        low, middle = np.quantile(unseen, [0.01, 0.5], axis=0)
        # A few people cannot show how far others of their kind stray.
        gaps = np.maximum(_MARGINS * (middle - low), middle * [1, 2] * (0.15 + 0.3 / n_people**0.5))
        return replace(self, directions=_directions(layouts), limits=middle - gaps)

    def extended(self, images: Images, first: int, people: IntArray) -> Self:
        """Take in these images, the gallery's from ``first`` on, as far as there is room."""
        images = images[: SAMPLE - len(self.sample)]
        if not len(images):
            return self
        return replace(
            self,
            sample=np.concatenate([self.sample, first + np.arange(len(images))]),
            templates=np.concatenate([self.templates, encode(self.descriptor, images)]),
            midtones=np.concatenate([self.midtones, _midtones(images)]),
        )._fitted(people)

    def keeping(self, kept: NDArray[np.bool_], people: IntArray) -> Self:
        """Follow the gallery as it keeps the marked images, which show these people."""
        stays = kept[self.sample]
        rest = replace(self, sample=(np.cumsum(kept) - 1)[self.sample[stays]])
        if stays.all():
            return rest
        rest = replace(rest, templates=self.templates[stays], midtones=self.midtones[stays])
        return rest._fitted(people)

    def doubts(self, images: Images, templates: NDArray[np.number] | None) -> NDArray[np.bool_]:
        """Mark the unfamiliar images. ``templates`` are the descriptor's, if they are at hand."""
        if self.directions is None or self.limits is None:
            return np.zeros(len(images), bool)
        if templates is None:
            templates = encode(self.descriptor, images)
        measures = _measures(self.descriptor.layout(templates), self.directions)
        too_grey = _midtones(images) > self.midtones.max() + _MIDTONE_MARGIN
        return (measures < self.limits).any(axis=1) | too_grey
