"""How far each gallery image is to be trusted, from how it looks to a fit without its person.

An image that resembles the rest of its person's no more than a stranger's would is set aside. It
admits nobody, and the whitening does not learn from it. One that does only a little better gets a
margin: the threshold is raised for matches with it.

An image also has a whitened length. The whitening shrinks the ways in which it has seen people
vary, so an image that is longer than usual differs in some new way, such as a harsh light. Every
stranger in that light shares the excess, and it adds to their cosine. So the share of its squared
length that is in excess is a margin too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray, IntArray, spans
from subspace2d.recognition.descriptor import Descriptor, learnt_from
from subspace2d.recognition.held_out import Fold, HeldOut, groups
from subspace2d.recognition.views import PEOPLE_FOR_A_CENTRE, View

_BATCH, _COMPARED_WITH = 256, 32  # Images.
_POWER, _WIDEST_MARGIN = 1.6, 0.99  # A power of 1 would allow for just the excess in length.
_HIDDEN = 10  # See `_margins`. It was set by harsh lights in galleries of 3 to 11 faces.
# The margin of an image that just makes the least match, and the multiple of that where it ends.
_WEAK_MARGIN, _WEAK = 0.5, 1.5
_WIDE, _INHERITED = 0.3, 0.5  # Of a margin beyond the one, this share goes to the person's others.
# A descriptor that has learnt from n images makes their squared lengths 1 + a / (n + b) times those
# of others. That held on seven sets, for n from 3 to 96.
_OVERFIT = 20, 9
_SHARE_OF_A_MATCH = 0.5  # Of the lower quartile of the images' best scores with their own person.
_NOISE, _UNCENTRED_SHARE = 0.6, 0.33  # Less so many deviations; or if those are unknown, a share.
_BEYOND_STRANGERS, _PLAIN_MATCH = 2.5, 5  # Standard deviations of strangers' scores.
_FEWEST_MATCHES = 8
_DOUBT = 0.3  # In the usual length, if that were known from one image.


@dataclass(frozen=True, eq=False)
class Review:
    """The findings for each gallery image, and the two limits that they follow from.

    Attributes
    ----------
    margins : ndarray of shape (images,)
        The share of the way to 1 by which each image raises a threshold. NaN until it is reviewed.
    set_aside : bool ndarray of shape (images,)
    overfit : ndarray of shape (images,)
        What an image's length has gained because the descriptor learnt from it.
    usual_length : float
        The `View.log_lengths`, summed over the views, up to which there is no margin.
    least_match : float
        The score with another image of its person that an image must exceed.
    """

    margins: FloatArray
    set_aside: NDArray[np.bool_]
    overfit: FloatArray
    usual_length: float = 0.0
    least_match: float = -1.0

    @classmethod
    def pending(cls, view: View) -> Self:
        """The review of a gallery that has yet to be looked at, and has this for its first view."""
        n_images = len(view.templates)
        overfit = np.zeros(n_images, np.float32)
        if isinstance(view.encoder, Descriptor) and len(view.sample):
            learnt = view.sample[learnt_from(len(view.sample))]
            overfit[learnt] = view.weight * np.log1p(_OVERFIT[0] / (len(learnt) + _OVERFIT[1]))
        return cls(np.full(n_images, np.nan, np.float32), np.zeros(n_images, bool), overfit)

    def raised(self, threshold: FloatArray | float, rows: IntArray) -> FloatArray:
        """Return the threshold for each of these images."""
        return threshold + (1 - threshold) * self.margins[rows].astype(float)

    def lowered(self, scores: FloatArray, rows: IntArray) -> FloatArray:
        """Undo `raised` for scores with these images, so that one threshold serves for them all."""
        return (scores - self.margins[rows]) / (1 - self.margins[rows])

    def are_usual(self, lengths: FloatArray) -> bool:
        """Whether these are mostly like the gallery's own lengths, as far as its size can tell."""
        return bool(np.median(lengths) <= self.usual_length + _DOUBT / len(self.margins) ** 0.5)

    def extended(self, n_images: int) -> Self:
        """Follow the gallery as it takes in so many images."""
        return replace(
            self,
            margins=np.pad(self.margins, (0, n_images), constant_values=np.nan),
            set_aside=np.pad(self.set_aside, (0, n_images)),
            overfit=np.pad(self.overfit, (0, n_images)),
        )

    def keeping(self, kept: NDArray[np.bool_]) -> Self:
        """Follow the gallery as it keeps the marked images."""
        margins, set_aside, overfit = self.margins[kept], self.set_aside[kept], self.overfit[kept]
        return replace(self, margins=margins, set_aside=set_aside, overfit=overfit)

    def updated(
        self, folds: Sequence[Fold], people: IntArray, *, afresh: bool, trust_labels: bool
    ) -> Self:
        """Review the people who have new images or, if ``afresh``, everyone and the limits too.

        An image that was once accepted stays so. With ``trust_labels``, so are the new ones.
        """
        is_new = np.isnan(self.margins)
        accepted = ~self.set_aside & (~is_new | trust_labels)
        wanted = np.isin(people, people[is_new]) | afresh
        if not wanted.any():
            return self if len(people) else replace(self, usual_length=0.0, least_match=-1.0)
        answering, *others = folds
        everyone = list(_held_out(answering.views, people, wanted, accepted))
        lengths = np.zeros(len(people))
        for person in everyone:
            lengths[person.rows] = person.lengths - self.overfit[person.rows]
        # A method that has learnt from the labels makes even a wrong one look right.
        everyone = [person for person in everyone if answering.unseen[person.rows[0]]]
        for views, unseen in others:
            everyone += _held_out(views, people, wanted & unseen, accepted)

        review = self
        if afresh:
            usual_length = float(np.quantile(lengths, 0.75, method="lower"))
            least_match = _least_match(everyone, int(people.max()) + 1)
            review = replace(self, usual_length=usual_length, least_match=least_match)
        margins = _margins(lengths - review.usual_length, int(people.max()) + 1)
        set_aside, least_match = self.set_aside & ~wanted, review.least_match
        for person in everyone:
            rows = person.rows
            if least_match > 0 and person.scores.min() < _WEAK * least_match and len(rows) > 1:
                set_aside[rows] |= ~_belonging(person.scores, least_match, accepted[rows])
                weakness = ((_WEAK - person.best_matches() / least_match) / (_WEAK - 1)).clip(0, 1)
                margins[rows] = np.maximum(margins[rows], _WEAK_MARGIN * weakness)
            # The whitening draws the images that it has seen together, so one is a door to all.
            drawn = rows[(answering.views[0].fitted[rows] >= 0) & ~set_aside[rows]]
            margins[drawn] = margins[drawn].clip(
                _INHERITED * (margins[drawn].max(initial=0) - _WIDE)
            )
        margins = np.where(wanted, margins, self.margins).astype(np.float32)
        return replace(review, margins=margins, set_aside=set_aside)


