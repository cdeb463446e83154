"""What the user's own strangers show: whether the thresholds hold, and what their camera adds."""

import math
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from subspace2d.core.arrays import FloatArray, IntArray
from subspace2d.datasets.errors import some
from subspace2d.datasets.images import ImageSource
from subspace2d.recognition.calibration import COPY, Calibration, Trials
from subspace2d.recognition.cohort import MOST_IMAGES, Cohort
from subspace2d.recognition.familiarity import Familiarity
from subspace2d.recognition.gallery import Gallery, Labels
from subspace2d.recognition.held_out import groups
from subspace2d.recognition.probes import Model
from subspace2d.recognition.rates import FEWEST_PEOPLE, moved
from subspace2d.recognition.views import View, whitening_sample

_PAIRED_PEOPLE, _PAIRED_IMAGES = 100, 30  # Of the gallery, for the pairs and the claims.
_COMPARED = 2000  # Unlabelled images from which their number of people is estimated.
_TOO_ALIKE = 0.2  # Above the gallery's own threshold, in Fisher's z.
_APART, _CENTRE_ERROR = 0.03, 0.5  # Differences of scores. The second is for one person.


class _Found(NamedTuple):
    """A row for each image of a stranger."""

    positions: IntArray
    lengths: FloatArray
    best: FloatArray
    less_margin: FloatArray
    """The best score, once each gallery image's margin is taken from it."""
    claims: FloatArray
    """The same, for each of some people of the gallery."""
    pairs: FloatArray
    """The scores with some images of each of those people."""


def calibrate_on_strangers(
    model: Model, source: ImageSource, labels: Labels | None, rate: float, n_jobs: int | None
) -> Gallery:
    """Return the gallery with these strangers' thresholds, and with some of them as its cohort."""
    gallery, rng = model.gallery, np.random.default_rng(model.gallery.seed)
    review = gallery.review
    assert review is not None
    everyone = groups(gallery.members.people)
    paired = rng.permutation(len(everyone))[:_PAIRED_PEOPLE]
    columns = [everyone[person][:_PAIRED_IMAGES] for person in paired]
    parts, vectors, n_read = [], [], 0
    for probes in model.probes(source, n_jobs):
        best = probes.scores.max(axis=1)
        lowered = review.lowered(probes.scores, np.arange(len(gallery.labels)))
        table = gallery.by_person(np.where(review.set_aside, -1, lowered))
        found = _Found(
            probes.batch.index,
            np.sum(list(map(View.log_lengths, gallery.views, probes.templates)), axis=0),
            best,
            table.max(axis=1),
            table[:, paired],
            probes.scores[:, np.concatenate(columns)],
        )
        parts.append([values[~probes.blank] for values in found])
        if labels is None and n_read < _COMPARED:
            vectors.append(probes.vectors()[~probes.blank])
        n_read += len(best) + len(probes.batch.faceless)
    if (used := sum(len(part[0]) for part in parts)) < 2:
        raise ValueError(
            "Calibration needs at least two images of strangers that are not blank or without a "
            f"face; got {used}."
        )
    found = _Found(*map(np.concatenate, zip(*parts, strict=True)))
    calibration = gallery.calibration_from_members(rate)
    index = found.positions
    _check(source, index, found.best, calibration)

    people = np.unique(index if labels is None else labels[index], return_inverse=True)[1]
    strangers, ends = groups(people), np.cumsum([len(each) for each in columns])[:-1]
    trials: Trials = {
        "identify": [found.less_margin[rows] for rows in strangers],
        "verify": [part for rows in strangers for part in np.hsplit(found.pairs[rows], ends)],
        "claim": [column for rows in strangers for column in found.claims[rows].T],
    }
    n_people = len(strangers)
    if labels is None:
        share = _share_of_new_people(np.concatenate(vectors), calibration, len(gallery.labels))
        n_people = int(n_people * share)
    cohort, like_gallery = gallery.cohort, False
    if n_people >= FEWEST_PEOPLE:
        chosen = whitening_sample(people, MOST_IMAGES, gallery.seed)
        cohort = _cohort(model, source, index[chosen], people[chosen], labels, n_jobs)
        like_gallery = review.are_usual(found.lengths) and not _stand_apart(cohort, gallery, found)
    else:
        warnings.warn(
            f"To vouch for pairs from this camera, `verify` needs {FEWEST_PEOPLE} strangers or "
            "more, with their labels and about three images of each. These are not kept, and any "
            "from an earlier call stay.",
            stacklevel=3,
        )
    calibration = calibration.by_strangers(
        trials, len(everyone), n_people, labelled=labels is not None, like_gallery=like_gallery
    )
    if message := calibration.shortfall():
        warnings.warn(message, stacklevel=3)
    return replace(gallery, calibration=calibration, cohort=cohort)


def _cohort(
    model: Model,
    source: ImageSource,
    positions: IntArray,
    people: IntArray,
    labels: Labels | None,
    n_jobs: int | None,
) -> Cohort:
    """Make a cohort of the images at these positions."""
    images, familiarity = model.cropper.read(source, positions, n_jobs).images, None
    if known := model.gallery.familiarity:
        familiarity = Familiarity.of(known.descriptor, images, np.arange(len(images)), people)
    templates = model.gallery.encode(images, n_jobs)
    return Cohort(templates, people, None if labels is None else labels[positions], familiarity)


def _stand_apart(cohort: Cohort, gallery: Gallery, found: _Found) -> bool:
    """Whether these strangers resemble each other more than the gallery, as another camera's do."""
    vectors = gallery.vectors(cohort.templates)
    with_each_other = (vectors @ vectors.T)[cohort.people[:, None] != cohort.people]
    allowed = _APART
    if gallery.views[0].centred_on:  # Everyone outside shares the error in a few people's mean.
        allowed += _CENTRE_ERROR / len(gallery.members.classes)
    return bool(np.median(with_each_other) - np.median(found.pairs) > allowed)


def _check(source: ImageSource, index: IntArray, best: FloatArray, baseline: Calibration) -> None:
    """Speak of images that gave no score, and of those that are hardly strangers."""
    if (copies := index[best > COPY]).size:
        raise ValueError(f"{source.name(copies[0])} is in the gallery, so it is no stranger.")
    if left_out := len(source) - len(index):
        unused = f"{left_out} of the strangers' images are blank or without a face"
        warnings.warn(f"{unused}, and were left out.", stacklevel=4)
    if (alike := index[best > moved(baseline.thresholds["identify"], _TOO_ALIKE)]).size:
        warnings.warn(
            f"{some([source.name(each) for each in alike])} match the gallery as its own "
            "people would. If they are no strangers, calibrate again without them: they make the "
            "thresholds far too strict.",
            stacklevel=4,
        )


def _share_of_new_people(vectors: FloatArray, baseline: Calibration, gallery_size: int) -> float:
    """The share of the images that match no earlier one, and so seem to show another person."""
    rise = baseline.slope * max(math.log(max(len(vectors), 1) / gallery_size), 0)
    matches = np.tril(vectors @ vectors.T > moved(baseline.thresholds["identify"], rise), -1)
    return 1 - matches.any(axis=1).sum() / max(len(vectors), 1)
