"""The papers' protocols, on generated data and on the real sets where they are at hand."""

import pickle

import numpy as np
import pytest

import subspace2d as s2d
from subspace2d.evaluation import local_workers
from subspace2d.papers import db2dpca, rs2dlda
from subspace2d.papers.published_values import DATASETS

ONCE = ("--repeats", 1, "--jobs", 1)


def measured(document, table):
    return [row["measured"] for row in document["tables"][table]]


def test_table_4s_printed_row_comes_from_the_last_image_alone(real):
    images, _ = real("alphadigits")
    printed = [0.3327, 0.5488, 0.6705, 0.7645, 0.8451, 0.9119]
    last = images[-1] - images.mean(axis=0)
    for scatter in (last.T @ last, last @ last.T):
        values = np.linalg.eigvalsh(scatter)[::-1]
        assert (values.cumsum() / values.sum())[:6].round(4).tolist() == printed
    assert db2dpca.last_image_variance(images)[:6].round(4).tolist() == printed


def test_alphadigits_agrees_with_an_independent_implementation(cli, data_dir):
    data = data_dir / "alphadigits.mat"
    done = cli("reproduce", "db2dpca", data, "--dataset=alphadigits", "--tables=2-5", "--json")
    document = done.json()
    assert "guide" not in done.err
    assert all(row["difference"] == 0 for n in "23" for row in document["tables"][f"table-{n}"])
    expected = [0.2501, 0.4224, 0.5759, 0.6926, 0.7741, 0.8273]
    assert measured(document, "table-4")[6:12] == pytest.approx(expected, abs=1e-4)
    expected = [6.876, 3.486, 3.826, 4.566, 3.135]
    assert measured(document, "table-5") == pytest.approx(expected, abs=1e-3)


def test_db2dpca_makes_every_table_and_figure(cli, saved, tmp_path, undrawn):
    data = saved(each=10, shape=(3, 2), noise=60)
    done = cli("reproduce", "db2dpca", data, *ONCE, "--json", "--out", tmp_path / "out")
    figures = {file.stem.split("-")[1] for file in tmp_path.glob("out/figures/*.pdf")}
    assert figures == set(map(str, range(2, 11)))
    assert list(done.json()["tables"]) == [f"table-{n}" for n in range(2, 9)]
    found = s2d.load_results(tmp_path / "out")
    row = done.json()["tables"]["table-8"][5 * (3 * 2 + 1) + 4]
    assert (row["threshold"], row["variant"], row["method"]) == (0.7, 1, "db2dpca")
    scores = [found["reshaped"][1, h].scores["db2dpca", "crc"][:, 2] for h in (1, 2, 3)]
    assert (row["measured"], row["printed"]) == (pytest.approx(np.mean(scores)), None)
    at_two = found["reordered"][0].records()[3]["accuracy"]
    assert measured(done.json(), "table-7")[1] == pytest.approx(at_two)


def test_ar_is_resized_and_a_different_set_is_pointed_out(cli, saved):
    done = cli("reproduce", "db2dpca", saved(), "--dataset", "ar", "--tables", "2-5")
    assert "3,120 images in 120 classes" in done.err and "last image alone" in done.out
    rows = [line.split() for line in done.out.splitlines()]
    assert ["height", "50", "50", "0"] in rows and ["images", "12", "3120", "-3108"] in rows


def test_polyu_classifies_only_its_first_hundred_palms(cli, saved, monkeypatch):
    seen = []

    def quick(images, labels, **options):
        seen.append((images.shape, set(labels), options["n_components"], options["cv"]))
        return s2d.compare(images[:8], labels[:8], n_components=1, cv=2)

    monkeypatch.setattr(db2dpca, "compare", quick)
    data = saved(classes=103, each=2)
    done = cli("reproduce", "db2dpca", data, "--dataset=polyu", "--tables=2,6", "--json")
    assert seen == [((200, 32, 32), set(range(100)), range(1, 31), "10x10")]
    assert measured(done.json(), "table-2") == [32, 32, 206, 2, 103]
    assert done.json()["tables"]["table-6"][-1]["printed"] == 0.7034
    names = np.array(["p2", "p2", "p10", "p1"])
    assert db2dpca.first_classes(names, 2).tolist() == [True, True, True, False]


