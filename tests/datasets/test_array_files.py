"""Arrays: which variable holds what, in each kind of file."""

from itertools import product

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn import datasets
from sklearn.utils import Bunch

matlab = pytest.mark.parametrize("kind", ["v5", "v7.3"])


def cells(items, shape):
    array = np.empty(len(items), object)
    for n, item in enumerate(items):
        array[n] = item
    return array.reshape(shape)


def by_column(images):
    return images.transpose(0, 2, 1).reshape(len(images), -1)


@matlab
def test_matlab_stack(tmp_path, small, write_arrays, load, kind):
    stack = np.moveaxis(small.images, 0, -1)
    data = load(write_arrays(tmp_path, kind, x=stack, label=small.codes[:, None] + 1.0, n=12.0))
    assert_array_equal(data.images, small.images, strict=True)
    assert_array_equal(data.labels, small.codes + 1, strict=True)
    assert data.images.flags.c_contiguous
    data = load(write_arrays(tmp_path, kind, x=stack), warns="12 images of 8x6, samples last")
    assert_array_equal(data.images, small.images)
    assert data.labels is None


@matlab
def test_a_grid_of_cells_with_class_names(tmp_path, small, write_arrays, load, kind):
    grid, names = cells(small.images, (3, 4)), cells(["a", "b", "c"], (1, 3))
    for dat in (grid, grid.T):
        path = write_arrays(tmp_path, kind, dat=dat, classlabels=names, classcounts=np.full(3, 4))
        data = load(path)
        assert_array_equal(data.images, small.images, strict=True)
        assert_array_equal(data.labels, small.names)


@matlab
def test_a_cell_for_each_class(tmp_path, small, write_arrays, load, kind):
    stacks = [np.moveaxis(part, 0, -1) for part in np.split(small.images, 3)]
    data = load(write_arrays(tmp_path, kind, faces=cells(stacks, (1, 3))), warns="one class")
    assert_array_equal(data.images, small.images)
    assert_array_equal(data.labels, small.codes + 1)


def test_cells_of_mixed_types_and_sizes(tmp_path, small, write_arrays, load):
    items = [small.images[0], small.images[1] - 300.5, np.zeros((0, 0))]
    data = load(write_arrays(tmp_path, "v5", x=cells(items, (3, 1)), y=[1, 2, 3]))
    assert_array_equal(data.images, np.array(items[:2]))
    assert data.labels.tolist() == [1, 2]
    assert data.skipped == {"x{3,1}": "empty cell"}
    with pytest.raises(ValueError, match=r"x\{1,2\} is 6x8"):
        load(write_arrays(tmp_path, "v5", x=cells([items[0], items[0].T], (1, 2))))


@matlab
def test_variables_in_a_struct_and_text_labels(tmp_path, small, write_arrays, load, kind):
    names = ["007", "7", "Zo\xeb"] * 4
    db = {"pixels": np.moveaxis(small.images, 0, -1), "labels": cells(names, (12, 1))}
    data = load(write_arrays(tmp_path, kind, db=db))
    assert_array_equal(data.images, small.images)
    assert data.labels.tolist() == names


def test_sparse_images_and_a_character_matrix(tmp_path, small, write_arrays, load):
    names = ["al", "bob", "c"] * 4
    path = write_arrays(
        tmp_path, "v5", X=scipy.sparse.csc_array(by_column(small.images) + 0.0), Y=np.array(names)
    )
    data = load(path, image_shape=(8, 6))
    assert_array_equal(data.images, small.images)
    assert data.labels.tolist() == names


def test_unknown_names_go_by_shape(tmp_path, small, write_arrays, load):
    arrays = {"A": small.images, "who": small.codes, "times": np.linspace(0, 1, 12)}
    data = load(write_arrays(tmp_path, "npz", **arrays), warns="took 'who' in .* as the labels")
    assert_array_equal(data.labels, small.codes)
    path = write_arrays(tmp_path, "npz", **arrays, pose=np.arange(12) % 2)
    with pytest.raises(ValueError, match=r"could be 'who'.*'pose'.*--labels"):
        load(path)
    assert load(path, labels="pose").labels.tolist() == [0, 1] * 6


