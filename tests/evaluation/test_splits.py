"""The forms of ``cv``, and seeded corruption."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, StratifiedShuffleSplit

import subspace2d as s2d
from subspace2d.evaluation.corruption import read_damage
from subspace2d.evaluation.splits import make_splits

CLASSES, CODES = np.array(["a", "b", "c"]), np.arange(24) % 3
GROUPS = np.arange(24) // 4


def splits(cv, groups=None, seed=0):
    return make_splits(cv, CLASSES, CODES, groups, seed)


@pytest.mark.parametrize("cv", ["4x3", "stratified:4x3", "grouped:4x3"])
@pytest.mark.filterwarnings("ignore:The .* splits repeat")
def test_each_repeat_tests_every_image_once_in_new_folds(cv):
    groups = GROUPS if "grouped" in cv else None
    tests = [test for _, test in splits(cv, groups)]
    repeats = np.concatenate(tests).reshape(3, 24)
    assert_array_equal(np.sort(repeats), [range(24)] * 3)
    assert len(np.unique(repeats, axis=0)) == 3
    assert_array_equal(np.concatenate([test for _, test in splits(cv, groups)]), repeats.ravel())
    if "stratified" in cv:
        assert all(np.bincount(CODES[test]).tolist() == [2, 2, 2] for test in tests)


@pytest.mark.parametrize("cv", ["grouped:3x2", LeaveOneGroupOut()])
@pytest.mark.filterwarnings("ignore:The .* splits repeat")
def test_a_group_is_never_on_both_sides(cv):
    assert all(not set(GROUPS[a]) & set(GROUPS[b]) for a, b in splits(cv, GROUPS))


def test_so_many_images_a_class():
    found = splits("per-class:5x30")
    assert len({tuple(train) for train, _ in found}) == 30
    assert all(np.bincount(CODES[a]).tolist() == [5] * 3 and len(b) == 9 for a, b in found)
    assert_array_equal(splits("first:2")[0][0], range(6))


def test_a_held_out_share_is_scikit_learns():
    splitter = StratifiedShuffleSplit(5, test_size=0.25, random_state=3)
    expected = [np.sort(test) for _, test in splitter.split(CODES, CODES)]
    found = splits("holdout:0.25x5", seed=3)
    assert_array_equal([test for _, test in found], expected)
    assert all(len(train) == 18 for train, _ in found)


def test_the_only_image_of_a_class_is_never_held_out():
    found = make_splits("holdout:0.5x9", np.array([*"abcd"]), np.append(CODES, 3), None, 0)
    assert all(24 in train for train, _ in found)


def test_leaving_one_out_tests_each_image_once(make_images):
    assert_array_equal([test for _, test in splits("leave-one-out")], np.arange(24)[:, None])
    with pytest.raises(ValueError, match="gives no balanced_accuracy"):
        s2d.compare(*make_images(), cv="leave-one-out", scoring="balanced_accuracy")


@pytest.mark.parametrize("cv", [4, "4"])
def test_a_number_means_what_it_does_in_scikit_learn(cv):
    expected = [test for _, test in StratifiedKFold(4).split(CODES, CODES)]
    assert_array_equal([test for _, test in splits(cv)], expected)


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        ("ten", "Write cv as"),
        ("1x1", "2 folds or more"),
        ("25x1", "at most 24"),
        ("stratified:9", "at most 8"),
        ("4x0", "from 1 to"),
        ("10x99999999999", "from 1 to"),
        ("per-class:9x2", "'a' has only 8"),
        ("first:8", "none to test"),
        ("holdout:30x2", "between 0 and 1"),
        ("holdout:0.3x0", "from 1 to"),
        ("holdout:0.05", "tests 2 of 24 images"),
        ("grouped:3", "need groups"),
        ([([0, 1], [1, 2])], "its own training images"),
        ([([0, 1], [24])], "below 24"),
        ([], "no splits"),
    ],
)
def test_mistakes_are_named(cv, message):
    with pytest.raises(ValueError, match=message):
        splits(cv)


def test_groups_are_never_silently_ignored():
    with pytest.raises(ValueError, match="ignore the groups"):
        splits("4x1", GROUPS)


def test_more_folds_than_a_class_has_images_is_a_warning_with_the_limit():
    with pytest.warns(UserWarning, match="10 folds, but class 'a' has only 8"):
        splits("10x1")


def test_copies_across_a_split_are_counted(make_images):
    images, labels = make_images()
    images[3] = images[0]
    with pytest.warns(UserWarning, match=r"1 test image.*\(11 of the 12"):
        s2d.compare(images, labels, "pca", "nn", n_components=2, cv="first:2")


@pytest.mark.parametrize("shape", [(20, 12), (20, 12, 3)])
@pytest.mark.parametrize("kind", ["block", "salt-pepper"])
def test_corruption_hits_its_share_and_area_with_the_extreme_values(kind, shape):
    images = np.full((50, *shape), 100, np.uint8)
    images[0, 0, :2] = np.array([10, 200]).reshape(2, *[1] * (len(shape) - 2))
    damaged, again = (
        read_damage(f"{kind}:0.2").apply(images, "train", np.random.default_rng(0))
        for _ in range(2)
    )
    changed = (damaged != images).reshape(50, 20, 12, -1).any(axis=3)
    hit = changed[changed.any(axis=(1, 2))]
    assert_array_equal(damaged, again)
    assert len(hit) == 10 and hit.mean() == pytest.approx(0.25, abs=0.03)
    assert set(damaged[damaged != images]) == {10, 200}
    assert (hit.any(axis=1).sum(axis=1).max() == 6) == (kind == "block")


def test_positions_as_matlab_saves_them(make_images):
    X, y = make_images()
    train, test = np.arange(0, 12, 2), np.arange(1, 12, 2)
    result = s2d.compare(X, y, "pca", "nn", n_components=2, cv=[(train[:, None], 1.0 * test[None])])
    assert [part.tolist() for part in result.splits[0]] == [train.tolist(), test.tolist()]
    with pytest.raises(ValueError, match="count from 1"):
        s2d.compare(X, y, cv=[(train[:, None] + 1, test[:, None] + 1)])
    with pytest.raises(ValueError, match=r"cv=\[\(train, test\)\]"):
        s2d.compare(X, y, cv=(train, test))
