"""Whether the scores, p-values and intervals of a comparison are true, by simulation.

Each setting draws many data sets from one population, and compares three methods on each. "a" and
"b" have the same expected score; "better" has a higher one. The table gives how often a against b
is significant at 5% (false), how often the 95% interval of a holds its true score (cover), and how
often "better" is found to beat b (power). The true score is that on fresh images, at the dimension
that is reported. Bias is the reported score less that, in points, and "on test" is the same for
``best_on_test``.

With ``over_splits``, a and b are equally good on each data set, and differ by luck in each split.
The p-value is then ``p_splits``.

    python benchmarks/calibration.py [--runs 1000] [--only TEXT] [--jobs 2]

The exit status is 1 if a setting has over 8% false findings or under 92% coverage. A bias of over
0.7 points is marked.
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np
from scipy import special
from sklearn import model_selection as selection

from subspace2d.evaluation.comparison import Comparison
from subspace2d.evaluation.grids import DimensionGrid
from subspace2d.evaluation.protocol import Protocol
from subspace2d.evaluation.scoring import make_metric
from subspace2d.evaluation.splits import make_splits

MOST_FALSE, LEAST_COVER, MOST_BIAS = 0.08, 0.92, 0.7
N_FEATURES = 8


@dataclass(frozen=True)
class Setting:
    """A population, a learner and a protocol."""

    learner: str  # "nn", "means", or "coin", whose answers are drawn and not learnt.
    cv: str
    classes: int = 20
    images: int = 200
    groups: int = 0
    accuracy: float = 0.75  # Roughly; the noise is set to give it.
    dimensions: tuple[int, int] = (1, 1)
    alike: float = 0.0  # The correlation of the noise from one dimension to the next.
    peak: float = 0.0  # How much more noise the first and last dimensions have than the middle.
    over_splits: bool = False
    select: bool = False
    uneven: bool = False  # Whether classes, or groups if there are any, differ in size.
    one_training_set: bool = False  # Whether all runs and methods share their training images.
    scoring: str = "accuracy"

    def __str__(self):
        plain = vars(Setting("", ""))
        changed = [f"{k}={v}" for k, v in list(vars(self).items())[2:] if v != plain[k]]
        return " ".join([self.learner, self.cv, *changed]).replace(", ", ",")


def macro_f1(truth, predicted):
    """As scikit-learn's "f1_macro", whose checks would take most of the time."""
    sizes = np.bincount(np.concatenate([truth, predicted]))
    hits = np.bincount(truth[truth == predicted], minlength=len(sizes))
    return np.mean(2 * hits[sizes > 0] / sizes[sizes > 0])


def sizes_to_codes(n, parts, uneven):
    edges = np.cumsum(np.linspace(1, 4 if uneven else 1, parts))
    return np.searchsorted(edges / edges[-1], (np.arange(n) + 0.5) / n)


