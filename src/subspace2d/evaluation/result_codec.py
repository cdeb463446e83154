"""Results to and from JSON. Scores are plain lists; bulky arrays are packed."""

import base64
import json
import math
import zlib
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from subspace2d.core import memory
from subspace2d.evaluation.base_result import Result
from subspace2d.evaluation.clustering import Clustering
from subspace2d.evaluation.comparison import Comparison, HeldOut
from subspace2d.evaluation.grids import DimensionGrid
from subspace2d.evaluation.protocol import Protocol, Settings
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.results import StudyResults
from subspace2d.evaluation.rows import NO_CLASSIFIER, Fit, Tuning
from subspace2d.evaluation.splits import Split

Stored: TypeAlias = Comparison | Reconstruction | np.ndarray | dict[Hashable, object]
_Parsed: TypeAlias = Mapping[str, Any]
"""A JSON object as it was read. A file may be damaged, so nothing is known of its values."""
_In = TypeVar("_In")
_Out = TypeVar("_Out")

_NUMBER_TYPES = {np.dtype(order + code).str for order in "<>" for code in "?bhilqBHILQefdg"}
_MOST_COMPRESSION = 1032  # That of the deflate format.
_SAME_SPLITS = "as before"
_COMPARISONS = {"comparison": Comparison, "clustering": Clustering}


def encode(value: object, last_splits: list[object] | None = None) -> dict[str, object]:
    """The JSON object of a result, an array or a dict of them.

    ``last_splits`` holds the splits that were written last, which a study need not repeat.
    """
    last_splits = [] if last_splits is None else last_splits
    if isinstance(value, Comparison):
        return _encode_comparison(value, last_splits)
    if isinstance(value, Reconstruction):
        return _encode_reconstruction(value, last_splits)
    if isinstance(value, Mapping):
        items = [{"key": k, **encode(v, last_splits)} for k, v in value.items() if k != "settings"]
        return {"kind": "dict", "settings": value.get("settings"), "items": items}
    if isinstance(value, np.ndarray):
        return {"kind": "array", "values": value.tolist()}
    raise ValueError(
        f"The type {type(value).__name__} is not a result that can be saved. "
        "Models are written by `save`."
    )


def decode(node: _Parsed, last_splits: list[Split] | None = None) -> Stored:
    """The inverse of `encode`."""
    last_splits = [] if last_splits is None else last_splits
    if node["kind"] in _COMPARISONS:
        return _decode_comparison(node, last_splits)
    if node["kind"] == "reconstruction":
        return _decode_reconstruction(node, last_splits)
    if node["kind"] == "array":
        return np.array(node["values"])
    items = {_hashable(item["key"]): decode(item, last_splits) for item in node["items"]}
    is_study = items and all(isinstance(each, Result | StudyResults) for each in items.values())
    study: dict[Hashable, object] = StudyResults() if is_study else {}
    if node["settings"] is not None:
        study["settings"] = node["settings"]
    study.update(items)
    return study


def _encode_shared(result: Result, last_splits: list[object]) -> dict[str, object]:
    """What every kind of result has."""
    splits = [{"train": train.tolist(), "test": test.tolist()} for train, test in result.splits]
    is_repeat = bool(splits) and splits == last_splits
    last_splits[:] = splits or last_splits
    return {
        "settings": result.settings,
        "n_components": result.n_components,
        "counts": result.counts,
        "results": result.records(),
        "fits": _each(vars, result.fits),
        "groups": None if result.groups is None else result.groups.tolist(),
        "splits": _SAME_SPLITS if is_repeat else splits,
    }


def _decode_splits(node: _Parsed, last_splits: list[Split]) -> list[Split]:
    if node["splits"] != _SAME_SPLITS:
        last_splits[:] = [(np.array(s["train"]), np.array(s["test"])) for s in node["splits"]]
    return list(last_splits)


def _encode_tuning(tuning: Tuning) -> dict[str, object]:
    return {
        "settings": [_each(_storable, setting) for setting in tuning.settings],
        "scores": _listed(tuning.scores),
        "test_scores": None if tuning.test_scores is None else _listed(tuning.test_scores),
    }


