"""What a fitted multilinear map gives an estimator: its transforms, attributes and state."""

import copy
import math
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from array_api_compat import is_dask_array
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, check_is_fitted

from subspace2d.core.arrays import (
    Array,
    FloatArray,
    Stack,
    as_result,
    flatten,
    plain,
    working_dtype,
)
from subspace2d.core.basis import Basis
from subspace2d.core.moments import SIDES
from subspace2d.core.multilinear import MultilinearMap
from subspace2d.core.parameters import check_choice, check_number
from subspace2d.core.stacks import apply
from subspace2d.core.state import State, field, learnt
from subspace2d.methods.base import INPUT_KINDS, ImageTransformer
from subspace2d.methods.layouts import COLOR_LAYOUTS, LAYOUTS, PLAIN, Layout
from subspace2d.methods.validation import (
    check_images,
    check_same_namespace,
    require_n_features,
    warn_of_scale,
)


class LinearTransformer(ImageTransformer):
    """A transformer whose fitted state is one map. A subclass sets ``_map`` when it is fitted."""

    n_jobs: int | None = None  # A parameter only where a subclass makes it one.
    color_layout: ClassVar[str] = "channels"
    _stored: ClassVar = {"map": "_map"}

    fusion: str | float
    _map: MultilinearMap

    def check_parameters(self) -> None:
        """Raise a ``ValueError`` for a bad parameter. A subclass that adds some extends this."""
        check_choice("input_kind", self.input_kind, INPUT_KINDS)
        check_choice("color_layout", self.color_layout, COLOR_LAYOUTS)
        if isinstance(self.fusion, str):
            check_choice("fusion, if not a number,", self.fusion, ("average", "least-squares"))
        else:
            check_number("fusion", self.fusion, -math.inf)

    def transform(self, X: ArrayLike) -> FloatArray:
        """Project images.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h * w)

        Returns
        -------
        ndarray of shape (n, n_features)
            Each feature matrix stacked column by column; for the direct scheme, ``X U`` and
            then ``V'X``. float32 for float32 images, otherwise float64.
        """
        return as_result(self._features(X, "transform"))

    def feature_matrices(self, X: ArrayLike) -> FloatArray | tuple[FloatArray, ...]:
        """Project images, and keep the features as matrices.

        Returns
        -------
        ndarray of shape (n, h, k), (n, l, w) or (n, l, k)
            For the direct scheme, the pair of (n, h, k) and (n, l, w).
        """
        flat = self._features(X, "feature_matrices")
        blocks = [as_result(block) for block in self._map.unflatten(flat)]
        return tuple(blocks) if self._map.direct else blocks[0]

    def inverse_transform(self, X: ArrayLike) -> FloatArray:
        """Rebuild images from features.

        Parameters
        ----------
        X : array-like of shape (n, n_features)

        Returns
        -------
        ndarray of shape (n, h, w)
            Or (n, d), if the fit was on flat rows without an ``image_shape``.
        """
        fitted = self._fitted()
        self.check_parameters()
        flat = plain(X) if is_dask_array(X) else check_array(plain(X))
        check_same_namespace(self, "inverse_transform", flat, fitted.mean)
        require_n_features(flat, fitted.n_features)
        rebuild = fitted.rebuilder(working_dtype(flat), self.fusion)

        def restore(part: Array) -> Array:
            images = self._layout.restore(rebuild(part), self.image_shape_)
            return flatten(images) if self._flat_input else images

        return as_result(apply(flat, restore, self.n_jobs, least=self._layout.batch))

    def truncate(self, n_components: int) -> Self:
        """A fitted copy with at most so many leading components on each side.

        If the method `is_nested`, the copy transforms as a fit at that dimension would. Its
        parameters are unchanged.
        """
        check_number("n_components", n_components, 1, whole=True)
        fitted, smaller = self._fitted(), copy.copy(self)
        smaller._map = fitted.truncate(dict.fromkeys(fitted.bases, n_components))
        return smaller

    def _without_mean(self) -> Self:
        """A fitted copy that subtracts nothing, so that its features differ by a constant."""
        plain_copy = copy.copy(self)
        plain_copy._map = replace(self._map, means=tuple(0 * mean for mean in self._map.means))
        return plain_copy

    @property
    def _holds_images(self) -> bool:
        """Whether a basis vector is a whole image, as an eigenface is, or other state may be."""
        size = math.prod(self._map.mean.shape)
        if any(basis.vectors.shape[0] >= size for basis in self._map.bases.values()):
            return True
        harmless = {
            "_map",
            "image_shape_",
            "classes_",
            "feature_names_in_",
            "_sklearn_output_config",
        }
        others = [value for name, value in learnt(self).items() if name not in harmless]
        return not all(value is None or np.isscalar(value) for value in others)

    @property
    def _layout(self) -> Layout:
        if self.input_kind == "color":
            return COLOR_LAYOUTS[self.color_layout]
        return LAYOUTS[self.input_kind]

    def _features(self, X: ArrayLike, method: str, *, by_kernel: bool = False) -> Array:
        """``by_kernel`` is for callers that load a kernel anyway, and have checked the images."""
        fitted = self._fitted()
        images = check_images(self, X, reset=False, stream=self.input_kind != "color")
        check_same_namespace(self, method, images, fitted.mean)
        (features,) = self._project([images], working_dtype(images), kernel_maps=int(by_kernel))
        warn_of_scale(images, self.mean_)
        return features

    def _project(
        self,
        stacks: list[Stack],
        dtype: object,
        order: np.ndarray | None = None,
        *,
        kernel_maps: int = 0,
    ) -> list[Array]:
        """The features of each stack of images, in ``order`` if it is given.

        ``kernel_maps`` is for finite images: how many maps could share the loading of a kernel.
        """
        layout = self._layout
        if kernel_maps and layout is PLAIN:
            positions = np.arange(self._map.n_features) if order is None else order
            if features := self._map.project_all(stacks, positions, kernel_maps):
                return list(features)
        projector = self._map.projector(dtype, order)

        def project(images: Array) -> Array:
            return projector(layout.arrange(images))

        return [apply(stack, project, self.n_jobs, least=layout.batch) for stack in stacks]

    # The fitted attributes are views of the map.

    def __sklearn_is_fitted__(self) -> bool:
        return "_map" in vars(self)

    def _fitted(self) -> MultilinearMap:
        check_is_fitted(self)
        return self._map

    def _by_side(self) -> dict[str, Basis]:
        """The bases under "left" and "right", or for tensors "mode 0" and so on."""
        fitted = self._fitted()
        is_matrix = fitted.mean.ndim == 2
        return {SIDES[m] if is_matrix else f"mode {m}": b for m, b in fitted.bases.items()}

    @property
    def mean_(self) -> FloatArray:
        """What is subtracted from each image."""
        mean = self._fitted().mean
        return as_result(self._layout.restore(mean[None, ...], self.image_shape_)[0, ...])

    @property
    def bases_(self) -> list[FloatArray | None]:
        """The basis of each mode; None for one that is not reduced."""
        fitted = self._fitted()
        vectors = {mode: as_result(basis.vectors) for mode, basis in fitted.bases.items()}
        return [vectors.get(mode) for mode in range(fitted.mean.ndim)]

    @property
    def left_basis_(self) -> FloatArray | None:
        """V, the basis of the first mode."""
        return self.bases_[0]

    @property
    def right_basis_(self) -> FloatArray | None:
        """U, the basis of the last mode."""
        return self.bases_[-1]

    @property
    def n_components_(self) -> int | tuple[int, ...]:
        """The number of components of each reduced mode."""
        dimensions = tuple(self._fitted().dimensions.values())
        return dimensions if len(dimensions) > 1 else dimensions[0]

    @property
    def objective_history_(self) -> dict[str, np.ndarray]:
        """The objective after each step, for the sides whose solver gave it."""
        return {side: np.array(b.history) for side, b in self._by_side().items() if b.history}

    @property
    def n_iter_(self) -> int:
        """The length of the longest history."""
        return max([1, *map(len, self.objective_history_.values())])

    @property
    def _n_features_out(self) -> int:
        return self._fitted().n_features

    def _get_state(self) -> State:
        state = super()._get_state()
        return state | {"map": self._map.to_state()} if "map" in state else state

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        if "map" in state:
            self._map = self._layout.map_type.from_state(**field(state, "map", dict))
