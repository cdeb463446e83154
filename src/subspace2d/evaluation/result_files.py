"""Result files: JSON with a format version and a checksum."""

import hashlib
import json
import os
import zlib
from pathlib import Path

import numpy as np

from subspace2d.core.atomic import atomic_write
from subspace2d.evaluation.result_checks import check_result
from subspace2d.evaluation.result_codec import Stored, decode, encode
from subspace2d.persistence.migrations import results_1, results_2

FORMAT = "subspace2d-results"
VERSION = 3

_DAMAGE = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    RecursionError,
    zlib.error,
)


def save_results(result: object, path: str | os.PathLike[str]) -> None:
    """Write a result to a JSON file, which every later release opens.

    Parameters
    ----------
    result : Comparison, Reconstruction, Clustering, or a dict of them
        A dict may hold further dicts, arrays, and any JSON under "settings". Its keys are text,
        numbers or tuples of those.
    path : path
        A file that is there is replaced.
    """
    content = results_json(result)
    with atomic_write(path) as file:
        file.write(content)


def load_results(path: str | os.PathLike[str]) -> Stored:
    """Read what `save_results`, `write_report` or a command's ``--out`` wrote.

    Parameters
    ----------
    path : path
        The JSON file, or the folder of a report.

    Returns
    -------
    Comparison, Reconstruction, Clustering, or a dict of them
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
    if document["version"] not in range(1, VERSION + 1):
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
        for migration in (results_1, results_2)[document["version"] - 1 :]:
            document = migration.upgraded(document)
        result = decode(document)
        if "sha256" not in document:
            check_result(result)
    except _DAMAGE as error:
        raise ValueError(f"{path} is damaged: {type(error).__name__}: {error}") from error
    return result


def results_json(result: object) -> bytes:
    """The content of the file, with each top-level key on a line of its own."""
    document = {"format": FORMAT, "version": VERSION, **encode(result)}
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
