"""The classes that folders and file names give."""

import shutil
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


def test_nested_folders_and_loose_images_are_announced(folder, small, load):
    shutil.copy(folder / "a/0.png", folder / "mean.png")
    data = load(folder, warns="in no class folder: mean.png")
    assert_array_equal(data.images, small.images)
    (folder / "mean.png").unlink()
    (folder / "a/later").mkdir()
    (folder / "a/3.png").rename(folder / "a/later/3.png")
    assert_array_equal(load(folder, warns="nested").labels, small.names)


def test_men_and_women_who_share_numbers_are_no_question(tmp_path, small, load):
    names = ["{}-00{}-{}.gif".format(*fields) for fields in product("mw", "123", "12")]
    assert (
        len(set(load(flat_folder(tmp_path / "ar", small.images, names), "6 classes").labels)) == 6
    )
