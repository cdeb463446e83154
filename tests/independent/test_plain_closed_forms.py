"""RC2DPCA, iterative 2DLDA, C-2DPCA and the sub-image methods against plain versions."""

import numpy as np
import pytest
from plain_tools import (
    centred,
    difference,
    distance_difference,
    largest_angle,
    lda_basis,
    make_images,
    pca_basis,
    transposed,
)

import subspace2d as s2d


def rc2dpca(images, n_left, n_right):
    right = pca_basis(centred(images), n_right)
    return pca_basis(transposed(centred(images) @ right), n_left), right


def ye_2dlda(images, labels, n_left, n_right, sweeps):
    right = np.eye(images.shape[2])[:, :n_right]
    for _ in range(sweeps):
        left = lda_basis(transposed(images @ right), labels, n_left)
        right = lda_basis(left.T @ images, labels, n_right)
    return left, right


def c_2dpca(train, test, k):
    """The features and reconstructions of the test images."""

    def channel_rows(images):
        offsets = images - train.mean(axis=0)
        return np.array([[image[:, :, c].ravel() for c in range(3)] for image in offsets])

    basis = pca_basis(channel_rows(train), k)
    features = channel_rows(test) @ basis
    return features, transposed(features @ basis.T).reshape(test.shape) + train.mean(axis=0)


def sub_image_pca(train, test, k, n_strips, bilateral, second_stage):
    """The features and reconstructions of the test images."""
    mean = train.mean(axis=0)
    train, test = train - mean, test - mean
    height, width = mean.shape
    parts = [*np.array_split(np.arange(width), n_strips), np.arange(width)]
    rights = [pca_basis(train[:, :, part], k) for part in parts]
    lefts = [
        pca_basis(transposed(train[:, :, part]), k) if bilateral else np.eye(height)
        for part in parts
    ]

    def join(images):
        blocks = zip(parts, lefts, rights, strict=True)
        return np.concatenate([v.T @ images[:, :, part] @ u for part, v, u in blocks], axis=2)

    features = joined = join(test)
    if second_stage:
        # The bilateral second stage keeps every row, so its left basis changes no distance.
        # Its right basis does depend on the signs of the columns of each part's left basis.
        second = pca_basis(join(train), 2 * k)
        features = joined @ second
        joined = features @ second.T
    rebuilt = np.zeros_like(test)
    for part, left, right in zip(parts, lefts, rights, strict=True):
        block, joined = np.split(joined, [right.shape[1]], axis=2)
        rebuilt[:, :, part] += left @ block @ right.T / 2
    return features, rebuilt + mean


def check_two_sided(method, train, test, left, right):
    assert largest_angle(method.left_basis_, left) < 1e-3
    assert largest_angle(method.right_basis_, right) < 1e-3
    features = left.T @ (test - train.mean(axis=0)) @ right
    rebuilt = np.linalg.pinv(left.T) @ features @ np.linalg.pinv(right) + train.mean(axis=0)
    assert difference(np.abs(method.feature_matrices(test)), np.abs(features)) < 1e-5
    assert difference(method.inverse_transform(method.transform(test)), rebuilt) < 1e-5


@pytest.mark.parametrize("counts", [(3, 2), (2, 4), (1, 1)])
def test_rc2dpca(counts):
    images, _ = make_images(0, (7, 9))
    train, test = images[:18], images[18:]
    method = s2d.make_method("rc2dpca", n_components=counts).fit(train)
    check_two_sided(method, train, test, *rc2dpca(train, *counts))


@pytest.mark.parametrize("sweeps", [1, 2, 5])
@pytest.mark.parametrize("counts", [(3, 2), (2, 4)])
def test_iterative_2dlda(counts, sweeps):
    images, labels = make_images(1, (7, 9))
    train, labels, test = images[:21], labels[:21], images[21:]  # Classes of unequal sizes.
    method = s2d.make_method("ye-2dlda:regularization=1e-6", n_components=counts, max_iter=sweeps)
    method.fit(train, labels)
    check_two_sided(method, train, test, *ye_2dlda(train, labels, *counts, sweeps))


@pytest.mark.parametrize("shape", [(4, 5, 3), (9, 8, 3)], ids=["few pixels", "many pixels"])
def test_c_2dpca(shape):
    images, _ = make_images(2, shape)
    train, test = images[:18], images[18:]
    method = s2d.make_method("c-2dpca", n_components=4).fit(train)
    features, rebuilt = c_2dpca(train, test, 4)
    assert difference(np.abs(method.feature_matrices(test)), np.abs(features)) < 1e-6
    assert difference(method.inverse_transform(method.transform(test)), rebuilt) < 1e-6


@pytest.mark.parametrize(("width", "n_strips", "k"), [(12, 4, 2), (12, 2, 3), (11, 4, 3)])
@pytest.mark.parametrize("name", ["esimpca", "eflpca", "bi-esimpca", "bi-eflpca"])
def test_sub_image_methods(name, width, n_strips, k):
    images, _ = make_images(3, (7, width))
    train, test = images[:18], images[18:]
    method = s2d.make_method(name, n_components=k, n_strips=n_strips).fit(train)
    features, rebuilt = sub_image_pca(
        train, test, k, n_strips, name.startswith("bi-"), name.endswith("eflpca")
    )
    assert distance_difference(method.transform(test), features) < 1e-6
    assert difference(method.inverse_transform(method.transform(test)), rebuilt) < 1e-6
