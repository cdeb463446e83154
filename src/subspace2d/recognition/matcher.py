"""The half of a recogniser that answers. Nothing here needs scikit-learn."""

import warnings
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subspace2d.core.arrays import FloatArray
from subspace2d.core.parameters import check_choice, check_number
from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.images import ImageSource
from subspace2d.recognition.calibration import TASKS
from subspace2d.recognition.crops import Cropper, ImagesLike
from subspace2d.recognition.detection import USERS_FUNCTION
from subspace2d.recognition.gallery import Gallery, Labels
from subspace2d.recognition.metrics import Assessment, assess
from subspace2d.recognition.pairs import pair_verdicts
from subspace2d.recognition.probes import Model, no_face_in
from subspace2d.recognition.results import (
    Candidate,
    Description,
    GalleryImage,
    Identification,
    Label,
    Verification,
)

_NO_FACE = Verification(False, -1.0, "no face")


class Matcher:
    """A trained recogniser that answers, but neither learns nor enrols. `load_matcher` gives one.

    A `Recognizer` is a `Matcher` too, and describes the images that these methods take.

    Attributes
    ----------
    classes_, labels_, thresholds_, supported_rates_, rate_interval_, look_alikes_, set_aside_
        As for `Recognizer`.
    preprocessing_ : dict
        Arguments of `load_dataset` that are applied to probes.
    detects_ : bool
        Whether faces are first found in the images.
    """

    def __init__(self, model: Model, n_jobs: int | None) -> None:
        self._model = model
        self.n_jobs = n_jobs

    def predict(self, X: ImagesLike) -> Labels:
        """Return the best person for each image, even for a stranger.

        Parameters
        ----------
        X : n images
            A photograph without a face is an error.

        Returns
        -------
        ndarray of shape (n,)
        """
        model, source = self._open(X)
        best = [np.empty(0, int)]
        for probes in model.probes(source, self.n_jobs):
            if faceless := probes.batch.faceless:
                raise ValueError(
                    f"{source.name(faceless[0])} shows no face, so no label can be predicted. "
                    "`identify` reports such images instead."
                )
            best.append(probes.by_person.argmax(axis=1))
        return model.gallery.members.classes[np.concatenate(best)]

    def identify(
        self,
        X: ImagesLike,
        top: int = 5,
        *,
        threshold: float | None = None,
        all_faces: bool = False,
    ) -> list[Identification]:
        """Say who each image shows, or why nobody is named.

        Parameters
        ----------
        X : n images
        top : int, default=5
            The most candidates to list.
        threshold : float, optional
            The score that a match must exceed, in place of the calibrated one and the margins.
        all_faces : bool, default=False
            Give a result for every face of a photograph, the largest first, not for that alone.

        Returns
        -------
        list of results, one for each image unless ``all_faces``
            Each has ``label``, or None with the ``reason``: "stranger", "doubtful", "unfamiliar",
            "blank" or "no face". Also ``score``; ``candidates``, a list of (label, score) for
            distinct people, best first; the gallery image that is the ``match``; the face's
            ``box``, as (left, top, width, height); and its image's ``index``.
        """
        model, source = self._open(X)
        check_number("top", top, 1, whole=True)
        if all_faces and not model.cropper.detect:
            raise ValueError("all_faces (--all-faces) needs a model that was trained with detect.")
        threshold = _checked(threshold)
        results = []
        for probes in model.probes(source, self.n_jobs, "all" if all_faces else "largest"):
            batch, table = probes.batch, probes.by_person
            verdicts = probes.verdicts(table.argmax(axis=1), "identify", threshold)
            for row, verdict in enumerate(verdicts):
                candidates = _candidates(table[row], model.gallery.members.classes, top)
                results.append(
                    Identification(
                        candidates[0].label if verdict.same else None,
                        verdict.score,
                        candidates,
                        verdict.reason,
                        batch.boxes[row],
                        int(batch.index[row]),
                        verdict.match,
                    )
                )
            results += [Identification(None, -1.0, [], "no face", None, i) for i in batch.faceless]
        return sorted(results, key=lambda result: result.index)

    def verify(
        self,
        A: ImagesLike,
        B: ImagesLike | None = None,
        *,
        labels: ArrayLike | None = None,
        threshold: float | None = None,
    ) -> list[Verification]:
        """Say whether each image shows the same person as its partner, or the person claimed.

        A pair is the same only on evidence: both are named as one person of the gallery, they are
        near copies, or the model has been calibrated on other people from their camera.

        Parameters
        ----------
        A : n images
        B : n images, optional
            Their partners.
        labels : array-like of shape (n,), or one label for all, optional
            In place of ``B``, the people of the gallery whom the images are claimed to show.
        threshold : float, optional
            The score that a match must exceed, in place of the calibrated one and the evidence.

        Returns
        -------
        list of n results
            Each has ``same``, ``score``, its ``threshold``, and for a claim the ``match``. If not
            the same, the ``reason`` is as for `identify`, or "uncalibrated" for want of evidence.
        """
        model, source = self._open(A)
        threshold = _checked(threshold)
        if threshold is None and model.gallery.calibration.rate is None:
            raise ValueError("verify needs a threshold. Give one, or fit with a false_accept_rate.")
        if B is not None and labels is None:
            return self._verify_pairs(model, source, self._source(B, model.cropper), threshold)
        if B is None and labels is not None:
            return self._verify_claims(model, source, _one_for_each(source, labels), threshold)
        raise ValueError("verify takes either the images B or the claimed labels.")

    def _verify_pairs(
        self, model: Model, first: ImageSource, second: ImageSource, threshold: float | None
    ) -> list[Verification]:
        if len(first) != len(second):
            raise ValueError(f"A has {len(first)} images and B {len(second)}; they must pair up.")
        results = [_NO_FACE] * len(first)
        for positions in model.cropper.split(first, np.arange(len(first))):
            a, b = (model.read(source, positions, self.n_jobs) for source in (first, second))
            pairs, in_a, in_b = np.intersect1d(a.batch.index, b.batch.index, return_indices=True)
            verdicts = pair_verdicts(a.select(in_a), b.select(in_b), threshold)
            for pair, verdict in zip(pairs, verdicts, strict=True):
                results[pair] = verdict
        return results

    def _verify_claims(
        self, model: Model, source: ImageSource, claims: list[Label], threshold: float | None
    ) -> list[Verification]:
        people = model.gallery.positions(claims)
        results = [_NO_FACE] * len(source)
        for probes in model.probes(source, self.n_jobs):
            index = probes.batch.index
            verdicts = probes.verdicts(people[index], "claim", threshold)
            for claim, verdict in zip(index, verdicts, strict=True):
                results[claim] = verdict
        return results

    def embed(self, X: ImagesLike) -> NDArray[np.float32]:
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
        model, source = self._open(X)
        vectors = np.zeros((len(source), model.gallery.n_features), np.float32)
        faceless: list[int] = []
        for probes in model.probes(source, self.n_jobs):
            vectors[probes.batch.index] = probes.vectors()
            faceless += probes.batch.faceless
        if faceless:
            warnings.warn(f"{no_face_in(source, faceless)} Their rows are zero.", stacklevel=2)
        return vectors

    def evaluate(self, probes: ImagesLike, labels: ArrayLike | None = None) -> Assessment:
        """Measure how well known people are named, strangers turned away, and pairs told apart.

        Parameters
        ----------
        probes : n images
            Not those of the gallery. A photograph without a face counts as an error.
        labels : array-like of shape (n,), or one label for all, optional
            Who they show; by default a `Dataset`'s labels. People whom the gallery lacks count as
            strangers.

        Returns
        -------
        Assessment
        """
        model, source = self._open(probes)
        if not len(source):
            raise ValueError("There must be at least one probe.")
        if (labels := labels_of(probes, labels)) is None:
            raise ValueError("evaluate needs the labels of the probes.")
        return assess(model, source, _one_for_each(source, labels), self.n_jobs)

    def describe(self) -> Description:
        """Describe the model in JSON's types, as the command ``info`` does.

        Returns
        -------
        dict
            With ``detect``, ``preprocessing``, ``features``, ``false_accept_rate``,
            ``rate_interval``, ``calibrated_on``, ``calibration_people``, ``supported_rates``,
            ``thresholds``, ``cohort_images``, ``cohort_people`` (None if they had no labels),
            ``look_alikes``, ``set_aside``, ``people``, ``images`` and ``gallery``.
        """
        gallery, cropper = self._fitted()
        calibration, members, cohort = gallery.calibration, gallery.members, gallery.cohort
        n_images = np.bincount(members.people).tolist()
        n_strangers: int | None = 0
        if cohort:
            n_strangers = None if cohort.labels is None else cohort.n_people
        return {
            "detect": USERS_FUNCTION if callable(cropper.detect) else cropper.detect,
            "preprocessing": self.preprocessing_,
            "features": [view.describe() for view in gallery.views],
            "false_accept_rate": calibration.rate,
            "rate_interval": calibration.interval(),
            "calibrated_on": None if calibration.rate is None else calibration.counted,
            "calibration_people": calibration.people,
            "supported_rates": calibration.supported,
            "thresholds": calibration.thresholds,
            "cohort_images": len(cohort.people) if cohort else 0,
            "cohort_people": n_strangers,
            "look_alikes": [
                {"labels": pair, "score": score} for *pair, score in calibration.look_alikes
            ],
            "set_aside": [image._asdict() for image in self.set_aside_],
            "people": len(members.classes),
            "images": len(gallery.labels),
            "gallery": [
                {"label": label, "images": number}
                for label, number in zip(members.classes.tolist(), n_images, strict=True)
            ],
        }

    def warn_if_unsupported(self, task: str = "identify") -> None:
        """Warn, as `fit` did, if there were too few people to vouch for a task's threshold.

        Parameters
        ----------
        task : {"identify", "verify", "claim"}, default="identify"
        """
        check_choice("task", task, TASKS)
        if message := self._gallery.calibration.shortfall(task):
            warnings.warn(message, stacklevel=2)

    def _fitted(self) -> Model:
        """The model as it is now."""
        return self._model

    def _open(self, X: ImagesLike) -> tuple[Model, ImageSource]:
        model = self._fitted()
        return model, self._source(X, model.cropper)

    def _source(self, X: ImagesLike, cropper: Cropper) -> ImageSource:
        source = cropper.source(X)
        if not isinstance(source.items, list) and len(source.shape) < 3:
            raise ValueError("X must be a list of images, or an array of shape (n, height, width).")
        return source

    @property
    def _gallery(self) -> Gallery:
        return self._fitted().gallery

    @property
    def classes_(self) -> Labels:
        return self._gallery.members.classes

    @property
    def labels_(self) -> Labels:
        return self._gallery.labels

    @labels_.setter
    def labels_(self, labels: ArrayLike) -> None:
        gallery = self._gallery.relabelled(np.asarray(labels))
        self._model = self._model._replace(gallery=gallery)

    @property
    def thresholds_(self) -> dict[str, float]:
        return self._gallery.calibration.thresholds

    @thresholds_.setter
    def thresholds_(self, thresholds: dict[str, float]) -> None:
        gallery = self._gallery.upgraded  # Or else its thresholds would overrule these.
        calibration = replace(gallery.calibration, thresholds=self.thresholds_ | thresholds)
        self._model = self._model._replace(gallery=replace(gallery, calibration=calibration))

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
    def set_aside_(self) -> list[GalleryImage]:
        gallery = self._gallery.upgraded
        return [gallery.image(row) for row in np.flatnonzero(gallery.set_aside).tolist()]

    @property
    def preprocessing_(self) -> dict[str, object]:
        cropper = self._fitted().cropper
        return cropper.keywords | {"color": True} if cropper.color else cropper.keywords

    @preprocessing_.setter
    def preprocessing_(self, keywords: dict[str, object]) -> None:
        cropper = replace(self._fitted().cropper, keywords=keywords)
        self._model = self._model._replace(cropper=cropper)

    @property
    def detects_(self) -> bool:
        return bool(self._fitted().cropper.detect)


