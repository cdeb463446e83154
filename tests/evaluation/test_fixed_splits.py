"""Test sets, split files and index lists, against plain computations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.io import loadmat, savemat
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, TransformerMixin

import subspace2d as s2d
from subspace2d.datasets.split_files import read_split_files

QUICK = {"methods": "2dpca", "classifiers": "nn", "n_components": 2}
KEY = ("2dpca", "nn")


def plain_accuracy(train, train_labels, test, test_labels, k=2):
    """That of 2DPCA and the nearest neighbour."""
    centred = train - train.mean(axis=0)
    basis = np.linalg.eigh(np.einsum("nij,nik->jk", centred, centred))[1][:, -k:]
    rows, queries = ((part @ basis).reshape(len(part), -1) for part in (train, test))
    return np.mean(train_labels[cdist(queries, rows).argmin(axis=1)] == test_labels)


def run_study(folder, table):
    text = f'classifiers = ["nn"]\n[methods.2dpca]\ncomponents = [2]\n[datasets.D]\n{table}'
    (folder / "study.toml").write_text(text, encoding="utf-8")
    return s2d.Experiment.from_toml(folder / "study.toml").run()


@pytest.fixture(scope="module")
def parts(make_images):
    """A gallery and two probe sets, of which the second lacks the first class."""
    X, y = make_images(classes=5, each=9, noise=90)
    place = np.arange(len(y)) % 9
    masks = place < 3, (place >= 3) & (place < 6), (place >= 6) & (y > 0)
    return [(X[mask], y[mask]) for mask in masks]


@pytest.fixture
def files(parts, tmp_path):
    for name, (X, y) in zip(("gallery", "a", "b"), parts, strict=True):
        savemat(tmp_path / f"{name}.mat", {"x": np.moveaxis(X, 0, -1), "label": y})
    return tmp_path


def test_probe_sets_are_columns_that_equal_a_plain_computation(parts, files, cli):
    expected = [plain_accuracy(*parts[0], *probe) for probe in parts[1:]]
    study = run_study(files, 'source = "gallery.mat"\ntest = { A = "a.mat", B = "b.mat" }')
    assert [(r["cv"], r["accuracy"]) for r in study.table()] == [
        ("test:A", expected[0]),
        ("test:B", expected[1]),
    ]
    results = s2d.compare(*parts[0], test={"A": parts[1], "B": parts[2]}, **QUICK)
    assert [results[name].scores[KEY].item() for name in "AB"] == expected
    flags = ["--methods=2dpca", "--classifiers=nn", "--components=2", "--json"]
    tests = [f"--test=A={files / 'a.mat'}", f"--test={files / 'b.mat'}"]
    printed = cli("compare", files / "gallery.mat", *tests, *flags).json()["tests"]
    assert [printed[name]["summary"][0]["accuracy"] for name in ("A", "b.mat")] == expected

    s2d.save_results(results, files / "results.json")
    s2d.write_report(s2d.load_results(files / "results.json"), files / "out")
    protocol = (
        "training on a fixed set of 15 images and testing on the sets A (15 images) and B (12"
    )
    assert (files / "out/text/protocol.md").read_text("utf-8").count(protocol) == 1
    table = (files / "out/tables/scores-nn.md").read_text("utf-8")
    assert "| Method | A | B |" in table and protocol in table


@pytest.mark.parametrize("corrupt", ["block:0.4", "block:0.4:on=both"])
def test_one_fit_serves_every_probe_set(parts, corrupt):
    fits = []

    class Counted(TransformerMixin, BaseEstimator):
        def fit(self, X, y=None):
            fits.append(len(X))
            return self

        def transform(self, X):
            return X.reshape(len(X), -1)

    options = {"methods": {"m": Counted()}, "classifiers": "nn", "corrupt": corrupt}
    results = s2d.compare(*parts[0], test={"A": parts[1], "B": parts[2]}, **options)
    assert fits == [15]
    alone = s2d.compare(*parts[0], test=parts[2], **options)
    assert_array_equal(results["B"].predictions["m", "nn"], alone.predictions["m", "nn"])


def test_tensors_with_probe_sets(make_images, tmp_path):
    X, y = make_images(classes=4, each=3, shape=(6, 5, 3), noise=5)
    for number, name in enumerate(("gallery", "a", "b")):
        savemat(tmp_path / f"{name}.mat", {"fea": np.moveaxis(X[number::3], 0, -1), "gnd": y[::3]})
    gallery = s2d.load_dataset(tmp_path / "gallery.mat", tensor=True)
    probes = {name: tmp_path / f"{name}.mat" for name in "ab"}
    results = s2d.compare(gallery, methods="mpca", classifiers="nn", n_components=2, test=probes)
    assert [each.scores["mpca", "nn"].item() for each in results.values()] == [1, 1]
    assert results["b"].settings["image_shape"] == [6, 5, 3]


def test_labels_match_by_name_across_kinds_of_source(parts, files):
    for number, (image, label) in enumerate(zip(*parts[2], strict=True)):
        (files / f"probes/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(files / f"probes/{label}/{number}.png")
    result = s2d.compare(s2d.load_dataset(files / "gallery.mat"), test=files / "probes", **QUICK)
    assert result.scores[KEY].item() == plain_accuracy(*parts[0], *parts[2])


@pytest.mark.parametrize("test", ['"late*"', r"{ pattern = 'late\d' }"])
def test_a_pattern_picks_among_the_paths_within_the_source(parts, tmp_path, test):
    for session, (X, y) in zip(("early", "late"), parts, strict=False):
        for number, (image, label) in enumerate(zip(X, y, strict=True)):
            (tmp_path / f"late1/{label}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(tmp_path / f"late1/{label}/{session}{number}.png")
    (row,) = run_study(tmp_path, f'source = "late1"\ntest = {test}').table()
    assert row["accuracy"] == plain_accuracy(*parts[0], *parts[1])


def test_a_test_set_is_prepared_as_the_training_set_was(files):
    options = {"size": (4, 4), "equalize": True}
    train, test = (s2d.load_dataset(files / name, **options) for name in ("gallery.mat", "a.mat"))
    by_path, loaded = (s2d.compare(train, test=each, **QUICK) for each in (files / "a.mat", test))
    assert by_path.settings["data_sha256"] == loaded.settings["data_sha256"]
    with pytest.raises(ValueError, match="differ in equalize"):
        s2d.compare(train, test=s2d.load_dataset(files / "a.mat", size=(4, 4)))


def test_a_test_set_that_does_not_fit_is_named(parts, files):
    X, y = parts[1]
    for test, message in [
        ({"A": parts[1], "B": (X, y + 1)}, "these labels of the test set 'B': 5. The training"),
        ((X[:, :5], y), "are 5x6, but the training images are 8x6"),
        ((X, y[1:]), "15 images but 14 labels"),
        (parts[0], "15 of the 15 images of the test set have an identical copy"),
        (s2d.Dataset(X), "has no labels"),
        ("probe", "no file or folder 'probe', nor such a variable among x, label"),
        (files / "?.mat", "matches 2 files of arrays"),
        ({"pattern": "a"}, "no paths"),
        ({"source": "a.mat", "size": "8"}, "got the keys source, size"),
        ({}, "names no test set"),
        (0.3, "a test set is a path"),
    ]:
        with pytest.raises(ValueError, match=message):
            s2d.compare(s2d.load_dataset(files / "gallery.mat"), test=test, **QUICK)
    with pytest.raises(ValueError, match="cv and test both"):
        s2d.compare(*parts[0], test=parts[1], cv=3)
    with pytest.warns(UserWarning, match="1 of the 15 .* as image 14 .* has in image 2"):
        s2d.compare(*parts[0], test=(np.vstack([X[1:], parts[0][0][2:3]]), y), **QUICK)
    with pytest.warns(UserWarning, match="scale the other alike"):
        s2d.compare(*parts[0], test=(X / 255, y), **QUICK)


@given(st.permutations(range(12)), st.integers(2, 10), st.sampled_from(["mat", "npz", "mask"]))
def test_split_files_give_back_their_positions(tmp_path_factory, order, cut, form):
    folder = tmp_path_factory.mktemp("splits")
    train, test = np.sort(order[:cut]), np.sort(order[cut:])
    if form == "npz":
        np.savez(folder / "1.npz", train_index=train, test_index=test)
    elif form == "mat":
        savemat(folder / "1.mat", {"trainIdx": train[:, None] + 1.0, "testIdx": test + 1.0})
    else:
        savemat(folder / "1.mat", {"trainIdx": np.isin(range(12), train)})
    (found,) = read_split_files(["."], 12, folder)
    assert [side.tolist() for side in found] == [train.tolist(), test.tolist()]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"trainIdx": [0, 1], "testIdx": [2, 3]}, "numbered 1 to 15"),
        ({"trainIdx": [1, 2], "testIdx": [3, 16]}, "runs from 3 to 16"),
        ({"trainIdx": [1, 2], "testIdx": [2, 3]}, "1.mat tests on 1 of its own"),
        ({"trainIdx": [1, 1], "testIdx": [2, 3]}, "twice"),
        ({"trainIdx": [1.5, 2]}, "whole numbers"),
        ({"trainIdx": np.ones((2, 3))}, "one list"),
        ({"fea": [1, 2]}, "with trainIdx and testIdx, but it holds 'fea'"),
    ],
)
def test_a_wrong_split_file_is_named(parts, tmp_path, content, message):
    savemat(tmp_path / "1.mat", content)
    with pytest.raises(ValueError, match=message):
        s2d.compare(*parts[0], splits=tmp_path / "*.mat")


def test_index_lists_and_split_files_in_an_experiment(parts, files):
    X, y = parts[0]
    pairs = [(np.flatnonzero(np.arange(15) % 3 != n), np.arange(n, 15, 3)) for n in range(3)]
    expected = [plain_accuracy(X[a], y[a], X[b], y[b]) for a, b in pairs]
    for number, (train, test) in zip((1, 2, 10), pairs, strict=True):
        savemat(files / f"s{number}.mat", {"trainIdx": train + 1, "testIdx": test + 1})
    study = run_study(files, 'source = "gallery.mat"\nsplits = "s*.mat"')
    assert study["D", "files:s*.mat", "none"].scores[KEY].ravel().tolist() == expected
    for cv, place in [(pairs, "given"), (["first:1", pairs], "given:list 2")]:
        study = s2d.Experiment({"D": (X, y)}, ["2dpca"], ["nn"], cv=cv, components=2).run()
        assert study["D", place, "none"].scores[KEY].ravel().tolist() == expected


@pytest.mark.filterwarnings("ignore:.*(column by column|identical copy)")
def test_published_splits(data_dir, tmp_path):
    folder, eeg = data_dir / "formats/fixed_split", data_dir / "formats/eeg_train_test.mat"
    faces, split = loadmat(folder / "YaleB_32x32.mat"), loadmat(folder / "50Train/1.mat")
    X, y = faces["fea"].reshape(-1, 32, 32).swapaxes(1, 2), faces["gnd"].ravel()
    train, test = (split[name].ravel() - 1 for name in ("trainIdx", "testIdx"))
    table = f"source = '{folder}/YaleB_32x32.mat'\nsplits = '{folder}/50Train/*.mat'"
    (row,) = run_study(tmp_path, table).table()
    result = s2d.compare(X, y, splits=folder / "50Train", **QUICK)
    expected = plain_accuracy(X[train], y[train], X[test], y[test])
    assert row["accuracy"] == result.scores[KEY].item() == expected

    trials = loadmat(eeg)
    train, test = (
        (np.moveaxis(trials[f"x_{part}"], -1, 0), trials[f"y_{part}"].ravel())
        for part in ("train", "test")
    )
    (row,) = run_study(tmp_path, f"source = '{eeg}'\nvariable = 'x_train'\ntest = 'x_test'").table()
    result = s2d.compare(s2d.load_dataset(eeg, variable="x_train"), test="x_test", **QUICK)
    assert row["accuracy"] == result.scores[KEY].item() == plain_accuracy(*train, *test)


def test_the_paragraph_states_each_protocol_and_each_sentence_once(parts, tmp_path, undrawn):
    cvs = ["holdout:0.4x3", "per-class:1x4", "leave-one-out"]
    options = {"cv": cvs, "components": 2, "ours": "pca"}
    s2d.Experiment({"D": parts[0]}, ["pca", "2dpca"], ["nn"], **options).run(tmp_path)
    paragraph = (tmp_path / "text/protocol.md").read_text("utf-8")
    for words in ("3 stratified random splits with 40% of", "leave-one-out", "Nadeau and Bengio"):
        assert paragraph.count(words) == 1
    rows = (tmp_path / "tables/scores-nn.md").read_text("utf-8").splitlines()
    cells = next(row for row in rows if row.startswith("| PCA")).split("|")[2:5]
    assert ["±" in cell for cell in cells] == [True, True, False]
