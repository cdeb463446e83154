"""The parameters that the iterative methods share.

The estimators are dataclasses, so a subclass lists only the parameters that it adds.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar, cast

import numpy as np

from subspace2d.core.arrays import to_numpy
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.multilinear import MultilinearMap, unfold
from subspace2d.core.parameters import check_number
from subspace2d.core.paths import is_overridden
from subspace2d.core.schemes import SCHEMES, Dimensions, combine, fit_modes
from subspace2d.core.stacks import Stack, materialise, view
from subspace2d.methods.projection import Projection2D
from subspace2d.methods.validation import check_basis
from subspace2d.solvers.iteration import Stop
from subspace2d.solvers.prepared import SPARE_BYTES, Prepared


@dataclass(repr=False, eq=False, kw_only=True)
class Iterative(Projection2D):
    """A criterion that is improved step by step from 2DPCA."""

    schemes: ClassVar[tuple[str, ...]] = SCHEMES[:5]

    max_iter: int = 300
    tol: float = 1e-6

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("max_iter", self.max_iter, 1, whole=True)
        check_number("tol", self.tol, 0)

    @property
    def _stop(self) -> Stop:
        return Stop(int(self.max_iter), self.tol)

    @property
    def n_iter_(self) -> int:
        """The most steps that a side took."""
        return max(super().n_iter_ - 1, 1)  # A history begins with the start.


@dataclass(repr=False, eq=False, kw_only=True)
class Refitted(Iterative):
    """An iterative criterion that needs a fit for each count. A sweep's fits share their stack."""

    def _descend(self, stack: Prepared, dimension: int) -> Basis:
        raise NotImplementedError

    def solve(self, X: np.ndarray, n_components: int, y: np.ndarray | None = None) -> Basis:
        return self._descend(Prepared(X), n_components)

    def _prepare(self, samples: Stack, *, repeated: bool = False) -> Prepared:
        if not (repeated and isinstance(samples, np.ndarray) and samples.dtype == np.uint8):
            samples = to_numpy(materialise(samples, f"fitting {type(self).__name__}", 4))
        return Prepared(np.ascontiguousarray(samples), repeated=repeated)

    def _fit_prepared(
        self, stack: Callable[[int], Prepared], samples: Stack, dimensions: Dimensions
    ) -> MultilinearMap:
        """Fit whole numbers of components, given the prepared stack of each mode."""

        def solve(mode: int, dimension: Dimension) -> Basis:
            basis = self._descend(stack(mode), cast(int, dimension))
            return check_basis(type(self).__name__, basis, stack(mode).images, dimension)

        if self.scheme != "sequential":
            bases = {mode: solve(mode, dimension) for mode, dimension in dimensions.items()}
            return combine(bases, self.image_shape_, self.scheme == "direct")
        return fit_modes(
            lambda part, k: solve(1, k) if part is samples else self._solve_stack(part, k, None),
            samples,
            self.scheme,
            dimensions,
        )

    def _refits(
        self,
        samples: Stack,
        n_components: Sequence[Dimension],
        codes: np.ndarray | None,
        shared: FitCache | None,
    ) -> Iterator[tuple[MultilinearMap, list[dict[int, int]]]]:
        many = len(n_components) > 1 and all(
            isinstance(dimension, int) for dimension in n_components
        )
        small = len(samples.shape) == 3 and 8 * math.prod(samples.shape) <= SPARE_BYTES
        if not (many and small) or is_overridden(self, "solve"):
            yield from super()._refits(samples, n_components, codes, shared)
            return

        @cache
        def stack(mode: int) -> Prepared:
            return self._prepare(view(samples, partial(unfold, mode=mode)), repeated=True)

        maps = [
            self._fit_prepared(stack, samples, self._dimensions(dimension))
            for dimension in n_components
        ]
        stack.cache_clear()  # The features need the room.
        yield from ((fitted, [fitted.dimensions]) for fitted in maps)
