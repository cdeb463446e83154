"""The active-set solver of SRC's codes."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import normalize

from subspace2d.solvers import lasso


@given(
    n=st.integers(1, 40),
    width=st.integers(1, 30),
    offset=st.sampled_from([0, 3, 100]),
    penalty=st.sampled_from([1e-4, 1e-2, 0.3, 2.0]),
    copies=st.booleans(),
)
def test_lasso_codes_meet_the_optimality_conditions(n, width, offset, penalty, copies):
    rng = np.random.default_rng(n * width)
    rows, queries = (normalize(offset + rng.normal(size=(size, width))) for size in (n, 4))
    if copies:
        rows = np.vstack([rows, rows[:3], -rows[:1], np.zeros((1, width))])
    codes = lasso.lasso_codes(rows @ rows.T, queries @ rows.T, penalty, width)
    slopes = (queries - codes @ rows) @ rows.T
    assert np.abs(slopes).max() <= penalty + 1e-7
    np.testing.assert_allclose(slopes[codes != 0], penalty * np.sign(codes[codes != 0]), atol=1e-7)
