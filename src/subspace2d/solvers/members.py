"""The nearest neighbours of every member of a random-subspace ensemble at once.

A member's feature is a few *parts*: for a one-sided scheme, the projections on its eigenvectors.
Inner products and per-column distances are sums over parts, so each part is compared once, and
one product with the 0/1 selection matrix gives all members.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from subspace2d.core.arrays import FloatArray, IntArray, flatten, spans
from subspace2d.core.threads import ordered_map
from subspace2d.solvers.member_search import MemberSearch
from subspace2d.solvers.neighbors import distances, highest, inverse_lengths, typical_row

Draws: TypeAlias = dict[str, IntArray]
"""For "left" and/or "right", the eigenvectors of each member: (members, d) positions."""

_TILE = 512
_BLOCK_SCORES = 2**17
_SINGLE_FROM = 2**17  # The gallery's entries from which float32 is used.
_FAR = 10  # Times the spread. Inner products then lose two digits.
_COMPILED_FROM = 5e7  # Fewer products are not worth the time that loading a kernel takes.


class Parts(NamedTuple):
    """Stacks (parts, images, length), and which parts each member adds up.

    Without a ``selection``, the parts of one member follow those of the one before.
    """

    stacks: list[FloatArray]
    selection: FloatArray | None
    n_members: int

    @property
    def drawn(self) -> IntArray:
        """The parts of each member, (members, its parts)."""
        if self.selection is None:
            return np.arange(len(self.stacks[0])).reshape(self.n_members, -1)
        return np.nonzero(self.selection)[1].reshape(self.n_members, -1)

    def combine(self, per_part: list[FloatArray]) -> FloatArray:
        """Sum values (parts, ...) over each member's parts."""
        values = per_part[0] if len(per_part) == 1 else np.concatenate(per_part)
        if self.selection is not None:
            return np.tensordot(self.selection, values, 1)
        if len(values) == self.n_members:
            return values
        return values.reshape(self.n_members, -1, *values.shape[1:]).sum(axis=1)


