"""OpenCV's detector: loading it, and photographs as phones save them."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import subspace2d as s2d
from subspace2d.datasets import pictures
from subspace2d.recognition import detection

cv2 = pytest.importorskip("cv2")
pytestmark = pytest.mark.filterwarnings("ignore:There are too few people")

THREADS = """
from concurrent.futures import ThreadPoolExecutor
from subspace2d.recognition.detection import face_cascade

with ThreadPoolExecutor(8) as pool:
    list(pool.map(lambda _: face_cascade(), range(8)))
"""


def test_threads_may_be_the_first_to_need_it():
    for _ in range(3):
        subprocess.run([sys.executable, "-c", THREADS], check=True)


def test_the_cascade_loads_from_any_path_and_is_checked(tmp_path, monkeypatch):
    whole = (tmp_path / cv2.data.haarcascades / detection._CASCADE).read_bytes()
    (folder := tmp_path / "José 李").mkdir()
    monkeypatch.setattr(cv2.data, "haarcascades", str(folder))
    with pytest.raises(ImportError, match="needs OpenCV"):
        detection._load_cascade()
    for content in (b"", whole[:5000]):
        (folder / detection._CASCADE).write_bytes(content)
        with pytest.raises(ImportError, match="damaged"):
            detection._load_cascade()
    (folder / detection._CASCADE).write_bytes(whole)
    assert len(detection._load_cascade()(np.zeros((30, 30), "u1"))) == 0


@pytest.fixture(scope="module")
def photographs(data_dir):
    return [sorted(folder.iterdir())[:4] for folder in sorted(data_dir.glob("caltech/known/*"))[:6]]


@pytest.fixture(scope="module")
def model(photographs):
    files = [file for files in photographs for file in files[:3]]
    return s2d.Recognizer(detect="face").fit(files, np.repeat(range(6), 3))


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_photograph_that_is_turned_with_no_tag(model, photographs, degrees):
    turned = [Image.open(files[3]).rotate(degrees, expand=True) for files in photographs]
    assert (model.predict(turned) == range(6)).sum() >= (5 if degrees == 180 else 6)


def test_a_huge_photograph_is_reduced_and_its_box_is_not(
    cli, model, photographs, tmp_path, monkeypatch
):
    [expected] = model.identify(photographs[0][3:])
    for person, files in enumerate(photographs[:2]):
        (tmp_path / str(person)).mkdir()
        small = Image.open(files[3])
        small.resize((4 * small.width, 4 * small.height)).save(tmp_path / f"{person}/1.jpg")
    monkeypatch.setattr(pictures, "MAX_PIXELS", 10**6)
    for source in (tmp_path / "0/1.jpg", Image.open(tmp_path / "0/1.jpg")):
        [found] = model.identify([source])
        assert found.candidates[0].label == 0
        np.testing.assert_allclose(found.box, 4 * np.array(expected.box), atol=30)
    assert cli("train", tmp_path, "--detect", "face", "-o", tmp_path / "m.s2d").status == 0
