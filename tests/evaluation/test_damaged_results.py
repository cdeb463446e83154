"""A damaged result file gives the right data or a clear error."""

import base64
import json
import zlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import subspace2d as s2d
from subspace2d.evaluation.result_files import results_json

FILES = {v: (Path(__file__).parent / f"results-{v}.json").read_bytes() for v in (1, 2)}
STRANGE = [None, True, -1, 0, 1.5, 10**30, float("nan"), "", "x", "as before", [], [[]], [0], {}]
seeded = settings(max_examples=300, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("damaged") / "r.json"

    def load(content):
        """The result, or the error."""
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        try:
            return s2d.load_results(path)
        except ValueError as error:
            assert str(path) in str(error)
            return error

    return load


def use(result):
    if isinstance(result, dict):
        for value in (value for key, value in result.items() if key != "settings"):
            use(value)
    elif isinstance(result, s2d.Comparison):
        assert all(row["low"] <= row["score"] <= row["high"] for row in result.summary())
        assert all(0 <= test["p_holm"] <= 1 for test in result.paired_tests())
        assert result.records() and all(result.confusion(*key).any() for key in result.scores)
    elif isinstance(result, s2d.Reconstruction):
        assert result.records()


def places(node):
    """Each value in a JSON tree, as its parent and its key; of a list, the first three."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else []
    for key in keys if isinstance(node, dict) else keys[:3]:
        yield node, key
        yield from places(node[key])


@seeded
@given(st.integers(0, len(FILES[2])), st.sampled_from([0, 1, 1, 7, 10**6]), st.binary(max_size=2))
def test_changed_bytes_never_change_a_result(load, start, length, new):
    result = load(FILES[2][:start] + new + FILES[2][start + length :])
    assert isinstance(result, ValueError) or results_json(result) == results_json(load(FILES[2]))


@seeded
@given(st.sampled_from([1, 2]), st.data())
def test_without_a_checksum_what_opens_can_be_used(load, version, data):
    document = json.loads(FILES[version])
    document.pop("sha256", None)
    every = list(places(document))
    parent, key = every[data.draw(st.integers(0, len(every) - 1))]
    if data.draw(st.booleans()):
        del parent[key]
    else:
        parent[key] = data.draw(st.sampled_from(STRANGE))
    use(load(document))


def test_an_edit_is_noticed_and_can_be_kept(load):
    document = json.loads(FILES[2].replace(b'"short"', b'"brief"'))
    assert 'delete its "sha256" line' in str(load(document))
    del document["sha256"]
    assert "brief" in load(document).counts


def test_another_layout_is_no_edit(load):
    text = json.dumps(json.loads(FILES[2]), indent=2, sort_keys=True)
    assert load(text.encode("utf-16")).summary() == load(FILES[2]).summary()


def test_a_score_must_fit_its_predictions(load):
    document = json.loads(FILES[1])
    study = next(item for item in document["items"] if item["key"] == "study")
    study["items"][0]["runs"][0]["scores"][0][0] -= 0.01
    assert "predictions of 2dpca with nn do not fit" in str(load(document))


@pytest.mark.parametrize(
    "change",
    [
        {"shape": [10**9, 10**9]},
        {"zlib_base64": base64.b64encode(zlib.compress(bytes(10**6))).decode()},
    ],
)
def test_an_array_is_not_unpacked_past_its_size(load, change):
    document = json.loads(FILES[2])
    del document["sha256"]
    document["runs"][0]["predictions"] |= change
    assert "do not fit its shape" in str(load(document))
