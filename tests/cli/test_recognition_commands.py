"""train, identify, verify, enroll, remove, info and evaluate, on folders of files."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import subspace2d as s2d
from subspace2d.cli.app import main

NAMES = ["007", "7", "李雷", "123456789012345678", "=1+1", "a_b&c", "$x$", "[red]x", "i", "j"]
STRANGERS = ["new1", "new2"]


@pytest.fixture(scope="module")
def shelf(make_people, tmp_path_factory):
    """Folders ``gallery`` and ``probes``, and a model trained on the first."""
    root = tmp_path_factory.mktemp("people")
    for name, images in zip(NAMES + STRANGERS, make_people(12, 5), strict=True):
        for number, image in enumerate(images):
            folder = root / ("gallery" if name in NAMES and number < 3 else "probes") / name
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / f"{number}.png")
    flags = ["-o", str(root / "m.s2d"), "--false-accept-rate", "0.04"]
    assert main(["train", str(root / "gallery"), *flags]) == 0
    return root


@pytest.fixture
def model(shelf, tmp_path):
    return shutil.copy(shelf / "m.s2d", tmp_path / "m.s2d")


def people(path):
    return set(s2d.load(path).classes_.tolist())


def test_labels_come_back_unchanged(cli, shelf, model):
    probes = [shelf / "probes" / name / "3.png" for name in NAMES]
    run = cli("identify", model, *probes, "--top", 2, "--json")
    assert run.status == 0
    assert [entry["label"] for entry in run.json()["results"]] == NAMES
    assert [entry["image"] for entry in run.json()["results"]] == list(map(str, probes))
    assert {len(entry["candidates"]) for entry in run.json()["results"]} == {2}
    listed = cli("info", model).out.split()
    assert all(name in listed for name in NAMES)


def test_a_stranger_is_exit_status_one(cli, shelf, model):
    run = cli("identify", model, shelf / "probes/new1/0.png", shelf / "probes/7/3.png")
    assert run.status == 1
    assert [line.split()[1] for line in run.out.splitlines()[2:]] == ["stranger", "match"]


def test_verify(cli, shelf, model):
    a, b, c = (shelf / "probes" / name for name in ("7/3.png", "7/4.png", "new1/0.png"))
    unknown = cli("verify", model, c, c.with_name("1.png"))
    assert (unknown.status, unknown.out.split()[0]) == (1, "uncalibrated")
    assert "subspace2d calibrate" in unknown.err
    same, different = cli("verify", model, a, b, "--json"), cli("verify", model, a, c)
    assert (same.status, same.json()["same"]) == (0, True)
    assert (different.status, different.out.split()[0]) == (1, "different")
    assert cli("verify", model, a, a.parent).status == 2


def test_a_claimed_name_and_a_given_threshold(cli, shelf, model):
    probe = shelf / "probes/7/3.png"
    assert cli("verify", model, probe, "--label", "7").status == 0
    assert cli("verify", model, probe, "--label", "007", "--json").json()["reason"] == "stranger"
    assert cli("verify", model, probe, "--label", "7", "--threshold", 0.999).status == 1
    strict = cli("identify", model, probe, "--threshold", 0.999, "--json")
    assert (strict.status, strict.json()["threshold"]) == (1, 0.999)


def test_a_label_is_one_person_however_it_is_typed(cli, shelf, model):
    for spelling, file in (("Zo\u00eb", "0.png"), (" Zoe\u0308 ", "1.png")):
        cli("enroll", model, shelf / "probes/new1" / file, "--label", spelling)
    assert people(model) == {*NAMES, "Zo\u00eb"}
    assert cli("remove", model, "Zoe\u0308").status == 0


def test_calibrate_counts_people_and_info_gives_the_interval(cli, make_people, model, tmp_path):
    assert "95% interval" in cli("info", model).out
    for person, images in enumerate(make_people(42, 2)[12:]):
        (folder := tmp_path / "strangers" / f"s{person}").mkdir(parents=True)
        for number, image in enumerate(images):
            Image.fromarray(image).save(folder / f"{number}.png")
    whole = cli("calibrate", model, folder.parent, "--false-accept-rate", 0.05, "--json").json()
    assert (whole["calibrated_on"], whole["supported_rates"]["identify"]) == ("strangers", 1 / 31)
    assert "from 30 strangers" in cli("calibrate", model, *folder.parent.iterdir()).out
    assert s2d.load(model).thresholds_ == pytest.approx(whole["thresholds"], abs=1e-4)


STREAMING = """
import sys
from subspace2d.cli.app import main

