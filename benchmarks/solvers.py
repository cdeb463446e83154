"""CPU seconds of the iterative methods' sweeps, the cascade, the paper's tables, other shapes.

These have no baseline in another library. If SUBSPACE2D_BASELINE names the ``src`` of another
checkout, each piece of work is also run there, and the ratios are printed.
"""

import json
import os
import subprocess
import sys
import warnings
from contextlib import ExitStack
from itertools import product

import numpy as np
from harness import QUICK, allocated, data_path, load, noise, run, target, timed
from sklearn.model_selection import KFold

import subspace2d as s2d

ITERATIVE = ("2dpca-l1", "f-2dpca", "l2p-2dpca", "glram", "sp2dpca", "2dpca-l1-nongreedy")


def sweep(method):
    """A sweep that gives its accuracies, and the objective of one fit."""
    data = s2d.load_dataset(data_path("orl"), size=(32, 32))
    fit = s2d.make_method(method, n_components=8).fit(data.images[::2])
    options = {"cv": "per-class:5x2", "n_components": range(1, 17, 5 if QUICK else 1)}

    def work():
        result = s2d.compare(data.images, data.labels, method, "nn", **options)
        return result.scores[method, "nn"].mean(axis=0)

    return work, fit.objective_history_["right"][-1]


def shaped(case):
    """A DB2DPCA sweep of noisy 32x32 images, for a case such as "200x6 nn": classes, their size."""
    sizes, classifier = case.split()
    n_classes, size = map(int, sizes.split("x"))
    y = np.arange(n_classes * size) % n_classes
    X = noise(len(y), (32, 32)) // 2 + noise(n_classes, (32, 32), 1)[y] // 4

    def work():
        result = s2d.compare(X, y, "db2dpca", classifier, n_components=range(1, 13), cv=5)
        return result.scores["db2dpca", classifier].mean(axis=0)

    return work, None


def encode(name):
    """The cascade's histograms of 256 images."""
    images = load(name)[0][:256]
    model = s2d.FilterCascade(grid=(4, 4)).fit(images[:8])
    return lambda: model.transform(images)[:, :0].ravel(), None


def table(number):
    """Two folds of the ten behind Table 6, 7 or 8."""
    X, y = load("yaleb_48x42")
    cv = list(KFold(10, shuffle=True, random_state=0).split(X))[:2]
    s2d.compare(X[:600], y[:600], "db2dpca", n_components=[9, 10], cv=2)  # Loads the kernels.
    heights = [2, 24] if QUICK else [*(h for h in range(1, 45) if 2016 % h == 0), 48]
    study = {
        "6": lambda: {0: s2d.compare(X, y, n_components=range(1, 11 if QUICK else 31), cv=cv)},
        "7": lambda: s2d.compare_reordered(X, y, n_components=range(1, 5 if QUICK else 11), cv=cv),
        "8": lambda: s2d.compare_reshaped(X, y, heights=heights, n_shuffles=2 - QUICK, cv=cv),
    }[number]

    def work():
        results = study().values()
        return np.concatenate([r.scores[k].mean(axis=0) for r in results for k in sorted(r.scores)])

    return work, None


def serve(piece, argument):
    """Do a piece of work once for each line of the input, and print the outcome or the memory."""
    work, objective = globals()[piece](argument)
    for line in sys.stdin:
        outcome = allocated(work) if line == "memory\n" else [*timed(work, 1), objective]
        print(json.dumps(outcome, default=np.ndarray.tolist), flush=True)


def measure(piece, argument, repeats):
    """Print a piece's least time, and return it with the baseline's or else NaN.

    Each checkout has its own process. They take turns, to meet the same load.
    """
    command = [sys.executable, __file__, "--piece", piece.__name__, argument, *["--quick"] * QUICK]
    baseline, own = os.environ.get("SUBSPACE2D_BASELINE"), os.environ | {"OMP_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    times, outcomes = np.full(2, np.nan), {}
    with ExitStack() as stack:
        settings = [own, own | {"PYTHONPATH": baseline}] if baseline else [own]
        workers = [stack.enter_context(subprocess.Popen(command, env=e, **pipes)) for e in settings]
        for _, (place, worker) in product(range(repeats), enumerate(workers)):
            print(file=worker.stdin)
            seconds, *outcomes[place] = json.loads(worker.stdout.readline())
            times[place] = np.fmin(times[place], seconds)
        peaks = [float(w.communicate("memory\n")[0]) for w in workers if repeats > 1]
    line = f"{argument}: {times[0]:.3g} s"
    if baseline:
        (scores, objective), (old_scores, old) = outcomes.values()
        line += f" against {times[1]:.3g}, {times[1] / times[0]:.2f} times as fast"
        if scores:
            gaps = np.subtract(scores, old_scores)
            line += f"; accuracies differ by {gaps.mean():+.4f}, at most {np.abs(gaps).max():.4f}"
        if objective:
            line += f"; objective by {objective / old - 1:+.1e}"
    print(line + f"; {' against '.join(f'{p:.1f}' for p in peaks)} MB" * bool(peaks), flush=True)
    return times


def gain(name, times, least):
    if np.isfinite(times).all():
        target(f"{name}, times as fast as the baseline", times[1] / times[0], least=least)


def iterative():
    """Sweeps with NN on ORL at 32x32, k = 1..16, two splits of five images a person."""
    gain("  n-2dpca", measure(sweep, "n-2dpca", 3), 6)
    times = [measure(sweep, method, 7) for method in ITERATIVE]
    gain("  their geometric mean", np.exp(np.log(times).mean(axis=0)), 2.5)


def shapes():
    """Sweeps with few large classes and with many small ones."""
    for sizes, classifier in product(("20x60", "200x6"), ("nn", "crc", "svm")):
        measure(shaped, f"{sizes} {classifier}", 3)


def cascade():
    """The cascade's histograms of 256 images."""
    gain("  AR, 60x43", measure(encode, "ar_60x43", 15), 4)


def reproduction():
    """Tables 6 to 8 of `reproduce db2dpca` on Yale B, on two folds of the ten."""
    gain("  all three", sum(measure(table, number, 1) for number in "678"), 3)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:2] == ["--piece"]:
        serve(*sys.argv[2:4])
    else:
        run(iterative, shapes, cascade, reproduction)
