"""What a recogniser answers."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, TypedDict

Label: TypeAlias = str | int | float
Reason: TypeAlias = Literal[
    "stranger", "doubtful", "uncalibrated", "unfamiliar", "blank", "no face"
]


class Box(NamedTuple):
    """A face's place in the upright photograph, in pixels."""

    left: int
    top: int
    width: int
    height: int


class Candidate(NamedTuple):
    """A person in the gallery, and the score of their best image."""

    label: Label
    score: float


class GalleryImage(NamedTuple):
    """An image of the gallery: its place in ``labels_``, its person, and its file's name if any."""

    row: int
    label: Label
    name: str | None


@dataclass(frozen=True)
class Identification:
    """Who one image, or one face in it, shows.

    Attributes
    ----------
    label : label or None
        The best candidate, or None if nobody is named.
    score : float
        The best candidate's score, from -1 to 1.
    candidates : list of (label, score)
        Distinct people, best first, whether or not they pass the threshold. Empty without a face.
    reason : {None, "stranger", "doubtful", "unfamiliar", "blank", "no face"}
        Why nobody is named. A doubtful score passes the threshold, but only with gallery images
        that are set aside, ask for more, or have other colours. An unfamiliar image is of another
        kind than the gallery's.
    box : (left, top, width, height) or None
        Where the face is, if the recogniser detects faces.
    index : int
        The image's position among those given.
    match : (row, label, name) or None
        The gallery image that admitted the best candidate, or else their closest.
    """

    label: Label | None
    score: float
    candidates: list[Candidate]
    reason: Reason | None = None
    box: Box | None = None
    index: int = 0
    match: GalleryImage | None = None


@dataclass(frozen=True)
class Verification:
    """Whether two images show the same person, or an image the person claimed.

    Attributes
    ----------
    same : bool
    score : float
        From -1 to 1.
    reason : {None, "stranger", "uncalibrated", "doubtful", "unfamiliar", "blank", "no face"}
        Why not, where "stranger" means a score that does not pass the threshold. An "uncalibrated"
        pair passes, but so might two people: `Recognizer.calibrate` on others from their camera.
    threshold : float or None
        The threshold for this pair or claim. None without a face, or for a blank pair.
    match : (row, label, name) or None
        For a claim, the gallery image that admitted the person, or else their closest.
    """

    same: bool
    score: float
    reason: Reason | None = None
    threshold: float | None = None
    match: GalleryImage | None = None

    def __bool__(self) -> bool:
        """``if result:`` must not accept every pair."""
        return self.same


class Description(TypedDict):
    """A trained recogniser in JSON's types. The keys are those of the command ``info``."""

    detect: str | None
    preprocessing: dict[str, object]
    features: list[dict[str, object]]
    false_accept_rate: float | None
    rate_interval: tuple[float, float] | None
    calibrated_on: str | None
    calibration_people: int
    supported_rates: dict[str, float]
    thresholds: dict[str, float]
    cohort_images: int
    cohort_people: int | None
    look_alikes: list[dict[str, object]]
    set_aside: list[dict[str, object]]
    people: int
    images: int
    gallery: list[dict[str, object]]
