"""The figures of Wang et al. (2022), as a correct implementation gives them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import subspace2d as s2d

METHODS = ["pca", "2dpca", "a2dpca", "2d2pca", "db2dpca"]


@pytest.mark.parametrize(
    ("name", "method", "expected"),
    [
        ("yaleb_48x42", "pca", [0.3675, 0.7207, 0.7706, 0.7994, 0.8145, 0.8289]),
        ("yaleb_48x42", "2dpca", [0.4170, 0.7748, 0.8446, 0.8759, 0.9030, 0.9260]),
        ("yaleb_48x42", "a2dpca", [0.7105, 0.7866, 0.8321, 0.8707, 0.8964, 0.9124]),
        ("alphadigits", "pca", [0.0699, 0.1378, 0.1917, 0.2426, 0.2909, 0.3298]),
        ("alphadigits", "2dpca", [0.2501, 0.4224, 0.5759, 0.6926, 0.7741, 0.8273]),
        ("alphadigits", "a2dpca", [0.2349, 0.4110, 0.5468, 0.6489, 0.7365, 0.7923]),
    ],
)
def test_explained_variance(name, method, expected, real):
    ratios = s2d.make_method(method, n_components=6).fit(real(name)[0]).explained_variance_ratio_
    (ratios,) = ratios.values() if isinstance(ratios, dict) else (ratios,)
    assert_allclose(np.cumsum(ratios), expected, atol=6e-5)


@pytest.mark.parametrize(
    ("name", "most", "methods", "expected", "digits"),
    [
        ("yaleb_48x42", 30, METHODS, [952.0, 431.3, 488.6, 593.8, 385.3], 1),
        ("alphadigits", 14, METHODS, [6.876, 3.486, 3.826, 4.566, 3.135], 3),
        ("alphadigits", 16, ["db2dpca", "db2dpca:fusion=least-squares"], [2.848, 2.140], 3),
    ],
)
def test_reconstruction_error(name, most, methods, expected, digits, real):
    result = s2d.compare_reconstruction(
        real(name)[0], None, methods, n_components=range(1, most + 1)
    )
    assert [round(result.errors[method].mean(), digits) for method in methods] == expected


@pytest.mark.parametrize(
    ("name", "counts", "classifier", "printed"),
    [
        ("alphadigits", "1-16", "nn", [0.5050, 0.6724, 0.6643, 0.6318, 0.6954]),
        ("alphadigits", "1-16", "svm", [0.4873, 0.6947, 0.6805, 0.5931, 0.7179]),
        ("alphadigits", "1-16", "crc:normalize=false", [0.3226, 0.5235, 0.5089, 0.5317, 0.5422]),
        ("yaleb_48x42", "1-30", "nn", [0.2716, 0.6835, 0.6111, 0.5621, 0.6515]),
    ],
)
def test_table_6_from_one_repeat_of_ten_folds(name, counts, classifier, printed, cli, data_dir):
    flags = ["--classifiers", classifier, "--components", counts, "--cv", "10x1", "--json"]
    rows = cli("compare", data_dir / f"{name}.mat", *flags).json()["results"]
    found = [np.mean([row["accuracy"] for row in rows if row["method"] == m]) for m in METHODS]
    assert_allclose(found, printed, atol=0.01)
