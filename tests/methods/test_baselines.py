"""The flat, kernel and further 2-D baselines, against scikit-learn or their plain equations."""

import tracemalloc

import numpy as np
import pytest
from scipy import linalg
from scipy.optimize import nnls
from scipy.signal import correlate2d
from scipy.spatial.distance import cdist, pdist
from sklearn import config_context, decomposition
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC

import subspace2d as s2d


@pytest.fixture
def data(make_images):
    """Training images, their labels, and other images."""
    images, labels = make_images(classes=4, each=12, shape=(6, 5), noise=40.0)
    train = np.arange(48) % 12 < 9
    return images[train].astype(float), labels[train], images[~train].astype(float)


def flat(images):
    return images.reshape(len(images), -1)


def features(name, data, count=3):
    return s2d.make_method(name, n_components=count).fit(*data[:2]).transform(data[2])


def assert_same_but_for_sign(a, b, atol=1e-7):
    np.testing.assert_allclose(a * np.sign(np.sum(a * b, axis=0)), b, atol=atol * np.abs(b).max())


def test_raw_is_the_pixels(data):
    model = s2d.make_method("raw").fit(data[0])
    np.testing.assert_array_equal(model.transform(data[2]), flat(data[2]))
    np.testing.assert_array_equal(model.inverse_transform(flat(data[2])), data[2])


@pytest.mark.parametrize(("solver", "shrinkage"), [("svd", None), ("eigen", 0.2)])
def test_lda_is_scikit_learns(data, solver, shrinkage):
    theirs = LinearDiscriminantAnalysis(solver, shrinkage).fit(flat(data[0]), data[1])
    expected = theirs.transform(flat(data[2])) - theirs.transform(flat(data[0])).mean(axis=0)
    assert_same_but_for_sign(features(f"lda:shrinkage={shrinkage}", data), expected)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_kpca_is_scikit_learns(data, kernel):
    theirs = decomposition.KernelPCA(3, kernel=kernel, gamma=1e-5, degree=2).fit(flat(data[0]))
    ours = features(f"kpca:kernel={kernel}:gamma=1e-5", data)
    assert_same_but_for_sign(ours, theirs.transform(flat(data[2])))


@pytest.mark.parametrize("name", ["kpca", "kda", "k2dpca"])
def test_the_default_kernel_ignores_units_and_offset(name, data):
    moved = (data[0] / 255 + 1e6, data[1], data[2] / 255 + 1e6)
    np.testing.assert_allclose(pdist(features(name, moved)), pdist(features(name, data)), 1e-5)


@pytest.mark.parametrize("name", ["kpca", "kda", "k2dpca"])
def test_a_kernel_that_overflows_is_refused(name, data):
    with pytest.raises(ValueError, match="overflows"):
        features(f"{name}:kernel=poly:gamma=1:degree=200", data)


def test_kda_is_regularised_lda_in_the_kernels_space(data):
    train, labels, test = flat(data[0]), data[1], flat(data[2])
    space = decomposition.KernelPCA(kernel="rbf", gamma=1e-5)
    mapped = space.fit_transform(train)
    means = np.array([mapped[labels == label].mean(axis=0) for label in labels])
    ridge = 0.01 * np.sum(mapped**2) / len(mapped) * np.eye(mapped.shape[1])
    vectors = linalg.eigh(means.T @ means, mapped.T @ mapped + ridge)[1][:, :-4:-1]
    expected = space.transform(test) @ vectors / np.linalg.norm(vectors, axis=0)
    assert_same_but_for_sign(features("kda:gamma=1e-5", data), expected)


def test_k2dpca_is_2dpca_of_the_mapped_rows(data):
    rows = data[0].reshape(-1, 5)
    kernel = np.exp(-2e-4 * cdist(rows, rows, "sqeuclidean"))
    centring = np.kron(np.eye(36) - 1 / 36, np.eye(6))
    values, vectors = linalg.eigh(centring @ kernel @ centring)
    weights = centring @ vectors[:, -3:] / np.sqrt(values[-3:])
    expected = np.exp(-2e-4 * cdist(data[2].reshape(-1, 5), rows, "sqeuclidean")) @ weights
    ours = features("k2dpca:gamma=2e-4", data)
    np.testing.assert_allclose(pdist(ours), pdist(expected.reshape(12, -1)), 1e-6)
    few = features("k2dpca:n_landmarks=100", data)
    np.testing.assert_allclose(pdist(few), pdist(features("k2dpca", data)), 0.05)


