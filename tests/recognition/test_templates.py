"""Templates in blocks against one plain array."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from subspace2d.recognition import templates
from subspace2d.recognition.templates import Templates


@given(st.lists(st.integers(0, 9), min_size=1, max_size=6), st.integers(0, 99))
def test_blocks_act_as_one_array(lengths, seed):
    rng = np.random.default_rng(seed)
    blocks = [rng.integers(-127, 128, (length, 7), np.int8) for length in lengths]
    whole, kept = np.concatenate(blocks), rng.random(sum(lengths)) < 0.7
    store = Templates(blocks).keeping(kept).extended(blocks[0])
    whole, queries = np.concatenate([whole[kept], blocks[0]]), rng.normal(size=(3, 7))
    order = rng.permutation(len(whole))
    np.testing.assert_array_equal(store[order], whole[order])
    np.testing.assert_allclose(store.products(queries), queries @ whole.T, atol=1e-3)


def test_the_first_scan_and_later_ones_are_equal_and_right_even_at_the_extremes(monkeypatch):
    monkeypatch.setattr(templates, "_WORTH_COMPILING", 0)
    monkeypatch.setattr(templates, "_scans", iter([0, 0, 1, 1]))
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.integers(-127, 128, (9, 3104)), np.full(3104, 127)]).astype(np.int8)
    queries = np.vstack([rng.normal(size=3104), np.ones(3104)])
    first, products = (Templates([rows[:4], rows[4:]]).products(queries) for _ in range(2))
    np.testing.assert_array_equal(first, products)
    lengths = np.outer(*(np.linalg.norm(each, axis=1) for each in (queries, rows)))
    np.testing.assert_allclose(products / lengths, queries @ rows.T / lengths, atol=1e-4)
