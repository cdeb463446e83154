"""Intervals and p-values claim no more than the splits allow."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import LeavePGroupsOut

import subspace2d as s2d
from subspace2d.evaluation import picking, statistics
from subspace2d.evaluation.grids import DimensionGrid
from subspace2d.evaluation.protocol import Protocol
from subspace2d.evaluation.results import Results
from subspace2d.evaluation.scoring import make_metric
from subspace2d.evaluation.splits import make_splits
from subspace2d.report import summary_tables

CLASSES, CODES, GROUPS = np.arange(3), np.arange(120) % 3, np.arange(120) // 24


def hits(rate, counts=1, seed=0):
    return np.random.default_rng(seed).random((counts, len(CODES))) < rate


def comparison(cv, a, b, groups=None, scoring=None):
    """Two methods that are right on the same images, (counts, images), in every split."""
    splits, metric = make_splits(cv, CLASSES, CODES, groups, 0), make_metric(scoring, CLASSES)
    columns = np.arange(max(len(a), len(b)))
    right = {"a": a[columns.clip(max=len(a) - 1)], "b": b[columns.clip(max=len(b) - 1)]}
    answers = {(m, "nn"): (CODES + ~rows) % 3 for m, rows in right.items()}
    used = {m: np.minimum(columns + 1, len(h)).tolist() for m, h in (("a", a), ("b", b))}
    grid = DimensionGrid((columns + 1).tolist(), used)
    return s2d.Comparison(
        scores={
            key: np.array([metric(CODES[test], rows[:, test]) for _, test in splits])
            for key, rows in answers.items()
        },
        predictions={key: [rows[:, test] for _, test in splits] for key, rows in answers.items()},
        protocol=Protocol.from_settings({"scoring": metric.name}, grid),
        n_features=dict.fromkeys("ab", np.ones((len(splits), len(columns)))),
        selection_scores=None,
        seconds={},
        splits=splits,
        classes=CLASSES,
        codes=CODES,
        groups=groups,
        metric=metric,
    )


def p_value(result):
    return result.paired_tests()[0]["p_value"]


def bounds(result, method="a"):
    return next((r["low"], r["high"]) for r in result.summary() if r["method"] == method)


A, B = hits(0.75), hits(0.6, seed=1)


def test_folds_get_nadeau_and_bengios_interval_and_test():
    result = comparison("5x2", A, B)
    a, b = (result.scores[method, "nn"][:, 0] for method in "ab")
    t = stats.ttest_rel(a, b).statistic / np.sqrt(1 + 10 / 4)
    assert p_value(result) == pytest.approx(2 * stats.t.sf(abs(t), 9))
    half = stats.t.ppf(0.975, 9) * np.sqrt((1 / 10 + 1 / 4) * a.var(ddof=1))
    assert bounds(result) == pytest.approx((a.mean() - half, a.mean() + half))


def test_few_training_images_get_the_tighter_bound():
    result = comparison("per-class:2x10", hits(0.9), B)
    result.scores["a", "nn"][:, 0] += np.tile([-0.05, 0.05], 5)  # The training images' luck.
    gaps = result.scores["a", "nn"][:, 0] - result.scores["b", "nn"][:, 0]
    bound = (1 + 1 / 19) * stats.sem(hits(0.9)[0] * 1 - B[0]) + gaps.std(ddof=1) / np.sqrt(19)
    t = gaps.mean() / np.sqrt(bound**2 + gaps.var(ddof=1) / 10)
    assert 2 * stats.norm.sf(t) < p_value(result) < 2 * stats.t.sf(t, 50)
    assert t > 3 * gaps.mean() / np.sqrt((1 / 10 + 19) * gaps.var(ddof=1))


@pytest.mark.parametrize("groups", [GROUPS, None])
def test_copies_of_splits_add_nothing_and_are_warned_of(groups):
    once = replace(comparison("grouped:5x1", A, B, GROUPS), groups=groups)
    with pytest.warns(UserWarning, match="50 splits repeat themselves: 5 are distinct"):
        often = comparison(once.splits * 10 if groups is None else "grouped:5x10", A, B, groups)
    assert p_value(often) == pytest.approx(p_value(once))
    assert bounds(often) == pytest.approx(bounds(once))
    assert "5 distinct splits" in often.describe_tests()[0].text


@pytest.mark.parametrize("groups", [GROUPS, None])
def test_other_deals_of_the_same_groups_are_no_surer_than_a_test_on_the_groups(groups):
    splits = list(LeavePGroupsOut(2).split(CODES, groups=GROUPS))
    with pytest.warns(UserWarning, match="count them as 5"):
        result = comparison(splits, A, B, groups)
    on_groups = stats.ttest_rel(A.reshape(5, -1).mean(axis=1), B.reshape(5, -1).mean(axis=1))
    assert on_groups.pvalue <= p_value(result) < 0.5


def test_one_split_of_groups_counts_the_groups():
    result = comparison([(GROUPS < 1, GROUPS >= 1)], A, B, GROUPS)
    a, b = (rows.reshape(5, -1)[1:] for rows in (A, B))
    mcnemar = stats.binomtest((a & ~b).sum(), (a != b).sum()).pvalue
    on_groups = stats.ttest_rel(a.mean(axis=1), b.mean(axis=1)).pvalue
    assert p_value(result) == pytest.approx(max(on_groups, mcnemar))
    assert on_groups > mcnemar


def test_splits_that_share_their_test_images_add_both_errors():
    result = comparison([(np.arange(j, 60, 2), np.arange(60, 120)) for j in range(8)], A, B)
    result.scores["a", "nn"][:, 0] += np.tile([-0.05, 0.05], 4)
    ratio = 60 / np.mean([len(train) for train, _ in result.splits])
    error = np.sqrt(stats.sem(A[0, 60:] * 1) ** 2 + (1 / 8 + ratio) * 0.05**2 * 8 / 7)
    assert 1.96 < (A[0, 60:].mean() - bounds(result)[0]) / error < stats.t.ppf(0.975, 7)


def plain_held_out(right, parts):
    """The mean hit of each image, (dimensions, images), at the best dimension of the others."""
    found = np.zeros(parts.shape)
    for deal, image in np.ndindex(parts.shape):
        others = parts[deal] != parts[deal, image]
        found[deal, image] = right[right[:, others].sum(axis=1).argmax(), image]
    return found.mean()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(2, 6), st.integers(0, 99), st.sampled_from(["5x2", "grouped:5x1"]))
def test_each_image_is_scored_at_the_best_dimension_of_the_other_parts(n_dimensions, seed, cv):
    right, groups = hits(0.7, n_dimensions, seed), GROUPS if "grouped" in cv else None
    result = comparison(cv, right, B, groups)
    (row,) = (row for row in result.summary() if row["method"] == "a")
    parts = picking.deal(np.arange(120) if groups is None else groups)
    assert row["score"] == pytest.approx(plain_held_out(right, parts))
    assert row["best_on_test"] == pytest.approx(right.mean(axis=1).max())
    assert right[row["n_components"] - 1].mean() == pytest.approx(row["best_on_test"])


@pytest.mark.parametrize("scoring", [None, "f1_macro"])
def test_a_dimension_that_is_best_by_luck_on_one_part_does_not_score_there(scoring):
    right = np.ones((2, 120), bool)
    right[0, :20], right[1, 24::12] = False, False  # The second is better only in group 0.
    result = comparison("grouped:5x1", right, B, GROUPS, scoring)
    row = result.summary()[0]
    assert (row["n_components"], row["accuracy"]) == (2, pytest.approx(1 - 28 / 120))
    assert row["score"] < row["best_on_test"] - 0.1


@pytest.mark.parametrize(
    ("cv", "n_folds"), [("5x4", 5), ("per-class:9x6", 1), ("holdout:0.3x5", 1)]
)
def test_p_splits_is_a_paired_t_test_on_whole_repeats(cv, n_folds):
    result = comparison(cv, A, B)
    result.scores["a", "nn"][:, 0] += np.random.default_rng(0).normal(0, 0.1, len(result.splits))
    a, b = (result.scores[method, "nn"].reshape(-1, n_folds).mean(axis=1) for method in "ab")
    assert result.paired_tests()[0]["p_splits"] == pytest.approx(stats.ttest_rel(a, b).pvalue)


@pytest.mark.filterwarnings("ignore:The .* splits repeat")
@pytest.mark.parametrize(
    "cv",
    [
        "10x1",
        "first:5",
        "leave-one-out",
        [(np.arange(60), np.arange(60, 120)), (np.arange(60, 120), np.arange(60))] * 5,
        [(np.arange(30), np.arange(start, start + 30)) for start in (30, 60, 90)],
        [(np.arange(start, start + 30), np.arange(90, 120)) for start in (0, 9, 18)],
        [(np.arange(end), np.arange(end, end + 30)) for end in (30, 60, 90)],
    ],
)
def test_splits_that_are_not_random_repeats_have_no_p_splits(cv):
    (test,) = comparison(cv, A, B).paired_tests()
    assert test["p_splits"] is test["p_splits_holm"] is None


def test_tables_mark_the_claim_that_was_asked_for(make_images):
    data = make_images(classes=4, each=12, noise=120)
    options = {"n_components": {"pca": 2, "2dpca": 2}, "cv": "per-class:3x40", "ours": "2dpca"}
    tables = {}
    for claim in ("new-images", "splits"):
        result = s2d.compare(*data, ["pca", "2dpca"], "nn", claim=claim, **options)
        (tables[claim],) = summary_tables.scores(Results.read(result))
    (test,) = result.paired_tests()
    assert test["p_splits"] < 0.05 < test["p_value"]
    assert [table.texts()[0][1][-1] in "*†" for table in tables.values()] == [False, True]
    assert "on new images" in tables["new-images"].note
    assert "on this data set over random splits" in tables["splits"].note
    with pytest.raises(ValueError, match="two or more independent repeats"):
        s2d.compare(*data, claim="splits")


def test_counts_that_agree_cost_nothing():
    result, alone = comparison("5x3", A.repeat(16, axis=0), B), comparison("5x3", A, B)
    assert (p_value(result), *bounds(result)) == pytest.approx((p_value(alone), *bounds(alone)))


@pytest.mark.filterwarnings("ignore:The .* splits repeat")
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sampled_from(["2", "10x3", "first:9", "per-class:2x5", "per-class:38x4", "grouped:3x4"]),
    st.sampled_from([0, 0.5, 0.97, 0.99, 1]),
    st.integers(1, 3),
    st.integers(0, 99),
)
def test_no_interval_is_narrower_than_wilsons(cv, rate, counts, seed):
    result = comparison(cv, hits(rate, counts, seed), B, GROUPS if "grouped" in cv else None)
    n = len(np.unique(np.concatenate([test for _, test in result.splits])))
    for row in result.summary():
        z, share = stats.norm.ppf(0.975), row["accuracy"]
        low, high = np.sort(np.roots([1 + z**2 / n, -2 * share - z**2 / n, share**2]))
        assert 0 <= row["low"] <= low + 1e-9 and high - 1e-9 <= row["high"] <= 1
    assert 0 < p_value(result) <= 1


@pytest.mark.parametrize("n", [40, 200, 1000])
def test_the_interval_for_a_share_covers_near_one(n):
    errors = np.arange(n + 1)
    low = np.array([statistics.wilson_low(x / n, n) for x in errors])
    rates = np.linspace(0.01, 12, 600)[:, None] / n
    covered = (low <= rates) & (rates <= 1 - low[::-1])
    assert (stats.binom.pmf(errors, n, rates) * covered).sum(axis=1).min() > 0.92


@pytest.mark.parametrize("rate", [0.8, 1])
def test_a_function_gets_an_interval_on_its_own_scale(rate):
    def percent(truth, predicted):
        return 100 * metrics.accuracy_score(truth, predicted)

    plain, scaled = (comparison("first:5", hits(rate), B, scoring=s) for s in (None, percent))
    assert np.array(bounds(scaled)) / 100 == pytest.approx(bounds(plain), abs=0.025)
    assert bounds(scaled)[0] < 99 and bounds(scaled)[1] <= 100
    assert p_value(scaled) < 0.05


def test_an_interval_keeps_to_a_named_metrics_range():
    assert bounds(comparison("2", hits(0.1), B, scoring="f1_macro"))[0] == 0


def test_variants_with_inner_scores_are_ranked_by_them(make_images):
    methods = ["2dpca:n_components=1", "2dpca:n_components=3", "pca"]
    result = s2d.compare(*make_images(each=8), methods, ["nn"], n_components=2, cv=2, select=True)
    keys = [(method, "nn") for method in methods]
    scores, inner = (
        {key: np.full((2, 1), value) for key, value in zip(keys, values, strict=True)}
        for values in ([0.9, 0.7, 0.8], [0.5, 0.6, 0.1])
    )
    rows = replace(result, scores=scores, selection_scores=inner).summary()
    assert [(row["method"], row["ranked_on"]) for row in rows] == [
        ("pca", "test"),
        (methods[1], "training"),
        (methods[0], "training"),
    ]
    rows = replace(result, scores=scores, selection_scores=None).summary()
    assert [(row["score"], row["ranked_on"]) for row in rows] == [
        (s, "test") for s in (0.9, 0.8, 0.7)
    ]


def test_one_image_a_class_is_named_as_the_cause(make_images):
    with pytest.raises(ValueError, match=r"3 classes has only one image.*Add images"):
        s2d.compare(*make_images(each=1))


def test_the_best_of_16_counts_on_one_split_is_seldom_a_false_finding():
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "calibration.py"))
    setting = benchmark["Setting"]("coin", "first:20", classes=3, images=600, dimensions=(16, 1))
    found = benchmark["simulate"](setting, 300)
    assert found.false <= 0.08 and found.cover >= 0.92 and found.power > 0.8
    assert abs(found.bias) < 0.7 < found.bias_on_test
