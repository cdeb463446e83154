"""The kernel that finds each member's nearest image, against the plain scores."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from subspace2d.solvers import member_search


@given(n=st.integers(2, 40), n_drawn=st.integers(1, 10), is_cosine=st.booleans())
def test_a_tie_goes_to_the_first_image_that_is_not_left_out(n, n_drawn, is_cosine, kernels):
    rng = np.random.default_rng([n, n_drawn])
    gallery, queries = (rng.integers(-1, 2, (11, k, 3)).astype("f") for k in (n, 5))
    drawn, left_out = np.argsort(rng.random((2, 11)))[:, :n_drawn], rng.integers(-1, n, 5)
    factors = rng.integers(1, 3, (2, n)).astype("f")
    sums = (queries @ gallery.mT)[drawn].sum(axis=1)
    scores = sums * factors[:, None] if is_cosine else sums - factors[:, None]
    scores[:, left_out[:, None] == np.arange(n)] = -np.inf
    with kernels(member_search, "_scan", _TILE=17):
        search = member_search.MemberSearch(
            np.split(gallery, [4]), drawn, factors, is_cosine=is_cosine
        )
        found = search.nearest(np.split(queries, [4]), left_out)
    assert_array_equal(found, scores.argmax(axis=2))
