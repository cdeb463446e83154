"""A network in an ONNX file."""

import copy
import hashlib
import shutil
import zipfile

import numpy as np
import pytest

import subspace2d as s2d
from subspace2d.recognition.network import Network

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore:There are too few people")

LABELS = np.repeat(range(8), 3)


def write_network(path, shape=(3, 14, 12), seed=0):
    """Write one random layer, and return its weights."""
    helper, real = onnx.helper, onnx.TensorProto.FLOAT
    weights = np.random.default_rng(seed).normal(size=(np.prod(shape), 64)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("Flatten", ["x"], ["f"]), helper.make_node("MatMul", ["f", "w"], ["y"])],
        "tiny",
        [helper.make_tensor_value_info("x", real, [1, *shape])],
        [helper.make_tensor_value_info("y", real, [1, 64])],
        [onnx.numpy_helper.from_array(weights, "w")],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8), path
    )
    return weights


@pytest.mark.parametrize("shape", [(3, 6, 5), (6, 5, 3), (1, 6, 5)])
@pytest.mark.parametrize("gain", [1, 1 / 255])
def test_a_network_gets_its_scaling_in_its_layout(shape, gain, tmp_path):
    weights = write_network(tmp_path / "n.onnx", shape)
    images = np.random.default_rng(0).integers(256, size=(2, 6, 5, 3))
    pixels = {3: np.moveaxis(images, 3, 1), 6: images, 1: images @ [0.299, 0.587, 0.114]}[shape[0]]
    found = Network.of(str(tmp_path / "n.onnx"), {"mean": 0.5, "std": 2}).templates(gain * images)
    np.testing.assert_allclose(
        found, ((pixels / 255 - 0.5) / 2).reshape(2, -1) @ weights, atol=1e-4
    )


def test_a_model_finds_its_network_and_refuses_another(cli, make_people, tmp_path, monkeypatch):
    faces, file, model = make_people(9, 4), tmp_path / "net.onnx", tmp_path / "m.s2d"
    write_network(file)
    np.savez(tmp_path / "a.npz", images=faces[:8, 0], labels=range(8))
    np.save(probes := tmp_path / "probes.npy", faces[:8, 3])
    method = f"auto,{file}:mean=(0.5,0.4,0.3):std=0.5"
    trained = cli("train", tmp_path / "a.npz", "-o", model, "--method", method, "--json").json()
    assert [each["method"] for each in trained["features"]] == ["Descriptor", "net.onnx"]
    network = s2d.load(model)._gallery.views[1].encoder
    assert (network.mean, network.std) == ([0.5, 0.4, 0.3], [0.5] * 3)
    assert network.digest == hashlib.sha256(file.read_bytes()).hexdigest()
    answer = cli("identify", model, probes, "--json").json()
    assert [each["candidates"][0]["label"] for each in answer["results"]] == list(range(8))

    (tmp_path / "elsewhere").mkdir()
    shutil.move(file, tmp_path / "elsewhere")
    assert f"not found. Put it in {tmp_path}, or" in cli("identify", model, probes).err
    write_network(file, seed=1)
    assert "is another file" in cli("identify", model, probes).err
    assert cli("remove", copied := shutil.copy(model, tmp_path / "c.s2d"), "3").status == 0
    assert len(s2d.load(copied).classes_) == 7
    monkeypatch.setenv("SUBSPACE2D_NETWORKS", str(tmp_path / "elsewhere"))
    assert cli("identify", model, probes, "--json").json() == answer
    assert "not a network" in cli("export", model, "-o", tmp_path / "m.onnx").err


def test_a_path_serves_alone_and_can_be_copied_and_saved(make_people, tmp_path):
    faces = make_people(9, 4, (20, 16))
    write_network(tmp_path / "net.onnx")
    model = s2d.Recognizer(tmp_path / "net.onnx").fit(np.concatenate(faces[:8, :3]), LABELS)
    s2d.save(copy.deepcopy(model).enroll(faces[8, :3], 8), tmp_path / "m.s2d")
    assert s2d.load_matcher(tmp_path / "m.s2d").predict(faces[:, 3]).tolist() == list(range(9))


@pytest.mark.parametrize("load", [s2d.load, s2d.load_matcher])
def test_a_model_holds_no_folder_and_moves_with_its_network(load, make_people, tmp_path):
    faces, folder = make_people(8, 4, (20, 16)), tmp_path / "private"
    folder.mkdir()
    write_network(folder / "net.onnx")
    model = s2d.Recognizer([f"{folder / 'net.onnx'}:std=0.5"], false_accept_rate=None)
    s2d.save(model.fit(np.concatenate(faces[:, :3]), LABELS), folder / "m.s2d")
    with zipfile.ZipFile(folder / "m.s2d") as archive:
        assert not any(b"private" in archive.read(name) for name in archive.namelist())
    moved = folder.rename(tmp_path / "moved") / "m.s2d"
    assert s2d.load(moved).method == ["net.onnx:std=0.5"]
    assert load(moved).predict(faces[:, 3]).tolist() == list(range(8))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (":size=9", "not of size=9"),
        (":size=big", "size must be"),
        (":mean=(1,2)", "mean is a number"),
        (":std=0", "positive"),
        (":output=z", "no output 'z'"),
        (":scale=2", "not scale"),
    ],
)
def test_bad_settings_are_named(make_images, settings, message, tmp_path):
    write_network(tmp_path / "n.onnx")
    with pytest.raises(ValueError, match=message):
        s2d.Recognizer(f"{tmp_path / 'n.onnx'}{settings}").fit(*make_images())


def test_a_file_that_is_no_network(make_images, tmp_path):
    (tmp_path / "n.onnx").write_text("text")
    with pytest.raises(ValueError, match="is not a network"):
        s2d.Recognizer(tmp_path / "n.onnx").fit(*make_images())
    with pytest.raises(FileNotFoundError):
        s2d.Recognizer(tmp_path / "absent.onnx").fit(*make_images())
