"""The recogniser: a gallery of people that knows strangers and grows without retraining."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from threading import RLock
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from subspace2d.classifiers.base import StackClassifier
from subspace2d.core.parameters import check_flags, check_number
from subspace2d.core.state import State
from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.errors import some
from subspace2d.datasets.images import ImageSource
from subspace2d.datasets.options import check_sides
from subspace2d.datasets.preprocessing import Preprocessing
from subspace2d.methods.validation import check_images, check_labels
from subspace2d.recognition import custom_encoder, detection
from subspace2d.recognition.crops import Cropper, ImagesLike, are_blank
from subspace2d.recognition.custom_encoder import Method, Source
from subspace2d.recognition.encoders import Images
from subspace2d.recognition.erasure import most_trained, without_training_images
from subspace2d.recognition.gallery import Gallery, Labels
from subspace2d.recognition.matcher import Matcher, as_list, labels_of
from subspace2d.recognition.probes import Model, no_face_in
from subspace2d.recognition.stored import from_plain, to_plain
from subspace2d.recognition.strangers import calibrate_on_strangers
from subspace2d.recognition.training import TrainingSet, build_gallery

_EDITING = RLock()
"""Edits take turns, so that none is lost. A lock of a model's own would stop its being copied."""


class Recognizer(Matcher, StackClassifier):
    """Identify people in photographs or crops, reject strangers, and enrol without retraining.

    An image's score for a person is its largest cosine with that person's gallery images, after
    within-class whitening. Every method takes its images as a `Dataset`, as a list of paths, bytes,
    PIL images or arrays, or as one array of shape (n, h, w), (n, h, w, 3) or (n, h * w). Threads
    may match images while another edits the gallery: each call sees it as it was before the edit,
    or after.

    Parameters
    ----------
    method : str, path, estimator or a list of them, default="auto"
        "auto" is a filter cascade with small templates that bear misalignment. Otherwise a
        method's name, ``rs-NAME`` for the ensemble over it, any scikit-learn transformer, or a
        network in an .onnx file, whose name may be followed by ``:size=112``, ``:mean=0.5``,
        ``:std=0.5`` or ``:output=NAME``. Those in a list, which has any "auto" first, get the
        shares of the score that they earn on the training images.
    n_components : int, pair, float or None, default=None
        For "auto", the filters in a stage: 8 by default, and fewer are faster. For another method,
        None keeps the method's own, or 10 a side if that is all. It is for the first of a list.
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
        Read the images in colour, and add a view of their colours. A match must then have a
        probe's colours. Networks, and other libraries' transformers, get the colour too.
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
        and under "claim" for an image and a name. An unusual gallery image asks for more.
    supported_rates_ : dict
        Under the same keys, the smallest false-accept rate that there were enough people to
        calibrate. Asking for less gives a warning.
    rate_interval_ : (low, high) or None
        A 95% interval for the share of strangers that `identify` accepts with this gallery.
    look_alikes_ : list of (label, label, score)
        Up to ten pairs of people in the gallery who resemble each other, the closest first.
    set_aside_ : list of (row, label, name)
        The gallery images that are unlike the rest of their person's, and admit nobody.
    skipped_ : list of int
        The positions of the photographs in which the last `fit` or `enroll` found no face.
    preprocessing_ : dict
        Arguments of `load_dataset` that are applied to probes. A fit on a `Dataset` takes over its
        ``preprocessing``.
    detects_ : bool
        Whether faces are first found in the images.
    image_shape_ : (h, w)

    Examples
    --------
    >>> import subspace2d as s2d
    >>> data = s2d.load_dataset()
    >>> model = s2d.Recognizer(false_accept_rate=0.1).fit(data.images[:200], data.labels[:200])
    >>> model.identify(data.images[202:203])[0].candidates[0].label
    0
    """

    trusted = True
    _stored: ClassVar = {"n_trained": "_n_trained"}
    _n_trained: int
    """So many of the gallery's first images came with `fit`."""

    def __init__(
        self,
        method: Method | Sequence[Method] = "auto",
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

    @property
    def has_components(self) -> bool:
        """Whether ``n_components`` has a meaning, as it has not for the default method."""
        return self.method != "auto" and not isinstance(self.method, list | tuple)

    def fit(self, X: ImagesLike, y: ArrayLike | None = None, *, trust_labels: bool = False) -> Self:
        """Learn the features, make these images the gallery, and calibrate.

        Parameters
        ----------
        X : n images
            One a person is enough. Files, and arrays on disk, are read in batches. Probes are
            later prepared as a `Dataset` was; with ``detect``, its files are searched unprepared.
        y : array-like of shape (n,), optional
            By default a `Dataset`'s labels.
        trust_labels : bool, default=False
            Do not set aside an image that is unlike the rest of its person's.
        """
        self.__dict__.pop("_model", None)  # A refit that fails must not leave half a model.
        check_flags(trust_labels=trust_labels)
        rate = self._rate()
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        sources = custom_encoder.resolve_all(self.method, self.n_components, seed, self.n_jobs)
        images = self._training_set(X, self._new_cropper(sources, X))
        labels = self._usable_labels(images, labels_of(X, y))
        images.choose_faces(labels)
        gallery = build_gallery(
            sources,
            self.n_components,
            images,
            labels,
            with_colors=bool(self.color),
            with_strangers=rate is not None,
            seed=seed,
        )
        gallery = self._reviewed(gallery, trust_labels=trust_labels)
        gallery.warn_of_set_aside(name=images.name)
        self._model = Model(gallery.calibrated(rate), images.fitted_cropper())
        self._n_trained, self.skipped_ = len(images.used), images.skipped
        return self

    def enroll(
        self, X: ImagesLike, y: ArrayLike | None = None, *, trust_labels: bool = False
    ) -> Self:
        """Add images of new or known people, and set the thresholds for the larger gallery.

        Nothing is learnt again, so the scores of the rest stay as they were. The exception is a
        whitening that has seen fewer than ten people, which is redone from the templates.

        Parameters
        ----------
        X : n images
        y : array-like of shape (n,), or one label for all, optional
            Text if the gallery's labels are, otherwise numbers. By default a `Dataset`'s labels.
        trust_labels : bool, default=False
            Do not set aside an image that is unlike the rest of its person's.
        """
        check_flags(trust_labels=trust_labels)
        model, source = self._open(X)
        if not len(source):
            return self
        images = TrainingSet.read(source, model.cropper, self.n_jobs)
        if y is not None and np.ndim(y) == 0:
            y = np.repeat(y, len(source))
        labels = self._usable_labels(images, labels_of(X, y))
        images.choose_faces(labels, model.gallery)
        with _EDITING:
            gallery = self._gallery.upgraded
            larger = gallery.enrolled(_not_blank(images), labels, images.file_names(), self.n_jobs)
            larger = self._reviewed(larger, trust_labels=trust_labels)
            larger.warn_of_set_aside(len(gallery.labels), images.name)
            self._edit(larger)
            self.skipped_ = images.skipped
        model.cropper.warn_of_sizes(images.sizes)
        return self

    def remove(self, label: ArrayLike = (), *, set_aside: bool = False) -> Self:
        """Delete a person's label and templates, and set the thresholds for the smaller gallery.

        If the whitening has seen the person, it is redone from the remaining templates, which
        moves all scores a little. A 2D projection loses its mean image. Filters, and bases of
        rows or columns, keep what they learnt until a new `fit`.

        Parameters
        ----------
        label : one label, or a list of them, optional
            Of ``classes_``, or of the strangers whom `calibrate` kept. An image of theirs that was
            set aside under another label goes too, if it matches the rest.
        set_aside : bool, default=False
            Delete all the images in ``set_aside_``.

        Raises
        ------
        ValueError
            If the method was fitted on the person and holds whole images, as "pca" does.
        """
        check_is_fitted(self)
        check_flags(set_aside=set_aside)
        with _EDITING:
            gallery, labels = self._gallery.upgraded, as_list(label)
            leaving = gallery.images_of(labels)
            leaving[gallery.misfiled(np.flatnonzero(leaving))] = True
            if set_aside:
                leaving |= gallery.set_aside
            n_trained = int(leaving[: self._n_trained].sum())
            gallery = gallery.without_in_cohort(labels, np.flatnonzero(leaving)).keeping(~leaving)
            if n_trained:
                gallery = without_training_images(gallery, self._model.cropper.shape)
            gallery = self._reviewed(gallery)
            gallery.warn_of_set_aside()  # One of them may yet show the person.
            self._edit(gallery)
            self._n_trained -= n_trained
        return self

    def calibrate(self, X: ImagesLike, y: ArrayLike | None = None) -> Self:
        """Learn from your own strangers, so that `verify` can vouch for pairs from their camera.

        The model keeps the templates of up to 120 images, in place of those of an earlier call. The
        thresholds move if these people show them to be wrong, and later edits keep any rise.

        Parameters
        ----------
        X : n images
            Of at least six people who are not in the gallery, taken as probes will be. Three images
            of each will do.
        y : array-like of shape (n,), optional
            Who they are, since a person counts as one trial; by default a `Dataset`'s labels.
            Without any, their number is estimated, and fewer pairs pass.
        """
        if (rate := self._rate()) is None:
            raise ValueError("calibrate needs a false_accept_rate; give one to set_params.")
        # An array file numbers its classes afresh, so its labels may be the gallery's by chance.
        is_array_file = y is None and isinstance(X, Dataset) and X.paths is None
        with _EDITING:
            model, source = self._open(X)
            labels = None
            if (given := labels_of(X, y)) is not None:
                classes, people = check_labels(self, given, len(source))
                labels = classes[people]
                known = sorted(set(classes.tolist()) & set(self.classes_.tolist()))
                if known and not is_array_file:
                    raise ValueError(
                        f"These people are in the gallery, so no strangers: {some(known)}."
                    )
            if model.gallery.review is None:
                model = model._replace(gallery=model.gallery.reviewed())
            gallery = calibrate_on_strangers(model, source, labels, rate, self.n_jobs)
            self._model = model._replace(gallery=gallery)
        return self

    def _rate(self) -> float | None:
        if self.false_accept_rate is not None:
            check_number("false_accept_rate", self.false_accept_rate, 0, 0.5, above=True)
        return self.false_accept_rate

    def _new_cropper(self, sources: list[Source], X: ImagesLike) -> Cropper:
        """Settle how images are prepared: by the parameters, and by what a data set has had."""
        check_flags(equalize=self.equalize, color=self.color)
        if isinstance(self.detect, str) and self.detect == "face":
            detection.face_cascade()  # Fail at once if OpenCV is not installed.
        elif not (self.detect is None or callable(self.detect)):
            raise ValueError(f"detect must be None, 'face' or a function; got {self.detect!r}.")
        default_size = detection.CROP if self.detect else None
        size = default_size if self.size is None else check_sides("size", self.size)
        equalize = bool(self.equalize)
        color = bool(self.color) or any(getattr(s, "input_kind", None) == "color" for s in sources)
        if not color and not all(map(custom_encoder.keeps_contract, sources)):
            images = X.images if isinstance(X, Dataset) else X
            color = getattr(images, "shape", ())[3:] == (3,)
        asked = Preprocessing(size=size, color=color, equalize=equalize).keywords()
        if isinstance(X, Dataset) and not self.detect:
            keywords = X.preprocessing | {name: value for name, value in asked.items() if value}
            if size is None and keywords.get("size"):
                size = X.images.shape[1:3]
        else:
            keywords = asked if size or equalize else {}
        shape = Preprocessing(color=color).shape(size) if size else ()
        return Cropper(shape, color, self.detect, keywords)

    def _training_set(self, X: ImagesLike, cropper: Cropper) -> TrainingSet:
        """Check the images of a fit, and record ``image_shape_`` and ``n_features_in_``."""
        source = cropper.source(X)
        if not (isinstance(X, Dataset) or cropper.converts(source)):
            stack = check_images(self, source.items, reset=True, color=cropper.color, stream=True)
            source, shape = ImageSource(stack), cropper.shape or tuple(map(int, stack.shape[1:]))
            is_recorded = shape == source.shape[1:]
        elif len(source):
            shape = cropper.shape or source.read(0, cropper.preprocessing).pixels.shape
            is_recorded = False
        else:
            raise ValueError("There must be at least one image.")
        if not is_recorded:
            check_images(self, np.zeros((1, *shape)), reset=True, color=cropper.color)
        return TrainingSet.read(source, replace(cropper, shape=shape), self.n_jobs)

    def _usable_labels(self, images: TrainingSet, y: ArrayLike | None) -> Labels:
        """Check the labels, and return those of the images that can be used."""
        classes, people = check_labels(self, y, len(images.source))
        if skipped := images.skipped:
            message = f"{no_face_in(images.source, skipped)} They are left out"
            if lost := classes[np.setdiff1d(people, people[images.used])].tolist():
                message += f", and were all that there were of {some(lost, 20)}"
            warnings.warn(f"{message}.", stacklevel=3)
        return classes[people[images.used]]

    def _fitted(self) -> Model:
        """The model as it is now, with any detector function that was given again after `load`."""
        check_is_fitted(self)
        model = self._model
        if callable(self.detect) and model.cropper.detect == detection.USERS_FUNCTION:
            return model._replace(cropper=replace(model.cropper, detect=self.detect))
        return model

    def _source(self, X: ImagesLike, cropper: Cropper) -> ImageSource:
        """Check plain arrays as every estimator does, which also admits flat rows."""
        source = cropper.source(X)
        is_empty = len(source) == 0 if isinstance(source.items, list) else source.shape[:1] == (0,)
        if is_empty or isinstance(X, Dataset) or cropper.converts(source):
            return source
        stack = check_images(self, source.items, reset=False, color=cropper.color, stream=True)
        return ImageSource(stack)

    def _reviewed(self, gallery: Gallery, *, trust_labels: bool = False) -> Gallery:
        """The gallery with its new images reviewed, unless the set is closed."""
        if self._rate() is None:
            return replace(gallery, review=None)
        return gallery.reviewed(trust_labels=trust_labels)

    def _edit(self, gallery: Gallery) -> None:
        """Calibrate a new gallery, and only then put it in the place of the old."""
        gallery = gallery.calibrated(self._rate(), before=len(self.labels_))
        self._model = self._model._replace(gallery=gallery)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _get_parameters(self) -> State:
        parameters = super()._get_parameters()
        if isinstance(self.method, list | tuple):
            parameters["method"] = list(map(custom_encoder.without_folder, self.method))
        else:
            parameters["method"] = custom_encoder.without_folder(self.method)
        if callable(self.detect):
            parameters["detect"] = detection.USERS_FUNCTION
        return parameters

    def _get_state(self) -> State:
        state = super()._get_state()
        if "_model" in state:
            state["matcher"] = to_plain(state.pop("_model"))
        return state

    def _set_state(self, state: State) -> None:
        super()._set_state({key: value for key, value in state.items() if key != "matcher"})
        if "matcher" in state:
            self._model = from_plain(state["matcher"])
            if "n_trained" not in state:
                self._n_trained = most_trained(self._gallery)


def _not_blank(images: TrainingSet) -> Iterator[Images]:
    """Yield the batches of images to enrol, unless one shows nobody."""
    first = 0
    for batch in images:
        if (blank := np.flatnonzero(are_blank(batch))).size:
            raise ValueError(f"{images.name(first + blank[0])} is blank, and shows nobody.")
        first += len(batch)
        yield batch
