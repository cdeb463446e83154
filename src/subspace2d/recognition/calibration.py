"""Thresholds for a false-accept rate, from scores of people whom the fit has not seen.

People of the gallery play strangers to the rest. An enrolled person is a real one. For a trained
person the scores are those of a fit without that person: exactly so for the centre and the
whitening, by a downdate, and for any other projection through a view that was fitted without the
person's fold and holds the whole gallery too.

With a handful of people, leaving one out changes the metric too much for that to be trusted, so
the thresholds also get a floor from how well the gallery's own images match each other.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray, IntArray, spans
from subspace2d.recognition.descriptor import Descriptor
from subspace2d.recognition.held_out import HeldOut, scores_left_out
from subspace2d.recognition.rates import (
    FEWEST_PEOPLE,
    fisher_z,
    fit_tail,
    interval,
    moved,
    shortfall,
)
from subspace2d.recognition.results import Label
from subspace2d.recognition.views import HANDFUL, PEOPLE_FOR_A_CENTRE, View

TASKS = ("identify", "verify", "claim")
_PROBES, _MOST_PROBES, _PROBES_A_PERSON = 1000, 5000, 30
_REAL_STRANGERS = 200  # With so many people outside the fit, nobody in it need be left out.
_PAIRS_OF_PEOPLE, _MOST_PAIRS = 1000, 20_000
_COLUMNS, _COLUMN_VALUES = 4096, 2**24
_ONLY_COPIES = 0.999  # The threshold when the gallery gives nothing to go by.
# Without a centre, the default's strangers share all that faces have in common. On four sets of
# faces they scored about 0.4, and one in twenty of them passed 0.5.
_UNCENTRED_STRANGERS = 0.55
_LOOK_ALIKES = 10
_CAUTION = 6  # People. It was set by simulated galleries of 12 to 30.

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
    labelled: bool = True
    """Whether ``people`` was counted from labels, and not estimated from the images."""

    def shortfall(self, *tasks: str) -> str | None:
        """Say so if the rate is too fine for these tasks, or by default for any."""
        return shortfall(self.rate, max(self.supported[task] for task in tasks or TASKS))

    def interval(self) -> tuple[float, float] | None:
        """A 95% interval for the share of strangers that `identify` accepts with this gallery."""
        return None if self.rate is None else interval(self.rate, self.people)

    def origin(self) -> str | None:
        """Whose scores set the thresholds; None for a closed set."""
        if self.rate is None:
            return None
        if self.offsets is None:
            return "gallery"
        return "strangers" if self.labelled else "unlabelled strangers"

    def resized(self, before: int, after: int, labels: NDArray[np.generic]) -> Self:
        """Follow a small change in a large gallery, whose people are now ``labels``."""
        threshold = moved(self.thresholds["identify"], self.slope * math.log(after / before))
        return replace(
            self,
            thresholds=self.thresholds | {"identify": threshold},
            look_alikes=[pair for pair in self.look_alikes if np.isin(pair[:2], labels).all()],
            changed=self.changed + abs(after - before),
        )

    def by_strangers(self, trials: Trials, rate: float, people: int, *, labelled: bool) -> Self:
        """Move the gallery's own thresholds for ``rate`` to where real strangers put them."""
        thresholds = {task: fit_tail(trials[task], rate).threshold for task in TASKS}
        counts = {task: len(trials[task]) * people // len(trials["identify"]) for task in TASKS}
        return replace(
            self,
            thresholds=thresholds,
            supported=_supported(counts, people),
            labelled=labelled,
            people=people if people >= FEWEST_PEOPLE else 0,
            offsets={
                task: float(fisher_z(thresholds[task]) - fisher_z(self.thresholds[task]))
                for task in TASKS
            },
        )

    def following(self, earlier: Self) -> Self:
        """Carry over what the user's strangers showed, since nothing of them is kept."""
        if earlier.offsets is None or self.rate is None:
            return self
        offsets = earlier.offsets
        same_rate = earlier.rate == self.rate
        return replace(
            self,
            thresholds={task: moved(self.thresholds[task], offsets[task]) for task in TASKS},
            supported=earlier.supported if same_rate else self.supported,
            people=earlier.people if same_rate else self.people,
            offsets=offsets,
            labelled=earlier.labelled or not same_rate,
        )


def _supported(trials: Mapping[str, int], people: int) -> dict[str, float]:
    """The smallest rate that each task's number of trials can vouch for."""
    enough = people >= FEWEST_PEOPLE
    return {task: 1 / (1 + trials[task]) if enough else 1.0 for task in TASKS}


class _Matches(NamedTuple):
    """One person's images, each with its best match among everyone else's."""

    scores: FloatArray
    images: IntArray
    matched: IntArray


class _Strangers:
    """Some gallery people, scored under fits that have not seen them."""

    def __init__(self, views: Sequence[View], people: IntArray, rows: IntArray) -> None:
        self.people, self.rows = people, rows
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
                scores[:, (owners == self.people[rows[members[0]]]) | ~trusted[images]] = -1
                better = scores.max(axis=1) > best[members]
                best[members[better]] = scores.max(axis=1)[better]
                matched[members[better]] = images[scores.argmax(axis=1)[better]]
        used = (members[trusted[rows[members]]] for members in kept)
        return [_Matches(best[part], rows[part], matched[part]) for part in used]

    def pairs(
        self, trusted: NDArray[np.bool_], limit: int, rng: "np.random.Generator"
    ) -> Iterator[FloatArray]:
        """Yield, for pairs of people, the scores of one's trusted images against the other's."""
        kept = self._kept(trusted)
        couples = np.column_stack(np.triu_indices(len(kept), 1))
        for one, other in couples[rng.choice(len(couples), min(limit, len(couples)), False)]:
            first, second = kept[one], kept[other]
            both = np.concatenate([first, second])
            scores = np.sum([fit.scores_among(both) for fit in self.fits], axis=0)
            table = scores[: len(first), len(first) :]
            yield table[trusted[self.rows[first]]][:, trusted[self.rows[second]]]


def groups(people: IntArray) -> list[IntArray]:
    """The positions of each person."""
    order = np.argsort(people, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(people[order])) + 1)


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
    odd = scores > _ONLY_COPIES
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


