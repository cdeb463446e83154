"""Folders and zip files: order, classes, and what is left out."""

import os
import shutil
import zipfile
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from subspace2d import load_dataset


def zipped(folder):
    return shutil.make_archive(folder, "zip", folder.parent, folder.name)


def flat_folder(root, images, names):
    root.mkdir()
    for image, name in zip(images, names, strict=False):
        Image.fromarray(image).save(root / name, format="GIF")
    return root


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


def test_folder_names_stay_distinct_text(tmp_path, small, write_folder, load):
    names = ["007", "7", "123456789012345678", "123456789012345679", "李", "=1+1", "Jose\u0301"]
    write_folder(tmp_path, small.images[:7], names)
    assert set(load(tmp_path).labels) == {*names[:-1], "Jos\xe9"}


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        ("subject02.happy subject02.sad subject03.happy", ["subject02", "subject02", "subject03"]),
        ("s01_01.jpg s01_02.jpg s02_01.jpg", ["s01", "s01", "s02"]),
        ("Al_Li_0001.gif Al_Li_0002.gif Al_Wu_0001.gif", ["Al_Li", "Al_Li", "Al_Wu"]),
        ("m-001-1.gif m-001-2.gif m-002-1.gif", ["m-001", "m-001", "m-002"]),
        ("m-1-1.gif m-1-2.gif w-1-1.gif", ["m-1", "m-1", "w-1"]),
        ("ann1.gif ann2.gif bob1.gif", ["ann", "ann", "bob"]),
    ],
)
@pytest.mark.parametrize("pack", [str, zipped])
def test_classes_in_file_names_are_announced(tmp_path, small, load, names, classes, pack):
    root = flat_folder(tmp_path / "flat", small.images, names.split())
    data = load(pack(root), warns="took 2 classes from the file names")
    assert data.labels.tolist() == classes
    assert_array_equal(data.images, small.images[:3])


def test_a_pattern_finds_other_conventions(tmp_path, small, load):
    root = flat_folder(tmp_path / "flat", small.images, ["1_p7.gif", "1_p8.gif", "2_p7.gif"])
    assert load(root, label_pattern=r"_p(\d)").labels.tolist() == ["7", "8", "7"]
    with pytest.raises(ValueError, match=r"finds no label in 1_p8\.gif"):
        load(root, label_pattern="p(7)")
    with pytest.raises(ValueError, match="must be a regular expression"):
        load(root, label_pattern="*_(")


def test_numbered_files_are_unlabelled(tmp_path, small, load):
    root = flat_folder(tmp_path / "flat", small.images, [f"img_{n}.gif" for n in range(12)])
    data = load(root)
    assert data.labels is None
    assert_array_equal(data.images, small.images)


@pytest.mark.parametrize(
    "parts",
    [
        "test train",
        "TestDatabase TrainDatabase",
        "test-data training-data",
        "session1 session2",
        "first_session second_session",
        "ORL_test ORL_val",
    ],
)
@pytest.mark.parametrize("flat", [False, True])
def test_parts_of_a_set_are_not_classes(tmp_path, small, load, parts, flat):
    for n, (image, name) in enumerate(zip(small.images, small.names, strict=True)):
        path = tmp_path / parts.split()[n % 2] / f"{name}{'_' if flat else '/'}{n}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    shutil.copy(path, tmp_path / "preview.png")
    with pytest.warns(UserWarning, match="parts of one set|preview|file names"):
        data = load_dataset(tmp_path)
    assert data.labels.tolist() == [*"aabbcc"] * 2
    assert list(data.skipped.values()) == ["in no class folder"]


@pytest.mark.parametrize(
    "names", ["Devon Val_Kilmer Valerie", "test1 test2 test3", "bus car train"]
)
def test_classes_that_only_sound_like_parts(tmp_path, small, write_folder, load, names):
    write_folder(tmp_path, small.images, labels := np.repeat(names.split(), 4))
    assert_array_equal(load(tmp_path).labels, labels)


