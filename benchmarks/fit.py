"""The fit beside the machine's limit and the fastest peers, and on data larger than memory."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import QUICK, allocated, large_product, load, noise, run, seconds, target, timed
from numpy.lib.format import open_memmap
from sklearn.decomposition import PCA, IncrementalPCA

import subspace2d as s2d

N, SHAPE, K = 4_000 if QUICK else 20_000, (112, 92), 10


def db2dpca(**settings):
    return s2d.PCA2D(K, scheme="direct", **settings)


def products_alone(depth=4):
    """What BLAS does for both float64 scatter matrices of all the images, on data in the cache."""
    laid = np.random.default_rng(0).random((SHAPE[0], depth, SHAPE[1]))
    tall, wide = laid.reshape(-1, SHAPE[1]), laid.reshape(SHAPE[0], -1)
    for _ in range(N // depth):
        _ = tall.T @ tall, wide @ wide.T


def over_limit(name, work, most=None):
    """Print a time over that of n h w (h + w) operations in a large float64 matrix product."""
    product, operations = large_product()
    (unit, own), _ = seconds(product, work, repeats=2 if QUICK else 7)
    limit = unit * N * np.prod(SHAPE) * sum(SHAPE) / operations
    title = f"{name}, {own:.2f} s over {limit:.2f}"
    target(title, own / limit, most=most) if most else print(f"{title}: {own / limit:.2f}")


def against_the_limit():
    """The fit of many images of 112x92, in multiples of the machine's limit."""
    images, labels = noise(N, SHAPE), np.arange(N) % 100
    model, lda = db2dpca(), s2d.LDA2D(K, scheme="direct")
    over_limit("DB2DPCA, uint8", partial(model.fit, images), 1.25)
    target("  MB beyond the input", allocated(partial(model.fit, images)), most=64)
    over_limit("DB2DPCA, float32", partial(model.fit, images.astype(np.float32)))
    over_limit("DB2DPCA, float64 holding 0..255", partial(model.fit, images.astype(float)), 1.4)
    over_limit("DB2DPCA, float64 in general", partial(model.fit, images / 255), 1.4)
    over_limit("  its symmetric products alone, by BLAS", products_alone)
    over_limit("DB2DLDA, uint8", partial(lda.fit, images, labels), 1.1)
    over_limit("DB2DLDA, float64 in general", partial(lda.fit, images / 255, labels))
    over_limit("transform, uint8", partial(model.fit(images).transform, images))
    fits = (partial(db2dpca(n_jobs=n).fit, images) for n in (1, 2))
    (one, two), _ = seconds(*fits, repeats=7, clock=time.perf_counter)
    print(f"Two threads against one: {one / two:.2f}")


def scatter_by_loop(images):
    mean, left, right = images.mean(axis=0), 0, 0
    for image in images:
        centred = image - mean
        left, right = left + centred @ centred.T, right + centred.T @ centred
    return np.linalg.eigh(left), np.linalg.eigh(right)


def against_peers():
    """The fit, beside other libraries."""
    import cv2
    from tensorly.decomposition import partial_tucker

    cv2.setNumThreads(1)
    faces = load("orl")[0]
    shifts = [np.roll(faces, shift, axis=2) for shift in range(-2, 4)]
    images = np.concatenate(shifts)[:2048]
    flat, eigenfaces = images.reshape(len(images), -1), cv2.face.EigenFaceRecognizer_create(50)
    ours = timed(lambda: db2dpca().fit(images))[0]
    print(f"2,048 shifted ORL faces of 112x92\nDB2DPCA: {ours:.3f} s")
    for name, work in {
        "GLRAM (ours)": lambda: s2d.PCA2D(K, scheme="alternating").fit(images),
        "FlatPCA(50) (ours)": lambda: s2d.FlatPCA(50).fit(images),
        "a NumPy loop over images": lambda: scatter_by_loop(images),
        "scikit-learn PCA(50)": lambda: PCA(50, random_state=0).fit(flat),
        "scikit-learn IncrementalPCA(50)": lambda: IncrementalPCA(50, batch_size=256).fit(flat),
        "TensorLy partial_tucker": lambda: partial_tucker(
            images - images.mean(axis=0), [K, K], modes=[1, 2], tol=1e-6
        ),
        "OpenCV Eigenfaces(50), on 1,024": lambda: eigenfaces.train(
            list(images[:1024]), np.arange(1024, dtype=np.int32)
        ),
    }.items():
        theirs = timed(work, 1)[0]
        print(f"{name}: {theirs:.2f} s, {theirs / ours:.1f} times as long", flush=True)


def from_disk():
    """The fit of a file on disk, which takes 4.1 GB in the folder for temporary files."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "images.npy"
        file = open_memmap(path, "w+", np.uint8, (10**6, 64, 64))
        for start in range(0, len(file), 10**4):
            file[start : start + 10**4] = noise(10**4, (64, 64), start)
        file.flush()
        del file

        def fit(n):
            return db2dpca().fit(np.load(path, mmap_mode="r")[:n])

        few, many = (timed(partial(fit, n), 2, time.perf_counter)[0] for n in (10**5, 10**6))
        print(f"On disk, 64x64: 100,000 images in {few:.2f} s, a million in {many:.1f} s")
        target("  times as long", many / few, most=11)
        target("  MB allocated", allocated(partial(fit, 10**6)), most=500)


if __name__ == "__main__":
    run(against_the_limit, *([] if QUICK else [against_peers, from_disk]))
