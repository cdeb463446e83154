"""Find the faces in a photograph, and cut each out upright.

OpenCV's Haar cascade proposes faces. Each is then looked for again in a small patch that is turned
through several angles. The windows that fire there confirm the face, and their mean gives its
place, size and tilt more steadily than one detection, or the eyes in a harsh light, would.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from threading import local
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageFilter

from subspace2d.core.threads import fork_safe_lock
from subspace2d.recognition.results import Box

Detector: TypeAlias = Callable[[NDArray[np.uint8]], Iterable[ArrayLike]]
"""A user's function, from an (h, w, 3) photograph to boxes of (left, top, width, height)."""

Which: TypeAlias = Literal["largest", "plain", "all"]
"""The faces of a photograph that are wanted. The "plain" ones are upright and not in shadow."""

USERS_FUNCTION = "function"
"""What a model file says in place of a user's detector, which it cannot hold."""

CROP = (60, 50)
_CASCADE = "haarcascade_frontalface_alt2.xml"
_WINDOW = 20  # The side of the cascade's own window.
_GAMMA = 0.5
_PATCH, _PATCH_FACE, _RIM = 30, 23, 4
_TILT = math.radians(11)
_LIKELY, _SURE = 6, 12  # Windows.
_CROP_HEIGHT = 0.95  # Of the face's box.

_Tone: TypeAlias = Callable[[Image.Image], NDArray[np.uint8]]
_thread, _importing = local(), fork_safe_lock()
_INSTALL = (
    "Install subspace2d's extra 'faces', or: pip install opencv-contrib-python-headless (after "
    "uninstalling any other OpenCV package, as they clash)."
)


class _Search(NamedTuple):
    """Look for faces from one part in ``parts`` of the shorter side to ``largest`` times that."""

    parts: int
    tone: _Tone
    degrees: float = 0
    largest: float = 8


class Face(NamedTuple):
    """A face's middle and size in pixels, and its tilt in radians, clockwise."""

    x: float
    y: float
    width: float
    height: float
    tilt: float = 0.0
    windows: int = 0

    @property
    def box(self) -> Box:
        """The upright box around it."""
        corner = self.x - self.width / 2, self.y - self.height / 2
        return Box(*(round(value) for value in (*corner, self.width, self.height)))

    def covers(self, other: "Face") -> bool:
        """Whether the other's middle lies on this face."""
        return math.hypot(self.x - other.x, self.y - other.y) < self.width / 2


def face_cascade() -> Callable[..., NDArray[np.integer]]:
    """This thread's detector, since OpenCV's keeps state while it works."""
    if not hasattr(_thread, "cascade"):
        _thread.cascade = _load_cascade()
    return _thread.cascade