def suggested_patterns(error):
    return [text for text in str(error.value).split("'")[1::2] if "(" in text]


def test_folders_that_hold_the_same_folders_are_a_question(tmp_path, small, write_folder, load):
    for part, start in (("indoor", 0), ("outdoor", 1)):
        write_folder(tmp_path / "set" / part, small.images[start::2], small.names[start::2])
    with pytest.raises(ValueError, match=r"either could be the classes.*--label-pattern") as error:
        load(tmp_path)
    inner, outer = (load(tmp_path, label_pattern=p).labels for p in suggested_patterns(error))
    assert inner.tolist() == [*"aabbcc"] * 2
    assert outer.tolist() == ["indoor"] * 6 + ["outdoor"] * 6


def test_numbers_that_recur_in_the_parts_are_a_question(tmp_path, small, load):
    for part in ("TestDatabase", "TrainDatabase"):
        flat_folder(tmp_path / part, small.images, ["1.gif", "2.gif"])
    with pytest.raises(ValueError, match="only numbered") as error:
        load(tmp_path, warns=False)
    assert load(tmp_path, label_pattern=suggested_patterns(error)[0]).labels.tolist() == [*"1212"]


def test_sessions_inside_each_class(tmp_path, small, write_folder, load):
    for name in "ab":
        write_folder(tmp_path / name, small.images[:3], ["session1", "session2", "session3"])
    assert load(tmp_path, warns="nested").labels.tolist() == [*"aaabbb"]


def test_file_names_that_cut_across_the_folders_are_announced(tmp_path, small, load):
    for part in ("indoor", "outdoor"):
        flat_folder(tmp_path / part, small.images, ["al_1.gif", "bo_1.gif", "cy_1.gif"])
    load(tmp_path, warns="files named al, bo, cy recur.*--label-pattern")


@pytest.mark.parametrize(
    "form", ["PolyU_{0}_{1}_0{2}.bmp", "{1}-{0}-{2}.gif", "{0}{1}_{2}.gif", "p{0}_m_{1}_{2}.gif"]
)
def test_a_session_in_the_file_names_is_a_question(tmp_path, small, load, cli, form):
    people = ["001", "002", "003"]
    names = [form.format(*fields) for fields in product(people, "FS", "12")]
    root = flat_folder(tmp_path / "flat", small.images, names)
    with pytest.raises(ValueError, match=r"may be a session.*--label-pattern") as error:
        load(root)
    classes = [set(load(root, label_pattern=p).labels) for p in suggested_patterns(error)]
    assert sorted(map(len, classes)) == [2, 3, 6]
    assert load(root, "without labels", skip_unclear_labels=True).labels is None
    assert "12 of 8x6" in cli("inspect", root).out  # It needs no labels.


def test_one_name_in_two_spellings_is_one_class(tmp_path, small, write_folder, load):
    write_folder(tmp_path, small.images[:3], ["Jos\xe9", " Jose\u0301", "Al"])
    assert sorted(load(tmp_path).labels) == ["Al", "Jos\xe9", "Jos\xe9"]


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


def test_nested_folders_and_loose_images_are_announced(folder, small, load):
    shutil.copy(folder / "a/0.png", folder / "mean.png")
    data = load(folder, warns="in no class folder: mean.png")
    assert_array_equal(data.images, small.images)
    (folder / "mean.png").unlink()
    (folder / "a/later").mkdir()
    (folder / "a/3.png").rename(folder / "a/later/3.png")
    assert_array_equal(load(folder, warns="nested").labels, small.names)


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
    root = flat_folder(tmp_path / "flat", small.images, ["s1.sad", "s1.wink", "s2.sad", "s2.wink"])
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


def test_men_and_women_who_share_numbers_are_no_question(tmp_path, small, load):
    names = ["{}-00{}-{}.gif".format(*fields) for fields in product("mw", "123", "12")]
    assert (
        len(set(load(flat_folder(tmp_path / "ar", small.images, names), "6 classes").labels)) == 6
    )