def test_morph_takes_fifty_people_who_have_ten_images():
    labels = np.repeat(np.arange(120), [9, 10, 13] * 40)
    kept = rs2dlda.subset(labels, DATASETS["morph"], 0)
    people, sizes = np.unique(labels[kept], return_counts=True)
    assert len(people) == 50 and set(sizes) == {10, 13}


def test_morphs_ensembles_match_the_estimator(cli, saved, tmp_path, undrawn):
    data = saved(classes=3, each=12, shape=(14, 12), noise=150)
    command = ("reproduce", "rs2dlda", data, "--dataset=morph", *ONCE, "--exponent=3", "--pool=10")
    assert "0.788" in cli(*command, "--out", tmp_path / "out").out
    found, images = s2d.load_results(tmp_path / "out"), s2d.load_dataset(data, size=(70, 60)).images
    train, test, labels = found["train"][0], found["test"][0], np.repeat(range(3), 12)
    assert np.bincount(labels[train]).tolist() == np.bincount(labels[test]).tolist() == [5] * 3
    assert not set(train) & set(test)
    # With a pool of ten, every member draws the leading ten, whatever the seed.
    model = s2d.RandomSubspace2D("l2dlda", n_components=10, n_neighbors=5, pool=10, exponent=3)
    score = model.fit(images[train], labels[train]).score(images[test], labels[test])
    assert found["accuracy"][0, 1, 1].tolist() == [score] * 3
    np.testing.assert_allclose(found["ari"][0, 1, 1], model.ari_)
    figures = {file.stem for file in tmp_path.glob("out/figures/*.pdf")}
    assert figures == {"entropy-d", "entropy-t", "ari", "accuracy-b"}


def test_rs2dlda_continues_after_an_interruption(cli, saved, tmp_path, monkeypatch, undrawn):
    command = (
        "reproduce",
        "rs2dlda",
        saved(each=10, noise=90),
        "--repeats=3",
        "--jobs=1",
        "--json",
    )
    whole, run, repeats = cli(*command).json(), local_workers.run_cells, []

    def fragile(plans, task):
        repeats.append(task.cells[0].split)
        if len(repeats) == 3:
            raise OSError("The power went.")
        return run(plans, task)

    monkeypatch.setattr(local_workers, "run_cells", fragile)
    assert cli(*command, "--out", tmp_path / "out").status == 2
    assert cli(*command, "--out", tmp_path / "out").json() == whole
    assert repeats == [0, 1, 2, 2]
    scores = s2d.load_results(tmp_path / "out")["accuracy"][:, 0, 0, 0]
    error = whole["tables"]["accuracy"][0]["standard_error"]
    assert error == pytest.approx(scores.std(ddof=1) / 3**0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["db2dpca", "--tables", "9"], "from 2 to 8"),
        (["db2dpca", "--pool", "5"], "no meaning"),
        (["db2dpca", "--repeats", "0"], "repeats must be"),
        (["db2dpca", "--dataset", "yaleb"], "give its path"),
        (["rs2dlda", "--pool", "3"], "leave only 3"),
        (["lenet"], "db2dpca"),
    ],
)
def test_bad_arguments_get_one_line(cli, arguments, message):
    done = cli("reproduce", *arguments)
    assert done.status == 2 and message in done.err and done.err.count("\n") == 1


def test_a_reproduction_is_reported_after_a_pickle(saved, tmp_path, undrawn):
    result = s2d.reproduce("db2dpca", s2d.load_dataset(saved()), tables=3)
    again = pickle.loads(pickle.dumps(result))
    assert again.tables() == result.tables() and list(result.tables()) == ["table-3"]
    assert (again.write_report(tmp_path / "out").parent / "tables/table-3.tex").exists()