def far_origins(gallery: list[FloatArray]) -> list[FloatArray] | None:
    """A typical matrix of each stack, if most features lie far from zero for their spread.

    One outlier puts them there, by dragging the mean that was subtracted.
    """
    for stack in gallery:
        sample = flatten(stack[:: max(len(stack) // 8, 1)])
        with np.errstate(over="ignore"):
            gaps = np.linalg.norm(np.diff(sample, axis=0), axis=1)
            lengths = np.linalg.norm(sample[1:], axis=1)
        if 2 * np.count_nonzero(lengths > _FAR * gaps) > len(gaps):
            return [typical_row(each) for each in gallery]
    return None


def precision(
    gallery: list[FloatArray], queries: list[FloatArray], metric: str
) -> type[np.floating]:
    """Float32 for a large gallery, unless it could overflow. Roots of distances need float64."""
    if metric == "columns" or sum(matrix.size for matrix in gallery) < _SINGLE_FROM:
        return np.float64
    with np.errstate(over="ignore"):
        norms = [np.linalg.norm(matrix) for matrix in gallery + queries]
    return np.float32 if norms[0] > 1e-4 and max(norms) < 1e15 else np.float64


def split(
    matrices: list[FloatArray], draws: Draws, metric: str, dtype: type[np.floating] | None
) -> Parts:
    """Cut the feature matrices of the pooled eigenvectors into parts.

    Queries need no ``dtype``: they are converted a few at a time.
    """
    n_members = len(next(iter(draws.values())))
    stacks: list[FloatArray]
    if len(matrices) < len(draws):
        # In V'X U each member has a submatrix, which few other members share.
        right, left = draws["right"], draws["left"]
        submatrices = matrices[0].transpose(2, 1, 0)[right[:, :, None], left[:, None, :]]
        n_parts = right.size if metric == "columns" else n_members
        stacks = [submatrices.reshape(n_parts, -1, len(matrices[0])).mT]
        selection = None
    else:
        stacks, selections = [], []
        for side, matrix in zip(sorted(draws, reverse=True), matrices, strict=True):
            used = np.unique(draws[side])
            parts = np.moveaxis(matrix, 2 if side == "right" else 1, 0)
            stacks.append(parts if len(used) == len(parts) else parts[used])
            selections.append((draws[side][:, :, None] == used).sum(axis=1, dtype=dtype))
        selection = np.hstack(selections)
    if dtype is not None:
        stacks = [_for_blas(stack, dtype) for stack in stacks]
    draws_one = all(drawn.shape[1] == 1 for drawn in draws.values())
    if draws_one and len(stacks) == stacks[0].shape[2] == 1 and metric == "cosine":
        stacks = [np.sign(stacks[0])]  # All cosines are 1 or -1; rounding must not break the ties.
    return Parts(stacks, selection, n_members)


def _for_blas(stack: FloatArray, dtype: DTypeLike) -> FloatArray:
    """The stack in this type, with the entries of each part side by side."""
    is_packed = stack.strides[2] == stack.itemsize
    return stack.astype(dtype, order="K" if is_packed else "C", copy=False)


def neighbors(
    gallery: Parts,
    queries: Parts | IntArray,
    metric: str,
    n_neighbors: int,
    n_jobs: int | None = None,
) -> IntArray:
    """Each member's nearest gallery images, of shape (members, queries, n_neighbors).

    Queries given as positions in the gallery are left out of their own search.
    """
    n, dtype = gallery.stacks[0].shape[1], gallery.stacks[0].dtype
    left_out = np.full(queries.stacks[0].shape[1], -1) if isinstance(queries, Parts) else queries
    m = len(left_out)
    squares = gallery.combine([np.vecdot(stack, stack) for stack in gallery.stacks])
    factors = inverse_lengths(squares) if metric == "cosine" else squares / 2

    def asked(span: slice) -> list[FloatArray]:
        if isinstance(queries, Parts):
            return [_for_blas(stack[:, span], dtype) for stack in queries.stacks]
        return [_for_blas(stack[:, queries[span]], dtype) for stack in gallery.stacks]

    # The two ways round differently, so only the problem may choose.
    is_large = m * sum(stack.size for stack in gallery.stacks) >= _COMPILED_FROM and min(m, n) >= 16
    if is_large and n_neighbors == 1 and dtype == np.float32:
        kernel = MemberSearch(gallery.stacks, gallery.drawn, factors, is_cosine=metric == "cosine")
        step = kernel.n_queries

        def search(span: slice) -> IntArray:
            return kernel.nearest(asked(span), left_out[span])[..., None]

    else:
        widest = max(gallery.n_members, sum(len(stack) for stack in gallery.stacks))
        step = max(_BLOCK_SCORES // (widest * min(n, _TILE)), 32)

        def search(span: slice) -> IntArray:
            return _search(gallery, factors, asked(span), left_out[span], metric, n_neighbors)

    return np.concatenate(list(ordered_map(search, spans(m, step), n_jobs)), axis=1)


def _search(
    gallery: Parts,
    factors: FloatArray,
    queries: list[FloatArray],
    left_out: IntArray,
    metric: str,
    n_neighbors: int,
) -> IntArray:
    """`neighbors` of a few queries: the best of each tile of the gallery, and the best of those."""
    positions, values = [], []
    for tile in spans(gallery.stacks[0].shape[1], _TILE):
        pairs = zip(queries, (stack[:, tile] for stack in gallery.stacks), strict=True)
        if metric == "columns":
            scores = -gallery.combine([distances(a, b) for a, b in pairs])
        else:
            scores = gallery.combine([a @ b.mT for a, b in pairs])
            if metric == "cosine":
                scores *= factors[:, None, tile]
            else:
                scores -= factors[:, None, tile]
        in_tile = np.flatnonzero((tile.start <= left_out) & (left_out < tile.stop))
        scores[:, in_tile, left_out[in_tile] - tile.start] = np.finfo(scores.dtype).min
        best = highest(scores, min(n_neighbors, scores.shape[2]))
        positions.append(best + tile.start)
        values.append(np.take_along_axis(scores, best, axis=2))
    best = highest(np.concatenate(values, axis=2), n_neighbors)
    return np.take_along_axis(np.concatenate(positions, axis=2), best, axis=2)
