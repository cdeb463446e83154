"""Lists of paths and labels, as programs and people save them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

NAMES = ["007", "Jos\xe9 N\xfa\xf1ez", "123456789012345678"]


@pytest.fixture
def listed(tmp_path, small, write_folder):
    """Write a list of the small set from a template for its rows."""
    labels = np.array(NAMES)[small.codes]
    files = write_folder(tmp_path, small.images, labels)

    def write(head="", row="{path},{label}\n", tail="", name="list.csv", encoding="utf-8"):
        rows = [
            row.format(
                n=n,
                label=label,
                path=f"{label}/{n}.png",
                windows=f".\\{label}\\{n}.png",
                decomposed=f"{label}/{n}.png".replace("\xe9", "e\u0301"),
                absolute=file,
            )
            for n, (label, file) in enumerate(zip(labels, files, strict=True))
        ]
        (tmp_path / name).write_bytes((head + "".join(rows) + tail).encode(encoding))
        return tmp_path / name

    return write


FORMS = {
    "bare": {},
    "header": {"head": "path,label\n"},
    "tabs": {"head": "file\tclass\n", "row": "{path}\t{label}\n", "name": "list.tsv"},
    "opencv": {"row": "{absolute};{label}\n", "name": "at.txt"},
    "no ending": {"name": "list"},
    "label first": {"head": "Subject,Image\n", "row": "{label},{path}\n"},
    "pandas index": {"head": ",path,who\n", "row": "{n},{path},{label}\n"},
    "more columns": {"head": "id,file,age,Label\n", "row": '{n},{path},"3,5",{label}\n'},
    "quoted": {"head": '"path","label"\n', "row": '"{path}","{label}"\n'},
    "padded": {"head": "path , label\n", "row": " {path} , {label} \n"},
    "title only": {"head": "Faces of 2024\n\n"},
    "numbered": {"head": "#,path,label\n", "row": "{n},{path},{label}\n"},
    "comments": {"head": "# Faces, by hand\n# path,label\n", "tail": "#\n# The end\n"},
    "old mac": {"row": "{decomposed},{label}\r"},
    "excel": {
        "head": "sep=;\r\nVisages, \xe9t\xe9 2024;;\r\n;;\r\nPATH;LABEL;\r\n",
        "row": "{windows};{label};\r\n\r\n",
        "tail": ";;\r\n",
        "encoding": "utf-8-sig",
    },
    "mark before a path": {"encoding": "utf-8-sig"},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_data(listed, small, load, form):
    data = load(listed(**FORMS[form]))
    assert_array_equal(data.images, small.images, strict=True)
    assert_array_equal(data.labels, np.array(NAMES)[small.codes])


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"encoding": "cp1252"}, "line 5.*not UTF-8.*CSV UTF-8"),
        ({"encoding": "utf-16"}, "not UTF-8"),
        ({"encoding": "utf-16-le"}, "UTF-8"),
        ({"tail": "007/0.png,\0"}, "line 13: there is a NUL character"),
        ({"tail": "gone.png,x\n"}, "line 13: there is no file 'gone.png'"),
        ({"head": "gone.png,x\n"}, "line 1: there is no file 'gone.png'"),
        ({"head": "007/gone,x\n"}, "line 1: there is no file '007/gone'"),
        ({"head": "gone,007\n"}, "line 1: there is no file 'gone'"),
        ({"head": "path,label\n,zed\n"}, "line 2: the path is missing"),
        ({"head": "path,label\n#N/A,zed\n"}, "line 2: there is no file '#N/A'"),
        ({"head": "file,who\nno image,zed\n"}, "line 2: there is no file 'no image'"),
        ({"head": "path,label\nzed\n"}, "line 2: there is no file 'zed'"),
        ({"head": "label,path\nzed,\n", "row": "{label},{path}\n"}, "line 2: the path is missing"),
        ({"head": "#N/A,zed\n"}, "line 1: there is no file '#N/A'"),
        ({"tail": "007/0.png,\n"}, "line 13: the label is missing"),
        ({"tail": ",x\n"}, "line 13: the path is missing"),
        ({"tail": "007/0.png,Li, Al\n"}, "line 13: 3 columns"),
        ({"tail": "007/0.png,1.23457E+17\n"}, "spreadsheet has rounded"),
        ({"head": '007/0.png,"x\n'}, "quotation mark is not closed"),
        ({"row": "{path},{label},{n}\n"}, "several possible label columns.*--labels"),
        ({"row": "{n},{n}\n"}, "names no image file"),
        ({"name": "list.xlsx"}, "CSV UTF-8"),
    ],
)
def test_faults_name_their_cause(listed, load, form, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        load(listed(**form))


def test_choosing_a_column(listed, load):
    path = listed("path,label,Pose\n", "{path},{label},{n}\n")
    for column in ("pose", "3"):
        assert load(path, labels=column).labels.tolist() == [str(n) for n in range(12)]
    with pytest.raises(ValueError, match="no column 'age'; choose among label, Pose"):
        load(path, labels="age")


def test_paths_alone_are_unlabelled(listed, small, load):
    data = load(listed(row="{path}\n"))
    assert data.labels is None
    assert_array_equal(data.images, small.images)


def test_space_separated_rows(folder, small, load):
    (folder / "train.txt").write_text("c/8.png 2\na/0.png 0\n")
    data = load(folder / "train.txt")
    assert data.labels.tolist() == ["2", "0"]
    assert_array_equal(data.images, small.images[[8, 0]])


def test_excluding_and_skipping_keep_labels_in_step(listed, small, load):
    path = listed(head="gone.png,x\n")
    data = load(path, exclude="007", skip_unreadable=True, warns="skipped 1 unreadable")
    assert_array_equal(data.images, small.images[4:])
    assert data.labels.tolist() == [NAMES[1]] * 4 + [NAMES[2]] * 4
    assert len(data.skipped) == 5


@pytest.mark.parametrize(("label", "warning"), [("ANN", "only in case"), ("#N/A", "missing label")])
def test_doubtful_labels_are_announced(tmp_path, load, label, warning):
    Image.new("L", (2, 2)).save(tmp_path / "a.png")
    (tmp_path / "list.csv").write_text(f"a.png,ann\na.png,{label}\n")
    assert load(tmp_path / "list.csv", warns=warning).labels.tolist() == ["ann", label]


@pytest.mark.parametrize("head", ["", "\ufeffTrials\r\n\r\nLabel\r\n"])
def test_a_text_file_of_labels(tmp_path, small, load, head):
    labels = ["target", "other", "007"] * 4
    np.save(tmp_path / "trials.npy", small.images)
    (text := tmp_path / "kinds.csv").write_bytes((head + "\r\n".join(labels)).encode())
    assert load(tmp_path / "trials.npy", labels=text).labels.tolist() == labels
    text.write_text("1;a\n" * 12)
    with pytest.raises(ValueError, match="one label on each line"):
        load(tmp_path / "trials.npy", labels=text)


@pytest.mark.parametrize(
    ("form", "warning"),
    [
        ({"head": ",zed\n"}, r"skipped 1 row \(line 1\) without an image"),
        ({"head": "zed,\n", "row": "{label},{path}\n"}, r"skipped 1 row \(line 1\)"),
        ({"head": "Bild,Wer\n"}, "line 1 names no image, and is taken as the header"),
        ({"tail": "# 007/0.png,x\n"}, r"1 row \(line 13\) that '#' marks as a comment"),
        ({"row": "{label},{path}\n", "tail": "# 1,007/0.png\n"}, "marks as a comment"),
    ],
)
def test_a_row_that_is_not_loaded_is_counted(listed, small, load, form, warning):
    assert_array_equal(load(listed(**form), warns=warning).images, small.images)


def test_joined_lists_repeat_their_header(listed, load):
    path = listed("Bild,Wer\n", tail="Bild,Wer\n007/0.png,x\n")
    assert len(load(path, warns="taken as the header").images) == 13


def test_a_hash_can_be_a_label(tmp_path, listed, small, load):
    data = load(listed(head="#,007/0.png\n", row="{label},{path}\n", tail="#,007/1.png\n"))
    assert data.labels[[0, -1]].tolist() == ["#", "#"]
    np.save(tmp_path / "signs.npy", small.images)
    (tmp_path / "signs.txt").write_text("#\n$\n" * 6)
    assert (
        load(tmp_path / "signs.npy", labels=tmp_path / "signs.txt").labels.tolist() == [*"#$"] * 6
    )


@pytest.mark.parametrize("form", ["{} {} {}", "{2},{0},{1}", "{};{}", "{0:.1},{0},{1},{2}"])
@pytest.mark.parametrize("options", [{}, {"labels": "3"}])
def test_a_list_of_pairs_is_no_data_set(form, options, folder, load):
    rows = [("a/0.png", "a/1.png", 1), ("a/2.png", "b/4.png", 0), ("c/8.png", "c/9.png", 1)]
    (folder / "pairs.txt").write_text("\n".join(form.format(*row) for row in rows))
    with pytest.raises(ValueError, match="list of pairs"):
        load(folder / "pairs.txt", **options)


def test_a_column_of_file_names_is_no_second_image(folder, load):
    (folder / "a.csv").write_text("path,name,label\na/0.png,0.png,0\nb/4.png,4.png,1\n")
    assert load(folder / "a.csv").labels.tolist() == ["0", "1"]
