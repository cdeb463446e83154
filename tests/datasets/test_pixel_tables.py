"""Tables with an image in each row."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.ndimage import gaussian_filter

HEADINGS = ",".join(f"pixel{n}" for n in range(36))
FORMS = {
    "kaggle": (f"label,{HEADINGS}\n", "{label},{commas}\n"),
    "bare": ("", "{label},{commas}\n"),
    "label last": ("", "{commas},{label}\n"),
    "spaces": ("", "{label} {spaces}\n"),
    "pandas": ("," + ",".join(map(str, range(36))) + ",who\n", "{n},{commas},{label}\n"),
    "numbered header": (",".join(map(str, range(37))) + "\n", "{label},{commas}\n"),
    "fer2013": ("emotion,pixels,Usage\n", "{label},{spaces},Training\n"),
    "year as title": (f"2024\nlabel,{HEADINGS}\n", "{label},{commas}\n"),
    "note of two lines": (f"note,label,{HEADINGS}\n", '"a\nb",{label},{commas}\n'),
    "one cell": ("", '{label};"{spaces}"\n'),
    "excel": (f"\ufeffDigits, 2024\r\n\r\nid,{HEADINGS},Class\r\n", "{n},{commas},{label},\r\n"),
}


@pytest.fixture
def table(tmp_path, make_images):
    """Write twelve images from a template for a row, and give the file and the truth."""

    def write(head, row, tail="", shape=(6, 6)):
        images, codes = make_images(shape=shape)
        rows = [
            row.format(n=n, label=codes[n], commas=",".join(values), spaces=" ".join(values))
            for n, values in enumerate(images.reshape(12, -1).astype(str))
        ]
        (tmp_path / "a.csv").write_bytes((head + "".join(rows) + tail).encode())
        return tmp_path / "a.csv", images, codes.astype(str).tolist()

    return write


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_data(table, load, form):
    path, images, labels = table(*FORMS[form])
    data = load(path, warns="12 images of 6x6|took column")
    assert_array_equal(data.images, images, strict=True)
    assert data.labels.tolist() == labels


def test_pixels_follow_their_headings_and_totals_are_refused(table, load):
    pandas = pytest.importorskip("pandas")
    path, images, _ = table(*FORMS["kaggle"])
    frame = pandas.read_csv(path).sort_index(axis=1)
    frame.to_csv(path)
    assert_array_equal(load(path, image_shape=(6, 6)).images, images)
    frame.loc["Total"] = frame.sum()
    frame.to_csv(path)
    with pytest.raises(ValueError, match="line 14: the row holds totals"):
        load(path)


def test_rows_without_labels(table, load, tmp_path):
    path, images, labels = table("", "{commas}\n")
    data = load(path, image_shape=(6, 6))
    assert data.labels is None
    assert_array_equal(data.images, images)
    (tmp_path / "y.txt").write_text("\n".join(labels))
    assert load(path, image_shape=(6, 6), labels=tmp_path / "y.txt").labels.tolist() == labels


def test_a_label_and_48_pixels_are_no_square_of_49(table, load):
    path, images, _ = table(*FORMS["bare"], shape=(8, 6))
    with pytest.raises(ValueError, match=r"shape open.*8x6"):
        load(path, warns=False)
    assert_array_equal(load(path, warns="took column 1", image_shape=(8, 6)).images, images)


def test_two_possible_label_columns_are_a_question(tmp_path, load):
    np.savetxt(
        path := tmp_path / "a.txt",
        rows := np.tile(np.eye(2, 17)[:, ::-1] + np.eye(2, 17) / 2, (3, 1)),
    )
    with pytest.raises(ValueError, match=r"give 1 or 17 as labels"):
        load(path)
    data = load(path, labels="17", image_shape=(4, 4))
    assert_array_equal(data.images.reshape(6, -1), rows[:, :-1], strict=True)


@pytest.mark.parametrize(
    ("form", "tail", "message"),
    [
        ("kaggle", "1,2,3\n", "line 14: the row ends at column 3, not at column 37"),
        ("kaggle", "1," + "7," * 35 + "x\n", "line 14: the pixel 'x' is not a number"),
        ("kaggle", "1,," + "7," * 35, "line 14: the pixel '' is not a number"),
        ("kaggle", "," + "7," * 36, "line 14: the label is missing"),
        ("fer2013", "1,2 3,Training\n", "line 14: 2 pixels, but line 2 has 36"),
        ("one cell", "1;" + "0,5 " * 36, "write decimals with a point"),
    ],
)
def test_faults_name_their_line(table, load, form, tail, message):
    with pytest.raises(ValueError, match=message):
        load(table(*FORMS[form], tail)[0], warns=False)


def test_an_open_quotation_mark_swallows_no_images(table, load):
    path, _, _ = table("", "{commas},{label}\n")
    path.write_text(path.read_text().replace(",2\n", ',"2\n', 1))
    with pytest.raises(ValueError, match="line 9: a quotation mark is not closed"):
        load(path)


@pytest.mark.parametrize("labels", [np.arange(1, 21), 101 + 7 * np.arange(20), np.arange(20) % 19])
@pytest.mark.parametrize("step", [1, -1])
def test_one_image_a_class_is_not_passed_over_for_a_pixel_that_recurs(labels, step, tmp_path, load):
    smooth = gaussian_filter(np.random.default_rng(0).normal(128, 200, (20, 16, 12)), (0, 2, 2))
    pixels = smooth.clip(0, 255).astype("u1").reshape(20, -1)
    pixels[:, -2:] = np.arange(20)[:, None] % 2
    np.savetxt(tmp_path / "a.csv", np.column_stack([labels, pixels])[:, ::step], "%d", ",")
    with pytest.raises(ValueError, match="first column or the last"):
        load(tmp_path / "a.csv", image_shape=(16, 12))
