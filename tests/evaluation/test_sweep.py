"""``compare`` predicts what a refit at each count predicts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

import subspace2d as s2d

REFERENCES = {
    "nn": KNeighborsClassifier(1),
    "nn-cosine:n_neighbors=3": KNeighborsClassifier(3, metric="cosine"),
    "svm": make_pipeline(MinMaxScaler(), SVC(kernel="linear")),
    "crc": s2d.CRC(),
    "crc:normalize=false": s2d.CRC(normalize=False),
}
CLOSED_FORM = "pca 2dpca a2dpca 2d2pca db2dpca rc2dpca glram fisherfaces r2dlda b2dlda db2dlda"


@pytest.fixture(scope="module")
def data(make_images):
    images, labels = make_images(6, 8, (9, 7), noise=80)
    return images, np.array(list("fedcba"))[labels]


def assert_same(first, second):
    assert first.scores.keys() == second.scores.keys()
    for key, scores in first.scores.items():
        assert_array_equal(second.scores[key], scores)


@pytest.mark.parametrize("method", CLOSED_FORM.split())
@pytest.mark.parametrize("counts", [[4, 2, 5], [0.5, 0.8]])
def test_the_sweep_predicts_what_refits_predict(method, counts, data):
    images, labels = data
    result = s2d.compare(images, labels, [method], list(REFERENCES), n_components=counts, cv="2x1")
    for number, (train, test) in enumerate(result.splits):
        for column, count in enumerate(counts):
            model = s2d.make_method(method, n_components=count).fit(images[train], labels[train])
            rows, queries = model.transform(images[train]), model.transform(images[test])
            assert result.n_features[method][number, column] == rows.shape[1]
            for name, reference in REFERENCES.items() if rows.shape[1] > 1 else ():  # No ties.
                expected = clone(reference).fit(rows, labels[train]).predict(queries)
                found = result.classes[result.predictions[method, name][number][column]]
                assert_array_equal(found, expected)
                assert result.scores[method, name][number, column] == np.mean(found == labels[test])


@pytest.mark.parametrize(
    "method", ["2dpca", "a2dpca", "2d2pca", "db2dpca", "f-2dpca:scheme=direct"]
)
def test_the_per_column_distance_sums_over_components(method, data):
    images, labels = data
    result = s2d.compare(images, labels, method, "nn-columns", n_components=[2, 4], cv="first:4")
    ((train, test),) = result.splits
    for column, count in enumerate([2, 4]):
        found = (
            s2d.make_method(method, n_components=count).fit(images[train]).feature_matrices(images)
        )
        parts = [found[0], found[1].mT] if "direct" in method or "db" in method else [found]
        parts = [found.mT] if method == "a2dpca" else parts
        distances = sum(np.linalg.norm(p[test, None] - p[train], axis=2).sum(axis=2) for p in parts)
        predicted = result.predictions[method, "nn-columns"][0][column]
        assert_array_equal(result.classes[predicted], labels[train][distances.argmin(axis=1)])


def test_a_nested_method_is_fitted_once_a_split_on_training_images_alone(data, monkeypatch):
    means, store = [], s2d.Projection2D._keep
    monkeypatch.setattr(
        s2d.Projection2D, "_keep", lambda m, f: (store(m, f), means.append(m.mean_))
    )
    result = s2d.compare(*data, ["db2dpca"], cv="3x1")
    assert_allclose(means, [data[0][train].mean(axis=0) for train, _ in result.splits])


def test_a_test_image_affects_no_other_prediction(data):
    images, labels = data
    other = images.copy()
    other[7] = 255 - other[7]
    methods = ["db2dpca", "fisherfaces", "rs-2dlda:n_estimators=5"]
    first, second = (
        s2d.compare(x, labels, methods, n_components=3, cv="first:4", select=True)
        for x in (images, other)
    )
    kept = first.splits[0][1] != 7
    for key, (found,) in first.predictions.items():
        assert_array_equal(second.predictions[key][0][:, kept], found[:, kept])
        assert_array_equal(second.selection_scores[key], first.selection_scores[key])


def test_results_depend_on_the_seed_and_not_on_threads(data):
    def run(seed, jobs):
        methods = ["pca", "db2dlda", "rs-2dpca:n_estimators=5"]
        classifiers = ["svm", "crc", RandomForestClassifier(3)]
        settings = {"n_components": [2, 3], "cv": "2x2", "corrupt": "salt-pepper:0.5:on=both"}
        return s2d.compare(*data, methods, classifiers, random_state=seed, n_jobs=jobs, **settings)

    assert_same(run(0, 1), run(0, 3))
    assert not np.array_equal(run(0, 2).scores["pca", "crc"], run(1, 2).scores["pca", "crc"])


class TopRows(TransformerMixin, BaseEstimator):
    """A user's own method, which takes stacks, declares nothing, and spoils its input."""

    def __init__(self, n_components=1):
        self.n_components = n_components

    def fit(self, X, y=None):
        self.shape_ = X.shape[1], X.shape[2]
        return self

    def transform(self, X):
        X *= 3
        return X[:, : self.n_components]


