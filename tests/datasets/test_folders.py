"""Folders and zip files: order, and what is left out."""

import os
import re
import shutil
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image


def zipped(folder):
    return shutil.make_archive(folder, "zip", folder.parent, folder.name)


@pytest.mark.parametrize("pack", [str, zipped])
def test_a_folder_for_each_class_ignores_litter(folder, small, load, pack):
    (folder / "__MACOSX/a").mkdir(parents=True)
    litter = [".DS_Store", "a/._0.png", "b/Thumbs.db", "__MACOSX/a/._1.png", "README"]
    for name in [*litter, "a/a.info", "b/WS_FTP.LOG"]:
        (folder / name).write_bytes(b"\0\5\26\7 litter")
    shutil.copy(folder / "c/8.png", folder / "c/8.png.bad")
    data = load(pack(folder))
    assert_array_equal(data.images, small.images, strict=True)
    assert_array_equal(data.labels, small.names)
    assert data.images.flags.c_contiguous and data.images.flags.writeable
    assert data.paths[-1].endswith("c/11.png")
    assert len(data.skipped) == 8
    assert len(set(data.skipped.values())) == 3


def test_order_does_not_depend_on_the_listing(tmp_path, small, write_folder, load, monkeypatch):
    names = np.repeat(["s1", "S2", "s10"], 4)
    write_folder(tmp_path, small.images, names)
    scandir = os.scandir

    class Backwards(list):
        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

    monkeypatch.setattr(
        os, "scandir", lambda path: Backwards(sorted(scandir(path), key=repr, reverse=True))
    )
    data = load(tmp_path)
    assert_array_equal(data.images, small.images)
    assert_array_equal(data.labels, names)


@pytest.mark.parametrize(("encoding", "warning"), [("cp437", "CP437"), ("utf-8", None)])
def test_a_zip_that_does_not_declare_its_encoding(tmp_path, folder, load, encoding, warning):
    name = "Jos\xe9".encode(encoding)
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.write(folder / "a/0.png", "Q" * len(name) + "/0.png")
    path.write_bytes(path.read_bytes().replace(b"Q" * len(name), name))
    assert load(path, warns=warning).labels.tolist() == ["Jos\xe9"]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_zip_with_two_files_of_one_name(tmp_path, folder, load):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for n in (0, 1):
            archive.write(folder / f"a/{n}.png", "a/0.png")
    with pytest.raises(ValueError, match=r"two different files named a/0\.png"):
        load(tmp_path / "a.zip")


def test_wildcards_that_the_shell_left_alone(folder, small, load, cli):
    folder = folder.rename(folder.with_name("faces [2024]"))
    assert_array_equal(load(f"{folder}/c/*.png").images, small.images[8:])
    assert_array_equal(
        load([f"{folder}/b/?.png", folder / "a/0.png"]).images[3:], small.images[[7, 0]]
    )
    assert "12 of 8x6" in cli("inspect", f"{folder.parent}/fa*").out
    with pytest.raises(FileNotFoundError, match=r"\*\.jpg"):
        load(f"{folder}/c/*.jpg")


def test_a_link_back_up_the_tree_is_not_followed(folder, load):
    (folder / "a/up").symlink_to(folder)
    assert len(load(folder).images) == 12


@pytest.mark.parametrize(
    ("pattern", "left"), [("b", 8), ("1*.png", 9), ("c/1*", 10), (["a/", "4.png"], 7)]
)
def test_exclude(folder, load, pattern, left):
    data = load(folder, exclude=pattern)
    assert len(data.images) == len(data.labels) == left
    assert list(data.skipped.values()) == ["excluded"] * (12 - left)


def test_a_wildcard_stays_within_one_name(folder, load):
    assert len(load(folder, exclude="a*.png", warns="matches no file").images) == 12


