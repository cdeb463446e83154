"""The projection kernel, against the plain mode products."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import subspace2d as s2d
from subspace2d.core import thin_products
from subspace2d.core.basis import Basis
from subspace2d.core.multilinear import MultilinearMap


def plain_features(samples, fitted):
    blocks = []
    for modes in fitted.blocks:
        block = samples - fitted.mean
        for mode in modes:
            lines = np.moveaxis(block, mode + 1, -1) @ fitted.bases[mode].vectors
            block = np.moveaxis(lines, -1, mode + 1)
        blocks.append([sample.ravel("F") for sample in block])
    return np.hstack(blocks)


@given(
    shape=st.tuples(st.integers(8, 13), st.integers(8, 13)),
    n=st.integers(1, 4),
    direct=st.booleans(),
    dtype=st.sampled_from(["uint8", "float64"]),
    data=st.data(),
)
def test_the_kernel_gives_the_plain_features(shape, n, direct, dtype, data, kernels):
    rng = np.random.default_rng(n)
    modes = data.draw(st.sets(st.integers(0, len(shape) - 1), min_size=1))
    bases = {m: Basis(rng.normal(size=(shape[m], rng.integers(1, shape[m] + 1)))) for m in modes}
    fitted = MultilinearMap(
        bases, (rng.normal(size=shape),) * (len(modes) if direct else 1), direct
    )
    samples = rng.uniform(0, 256, (2 * n, *shape)).astype(dtype)
    samples.flags.writeable = False
    stacks, order = [samples[::2], samples[:3]], rng.permutation(fitted.n_features)
    with kernels(thin_products, "_project", _COMPILED_FROM=0, _COPIED_PIXELS=2 * samples[0].size):
        found = fitted.project_all(stacks, order)
    for stack, features in zip(stacks, found, strict=True):
        assert_allclose(features, plain_features(stack, fitted)[:, order], atol=1e-9)


def test_a_read_only_stack_is_not_copied_whole():
    samples = np.broadcast_to(np.random.default_rng(0).normal(size=(40, 50)), (3000, 40, 50))
    fitted = MultilinearMap({1: Basis(np.eye(50, 2))}, (samples[0],), False)
    fitted.project_all([samples], np.arange(80))  # Loads the kernel.
    tracemalloc.start()
    fitted.project_all([samples], np.arange(80))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 3000 * 80 * 8 < peak < samples.nbytes / 4


@pytest.mark.filterwarnings("ignore:The best dimension")
@pytest.mark.parametrize("method", ["db2dpca", "b2dlda", "l2dpca", "glram"])
def test_a_sweep_predicts_the_same_with_the_kernel(method, make_images, kernels):
    images, labels = make_images(4, 6, (9, 8), noise=90)
    expected = s2d.compare(images, labels, method, "nn", n_components=[3, 5], cv=2)
    with kernels(thin_products, "_project", _COMPILED_FROM=0):
        found = s2d.compare(images, labels, method, "nn", n_components=[3, 5], cv=2)
    assert_array_equal(found.scores[method, "nn"], expected.scores[method, "nn"])
