"""The sums and products of a slab of images, by BLAS or by a compiled kernel."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from subspace2d.core.arrays import (
    Array,
    DType,
    FloatArray,
    IntArray,
    Stack,
    asarray_like,
    cache_scale,
    contiguous,
    namespace,
    spans,
    symmetric,
    take_rows,
)
from subspace2d.core.compiled import aligned_zeros, compiled_sums, padded_length, subroutine

# Pixels less 128 lie within 2^7, so 1024 products sum to at most 2^24: exact in float32.
EXACT_TERMS = 1024
CHUNK_BYTES = 400_000
_ELONGATED = 4
_ROW_BYTES = 3600
"""The length of the kernel's rows: long for a vector loop, yet within `EXACT_TERMS` in float32."""
_COMPILED_FROM = 2e10  # Fewer products are not worth the time that loading a kernel takes.


class RawSums(NamedTuple):
    """The sum of each class that occurs in a slab, and each side's pooled products.

    Both are of the images less their class's origin. 8-bit images have no origins: their sums are
    about zero, and their products about 128.
    """

    sums: list[Array]
    products: dict[str, Array]


def raw_sums(
    slab: Array, codes: IntArray | None, origins: Array | None, sides: Sequence[str], dtype: DType
) -> RawSums:
    """Measure a slab by BLAS, with products in ``dtype``.

    A few images at a time are laid out as (h, depth, w). Read as (h depth, w) that gives the
    right product and as (h, depth w) the left, each by one symmetric BLAS call. Small images
    go several such groups at a time. The sides of an elongated image need different depths.
    """
    xp, (_, height, width) = namespace(slab), slab.shape
    if len(sides) > 1 and max(height, width) > _ELONGATED * min(height, width):
        first, second = (raw_sums(slab, codes, origins, [side], dtype) for side in sides)
        return RawSums(first.sums, first.products | second.products)
    products: dict[str, Array] = {}
    sums: list[Array] = []
    for span, depth in _batches(slab, sides, dtype, is_exact=origins is None):
        part = slab[span, ...]
        if origins is not None and codes is not None:
            part = xp.astype(part, dtype) - take_rows(origins, codes[span])
        laid = xp.permute_dims(xp.reshape(part, (-1, depth, height, width)), (0, 2, 1, 3))
        rows = contiguous(laid, dtype)
        if origins is None:
            rows -= 128
        elif codes is None:
            rows -= origins[:, :, None, :]
            total = _sum_groups(asarray_like(slab, np.ones(depth), dtype) @ rows)
            sums = [sums[0] + total if sums else total]
        for side in sides:
            if side == "right":
                lines = xp.reshape(rows, (-1, height * depth, width))
            else:
                lines = xp.reshape(rows, (-1, height, depth * width)).mT
            products[side] = products.get(side, 0.0) + _sum_groups(lines.mT @ lines)
    if codes is not None:
        sums = _class_sums(slab, codes, origins)
    elif origins is None:
        sums = [_byte_sum(slab)]
    return RawSums(sums, products)


