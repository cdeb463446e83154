"""Results as versioned JSON. Scores and splits are plain lists; bulky arrays are packed."""

import base64
import hashlib
import json
import math
import os
import zlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from subspace2d.core import memory
from subspace2d.core.atomic import atomic_write
from subspace2d.evaluation.comparison import Comparison, Tuning
from subspace2d.evaluation.grids import DimensionGrid
from subspace2d.evaluation.protocol import Protocol
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.result_checks import check_result
from subspace2d.persistence.migrations import results_1

FORMAT = "subspace2d-results"
VERSION = 2

_DAMAGE = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    RecursionError,
    zlib.error,
)
_NUMBER_TYPES = {np.dtype(order + code).str for order in "<>" for code in "?bhilqBHILQefdg"}
_MOST_COMPRESSION = 1032  # That of the deflate format.
_RECONSTRUCTION_PLAIN = ("settings", "n_components", "rebuilt_components", "seconds")


def save_results(result: Any, path: str | os.PathLike[str]) -> None:
    """Write a result to a JSON file, which every later release opens.

    Parameters
    ----------
    result : Comparison, Reconstruction, or a dict of them
        A dict may hold further dicts, arrays, and any JSON under "settings". Its keys are text,
        numbers or tuples of those.
    path : path
        A file that is there is replaced.
    """
    content = results_json(result)
    with atomic_write(path) as file:
        file.write(content)


def load_results(path: str | os.PathLike[str]) -> Any:
    """Read what `save_results`, `write_report` or a command's ``--out`` wrote.

    Parameters
    ----------
    path : path
        The JSON file, or the folder of a report.

    Returns
    -------
    Comparison, Reconstruction, or a dict of them
    """
    path = Path(path, "results.json") if Path(path).is_dir() else Path(path)
    content = path.read_bytes()
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON, or is cut short: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} was not written by save_results, or by compare's --out.")
    if not isinstance(document.get("version"), int):
        raise ValueError(f"{path} is damaged: its format version is not a whole number.")
    if document["version"] not in (1, VERSION):
        raise ValueError(
            f"{path} has format version {document.get('version')!r}; this release reads versions "
            f"1 to {VERSION}. Upgrade subspace2d."
        )
    if "sha256" in document and document["sha256"] != _checksum(content):
        raise ValueError(
            f"{path} is damaged: it has changed since it was written. If you edited it on purpose, "
            'delete its "sha256" line.'
        )
    try:
        result = _decode(results_1.upgraded(document) if document["version"] == 1 else document, [])
        if "sha256" not in document:
            check_result(result)
    except _DAMAGE as error:
        raise ValueError(f"{path} is damaged: {type(error).__name__}: {error}") from error
    return result


def results_json(result: Any) -> bytes:
    """The content of the file, with each top-level key on a line of its own."""
    document = {"format": FORMAT, "version": VERSION} | _encode(result, [])
    encoder = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=np.generic.item)
    lines = [f'"{key}": {encoder.encode(value)}' for key, value in document.items()]
    checksum = _checksum("{" + ",".join(lines) + "}")
    lines.insert(2, f'"sha256": "{checksum}"')
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def _checksum(content: str | bytes) -> str:
    """A digest of the values, so that an editor's layout and encoding do not count."""
    document = json.loads(content)
    document.pop("sha256", None)
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def _listed(scores: np.ndarray) -> list[Any]:
    """JSON has no NaN, so what was not measured is null."""
    return np.where(np.isnan(scores), None, scores).tolist()  # type: ignore[call-overload]


def _pack(array: np.ndarray) -> dict[str, Any]:
    data = base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
    return {"dtype": array.dtype.str, "shape": array.shape, "zlib_base64": data}


def _unpack(packed: dict[str, Any]) -> np.ndarray:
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


def _storable(value: object) -> object:
    """A tuned value that JSON cannot hold, such as infinity or an estimator, is kept as text."""
    try:
        json.dumps(value, allow_nan=False, default=np.generic.item)
    except (TypeError, ValueError):
        return str(value)
    return value


def _each(function: Any, tree: Mapping[str, Any], depth: int = 1) -> dict[str, Any]:
    return {k: _each(function, v, depth - 1) if depth > 1 else function(v) for k, v in tree.items()}


def _encode(value: Any, splits: list[Any]) -> dict[str, Any]:
    """``splits`` holds those of the comparison before, which a study's next one shares."""
    if isinstance(value, Comparison):
        return _encode_comparison(value, splits)
    if isinstance(value, Reconstruction):
        return {
            "kind": "reconstruction",
            **{name: getattr(value, name) for name in _RECONSTRUCTION_PLAIN},
            "results": value.records(),
            "errors": _each(_listed, value.errors),
            "std": _each(_listed, value.std),
            "n_features": _each(np.ndarray.tolist, value.n_features),
            "variance": _each(np.ndarray.tolist, value.variance, 2),
            "bases": _each(_pack, value.bases, 2),
            "examples": _each(_pack, value.examples),
            "rebuilt": _each(_pack, value.rebuilt),
        }
    if isinstance(value, Mapping):
        items = [{"key": k} | _encode(v, splits) for k, v in value.items() if k != "settings"]
        return {"kind": "dict", "settings": value.get("settings"), "items": items}
    if isinstance(value, np.ndarray):
        return {"kind": "array", "values": value.tolist()}
    raise ValueError(f"A {type(value).__name__} is not a result. Models are written by `save`.")