def test_one_odd_size(folder, small, load):
    Image.new("L", (6, 9)).save(folder / "a/0.png")
    message = r"like 10 more, is 8x6, but \S+a/0\.png is 9x6.*--size 8x6.*--exclude"
    with pytest.raises(ValueError, match=message):
        load(folder)
    data = load(folder, size=(8, 6))
    assert_array_equal(data.images[1:], small.images[1:])
    probe = load(folder / "a/0.png", **data.preprocessing)
    assert probe.images.shape == (1, 8, 6)


@pytest.mark.parametrize("keep", [0, 0.5])
def test_skipping_a_damaged_file_is_opt_in(folder, small, load, keep):
    victim = folder / "b/5.png"
    victim.write_bytes(victim.read_bytes()[: int(keep * victim.stat().st_size)])
    with pytest.raises(ValueError, match=r"b/5\.png.*--skip-unreadable"):
        load(folder)
    data = load(folder, skip_unreadable=True, warns="skipped 1 unreadable")
    assert data.skipped == {str(victim): "unreadable"}
    assert_array_equal(data.images, np.delete(small.images, 5, 0))
    assert_array_equal(data.labels, np.delete(small.names, 5))


def test_an_emptied_file_without_a_usual_ending_is_not_passed_over(tmp_path, small, load):
    root = tmp_path
    for image, name in zip(small.images, ["s1.sad", "s1.wink", "s2.wink"], strict=False):
        Image.fromarray(image).save(root / name, format="GIF")
    (root / "s2.sad").write_bytes(b"")
    with pytest.raises(ValueError, match=r"s2\.sad is empty"):
        load(root, warns=False)


def test_a_flipped_bit_in_a_zip_file_is_caught(tmp_path, small, load):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("a/0.pgm", b"P5 6 8 255\n" + small.images[0].tobytes())
    path.write_bytes(path.read_bytes().replace(small.images[0].tobytes(), bytes(48)))
    with pytest.raises(ValueError, match="CRC"):
        load(path)


def test_a_folder_of_matrices_keeps_their_values(tmp_path, load):
    trials = np.random.default_rng(0).normal(0, 1e-6, (4, 3, 50))
    for n, trial in enumerate(trials):
        (tmp_path / "ab"[n // 2]).mkdir(exist_ok=True)
        np.save(tmp_path / "ab"[n // 2] / f"{n}.npy", trial)
    assert_array_equal(load(tmp_path).images, trials, strict=True)


def test_several_files_keep_the_order_given(folder, small, load):
    data = load([folder / "c/8.png", folder / "a/0.png"])
    assert_array_equal(data.images, small.images[[8, 0]])
    assert data.labels is None


def test_sources_without_images(tmp_path, load):
    with pytest.raises(ValueError, match="holds no images"):
        load(tmp_path)
    (tmp_path / "faces.mat").write_text("x")
    with pytest.raises(ValueError, match=r"only faces\.mat"):
        load(tmp_path)
    with pytest.raises(FileNotFoundError, match="nowhere"):
        load(tmp_path / "nowhere")


def test_an_option_that_does_not_apply_is_announced(folder, load):
    load(folder, variable="x", warns=r"--variable\) has no effect")
    with pytest.raises(ValueError, match=r"is 8x6, not 4x3.*--size"):
        load(folder, image_shape=(4, 3))


@pytest.mark.parametrize(
    ("mask", "exclude"),
    [
        ("maps/{}.png", "maps"),
        ("{}_mask.png", "*mask*"),
        ("mask{}.png", "*mask*"),
        ("{}.bmp", "*.bmp"),
        ("../masks/{}.png", "masks"),
    ],
)
def test_masks_are_announced_with_the_exclude_that_settles_it(mask, exclude, folder, small, load):
    for file in list(folder.glob("*/*.png")):
        (path := file.parent / mask.format(file.stem)).parent.mkdir(exist_ok=True)
        Image.new("1", (6, 8)).save(path)
    load(folder, warns=f"masks.*'{re.escape(exclude)}'")
    assert_array_equal(load(folder, exclude=exclude).images, small.images)
