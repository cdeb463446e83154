"""Count the sign codes of two stages of separable filters.

Every filter is a product ``v u'`` less a constant, so one pass along the lines and one down the
columns apply it. Maps are held flat, with their padding, which makes each pass a sum of shifted
copies.

A few images are counted by NumPy and many by a compiled kernel. Both make the same float32
operations in the same order, so an image's counts do not depend on the batch that it came in.
"""

from collections.abc import Iterator
from functools import lru_cache, reduce
from operator import iadd
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import FloatArray, IntArray, flatten, spans
from subspace2d.core.compiled import aligned_zeros, compiled, is_loaded, padded_length, subroutine

Padding = Literal["edge", "constant"]
Shifts: TypeAlias = tuple[np.uint32, ...]

_CACHED_PIXELS = 2**15
_MANY_IMAGES = 32  # Fewer are not worth the half second that loading a compiled kernel takes.
ROUNDING = np.float32(1e-5)
"""Of the brightest pixel: a flat region responds with rounding error, not with zero."""


class Layout(NamedTuple):
    """Where the pixels of an image lie in a flat, padded map."""

    corners: IntArray
    """For each pixel, the place at which its patch begins and its response is written."""
    sources: IntArray
    """For each place of a padded map, the place of the response to copy; the last holds zero."""
    along: Shifts
    down: Shifts
    """The shifts of each pass. As they are tuples, the compiler unrolls the loops over them."""


