"""Images on disk, in Dask arrays, and in other array libraries give NumPy's results."""

import tracemalloc

import array_api_strict
import dask.array as da
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import subspace2d as s2d
from subspace2d.core import memory, stacks
from subspace2d.core.arrays import is_foreign, to_numpy
from subspace2d.core.schemes import SCHEMES

MODELS = [
    *(kind(3, scheme=scheme) for kind in (s2d.PCA2D, s2d.LDA2D) for scheme in SCHEMES),
    s2d.FlatPCA(3),
    s2d.Fisherfaces(3),
]


@pytest.fixture(scope="module")
def data(make_images):
    return make_images(5, 12, (8, 6))


@pytest.fixture(params=["array-api-strict", "torch", "torch on a GPU", "cupy"])
def convert(request):
    """A function that moves a NumPy array to another library."""
    if request.param == "array-api-strict":
        return lambda x: array_api_strict.asarray(x, device=array_api_strict.Device("device1"))
    library = pytest.importorskip(request.param.split()[0])
    if request.param != "torch" and not library.cuda.is_available():
        pytest.skip("needs a GPU")
    return lambda x: (
        library.asarray(x, device="cuda") if "GPU" in request.param else library.asarray(x)
    )


@pytest.mark.parametrize("dtype", [np.uint8, float])
@pytest.mark.parametrize("model", MODELS)
def test_fits_stay_in_the_array_library(model, dtype, data, convert):
    images, labels = data
    expected = clone(model).fit(images, labels)
    with sklearn.config_context(array_api_dispatch=True):
        found = clone(model).fit(convert(images.astype(dtype)), labels)
        features = found.transform(convert(images.astype(dtype)))
        rebuilt = found.inverse_transform(features)
    assert is_foreign(features) and is_foreign(rebuilt)
    assert_allclose(to_numpy(features), expected.transform(images), atol=1e-7)
    assert_allclose(to_numpy(rebuilt), expected.inverse_transform(to_numpy(features)), atol=1e-7)


def test_sweeps_run_in_the_array_library(make_images, convert):
    images, labels = make_images(5, 9, (8, 6), noise=70)
    methods = ["pca", "2dpca", "2d2pca", "db2dpca", "glram", "db2dlda", "2dlpp", "rs-2dpca:pool=5"]
    classifiers = [
        "nn",
        "nn-cosine:n_neighbors=3",
        "nn-columns",
        "crc",
        "crc:normalize=false",
        "svm",
    ]
    settings = {"n_components": [2, 5], "cv": "2x1", "corrupt": "block:0.2"}
    expected = s2d.compare(images, labels, methods, classifiers, **settings)
    found = s2d.compare(convert(images), labels, methods, classifiers, **settings)
    for key, scores in expected.scores.items():
        assert_array_equal(found.scores[key], scores)


def test_compare_on_a_gpu(data):
    try:
        found = s2d.compare(*data, cv="2x1", device="cuda")
    except ValueError as error:
        assert "needs a GPU" in str(error)
        pytest.skip("needs a GPU")
    for key, scores in s2d.compare(*data, cv="2x1").scores.items():
        assert_allclose(found.scores[key], scores, atol=0.04)


@pytest.mark.parametrize("model", MODELS)
def test_dask_arrays_fit_by_blocks_and_transform_lazily(model, data):
    images, labels = data
    lazy = da.from_array(images, chunks=(17, 5, 6))
    expected, found = (clone(model).fit(x, labels) for x in (images, lazy))
    features = found.transform(lazy)
    rebuilt = found.inverse_transform(features)
    assert isinstance(features, da.Array) and features.shape == expected.transform(images).shape
    assert_allclose(features.compute(), expected.transform(images), atol=1e-7)
    assert_allclose(rebuilt.compute(), expected.inverse_transform(features.compute()), atol=1e-7)


@pytest.mark.parametrize("model", MODELS)
def test_a_memory_map_streams(model, tmp_path, monkeypatch):
    images = np.random.default_rng(0).integers(0, 256, (12_000, 8, 6), dtype=np.uint8)
    labels = np.arange(len(images)) % 5
    expected = clone(model).fit_transform(images, labels)
    np.save(tmp_path / "images.npy", images)
    monkeypatch.setattr(stacks, "_SLAB_PIXELS", 20_000)
    mapped = np.load(tmp_path / "images.npy", mmap_mode="r")
    tracemalloc.start()
    model = clone(model).fit(mapped, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    if not isinstance(model, s2d.Fisherfaces):  # It keeps the PCA scores of all images.
        assert peak < 8 * images.size / 3
    assert_allclose(model.transform(mapped), expected, atol=1e-6)


def test_a_job_too_large_for_memory_is_refused_with_the_figure_and_the_remedy():
    endless = np.broadcast_to(np.zeros((64, 64), np.uint8), (10**9, 64, 64))
    with pytest.raises(MemoryError, match=r"GB of memory is needed.*batches"):
        s2d.PCA2D(8).fit(endless[:3]).transform(endless)
    with pytest.raises(MemoryError, match="image_shape"):
        s2d.PCA2D(1).fit(np.zeros((2, 10**6)))
    memory.require(1000, "a small job", "do nothing")


def test_dask_chunks_of_unknown_size(data):
    images, labels = data
    lazy = da.from_array(images, chunks=(7, 8, 6))[da.from_array(labels > 0, chunks=7)]
    model, expected = s2d.PCA2D(3).fit(lazy), s2d.PCA2D(3).fit_transform(images[labels > 0])
    assert_allclose(model.transform(lazy).compute(), expected, atol=1e-8)
    assert s2d.compare(lazy, labels[labels > 0], "pca", "nn", n_components=3, cv=2).scores


@pytest.mark.parametrize("dispatch", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_tensors_with_gradients_or_half_precision(dtype, dispatch, data):
    torch, (images, labels) = pytest.importorskip("torch"), data
    tensor = torch.tensor(images, dtype=getattr(torch, dtype), requires_grad=True)
    with sklearn.config_context(array_api_dispatch=dispatch):
        features = s2d.PCA2D(3).fit_transform(tensor)
        for classifier in (s2d.CRC(), s2d.NearestNeighbor(), s2d.LinearSVM()):
            assert_array_equal(to_numpy(classifier.fit(tensor, labels).predict(tensor)), labels)
    assert_allclose(to_numpy(features), s2d.PCA2D(3).fit_transform(images), atol=0.05)
    result = s2d.compare(tensor, labels, "2dpca", "nn", n_components=3, cv=2)
    assert result.scores["2dpca", "nn"].mean() == 1
