"""Scores of gallery images under a centre and a whitening that have not seen them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray, IntArray
from subspace2d.recognition.views import View
from subspace2d.solvers.whitening import cosines, log_squares, refitted


class Fold(NamedTuple):
    """Views that hold the whole gallery, and the images that their encoders have not seen."""

    views: Sequence[View]
    unseen: NDArray[np.bool_]


def groups(people: IntArray) -> list[IntArray]:
    """The positions of each person."""
    order = np.argsort(people, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(people[order])) + 1)


def couples(
    everyone: Sequence[IntArray], limit: int, rng: "np.random.Generator"
) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield pairs of these people in a random order, up to the limit."""
    pairs = np.column_stack(np.triu_indices(len(everyone), 1))
    for one, other in pairs[rng.choice(len(pairs), min(limit, len(pairs)), replace=False)]:
        yield everyone[one], everyone[other]


class Columns(NamedTuple):
    """The images that the held-out ones are scored against, which begin with themselves."""

    inner: FloatArray
    squares: FloatArray
    coefficients: FloatArray


class HeldOut:
    """Some gallery images, ``rows``, which must include every fitted image of their people."""

    def __init__(self, view: View, rows: IntArray) -> None:
        self.view, self.rows = view, rows
        features = view.centred(view.templates[rows])
        self.queries, squares, coefficients = view.whitening.apply(features)
        self.among = Columns(self.queries @ features.T, squares, self._bordered(coefficients))
        self.people = view.fitted[rows]
        self.row_people = view.fitted[view.sources]

    def _bordered(self, table: FloatArray) -> FloatArray:
        """To a column for each row of the whitening, add one for the sum of the people's means."""
        rows = self.view.mean_rows
        return np.column_stack([table, table[:, rows].sum(axis=1)]) if self.view.means else table

    @cached_property
    def _precision(self) -> FloatArray:
        return self._bordered(self._bordered(self.view.whitening.precision).T)

    def columns(self, others: IntArray) -> Columns:
        """Add these gallery images to the held-out ones."""
        view, among = self.view, self.among
        features, coefficients = view.centred(view.templates[others]), among.coefficients
        if (self.people >= 0).any():
            more = self._bordered(view.whitening.coefficients(features))
            coefficients = np.concatenate([coefficients, more])
        inner = np.hstack([among.inner, self.queries @ features.T])
        return Columns(inner, np.concatenate([among.squares, view.squares[others]]), coefficients)

    def centre_shares(self, leaving: NDArray[np.bool_]) -> FloatArray:
        """Return the ``shares`` that `refitted` takes, if the marked images leave the centre."""
        staying = self.view.centred_on - leaving.sum()
        return leaving / staying if staying > 0 else np.zeros(len(leaving))

    def _without(
        self, members: IntArray, columns: Columns, places: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """The scores of some rows, which are the columns at ``places``, and their squared norms."""
        people = np.unique(self.people[members])
        omitted = np.flatnonzero((self.row_people[:, None] == people).any(axis=1))
        if len(omitted) and self.view.means:
            omitted = np.append(omitted, len(self.row_people))
        inner, squares = refitted(
            columns.inner[places],
            columns.squares,
            places,
            columns.coefficients[:, omitted],
            self._precision[np.ix_(omitted, omitted)] if len(omitted) else np.empty((0, 0)),
            self.centre_shares(self.people[members] >= 0),
        )
        return self.view.weight * cosines(inner, squares[places, None], squares), squares[places]

    def scores(self, members: IntArray, columns: Columns) -> FloatArray:
        """Score some of the rows against the columns, without these rows' people."""
        return self._without(members, columns, members)[0]

    def scores_among(self, members: IntArray) -> FloatArray:
        """Score some of the rows against each other, without their people."""
        inner, squares, coefficients = self.among
        columns = Columns(inner[np.ix_(members, members)], squares[members], coefficients[members])
        return self._without(members, columns, np.arange(len(members)))[0]

    def scores_and_lengths(self, members: IntArray) -> tuple[FloatArray, FloatArray]:
        """Give some rows' scores with all rows, and `View.log_lengths`, without their people."""
        scores, squares = self._without(members, self.among, members)
        return scores, self.view.weight * log_squares(squares)


def scores_left_out(view: View) -> FloatArray:
    """Score each fitted image against all of them, under a fit without that image alone.

    The view must not whiten by the people's means, which this does not take the image from.
    """
    held = HeldOut(view, view.sample)
    inner, squares, coefficients = held.among
    n_images, shares = len(view.sample), held.centre_shares(np.ones(1, bool))
    scores = np.empty((n_images, n_images))
    for image in range(n_images):
        mates = np.flatnonzero(held.people == held.people[image])
        copies = n_images + np.flatnonzero(view.sources[n_images:] == view.sample[image])
        # The scatter loses the copies' rows, and one combination of the person's deviations.
        mixture = np.zeros((len(mates) + len(copies), 1 + len(copies)))
        mixture[len(mates) :, 1:] = np.eye(len(copies))
        deviation = (mates == image) - (len(mates) > 1) / len(mates)
        mixture[: len(mates), 0] = deviation / np.linalg.norm(deviation)
        rows = np.concatenate([mates, copies])
        precision = mixture.T @ view.whitening.precision[np.ix_(rows, rows)] @ mixture
        place = np.array([image])
        products, norms = refitted(
            inner[place], squares, place, coefficients[:, rows] @ mixture, precision, shares
        )
        scores[image] = cosines(products, norms[place, None], norms)
    return view.weight * scores
