"""Whether the p-values and intervals of reconstruction and clustering are true, by simulation.

Each setting draws many data sets of square images from a population that is the same when
transposed. 2DPCA and A2DPCA then have the same expected score at every dimension, so a finding
that they differ is false. The table gives how often that is significant at 5% (false), and how
often 2DPCA's 95% interval holds its mean over all the data sets (cover). The bias is that mean,
less the mean at the truly best dimension. Power is how often 2DPCA is found to beat itself with one
component, which it does by the gap; that is tried on every fourth data set.

    python benchmarks/task_calibration.py [--runs 200] [--only TEXT]

The exit status is 1 if a setting has over 8% false findings.
"""

import argparse
import warnings
from dataclasses import dataclass

import numpy as np

import subspace2d as s2d

MOST_FALSE = 0.08
SIDE = 4
WEAKER = "2dpca:n_components=1"


@dataclass(frozen=True)
class Setting:
    """A task, a population and a protocol."""

    task: str
    cv: str | None
    classes: int = 10
    images: int = 100
    noise: float = 1.0
    dimensions: tuple[int, ...] = (2,)
    corrupt: str | None = None
    groups: int = 0
    heavy_tails: bool = False  # Whether the images' noise differs widely in size.

    def __str__(self):
        plain = vars(Setting("", ""))
        changed = [f"{k}={v}" for k, v in list(vars(self).items())[2:] if v != plain[k]]
        return " ".join([self.task, str(self.cv), *changed]).replace(", ", ",")

    def compare(self, rng, methods):
        """The result on one data set. With one split, the training images are always the same."""
        labels = np.arange(self.images) % self.classes
        centres = np.random.default_rng(0).normal(size=(self.classes, SIDE, SIDE))
        noise = rng.normal(size=(self.images, SIDE, SIDE))
        if self.heavy_tails:
            noise *= rng.lognormal(0, 0.7, (self.images, 1, 1))
        groups = None
        if self.groups:
            groups = np.arange(self.images) * self.groups // self.images
            noise += 0.7 * rng.normal(size=(self.groups, SIDE, SIDE))[groups]
        if str(self.cv).startswith("first:"):
            n_train = int(self.cv.removeprefix("first:")) * self.classes
            fixed = np.random.default_rng(2).normal(size=(n_train, SIDE, SIDE))
            noise[:n_train] = (fixed + fixed.mT) / np.sqrt(2)
        decay = np.outer(*[0.75 ** np.arange(SIDE)] * 2)
        images = decay * ((centres + centres.mT)[labels] / np.sqrt(2) + self.noise * noise)
        return getattr(s2d, f"compare_{self.task}")(
            images,
            labels,
            methods,
            n_components=self.dimensions,
            cv=self.cv,
            groups=groups,
            corrupt=self.corrupt,
            ours="2dpca",
            random_state=int(rng.integers(2**31)),
        )


def simulate(setting, runs):
    """For each metric: false findings, coverage, bias, power, the gap and the score."""
    rng, rows = np.random.default_rng(1), {}
    for run in range(runs):
        methods = ["2dpca", "a2dpca"] if run % 4 else ["2dpca", "a2dpca", WEAKER]
        with warnings.catch_warnings(action="ignore"):
            result = setting.compare(rng, methods)
        for each in result.by_metric():
            (ours,) = [row for row in each.summary() if row["method"] == "2dpca"]
            tests = {test["other_method"]: test for test in each.paired_tests()}
            power = gap = np.nan
            if weaker := tests.get(WEAKER):
                gap = weaker["difference"]
                power = weaker["p_value"] < 0.05 and gap > 0
            rows.setdefault(each.score_name, []).append(
                [
                    tests["a2dpca"]["p_value"] < 0.05,
                    power,
                    gap,
                    *(ours["score"], ours["low"], ours["high"]),
                    *each.scores["2dpca", ours["classifier"]].mean(axis=0),
                ]
            )
    for metric, table in rows.items():
        false, power, gap, score, low, high, *by_dimension = np.array(table).T
        cover = np.mean((low <= score.mean()) & (score.mean() <= high))
        bias = score.mean() - np.mean(by_dimension, axis=1).max()
        yield metric, (false.mean(), cover, bias, np.nanmean(power), np.nanmean(gap), score.mean())


def settings():
    """Each kind of split for reconstruction; for clustering, also few classes and picks."""
    for cv in ("stratified:10x1", "stratified:5x2", "per-class:2x10", "holdout:0.3x10", "first:5"):
        yield Setting("reconstruction", cv)
    yield Setting("reconstruction", None)
    yield Setting("reconstruction", "per-class:2x10", images=400)
    yield Setting("reconstruction", "per-class:4x10", corrupt="block:0.3")
    yield Setting("reconstruction", "stratified:5x1", corrupt="block:0.3:on=both")
    yield Setting("reconstruction", "stratified:5x2", heavy_tails=True)
    yield Setting("reconstruction", "grouped:5x2", groups=10)
    yield Setting("clustering", "holdout:0.5x10", noise=0.7)
    yield Setting("clustering", "holdout:0.5x10", classes=2, noise=1.8)
    yield Setting("clustering", "holdout:0.5x5", classes=4, dimensions=(2, 3, 4))
    yield Setting("clustering", "stratified:5x1", classes=4, images=200)
    yield Setting("clustering", "per-class:5x5", classes=3, images=300, noise=1.3)
    yield Setting("clustering", "first:10", classes=3, images=300, noise=1.3)
    yield Setting("clustering", "first:5", noise=0.7, dimensions=(2, 3, 4))
    yield Setting("clustering", "grouped:2x3", classes=4, images=200, groups=10)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=200, help="data sets for each setting")
    parser.add_argument("--only", default="", help="run the settings whose name has this text")
    options, failed = parser.parse_args(), False
    print(" false   cover    bias   power     gap   score  metric    setting")
    for setting in settings():
        if options.only not in str(setting):
            continue
        for metric, figures in simulate(setting, options.runs):
            note = "  FAILED" if figures[0] > MOST_FALSE else ""
            failed |= bool(note)
            print(
                *(f"{figure:6.3f} " for figure in figures),
                f"{metric:9} {setting}{note}",
                flush=True,
            )
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
