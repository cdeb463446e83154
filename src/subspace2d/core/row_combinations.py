"""The thin product ``basis' matrix`` inside a kernel, as loops that Numba vectorises."""

import numpy as np
from numpy import uint64

from subspace2d.core.arrays import FloatArray
from subspace2d.core.compiled import padded_length, subroutine

GROUP = 4
"""The rows that one pass adds up. A matrix must leave room for whole groups of rows."""
LANES = 8
"""The columns in the widest vector. A pass takes whole vectors, since a remainder would go one
column at a time, and so reads up to this far past the matrix."""
WIDEST = 256
"""The most columns that a matrix may have."""
LINE = WIDEST + 16
"""How far apart the results' rows start. At a power of two they would compete for the cache."""


def padded_basis(basis: FloatArray) -> FloatArray:
    """The basis with zeros added, to make whole groups of rows and pairs of components."""
    length, n_components = basis.shape
    padded = np.zeros((padded_length(length, GROUP), padded_length(n_components, 2)))
    padded[:length, :n_components] = basis
    return padded


@subroutine
def combine_rows(matrix: FloatArray, width: int, basis: FloatArray, results: FloatArray) -> None:
    """Write each component's weighted sum of the rows to a line of ``results``.

    ``matrix`` and ``results`` are flat, and ``basis`` is padded. Two components share each pass
    over a group of rows, which is as many weights as stay in registers.
    """
    padded, n_pairs = padded_length(width, LANES), basis.shape[1] // 2
    for group in range(len(basis) // GROUP):
        for pair in range(n_pairs):
            for column in range(padded):
                here = uint64(2 * pair * LINE + column)
                below = here + uint64(LINE)
                first, second = results[here], results[below]
                if group == 0:
                    first = second = results.dtype.type(0)
                for step in range(GROUP):
                    row = group * GROUP + step
                    entry = matrix[uint64(row * width + column)]
                    first += basis[row, 2 * pair] * entry
                    second += basis[row, 2 * pair + 1] * entry
                results[here], results[below] = first, second