def test_two_sets_in_one_file_are_a_question(tmp_path, small, write_arrays, load):
    x, y = small.images, small.codes
    path = write_arrays(tmp_path, "npz", x_train=x, y_train=y, x_test=x[::-1], y_test=y[::-1])
    with pytest.raises(ValueError, match=r"'x_train'.*'x_test'.*--variable"):
        load(path)
    assert_array_equal(load(path, variable="x_test").labels, y[::-1])
    with pytest.raises(ValueError, match="has no 'x'"):
        load(path, variable="x")


def test_one_half_never_takes_the_labels_of_the_other(tmp_path, small, write_arrays, load):
    x, y = small.images, small.codes
    path = write_arrays(tmp_path, "npz", x_train=x, y_train=y, x_test=x[::-1])
    assert load(path, variable="x_test").labels is None
    assert_array_equal(load(path, variable="x_train").labels, y)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.eye(3)[[0, 1, 2] * 4], [0, 1, 2] * 4),
        (np.arange(12) + 10**17, list(range(10**17, 10**17 + 12))),
        (np.array([b"a", b"b"] * 6), ["a", "b"] * 6),
    ],
)
@pytest.mark.parametrize("kind", ["npz", "h5"])
def test_kinds_of_label(tmp_path, small, write_arrays, load, labels, expected, kind):
    path = write_arrays(tmp_path, kind, images=small.images, labels=labels)
    assert load(path).labels.tolist() == expected


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.arange(11), "11 labels, which fits no axis"),
        (np.arange(8), "8 labels do not fit"),
        (np.r_[np.zeros(11), np.nan], "label 11 .* is nan"),
        (np.full(12, 1e17), "whole numbers that their type holds exactly"),
    ],
)
def test_bad_labels(tmp_path, small, write_arrays, load, labels, message):
    with pytest.raises(ValueError, match=message):
        load(write_arrays(tmp_path, "npz", x=small.images, y=labels))


def test_labels_in_a_file_beside_the_images(tmp_path, small, load):
    np.save(tmp_path / "X_train.npy", small.images)
    np.save(tmp_path / "y_train.npy", small.names)
    assert_array_equal(load(tmp_path / "X_train.npy", warns="y_train").labels, small.names)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.where(np.arange(96) == 51, np.nan, 0).reshape(2, 8, 6), "image 1 has a NaN.*column 3"),
        (np.zeros((2, 8, 6), complex), "magnitude"),
        (np.zeros((0, 8, 6)), "has shape"),
        (np.zeros(5), "has shape"),
        (np.zeros((5, 8, 6, 4)), "1 or 3 channels"),
    ],
)
def test_bad_arrays(tmp_path, load, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "a.npy")


def test_nothing_is_unpickled(tmp_path, small, write_arrays, load):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "unpickled"), "w")

    objects = cells([Marker()] * 12, 12)
    np.save(tmp_path / "a.npy", objects)
    for source in (tmp_path / "a.npy", write_arrays(tmp_path, "npz", x=small.images, y=objects)):
        with pytest.raises(ValueError, match="Python objects"):
            load(source)
    assert not (tmp_path / "unpickled").exists()


def test_a_folder_of_idx_files(tmp_path, small, write_idx, load):
    write_idx(tmp_path, small.images, small.codes, ".gz")
    data = load(tmp_path)
    assert_array_equal(data.images, small.images, strict=True)
    assert_array_equal(data.labels, small.codes)


def test_digits_are_the_default(load):
    digits, data = datasets.load_digits(), load(None)
    assert_array_equal(data.images, digits.images.astype(np.uint8), strict=True)
    assert_array_equal(data.labels, digits.target)


def test_olivetti_comes_on_the_scale_of_pictures(monkeypatch, small, load):
    bunch = Bunch(images=small.images / np.float32(255), target=small.codes)
    monkeypatch.setattr(datasets, "fetch_olivetti_faces", lambda: bunch)
    np.testing.assert_allclose(load("olivetti").images, small.images, rtol=1e-6)

    def offline():
        raise OSError("no route")

    monkeypatch.setattr(datasets, "fetch_olivetti_faces", offline)
    with pytest.raises(OSError, match=r"could not download.*no route"):
        load("olivetti")


