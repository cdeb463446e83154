"""Project many small samples on few components, by a compiled kernel.

BLAS spends half of such a thin product on rearranging its operands. The kernel takes eight samples
at a time, one in each lane of a vector. Every line of every mode is then the same short loop, and
its results go straight to their places among the features.
"""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from subspace2d.core import memory
from subspace2d.core.arrays import Array, spans
from subspace2d.core.compiled import aligned_zeros, compiled_sums
from subspace2d.core.vectors import DOUBLES, ROWS, broadcast, columns, product, store

_FEWEST_PRODUCTS, _MOST_PIXELS, _MOST_COMPONENTS, _LONGEST = 1e7, 2**14, 32, 512
_COPIED_PIXELS = 2**19
"""A strided or read-only stack is copied for the kernel, so much at a time."""

_Blocks: TypeAlias = tuple[tuple[tuple[int, int], ...], ...]
"""For each block of features, its modes and their numbers of components."""


def is_thin(stacks: list[Array], counts: Mapping[int, int], n_features: int, n_maps: int) -> bool:
    """Whether the kernel takes these stacks of samples, and is worth loading.

    It rounds otherwise than BLAS does, so nothing but the problem may decide.
    """
    if not all(isinstance(s, np.ndarray) and s.dtype in (np.uint8, float) for s in stacks):
        return False
    shape = stacks[0].shape[1:]
    return (
        n_maps * sum(stack.size for stack in stacks) * sum(counts.values()) >= _FEWEST_PRODUCTS
        and DOUBLES <= math.prod(shape) <= _MOST_PIXELS
        and n_features >= DOUBLES
        and max(shape) <= _LONGEST
        and max(counts.values()) <= _MOST_COMPONENTS
    )


def project(
    stacks: list[np.ndarray],
    mean: np.ndarray,
    blocks: list[dict[int, np.ndarray]],
    order: np.ndarray,
) -> list[np.ndarray]:
    """The float64 features of each stack less the mean, in this order.

    Each block of features has a matrix for some modes, and is flattened first axis fastest.
    """
    counts = tuple(tuple((mode, m.shape[1]) for mode, m in block.items()) for block in blocks)
    tasks, n_slots = _tasks(mean.shape, counts, order.astype(np.intp).tobytes())
    weights = np.concatenate([_grouped(matrix) for block in blocks for matrix in block.values()])
    origin, work, results = mean.astype(float).ravel(), aligned_zeros((n_slots, DOUBLES), float), []
    for stack in stacks:
        whole = stack if len(stack) >= DOUBLES else np.resize(stack, (DOUBLES, *mean.shape))
        memory.require(8 * len(whole) * len(order), "the features", "use fewer components")
        features = np.empty((len(whole), len(order)))
        for span in spans(len(whole), _COPIED_PIXELS // mean.size):
            run = slice(min(span.start, span.stop - DOUBLES), span.stop)
            rows = np.require(whole[run], requirements=["C", "A", "W"]).reshape(-1, mean.size)
            _project(rows, origin, weights, tasks, work, features[run])
        results.append(features[: len(stack)])
    return results


def _grouped(matrix: np.ndarray) -> np.ndarray:
    """The entries in the order that the kernel reads them, with zeros to fill the last group."""
    padded = np.zeros((len(matrix), -(-matrix.shape[1] // ROWS), ROWS))
    padded.reshape(len(matrix), -1)[:, : matrix.shape[1]] = matrix
    return padded.swapaxes(0, 1).ravel()


@lru_cache(32)
def _tasks(shape: tuple[int, ...], blocks: _Blocks, order: bytes) -> tuple[np.ndarray, int]:
    """The kernel's tasks, and how many vectors it works in: pixels, features, then the rest.

    A task is one line and four components: where the line begins, its step and its length, where
    the components' weights begin, and the places of the four results.
    """
    size, places = math.prod(shape), np.argsort(np.frombuffer(order, np.intp))
    unused = size + len(places)
    tasks, n_slots, n_weights, n_features = [], unused + 1, 0, 0
    for block in blocks:
        slots = np.arange(size).reshape(shape)
        for mode, count in block:
            sources, length = np.moveaxis(slots, mode, -1), slots.shape[mode]
            step = math.prod(slots.shape[mode + 1 :])
            reduced = (*slots.shape[:mode], count, *slots.shape[mode + 1 :])
            if mode == block[-1][0]:
                own = places[n_features : (n_features := n_features + math.prod(reduced))]
                slots = size + own.reshape(reduced, order="F")
            else:
                slots = np.arange(n_slots, n_slots := n_slots + math.prod(reduced)).reshape(reduced)
            groups = -(-count // ROWS)
            targets = np.full((sources.size // length, groups * ROWS), unused)
            targets[:, :count] = np.moveaxis(slots, mode, -1).reshape(-1, count)
            starts = np.repeat(sources[..., 0], groups)
            firsts = np.resize(n_weights + ROWS * length * np.arange(groups), len(starts))
            fields = np.broadcast_arrays(DOUBLES * starts, DOUBLES * step, length, firsts)
            tasks.append(np.column_stack([*fields, DOUBLES * targets.reshape(-1, ROWS)]))
            n_weights += ROWS * length * groups
    return np.concatenate(tasks).astype(np.int32), n_slots


@compiled_sums
def _project(
    rows: np.ndarray,
    mean: np.ndarray,
    weights: np.ndarray,
    tasks: np.ndarray,
    work: np.ndarray,
    features: np.ndarray,
) -> None:
    """Fill ``features``. A last run of fewer than eight steps back, and does some again."""
    (n, size), width = rows.shape, features.shape[1]
    for run in range(0, n, DOUBLES):
        first = run if run < n - DOUBLES else n - DOUBLES
        for start in range(0, size, DOUBLES):
            pixel = start if start < size - DOUBLES else size - DOUBLES
            block = columns(rows, first * size + pixel, size)
            for i in range(DOUBLES):
                store(work, (pixel + i) * DOUBLES, block[i] - broadcast(mean, pixel + i))
        for task in range(len(tasks)):
            at, step, length = tasks[task, 0], tasks[task, 1], tasks[task, 2]
            tile = product(weights, tasks[task, 3], 1, ROWS, work, at, step, length)
            for i in range(ROWS):
                store(work, tasks[task, 4 + i], tile[i])
        for start in range(0, width, DOUBLES):
            feature = start if start < width - DOUBLES else width - DOUBLES
            block = columns(work, (size + feature) * DOUBLES, DOUBLES)
            for i in range(DOUBLES):
                store(features, (first + i) * width + feature, block[i])
