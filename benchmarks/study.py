"""A study as papers run it: eight methods, two sets of faces, few training images, and occlusion.

Takes --quick, for two splits a condition in place of ten.
"""

import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from harness import QUICK, allocated, data_path, noise, run, seconds, target
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sweep import RAW_CRC, CholeskyCRC
from threadpoolctl import threadpool_limits

import subspace2d as s2d
from subspace2d.core.processes import shared_pool

SPLITS = 2 if QUICK else 10
GRIDS = {
    "pca": range(5, 76, 5),
    "kpca": range(5, 76, 5),
    "fisherfaces": range(3, 40, 3),
    **dict.fromkeys(("2dpca", "db2dpca", "f-2dpca", "2dpca-l1", "db2dlda"), range(1, 17)),
}
DATA = {"ORL": ("orl", (32, 32)), "GT": ("gt_40x30", (40, 30))}


def study(splits=SPLITS, crc=RAW_CRC, *, default_grids=False, select=False, **options):
    """Run the study from its file, on one thread unless the options of `run` say otherwise."""
    lines = [
        "seed = 0",
        f'classifiers = ["nn", "{crc}"]',
        f'cv = ["per-class:2x{splits}", "per-class:4x{splits}"]',
        'corrupt = ["none", "block:0.2"]',
        'ours = "db2dlda"',
        f"select = {str(select).lower()}",
    ]
    for name, (source, size) in DATA.items():
        lines.append(f"datasets.{name} = {{ source = '{data_path(source)}', size = {list(size)} }}")
    for name, grid in GRIDS.items():
        table = "{}" if default_grids else f"{{ components = {list(grid)} }}"
        lines.append(f"methods.{name} = {table}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.toml")
        path.write_text("\n".join(lines))
        return s2d.Experiment.from_toml(path).run(**{"n_jobs": 1} | options)


def transformer(name, k, images, labels):
    """scikit-learn's estimator where it has one, and otherwise ours, for flat images."""
    if name == "pca":
        return PCA(k, svd_solver="full")
    if name == "kpca":
        return KernelPCA(k, kernel="rbf", gamma=0.5 / images.var(axis=0).sum())
    if name == "fisherfaces":
        pca = PCA(len(np.unique(labels)), svd_solver="full")
        return make_pipeline(pca, LinearDiscriminantAnalysis(n_components=k))
    return s2d.make_method(name, n_components=k, image_shape=images.shape[1:])


def occluded(images, rng):
    """The images, each with noise in a block that covers a fifth of it."""
    damaged, (height, width) = images.copy(), images.shape[1:]
    rows, columns = round(height * 0.2**0.5), round(width * 0.2**0.5)
    for image in damaged:
        top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
        image[top : top + rows, left : left + columns] = rng.integers(256, size=(rows, columns))
    return damaged


def refits(results):
    """The study on the same splits, with a fit at each dimension."""
    scores, rng = {}, np.random.default_rng(0)
    fits = [(method, k) for method, grid in GRIDS.items() for k in grid]
    for name, (source, size) in DATA.items():
        data = s2d.load_dataset(data_path(source), size=size)
        images, labels = data.images.astype(float), data.labels
        for key in (key for key in results if key[0] == name):
            for train, test in results[key].splits:
                known = images[train] if key[2] == "none" else occluded(images[train], rng)
                flat, asked = known.reshape(len(train), -1), images[test].reshape(len(test), -1)
                for method, k in fits:
                    model = transformer(method, k, known, labels[train])
                    rows, queries = model.fit_transform(flat, labels[train]), model.transform(asked)
                    for label, rule in ("nn", KNeighborsClassifier(1)), (RAW_CRC, CholeskyCRC()):
                        score = rule.fit(rows, labels[train]).score(queries, labels[test])
                        scores.setdefault((key, method, label), []).append(score)
    return scores


def against_refits():
    """One split of each condition, beside a refit at every dimension with scikit-learn."""
    ours = partial(study, 1)
    (fast, slow), (results, scores) = seconds(ours, partial(refits, ours()), repeats=2)
    gaps = []
    for (key, method, classifier), theirs in scores.items():
        # The blocks lie elsewhere, and scikit-learn's Fisherfaces have other lengths.
        if key[2] == "none" and method != "fisherfaces":
            measured = results[key].scores[method, classifier]
            gaps.append(np.abs(measured[~np.isnan(measured)] - theirs).max())
    print(f"{slow:.1f} s against {fast:.1f} s: {slow / fast:.1f} times faster")
    target("  largest difference in a clean score, but for Fisherfaces", max(gaps), most=0.002)


