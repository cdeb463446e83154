"""Describe a model file: for `info`, and at the end of each command that changes one."""

from collections.abc import Sequence
from pathlib import Path

import subspace2d as s2d
from subspace2d.cli.options import Flag
from subspace2d.cli.terminal import print_json
from subspace2d.report.terminal import print_table, say

_IN_SENTENCES = (
    *("rate_interval", "calibrated_on", "calibration_people", "cohort_images", "cohort_people"),
    *("look_alikes", "set_aside", "gallery"),
)
_LISTED = 20
_WHO: dict[str | None, str] = {
    "gallery": "people of the gallery",
    "strangers": "strangers",
    "unlabelled strangers": "strangers, as estimated from images without labels",
}


def info(model: Path, /, *, json: Flag = False) -> None:
    """Describe a model file.

    Parameters
    ----------
    model
        A file from `train`, or from subspace2d.save.
    json
        Print JSON.
    """
    estimator = s2d.load(model)
    description = _describe(estimator, model)
    if json:
        print_json(description)
        return
    for name, value in description.items():
        if name not in _IN_SENTENCES:
            say(f"{name.replace('_', ' ')}: {_text(value)}")
    if isinstance(estimator, s2d.Recognizer) and description.get("gallery"):
        _say_rate(estimator)
        say()
        gallery = estimator.describe()["gallery"]
        print_table(["Person", "Images"], [(each["label"], each["images"]) for each in gallery])


def _text(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_text(item)}" for name, item in value.items()) or "none"
    if isinstance(value, list):
        separator = "x" if all(isinstance(item, int) for item in value) else "; "
        return separator.join(map(_text, value))
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _describe(model: object, path: Path) -> dict[str, object]:
    shape = getattr(model, "image_shape_", None)
    description: dict[str, object] = {
        "file": str(path),
        "bytes": path.stat().st_size,
        "estimator": " ".join(repr(model).split()),
        "image_shape": shape and list(shape),
    }
    if isinstance(model, s2d.Recognizer) and hasattr(model, "classes_"):
        description.update(model.describe())
    return description


def _say_rate(model: "s2d.Recognizer") -> None:
    details = model.describe()
    rate, interval = details["false_accept_rate"], details["rate_interval"]
    if rate is None or interval is None:
        return
    basis = "too few people to tell"
    if details["calibration_people"]:
        basis = f"from {details['calibration_people']:,} {_WHO[details['calibrated_on']]}"
    low, high = (float(f"{100 * end:.2g}") for end in interval)
    say(f"Strangers accepted: {100 * rate:g}% asked; 95% interval {low:g}% to {high:g}% ({basis}).")
    if n_images := details["cohort_images"]:
        who = f"{details['cohort_people'] or 'unlabelled'} strangers"
        say(f"Pairs are judged against {n_images} images of {who}, whose templates are kept.")
    if images := [f"{image_name(image)} of {image.label}" for image in model.set_aside_]:
        more = f"; and {len(images) - _LISTED:,} more" if len(images) > _LISTED else ""
        say(
            f"Set aside, as unlike the rest of their person's: {'; '.join(images[:_LISTED])}{more}."
        )
    if pairs := [f"{a} and {b} ({score:.2f})" for a, b, score in model.look_alikes_]:
        say(f"Look-alikes in the gallery: {'; '.join(pairs)}.")


def image_name(image: "s2d.GalleryImage") -> str:
    """A gallery image's file, or else its row."""
    return image.name or f"row {image.row}"


def counted(number: int, one: str, many: str) -> str:
    """A number with its noun."""
    return f"{number:,} {one if number == 1 else many}"


def report(
    model: "s2d.Recognizer", path: Path, json: bool, done: str, no_face: Sequence[str] | None = None
) -> None:
    """Say what a command has done, and list the photographs that it could not use."""
    if json:
        print_json(_describe(model, path) | ({} if no_face is None else {"no_face": no_face}))
        return
    images = counted(len(model.labels_), "image", "images")
    say(f"{done}. {path} holds {images} of {counted(len(model.classes_), 'person', 'people')}.")
    _say_rate(model)
    for name in no_face or ():
        say(f"No face, so not used: {name}")
