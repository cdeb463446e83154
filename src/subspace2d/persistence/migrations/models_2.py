"""Bring the estimators in a model file of format 2, or of format 1 once read, to format 3.

A file holds all the parameters that its estimator had, so a changed default needs no step. A new
parameter does, unless its default is the old behaviour; and so does a change to the fitted state.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from subspace2d.core.state import Stored, field


def _greedy(stored: Stored) -> Stored:
    """G2DPCA and its kin always kept the basis at full rank."""
    return replace(stored, parameters=stored.parameters | {"full_rank": True})


def _cascade(stored: Stored) -> Stored:
    """No grid meant a fixed one, whatever the size of the images."""
    if stored.parameters["grid"] is not None:
        return stored
    grid = (8, 1) if stored.parameters["criterion"] == "l1" else (4, 4)
    return replace(stored, parameters=stored.parameters | {"grid": grid})


def _crc(stored: Stored) -> Stored:
    """Its ridge "auto" was the published one at unit length too, and a fit did not record it."""
    parameters, state = dict(stored.parameters), dict(stored.state)
    ridge = parameters["regularization"]
    if ridge == "auto" and parameters["normalize"]:
        parameters["regularization"] = "published"
    if "codes" in state:
        n_images = len(field(state, "codes", np.ndarray))
        state["regularization_"] = 0.001 * n_images / 700 if ridge == "auto" else ridge
    return replace(stored, parameters=parameters, state=state)


def _recognizer(stored: Stored) -> Stored:
    """A gallery had no names, refitted only a lone view, and did not say whom it had counted."""
    if "matcher" not in stored.state:
        return stored
    matcher = field(stored.state, "matcher", dict)
    gallery = field(matcher, "gallery", dict)
    calibration = dict(field(gallery, "calibration", dict))
    strangers = "strangers" if calibration.pop("labelled", True) else "unlabelled strangers"
    calibration["counted"] = "gallery" if calibration.get("offsets") is None else strangers
    refitted = [0] if gallery["fold_views"] else []
    names = np.full(len(field(gallery, "labels", np.ndarray)), "")
    gallery = gallery | {"names": names, "calibration": calibration, "refitted": refitted}
    return replace(stored, state=stored.state | {"matcher": matcher | {"gallery": gallery}})


_STEPS: dict[str, Callable[[Stored], Stored]] = {
    **dict.fromkeys(("2dpca-l1", "2dpcal1-s", "g2dpca", "class-weighted-2dpca"), _greedy),
    "2dpca-net": _cascade,
    "crc": _crc,
    "recognizer": _recognizer,
}
"""For a stored name, what gives that estimator as format 3 has it. A class is stored under the
first of its names in the catalogue. The estimators that it holds are upgraded before it."""

_CHANGED = (*_STEPS, "pca", "src")
"""The estimators that format 2 cannot hold. The last two need no step, but have new settings."""


def can_hold(tree: object) -> bool:
    """True if a model's JSON is the same in format 2, so that its file can keep that number."""
    if isinstance(tree, dict):
        is_changed = tree.get("kind") == "estimator" and tree["name"] in _CHANGED
        return not is_changed and all(map(can_hold, tree.values()))
    return not isinstance(tree, list) or all(map(can_hold, tree))


def upgraded(value: object) -> object:
    """The value, with every stored estimator in it as format 3 has it."""
    match value:
        case list() | tuple():
            return type(value)(map(upgraded, value))
        case dict():
            return {key: upgraded(item) for key, item in value.items()}
        case Stored():
            stored = replace(
                value,
                parameters={key: upgraded(item) for key, item in value.parameters.items()},
                state={key: upgraded(item) for key, item in value.state.items()},
            )
            if stored.plugin is None and stored.name in _STEPS:
                return _STEPS[stored.name](stored)
            return stored
    return value
