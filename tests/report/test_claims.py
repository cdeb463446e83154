"""A report calls a tie a tie, and cites for each data set its own source."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.neighbors import NearestCentroid

import subspace2d as s2d
from subspace2d.evaluation.results import Results
from subspace2d.report import answers, detail_tables, escaping, summary_tables, text
from subspace2d.report.bibliography import Bibliography

pytestmark = pytest.mark.filterwarnings("ignore::subspace2d.evaluation.grids.DimensionWarning")


@pytest.mark.parametrize(
    ("leads", "sentence"),
    [
        ([1, 1, 0, -1], "A has the best accuracy in 2 of 4 conditions, and ties for it in 1 more."),
        ([0, 0], "A and B tie for the best accuracy in 2 of 2 conditions."),
        ([1, -1], "A and B each have the best accuracy in 1 of 2 conditions."),
    ],
)
def test_conditions_that_are_tied_are_not_won(leads, sentence, make_images):
    results = {}
    for number, lead in enumerate(leads):
        result = s2d.compare(*make_images(), {"A": "pca", "B": "pca"}, "nn", n_components=2, cv=2)
        result.scores["A", "nn"][:], result.scores["B", "nn"][:] = 0.5 + lead / 4, 0.5
        results[number] = result
    assert answers.answer(Results.read(results))[0].endswith(sentence)


def test_settings_that_tie_are_no_choice(make_images):
    tune = {"2dlda": {"regularization": [0.1, 0.2]}}
    result = s2d.compare(*make_images(each=8), "2dlda", "nn", n_components=2, cv=2, tune=tune)
    tie = "regularization = 0.1 (a tie with regularization = 0.2)"
    assert result.summary()[0]["tuned_ties"] == [{"regularization": 0.2}]
    assert tie in answers.answer(Results.read(result))[0]
    assert detail_tables.tuned(Results.read(result)).rows[0][-1] == tie
    result.tuning["2dlda", "nn"].scores[:, 0] = 0.5
    assert result.summary()[0]["tuned_ties"] is None


def test_entries_under_one_key_stay_apart():
    sources = Bibliography()
    (ours,) = sources.about("scikit-learn")
    keys = ["data", "data", "DATA", ours]
    entries = [f"@misc{{{key}, title = {{Set {n}}}}}" for n, key in enumerate(keys)]
    cited = [sources.given("set", None, entry)[0] for entry in entries]
    assert cited == ["data", "data-2", "DATA-3", f"{ours}-2"]
    assert all(f"{{{key}, title = {{Set {n}}}" in sources.bibtex() for n, key in enumerate(cited))
    assert sources.given("again", None, entries[1]) == ["data-2"]


def test_pandoc_reads_no_citation_or_superscript_in_a_name():
    assert escaping.markdown("rank@k x^2^") == r"rank\@k x\^2\^"


def test_an_ensemble_that_is_ours_is_marked_against_other_classifiers(make_images):
    methods = ["rs-2dpca:n_estimators=3:n_components=4", "pca:n_components=1"]
    data = make_images(classes=8, each=12, noise=40)
    result = s2d.compare(*data, methods, ["crc"], cv=3, ours=methods[0])
    (test,), results = result.paired_tests(), Results.read(result)
    assert test["p_holm"] < 0.05 < test["difference"]
    assert summary_tables.scores(results)[0].texts()[1][2].endswith("*")
    assert len(summary_tables.against_ours(results, methods[0]).rows) == 1


def test_a_method_that_is_its_own_classifier_has_its_p_once(make_images):
    methods = {"2dpca": "2dpca", "mine": NearestCentroid()}
    result = s2d.compare(*make_images(), methods, ["nn", "crc"], n_components=2, cv=2, ours="2dpca")
    table = summary_tables.everything(Results.read({1: result, 2: result}))
    assert [row[-1] != "-" for row in table.texts() if row[1] == "mine"] == [True, True]
    assert [row[1] for row in table.data.rows].count("mine") == 2


def test_a_first_row_that_trails_on_the_test_images_has_no_lead(make_images):
    methods = ["pca:n_components=1", "pca:n_components=8"]
    result = s2d.compare(*make_images(classes=8, each=12, noise=40), methods, "crc", cv=3)
    inner = {(m, "crc"): np.full((3, 1), score) for m, score in zip(methods, (1, 0.5), strict=True)}
    best, lead, *_ = answers.answer(Results.read(replace(result, selection_scores=inner)).plain())
    assert methods[0] in best and f"trails {methods[1]} with crc by 0." in lead
    assert "lead" not in lead and "more than noise" in lead


def test_the_protocol_gives_the_search_of_each_tuned_classifier(make_images):
    tune = {"svm": {"C": [1, 10]}, "nn": {"n_neighbors": [1, 2]}}
    result = s2d.compare(*make_images(), "pca", ["nn", "svm"], n_components=2, cv=2, tune=tune)
    searches = text.grids(Results.read(result))
    assert "with NN, the search covers n_neighbors = 1, 2." in searches and "C = 1, 10." in searches
