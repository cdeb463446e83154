"""The report of an experiment or any other study: every figure and word in it must be true."""

import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

import subspace2d as s2d
from subspace2d.evaluation.axes import Axis
from subspace2d.evaluation.ranks import rank_across_datasets
from subspace2d.evaluation.results import Results
from subspace2d.report import bibliography, detail_tables, rank_diagram, summary_tables
from subspace2d.report.text import grids, picking


def axes():
    return Figure().add_subplot()


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("ours", "seen"), [("db2dlda", "*"), ("pca", "†")])
def test_each_cell_is_the_summary_with_its_marks(experiment, ours, seen):
    experiment = {
        key: r if key == "settings" else replace(r, protocol=replace(r.protocol, ours=ours))
        for key, r in experiment.items()
    }
    study = Results.read(experiment)
    tables, marks = summary_tables.scores(study), set()
    assert (
        len(tables) == 3 * 2 * 2
        and tables[2].title == "Accuracy (%) with NN: A, 20% of images occluded"
    )
    for table in tables:
        dataset, damage = table.title.partition(": ")[2].split(", ")
        classifier = table.name.rpartition("-")[2]
        assert table.header == ["Method", "2 per class", "4 per class"]
        for column, cv in enumerate(["per-class:2x3", "per-class:4x3"], 1):
            result = experiment[dataset, cv, "none" if damage == "clean" else "block:0.2"]
            rows = {r["method"]: r for r in result.summary() if r["classifier"] == classifier}
            tests = [t for t in result.paired_tests() if t["classifier"] == classifier]
            clear = {t["other_method"]: t["difference"] for t in tests if t["p_holm"] < 0.05}
            best = max(round(100 * row["score"], 1) for row in rows.values())
            for method, cells in zip(study.methods, table.shown(), strict=True):
                row, (text, bold) = rows[method], cells[column]
                mark = "" if method not in clear else "*" if clear[method] > 0 else "†"
                figures = f"{100 * row['accuracy']:.1f} ± {100 * row['std']:.1f}"
                assert text == f"{figures} ({row['n_components']}){mark}"
                assert bold == (round(100 * row["score"], 1) == best)
                marks.add(mark)
    assert marks >= {"", seen}


def test_a_tables_csv_has_the_numbers_in_full(experiment, experiment_report):
    rows = read_csv(experiment_report / "tables/results.csv")
    assert len(rows) == 12 * 3 * 2
    for row in rows:
        summary = experiment[row["dataset"], row["cv"], row["corrupt"]].summary()
        key = row["method"], row["classifier"]
        (own,) = (r for r in summary if (r["method"], r["classifier"]) == key)
        assert (float(row["accuracy"]), row["picked_on"]) == (own["accuracy"], own["picked_on"])


def test_a_caption_states_the_data_the_protocol_and_each_pick(experiment_report):
    caption = (experiment_report / "tables/scores-a-20-of-images-occluded-nn.md").read_text("utf-8")
    assert "Data: A (120 images of 8\u00d77 in 6 classes)" in caption
    assert "3 random splits with 2 or 4 training images per class" in caption
    assert "20% of the training images have 25% of their area hidden" in caption
    assert "For PCA and 2DPCA, each fifth of the test images is scored" in caption
    assert "For DB2DLDA, the number of components and p are picked inside each split's" in caption


def test_a_pick_that_differs_by_classifier_is_told_by_classifier(make_images):
    data, tune = make_images(each=12, noise=90), {"svm": {"C": [1, 10]}}
    study = Results.read(s2d.compare(*data, ["pca"], ["nn", "svm"], cv=2, tune=tune))
    assert "components is picked inside" in picking(study, "nn")
    assert "components and C are picked inside" in picking(study, "svm")
    assert picking(study).count("For PCA with ") == 2


def test_a_method_without_a_count_shows_none(make_images):
    result = s2d.compare(*make_images(), ["2dpca:n_components=3"], ["nn"], cv=2)
    study = Results.read(result)
    assert detail_tables.by_dimension(study, "nn").texts()[0][0] == "-"
    assert detail_tables.records(study).texts()[0][2] == "-"
    assert "(" not in summary_tables.scores(study)[0].texts()[0][1]
    assert picking(study) == grids(study) == ""


def test_the_conditions_of_a_data_set_count_once_across_data_sets(experiment):
    study = Results.read(experiment)
    ranking = rank_across_datasets(study, "crc")
    means = np.zeros((3, 3))
    for (dataset, *_), result in list(experiment.items())[1:]:
        for row in result.summary():
            cell = (
                list(study.axes["dataset"].values).index(dataset),
                study.methods.index(row["method"]),
            )
            means[cell] += row["score"] / 4 * (row["classifier"] == "crc")
    np.testing.assert_allclose(ranking.scores, means)
    assert ranking.friedman.chi2 == pytest.approx(stats.friedmanchisquare(*means.T).statistic)
    assert (
        "cannot give a corrected p below 0.05"
        in summary_tables.across_datasets(study, ranking, "").note
    )


