"""The folds inside a training set."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from subspace2d.core.folds import inner_folds


@given(st.lists(st.integers(1, 8), min_size=1, max_size=8))
def test_inner_folds_hold_out_each_image_once_and_keep_every_class(sizes):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    folds = inner_folds(codes, np.random.default_rng(0))
    held = sorted(index for _, part in folds for index in part)
    assert held == np.flatnonzero(np.array(sizes)[codes] > 1).tolist()
    assert all(set(codes[train]) == set(codes) for train, _ in folds)