def _encode_comparison(result: Comparison, before: list[Any]) -> dict[str, Any]:
    splits = [{"train": train.tolist(), "test": test.tolist()} for train, test in result.splits]
    repeated, before[:] = splits == before, splits
    selection, classes = result.selection_scores or {}, result.classes
    return {
        "kind": "comparison",
        "settings": result.settings,
        "n_components": result.n_components,
        "counts": result.counts,
        "results": result.records(),
        "runs": [
            {
                "method": key[0],
                "classifier": key[1],
                "scores": _listed(scores),
                "selection_scores": _listed(selection[key]) if key in selection else None,
                "tuning": (tuning := result.tuning.get(key))
                and {
                    "settings": [_each(_storable, s) for s in tuning.settings],
                    "scores": _listed(tuning.scores),
                },
                "jackknife": result.jackknife[key].tolist() if key in result.jackknife else None,
                "predictions": _pack(np.concatenate(result.predictions[key], axis=1)),
            }
            for key, scores in result.scores.items()
        ],
        "n_features": _each(np.ndarray.tolist, result.n_features),
        "seconds": [[*key, seconds] for key, seconds in result.seconds.items()],
        "classes": (classes.astype(str) if classes.dtype.kind in "SMm" else classes).tolist(),
        "codes": result.codes.tolist(),
        "groups": None if result.groups is None else result.groups.tolist(),
        "splits": "as before" if repeated else splits,
    }


def _decode(node: dict[str, Any], splits: list[Any]) -> Any:
    if node["kind"] == "comparison":
        return _decode_comparison(node, splits)
    if node["kind"] == "reconstruction":
        columns = node["n_components"]
        dimensions = {
            method: [None if error is None else k for k, error in zip(columns, errors, strict=True)]
            for method, errors in node["errors"].items()
        }
        protocol = Protocol.from_settings(node["settings"], DimensionGrid(columns, dimensions))
        return Reconstruction(
            protocol=protocol,
            notes=_other_settings(node["settings"], protocol),
            rebuilt_components=node["rebuilt_components"],
            seconds=node["seconds"],
            errors=_each(partial(np.array, dtype=float), node["errors"]),
            std=_each(partial(np.array, dtype=float), node["std"]),
            n_features=_each(np.array, node["n_features"]),
            variance=_each(np.array, node["variance"], 2),
            bases=_each(_unpack, node["bases"], 2),
            examples=_each(_unpack, node["examples"]),
            rebuilt=_each(_unpack, node["rebuilt"]),
        )
    if node["kind"] == "array":
        return np.array(node["values"])
    items = {_hashable(item["key"]): _decode(item, splits) for item in node["items"]}
    return items if node["settings"] is None else {"settings": node["settings"]} | items


def _hashable(key: Any) -> Any:
    return tuple(map(_hashable, key)) if isinstance(key, list) else key


def _decode_comparison(node: dict[str, Any], splits: list[Any]) -> Comparison:
    if node["splits"] != "as before":
        splits[:] = [(np.array(s["train"]), np.array(s["test"])) for s in node["splits"]]
    runs = {(run["method"], run["classifier"]): run for run in node["runs"]}
    ends = np.cumsum([len(test) for _, test in splits])[:-1]
    inner = {key: run["selection_scores"] for key, run in runs.items()}
    tuned = {key: run["tuning"] for key, run in runs.items() if run["tuning"]}
    settings = {"n_splits": len(splits), "n_images": len(node["codes"])} | node["settings"]
    grid = DimensionGrid(node["n_components"], node["counts"])
    protocol = Protocol.from_settings(settings, grid)
    return Comparison(
        protocol=protocol,
        histories=settings.pop("convergence", {}),
        at_edge=[tuple(each) for each in settings.pop("at_edge", [])],
        scoring_scale=settings.pop("scoring_scale", None),
        notes=_other_settings(settings, protocol),
        scores={key: np.array(run["scores"], float) for key, run in runs.items()},
        n_features=_each(np.array, node["n_features"]),
        selection_scores={key: np.array(v, float) for key, v in inner.items() if v} or None,
        tuning={k: Tuning(v["settings"], np.array(v["scores"], float)) for k, v in tuned.items()},
        jackknife={k: np.array(r["jackknife"], float) for k, r in runs.items() if r["jackknife"]},
        groups=None if node["groups"] is None else np.array(node["groups"]),
        seconds={(method, classifier): value for method, classifier, value in node["seconds"]},
        splits=list(splits),
        classes=np.array(node["classes"]),
        codes=np.array(node["codes"]),
        predictions={k: np.split(_unpack(r["predictions"]), ends, axis=1) for k, r in runs.items()},
    )


def _other_settings(settings: Any, protocol: Protocol) -> Any:
    """The settings that are no part of the protocol, so that none is lost."""
    known = protocol.as_settings()
    return {key: value for key, value in settings.items() if key not in known}
