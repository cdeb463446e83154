"""Thresholds for a false-accept rate, from scores of people whom the fit has not seen.

People of the gallery play strangers to the rest. An enrolled person is a real one. For a trained
person the scores are those of a fit without that person: exactly so for the centre and the
whitening, by a downdate, and for any other projection through a view that was fitted without the
person's fold and holds the whole gallery too.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray, IntArray, spans
from subspace2d.recognition.descriptor import Descriptor
from subspace2d.recognition.held_out import Fold, HeldOut, couples, groups
from subspace2d.recognition.rates import (
    FEWEST_PEOPLE,
    fisher_z,
    fit_tail,
    interval,
    least_threshold,
    moved,
    shortfall,
)
from subspace2d.recognition.results import Label
from subspace2d.recognition.review import Review
from subspace2d.recognition.views import PEOPLE_FOR_A_CENTRE, View

TASKS = ("identify", "verify", "claim")
_PROBES, _MOST_PROBES, _PROBES_A_PERSON = 1000, 5000, 30
_REAL_STRANGERS = 200  # With so many people outside the fit, nobody in it need be left out.
_PAIRS_OF_PEOPLE, _MOST_PAIRS = 1000, 20_000
_SPREAD_IMAGES = 100
_COLUMNS, _COLUMN_VALUES = 4096, 2**24
COPY = 0.999
"""The score above which two images are copies. No threshold is higher."""
# Without a centre, the default's strangers share all that their kind has in common. Faces scored
# about 0.4, and one object in a hundred passed this.
_UNCENTRED_STRANGERS = 0.68
_LOOK_ALIKES = 10

Trials = dict[str, list[FloatArray]]
"""For each task, the scores of each of its trials."""


@dataclass(frozen=True)
class Calibration:
    """Thresholds, and what they rest on. The dicts have an entry for each task."""

    rate: float | None = None
    thresholds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(TASKS, -1.0))
    supported: dict[str, float] = field(default_factory=lambda: dict.fromkeys(TASKS, 1.0))
    people: int = 0
    """The number of people who played strangers, or were."""
    look_alikes: list[tuple[Label, Label, float]] = field(default_factory=list)
    slope: float = 0.0
    """The rise of the threshold of "identify", in Fisher's z, as the gallery grows by e times."""
    changed: int = 0
    """Images enrolled or removed since the scores were taken."""
    offsets: dict[str, float] | None = None
    """How far the user's strangers put the thresholds above the gallery's own, in Fisher's z."""
    counted: str = "gallery"
    """Whom ``people`` counts: "gallery", "strangers" or, by an estimate, "unlabelled strangers"."""

    def shortfall(self, *tasks: str) -> str | None:
        """Say so if the rate is too fine for these tasks, or by default for any."""
        message = shortfall(self.rate, max(self.supported[task] for task in tasks or TASKS))
        if message and self.thresholds["identify"] >= COPY:
            message += " Only copies are named until you enrol more people, or calibrate."
        return message

    def interval(self) -> tuple[float, float] | None:
        """A 95% interval for the share of strangers that `identify` accepts with this gallery."""
        return None if self.rate is None else interval(self.rate, self.people)

    def resized(self, before: int, after: int, labels: NDArray[np.generic]) -> Self:
        """Follow a small change in a large gallery, whose people are now ``labels``."""
        threshold = moved(self.thresholds["identify"], self.slope * math.log(after / before))
        return replace(
            self,
            thresholds=self.thresholds | {"identify": threshold},
            look_alikes=[pair for pair in self.look_alikes if np.isin(pair[:2], labels).all()],
            changed=self.changed + abs(after - before),
        )

    def by_strangers(
        self, trials: Trials, n_gallery: int, people: int, *, labelled: bool, like_gallery: bool
    ) -> Self:
        """Move the thresholds of a gallery of so many people, where real strangers know better.

        They raise one if more of them pass than chance explains. They may lower it if they are more
        people and their images are like the gallery's, which another camera's are not.
        """
        assert self.rate is not None
        everyone = max(self.people + people, 1)
        theirs = _thresholds(trials, trials["verify"], self.rate, everyone, n_gallery)[0]
        by_chance = self.rate + 2 * math.sqrt(self.rate / sum(map(len, trials["identify"])))
        are_more = people > self.people and people >= FEWEST_PEOPLE
        thresholds = dict(self.thresholds)
        for task in TASKS:
            passing = np.mean(np.concatenate(trials[task], axis=None) > thresholds[task])
            if passing > by_chance:
                thresholds[task] = max(thresholds[task], theirs[task])
            elif are_more and like_gallery:
                thresholds[task] = min(thresholds[task], theirs[task])
        offsets = {
            task: float(fisher_z(thresholds[task]) - fisher_z(self.thresholds[task]))
            for task in TASKS
        }
        calibration = replace(self, thresholds=thresholds, offsets=offsets)
        if not are_more:
            return calibration
        counts = {task: len(trials[task]) * people // len(trials["identify"]) for task in TASKS}
        supported = _supported(counts, people)
        counted = "strangers" if labelled else "unlabelled strangers"
        return replace(calibration, supported=supported, people=people, counted=counted)

    def following(self, earlier: Self) -> Self:
        """Carry over any rise that the user's strangers asked for, since their scores are not kept.

        A fall only undid the caution of the gallery as it was then, and says nothing of this one.
        """
        if earlier.offsets is None or self.rate is None:
            return self
        offsets = {task: max(earlier.offsets[task], 0.0) for task in TASKS}
        thresholds = {task: moved(self.thresholds[task], offsets[task]) for task in TASKS}
        calibration = replace(self, thresholds=thresholds, offsets=offsets)
        still_count = earlier.rate == self.rate and earlier.people >= self.people
        if earlier.counted == "gallery" or not still_count:
            return calibration
        return replace(
            calibration, supported=earlier.supported, people=earlier.people, counted=earlier.counted
        )


def _thresholds(
    trials: Trials, scores: list[FloatArray], rate: float, people: int, n_gallery: int
) -> tuple[dict[str, float], float]:
    """Return each task's threshold, and the slope of the tail of "identify".

    ``scores`` are those of so many strangers with images of a gallery of ``n_gallery`` people.
    """
    thresholds, slopes = {}, {}
    for task in TASKS:
        chances = n_gallery if task == "identify" else 1
        least = least_threshold(np.concatenate(scores, axis=None), rate / chances, people)
        # The pairs can be missing, where each of a few people is in a fold alone.
        tail = fit_tail(trials[task] or trials["identify"], rate)
        thresholds[task], slopes[task] = min(max(tail.threshold, least), COPY), tail.slope
    return thresholds, slopes["identify"]


def _supported(trials: Mapping[str, int], people: int) -> dict[str, float]:
    """The smallest rate that each task's number of trials can vouch for."""
    enough = people >= FEWEST_PEOPLE
    return {task: 1 / (1 + trials[task]) if enough else 1.0 for task in TASKS}


class _Matches(NamedTuple):
    """One person's images, each with its best match among everyone else's, less the margin."""

    scores: FloatArray
    images: IntArray
    matched: IntArray


class _Strangers:
    """Some gallery people, scored under fits that have not seen them."""

    def __init__(
        self, views: Sequence[View], people: IntArray, rows: IntArray, review: Review
    ) -> None:
        self.people, self.rows, self.review = people, rows, review
        self.fits = [HeldOut(view, rows) for view in views]
        self.members = groups(people[rows])

    def _kept(self, trusted: NDArray[np.bool_]) -> list[IntArray]:
        """The members of each person who has a trusted image."""
        return [members for members in self.members if trusted[self.rows[members]].any()]

    def best_matches(self, trusted: NDArray[np.bool_]) -> list[_Matches]:
        """Search the whole gallery for each trusted image, a bounded part of it at a time."""
        rows, kept = self.rows, self._kept(trusted)
        best, matched = np.full(len(rows), -1.0), rows.copy()
        others = np.setdiff1d(np.flatnonzero(trusted), rows)
        step = min(_COLUMNS, _COLUMN_VALUES // max(len(fit.view.centre) for fit in self.fits))
        for span in spans(max(len(others), 1), step):
            images = np.concatenate([rows, others[span]])
            tables = [fit.columns(others[span]) for fit in self.fits]
            owners = self.people[images]
            for members in kept:
                parts = zip(self.fits, tables, strict=True)
                scores = np.sum([fit.scores(members, table) for fit, table in parts], axis=0)
                scores = self.review.lowered(scores, images)
                scores[:, (owners == self.people[rows[members[0]]]) | ~trusted[images]] = -1
                better = scores.max(axis=1) > best[members]
                best[members[better]] = scores.max(axis=1)[better]
                matched[members[better]] = images[scores.argmax(axis=1)[better]]
        used = (members[trusted[rows[members]]] for members in kept)
        return [_Matches(best[part], rows[part], matched[part]) for part in used]

    def scores(self, trusted: NDArray[np.bool_]) -> Iterator[FloatArray]:
        """Yield the scores of each person's trusted images with some of everyone else's."""
        others = np.setdiff1d(np.flatnonzero(trusted), self.rows)[:_SPREAD_IMAGES]
        images = np.concatenate([self.rows, others])
        tables = [fit.columns(others) for fit in self.fits]
        for members in self._kept(trusted)[:_SPREAD_IMAGES]:
            parts = zip(self.fits, tables, strict=True)
            scores = np.sum([fit.scores(members, table) for fit, table in parts], axis=0)
            are_others = self.people[images] != self.people[self.rows[members[0]]]
            yield scores[trusted[self.rows[members]]][:, are_others & trusted[images]]

    def pairs(
        self, trusted: NDArray[np.bool_], limit: int, rng: "np.random.Generator"
    ) -> Iterator[FloatArray]:
        """Yield, for pairs of people, the scores of one's trusted images against the other's."""
        for first, second in couples(self._kept(trusted), limit, rng):
            both = np.concatenate([first, second])
            scores = np.sum([fit.scores_among(both) for fit in self.fits], axis=0)
            table = scores[: len(first), len(first) :]
            yield table[trusted[self.rows[first]]][:, trusted[self.rows[second]]]


def _probe_rows(
    people: IntArray, fitted: NDArray[np.bool_], limit: float, rng: "np.random.Generator"
) -> IntArray:
    """Draw people, each with all their fitted images, which the downdate needs, and some others."""
    everyone = groups(people)
    outside = [images for images in everyone if not fitted[images].any()]
    if len(outside) >= _REAL_STRANGERS:
        everyone = outside
    each, rows = np.clip(limit // len(everyone), 1, _PROBES_A_PERSON).astype(int), []
    for position in rng.permutation(len(everyone))[: max(int(limit), 2)]:
        images = everyone[position]
        needed, others = images[fitted[images]], rng.permutation(images[~fitted[images]])
        rows += [needed, others[: max(0, each - len(needed))]]
    return np.concatenate(rows)


def _deviations(scores: FloatArray, matches: list[_Matches]) -> FloatArray:
    """How many robust standard deviations these scores lie above the usual best match."""
    z = fisher_z(np.concatenate([match.scores for match in matches]))
    middle = np.median(z)
    return (fisher_z(scores) - middle) / (1.4826 * np.median(np.abs(z - middle)) or np.inf)


def _mislabelled(matches: list[_Matches], n_images: int) -> NDArray[np.bool_]:
    """Mark the images that match another person's far too well, and those they match.

    One photograph filed under two people, or one person under two labels, would otherwise set
    the threshold above every true match.
    """
    marked = np.zeros(n_images, bool)
    if not matches:
        return marked
    scores, images, matched = map(np.concatenate, zip(*matches, strict=True))
    odd = scores > COPY
    if len(matches) >= FEWEST_PEOPLE:
        sizes = np.array([len(match.scores) for match in matches])
        medians = np.array([np.median(match.scores) for match in matches])
        twins = (_deviations(medians, matches) > 5) & (sizes > 2)
        # Twins point at each other; one alone is a look-alike. Lone scores stray more.
        odd |= np.repeat(twins & (twins.sum() > 1), sizes) | (_deviations(scores, matches) > 8)
    marked[images[odd]] = marked[matched[odd]] = True
    return marked & (marked.mean() <= 0.5)  # What most of the gallery does is no exception.


def _look_alikes(
    matches: list[_Matches], labels: NDArray[np.generic], threshold: float
) -> list[tuple[Label, Label, float]]:
    """The pairs of people of whom one would pass for the other, or stands out for nearly so."""
    if len(matches) < PEOPLE_FOR_A_CENTRE:
        return []
    scores, images, matched = map(np.concatenate, zip(*matches, strict=True))
    stands_out = (_deviations(scores, matches) > 4) & (len(matches) >= FEWEST_PEOPLE)
    alike = np.flatnonzero((scores > threshold) | stands_out)
    pairs: dict[tuple[Label, Label], float] = {}
    for index in alike[np.argsort(-scores[alike], kind="stable")]:
        pair = sorted(labels[[images[index], matched[index]]].tolist())
        pairs.setdefault((pair[0], pair[1]), float(scores[index]))
    return [(*pair, score) for pair, score in pairs.items()][:_LOOK_ALIKES]


def _floor(views: Sequence[View], n_people: int) -> float:
    """Return the least threshold for a gallery that is too small to vouch for any rate; else -1.

    One or two people give no centre, and so cannot show what strangers share. That is known only
    for the descriptor: in any other view they may score as copies do. From three people on, what
    strangers share is the error in the centre, which falls with the number of people.
    """
    known = sum(view.weight for view in views if isinstance(view.encoder, Descriptor))
    uncentred = min(1 - known * (1 - _UNCENTRED_STRANGERS), COPY)
    if not views[0].centred_on:
        return uncentred
    return uncentred * 2 / n_people if n_people < FEWEST_PEOPLE else -1.0


def calibrate(
    folds: Sequence[Fold], labels: NDArray[np.generic], review: Review, rate: float, seed: int
) -> tuple[Calibration, list[Label]]:
    """Return the calibration, and the people who were left out of it as likely one person.

    The first of ``folds`` has the views that answer.
    """
    rng = np.random.default_rng(seed)
    classes, people = np.unique(labels, return_inverse=True)
    n_people, limit = len(classes), np.clip(2 / rate, _PROBES, _MOST_PROBES)
    samples = []
    for views, unseen in folds:
        if n_people > 1 and unseen.any():
            fitted = np.any([view.fitted[unseen] >= 0 for view in views], axis=0)
            rows = _probe_rows(people[unseen], fitted, unseen.mean() * limit, rng)
            strangers = _Strangers(views, people, np.flatnonzero(unseen)[rows], review)
            samples.append((strangers, unseen.mean()))

    trusted = ~review.set_aside
    matches = [match for sample, _ in samples for match in sample.best_matches(trusted)]
    at_first = [each._replace(scores=review.raised(each.scores, each.matched)) for each in matches]
    twins = _mislabelled(at_first, len(people))
    if twins.any():
        trusted &= ~twins
        matches = [match for sample, _ in samples for match in sample.best_matches(trusted)]
    most = np.clip(2 / rate, _PAIRS_OF_PEOPLE, _MOST_PAIRS)
    pairs = [
        table
        for sample, share in samples
        for table in sample.pairs(trusted, int(share * most) + 1, rng)
    ]
    trials = {"identify": [match.scores for match in matches], "verify": pairs}
    trials["claim"] = [np.concatenate([table.max(axis=1), table.max(axis=0)]) for table in pairs]

    floor, slope = _floor(folds[0].views, n_people), 0.0
    if len(matches) > 1:
        scores = [table for sample, _ in samples for table in sample.scores(trusted)]
        found, slope = _thresholds(trials, scores, rate, len(matches), n_people)
        thresholds = {task: max(found[task], floor) for task in TASKS}
    else:  # Nobody plays a stranger, and only the floor without a centre is known to do alone.
        thresholds = dict.fromkeys(TASKS, COPY if folds[0].views[0].centred_on else floor)
    if np.bincount(people, minlength=1).max() > max((max(t.shape) for t in pairs), default=0):
        thresholds["claim"] = thresholds["identify"]  # The pairs were of fewer images a person.
    calibration = Calibration(
        rate,
        thresholds,
        _supported({task: len(trials[task]) for task in TASKS}, len(matches)),
        len(matches) if len(matches) >= FEWEST_PEOPLE else 0,
        _look_alikes(at_first, labels, thresholds["identify"]),
        slope,
    )
    return calibration, np.unique(labels[twins]).tolist()
