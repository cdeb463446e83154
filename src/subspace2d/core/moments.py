"""The mergeable statistic behind batch, streaming and distributed fits."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
from array_api_compat import is_dask_array

from subspace2d.core import memory
from subspace2d.core.arrays import (
    Array,
    asarray_like,
    cache_scale,
    flatten,
    namespace,
    spans,
    take_rows,
)
from subspace2d.core.raw_sums import (
    CHUNK_BYTES,
    EXACT_TERMS,
    compiled_raw_sums,
    raw_sums,
    suits_kernel,
)
from subspace2d.core.stacks import Stack, is_finite, read, require_finite, slabs
from subspace2d.core.threads import ordered_map

SIDES = ("left", "right")

_MANY_PIXELS = 2**20
_KEPT_ENTRIES = 2**20

_Totals: TypeAlias = tuple[np.ndarray, Array, dict[str, Array], Array]
"""Each class's count and sum, each side's products, and the origins they are taken about."""


def cross(a: Array, b: Array, side: str) -> Array:
    """The sum over two stacks (n, h, w) of ``a'b`` for the right side, ``a b'`` for the left."""
    xp = namespace(a)
    if side == "left":
        tall = [xp.reshape(part.mT, (-1, part.shape[1])) for part in ([a] if a is b else [a, b])]
    else:
        tall = [xp.reshape(part, (-1, part.shape[2])) for part in ([a] if a is b else [a, b])]
    return tall[0].mT @ tall[-1]


def _runs(stack: Array) -> list[slice]:
    """Runs of float64 images that stay in cache, yet are enough for an efficient product."""
    n, height, width = stack.shape
    fits = cache_scale(stack) * CHUNK_BYTES // (16 * height * width)
    return spans(n, max(fits, 256 // min(height, width)))


def _per_image(weights: np.ndarray, stack: Array) -> Array:
    return asarray_like(stack, weights.astype(float))[:, None, None]


class Moments(NamedTuple):
    """Counts (c,) and means (c, h, w) of each class, and the scatter about those means.

    ``within`` maps "right" to a (w, w) and "left" to an (h, h) matrix. Unlabelled images
    are one class.
    """

    counts: np.ndarray
    means: Array
    within: dict[str, Array]

    @property
    def mean(self) -> Array:
        """The mean image."""
        shares = asarray_like(self.means, self.counts / self.counts.sum())
        return namespace(self.means).reshape(shares @ flatten(self.means), self.means.shape[1:])

    def between(self, side: str) -> Array:
        """The scatter of the class means about the mean image, weighted by class size."""
        roots, mean = _per_image(np.sqrt(self.counts), self.means), self.mean
        spreads = (roots[run, ...] * (self.means[run, ...] - mean) for run in _runs(self.means))
        return sum(cross(spread, spread, side) for spread in spreads)

    def widen(self, positions: np.ndarray, n_classes: int) -> "Moments":
        """Move the classes to ``positions`` in a longer list, whose others are empty."""
        source = np.zeros(n_classes, dtype=np.int64)
        source[positions] = np.arange(len(positions))
        counts = np.zeros(n_classes, dtype=np.int64)
        counts[positions] = self.counts
        means = take_rows(self.means, source)
        return Moments(counts, means * _per_image(counts > 0, means), self.within)


def merge(a: Moments, b: Moments) -> Moments:
    """The moments of two sets of images together, by the pairwise update of Chan et al."""
    counts = a.counts + b.counts
    share = b.counts / np.maximum(counts, 1)
    gap = b.means - a.means
    spread = _per_image(np.sqrt(a.counts * share), gap) * gap
    within = {s: a.within[s] + b.within[s] + cross(spread, spread, s) for s in a.within}
    return Moments(counts, a.means + _per_image(share, gap) * gap, within)


def moments(
    images: Stack,
    codes: np.ndarray | None = None,
    sides: Sequence[str] = SIDES,
    *,
    single: bool = False,
    n_jobs: int | None = None,
) -> Moments:
    """Measure a stack (n, h, w) in one pass, without copying it.

    ``codes`` numbers the classes 0..c-1, each of which must occur. ``single`` allows float32
    products for float32 images; sums are always kept in float64.
    """
    if is_dask_array(images):
        return _distributed(images, codes, sides, single)
    if _may_hold_bytes(images):
        with suppress(_NotBytes):
            return _centre(*_totals(images, codes, sides, single, n_jobs, as_bytes=True))
    return _centre(*_totals(images, codes, sides, single, n_jobs))


class _NotBytes(Exception):
    """A pixel is no whole number from 0 to 255."""


def _may_hold_bytes(images: Stack) -> bool:
    """Whether to try if these are 8-bit pixels in a wider type, whose exact path is faster."""
    wide = isinstance(images, np.ndarray) and images.dtype not in (np.uint8, np.float32)
    return wide and images.size >= _MANY_PIXELS and max(images.shape[1:]) <= EXACT_TERMS


def _as_bytes(slab: np.ndarray) -> np.ndarray:
    narrow = np.empty(slab.shape, np.uint8)
    for run in _runs(slab):
        narrow[run] = slab[run]
        if not np.array_equal(narrow[run], slab[run]):
            raise _NotBytes
    return narrow


def is_exact(images: Stack) -> bool:
    """Whether the sums and products of these images involve no rounding."""
    return images.dtype == namespace(images).uint8 and max(images.shape[1:]) <= EXACT_TERMS


def moments_key(labelled: bool, sides: tuple[str, ...]) -> Hashable:
    """The key under which the `FitCache` of a split holds the moments of its training images."""
    return Moments, labelled, sides


class Remainders:
    """The moments of exact images less one of some parts, for the price of that part.

    Whole numbers are subtracted, so the result is bit for bit that of the rest alone. If the first
    parts hold every image once, as folds do, the whole is their sum, on which all threads work.
    """

    def __init__(self, images: Array, parts: Sequence[np.ndarray]) -> None:
        self._images, self._parts, (n, *shape) = images, parts, images.shape
        count = np.searchsorted(np.cumsum([len(part) for part in parts]), n) + 1
        covers = np.array_equal(np.sort(np.concatenate(parts[:count])), np.arange(n))
        is_small = count * sum(shape) ** 2 <= _KEPT_ENTRIES
        self._terms = range(count) if covers and is_small else [None]
        self._kept: dict[tuple[int | None, tuple[str, ...]], Future[_Totals]] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Remainders, (self._images, self._parts)

    def _measure(self, number: int | None, sides: tuple[str, ...]) -> _Totals:
        part = self._images if number is None else self._images[self._parts[number]]
        return _totals(part, None, sides, False, None)

    def shortcuts(self, number: int) -> dict[Hashable, Callable[[], Moments]]:
        """For the `FitCache` of the images that are not in this part, quick ways to moments."""
        choices = [SIDES, ("left",), ("right",)]
        return {moments_key(False, s): partial(self.without, number, s) for s in choices}

    def without(self, number: int, sides: tuple[str, ...]) -> Moments:
        """The unlabelled moments of the images that are not in this part."""
        for term in self._terms:
            own: Future[_Totals] = Future()
            if self._kept.setdefault((term, sides), own) is own:
                try:
                    own.set_result(self._measure(term, sides))
                except BaseException as error:  # Another thread may be waiting.
                    own.set_exception(error)
                    raise
        terms = [(1, self._kept[term, sides].result()) for term in self._terms if term != number]
        if number not in self._terms:
            terms.append((-1, self._measure(number, sides)))
        counts: Array = sum(sign * totals[0] for sign, totals in terms)
        sums = sum(sign * totals[1] for sign, totals in terms)
        raw = {side: sum(sign * totals[2][side] for sign, totals in terms) for side in sides}
        return _centre(counts, sums, raw, None)


def _totals(
    images: Stack,
    codes: np.ndarray | None,
    sides: Sequence[str],
    single: bool,
    n_jobs: int | None,
    *,
    as_bytes: bool = False,
) -> _Totals:
    xp, (n, height, width) = namespace(images), images.shape
    length = max({"left": height, "right": width}[side] for side in sides)
    remedy = f"{memory.SHRINK}; give flat rows their image_shape; or use the method 'pca'"
    memory.require(32 * length**2, f"a {length} x {length} scatter matrix", remedy)

    counts = np.array([n]) if codes is None else np.bincount(codes)
    exact = as_bytes or is_exact(images)
    dtype = xp.float32 if exact or (single and images.dtype == xp.float32) else xp.float64
    origins = None
    if not exact:
        # Products about an image of each class lose no digits to a large offset.
        firsts = [0] if codes is None else np.unique(codes, return_index=True)[1].tolist()
        origins = xp.astype(xp.concat([read(images, slice(i, i + 1)) for i in firsts]), dtype)

    def measure(span: slice) -> tuple[list[Array], dict[str, Array]]:
        slab = read(images, span)
        with np.errstate(invalid="ignore", over="ignore"):
            slab = _as_bytes(slab) if as_bytes else slab
            own = None if codes is None else codes[span]
            if suits_kernel(images, codes is not None, sides):
                part = compiled_raw_sums(slab, own, origins)
            else:
                part = raw_sums(slab, own, origins, sides, dtype)
        if not is_finite(part[1][sides[0]]):
            require_finite(slab, span.start)
            raise ValueError("The pixel values are too large to square. Rescale the images.")
        return part

    sums, raw = None, dict.fromkeys(sides, 0.0)
    runs = slabs(images)
    for span, (totals, products) in zip(runs, ordered_map(measure, runs, n_jobs), strict=True):
        if sums is None:
            sums = asarray_like(totals[0], np.zeros((len(counts), height, width)))
        for row, code in enumerate([0] if codes is None else np.unique(codes[span]).tolist()):
            sums[code, ...] += xp.astype(totals[row], xp.float64, copy=False)
        raw = {side: raw[side] + products[side] for side in sides}
    if exact:
        sums -= _per_image(128 * counts, sums)
    return counts, sums, raw, origins


def _centre(counts: np.ndarray, sums: Array, raw: dict[str, Array], origins: Array) -> Moments:
    """Turn sums and products about ``origins`` (None: about 128) into moments, in place."""
    xp, sizes, excess = namespace(sums), _per_image(counts, sums), dict.fromkeys(raw, 0.0)
    is_small = np.vdot(128.0 * counts, 128.0 * counts) * max(sums.shape[1:]) < 2**53
    if origins is None and xp is np and len(counts) > 1 and is_small:
        # The sums' own products are exact, and so is their division with a remainder.
        for size, side in product(np.unique(counts), raw):
            members = np.flatnonzero(counts == size)
            alike = (sums[members[run]] for run in _runs(sums) if run.start < len(members))
            whole, rest = np.divmod(sum(cross(part, part, side) for part in alike), size)
            raw[side], excess[side] = raw[side] - whole, excess[side] + rest / size
        sums += 128 * sizes
        sums /= sizes
        return Moments(counts, sums, {side: raw[side] - excess[side] for side in raw})
    for run in _runs(sums):
        size, rest = sizes[run, ...], sums[run, ...]
        if origins is None:
            # Move to the whole numbers nearest the means, which takes no rounding at all.
            shift = xp.round(rest / size)
            rest = rest - size * shift
            for side in raw:
                moved = cross(shift, sums[run, ...] + rest, side)
                raw[side] = raw[side] - (moved + moved.mT) / 2
        origin = shift + 128 if origins is None else xp.astype(origins[run, ...], xp.float64)
        spread = rest / xp.sqrt(size)
        for side in raw:
            excess[side] += cross(spread, spread, side)
        sums[run, ...] = origin + rest / size
    return Moments(counts, sums, {side: raw[side] - excess[side] for side in raw})


def _block_moments(
    block: np.ndarray, codes: np.ndarray, n_classes: int, sides: Sequence[str], single: bool
) -> Moments:
    present, local = np.unique(codes, return_inverse=True)
    measured = moments(block, local if len(present) > 1 else None, sides, single=single)
    return measured.widen(present, n_classes)


def _distributed(
    images: Stack, codes: np.ndarray | None, sides: Sequence[str], single: bool
) -> Moments:
    """Measure each block of a Dask array where it lies, and merge in a fixed tree."""
    from dask import delayed

    images = images.rechunk({1: -1, 2: -1})
    codes = np.zeros(images.shape[0], dtype=np.uint8) if codes is None else codes
    n_classes, pieces = int(codes.max()) + 1, np.split(codes, np.cumsum(images.chunks[0])[:-1])
    parts = [
        delayed(_block_moments)(block, piece, n_classes, sides, single)
        for block, piece in zip(images.to_delayed().ravel(), pieces, strict=True)
        if len(piece)
    ]
    while len(parts) > 1:
        pairs = [delayed(merge)(a, b) for a, b in zip(parts[::2], parts[1::2], strict=False)]
        parts = pairs + parts[2 * len(pairs) :]
    return parts[0].compute()
