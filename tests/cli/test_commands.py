"""The command line's frame, and the commands ``compare`` and ``transform``."""

import csv
import os
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import subspace2d as s2d
from subspace2d.cli.app import _COMMANDS
from subspace2d.cli.options import parse_dimensions, parse_names
from subspace2d.core import stacks


@pytest.fixture
def folder(tmp_path, make_images):
    images, labels = make_images(3, 6, noise=60)
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        own = tmp_path / "faces" / ["007", "7", "=é"][label]
        own.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(own / f"day{number % 3}_{number}.png")
    return tmp_path / "faces"


def test_help_does_not_import_scikit_learn():
    code = f"""
import sys
from subspace2d.cli.app import main
statuses = [main([*command, "--help"]) for command in [[], *zip({list(_COMMANDS)})]]
sys.exit(any(statuses) or "sklearn" in sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.returncode == 0 and "--components" in run.stdout


def test_lists_on_the_command_line():
    assert parse_dimensions("1-3, 8,10-20:5,0.9,2") == [1, 2, 3, 8, 10, 15, 20, 0.9]
    assert parse_names("a, b:n_components=(6,4),") == ["a", "b:n_components=(6,4)"]


def test_compare_prints_the_librarys_result(cli, folder):
    data = s2d.load_dataset(folder)
    expected = s2d.compare(data.images, data.labels, n_components=[1, 2], cv="3x2", random_state=4)
    flags = ["--components", "1-2", "--cv", "3x2", "--seed", "4"]
    rows = cli("compare", folder, *flags, "--json").json()["results"]
    assert len(rows) == 5 * 3 * 2
    for row in rows:
        scores = expected.scores[row["method"], row["classifier"]][:, row["n_components"] - 1]
        assert (row["accuracy"], row["std"]) == pytest.approx((scores.mean(), scores.std(ddof=1)))
    assert "db2dpca" in cli("compare", folder, *flags).out.lower()


def test_groups_come_from_file_names(cli, folder):
    data = s2d.load_dataset(folder)
    groups = [path.rpartition("day")[2][0] for path in data.paths]
    expected = s2d.compare(data.images, data.labels, cv="grouped:3", groups=groups)
    run = cli("compare", folder, "--cv", "grouped:3", "--group-pattern", r"day(\d)", "--json")
    assert run.json()["results"] == expected.records()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "nowhere"], "nowhere"),
        (["compare", "--components", "9"], "limit is 8"),
        (["compare", "--components", "5-2"], "--components takes"),
        (["compare", "--components", "1-99999999999"], "--components takes"),
        (["compare", "--cv", "often"], "10x10"),
        (["compare", "--jobs", "0"], "n_jobs"),
        (["compare", "--methods", "\x1b[2J"], "Unknown method"),
        (["compare", "--colour"], "--colour"),
        (["reconstruct", "--methods", "2dpca-net"], "cannot rebuild"),
        (["transform", "-o", "features.txt"], ".npy or .csv"),
        (["transform", "-o", "f.npy", "--method", "rs-2dlda"], "no features"),
        (["transform", "-o", "f.npy", "--components", "1-3"], "one dimension"),
        (["transform", "-o", "nowhere/f.npy"], "does not exist"),
        (["comprae"], "comprae"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(arguments, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = cli(*arguments)
    assert (run.status, run.out) == (2, "")
    assert message in run.err and run.err.count("\n") == 1 and "\x1b" not in run.err
    assert not list(tmp_path.iterdir())


def test_transform_streams_to_npy_and_overwrites_only_if_asked(cli, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(stacks, "_SLAB_PIXELS", 250)
    out, images = tmp_path / "features.npy", s2d.load_dataset(folder).images
    assert (
        cli("transform", folder, "-o", out, "--components", "3x2", "--json").json()["n_features"]
        == 34
    )
    assert cli("transform", folder, "-o", out).status == 2
    assert_allclose(
        np.load(out), s2d.PCA2D((3, 2), scheme="direct").fit_transform(images), atol=1e-9
    )
    assert cli("transform", folder, "-o", out, "--method", "pca", "--overwrite").status == 0
    assert_allclose(np.load(out), s2d.FlatPCA(0.9).fit_transform(images), atol=1e-9)


def test_transform_to_csv_keeps_labels_as_text_and_can_fit_on_other_images(cli, folder, tmp_path):
    training = np.random.default_rng(0).normal(size=(20, 8, 6))
    np.save(tmp_path / "training.npy", training)
    flags = ["--method", "2dpca", "--components", "1", "--fit-on", tmp_path / "training.npy"]
    assert cli("transform", folder, "-o", tmp_path / "f.csv", *flags).status == 0
    with (tmp_path / "f.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[:3] == ["path", "label", "pca2d0"]
    assert {row[1] for row in rows} == {"007", "7", "'=é"}
    expected = s2d.PCA2D(1).fit(training).transform(s2d.load_dataset(folder).images)
    assert_allclose(np.array([row[2:] for row in rows], dtype=float), expected)


def test_an_ascii_terminal_and_a_closed_pipe():
    command = [sys.executable, "-m", "subspace2d", "methods"]
    run = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert run.returncode == 0 and rb"(2D)\xb2PCA" in run.stdout
    reader, writer = os.pipe()
    os.close(reader)
    for flags in [], ["--help"]:
        run = subprocess.run(command + flags, stdout=writer, stderr=subprocess.PIPE)
        assert (run.returncode, run.stderr) == (141, b"")
    os.close(writer)


def test_a_report_inside_the_data_folder_is_no_class(cli, folder):
    flags = [
        "--methods",
        "pca",
        "--classifiers",
        "nn",
        "--components",
        "2",
        "-o",
        folder / "report",
    ]
    assert cli("compare", folder, *flags).status == 0
    assert len(s2d.load_dataset(folder).images) == 18


def test_train_takes_a_share_or_a_pair(cli, folder, tmp_path):
    for text, count in (("0.9", 0.9), ("3x2", (3, 2))):
        flags = ["--method", "db2dpca", "--components", text, "--overwrite"]
        assert cli("train", folder, "-o", tmp_path / "m.s2d", *flags).status == 0
        assert s2d.load(tmp_path / "m.s2d").n_components == count


@pytest.mark.parametrize("error", [KeyError("odd"), EOFError(), SystemExit("odd"), MemoryError()])
def test_no_unexpected_error_has_the_status_of_no_match(error, cli, monkeypatch):
    monkeypatch.setattr("subspace2d.cli.compare.read_data", Mock(side_effect=error))
    done = cli("compare")
    assert done.status == 2
    assert ("--size" if isinstance(error, MemoryError) else type(error).__name__) in done.err
