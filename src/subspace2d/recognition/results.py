"""What a recogniser answers."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, TypedDict

Label: TypeAlias = str | int | float
Reason: TypeAlias = Literal["stranger", "unfamiliar", "blank", "no face"]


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
    reason : {None, "stranger", "unfamiliar", "blank", "no face"}
        Why nobody is named. An unfamiliar image is of another kind than the gallery's.
    box : (left, top, width, height) or None
        Where the face is, if the recogniser detects faces.
    index : int
        The image's position among those given.
    """

    label: Label | None
    score: float
    candidates: list[Candidate]
    reason: Reason | None = None
    box: Box | None = None
    index: int = 0


@dataclass(frozen=True)
class Verification:
    """Whether two images show the same person, or an image the person claimed.

    Attributes
    ----------
    same : bool
    score : float
        From -1 to 1.
    reason : {None, "stranger", "unfamiliar", "blank", "no face"}
        Why not, where "stranger" means a score that does not pass the threshold.
    """

    same: bool
    score: float
    reason: Reason | None = None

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
    look_alikes: list[dict[str, object]]
    people: int
    images: int
    gallery: list[dict[str, object]]
