"""``device``, as far as it can be tested without a GPU: the libraries' calls are stood in for."""

import sys
import time
from importlib.machinery import ModuleSpec
from threading import Event, get_ident
from types import SimpleNamespace

import numpy as np
import pytest
from array_api_compat import array_namespace

import subspace2d as s2d
from subspace2d.core.arrays import to_numpy
from subspace2d.evaluation.devices import to_device


def test_a_tensor_goes_to_the_device(make_images, monkeypatch):
    torch, (X, y) = pytest.importorskip("torch"), make_images(noise=90)
    asarray = torch.asarray
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "asarray", lambda a, device=None, **rest: asarray(a, **rest))
    options = {"n_components": 2, "cv": 2}
    found = s2d.compare(torch.tensor(X).long(), y, "2dpca", "nn", device="cuda", **options)
    assert found.summary() == s2d.compare(X, y, "2dpca", "nn", **options).summary()


def test_one_thread_makes_the_first_call_of_pytorchs_solvers(make_images, monkeypatch):
    torch, (X, y) = pytest.importorskip("torch"), make_images(noise=90)
    eigh, is_loaded, early_threads = torch.linalg.eigh, Event(), set()

    def loading_on_first_use(matrix):
        if not is_loaded.is_set():
            early_threads.add(get_ident())
            time.sleep(0.3)
            is_loaded.set()
        return eigh(matrix)

    monkeypatch.setattr(array_namespace(torch.tensor(X)).linalg, "eigh", loading_on_first_use)
    s2d.compare(torch.tensor(X), y, "2dpca", "nn", n_components=2, cv=4, n_jobs=4)
    assert len(early_threads) == 1


def test_a_tensor_comes_back_without_dlpack(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.delattr(torch.Tensor, "__dlpack__")
    assert to_numpy(torch.ones(2, dtype=torch.bfloat16, requires_grad=True)).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("version", "device", "cause"),
    [("13.6.0", "cuda", "CuPy 14"), ("14.0.0", "cuda:1", "CUDA_VISIBLE_DEVICES")],
)
def test_what_cupy_cannot_do_is_refused(version, device, cause, monkeypatch):
    cupy = SimpleNamespace(__version__=version, __spec__=ModuleSpec("cupy", None), ndarray=set)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr("subspace2d.evaluation.devices.find_spec", lambda name: name == "cupy")
    with pytest.raises(ValueError, match=cause):
        to_device(np.zeros((1, 2, 2)), device)
