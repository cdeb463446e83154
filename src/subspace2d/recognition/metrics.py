"""How well a recogniser does on labelled probes: ranks, strangers and pairs."""

from dataclasses import dataclass

import numpy as np

from subspace2d.core.arrays import FloatArray, IntArray
from subspace2d.datasets.images import ImageSource
from subspace2d.recognition.probes import Model, no_face_in
from subspace2d.recognition.results import Label

_STEPS = 20_000  # Pair scores are counted in bins of 0.0001, so memory does not grow with them.
_COPY = 0.9999
_ROC_COLUMNS = ("threshold", "false_accept_rate", "true_accept_rate")
_TITLES = {
    "known": "Probes of known people",
    "strangers": "Probes of strangers",
    "rank_1": "Rank 1",
    "rank_5": "Rank 5",
    "rank_10": "Rank 10",
    "identified": "Known probes identified, at the threshold",
    "strangers_accepted": "Strangers accepted, at the threshold",
    "equal_error_rate": "Pair equal-error rate",
    "pair_true_accept_rate": "Same-person pairs accepted, at the threshold",
    "pair_false_accept_rate": "Other pairs accepted, at the threshold",
}


@dataclass(frozen=True, eq=False)
class Assessment:
    """How well a recogniser did on labelled probes. `Recognizer.evaluate` gives one.

    A pair is a probe and a gallery image. A rate is None where there is nothing to take it over.

    Attributes
    ----------
    known, strangers : int
        The numbers of probes whose person is in the gallery, and is not.
    cmc : ndarray of shape (people,)
        ``cmc[k - 1]`` is the share of known probes whose person is among the first k candidates.
    identified, strangers_accepted : float or None
        At the model's threshold, the shares of known probes named rightly, and of strangers named.
    roc : ndarray of shape (points, 3)
        For pairs, rows of threshold, false-accept rate and true-accept rate.
    equal_error_rate : float or None
    pair_true_accept_rate, pair_false_accept_rate : float or None
        The shares of same-person pairs, and of the others, that pass the model's threshold with
        the probe named as the gallery image's person, as `verify` asks without a cohort.
    cautions : list of str
        Why the figures may mislead.
    gallery_people, gallery_images : int
    false_accept_rate : float or None
        The rate that the model was calibrated for.
    thresholds : dict
        The model's ``thresholds_``.
    """

    known: int
    strangers: int
    cmc: FloatArray
    identified: float | None
    strangers_accepted: float | None
    roc: FloatArray
    equal_error_rate: float | None
    pair_true_accept_rate: float | None
    pair_false_accept_rate: float | None
    cautions: list[str]
    gallery_people: int
    gallery_images: int
    false_accept_rate: float | None
    thresholds: dict[str, float]

    def _figures(self) -> dict[str, float | None]:
        ranks = {
            f"rank_{k}": float(self.cmc[min(k, len(self.cmc)) - 1]) if self.known else None
            for k in (1, 5, 10)
        }
        return {name: (vars(self) | ranks)[name] for name in _TITLES}

    def rows(self) -> list[tuple[str, float]]:
        """Return the title and the value of each figure that could be measured."""
        figures = self._figures().items()
        return [(_TITLES[name], value) for name, value in figures if value is not None]

    def to_dict(self) -> dict[str, object]:
        """Return the figures and the curves in JSON's types, as the command ``evaluate`` does."""
        roc = dict(zip(_ROC_COLUMNS, self.roc.T.tolist(), strict=True))
        return {**self._figures(), "cmc": self.cmc.tolist(), "roc": roc}


def _share(part: float, total: float) -> float | None:
    return float(part / total) if total else None


def roc_curve(impostors: IntArray, genuine: IntArray) -> FloatArray:
    """Turn two histograms over -1..1 into rows of threshold, false and true accepts."""
    if not impostors.any() or not genuine.any():
        return np.empty((0, 3))
    edges = np.linspace(1, -1, len(genuine) + 1).round(6)
    rates = [np.r_[0, counts[::-1].cumsum()] / counts.sum() for counts in (impostors, genuine)]
    return np.column_stack([edges, *rates])[np.r_[True, (impostors + genuine)[::-1] > 0]]


def equal_error_rate(roc: FloatArray) -> float | None:
    """Return the rate at which false accepts and false rejects cross."""
    if not len(roc):
        return None
    return float(np.interp(1, roc[:, 1] + roc[:, 2], roc[:, 1]))


def assess(
    model: Model, source: ImageSource, labels: list[Label], n_jobs: int | None
) -> Assessment:
    """Measure a model on probes, of which those with a label that it lacks are strangers.

    A photograph without a face is an error at every rank, and is in no pair.
    """
    gallery, thresholds = model.gallery, model.gallery.calibration.thresholds
    number = {label: index for index, label in enumerate(gallery.members.classes.tolist())}
    truth = np.array([number.get(label, -1) for label in gallery.spelled(labels)])
    counts, accepted = np.zeros((2, _STEPS), np.int64), np.zeros(2, np.int64)
    ranks, best = np.full(len(truth), len(number)), np.full(len(truth), -1.0)
    passed, faceless = np.zeros(len(truth), bool), []
    set_aside = gallery.upgraded.set_aside
    for probes in model.probes(source, n_jobs):
        index, by_image, by_person = probes.batch.index, probes.scores, probes.by_person
        person, named = truth[index, None], probes.named()
        ranks[index] = (np.argsort(-by_person, axis=1, kind="stable") == person).argmax(axis=1)
        best[index], passed[index] = by_person.max(axis=1), named >= 0
        are_vouched_for = (gallery.members.people == named[:, None]) & ~set_aside
        passes = (by_image > thresholds["verify"]) & are_vouched_for
        for same in (0, 1):
            pairs = (gallery.members.people == person) == same
            counts[same] += np.histogram(by_image[pairs], _STEPS, (-1, 1))[0]
            accepted[same] += passes[pairs].sum()
        faceless += probes.batch.faceless
    known = truth >= 0
    cautions = [gallery.calibration.shortfall()]
    if faceless:
        cautions.append(f"{no_face_in(source, faceless)} Those of known people count as errors.")
    if copies := (best > _COPY).sum():
        cautions.append(
            f"{copies} of {len(best)} probes are identical to gallery images, which flatters "
            "every figure. Evaluate on other images."
        )
    if not known.any():
        cautions.append("None of these labels is in the gallery, so every probe is a stranger.")
    hits = np.bincount(ranks[known], minlength=len(number))[: len(number)]
    roc = roc_curve(*counts)
    return Assessment(
        known=int(known.sum()),
        strangers=int((~known).sum()),
        cmc=hits.cumsum() / known.sum() if known.any() else np.empty(0),
        identified=_share((known & passed & (ranks == 0)).sum(), known.sum()),
        strangers_accepted=_share((~known & passed).sum(), (~known).sum()),
        roc=roc,
        equal_error_rate=equal_error_rate(roc),
        pair_true_accept_rate=_share(accepted[1], counts[1].sum()),
        pair_false_accept_rate=_share(accepted[0], counts[0].sum()),
        cautions=list(filter(None, cautions)),
        gallery_people=len(number),
        gallery_images=len(gallery.labels),
        false_accept_rate=gallery.calibration.rate,
        thresholds=thresholds,
    )
