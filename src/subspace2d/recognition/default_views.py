"""The default's views: a descriptor in the form that does best, and any subspaces that help it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, SupportsInt

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray, IntArray, spans
from subspace2d.core.parameters import check_number
from subspace2d.core.threads import ordered_map
from subspace2d.methods.pca import PCA2D
from subspace2d.recognition.descriptor import COARSE, FINE, Descriptor
from subspace2d.recognition.encoders import (
    Images,
    Subspace,
    TransformerEncoder,
    encode,
    has_offset,
    unit_gain,
)
from subspace2d.recognition.held_out import scores_left_out
from subspace2d.recognition.shares import Shares, learn_shares
from subspace2d.recognition.templates import Templates
from subspace2d.recognition.views import PEOPLE_FOR_A_CENTRE, View, copy_sources, limit_with_copies
from subspace2d.solvers.cascade import MAX_FILTERS

# Components a side, and ridge: fine and lightly whitened, or coarse and close to PCA + LDA.
_SUBSPACES = ((12, 0.3), (7, 0.01))
_FEWEST_MISTAKES = 3  # Fewer cannot tell one design from another.
_SYMMETRIC = 1.5  # Standard deviations of the scores of different people.
_HANDED = 0.1  # The share of a mirror image's change that all images may have in common.
_COPY_TASK, _UNLABELLED = 64, 200


class _Design(NamedTuple):
    """Views of the default, their scores when left out, and their shares, before any others'."""

    views: list[View]
    tables: list[FloatArray]
    shares: Shares


def default_views(
    n_filters: object,
    images: Images,
    people: IntArray,
    others: Sequence[FloatArray],
    seed: int,
    n_jobs: int | None,
) -> tuple[list[View], FloatArray]:
    """Return the views, and the shares of these and then of ``others``, whose scores are given.

    The coarse style forgives pose, and so do mirror images of symmetric things. Subspaces help
    where noise drowns all texture. Each suffers in a light that the training images lack, which
    they cannot show, so it is taken only if it beats what there is by a margin.
    """
    n_filters = MAX_FILTERS if n_filters is None else n_filters
    check_number("n_components, the filters in a stage,", n_filters, 1, MAX_FILTERS, whole=True)
    assert isinstance(n_filters, SupportsInt)

    def design(views: list[View], known: Sequence[FloatArray] = ()) -> _Design:
        tables = [*known, *map(scores_left_out, views[len(known) :])]
        asked = [True] + [False] * (len(views) - 1) + [True] * len(others)
        return _Design(views, tables, learn_shares([*tables, *others], people, asked))

    def better(best: _Design, rival: _Design) -> _Design:
        # More views can only lower the loss that their shares are fitted to.
        return rival if rival.shares.beats(best.shares, len(rival.views)) else best

    fine = Descriptor.learn(images, int(n_filters), FINE)
    best = design([_descriptor_view(fine, images, people, seed, n_jobs)])
    are_mostly_alone = np.median(np.bincount(people)[people]) == 1
    has_mistakes = best.shares.mistakes.sum() >= _FEWEST_MISTAKES
    if not (are_mostly_alone or has_mistakes):
        return best.views, best.shares.weights

    if people.max() + 1 >= PEOPLE_FOR_A_CENTRE:  # The threshold for fewer is for the plain form.
        if not are_mostly_alone:
            coarse = Descriptor.learn(images, int(n_filters), COARSE)
            best = better(best, design([_descriptor_view(coarse, images, people, seed, n_jobs)]))
        [view] = best.views
        mirrors = encode(view.encoder, images[:, :, ::-1], n_jobs)
        if _are_symmetric(view, mirrors, people):
            mirrored = design([_with_mirrors(view, mirrors, people, seed)])
            best = mirrored if are_mostly_alone else better(best, mirrored)

    if not are_mostly_alone:
        subspaces = [_subspace_view(images, people, *each, seed) for each in _SUBSPACES]
        best = better(best, design([*best.views, *subspaces], best.tables))
    return best.views, best.shares.weights


def view_without_labels(images: Images, n_jobs: int | None) -> View:
    """Fit the descriptor's view to a few images, each taken for another person."""
    sample = images[:: len(images) // _UNLABELLED + 1]
    descriptor = Descriptor.learn(sample, MAX_FILTERS)
    return _descriptor_view(descriptor, sample, np.arange(len(sample)), 0, n_jobs)


def _descriptor_view(
    descriptor: Descriptor, images: Images, people: IntArray, seed: int, n_jobs: int | None
) -> View:
    """Whiten a descriptor by the people's own variation, and by misaligned copies."""
    copied = copy_sources(len(images), len(images))

    def copies(span: slice) -> NDArray[np.int8]:
        return descriptor.copies(images[copied[span]], np.random.default_rng([seed, span.start]))

    parts = list(ordered_map(copies, spans(len(copied), _COPY_TASK), n_jobs))
    templates = Templates([encode(descriptor, images, n_jobs)])
    view = View(descriptor, templates, None, limit_with_copies())
    return view.with_copies(np.concatenate(parts), copied).whitened(people, seed, means=False)


def _are_symmetric(view: View, mirrors: NDArray[np.number], people: IntArray) -> bool:
    """Whether mirror images mostly resemble their originals, and do not all differ in one way.

    Right palms fail the second test, however alike their skin is.
    """
    scores = view.scores(mirrors)
    others = scores[people[:, None] != people]
    changes = np.subtract(mirrors, view.templates[view.sample], dtype=np.float32)
    common, total = np.square(changes.mean(axis=0)).sum(), np.square(changes).sum(axis=1).mean()
    is_handed = common > (_HANDED + 1 / (people.max() + 1)) * total
    resemble = np.median(scores.diagonal()) > others.mean() + _SYMMETRIC * others.std()
    return resemble and not is_handed


def _with_mirrors(view: View, mirrors: NDArray[np.number], people: IntArray, seed: int) -> View:
    """Whiten by mirror images too. Where room is short, they follow each image's first copy."""
    assert view.copies is not None and view.copied is not None
    n_images = len(mirrors)
    mirrored = (
        replace(view, copies=view.copies[:n_images], copied=view.copied[:n_images])
        .with_copies(mirrors, np.arange(n_images), mirrored=True)
        .with_copies(view.copies[n_images:], view.copied[n_images:])
    )
    return mirrored.whitened(people, seed, means=False)


def _subspace_view(
    images: Images, people: IntArray, dimension: int, ridge: float, seed: int
) -> View:
    """Fit (2D)²PCA, with at most this dimension on each side."""
    level = has_offset(images)
    height, width = images.shape[1:]
    method = PCA2D((min(dimension, height), min(dimension, width)), scheme="bilateral")
    left, right = map(np.asarray, method.fit(unit_gain(images, level)).bases_)
    encoder = TransformerEncoder(Subspace(left, right), "unit gain", level)
    return View(encoder, Templates([encode(encoder, images)]), ridge).whitened(people, seed)
