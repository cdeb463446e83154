"""The mergeable statistic behind batch, streaming and distributed fits."""

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial, reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from array_api_compat import is_dask_array
from numpy.typing import NDArray

from subspace2d.core import memory
from subspace2d.core.arrays import (
    Array,
    IntArray,
    SameArray,
    Stack,
    asarray_like,
    cache_scale,
    flatten,
    is_foreign,
    namespace,
    spans,
    take_rows,
    to_numpy,
)
from subspace2d.core.raw_sums import (
    CHUNK_BYTES,
    EXACT_TERMS,
    RawSums,
    compiled_raw_sums,
    raw_sums,
    suits_kernel,
)
from subspace2d.core.stacks import is_finite, read, require_finite, slabs
from subspace2d.core.threads import ordered_map

if TYPE_CHECKING:
    import dask.array

SIDES = ("left", "right")
"""The names of an image's modes."""

_MANY_PIXELS = 2**20
"""From so many, it pays to see whether a wider type holds 8-bit pixels."""
_KEPT_ENTRIES = 2**20
"""The most entries of scatter matrices that `Remainders` keeps for its folds."""


class _Totals(NamedTuple):
    """Each class's count and sum, and each side's products, about an origin for each class."""

    counts: IntArray
    sums: Array
    products: dict[str, Array]
    origins: Array | None
    """None for 8-bit images, whose origin is 128."""


def cross(a: SameArray, b: SameArray, side: str) -> SameArray:
    """The sum over two stacks (n, h, w) of ``a'b`` for the right side, ``a b'`` for the left."""
    xp = namespace(a)

    def lines(stack: Array) -> Array:
        turned = stack.mT if side == "left" else stack
        return xp.reshape(turned, (-1, turned.shape[2]))

    tall = lines(a)
    return xp.matmul(tall.mT, tall if a is b else lines(b))


def _total(terms: Iterable[Array]) -> Array:
    """The sum of one or more arrays."""
    return reduce(operator.add, terms)


