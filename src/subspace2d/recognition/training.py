"""Choose and fit a recogniser's views, from the training images alone."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from subspace2d.core import memory
from subspace2d.core.arrays import FloatArray, IntArray
from subspace2d.datasets.errors import some
from subspace2d.datasets.images import ImageSource
from subspace2d.recognition import custom_encoder, familiarity
from subspace2d.recognition.colors import ColorHistogram
from subspace2d.recognition.crops import Cropper, size_range
from subspace2d.recognition.custom_encoder import Source
from subspace2d.recognition.default_views import default_views, view_without_labels
from subspace2d.recognition.descriptor import Descriptor
from subspace2d.recognition.encoders import Images, encode, grey
from subspace2d.recognition.familiarity import Familiarity
from subspace2d.recognition.gallery import Gallery, Labels
from subspace2d.recognition.held_out import scores_left_out
from subspace2d.recognition.network import Network
from subspace2d.recognition.shares import learn_shares
from subspace2d.recognition.templates import Templates
from subspace2d.recognition.views import View, limit_with_copies, whitening_sample
from subspace2d.solvers.cascade import MAX_FILTERS

_FITTED_IMAGES = 10_000  # The most that a named method learns from.
_FIXED_RIDGE = 0.1  # The ``ridge_share`` of an encoder that learns nothing.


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
        views = gallery.views if gallery else [view_without_labels(grey(self.faces), self.n_jobs)]
        for label in set(labels[list(self.other_faces)].tolist()):
            photographs = {}
            for place in np.flatnonzero(labels == label).tolist():
                faces = np.stack([self.faces[place], *self.other_faces.get(place, ())])
                vectors = np.hstack([view.embed(encode(view.encoder, faces)) for view in views])
                photographs[place] = faces, vectors
            known = []
            if gallery:
                are_theirs = (gallery.labels == gallery.spelled([label])[0]) & ~gallery.set_aside
                templates = gallery.templates(np.flatnonzero(are_theirs))
                known = list(gallery.vectors(templates)[:, None])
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


def _scores_left_out(
    fits: list[View], sample: IntArray, people: IntArray, folds: IntArray
) -> FloatArray:
    """Score these images with each other, each under one of `_fits` that has not seen it."""
    scores, refits = np.empty((len(sample), len(sample)), np.float32), fits[1:]
    for fold, view in enumerate(refits or fits):
        view = replace(view, templates=Templates([view.templates[sample]]))
        unseen = folds[sample] == fold if refits else slice(None)
        scores[unseen] = scores_left_out(view.whitened(people[sample], 0))[unseen]
    return scores


def build_gallery(
    sources: list[Source],
    n_filters: object,
    images: TrainingSet,
    labels: Labels,
    *,
    with_colors: bool,
    with_strangers: bool,
    seed: int,
) -> Gallery:
    """Fit the views to a sample of the images, learn their shares, and enrol all the images.

    ``with_strangers`` adds what it takes to turn strangers and unfamiliar images away.
    """
    people = np.unique(labels, return_inverse=True)[1]
    is_alone = len(sources) == 1 and not with_colors
    folds = custom_encoder.deal_into_folds(people, seed)
    if is_alone and not with_strangers:
        folds[:] = -1
    named = [_fits(each, images, people, folds, seed) for each in sources if each is not None]
    if with_colors:
        named.append(_fits(ColorHistogram(), images, people, folds, seed))

    views: list[View] = []
    weights: FloatArray = np.ones(1)
    sample = whitening_sample(people, limit_with_copies(), seed)
    tables = [] if is_alone else [_scores_left_out(each, sample, people, folds) for each in named]
    if sources[0] is None:
        crops = grey(images[sample])
        views, weights = default_views(
            n_filters, crops, people[sample], tables, seed, images.n_jobs
        )
        if len(sample) < len(people):
            views[0] = replace(views[0], copied=sample[views[0].copied])
            views = _filled(views, images)
    elif tables:
        weights = learn_shares(tables, people[sample], [True] * len(tables)).weights

    every_fit = [*([view] for view in views), *named]
    limit = every_fit[0][0].limit  # All views are whitened by the same images.
    kept = [
        [replace(view, weight=float(weight), limit=limit) for view in fits]
        for fits, weight in zip(every_fit, weights, strict=True)
        if weight > 0 or isinstance(fits[0].encoder, ColorHistogram)
    ]
    views = [fits[0] for fits in kept]
    refitted = [place for place, fits in enumerate(kept) if len(fits) > 1 and with_strangers]
    by_fold = zip(*(kept[place][1:] for place in refitted), strict=True)
    return Gallery(
        labels,
        views,
        [view for refits in by_fold for view in refits],
        folds if refitted else np.full(len(people), -1),
        seed,
        images.file_names(),
        _familiarity(views[0], images, people, seed) if with_strangers else None,
        refitted=refitted,
    ).whitened()


def _fits(
    source: BaseEstimator | Network | ColorHistogram,
    images: TrainingSet,
    people: IntArray,
    folds: IntArray,
    seed: int,
) -> list[View]:
    """Return a method's view and, if it learns from the people, a refit without each fold."""
    if isinstance(source, Network | ColorHistogram):
        return _filled([View(source, Templates([]), _FIXED_RIDGE)], images)
    sample = whitening_sample(people, _FITTED_IMAGES, seed)
    crops = images[sample]
    view = custom_encoder.fit_view(source, crops, people[sample])
    refits = custom_encoder.fold_views(source, view, crops, people[sample], folds[sample])
    return _filled([view, *refits], images)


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
        descriptor = Descriptor.learn(grey(chosen), MAX_FILTERS)
    return Familiarity.of(descriptor, chosen, sample, people)
