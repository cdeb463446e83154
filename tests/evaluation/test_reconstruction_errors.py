"""``compare_reconstruction`` measures what a refit at each count rebuilds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.decomposition import PCA

import subspace2d as s2d
from subspace2d.core import stacks


@pytest.mark.parametrize("method", ["pca", "db2dpca", "glram", "b2dlda", "fisherfaces"])
def test_errors_of_a_memory_map_read_in_parts(method, make_images, tmp_path, monkeypatch):
    images, labels = make_images(5, 12)
    np.save(tmp_path / "images.npy", images)
    monkeypatch.setattr(stacks, "_SLAB_PIXELS", 500)
    mapped = np.load(tmp_path / "images.npy", mmap_mode="r")
    result = s2d.compare_reconstruction(mapped, labels, method, n_components=[3, 1], n_jobs=2)
    for column, count in enumerate([3, 1]):
        model = s2d.make_method(method, n_components=count).fit(images, labels)
        norms = np.linalg.norm(
            model.inverse_transform(model.transform(images)) - images, axis=(1, 2)
        )
        assert_allclose(result.errors[method][column], norms.mean())
        assert_allclose(result.std[method][column], norms.std())


def test_other_peoples_transformers(make_images):
    result = s2d.compare_reconstruction(
        make_images()[0], methods=["pca", PCA()], n_components=[2, 5]
    )
    assert_allclose(result.errors["PCA"], result.errors["pca"])


@pytest.mark.parametrize("ours", [None, "set"])
def test_a_method_at_another_dimension_is_named(make_images, ours, capsys):
    methods = {"2dpca": "2dpca", "set": "2dpca:n_components=5", "lda": "fisherfaces"}
    with pytest.warns(UserWarning, match="lda has only 2"):
        result = s2d.compare_reconstruction(*make_images(), methods, n_components=3, ours=ours)
    s2d.print_results(result)
    printed = capsys.readouterr().out
    assert "set runs as it is set, PCA2D(n_components=5); lda can have no more than 2." in printed


def test_grey_and_colour_methods_share_one_scale(make_images):
    images = np.repeat(make_images()[0][..., None], 3, axis=3)
    result = s2d.compare_reconstruction(images, methods=["2dpca", "2dqpca"], n_components=2)
    assert_allclose(result.errors["2dpca"], result.errors["2dqpca"])


def errors_of(model, images):
    return np.linalg.norm(model.inverse_transform(model.transform(images)) - images, axis=(1, 2))


def test_methods_are_compared_at_one_dimension(make_images):
    images, labels = make_images(4, 10)
    grids = {"pca": [5, 20], "2dpca": [1, 2], "a2dpca": [1]}
    result = s2d.compare_reconstruction(
        images, labels, list(grids), n_components=grids, cv="first:6", rebuilt_components=3
    )
    test = np.arange(40) % 10 >= 6
    errors = {
        method: errors_of(s2d.make_method(method, n_components=3).fit(images[~test]), images[test])
        for method in grids
    }
    assert [row["method"] for row in result.summary()] == sorted(
        grids, key=lambda m: errors[m].mean()
    )
    for row in result.summary():
        assert (row["n_components"], row["picked_on"]) == (3, "fixed")
        assert row["error"] == pytest.approx(errors[row["method"]].mean())
        interval = stats.ttest_1samp(errors[row["method"]], 0).confidence_interval()
        assert_allclose([row["low"], row["high"]], interval)
    for row in result.paired_tests():
        first, second = errors[row["method"]], errors[row["other_method"]]
        assert row["difference"] == pytest.approx(second.mean() - first.mean())
        floor = 2 * 0.5**16  # No test can do better than finding all 16 images on one side.
        assert row["p_value"] == pytest.approx(max(stats.ttest_rel(first, second).pvalue, floor))


@pytest.mark.parametrize("dimension", [2, 6])
def test_errors_that_differ_by_rounding_are_no_finding(make_images, dimension):
    images, labels = make_images(4, 10, (7, 6))
    methods = {"a": "2dpca", "b": "2dpca-l1" if dimension == 6 else "g2dpca:s=2"}
    result = s2d.compare_reconstruction(
        1e6 * images, labels, methods, n_components=dimension, cv="holdout:0.5x5"
    )
    (test,) = result.paired_tests()
    assert (test["p_value"], test["p_splits"]) == (1, 1)


def test_tuning_takes_the_least_error_and_uses_no_clean_original(smooth_images):
    images = smooth_images(40)
    damaged = smooth_images(40, occluded=8)[:30]
    options = {
        "methods": "l2p-2dpca",
        "n_components": [2, 3],
        "cv": [(np.arange(30), np.arange(30, 40))],
        "corrupt": lambda _: damaged,
        "tune": {"l2p-2dpca": {"p": [2, 0.5]}},
    }
    others = np.concatenate([images[:30, ::-1], images[30:]])
    first, second = (s2d.compare_reconstruction(each, **options) for each in (images, others))
    tuning = first.tuning["l2p-2dpca", ""]
    assert_allclose(tuning.scores, second.tuning["l2p-2dpca", ""].scores)
    (row,) = first.summary()
    assert row["tuned"] == {"p": 0.5}
    for number, p in enumerate([2, 0.5]):
        model = s2d.make_method("l2p-2dpca", n_components=2, p=p).fit(damaged)
        assert tuning.test_scores[0, number, 0] == pytest.approx(
            errors_of(model, images[30:]).mean()
        )
    assert row["error"] == pytest.approx(tuning.test_scores[0, 1, 0])
    rebuilt = model.inverse_transform(model.transform(first.examples["original"]))
    assert_allclose(first.rebuilt["l2p-2dpca"], rebuilt, atol=1e-5)


def test_chosen_images_are_rebuilt_as_the_first_split_has_them(make_images):
    images, labels = make_images(2, 5)
    data = s2d.Dataset(images, labels, paths=[f"faces/s{i // 5}/{i % 5}.png" for i in range(10)])
    result = s2d.compare_reconstruction(
        data,
        methods="2dpca",
        n_components=2,
        cv="first:3",
        corrupt=lambda train: train / 2,
        examples=["s1/4.png", 0],
    )
    assert result.example_names == ["s1/4.png", "0 (training)"]
    assert_allclose(result.examples["original"], images[[9, 0]])
    assert_allclose(result.examples["damaged"], [images[9], images[0] / 2])
    model = s2d.PCA2D(2).fit(images[np.arange(10) % 5 < 3] / 2)
    rebuilt = model.inverse_transform(model.transform(result.examples["damaged"]))
    assert_allclose(result.rebuilt["2dpca"], rebuilt, atol=1e-3)
    for options, message in [
        ({"examples": ["4.png"]}, "2 images end in"),
        ({"examples": [10]}, "from 0 to 9"),
        ({"examples": "0"}, "a list of 1 to 12"),
        ({"rebuilt_components": 99}, "2dpca has at most"),
        ({"rebuilt_components": 0}, "rebuilt_components takes"),
    ]:
        with pytest.raises(ValueError, match=message):
            s2d.compare_reconstruction(data, methods="2dpca", **options)


@pytest.mark.parametrize("unit", [1e-15, 1e9])
def test_the_units_of_the_pixels_change_no_ranking_and_no_test(make_images, unit, capsys):
    def findings(scale):
        images, labels = make_images(each=8)
        options = {"n_components": 2, "cv": "per-class:4x3", "corrupt": "block:0.3"}
        methods = ["pca", "2dpca", "f-2dpca"]
        result = s2d.compare_reconstruction(images * scale, labels, methods=methods, **options)
        rows = [(methods.index(row["method"]), row["low"] / scale) for row in result.summary()]
        tests = [
            (test["wins"], test["p_value"], test["p_splits"]) for test in result.paired_tests()
        ]
        return result, [value for item in rows + tests for value in item]

    result, found = findings(unit)
    assert found == pytest.approx(findings(1.0)[1], rel=1e-4)
    s2d.print_results(result)
    printed = f"{result.errors['pca'][0]:.{result.decimals}f}"
    assert printed in capsys.readouterr().out
    assert float(printed) == pytest.approx(result.errors["pca"][0], rel=1e-2, abs=0)
