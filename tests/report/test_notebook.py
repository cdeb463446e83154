"""Results as a notebook shows them, as data frames, and with their own ``plot``."""

import pickle
import sys

import pytest
from matplotlib.figure import Figure

import subspace2d as s2d

pytestmark = pytest.mark.filterwarnings("ignore:.*edge of its grid")


@pytest.fixture(scope="module")
def results(make_images, tmp_path_factory):
    data, methods = s2d.Dataset(*make_images(each=6)), ["pca", "2dpca"]
    options = {"n_components": [1, 2], "cv": 2}
    study = s2d.Experiment({"D": data}, methods, ["nn"], components="1-2", cv=["2x1", "3x1"]).run()
    file = tmp_path_factory.mktemp("saved") / "study.json"
    s2d.save_results(study, file)
    return {
        "comparison": s2d.compare(data, None, methods, "nn", **options),
        "reconstruction": s2d.compare_reconstruction(data, None, methods, **options),
        "reordered": s2d.compare_reordered(data, None, methods, "nn", **options),
        "study": study,
        "reloaded": s2d.load_results(file),
    }


@pytest.mark.parametrize("name", ["comparison", "reconstruction", "reordered", "study", "reloaded"])
def test_each_has_a_table_a_short_repr_a_frame_and_a_figure(results, name):
    result = results[name]
    html = result._repr_html_()
    assert "<table>" in html and ">2DPCA<" in html
    assert len(repr(result)) < 100
    assert set(result.to_frame()["method"]) == {"pca", "2dpca"}
    assert len(result.plot(ax=Figure().add_subplot()).lines) >= 2
    assert pickle.loads(pickle.dumps(result))._repr_html_() == html


def test_a_frame_has_the_rows_that_it_is_named_for(results):
    comparison, study = results["comparison"], results["reloaded"]
    assert comparison.to_frame().to_dict("records") == comparison.summary()
    assert comparison.to_frame("records").to_dict("records") == comparison.records()
    assert study.to_frame().equals(results["study"].to_frame())
    assert study.to_frame("paired_tests")["cv"].tolist() == ["2x1", "3x1"]
    with pytest.raises(ValueError, match="kind must be"):
        comparison.to_frame("scores")


def test_only_the_frame_needs_pandas(results, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert results["study"]._repr_html_()
    with pytest.raises(ModuleNotFoundError, match="pip install pandas"):
        results["study"].to_frame()


def test_names_stay_text(hostile):
    html = hostile._repr_html_()
    assert "<script>" not in html and "&lt;script&gt;" in html and "mathjax_ignore" in html