def _runs(stack: Array) -> list[slice]:
    """Runs of float64 images that stay in cache, yet are enough for an efficient product."""
    n, height, width = stack.shape
    fits = cache_scale(stack) * CHUNK_BYTES // (16 * height * width)
    return spans(n, max(fits, 256 // min(height, width)))


def _per_image(weights: NDArray[np.generic], stack: Array) -> Array:
    """A number for each image of the stack, in the shape that multiplies it."""
    return asarray_like(stack, weights.astype(float))[:, None, None]


class Moments(NamedTuple):
    """Counts (c,) and means (c, h, w) of each class, and the scatter about those means.

    ``within`` maps "right" to a (w, w) and "left" to an (h, h) matrix. Unlabelled images
    are one class.
    """

    counts: IntArray
    means: Array
    within: dict[str, Array]

    @property
    def mean(self) -> Array:
        """The mean image."""
        if len(self.counts) == 1:
            return namespace(self.means).asarray(self.means[0, ...], copy=True)
        shares = asarray_like(self.means, self.counts / self.counts.sum())
        return namespace(self.means).reshape(shares @ flatten(self.means), self.means.shape[1:])

    def between(self, side: str) -> Array:
        """The scatter of the class means about the mean image, weighted by class size."""
        roots, mean = _per_image(np.sqrt(self.counts), self.means), self.mean
        spreads = (roots[run, ...] * (self.means[run, ...] - mean) for run in _runs(self.means))
        return _total(cross(spread, spread, side) for spread in spreads)

    def widen(self, positions: IntArray, n_classes: int) -> "Moments":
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
    codes: IntArray | None = None,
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
            return _centre(_totals(images, codes, sides, single, n_jobs, as_bytes=True))
    return _centre(_totals(images, codes, sides, single, n_jobs))


class _NotBytes(Exception):
    """A pixel is no whole number from 0 to 255."""


def _may_hold_bytes(images: Stack) -> bool:
    """Whether to try if these are 8-bit pixels in a wider type, whose exact path is faster."""
    if not isinstance(images, np.ndarray) or images.dtype in (np.uint8, np.float32):
        return False
    return images.size >= _MANY_PIXELS and max(images.shape[1:]) <= EXACT_TERMS


def _as_bytes(slab: NDArray[np.number]) -> NDArray[np.uint8]:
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

    def __init__(self, images: Stack, parts: Sequence[IntArray]) -> None:
        self._images, self._parts = images, parts
        n, height, width = images.shape
        n_folds = int(np.searchsorted(np.cumsum([len(part) for part in parts]), n)) + 1
        covers = np.array_equal(np.sort(np.concatenate(parts[:n_folds])), np.arange(n))
        is_small = n_folds * (height + width) ** 2 <= _KEPT_ENTRIES
        # The numbers of the parts that add up to the whole, for which None stands.
        self._terms = range(n_folds) if covers and is_small else [None]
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
            claim: Future[_Totals] = Future()
            if self._kept.setdefault((term, sides), claim) is claim:
                try:
                    claim.set_result(self._measure(term, sides))
                except BaseException as error:  # Another thread may be waiting.
                    claim.set_exception(error)
                    raise
        terms = [(1, self._kept[term, sides].result()) for term in self._terms if term != number]
        if number not in self._terms:
            terms.append((-1, self._measure(number, sides)))
        counts = np.sum([sign * totals.counts for sign, totals in terms], axis=0)
        sums = _total(sign * totals.sums for sign, totals in terms)
        products = {s: _total(sign * totals.products[s] for sign, totals in terms) for s in sides}
        return _centre(_Totals(counts, sums, products, None))


def _totals(
    images: Stack,
    codes: IntArray | None,
    sides: Sequence[str],
    single: bool,
    n_jobs: int | None,
    *,
    as_bytes: bool = False,
) -> _Totals:
    """Add up the stack, a slab at a time. ``as_bytes`` raises `_NotBytes` if they are not."""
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

    def measure(span: slice) -> RawSums:
        slab = read(images, span)
        slab_codes = None if codes is None else codes[span]
        with np.errstate(invalid="ignore", over="ignore"):
            if as_bytes:
                slab = _as_bytes(to_numpy(slab))
            if suits_kernel(images, codes is not None, sides):
                part = compiled_raw_sums(to_numpy(slab), slab_codes, origins)
            else:
                part = raw_sums(slab, slab_codes, origins, sides, dtype)
        if not is_finite(part.products[sides[0]]):
            require_finite(slab, span.start)
            raise ValueError("The pixel values are too large to square. Rescale the images.")
        return part

    sums = asarray_like(images, np.zeros((len(counts), height, width)))
    products: dict[str, Array] = {}
    runs = slabs(images)
    for span, part in zip(runs, ordered_map(measure, runs, n_jobs), strict=True):
        present = [0] if codes is None else np.unique(codes[span]).tolist()
        for code, class_sum in zip(present, part.sums, strict=True):
            sums[code, ...] += xp.astype(class_sum, xp.float64, copy=False)
        for side, matrix in part.products.items():
            products[side] = products.get(side, 0.0) + matrix
    if exact:
        sums -= _per_image(128 * counts, sums)
    return _Totals(counts, sums, products, origins)


def _centre(totals: _Totals) -> Moments:
    """Turn sums and products about origins into moments. The sums become the means, in place."""
    counts, sums, products, origins = totals
    is_small = np.vdot(128.0 * counts, 128.0 * counts) * max(sums.shape[1:]) < 2**53
    if origins is None and not is_foreign(sums) and len(counts) > 1 and is_small:
        return _centre_by_division(totals)
    xp, sizes = namespace(sums), _per_image(counts, sums)
    excess: dict[str, Array | float] = dict.fromkeys(products, 0.0)
    for run in _runs(sums):
        size, rest = sizes[run, ...], sums[run, ...]
        if origins is None:
            # Move to the whole numbers nearest the means, which takes no rounding at all.
            shift = xp.round(rest / size)
            rest = rest - size * shift
            for side in products:
                moved = cross(shift, sums[run, ...] + rest, side)
                products[side] = products[side] - (moved + moved.mT) / 2
            origin = shift + 128
        else:
            origin = xp.astype(origins[run, ...], xp.float64)
        spread = rest / xp.sqrt(size)
        for side in products:
            excess[side] += cross(spread, spread, side)
        sums[run, ...] = origin + rest / size
    return Moments(counts, sums, {side: products[side] - excess[side] for side in products})


def _centre_by_division(totals: _Totals) -> Moments:
    """`_centre` for several classes of 8-bit images, with one product for those of equal size.

    The products of their sums are exact, and so is the division of those with a remainder.
    """
    counts, sums = totals.counts, to_numpy(totals.sums)
    within = {}
    for side, products in totals.products.items():
        excess = np.zeros(products.shape)
        for size in np.unique(counts):
            members = np.flatnonzero(counts == size)
            alike = (sums[members[run]] for run in _runs(sums) if run.start < len(members))
            whole, rest = np.divmod(sum(cross(part, part, side) for part in alike), size)
            products = products - whole
            excess += rest / size
        within[side] = products - excess
    sums += 128.0 * counts[:, None, None]
    sums /= counts[:, None, None].astype(float)
    return Moments(counts, sums, within)


def _block_moments(
    block: NDArray[np.number], codes: IntArray, n_classes: int, sides: Sequence[str], single: bool
) -> Moments:
    """The moments of one block of a Dask array, with a place for every class."""
    present, local = np.unique(codes, return_inverse=True)
    measured = moments(block, local if len(present) > 1 else None, sides, single=single)
    return measured.widen(present, n_classes)


def _distributed(
    images: "dask.array.Array", codes: IntArray | None, sides: Sequence[str], single: bool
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
