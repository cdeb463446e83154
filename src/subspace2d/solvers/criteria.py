"""The closed-form criteria, each for one side: variance and class separation."""

import numpy as np

from subspace2d.core.arrays import Array, SameArray, namespace
from subspace2d.core.basis import Basis
from subspace2d.core.dimensions import Dimension, require_at_most, resolve
from subspace2d.core.eigen import eigh, fix_signs, generalised_eigh, identity, spectrum
from subspace2d.core.moments import Moments, cross

_WEAKEST = 1e-4
"""Down to this share of the first eigenvalue, dividing by lengths gives 12 orthonormal digits."""


def roughness(matrix: Array) -> Array:
    """``L'L`` for the path Laplacian L of a square matrix's size, scaled to its mean diagonal."""
    xp, size = namespace(matrix), matrix.shape[0]
    eye = identity(matrix)
    steps = eye[1:, :] - eye[: size - 1, :]
    laplacian = steps.mT @ steps
    return xp.linalg.trace(matrix) / size * (laplacian @ laplacian)


def variance(
    measured: Moments,
    side: str,
    dimension: Dimension,
    *,
    center: bool = True,
    smoothness: float = 0.0,
) -> Basis:
    """2DPCA: the leading eigenvectors of the scatter. ``values`` sum to all the variance."""
    xp, n = namespace(measured.means), int(measured.counts.sum())
    scatter, mean = measured.within[side], measured.mean
    if not center:
        scatter = scatter + n * cross(measured.means, measured.means, side)
        mean = xp.zeros_like(mean)
    if smoothness:
        _, vectors = eigh(scatter - smoothness * roughness(scatter))
        values = xp.sum(vectors * (scatter @ vectors), axis=0)
    else:
        values, vectors = spectrum(scatter, dimension)
    values = xp.clip(values, min=0.0) / max(n - 1, 1)
    return Basis(
        vectors[:, : resolve(dimension, values)],
        mean=mean.mT if side == "left" else mean,
        values=values,
    )


def separation(
    measured: Moments,
    side: str,
    dimension: Dimension,
    *,
    ridge: float | str,
    smoothness: float = 0.0,
) -> Basis:
    """2DLDA: solve ``Sb u = value Sw u``. ``values`` are the ratios of all directions.

    The ridge "auto" is the size of Sw over the number of independent rows that it sums.
    """
    xp, within = namespace(measured.means), measured.within[side]
    mean = measured.mean.mT if side == "left" else measured.mean
    if isinstance(ridge, str):
        n_rows = int(measured.counts.sum() - len(measured.counts)) * mean.shape[0]
        ridge = mean.shape[1] / n_rows
    if smoothness:
        within = within + smoothness * roughness(within)
    values, vectors = generalised_eigh(measured.between(side), within, ridge)
    limit = min(mean.shape[1], (len(measured.counts) - 1) * mean.shape[0])
    require_at_most(
        dimension, limit, f"as {len(measured.counts)} classes differ in no more directions"
    )
    values = xp.clip(values[:limit], min=0.0)
    basis = vectors[:, : resolve(dimension, values)]
    invert = xp.linalg.inv if basis.shape[0] == basis.shape[1] else xp.linalg.pinv
    return Basis(basis, mean=mean, values=values, inverse=invert(basis))


def inseparable(sizes: np.ndarray) -> str | None:
    """Why discriminant analysis has no meaning for classes of these sizes, if it has none."""
    if len(sizes) < 2:
        return "there is only 1 class, so nothing to separate"
    if sizes.max() < 2:
        return "every class has a single image, so there is no within-class scatter"
    return None


def principal_rows(rows: SameArray, dimension: Dimension) -> tuple[SameArray, SameArray]:
    """Eigenvalues and vectors of ``rows' rows``, through the smaller of the two Gram matrices."""
    xp, (n, size) = namespace(rows), rows.shape
    few = n < size
    gram = rows @ rows.mT if few else rows.mT @ rows
    if isinstance(dimension, float):
        values, vectors = spectrum(gram, dimension)
    else:
        values, vectors = eigh(gram, dimension)
    kept = resolve(dimension, values)
    values, vectors = xp.clip(values[:kept], min=0.0), vectors[:, :kept]
    if not few:
        return values, xp.asarray(vectors)
    if float(values[-1]) > _WEAKEST * float(values[0]):
        return values, fix_signs(rows.mT @ (vectors / xp.sqrt(values)))
    # QR is slower, but copes with directions of little or no variance.
    return values, fix_signs(xp.linalg.qr(rows.mT @ vectors)[0])
