"""A report calls a tie a tie, and cites for each data set its own source."""

import pytest

import subspace2d as s2d
from subspace2d.evaluation.results import Results
from subspace2d.report import answers, detail_tables, escaping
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
