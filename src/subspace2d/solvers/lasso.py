"""Sparse representation (SRC): the exact lasso code of each query, from Gram matrices alone.

With unit gallery rows A and a unit query x, the code p minimises
``|x - A'p|^2 / 2 + penalty |p|_1``. The solver is an active-set method. It admits the row that
most violates the optimality conditions, solves for the active rows with their signs fixed, and
drops any row whose coefficient would change sign on the way. Unlike coordinate descent, it is not
slowed by rows that are nearly parallel, as faces are.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from subspace2d.core import memory
from subspace2d.core.arrays import FloatArray, IntArray, spans
from subspace2d.core.compiled import compiled, subroutine
from subspace2d.solvers.neighbors import inverse_lengths

_RIDGE = 1e-11
"""Keeps the factor defined while there is one more active row than there are features."""
_SLACK = 1e-9
_PARALLEL = 1e-12
_PAIRS_AT_ONCE = 2**21


@subroutine
def _forward(factor: FloatArray, size: int, vector: FloatArray) -> None:
    """Solve ``L x = vector`` in place, for the leading block of a lower triangle."""
    for i in range(size):
        total = vector[i]
        for j in range(i):
            total -= factor[i, j] * vector[j]
        vector[i] = total / factor[i, i]


@subroutine
def _backward(factor: FloatArray, size: int, vector: FloatArray) -> None:
    """Solve ``L'x = vector`` in place."""
    for i in range(size - 1, -1, -1):
        value = vector[i] = vector[i] / factor[i, i]
        for j in range(i):
            vector[j] -= factor[i, j] * value


@subroutine
def _drop(factor: FloatArray, active: IntArray, size: int, gone: int) -> None:
    """Take a row out of the Cholesky factor, and rotate the later ones back to a triangle."""
    for i in range(gone, size - 1):
        active[i] = active[i + 1]
        for j in range(i + 2):
            factor[i, j] = factor[i + 1, j]
    for i in range(gone, size - 1):
        length = (factor[i, i] ** 2 + factor[i, i + 1] ** 2) ** 0.5
        cosine, sine = factor[i, i] / length, factor[i, i + 1] / length
        for j in range(i, size - 1):
            a, b = factor[j, i], factor[j, i + 1]
            factor[j, i], factor[j, i + 1] = cosine * a + sine * b, cosine * b - sine * a


@compiled
def _solve(
    gram: FloatArray,
    products: FloatArray,
    penalty: float,
    codes: FloatArray,
    factor: FloatArray,
    active: IntArray,
    work: FloatArray,
) -> None:
    """Fill ``codes``, which start at zero. ``factor`` is for the active rows' Gram matrix."""
    n = len(gram)
    slopes, signs, target = work[0], work[1], work[2]
    for query in range(len(products)):
        product, code, size = products[query], codes[query], 0
        for _ in range(10 * n):
            # Find the inactive row that agrees most with the residual.
            for j in range(n):
                slopes[j] = product[j]
            for i in range(size):
                row, weight = gram[active[i]], code[active[i]]
                for j in range(n):
                    slopes[j] -= weight * row[j]
            new, steepest = -1, penalty
            for j in range(n):
                if abs(slopes[j]) > steepest + _SLACK and code[j] == 0:
                    new, steepest = j, abs(slopes[j])
            if new < 0 or size == len(active):
                break
            # Admit it, with a new row of the factor.
            active[size] = new
            signs[new] = 1.0 if slopes[new] > 0 else -1.0
            for i in range(size):
                factor[size, i] = gram[new, active[i]]
            _forward(factor, size, factor[size])
            rest = gram[new, new]
            for i in range(size):
                rest -= factor[size, i] ** 2
            factor[size, size] = (max(rest, 0.0) + _RIDGE) ** 0.5
            size += 1
            # Move towards the solution with these signs, and drop any row that reaches zero.
            while True:
                for i in range(size):
                    target[i] = product[active[i]] - penalty * signs[active[i]]
                _forward(factor, size, target)
                _backward(factor, size, target)
                gone, step = -1, 1.0
                for i in range(size):
                    now = code[active[i]]
                    if target[i] * signs[active[i]] < 0 and now / (now - target[i]) < step:
                        gone, step = i, now / (now - target[i])
                for i in range(size):
                    code[active[i]] += step * (target[i] - code[active[i]])
                if gone < 0:
                    break
                code[active[gone]] = 0.0
                _drop(factor, active, size, gone)
                size -= 1


def lasso_codes(gram: FloatArray, products: FloatArray, penalty: float, width: int) -> FloatArray:
    """The codes (queries, rows), from ``A A'`` and each query's ``A x``, for ``width`` features."""
    most = min(len(gram), width + 1)
    codes, factor = np.zeros(products.shape), np.empty((most, most))
    active, work = np.empty(most, np.intp), np.empty((3, len(gram)))
    _solve(gram, np.ascontiguousarray(products), float(penalty), codes, factor, active, work)
    return codes


def automatic_penalty(cosines: FloatArray) -> float:
    """A tenth of the median cosine distance from a row to the nearest that is not parallel to it.

    A code tells two rows apart only if the penalty is below about their distance.
    """
    sizes = np.abs(cosines)
    nearest = sizes.max(axis=1, where=sizes < 1 - _PARALLEL, initial=0.0)
    return max(0.1 * (1 - float(np.median(nearest))), 1e-8)


def squared_residuals(
    rows: FloatArray,
    labels: IntArray,
    queries: FloatArray,
    widths: Sequence[int],
    penalty: float | str,
) -> FloatArray:
    """``|x - A_c' p_c|^2`` from so many leading features: shape (widths, queries, classes).

    The penalty "auto" is the `automatic_penalty` of each width.
    """
    n, n_classes = len(rows), int(labels.max()) + 1
    memory.require(32 * n * n, f"SRC's {n:,} x {n:,} Gram matrix", "use fewer training images")
    members = [np.flatnonzero(labels == label) for label in range(n_classes)]
    residuals, gram = np.empty((len(widths), len(queries), n_classes)), np.zeros((n, n))
    for position, (start, width) in enumerate(pairwise([0, *widths])):
        gram += rows[:, start:width] @ rows[:, start:width].T
        scales = inverse_lengths(np.diag(gram))
        cosines = gram * scales * scales[:, None]
        weight = automatic_penalty(cosines) if isinstance(penalty, str) else penalty
        for span in spans(len(queries), _PAIRS_AT_ONCE // n):
            asked = queries[span, :width]
            products = asked @ rows[:, :width].T * scales
            products *= inverse_lengths(np.vecdot(asked, asked))[:, None]
            codes = lasso_codes(cosines, products, weight, width)
            for label, positions in enumerate(members):
                part = codes[:, positions]
                rest = part @ cosines[np.ix_(positions, positions)] - 2 * products[:, positions]
                residuals[position, span, label] = 1 + np.vecdot(part, rest)
    return np.maximum(residuals, 0)
