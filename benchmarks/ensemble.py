"""The random-subspace ensemble: speed, memory, and what its automatic settings are worth."""

from functools import partial

import numpy as np
from harness import QUICK, TITLES, allocated, load, noise, run, seconds, target, timed
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

import subspace2d as s2d
from subspace2d.evaluation.splits import make_splits
from subspace2d.solvers import voting

EXPONENTS = (0, 1, 2, 5, 10)
PROTOCOLS = {"orl": "5x30", "ar_60x43": "7x10", "gt_40x30": "5x10", "yaleb_48x42": "10x10"}


def splits_of(name):
    X, y = load(name)
    classes, codes = np.unique(y, return_inverse=True)
    for train, test in make_splits(f"per-class:{PROTOCOLS[name]}", classes, codes, None, 0):
        yield X[train], codes[train], X[test], codes[test]


def member_by_member(X, y, X_test, subspaces):
    method, shares = s2d.LDA2D(20).fit(X, y), np.zeros((len(X_test), y.max() + 1))
    train, test = method.feature_matrices(X), method.feature_matrices(X_test)
    for drawn in subspaces:
        member = KNeighborsClassifier(1, metric="cosine")
        member.fit(train[:, :, drawn].reshape(len(X), -1), y)
        weight = max(adjusted_rand_score(y, member.predict(None)), 0) ** 2
        shares[range(len(test)), member.predict(test[:, :, drawn].reshape(len(test), -1))] += weight
    return shares.argmax(axis=1)


def speed():
    """The ensemble's fit and prediction, beside a KNeighborsClassifier for each member."""
    X, y, X_test, _ = next(splits_of("orl"))
    model = s2d.RandomSubspace2D(pool=20, exponent=2, random_state=0)
    subspaces = model.fit(X, y).subspaces_["right"]
    ours, theirs = (
        lambda: model.fit(X, y).predict(X_test),
        partial(member_by_member, X, y, X_test, subspaces),
    )
    (fast, slow), (found, expected) = seconds(ours, theirs, repeats=9)
    auto, _ = timed(lambda: s2d.RandomSubspace2D(random_state=0).fit(X, y).predict(X_test))
    print(f"ORL: {slow:.3f} s against {fast:.3f} s; {np.sum(found != expected)} predictions differ")
    target("  times faster", slow / fast, least=20)
    print(f"  with the automatic pool and exponent: {auto:.3f} s")


def scaling():
    """The ensemble's time and memory on many images, with its default settings."""
    labels = np.arange(20_000) % 200
    images = noise(20_000, (32, 32)) // 2 + noise(200, (32, 32), 1)[labels] // 8
    model = s2d.RandomSubspace2D(random_state=0, **({"pool": 10, "exponent": 2} if QUICK else {}))
    (few, _), (many, megabytes) = (
        timed(partial(allocated, partial(model.fit, images[:n], labels[:n])), 1)
        for n in (2_000, 20_000)
    )
    print(f"Images of 32x32: 2,000 in {few:.1f} s, 20,000 in {many:.1f} s")
    target("  times as long", many / few, most=15)
    target("  MB", megabytes, most=380)


def accuracies(method, seed, X, y, X_test, truth):
    """One model, the ensemble's defaults, and the same members at each fixed exponent."""
    basis = s2d.make_method(method, n_components=5).fit(X, y)
    single = s2d.NearestNeighbor(metric="cosine").fit(basis.transform(X), y)
    model = s2d.RandomSubspace2D(method, n_components=5, random_state=seed).fit(X, y)
    votes, found = model.predict_members(X_test), [single.score(basis.transform(X_test), truth)]
    for exponent in (model.exponent_, *EXPONENTS):
        shares = voting.shares(votes, voting.weights(model.ari_, exponent), y.max() + 1)
        found.append(np.mean(shares.argmax(axis=1) == truth))
    return [*found, np.max(model.pool_)]


def accuracy():
    """The ensemble beside a single model, and beside the best fixed exponent."""
    for name in PROTOCOLS:
        for method in ("r2dlda", "b2dlda", "r2dpca"):
            runs = [accuracies(method, seed, *split) for seed, split in enumerate(splits_of(name))]
            single, auto, *fixed, _ = np.mean(runs, axis=0)
            print(
                f"{TITLES[name]} {PROTOCOLS[name]}, {method}: single {single:.3f}, ensemble "
                f"{auto:.3f}, "
                f"median pool {np.median(runs, axis=0)[-1]:.0f}, fixed b {np.round(fixed, 3)}"
            )
            target("  behind the best fixed b", max(fixed) - auto, most=0.01)
            if name == "orl" and "lda" in method:
                target("  accuracy", auto, least=0.95)


if __name__ == "__main__":
    run(speed, scaling, accuracy)
