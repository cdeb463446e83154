"""Project many small images on few components, by a compiled kernel.

BLAS spends half of such a thin product on rearranging its operands. The kernel centres one image,
and adds up its rows with each component's weights, which gives ``V'X``. The same on the transpose
gives ``X U``. The features then go straight to their places in the result.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from subspace2d.core import memory
from subspace2d.core.arrays import FloatArray, IntArray, spans
from subspace2d.core.compiled import aligned_zeros, compiled_sums, padded_length, subroutine

_FEWEST_PRODUCTS = 1e7  # Fewer are not worth the time that loading a kernel takes.
_MOST_PIXELS = 2**14
_MOST_COMPONENTS = 32
_SHORTEST, _LONGEST = 8, 256
_LINE = _LONGEST + 8
"""The room for one component's sums. Lines a power of two apart would share places in the cache."""
_COPIED_PIXELS = 2**19
"""A strided or read-only stack is copied for the kernel, so much at a time."""
_GROUP = 4
"""The rows that one pass adds up, and the float64 numbers in a vector of AVX2."""


def is_thin(stacks: Sequence[object], counts: Mapping[int, int], n_maps: int) -> bool:
    """Whether the kernel takes these stacks of samples, and is worth loading for so many maps.

    It rounds otherwise than BLAS does, so nothing but the problem may decide.
    """
    arrays = [s for s in stacks if isinstance(s, np.ndarray) and s.dtype in (np.uint8, float)]
    if len(arrays) < len(stacks):
        return False
    shape = arrays[0].shape[1:]
    return (
        n_maps * sum(array.size for array in arrays) * sum(counts.values()) >= _FEWEST_PRODUCTS
        and len(shape) == 2
        and _SHORTEST <= min(shape) <= max(shape) <= _LONGEST
        and math.prod(shape) <= _MOST_PIXELS
        and max(counts.values()) <= _MOST_COMPONENTS
    )


def project(
    stacks: Sequence[NDArray[np.number]],
    mean: FloatArray,
    blocks: list[dict[int, FloatArray]],
    order: IntArray,
) -> list[FloatArray]:
    """The float64 features of each stack less the mean, in this order.

    Each block of features has a basis for one mode or both, and is flattened column by column.
    """
    height, width = mean.shape
    bases = {mode: basis for block in blocks for mode, basis in block.items()}
    left, right = bases.get(0, np.empty((height, 0))), bases.get(1, np.empty((width, 0)))
    if len(blocks[0]) == 2:
        # What is left of V'X U is too little work for the kernel.
        halves = project(stacks, mean, [{1: right}], np.arange(height * right.shape[1]))
        wholes = [(half.reshape(-1, height) @ left).reshape(len(half), -1) for half in halves]
        return [whole.take(order, axis=1) for whole in wholes]

    right_weights, left_weights = _grouped(right), _grouped(left)
    n_right_lines = 2 * len(right_weights)
    sums = aligned_zeros((n_right_lines + 2 * len(left_weights)) * _LINE, float)
    places = np.arange(len(sums), dtype=np.uint32).reshape(-1, _LINE)
    right_places = places[: right.shape[1], :height]
    left_places = places[n_right_lines : n_right_lines + left.shape[1], :width]
    sources = np.concatenate([right_places, left_places.T], axis=None)[order]
    origin = mean.astype(float, order="C")
    work = aligned_zeros((2, math.prod(padded_length(n + 1, _GROUP) for n in mean.shape)), float)

    results = []
    for stack in stacks:
        memory.require(8 * len(stack) * len(order), "the features", "use fewer components")
        features = np.empty((len(stack), len(order)))
        for span in spans(len(stack), _COPIED_PIXELS // mean.size):
            images = np.require(stack[span], requirements=["C", "A", "W"]).reshape(-1, mean.size)
            _project(
                images, origin, right_weights, left_weights, sources, work, sums, features[span]
            )
        results.append(features)
    return results


def _grouped(basis: FloatArray) -> FloatArray:
    """The basis as (pairs of components, groups of rows, rows of a group, 2), padded with zeros."""
    length, n_components = basis.shape
    n_groups, n_pairs = math.ceil(length / _GROUP), math.ceil(n_components / 2)
    padded = np.zeros((n_groups * _GROUP, n_pairs * 2))
    padded[:length, :n_components] = basis
    return padded.reshape(n_groups, _GROUP, n_pairs, 2).transpose(2, 0, 1, 3).copy()


@subroutine
def _add_up_rows(matrix: FloatArray, width: int, weights: FloatArray, sums: FloatArray) -> None:
    """Write each component's weighted sum of the rows of a flat matrix to a line of ``sums``.

    Two components share each pass, so that a row is read once for both.
    """
    padded = (width + _GROUP - 1) & -_GROUP
    for pair in range(len(weights)):
        line = 2 * pair * _LINE
        for column in range(padded):
            sums[line + column] = sums[line + _LINE + column] = 0
        for group in range(weights.shape[1]):
            for column in range(padded):
                first, second = sums[line + column], sums[line + _LINE + column]
                for row in range(_GROUP):
                    pixel = matrix[uint64((group * _GROUP + row) * width + column)]
                    first += weights[pair, group, row, 0] * pixel
                    second += weights[pair, group, row, 1] * pixel
                sums[line + column], sums[line + _LINE + column] = first, second


@compiled_sums
def _project(
    images: NDArray[np.number],
    mean: FloatArray,
    right: FloatArray,
    left: FloatArray,
    sources: IntArray,
    work: FloatArray,
    sums: FloatArray,
    features: FloatArray,
) -> None:
    """Fill ``features`` from flat images. ``sources`` has the place of each among the sums.

    The two rows of ``work`` hold an image and its transpose, with room to read past their ends.
    """
    height, width = mean.shape
    origin, centred, turned = mean.ravel(), work[0], work[1]
    padded = (height + _GROUP - 1) & -_GROUP
    for image in range(len(images)):
        for pixel in range(len(origin)):
            centred[pixel] = images[image, pixel] - origin[pixel]
        _add_up_rows(centred, width, left, sums[2 * len(right) * _LINE :])
        for group in range(padded // _GROUP if len(right) else 0):
            for column in range(width):
                for step in range(_GROUP):
                    row = group * _GROUP + step
                    turned[uint64(column * padded + row)] = centred[uint64(row * width + column)]
        _add_up_rows(turned, padded, right, sums)
        for feature in range(len(sources)):
            features[image, feature] = sums[sources[feature]]