def _decode_tuning(node: _Parsed) -> Tuning:
    on_test = None if node["test_scores"] is None else _floats(node["test_scores"])
    return Tuning(node["settings"], _floats(node["scores"]), on_test)


def _encode_comparison(result: Comparison, last_splits: list[object]) -> dict[str, object]:
    selection, classes, runs = result.selection_scores or {}, result.classes, []
    for key, scores in result.scores.items():
        held_out = None
        if key in result.held_out:
            columns, held_scores = result.held_out[key]
            held_out = {"columns": _pack(columns), "scores": held_scores.tolist()}
        runs.append(
            {
                "method": key[0],
                "classifier": key[1],
                "scores": _listed(scores),
                "selection_scores": _listed(selection[key]) if key in selection else None,
                "tuning": _encode_tuning(result.tuning[key]) if key in result.tuning else None,
                "jackknife": result.jackknife[key].tolist() if key in result.jackknife else None,
                "held_out": held_out,
                "predictions": _pack(np.concatenate(result.predictions[key], axis=1)),
            }
        )
    return {
        "kind": "clustering" if isinstance(result, Clustering) else "comparison",
        **_encode_shared(result, last_splits),
        "runs": runs,
        "n_features": _each(np.ndarray.tolist, result.n_features),
        "seconds": [[*key, seconds] for key, seconds in result.seconds.items()],
        "classes": (classes.astype(str) if classes.dtype.kind in "SMm" else classes).tolist(),
        "codes": result.codes.tolist(),
    }


def _decode_comparison(node: _Parsed, last_splits: list[Split]) -> Comparison:
    splits = _decode_splits(node, last_splits)
    runs = {(run["method"], run["classifier"]): run for run in node["runs"]}
    ends = np.cumsum([len(test) for _, test in splits])[:-1]
    inner = {key: run["selection_scores"] for key, run in runs.items() if run["selection_scores"]}
    tuned = {key: run["tuning"] for key, run in runs.items() if run["tuning"]}
    held_out = {key: run["held_out"] for key, run in runs.items() if run["held_out"]}
    settings = {"n_splits": len(splits), "n_images": len(node["codes"])} | node["settings"]
    protocol = Protocol.from_settings(settings, DimensionGrid(node["n_components"], node["counts"]))
    return _COMPARISONS[node["kind"]](
        protocol=protocol,
        histories=settings.pop("convergence", {}),
        at_edge=[tuple(each) for each in settings.pop("at_edge", [])],
        scoring_scale=settings.pop("scoring_scale", None),
        notes=_notes(settings, protocol),
        scores={key: _floats(run["scores"]) for key, run in runs.items()},
        n_features=_each(np.array, node["n_features"]),
        selection_scores={key: _floats(scores) for key, scores in inner.items()} or None,
        tuning={key: _decode_tuning(each) for key, each in tuned.items()},
        fits={method: Fit(**each) for method, each in node["fits"].items()},
        jackknife={key: _floats(run["jackknife"]) for key, run in runs.items() if run["jackknife"]},
        held_out={
            key: HeldOut(_unpack(each["columns"]), _floats(each["scores"]))
            for key, each in held_out.items()
        },
        groups=None if node["groups"] is None else np.array(node["groups"]),
        seconds={(method, classifier): value for method, classifier, value in node["seconds"]},
        splits=splits,
        classes=np.array(node["classes"]),
        codes=np.array(node["codes"]),
        predictions={k: np.split(_unpack(r["predictions"]), ends, axis=1) for k, r in runs.items()},
    )