def _batches(
    slab: Array, sides: Sequence[str], dtype: DType, *, is_exact: bool
) -> list[tuple[slice, int]]:
    """Runs of images that stay in the cache, each with the depth of its groups."""
    n, height, width = slab.shape
    inner = [height if side == "right" else width for side in sides]
    pixel_bytes = 4 if dtype == namespace(slab).float32 else 8
    fits = max(cache_scale(slab) * CHUNK_BYTES // (pixel_bytes * height * width), 1)
    most = EXACT_TERMS // max(inner) if is_exact else n
    # A product is only efficient when its inner length is not tiny beside its result.
    terms = min(max(256, height * width // min(inner)), EXACT_TERMS)
    depth = min(max(fits, terms // min(inner)), most, n)
    whole = n - n % depth
    batches = [(span, depth) for span in spans(whole, max(fits // depth, 1) * depth)]
    if whole < n:
        batches.append((slice(whole, n), n - whole))
    return batches


def _sum_groups(groups: Array) -> Array:
    """The sum along the first axis, in float64."""
    xp = namespace(groups)
    if groups.shape[0] == 1:
        return xp.astype(groups[0, ...], xp.float64, copy=False)
    return xp.sum(groups, axis=0, dtype=xp.float64)


def _byte_sum(images: Array) -> Array:
    """The sum of 8-bit images, in runs that are short enough for 16 bits."""
    xp = namespace(images)
    sums = [xp.sum(images[run, ...], axis=0, dtype=xp.int16) for run in spans(images.shape[0], 128)]
    return sums[0] if len(sums) == 1 else xp.sum(xp.stack(sums), axis=0, dtype=xp.int64)


def _class_sums(slab: Array, codes: IntArray, origins: Array | None) -> list[Array]:
    """The sum of each class that occurs: about its origin, or for 8-bit images about zero."""
    xp, sums = namespace(slab), []
    for code in np.unique(codes).tolist():
        members = take_rows(slab, np.flatnonzero(codes == code))
        if origins is None:
            sums.append(_byte_sum(members))
        else:
            shifted = xp.astype(members, origins.dtype, copy=False) - origins[code, ...]
            sums.append(xp.sum(shifted, axis=0, dtype=xp.float64))
    return sums


def suits_kernel(images: Stack, labelled: bool, sides: Sequence[str]) -> bool:
    """Whether `compiled_raw_sums` is worth loading. Nothing but the problem decides."""
    lengths = images.shape[1:]
    return (
        namespace(images) is np
        and (images.dtype == np.float64 or (labelled and images.dtype == np.uint8))
        and math.prod(images.shape) * sum(lengths) >= _COMPILED_FROM
        and len(sides) == 2
        and 24 <= min(lengths) <= max(lengths) <= 192
    )


def compiled_raw_sums(
    slab: NDArray[np.number], codes: IntArray | None, origins: FloatArray | None
) -> RawSums:
    """As `raw_sums`, on both sides.

    BLAS would rearrange each image several times. The kernel lays a few images side by side, once
    upright and once transposed. Each scatter matrix is then the inner products of long rows.
    """
    n, height, width = slab.shape
    present, places = np.unique(np.zeros(n, int) if codes is None else codes, return_inverse=True)
    if origins is None:
        offsets, offset_of = np.full((1, height, width), 128, np.float32), np.zeros(n, int)
    else:
        offsets, offset_of = origins, present[places]
    dtype = offsets.dtype
    depth = _ROW_BYTES // (dtype.itemsize * max(height, width))
    n_rows, n_columns = padded_length(height, 4), padded_length(width, 4)
    upright = aligned_zeros((n_rows, padded_length(depth * width, 16)), dtype)
    turned = aligned_zeros((n_columns, padded_length(depth * n_rows, 16)), dtype)
    left, right = np.zeros((n_rows, n_rows)), np.zeros((n_columns, n_columns))
    sums = np.zeros((len(present), height, width), dtype)
    images = np.require(slab, requirements=["C", "A", "W"])
    offsets = np.ascontiguousarray(offsets)
    _add_products(images, offsets, offset_of, places, depth, upright, turned, sums, left, right)
    if origins is None:
        sums += 128 * np.bincount(places).astype(dtype)[:, None, None]
    return RawSums(
        list(sums),
        {"left": symmetric(left[:height, :height]), "right": symmetric(right[:width, :width])},
    )


@subroutine
def _add_inner_products(rows: FloatArray, upper: FloatArray) -> None:
    """Add those of all rows to an upper triangle, four by two, with the sums in registers."""
    zero = rows.dtype.type(0)
    for i in range(0, len(rows), 4):
        a, b, c, d = uint64(i), uint64(i + 1), uint64(i + 2), uint64(i + 3)
        for j in range(i, len(rows), 2):
            x, y = uint64(j), uint64(j + 1)
            ax = bx = cx = dx = ay = by = cy = dy = zero
            for t in range(rows.shape[1]):
                ax += rows[a, t] * rows[x, t]
                bx += rows[b, t] * rows[x, t]
                cx += rows[c, t] * rows[x, t]
                dx += rows[d, t] * rows[x, t]
                ay += rows[a, t] * rows[y, t]
                by += rows[b, t] * rows[y, t]
                cy += rows[c, t] * rows[y, t]
                dy += rows[d, t] * rows[y, t]
            for row, with_x, with_y in ((a, ax, ay), (b, bx, by), (c, cx, cy), (d, dx, dy)):
                upper[row, x] += with_x
                upper[row, y] += with_y


@compiled_sums
def _add_products(
    images: NDArray[np.number],
    offsets: FloatArray,
    offset_of: IntArray,
    places: IntArray,
    depth: int,
    upright: FloatArray,
    turned: FloatArray,
    sums: FloatArray,
    left: FloatArray,
    right: FloatArray,
) -> None:
    """Add each image less its offset to its place in the sums, and to both upper triangles."""
    n, height, width = images.shape
    for first in range(0, n, depth):
        if first + depth > n:  # The last images do not overwrite all of those before.
            upright.fill(0)
            turned.fill(0)
        for image in range(first, min(first + depth, n)):
            offset, place = offsets[offset_of[image]], places[image]
            across, down = (image - first) * width, (image - first) * len(upright)
            for row in range(height):
                for column in range(width):
                    pixel = images[image, row, column] - offset[row, column]
                    upright[row, uint64(across + column)] = pixel
                    sums[place, row, column] += pixel
            for group in range(len(upright) // 4):
                for column in range(width):
                    for step in range(4):
                        row = 4 * group + step
                        turned[column, uint64(down + row)] = upright[row, uint64(across + column)]
        _add_inner_products(upright, left)
        _add_inner_products(turned, right)
