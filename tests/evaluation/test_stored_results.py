"""Results as JSON."""

import json
from dataclasses import is_dataclass
from pathlib import Path

import numpy as np
import pytest

import subspace2d as s2d
from subspace2d.evaluation.protocol import Protocol

VERSION_1 = Path(__file__).with_name("results-1.json")
VERSION_3 = Path(__file__).with_name("results-3.json")


def plain(value):
    if is_dataclass(value) and not isinstance(value, Protocol):
        return plain(vars(value))
    if isinstance(value, dict):
        return [(key, plain(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return value.tolist() if isinstance(value, np.ndarray) else value


def test_results_come_back_whole(hostile, make_images, tmp_path):
    images, codes = make_images()
    big = np.array([123456789012345678, 123456789012345679, 7])[codes]
    results = {
        "hostile": hostile,
        "selected": s2d.compare(images, big, n_components=[0.5, 2], cv=2, select=True),
        "study": s2d.compare_reshaped(images, codes, heights=[4, 5], n_shuffles=0, cv=2),
        "rebuilt": s2d.compare_reconstruction(images, corrupt="block:1:on=test"),
    }
    for result in (*results.values(), results):
        s2d.save_results(result, tmp_path / "r.json")
        assert plain(s2d.load_results(tmp_path / "r.json")) == plain(result)


def test_the_file_records_what_is_needed_to_repeat_the_run(hostile, hostile_report):
    document = json.loads((hostile_report / "results.json").read_text())
    assert (document["version"], document["settings"]["seed"]) == (3, 0)
    assert document["settings"]["versions"]["numpy"] == np.__version__
    assert document["splits"][0]["test"] == hostile.splits[0][1].tolist()
    assert s2d.load_results(hostile_report).summary() == hostile.summary()


def test_the_digest_follows_the_pixels_and_the_labels(make_images):
    def digest(images, labels):
        result = s2d.compare(images, labels, ["2dpca"], ["nn"], n_components=1, cv=2)
        return result.settings["data_sha256"]

    images, labels = make_images()
    changed = images.copy()
    changed[-1, -1, -1] ^= 1
    assert digest(images, labels) == digest(np.asfortranarray(images), labels)
    assert len({digest(images, labels), digest(changed, labels), digest(images, labels[::-1])}) == 3


def test_version_1_still_opens_and_makes_reports(tmp_path, undrawn):
    found = s2d.load_results(VERSION_1)
    assert found["settings"] == {"seed": 0}
    assert found["array"].tolist() == [1.5, 2.5]
    first, second = found["study"][0, 2], found["study"][0, 4]
    assert plain(first.splits) == plain(second.splits)
    assert first.classes.tolist() == ["007", "7"]
    scores, (_, test) = first.scores["2dpca", "nn"], first.splits[1]
    hits = first.predictions["2dpca", "nn"][1] == first.codes[test]
    assert hits.mean(axis=1).tolist() == scores[1].tolist()
    assert found["reconstruction"].rebuilt["db2dpca"].shape == (6, 4, 3)
    for name, result in (("a", first), ("b", found["reconstruction"])):
        assert s2d.write_report(result, tmp_path / name).exists()


def test_version_3_opens_with_every_task(tmp_path, undrawn):
    found = s2d.load_results(VERSION_3)
    study = found["study"]
    classified, rebuilt, clustered = (study[key] for key in study if key != "settings")
    expected = [
        (classified, "2dpca", 0.766667, "training", 0.386182),
        (rebuilt, "f-2dpca", 321.366341, "fixed", 0.904754),
        (clustered, "f-2dpca", 0.7, "training", 0.934143),
        (found["held out"], "2dpca", 0.915344, "held-out", 1.0),
    ]
    for result, *figures in expected:
        first, test = result.summary()[0], result.paired_tests()[0]
        read = [first["method"], first["score"], first["picked_on"], test["p_value"]]
        assert read == pytest.approx(figures, abs=1e-6)
    assert classified.classes.tolist() == ["007", "7", "李"]
    assert list(classified.fits) == ["2dpca", "f-2dpca"]
    assert classified.tuning["f-2dpca", "nn"].test_scores.shape == (2, 2, 2)
    assert s2d.write_report(study, tmp_path / "report").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:500], "cut short"),
        (lambda text: "[]", "was not written by"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "Upgrade"),
        (lambda text: text.replace('"codes"', '"nodes"'), "damaged"),
        (lambda text: text.replace('"zlib_base64":"', '"zlib_base64":"AAAA'), "damaged"),
    ],
)
def test_a_bad_file_is_named(spoil, message, tmp_path):
    (tmp_path / "r.json").write_text(spoil(VERSION_1.read_text()))
    with pytest.raises(ValueError, match=message):
        s2d.load_results(tmp_path / "r.json")


def test_a_file_saved_again_by_an_editor_opens(tmp_path):
    (tmp_path / "r.json").write_text(VERSION_1.read_text(), "utf-8-sig", newline="\r\n")
    assert plain(s2d.load_results(tmp_path / "r.json")) == plain(s2d.load_results(VERSION_1))