def _margins(excess: FloatArray, n_people: int) -> FloatArray:
    """Turn each excess in the logarithm of the squared length into a margin.

    Under a fit to a few people every image is long, which hides much of an odd one's excess.
    """
    excess = excess.clip(0)
    hidden = _HIDDEN * excess**2 / (n_people + 1)
    return (1 - np.exp(-_POWER * (excess + hidden))).clip(max=_WIDEST_MARGIN)


class _Person(NamedTuple):
    """Images of one person, under a fit without the person."""

    rows: IntArray
    scores: FloatArray
    """Of the images with each other."""
    lengths: FloatArray
    with_others: FloatArray
    """Scores of the first image with some of other people's."""

    def best_matches(self) -> FloatArray:
        """Return each image's best score with another."""
        return np.where(np.eye(len(self.rows), dtype=bool), -1, self.scores).max(axis=1)


def _parts(
    rows: IntArray, fitted: NDArray[np.bool_], accepted: NDArray[np.bool_]
) -> list[IntArray]:
    """Cut a person's many images into parts, which all have the fitted ones and a few more."""
    if len(rows) <= _BATCH:
        return [rows]
    leading = rows[np.argsort(~accepted[rows], kind="stable")[:_COMPARED_WITH]]
    shared = np.union1d(rows[fitted[rows]], leading)
    rest = np.setdiff1d(rows, shared)
    return [np.concatenate([shared, rest[span]]) for span in spans(max(len(rest), 1), _BATCH)]


