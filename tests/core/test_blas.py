"""The in-place routines against NumPy's expressions, for every layout of their arguments."""

import ctypes
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from subspace2d.core import blas
from subspace2d.core.blas import add_gram, add_product, cholesky, divide

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "part of rows": lambda a: np.pad(a, 2, constant_values=np.nan)[2:-2, 2:-2],
    "part of columns": lambda a: np.pad(a.T.copy(), 2, constant_values=np.nan)[2:-2, 2:-2].T,
    "every other": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "backwards": lambda a: a[::-1].copy()[::-1],
}
layouts = st.tuples(*[st.sampled_from(list(LAYOUTS.values()))] * 3)
shapes = st.tuples(*[st.integers(1, 5)] * 3)
dtypes = st.sampled_from([np.float32, np.float64])


def random(*shape, dtype=float):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


@given(layouts, shapes, dtypes, st.sampled_from([0, np.inf]))
def test_products_are_added(lay, shape, dtype, in_place_from):
    n, m, k = shape
    a, b = lay[0](random(n, k, dtype=dtype)), lay[1](random(k, m, dtype=dtype))
    out, gram = lay[2](np.ones((n, m), dtype)), lay[2](np.ones((n, n), dtype))
    with patch.object(blas, "_IN_PLACE_FROM", in_place_from):
        add_product(out, a, b)
    add_gram(gram, a)
    assert_allclose(out, 1 + a @ b, atol=1e-5)
    assert_allclose(gram, 1 + np.triu(a @ a.T), atol=1e-5)


@given(layouts, shapes, dtypes, st.booleans())
def test_rows_are_divided_by_the_cholesky_factor(lay, shape, dtype, transpose):
    n, m, k = shape
    gram = random(m, k) @ random(m, k).T + np.eye(m)
    factor, rows = cholesky(lay[0](np.triu(gram).astype(dtype))), lay[1](random(n, m, dtype=dtype))
    divide(rows, factor, transpose=transpose)
    lower = np.linalg.cholesky(gram)
    assert_allclose(rows @ (lower if transpose else lower.T), random(n, m), atol=1e-5)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("library", ["array_api_strict", "torch"])
def test_other_libraries_divide_by_the_upper_triangle(library, transpose):
    asarray = pytest.importorskip(library).asarray
    factor, rows = random(4, 4) + 3 * np.eye(4), asarray(random(6, 4))
    divide(rows, asarray(factor), transpose=transpose)
    upper = np.triu(factor)
    assert_allclose(np.asarray(rows) @ (upper.T if transpose else upper), random(6, 4))


def test_mistakes_raise_errors_before_memory_is_touched():
    with pytest.raises(ValueError, match="shape"):
        add_product(np.zeros((2, 3)), np.ones((2, 4)), np.ones((5, 3)))
    with pytest.raises(ValueError, match="read-only"):
        add_gram(np.broadcast_to(np.zeros((2, 2)), (2, 2)), np.ones((2, 4)))
    with pytest.raises(np.linalg.LinAlgError):
        cholesky(-np.eye(3))


@pytest.mark.parametrize(("wide", "size"), [(False, 4), (True, 8)])
def test_integers_are_as_wide_as_scipys_build_says(wide, size, monkeypatch):
    build = {"Build Dependencies": {"blas": {"cython blas ilp64": wide}}}
    monkeypatch.setattr(blas, "show_config", lambda mode: build)
    assert ctypes.sizeof(blas._integer.__wrapped__()) == size
