"""MPCA, MDA, UMPCA and TSA, against plain versions of their equations."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg
from scipy.spatial.distance import cdist

import subspace2d as s2d
from subspace2d.core import stacks
from subspace2d.core.schemes import SCHEMES
from subspace2d.solvers import tucker


def tensors(shape, n=24, seed=0):
    """Samples in three classes, whose spectrum decays in every mode."""
    rng, labels = np.random.default_rng(seed), np.arange(n) % 3
    samples = rng.normal(size=(3, *shape))[labels] + rng.normal(size=(n, *shape))
    mixers = {
        mode: 0.7 ** np.arange(d)[:, None] * np.linalg.qr(rng.normal(size=(d, d)))[0]
        for mode, d in enumerate(shape)
    }
    return 5 + times(samples, mixers), labels


def times(samples, matrices):
    for mode, matrix in matrices.items():
        samples = np.moveaxis(np.tensordot(samples, matrix, (mode + 1, 0)), -1, mode + 1)
    return samples


def unfolded(samples, bases, mode):
    """Each centred sample, reduced in the other modes, as a matrix with this mode's rows."""
    others = {m: basis for m, basis in bases.items() if m != mode}
    reduced = times(samples - samples.mean(axis=0), others)
    return np.moveaxis(reduced, mode + 1, 1).reshape(len(samples), samples.shape[mode + 1], -1)


def leading(a, b=None, count=None):
    vectors = linalg.eigh(a, b)[1][:, ::-1][:, :count]
    return vectors / np.linalg.norm(vectors, axis=0)


def plain_mpca(samples, counts, sweeps):
    def solve(bases, mode):
        return leading(sum(x @ x.T for x in unfolded(samples, bases, mode)), count=counts[mode])

    bases = {mode: solve({}, mode) for mode in range(len(counts))}
    for _, mode in np.ndindex(sweeps, len(counts)):
        bases[mode] = solve(bases, mode)
    return bases


def error(model, samples):
    return np.linalg.norm(model.inverse_transform(model.transform(samples)) - samples)


@pytest.mark.parametrize(
    ("shape", "counts"),
    [
        ((7, 6), (3, 2)),
        ((7, 6, 4), (3, 2, 2)),
        ((5, 4, 3, 4), (2, 3, 3, 1)),
        ((5, 1, 4), (2, 1, 2)),
    ],
)
def test_mpca_is_the_plain_iteration(shape, counts, same_span):
    samples, _ = tensors(shape)
    plain = plain_mpca(samples, counts, 40)
    converged = s2d.MPCA(counts, tol=0).fit(samples)
    for mode, basis in enumerate(converged.bases_):
        same_span(basis, plain[mode], atol=1e-4)
    centred = samples - samples.mean(axis=0)
    least = np.linalg.norm(centred - times(centred, {m: u @ u.T for m, u in plain.items()}))
    assert error(s2d.MPCA(counts).fit(samples), samples) == pytest.approx(least, rel=1e-3)


def test_mpca_is_glram_for_matrices_and_pca_for_vectors(smooth_images, same_span):
    images = smooth_images()
    ours, glram = s2d.MPCA((4, 3)).fit(images), s2d.make_method("glram", n_components=(4, 3))
    np.testing.assert_allclose(ours.transform(images), glram.fit_transform(images), atol=1e-10)
    rows = images[:, 0]
    for count in (3, (3,)):
        same_span(s2d.MPCA(count).fit(rows).bases_[-1], s2d.FlatPCA(3).fit(rows).components_.T)


@given(
    shape=st.lists(st.integers(1, 4), min_size=3, max_size=5),
    scheme=st.sampled_from(SCHEMES),
    seed=st.integers(0, 9),
)
def test_mpca_with_every_component_is_lossless(shape, scheme, seed):
    samples = np.random.default_rng(seed).normal(size=(6, *shape))
    assert error(s2d.MPCA(scheme=scheme).fit(samples), samples) < 1e-9


def test_the_kept_variance_never_falls(never_rises):
    samples = np.random.default_rng(0).normal(size=(20, 7, 6, 5))
    model = s2d.MPCA((3, 3, 2), tol=1e-7, max_iter=999).fit(samples)
    (history,) = model.objective_history_.values()
    never_rises(-history)
    assert history[-1] == pytest.approx(model.transform(samples).var(axis=0, ddof=1).sum())


def test_direct_fusion_joins_each_mode_reduced_alone():
    samples, _ = tensors((7, 6, 4))
    centred, bases = samples - samples.mean(axis=0), plain_mpca(samples, (3, 2, 2), 0)
    model = s2d.MPCA((3, 2, 2), scheme="direct").fit(samples)
    features = model.transform(samples)
    assert features.shape[1] == 3 * 6 * 4 + 7 * 2 * 4 + 7 * 6 * 2
    average = sum(times(centred, {m: u @ u.T}) for m, u in bases.items()) / 3
    np.testing.assert_allclose(model.inverse_transform(features), average + model.mean_)
    lost = times(centred, {m: np.eye(len(u)) - u @ u.T for m, u in bases.items()})
    best = model.set_params(fusion="least-squares").inverse_transform(features)
    np.testing.assert_allclose(best, samples - lost)