status = main(sys.argv[1:])
print(sorted({"sklearn", "scipy", "numba", "matplotlib"} & set(sys.modules)), status)
"""


def test_a_stream_answers_each_path_as_it_comes_and_imports_little(cli, shelf, model, tmp_path):
    (tmp_path / "cut.png").write_bytes((shelf / "probes/7/3.png").read_bytes()[:60])
    command = [sys.executable, "-c", STREAMING, "identify", model, "-", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(path):
            process.stdin.write(f"{path}\r\n".encode())
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        assert ask(shelf / "probes/李雷/3.png")["label"] == "李雷"
        assert "cut.png" in ask(tmp_path / "cut.png")["error"]
        assert ask(shelf / "probes/7/3.png")["label"] == "7"
        cli("remove", model, "7")
        assert "7" not in ask(shelf / "probes/7/3.png")["candidates"][0].values()
        assert process.communicate()[0].strip() == b"[] 2"


def test_enroll_and_remove(cli, shelf, model):
    model.chmod(0o600)
    assert cli("enroll", model, shelf / "probes/new1", "--label", "<b>Ann</b>").status == 0
    assert "<b>Ann</b>" in cli("identify", model, shelf / "probes/new1/0.png").out
    size = model.stat().st_size
    assert cli("remove", model, "<b>Ann</b>", "007", "--json").json()["people"] == 9
    assert people(model) == set(NAMES) - {"007"}
    assert model.stat().st_size < size
    assert model.stat().st_mode & 0o777 == 0o600
    with zipfile.ZipFile(model) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any("<b>Ann".encode(coding) in content for coding in ("utf-8", "utf-32-le"))


def test_a_numbered_gallery_takes_numbers_and_then_names(cli, shelf, make_people, tmp_path):
    np.savez(tmp_path / "a.npz", images=make_people(3, 1, seed=1)[:, 0], labels=[1, 2, 3])
    model = tmp_path / "m.s2d"
    assert "too few people" in cli("train", tmp_path / "a.npz", "-o", model).err
    cli("enroll", model, shelf / "probes/new1", "--label", "7")
    cli("remove", model, "2")
    assert people(model) == {1, 3, 7}
    assert "now text" in cli("enroll", model, shelf / "probes/new2", "--label", "007").err
    assert people(model) == {"1", "3", "7", "007"}


def test_probes_are_prepared_as_the_training_images_were(cli, shelf, model, tmp_path):
    large = tmp_path / "large.png"
    with Image.open(shelf / "probes/i/3.png") as picture:
        picture.resize((36, 42), Image.Resampling.BICUBIC).save(large)
    refused = cli("identify", model, large)
    assert (refused.status, "14x12" in refused.err, "--size" in refused.err) == (2, True, True)
    assert cli("identify", model, large, "--size", "14x12").status == 0
    cli("train", shelf / "gallery", "-o", model, "--overwrite", "--size", "16x13", "--equalize")
    [result] = cli("identify", model, large, "--json").json()["results"]
    probe = s2d.load_dataset(large, size=(16, 13), equalize=True).images
    assert (result["label"], result["score"]) == ("i", s2d.load(model).identify(probe)[0].score)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train {shelf}/gallery -o {model}", "--overwrite"),
        ("train {shelf}/gallery -o {model} --overwrite --method nonsense", "Unknown method"),
        ("enroll {model} {shelf}/probes/new1/0.png", "--label"),
        ("enroll {model} {shelf}/probes --label x", "several people"),
        ("remove {model} 7 nobody", "'nobody' is not in"),
        ("identify {model} {shelf}/probes/7 --equalize", "without --equalize"),
        ("identify {model} {shelf}/probes/7 --top 0", "top"),
        ("identify {shelf}/probes/7/3.png {model}", "not a subspace2d model"),
        ("remove {model}x 7", "No such file"),
    ],
)
def test_bad_input_is_one_line_and_loses_nothing(cli, shelf, model, arguments, message):
    before = model.read_bytes()
    run = cli(*(part.format(shelf=shelf, model=model) for part in arguments.split()))
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err
    assert model.read_bytes() == before


def test_other_estimators_are_described_but_cannot_identify(cli, shelf, tmp_path):
    s2d.save(s2d.PCA2D(2).fit(np.eye(4)[None] * [[[1]], [[2]]]), tmp_path / "p.s2d")
    assert cli("info", tmp_path / "p.s2d", "--json").json()["image_shape"] == [4, 4]
    assert "holds a PCA2D" in cli("identify", tmp_path / "p.s2d", shelf / "probes/7").err


def test_evaluate_writes_a_report(cli, shelf, model, tmp_path):
    model, out = model.rename(tmp_path / "<i>.s2d"), tmp_path / "report"
    found = cli("evaluate", model, shelf / "probes", "--out", out, "--json").json()
    assert (found["known"], found["strangers"], found["rank_1"]) == (20, 10, 1)
    assert found == json.loads((out / "results.json").read_text())
    assert {file.stem for file in (out / "figures").iterdir()} == {"cmc", "roc"}
    page = (out / "report.html").read_text("utf-8")
    assert "equal-error rate" in page
    assert "&lt;i&gt;.s2d" in page
    assert cli("evaluate", model, shelf / "probes", "--out", out).status == 2


def test_evaluate_warns_of_misleading_probes(cli, shelf, model, tmp_path):
    assert "30 of 30 probes are identical" in cli("evaluate", model, shelf / "gallery").err
    for name in STRANGERS:
        shutil.copytree(shelf / "probes" / name, tmp_path / "unknown" / name)
    run = cli("evaluate", model, tmp_path / "unknown", "--out", tmp_path / "report")
    assert (run.status, "Rank 1" in run.out, "None of these labels" in run.err) == (0, False, True)


# The command, made to pause after it has written one array of the new file.
PAUSING = """
import sys
from numpy.lib import format
from subspace2d.cli.app import main

