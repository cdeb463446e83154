"""The 2DPCA family: robustness, the speed of its solvers, and one side against direct fusion.

Run as ``python benchmarks/family.py [robust] [speed] [outside] [direct]``, with the data sets in
the folder that SUBSPACE2D_DATA names. "direct" takes some minutes. Times are CPU times on one
thread.
"""

import itertools
import re
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from harness import data_path, load, run, seconds, target

import subspace2d as s2d
from subspace2d.evaluation.corruption import read_damage

SETS = ("yaleb_48x42", "ar_60x43", "alphadigits")
COUNTS = (4, 8)
MEASURES = ("NN, %", "CRC, %", "error", "error, least squares")
SPLITS, PER_CLASS = 3, 5
SETTINGS = {"g2dpca": "g2dpca:s=1.5:p=1.5"}  # Its defaults would repeat 2dpca-l1.


def one_sided():
    """Every grey method of the right side, and the one-sided form of SP2DPCA."""
    for name in s2d.list_methods():
        if name == "diapca":  # Its basis already mixes rows and columns.
            continue
        method = s2d.make_method(name)
        if method.get_params().get("scheme") == "right" and method.input_kind != "color":
            yield SETTINGS.get(name, name)
    yield "sp2dpca:scheme=right"


def error(method, images):
    rebuilt = method.inverse_transform(method.transform(images))
    return np.linalg.norm(rebuilt - images, axis=(1, 2)).mean()


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def robust():
    """Fit on half of Georgia Tech, a fifth of it damaged; rebuild the clean other half."""
    images, labels = load("gt_40x30")
    damages = ("block:0", "block:0.2", "salt-pepper:0.2")
    print("Error against 2dpca's at k = 15: the mean over five seeds, and the worst seed")
    row("method", *damages)
    errors = {}
    for name in one_sided():
        for damage, seed in itertools.product(damages, range(5)):
            rng = np.random.default_rng(seed)
            train, test = np.array_split(rng.permutation(len(images)), 2)
            method = s2d.make_method(name, n_components=15)
            method.fit(read_damage(damage).apply(images[train], "train", rng), labels[train])
            errors.setdefault((name, damage), []).append(error(method, images[test]))
        ratios = [np.divide(errors[name, damage], errors["2dpca", damage]) for damage in damages]
        row(name, *(f"{ratio.mean():.2f} ({ratio.max():.2f})" for ratio in ratios))
    row("2dpca's error", *(f"{np.mean(errors['2dpca', damage]):.0f}" for damage in damages))


def per_image_l1(images, count):
    """2DPCA-L1 as it is published, with the same start and stopping rule as ours."""
    original = images - images.mean(axis=0)
    starts = np.linalg.eigh(sum(x.T @ x for x in original))[1][:, ::-1]
    basis = starts[:, :0]
    for u in starts.T[:count]:
        deflation = np.eye(len(u)) - basis @ basis.T
        deflated, before = [x @ deflation for x in original], np.nan
        while True:
            v = sum(np.sign(x @ u) @ x for x in deflated)
            if abs(v @ u - before) <= 1e-4 * before:
                break
            u, before = v / np.linalg.norm(v), v @ u
        basis = np.column_stack([basis, u])
    return basis


def fitter(name, images, count=15, **settings):
    return lambda: s2d.make_method(name, n_components=count, **settings).fit(images)


def speed():
    """The speed of the solvers."""
    clean = load("gt_40x30")[0]
    damaged = read_damage("block:0.2").apply(clean, "train", np.random.default_rng(0))
    print("Georgia Tech, k = 15. One step in plain 2dpca fits of the same images, and a whole fit")
    row("method", "step, float64", "step, 8-bit", "steps", "whole fit")
    for name in ("f-2dpca", "l2p-2dpca", "angle-2dpca", "area-2dpca", "r1-2dpca", "n-2dpca"):
        ratios, repeats = [], 2 if name == "n-2dpca" else 9
        for images in (damaged / 255, damaged):
            runs = [fitter(name, images, max_iter=steps, tol=0) for steps in (1, 4)]
            with warnings.catch_warnings(action="ignore"):
                (short, long), fits = seconds(*runs, repeats=repeats)
            (plain,), _ = seconds(fitter("2dpca", images), repeats=15)
            ratios.append((long - short) / (fits[1].n_iter_ - fits[0].n_iter_) / plain)
        (whole,), (fit,) = seconds(fitter(name, damaged), repeats=repeats)
        row(name, *(f"{ratio:.1f}" for ratio in ratios), fit.n_iter_, f"{whole * 1e3:.0f} ms")
    print(f"A plain fit of the 8-bit images: {plain * 1e3:.1f} ms")

    (ours, loop), (fit, basis) = seconds(
        fitter("2dpca-l1", clean), lambda: per_image_l1(clean, 15), repeats=7
    )
    np.testing.assert_allclose(np.abs(fit.right_basis_), np.abs(basis), atol=1e-8)
    print(f"2dpca-l1: {ours * 1e3:.0f} ms, {loop / ours:.1f} times as fast as a per-image loop")

    wide = np.cumsum(np.random.default_rng(0).normal(size=(100, 8, 4000)), axis=2)
    (ours, dense), _ = seconds(
        fitter("lanczos-2dpca", wide, 8), fitter("2dpca", wide, 8), repeats=1
    )
    print(f"100 random walks of 8 x 4000, k = 8: Lanczos {ours:.2f} s, dense {dense:.2f} s")


