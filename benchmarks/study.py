"""A study as papers run it: eight methods, two sets of faces, few training images, and occlusion.

Takes --quick, for two splits a condition in place of ten.
"""

import tempfile
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from harness import QUICK, allocated, data_path, noise, run, seconds, target
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sweep import RAW_CRC, CholeskyCRC

import subspace2d as s2d

SPLITS = 2 if QUICK else 10
GRIDS = {
    "pca": range(5, 76, 5),
    "kpca": range(5, 76, 5),
    "fisherfaces": range(3, 40, 3),
    **dict.fromkeys(("2dpca", "db2dpca", "f-2dpca", "2dpca-l1", "db2dlda"), range(1, 17)),
}
DATA = {"ORL": ("orl", (32, 32)), "GT": ("gt_40x30", (40, 30))}


def study(splits=SPLITS, crc=RAW_CRC, *, default_grids=False, select=False, out=None):
    """Run the study from its file, on one thread."""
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
        return s2d.Experiment.from_toml(path).run(out, n_jobs=1)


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
    """The study on the same splits, with a fit at each dimension for both kinds of test image."""
    scores, rng = {}, np.random.default_rng(0)
    for name, (source, size) in DATA.items():
        data = s2d.load_dataset(data_path(source), size=size)
        images, labels = data.images.astype(float), data.labels
        kinds = [each.reshape(len(images), -1) for each in (images, occluded(images, rng))]
        for key in (key for key in results if key[0] == name and key[2] == "none"):
            for (train, test), (method, grid) in product(results[key].splits, GRIDS.items()):
                for k in grid:
                    model = transformer(method, k, images[train], labels[train])
                    rows = model.fit_transform(kinds[0][train], labels[train])
                    queries = [model.transform(kind[test]) for kind in kinds]
                    for label, rule in ("nn", KNeighborsClassifier(1)), (RAW_CRC, CholeskyCRC()):
                        rule.fit(rows, labels[train])
                        clean, _ = (rule.score(each, labels[test]) for each in queries)
                        scores.setdefault((key, method, label), []).append(clean)
    return scores


def against_refits():
    """One split of each condition, beside a refit at every dimension with scikit-learn."""
    ours = partial(study, 1)
    (fast, slow), (results, scores) = seconds(ours, partial(refits, ours()), repeats=2)
    gaps = []
    for (key, method, classifier), theirs in scores.items():
        if method != "fisherfaces":  # scikit-learn's directions have other lengths.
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
    run(against_refits, whole, variants, classes, rerun)