@pytest.mark.parametrize("landmarks", [None, 20])
def test_a_linear_kernel_gives_2dpcas_distances(data, landmarks):
    ours = features(f"k2dpca:kernel=linear:n_landmarks={landmarks}", data)
    np.testing.assert_allclose(pdist(ours), pdist(features("2dpca", data)))


@pytest.mark.parametrize("name", ["kpca", "kda", "k2dpca:n_landmarks=none"])
def test_a_kernel_matrix_beyond_memory_is_refused_before_anything_is_allocated(name):
    images = np.broadcast_to(np.uint8(1), (10**6, 16, 16))
    tracemalloc.start()
    with pytest.raises(MemoryError, match="kernel matrix"):
        s2d.make_method(name).fit(images, np.arange(10**6) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.size / 3


def test_nmf_has_scikit_learns_components_and_exact_weights(data):
    model = s2d.make_method("nmf", n_components=3).fit(data[0])
    theirs = decomposition.NMF(3, tol=1e-3, max_iter=1000, random_state=0)
    components = theirs.fit(flat(data[0]) / data[0].max()).components_
    components /= np.linalg.norm(components, axis=1, keepdims=True)
    weights = np.array([nnls(components.T, row)[0] for row in flat(data[2])])
    np.testing.assert_allclose(model.transform(data[2]), weights, atol=1e-7)
    np.testing.assert_allclose(flat(model.inverse_transform(weights)), weights @ components)
    with pytest.raises(ValueError, match="Negative"):
        model.fit(data[0] - 128)


@pytest.mark.parametrize("same_class", [False, True])
@pytest.mark.parametrize("name", ["lpp", "npe"])
def test_graph_methods_solve_their_eigenproblems(name, same_class, data):
    pca = decomposition.PCA(12).fit(flat(data[0]))
    scores, labels = pca.transform(flat(data[0])), data[1]
    squares = cdist(scores, scores, "sqeuclidean")
    barred = np.eye(36, dtype=bool) | (same_class & (labels[:, None] != labels))
    near = np.where(barred, np.inf, squares).argsort(axis=1).argsort(axis=1) < 8
    if name == "lpp":
        near |= near.T
        weights = near * np.exp(-squares / squares[near].mean())
        scale = np.diag(weights.sum(axis=1))
        cost = scale - weights
    else:
        scale, gaps = np.eye(36), np.eye(36)
        for i, own in enumerate(near):
            gram = (scores[own] - scores[i]) @ (scores[own] - scores[i]).T
            mixture = np.linalg.inv(gram + 1e-3 * np.trace(gram) * np.eye(8)).sum(axis=1)
            gaps[i, own] = -mixture / mixture.sum()
        cost = gaps.T @ gaps
    vectors = linalg.eigh(scores.T @ cost @ scores, scores.T @ scale @ scores)[1][:, :3]
    expected = pca.transform(flat(data[2])) @ vectors / np.linalg.norm(vectors, axis=0)
    ours = features(f"{name}:same_class={same_class}:n_neighbors=8:regularization=0", data)
    assert_same_but_for_sign(ours, expected)


def test_laplacianfaces_is_lpp_within_classes(data):
    expected = features("lpp:same_class=true", data)
    np.testing.assert_array_equal(features("laplacianfaces", data), expected)
    with pytest.raises(ValueError, match="same_class=false"):
        s2d.make_method("laplacianfaces").fit(data[0], np.arange(36))


@pytest.mark.parametrize("n", [12, 36], ids=["few images", "few pixels"])
def test_uncentred_pca_is_the_svd_of_the_pixels(n, data):
    images = data[0][:n]
    singular, vectors = np.linalg.svd(flat(images))[1:]
    whole = s2d.make_method("pca:center=false", n_components=3).fit(images)
    batched = s2d.FlatPCA(3, center=False).partial_fit(images[:5]).partial_fit(images[5:])
    for model in (whole, batched):
        assert not model.mean_.any()
        assert_same_but_for_sign(model.transform(data[2]), flat(data[2]) @ vectors[:3].T)
        shares = singular[:3] ** 2 / np.sum(singular**2)
        np.testing.assert_allclose(model.explained_variance_ratio_, shares)
    with pytest.raises(ValueError, match="center must be true or false"):
        s2d.FlatPCA(center="false").partial_fit(images)


@pytest.mark.parametrize("shape", [(5, 7), (7, 5)])
def test_diapca_projects_the_originals_on_the_diagonal_images_basis(shape, smooth_images):
    images = smooth_images(20, shape)
    if shape[0] <= shape[1]:
        diagonal = np.stack([np.roll(images[:, i], -i, 1) for i in range(shape[0])], axis=1)
    else:
        diagonal = np.stack([np.roll(images[:, :, j], -j, 1) for j in range(shape[1])], axis=2)
    basis = s2d.PCA2D(3).fit(diagonal).right_basis_
    model = s2d.make_method("diapca", n_components=3).fit(images)
    np.testing.assert_allclose(model.feature_matrices(images), (images - images.mean(0)) @ basis)


def test_l1_2dlda_reaches_the_greatest_ratio_after_each_deflation(make_images):
    images, labels = make_images(classes=4, each=10, shape=(3, 9), noise=40.0)
    means = np.array([images[labels == label].mean(axis=0) for label in labels])
    between, within = np.hstack(means - images.mean(axis=0)), np.hstack(images - means)

    def ratios(vectors):
        return np.abs(vectors @ between).sum(axis=-1) / np.abs(vectors @ within).sum(axis=-1)

    basis = s2d.make_method("l1-2dlda:tol=1e-8", n_components=3).fit(images, labels).left_basis_
    np.testing.assert_allclose(basis.T @ basis, np.eye(3), atol=1e-12)
    trials = np.random.default_rng(0).normal(size=(5000, 3))
    for vector in basis.T[:2]:
        assert ratios(vector) > 0.995 * ratios(trials).max()
        trials -= np.outer(trials @ vector, vector)
    plain = s2d.make_method("l2dlda", n_components=1).fit(images, labels).left_basis_
    assert ratios(basis[:, 0]) > ratios(plain[:, 0])


def test_pcanet_is_the_plain_cascade(smooth_images):
    images = smooth_images(6, (8, 8))
    images /= images.max(axis=(1, 2), keepdims=True)

    def stage(maps):
        padded = np.pad(maps, ((0, 0), (1, 1), (1, 1)))
        patches = np.array(
            [m[i : i + 3, j : j + 3].ravel() for m in padded for i, j in np.ndindex(8, 8)]
        )
        vectors = np.linalg.svd(patches - patches.mean(axis=1, keepdims=True), False)[2][:3]
        bank = [v.reshape(3, 3) * np.sign(v[np.abs(v).argmax()]) for v in vectors]
        return np.array([[correlate2d(m, one, "same") for one in bank] for m in maps])

    codes = np.tensordot(stage(stage(images).reshape(-1, 8, 8)) > 1e-5, [1, 2, 4], (1, 0))
    blocks = codes.reshape(18, 2, 4, 2, 4).swapaxes(2, 3).reshape(-1, 16)
    counts = np.array([np.bincount(block, minlength=8) for block in blocks]).reshape(6, -1)
    model = s2d.make_method("pcanet", n_components=3, patch_size=3, grid=(2, 2))
    np.testing.assert_allclose(model.fit_transform(images) ** 2, counts, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_rbf_machine_is_scikit_learns(classes, make_images):
    images, labels = make_images(classes, each=30, shape=(2, 2), noise=60.0)
    rows = flat(images).astype(float)
    expected = SVC(C=10).fit(rows[::2], labels[::2]).predict(rows)
    ours = s2d.make_method("svm-rbf").fit(rows[::2], labels[::2])
    np.testing.assert_array_equal(ours.predict(rows), expected)


def test_lda_names_the_cause_where_no_class_varies(data):
    with pytest.raises(ValueError, match="samples differ"):
        s2d.make_method("lda").fit(data[0][9 * data[1]], data[1])


@pytest.mark.parametrize("name", ["kda", "kpca", "lda", "nmf"])
def test_methods_built_on_scikit_learns_work_with_pandas_output(name, make_images):
    X, y = make_images(each=6)
    model = s2d.make_method(name, n_components=2)
    model.set_params(**dict.fromkeys({"random_state"} & model.get_params().keys(), 0))
    expected = model.fit_transform(X, y)
    with config_context(transform_output="pandas"):
        np.testing.assert_allclose(model.fit_transform(X, y).to_numpy(), expected)
