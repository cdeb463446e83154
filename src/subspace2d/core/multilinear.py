"""The multilinear map: from samples of any order to flat features and back.

A sample's modes are numbered from 0. For an image, mode 0 is the left side and mode 1 the right.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from subspace2d.core import thin_products
from subspace2d.core.arrays import (
    Array,
    FloatArray,
    SameArray,
    Stack,
    asarray_like,
    flatten,
    namespace,
    side_by_side,
    to_numpy,
)
from subspace2d.core.basis import Basis, mean_of


def mode_product(samples: SameArray, matrix: Array, mode: int) -> SameArray:
    """Multiply one mode of a stack (n, d0, d1, ...) by a matrix (d_mode, k)."""
    xp, shape = namespace(samples), samples.shape
    before, length, after = shape[: mode + 1], shape[mode + 1], shape[mode + 2 :]
    if after:
        product = matrix.mT @ xp.reshape(samples, (math.prod(before), length, math.prod(after)))
    else:  # One tall product is faster than many small ones.
        product = xp.reshape(samples, (math.prod(before), length)) @ matrix
    return xp.reshape(product, (*before, matrix.shape[1], *after))


def multiply(samples: Array, matrices: Mapping[int, Array]) -> Array:
    """Multiply each of several modes by its matrix."""
    for mode in sorted(matrices, reverse=True):
        samples = mode_product(samples, matrices[mode], mode)
    return samples


def unfold(samples: SameArray, mode: int) -> SameArray:
    """The stack of matrices (n, all other modes, d_mode), whose right side is this mode."""
    xp = namespace(samples)
    moved = xp.moveaxis(samples, mode + 1, -1)
    return xp.reshape(moved, (moved.shape[0], math.prod(moved.shape[1:-1]), moved.shape[-1]))


def fold(matrix: Array, mode: int, shape: tuple[int, ...]) -> Array:
    """Undo `unfold` for one sample of this shape."""
    xp = namespace(matrix)
    return xp.moveaxis(xp.reshape(matrix, (*shape[:mode], *shape[mode + 1 :], -1)), -1, mode)


def common_mean(bases: Mapping[int, Basis], shape: tuple[int, ...]) -> Array:
    """The average of the bases' means, as a sample of this shape."""
    means = [fold(mean_of(bases[mode]), mode, shape) for mode in sorted(bases, reverse=True)]
    return means[0] if len(means) == 1 else sum(means[1:], means[0]) / len(means)


def _reversed(stack: Array) -> Array:
    return namespace(stack).permute_dims(stack, (0, *range(stack.ndim - 1, 0, -1)))


def _flat_product(samples: Array, matrices: Mapping[int, Array]) -> Array:
    """The product's entries, with the first axis of a sample fastest."""
    if samples.ndim == 3 and samples.shape[1] >= 8 and set(matrices) == {1}:
        return flatten(matrices[1].mT @ samples.mT)  # Saves turning the product over.
    return flatten(_reversed(multiply(samples, matrices)))


def _cast(array: Array, dtype: object) -> Array:
    """A contiguous copy, ready for many products."""
    xp = namespace(array)
    return xp.reshape(xp.astype(xp.reshape(array, (-1,)), dtype), array.shape)


