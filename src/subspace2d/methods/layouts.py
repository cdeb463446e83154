"""How images become the samples that a projection reduces, and back."""

from collections.abc import Callable, Mapping
from typing import Self

import numpy as np

from subspace2d.core.arrays import Array, Stack, flatten, namespace, to_numpy
from subspace2d.core.multilinear import MultilinearMap
from subspace2d.core.stacks import view
from subspace2d.solvers import quaternion


class Layout:
    """The layout of matrices and tensors, which are reduced as they are."""

    map_type = MultilinearMap
    is_flat = False
    """Whether all the pixels lie along the right side, so that there is no scheme to choose."""
    batch = 1
    """The fewest images worth projecting at once."""

    def arrange(self, images: Array) -> Array:
        """The samples of some images in memory."""
        return images

    def restore(self, samples: Array, image_shape: tuple[int, ...]) -> Array:
        """Undo `arrange`."""
        return namespace(samples).reshape(samples, (samples.shape[0], *image_shape))

    def arranged(self, images: Stack) -> Stack:
        """The samples of a stack, which stays on disk if it lies there."""
        return images if self is PLAIN else view(images, self.arrange)


class _Row(Layout):
    """An image is one row."""

    is_flat = True
    batch = 256

    def arrange(self, images: Array) -> Array:
        return flatten(images)[:, None, :]


class _Channels(Layout):
    """A colour image is 3 x hw, with a row for each channel."""

    is_flat = True
    batch = 64

    def arrange(self, images: Array) -> Array:
        return to_numpy(images).reshape(images.shape[0], -1, 3).mT

    def restore(self, samples: Array, image_shape: tuple[int, ...]) -> Array:
        return to_numpy(samples).mT.reshape(-1, *image_shape, 3)


class QuaternionMap(MultilinearMap):
    """The map of embedded quaternion matrices, whose features hold each quaternion once.

    A block has a first axis of 4, so that the parts of a quaternion lie together when it is flat.
    """

    @property
    def dimensions(self) -> dict[int, int]:
        return {mode: dimension // 4 for mode, dimension in super().dimensions.items()}

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [(4, rows // 4, columns // 4) for rows, columns in self._real.shapes]

    @property
    def _real(self) -> MultilinearMap:
        return MultilinearMap(self.bases, self.means, self.direct)

    def truncate(self, dimensions: Mapping[int, int]) -> Self:
        return super().truncate({mode: 4 * dimension for mode, dimension in dimensions.items()})

    def projector(self, dtype: object, order: np.ndarray | None = None) -> Callable[[Array], Array]:
        real, project = self._real, self._real.projector(dtype)

        def extracted(samples: Array) -> Array:
            blocks = [quaternion.extract(to_numpy(b)) for b in real.unflatten(project(samples))]
            flat = np.hstack([flatten(block.swapaxes(1, 2)) for block in blocks])
            return flat if order is None else flat.take(order, axis=1)

        return extracted

    def unflatten(self, flat: Array) -> list[Array]:
        return [np.moveaxis(to_numpy(block), 1, -1) for block in super().unflatten(flat)]

    def rebuilder(self, dtype: object, fusion: str | float) -> Callable[[Array], Array]:
        rebuild = self._real.rebuilder(dtype, fusion)
        return lambda flat: rebuild(
            np.hstack(
                [flatten(quaternion.embed(to_numpy(block)).mT) for block in self.unflatten(flat)]
            )
        )


class _Quaternions(Layout):
    """A colour image is the real 4h x 4w form of its matrix of quaternions R i + G j + B k."""

    map_type = QuaternionMap

    def arrange(self, images: Array) -> Array:
        return quaternion.embed(to_numpy(images))

    def restore(self, samples: Array, image_shape: tuple[int, ...]) -> Array:
        return quaternion.extract(to_numpy(samples))[..., 1:]


PLAIN = Layout()
LAYOUTS = {"matrix": PLAIN, "tensor": PLAIN, "vector": _Row()}
"""By ``input_kind``."""

COLOR_LAYOUTS = {"channels": _Channels(), "quaternions": _Quaternions()}
"""By ``color_layout``, for the ``input_kind`` "color"."""
