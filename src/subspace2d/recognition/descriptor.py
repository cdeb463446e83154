"""The default encoder: an image as about three thousand bytes that bear misalignment.

A filter cascade's sign codes are counted in overlapping windows, and 2DPCA shortens the code side
of each map's histograms. A few histograms of edge directions follow, which carry the outline that
the codes miss. Encoding needs NumPy alone.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray, IntArray, flatten, spans
from subspace2d.solvers.sign_codes import histograms

_MOST_PIXELS, _MOST_ENLARGED = 3000, 2
_BLUR = 0.6  # In working pixels.
DARKEST = 0.02  # Added before the square root, which would otherwise magnify noise in the shadows.
PATCH, _CELLS = 5, 8
_CODE_WINDOWS, _EDGE_WINDOWS = 4, 6
_COMPONENTS, _FLATTENING = 22, 0.25
_DIRECTIONS = 8
_LEARNT_FROM, _CACHED = 128, 4
LEVELS = 127
FAINT = 1e-3  # The least strength of an edge, and the least cosine with a direction.
_TINY = 1e-12

_TURN, _ZOOM, _SHIFT = np.radians(10), 0.08, 0.08


class Style(NamedTuple):
    """The width of a window, in steps between windows, and the weight of the edges."""

    window: float
    edges: float


FINE = Style(window=0.36, edges=0.15)
"""For detail under changing light, which moves edges."""
COARSE = Style(window=0.55, edges=0.6)
"""For outlines under changing pose."""


class Geometry(NamedTuple):
    """The fixed matrices for images of one shape. Each pair is for the rows, then the columns."""

    resize: tuple[FloatArray, FloatArray]
    slope: tuple[FloatArray, FloatArray]
    edge_windows: tuple[FloatArray, FloatArray]
    cells: tuple[int, int]
    code_windows: FloatArray
    directions: FloatArray


def _bells(places: FloatArray, length: int, width: float) -> FloatArray:
    """Gaussian weights on ``length`` equal steps of 0..1, in a row for each place."""
    distances = np.square(places[:, None] - _middles(length)) / (2 * width**2)
    weights = np.exp(distances.min(axis=1, keepdims=True) - distances)
    weights[weights < 1e-7] = 0  # Products of such weights would be slow, subnormal numbers.
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _middles(count: int) -> FloatArray:
    return (np.arange(count) + 0.5) / count


def _resizing(old: int, new: int) -> FloatArray:
    """Interpolate linearly, or average when shrinking, and then blur."""
    distances = np.abs(_middles(new)[:, None] - _middles(old)) * min(old, new)
    weights = (1 - distances).clip(0).astype(np.float32)
    return _bells(_middles(new), new, _BLUR / new) @ (weights / weights.sum(axis=1, keepdims=True))


def _slope(length: int) -> FloatArray:
    eye = np.eye(length, dtype=np.float32)
    return np.asarray(np.gradient(eye, axis=0)) if length > 1 else 0 * eye


@lru_cache(4)
def geometry(shape: tuple[int, ...], window: float) -> Geometry:
    """Choose the working size for images of this shape, and lay out its windows."""
    scale = min(_MOST_ENLARGED, _MOST_PIXELS / (shape[0] * shape[1])) ** 0.5
    height, width = (max(1, round(side * scale)) for side in shape)
    rows, columns = min(_CELLS, height), min(_CELLS, width)
    angles = 2 * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS

    def windows(count: int, length: int) -> FloatArray:
        return _bells(_middles(count), length, window / count)

    return Geometry(
        resize=(_resizing(shape[0], height), _resizing(shape[1], width)),
        slope=(_slope(height), _slope(width)),
        edge_windows=(windows(_EDGE_WINDOWS, height), windows(_EDGE_WINDOWS, width)),
        cells=(rows, columns),
        code_windows=np.kron(windows(_CODE_WINDOWS, rows), windows(_CODE_WINDOWS, columns)),
        directions=np.column_stack([np.sin(angles), np.cos(angles)]).astype(np.float32),
    )


def _stretched(images: FloatArray) -> FloatArray:
    """Put each image on 0..1."""
    shifted = images - images.min(axis=(1, 2), keepdims=True)
    peak = shifted.max(axis=(1, 2), keepdims=True)
    return shifted / np.where(peak > 0, peak, 1)


def working_images(images: NDArray[np.number], plan: Geometry) -> FloatArray:
    """Resize, blur, and lift the shadows. Neither an image's gain nor its offset matters."""
    left, right = plan.resize
    exact = images.astype(np.float32 if images.dtype == np.uint8 else float)
    resized = left @ _stretched(exact).astype(np.float32, copy=False) @ right.T
    return np.sqrt(_stretched(resized) + np.float32(DARKEST))


def misaligned(working: FloatArray, rng: "np.random.Generator") -> FloatArray:
    """Turn, scale and shift each image at random, repeating its edge."""
    from scipy.ndimage import affine_transform

    size = np.array(working.shape[1:])
    middle, result = (size - 1) / 2, np.empty_like(working)
    for image, copy in zip(working, result, strict=True):
        turn, zoom, *shift = rng.uniform(-1, 1, 4) * (_TURN, _ZOOM, _SHIFT, _SHIFT)
        matrix = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        matrix /= 1 + zoom
        offset = middle - matrix @ (middle + shift * size)
        affine_transform(image, matrix, offset, output=copy, order=1, mode="nearest")
    return result


