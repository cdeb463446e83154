"""Choose and fit a recogniser's views, from the training images alone."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath
from typing import Self, SupportsInt

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from subspace2d.core import memory
from subspace2d.core.arrays import FloatArray, IntArray, spans
from subspace2d.core.parameters import check_number
from subspace2d.core.threads import ordered_map
from subspace2d.datasets.errors import some
from subspace2d.datasets.images import ImageSource
from subspace2d.methods.pca import PCA2D
from subspace2d.recognition import custom_encoder, familiarity
from subspace2d.recognition.crops import Cropper, size_range
from subspace2d.recognition.descriptor import COARSE, FINE, Descriptor, Style
from subspace2d.recognition.encoders import (
    Images,
    Subspace,
    TransformerEncoder,
    encode,
    has_offset,
    unit_gain,
)
from subspace2d.recognition.familiarity import Familiarity
from subspace2d.recognition.gallery import Gallery, Labels
from subspace2d.recognition.held_out import scores_left_out
from subspace2d.recognition.templates import Templates
from subspace2d.recognition.views import View, copy_sources, limit_with_copies, whitening_sample
from subspace2d.solvers.cascade import MAX_FILTERS

# Components a side, and ridge: fine and lightly whitened, or coarse and close to PCA + LDA.
_SUBSPACES = ((12, 0.3), (7, 0.01))
_SUBSPACE_WEIGHTS = (0.15, 0.5, 1.0)
_FITTED_IMAGES = 10_000  # The most that a named method learns from.
_FEWEST_MISTAKES = 3  # Fewer cannot tell one design from another.
_COPY_TASK = 64


@dataclass
class TrainingSet:
    """The crops of training images, which need not be in memory together.

    ``used`` has the position in ``source`` of each. Photographs without a face have none.
    ``other_faces`` has, by the place of a crop, the rest of the faces in its photograph.
    ``sizes`` collects the sizes that the images had before they were resized.
    """

    source: ImageSource
    cropper: Cropper
    n_jobs: int | None
    used: IntArray
    faces: Images | None = None
    other_faces: dict[int, Images] = field(default_factory=dict)
    sizes: set[tuple[int, ...]] = field(default_factory=set)

    @classmethod
    def read(cls, source: ImageSource, cropper: Cropper, n_jobs: int | None) -> Self:
        """Find the faces now, and only once. Without a detector, read nothing yet."""
        positions = np.arange(len(source))
        if not cropper.detect:
            return cls(source, cropper, n_jobs, positions)
        batches = [
            cropper.read(source, part, n_jobs, "plain") for part in cropper.split(source, positions)
        ]
        batches = [batch for batch in batches if len(batch.index)]
        if not batches:
            raise ValueError("No face was found in any of the photographs.")
        index = np.concatenate([batch.index for batch in batches])
        used, largest, n_faces = np.unique(index, return_index=True, return_counts=True)
        faces = np.concatenate([batch.images for batch in batches])
        other_faces = {
            place: faces[largest[place] + 1 : largest[place] + n_faces[place]]
            for place in np.flatnonzero(n_faces > 1).tolist()
        }
        return cls(source, cropper, n_jobs, used, faces[largest], other_faces)

    def choose_faces(self, labels: Labels, gallery: Gallery | None = None) -> None:
        """Of several faces in a photograph, take the one most like the person's other photographs.

        Those are the rest of these, with their best faces, and any that the gallery has.
        """
        if self.faces is None or not self.other_faces:
            return
        crowded = [self.name(place) for place in self.other_faces]
        warnings.warn(
            f"There are several faces in {some(crowded, 20)}. The one most like the person's other "
            "photographs is taken, or else the largest; if that is someone else, crop it.",
            stacklevel=3,
        )
        views = gallery.views if gallery else [_view_without_labels(self.faces, self.n_jobs)]
        for label in set(labels[list(self.other_faces)].tolist()):
            photographs = {}
            for place in np.flatnonzero(labels == label).tolist():
                faces = np.concatenate(
                    [self.faces[[place]], self.other_faces.get(place, self.faces[:0])]
                )
                shown = faces if gallery else familiarity.grey(faces)
                vectors = np.hstack([view.embed(encode(view.encoder, shown)) for view in views])
                photographs[place] = faces, vectors
            known = []
            if gallery:
                are_theirs = (gallery.labels == gallery.spelled([label])[0]) & ~gallery.set_aside
                known = list(gallery.vectors(np.flatnonzero(are_theirs))[:, None])
            for place in photographs.keys() & self.other_faces.keys():
                faces, vectors = photographs[place]
                likeness = np.zeros(len(faces))
                others = [each for other, (_, each) in photographs.items() if other != place]
                for other in [*others, *known]:
                    likeness += (vectors @ other.T).max(axis=1)
                self.faces[place] = faces[likeness.argmax()]

    def name(self, place: int) -> str:
        """What messages call the image that a crop came from."""
        return self.source.name(int(self.used[place]))

    def file_names(self) -> NDArray[np.str_]:
        """The name of each crop's file, without its folder; "" if it had none."""
        paths = map(self.source.path, self.used.tolist())
        return np.array([PureWindowsPath(path or "").name for path in paths], str)

    @property
    def skipped(self) -> list[int]:
        """The positions of the images that gave no crop."""
        return np.setdiff1d(np.arange(len(self.source)), self.used).tolist()

    def __getitem__(self, index: IntArray) -> Images:
        if self.faces is not None:
            return self.faces[index]
        parts = []
        for positions in self.cropper.split(self.source, index):
            batch = self.cropper.read(self.source, positions, self.n_jobs)
            self.sizes |= batch.sizes
            parts.append(batch.images)
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def __iter__(self) -> Iterator[Images]:
        """Yield all the crops, in batches."""
        return (self[part] for part in self.cropper.split(self.source, np.arange(len(self.used))))

    def fitted_cropper(self) -> Cropper:
        """The cropper, knowing the sizes that the training images had."""
        if self.sizes - {self.cropper.shape[:2]} or (self.sizes and self.source.original_sizes):
            return replace(self.cropper, sizes=size_range(self.sizes))
        return self.cropper


