"""Model files: a zip of a versioned JSON header and NumPy arrays, with no pickle."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from tokenize import TokenError
from typing import TYPE_CHECKING

import numpy as np

from subspace2d import __version__
from subspace2d.core.atomic import PRIVATE, atomic_write, mode_of
from subspace2d.core.state import Stored, field
from subspace2d.persistence.migrations import models_1, models_2
from subspace2d.persistence.tree import Tree, TreeReader, TreeWriter

if TYPE_CHECKING:  # `read` serves programs that must start without scikit-learn.
    from sklearn.base import BaseEstimator

FORMAT, VERSION = "subspace2d model", 3
_HEADER, _MODEL = "header.json", "model.json"
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),  # The zip file.
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError),  # The header.
    *(SyntaxError, TokenError),  # An array's own header.
)


def save(model: "BaseEstimator", path: str | os.PathLike[str]) -> None:
    """Write an estimator to a file, in one atomic step.

    Parameters
    ----------
    model : estimator
        One of this package's, or of a class that has been given to `register`; fitted or not.
    path : str or path
        Replaced if it exists, with the same permissions. A new file can be read by its owner
        alone, since a model holds much of its training images. The usual ending is ``.s2d``.

    Raises
    ------
    ValueError
        If the model's class is not registered, or it holds something that is not plain data.
    OSError
        If the file cannot be written. An older file is then as it was.
    """
    from subspace2d.persistence.estimators import public_tree, state_tree

    if isinstance(model, type) or not hasattr(model, "get_params"):
        raise ValueError(f"save(model, path) takes an estimator, not a {type(model).__name__}")
    writer = TreeWriter()
    about: dict[str, Tree] = {"format": FORMAT, "written_by": __version__}
    tree = state_tree(writer, model)
    documents = {
        _MODEL: about | {"version": 2 if models_2.can_hold(tree) else VERSION, "model": tree},
        # Programs read bases out of header.json, so it keeps the layout of version 1.
        _HEADER: about | {"version": 1, "model": public_tree(writer, model)},
    }
    with (
        atomic_write(path, mode=mode_of(path) or PRIVATE) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, document in documents.items():
            with archive.open(name, "w") as member:
                member.write(json.dumps(document, allow_nan=False).encode())
        for name, array in writer.arrays.items():
            # Floats and templates hardly shrink, and inflating them would be most of a load.
            is_dense = array.dtype.kind == "f" or array.dtype == np.int8
            entry = zipfile.ZipInfo(name) if is_dense else name  # A ZipInfo is not compressed.
            with archive.open(entry, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> "BaseEstimator":
    """Read an estimator that :func:`save` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or needs a newer subspace2d or a plug-in.
    OSError
        If the file cannot be opened.
    """
    from subspace2d.persistence.estimators import MissingClassError, restore
    from subspace2d.recognition.matcher import Matcher
    from subspace2d.recognition.stored import with_networks_beside

    stored = read(path)
    try:
        with damage_in(path):
            estimator = restore(stored)
            if isinstance(estimator, Matcher) and "matcher" in stored.state:
                estimator._model = with_networks_beside(estimator._model, path)
            return estimator
    except MissingClassError as error:
        raise ValueError(f"{path} {error}") from None


def read(path: str | os.PathLike[str]) -> Stored:
    """The content of a model file, in the present format, without building any estimator."""
    with Path(path).open("rb") as file:
        with damage_in(path):
            archive = zipfile.ZipFile(file)
            names = [_HEADER, _MODEL] if _MODEL in archive.namelist() else [_HEADER]
            documents = [json.loads(archive.read(name)) for name in names]
            if any(each["format"] != FORMAT or each["version"] < 1 for each in documents):
                raise ValueError("its header is of another kind")
        version = max(each["version"] for each in documents)
        if version > VERSION:
            raise ValueError(
                f"{path} has format version {version}, which is newer than subspace2d "
                f"{__version__} reads ({VERSION}); upgrade subspace2d"
            )
        with damage_in(path):
            kinds = models_1.KINDS if version == 1 else {"estimator": _stored}
            reader = TreeReader(cache(partial(read_array, archive)), kinds)
            stored = reader.value(documents[-1]["model"])
            if version <= 2:
                stored = models_2.upgraded(stored)
            if not isinstance(stored, Stored):
                raise ValueError("it holds no estimator")
    return stored


def read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """The array in a member of an archive, read to its end, where the checksum is tested."""
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):
            raise ValueError(f"{name} is longer than its shape")
    return array


def _stored(reader: TreeReader, tree: Mapping[str, Tree]) -> Stored:
    parameters, state = reader.each(tree["parameters"]), reader.each(tree["state"])
    plugin = None if tree["plugin"] is None else field(tree, "plugin", str)
    return Stored(field(tree, "name", str), parameters, state, plugin)


@contextmanager
def damage_in(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn whatever a damaged file causes in the block into one error that names the file."""
    try:
        yield
    except DAMAGE as error:
        raise ValueError(f"{path} is damaged, or is not a subspace2d model ({error})") from error