def _code_histograms(counts: NDArray[np.integer], plan: Geometry) -> FloatArray:
    """The roots of the counts in each window, as (n, maps, windows, codes)."""
    pooled = plan.code_windows @ counts.astype(np.float32)
    return np.sqrt(pooled, out=pooled)


def _edge_histograms(working: FloatArray, plan: Geometry) -> FloatArray:
    """The root of each direction's share of the edges in each window, as (n, values)."""
    slopes = np.stack([plan.slope[0] @ working, working @ plan.slope[1].T], axis=1)
    slopes = slopes.reshape(len(working), 2, -1)
    strength = np.sqrt(np.square(slopes).sum(axis=1, keepdims=True) + np.float32(FAINT**2))
    # The fourth power of a cosine gives each direction the edges that lie near it.
    votes = (plan.directions @ (slopes / strength)).clip(FAINT)
    votes = np.square(np.square(votes, out=votes), out=votes) * strength
    left, right = plan.edge_windows
    pooled = flatten(left @ votes.reshape(len(working), -1, *working.shape[1:]) @ right.T)
    return np.sqrt(pooled / pooled.sum(axis=1, keepdims=True))


def learnt_from(n_images: int) -> IntArray:
    """The places of the images, out of so many, that a descriptor learns from."""
    return np.linspace(0, n_images - 1, min(n_images, _LEARNT_FROM)).round().astype(int)


@dataclass(frozen=True, eq=False)
class Descriptor:
    """What the default encoder learns. None of it has a place in the image, so none shows a face.

    ``filters`` is (2, maps, 5, 5). ``basis`` is (maps, codes, components), and ``offsets``, which
    is subtracted after it, (maps, 1, components). ``edge_gain`` and ``edge_offset`` do the same for
    the histograms of edges. They bring the values to the range of a signed byte.
    """

    window: float
    filters: FloatArray
    basis: FloatArray
    offsets: FloatArray
    edge_gain: float
    edge_offset: float

    name = "Descriptor"
    stores_features = True
    takes_color = False

    @classmethod
    def learn(cls, images: NDArray[np.number], n_filters: int, style: Style = FINE) -> Self:
        """Learn from evenly spaced images."""
        from subspace2d.solvers.cascade import learn_filters, variance_filters

        plan = geometry(images.shape[1:], style.window)
        working = working_images(images[learnt_from(len(images))], plan)
        filters = learn_filters(working, n_filters, PATCH, variance_filters, "edge")
        codes = _code_histograms(histograms(working, filters, plan.cells, "edge"), plan)
        rows = codes.swapaxes(0, 1).reshape(n_filters, -1, codes.shape[-1]).astype(float)
        mean = rows.mean(axis=1, keepdims=True)
        values, vectors = np.linalg.eigh((rows - mean).mT @ (rows - mean))
        values = values[:, None, -_COMPONENTS:].clip(1e-4 * values.max() + _TINY)
        basis = vectors[..., -_COMPONENTS:] * values**-_FLATTENING
        short, edges = flatten((codes - mean) @ basis), _edge_histograms(working, plan)
        edge_gain = style.edges * _spread(short) / _spread(edges)
        peak = max(np.abs(short).max(), edge_gain * np.abs(edges - edges.mean()).max(), 1e-3)
        gain = LEVELS / peak
        return cls(
            style.window,
            filters,
            (gain * basis).astype(np.float32),
            (gain * mean @ basis).astype(np.float32),
            float(gain * edge_gain),
            float(gain * edge_gain * edges.mean()),
        )

    def templates(self, images: NDArray[np.number]) -> NDArray[np.int8]:
        """Encode (n, h, w) images as (n, d) bytes."""
        plan = geometry(images.shape[1:], self.window)
        return self._encode(working_images(images, plan), plan)

    def copies(self, images: NDArray[np.number], rng: "np.random.Generator") -> NDArray[np.int8]:
        """Encode a misaligned copy of each image."""
        plan = geometry(images.shape[1:], self.window)
        return self._encode(misaligned(working_images(images, plan), rng), plan)

    def _encode(self, working: FloatArray, plan: Geometry) -> NDArray[np.int8]:
        counts, parts = histograms(working, self.filters, plan.cells, "edge"), []
        for span in spans(len(working), _CACHED):
            codes = _code_histograms(counts[span], plan) @ self.basis - self.offsets
            edges = _edge_histograms(working[span], plan) * self.edge_gain - self.edge_offset
            parts.append(np.hstack([flatten(codes), edges]))
        return np.concatenate(parts).round().clip(-LEVELS, LEVELS).astype(np.int8)

    def features(self, templates: NDArray[np.number]) -> FloatArray:
        """A template is its own features."""
        return templates.astype(np.float32)

    def layout(self, templates: NDArray[np.number]) -> FloatArray:
        """How each window differs from the whole image. A texture without parts has no layout."""
        features, edges = self.features(templates), _DIRECTIONS * _EDGE_WINDOWS**2
        parts = (
            features[:, :-edges].reshape(len(features), len(self.basis), -1, self.basis.shape[2]),
            features[:, -edges:].reshape(len(features), _DIRECTIONS, -1),
        )
        return np.hstack([flatten(part - part.mean(axis=2, keepdims=True)) for part in parts])


def _spread(rows: FloatArray) -> float:
    """The typical distance of a row from the mean row, and never less than 5% of its length."""
    return float(
        max(rows.var(axis=0).sum(), 0.0025 * np.square(rows).sum() / len(rows), _TINY) ** 0.5
    )
