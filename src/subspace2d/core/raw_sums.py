"""The sums and products of a slab of images, by BLAS or by a compiled kernel."""

import math
from collections.abc import Sequence

import numpy as np

from subspace2d.core.arrays import (
    Array,
    asarray_like,
    cache_scale,
    contiguous,
    flatten,
    namespace,
    spans,
    take_rows,
)
from subspace2d.core.compiled import aligned_zeros, compiled_sums
from subspace2d.core.stacks import Stack
from subspace2d.core.vectors import BYTES, ROWS, add_to, columns, load, product, store

# Pixels less 128 lie within 2^7, so 1024 products sum to at most 2^24: exact in float32.
EXACT_TERMS = 1024
CHUNK_BYTES = 400_000
_ELONGATED = 4
_COMPILED_FROM = 2e10  # Fewer products are not worth the time that loading a kernel takes.


def raw_sums(
    slab: Array, codes: np.ndarray | None, origins: Array, sides: Sequence[str], dtype: object
) -> tuple[list[Array], dict[str, Array]]:
    """Per-class sums and pooled products of the images less their origins.

    A few images at a time are laid out as (h, depth, w). Read as (h depth, w) that gives the
    right product and as (h, depth w) the left, each by one symmetric BLAS call. Small images
    go several such groups at a time. The sides of an elongated image need different depths.
    """
    xp, (n, height, width) = namespace(slab), slab.shape
    if len(sides) > 1 and max(height, width) > _ELONGATED * min(height, width):
        each = [raw_sums(slab, codes, origins, [side], dtype) for side in sides]
        return each[0][0], each[0][1] | each[1][1]
    inner = [height if side == "right" else width for side in sides]
    pixel_bytes = 4 if dtype == xp.float32 else 8
    fits = max(cache_scale(slab) * CHUNK_BYTES // (pixel_bytes * height * width), 1)
    most = EXACT_TERMS // max(inner) if origins is None else n
    # A product is only efficient when its inner length is not tiny beside its result.
    terms = min(max(256, height * width // min(inner)), EXACT_TERMS)
    depth = min(max(fits, terms // min(inner)), most, n)
    whole = n - n % depth
    products: dict[str, Array] = dict.fromkeys(sides, 0.0)
    total: Array = 0.0
    ones = asarray_like(slab, np.ones(depth), dtype)
    for span in [*spans(whole, max(fits // depth, 1) * depth), slice(whole, n)]:
        if span.start == span.stop:
            continue
        part = slab[span, ...]
        if origins is not None and codes is not None:
            part = xp.astype(part, dtype) - take_rows(origins, codes[span])
        deep = min(depth, part.shape[0])
        laid = xp.permute_dims(xp.reshape(part, (-1, deep, height, width)), (0, 2, 1, 3))
        rows = contiguous(laid, dtype)
        if origins is None:
            rows -= 128
        elif codes is None:
            rows -= origins[:, :, None, :]
            total += _sum_groups(ones[:deep] @ rows)
        if "right" in sides:
            tall = xp.reshape(rows, (-1, height * deep, width))
            products["right"] += _sum_groups(tall.mT @ tall)
        if "left" in sides:
            wide = xp.reshape(rows, (-1, height, deep * width))
            products["left"] += _sum_groups(wide @ wide.mT)
    if codes is None:
        return [_byte_sum(slab) if origins is None else total], products
    return _class_sums(slab, codes, origins), products


def _sum_groups(groups: Array) -> Array:
    xp = namespace(groups)
    if groups.shape[0] == 1:
        return xp.astype(groups[0, ...], xp.float64, copy=False)
    return xp.sum(groups, axis=0, dtype=xp.float64)


def _byte_sum(images: Array) -> Array:
    """The sum of 8-bit images, in runs that are short enough for 16 bits."""
    xp = namespace(images)
    sums = [xp.sum(images[run, ...], axis=0, dtype=xp.int16) for run in spans(images.shape[0], 128)]
    return sums[0] if len(sums) == 1 else xp.sum(xp.stack(sums), axis=0, dtype=xp.int64)


def _class_sums(slab: Array, codes: np.ndarray, origins: Array) -> list[Array]:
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
    slab: np.ndarray, codes: np.ndarray | None, origins: np.ndarray | None
) -> tuple[list[np.ndarray], dict[str, np.ndarray]]:
    """As `raw_sums`, on both sides.

    BLAS would rearrange each image several times. The kernel cuts it once into strips of rows and
    once into strips of columns, each a vector wide. The last strip overlaps the one before it.
    """
    (n, height, width), dtype = slab.shape, np.dtype(np.float32 if origins is None else float)
    present, places = np.unique(np.zeros(n, int) if codes is None else codes, return_inverse=True)
    own = np.zeros(n, int) if origins is None else present[places]
    offsets = np.full((1, height, width), 128, dtype) if origins is None else origins
    lanes = BYTES // dtype.itemsize
    most = -(-max(height, width) // lanes)
    sums = np.zeros((len(present), height * width), dtype)
    centred = np.empty((height, width), dtype)
    strips = aligned_zeros((most, most * lanes, lanes), dtype)
    blocks, products = aligned_zeros((2, *strips.shape), float), {}
    images = flatten(np.require(slab, requirements=["C", "A", "W"]))
    _add_products(images, flatten(offsets), own, places, centred, strips, sums, blocks)
    if origins is None:
        sums += 128 * np.bincount(places).astype(dtype)[:, None]
    for side, length, block in (("left", height, blocks[0]), ("right", width, blocks[1])):
        lines = np.arange(length)
        lines[length - length % lanes :] += -length % lanes
        upper = np.triu(np.hstack(block)[np.ix_(lines, lines)])
        products[side] = upper + np.triu(upper, 1).T
    return list(sums.reshape(-1, height, width)), products


@compiled_sums
def _add_products(
    images: np.ndarray,
    origins: np.ndarray,
    own: np.ndarray,
    places: np.ndarray,
    centred: np.ndarray,
    strips: np.ndarray,
    sums: np.ndarray,
    blocks: np.ndarray,
) -> None:
    """Add each image less its own origin to its place in the sums, and to both upper triangles."""
    (height, width), lanes, pixels = centred.shape, strips.shape[2], centred.reshape(-1)
    pitch = strips.shape[1] * lanes
    for image in range(len(images)):
        origin, place = own[image], places[image]
        for pixel in range(len(pixels)):
            pixels[pixel] = value = images[image, pixel] - origins[origin, pixel]
            sums[place, pixel] += value
        for side, (length, depth) in enumerate(((height, width), (width, height))):
            for strip in range(-(-length // lanes)):
                first, start = min(strip * lanes, length - lanes), strip * pitch
                if side:
                    for line in range(depth):
                        store(strips, start + line * lanes, load(pixels, line * width + first))
                else:
                    for run in range(0, depth, lanes):
                        line = min(run, depth - lanes)
                        block = columns(pixels, first * width + line, width)
                        for i in range(len(block)):
                            store(strips, start + (line + i) * lanes, block[i])
                for row in range(0, (strip + 1) * lanes, ROWS):
                    at = row // lanes * pitch + row % lanes
                    tile = product(strips, at, 1, lanes, strips, start, lanes, depth)
                    for i in range(ROWS):
                        add_to(blocks, side * strips.size + start + (row + i) * lanes, tile[i])
