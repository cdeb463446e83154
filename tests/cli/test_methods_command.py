"""Every method of the catalogue, from the command line and from files."""

import numpy as np
import pytest
from PIL import Image

import subspace2d as s2d
from subspace2d.catalogue import CATALOGUE

NAMES = s2d.list_methods()
CHANGES = {
    "s": 1.5,
    "unit": "row",
    "n_strips": 2,
    "patch_size": 3,
    "regularization": 0.01,
    "tol": 0.02,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, smooth_images):
    """Colour pictures of four people."""
    root = tmp_path_factory.mktemp("people")
    for index, image in enumerate(smooth_images(16, (10, 8, 3))):
        (root / f"p{index % 4}").mkdir(exist_ok=True)
        picture = Image.fromarray(np.clip(255 * image, 0, 255).astype(np.uint8))
        picture.save(root / f"p{index % 4}" / f"{index}.png")
    return root


@pytest.fixture
def spec(name):
    known = CATALOGUE.find(name).estimator.get_params()
    return ":".join([name, *(f"{key}={value}" for key, value in CHANGES.items() if key in known)])


@pytest.fixture
def source(name, folder):
    """The data as arguments, and as arrays."""
    color = CATALOGUE.find(name).estimator.input_kind == "color"
    return [folder, *["--color"] * color], s2d.load_dataset(folder, color=color)


@pytest.mark.parametrize("name", NAMES)
def test_compare_scores_as_a_fit_at_each_count_does(spec, source, cli):
    arguments, data = source
    options = ["--classifiers", "nn", "--components", "2,3", "--cv", "first:2", "--json"]
    done = cli("compare", *arguments, "--methods", spec, *options)
    assert done.status == 0, done.err
    train = np.arange(16) % 4 < 2
    results = done.json()["results"]
    assert len(results) == 2
    for result in results:
        method = s2d.make_method(spec, n_components=result["n_components"])
        features = method.fit(data.images[train], data.labels[train]).transform(data.images)
        judge = s2d.NearestNeighbor().fit(features[train], data.labels[train])
        assert result["accuracy"] == judge.score(features[~train], data.labels[~train])
        assert result["n_features"] == features.shape[1]


@pytest.mark.parametrize("name", NAMES)
def test_reconstruct_measures_as_a_fit_at_each_count_does(spec, source, cli):
    arguments, data = source
    done = cli("reconstruct", *arguments, "--methods", spec, "--components", "2,3", "--json")
    method = s2d.make_method(spec, n_components=2)
    if not hasattr(method, "inverse_transform"):
        assert done.status == 2
        assert "cannot rebuild" in done.err
        return
    assert done.status == 0, done.err
    rebuilt = method.inverse_transform(method.fit_transform(data.images, data.labels))
    error = np.linalg.norm((rebuilt - data.images).reshape(16, -1), axis=1).mean()
    assert done.json()["results"][0]["error"] == pytest.approx(error)


@pytest.mark.parametrize("name", NAMES)
def test_transform_writes_the_features(spec, source, cli, tmp_path):
    arguments, data = source
    out = tmp_path / "features.npy"
    count = [] if spec == "raw" else ["--components", "2"]
    done = cli("transform", *arguments, "--method", spec, *count, "--out", out)
    assert done.status == 0, done.err
    expected = s2d.make_method(spec, n_components=2).fit_transform(data.images, data.labels)
    np.testing.assert_allclose(np.load(out), expected, atol=1e-8)


def test_methods_lists_them_all(cli):
    table, listed = cli("methods").out, cli("methods", "--json").json()["methods"]
    assert [method["name"] for method in listed] == NAMES
    assert all(method["title"] in table for method in listed)


@pytest.mark.parametrize("name", NAMES)
def test_methods_explains_every_setting(name, cli):
    explanation = cli("methods", name).out.partition("\nParameters\n")[2]
    (found,) = cli("methods", name, "--json").json()["methods"]
    assert found["settings"] == s2d.make_method(name).get_params()
    assert all(key in explanation for key in found["settings"])


def test_a_bad_name_or_setting_is_one_line(cli, folder):
    for arguments in [("methods", "orpca"), ("compare", folder, "--methods", "f-2dpca:p=9")]:
        done = cli(*arguments)
        assert (done.status, done.out, len(done.err.splitlines())) == (2, "", 1)


def test_a_method_that_inherits_its_parameters_describes_them(cli):
    assert "unit : {" in cli("methods", "r1-2dpca").out
