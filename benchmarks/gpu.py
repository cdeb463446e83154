"""Fits and sweeps on a GPU, beside all the cores of the same machine.

It needs PyTorch built for CUDA, or CuPy, and takes the one that ``device="cuda"`` does.
Takes --quick, for a tenth of the generated images and one timing.
"""

import os
import time
import warnings
from functools import partial

os.environ["SCIPY_ARRAY_API"] = "1"  # Read when SciPy is imported.

import numpy as np
import sklearn
from harness import QUICK, load, noise, run, seconds
from threadpoolctl import threadpool_limits

import subspace2d as s2d
from subspace2d.core.arrays import to_numpy
from subspace2d.evaluation.devices import to_device

SCALE = 10 if QUICK else 1


def beside(title, on_cpu, on_gpu, repeats):
    """Print the least times of both, and return their results."""
    (cpu, gpu), results = seconds(
        on_cpu, on_gpu, repeats=1 if QUICK else repeats, clock=time.perf_counter
    )
    print(f"{title}: CPU {cpu:.3f} s, GPU {gpu:.3f} s, {cpu / gpu:.1f} times as fast", end="; ")
    return results


def fitted_basis(model, images, labels, *, dispatch):
    """Fit, and fetch the basis, which waits for the GPU to finish."""
    with sklearn.config_context(array_api_dispatch=dispatch):
        return to_numpy(model.fit(images, labels).right_basis_)


def fits():
    """Fits of 112x92 images that lie on the GPU already."""
    n = 20_000 // SCALE
    pixels = noise(n, (112, 92))
    cases = {
        "DB2DPCA, uint8": ("db2dpca", pixels, 1),
        "DB2DPCA, float32": ("db2dpca", pixels / np.float32(255), 1),
        "DB2DPCA, float64": ("db2dpca", pixels / 255, 1),
        "DB2DLDA, uint8, 200 classes": ("db2dlda", pixels, 200),
        "PCA of a tenth of them": ("pca", pixels[: n // 10], 1),
    }
    for title, (name, images, n_classes) in cases.items():
        labels = np.arange(len(images)) % n_classes
        threads = {} if name == "pca" else {"n_jobs": -1}
        on_cpu = s2d.make_method(name, n_components=10, **threads)
        on_gpu = s2d.make_method(name, n_components=10)
        with threadpool_limits(os.cpu_count()):
            ours, theirs = beside(
                title,
                partial(fitted_basis, on_cpu, images, labels, dispatch=False),
                partial(fitted_basis, on_gpu, to_device(images, "cuda"), labels, dispatch=True),
                repeats=4,
            )
        print(f"bases differ by {np.abs(ours - theirs).max():.0e}", flush=True)
    (copying,), _ = seconds(partial(to_device, pixels, "cuda"), clock=time.perf_counter)
    print(f"Copying the uint8 images to the GPU: {copying:.3f} s")


def sweeps():
    """``compare`` of DB2DPCA, with its copies to the GPU and back."""
    labels = np.arange(10_000 // SCALE) % 200
    generated = noise(len(labels), (32, 32)) // 2 + noise(200, (32, 32), 1)[labels] // 7
    cases = {
        "ORL, k = 1..16, four images a class": (*load("orl"), 16, "per-class:4x10"),
        "AR, k = 1..10, ten folds": (*load("ar_60x43"), 10, "10x1"),
        "Yale B, k = 1..30, ten folds": (*load("yaleb_48x42"), 30, "10x1"),
        "Generated 32x32, 200 classes, k = 1..16, five folds": (generated, labels, 16, "5x1"),
    }
    for title, (X, y, most, cv) in cases.items():
        print(title)
        for name in ("nn", "crc", "crc:normalize=false"):
            options = {"n_components": range(1, most + 1), "cv": cv, "n_jobs": -1}
            on_cpu = partial(s2d.compare, X, y, "db2dpca", name, **options)
            results = beside(f"  {name}", on_cpu, partial(on_cpu, device="cuda"), repeats=2)
            ours, theirs = (result.scores["db2dpca", name].mean(axis=0) for result in results)
            print(f"accuracies differ by {np.abs(ours - theirs).max():.4f}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(fits, sweeps)
