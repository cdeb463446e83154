"""Linear regression classification (LRC): each query's distance to each class's span."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from subspace2d.core.arrays import FloatArray, IntArray


def squared_residuals(
    rows: FloatArray, labels: IntArray, queries: FloatArray, widths: Sequence[int], ridge: float
) -> FloatArray:
    """The least ``|x - A_c' b|^2 + r |b|^2``, from so many leading features.

    The shape is (widths, queries, classes), and r is ``ridge`` times the rows' mean squared
    length. Where several classes span every feature, r decides for the one with the shortest b.
    """
    edges = list(pairwise([0, *widths]))
    squares, sizes = (
        np.cumsum([np.vecdot(part[:, a:b], part[:, a:b]) for a, b in edges], axis=0)
        for part in (queries, rows)
    )
    shifts = [ridge * (float(size) or 1.0) for size in sizes.mean(axis=1)]
    residuals = np.empty((len(widths), len(queries), int(labels.max()) + 1))
    for label in range(residuals.shape[2]):
        members = rows[labels == label]
        size, done = len(members), 0
        gram, products = np.zeros((size, size)), np.zeros((size, len(queries)))
        for position, (width, shift) in enumerate(zip(widths, shifts, strict=True)):
            if width <= size:  # The same minimum is r x'(A'A + r I)^-1 x, without cancellation.
                known, asked = members[:, :width], queries[:, :width]
                solved = np.linalg.solve(known.T @ known + shift * np.eye(width), asked.T)
                residuals[position, :, label] = shift * np.vecdot(asked, solved.T)
            else:
                new = members[:, done:width]
                gram += new @ new.T
                products += new @ queries[:, done:width].T
                done = width
                solved = np.linalg.solve(gram + shift * np.eye(size), products)
                residuals[position, :, label] = squares[position] - np.vecdot(products.T, solved.T)
    return np.maximum(residuals, 0)