def build_gallery(
    method: BaseEstimator | None,
    n_filters: object,
    images: TrainingSet,
    labels: Labels,
    *,
    with_strangers: bool,
    seed: int,
) -> Gallery:
    """Fit ``method``, or the default if it is None, to a sample of the images, and enrol them all.

    ``with_strangers`` adds what it takes to turn strangers and unfamiliar images away.
    """
    people = np.unique(labels, return_inverse=True)[1]
    fold_views: list[View] = []
    folds = np.full(len(people), -1)
    if method is None:
        sample = whitening_sample(people, limit_with_copies(), seed)
        views = _default_views(n_filters, images[sample], people[sample], seed, images.n_jobs)
        if len(sample) < len(people):
            views[0] = replace(views[0], copied=sample[views[0].copied])
            views = _filled(views, images)
    else:
        sample = whitening_sample(people, _FITTED_IMAGES, seed)
        fitted_to = images[sample]
        views = [custom_encoder.fit_view(method, fitted_to, people[sample])]
        if with_strangers:
            fold_views, folds = custom_encoder.fold_views(
                method, views[0], fitted_to, sample, people, seed
            )
        first, *fold_views = _filled(views + fold_views, images)
        views = [first]
    limits = _familiarity(views[0], images, people, seed) if with_strangers else None
    return Gallery(labels, views, fold_views, folds, seed, images.file_names(), limits).whitened()


def _filled(views: list[View], images: TrainingSet) -> list[View]:
    """Give the views the templates of all the images, which are read once."""
    stores = [Templates([]) for _ in views]
    for number, batch in enumerate(images):
        parts = [encode(view.encoder, batch, images.n_jobs) for view in views]
        if not number:
            size = len(images.used) * sum(part[0].nbytes for part in parts)
            memory.require(size, "the gallery", "use fewer images")
        stores = [store.extended(part) for store, part in zip(stores, parts, strict=True)]
    return [replace(view, templates=store) for view, store in zip(views, stores, strict=True)]


def _familiarity(view: View, images: TrainingSet, people: IntArray, seed: int) -> Familiarity:
    sample = np.sort(np.random.default_rng(seed).permutation(len(people))[: familiarity.SAMPLE])
    chosen, descriptor = images[sample], view.encoder
    if not isinstance(descriptor, Descriptor):
        descriptor = Descriptor.learn(familiarity.grey(chosen), MAX_FILTERS)
    return Familiarity.of(descriptor, chosen, sample, people)