def outside():
    """The iterative method of docs/own-methods.md beside f-2dpca: NN, k = 1..16, two splits."""
    page = (Path(__file__).parents[1] / "docs" / "own-methods.md").read_text(encoding="utf-8")
    names = {"__name__": __name__}
    exec(re.search(r"(?s)## An iterative method.*?```python\n(.*?)```", page)[1], names)
    orl = s2d.load_dataset(data_path("orl"), size=(32, 32))
    sets = {"ORL at 32x32": (orl.images, orl.labels), "Georgia Tech": load("gt_40x30")}
    for title, data in sets.items():
        sweep = partial(s2d.compare, *data, cv="per-class:5x2", n_components="1-16", n_jobs=1)
        runs = [partial(sweep, {"m": m}, "nn") for m in (names["Reweighted2D"](), "f-2dpca")]
        with warnings.catch_warnings(action="ignore"):
            (theirs, ours), results = seconds(*runs, repeats=15)
        np.testing.assert_array_equal(*(result.scores["m", "nn"] for result in results))
        target(f"{title}: {theirs:.3f} s against {ours:.3f}; ratio", theirs / ours, most=1.2)


def within_budget(name, images, count):
    """The left count, and the most even direct pair, that store no more than the right side."""
    stand_in = name if "n_strips" in s2d.make_method(name).get_params() else "2dpca"

    def stored(scheme, components):
        return fitter(stand_in, images[:9], components, scheme=scheme)().transform(images[:1]).size

    budget, counts = stored("right", count), range(1, 2 * count)
    pairs = [(k + extra, k) for k in range(1, count) for extra in (0, 1)]
    left = max(k for k in counts if stored("left", k) <= budget)
    return left, max(pair for pair in pairs if stored("direct", pair) <= budget)


def forms(name, images, labels, count):
    """Each of MEASURES for the right side, the left, and direct at equal k and equal numbers."""
    left, pair = within_budget(name, images, count)
    results = np.zeros((4, len(MEASURES)))
    for seed in range(SPLITS):
        order = np.random.default_rng(seed).permutation(len(images))
        train = np.concatenate([order[labels[order] == c][:PER_CLASS] for c in np.unique(labels)])
        test = np.setdiff1d(order, train)
        choices = [("right", count), ("left", left), ("direct", count), ("direct", pair)]
        for result, (scheme, components) in zip(results, choices, strict=True):
            method = s2d.make_method(name, n_components=components, scheme=scheme)
            features = method.fit_transform(images[train], labels[train])
            probes = method.transform(images[test])
            for column, judge in enumerate([s2d.NearestNeighbor(), s2d.CRC(normalize=False)]):
                result[column] += 100 * judge.fit(features, labels[train]).score(
                    probes, labels[test]
                )
            result[2] += error(method, images[test[::4]])
            result[3] += error(method.set_params(fusion="least-squares"), images[test[::4]])
    return results / SPLITS


def against(results, others):
    """The median gain in each accuracy or ratio of each error, and how many methods do better."""
    gains, ratios = (results - others).T[:2], (results / others).T[2:]
    return [f"{np.median(gain):+.1f} ({np.sum(gain > 0)})" for gain in gains] + [
        f"{np.median(ratio):.2f} ({np.sum(ratio < 1)})" for ratio in ratios
    ]


def direct():
    """One side against direct fusion."""
    print("Each cell: right side / left, equal numbers / direct, equal k / direct, equal numbers")
    summary = {"at equal k": [], "at equal numbers": [], "at equal numbers, best side": []}
    for data, count in itertools.product(SETS, COUNTS):
        images, labels = load(data)
        budget = within_budget("2dpca", images, count)
        print(f"\n{data}, k = {count}; left count and direct pair:", *budget)
        row("method", *MEASURES)
        found = []
        for name in one_sided():
            found.append(results := forms(name, images, labels, count))
            row(name, *(" / ".join(f"{v:.4g}" for v in column) for column in results.T))
        right, left, same_count, same_size = np.swapaxes(found, 0, 1)
        best = np.hstack([np.maximum(right, left)[:, :2], np.minimum(right, left)[:, 2:]])
        pairs = [(same_count, right), (same_size, right), (same_size, best)]
        for rows, pair in zip(summary.values(), pairs, strict=True):
            rows.append((data, count, *against(*pair)))
    for title, rows in summary.items():
        print(f"\nDirect against one side, {title}: the median of {len(found)} methods (wins)")
        for cells in [("data", "k", *MEASURES), *rows]:
            row(*cells)


if __name__ == "__main__":
    run(robust, speed, outside, direct)
