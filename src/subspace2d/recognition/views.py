"""One way of comparing images: an encoder, a whitening, and the gallery's templates."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from subspace2d.core import memory
from subspace2d.core.arrays import FloatArray, IntArray
from subspace2d.recognition.encoders import CascadeEncoder, Encoder
from subspace2d.recognition.templates import Block, Templates
from subspace2d.solvers.whitening import (
    Whitening,
    deviations,
    inverse_lengths,
    log_squares,
    squared_norms,
)

PEOPLE_FOR_A_CENTRE = 3  # The mean of fewer is those people, not what all have in common.
HANDFUL = 9  # People, who are too few to show how people differ.
_FITTED_IMAGES = 1400  # The whitening's cost is cubic in its rows.
_ROWS_WITH_COPIES, _MOST_COPIES = 2100, 4
# The ridges of a view with copies, as shares of the features' mean square.
_RIDGE, _COPY_RIDGE, _MEAN_RIDGE = 0.008, 1.2, 1.5
_MIRROR_GAIN = 3  # How much more a mirror image counts than a misaligned copy.


def limit_with_copies() -> int:
    """The most images that a whitening is fitted to if it also takes copies of them."""
    return _ROWS_WITH_COPIES * 3 // 7


def copy_sources(n_images: int, total: int) -> IntArray:
    """Say which of so many images, in a gallery of ``total``, each copy is to be made from."""
    each = np.clip(_ROWS_WITH_COPIES / total - 1, 1, _MOST_COPIES)
    return np.arange(int(each * n_images + 1e-6)) % n_images


def whitening_sample(people: IntArray, limit: int, seed: int) -> IntArray:
    """Choose the images to whiten by: all, or past the limit several each of as many people as fit.

    An image whose person is given as -1 is never chosen.
    """
    allowed = np.flatnonzero(people >= 0)
    if len(allowed) <= limit:
        return allowed
    rng = np.random.default_rng(seed)
    images = rng.permutation(allowed)
    images = images[np.argsort(people[images], kind="stable")]
    _, starts, person, sizes = np.unique(
        people[images], return_index=True, return_inverse=True, return_counts=True
    )
    turn = np.arange(len(images)) - starts[person]
    # Four at first, since a lone image says nothing of variation; then one at a time.
    keys = rng.permutation(len(sizes))[person], turn.clip(3), sizes[person] == 1
    return np.sort(images[np.lexsort(keys)[:limit]])


@dataclass(frozen=True, eq=False)
class View:
    """A whitened cosine between features, with one template for each gallery image.

    The fields are written to model files, and described with the format. The whitening is a
    function of the fitted images' templates and their copies, so it holds nothing once they go.
    """

    encoder: Encoder
    templates: Templates
    ridge_share: float | None
    """Of the mean within-class eigenvalue. None for a view with copies, which has its own rule."""
    limit: int = _FITTED_IMAGES
    """The most images that the whitening is fitted to."""
    weight: float = 1.0
    copies: Block | None = None
    copied: IntArray | None = None
    """Templates of misaligned copies, and the gallery image that each was made from."""
    mirrored: NDArray[np.bool_] | None = None
    """Marks the copies that are mirror images instead. None if the view takes none."""
    fitted: IntArray = field(default_factory=lambda: np.empty(0, np.int32))
    """For each gallery image, its person if the whitening has seen it, and otherwise -1."""
    means: bool = False
    """Whether the differences among the fitted people are whitened too, a little."""
    ridge: float = 1.0
    factor: FloatArray | None = None
    """The lower triangle of `Whitening.factor`, by rows. None if it is to be computed."""
    squares: FloatArray = field(default_factory=lambda: np.empty(0))
    """The squared whitened norm of each gallery image."""

    def describe(self) -> dict[str, object]:
        """The name of what gives the features, and the view's share of the score."""
        spread = self.encoder.spread if isinstance(self.encoder, CascadeEncoder) else 0.0
        description = {"method": self.encoder.name, "weight": self.weight, "spread": spread}
        return description | {"mirrored": self.mirrored is not None}

    @cached_property
    def sample(self) -> IntArray:
        """The images that the whitening has seen."""
        return np.flatnonzero(self.fitted >= 0)

    @cached_property
    def centred_on(self) -> int:
        """The number of images whose mean is the centre; 0 if there is none."""
        enough = len(set(self.fitted[self.sample].tolist())) >= PEOPLE_FOR_A_CENTRE
        return len(self.sample) if enough else 0

    @cached_property
    def centre(self) -> FloatArray:
        """What is subtracted from all features."""
        features = self.encoder.features(self.templates[self.sample[: self.centred_on]])
        return (features.sum(axis=0, dtype=float) / max(self.centred_on, 1)).astype(np.float32)

    def centred(self, templates: Block) -> FloatArray:
        """Turn templates into centred features."""
        features = self.encoder.features(templates)
        features -= self.centre
        return features

    @cached_property
    def sources(self) -> IntArray:
        """The gallery image behind each row of the whitening."""
        copied = self.sample[:0] if self.copied is None else self.copied
        return np.concatenate([self.sample, copied, self.sample[self._firsts]])

    @cached_property
    def _firsts(self) -> IntArray:
        """For each person whose mean is a row of the whitening, a place in the sample."""
        if not self.means:
            return np.empty(0, np.intp)
        return np.unique(self.fitted[self.sample], return_index=True)[1]

    @cached_property
    def mean_rows(self) -> NDArray[np.bool_]:
        """Marks the whitening's rows that are people's means.

        They are centred on each other, so when one leaves, their sum must be left out as well.
        """
        return np.arange(len(self.sources))[::-1] < len(self._firsts)

    @cached_property
    def whitening(self) -> Whitening:
        """The metric. Its rows are the deviations of images, of copies, and of people's means."""
        features = self.encoder.features(self.templates[self.sample])
        parts = [deviations(features, self.fitted[self.sample])]
        if self.copies is not None and self.copied is not None:
            moves = np.subtract(self.copies, self.templates[self.copied], dtype=np.float32)
            moves *= (_RIDGE / _COPY_RIDGE) ** 0.5
            if self.mirrored is not None:
                moves[self.mirrored] *= _MIRROR_GAIN
            parts.append(moves)
        if self.means:
            means = features[self._firsts] - parts[0][self._firsts]
            parts.append((means - means.mean(axis=0)) * (_RIDGE / _MEAN_RIDGE) ** 0.5)
        rows = np.concatenate(parts) if len(parts) > 1 else parts[0]
        rows /= self.ridge**0.5
        if self.factor is None:
            return Whitening.of(rows)
        factor, start = np.zeros((len(rows), len(rows)), np.float32), 0
        for length, row in enumerate(factor, 1):
            row[:length] = self.factor[start : start + length]
            start += length
        return Whitening(rows, factor)

    def _ridge(self) -> float:
        """The whitening's ridge. It has a floor, as identical images vary by rounding alone."""
        features, people = self.centred(self.templates[self.sample]), self.fitted[self.sample]
        total = squared_norms(features).sum() / max(len(people), 1)
        if self.ridge_share is None:
            return float(_RIDGE * max(total, len(self.centre)))
        rank = max(1, min(len(self.centre), len(people) - len(np.unique(people))))
        within = squared_norms(deviations(features, people)).sum() / rank
        return float(self.ridge_share * max(within, 1e-2 * total)) or 1.0

    def _squares(self, templates: Templates) -> FloatArray:
        """The squared whitened norm of each template."""
        parts = [self.whitening.squares(self.centred(piece)) for _, piece in templates.pieces()]
        return np.concatenate([np.empty(0), *parts])

    def _derived(self, **changes: object) -> Self:
        """A copy with the same centre and whitening, which are therefore not worked out again."""
        view = replace(self, **changes)  # type: ignore[arg-type]
        vars(view).update({k: v for k, v in vars(self).items() if k in ("centre", "whitening")})
        return view

    def _factored(self, squares: FloatArray) -> Self:
        """A copy that stores its whitening's factor, and these squared norms."""
        factor = self.whitening.factor
        return self._derived(factor=factor[np.tri(len(factor), dtype=bool)], squares=squares)

    def whitened(self, people: IntArray, seed: int, *, means: bool = True) -> Self:
        """Return a copy that is whitened by its gallery; person -1 takes no part in that."""
        sample = whitening_sample(people, self.limit, seed)
        fitted = np.full(len(people), -1, np.int32)
        fitted[sample] = people[sample]
        n_people = len(np.unique(people[sample]))
        means = means and self.ridge_share is None and n_people > HANDFUL
        view = replace(self, fitted=fitted, means=means, factor=None)
        if self.copies is not None and self.copied is not None:
            room = _ROWS_WITH_COPIES - len(sample) - (n_people if means else 0)
            kept = np.flatnonzero(fitted[self.copied] >= 0)[:room]
            mirrored = None if self.mirrored is None else self.mirrored[kept]
            view = replace(
                view, copies=self.copies[kept], copied=self.copied[kept], mirrored=mirrored
            )
        view = view._derived(ridge=view._ridge())
        return view._factored(view._squares(view.templates))

    def extended(self, added: Block) -> Self:
        """Return a copy with a longer gallery, and the same whitening."""
        squares = self._squares(Templates([added]))
        return self._derived(
            templates=self.templates.extended(added),
            fitted=np.concatenate([self.fitted, np.full(len(added), -1, np.int32)]),
            squares=np.concatenate([self.squares, squares]),
        )

    def holding(self, templates: Block) -> Self:
        """Return a copy that only scores, with this metric, against other templates."""
        others = Templates([templates])
        return self._derived(templates=others, squares=self._squares(others))

    def with_copies(self, copies: Block, copied: IntArray, *, mirrored: bool = False) -> Self:
        """Return a copy that also has these copies, and is then to be whitened."""
        marks = None
        if mirrored or self.mirrored is not None:
            n_before = 0 if self.copied is None else len(self.copied)
            before = np.zeros(n_before, bool) if self.mirrored is None else self.mirrored
            marks = np.pad(before, (0, len(copied)), constant_values=mirrored)
        if self.copies is not None and self.copied is not None:
            copies = np.concatenate([self.copies, copies])
            copied = np.concatenate([self.copied, copied])
        return self._derived(copies=copies, copied=copied, mirrored=marks)

    def has_seen(self, images: NDArray[np.bool_]) -> bool:
        """Whether the whitening was fitted to any of the marked images."""
        return bool(images[self.sample].any())

    def keeping(self, kept: NDArray[np.bool_]) -> Self:
        """Return a copy with the marked images. If it loses fitted ones it is to be whitened."""
        changes = {
            "templates": self.templates.keeping(kept),
            "fitted": self.fitted[kept],
            "squares": self.squares[kept],
        }
        if self.copies is not None and self.copied is not None:
            stays = kept[self.copied]
            changes["copies"] = self.copies if stays.all() else self.copies[stays]
            changes["copied"] = (np.cumsum(kept) - 1)[self.copied[stays]]
            if self.mirrored is not None:
                changes["mirrored"] = self.mirrored[stays]
        if self.has_seen(~kept):
            return replace(self, factor=None, **changes)  # type: ignore[arg-type]
        return self._derived(**changes)

    def can_downdate(self, kept: NDArray[np.bool_]) -> bool:
        """Whether the marked images leave the whitening enough to do without a new sample."""
        rest = self.sample[kept[self.sample]]
        return 2 * len(rest) > self.limit and len(np.unique(self.fitted[rest])) > HANDFUL

    def downdated(self, kept: NDArray[np.bool_]) -> Self:
        """As `keeping`, but with the whitening of the fitted images that stay, at the same ridge.

        The norms follow from one thin pass over the gallery, which a new whitening would not allow.
        """
        view = self.keeping(kept)
        omitted = np.arange(len(self.sources))[:, None] == np.flatnonzero(~kept[self.sources])
        if self.means:
            omitted = np.column_stack([omitted, self.mean_rows])
        regained = self.whitening.regained(omitted.astype(np.float32))
        shift = (self.centre - view.centre)[None]
        query, square, _ = view.whitening.apply(shift)
        products = view._products(np.concatenate([query, regained]), self.centre)
        squares = view.squares + squared_norms(products[1:].T) + 2 * products[0] + square
        return view._factored(squares)

    @cached_property
    def _searched(self) -> Templates:
        """The rows that queries multiply. Compact templates are searched as they are."""
        if self.encoder.stores_features:
            return self.templates
        size = 4 * len(self.centre) * len(self.templates)
        memory.require(size, "the gallery", "keep fewer images a person")
        return Templates([self.encoder.features(block) for block in self.templates.blocks])

    def _products(self, queries: FloatArray, centre: FloatArray) -> FloatArray:
        products = self._searched.products(queries)
        products -= (queries @ centre)[:, None]
        return products

    @cached_property
    def _scales(self) -> FloatArray:
        return (self.weight * inverse_lengths(self.squares)).astype(np.float32)

    def scores(self, templates: Block) -> FloatArray:
        """Return each template's cosine with each gallery image, times the view's weight."""
        queries, squares, _ = self.whitening.apply(self.centred(templates))
        queries *= inverse_lengths(squares)[:, None]
        products = self._products(queries, self.centre)
        products *= self._scales
        return products

    def pair_scores(self, first: Block, second: Block) -> FloatArray:
        """Return each template's cosine with its partner, times the view's weight."""
        queries, squares, _ = self.whitening.apply(self.centred(first))
        others = self.centred(second)
        scales = inverse_lengths(squares) * inverse_lengths(self.whitening.squares(others))
        return self.weight * scales * np.vecdot(queries, others)

    def log_lengths(self, templates: Block) -> FloatArray:
        """Return the log of each template's squared whitened norm, times the view's weight."""
        return self.weight * log_squares(self.whitening.squares(self.centred(templates)))

    def embed(self, templates: Block) -> FloatArray:
        """Return vectors whose inner products are the view's part of the scores."""
        vectors = self.whitening.whiten(self.centred(templates))
        vectors *= (self.weight**0.5 * inverse_lengths(squared_norms(vectors)))[:, None]
        return vectors