def _default_views(
    n_filters: object, images: Images, people: IntArray, seed: int, n_jobs: int | None
) -> list[View]:
    """Fit the descriptor, and settle two questions by leaving out one training image at a time.

    Would its coarse style do better? That forgives pose. Should a linear subspace have a say? That
    helps where noise drowns all texture. Both suffer in a light that the training images lack,
    which they cannot show, so each must win by a margin.
    """
    n_filters = MAX_FILTERS if n_filters is None else n_filters
    check_number("n_components, the filters in a stage,", n_filters, 1, MAX_FILTERS, whole=True)
    assert isinstance(n_filters, SupportsInt)

    def fitted(style: Style) -> tuple[View, FloatArray]:
        descriptor = Descriptor.learn(images, int(n_filters), style)
        view = _descriptor_view(descriptor, images, people, seed, n_jobs)
        return view, scores_left_out(view)

    view, scores = fitted(FINE)
    wrong = _mistakes(scores, people)
    if wrong.sum() < _FEWEST_MISTAKES:
        return [view]
    coarse, coarse_scores = fitted(COARSE)
    if _gain(wrong, _mistakes(coarse_scores, people)) > 0.5:
        view, scores = coarse, coarse_scores
    return _with_a_subspace(view, scores, images, people, seed)


def _descriptor_view(
    descriptor: Descriptor, images: Images, people: IntArray, seed: int, n_jobs: int | None
) -> View:
    """Whiten a descriptor by the people's own variation, and by misaligned copies."""
    copied = copy_sources(len(images), len(images))

    def copies(span: slice) -> NDArray[np.int8]:
        return descriptor.copies(images[copied[span]], np.random.default_rng([seed, span.start]))

    parts = list(ordered_map(copies, spans(len(copied), _COPY_TASK), n_jobs))
    view = View(
        descriptor, Templates([encode(descriptor, images, n_jobs)]), None, limit_with_copies()
    )
    return view.with_copies(np.concatenate(parts), copied).whitened(people, seed, means=False)


def _view_without_labels(images: Images, n_jobs: int | None) -> View:
    """Fit the default view to a few images, each taken for another person."""
    sample = familiarity.grey(images[:: len(images) // familiarity.SAMPLE + 1])
    descriptor = Descriptor.learn(sample, MAX_FILTERS)
    return _descriptor_view(descriptor, sample, np.arange(len(sample)), 0, n_jobs)


def _mistakes(scores: FloatArray, people: IntArray) -> NDArray[np.bool_]:
    """Mark the images that have a mate, yet whose nearest other image shows someone else."""
    nearest = np.where(np.eye(len(scores), dtype=bool), -np.inf, scores).argmax(axis=1)
    return (people[nearest] != people) & (np.bincount(people)[people] > 1)


def _gain(before: NDArray[np.bool_], after: NDArray[np.bool_]) -> float:
    """The fall in the number of mistakes, in standard errors."""
    return (before.sum() - after.sum()) / np.sqrt(max((before != after).sum(), 1))


def _subspace_encoder(images: Images, dimension: int) -> TransformerEncoder:
    """Fit (2D)²PCA, with at most this dimension on each side."""
    level = has_offset(images)
    height, width = images.shape[1:]
    method = PCA2D((min(dimension, height), min(dimension, width)), scheme="bilateral")
    left, right = map(np.asarray, method.fit(unit_gain(images, level)).bases_)
    return TransformerEncoder(Subspace(left, right), "unit gain", level)


def _with_a_subspace(
    view: View, scores: FloatArray, images: Images, people: IntArray, seed: int
) -> list[View]:
    """Give the best linear subspace a share of the score, if that is a clear gain."""
    fusions = []
    for dimension, ridge in _SUBSPACES:
        subspace = _subspace_encoder(images, dimension)
        linear = View(subspace, Templates([encode(subspace, images)]), ridge, view.limit)
        linear = linear.whitened(people, seed)
        linear_scores = scores_left_out(linear)
        for weight in _SUBSPACE_WEIGHTS:
            fused = _mistakes((1 - weight) * scores + weight * linear_scores, people)
            fusions.append((fused, replace(linear, weight=weight)))
    fused, linear = min(fusions, key=lambda fusion: (fusion[0].sum(), fusion[1].weight))
    if _gain(_mistakes(scores, people), fused) <= 1:
        return [view]
    return [replace(view, weight=1 - linear.weight), linear]