@pytest.mark.parametrize("shape", [(12, 3, 20, 16), (12, 20, 16, 3)])
def test_three_bands_are_not_greyed_in_silence(tmp_path, write_arrays, load, shape):
    bands = np.random.default_rng(0).random(shape)
    sources = [write_arrays(tmp_path, "npz", x=bands)]
    if shape[-1] == 3:
        sources.append(write_arrays(tmp_path, "v5", x=cells(bands, (1, 12))))
        sources.append(tmp_path / "set")
        (tmp_path / "set").mkdir()
        for n, sample in enumerate(bands):
            np.save(tmp_path / f"set/{n}.npy", sample)
    for source, lazy in product(sources, (False, True)):
        assert load(source, "turned to grey.*--tensor", lazy=lazy).images.shape == (12, 20, 16)
        assert_array_equal(load(source, tensor=True).images, bands)


def test_one_colour_image_or_three_images_in_a_cell(tmp_path, small, write_arrays, load):
    stacks = [np.moveaxis(part, 0, -1) for part in np.split(small.images, 4)]
    path = write_arrays(tmp_path, "v5", x=cells(stacks, (1, 4)))
    assert_array_equal(load(path, "one class", sample_axis=-1).images, small.images)
    np.save(tmp_path / "a.npy", stacks[0])
    load(tmp_path / "a.npy", warns="if it is one colour image.*--image-shape 8x6")


@matlab
def test_an_array_of_structs(tmp_path, small, write_arrays, load, kind):
    faces = np.zeros((1, 12), [("img", object), ("label", object)])
    for n, (image, code) in enumerate(zip(small.images, small.codes, strict=True)):
        faces[0, n] = image, np.array([[code + 1.0]])
    data = load(write_arrays(tmp_path, kind, faces=faces))
    assert_array_equal(data.images, small.images)
    assert_array_equal(data.labels, small.codes + 1)


def test_sparse_matrices_in_v73_and_in_a_struct(tmp_path, small, write_arrays, load):
    h5py = pytest.importorskip("h5py")
    arrays = {"X": by_column(small.images) + 0.0, "Y": np.eye(3)[small.codes]}
    arrays = {name: scipy.sparse.csc_array(array) for name, array in arrays.items()}
    in_struct = load(write_arrays(tmp_path, "v5", db=arrays), image_shape=(8, 6))
    with h5py.File(path := write_arrays(tmp_path, "v7.3", n=12.0), "a") as file:
        for name, matrix in arrays.items():
            group = file.create_group(name)
            group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(12))
            group.update(
                data=matrix.data, ir=matrix.indices.astype("u8"), jc=matrix.indptr.astype("u8")
            )
    for data in (in_struct, load(path, image_shape=(8, 6))):
        assert_array_equal(data.images, small.images)
        assert_array_equal(data.labels, small.codes + 1)


@pytest.mark.parametrize("kind", ["h5", "v7.3"])
@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_hdf5_does_not_reach_into_other_files(tmp_path, small, write_arrays, load, kind, way):
    h5py = pytest.importorskip("h5py")
    other = str(write_arrays(tmp_path, "h5", x=small.images).rename(tmp_path / "other.h5"))
    with h5py.File(path := write_arrays(tmp_path, kind, y=small.codes), "a") as file:
        if way == "link":
            file["db/x"] = h5py.ExternalLink(other, "x")
        elif way == "storage":
            file.create_dataset("db/x", (12, 8, 6), "u1", external=[(other, 0, 576)])
        else:
            layout = h5py.VirtualLayout((12, 8, 6), "u1")
            layout[:] = h5py.VirtualSource(other, "x", (12, 8, 6))
            file.create_virtual_dataset("db/x", layout)
    with pytest.raises(ValueError, match=r"'db/x' is a link to another file, \S*other\.h5"):
        load(path)


def test_text_labels_in_arrays_have_one_spelling(tmp_path, small, write_arrays, load):
    path = write_arrays(tmp_path, "npz", x=small.images, y=["Zo\xeb", "Zoe\u0308 "] * 6)
    assert set(load(path).labels) == {"Zo\xeb"}
