"""A pretrained network in an ONNX file, which a model records and does not hold."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray
from subspace2d.datasets.options import check_sides
from subspace2d.datasets.preprocessing import Preprocessing

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

FOLDER_VARIABLE = "SUBSPACE2D_NETWORKS"
_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_SIDE = 224  # Where the file leaves the size open.


@dataclass(frozen=True, eq=False)
class Network:
    """The features of a network, for images whose levels are on 0..1 before they are scaled.

    Attributes
    ----------
    name : str
        The file's name, without a folder.
    digest : str
        The file's SHA-256.
    shape : (h, w) or (h, w, 3)
        What the network takes.
    channels_first : bool
    mean, std : list of float
        What each channel is less, and is then divided by.
    output : str
        The name of the output that has the features.
    folder : Path
        Where the file is sought first: where `fit` read it, or beside the model file that was
        loaded. A model file does not hold this.
    """

    name: str
    digest: str
    shape: tuple[int, ...]
    channels_first: bool
    mean: list[float]
    std: list[float]
    output: str
    folder: Path = Path()

    stores_features = True
    takes_color = True

    @classmethod
    def of(cls, path: str, settings: Mapping[str, object]) -> Self:
        """Read a file, with any of the settings ``size``, ``mean``, ``std`` and ``output``."""
        if unknown := settings.keys() - {"size", "mean", "std", "output"}:
            raise ValueError(f"A network takes size, mean, std and output, but not {min(unknown)}.")
        file = Path(path).expanduser().absolute()
        content = file.read_bytes()
        session = _session(content, path)
        shape, channels_first = _input_shape(session, settings.get("size"), path)
        mean, std = (_scaling(name, settings, len(shape) == 3) for name in _IMAGENET)
        if min(std) <= 0:
            raise ValueError(f"A network's std must be positive; got {settings['std']!r}.")
        outputs = {each.name: len(each.shape) for each in session.get_outputs()}
        output = str(settings.get("output", min(outputs, key=outputs.__getitem__)))
        if output not in outputs:
            raise ValueError(f"{path} has no output {output!r}, but {', '.join(outputs)}.")
        digest = _digest(content)
        network = cls(file.name, digest, shape, channels_first, mean, std, output, file.parent)
        vars(network)["session"] = session
        return network

    def __getstate__(self) -> dict[str, object]:
        """A copy opens the file for itself, as a session cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name != "session"}

    @cached_property
    def session(self) -> "InferenceSession":
        """The network, from its own folder or the variable's, whichever has the same file."""
        folders = self.folder, Path(os.environ.get(FOLDER_VARIABLE, ""))
        files = [folder / self.name for folder in folders if (folder / self.name).is_file()]
        for file in files:
            content = file.read_bytes()
            if _digest(content) == self.digest:
                return _session(content, str(file))
        problem = f"{files[0]} is another file" if files else "it was not found"
        raise ValueError(
            f"The model needs the network {self.name} with the SHA-256 {self.digest}, and "
            f"{problem}. Put it in {self.folder}, or name its folder in the variable "
            f"{FOLDER_VARIABLE}."
        )

    def _pixels(self, image: NDArray[np.number]) -> FloatArray:
        """One image as the network takes it, from levels on 0..1, on 0..255, or up to its peak."""
        levels = image.astype(float) - min(float(image.min()), 0)
        levels /= 1 if levels.max() <= 1 else max(levels.max(), 255)
        steps = Preprocessing(size=self.shape[:2], color=len(self.shape) == 3)
        pixels = (np.atleast_3d(steps.prepare(levels)) - self.mean) / self.std
        return (np.moveaxis(pixels, 2, 0) if self.channels_first else pixels).astype(np.float32)

    def templates(self, images: NDArray[np.number]) -> FloatArray:
        """Run one image at a time, so that no result depends on the batch."""
        session, rows = self.session, []
        name = session.get_inputs()[0].name
        for image in images:
            try:
                [[values]] = session.run([self.output], {name: self._pixels(image)[None]})
            except Exception as error:  # ONNX Runtime's errors have no base of their own.
                raise ValueError(f"{self.name} failed on an image: {error}") from error
            if values.ndim == 2:  # A transformer's tokens, of which the first stands for the image.
                values = values[0]
            rows.append(values.reshape(len(values), -1).mean(axis=1, dtype=np.float32))
        if not np.isfinite(rows).all():
            raise ValueError(f"{self.name} must give finite features.")
        return np.array(rows)

    def features(self, templates: NDArray[np.number]) -> FloatArray:
        return templates.astype(np.float32)


def _digest(content: bytes) -> str:
    import hashlib  # It loads OpenSSL, which a model without a network starts sooner without.

    return hashlib.sha256(content).hexdigest()


def _session(content: bytes, path: str) -> "InferenceSession":
    try:
        import onnxruntime
    except ImportError as error:
        raise ImportError(
            "A network needs ONNX Runtime. Install subspace2d's extra 'networks', or: "
            "pip install onnxruntime"
        ) from error
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The recogniser's n_jobs spreads the images over threads.
    try:
        return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no base of their own.
        raise ValueError(f"{path} is not a network in one ONNX file: {error}") from error


def _input_shape(
    session: "InferenceSession", size: object, path: str
) -> tuple[tuple[int, ...], bool]:
    """Return the shape of an image as the network takes it, and whether its channels come first."""
    first, *others = session.get_inputs()
    if others or len(first.shape) != 4 or first.type != "tensor(float)":
        raise ValueError(f"{path} must have one input, a float32 batch of images with four axes.")
    axes = [side if isinstance(side, int) and side > 0 else None for side in first.shape[1:]]
    channels_first = axes[0] in (1, 3) or axes[2] not in (1, 3)
    channels, *sides = axes if channels_first else [axes[2], *axes[:2]]
    both_sides = size if isinstance(size, tuple | list) else np.array([size, size]).tolist()
    asked = None if size is None else check_sides("size", both_sides)
    if asked and any(a not in (None, b) for a, b in zip(sides, asked, strict=True)):
        raise ValueError(f"{path} takes images of {first.shape[1:]}, and not of size={size}.")
    height, width = asked or (side or _SIDE for side in sides)
    return ((height, width) if channels == 1 else (height, width, 3)), channels_first


def _scaling(name: str, settings: Mapping[str, object], is_color: bool) -> list[float]:
    """Return ``mean`` or ``std`` for each channel: as it was given, or else ImageNet's."""
    given = settings.get(name, _IMAGENET[name] if is_color else np.mean(_IMAGENET[name]))
    values = np.atleast_1d(np.asarray(given))
    n_channels = 3 if is_color else 1
    are_numbers = values.dtype.kind in "if" and np.isfinite(values).all()
    if not are_numbers or values.shape not in ((1,), (n_channels,)):
        raise ValueError(f"A network's {name} is a number, or one a channel; got {given!r}.")
    return np.broadcast_to(values.astype(float), n_channels).tolist()
