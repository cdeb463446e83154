"""Fixtures for the whole suite."""

import json
import os
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock, patch

os.environ.setdefault("SCIPY_ARRAY_API", "1")  # Read when SciPy is imported.
os.environ.setdefault("OMP_NUM_THREADS", "1")  # Parallel test workers already fill the cores.

import numpy as np
import pytest
from hypothesis import settings
from scipy.fft import idctn
from scipy.io import loadmat
from scipy.ndimage import gaussian_filter

import subspace2d as s2d
from subspace2d.cli.app import main
from subspace2d.evaluation import local_workers

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def on_threads_alone():
    """Under load, a run could hand its tasks to a process, which no test's patch reaches."""
    with patch.object(local_workers, "_START_SECONDS", float("inf")):
        yield


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets that SUBSPACE2D_DATA names."""
    if not os.environ.get("SUBSPACE2D_DATA"):
        pytest.skip("SUBSPACE2D_DATA is not set")
    return Path(os.environ["SUBSPACE2D_DATA"])


@pytest.fixture(scope="session")
def real(data_dir):
    """``real("alphadigits")`` gives the images and labels of that .mat file."""

    def read(name):
        file = loadmat(data_dir / f"{name}.mat")
        return np.ascontiguousarray(np.moveaxis(file["x"], -1, 0)), file["label"].ravel()

    return read


@pytest.fixture(scope="session")
def make_images():
    """Make 8-bit images, each its class's pattern plus noise, and their labels."""

    def make(classes=3, each=4, shape=(8, 6), noise=20.0, seed=0):
        rng = np.random.default_rng(seed)
        labels = np.repeat(np.arange(classes), each)
        patterns = rng.uniform(60, 200, (classes, *shape))
        images = patterns[labels] + rng.normal(0, noise, (len(labels), *shape))
        return images.clip(0, 255).astype(np.uint8), labels

    return make


@pytest.fixture
def cli(capsys):
    """Run the command line in this process: ``.status``, ``.out``, ``.err`` and ``.json()``."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err, json=lambda: json.loads(out))

    return run


@pytest.fixture(scope="session", params=["compiled", "python"])
def kernels(request):
    """``with kernels(module, name, **settings)``: that kernel as machine code, then as Python.

    As Python, every position that it reads or writes is checked. Leaving fails if it never ran.
    """

    @contextmanager
    def running(module, name, **settings):
        kernel = getattr(module, name)
        spy = Mock(wraps=kernel if request.param == "compiled" else kernel.__wrapped__)
        with patch.multiple(module, **{name: spy}, **settings):
            yield
        spy.assert_called()

    return running


@pytest.fixture(scope="session")
def make_people():
    """Make 8-bit images of shape (people, each, h, w): a common face, a person's own, and noise."""

    def make(people=12, each=6, shape=(14, 12), noise=6.0, seed=0):
        rng = np.random.default_rng(seed)
        faces = gaussian_filter(rng.normal(0, 80, (people + 1, 1, *shape)), (0, 0, 1, 1))
        images = 128 + faces[0] + faces[1:] + rng.normal(0, noise, (people, each, *shape))
        return images.clip(0, 255).astype(np.uint8)

    return make


_HOSTILE = ["<b>x</b>", "=1+1", "a_b&c", "$x$", "007", "7", "张三", '[é]\\{%#~^|"`}', "a\nb"]


@pytest.fixture(scope="session")
def hostile(make_images):
    """A comparison whose classes, methods and classifiers have names that look like markup."""
    images, codes = make_images(classes=len(_HOSTILE), each=6, noise=120)
    methods = {"<script>alert(1)</script>": "db2dpca", "_$x^$ 张": "2dpca", "=1+1": "pca"}
    labels = np.array(_HOSTILE)[codes]
    return s2d.compare(images, labels, methods, {"../$a_b&c$": "nn"}, n_components=[1, 2], cv=3)


@pytest.fixture(scope="session")
def hostile_report(hostile, tmp_path_factory):
    """The folder of its report."""
    return s2d.write_report(hostile, tmp_path_factory.mktemp("hostile")).parent


@pytest.fixture
def saved(make_images, tmp_path):
    """``saved(**make_images arguments)`` gives the path of such a data set."""

    def save(**arguments):
        images, labels = make_images(**arguments)
        np.savez(tmp_path / "data.npz", images=images, labels=labels)
        return tmp_path / "data.npz"

    return save


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are built but not rendered, which is most of a report's time."""
    monkeypatch.setattr("subspace2d.report.figures.Chart.render", lambda self, kind: b"")


@pytest.fixture(scope="session")
def smooth_images():
    """Make images around 0.5, of which the first ``occluded`` have a block of noise."""

    def make(n=40, shape=(10, 8), occluded=0, seed=0):
        rng = np.random.default_rng(seed)
        decay = np.outer(*(0.7 ** np.arange(size) for size in shape[:2]))
        decay = decay.reshape(decay.shape + (1,) * (len(shape) - 2))
        spectra = rng.normal(0, 0.5, (n, *shape)) * decay
        images = 0.5 + idctn(spectra, axes=(1, 2), norm="ortho")
        for image in images[:occluded]:
            top, left = (rng.integers(size // 2 + 1) for size in shape[:2])
            block = image[top : top + shape[0] // 2, left : left + shape[1] // 2]
            block[...] = rng.integers(2, size=block.shape)
        return images

    return make


@pytest.fixture(scope="session")
def same_span():
    """Assert that two bases have one projector."""

    def check(a, b, atol=1e-7):
        np.testing.assert_allclose(a @ np.linalg.pinv(a), b @ np.linalg.pinv(b), atol=atol)

    return check


@pytest.fixture(scope="session")
def never_rises():
    """Assert that a history of more than one step does not rise, beyond rounding."""

    def check(history):
        history = np.asarray(history)
        assert len(history) > 1
        assert np.all(np.diff(history) <= 1e-9 * np.abs(history[:-1]))

    return check
