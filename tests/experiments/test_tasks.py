"""A study with several tasks: its cells, its single fits, its files and its figures."""

import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import subspace2d as s2d

pytestmark = pytest.mark.filterwarnings("ignore::subspace2d.evaluation.grids.DimensionWarning")

STUDY = """
tasks = ["clustering", "classification", "reconstruction"]
classifiers = ["nn"]
cv = "per-class:3x2"
corrupt = ["none", "block:0.4"]
components = [1, 2]
ours = "f-2dpca"

[datasets.A]
source = "a.npz"
examples = [0, 5]

[datasets.B]
source = "a.npz"
size = [4, 4]
rebuilt_components = 3

[methods.rs-2dpca]
n_estimators = 2

[methods.2dpca]

[methods.f-2dpca]
"""
GRID = {"n_components": [1, 2], "cv": "per-class:3x2", "ours": "f-2dpca"}


def axes():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def data(make_images):
    return make_images(3, 7, (6, 5), noise=110)


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    """The report of the study, in which the figures are empty files."""
    folder = tmp_path_factory.mktemp("tasks")
    np.savez(folder / "a.npz", images=data[0], labels=data[1])
    (folder / "study.toml").write_text(STUDY)
    return folder


@pytest.fixture(scope="module")
def study(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("subspace2d.report.figures.Chart.render", lambda self, kind: b"")
        return s2d.Experiment.from_toml(folder / "study.toml").run(folder / "out")


def test_each_cell_equals_its_function(study, data):
    assert study.settings["axes"] == ["dataset", "cv", "corrupt", "task"]
    functions = {"reconstruction": s2d.compare_reconstruction, "clustering": s2d.compare_clustering}
    for task, function in functions.items():
        expected = function(*data, ["2dpca", "f-2dpca"], corrupt="block:0.4", **GRID)
        found = study["A", "per-class:3x2", "block:0.4", task]
        assert (found.summary(), found.paired_tests()) == (
            expected.summary(),
            expected.paired_tests(),
        )


def test_a_method_that_cannot_do_a_task_has_an_empty_cell(study, folder):
    rows = [row for row in study.table() if row["method"] == "rs-2dpca"]
    assert len(rows) == 2 * 2 * 3
    for row in rows:
        if row["task"] == "classification":
            assert row["accuracy"] > 0 and "reason" not in row
        elif row["task"] == "reconstruction":
            assert row["error"] is None and "cannot rebuild" in row["reason"]
        else:
            assert row["accuracy"] is row["nmi"] is None and "is a classifier" in row["reason"]
    table = (folder / "out/tables/reconstruction-combined.md").read_text("utf-8")
    assert table.count("| - |\n") == 4 and "cannot rebuild images" in table
    assert "k = 1 for A; k = 3 for B" in table


def test_the_least_error_is_bold_and_worse_methods_are_marked(study, folder):
    lines = (folder / "out/tables/reconstruction-combined.md").read_text("utf-8").splitlines()
    results = [result for key, result in study.items() if key[-1] == "reconstruction"]
    for line, result in zip([each for each in lines if "±" in each], results, strict=False):
        cells = dict(zip(["2dpca", "f-2dpca"], line.split(" | ")[2:], strict=False))
        assert cells[result.summary()[0]["method"]].startswith("**")
        (test,) = result.paired_tests()
        assert (r"\*" in cells["2dpca"]) == (test["p_holm"] < 0.05 and test["difference"] > 0)


def test_the_lead_in_error_is_a_share_of_the_others(study, folder):
    shares = []
    for result in (result for key, result in study.items() if key[-1] == "reconstruction"):
        errors = {row["method"]: row["error"] for row in result.summary()}
        shares.append(100 * (1 - errors["f-2dpca"] / errors["2dpca"]))
    table = (folder / "out/tables/reconstruction-ours.md").read_text("utf-8")
    assert f"| {np.mean(shares):+.2f} |" in table


def test_it_is_saved_whole_and_run_again_from_the_store(study, folder, cli, monkeypatch):
    again = s2d.load_results(folder / "out")
    assert (again.table(), again.paired_tests()) == (study.table(), study.paired_tests())
    key = "A", "per-class:3x2", "none", "classification"
    assert again[key].fits == study[key].fits
    document = json.loads((folder / "out/results.json").read_text())
    del document["sha256"]  # The parts are then checked against each other.
    (folder / "edited.json").write_text(json.dumps(document))
    assert s2d.load_results(folder / "edited.json").table() == study.table()

    monkeypatch.setattr("subspace2d.report.reports.write_report", lambda *_, **__: None)
    printed = cli("run", folder / "study.toml", "--out", folder / "out", "--json").json()
    assert printed["results"] == study.table()
    assert len(set(printed["settings"]["reused"])) == 1
    assert {(test["task"], test["metric"]) for test in printed["paired_tests"]} >= {
        ("clustering", "NMI"),
        ("reconstruction", "mean reconstruction error"),
    }


def test_a_single_fit_is_the_method_at_its_reported_dimension(study, data):
    result = study["A", "per-class:3x2", "none", "classification"]
    (row,) = [row for row in result.summary() if row["method"] == "f-2dpca"]
    (train, test), fit = result.splits[0], result.fits["f-2dpca"]
    model = s2d.make_method("f-2dpca", n_components=row["n_components"]).fit(data[0][train])
    assert (fit.n_components, fit.n_iter) == (row["n_components"], model.n_iter_)
    assert_allclose(fit.history, model.objective_history_["right"])
    assert result.fits["2dpca"].n_iter is None and not result.fits["rs-2dpca"].points
    features = model.transform(data[0][np.concatenate([train, test])])
    plane = np.linalg.svd(features - features.mean(axis=0))
    points = plane.U[:, :2] * plane.S[:2]
    assert_allclose(np.abs(fit.points), abs(points) / abs(points).max(), atol=1e-3)
    assert sum(fit.is_test) == len(test)


def test_the_report_has_the_parts_of_a_paper(study, folder):
    tables, figures = (
        {p.stem for p in (folder / "out" / k).iterdir()} for k in ("tables", "figures")
    )
    assert {"combined-nn", "reconstruction-ours", "nmi-combined-k-means", "one-fit"} <= tables
    assert {
        *("count-b-nn-block-0-4", "reconstruction-count-b-block-0-4", "convergence-f-2dpca"),
        *("nmi-count-a-k-means", "reconstruction-examples-a-block-0-4", "features-a"),
    } <= figures
    paragraph = (folder / "out/text/protocol.md").read_text("utf-8")
    assert paragraph.count("The protocol is") == 1 and "We also measure clustering" in paragraph


def test_plot_finds_the_task_of_a_kind(study):
    where = {"dataset": "B", "corrupt": "block:0.4"}
    place = "B", "per-class:3x2", "block:0.4"
    line = s2d.plot(study, "error", where=where, ax=axes()).lines[0]
    assert_allclose(line.get_ydata(), study[*place, "reconstruction"].errors["2dpca"])
    line = s2d.plot(study, "nmi", where=where, ax=axes()).lines[0]
    assert_allclose(line.get_ydata(), study[*place, "clustering"].nmi["2dpca", "k-means"].mean(0))
    ax = s2d.plot(study, "corrupt", where={"task": "clustering"}, ax=axes())
    assert ax.get_ylabel() == "Clustering accuracy (%)"
    assert s2d.plot(study, "corrupt", metric="nmi", ax=axes()).get_ylabel() == "NMI (%)"
    assert len(s2d.plot(study, "features", method="2dpca", ax=axes()).lines) == 2 * 3


def test_sensitivity_on_test_images_is_that_of_each_setting_alone(data, tmp_path, undrawn):
    tune = {"scheme": ["left", "right"], "smoothness": [0, 1, 10]}
    options = {
        "tasks": ["classification", "reconstruction"],
        "cv": "per-class:3x2",
        "components": 2,
    }
    study = s2d.Experiment({"A": data}, {"2dpca": {"tune": tune}}, "nn", **options).run(tmp_path)
    alone = s2d.Experiment({"A": data}, "2dpca:scheme=left:smoothness=10", "nn", **options).run()
    for row, scale in zip(alone.table(), (100, 1), strict=True):
        ax = s2d.plot(study, "sensitivity-test", where={"task": row["task"]}, ax=axes())
        assert ax.images[0].get_array()[2, 0] == pytest.approx(scale * row["score"])
    assert (tmp_path / "figures/reconstruction-sensitivity-test-2dpca.pdf").exists()


def test_clustering_takes_halves_where_folds_test_too_few(data):
    experiment = s2d.Experiment({"A": data}, "pca", tasks="clustering", cv=[7, 6], components=2)
    with pytest.warns(UserWarning, match="tests too few images to cluster"):
        assert list(experiment.run())[1:] == [("A", "holdout:0.5x10", "none", "clustering")]


def test_reconstruction_alone_needs_no_labels(data, tmp_path, undrawn):
    experiment = s2d.Experiment(
        {"A": s2d.Dataset(data[0], None)}, ["2dlda", "2dpca"], tasks="reconstruction", ours="2dlda"
    )
    measured, skipped = experiment.run(tmp_path).table()
    assert (measured["cv"], skipped["reason"]) == ("stratified:10x1", "2dlda needs labels.")
    assert (tmp_path / "tables/reconstruction-summary.tex").exists()


def test_classification_alone_keeps_its_keys(data):
    study = s2d.Experiment({"A": data}, "pca", "nn", cv=2, components=2).run()
    assert list(study) == ["settings", ("A", "2", "none")]
    assert study.table()[0]["task"] == "classification"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tasks": ["clusters"]}, "tasks: A task must be .*clustering"),
        ({"tasks": "clustering", "corrupt": [lambda x: x, lambda x: -x]}, "twice"),
        ({"tasks": []}, "tasks: the list is empty"),
        ({"rebuilt_components": 2}, 'Add "reconstruction" to tasks'),
        ({"tasks": "reconstruction", "methods": "rs-2dpca"}, "rs-2dpca cannot rebuild"),
    ],
)
def test_a_mistake_in_the_tasks_is_named(data, keys, message):
    with pytest.raises(ValueError, match=message):
        s2d.Experiment(**{"datasets": {"A": data}, "methods": "pca"} | keys).run()
