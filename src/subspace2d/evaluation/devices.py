"""What ``device`` means."""

import re
from importlib.util import find_spec

import numpy as np
from array_api_compat import is_torch_array

from subspace2d.core.arrays import Array, asarray_like, to_numpy
from subspace2d.core.eigen import eigh
from subspace2d.core.threads import fork_safe_lock

_OLDEST_CUPY = 14  # Earlier arrays lack the attribute mT.

_loading = fork_safe_lock()


def to_device(images: Array, device: str | None) -> Array:
    """The images on a GPU, through PyTorch or CuPy, if ``device`` names one."""
    if device not in (None, "cpu"):
        images = _on_gpu(images, str(device))
    if is_torch_array(images):
        # PyTorch loads its solvers for GPUs on first use, and fails if two threads do so at once.
        with _loading:
            eigh(asarray_like(images, np.eye(2)))
    return images


def _on_gpu(images: Array, device: str) -> Array:
    if not re.fullmatch(r"cuda(:\d+)?", device):
        raise ValueError(f"device must be 'cpu', 'cuda' or such as 'cuda:1'; got {device!r}.")
    images = to_numpy(images)
    if images.dtype not in (np.uint8, np.float32):
        images = images.astype(float)
    if find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            return torch.asarray(images, device=device)
    if find_spec("cupy"):
        import cupy

        if int(cupy.__version__.partition(".")[0]) < _OLDEST_CUPY:
            raise ValueError(f"The device 'cuda' needs CuPy {_OLDEST_CUPY} or later, or PyTorch.")
        if device not in ("cuda", "cuda:0"):  # CuPy computes only on its thread's current GPU.
            raise ValueError(
                f"With CuPy, choose the GPU by setting CUDA_VISIBLE_DEVICES, and give the device "
                f"'cuda'; got {device!r}."
            )
        return cupy.asarray(images)
    raise ValueError("The device 'cuda' needs a GPU, and PyTorch built for CUDA or CuPy.")
