"""ONNX Runtime gives what the library gives."""

import json

import numpy as np
import pytest
from sklearn.decomposition import PCA

import subspace2d as s2d

onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore:There are too few people")

LABELS = np.repeat(list("abcdefgh"), 3)


def run(path, images):
    return onnxruntime.InferenceSession(path).run(None, {"images": images.astype(np.float32)})[0]


@pytest.mark.parametrize(
    "method", ["auto", "db2dpca", "b2dlda", "fisherfaces", "rs-l2dlda:n_estimators=5", "c-2dpca"]
)
def test_vectors_and_names_are_the_recognisers(cli, make_people, method, tmp_path):
    faces = make_people(8, 4, (20, 16))
    if method == "c-2dpca":
        faces = np.stack([faces, faces[..., ::-1], 255 - faces], axis=-1)
    model = s2d.Recognizer(method).fit(np.concatenate(faces[:, :3]), LABELS)
    s2d.save(model, tmp_path / "m.s2d")
    assert cli("export", tmp_path / "m.s2d", "-o", tmp_path / "m.onnx").status == 0
    vectors = run(tmp_path / "m.onnx", np.concatenate([faces[:, 3], 0 * faces[:1, 0] + 9]))
    assert np.vecdot(vectors[:-1], model.embed(faces[:, 3])).min() > 0.999
    assert not vectors[-1].any()
    gallery = json.loads((tmp_path / "m.gallery.json").read_text())
    scores = vectors[:-1] @ np.load(tmp_path / "m.vectors.npy").T
    results = model.identify(faces[:, 3])
    assert [gallery["labels"][i] for i in scores.argmax(1)] == [
        r.candidates[0].label for r in results
    ]
    np.testing.assert_allclose(scores.max(axis=1), [r.score for r in results], atol=2e-3)
    assert gallery["thresholds"] == model.thresholds_
    assert "--overwrite" in cli("export", tmp_path / "m.s2d", "-o", tmp_path / "m.onnx").err


def test_a_model_file_is_never_replaced(make_images, tmp_path):
    method = s2d.PCA2D(2).fit(make_images()[0])
    s2d.save(method, tmp_path / "m.s2d")
    with pytest.raises(ValueError, match="is a model file"):
        s2d.export_onnx(method, tmp_path / "m.s2d")


def test_the_defaults_second_view_is_exported_too(tmp_path):
    rng, labels = np.random.default_rng(0), np.repeat(range(10), 6)
    images = 100 + np.kron(rng.normal(0, 12, (10, 3, 3)), np.ones((8, 8)))[labels]
    images += rng.normal(0, 45, images.shape)
    model = s2d.Recognizer(n_components=4, false_accept_rate=None).fit(images, labels)
    assert len(model._gallery.views) > 1
    path = s2d.export_onnx(model, tmp_path / "m.onnx")[0]
    assert np.vecdot(run(path, images), model.embed(images)).min() > 0.999


@pytest.mark.parametrize("name", ["2dpca", "db2dpca", "pca", "esimpca"])
def test_a_projection_gives_its_features(make_images, name, tmp_path):
    images, labels = make_images()
    method = s2d.make_method(name, n_components=2).fit(images, labels)
    [path] = s2d.export_onnx(method, tmp_path / "p.onnx")
    np.testing.assert_allclose(run(path, images), method.transform(images), atol=1e-3)


@pytest.mark.parametrize("model", [s2d.FilterCascade(2), s2d.Recognizer(PCA(2)), s2d.CRC()])
def test_what_cannot_be_exported_leaves_no_file(make_images, model, tmp_path):
    with pytest.raises(ValueError, match="linear"):
        s2d.export_onnx(model.fit(*make_images()), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
