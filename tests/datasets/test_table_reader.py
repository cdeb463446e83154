"""Damaged lists, tables and names give the right data or a clear error, never a traceback."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

from subspace2d import load_dataset
from subspace2d.datasets.errors import InputError

seeded = settings(max_examples=150, derandomize=True, deadline=None)
IMAGES = np.random.default_rng(0).integers(0, 256, (6, 4, 4), np.uint8)
LABELS = ["ann", "ann", "bo", "bo", "7", "7"]
JUNK = ["", "#", "# x", "#N/A", "gone.png", "zed", "a b", '"', ",", ";", "\t", "\0", "\xe9", "-1"]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("damaged")
    for n, image in enumerate(IMAGES):
        Image.fromarray(image).save(root / f"{n}.png")
    return root


def attempt(path, **options):
    """Give the data, or None after an error of ours that names the file, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            data = load_dataset(path, **options)
        except (InputError, FileNotFoundError) as error:
            assert path.name in str(error)
            assert error.__cause__ is None or isinstance(error.__cause__, InputError)
            data = None
    assert all(warning.category is UserWarning for warning in caught)
    return data, " ".join(str(warning.message) for warning in caught)


def table(pixels):
    cells = [" ".join(map(str, x.ravel())) if pixels else f"{n}.png" for n, x in enumerate(IMAGES)]
    return [list(row) for row in zip(cells, LABELS, strict=True)]


@seeded
@given(
    pixels=st.booleans(),
    header=st.booleans(),
    step=st.sampled_from([1, -1]),
    delimiter=st.sampled_from(",;\t"),
    row=st.integers(0, 5),
    column=st.integers(0, 1),
    junk=st.sampled_from(JUNK),
)
def test_a_spoiled_cell_loses_no_row_in_silence(
    root, pixels, header, step, delimiter, row, column, junk
):
    rows = table(pixels)
    rows[row][column] = junk
    text = io.StringIO()
    headings = [["pixels" if pixels else "path", "label"]] * header
    csv.writer(text, delimiter=delimiter).writerows(cells[::step] for cells in headings + rows)
    (root / "list.csv").write_bytes(text.getvalue().encode())
    data, notes = attempt(root / "list.csv")
    if data is not None:
        kept = list(range(6))
        if len(data.images) < 6:
            is_plain_comment = rows[row][::step] == ["# x", LABELS[row]]
            assert is_plain_comment or re.search(rf"line {row + 1 + header}\b", notes)
            kept.remove(row)
        assert_array_equal(data.images, IMAGES[kept])
        assert data.labels.tolist() == [rows[n][1].strip() for n in kept]


edits = st.lists(
    st.tuples(st.integers(0, 400), st.integers(0, 12), st.sampled_from([*JUNK, "\n", "\r"])),
    min_size=1,
    max_size=3,
)


@seeded
@given(pixels=st.booleans(), wide=st.booleans(), header=st.booleans(), edits=edits)
def test_text_that_is_cut_and_spliced(root, pixels, wide, header, edits):
    text = "image,label\n" * header + "".join(f"{a},{b}\n" for a, b in table(pixels))
    text = text.replace(" ", ",") if wide else text
    for start, length, junk in edits:
        start %= len(text)
        text = text[:start] + junk + text[start + length :]
    (root / "list.csv").write_bytes(text.encode())
    data, _ = attempt(root / "list.csv")
    if data is not None:
        assert data.labels is None or len(data.labels) == len(data.images)
        for path, image in zip(data.paths or [], data.images, strict=False):
            assert_array_equal(image, IMAGES[int(Path(path).stem)])


words = st.sampled_from(
    [*"abFS12_-. ()[*", "train", "test", "session", "e\u0301", "\xe9", "\xb2", "\u0663", "\n"]
)
names = st.lists(words, min_size=1, max_size=4).map("".join)
paths = st.lists(names, min_size=1, max_size=3).map(lambda parts: "/".join(parts) + ".png")


@seeded
@given(paths=st.lists(paths, min_size=1, max_size=6, unique=True))
def test_every_file_is_loaded_or_counted_whatever_its_name(root, paths):
    with zipfile.ZipFile(source := root / "names.zip", "w") as archive:
        for n, path in enumerate(paths):
            archive.writestr(path, (root / f"{n}.png").read_bytes())
    data, _ = attempt(source)
    if data is not None:
        paths = [f"{source}/{path}" for path in paths]
        assert sorted([*data.paths, *data.skipped]) == sorted(paths)
        assert_array_equal(data.images, IMAGES[[paths.index(path) for path in data.paths]])
        for label, path in zip(
            [] if data.labels is None else data.labels, data.paths, strict=False
        ):
            assert label and label in unicodedata.normalize("NFC", path)