def _load_cascade() -> Callable[..., NDArray[np.integer]]:
    """Python reads the file, as OpenCV on Windows cannot open a path that is not ASCII."""
    try:
        with _importing:  # OpenCV swaps its own module as it loads, so two threads would clash.
            import cv2
        xml = Path(cv2.data.haarcascades, _CASCADE).read_text("utf-8")  # type: ignore[attr-defined, unused-ignore]
        classifier = cv2.CascadeClassifier()  # type: ignore[attr-defined, unused-ignore]
    except (ImportError, AttributeError, OSError) as error:
        raise ImportError(
            f"Finding faces needs OpenCV with its Haar cascades. {_INSTALL}"
        ) from error
    with suppress(cv2.error, SystemError):
        storage = cv2.FileStorage(xml, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        classifier.read(storage.getFirstTopLevelNode())
    if classifier.empty():
        raise ImportError(f"OpenCV's file {_CASCADE} is damaged. {_INSTALL}")
    return classifier.detectMultiScale  # type: ignore[return-value, unused-ignore]


def _turned(x: float, y: float, tilt: float) -> tuple[float, float]:
    return math.cos(tilt) * x - math.sin(tilt) * y, math.sin(tilt) * x + math.cos(tilt) * y


def _cut(picture: Image.Image, face: Face, shape: tuple[int, int]) -> Image.Image:
    """Resample the face's rectangle, upright, at ``shape``. Beyond the edge, the edge repeats."""
    steps = np.array([face.width / shape[1], face.height / shape[0]])
    middle, size = np.array([face.x, face.y]), np.array(picture.size)
    turn = np.column_stack([_turned(1, 0, face.tilt), _turned(0, 1, face.tilt)])
    reach = np.abs(turn) @ [face.width / 2, face.height / 2] + 2 * steps.max()
    start = np.floor(middle - reach).clip(0, size - 1).astype(int)
    stop = np.ceil(middle + reach).clip(start + 1, size).astype(int)
    # Sampling does not average, so a large face is first reduced to about the size wanted.
    sides = ((stop - start) / max(steps.min(), 1)).round().clip(1).astype(int)
    box = (*start.tolist(), *stop.tolist())
    part = np.asarray(picture.resize(sides.tolist(), Image.Resampling.BILINEAR, box, 3))
    scale = sides / (stop - start)
    beyond = np.maximum(start - (middle - reach), middle + reach - stop) * scale
    margin = math.ceil(max(beyond.max(), 0))
    if margin:
        part = np.pad(part, [(margin, margin)] * 2 + [(0, 0)] * (part.ndim - 2), "edge")
    matrix = scale[:, None] * turn * steps
    offset = (middle - start) * scale + margin - matrix @ [shape[1] / 2, shape[0] / 2]
    affine = np.column_stack([matrix, offset]).ravel().tolist()
    return Image.fromarray(part).transform(
        shape[::-1], Image.Transform.AFFINE, affine, Image.Resampling.BICUBIC
    )


def _lifted(picture: Image.Image) -> NDArray[np.uint8]:
    """Lift the shadows, in which the cascade would otherwise miss half of a face."""
    pixels = np.asarray(picture)
    curve = 255 * (np.arange(256) / max(pixels.max(), 1)).clip(max=1) ** _GAMMA
    return curve.astype(np.uint8)[pixels]


def _evened(picture: Image.Image) -> NDArray[np.uint8]:
    """Divide by the light around each pixel, for a face that is lit from one side."""
    light = np.asarray(picture.filter(ImageFilter.GaussianBlur(5)), np.float32)
    return (128 * np.sqrt((np.asarray(picture) + 1.0) / (light + 2))).clip(0, 255).astype(np.uint8)


def _refined(grey: Image.Image, guess: Face, tone: _Tone) -> Face:
    """Average the windows that fire around a proposed face."""
    step, outer, rows = guess.width / _PATCH_FACE, _PATCH + 2 * _RIM, []
    around = guess._replace(width=step * outer, height=step * outer)
    patch = Image.fromarray(tone(_cut(grey, around, (outer, outer))))
    for tilt in (-_TILT, 0, _TILT):
        turned = np.asarray(patch.rotate(math.degrees(tilt), Image.Resampling.BICUBIC))
        for left, top, side, _ in face_cascade()(turned[_RIM:-_RIM, _RIM:-_RIM], 1.06, 0):
            x, y = left + (side - _PATCH) / 2, top + (side - _PATCH) / 2
            rows.append((*_turned(x, y, guess.tilt + tilt), side, tilt))
    if not rows:
        return guess._replace(windows=0)
    x, y, side, tilt = np.mean(rows, axis=0).tolist()
    side *= step
    return Face(guess.x + x * step, guess.y + y * step, side, side, guess.tilt + tilt, len(rows))


def _proposals(grey: Image.Image, search: _Search) -> list[Face]:
    """Detect faces of the sizes that a search asks for, the largest first."""
    scale = search.parts * _WINDOW / max(min(grey.size), max(grey.size) / 4)
    if scale > 1.25:  # Such faces would have too few pixels to recognise.
        return []
    size = (max(1, round(grey.width * scale)), max(1, round(grey.height * scale)))
    small = grey.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
    if search.degrees:
        small = small.rotate(search.degrees, Image.Resampling.BILINEAR, expand=True)
    tilt, largest, faces = math.radians(search.degrees), search.largest * _WINDOW, []
    boxes = face_cascade()(
        search.tone(small), 1.08 if search.parts < 6 else 1.13, 1, maxSize=(round(largest),) * 2
    )
    for left, top, side, _ in np.asarray(boxes).tolist():
        x, y = _turned(left + (side - small.width) / 2, top + (side - small.height) / 2, tilt)
        x, y, side = grey.width / 2 + x / scale, grey.height / 2 + y / scale, side / scale
        faces.append(Face(x, y, side, side, tilt))
    return sorted(faces, key=lambda face: -face.width)


# From large faces to small, so that the usual photograph costs only the first and cheapest.
_SEARCHES = (
    _Search(3, _lifted),
    _Search(6, _lifted),
    _Search(4, _evened),
    _Search(4, np.asarray),
    _Search(4, _lifted, degrees=25),
    _Search(4, _lifted, degrees=-25),
    _Search(12, _lifted, largest=2.5),
    _Search(9, _evened, largest=2.5),
    _Search(24, _lifted, largest=2.5),
)
_PLAIN_SEARCHES = tuple(each for each in _SEARCHES if each.parts >= 6 and each.tone is _lifted)

# For a photograph that is stored on its side or upside down, with no tag to say so.
_TURNED_SEARCHES = tuple(
    _Search(parts, tone, degrees)
    for parts, tone in ((3, _lifted), (6, _lifted), (4, _evened))
    for degrees in (90, -90, 180)
)


def _find_faces(grey: Image.Image, every: bool) -> list[Face]:
    """Return the faces, the largest first. Unless ``every`` is asked for, stop at a sure one.

    If no upright face is sure, the sure ones of the photograph turned by quarters are preferred.
    """
    upright = _faces_in(grey, _SEARCHES, every)
    if any(face.windows >= _SURE for face in upright):
        return upright
    turned = _faces_in(grey, _TURNED_SEARCHES, every)
    return [face for face in turned if face.windows >= _SURE] or upright


def _faces_in(grey: Image.Image, searches: Iterable[_Search], every: bool) -> list[Face]:
    faces: list[Face] = []
    for search in searches:
        if search.parts > 6 and not every and any(face.windows >= _LIKELY for face in faces):
            break
        for guess in _proposals(grey, search):
            if any(face.covers(guess) and face.windows >= _SURE for face in faces):
                continue
            face = _refined(grey, guess, search.tone)
            is_off = abs(face.tilt - guess.tilt) > _TILT / 3
            if face.windows and (is_off or face.windows < _SURE):
                again = _refined(grey, face, search.tone)
                face = again if 2 * again.windows > face.windows else face
            if face.windows >= _SURE and not every:
                return [face]
            faces.append(face)
    distinct: list[Face] = []
    for face in sorted(faces, key=lambda face: -face.windows):
        is_new = not any(other.covers(face) or face.covers(other) for other in distinct)
        if is_new and face.windows >= (_SURE if distinct else _LIKELY):
            distinct.append(face)
    return sorted(distinct, key=lambda face: -face.width)


def _find_plain_faces(grey: Image.Image) -> list[Face]:
    """Return the largest face, and the sure ones of a third of its width, or a sixth of a side."""
    faces = _find_faces(grey, every=False)[:1]
    if not faces:
        return faces
    narrowest = min(faces[0].width / 3, min(grey.size) / 6)
    for search in _PLAIN_SEARCHES:
        if search.largest * min(grey.size) / search.parts < narrowest:
            break
        for guess in _proposals(grey, search):
            if not any(face.covers(guess) or guess.covers(face) for face in faces):
                other = _refined(grey, guess, _lifted)
                if other.windows >= _SURE and other.width >= narrowest:
                    faces.append(other)
    return faces


def _users_boxes(detector: Detector, photograph: Image.Image) -> list[Box]:
    """Return the boxes that a user's function finds, the largest first."""
    answer = detector(np.array(photograph.convert("RGB")))
    boxes = [np.asarray(box, float) for box in (() if answer is None else answer)]
    size = np.array(photograph.size)
    for box in boxes:
        is_box = box.shape == (4,) and (box[2:] >= 1).all() and (box[2:] <= 4 * size).all()
        if not (is_box and (box[:2] < size).all() and (box[:2] + box[2:] > 0).all()):
            raise ValueError(
                "A detector must return a list of (left, top, width, height), in pixels and on "
                f"the photograph; got {box.tolist()}."
            )
    return sorted((Box(*map(round, box.tolist())) for box in boxes), key=lambda b: -b[2] * b[3])


def _eight_bits(pixels: NDArray[np.number]) -> Image.Image:
    if pixels.dtype != np.uint8:
        levels = pixels.astype(float) - pixels.min()
        pixels = (255 * levels / (levels.max() or 1)).round().astype(np.uint8)
    return Image.fromarray(pixels)


def describe_crops(
    detector: str | Detector | None, shape: tuple[int, ...]
) -> dict[str, object] | None:
    """Say how crops are made: about the middle of a box, with sides that are shares of its own."""
    if detector is None:
        return None
    if detector != "face":
        return {"detector": USERS_FUNCTION, "gamma": 1.0, "height": 1.0, "width": 1.0}
    width = _CROP_HEIGHT * shape[1] / shape[0]
    return {"detector": _CASCADE, "gamma": _GAMMA, "height": _CROP_HEIGHT, "width": width}


def cut_out_faces(
    pixels: NDArray[np.number], detector: str | Detector, shape: tuple[int, ...], which: Which
) -> list[tuple[NDArray[np.uint8], Box]]:
    """Return crops of this shape, which may be in colour, and their boxes, the largest first."""
    if detector == USERS_FUNCTION:
        raise ValueError(
            "This model was trained with a detector function, which a file cannot hold. Give "
            "it again, with set_params(detect=function), or pass crops of the model's size."
        )
    photograph, size = _eight_bits(pixels), (shape[0], shape[1])
    picture = photograph.convert("RGB" if len(shape) == 3 else "L")
    most = 1 if which == "largest" else None
    if callable(detector):
        boxes = _users_boxes(detector, photograph)[:most]
        frames = [Face(x + w / 2, y + h / 2, w, h) for x, y, w, h in boxes]
    else:
        grey = picture.convert("L")
        faces = _find_plain_faces(grey) if which == "plain" else _find_faces(grey, which == "all")
        boxes, frames = [face.box for face in faces[:most]], []
        for face in faces[:most]:  # Unlike a user's box, a face is not stretched to the shape.
            height = _CROP_HEIGHT * face.height
            frames.append(face._replace(width=height * size[1] / size[0], height=height))
    crops = [np.asarray(_cut(picture, frame, size)) for frame in frames]
    return list(zip(crops, boxes, strict=True))
