"""A new measure needs no edit to the run loop, the result files or the report."""

import pickle

import numpy as np
import pytest
from sklearn.cluster import KMeans

import subspace2d as s2d
from subspace2d.evaluation.classification import Classification
from subspace2d.evaluation.pivot import pivot
from subspace2d.evaluation.planning import make_plan
from subspace2d.evaluation.protocol import Protocol
from subspace2d.evaluation.results import Results
from subspace2d.evaluation.run import run
from subspace2d.evaluation.sweep import Sweep

pytestmark = pytest.mark.filterwarnings("ignore::subspace2d.evaluation.grids.DimensionWarning")


class NearestCluster(Classification):
    """Each test image gets the commonest class of the nearest cluster of training images."""

    def sweep(self, plan, method, setting, classifiers, fold):
        answers, widths = [], []
        for dimension in plan.protocol.grid.rising(method):
            model = method.at(dimension, fold.seed, setting).fit(fold.train, fold.codes)
            rows, queries = model.transform(fold.train), model.transform(fold.test)
            means = KMeans(len(fold.classes), n_init=3, random_state=0).fit(rows)
            members = (fold.codes[means.labels_ == each] for each in range(means.n_clusters))
            classes = np.array([np.bincount(codes).argmax() for codes in members])
            answers.append(classes[means.predict(queries)])
            widths.append(rows.shape[1])
        return Sweep(np.array(widths), np.zeros(0), 0.0, np.zeros(1), np.array([answers]), [""])


@pytest.fixture(scope="module")
def data(make_images):
    return s2d.Dataset(*make_images(each=8, noise=5))


def test_a_new_measure_is_tuned_stored_and_reported(data, tmp_path, undrawn):
    tune = {"2dpca": {"scheme": ["left", "right"]}}
    plan = make_plan(
        NearestCluster(), data, ["pca", "2dpca"], "nn", n_components=[2, 3], cv=2, tune=tune
    )
    (first,), (again,) = (run([plan], checkpoint=tmp_path / "store") for _ in range(2))
    assert (first.reuse[0], again.reuse[0]) == (0, 2)  # A user's first split is run again.
    folder = s2d.write_report(again.result(), tmp_path / "report").parent
    assert (folder / "tables/tuned.tex").exists()
    assert [row["score"] for row in s2d.load_results(folder).summary()] == [1, 1]


def test_the_long_table_has_every_score_along_its_axes(data):
    experiment = s2d.Experiment(
        {"A": data},
        {"pca": {"components": [2, 5]}, "2dpca": {"components": [1]}},
        ["nn", "crc"],
        cv=["first:2", "per-class:3x2"],
        corrupt=["none", "gaussian:1:sigma=2"],
    ).run()
    rows = Results.read(experiment).rows
    assert len(rows) == 4 * 3 * 2
    for row in rows:
        result = experiment[tuple(row.place.values())]
        column = result.n_components.index(row.n_components)
        assert row.score == pytest.approx(
            result.scores[row.method, row.classifier][:, column].mean()
        )
    table = pivot((row.n_components, row.method, row.score) for row in rows)
    assert (table.index, table.columns) == ([2, 5, 1], ["pca", "2dpca"])
    assert np.isnan(table.values).tolist() == [[False, True], [False, True], [True, False]]


@pytest.mark.parametrize("cv", [2, "3", "Stratified: 2x2", "first:3"])
@pytest.mark.parametrize("corrupt", [None, "block:0.5:area=0.1:on=both", lambda images: images + 1])
def test_a_protocol_survives_its_settings_and_a_pickle(data, cv, corrupt):
    result = s2d.compare(data, methods="pca", n_components=2, cv=cv, corrupt=corrupt)
    assert Protocol.from_settings(result.settings, result.protocol.grid) == result.protocol
    assert pickle.loads(pickle.dumps(result)).protocol == result.protocol


def test_a_dataset_brings_its_labels_name_and_preprocessing(tmp_path, make_images):
    images, labels = make_images()
    np.savez(tmp_path / "parts.npz", images=images, labels=labels)
    data = s2d.load_dataset(tmp_path / "parts.npz", size=(4, 4))
    options = {"methods": "2dpca", "n_components": 2, "cv": 2}
    result = s2d.compare(data, **options)
    assert result.records() == s2d.compare(data.images, data.labels, **options).records()
    assert result.settings["data"] == ".../parts.npz"
    assert result.settings["preprocessing"]["size"] == [4, 4]
    with pytest.raises(ValueError, match="leave y out"):
        s2d.compare(data, ["2dpca"])


def test_a_setting_that_no_release_wrote_is_kept(data, tmp_path):
    result = s2d.compare(data, methods="pca", n_components=2, cv=2)
    result.notes["camera"] = "north door"
    s2d.save_results(result, tmp_path / "r.json")
    assert s2d.load_results(tmp_path / "r.json").settings["camera"] == "north door"
