"""What ``checkpoint=`` reuses, and what it must not."""

import threading
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import subspace2d as s2d
from subspace2d.evaluation import local_workers
from subspace2d.persistence.fingerprint import fingerprint

OPTIONS = {"n_components": 2, "cv": "2x1"}
SOURCE = """
import functools
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

GAIN = {"value": 1}

@functools.cache
def helper(offset=1):
    return offset

def scaled(factor):
    return lambda X: factor * X

class Base(TransformerMixin, BaseEstimator):
    power = 1

    def fit(self, X, y=None):
        return self

class Mine(Base):
    scale = staticmethod(scaled(1))

    def transform(self, X):
        import scipy.linalg

        return self.scale(X.reshape(len(X), -1)) * GAIN["value"] * helper() * self.power * 1
"""


def defined(source):
    names = {"__name__": "notebook"}
    exec(source, names)
    return names["Mine"]()


@pytest.fixture(scope="module")
def data(make_images):
    return make_images(each=6)


@pytest.fixture
def computed(monkeypatch):
    cells, run = [], local_workers.run_cells
    monkeypatch.setattr(
        local_workers, "run_cells", lambda plan, task: cells.extend(task.cells) or run(plan, task)
    )
    return cells


@pytest.mark.parametrize(
    "edit",
    ['"value": 1', "offset=1", "scaled(1", "power = 1", "self.power * 1"],
)
def test_edited_code_is_run_again(edit, data, tmp_path, computed):
    def score(source):
        computed.clear()
        result = s2d.compare(*data, [defined(source)], "nn", checkpoint=tmp_path, **OPTIONS)
        return result.scores["Mine", "nn"].mean()

    assert score(SOURCE.replace(edit, edit[:-1] + "0")) < 0.5
    assert score(SOURCE) == 1 and len(computed) == 2
    assert score("# A comment changes nothing.\n" + SOURCE) == 1
    assert [cell.split for cell in computed] == [0]


def test_functions_inside_other_estimators_count():
    first, same, other = (
        fingerprint(make_pipeline(FunctionTransformer(eval(f"lambda X: X + {n}")), PCA()))
        for n in (1, 1, 2)
    )
    assert first == same != other and first is not None


@pytest.mark.parametrize(
    "source",
    [
        "def g(a, X): return a * X\nf = functools.update_wrapper(functools.partial(g, {}), g)",
        "def f(X): return f.gain * X\nf.gain = {}",
        "from numpy import sqrt\nfrom numpy.random import default_rng\n"
        "from scipy.special import expit\nfrom scipy.fft import dctn\nrng = default_rng(0)\n"
        "def f(X): return dctn(expit(sqrt(X))) * default_rng({}).random() * rng.random()",
        "import numba\n@numba.njit\ndef f(X): return {} * X",
    ],
)
def test_ordinary_code_has_a_fingerprint_that_follows_its_edits(source):
    def digest(number):
        exec("import functools\n" + source.format(number), names := {"__name__": "notebook"})
        return fingerprint(names["f"])

    assert None is not digest(1) == digest(1) != digest(2)


def test_code_that_hides_what_it_reads_has_none():
    assert fingerprint(lambda name: globals()[name]) is None


def test_code_that_cannot_be_read_is_not_reused(data, tmp_path, computed):
    method = defined(SOURCE)
    type(method).lock = threading.Lock()
    for _ in range(2):
        with pytest.warns(UserWarning, match="results of Mine are not kept"):
            s2d.compare(*data, [method, "pca"], "nn", checkpoint=tmp_path, **OPTIONS)
    assert [cell.method for cell in computed] == ["Mine", "pca"] * 2 + ["Mine"] * 2


def test_an_added_classifier_is_all_that_is_computed(data, tmp_path, computed):
    s2d.compare(*data, ["pca", "2dpca"], ["nn"], checkpoint=tmp_path, **OPTIONS)
    computed.clear()
    result = s2d.compare(*data, ["2dpca", "pca"], ["crc", "nn"], checkpoint=tmp_path, **OPTIONS)
    assert {cell.classifier for cell in computed} == {"crc"}
    for key, scores in s2d.compare(
        *data, ["2dpca", "pca"], ["crc", "nn"], **OPTIONS
    ).scores.items():
        assert_array_equal(result.scores[key], scores)


@given(position=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_a_damaged_checkpoint_is_computed_again(position, cut, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept")
    options = {"n_components": 2, "cv": "first:3", "checkpoint": folder}
    expected = s2d.compare(*data, "pca", "nn", **options)
    (path,) = folder.iterdir()
    content = bytearray(path.read_bytes())
    content[index := int(position * len(content))] ^= 0x55
    path.write_bytes(content[:index] if cut else content)
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = s2d.compare(*data, "pca", "nn", **options)
    assert np.array_equal(result.predictions["pca", "nn"], expected.predictions["pca", "nn"])
    assert any("is damaged" in str(w.message) for w in caught) or result.seconds == expected.seconds