def _batches(parts: list[IntArray]) -> Iterator[list[IntArray]]:
    """Gather the parts into lists of a bounded number of images, with at least two in each."""
    batch: list[IntArray] = []
    for part in parts:
        if len(batch) > 1 and sum(map(len, batch)) >= _BATCH:
            yield batch
            batch = []
        batch.append(part)
    yield batch


def _held_out(
    views: Sequence[View], people: IntArray, wanted: NDArray[np.bool_], accepted: NDArray[np.bool_]
) -> Iterator[_Person]:
    """Score the images of each wanted person, a batch of people at a time."""
    images = np.flatnonzero(wanted)
    if not len(images):
        return
    fitted = np.any([view.fitted >= 0 for view in views], axis=0)
    parts = [
        part for rows in groups(people[images]) for part in _parts(images[rows], fitted, accepted)
    ]
    for batch in _batches(parts):
        rows = np.concatenate(batch)
        fits = [HeldOut(view, rows) for view in views]
        for members in np.split(np.arange(len(rows)), np.cumsum([*map(len, batch)])[:-1]):
            scores, lengths = zip(*(fit.scores_and_lengths(members) for fit in fits), strict=True)
            table = np.sum(scores, axis=0)
            with_others = table[0, people[rows] != people[rows[members[0]]]]
            yield _Person(rows[members], table[:, members], np.sum(lengths, axis=0), with_others)


def _least_match(everyone: list[_Person], n_people: int) -> float:
    """Return a score that is far below a usual match, and no higher than strangers reach."""
    best = np.concatenate([[], *(each.best_matches() for each in everyone if len(each.rows) > 1)])
    if not len(best):
        return -1.0
    if n_people < PEOPLE_FOR_A_CENTRE:  # There is nothing to tell what a stranger would score.
        return _UNCENTRED_SHARE * float(np.quantile(best, 0.25, method="higher"))
    spread = float(np.concatenate([person.with_others for person in everyone[:_BATCH]]).std())
    # A few matches cannot show what is usual, as the wrong one may be among them.
    best = np.append(best, [_PLAIN_MATCH * spread] * (_FEWEST_MATCHES - len(best)))
    usual = float(np.quantile(best, 0.25, method="higher"))
    shared = usual / (n_people + 1)  # Any two images share their offset from so few people.
    far_below = _SHARE_OF_A_MATCH * (usual - shared) - _NOISE * spread
    return shared + min(far_below, _BEYOND_STRANGERS * spread)


def _belonging(
    scores: FloatArray, least_match: float, accepted: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Mark the images that a chain of matches joins to an accepted one, or else to the most others.

    Images that match only each other may show another pose, so it is enough if their mean score is
    half a match. Half will also do where no two match. If no accepted image decides and a group
    that is left out is as large, nothing shows which is the person, and none is marked.
    """
    group, matches = np.arange(len(scores)), scores > least_match
    if matches.sum() == len(scores) and not accepted.any():
        matches = scores > least_match / 2
    while ((lowest := np.where(matches, group, group[:, None]).min(axis=1)) < group).any():
        group = np.minimum(group, lowest)
    sizes = np.bincount(group)
    main = np.isin(group, group[accepted] if accepted.any() else sizes.argmax())
    others = set(group[~main & (sizes[group] > 1)].tolist())
    poses = [each for each in others if scores[group == each][:, main].mean() > least_match / 2]
    belongs = main | np.isin(group, poses)
    if not accepted.any() and (sizes[group[~belongs]] >= belongs.sum()).any():
        belongs[:] = False
    return belongs