def test_one_count_leaves_a_short_mode_whole():
    samples, labels = tensors((7, 6, 3))
    for name in ("mpca", "mda", "tsa"):
        assert s2d.make_method(name, n_components=5).fit(samples, labels).n_components_ == (5, 5, 3)
    for counts, message in [(8, "limit is 7"), ((2, 2, 4), "limit is 3"), ((2, 2), "3 modes")]:
        with pytest.raises(ValueError, match=message):
            s2d.MPCA(counts).fit(samples)


def test_a_share_is_of_each_modes_variance():
    samples, _ = tensors((7, 6, 4))
    spectra = [linalg.svdvals(np.hstack(unfolded(samples, {}, m))) ** 2 for m in range(3)]
    expected = tuple(int(np.sum(np.cumsum(s) <= 0.9 * s.sum())) + 1 for s in spectra)
    assert s2d.MPCA(0.9).fit(samples).n_components_ == expected


def test_a_memory_map_is_fitted_in_bounded_memory(tmp_path, monkeypatch, same_span):
    samples = tensors((12, 10, 8), n=2000)[0].astype(np.float32)
    whole = s2d.MPCA((4, 4, 3)).fit(samples)
    np.save(tmp_path / "clips.npy", samples)
    for module, name in [
        (stacks, "_SLAB_PIXELS"),
        (tucker, "_BLOCK_ENTRIES"),
        (tucker, "_HELD_ENTRIES"),
    ]:
        monkeypatch.setattr(module, name, 2**15)
    tracemalloc.start()
    mapped = s2d.MPCA((4, 4, 3)).fit(np.load(tmp_path / "clips.npy", mmap_mode="r"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < samples.nbytes / 4
    for a, b in zip(mapped.bases_, whole.bases_, strict=True):
        same_span(a, b)


def test_an_offset_changes_nothing_and_a_nan_is_named():
    samples, _ = tensors((7, 6, 4))
    features = s2d.MPCA(2).fit_transform(samples)
    np.testing.assert_allclose(s2d.MPCA(2).fit_transform(samples + 1e8), features, atol=1e-5)
    samples[5, 1, 2, 3] = np.nan
    with pytest.raises(ValueError, match=r"5 .*NaN"):
        s2d.MPCA(2).fit(samples)


@pytest.mark.parametrize("spec", ["mda", "mda:regularization=0"])
@pytest.mark.parametrize("shape", [(7, 6), (6, 5, 4)])
def test_mda_is_the_plain_iteration(shape, spec, same_span):
    (samples, labels), bases = tensors(shape, n=30), {}
    for _, mode in np.ndindex(3, len(shape)):
        matrices = unfolded(samples, bases, mode)
        means = np.array([matrices[labels == label].mean(axis=0) for label in labels])
        between, within = (sum(x @ x.T for x in part) for part in (means, matrices - means))
        if spec == "mda":
            within += np.trace(within) / ((30 - 3) * matrices.shape[2]) * np.eye(len(within))
        bases[mode] = leading(between, within, 2)
    model = s2d.make_method(spec, n_components=2, max_iter=3).fit(samples, labels)
    for mode, basis in enumerate(model.bases_):
        same_span(basis, bases[mode])


@pytest.mark.parametrize("shape", [(7, 6), (6, 5, 4)])
def test_umpca_solves_the_papers_eigenproblem(shape):
    samples, _ = tensors(shape)
    earlier = np.empty((len(samples), 0))
    for _ in range(4):
        vectors = {mode: np.ones((d, 1)) / d**0.5 for mode, d in enumerate(shape)}
        for _, mode in np.ndindex(10, len(shape)):
            partial = unfolded(samples, vectors, mode)[:, :, 0].T
            tied = partial @ earlier
            free = np.eye(len(tied)) - tied @ np.linalg.inv(tied.T @ tied) @ tied.T
            values, solutions = np.linalg.eig(free @ partial @ partial.T)
            vectors[mode] = solutions[:, [values.real.argmax()]].real
        earlier = np.hstack([earlier, partial.T @ vectors[mode]])
    features = s2d.make_method("umpca", n_components=4).fit_transform(samples)
    np.testing.assert_allclose(np.abs(features), np.abs(earlier), atol=1e-7)
    np.testing.assert_allclose(np.corrcoef(features.T), np.eye(4), atol=1e-9)
    with pytest.raises(ValueError, match=f"limit is {min(shape)}"):
        s2d.make_method("umpca", n_components=7).fit(samples)


@pytest.mark.parametrize("spec", ["tsa", "tsa:same_class=false"])
@pytest.mark.parametrize("shape", [(7, 6), (6, 5, 4)])
def test_tsa_is_the_plain_iteration(shape, spec, same_span):
    (samples, labels), bases = tensors(shape), {}
    squares = cdist(*[samples.reshape(len(samples), -1)] * 2, "sqeuclidean")
    if spec == "tsa":
        squares[labels[:, None] != labels] = np.inf
    near = np.isin(squares.argsort(axis=1).argsort(axis=1), range(1, 6))
    near |= near.T
    weights = near * np.exp(-squares / squares[near].mean())
    for _, mode in np.ndindex(3, len(shape)):
        x = unfolded(samples, bases, mode)
        joined = np.einsum("ij,iak,jbk->ab", weights, x, x)
        bases[mode] = leading(joined, np.einsum("i,iak,ibk->ab", weights.sum(axis=1), x, x))
    model = s2d.make_method(spec, n_components=2, max_iter=3, regularization=0).fit(samples, labels)
    for mode, basis in enumerate(model.bases_):
        same_span(basis, bases[mode][:, :2])


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("name", ["mpca", "mda", "tsa"])
def test_every_scheme_survives_saving(name, scheme, tmp_path):
    samples, labels = tensors((6, 5, 3))
    model = s2d.make_method(name, n_components=(3, 3, 2), scheme=scheme).fit(samples, labels)
    s2d.save(model, tmp_path / "model.s2d")
    loaded, features = s2d.load(tmp_path / "model.s2d"), model.transform(samples)
    np.testing.assert_array_equal(loaded.transform(samples), features)
    rebuilt = loaded.inverse_transform(features)
    np.testing.assert_array_equal(rebuilt, model.inverse_transform(features))
    assert rebuilt.shape == samples.shape


@pytest.mark.parametrize("name", ["2dpca", "2dlpp", "k2dpca", "pcanet", "esimpca"])
def test_a_method_of_matrices_says_that_it_takes_no_tensors(name):
    with pytest.raises(ValueError, match="mpca"):
        s2d.make_method(name).fit(tensors((6, 5, 4))[0])


@pytest.mark.filterwarnings("ignore:The best dimension")
def test_tensors_go_through_compare_and_an_experiment(cli, tmp_path):
    samples, labels = tensors((6, 5, 3))
    np.savez(tmp_path / "clips.npz", images=samples, labels=labels)
    options = ["--tensor", "--classifiers", "nn", "--components", "2,4", "--cv", "first:4"]
    done = cli("compare", tmp_path / "clips.npz", "--methods", "mpca,mda,pca", *options, "--json")
    results = done.json()["results"]
    assert [row["n_features"] for row in results] == [8, 48, 8, 48, 2, 4]
    for row in results:
        method = s2d.make_method(row["method"], n_components=row["n_components"])
        features = method.fit(samples[:12], labels[:12]).transform(samples)
        nearest = s2d.NearestNeighbor().fit(features[:12], labels[:12])
        assert row["accuracy"] == nearest.score(features[12:], labels[12:])
    refused = cli("compare", tmp_path / "clips.npz", "--methods", "2dpca", *options)
    assert (refused.status, "only matrices" in refused.err) == (2, True)

    (tmp_path / "study.toml").write_text(
        'cv = "first:4"\nclassifiers = ["nn"]\n[datasets.clips]\nsource = "clips.npz"\n'
        'tensor = true\n[methods.fixed]\nmethod = "mpca:n_components=(4,4,3)"\n'
    )
    (cell,) = s2d.Experiment.from_toml(tmp_path / "study.toml").run().table()
    assert (cell["n_features"], cell["accuracy"]) == (48, results[1]["accuracy"])


@pytest.mark.parametrize("shape", [(6, 5, 4), (6, 5, 3, 2)])
def test_reconstruction_measures_whole_tensors_and_shows_a_slice(shape):
    samples, _ = tensors(shape)
    result = s2d.compare_reconstruction(samples, methods="mpca", n_components=[2], tensor=True)
    model = s2d.MPCA(2).fit(samples)
    gaps = (model.inverse_transform(model.transform(samples)) - samples).reshape(24, -1)
    assert result.errors["mpca"] == pytest.approx(np.linalg.norm(gaps, axis=1).mean())
    assert result.examples["original"].shape[1:] == result.rebuilt["mpca"].shape[1:] == (6, 5)


def test_the_colour_faces_are_compared_as_tensors(cli, data_dir):
    options = ["--tensor", "--size", "20x15", "--components", "5", "--cv", "first:8", "--json"]
    done = cli("compare", data_dir / "formats" / "gt_colour", "--methods", "mpca,mda,pca", *options)
    nearest = [row for row in done.json()["results"] if row["classifier"] == "nn"]
    assert [row["n_features"] for row in nearest] == [75, 75, 5]
    assert min(row["accuracy"] for row in nearest) > 0.5
