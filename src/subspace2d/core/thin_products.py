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
from subspace2d.core.compiled import aligned_zeros, compiled_sums, padded_length
from subspace2d.core.row_combinations import GROUP, LANES, LINE, WIDEST, combine_rows, padded_basis

_COMPILED_FROM = 2e6  # Fewer products are not worth the time that loading a kernel takes.
_MOST_PIXELS = 2**14
_MOST_COMPONENTS = 32
_SHORTEST = 8
_COPIED_PIXELS = 2**19
"""A strided or read-only stack is copied for the kernel, so much at a time."""


def is_thin(stacks: Sequence[object], dimensions: Mapping[int, int], n_maps: int) -> bool:
    """Whether the kernel takes these stacks of samples, and is worth loading for so many maps.

    It rounds otherwise than BLAS does, so nothing but the problem may decide.
    """
    arrays = [s for s in stacks if isinstance(s, np.ndarray) and s.dtype in (np.uint8, float)]
    if len(arrays) < len(stacks):
        return False
    shape = arrays[0].shape[1:]
    return (
        n_maps * sum(array.size for array in arrays) * sum(dimensions.values()) >= _COMPILED_FROM
        and len(shape) == 2
        and _SHORTEST <= min(shape) <= max(shape) <= WIDEST
        and math.prod(shape) <= _MOST_PIXELS
        and max(dimensions.values()) <= _MOST_COMPONENTS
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
        # The kernel gives V'X, which needs no transpose. The rest is too little work for it.
        by_rows = np.arange(width * left.shape[1]).reshape(width, -1).T.ravel()
        halves = project(stacks, mean, [{0: left}], by_rows)
        wholes = [(half.reshape(-1, width) @ right).reshape(len(half), -1) for half in halves]
        by_columns = np.arange(len(order)).reshape(left.shape[1], -1).T.ravel()
        return [whole.take(by_columns[order], axis=1) for whole in wholes]

    right_weights, left_weights = padded_basis(right), padded_basis(left)
    n_right_lines = right_weights.shape[1]
    sums = aligned_zeros((n_right_lines + left_weights.shape[1]) * LINE, float)
    places = np.arange(len(sums), dtype=np.uint32).reshape(-1, LINE)
    right_places = places[: right.shape[1], :height]
    left_places = places[n_right_lines : n_right_lines + left.shape[1], :width]
    sources = np.concatenate([right_places, left_places.T], axis=None)[order]
    origin = mean.astype(float).ravel()
    room = padded_length(height, LANES) * padded_length(width, GROUP) + LANES
    work = aligned_zeros((2, room), float)
    buffers = (work[0], work[1], sums, sums[n_right_lines * LINE :])

    results: list[FloatArray] = []
    for stack in stacks:
        memory.require(8 * len(stack) * len(order), "the features", "use fewer components")
        features = np.empty((len(stack), len(order)))
        for span in spans(len(stack), _COPIED_PIXELS // mean.size):
            images = np.require(stack[span], requirements=["C", "A", "W"]).reshape(-1, mean.size)
            _project(
                images,
                origin,
                width,
                right_weights,
                left_weights,
                *buffers,
                sources,
                features[span],
            )
        results.append(features)
    return results


@compiled_sums
def _project(
    images: NDArray[np.number],
    origin: FloatArray,
    width: int,
    right: FloatArray,
    left: FloatArray,
    centred: FloatArray,
    turned: FloatArray,
    sums: FloatArray,
    left_sums: FloatArray,
    sources: IntArray,
    features: FloatArray,
) -> None:
    """Fill ``features`` from flat images. ``sources`` has the place of each among the sums.

    ``centred`` and ``turned`` hold an image and its transpose, with room to read past their ends.
    """
    padded = padded_length(len(origin) // width, LANES)  # The height, in whole vectors.
    for image in range(len(images)):
        for pixel in range(len(origin)):
            centred[pixel] = images[image, pixel] - origin[pixel]
        combine_rows(centred, width, left, left_sums)
        if right.shape[1]:
            for column in range(width):
                for row in range(padded):
                    turned[uint64(column * padded + row)] = centred[uint64(row * width + column)]
            combine_rows(turned, padded, right, sums)
        for feature in range(len(sources)):
            features[image, feature] = sums[sources[feature]]
