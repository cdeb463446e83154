"""How a solver for one mode becomes a fit of one mode or of all.

A solver takes a stack of matrices and solves for their right side. Any other mode is brought
there by unfolding, which for the left side of an image is the transpose.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeAlias

from subspace2d.core.arrays import namespace, size_text
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension, require_at_most
from subspace2d.core.multilinear import MultilinearMap, fold, multiply, unfold
from subspace2d.core.stacks import Stack, view

SCHEMES = ("right", "left", "bilateral", "direct", "sequential", "alternating")
SEPARATE = SCHEMES[:4]
"""The schemes that fit each mode on the samples themselves, and so keep a solver nested."""

SIDES = ("left", "right")
"""The names of an image's modes."""

Sides: TypeAlias = dict[str, Basis]
"""A basis for "right" and/or "left", each with the mean of the stack that it was solved on."""

Dimensions: TypeAlias = dict[int, Dimension]
"""The count for each mode that is to be reduced."""

Solver: TypeAlias = Callable[[Stack, Dimension], Basis]


def modes_of(scheme: str, order: int) -> list[int]:
    """The modes that a scheme reduces."""
    return {"left": [0], "right": [order - 1]}.get(scheme, list(range(order)))


def check_dimensions(dimensions: Dimensions, shape: tuple[int, ...]) -> None:
    """Refuse more components than a mode has entries."""
    for mode, dimension in dimensions.items():
        name = ("the height", "the width")[mode] if len(shape) == 2 else f"mode {mode}"
        kind = "images" if len(shape) == 2 else "samples"
        require_at_most(dimension, shape[mode], f"{name} of {size_text(shape)} {kind}")


def combine(bases: Mapping[int, Basis], shape: tuple[int, ...], direct: bool) -> MultilinearMap:
    """The map of separately solved modes. Unless it is direct, they share their means' average."""
    means = [fold(bases[mode].mean, mode, shape) for mode in sorted(bases, reverse=True)]
    if not direct and len(means) > 1:
        means = [sum(means[1:], means[0]) / len(means)]
    return MultilinearMap(_without_means(bases), tuple(means), direct)


def fit_modes(
    solver: Solver, samples: Stack, scheme: str, dimensions: Dimensions
) -> MultilinearMap:
    """Fit by any scheme but the alternating one."""
    shape = tuple(samples.shape[1:])
    if scheme != "sequential":
        bases = {
            mode: solver(_unfolded(samples, mode), dimension)
            for mode, dimension in dimensions.items()
        }
        return combine(bases, shape, scheme == "direct")
    last, *others = sorted(dimensions, reverse=True)
    fitted = combine({last: solver(_unfolded(samples, last), dimensions[last])}, shape, False)
    for mode in others:
        basis = solver(_reduced(samples, fitted, mode), dimensions[mode])
        shift = fold(basis.mean, mode, fitted.shapes[0])[None, ...]
        mean = (
            fitted.mean + multiply(shift, {m: b.synthesis for m, b in fitted.bases.items()})[0, ...]
        )
        fitted = MultilinearMap(_without_means({**fitted.bases, mode: basis}), (mean,))
    return fitted


def alternate(
    solver: Solver,
    samples: Stack,
    start: MultilinearMap,
    dimensions: Dimensions,
    max_iter: int,
    tol: float | None,
    reduce: Callable[[Stack, MultilinearMap, int], Stack] | None = None,
) -> MultilinearMap:
    """Fit each mode in turn, on the samples reduced in the others. The first needs no start.

    The last mode's history is the sum of its kept eigenvalues after each sweep. With ``tol=None``,
    or a solver that gives no eigenvalues, exactly ``max_iter`` sweeps are made. ``reduce`` is
    another way from the samples, the map and the mode to what the solver takes.
    """
    fitted, last, history, converged = start, max(dimensions), [], tol is None
    for _ in range(max_iter):
        for mode in sorted(dimensions):
            basis = solver((reduce or _reduced)(samples, fitted, mode), dimensions[mode])
            fitted = replace(fitted, bases=_without_means({**fitted.bases, mode: basis}))
        if basis.values is None:
            continue
        kept = basis.values[: basis.vectors.shape[1]]
        history.append(float(namespace(kept).sum(kept)))
        if tol is not None and history[1:] and abs(history[-1] - history[-2]) <= tol * history[-2]:
            converged = True
            break
    final = replace(fitted.bases[last], history=tuple(history), converged=converged)
    return replace(fitted, bases={**fitted.bases, last: final})


def _unfolded(samples: Stack, mode: int) -> Stack:
    is_right_side = (len(samples.shape), mode) == (3, 1)
    return samples if is_right_side else view(samples, lambda part: unfold(part, mode))


def _reduced(samples: Stack, fitted: MultilinearMap, mode: int) -> Stack:
    """The centred samples, reduced in every fitted mode but this one, and unfolded."""
    xp, mean = namespace(fitted.mean), fitted.mean
    others = {m: basis.vectors for m, basis in fitted.bases.items() if m != mode}
    return view(
        samples, lambda part: unfold(multiply(xp.astype(part, xp.float64) - mean, others), mode)
    )


def _without_means(bases: Mapping[int, Basis]) -> dict[int, Basis]:
    return {mode: replace(bases[mode], mean=None) for mode in sorted(bases)}
