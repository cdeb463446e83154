"""CRC's ridge, as it is taken from the training images, beside fixed ones picked on the test."""

import warnings
from unittest.mock import patch

import numpy as np
from harness import TITLES, data_path, run, target

import subspace2d as s2d
from subspace2d.solvers import collaborative_dual

CASES = [
    ("orl", (32, 32), 5),
    ("gt_40x30", None, 7),
    ("yaleb_48x42", (32, 28), 10),
    ("ar_60x43", (30, 22), 7),
    ("alphadigits", None, 10),
]
"""Each data set, its size, and its training images a class."""
RIDGES = (0.001, 0.01, 0.05, 0.3)


def curves(method):
    """Yield each data set's title, and each classifier's accuracies in percent at k = 1..16."""
    classifiers = ["crc:normalize=false", *(f"crc:regularization={r}" for r in RIDGES), "crc"]
    for name, size, each in CASES:
        data = s2d.load_dataset(data_path(name), size=size)
        options = {"n_components": range(1, 17), "cv": f"per-class:{each}x2"}
        scores = s2d.compare(data, None, method, classifiers, **options).scores
        yield TITLES[name], [100 * scores[method, each].mean(axis=0) for each in classifiers]


def dip(curve):
    """The most by which a curve lies below both an earlier and a later point of its own."""
    earlier, later = np.maximum.accumulate(curve), np.maximum.accumulate(curve[::-1])[::-1]
    return (np.minimum(earlier, later) - curve).max()


def report(method):
    for title, (raw, *fixed, chosen) in curves(method):
        best = ", ".join(f"{curve.max():.1f}" for curve in fixed)
        print(f"{title}: raw {raw.max():.1f}; ridges {RIDGES} {best}; default {chosen.max():.1f}")
        target("  points behind the best of those ridges", np.max(fixed) - chosen.max(), most=1.5)
        target(f"  deepest dip (raw: {dip(raw):.1f})", dip(chosen), most=2)


def one_sided():
    """2DPCA with CRC, at the best of k = 1..16, over two splits."""
    report("2dpca")


def direct():
    """The same for DB2DPCA."""
    report("db2dpca")


def precision():
    """How far float32 moves the ratio of a query's two least costs, in margins of a close call."""
    screened, shares, n_changed = collaborative_dual._screened, [], []

    def measured(system, condition, products, squares):
        exact = system.solved_costs(products, squares)
        single = system._replace(factor=system.factor.astype(np.float32)).solved_costs(
            products, squares
        )
        two = np.argsort(exact, axis=0)[:2]
        errors = np.take_along_axis(single, two, 0) / np.take_along_axis(exact, two, 0)
        margin = collaborative_dual._MARGIN * (len(products) + condition)
        shares.append(np.ptp(errors, axis=0).max() / margin)
        winners = screened(system, condition, products, squares)
        n_changed.append(np.count_nonzero(winners != collaborative_dual.cheapest(exact)))
        return winners

    classifiers = ["crc", *(f"crc:regularization={r}" for r in (1e-5, *RIDGES, 10))]
    with patch.object(collaborative_dual, "_screened", measured):
        for name, size, each in CASES:
            data, cv = s2d.load_dataset(data_path(name), size=size), f"per-class:{each}x1"
            methods = ["raw", "2dpca", "db2dlda"]
            s2d.compare(data, None, methods, classifiers, n_components=[4, 8, 16], cv=cv)
    target(f"The largest error in {len(shares)} systems", max(shares), most=0.5)
    target("Answers that differ from float64's", sum(n_changed), most=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(one_sided, direct, precision)