def labels_of(X: ImagesLike, y: ArrayLike | None) -> ArrayLike | None:
    """The labels that were given, or else those of a data set."""
    return X.labels if y is None and isinstance(X, Dataset) else y


def as_list(labels: ArrayLike) -> list[Label]:
    """One label or several, as a list of Python's own values."""
    return np.ravel(np.asarray(labels, dtype=object)).tolist()


def _one_for_each(source: ImageSource, labels: ArrayLike) -> list[Label]:
    listed = as_list(labels)
    if np.ndim(labels) == 0:
        return listed * len(source)
    if len(listed) != len(source):
        raise ValueError(f"There are {len(source)} images but {len(listed)} labels.")
    return listed


def _checked(threshold: float | None) -> float | None:
    if threshold is None:
        return None
    check_number("threshold", threshold, -1, 1)
    return float(threshold)


def _candidates(scores: FloatArray, classes: Labels, top: int) -> list[Candidate]:
    """The ``top`` people by their scores, the best first."""
    least = np.partition(scores, -top)[-top] if top < len(scores) else -np.inf
    leading = np.flatnonzero(scores >= least)
    order = leading[np.argsort(-scores[leading], kind="stable")[:top]]
    return list(map(Candidate, classes[order].tolist(), scores[order].tolist()))