def _floor(views: Sequence[View]) -> float:
    """Return the least threshold for a whitening that has seen only a handful of people."""
    people = views[0].fitted[views[0].sample]
    n_people = len(np.unique(people))
    if n_people > HANDFUL:
        return -1.0
    mates = (people[:, None] == people) & ~np.eye(len(people), dtype=bool)
    if not mates.any():
        return _ONLY_COPIES if n_people < PEOPLE_FOR_A_CENTRE else 0.5 / n_people
    scores = np.sum([scores_left_out(view) for view in views], axis=0)
    best = np.where(mates, scores, -1).max(axis=1)[mates.any(axis=1)]
    if n_people < PEOPLE_FOR_A_CENTRE:
        least = -1.0
        if isinstance(views[0].encoder, Descriptor):
            least = 1 - views[0].weight * (1 - _UNCENTRED_STRANGERS)
        return float(np.clip(best.min(), least, _ONLY_COPIES))
    return float(np.median(best) / 2)  # Halfway to zero, which is what a stranger should score.


def calibrate(
    folds: Sequence[tuple[Sequence[View], NDArray[np.bool_]]],
    labels: NDArray[np.generic],
    rate: float,
    seed: int,
) -> tuple[Calibration, list[Label]]:
    """Return the calibration, and the people who were left out of it as likely mislabelled.

    Each of ``folds`` gives views, and a mask of the gallery images that their projections have not
    seen; the first has the views that answer.
    """
    rng = np.random.default_rng(seed)
    classes, people = np.unique(labels, return_inverse=True)
    n_people, limit = len(classes), np.clip(2 / rate, _PROBES, _MOST_PROBES)
    samples = []
    for views, unseen in folds:
        if n_people > 1 and unseen.any():
            fitted = views[0].fitted[unseen] >= 0
            rows = _probe_rows(people[unseen], fitted, unseen.mean() * limit, rng)
            samples.append((_Strangers(views, people, np.flatnonzero(unseen)[rows]), unseen.mean()))

    trusted = np.ones(len(people), bool)
    matches = at_first = [match for sample, _ in samples for match in sample.best_matches(trusted)]
    trusted = ~_mislabelled(matches, len(people))
    if not trusted.all():
        matches = [match for sample, _ in samples for match in sample.best_matches(trusted)]
    most = np.clip(2 / rate, _PAIRS_OF_PEOPLE, _MOST_PAIRS)
    pairs = [
        table
        for sample, share in samples
        for table in sample.pairs(trusted, int(share * most) + 1, rng)
    ]
    trials = {"identify": [match.scores for match in matches], "verify": pairs}
    trials["claim"] = [np.concatenate([table.max(axis=1), table.max(axis=0)]) for table in pairs]

    # A real stranger meets one more person than these did. And a likeness is mutual, so a few
    # people show fewer separate likenesses than they are trials.
    aims = dict.fromkeys(TASKS, rate) | {"identify": rate * (n_people - 1) / (n_people + _CAUTION)}
    tails = {task: fit_tail(trials[task], aims[task]) for task in TASKS if trials[task]}
    floor = _floor(folds[0][0])
    thresholds = {
        task: max(tails[task].threshold if task in tails else -1.0, floor) for task in TASKS
    }
    if np.bincount(people, minlength=1).max() > max((max(t.shape) for t in pairs), default=0):
        thresholds["claim"] = thresholds["identify"]  # The pairs were of fewer images a person.
    calibration = Calibration(
        rate,
        thresholds,
        _supported({task: len(trials[task]) for task in TASKS}, len(matches)),
        len(matches) if len(matches) >= FEWEST_PEOPLE else 0,
        _look_alikes(at_first, labels, thresholds["identify"]),
        tails["identify"].slope if matches else 0.0,
    )
    return calibration, np.unique(labels[~trusted]).tolist()
