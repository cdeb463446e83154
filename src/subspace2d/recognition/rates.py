"""From the scores of strangers to a threshold, and how far its rate can be trusted.

The images of one person pass or fail together, so a trial is a person, or for pairs a pair of
people, and never an image.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from subspace2d.core.arrays import FloatArray

FEWEST_PEOPLE = 6  # To vouch for any rate.
_TAIL, _TAIL_SCORES = 0.2, 200
_FEWEST_IN_TAIL = 10  # With fewer trials, `least_threshold` is the better guide.
_NORMAL_95 = 1.959964
# What is added to a factor of one for no trials, and the trials over which it falls by e. They were
# set by galleries of 3 to 16 faces or objects.
_CAUTION, _CAUTIOUS_TRIALS = 2.3, 7


def fisher_z(scores: FloatArray | float) -> FloatArray:
    """Stretch cosines over the whole line, so that no extrapolation passes one."""
    return np.arctanh(np.clip(scores, -1 + 1e-6, 1 - 1e-6, dtype=float))


def moved(score: float, step: float) -> float:
    """The cosine that lies ``step`` above this one in Fisher's z."""
    return float(np.tanh(fisher_z(score) + step)) if step else score


class Tail(NamedTuple):
    """A threshold, and its rise in Fisher's z when the rate falls by a factor of e."""

    threshold: float
    slope: float


def fit_tail(trials: Sequence[FloatArray], rate: float) -> Tail:
    """Return the cosine that the score of a new trial exceeds with probability ``rate``.

    The top few scores alone would be a noisy guide, and none at all to a rate below one in n. So
    the upper tail is taken to be exponential, which errs on the strict side of a normal one. Its
    scale is known only as well as the trials in it allow, and averaging over that doubt turns the
    exponential into a Lomax distribution.
    """
    z = fisher_z(np.concatenate(trials, axis=None))
    order = np.argsort(-z, kind="stable")
    owners = np.repeat(np.arange(len(trials)), [scores.size for scores in trials])[order]
    z, each = z[order], len(z) / len(trials)
    enough = max(_TAIL_SCORES * each, 5 * rate * len(z))
    count = int(min(max(_TAIL * len(z), 2), enough, len(z) - 1))
    share = (count + each) / (len(z) + each)
    scale = float((z[:count] - z[count]).mean()) if count else 0.0
    if rate >= share:
        return Tail(float(np.tanh(z[max(int(rate * (len(z) + each) - each), 0)])), scale)
    known_by = max(len(np.unique(owners[:count])), _FEWEST_IN_TAIL)
    rise = scale * known_by * ((share / rate) ** (1 / known_by) - 1)
    return Tail(float(np.tanh(z[count] + rise)), scale)


def least_threshold(scores: FloatArray, rate: float, trials: int) -> float:
    """Return the least threshold that the spread of strangers' scores in so many trials allows.

    A few people seldom include two who are alike, so the tail of their scores is too short. Their
    spread is a steadier guide. This is the normal quantile, moved out further the fewer they are.
    """
    from statistics import NormalDist  # It is slow to import, and matching does without it.

    z = fisher_z(scores)
    caution = 1 + _CAUTION * math.exp(-trials / _CAUTIOUS_TRIALS)
    deviations = -NormalDist().inv_cdf(rate) * caution
    return float(np.tanh(z.mean() + deviations * z.std()))


def interval(rate: float, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval for the true rate of a threshold that was set by so many trials."""
    if not trials:
        return 0.0, 1.0
    weight = _NORMAL_95**2 / trials
    half = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4)
    return (rate + weight / 2 - half) / (1 + weight), (rate + weight / 2 + half) / (1 + weight)


def percent(rate: float, digits: int = 2) -> str:
    """A rate as a percentage, with so many significant digits."""
    return np.format_float_positional(100 * rate, digits, fractional=False, trim="-") + "%"


def shortfall(rate: float | None, finest: float) -> str | None:
    """Say so if ``rate`` is below the finest that is supported, and what would mend that."""
    if rate is None or rate >= finest:
        return None
    remedy = f"That rate needs {max(math.ceil(1 / rate - 1e-9) - 1, FEWEST_PEOPLE):,} people, in "
    remedy += "the gallery or as strangers for `calibrate`"
    if finest < 1:
        step = 10.0 ** (math.floor(math.log10(finest)) - 1)
        least = percent(math.ceil(finest / step - 1e-9) * step)  # Rounded up, so it is supported.
        remedy += f"; these support {least} or more"
    return (
        f"There are too few people to support a false-accept rate of {percent(rate, 6)}, so more "
        f"strangers than that may be accepted. {remedy}."
    )
