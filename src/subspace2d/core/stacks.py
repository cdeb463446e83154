"""Read and transform a `Stack` of images a few at a time, as it need not be in memory."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from array_api_compat import is_dask_array

from subspace2d.core import memory
from subspace2d.core.arrays import (
    Array,
    Stack,
    cache_scale,
    device,
    is_foreign,
    namespace,
    spans,
    to_numpy,
)
from subspace2d.core.threads import ordered_map

if TYPE_CHECKING:
    import dask.array

_SLAB_PIXELS = 2**22
_CHUNK_PIXELS = 2**17


def slabs(stack: Stack, result_size: int = 0) -> list[slice]:
    """Runs of images large enough to read from disk, or give to a thread, at once."""
    size = max(math.prod(stack.shape[1:]), result_size)
    return spans(stack.shape[0], cache_scale(stack) * _SLAB_PIXELS // size)


def read(stack: Stack, span: slice) -> Array:
    """Some images of a stack, in memory."""
    return stack[span, ...] if is_foreign(stack) else np.asarray(stack[span])


def is_finite(array: Array) -> bool:
    """Whether no entry is NaN or infinite."""
    xp = namespace(array)
    return not xp.isdtype(array.dtype, "real floating") or bool(xp.all(xp.isfinite(array)))


def require_finite(images: Stack, first: int = 0) -> None:
    """Raise an error that names the first image with a NaN or infinite pixel."""
    for span in slabs(images):
        if not is_finite(images[span, ...]):
            index = next(i for i in range(span.start, span.stop) if not is_finite(images[i, ...]))
            raise ValueError(f"Image {first + index} (counting from 0) contains NaN or infinity.")


def materialise(stack: Stack, purpose: str, copies: float = 1) -> Array:
    """The whole stack as a finite float64 array, if ``copies`` of that would fit in memory."""
    if not is_foreign(stack):
        needed = 8 * copies * math.prod(stack.shape)
        memory.require(needed, purpose, f"{memory.SHRINK}, or use fewer")
    xp = namespace(stack)
    images = xp.astype(read(stack, slice(0, stack.shape[0])), xp.float64, copy=False)
    require_finite(images)
    return images


class _Mapped:
    """A stack whose images go through a function as they are read."""

    def __init__(self, stack: Stack, function: Callable[[Array], Array], sample: Array) -> None:
        self._stack, self._function = stack, function
        self.shape, self.dtype = (stack.shape[0], *sample.shape[1:]), sample.dtype

    def __getitem__(self, span: slice) -> Array:
        return self._function(read(self._stack, span))


def _map_blocks(stack: "dask.array.Array", function: Callable[[Array], Array]) -> Array:
    """The Dask array of ``function(images)``, in blocks of whole images."""
    sample = function(np.zeros((1, *stack.shape[1:]), stack.dtype))
    whole = stack.rechunk(dict.fromkeys(range(1, stack.ndim), -1))
    return whole.map_blocks(
        function,
        drop_axis=range(1, stack.ndim),
        new_axis=range(1, sample.ndim),
        chunks=(whole.chunks[0], *sample.shape[1:]),
        meta=sample[:0],
    )


def view(stack: Stack, function: Callable[[Array], Array]) -> Stack:
    """The stack of ``function(images)``, computed as it is read where the stack is large."""
    if is_dask_array(stack):
        return _map_blocks(stack, function)
    if is_foreign(stack) or len(slabs(stack)) == 1:
        return function(read(stack, slice(0, stack.shape[0])))
    return _Mapped(stack, function, function(read(stack, slice(0, 1))))


def apply(
    stack: Stack, function: Callable[[Array], Array], n_jobs: int | None = None, *, least: int = 1
) -> Array:
    """``function`` of every image, a cache-sized chunk (``least`` images or more) at a time.

    A Dask array stays lazy.
    """
    if is_dask_array(stack):
        return _map_blocks(stack, lambda block: apply(block, function, least=least))
    xp = namespace(stack)
    sample = function(xp.zeros((1, *stack.shape[1:]), dtype=stack.dtype, device=device(stack)))
    shape = (stack.shape[0], *sample.shape[1:])
    if xp is np:
        remedy = "work through the images in batches, as `subspace2d transform` does"
        memory.require(to_numpy(sample).nbytes * shape[0], "the result", remedy)
    result = xp.empty(shape, dtype=sample.dtype, device=device(stack))
    size = max(math.prod(stack.shape[1:]), math.prod(shape[1:]))
    step = max(cache_scale(stack) * _CHUNK_PIXELS // size, least)

    def fill(slab: slice) -> None:
        images = read(stack, slab)
        for chunk in spans(images.shape[0], step):
            part, first = images[chunk, ...], slab.start + chunk.start
            require_finite(part, first)
            result[first : slab.start + chunk.stop, ...] = function(part)

    for _ in ordered_map(fill, slabs(stack), n_jobs):
        pass
    return result
