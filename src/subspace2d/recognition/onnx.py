"""Write a model as ONNX, with its gallery in plain files, for programs outside Python."""

import json
import os
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from subspace2d.core.arrays import spans
from subspace2d.core.atomic import PRIVATE, atomic_write, check_free
from subspace2d.methods.base import ImageTransformer
from subspace2d.recognition.detection import describe_crops
from subspace2d.recognition.gallery import Gallery
from subspace2d.recognition.onnx_graph import INPUT, Graph, embedding, linear
from subspace2d.recognition.recognizer import Recognizer

_ROWS = 512


def export_onnx(
    model: BaseEstimator, path: str | os.PathLike[str], *, overwrite: bool = True
) -> list[Path]:
    """Write a recogniser's encoder, or a linear projection, as an ONNX graph.

    The graph's input, ``images``, is float32 of shape (n, h, w): crops of the model's size, already
    equalised if the model asks for that. Its output, ``vectors``, is what ``embed`` or
    ``transform`` gives. It neither finds faces nor tells unfamiliar images. This needs the extra
    ``onnx``.

    Parameters
    ----------
    model : Recognizer or projection
        Fitted. A recogniser may have the default encoder, linear methods and colour.
    path : str or path
        Such as ``m.onnx``. For a recogniser, ``m.vectors.npy`` gets a row for each gallery image,
        and ``m.gallery.json`` their ``labels`` and ``row_thresholds``. The files can be read by
        their owner alone.
    overwrite : bool, default=True
        Replace these files if they exist. A model file is never replaced.

    Returns
    -------
    list of Path
        The files that were written.
    """
    if not isinstance(model, Recognizer | ImageTransformer):
        name = type(model).__name__
        raise ValueError(f"A recogniser or a linear projection can be exported, but not a {name}.")
    check_is_fitted(model)
    endings = (".vectors.npy", ".gallery.json") if isinstance(model, Recognizer) else ()
    files = [Path(path), *map(Path(path).with_suffix, endings)]
    for file in files:
        if _is_zip(file):
            raise ValueError(f"{file} is a model file, or another archive; give another name.")
        check_free(file, overwrite)
    with ExitStack() as stack:  # No file is replaced until all are written.
        graph_file, *others = (
            stack.enter_context(atomic_write(file, mode=PRIVATE)) for file in files
        )
        if isinstance(model, Recognizer):
            _write_recognizer(model, graph_file, *others)
        else:
            channels = (3,) if model.input_kind == "color" else ()
            graph = Graph((*model.image_shape_, *channels))
            graph_file.write(graph.serialised(linear(graph, INPUT, model), model._n_features_out))
    return files


def _is_zip(path: Path) -> bool:
    """Model files are zip archives, and no exported file is."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def _write_recognizer(
    model: Recognizer, graph_file: BinaryIO, vectors_file: BinaryIO, labels_file: BinaryIO
) -> None:
    gallery, cropper = model._fitted()
    rows = np.arange(len(gallery.labels))
    thresholds = np.maximum(
        gallery.thresholds("identify", rows), gallery.upgraded.thresholds("identify", rows)
    )
    graph = Graph(cropper.shape)
    graph_file.write(graph.serialised(embedding(graph, gallery.views), gallery.n_features))
    _write_vectors(gallery, vectors_file)
    document = {
        "labels": gallery.labels.tolist(),
        "names": [name or None for name in gallery.names.tolist()],
        "row_thresholds": thresholds.tolist(),
        "thresholds": gallery.calibration.thresholds,
        "false_accept_rate": gallery.calibration.rate,
        "supported_rates": gallery.calibration.supported,
        "image_shape": cropper.shape,
        "crop": describe_crops(cropper.detect, cropper.shape),
        "preprocessing": model.preprocessing_,
    }
    labels_file.write(json.dumps(document, indent=2).encode())


def _write_vectors(gallery: Gallery, file: BinaryIO) -> None:
    """Write a .npy file a few rows at a time, as the whole is four times the gallery's size."""
    shape = (len(gallery.labels), gallery.n_features)
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    for span in spans(len(gallery.labels), _ROWS):
        templates = gallery.templates(np.arange(span.start, span.stop))
        file.write(gallery.vectors(templates).astype("<f4").tobytes())
