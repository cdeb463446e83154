"""From images to templates, which a gallery stores, and from templates to features.

The default encoder is the `Descriptor`. Any transformer becomes one through `TransformerEncoder`.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subspace2d.core.arrays import FloatArray, flatten, spans
from subspace2d.core.threads import ordered_map
from subspace2d.datasets.preprocessing import to_grey
from subspace2d.solvers.sign_codes import Padding, histograms, spread_counts

Images = NDArray[np.number]

_WORKING_PIXELS = 64 * 64
_PCANET = "subspace2d.solvers.pcanet"  # It imports SciPy, which the other encoders do without.
_TASK = 64  # Images that a thread takes at once.
_LARGE_OFFSET = 8  # Times an image's own range of levels.


class Encoder(Protocol):
    """An immutable, fitted way to describe images."""

    @property
    def name(self) -> str:
        """What the command ``info`` calls it."""

    @property
    def stores_features(self) -> bool:
        """True if a template has the values of its features, so it can be searched as it is."""

    @property
    def takes_color(self) -> bool:
        """True if it is given colour images as they are, and not in grey."""

    def templates(self, images: Images) -> NDArray[np.number]:
        """Return what the gallery keeps of each image."""

    def features(self, templates: NDArray[np.number]) -> FloatArray:
        """Turn templates into a new float32 array of shape (n, width)."""


class Transformer(Protocol):
    """A fitted scikit-learn transformer."""

    def transform(self, X: FloatArray) -> ArrayLike: ...


def grey(images: Images) -> Images:
    """Colour images in grey, and grey ones as they are."""
    return to_grey(images) if images.ndim == 4 else images


def encode(encoder: Encoder, images: Images, n_jobs: int | None = None) -> NDArray[np.number]:
    """Return the templates of at least one image. The number of threads does not change them."""
    images = images if encoder.takes_color else grey(images)
    if len(images) <= _TASK:
        return encoder.templates(images)
    parts = (images[span] for span in spans(len(images), _TASK))
    return np.concatenate(list(ordered_map(encoder.templates, parts, n_jobs)))


def has_offset(images: Images) -> bool:
    """Whether the levels lie so far from zero that the pictures would drown in their brightness."""
    rows = flatten(images)
    low, high = rows.min(axis=1).astype(float), rows.max(axis=1).astype(float)
    return bool(np.median(np.abs(low) - _LARGE_OFFSET * (high - low)) > 0)


def _levelled(images: Images, level: bool) -> FloatArray:
    """The images in float64, and if asked each with its darkest level at zero."""
    values = np.asarray(images, dtype=float)
    if level:
        return values - values.min(axis=tuple(range(1, values.ndim)), keepdims=True)
    return values


def unit_gain(images: Images, level: bool) -> FloatArray:
    """Scale each image to a mean square of one, so that no probe can be on the wrong scale."""
    values = _levelled(images, level)
    gain = np.sqrt(np.square(values).mean(axis=tuple(range(1, values.ndim)), keepdims=True))
    return values / np.where(gain > 0, gain, 1)


def reduced(images: Images, level: bool) -> FloatArray:
    """Average square cells of pixels, so that a cascade sees about 64x64 of them at most."""
    values = _levelled(images, level)
    height, width = images.shape[1:]
    step = int(np.ceil(np.sqrt(height * width / _WORKING_PIXELS)))
    if step == 1 or step > min(height, width):
        return values
    rows, columns = height // step, width // step
    cells = values[:, : rows * step, : columns * step].reshape(-1, rows, step, columns, step)
    return cells.mean(axis=(2, 4))


@dataclass(frozen=True, eq=False)
class TransformerEncoder:
    """Any transformer's features: a catalogue method's, a user's, or another library's.

    Attributes
    ----------
    transformer : fitted transformer
    takes : {"unit gain", "stack", "rows"}
        What it is given: a stack after `unit_gain`, as our methods are; or the pixels as they are,
        in a stack or in flat rows.
    level : bool
        The argument of `unit_gain`.
    emphasis : ndarray of shape (features,), optional
        A factor for each feature.
    """

    transformer: Transformer
    takes: Literal["unit gain", "stack", "rows"]
    level: bool = False
    emphasis: FloatArray | None = None

    @property
    def name(self) -> str:
        return type(self.transformer).__name__

    @property
    def stores_features(self) -> bool:
        return self.emphasis is None

    @property
    def takes_color(self) -> bool:
        return self.takes != "unit gain" or getattr(self.transformer, "input_kind", "") == "color"

    def templates(self, images: Images) -> FloatArray:
        if self.takes == "unit gain":
            pixels = unit_gain(images, self.level)
        else:
            pixels = images.astype(float)
        output = self.transformer.transform(flatten(pixels) if self.takes == "rows" else pixels)
        values = np.asarray(output.toarray() if hasattr(output, "toarray") else output, np.float32)
        if len(values) != len(images) or not np.isfinite(values).all():
            raise ValueError(f"{self.name} must give finite features, in a row for each image.")
        return flatten(values)

    def features(self, templates: NDArray[np.number]) -> FloatArray:
        values = templates.astype(np.float32)
        return values if self.emphasis is None else values * self.emphasis


class Subspace(NamedTuple):
    """The two bases of a fitted (2D)²PCA, as a transformer for the default's second view.

    Unlike the estimator it holds no mean image, and can be loaded without scikit-learn.
    """

    left: FloatArray
    right: FloatArray

    def transform(self, X: FloatArray) -> FloatArray:
        """Return ``left' X right`` for each image."""
        return self.left.T @ X @ self.right


@dataclass(frozen=True, eq=False)
class CascadeEncoder:
    """A `FilterCascade`, whose templates are its whole-number counts and not its features.

    A file then takes about a tenth of the room. In a model of format 1, the share ``spread`` of
    each block's counts goes to its neighbours.
    """

    filters: FloatArray
    grid: tuple[int, int]
    padding: Padding
    level: bool
    separable: bool = True
    spread: float = 0.0

    name = "FilterCascade"
    stores_features = False
    takes_color = False

    def templates(self, images: Images) -> NDArray[np.number]:
        count = histograms if self.separable else import_module(_PCANET).histograms
        return count(reduced(images, self.level), self.filters, self.grid, self.padding)

    def features(self, templates: NDArray[np.number]) -> FloatArray:
        counts = spread_counts(templates, self.grid, self.spread) if self.spread else templates
        return np.sqrt(flatten(counts), dtype=np.float32)
