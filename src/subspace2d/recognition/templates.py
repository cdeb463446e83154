"""A gallery's templates, in blocks that an edit shares with the gallery before it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np
from numpy.typing import NDArray

from subspace2d.core.arrays import spans
from subspace2d.core.compiled import compiled

Block = NDArray[np.number]

_BLOCK_BYTES = 2**23
_WORTH_COMPILING = 2**22  # Bytes.
_CACHED_VALUES, _PRODUCT_VALUES = 2**16, 2**22

_scans = count()


@compiled
def _byte_products(block: Block, query: NDArray[np.int16], out: NDArray[np.int32]) -> None:
    for row in range(len(block)):
        total, template = np.int32(0), block[row]
        for place in range(len(query)):
            total = np.int32(total + np.int32(template[place]) * np.int32(query[place]))
        out[row] = total


@dataclass(frozen=True, eq=False)
class Templates:
    """Rows in order. There is always a block, if only an empty one, to give their shape."""

    blocks: list[Block]

    def __len__(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def _starts(self) -> NDArray[np.intp]:
        return np.cumsum([0, *map(len, self.blocks)])

    def _spanned(self) -> Iterator[tuple[slice, Block]]:
        for start, block in zip(self._starts, self.blocks, strict=False):
            yield slice(start, start + len(block)), block

    def extended(self, added: Block) -> Self:
        """Return these templates and then those. Only the last block is copied."""
        blocks = list(self.blocks)
        if blocks and blocks[-1].nbytes < _BLOCK_BYTES:
            added = np.concatenate([blocks.pop(), added])
        return type(self)([*blocks, added])

    def keeping(self, kept: NDArray[np.bool_]) -> Self:
        """Return the marked templates. Only blocks that lose one are copied."""
        blocks = [
            block if kept[span].all() else block[kept[span]] for span, block in self._spanned()
        ]
        return type(self)([block for block in blocks if len(block)] or blocks[:1])

    def __getitem__(self, rows: NDArray[np.integer]) -> Block:
        result = np.empty((len(rows), *self.blocks[0].shape[1:]), self.blocks[0].dtype)
        homes = np.searchsorted(self._starts, rows, side="right") - 1
        for home in set(homes.tolist()):
            result[homes == home] = self.blocks[home][rows[homes == home] - self._starts[home]]
        return result

    def pieces(self, values: int = _PRODUCT_VALUES) -> Iterator[tuple[slice, Block]]:
        """Yield runs of templates that have about so many values in all, each with its place."""
        for span, block in self._spanned():
            for part in spans(len(block), values // max(block[:1].size, 1)):
                yield slice(span.start + part.start, span.start + part.stop), block[part]

    def products(self, queries: NDArray[np.floating]) -> NDArray[np.float32]:
        """Return each query's inner product with each template, without a copy of them all."""
        if len(queries) in (1, 2) and self._is_large():
            return np.stack([self._scan(query) for query in queries])
        result = np.empty((len(queries), len(self)), np.float32)
        for span, piece in self.pieces(_CACHED_VALUES if len(queries) < 8 else _PRODUCT_VALUES):
            result[:, span] = queries @ piece.astype(np.float32, copy=False).T
        return result

    def _is_large(self) -> bool:
        first = self.blocks[0]
        return first.dtype == np.int8 and len(self) * first.shape[1] > _WORTH_COMPILING

    def _scan(self, query: NDArray[np.floating]) -> NDArray[np.float32]:
        """Use integers, at the speed of memory. The query has 16 bits, and no sum can overflow.

        A process's first search may be its only one, so it is left to NumPy. Both are exact.
        """
        sizes = np.abs(query, dtype=float)
        step = max(sizes.max() / 32_000, sizes.sum() / 16_000_000) or 1.0
        rounded, sums = (query / step).round().astype(np.int16), np.empty(len(self), np.int32)
        if next(_scans) == 0:
            wide = rounded.astype(float)
            for span, piece in self.pieces(_CACHED_VALUES):
                sums[span] = piece.astype(float) @ wide
        else:
            for span, block in self._spanned():
                _byte_products(block, rounded, sums[span])
        return np.multiply(sums, step, dtype=np.float32, casting="unsafe")
