"""The robust, rotation-invariant criteria, and non-greedy 2DPCA-L1."""

from dataclasses import dataclass

import numpy as np

from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimensions
from subspace2d.core.fit_cache import FitCache
from subspace2d.core.parameters import check_choice, check_flags, check_number
from subspace2d.core.schemes import SCHEMES, Bases
from subspace2d.methods.iterative import Iterative
from subspace2d.solvers.ascent import ascend
from subspace2d.solvers.centred import principal_start
from subspace2d.solvers.nuclear import nuclear
from subspace2d.solvers.reweighted import LOSSES, Loss, reweighted
from subspace2d.solvers.self_paced import self_paced


@dataclass(repr=False, eq=False, kw_only=True)
class FNormPCA2D(Iterative):
    """F-2DPCA: minimise the sum of the images' errors, and not of their squares.

    Its kin have other losses of a unit's error e = ||x - x U U'|| and projection r = ||x U||.

    Parameters
    ----------
    loss : {"error", "angle", "area"}
        The sum of e^p, of (e / r)^p, or of (e r)^p.
    p : float
        From 0.01 to 2. A lower power gives less weight to outliers.
    unit : {"image", "row"}
        What may be an outlier.
    mean : {"fixed", "optimal"}
        The ordinary mean image, or one learnt with the basis (for the "error" loss).
    smoothness : float
        Weight of a penalty on rough basis vectors; 1 is a moderate value.
    max_iter, tol
        Stop after this many steps, or when the objective changes by at most this share.
    n_components, scheme, fusion, image_shape
        As for 2dpca, without the alternating scheme. A share refers to 2DPCA's variances.
    """

    loss: str = "error"
    p: float = 1.0
    unit: str = "image"
    mean: str = "fixed"
    smoothness: float = 0.0

    def check_parameters(self) -> None:
        super().check_parameters()
        check_choice("loss", self.loss, LOSSES)
        check_number("p", self.p, 0.01, 2)
        check_choice("unit", self.unit, ("image", "row"))
        check_choice("mean", self.mean, ("fixed", "optimal"))
        check_number("smoothness", self.smoothness, 0)
        if self.mean == "optimal" and self.loss != "error":
            raise ValueError(f"The {self.loss} loss has no optimal mean. Use mean='fixed'.")

    def solve(
        self,
        X: np.ndarray,
        n_components: int,
        y: np.ndarray | None = None,
        *,
        cache: FitCache | None = None,
    ) -> Basis:
        cache = cache or FitCache()
        loss = Loss(self.loss, self.p, self.unit, self.mean == "optimal", self.smoothness)
        return reweighted(X, principal_start(X, n_components, cache), loss, self._stop, cache)


@dataclass(repr=False, eq=False, kw_only=True)
class L2pPCA2D(FNormPCA2D):
    """l2,p-2DPCA: minimise the sum of the rows' errors to the power p, with a learnt mean.

    The parameters are those of `FNormPCA2D`.
    """

    unit: str = "row"
    mean: str = "optimal"


@dataclass(repr=False, eq=False, kw_only=True)
class AnglePCA2D(FNormPCA2D):
    """Angle-2DPCA: minimise the sum of each image's error over its projection.

    The parameters are those of `FNormPCA2D`.
    """

    loss: str = "angle"


@dataclass(repr=False, eq=False, kw_only=True)
class AreaPCA2D(FNormPCA2D):
    """Area-2DPCA: minimise the sum of each image's error times its projection.

    The parameters are those of `FNormPCA2D`.
    """

    loss: str = "area"


