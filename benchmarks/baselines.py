"""MPCA against TensorLy and on a file, and SRC against scikit-learn's lasso.

Run as ``python benchmarks/baselines.py [against_tensorly] [from_disk] [src]``, with the ``bench``
extra installed. Times are CPU times on one thread.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import allocated, load, run, seconds, target, timed
from numpy.lib.format import open_memmap
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import LassoLars
from sklearn.preprocessing import normalize

import subspace2d as s2d


def samples(n, shape, smooth=True, seed=0):
    """White noise, which converges slowest, or smooth fields with a little of it."""
    fields, noise = np.random.default_rng(seed).normal(size=(2, n, *shape))
    return gaussian_filter(fields, (0, *[1.5] * len(shape))) + 0.02 * noise if smooth else noise


def against_tensorly():
    """MPCA beside TensorLy's partial_tucker, each with its default stopping rule."""
    from tensorly.decomposition import partial_tucker
    from tensorly.tenalg import multi_mode_dot

    for shape, counts in [((32, 32, 10), (8, 8, 4)), ((12, 12, 8, 6), (4, 4, 3, 2))]:
        for smooth in (True, False):
            X, modes = samples(500, shape, smooth), list(range(1, len(shape) + 1))
            centred = X - X.mean(axis=0)
            (ours, theirs), (model, ((core, factors), _)) = seconds(
                partial(s2d.MPCA(counts).fit, X), partial(partial_tucker, centred, counts, modes)
            )
            error = np.linalg.norm(model.inverse_transform(model.transform(X)) - X)
            other = np.linalg.norm(multi_mode_dot(core, factors, modes) - centred)
            kind = "smooth" if smooth else "noise"
            print(f"500 x {shape} to {counts}, {kind}: {ours:.3f} s against {theirs:.2f} s")
            if len(shape) == 3:
                target("  times as fast", theirs / ours, least=20)
            target("  error above TensorLy's, %", 100 * (error / other - 1), most=0.1)


def from_disk():
    """MPCA of a memory map, which takes 0.8 GB in the folder for temporary files."""
    with tempfile.TemporaryDirectory() as folder:
        path, shape = Path(folder) / "samples.npy", (32, 32, 10)
        file = open_memmap(path, "w+", np.float32, (20_000, *shape))
        for start in range(0, len(file), 500):
            file[start : start + 500] = samples(500, shape, seed=start)
        file.flush()
        del file
        for n in (2_000, 20_000):
            fit = partial(s2d.MPCA((8, 8, 4)).fit, np.load(path, mmap_mode="r")[:n])
            print(f"{n:,} samples of 32x32x10: {timed(fit, 1)[0]:.1f} s")
            target("  MB allocated", allocated(fit), most=100)


def plain_src(rows, labels, probes, penalty=0.01):
    rows, classes, answers = normalize(rows), np.unique(labels), []
    solver = LassoLars(penalty / rows.shape[1], fit_intercept=False)
    for probe in normalize(probes):
        code = solver.fit(rows.T, probe).coef_
        residuals = [np.linalg.norm(probe - (code * (labels == c)) @ rows) for c in classes]
        answers.append(classes[np.argmin(residuals)])
    return answers


def src():
    """SRC of ORL's last five images a person, beside a lasso by scikit-learn for each."""
    images, labels = load("orl")
    train = np.arange(len(images)) % 10 < 5
    components = s2d.FlatPCA(100).fit(images[train]).transform(images)
    for name, X in {"pixels": images.reshape(400, -1) / 1.0, "100 eigenfaces": components}.items():
        model = s2d.make_method("src:regularization=0.01").fit(X[train], labels[train])
        ours, answers = timed(partial(model.predict, X[~train]))
        theirs, plain = timed(partial(plain_src, X[train], labels[train], X[~train]), 1)
        print(f"200 probes as {name}: {ours:.2f} s against {theirs:.1f} s")
        target("  the same answers, %", 100 * np.mean(answers == plain), least=99)


if __name__ == "__main__":
    run(against_tensorly, from_disk, src)
