"""The kernel that corrects the gradient of an L1 norm, against the plain product."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from subspace2d.solvers import signed_sums


@settings(max_examples=10)
@given(
    n=st.sampled_from([1, 4, 27]),
    width=st.integers(1, 9),
    scale=st.sampled_from([1e-60, 1, 1e60, None]),
)
def test_corrected_signed_sums_are_the_plain_ones(n, width, scale, kernels):
    rng = np.random.default_rng([n, width])
    images = rng.integers(0, 256, (n, 5, width), dtype=np.uint8)
    images = images if scale is None else scale * images.astype(float)
    mean, count = images.mean(axis=0), rng.integers(1, width + 1)
    rows, basis = (images - mean).reshape(-1, width), rng.normal(size=(width, count))
    with kernels(signed_sums, "_correct", _COMPILED_FROM=0):
        gradient = signed_sums.Rows(images, mean).signed_sums(count)
        for step in (0, 1, 0.1, 1e-9):
            basis = np.linalg.qr(basis + step * rng.normal(size=basis.shape))[0]
            expected = rows.T @ np.sign(rows @ basis)
            np.testing.assert_allclose(gradient(basis), expected, atol=1e-9 * (scale or 1))


def test_a_sign_too_fine_for_float32_is_still_seen(kernels):
    with kernels(signed_sums, "_correct", _COMPILED_FROM=0):
        gradient = signed_sums.Rows(np.ones((1, 16, 2)), np.zeros((16, 2))).signed_sums(1)
        for tilt in (1e-12, -1e-12, 1e-12):
            basis = np.array([[0.5**0.5 + tilt], [-(0.5**0.5)]])
            np.testing.assert_array_equal(gradient(basis), 16 * np.sign([[tilt], [tilt]]))
