"""Other people from a camera, who show what two images from there share besides the person.

All images from one camera differ from the gallery's in the same ways, which adds to the cosine of
any two. So each image's vector is regressed on the cohort's, and a pair is judged by the cosine of
what remains. The limits come from pairs of the cohort's people, under a regression without them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray, IntArray
from subspace2d.datasets.file_names import normalize_label
from subspace2d.recognition.familiarity import Familiarity
from subspace2d.recognition.held_out import couples, groups
from subspace2d.recognition.rates import least_threshold
from subspace2d.recognition.results import Label
from subspace2d.recognition.templates import Block
from subspace2d.recognition.views import View

MOST_IMAGES = 120
_COUPLES = 500
_RIDGE, _INTERCEPT = 0.1, 100  # Added to an image's cosine with itself, and to every cosine.
_MARGIN = 1.5  # For each unit of excess in the logarithm of the squared length.
_FARTHEST = 2  # Standard deviations below the cohort's usual likeness to each other.


@dataclass(frozen=True, eq=False)
class Cohort:
    """The templates of people who are not in the gallery, in a block for each view.

    ``people`` numbers each image's person. ``labels`` are kept only so that one can be removed.
    """

    templates: list[Block]
    people: IntArray
    labels: NDArray[np.generic] | None
    familiarity: Familiarity | None

    @property
    def n_people(self) -> int:
        """The number of people. Without labels, each image counts as one."""
        return len(set(self.people.tolist()))

    def marks(self, labels: Sequence[Label]) -> NDArray[np.bool_]:
        """Mark the images that have one of these labels, as text."""
        if self.labels is None:
            return np.zeros(len(self.people), bool)
        wanted = {normalize_label(str(label)) for label in labels}
        return np.array([normalize_label(str(each)) in wanted for each in self.labels.tolist()])

    def keeping(self, kept: NDArray[np.bool_]) -> Self:
        """Return the cohort with only the marked images."""
        people = np.unique(self.people[kept], return_inverse=True)[1]
        return replace(
            self,
            templates=[block[kept] for block in self.templates],
            people=people,
            labels=None if self.labels is None else self.labels[kept],
            familiarity=self.familiarity and self.familiarity.keeping(kept, people),
        )


class PairThresholds(NamedTuple):
    """What a cohort says of each pair."""

    from_there: NDArray[np.bool_]
    """Whether the pair resembles the cohort as its own people do."""
    plain: FloatArray
    """The score up to which the two images are of different people."""
    safe: FloatArray
    """The score above which they are of one, even if their excess in length is shared."""


class Regression:
    """A cohort under the gallery's present whitening, with its limits for a false-accept rate."""

    def __init__(self, cohort: Cohort, views: Sequence[View], rate: float, seed: int) -> None:
        self.views = list(map(View.holding, views, cohort.templates))
        cosines, lengths = self._compared(cohort.templates)
        kernel = (cosines + cosines.T) / 2 + _INTERCEPT
        self.precision = np.linalg.inv(kernel + _RIDGE * np.eye(len(kernel)))

        tables, left_over, likeness = [], [], []
        for first, second in couples(groups(cohort.people), _COUPLES, np.random.default_rng(seed)):
            both = np.concatenate([first, second])
            inner = np.linalg.inv(self.precision[np.ix_(both, both)]) - _RIDGE * np.eye(len(both))
            squares = inner.diagonal().clip(1e-9)
            table = inner / np.sqrt(np.outer(squares, squares))
            tables.append(table[: len(first), len(first) :])
            left_over.append(lengths[both] + np.log(squares))
            likeness.append(np.delete(cosines[both], both, axis=1).mean(axis=1))
        trials = len(cohort.people) * (cohort.n_people - 1)
        self.threshold = least_threshold(np.concatenate(tables, axis=None), rate, trials)
        self.usual_length = np.median(np.concatenate(left_over))
        usual = np.concatenate(likeness)
        self.least_likeness = usual.mean() - _FARTHEST * usual.std()

    def _compared(self, templates: list[Block]) -> tuple[FloatArray, FloatArray]:
        """Each image's scores with the cohort, and its length."""
        scores = np.sum(list(map(View.scores, self.views, templates)), axis=0, dtype=float)
        return scores, np.sum(list(map(View.log_lengths, self.views, templates)), axis=0)

    def thresholds(self, first: list[Block], second: list[Block]) -> PairThresholds:
        """Turn the threshold for what remains into one for the score of each pair."""
        kernels, remaining, excess, is_near = [], [], [], []
        for templates in (first, second):
            cosines, lengths = self._compared(templates)
            kernel = cosines + _INTERCEPT
            squares = (1 + _INTERCEPT - np.vecdot(kernel @ self.precision, kernel)).clip(1e-9)
            kernels.append(kernel)
            remaining.append(squares)
            excess.append((lengths + np.log(squares) - self.usual_length).clip(0))
            is_near.append(cosines.mean(axis=1) > self.least_likeness)
        explained = np.vecdot(kernels[0] @ self.precision, kernels[1]) - _INTERCEPT
        scale = np.sqrt(remaining[0] * remaining[1])
        plain = explained + scale * self.threshold
        safe = plain + scale * _MARGIN * np.sqrt(excess[0] * excess[1])
        return PairThresholds(is_near[0] | is_near[1], plain, safe)