@given(st.lists(st.floats(1, 9), min_size=2, max_size=9), st.floats(0.1, 5))
def test_a_bar_joins_exactly_the_methods_within_the_critical_difference(means, gap):
    means = sorted(means)
    bars = rank_diagram.cliques(means, gap)
    for high in range(len(means)):
        for low in range(high):
            joined = any(first <= low and high <= last for first, last in bars)
            assert joined == (means[high] - means[low] < gap)
    assert len({last for _, last in bars}) == len(bars)


def test_the_folder_holds_all_that_a_paper_needs(experiment, experiment_report):
    figures = {path.stem for path in experiment_report.glob("figures/*.pdf")}
    assert {"by-cv-a-nn", "by-corrupt-a-nn", "count-a-nn", "critical-difference-crc"} <= figures
    assert {"sensitivity-db2dlda", "convergence-2dpca"} <= figures
    assert {"time", "ours", "ranks-nn", "tuned"} <= {
        p.stem for p in experiment_report.glob("*/*.tex")
    }
    text = {path.name: path.read_text("utf-8") for path in experiment_report.glob("text/*")}
    cited = {
        k for keys in re.findall(r"cite\{(.*?)\}", text["protocol.tex"]) for k in keys.split(",")
    }
    assert cited == set(re.findall(r"(?m)^@\w+\{(.*?),", text["references.bib"]))
    assert {"yang2004two", "zhang2011sparse", "demsar2006statistical", "mine", "cite-a"} <= cited
    assert "DB2DLDA (a variant of [@wang2022fusion])" in text["protocol.md"]
    assert text["study.toml"] == experiment["settings"]["source"]
    stored = json.loads(text["settings.json"])["comparisons"]
    page = (experiment_report / "report.html").read_text("utf-8")
    assert len(stored) == 12 and all(settings["data_sha256"] in page for settings in stored)
    assert list(s2d.load_results(experiment_report)) == list(experiment)


def test_every_method_of_the_catalogue_has_a_source_or_is_known_to_have_none():
    keywords = {word.split()[-1] for _, own in bibliography.known().values() for word in own}
    ours = {"median-cos-2dpca", "proximal-2dpca"}
    assert set(s2d.list_methods()) - keywords <= ours


def test_the_curves_show_the_study(experiment):
    where = {"dataset": "B", "cv": "per-class:4x3"}
    ax = s2d.plot(experiment, "corrupt", ax=axes(), classifier="crc", where=where)
    cases = [experiment["B", "per-class:4x3", damage] for damage in ("none", "block:0.2")]
    rows = [row for result in cases for row in result.summary()]
    expected = [
        row["score"] for row in rows if (row["method"], row["classifier"]) == ("pca", "crc")
    ]
    np.testing.assert_allclose(ax.lines[0].get_data(), [[0, 0.2], expected])
    assert s2d.plot(experiment, ax=axes()).get_xlabel() == "Training images per class"
    tuning = experiment["A", "per-class:2x3", "none"].tuning["db2dlda", "nn"]
    line = s2d.plot(experiment, "sensitivity", ax=axes(), classifier="nn").lines[0]
    np.testing.assert_allclose(line.get_data(), [[1, 2], tuning.scores.mean(axis=0).max(axis=1)])
    line = s2d.plot(experiment, "convergence", ax=axes()).lines[0]
    np.testing.assert_allclose(line.get_ydata(), [8, 4, 2])
    with pytest.raises(ValueError, match="dataset must be one of"):
        s2d.plot(experiment, where={"dataset": "Z"})


def test_panels_that_share_an_axis_both_show_all_their_points(experiment):
    panels = Figure().subplots(1, 2, sharey=True)
    for ax, dataset in zip(panels, "AB", strict=True):
        s2d.plot(experiment, ax=ax, where={"dataset": dataset})
    scores = np.concatenate([line.get_ydata() for ax in panels for line in ax.lines])
    low, high = panels[0].get_ylim()
    assert 0 <= low < scores.min() and scores.max() < high <= 1.02


