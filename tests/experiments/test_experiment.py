"""Experiment files: equal to ``compare``, checked before any work, and resumed."""

import subprocess
import sys
from unittest.mock import patch

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.preprocessing import FunctionTransformer

import subspace2d as s2d
from subspace2d.evaluation import local_workers

pytestmark = pytest.mark.filterwarnings("ignore::subspace2d.evaluation.grids.DimensionWarning")

STUDY = """
seed = 3
classifiers = ["nn", "crc"]
cv = ["per-class:2x2", "per-class:3x2"]
corrupt = ["none", "block:0.2"]
ours = "db2dlda"

[datasets.A]
source = "a.npz"

[methods.pca]
components = "2-6:2"

[methods.db2dlda]
components = [1, 2]
tune = { regularization = [0.001, 1] }
"""


@pytest.fixture(scope="module")
def data(make_images):
    return make_images(4, 6, (8, 6), noise=110)


@pytest.fixture(scope="module")
def write(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    np.savez(folder / "a.npz", images=data[0], labels=data[1], sessions=np.arange(24) % 3)

    def write(text=STUDY):
        (folder / "study.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return folder / "study.toml"

    return write


@pytest.fixture
def computed(monkeypatch):
    """The cells that are computed, but for the single fits. No report is written."""
    cells, run = [], local_workers.run_cells

    def recorded(plan, task):
        cells.extend(cell for _ in task.plans for cell in task.cells if cell.classifier)
        return run(plan, task)

    monkeypatch.setattr(local_workers, "run_cells", recorded)
    monkeypatch.setattr("subspace2d.report.reports.write_report", lambda *_, **__: None)
    return cells


def test_every_cell_equals_compare(write, data):
    study = STUDY.replace('"block:0.2"', '"block:0.2", "block:0.4:on=test"')
    table = s2d.Experiment.from_toml(write(study)).run(n_jobs=2).table()
    assert len(table) == 2 * 3 * 2 * 2
    for row in table:
        is_tuned = row["method"] == "db2dlda"
        (expected,) = s2d.compare(
            *data,
            row["method"],
            row["classifier"],
            n_components=[1, 2] if is_tuned else [2, 4, 6],
            tune={"db2dlda": {"regularization": [0.001, 1]}} if is_tuned else None,
            select=True,  # One method is tuned, so all pick inside the training images.
            cv=row["cv"],
            corrupt=row["corrupt"],
            random_state=3,
        ).summary()
        assert row["picked_on"] == "training"
        for key in ("accuracy", "std", "n_components", "tuned"):
            assert row[key] == expected[key]


def test_damage_to_test_images_alone_needs_no_further_fit(data):
    fits = []

    class Counted(PCA):
        def fit(self, X, y=None):
            super().fit(X)
            fits.append(self.n_components)
            return self

    def n_fits(*corrupt):
        fits.clear()
        options = {"cv": "per-class:3x2", "corrupt": corrupt, "components": 2}
        s2d.Experiment({"A": data}, {"mine": Counted()}, "nn", **options).run(n_jobs=1)
        return len(fits) - len(corrupt)  # Each condition has a single fit too.

    assert n_fits("none", "block:0.2:on=test", "block:0.4:on=test") == n_fits("none") == 2
    assert n_fits("none", "block:0.2", "block:0.2:on=both") == 6


def test_an_error_in_shared_work_names_the_condition_that_has_it(data):
    def whole_only(images):
        if (images % 1).any():
            raise ValueError("fractions")
        return images.reshape(len(images), -1)

    corrupt = ["none", {"test": lambda images: images + 0.5}, "block:1:on=test"]
    methods = {"mine": FunctionTransformer(whole_only)}
    with pytest.raises(ValueError, match=r"^A, [^,]*, <lambda>:on=test: mine: fractions"):
        s2d.Experiment({"A": data}, methods, "nn", cv=2, corrupt=corrupt).run()


def test_conditions_that_share_fits_keep_their_own_default_grids(data):
    corrupt = ["none", "block:0.5:on=test"]
    results = s2d.Experiment({"A": data}, ["f-2dpca"], "nn", cv=3, corrupt=corrupt).run()
    for damage, key in zip(corrupt, (key for key in results if key != "settings"), strict=True):
        result = results[key]
        alone = s2d.compare(*data, "f-2dpca", "nn", cv=3, corrupt=damage)
        np.testing.assert_array_equal(result.scores["f-2dpca", "nn"], alone.scores["f-2dpca", "nn"])


def test_a_new_condition_computes_no_other_again(write, computed, tmp_path):
    s2d.Experiment.from_toml(write()).run(tmp_path)
    n_cells = len(computed) // 2
    computed.clear()
    s2d.Experiment.from_toml(write(STUDY.replace('"none"', '"none", "block:0.2:on=test"'))).run(
        tmp_path
    )
    assert len(computed) == n_cells


def test_only_what_is_new_is_computed(write, computed, tmp_path):
    def run(text):
        computed.clear()
        s2d.Experiment.from_toml(write(text)).run(tmp_path)
        return {cell[1:] for cell in computed}

    assert len(run(STUDY)) == 4
    assert run(STUDY) == set()
    assert run(STUDY + "[methods.2dpca]\n") == {("2dpca", "nn"), ("2dpca", "crc")}
    assert run(STUDY.replace('"crc"', '"nn-cosine"')) == {
        (m, "nn-cosine") for m in ("pca", "db2dlda")
    }
    assert run(STUDY.replace("0.001", "0.01")) == {("db2dlda", "nn"), ("db2dlda", "crc")}


def test_a_report_is_written_again_only_if_it_would_differ(write, tmp_path):
    study = """
    classifiers = ["nn"]
    cv = "per-class:2x2"
    datasets.A.source = "a.npz"
    methods.pca.components = [2]
    """

    def quick_report(results, folder, overwrite):
        page = results["settings"]["source"].encode()
        s2d.OutputFolder(folder, overwrite).write({"report.html": page})

    def writes(text):
        with patch("subspace2d.report.reports.write_report", side_effect=quick_report) as spy:
            s2d.Experiment.from_toml(write(text)).run(tmp_path / "out", overwrite=True)
        return spy.called

    assert writes(study) and not writes(study)
    (tmp_path / "out" / "report.html").unlink()
    assert writes(study)
    renamed = study + 'methods.pca.title = "Eigenfaces"'
    assert writes(renamed) and writes(study) and not writes(study)
    with matplotlib.rc_context({"lines.linewidth": 9}):
        assert writes(study)


KILLED = """
import os, sys
from subspace2d.cli.app import main
from subspace2d.persistence.store import ResultStore

calls, write = [], ResultStore.write
ResultStore.write = lambda *a: os._exit(9) if len(calls) == 10 else calls.append(1) or write(*a)
main(sys.argv[1:])
"""


def test_a_kill_loses_only_the_work_in_flight(write, computed, cli, tmp_path):
    command = ["run", str(write()), "--out", str(tmp_path), "--jobs", "1", "--json"]
    killed = subprocess.run([sys.executable, "-c", KILLED, *command], capture_output=True)
    assert killed.returncode == 9, killed.stderr
    resumed = cli(*command).json()
    assert len(computed) == 2 * (16 - 5)
    assert resumed["results"] == s2d.Experiment.from_toml(write()).run().table()
    assert {row["method"] for row in resumed["paired_tests"]} == {"db2dlda"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("classifiers", "clasifiers", "'clasifiers'. Did you mean classifiers"),
        ("source", "sorce", "'datasets.A.sorce'. Did you mean source"),
        ('source = "a.npz"', "", "datasets.A needs a source"),
        ("a.npz", "b.npz", r"datasets.A: .*b\.npz"),
        ("methods.pca", "methods.pcaa", "methods.pcaa: Unknown method.*Did you mean pca"),
        ('components = "2', 'n_components = "2', "pca.n_components'. Did you mean components"),
        ("2-6:2", "6-2", "methods.pca.components: "),
        ("[1, 2]", "[7, 8]", "datasets.A.*too many for db2dlda"),
        ("regularization", "regularisation", "db2dlda.tune: .*Did you mean regularization"),
        ("[0.001, 1]", "0.1", "db2dlda.tune: .*list of values"),
        ("[0.001, 1]", "[0.1, -1]", "db2dlda.tune: .*regularization.* must be"),
        ('ours = "db2dlda"', 'ours = "db2dla"', "ours names 'db2dla'.*Did you mean db2dlda"),
        ("tune =", "regularization = 5\ntune =", "both set and tuned"),
        ('"a.npz"', '"a.npz"\nlabels = "labels"\ngroups = "sessions"', "no cv uses them"),
        ("[methods.pca]", "[methods.PCA]\n[methods.pca]", "printed as 'PCA'"),
        ("3x2", "7x2", "datasets.A, cv = 'per-class:7x2': .*only 6"),
        ("3x2", "1x2", "per-class:1x2.*two training images"),
        ("3x2", "2x2", "twice"),
        ("block", "blok", "corrupt: "),
        ("seed = 3", 'seed = "3"', "seed must be"),
        ("tune =", "select = true\ntune =", "Move methods.db2dlda.select to the top"),
        ('"a.npz"', '"C:\\data"', "not valid TOML.*line 9"),
    ],
)
def test_a_mistake_is_named_before_any_work(old, new, message, write, computed, tmp_path):
    with pytest.raises(ValueError, match=message):
        s2d.Experiment.from_toml(write(STUDY.replace(old, new))).run(tmp_path / "out")
    assert not computed and not (tmp_path / "out").exists()


VALUES = [
    "1",
    "-1",
    "0.5",
    "true",
    '""',
    '"x"',
    "[]",
    "[[1]]",
    '["x", 1]',
    "{}",
    "{a = 1}",
    "2026-01-01",
]


@given(
    line=st.sampled_from([s for s in STUDY.splitlines() if "=" in s]), value=st.sampled_from(VALUES)
)
def test_any_value_is_taken_or_refused_clearly(line, value, write):
    experiment = write(STUDY.replace(line, f"{line.partition('=')[0]}= {value}"))
    try:
        plans, _ = s2d.Experiment.from_toml(experiment)._plans()
    except ValueError as error:
        assert line.partition(" ")[0].removesuffix("s") in str(error) or "datasets.A" in str(error)
    else:
        assert plans


def test_a_file_from_notepad_reads_the_same(write):
    plain = s2d.Experiment.from_toml(write())
    saved = s2d.Experiment.from_toml(write(STUDY.replace("\n", "\r\n").encode("utf-8-sig")))
    assert repr(saved) == repr(plain)
    with pytest.raises(ValueError, match="Save it as UTF-8"):
        s2d.Experiment.from_toml(write(STUDY.encode("utf-16")))


def test_titles_settings_groups_and_own_splits(write, data):
    text = """
        cv = "first:3"
        [datasets]
        A = "a.npz"
        B = { source = "a.npz", groups = "sessions", cv = ["grouped:3", "first:2"] }
        [classifiers.svm]
        tune = { C = [0.01, 1] }
        [methods."Our method"]
        method = "2dlda"
        scheme = "left"
        [methods.2dpca]
        center = false
    """.replace('"a.npz"\n', '{ source = "a.npz", labels = "labels" }\n')
    text = text.replace("groups =", 'labels = "labels", groups =')
    results = s2d.Experiment.from_toml(write(text)).run()
    assert [key[:2] for key in list(results)[1:]] == [
        ("A", "first:3"),
        ("B", "grouped:3"),
        ("B", "first:2"),
    ]
    grouped = results["B", "grouped:3", "none"]
    assert all(len(set(test % 3)) == 1 for _, test in grouped.splits)
    titles = {"svm": "SVM", "Our method": "Our method", "2dpca": "2DPCA (center=False)"}
    assert grouped.settings["titles"] == titles
    assert "scheme='left'" in grouped.settings["methods"]["Our method"]
    assert all(set(row["tuned"]) == {"C"} for row in results.table())


def test_python_takes_arrays_estimators_splitters_and_functions(data):
    def darken(images):
        return images / 2

    splitter = StratifiedShuffleSplit(2, train_size=12, random_state=0)
    methods = {"Theirs": {"method": PCA(), "components": [2, 3], "tune": {"whiten": [True, False]}}}
    experiment = s2d.Experiment({"X": data}, methods, ["nn"], cv=splitter, corrupt=["none", darken])
    clean, dark = experiment.run().table()
    assert (clean["corrupt"], dark["corrupt"]) == ("none", "darken:on=train")
    assert clean["accuracy"] != dark["accuracy"]


def test_the_example_runs_and_replaces_only_its_own_report(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("subspace2d.report.figures.Chart.render", lambda self, kind: b"")
    assert cli("run", "--example", "study.toml").status == 0
    assert cli("run", "--example", "study.toml").status == 2
    text = (tmp_path / "study.toml").read_text(encoding="utf-8")
    assert cli("run", "--example").out == text
    quick = text.replace("x10", "x2").replace(', "per-class:8x2"', "").replace(', "crc"', "")
    (tmp_path / "study.toml").write_text(quick.replace(', "block:0.2"', ""), encoding="utf-8")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/report.html").write_text("mine")
    assert "--overwrite" in cli("run", "study.toml", "--out", "out").err
    first = cli("run", "study.toml", "--out", "out", "--overwrite")
    assert first.status == 0 and "DB2DLDA" in first.out
    assert cli("run", "study.toml", "--out", "out").out == first.out
    assert len(s2d.load_results("out")) == 3


@pytest.mark.parametrize(
    ("table", "key", "value"),
    [
        *(("data", key, "false") for key in ("equalize", "color", "tensor", "transpose")),
        *(("data", key, 1) for key in ("skip_unreadable", "variable", "label_pattern", "exclude")),
        *(("data", key, 1) for key in ("citation", "bibtex", "groups", "group_pattern", "labels")),
        *(("data", "sample_axis", value) for value in ("0", 0.0, False)),
        *(("data", "size", value) for value in ("8x8", [True, True])),
        ("method", "center", "false"),
        ("method", "title", 3),
        ("method", "components", True),
        *(("top", key, "1") for key in ("select", "seed")),
        *(("top", key, True) for key in ("ours", "cv", "corrupt", "scoring", "plugins")),
    ],
)
def test_a_key_of_the_wrong_type_is_refused_by_name(table, key, value):
    tables = {"data": {"source": "digits"}, "method": {}, "top": {}}
    tables[table][key] = value
    experiment = s2d.Experiment({"A": tables["data"]}, {"2dpca": tables["method"]}, **tables["top"])
    with pytest.raises(ValueError, match=key):
        experiment.run()
