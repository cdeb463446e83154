"""The inspect command and its contact sheet."""

import re
import shutil
from dataclasses import fields
from inspect import signature

import numpy as np
import pytest
from PIL import Image

from subspace2d import inspect_dataset, load_dataset
from subspace2d.datasets.options import ReadOptions
from subspace2d.report.contact_sheet import contact_sheet


def test_the_facts(folder, small, cli):
    shutil.copy(folder / "a/0.png", folder / "c/copy.png")
    Image.new("L", (6, 8)).save(folder / "c/dark.png")
    (folder / "notes.txt").write_text("hello")
    facts = cli("inspect", folder, "--json").json()
    assert (facts["n_images"], facts["n_distinct"], facts["image_shape"]) == (14, 13, [8, 6])
    assert (facts["min"], facts["max"], facts["dtype"]) == (0, small.images.max(), "uint8")
    assert {c["label"]: c["count"] for c in facts["classes"]} == {"a": 4, "b": 4, "c": 6}
    assert [[x["label"] for x in group] for group in facts["duplicates"]] == [["a", "c"]]
    assert facts["blank"] == [{"index": 13, "path": str(folder / "c/dark.png"), "label": "c"}]
    assert facts["skipped"] == [{"path": str(folder / "notes.txt"), "reason": "not an image"}]

    result = cli("inspect", folder)
    assert (result.status, result.err) == (0, "")
    for text in ("14 of 8x6", "3, with 4 to 6 images", "a/0.png (a), c/copy.png (c)", "notes.txt"):
        assert text in result.out


def test_python_gives_what_the_command_prints(folder, tmp_path, cli):
    Image.new("L", (6, 9)).save(folder / "b/5.png")
    summary = inspect_dataset(folder, exclude="c")
    assert summary.to_dict() == cli("inspect", folder, "--exclude", "c", "--json").json()
    result = cli("inspect", folder, "--exclude", "c")
    assert f"{summary}\n" == result.err + result.out
    assert inspect_dataset(folder, sheet=tmp_path / "a.png").sheet == str(tmp_path / "a.png")
    with pytest.raises(ValueError, match=r"ends in \.png"):
        inspect_dataset(folder, sheet=tmp_path / "a.jpg")


def test_mixed_sizes_are_described(folder, cli):
    Image.new("L", (6, 9)).save(folder / "b/5.png")
    result = cli("inspect", folder, "--json")
    sizes = result.json()["stored_sizes"]
    assert [(size["size"], size["count"]) for size in sizes] == [([8, 6], 11), ([9, 6], 1)]
    assert result.status == 0
    assert "other commands will stop" in result.err and "--size 8x6" in result.err
    result = cli("inspect", folder, "--size", "4x4")
    assert "1 of 9x6, such as b/5.png" in result.out and not result.err


def test_unlabelled_real_values(tmp_path, cli):
    np.save(tmp_path / "a.npy", np.array([0.0, -0.0, -2.5]).repeat(200).reshape(3, 2, 100))
    result = cli("inspect", tmp_path / "a.npy", "--sheet", tmp_path / "a.png")
    for text in ("unlabelled", "-2.5 to 0, float64", "image 0, image 1"):
        assert text in result.out


def test_the_default_is_the_digits(cli):
    assert cli("inspect", "--json").json()["n_images"] == 1797


def test_a_bad_size_option(folder, cli):
    result = cli("inspect", folder, "--size", "48")
    assert result.status == 2 and "HEIGHTxWIDTH" in result.err


@pytest.mark.parametrize(
    ("ending", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")]
)
def test_a_sheet_replaces_a_file_only_when_asked(folder, tmp_path, cli, ending, start):
    (sheet := tmp_path / f"sheet.{ending}").write_text("mine")
    result = cli("inspect", folder, "--sheet", sheet)
    assert (result.status, sheet.read_text()) == (2, "mine")
    assert "--overwrite" in result.err
    assert cli("inspect", folder, "--sheet", sheet, "--overwrite").status == 0
    assert sheet.read_bytes().startswith(start)


def test_labels_stay_text(tmp_path, small, write_arrays, cli):
    names = ["<b>x</b>", "$x^$", "[red]a_b&c", "\x1b[2J", "李", "=1+1"] * 2
    path = write_arrays(tmp_path, "npz", x=small.images, y=np.array(names))
    result = cli("inspect", path, "--sheet", tmp_path / "a.svg")
    assert (result.status, result.err) == (0, "")
    assert r"<b>x</b>, $x^$, [red]a_b&c, \x1b[2J, 李, =1+1" in result.out
    assert "<b>" not in (tmp_path / "a.svg").read_text()


def test_each_row_shows_its_own_class_upright():
    images = np.zeros((2, 8, 6), np.uint8)
    images[1, :4] = 255
    figure = contact_sheet(images, {"dark": [0], "bright top": [1]}, "title")
    canvas = np.asarray(figure.images[0].get_array())[..., 0]
    shades = {}
    for text in figure.texts[:2]:
        x, y = text.get_position()
        row, column = round((1 - y) * canvas.shape[0]), round(x * canvas.shape[1]) + 30
        shades[text.get_text()] = canvas[[row - 15, row + 15], column].tolist()
    assert shades == {"dark (1)": [0, 0], "bright top (1)": [1, 0]}


def test_a_sheet_of_many_classes_says_how_many_it_shows():
    figure = contact_sheet(np.ones((500, 4, 4)), {str(n): [n] for n in range(500)}, "title")
    assert "120 of 500 classes" in figure.texts[-1].get_text()


def test_the_options_are_the_same_in_python_and_on_the_command_line(cli):
    names = {field.name for field in fields(ReadOptions)}
    assert set(signature(load_dataset).parameters) == {"source", *names}
    decided_by_commands = {"lazy", "skip_unclear_labels"}
    flags = set(re.findall(r"--([a-z-]+)", cli("inspect", "--help").out))
    assert {name for name in names if name.replace("_", "-") not in flags} == decided_by_commands