def test_two_tuned_settings_are_a_map(experiment):
    result = experiment["A", "per-class:2x3", "none"]
    scores = np.random.default_rng(0).random((3, 6, 2))
    settings = [{"p": p, "mean": mean} for p in (1, 2, 3) for mean in ("fixed", None)]
    key = "db2dlda", "nn"
    result = replace(
        result, tuning={key: replace(result.tuning[key], settings=settings, scores=scores)}
    )
    ax = s2d.plot(result, "sensitivity", ax=axes())
    expected = 100 * scores.mean(axis=0).max(axis=1).reshape(3, 2).T
    np.testing.assert_allclose(ax.images[0].get_array(), expected)


@pytest.mark.parametrize(
    ("name", "values", "numbers"),
    [
        ("cv", ["per-class:8x10", "per-class:2x10"], [8, 2]),
        ("cv", ["per-class:2x10", "per-class:2x30"], None),
        ("cv", ["per-class:2x10", "stratified:5x10"], None),
        ("corrupt", ["none", "block:1:area=0.1", "block:1:area=0.3"], [0, 0.1, 0.3]),
        ("corrupt", ["none", "block:0.2", "salt-pepper:0.4"], None),
        ("height", [4, 2], [4, 2]),
    ],
)
def test_an_axis_is_numeric_only_where_one_number_varies(name, values, numbers):
    axis = Axis(name, values)
    assert (axis.scale() or [None])[0] == numbers
    assert len(set(axis.labels.values())) == len(values)


def test_any_dict_of_comparisons_is_a_study(make_images, tmp_path, undrawn):
    data, options = make_images(noise=90), {"cv": 2, "classifiers": ["nn"], "methods": ["2dpca"]}
    reshaped = s2d.compare_reshaped(*data, heights=[2, 3, 5], n_shuffles=1, **options)
    reordered = s2d.compare_reordered(*data, n_components=1, **options)
    bare = replace(reordered[0], notes={})
    studies = {
        "scores-variant-1-nn": reshaped,
        "scores-nn": reordered,
        "scores-b-nn": {"a": reordered, "b": reordered},
        "results": {"mine": bare, "yours": bare},
        "ranking": {"settings": {"axes": ["size"]}, 32: bare},
    }
    for table, study in studies.items():
        folder = s2d.write_report(study, tmp_path / table).parent
        assert (folder / f"tables/{table}.tex").exists()
        assert s2d.plot(s2d.load_results(folder), ax=axes()).has_data()
    line = s2d.plot(reshaped, ax=axes(), where={"variant": 1}).lines[0]
    expected = [reshaped[1, height].summary()[0]["accuracy"] for height in (2, 3, 5)]
    np.testing.assert_allclose(line.get_data(), [[2, 3, 5], expected])
    for wrong in ({}, [bare], {1: bare, (1, 2): bare}, {1: np.ones(2)}):
        with pytest.raises(ValueError, match=r"Comparison|number of parts"):
            s2d.write_report(wrong, tmp_path / "wrong")


def test_each_data_set_may_have_its_own_splits(experiment):
    keys = [("A", "per-class:2x3", "none"), ("B", "per-class:4x3", "none")]
    study = Results.read({key: experiment[key] for key in ["settings", *keys]})
    table, _ = summary_tables.scores(study)
    assert table.header == ["Method", "A", "B"]
    assert "2 training images per class for A; 3 random splits with 4" in table.setup
    uneven = {key: experiment[key] for key in ["settings", *keys, ("B", "per-class:2x3", "none")]}
    tables = summary_tables.scores(Results.read(uneven))
    assert [len(table.header) for table in tables] == [2, 2, 3, 3]
    assert len(s2d.plot(uneven, "cv", ax=axes()).lines[0].get_xdata()) == 2


def test_an_edited_result_is_summarised_afresh(experiment):
    result = replace(experiment["A", "per-class:2x3", "none"])
    before = Results.read(result).conditions[0]
    assert {test["method"] for test in before.tests} == {"db2dlda"} and before.summary
    result.protocol = replace(result.protocol, ours="pca")
    assert {test["method"] for test in Results.read(result).conditions[0].tests} == {"pca"}


def test_only_a_share_is_a_percentage(make_images):
    f1, matthews = (
        Results.read(s2d.compare(*make_images(), "pca", "nn", n_components=2, cv=2, scoring=name))
        for name in ("f1_macro", "matthews_corrcoef")
    )
    assert f1.names.heading == "F1 macro (%)"
    assert matthews.names.score(0.5) == "0.5000"


def test_the_terminal_gets_the_tables_and_then_the_answer(experiment, capsys):
    s2d.print_results(experiment)
    printed = capsys.readouterr().out
    assert printed.count("Mean ± standard deviation") == 1
    assert printed.index("2 per class") < printed.index("Mean rank") < printed.index("With NN, ")
    assert "best on the rest" in printed and "edge of its grid" in printed.splitlines()[-1]