def whole():
    """The study, with fixed grids and the DB2DPCA paper's CRC."""
    study(1)  # This loads the kernels.
    (taken,), (results,) = seconds(study, repeats=2)
    shares = {}
    for key in (key for key in results if key != "settings"):
        for (_, classifier), spent in results[key].seconds.items():
            shares[classifier or "fits"] = shares.get(classifier or "fits", 0) + spent
    parts = (f"{name} {spent / sum(shares.values()):.0%}" for name, spent in shares.items())
    print(f"{taken:.1f} s: {', '.join(parts)}; {allocated(partial(study, 1)):.0f} MB at the peak")


def variants():
    """The study with the defaults, and with inner folds, against the plain one."""
    study(1)
    defaults = partial(study, crc="crc", default_grids=True)
    runs = (study, partial(study, crc="crc"), defaults, partial(study, select=True))
    (plain, unit, wide, selected), _ = seconds(*runs, repeats=1)
    print(f"Plain: {plain:.1f} s. With the default CRC: {unit / plain:.2f} times that")
    target("With the default CRC and the default grids", wide / plain, most=1.5)
    target("With select", selected / plain, most=2.5)


def _ready():
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    study(1)


def _half(_):
    study(SPLITS // 2)


def _with_new_processes():
    shared_pool().close()
    study(n_jobs=2)


def two_jobs():
    """The study with two jobs, and as two programs with half of the splits each, against one."""
    study(1)
    with ProcessPoolExecutor(2, get_context("spawn"), initializer=_ready) as pool:
        list(pool.map(time.sleep, [1, 1]))  # The programs' start is not timed.
        runs = (study, _with_new_processes, partial(study, n_jobs=2))
        (one, first, two, apart), _ = seconds(
            *runs, lambda: list(pool.map(_half, range(2))), clock=time.perf_counter
        )
    print(f"Two programs: {one / apart:.2f}. Two jobs, as a first run: {one / first:.2f}")
    target("Two jobs, as a later run", one / two, least=round(min(1.8, one / apart), 2))


def damage_levels():
    """DB2DPCA and F-2DPCA on ORL at five levels of damage to the test images, which share fits."""
    data = s2d.load_dataset(data_path("orl"), size=(32, 32))
    levels = ["none", *(f"block:0.{tenths}:on=test" for tenths in range(1, 5))]
    options = {"cv": "per-class:5x4", "components": "1-16"}

    def at(corrupt):
        s2d.Experiment({"ORL": data}, ["db2dpca", "f-2dpca"], corrupt=corrupt, **options).run(
            n_jobs=1
        )

    (together, apart), _ = seconds(partial(at, levels), lambda: list(map(at, levels)))
    print(f"{together:.1f} s, and {apart / together:.2f} times as long one level at a time")


def classes():
    """DB2DPCA at k = 1..16 on generated images of 32x32, trained on three of eight a class."""
    for n_classes in (20, 200):
        labels = np.arange(8 * n_classes) % n_classes
        images = noise(len(labels), (32, 32)) // 2 + noise(n_classes, (32, 32), 1)[labels] // 4
        options = {"n_components": range(1, 17), "cv": "per-class:3x2", "n_jobs": 1}
        names = ("nn", RAW_CRC, "crc")
        runs = [partial(s2d.compare, images, labels, "db2dpca", name, **options) for name in names]
        for name, taken, once in zip(names, seconds(*runs)[0], runs, strict=True):
            print(f"{n_classes} classes, {name}: {taken:.3f} s, {allocated(once):.0f} MB")


def rerun():
    """The study with a folder for its report, and again with nothing changed."""
    with tempfile.TemporaryDirectory() as folder:
        for title in ("First run", "Again"):
            start = time.process_time()
            study(out=folder)
            print(f"{title}: {time.process_time() - start:.1f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(against_refits, whole, variants, two_jobs, damage_levels, classes, rerun)
