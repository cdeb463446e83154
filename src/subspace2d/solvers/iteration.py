"""What the iterative solvers share: their start, their stopping rule and the polar factor."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from subspace2d.core.arrays import spans
from subspace2d.core.threads import stop_if_cancelled

FLOOR = 1e-8
"""A norm in a denominator is kept above this share of the data's scale."""

CANCELLED = 1e-4
"""An error below this share of a squared length is measured directly, not as a difference."""

_CHUNK_PIXELS = 2**15

State = TypeVar("State")


class Stop(NamedTuple):
    """Stop when the objective changes by at most ``tol`` of itself, or after ``max_iter`` steps."""

    max_iter: int = 300
    tol: float = 1e-6

    def settled(self, history: list[float]) -> bool:
        """Whether the last step met the tolerance."""
        return len(history) > 1 and abs(history[-1] - history[-2]) <= self.tol * abs(history[-2])


def run(steps: Iterator[tuple[float, State]], stop: Stop) -> tuple[State, list[float], bool]:
    """Take steps until the objective settles.

    ``steps`` yields the objective and the state, at the start and after each step, and ends if no
    step helps. Returns the last state, the history, and whether it converged.
    """
    history: list[float] = []
    for value, state in islice(steps, stop.max_iter + 1):
        stop_if_cancelled()
        history.append(value)
        if stop.settled(history):
            return state, history, True
    return state, history, len(history) <= stop.max_iter


def summed_history(histories: Sequence[Sequence[float]]) -> tuple[float, ...]:
    """The history of a basis whose vectors were found one after another, each with a history.

    Its t-th value sums their objectives after t steps each. A vector that has settled keeps its
    last value, so the sum ends at the objective of the whole basis.

    >>> summed_history([[1.0, 2.0, 3.0], [10.0, 20.0]])
    (11.0, 22.0, 23.0)
    """
    steps = range(max([1, *map(len, histories)]))
    return tuple(
        math.fsum(each[min(t, len(each) - 1)] for each in histories if each) for t in steps
    )


def polar(matrix: np.ndarray) -> np.ndarray:
    """The matrix with orthonormal columns that is nearest to ``matrix``."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def squared_lengths(rows: np.ndarray) -> np.ndarray:
    """The sum of squares along the last axis."""
    return np.einsum("...i,...i->...", rows, rows)


def floor_of(scatter: np.ndarray, n_units: int) -> float:
    """The least length that counts, for rows or images with this scatter."""
    return FLOOR * (float(np.trace(scatter) / n_units) ** 0.5 or 1.0)


def chunks(images: np.ndarray, scale: int = 1) -> list[slice]:
    """Runs of images that fit in the cache, yet have rows enough for an efficient product."""
    n, height, width = images.shape
    return spans(n, max(scale * _CHUNK_PIXELS // (height * width), 256 // height))
