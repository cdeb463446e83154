"""The recogniser: a gallery of people that knows strangers and grows without retraining."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from threading import RLock
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from subspace2d.classifiers.base import StackClassifier
from subspace2d.core.parameters import check_flags, check_number
from subspace2d.core.state import State
from subspace2d.datasets.errors import check_pixels, some
from subspace2d.methods.validation import check_labels
from subspace2d.recognition import custom_encoder, detection
from subspace2d.recognition.encoders import Images
from subspace2d.recognition.erasure import most_trained, without_training_images
from subspace2d.recognition.gallery import Gallery, Labels
from subspace2d.recognition.inputs import Pictures, TrainingSet, has_colour, probe_sources
from subspace2d.recognition.matcher import Matcher, no_face_in
from subspace2d.recognition.reading import OWN_FUNCTION, Reader, Sources, are_blank, count, name_of
from subspace2d.recognition.results import Identification, Label, Verification
from subspace2d.recognition.stored import from_plain, to_plain
from subspace2d.recognition.strangers import calibrated_on
from subspace2d.recognition.training import build_gallery

_EDITING = RLock()
"""Edits take turns, so that none is lost. A lock of a model's own would stop its being copied."""


class Recognizer(StackClassifier):
    """Identify people in photographs or crops, reject strangers, and enrol without retraining.

    An image's score for a person is its largest cosine with that person's gallery images, after
    within-class whitening. Every method takes its images as a list of paths, bytes, PIL images or
    arrays, or as one array of shape (n, h, w), (n, h, w, 3) or (n, h * w). Threads may match images
    while another edits the gallery: each call sees it as it was before the edit, or after.

    Parameters
    ----------
    method : str or estimator, default="auto"
        "auto" is a filter cascade with small templates that bear misalignment. Otherwise a
        method's name, ``rs-NAME`` for the ensemble over it, or any scikit-learn transformer.
    n_components : int, pair, float or None, default=None
        For "auto", the filters in a stage: 8 by default, and fewer are faster. For another method,
        None keeps the method's own, or 10 a side if that is all.
    false_accept_rate : float or None, default=0.01
        The share of strangers that `identify` may accept, and of pairs of different people that
        `verify` may. None skips the calibration, for a closed set.
    detect : None, "face" or callable, default=None
        "face" finds, aligns and crops the largest face in each photograph, and needs the extra
        ``faces``. A function gets an (h, w, 3) array of bytes, and returns a list of boxes as
        (left, top, width, height). An image of exactly ``image_shape_`` is taken to be a crop.
    size : (h, w), optional
        Resize every image to this. With ``detect`` it is the crops' size, by default (60, 50).
    equalize : bool, default=False
        Equalise each image's histogram, after resizing.
    color : bool, default=False
        Give another library's transformer files in colour. Our methods choose for themselves.
    image_shape : (h, w), optional
        Shape of the images when they come as flat rows.
    random_state : int, RandomState or None, default=0
        Draws the misaligned copies, the samples that large galleries are whitened and calibrated
        by, folds of people, and an ensemble's members.
    n_jobs : int, optional
        Threads that read and encode images. The results do not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (people,)
        The people in the gallery, sorted.
    labels_ : ndarray of shape (gallery images,)
    thresholds_ : dict
        The score that a match must exceed: under "identify", under "verify" for a pair of images,
        and under "claim" for an image and a name.
    supported_rates_ : dict
        Under the same keys, the smallest false-accept rate that there were enough people to
        calibrate. Asking for less gives a warning.
    rate_interval_ : (low, high) or None
        A 95% interval for the share of strangers that `identify` accepts with this gallery.
    look_alikes_ : list of (label, label, score)
        Up to ten pairs of people in the gallery who resemble each other, the closest first.
    skipped_ : list of int
        The positions of the photographs in which the last `fit` or `enroll` found no face.
    preprocessing_ : dict
        Arguments of `load_dataset` that are applied to probes. After a fit on a data set's images,
        set it to that data set's ``preprocessing``.
    image_shape_ : (h, w)

    Examples
    --------
    >>> import subspace2d as s2d
    >>> data = s2d.load_dataset()
    >>> model = s2d.Recognizer(false_accept_rate=0.1).fit(data.images[:200], data.labels[:200])
    >>> model.identify(data.images[202:203])[0].candidates[0].label
    0
    """

    _stored: ClassVar = {"n_trained": "_n_trained"}
    _n_trained: int
    """So many of the gallery's first images came with `fit`."""

    def __init__(
        self,
        method: str | BaseEstimator = "auto",
        *,
        n_components: int | float | tuple[int, int] | None = None,
        false_accept_rate: float | None = 0.01,
        detect: str | detection.Detector | None = None,
        size: tuple[int, int] | None = None,
        equalize: bool = False,
        color: bool = False,
        image_shape: tuple[int, int] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.n_components = n_components
        self.false_accept_rate = false_accept_rate
        self.detect = detect
        self.size = size
        self.equalize = equalize
        self.color = color
        self.image_shape = image_shape
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Pictures, y: ArrayLike) -> Self:
        """Learn the features, make these images the gallery, and calibrate.

        Parameters
        ----------
        X : n images
            One a person is enough. Files, and arrays on disk, are read in batches.
        y : array-like of shape (n,)
        """
        self.__dict__.pop("_matcher", None)  # A refit that fails must not leave half a model.
        rate = self._rate()
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        method = custom_encoder.resolve(self.method, self.n_components, seed, self.n_jobs)
        images = TrainingSet.of(self, X, self._new_reader(method, X), self.n_jobs)
        gallery = build_gallery(
            method,
            self.n_components,
            images,
            self._labels_of(images, y),
            with_strangers=rate is not None,
            seed=seed,
            n_jobs=self.n_jobs,
        )
        self._matcher = Matcher(gallery.calibrated(rate), images.fitted_reader())
        self._n_trained, self.skipped_ = len(images.used), images.skipped
        return self

    def predict(self, X: Pictures) -> Labels:
        """Return the best person for each image, even for a stranger.

        Parameters
        ----------
        X : n images
            A photograph without a face is an error.

        Returns
        -------
        ndarray of shape (n,)
        """
        matcher, sources = self._sources(X)
        return matcher.predict(sources, self.n_jobs)

    def identify(
        self, X: Pictures, top: int = 5, *, threshold: float | None = None, all_faces: bool = False
    ) -> list[Identification]:
        """Say who each image shows, or why nobody is named.

        Parameters
        ----------
        X : n images
        top : int, default=5
            The most candidates to list.
        threshold : float, optional
            The score that a match must exceed, in place of the calibrated one.
        all_faces : bool, default=False
            Give a result for every face of a photograph, the largest first, not for that alone.

        Returns
        -------
        list of results, one for each image unless ``all_faces``
            Each has ``label``, or None with the ``reason``: "stranger", "unfamiliar", "blank" or
            "no face". Also ``score``; ``candidates``, a list of (label, score) for distinct people,
            best first; the face's ``box``, as (left, top, width, height); and its image's
            ``index``.
        """
        matcher, sources = self._sources(X)
        return matcher.identify(sources, top, threshold, all_faces, self.n_jobs)

    def verify(
        self,
        A: Pictures,
        B: Pictures | None = None,
        *,
        labels: ArrayLike | None = None,
        threshold: float | None = None,
    ) -> list[Verification]:
        """Say whether each image shows the same person as its partner, or the person claimed.

        Parameters
        ----------
        A : n images
        B : n images, optional
            Their partners. The people need not be in the gallery.
        labels : array-like of shape (n,), or one label for all, optional
            In place of ``B``, the people of the gallery whom the images are claimed to show.
        threshold : float, optional
            The score that a match must exceed, in place of the calibrated one.

        Returns
        -------
        list of n results
            Each has ``same``, ``score``, and if not the same a ``reason``, as for `identify`.
        """
        matcher, first = self._sources(A)
        if (B is None) == (labels is None):
            raise ValueError("verify takes either the images B or the claimed labels.")
        if B is not None:
            second = probe_sources(self, B, matcher.reader)
            return matcher.verify_pairs(first, second, threshold, self.n_jobs)
        claims = _as_list(labels) * (count(first) if np.ndim(labels) == 0 else 1)  # type: ignore[arg-type]
        return matcher.verify_claims(first, claims, threshold, self.n_jobs)

    def embed(self, X: Pictures) -> NDArray[np.float32]:
        """Return a vector for each image. The inner product of two is their score.

        Vectors are comparable until the whitening changes, as `remove` and `enroll` describe.

        Parameters
        ----------
        X : n images

        Returns
        -------
        float32 ndarray of shape (n, d)
            Rows of length one; zeros for a blank image, or a photograph without a face.
        """
        matcher, sources = self._sources(X)
        return matcher.embed(sources, self.n_jobs)

    def enroll(self, X: Pictures, y: ArrayLike) -> Self:
        """Add images of new or known people, and set the thresholds for the larger gallery.

        Nothing is learnt again, so the scores of the rest stay as they were. The exception is a
        whitening that has seen fewer than ten people, which is redone from the templates.

        Parameters
        ----------
        X : n images
        y : array-like of shape (n,), or one label for all
            Text if the gallery's labels are, otherwise numbers.
        """
        matcher, sources = self._sources(X)
        if not count(sources):
            return self
        images = TrainingSet.read_by(matcher.reader, sources, self.n_jobs)
        is_one = y is not None and np.ndim(y) == 0
        labels = self._labels_of(images, np.repeat(y, count(sources)) if is_one else y)
        with _EDITING:
            self._edit(self._gallery.enrolled(_not_blank(images), labels, self.n_jobs))
            self.skipped_ = images.skipped
        matcher.reader.warn_of_sizes(images.sizes)
        return self

    def remove(self, label: ArrayLike) -> Self:
        """Delete a person's label and templates, and set the thresholds for the smaller gallery.

        If the whitening has seen the person, it is redone from the remaining templates, which
        moves all scores a little. A 2D projection loses its mean image. Filters, and bases of
        rows or columns, keep what they learnt until a new `fit`.

        Parameters
        ----------
        label : one of ``classes_``, or a list of them

        Raises
        ------
        ValueError
            If the method was fitted on the person and holds whole images, as "pca" does.
        """
        check_is_fitted(self)
        with _EDITING:
            gallery = self._gallery
            leaving = np.isin(gallery.members.people, gallery.positions(_as_list(label)))
            n_trained = int(leaving[: self._n_trained].sum())
            gallery = gallery.keeping(~leaving)
            if n_trained:
                gallery = without_training_images(gallery, self._matcher.reader.shape)
            self._edit(gallery)
            self._n_trained -= n_trained
        return self

    def calibrate(self, X: Pictures, y: ArrayLike | None = None) -> Self:
        """Set the thresholds for ``false_accept_rate`` from images of your own strangers.

        Nothing of the strangers is kept, but for how far they moved each threshold. Later edits
        of the gallery carry that over.

        Parameters
        ----------
        X : n images
            Of people who are not in the gallery, taken as probes will be.
        y : array-like of shape (n,), optional
            Who they are, since a person counts as one trial. Without it, their number is
            estimated from which images match each other.
        """
        if (rate := self._rate()) is None:
            raise ValueError("calibrate needs a false_accept_rate; give one to set_params.")
        with _EDITING:
            matcher, sources = self._sources(X)
            people = None
            if y is not None:
                classes, people = check_labels(self, y, count(sources))
                if known := sorted(set(classes.tolist()) & set(self.classes_.tolist())):
                    raise ValueError(
                        f"These people are in the gallery, so no strangers: {some(known)}."
                    )
            self._matcher = calibrated_on(matcher, sources, people, rate, self.n_jobs)
        return self

    def _rate(self) -> float | None:
        if self.false_accept_rate is not None:
            check_number("false_accept_rate", self.false_accept_rate, 0, 0.5, above=True)
        return self.false_accept_rate

    def _new_reader(self, method: BaseEstimator | None, X: Pictures) -> Reader:
        """Check the parameters that say how images are prepared."""
        check_flags(equalize=self.equalize, color=self.color)
        if isinstance(self.detect, str) and self.detect == "face":
            detection.require_detector()
        elif not (self.detect is None or callable(self.detect)):
            raise ValueError(f"detect must be None, 'face' or a function; got {self.detect!r}.")
        size = detection.CROP if self.size is None and self.detect else self.size
        if size is not None:
            if np.shape(size) != (2,):
                raise ValueError(f"size must be (height, width); got {size!r}.")
            for side in size:
                check_number("Each side of size", side, 1, whole=True)
            check_pixels("size", size)
        color = getattr(method, "input_kind", None) == "color"
        color |= not custom_encoder.is_ours(method) and bool(self.color or has_colour(X))
        sides = [int(side) for side in (() if size is None else size)]
        steps = {"size": sides or None, "color": color, "equalize": bool(self.equalize)}
        shape = (*sides, *(3,) * color) if sides else ()
        return Reader(shape, color, self.detect, steps if sides or self.equalize else {})

    def _labels_of(self, images: TrainingSet, y: ArrayLike) -> Labels:
        """Check the labels, and return those of the images that can be used."""
        classes, people = check_labels(self, y, count(images.sources))
        if skipped := images.skipped:
            message = f"{no_face_in(images.sources, skipped)} They are left out"
            if lost := classes[np.setdiff1d(people, people[images.used])].tolist():
                message += f", and were all that there were of {some(lost, 20)}"
            warnings.warn(f"{message}.", stacklevel=3)
        return classes[people[images.used]]

    def _sources(self, X: Pictures) -> tuple[Matcher, Sources]:
        """The model as it is now, and the checked images."""
        check_is_fitted(self)
        matcher = self._matcher
        if callable(self.detect) and matcher.reader.detect == OWN_FUNCTION:
            matcher = replace(matcher, reader=replace(matcher.reader, detect=self.detect))
        return matcher, probe_sources(self, X, matcher.reader)

    def _edit(self, gallery: Gallery) -> None:
        """Calibrate a new gallery, and only then put it in the place of the old."""
        gallery = gallery.calibrated(self._rate(), before=len(self.labels_))
        self._matcher = replace(self._matcher, gallery=gallery)

    @property
    def _gallery(self) -> Gallery:
        check_is_fitted(self)
        return self._matcher.gallery

    @property
    def classes_(self) -> Labels:
        return self._gallery.members.classes

    @property
    def labels_(self) -> Labels:
        return self._gallery.labels

    @labels_.setter
    def labels_(self, labels: ArrayLike) -> None:
        self._matcher = replace(self._matcher, gallery=self._gallery.relabelled(np.asarray(labels)))

    @property
    def thresholds_(self) -> dict[str, float]:
        return self._gallery.calibration.thresholds

    @thresholds_.setter
    def thresholds_(self, thresholds: dict[str, float]) -> None:
        calibration = replace(self._gallery.calibration, thresholds=self.thresholds_ | thresholds)
        self._matcher = replace(
            self._matcher, gallery=replace(self._gallery, calibration=calibration)
        )

    @property
    def supported_rates_(self) -> dict[str, float]:
        return self._gallery.calibration.supported

    @property
    def rate_interval_(self) -> tuple[float, float] | None:
        return self._gallery.calibration.interval()

    @property
    def look_alikes_(self) -> list[tuple[Label, Label, float]]:
        return self._gallery.calibration.look_alikes

    @property
    def preprocessing_(self) -> dict[str, object]:
        check_is_fitted(self)
        return self._matcher.reader.preprocessing

    @preprocessing_.setter
    def preprocessing_(self, steps: dict[str, object]) -> None:
        check_is_fitted(self)
        self._matcher = replace(
            self._matcher, reader=replace(self._matcher.reader, preprocessing=steps)
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_matcher")

    def _get_parameters(self) -> State:
        return super()._get_parameters() | (
            {"detect": OWN_FUNCTION} if callable(self.detect) else {}
        )

    def _get_state(self) -> State:
        matcher = {"matcher": to_plain(self._matcher)} if hasattr(self, "_matcher") else {}
        return super()._get_state() | matcher

    def _set_state(self, state: State) -> None:
        super()._set_state({key: value for key, value in state.items() if key != "matcher"})
        if "matcher" in state:
            self._matcher = from_plain(state["matcher"])
            self._n_trained = state.get("n_trained", most_trained(self._gallery))


def _as_list(labels: ArrayLike | None) -> list[Label]:
    return np.ravel(np.asarray(labels, dtype=object)).tolist()


def _not_blank(images: TrainingSet) -> Iterator[Images]:
    """Yield the batches of images to enrol, unless one shows nobody."""
    first = 0
    for batch in images:
        if (blank := np.flatnonzero(are_blank(batch))).size:
            name = name_of(images.sources, images.used[first + blank[0]])
            raise ValueError(f"{name} is blank, and shows nobody.")
        first += len(batch)
        yield batch
