"""A stranger's method and classifier, in a package of their own, serve wherever ours do."""

import importlib
import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier

import subspace2d as s2d
from subspace2d import plugin_files, registry
from subspace2d.core.schemes import SCHEMES

METHOD = """\
import numpy as np
import subspace2d as s2d


class MedianCentred2D(s2d.Projection2D):
    nested = True

    def solve(self, X, n_components, y=None):
        median = np.median(X, axis=0)
        rows = (X - median).reshape(-1, X.shape[2])
        values, vectors = np.linalg.eigh(rows.T @ rows)
        return s2d.Basis(vectors[:, ::-1][:, :n_components], mean=median, values=values[::-1])
"""
CLASSIFIER = """\
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class NearestMean(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self._means = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        return self

    def predict(self, X):
        return self.classes_[((X[:, None] - self._means) ** 2).sum(axis=2).argmin(axis=1)]

    def predict_path(self, X_train, y_train, X_test, widths):
        distances = ((X_test[:, None] - self.fit(X_train, y_train)._means) ** 2).cumsum(axis=2)
        return self.classes_[distances[..., np.subtract(widths, 1)].argmin(axis=1).T]
"""
ENTRY_POINTS = """\
[subspace2d.methods]
median-2dpca = strangers.method:MedianCentred2D
nearest-mean = strangers.classifier:NearestMean
"""
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    plugin_files.plugin_modules.clear()
    registry._load_installed.cache_clear()
    yield
    registry._load_installed.cache_clear()


@pytest.fixture
def site(tmp_path_factory, monkeypatch):
    """A folder in which the package lies as an installer leaves it."""
    folder = tmp_path_factory.getbasetemp() / "site"
    for name, text in {
        "strangers/__init__.py": "",
        "strangers/method.py": METHOD,
        "strangers/classifier.py": CLASSIFIER,
        "strangers-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: strangers\nVersion: 1\n",
        "strangers-1.dist-info/entry_points.txt": ENTRY_POINTS,
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    monkeypatch.syspath_prepend(folder)
    importlib.invalidate_caches()
    return folder


@pytest.fixture(scope="module")
def data(make_images):
    return make_images(5, 6, (9, 7), noise=70)


def test_the_method_is_short_and_lawful_and_has_every_scheme(site, data):
    assert len(METHOD.splitlines()) <= 15
    s2d.check_method(s2d.make_method("median-2dpca", n_components=3))
    s2d.check_method(s2d.make_method("nearest-mean"))
    images, widths = data[0], dict(zip(SCHEMES, [18, 21, 6, 39, 6, 6], strict=True))
    for scheme, width in widths.items():
        model = s2d.make_method(f"median-2dpca:scheme={scheme}", n_components=(3, 2))
        assert model.fit_transform(images).shape == (30, width)
        whole = model.set_params(n_components=None).fit(images)
        assert_allclose(whole.inverse_transform(whole.transform(images)), images, atol=1e-8)
    assert_allclose(s2d.make_method("median-2dpca").fit(images).mean_, np.median(images, axis=0))


def test_a_sweep_solves_once_a_split_and_side_and_equals_refits(site, data, monkeypatch):
    method, classifier = (
        s2d.make_method("median-2dpca:scheme=direct"),
        s2d.make_method("nearest-mean"),
    )
    calls, solve, fit = [], type(method).solve, type(classifier).fit
    monkeypatch.setattr(type(method), "solve", lambda *a: calls.append("solve") or solve(*a))
    monkeypatch.setattr(type(classifier), "fit", lambda *a: calls.append("fit") or fit(*a))
    name, (images, labels) = "median-2dpca:scheme=direct", data
    result = s2d.compare(images, labels, [name], ["nearest-mean"], n_components="1-6", cv="3x1")
    assert calls == ["solve", "solve", "fit"] * 3
    for (train, test), predicted in zip(
        result.splits, result.predictions[name, "nearest-mean"], strict=True
    ):
        for count in range(1, 7):
            method.set_params(n_components=count).fit(images[train])
            classifier.fit(method.transform(images[train]), labels[train])
            assert_array_equal(
                predicted[count - 1], classifier.predict(method.transform(images[test]))
            )


def test_models_are_loaded_in_a_new_process(site, data, tmp_path):
    images, labels = data
    models = {
        "method": s2d.make_method("median-2dpca", n_components=2),
        "ensemble": s2d.make_method("rs-median-2dpca:n_estimators=5:scheme=left"),
        "recognizer": s2d.Recognizer("median-2dpca", n_components=3),
        "classifier": s2d.make_method("nearest-mean"),
    }
    expected = {}
    for name, model in models.items():
        given = images.reshape(30, -1) / 1 if name == "classifier" else images
        s2d.save(model.fit(given, labels), tmp_path / f"{name}.s2d")
        np.save(tmp_path / f"{name}.npy", given)
        expected[name] = (model.transform if name == "method" else model.predict)(given).tolist()
    code = f"""
import json, sys, numpy, subspace2d as s2d
sys.path.append({str(site)!r})
models = {{name: s2d.load(name + ".s2d") for name in {list(models)}}}
uses = {{n: m.transform if n == "method" else m.predict for n, m in models.items()}}
print(json.dumps({{name: use(numpy.load(name + ".npy")).tolist() for name, use in uses.items()}}))
"""
    assert (
        json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)) == expected
    )
    assert np.mean(np.equal(expected["ensemble"], labels)) == 1


