"""How a solver for one mode becomes a fit of several.

A solver takes a stack of matrices and solves for their right side. Any other mode is brought
there by unfolding, which for the left side of an image is the transpose.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from subspace2d.core.arrays import Array, Stack, namespace
from subspace2d.core.basis import Basis, mean_of
from subspace2d.core.dimensions import Dimension, Dimensions
from subspace2d.core.multilinear import common_mean, fold, multiply, unfold
from subspace2d.core.stacks import view

SEPARATE = ("right", "left", "bilateral", "direct")
"""The schemes that fit each mode on the samples themselves, and so keep a solver nested."""

SINGLE_PASS = (*SEPARATE, "sequential")
"""The schemes that solve each mode once."""

SCHEMES = (*SINGLE_PASS, "alternating")

Bases: TypeAlias = dict[int, Basis]
"""The basis of each reduced mode, with a mean that is unfolded for that mode."""

Solver: TypeAlias = Callable[[Stack, Dimension], Basis]


def modes_of(scheme: str, order: int) -> list[int]:
    """The modes that a scheme reduces."""
    return {"left": [0], "right": [order - 1]}.get(scheme, list(range(order)))


def unfolded(samples: Stack, mode: int) -> Stack:
    """The stack of matrices whose right side is this mode."""
    is_right_side = (len(samples.shape), mode) == (3, 1)
    return samples if is_right_side else view(samples, lambda part: unfold(part, mode))


def dimensions_of(bases: Bases) -> dict[int, int]:
    """The number of vectors in each basis."""
    return {mode: int(basis.vectors.shape[1]) for mode, basis in bases.items()}


def with_mean(bases: Mapping[int, Basis], mean: Array) -> Bases:
    """The bases in the order of their modes, each with this sample as its mean."""
    stack = mean[None, ...]
    return {m: replace(bases[m], mean=unfold(stack, m)[0, ...]) for m in sorted(bases)}


def sequential(solver: Solver, samples: Stack, first: Bases, dimensions: Dimensions) -> Bases:
    """Solve the modes that ``first`` lacks, the last first, each on the features so far."""
    shape = tuple(samples.shape[1:])
    bases, mean = dict(first), common_mean(first, shape)
    for mode in sorted(dimensions.keys() - first.keys(), reverse=True):
        basis = solver(_reduced(_centred(samples, mean), bases, mode), dimensions[mode])
        # The features have a mean of their own, which is taken back to the samples' space.
        kept = dimensions_of(bases)
        shift = fold(mean_of(basis), mode, tuple(kept.get(m, n) for m, n in enumerate(shape)))
        inverses = {m: earlier.synthesis for m, earlier in bases.items()}
        mean = mean + multiply(shift[None, ...], inverses)[0, ...]
        bases[mode] = basis
    return with_mean(bases, mean)


def alternating(
    solver: Callable[..., Basis],
    samples: Stack,
    mean: Array,
    start: Bases,
    dimensions: Dimensions,
    max_iter: int,
    tol: float | None,
    reduce: Callable[[Bases, int], object] | None = None,
) -> Bases:
    """Solve each mode in turn, on the samples less ``mean``, reduced in the other modes.

    A mode that ``start`` lacks is left whole until its turn. The last mode's history is the sum of
    its kept eigenvalues after each pass. With ``tol=None``, or a solver that gives no eigenvalues,
    exactly ``max_iter`` passes are made. ``reduce(bases, mode)`` may supply the solver's input.
    """
    reduce = reduce or partial(_reduced, _centred(samples, mean))
    bases = dict(start)
    history: list[float] = []
    converged = tol is None
    for _ in range(max_iter):
        for mode in sorted(dimensions):
            bases[mode] = solver(reduce(bases, mode), dimensions[mode])
        last = bases[max(dimensions)]
        if last.values is None:
            continue
        kept = last.values[: last.vectors.shape[1]]
        history.append(float(namespace(kept).sum(kept)))
        if tol is not None and history[1:] and abs(history[-1] - history[-2]) <= tol * history[-2]:
            converged = True
            break
    bases[max(dimensions)] = replace(last, history=tuple(history), converged=converged)
    return with_mean(bases, mean)


def _centred(samples: Stack, mean: Array) -> Stack:
    """The float64 samples less the mean: a copy if they are few, or else computed when read."""
    xp = namespace(mean)
    return view(samples, lambda part: xp.astype(part, xp.float64, copy=False) - mean)


def _reduced(centred: Stack, bases: Bases, mode: int) -> Stack:
    """The samples, reduced in every solved mode but this one, and unfolded."""
    others = {m: basis.vectors for m, basis in bases.items() if m != mode}
    return view(centred, lambda part: unfold(multiply(part, others), mode))
