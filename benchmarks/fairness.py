"""Whether a comparison with no options given is fair: its grids, its bias and its time.

python benchmarks/fairness.py [grids] [bias] [picking_time] [ar] [--quick]
"""

import warnings

import numpy as np
from harness import QUICK, TITLES, data_path, run, seconds, target

import subspace2d as s2d

PROTOCOLS = {
    "orl": ((32, 32), "per-class:5x3"),
    "gt_40x30": (None, "per-class:7x2"),
    "yaleb_48x42": ((32, 28), "per-class:10x1"),
    "ar_60x43": ((30, 22), "first:7"),
    "alphadigits": (None, "per-class:10x1"),
}
"""Each data set's size and splits."""
CLASSIFIERS = ["nn", "crc"]


def load(name):
    return s2d.load_dataset(data_path(name), size=PROTOCOLS[name][0])


def best_scores(result):
    return {row["classifier"]: row["best_on_test"] for row in result.summary()}


def untried(method, data, result):
    """The rest of a wide search: every dimension to 40, and then every fifth.

    NMF takes minutes at a large dimension, so it gets every fourth to 40, and then 70 and 90.
    """
    estimator, (train, _) = s2d.make_method(method), result.splits[0]
    codes = result.codes[train]
    limit = min(estimator.max_components(data.images.shape[1:]), estimator.max_rank(codes) or 1e9)
    wide = {*range(1, 41), *range(40, limit, 5), limit}
    if method == "nmf":
        wide = {*range(4, 41, 4), 70, 90}
    return sorted(k for k in wide - set(result.counts[method]) if k <= limit)


def grids():
    """Points by which each method's default grid falls short of a wide search, by NN and CRC"""
    methods = [
        name
        for name in s2d.list_methods()
        if s2d.make_method(name).input_kind != "color" and name != "raw"
    ]
    for name, (_, cv) in PROTOCOLS.items():
        data, gaps = load(name), {}
        for method in methods[:: 6 if QUICK else 1]:
            default = s2d.compare(data, None, method, CLASSIFIERS, cv=cv)
            found = wide = best_scores(default)
            if rest := untried(method, data, default):
                wide = best_scores(
                    s2d.compare(data, None, method, CLASSIFIERS, cv=cv, n_components=rest)
                )
            gaps |= {(method, rule): 100 * max(wide[rule] - found[rule], 0) for rule in found}
        worst = sorted(gaps, key=gaps.get, reverse=True)[:4]
        print(
            f"  {len(gaps)} pairs, mean {np.mean([*gaps.values()]):.2f}; worst: "
            + ", ".join(f"{method} with {rule} {gaps[method, rule]:.2f}" for method, rule in worst)
        )
        target(TITLES[name], gaps[worst[0]], most=1.5)


def bias():
    """Points by which the score of five images a class exceeds that on the set's other images"""
    methods, n_draws = ["pca", "2dpca", "db2dlda"], 10 if QUICK else 40
    for name in PROTOCOLS:
        data, rng = load(name), np.random.default_rng(0)
        X, y = data.images, data.labels
        errors = {method: [] for method in methods}
        for seed in range(n_draws):
            members = [rng.permutation(np.flatnonzero(y == label)) for label in np.unique(y)]
            drawn = np.concatenate([each[:5] for each in members])
            fresh = np.concatenate([each[5:15] for each in members])
            small = s2d.compare(X[drawn], y[drawn], methods, "nn", random_state=seed)
            tried = {method: [k for k in small.counts[method] if k] for method in methods}
            splits = [(drawn[train], fresh) for train, _ in small.splits]
            truth = s2d.compare(X, y, methods, "nn", n_components=tried, cv=splits)
            for row in small.summary():
                key = row["method"], "nn"
                curve, true_curve = (each.scores[key].mean(axis=0) for each in (small, truth))
                # Nothing is picked by a mean over dimensions, so its luck averages to zero.
                luck = np.nanmean(curve - true_curve)
                true_score = true_curve[small.n_components.index(row["n_components"])] + luck
                errors[key[0]].append([row["score"] - true_score, row["best_on_test"] - true_score])
        for method, each in errors.items():
            held_out, on_test = 100 * np.mean(each, axis=0)
            error = 100 * np.std(each, axis=0, ddof=1)[0] / np.sqrt(n_draws)
            about = f"{held_out:+.2f} ± {error:.2f}, and {on_test:+.2f} for best_on_test"
            target(f"{TITLES[name]}, {method} ({about})", abs(held_out), most=0.7)


def picking_time():
    """The time of the summary and of all paired tests, as a share of the default comparison's"""
    for name, data in {"Digits": s2d.load_dataset(), "ORL": load("orl")}.items():
        result = s2d.compare(data)
        times, _ = seconds(
            lambda data=data: s2d.compare(data),
            lambda result=result: (result.summary(), result.paired_tests()),
        )
        target(name, times[1] / times[0], most=0.1)


def ar():
    """Vector methods need more dimensions than 2-D ones: AR, the first seven, NN"""
    methods = ["pca", "fisherfaces", "lda", "kda", "2dpca", "db2dlda"]
    s2d.print_results(s2d.compare(load("ar_60x43"), None, methods, "nn", cv="first:7"))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Of copies in the data, and of the edges of listed grids.
    run(grids, bias, picking_time, ar)