class Population:
    """Fixed class centres. Each dimension sees them through its own noise, of the same law."""

    def __init__(self, setting):
        self.setting, n = setting, setting.images
        self.codes = sizes_to_codes(n, setting.classes, setting.uneven and not setting.groups)
        self.groups = None
        if setting.groups:  # Like sessions: each group holds every class.
            self.groups = sizes_to_codes(n, setting.groups, setting.uneven)
            self.codes = np.arange(n) % setting.classes
        self.classes = np.arange(setting.classes)
        self.centres = np.random.default_rng(0).normal(size=(setting.classes, N_FEATURES))
        scoring = macro_f1 if setting.scoring == "macro_f1" else setting.scoring
        self.metric, self.kept = make_metric(scoring, self.classes), None
        if setting.one_training_set:
            rng = np.random.default_rng(3)
            train = self.splits(rng)[0][0]
            self.kept = train, self.draw(rng, 1)[0, train]
        # The better method makes a third fewer errors.
        self.noise, self.less_noise = map(
            self.noise_for, 1 - (1 - setting.accuracy) * np.r_[1, 2 / 3]
        )

    def noise_for(self, accuracy):
        if self.setting.learner == "coin":
            return 1 / special.ndtri(accuracy)
        low, high, splits = 0.1, 3, self.splits(np.random.default_rng(1))
        for _ in range(10):
            noise, rng, hits = np.sqrt(low * high), np.random.default_rng(1), []
            for train, test in cycle(splits):
                answer = self.learner(noise * self.draw(rng, 1, self.draw(rng, 1)))
                hits += list(answer(train, test, rng)[0] == self.codes[test])
                if len(hits) > 4000:
                    break
            low, high = (noise, high) if np.mean(hits) > accuracy else (low, noise)
        return noise

    def splits(self, rng):
        cv, n, seed = self.setting.cv, len(self.codes), int(rng.integers(2**31))
        order = rng.permutation(n)
        named = {
            "ShuffleSplit": lambda: selection.ShuffleSplit(20, test_size=0.2, random_state=seed),
            "LeaveOneOut": selection.LeaveOneOut,
            "LeaveOneGroupOut": selection.LeaveOneGroupOut,
            "LeavePGroupsOut": lambda: selection.LeavePGroupsOut(2),
            "GroupShuffleSplit": lambda: selection.GroupShuffleSplit(30, random_state=seed),
            "list:one-grouped": lambda: [(self.groups < 4, self.groups >= 4)],
            "list:copies": lambda: (
                list(selection.KFold(5, shuffle=True, random_state=seed).split(order)) * 6
            ),
            "list:one-test-set": lambda: [
                (rng.choice(order[n // 4 :], n // 2, replace=False), order[: n // 4])
                for _ in range(10)
            ],
            "list:bootstrap": lambda: [
                (train, np.setdiff1d(order, train)) for train in rng.integers(n, size=(20, n))
            ],
            "list:unnamed-groups": lambda: list(
                selection.LeavePGroupsOut(2).split(order, groups=self.groups)
            ),
        }
        cv = named[cv]() if cv in named else cv
        return make_splits(cv, self.classes, self.codes, self.groups, seed)

    def draw(self, rng, n_dimensions, shared=None):
        """Noise of variance 1 for each dimension, image and feature; a third is the group's.

        Half of it is ``shared`` by all methods, since some images are hard for all.
        """
        shape = (n_dimensions, len(self.codes), 1 if self.setting.learner == "coin" else N_FEATURES)
        noise = rng.normal(size=shape)
        if self.groups is not None:
            by_group = rng.normal(size=(n_dimensions, self.setting.groups, shape[2]))
            noise = np.sqrt(2 / 3) * noise + np.sqrt(1 / 3) * by_group[:, self.groups]
        for k in range(1, n_dimensions):
            alike = self.setting.alike
            noise[k] = alike * noise[k - 1] + np.sqrt(1 - alike**2) * noise[k]
        if shared is not None:
            noise = np.sqrt(0.5) * (noise + shared)
        if self.kept is not None:
            noise[:, self.kept[0]] = self.kept[1]
        return noise

    def learner(self, noise, test_noise=None):
        """A function from a split to the answers at each dimension.

        With ``test_noise``, the test images are fresh ones of the same classes.
        """
        codes, n_classes = self.codes, len(self.classes)
        test_noise = noise if test_noise is None else test_noise
        X, queries = self.centres[codes] + noise, self.centres[codes] + test_noise

        def coin(train, test, rng):
            luck = test_noise[:, test, 0]
            return (codes[test] + (luck > 1) * rng.integers(1, n_classes, luck.shape)) % n_classes

        def nearest(references, labels, test):
            closeness = (
                queries[:, test] @ references.mT - np.vecdot(references, references)[:, None] / 2
            )
            return labels[closeness.argmax(axis=2)]

        def nn(train, test, rng):
            return nearest(X[:, train], codes[train], test)

        def means(train, test, rng):
            members = (labels := np.unique(codes[train]))[:, None] == codes[train]
            return nearest(members / members.sum(axis=1, keepdims=True) @ X[:, train], labels, test)

        return {"coin": coin, "nn": nn, "means": means}[self.setting.learner]

    def random_learner(self, scale, noise):
        """A learner that mixes new noise into this in each split, as a method with a seed does."""

        def answer(train, test, rng):
            mixed = np.sqrt(0.8) * noise + np.sqrt(0.2) * self.draw(rng, len(noise))
            return self.learner(scale * mixed)(train, test, rng)

        return answer

    def on_fresh_images(self, scale, noise, splits, rng):
        """The score at each dimension of the same training images on new test images."""
        fresh = self.draw(rng, len(noise), self.draw(rng, 1))
        answer = self.learner(scale * noise, scale * fresh)
        scores = [self.metric(self.codes[test], answer(train, test, rng)) for train, test in splits]
        return np.mean(scores, axis=0)

    def compare(self, rng):
        """What `compare` would return for one data set, and how "a" does on fresh images."""
        setting, codes, splits = self.setting, self.codes, self.splits(rng)
        metric, shared = self.metric, self.draw(rng, 1)
        (k_a, k_b), most = setting.dimensions, max(setting.dimensions)
        methods = {"a": (k_a, self.noise), "b": (k_b, self.noise), "better": (k_a, self.less_noise)}
        predictions, scores, inner, counts = {}, {}, {}, {}
        of_both = self.draw(rng, k_a, shared) if setting.over_splits else None
        for name, (k, level) in methods.items():
            key = (name, "")
            scale = level * (1 + setting.peak * np.linspace(-1, 1, k)[:, None, None] ** 2)
            if setting.over_splits:
                noise, answer = of_both, self.random_learner(scale, of_both)
            else:
                noise = self.draw(rng, k, shared)
                answer = self.learner(scale * noise)
            if name == "a":
                fresh = self.on_fresh_images(scale, noise, splits, rng)
            columns = np.arange(most).clip(max=k - 1)
            counts[name] = (columns + 1).tolist()
            predictions[key] = [answer(*split, rng)[columns] for split in splits]
            pairs = zip(splits, predictions[key], strict=True)
            scores[key] = np.array([metric(codes[test], answers) for (_, test), answers in pairs])
            if setting.select:
                inner[key] = np.array([self.inner(answer, t, rng)[columns] for t, _ in splits])
        grid = DimensionGrid(list(range(1, most + 1)), counts)
        result = Comparison(
            scores=scores,
            protocol=Protocol.from_settings({"scoring": metric.name}, grid),
            n_features=dict.fromkeys(methods, np.ones((len(splits), most))),
            selection_scores=inner or None,
            seconds={},
            splits=splits,
            classes=self.classes,
            codes=codes,
            groups=None if "unnamed" in setting.cv else self.groups,
            predictions=predictions,
            metric=metric,
        )
        return result, fresh

    def inner(self, answer, train, rng):
        folds = [(np.delete(train, np.s_[fold::3]), train[fold::3]) for fold in range(3)]
        return np.mean(
            [(answer(a, b, rng) == self.codes[b]).mean(axis=1) for a, b in folds], axis=0
        )


class Figures(NamedTuple):
    """What `simulate` found. The last two are in points."""

    false: float
    cover: float
    power: float
    score: float
    bias: float
    bias_on_test: float


def simulate(setting, runs):
    """The error rates of one setting, over so many data sets."""
    rng, p_values, reported, truths = np.random.default_rng(2), [], [], []
    p = "p_splits" if setting.over_splits else "p_value"
    with warnings.catch_warnings(action="ignore"):
        population = Population(setting)
        for _ in range(runs):
            result, fresh = population.compare(rng)
            tests = {test["other_method"]: test for test in result.paired_tests(ours="b")}
            better = tests["better"][p] if tests["better"]["difference"] < 0 else 1
            p_values.append([tests["a"][p], better])
            (row,) = (row for row in result.summary() if row["method"] == "a")
            reported.append([row[key] for key in ("low", "high", "score", "best_on_test")])
            # Nothing was picked by the mean over the dimensions, so its luck is known to be zero.
            luck = result.scores["a", ""][:, : len(fresh)].mean() - fresh.mean()
            truths.append([fresh[row["n_components"] - 1], luck])
    low, high, score, on_test = np.transpose(reported)
    truth, luck = np.mean(truths, axis=0)
    false, power = np.mean(np.array(p_values) < 0.05, axis=0)
    cover = np.mean((low <= truth) & (truth <= high))
    bias, bias_on_test = (100 * (each.mean() - luck - truth) for each in (score, on_test))
    return Figures(false, cover, power, truth, bias, bias_on_test)


def settings():
    """Each kind of cv, plain, with held-out picks, with select, and near 1."""
    one = {"one_training_set": True}
    kinds = {
        "5": {},
        "stratified:10x1": {},
        "10x5": {},
        "stratified:5x6": {},
        "2x5": {},
        "per-class:2x10": {},
        "per-class:5x30": {},
        "per-class:8x30": {},
        "first:5": one,
        "grouped:5x10": {"groups": 5},
        "ShuffleSplit": {},
    }
    for cv, extra in kinds.items():
        yield Setting("nn", cv, **extra)
    for cv in ("10x1", "5x3", "per-class:2x10", "first:5", "grouped:5x2"):
        extra = kinds.get(cv, {"groups": 5} if "grouped" in cv else {})
        yield Setting("nn", cv, dimensions=(16, 1), **extra)
        yield Setting("means", cv, dimensions=(16, 8), alike=0.95, **extra)
        yield Setting("means", cv, dimensions=(16, 16), alike=0.95, peak=0.3, **extra)
        yield Setting("means", cv, dimensions=(4, 1), select=True, **extra)
        yield Setting("nn", cv, accuracy=0.98, **extra)
        yield Setting("nn", cv, classes=2, images=100, **extra)
        yield Setting("coin", cv, dimensions=(16, 1), alike=0.95, **extra)
    yield Setting("coin", "first:20", classes=3, images=600, dimensions=(16, 1))
    yield Setting("coin", "first:20", classes=3, images=600, accuracy=0.999)
    yield Setting("coin", "5x3", accuracy=0.995, dimensions=(16, 1))
    yield Setting("means", "per-class:1x10", classes=5, images=300)
    yield Setting("nn", "per-class:3x2", classes=10, images=400)
    yield Setting("nn", "per-class:2x30", classes=100, images=600)
    yield Setting("nn", "LeaveOneOut", classes=6, images=60)
    yield Setting("nn", "grouped:5x10", groups=7)
    yield Setting("nn", "grouped:2x10", groups=4)
    yield Setting("nn", "grouped:5x4", classes=5, groups=40)
    yield Setting("coin", "grouped:5x10", groups=5)
    yield Setting("coin", "grouped:3x5", groups=8, uneven=True)
    yield Setting("coin", "grouped:5x2", groups=10, accuracy=0.97)
    yield Setting("coin", "grouped:5x1", images=2000, groups=5, accuracy=0.97)
    yield Setting("means", "LeaveOneGroupOut", groups=3)
    yield Setting("means", "LeavePGroupsOut", groups=6)
    yield Setting("nn", "GroupShuffleSplit", groups=8, uneven=True)
    yield Setting("coin", "list:one-grouped", groups=10)
    yield Setting("nn", "list:unnamed-groups", groups=6)
    for cv in ("list:copies", "list:one-test-set", "list:bootstrap"):
        yield Setting("nn", cv)
    yield Setting("coin", "list:one-test-set")
    for cv in ("per-class:2x10", "per-class:5x3", "5x3", "holdout:0.3x20"):
        yield Setting("means", cv, over_splits=True)
        yield Setting("means", cv, dimensions=(8, 8), alike=0.95, over_splits=True)
    yield Setting("coin", "per-class:5x10", accuracy=0.99, over_splits=True)
    for scoring in ("balanced_accuracy", "macro_f1"):
        yield Setting("nn", "stratified:5x1", classes=8, uneven=True, scoring=scoring)
        yield Setting("coin", "first:2", classes=8, uneven=True, scoring=scoring)
        yield Setting("coin", "first:2", classes=8, uneven=True, scoring=scoring, accuracy=0.98)


BEYOND_THE_CLAIM = [Setting("nn", "first:5"), Setting("nn", "first:1", classes=5)]
"""One split says nothing of other training images. These show the cost of reading it so."""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=1000, help="data sets for each setting")
    parser.add_argument("--only", default="", help="run the settings whose name has this text")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    options, failed = parser.parse_args(), False
    chosen = [s for s in (*settings(), *BEYOND_THE_CLAIM) if options.only in str(s)]
    print("false  cover  power  score   bias  on test  setting")
    with ProcessPoolExecutor(options.jobs) as pool:
        outcomes = pool.map(partial(simulate, runs=options.runs), chosen)
        for setting, found in zip(chosen, outcomes, strict=True):
            note = ""
            if setting in BEYOND_THE_CLAIM:
                note = "  (new training images each time, which one split cannot speak for)"
            elif found.false > MOST_FALSE or found.cover < LEAST_COVER:
                note, failed = "  FAILED", True
            elif abs(found.bias) > MOST_BIAS:
                note = "  BIASED"
            shares = (f"{share:.3f} " for share in found[:4])
            print(
                *shares,
                f"{found.bias:+.2f}    {found.bias_on_test:+.2f}  {setting}{note}",
                flush=True,
            )
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
