"""What the benchmarks share: data, clocks and the printing of a target."""

import os
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import subspace2d as s2d

QUICK = "--quick" in sys.argv
"""Less data and fewer repeats: rough ratios, for trying a change."""

TITLES = {
    "alphadigits": "Alphadigits",
    "ar_60x43": "AR",
    "yaleb_48x42": "Yale B",
    "gt_40x30": "Georgia Tech",
    "orl": "ORL",
}


def data_path(name):
    """Where a real data set lies, in the folder that SUBSPACE2D_DATA names."""
    if not os.environ.get("SUBSPACE2D_DATA"):
        sys.exit("Set SUBSPACE2D_DATA to the folder of data sets (see docs/architecture.md).")
    return Path(os.environ["SUBSPACE2D_DATA"], name if name == "orl" else f"{name}.mat")


def load(name):
    """The images and labels of a real data set."""
    data = s2d.load_dataset(data_path(name))
    return data.images, data.labels


def noise(n, shape, seed=0):
    """Random 8-bit images."""
    return np.random.default_rng(seed).integers(0, 256, (n, *shape), dtype=np.uint8)


def seconds(*functions, repeats=3, clock=time.process_time):
    """The least time of each function, and its result. They take turns, to meet the same load.

    The clock is CPU time, which suits work on one thread.
    """
    least, results = np.full(len(functions), np.inf), [None] * len(functions)
    for _, position in np.ndindex(repeats, len(functions)):
        start = clock()
        results[position] = functions[position]()
        least[position] = min(least[position], clock() - start)
    return least, results


def timed(function, repeats=3, clock=time.process_time):
    """As ``seconds``, for one function."""
    (least,), (result,) = seconds(function, repeats=repeats, clock=clock)
    return least, result


def large_product(dtype=float):
    """A matrix product that runs at the machine's best rate, and its number of operations."""
    a, b = np.random.default_rng(0).random((2, 2500, 2500), dtype)
    return lambda: a @ b, 2 * 2500**3


def arithmetic(double, single, taken, allowed):
    """Print how long these float64 and float32 operations need at the machine's best rates."""
    products, operations = zip(*map(large_product, (np.float64, np.float32)), strict=True)
    rates = operations / seconds(*products)[0]
    needed = sum((double, single) / rates)
    print(
        f"  {double / 1e9:.2f} GFLOP in float64 and {single / 1e9:.2f} in float32, at "
        f"{rates[0] / 1e9:.0f} and {rates[1] / 1e9:.0f} GFLOP/s: {needed:.3f} s "
        f"of the {taken:.3f} taken; the target allows {allowed:.3f}"
    )


def allocated(function):
    """The most megabytes that Python and NumPy hold at once during a call."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def target(name, value, *, least=None, most=None):
    """Print a figure beside its target."""
    met = value >= least if most is None else value <= most
    bound = f"at least {least}" if most is None else f"at most {most}"
    print(f"{name}: {value:.4g} ({bound}: {'met' if met else 'MISSED'})", flush=True)


def run(*parts):
    """Run the parts that the command line names, or else all, with BLAS on one thread."""
    by_name = {part.__name__: part for part in parts}
    with threadpool_limits(1):
        for name in [word for word in sys.argv[1:] if word != "--quick"] or by_name:
            print(f"\n{by_name[name].__doc__}", flush=True)
            by_name[name]()
