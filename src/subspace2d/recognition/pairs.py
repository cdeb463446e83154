"""Whether two images show one person.

Two people from a camera that the model has not seen can score as one person from its own would,
and nothing in the gallery shows that. So a high score alone is no evidence.
"""

import numpy as np

from subspace2d.recognition.probes import Probes
from subspace2d.recognition.results import Reason, Verification

_NEAR_COPY = 0.99


def pair_verdicts(first: Probes, second: Probes, threshold: float | None) -> list[Verification]:
    """Judge each probe and its partner, by the evidence or else by the user's own threshold."""
    gallery, cohort = first.gallery, first.gallery.cohort
    scores = gallery.pair_scores(first.templates, second.templates)
    unfamiliar = first.unfamiliar | second.unfamiliar
    if threshold is not None:
        thresholds, is_vouched_for = np.full(len(scores), threshold), np.ones(len(scores), bool)
    else:
        thresholds = np.full(len(scores), gallery.calibration.thresholds["verify"])
        named = first.named()
        are_named_alike = (named >= 0) & (named == second.named()) & (scores > thresholds)
        unfamiliar &= ~are_named_alike
        is_vouched_for = are_named_alike | (scores > _NEAR_COPY)
        if cohort and (regression := gallery.regression):
            found = regression.thresholds(first.templates, second.templates)
            judged = found.from_there & ~are_named_alike
            for each in (first, second):  # Both must be of the cohort's kind.
                judged &= ~gallery.doubts(each.batch.images, each.templates, cohort.familiarity)
            thresholds = np.where(judged, found.plain.clip(max=_NEAR_COPY), thresholds)
            is_vouched_for |= judged & (scores > found.safe)
            unfamiliar &= ~judged

    verdicts = []
    for pair, (score, limit) in enumerate(zip(scores.tolist(), thresholds.tolist(), strict=True)):
        reason: Reason | None = None
        if first.blank[pair] or second.blank[pair]:
            verdicts.append(Verification(False, -1.0, "blank"))
            continue
        if unfamiliar[pair]:
            reason = "unfamiliar"
        elif score <= limit:
            reason = "stranger"
        elif not is_vouched_for[pair]:
            reason = "uncalibrated"
        verdicts.append(Verification(reason is None, score, reason, limit))
    return verdicts
