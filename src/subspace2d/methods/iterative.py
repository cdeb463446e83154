"""The parameters that the iterative methods share.

The estimators are dataclasses, so a subclass lists only the parameters that it adds.
"""

from dataclasses import dataclass
from typing import ClassVar

from subspace2d.core.parameters import check_number
from subspace2d.core.schemes import SINGLE_PASS
from subspace2d.methods.projection import Projection2D
from subspace2d.solvers.iteration import Stop


@dataclass(repr=False, eq=False, kw_only=True)
class Iterative(Projection2D):
    """A criterion that is improved step by step from 2DPCA."""

    schemes: ClassVar[tuple[str, ...]] = SINGLE_PASS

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
