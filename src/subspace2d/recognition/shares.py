"""Each view's share of the score, from how the training images do when they are left out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from subspace2d.core.arrays import FloatArray, IntArray

_PROBES = 450  # The most images that are scored.
_MISFILED = 0.01  # Added to each probability, so that no wrong label can drag the slopes down.
_CLEARLY = 2  # Standard errors.
_PRIOR = 2.0  # The views' total slope where nothing is known.
_RIDGE = 0.05  # The pull towards it. A strong one spreads a good view's slope over worse ones.


class Shares(NamedTuple):
    """Weights that sum to one, and with them the chance of a mistake for each image with a mate."""

    weights: FloatArray
    mistakes: FloatArray

    def beats(self, other: "Shares", margin: float) -> bool:
        """Whether this saves over half a mistake, and over so many standard errors."""
        gains = other.mistakes - self.mistakes
        return gains.sum() > 0.5 and gains.sum() > margin * gains.std() * len(gains) ** 0.5


def learn_shares(tables: Sequence[FloatArray], people: IntArray, asked: Sequence[bool]) -> Shares:
    """Return the views' shares. One takes all if it beats each of the rest, and they add little.

    ``tables`` has for each view the scores of every image, when left out, with all the images.
    ``asked`` marks the views that the user asked for.
    """
    together = _regression(tables, people, asked)
    if sum(asked) == 1:
        return together
    alone = {
        place: _regression([table], people, [True])
        for place, table in enumerate(tables)
        if asked[place]
    }
    place = min(alone, key=lambda place: alone[place].mistakes.sum())
    best = alone.pop(place)
    beats_the_rest = all(best.beats(other, _CLEARLY) for other in alone.values())
    if beats_the_rest and not together.beats(best, _CLEARLY):
        return Shares(np.eye(len(tables))[place], best.mistakes)
    return together


def _regression(tables: Sequence[FloatArray], people: IntArray, asked: Sequence[bool]) -> Shares:
    """Fit a softmax regression with a slope, never negative, for each view.

    An image's loss is minus the log of the probability that its match is one of its person's.

    Scores are in units of their spread among different people. The slopes are pulled towards equal
    ones for the views that were ``asked`` for, and zero for the rest. With one image a person there
    is nothing else to go by, so the slopes are those.
    """
    are_mates = people[:, None] == people
    if are_mates.all():
        return Shares(np.array(asked) / sum(asked), np.empty(0))
    spreads = np.array([table[~are_mates].std() for table in tables]).clip(1e-6)
    prior = _PRIOR * np.array(asked) / sum(asked)
    probes = np.flatnonzero(are_mates.sum(axis=1) > 1)
    probes = probes[:: len(probes) // _PROBES + 1]
    scores = np.stack([table[probes] for table in tables], axis=-1) / spreads.astype(np.float32)
    is_mate, is_itself = are_mates[probes], probes[:, None] == np.arange(len(people))

    def chances_and_gradients(slopes: FloatArray) -> tuple[FloatArray, FloatArray]:
        logits = np.where(is_itself, -np.inf, scores @ slopes)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities = odds / odds.sum(axis=1, keepdims=True)
        chances = probabilities.sum(axis=1, where=is_mate)
        changes = probabilities * (is_mate - chances[:, None])
        return chances, (changes[:, None] @ scores)[:, 0]

    def objective(slopes: FloatArray) -> tuple[float, FloatArray]:
        chances, gradients = chances_and_gradients(slopes)
        pull = _RIDGE * (slopes - prior)
        loss = pull @ (slopes - prior) / 2 - np.log(chances + _MISFILED).sum()
        return float(loss), pull - (1 / (chances + _MISFILED)) @ gradients

    bounds = [(0, None)] * len(tables)
    slopes = minimize(objective, prior, jac=True, bounds=bounds, tol=1e-5).x
    weights = (slopes if slopes.any() else prior) / spreads
    return Shares(weights / weights.sum(), 1 - chances_and_gradients(slopes)[0])
