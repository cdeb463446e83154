"""Folds inside a training set, for choosing a setting without looking at test images."""

from typing import TypeAlias

import numpy as np

from subspace2d.core.arrays import IntArray

N_FOLDS = 5

Split: TypeAlias = tuple[IntArray, IntArray]
"""The positions of the training images, and of the held-out ones."""


def grouped_inner_folds(codes: IntArray, groups: IntArray, rng: np.random.Generator) -> list[Split]:
    """Up to five (train, held-out) pairs, in which each group stays on one side.

    The groups are dealt round the folds, class by class. An image is held out only if its class
    is among the rest, so there are no folds where every class has one group.
    """
    _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
    dealing_order = np.lexsort((rng.random(len(firsts)), codes[firsts]))
    folds = (np.argsort(dealing_order) % N_FOLDS)[members]
    splits: list[Split] = []
    for fold in range(N_FOLDS):
        kept = folds != fold
        held_out = ~kept & np.isin(codes, codes[kept])
        if held_out.any():
            splits.append((np.flatnonzero(kept), np.flatnonzero(held_out)))
    return splits


def inner_folds(codes: IntArray, rng: np.random.Generator) -> list[Split]:
    """Up to five (train, held-out) pairs. Every class is in every training part.

    Each class is dealt round the folds, so the only images never held out are those that are
    alone in their class. With one image a class there are no folds.
    """
    order = np.lexsort((rng.random(len(codes)), codes))
    order = order[np.bincount(codes)[codes[order]] > 1]
    folds = np.full(len(codes), -1)
    folds[order] = np.arange(len(order)) % N_FOLDS
    return [
        (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold in range(min(N_FOLDS, len(order)))
    ]
