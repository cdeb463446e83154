"""A trained recogniser as plain data, for model files. Each part is a dict that names its ``type``.

Files exist with these types and keys, so they never change. Classes and fields may be renamed.
"""

import os
from dataclasses import replace
from pathlib import Path

from subspace2d.core.state import State, field
from subspace2d.recognition.calibration import Calibration
from subspace2d.recognition.cohort import Cohort
from subspace2d.recognition.colors import ColorHistogram
from subspace2d.recognition.crops import Cropper
from subspace2d.recognition.descriptor import Descriptor
from subspace2d.recognition.detection import USERS_FUNCTION
from subspace2d.recognition.encoders import CascadeEncoder, Subspace, TransformerEncoder
from subspace2d.recognition.familiarity import Familiarity
from subspace2d.recognition.gallery import Gallery
from subspace2d.recognition.network import Network
from subspace2d.recognition.probes import Model
from subspace2d.recognition.review import Review
from subspace2d.recognition.templates import Templates
from subspace2d.recognition.views import View

_PARTS: dict[type, tuple[str, str]] = {
    Model: ("matcher", "gallery reader"),
    Cropper: ("reader", "shape color detect preprocessing sizes"),
    Gallery: (
        "gallery",
        "labels views fold_views folds seed names familiarity calibration review cohort refitted",
    ),
    Calibration: (
        "calibration",
        "rate thresholds supported people look_alikes slope changed offsets counted",
    ),
    Familiarity: ("familiarity", "descriptor sample templates midtones directions limits"),
    Review: ("review", "margins set_aside overfit usual_length least_match"),
    Cohort: ("cohort", "templates people labels familiarity"),
    View: (
        "view",
        "encoder templates ridge_share limit weight copies copied mirrored fitted means ridge "
        "factor squares",
    ),
    Templates: ("templates", "blocks"),
    Descriptor: ("descriptor", "window filters basis offsets edge_gain edge_offset"),
    CascadeEncoder: ("counts", "filters grid padding spread level separable"),
    ColorHistogram: ("colors", ""),
    Network: ("network", "name digest shape channels_first mean std output"),
}
"""For each class, its type in a file, and its keys."""
_CLASSES = {name: part for part, (name, _) in _PARTS.items()}
_FIELDS = {"reader": "cropper", "preprocessing": "keywords"}
"""From a key to its field, where that has another name."""


def to_plain(value: object) -> object:
    """Turn the parts in ``value`` into dicts. An encoder's estimator stays as it is."""
    if isinstance(value, list):
        return [to_plain(item) for item in value]
    if isinstance(value, TransformerEncoder):
        return _encoder_to_plain(value)
    if type(value) not in _PARTS:
        return value
    name, keys = _PARTS[type(value)]
    plain = {key: to_plain(getattr(value, _FIELDS.get(key, key))) for key in keys.split()}
    if callable(plain.get("detect")):
        plain["detect"] = USERS_FUNCTION
    return {"type": name, **plain}


def _encoder_to_plain(encoder: TransformerEncoder) -> dict[str, object]:
    method, level = encoder.transformer, encoder.level
    if isinstance(method, Subspace):
        return {"type": "subspace", "left": method.left, "right": method.right, "level": level}
    if encoder.takes == "unit gain":
        return {"type": "projected", "method": method, "emphasis": encoder.emphasis, "level": level}
    return {"type": "foreign", "method": method, "flat": encoder.takes == "rows"}


def from_plain(plain: object) -> Model:
    """Undo `to_plain`."""
    model = _part(plain)
    if not isinstance(model, Model):
        raise ValueError("it holds no matcher")
    return model


def with_networks_beside(model: Model, file: str | os.PathLike[str]) -> Model:
    """Return a model that was read from this file, and seeks its networks in the file's folder."""
    folder = Path(file).absolute().parent
    views = [
        replace(view, encoder=replace(view.encoder, folder=folder))
        if isinstance(view.encoder, Network)
        else view
        for view in model.gallery.views
    ]
    return model._replace(gallery=replace(model.gallery, views=views))


def _part(value: object) -> object:
    match value:
        case list():
            return [_part(item) for item in value]
        case {"type": "subspace", "left": left, "right": right, "level": level}:
            return TransformerEncoder(Subspace(left, right), "unit gain", level)
        case {"type": "projected", "method": method, "emphasis": emphasis, "level": level}:
            return TransformerEncoder(method, "unit gain", level, emphasis)
        case {"type": "foreign", "method": method, "flat": flat}:
            return TransformerEncoder(method, "rows" if flat else "stack")
        case {"type": name, **items}:
            fields = {_FIELDS.get(str(key), str(key)): _part(item) for key, item in items.items()}
            return _CLASSES[name](**fields)
    return value


def holds_estimators(plain: State) -> bool:
    """Whether a stored matcher needs scikit-learn, and so must be opened by `load`."""
    return any("method" in view["encoder"] for view in field(plain, "gallery", dict)["views"])