@dataclass(frozen=True, eq=False)
class MultilinearMap:
    """A basis for some modes of a sample, and the mean that is subtracted first.

    The features come in blocks. Ordinarily there is one, with all those modes reduced: ``X U``,
    ``V'X`` or ``V'X U``. A ``direct`` map has a block for each mode, the last mode first: ``X U``
    and ``V'X``. Each block has its own mean, and is flattened column by column, which is to say
    with its first axis fastest (Wang et al. 2022, Eq. 16).
    """

    bases: Mapping[int, Basis]
    means: tuple[Array, ...]
    direct: bool = False

    @classmethod
    def from_bases(cls, bases: Mapping[int, Basis], shape: tuple[int, ...], direct: bool) -> Self:
        """The map of solved modes. Unless it is direct, they share the average of their means."""
        if direct:
            means = [
                fold(mean_of(bases[mode]), mode, shape) for mode in sorted(bases, reverse=True)
            ]
        else:
            means = [common_mean(bases, shape)]
        without_means = {mode: replace(bases[mode], mean=None) for mode in sorted(bases)}
        return cls(without_means, tuple(means), direct)

    @property
    def mean(self) -> Array:
        """The mean of the first block, which has the shape of a sample."""
        return self.means[0]

    @property
    def dimensions(self) -> dict[int, int]:
        """The number of components of each reduced mode, in the order of the modes."""
        return {mode: int(self.bases[mode].vectors.shape[1]) for mode in sorted(self.bases)}

    @property
    def blocks(self) -> list[tuple[int, ...]]:
        """The modes that each block reduces."""
        modes = sorted(self.bases)
        return [(mode,) for mode in reversed(modes)] if self.direct else [tuple(modes)]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """The shape of each block of one sample."""
        dimensions, lengths = self.dimensions, list(enumerate(self.mean.shape))
        return [
            tuple(dimensions[m] if m in modes else n for m, n in lengths) for modes in self.blocks
        ]

    @property
    def n_features(self) -> int:
        """The number of features of one sample."""
        return sum(map(math.prod, self.shapes))

    def truncate(self, dimensions: Mapping[int, int]) -> Self:
        """The map with so many leading components of each mode."""
        return replace(
            self, bases={m: basis.truncate(dimensions[m]) for m, basis in self.bases.items()}
        )

    @cached_property
    def components(self) -> dict[int, np.ndarray]:
        """For each mode, the component that each feature uses; -1 where its block has none."""
        parts: dict[int, list[np.ndarray]] = {mode: [] for mode in self.bases}
        for modes, shape in zip(self.blocks, self.shapes, strict=True):
            indices = np.indices(shape[::-1]).reshape(len(shape), -1)[::-1]
            for mode, found in parts.items():
                index = indices[mode - self.mean.ndim]
                found.append(index if mode in modes else np.full_like(index, -1))
        return {mode: np.concatenate(found) for mode, found in parts.items()}

    @cached_property
    def columns(self) -> np.ndarray:
        """For each feature, the number of its column of ``X U`` or ``V'X U``, or row of ``V'X``."""
        numbers, first = np.empty(self.n_features, np.intp), 0
        for modes in self.blocks:
            component = self.components[modes[-1]]
            numbers[component >= 0] = first + component[component >= 0]
            first += self.dimensions[modes[-1]]
        return numbers

    def nesting(self, rising: list[dict[int, int]]) -> tuple[np.ndarray, list[int]]:
        """Order the features so that those of each of these truncations come first.

        Returns the order, and how many features each truncation has.
        """
        entries = [
            np.searchsorted([dimensions[mode] for dimensions in rising], component, side="right")
            for mode, component in self.components.items()
        ]
        entry, level = np.max(entries, axis=0), np.max(list(self.components.values()), axis=0)
        widths = np.cumsum(np.bincount(entry, minlength=len(rising)))[: len(rising)]
        return np.lexsort((self.columns, level, entry)), widths.tolist()

    def project_all(
        self, stacks: list[Stack], order: np.ndarray, n_maps: int = 1
    ) -> list[FloatArray] | None:
        """The float64 features of finite stacks, in this order, if a kernel is the quicker way.

        ``n_maps`` says how many such maps will project them.
        """
        if not thin_products.is_thin(stacks, self.dimensions, n_maps):
            return None
        mean = to_numpy(self.mean)
        if not all(np.array_equal(to_numpy(other), mean) for other in self.means[1:]):
            return None
        blocks = [{m: to_numpy(self.bases[m].vectors) for m in modes} for modes in self.blocks]
        return thin_products.project([to_numpy(stack) for stack in stacks], mean, blocks, order)

    def projector(self, dtype: object, order: np.ndarray | None = None) -> Callable[[Array], Array]:
        """A function from samples to flat features of ``dtype``, in the given ``order`` if any."""
        xp = namespace(self.mean)
        matrices = [
            {m: _cast(self.bases[m].vectors, dtype) for m in modes} for modes in self.blocks
        ]
        origin = _cast(self.mean, dtype)
        means = [_cast(mean, dtype)[None, ...] for mean in self.means]
        reduce = self._reducer(matrices, order)
        gaps = reduce([mean - origin for mean in means]) if self.direct else None
        offsets = reduce(means)

        def project(samples: Array) -> Array:
            # 8-bit pixels lose no digits to an offset, so the mean comes off the few features.
            rest: Array | None
            if samples.dtype == xp.uint8 and dtype == xp.float64:
                shifted, rest = xp.astype(samples, dtype), offsets
            else:
                shifted, rest = xp.astype(samples, dtype, copy=False) - origin, gaps
            features = reduce([shifted] * len(means))
            if rest is not None:
                features -= rest
            return features

        return project

    def _reducer(
        self, matrices: list[dict[int, Array]], order: np.ndarray | None
    ) -> Callable[[list[Array]], Array]:
        """A function from a stack for each block to the flat products."""
        xp = namespace(self.mean)
        if order is not None and self._is_interleaved(order):
            u, v = matrices[0][1].mT, matrices[1][0].mT
            return lambda stacks: flatten(side_by_side(u, stacks[0].mT, v, stacks[1]))
        places = None
        if order is not None and not np.array_equal(order, np.arange(self.n_features)):
            places = asarray_like(self.mean, order)

        def reduce(stacks: list[Array]) -> Array:
            parts = list(map(_flat_product, stacks, matrices))
            flat = xp.concat(parts, axis=1) if len(parts) > 1 else parts[0]
            return flat if places is None else xp.take(flat, places, axis=1)

        return reduce

    def _is_interleaved(self, order: np.ndarray) -> bool:
        """Whether the order is a column of ``X U``, a row of ``V'X``, the next column and so on."""
        if not (
            self.direct and self.mean.ndim == 2 and self.dimensions.get(0) == self.dimensions.get(1)
        ):
            return False
        (height, width), dimension = self.mean.shape, self.dimensions[0]
        columns = np.arange(height * dimension).reshape(dimension, height)
        rows = columns.size + np.arange(width * dimension).reshape(width, dimension).T
        return np.array_equal(order, np.hstack([columns, rows]).ravel())

    def unflatten(self, flat: Array) -> list[Array]:
        """Flat features as a stack for each block."""
        xp, stacks, start = namespace(flat), [], 0
        for shape in self.shapes:
            part = flat[:, start : start + math.prod(shape)]
            start += math.prod(shape)
            stacks.append(_reversed(xp.reshape(part, (flat.shape[0], *shape[::-1]))))
        return stacks

    def rebuilder(self, dtype: object, fusion: str | float) -> Callable[[Array], Array]:
        """A function from flat features to samples. ``fusion`` joins the blocks of a direct map."""
        means = [_cast(mean, dtype) for mean in self.means]
        there = [{m: _cast(self.bases[m].vectors, dtype) for m in ms} for ms in self.blocks]
        back = [{m: _cast(self.bases[m].synthesis, dtype) for m in ms} for ms in self.blocks]

        def rebuild(flat: Array) -> Array:
            blocks = self.unflatten(namespace(flat).astype(flat, dtype, copy=False))
            if fusion != "least-squares":
                versions = [
                    multiply(block, matrices) + mean
                    for block, matrices, mean in zip(blocks, back, means, strict=True)
                ]
                return generalised_mean(versions, 1.0 if fusion == "average" else float(fusion))
            samples = multiply(blocks[0], back[0]) + means[0]
            for i in range(1, len(blocks)):  # Add what each block says beyond those before it.
                unexplained = blocks[i] - multiply(samples - means[i], there[i])
                samples = samples + multiply(unexplained, back[i])
            return samples

        return rebuild

    def to_state(self) -> dict[str, object]:
        """The map as plain data."""
        bases = [
            {"mode": mode, **{key: getattr(basis, key) for key in _STORED}}
            for mode, basis in self.bases.items()
        ]
        return {"bases": bases, "means": list(self.means), "direct": self.direct}

    @classmethod
    def from_state(cls, bases: list[dict[str, Any]], means: list[Array], direct: bool) -> Self:
        """Undo `to_state`."""
        by_mode = {b["mode"]: Basis(**{key: b[key] for key in _STORED}) for b in bases}
        return cls(by_mode, tuple(means), direct)


_STORED = ("vectors", "values", "inverse", "history", "converged")


def generalised_mean(arrays: list[Array], power: float) -> Array:
    """``(mean of a^r)^(1/r)`` (Wang et al., Eq. 18). Unless r is 1, negative pixels count as 0."""
    if len(arrays) == 1:
        return arrays[0]
    if power == 1:
        return sum(arrays[1:], arrays[0]) / len(arrays)
    xp = namespace(arrays[0])
    stack = xp.clip(xp.stack(arrays), min=0.0)
    if power == 0:
        return xp.prod(stack ** (1 / len(arrays)), axis=0)
    # Powers of a ratio within [0, 1] can neither overflow nor divide by zero.
    pivot = (xp.max if power > 0 else xp.min)(stack, axis=0)
    low, high = xp.minimum(stack, pivot), xp.maximum(stack, pivot)
    ratios = xp.where(high > 0, low, 1.0) / xp.where(high > 0, high, 1.0)
    return pivot * xp.mean(ratios ** abs(power), axis=0) ** (1 / power)
