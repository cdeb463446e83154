"""Thresholds from the user's own strangers."""

import math
import warnings
from dataclasses import replace

import numpy as np

from subspace2d.datasets.errors import some
from subspace2d.recognition.calibration import Calibration, Trials, groups
from subspace2d.recognition.matcher import Matcher
from subspace2d.recognition.rates import moved
from subspace2d.recognition.reading import Sources, count, name_of
from subspace2d.recognition.views import Indices, View
from subspace2d.solvers.whitening import Floats

_PAIRED_PEOPLE, _PAIRED_IMAGES = 100, 30  # Of the gallery, for the pairs and the claims.
_COMPARED = 2000  # Unlabelled images from which their number of people is estimated.
_COPY = 0.999
_TOO_ALIKE = 0.2  # Above the gallery's own threshold, in Fisher's z.


def calibrated_on(
    matcher: Matcher, sources: Sources, people: Indices | None, rate: float, n_jobs: int | None
) -> Matcher:
    """Return the matcher with thresholds from strangers, whom ``people`` may number."""
    gallery, rng = matcher.gallery, np.random.default_rng(matcher.gallery.seed)
    everyone = groups(gallery.members.people)
    paired = rng.permutation(len(everyone))[:_PAIRED_PEOPLE]
    columns = [everyone[person][:_PAIRED_IMAGES] for person in paired]
    parts, vectors = [], []
    for probes in matcher.probes(sources, n_jobs):
        scores = matcher.scores(probes)
        table = gallery.by_person(scores)
        best = table.max(axis=1)
        usable = np.array([fault is None for fault in matcher.faults(probes, best)], bool)
        kept = probes.batch.index, best, table[:, paired], scores[:, np.concatenate(columns)]
        parts.append([values[usable] for values in kept])
        if people is None and probes.span.start < _COMPARED:
            vectors.append(
                np.hstack(list(map(View.embed, gallery.views, probes.templates)))[usable]
            )
    if (used := sum(len(part[0]) for part in parts)) < 2:
        raise ValueError(
            "Calibration needs at least two images of strangers that are not blank, unfamiliar or "
            f"without a face; got {used}."
        )
    index, best, claims, pairs = map(np.concatenate, zip(*parts, strict=True))
    own = gallery.own_calibration(rate)
    _check(sources, index, best, own)

    strangers = groups(index if people is None else people[index])
    ends = np.cumsum([len(each) for each in columns])[:-1]
    trials: Trials = {
        "identify": [best[rows] for rows in strangers],
        "verify": [part for rows in strangers for part in np.split(pairs[rows], ends, axis=1)],
        "claim": [column for rows in strangers for column in claims[rows].T],
    }
    number = len(strangers)
    if people is None:
        number = int(
            number * _share_of_new_people(np.concatenate(vectors), own, len(gallery.labels))
        )
    calibration = own.by_strangers(trials, rate, number, labelled=people is not None)
    if message := calibration.shortfall():
        warnings.warn(message, stacklevel=3)
    return replace(matcher, gallery=replace(gallery, calibration=calibration))


def _check(sources: Sources, index: Indices, best: Floats, own: Calibration) -> None:
    """Speak of images that gave no score, and of those that are hardly strangers."""
    if (copies := index[best > _COPY]).size:
        raise ValueError(f"{name_of(sources, copies[0])} is in the gallery, so it is no stranger.")
    if left_out := count(sources) - len(index):
        unused = f"{left_out} of the strangers' images are blank, unfamiliar or without a face"
        warnings.warn(f"{unused}, and were left out.", stacklevel=4)
    if (alike := index[best > moved(own.thresholds["identify"], _TOO_ALIKE)]).size:
        warnings.warn(
            f"{some([name_of(sources, each) for each in alike])} match the gallery as its own "
            "people would. If they are no strangers, calibrate again without them: they make the "
            "thresholds far too strict.",
            stacklevel=4,
        )


def _share_of_new_people(vectors: Floats, own: Calibration, gallery_size: int) -> float:
    """The share of the images that match no earlier one, and so seem to show another person."""
    rise = own.slope * max(math.log(max(len(vectors), 1) / gallery_size), 0)
    matches = np.tril(vectors @ vectors.T > moved(own.thresholds["identify"], rise), -1)
    return 1 - matches.any(axis=1).sum() / max(len(vectors), 1)
