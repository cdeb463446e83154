"""The machine code of each vector operation, against its definition in Python."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_array_equal

from subspace2d.core import instructions  # noqa: F401
from subspace2d.core.vectors import (
    add_to,
    all_positive,
    broadcast,
    columns,
    load,
    product,
    squared_distance,
    store,
    where_above,
)


@njit
def every_operation(a, at, step, depth, out, sums):
    first, second = load(a, at), load(a, at + step)
    store(out, 1, first * second - broadcast(a, step) + first)
    store(out, 20, where_above(first, second, broadcast(a, 0), second))
    add_to(sums, 3, first)
    for i, vector in enumerate(columns(a, at, step)):
        store(out, 40 + 16 * i, vector)
    for i, vector in enumerate(product(a, at, step, 2, a, 5, step + 1, depth)):
        store(out, 300 + 16 * i, vector)
    out[-2] = all_positive(first * first)
    out[-1] = squared_distance(a, at, a, step, 3 * depth + at)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@given(at=st.integers(0, 20), step=st.integers(1, 20), depth=st.integers(1, 20))
def test_machine_code_follows_the_definitions(dtype, at, step, depth):
    a = np.random.default_rng([at, step]).integers(-9, 10, 500).astype(dtype)  # Nothing rounds.
    found, expected = ([np.zeros(370, dtype), np.ones(20)] for _ in range(2))
    every_operation(a, at, step, depth, *found)
    every_operation.py_func(a, at, step, depth, *expected)
    assert_array_equal(np.concatenate(found), np.concatenate(expected))


@pytest.mark.parametrize("at", [-1, 9])
def test_the_definitions_refuse_a_vector_that_leaves_the_array(at):
    with pytest.raises(IndexError):
        load(np.zeros(16), at)