def test_a_plugin_file_serves_every_command(cli, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("data.npz", images=data[0], labels=data[1])
    calls = (
        's2d.register("mine", MedianCentred2D, title="Mine")\ns2d.register("means", NearestMean)'
    )
    (tmp_path / "my method.py").write_text(f"{METHOD}{CLASSIFIER}{calls}")
    plugin, options = ("--plugin", "my method.py"), ("--components", "2", "--cv", "2x1", "--json")
    assert "--plugin" in cli("compare", "data.npz", "--methods", "mine").err
    done = cli(
        "compare",
        "data.npz",
        "--methods",
        "mine,rs-mine",
        "--classifiers",
        "means",
        *options,
        *plugin,
    )
    assert {(row["method"], row["classifier"]) for row in done.json()["results"]} == {
        ("mine", "means"),
        ("rs-mine", "nn"),
    }
    assert cli("methods", "mine", "--json", *plugin).json()["methods"][0]["title"] == "Mine"
    assert cli("reconstruct", "data.npz", "--methods", "mine", *plugin).status == 0
    assert cli("transform", "data.npz", "--method", "mine", "-o", "x.npy", *plugin).status == 0
    assert cli("train", "data.npz", "--method", "mine", "-o", "m.s2d", *plugin).status == 0

    registry._registered.clear()
    plugin_files.plugin_modules.clear()
    assert "needs the plug-in 'mine', from my method.py" in cli("evaluate", "m.s2d", "data.npz").err
    assert cli("evaluate", "m.s2d", "data.npz", *plugin).status == 0
    assert "--plugin" in cli("compare", "--help").out


def test_a_broken_plugin_file_is_named_with_its_line(cli, tmp_path):
    (tmp_path / "bad.py").write_text("import numpy\nnumpy.nothing\n")
    assert "bad.py failed: AttributeError" in (
        error := cli("methods", "--plugin", tmp_path / "bad.py").err
    )
    assert "(bad.py, line 2)" in error
    assert "not a Python file" in cli("methods", "--plugin", tmp_path / "none.py").err


@pytest.mark.parametrize("method", ["mine", "random-subspace:method=mine:n_estimators=3"])
def test_an_edited_plugin_is_run_and_computed_again(method, data, tmp_path):
    def scores(source, folder):
        (tmp_path / "p.py").write_text(f'{source}s2d.register("mine", MedianCentred2D)')
        plugin_files.load_plugins([tmp_path / "p.py"])
        result = s2d.compare(*data, method, "nn", n_components=1, cv="first:2", checkpoint=folder)
        return result.predictions[method, "nn"][0].tolist()

    edited = METHOD.replace("vectors[:, ::-1]", "vectors[:, ::+1]")
    assert scores(METHOD, tmp_path) != scores(edited, tmp_path) == scores(edited, None)


def test_a_path_that_a_subclass_has_made_untrue_is_not_used(site, data):
    class First(type(s2d.make_method("nearest-mean"))):
        def predict(self, X):
            return self.classes_[np.zeros(len(X), int)]

    result = s2d.compare(*data, "2dpca", [First()], n_components=[1, 2], cv=2)
    assert_allclose(result.scores["2dpca", "First"], 0.2)


@pytest.mark.parametrize("name", ["pca", "SVM", "rs-mine", "a:b", "a,b", ""])
def test_a_name_that_is_taken_or_unusable_is_refused(name):
    with pytest.raises(ValueError, match=r"taken|only letters"):
        s2d.register(name, RidgeClassifier)


def test_an_installed_plugin_cannot_take_a_built_in_name(tmp_path, monkeypatch):
    (tmp_path / "rival-1.dist-info").mkdir()
    (tmp_path / "rival-1.dist-info/METADATA").write_text("Name: rival\nVersion: 1\n")
    points = "[subspace2d.methods]\npca = sklearn.decomposition:PCA\n"
    (tmp_path / "rival-1.dist-info/entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.warns(UserWarning, match="'pca' is taken"):
        assert s2d.list_methods().count("pca") == 1
    assert isinstance(s2d.make_method("pca"), s2d.FlatPCA)


def test_a_setting_of_an_ensemble_means_the_same_everywhere(data):
    text = "rs-2dlda:regularization=0.01:n_estimators=3"
    expected = s2d.RandomSubspace2D(s2d.LDA2D(regularization=0.01), n_estimators=3)
    assert repr(s2d.make_method(text)) == repr(expected)
    first, second = (
        s2d.compare(*data, {"m": m}, n_components=2, cv="2x1") for m in (text, expected)
    )
    assert first.settings["methods"] == second.settings["methods"]
    named, built = (s2d.Recognizer(m, n_components=2).fit(*data) for m in (text, expected))
    other = s2d.Recognizer(text.replace("0.01", "10"), n_components=2).fit(*data)
    probes = data[0][:4] // 2 + data[0][-4:] // 2
    assert named.identify(probes) == built.identify(probes) != other.identify(probes)


def test_one_plugin_needs_no_list(tmp_path):
    (tmp_path / "lone.py").write_text("raise RuntimeError('it ran')", "utf-8")
    with pytest.raises(ValueError, match="it ran"):
        s2d.load_plugins(str(tmp_path / "lone.py"))
