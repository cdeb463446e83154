"""Two Dask worker processes give the local results, also when one is killed."""

import os

import dask.array as da
import psutil
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import subspace2d as s2d


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


def worker_ids(client):
    client.wait_for_workers(2)
    return set(client.run(os.getpid).values())


@pytest.mark.parametrize("kill", [False, True])
def test_workers(kill, client, make_images, tmp_path):
    """One test for a fit and a comparison, so that parallel test runs start few clusters."""
    images, labels = make_images(6, 20, (9, 7), noise=80)
    marker = tmp_path / "killed"

    def read(block, block_id=None):
        if kill and block_id[0] == 5 and not marker.exists():
            marker.touch()
            psutil.Process().kill()
        return block

    lazy = da.from_array(images, chunks=(10, 9, 7)).map_blocks(read, meta=images[:0])
    found, expected = (s2d.LDA2D(3, scheme="direct").fit(x, labels) for x in (lazy, images))
    assert marker.exists() == kill
    assert_allclose(found.transform(lazy).compute(), expected.transform(images), atol=1e-8)

    before, killed = worker_ids(client), []

    def progress(done, total):
        if kill and done and not killed:
            killed.append(min(before))
            psutil.Process(killed[0]).kill()

    settings = {"n_components": [2, 4], "cv": "5x4", "corrupt": "block:0.2"}
    address = client.scheduler.address
    spread = s2d.compare(images, labels, scheduler=address, progress=progress, **settings)
    for key, scores in s2d.compare(images, labels, **settings).scores.items():
        assert_array_equal(spread.scores[key], scores)
    assert bool(killed) == kill


def test_the_command_takes_an_address_and_reports_a_workers_error(client, cli):
    arguments = ["compare", "--methods", "2dlda", "--classifiers", "nn", "--json"]
    remote = [*arguments, "--scheduler", client.scheduler.address]
    assert cli(*remote).json()["results"] == cli(*arguments).json()["results"]
    failed = cli("compare", "--cv", "first:1", "--classifiers", "nn:n_neighbors=11", *remote[-2:])
    assert failed.status == 2 and "more than the training images" in failed.err


def test_a_cluster_runs_an_experiment_with_a_plugin_file_and_its_helper(
    client, tmp_path, monkeypatch
):
    monkeypatch.setattr("subspace2d.registry._registered", {})
    (plugin := tmp_path / "mine.py").write_text(
        "import subspace2d as s2d\nimport beside\n"
        "class Mine(s2d.PCA2D):\n    def transform(self, X):\n"
        "        return beside.halved(super().transform(X))\ns2d.register('mine', Mine)"
    )
    (tmp_path / "beside.py").write_text("def halved(X):\n    return X / 2")
    options = {"cv": "per-class:3x2", "components": 2, "plugins": [plugin]}
    experiment = s2d.Experiment({"Digits": "digits"}, ["mine"], ["nn"], **options)
    assert experiment.run(scheduler=client.cluster).table() == experiment.run().table()