def test_other_peoples_estimators_run_beside_ours(data):
    images, labels = data
    scaled = make_pipeline(s2d.PCA2D(), StandardScaler())
    methods = {"pca": "pca", "theirs": PCA(), "top": TopRows(), "scaled": scaled, "ours": "2dpca"}
    methods |= {"ridge": RidgeClassifier(), "lda": LinearDiscriminantAnalysis()}
    result = s2d.compare(images, labels, methods, ["nn", SVC()], n_components=[2, 3], cv="3x1")
    flat, nn = images.reshape(48, -1).astype(float), s2d.NearestNeighbor()
    for key, estimator, x in [
        (("theirs", "nn"), make_pipeline(s2d.FlatPCA(3), nn), images),
        (("top", "nn"), nn, images[:, :3]),
        (("scaled", "nn"), make_pipeline(s2d.PCA2D(3), StandardScaler(), nn), images),
        (("ours", "SVC"), make_pipeline(s2d.PCA2D(3), SVC()), images),
        (("ridge", "own"), RidgeClassifier(), flat),
        (("lda", "nn"), make_pipeline(LinearDiscriminantAnalysis(n_components=3), nn), flat),
    ]:
        expected = cross_val_score(estimator, x, labels, cv=result.splits)
        assert_array_equal(result.scores[key][:, 1], expected)


def test_a_pipeline_of_ours_never_falls_back_to_flat_rows(data):
    with pytest.raises(ValueError, match=r"Pipeline: .*limit is 7"):
        s2d.compare(*data, [make_pipeline(s2d.PCA2D())], n_components=8)


def test_settings_follow_a_name(data):
    name = "rs-2dlda:scheme=direct:n_estimators=5:pool=4:exponent=1:random_state=3"
    fixed = "2d2pca:n_components=(4,2)"
    result = s2d.compare(*data, [name, fixed], "nn", n_components=[2, 3], cv="2x1")
    model = s2d.RandomSubspace2D("db2dlda", n_estimators=5, n_components=3, pool=4, exponent=1)
    expected = cross_val_score(model.set_params(random_state=3), *data, cv=result.splits)
    assert_array_equal(result.scores[name, "nn"][:, 1], expected)
    assert np.all(result.n_features[fixed] == 8)


def test_a_class_that_training_lacks_is_simply_missed(data):
    result = s2d.compare(*data, "db2dlda", n_components=2, cv=[(range(8, 44), [0, 1, 46, 47])])
    assert all(scores[0, 0] <= 0.5 for scores in result.scores.values())
    assert all(5 not in found[0] for found in result.predictions.values())


def test_a_flat_method_is_held_to_what_the_data_give(data):
    with pytest.warns(UserWarning, match="fisherfaces has only 5"):
        result = s2d.compare(*data, "fisherfaces", "nn", n_components=[5, 7], cv="first:4")
    assert result.n_features["fisherfaces"].tolist() == [[5, 5]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": range(1, 10**12)}, "At most 10,000"),
        ({"n_components": [8, 9]}, "too many for 2dpca.*limit is 7"),
        ({"n_components": []}, "at least one"),
        ({"methods": ["db2dcpa"]}, "Did you mean db2dpca"),
        ({"methods": ["pca", "pca"]}, "listed twice"),
        ({"methods": [PCA]}, "scikit-learn estimator"),
        ({"methods": ["2dpca:foo=1"]}, "no setting 'foo'"),
        ({"methods": ["2dqpca"]}, "needs colour"),
        ({"classifiers": ["knn"]}, "Unknown classifier"),
        ({"classifiers": ["svm:C=0"]}, "C must be"),
        ({"classifiers": ["nn:metric=l1"]}, "metric must be"),
        ({"corrupt": "blur:0.2"}, "kind of corruption"),
        ({"random_state": -1}, "seed"),
        ({"device": "tpu"}, "device must be"),
        ({"cv": "first:1", "select": True, "n_components": 2}, "two training images"),
    ],
)
def test_mistakes_are_named(settings, message, data):
    with pytest.raises(ValueError, match=message):
        s2d.compare(*data, **{"cv": "2x1"} | settings)


def test_an_interrupted_run_continues_from_its_checkpoints(data, tmp_path):
    settings = {"n_components": [2, 3], "cv": "3x2", "select": True, "corrupt": "block:0.3"}
    steps = []

    def interrupt(done, total):
        if done == total // 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        s2d.compare(*data, **settings, checkpoint=tmp_path, progress=interrupt)
    continued = s2d.compare(
        *data, **settings, checkpoint=tmp_path, progress=lambda *s: steps.append(s)
    )
    unbroken = s2d.compare(*data, **settings)
    assert steps[0] == (15, 30)
    assert_same(continued, unbroken)
    key = ("pca", "crc")
    assert_array_equal(continued.selection_scores[key], unbroken.selection_scores[key])
    other = (data[0][::-1], data[1])
    assert_same(
        s2d.compare(*other, **settings, checkpoint=tmp_path), s2d.compare(*other, **settings)
    )