@dataclass(repr=False, eq=False, kw_only=True)
class MaxFNormPCA2D(Iterative):
    """F-2DPCA that maximises the summed lengths of the projections, over all basis vectors at once.

    Parameters
    ----------
    unit : {"image", "row", "entry"}
        The parts of X U whose lengths are summed: the F, R1 or L1 norm.
    cosine : bool
        First scale each centred image (for the other units, each row) to length 1.
    mean : {"fixed", "median"}
        The mean image, or the geometric median of the images (for the other units, of each row).
    max_iter, tol
        Stop after this many steps, or when the objective changes by at most this share.
    n_components, scheme, fusion, image_shape
        As for 2dpca, without the alternating scheme. A share refers to 2DPCA's variances.
    """

    unit: str = "image"
    cosine: bool = False
    mean: str = "fixed"
    max_iter: int = 1000

    def check_parameters(self) -> None:
        super().check_parameters()
        check_choice("unit", self.unit, ("image", "row", "entry"))
        check_flags(cosine=self.cosine)
        check_choice("mean", self.mean, ("fixed", "median"))

    def solve(
        self,
        X: np.ndarray,
        n_components: int,
        y: np.ndarray | None = None,
        *,
        cache: FitCache | None = None,
    ) -> Basis:
        return ascend(
            X,
            n_components,
            self._stop,
            cache or FitCache(),
            unit=self.unit,
            cosine=self.cosine,
            median=self.mean == "median",
        )


@dataclass(repr=False, eq=False, kw_only=True)
class R1PCA2D(MaxFNormPCA2D):
    """R1-2DPCA: maximise the summed lengths of the rows' projections.

    The parameters are those of `MaxFNormPCA2D`.
    """

    unit: str = "row"


@dataclass(repr=False, eq=False, kw_only=True)
class CosinePCA2D(MaxFNormPCA2D):
    """Cos-2DPCA: maximise the summed cosines of the images with their projections.

    The parameters are those of `MaxFNormPCA2D`.
    """

    cosine: bool = True


@dataclass(repr=False, eq=False, kw_only=True)
class NonGreedyL1PCA2D(MaxFNormPCA2D):
    """Non-greedy 2DPCA-L1: maximise the features' L1 norm, over all basis vectors at once.

    The parameters are those of `MaxFNormPCA2D`.
    """

    unit: str = "entry"


@dataclass(repr=False, eq=False, kw_only=True)
class NuclearNormPCA2D(Iterative):
    """Minimise the summed nuclear norms of the error images.

    Parameters
    ----------
    max_iter, tol
        The norm is smoothed, less in each of seven rounds. End a round after this many steps, or
        when the objective changes by at most this share.
    n_components, scheme, fusion, image_shape
        As for 2dpca. A share refers to 2DPCA's variances.
    """

    schemes = SCHEMES
    joint_schemes = ("alternating",)

    tol: float = 1e-5

    def solve(
        self,
        X: np.ndarray,
        n_components: int,
        y: np.ndarray | None = None,
        *,
        cache: FitCache | None = None,
    ) -> Basis:
        return self.solve_modes(X, {1: n_components}, y, cache=cache or FitCache())[1]

    def solve_modes(
        self, X: np.ndarray, n_components: Dimensions, y: np.ndarray | None, *, cache: FitCache
    ) -> Bases:
        return nuclear(X, n_components, self._stop, cache)


@dataclass(repr=False, eq=False, kw_only=True)
class SelfPacedPCA2D(Iterative):
    """Minimise the images' errors e, weighted by q = exp(-pace e / max e), with a learnt mean.

    Parameters
    ----------
    pace : float
        From 0 (all images count alike) to 100.
    rounds : int
        How often q is set anew.
    max_iter, tol
        End a round after this many steps, or when the objective changes by at most this share.
    n_components, scheme, fusion, image_shape
        As for 2dpca. A share refers to 2DPCA's variances.
    """

    schemes = SCHEMES
    joint_schemes = ("alternating",)

    pace: float = 5.0
    rounds: int = 5

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("pace", self.pace, 0, 100)
        check_number("rounds", self.rounds, 1, whole=True)

    def solve(
        self,
        X: np.ndarray,
        n_components: int,
        y: np.ndarray | None = None,
        *,
        cache: FitCache | None = None,
    ) -> Basis:
        return self.solve_modes(X, {1: n_components}, y, cache=cache or FitCache())[1]

    def solve_modes(
        self, X: np.ndarray, n_components: Dimensions, y: np.ndarray | None, *, cache: FitCache
    ) -> Bases:
        return self_paced(X, n_components, self._stop, cache, pace=self.pace, rounds=self.rounds)[0]
