"""Thresholds from the user's own strangers."""

import math
import warnings
from dataclasses import replace

import numpy as np

from subspace2d.core.arrays import FloatArray, IntArray
from subspace2d.datasets.errors import some
from subspace2d.datasets.images import ImageSource
from subspace2d.recognition.calibration import Calibration, Trials, groups
from subspace2d.recognition.gallery import Gallery
from subspace2d.recognition.probes import Model
from subspace2d.recognition.rates import moved

_PAIRED_PEOPLE, _PAIRED_IMAGES = 100, 30  # Of the gallery, for the pairs and the claims.
_COMPARED = 2000  # Unlabelled images from which their number of people is estimated.
_COPY = 0.999
_TOO_ALIKE = 0.2  # Above the gallery's own threshold, in Fisher's z.


def calibrate_on_strangers(
    model: Model, source: ImageSource, people: IntArray | None, rate: float, n_jobs: int | None
) -> Gallery:
    """Return the gallery with thresholds from strangers. ``people`` may number each image's."""
    gallery, rng = model.gallery, np.random.default_rng(model.gallery.seed)
    everyone = groups(gallery.members.people)
    paired = rng.permutation(len(everyone))[:_PAIRED_PEOPLE]
    columns = [everyone[person][:_PAIRED_IMAGES] for person in paired]
    parts, vectors, n_read = [], [], 0
    for probes in model.probes(source, n_jobs):
        scores = probes.scores()
        table = gallery.by_person(scores)
        best = table.max(axis=1)
        usable = probes.usable(best)
        kept = probes.batch.index, best, table[:, paired], scores[:, np.concatenate(columns)]
        parts.append([values[usable] for values in kept])
        if people is None and n_read < _COMPARED:
            vectors.append(probes.vectors()[usable])
        n_read += len(scores) + len(probes.batch.faceless)
    if (used := sum(len(part[0]) for part in parts)) < 2:
        raise ValueError(
            "Calibration needs at least two images of strangers that are not blank, unfamiliar or "
            f"without a face; got {used}."
        )
    index, best, claims, pairs = map(np.concatenate, zip(*parts, strict=True))
    baseline = gallery.calibration_from_members(rate)
    _check(source, index, best, baseline)

    strangers = groups(index if people is None else people[index])
    ends = np.cumsum([len(each) for each in columns])[:-1]
    trials: Trials = {
        "identify": [best[rows] for rows in strangers],
        "verify": [part for rows in strangers for part in np.split(pairs[rows], ends, axis=1)],
        "claim": [column for rows in strangers for column in claims[rows].T],
    }
    n_people = len(strangers)
    if people is None:
        share = _share_of_new_people(np.concatenate(vectors), baseline, len(gallery.labels))
        n_people = int(n_people * share)
    calibration = baseline.by_strangers(trials, rate, n_people, labelled=people is not None)
    if message := calibration.shortfall():
        warnings.warn(message, stacklevel=3)
    return replace(gallery, calibration=calibration)


def _check(source: ImageSource, index: IntArray, best: FloatArray, baseline: Calibration) -> None:
    """Speak of images that gave no score, and of those that are hardly strangers."""
    if (copies := index[best > _COPY]).size:
        raise ValueError(f"{source.name(copies[0])} is in the gallery, so it is no stranger.")
    if left_out := len(source) - len(index):
        unused = f"{left_out} of the strangers' images are blank, unfamiliar or without a face"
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