def write_then_pause(*arguments, write=format.write_array, **keywords):
    write(*arguments, **keywords)
    format.write_array = write
    print("writing", flush=True)
    input()

format.write_array = write_then_pause
sys.exit(main(sys.argv[1:]))
"""


def paused_enroll(model, folder):
    command = [sys.executable, "-c", PAUSING, "enroll", model, folder, "--label", folder.name]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_a_killed_enroll_leaves_the_old_model_and_holds_up_nobody(cli, shelf, model):
    before = model.read_bytes()
    with paused_enroll(model, shelf / "probes/new1") as process:
        assert process.stdout.readline() == "writing\n"
        process.kill()
    assert model.read_bytes() == before
    assert list(model.parent.glob("*.tmp"))
    assert cli("enroll", model, shelf / "probes/new2", "--label", "new2").status == 0
    assert people(model) == {*NAMES, "new2"}
    assert not list(model.parent.glob("*.tmp"))


def test_two_enrolls_at_once_lose_nothing(shelf, model):
    arguments = ["enroll", str(model), str(shelf / "probes/new2"), "--label", "new2"]
    with ThreadPoolExecutor(1) as pool, paused_enroll(model, shelf / "probes/new1") as first:
        assert first.stdout.readline() == "writing\n"
        second = pool.submit(main, arguments)
        assert wait([second], timeout=1).not_done
        first.communicate("\n")
        assert (first.returncode, second.result()) == (0, 0)
    assert people(model) == {*NAMES, *STRANGERS}


def test_a_stream_keeps_the_last_good_model_and_reads_quoted_paths(cli, shelf, model, monkeypatch):
    probe, whole = shelf / "probes/7/3.png", model.read_bytes()

    def lines():
        yield f'"{probe}"\r\n'.encode()
        model.write_bytes(whole[:100])
        yield f"'{probe}' \n".encode()
        model.unlink()
        yield f"{probe}\n".encode()
        model.write_bytes(whole)
        s2d.save(s2d.load(model).remove("7"), model)
        yield f"{probe}\n".encode()

    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=lines()))
    done = cli("identify", model, "-", "--json")
    answers = [json.loads(line)["candidates"][0]["label"] for line in done.out.splitlines()]
    assert answers[:3] == ["7"] * 3 and answers[3] != "7"
    assert "last good model" in done.err


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_new_models_and_all_exports_are_private(cli, model, tmp_path):
    new, graph, umask = tmp_path / "new.s2d", tmp_path / "m.onnx", os.umask(0o022)
    try:
        s2d.save(s2d.load(model), new)
        graph.touch()
        files = cli("export", new, "-o", graph, "--overwrite", "--json").json()["files"]
    finally:
        os.umask(umask)
    assert [os.stat(file).st_mode & 0o777 for file in (new, *files)] == [0o600] * 4  # noqa: PTH116
    new.chmod(0o640)
    s2d.save(s2d.load(model), new)
    assert new.stat().st_mode & 0o777 == 0o640


def test_what_a_killed_export_left_is_swept_and_a_running_ones_is_not(cli, model, tmp_path):
    command = ["export", model, "-o", tmp_path / "m.onnx", "--overwrite"]
    pausing = PAUSING.replace("write_array", "write_array_header_1_0")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", pausing, *command], **pipes) as process:
        assert process.stdout.readline() == "writing\n"
        assert cli(*command).status == 0 and len(list(tmp_path.glob("*.tmp"))) == 3
        process.kill()
    assert cli(*command).status == 0 and not list(tmp_path.glob("*.tmp"))


def test_from_a_folder_of_photographs_to_names(cli, data_dir, tmp_path):
    pytest.importorskip("cv2")
    frames = {
        f.name: sorted(f.glob("*.jpg")) for f in sorted(data_dir.glob("caltech/known/*"))[:10]
    }
    for name, paths in frames.items():
        (tmp_path / "photos" / name).mkdir(parents=True)
        for size, path in zip((448, 600), paths, strict=False):
            Image.open(path).resize((size, size * 2 // 3)).save(
                tmp_path / "photos" / name / path.name
            )
    Image.linear_gradient("L").resize((90, 70)).save(wall := tmp_path / "photos/p01/wall.png")
    model = tmp_path / "m.s2d"
    trained = cli("train", tmp_path / "photos", "-o", model, "--detect", "face")
    assert f"No face, so not used: {wall}" in trained.out

    small, large = (Image.open(frames[name][2]) for name in ("p01", "p02"))
    pair = Image.new("RGB", (800, 296))
    pair.paste(small.resize((300, 198)))
    pair.paste(large.rotate(15, Image.Resampling.BICUBIC), (340, 0))
    pair.save(tmp_path / "pair.png")
    run = cli("identify", model, tmp_path / "pair.png", wall, "--all-faces", "--json")
    results = run.json()["results"]
    assert [entry["candidates"][0]["label"] for entry in results[:2]] == ["p02", "p01"]
    assert results[1]["box"][0] < 300 < results[0]["box"][0]
    assert (run.status, [entry["reason"] for entry in results[2:]]) == (1, ["no face"])
    assert "several faces" not in trained.err
    assessed = cli("evaluate", model, tmp_path / "photos", "--json").json()
    assert assessed["rank_1"] == pytest.approx(20 / 21)
    assert "several faces in" in cli("enroll", model, tmp_path / "pair.png", "--label", "p02").err
    cli("enroll", model, tmp_path / "pair.png", "--label", "p01")
    assert cli("info", model, "--json").json()["set_aside"] == []


@pytest.mark.parametrize(
    ("name", "message"), [("m.s2d", "false_accept_rate"), ("missing/m.s2d", "cannot be written")]
)
def test_a_train_that_fails_leaves_no_file(shelf, tmp_path, capsys, name, message):
    flags = ["-o", str(tmp_path / name), "--false-accept-rate", "0.9"]
    assert main(["train", str(shelf / "gallery"), *flags]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_identify_warns_of_a_rate_that_is_not_supported(cli, shelf, model):
    probe = shelf / "probes/7/3.png"
    warning = "too few people to support a false-accept rate of 4%"
    assert warning in cli("identify", model, probe).err
    assert not cli("identify", model, probe, "--threshold", "0").err