def _encode_reconstruction(result: Reconstruction, last_splits: list[object]) -> dict[str, object]:
    return {
        "kind": "reconstruction",
        **_encode_shared(result, last_splits),
        "rebuilt_components": result.rebuilt_components,
        "seconds": result.seconds,
        "scores": {method: _listed(scores) for (method, _), scores in result.scores.items()},
        "tuning": {method: _encode_tuning(each) for (method, _), each in result.tuning.items()},
        "image_errors": _each(_pack, result.image_errors),
        "example_names": result.example_names,
        "errors": _each(_listed, result.errors),
        "std": _each(_listed, result.std),
        "n_features": _each(np.ndarray.tolist, result.n_features),
        "variance": {m: _each(np.ndarray.tolist, sides) for m, sides in result.variance.items()},
        "bases": {method: _each(_pack, sides) for method, sides in result.bases.items()},
        "examples": _each(_pack, result.examples),
        "rebuilt": _each(_pack, result.rebuilt),
    }


def _decode_reconstruction(node: _Parsed, last_splits: list[Split]) -> Reconstruction:
    grid = DimensionGrid(node["n_components"], node["counts"])
    protocol = Protocol.from_settings(node["settings"], grid)
    return Reconstruction(
        protocol=protocol,
        notes=_notes(node["settings"], protocol),
        splits=_decode_splits(node, last_splits) if node["splits"] else [],
        groups=None if node["groups"] is None else np.array(node["groups"]),
        scores={(m, NO_CLASSIFIER): _floats(each) for m, each in node["scores"].items()},
        tuning={(m, NO_CLASSIFIER): _decode_tuning(each) for m, each in node["tuning"].items()},
        fits={method: Fit(**each) for method, each in node["fits"].items()},
        image_errors=_each(_unpack, node["image_errors"]),
        example_names=node["example_names"],
        rebuilt_components=node["rebuilt_components"],
        seconds=node["seconds"],
        errors=_each(_floats, node["errors"]),
        std=_each(_floats, node["std"]),
        n_features=_each(np.array, node["n_features"]),
        variance={method: _each(_floats, sides) for method, sides in node["variance"].items()},
        bases={method: _each(_unpack, sides) for method, sides in node["bases"].items()},
        examples=_each(_unpack, node["examples"]),
        rebuilt=_each(_unpack, node["rebuilt"]),
    )


def _notes(settings: Settings, protocol: Protocol) -> Settings:
    """The settings that are no part of the protocol, so that none is lost."""
    known = protocol.as_settings()
    return cast(Settings, {key: value for key, value in settings.items() if key not in known})


def _each(function: Callable[[_In], _Out], values: Mapping[str, _In]) -> dict[str, _Out]:
    return {key: function(value) for key, value in values.items()}


def _hashable(key: Hashable | list[Hashable]) -> Hashable:
    return tuple(map(_hashable, key)) if isinstance(key, list) else key


def _listed(scores: np.ndarray) -> list[object]:
    """JSON has no NaN, so what was not measured is null."""
    values = scores.astype(object)
    values[np.isnan(scores)] = None
    return values.tolist()


def _floats(values: list[object]) -> np.ndarray:
    return np.array(values, dtype=float)


def _storable(value: object) -> object:
    """A tuned value that JSON cannot hold, such as infinity or an estimator, is kept as text."""
    try:
        json.dumps(value, allow_nan=False, default=np.generic.item)
    except (TypeError, ValueError):
        return str(value)
    return value


def _pack(array: np.ndarray) -> dict[str, object]:
    data = base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
    return {"dtype": array.dtype.str, "shape": array.shape, "zlib_base64": data}


def _unpack(packed: _Parsed) -> np.ndarray:
    if packed["dtype"] not in _NUMBER_TYPES:
        raise ValueError(f"{packed['dtype']!r} is not a type of number.")
    packed_bytes, stream = base64.b64decode(packed["zlib_base64"]), zlib.decompressobj()
    size = math.prod(map(int, packed["shape"])) * np.dtype(packed["dtype"]).itemsize
    if not 0 <= size <= _MOST_COMPRESSION * len(packed_bytes):
        raise ValueError("An array's data do not fit its shape.")
    memory.require(2 * size, "these results", "open them on a larger machine")
    data = stream.decompress(packed_bytes, size + 1)
    if not stream.eof:
        raise ValueError("An array's data do not fit its shape.")
    return np.frombuffer(data, packed["dtype"]).reshape(packed["shape"]).copy()