@lru_cache(4)
def layout(shape: tuple[int, ...], size: int, padding: Padding) -> Layout:
    """Lay out images of this shape for filters of this size."""
    height, width = (side + size - 1 for side in shape)
    corners = np.arange(shape[0])[:, None] * width + np.arange(shape[1])
    if padding == "edge":
        sources = np.pad(corners, size // 2, "edge")
    else:
        sources = np.pad(corners, size // 2, constant_values=height * width - 1)
    shifts = np.arange(size, dtype=np.uint32)
    flat = [array.ravel().astype(np.uint32) for array in (corners, sources)]
    return Layout(flat[0], flat[1], tuple(shifts), tuple(shifts * np.uint32(width)))


def separate(filters: FloatArray) -> FloatArray:
    """For each filter ``v u' - c``, the rows u, v, and c repeated: shape (2, filters, 3, size)."""
    return _separate(filters.astype(float).tobytes(), *filters.shape[1:3])


@lru_cache(4)
def _separate(data: bytes, n_filters: int, size: int) -> FloatArray:
    filters = np.frombuffer(data).reshape(2, n_filters, size, size)
    # F + c has rank one for the c that makes the determinant vanish on the range of F.
    left, values, right = np.linalg.svd(filters)
    scale = max(values.max(), 1)
    full = values[..., 1] > 1e-7 * scale
    sums = (left.sum(axis=-2) * right.sum(axis=-1))[..., :2]
    mixed = np.vecdot(sums, values[..., 1::-1])
    constant = -np.divide(values[..., :2].prod(axis=-1), mixed, np.zeros_like(mixed), where=full)
    left, values, right = np.linalg.svd(filters + constant[..., None, None])
    if (values[..., 1] > 1e-6 * scale).any():
        raise ValueError("Each filter of a cascade must be a product v u', less a constant.")
    # With a fixed sign, filters that were made from the same u have the same numbers for it.
    signs = np.copysign(1, right[..., :1, :] @ np.exp(-np.arange(size)))
    rows = signs * right[..., 0, :], signs * left[..., 0] * values[..., :1], constant[..., None]
    return np.stack(np.broadcast_arrays(*rows), axis=-2).astype(np.float32)


def _sums(flat: FloatArray, weights: FloatArray | None, shifts: Shifts) -> FloatArray:
    """One pass over a flat map, with these weights or else with ones."""
    length = len(flat) - int(shifts[-1])
    terms = (flat[shift : shift + length] for shift in map(int, shifts))
    if weights is not None:
        terms = (weight * term for weight, term in zip(weights, terms, strict=True))
    return reduce(iadd, terms, next(terms) + next(terms))


def _responses(maps: FloatArray, bank: FloatArray, plan: Layout) -> Iterator[FloatArray]:
    """Each filter's responses to some maps, which are padded and filtered as one long map."""
    padded = np.zeros((len(maps) + 1, maps.shape[1]), np.float32)
    maps.take(plan.sources, axis=1, out=padded[:-1], mode="clip")
    flat = padded.ravel()
    box = _sums(_sums(flat, None, plan.along), None, plan.down)
    for along, down, constant in bank:
        product = _sums(_sums(flat, along, plan.along), down, plan.down)
        yield (product - constant[0] * box)[: maps.size].reshape(maps.shape)


def count_few(
    images: NDArray[np.number],
    banks: FloatArray,
    plan: Layout,
    first_bin: IntArray,
    counts: IntArray,
) -> None:
    """Fill ``counts`` (n, maps, bins) from flat images. A pixel's code is added to its bin."""
    bins = np.arange(0, counts[0].size, counts.shape[2])[:, None] + first_bin
    spread = np.zeros((1, len(plan.sources)), np.float32)
    for image, histograms in zip(images, counts, strict=True):
        spread[0, plan.corners] = image
        maps = np.concatenate(list(_responses(spread, banks[0], plan)))
        maps[:, -1] = 0
        codes = np.zeros(maps.shape, np.uint8)
        for bit, response in enumerate(_responses(maps, banks[1], plan)):
            codes += (response > ROUNDING).view(np.uint8) * np.uint8(1 << bit)
        places = bins + codes.take(plan.corners, axis=1)
        tallies = np.bincount(places.ravel(), minlength=histograms.size)
        histograms[:] = tallies.reshape(histograms.shape)


@subroutine
def _sum(source: FloatArray, weights: FloatArray, shifts: Shifts, place: int) -> np.float32:
    """One entry of `_sums`."""
    total = weights[0] * source[place]
    for tap in range(1, len(shifts)):
        total += weights[tap] * source[place + shifts[tap]]
    return total


def count_many(
    images: NDArray[np.number],
    banks: FloatArray,
    plan: Layout,
    first_bin: IntArray,
    counts: IntArray,
) -> None:
    """As ``count_few``, but filters with the same u share a pass. The counts must start at zero."""
    firsts = (banks[:, :, None, 0] == banks[:, None, :, 0]).all(axis=3).argmax(axis=2)
    order = np.argsort(firsts, stable=True)
    turns = np.stack([order, order == np.sort(firsts)], axis=2)
    # The image and the maps of the first stage, then four rows to work in.
    pitch = padded_length(len(plan.sources), 16)
    work, codes = aligned_zeros((len(banks[0]) + 5, pitch), "f"), aligned_zeros(pitch, np.uint32)
    work[-4] = 1
    _count(images, banks, turns, plan, first_bin, work, codes, counts)


@compiled
def _count(
    images: NDArray[np.number],
    banks: FloatArray,
    turns: IntArray,
    plan: Layout,
    first_bin: IntArray,
    work: FloatArray,
    codes: IntArray,
    counts: IntArray,
) -> None:
    """``turns`` lists each stage's filters, and whether each has another u than the one before."""
    corners, sources, along, down = plan
    n_filters, size = banks.shape[1], len(sources)
    padded, lines, box, ones = work[-1], work[-2], work[-3], work[-4]
    wide, tall = np.uint64(size - along[-1]), np.uint64(corners[-1] + 1)
    for image in range(len(images)):
        for pixel in range(len(corners)):
            work[0, corners[pixel]] = images[image, pixel]
        for source in range(n_filters + 1):  # The image, and then each map of the first stage.
            stage = min(source, 1)
            bank, unpadded = banks[stage], work[source]
            for place in range(size):
                padded[place], codes[place] = unpadded[sources[place]], 0
            for at in range(wide):
                lines[at] = _sum(padded, ones, along, at)
            for at in range(tall):
                box[at] = _sum(lines, ones, down, at)
            for turn in range(n_filters):
                bit, is_new = turns[stage, turn, 0], turns[stage, turn, 1]
                u, v, constant = bank[bit, 0], bank[bit, 1], bank[bit, 2, 0]
                value = 1 << bit
                for at in range(wide if is_new else np.uint64(0)):
                    lines[at] = _sum(padded, u, along, at)
                if stage == 0:
                    for at in range(tall):
                        work[bit + 1, at] = _sum(lines, v, down, at) - constant * box[at]
                else:
                    for at in range(tall):
                        response = _sum(lines, v, down, at) - constant * box[at]
                        codes[at] |= value if response > ROUNDING else 0
            if stage == 1:
                histogram = counts[image, source - 1]
                for pixel in range(len(corners)):
                    histogram[first_bin[pixel] + codes[corners[pixel]]] += 1


def unit_peak(images: NDArray[np.number]) -> FloatArray:
    """Scale each image so that its largest size is one."""
    values = np.asarray(images, dtype=np.float64)
    peak = np.abs(values).max(axis=(-2, -1), keepdims=True)
    return (values / np.where(peak > 0, peak, 1)).astype(np.float32, order="C")


def block_index(shape: tuple[int, ...], grid: tuple[int, int]) -> IntArray:
    """Number each pixel's block, row by row; blocks differ in size by at most one line."""
    rows, columns = (np.arange(side) * cuts // side for side, cuts in zip(shape, grid, strict=True))
    return rows[:, None] * grid[1] + columns


def histograms(
    images: NDArray[np.number], filters: FloatArray, grid: tuple[int, int], padding: Padding
) -> IntArray:
    """Count the codes, giving unsigned integers of shape ``(n, filters, blocks, 2**filters)``."""
    _, n_filters, size, _ = filters.shape
    banks, plan = separate(filters), layout(images.shape[1:], size, padding)
    block = block_index(images.shape[1:], grid).ravel()
    first_bin = block.astype(np.uint32) << n_filters
    dtype = np.min_scalar_type(np.bincount(block).max())
    counts = np.zeros((len(images), n_filters, grid[0] * grid[1] << n_filters), dtype)
    counter = count_many if len(images) >= _MANY_IMAGES or is_loaded(_count) else count_few
    for span in spans(len(images), _CACHED_PIXELS // len(block)):
        counter(flatten(unit_peak(images[span])), banks, plan, first_bin, counts[span])
    return counts.reshape(len(images), n_filters, -1, 1 << n_filters)


def spread_counts(counts: NDArray[np.number], grid: tuple[int, int], share: float) -> FloatArray:
    """Add ``share`` of each block's histogram to its neighbours', along both axes."""
    rows, columns = (
        np.eye(cuts) + share * (np.eye(cuts, k=1) + np.eye(cuts, k=-1)) for cuts in grid
    )
    return np.matmul(np.kron(rows, columns).astype(np.float32), counts)
