"""A matcher as plain data, for model files. Each part is a dict of its fields, with a ``type``."""

from typing import Any, NamedTuple

from subspace2d.recognition.calibration import Calibration
from subspace2d.recognition.crops import Cropper
from subspace2d.recognition.descriptor import Descriptor
from subspace2d.recognition.detection import USERS_FUNCTION
from subspace2d.recognition.encoders import Counts, Foreign, Projected, Subspace
from subspace2d.recognition.familiarity import Familiarity
from subspace2d.recognition.gallery import Gallery
from subspace2d.recognition.probes import Model
from subspace2d.recognition.templates import Templates
from subspace2d.recognition.views import View


class _Part(NamedTuple):
    """A class, and for each key in the file, the field that it holds."""

    kind: type
    fields: dict[str, str]


def _same(*keys: str) -> dict[str, str]:
    """Keys whose fields have the same names."""
    return {key: key for key in keys}


# Files exist with these types and keys, so they never change. A field may be renamed.
_PARTS = {
    "matcher": _Part(Model, {"gallery": "gallery", "reader": "cropper"}),
    "reader": _Part(
        Cropper, _same("shape", "color", "detect", "sizes") | {"preprocessing": "keywords"}
    ),
    "gallery": _Part(
        Gallery,
        _same("labels", "views", "fold_views", "folds", "seed", "familiarity", "calibration"),
    ),
    "calibration": _Part(
        Calibration,
        _same("rate", "thresholds", "supported", "people", "look_alikes", "slope", "changed")
        | _same("offsets", "labelled"),
    ),
    "familiarity": _Part(
        Familiarity, _same("descriptor", "sample", "templates", "midtones", "directions", "limits")
    ),
    "view": _Part(
        View,
        _same("encoder", "templates", "ridge_share", "limit", "weight", "copies", "copied")
        | _same("fitted", "means", "ridge", "factor", "squares"),
    ),
    "templates": _Part(Templates, _same("blocks")),
    "descriptor": _Part(
        Descriptor, _same("window", "filters", "basis", "offsets", "edge_gain", "edge_offset")
    ),
    "subspace": _Part(Subspace, _same("left", "right", "level")),
    "counts": _Part(Counts, _same("filters", "grid", "padding", "spread", "level", "separable")),
    "projected": _Part(Projected, _same("method", "emphasis", "level")),
    "foreign": _Part(Foreign, _same("method", "flat")),
}
_TYPES = {part.kind: name for name, part in _PARTS.items()}


def to_plain(value: Any) -> Any:
    """Turn the parts in ``value`` into dicts. An encoder's estimator stays as it is."""
    if isinstance(value, list):
        return [to_plain(item) for item in value]
    if type(value) not in _TYPES:
        return value
    name = _TYPES[type(value)]
    plain = {key: to_plain(getattr(value, field)) for key, field in _PARTS[name].fields.items()}
    if callable(plain.get("detect")):
        plain["detect"] = USERS_FUNCTION
    return {"type": name, **plain}


def from_plain(value: Any) -> Any:
    """Undo `to_plain`."""
    if isinstance(value, list):
        return [from_plain(item) for item in value]
    if not (isinstance(value, dict) and "type" in value):
        return value
    kind, fields = _PARTS[value["type"]]
    return kind(**{fields[key]: from_plain(item) for key, item in value.items() if key != "type"})


def holds_estimators(plain: dict[str, Any]) -> bool:
    """Whether a stored matcher needs scikit-learn, and so must be opened by `load`."""
    return any("method" in view["encoder"] for view in plain["gallery"]["views"])
