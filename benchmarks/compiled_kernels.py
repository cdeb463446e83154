"""What each optional fast path earns on a whole job, against the code for small problems."""

import warnings
from functools import partial
from unittest.mock import patch

import numpy as np
from harness import QUICK, data_path, load, noise, run, seconds

import subspace2d as s2d
from subspace2d.core import raw_sums, thin_products
from subspace2d.solvers import class_costs, collaborative_dual, members, neighbors, signed_sums


def earns(title, work, module, **off):
    """Print the time of some work, and how much longer it takes without this module's fast path."""

    def without():
        with patch.multiple(module, **(off or {"_COMPILED_FROM": np.inf})):
            work()

    (fast, slow), _ = seconds(work, without, repeats=2 if QUICK else 5)
    print(f"{title}: {fast:.2f} s, and {slow / fast:.2f} times as long without", flush=True)


def kernels():
    """The time of a job, and what it takes without one kernel."""
    options = {"cv": "10x1", "n_components": range(1, 11)}
    sweep = partial(s2d.compare, *load("orl"), "db2dpca", "nn", **options)
    earns("Projection, in the NN sweep of ORL", sweep, thin_products)
    sweep = partial(s2d.compare, *load("ar_60x43"), "db2dpca", "nn", **options)
    earns("Pruned search, in the NN sweep of AR", sweep, neighbors)

    ar = s2d.load_dataset(data_path("ar_60x43"), size=(30, 22))
    sweep = partial(s2d.compare, ar, None, "pca", "crc:normalize=false", cv="per-class:2x2")
    sweep = partial(sweep, n_components=range(3, 76, 3))
    earns("Class costs, in the CRC sweep of PCA on two AR images a class", sweep, class_costs)

    sweep = partial(s2d.compare, *load("ar_60x43"), "db2dpca", "crc:normalize=false")
    sweep = partial(sweep, cv="per-class:4x2", n_components=range(1, 17))
    never = {"_update_operations": lambda *sizes: np.inf}
    earns(
        "Updated codes, in the CRC sweep of four AR images a class",
        sweep,
        collaborative_dual,
        **never,
    )

    labels = np.arange(1_600) % 200
    images = noise(1_600, (32, 32)) // 2 + noise(200, (32, 32), 1)[labels] // 4
    sweep = partial(s2d.compare, images, labels, "db2dpca", "crc", cv="per-class:3x1")
    sweep = partial(sweep, n_components=range(1, 17))
    earns(
        "Float32 first, in a CRC sweep of 200 classes",
        sweep,
        collaborative_dual,
        _SCREENED_FROM=np.inf,
    )

    images, labels = noise(10_000, (112, 92)), np.arange(10_000) % 100
    fit = partial(s2d.make_method("db2dlda", n_components=10).fit, images / 255, labels)
    earns("Moments, in a DB2DLDA fit of 10,000 float64 images of 112x92", fit, raw_sums)

    labels = np.arange(2_000) % 200
    images = noise(2_000, (32, 32)) // 2 + noise(200, (32, 32), 1)[labels] // 8
    fit = partial(s2d.RandomSubspace2D(random_state=0).fit, images, labels)
    earns("Members' search, in an ensemble's fit of 2,000 images of 32x32", fit, members)

    orl = s2d.load_dataset(data_path("orl"), size=(32, 32))
    sweep = partial(s2d.compare, orl.images, orl.labels, "2dpca-l1-nongreedy", "nn")
    sweep = partial(sweep, n_components=range(1, 17), cv="per-class:5x2")
    earns("Signed sums, in the sweep of 2dpca-l1-nongreedy on ORL", sweep, signed_sums)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(kernels)
