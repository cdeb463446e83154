"""``--out``: what is printed, what is never overwritten, and what survives a kill."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

import subspace2d as s2d
from subspace2d.evaluation import local_workers
from subspace2d.evaluation.provenance import without_folders
from subspace2d.report.folder import OutputFolder

SMALL = ("--methods", "2dpca,db2dpca", "--classifiers", "nn", "--components", "1-2", "--jobs", 1)
KILLED = """
import os, sys
from subspace2d.cli.app import main
from subspace2d.evaluation import local_workers

assert main(sys.argv[1:-2]) == 0 and "matplotlib" not in sys.modules
run = local_workers.run_cells
local_workers.run_cells = lambda p, task: os._exit(9) if task.cells[0].split == 3 else run(p, task)
main(sys.argv[1:])
"""


def test_compare_leads_with_the_answer(cli, saved):
    done = cli("compare", saved(noise=90, each=8), *SMALL, "--cv", "4x2")
    assert done.out.startswith("Best: ")
    assert done.out.index("Each fifth") < done.out.index("Accuracy with nn")
    document = cli("compare", saved(noise=90, each=8), *SMALL, "--cv", "4x2", "--json").json()
    assert f"{document['summary'][0]['low']:.4f}" in done.out.splitlines()[0]
    assert [len(document[key]) for key in ("results", "summary", "paired_tests")] == [4, 2, 1]


def test_a_killed_run_continues_to_the_same_results(cli, saved, tmp_path, monkeypatch, undrawn):
    command = ["compare", saved(noise=90, each=8), *SMALL, "--cv", "3x2", "--out"]
    arguments = map(str, [*command, tmp_path / "broken"])
    killed = subprocess.run([sys.executable, "-c", KILLED, *arguments], capture_output=True)
    assert killed.returncode == 9, killed.stderr
    whole = cli(*command, tmp_path / "whole")

    numbers, run = [], local_workers.run_cells
    monkeypatch.setattr(
        local_workers,
        "run_cells",
        lambda s, task: numbers.append(task.cells[0].split) or run(s, task),
    )
    continued = cli(*command, tmp_path / "broken")
    assert numbers == [3, 4, 5]
    assert continued.out == whole.out and "unfinished" in continued.err
    a, b = (s2d.load_results(tmp_path / name) for name in ("whole", "broken"))
    for key in a.scores:
        np.testing.assert_array_equal(np.hstack(a.predictions[key]), np.hstack(b.predictions[key]))
    assert not (tmp_path / "broken/.unfinished").exists()


def test_nothing_is_overwritten_unasked(cli, saved, tmp_path, undrawn):
    data, out = saved(), tmp_path / "new/out"
    assert cli("reconstruct", data, "--out", out).status == 0
    (out / "figures/mine.png").write_text("mine")
    before = (out / "results.json").read_bytes()
    refused = cli("compare", data, *SMALL, "--out", out)
    assert (refused.status, refused.out) == (2, "") and "--overwrite" in refused.err
    assert cli("compare", data, "--methods", "nonsense", "--out", out, "--overwrite").status == 2
    assert (out / "results.json").read_bytes() == before

    assert cli("compare", data, *SMALL, "--out", out, "--overwrite").status == 0
    assert isinstance(s2d.load_results(out), s2d.Comparison)
    assert (out / "figures/mine.png").exists() and not (out / "figures/bases.png").exists()


def test_the_report_is_written_even_if_printing_fails(cli, saved, tmp_path, monkeypatch, undrawn):
    def closed(_):
        raise OSError("Nobody is listening.")

    monkeypatch.setattr("subspace2d.report.terminal.say", closed)
    assert cli("compare", saved(), *SMALL, "--out", tmp_path / "out").status == 2
    assert (tmp_path / "out/report.html").exists()


@pytest.mark.parametrize("below", ["", "deeper"])
def test_a_file_is_no_folder(below, cli, saved):
    refused = cli("compare", saved(), "--out", saved() / below)
    assert refused.status == 2 and "is not a folder" in refused.err


STUDY = """
classifiers = ["nn"]
methods = ["pca"]
components = 2
cv = "first:2"
[datasets.A]
source = '{source}'  # Was {source}.old
"""


@pytest.fixture
def study(saved, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY.format(source=saved()))
    return "run", tmp_path / "study.toml", "--out", tmp_path / "out"


def test_a_rerun_keeps_what_was_edited(cli, study, undrawn):
    out = study[-1]
    assert "Reused 0 of 1" in cli(*study).err
    again = cli(*study)
    assert "Reused 1 of 1" in again.err and not list(out.rglob("*kept*"))
    for number in (1, 2):
        (out / "text/references.bib").write_text(f"corrected {number}")
        assert f"text/references.kept-{number}.bib" in cli(*study).err
    kept = sorted(file.read_text() for file in out.rglob("*kept*"))
    assert kept == ["corrected 1", "corrected 2"]


def test_a_file_of_ones_own_outlives_a_stopped_first_run(cli, study, undrawn):
    out = study[-1]
    for name in (".results", "tables"):
        (out / name).mkdir(parents=True)
    (out / "tables/results.tex").write_text("mine")
    assert cli(*study).status == 0
    assert (out / "tables/results.kept-1.tex").read_text() == "mine"


def test_an_edited_file_that_the_next_report_lacks_stays(tmp_path):
    OutputFolder(tmp_path).write({"tables/a.tex": b"a", "tables/b.tex": b"b"})
    (tmp_path / "tables/a.tex").write_text("edited")
    OutputFolder(tmp_path, overwrite=True).write({"report.html": b""})
    assert [file.name for file in (tmp_path / "tables").iterdir()] == ["a.tex"]


def test_the_store_can_be_deleted_but_another_commands_report_is_safe(cli, study, saved, undrawn):
    cli(*study)
    shutil.rmtree(study[-1] / ".results")
    assert cli(*study).status == 0
    other = study[-1].with_name("other")
    cli("compare", saved(), *SMALL, "--out", other)
    assert "--overwrite" in cli(*study[:-1], other).err


@pytest.mark.filterwarnings("ignore:Waiting for another run")
def test_two_runs_take_turns(study, undrawn):
    experiment, out = s2d.Experiment.from_toml(study[1]), study[-1]
    with ThreadPoolExecutor(2) as pool:
        with OutputFolder(out).turn():
            (out / "notes.txt").touch()
            runs = [pool.submit(experiment.run, out) for _ in range(2)]
            assert not wait(runs, timeout=0.5).done
        assert sorted(run.result()["settings"]["reused"] for run in runs) == [[0, 1], [1, 1]]


def test_a_refused_run_leaves_no_folder(cli, tmp_path):
    assert cli("compare", "--methods", "nonsense", "--out", tmp_path / "out").status == 2
    assert not (tmp_path / "out").exists()


def test_no_path_of_this_machine_is_shared(cli, study, saved, tmp_path, undrawn):
    data, model = saved(), tmp_path / "m.s2d"
    cli("train", data, "-o", model)
    commands = [study[:2], ["compare", data, *SMALL], ["reconstruct", data]]
    for number, command in enumerate([*commands, ["evaluate", model, data]]):
        out = tmp_path / f"out{number}"
        assert cli(*command, "--out", out).status == 0
        texts = [file.read_bytes() for file in out.rglob("*") if file.is_file()]
        assert not any(tmp_path.name.encode() in text for text in texts)
        assert b".../data.npz" in (out / "report.html").read_bytes()


def test_only_paths_are_shortened(tmp_path):
    (folder := tmp_path / "my faces").mkdir()
    text = f"Net(a='{folder}/w.npy', b='{folder}/') # https://doi.org/1/2, '/s(\\d+)/', 1 / 2, a/b"
    expected = text.replace(f"{folder}/w", ".../w").replace(str(tmp_path), "...")
    assert without_folders(text) == expected


def test_a_file_size_limit_is_named_with_the_file(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match=r"Cannot write .*report\.html: File too large"):
            OutputFolder(tmp_path).write({"report.html": bytes(200)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_paths_in_names_and_tuned_settings_are_shortened(make_images, tmp_path, monkeypatch):
    class Net(s2d.PCA2D):
        def __init__(self, n_components=None, *, first="", second=""):
            super().__init__(n_components)
            self.first, self.second = first, second

    monkeypatch.setattr("subspace2d.registry._registered", {})
    s2d.register("net", Net)
    name, files = f"net:first={tmp_path}/a/w.npy", [f"{tmp_path}/1.npy", tmp_path / "2.npy"]
    options = {"n_components": {name: 2}, "cv": 2, "ours": name, "tune": {name: {"second": files}}}
    result = s2d.compare(*make_images(), [name], "nn", **options)
    s2d.save_results(result, tmp_path / "r.json")
    assert tmp_path.name not in (tmp_path / "r.json").read_text()
    assert list(result.scores) == [("net:first=.../w.npy", "nn")]
