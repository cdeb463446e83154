"""`write_features`; the tests of the command ``transform`` cover its files."""

import numpy as np
import pytest

import subspace2d as s2d


def test_a_test_set_must_be_prepared_as_the_training_images_were(tmp_path):
    train, path = s2d.load_dataset(size=(6, 6), equalize=True), tmp_path / "f.npy"
    with pytest.raises(ValueError, match="Load both alike"):
        s2d.write_features(s2d.load_dataset(size=(6, 6)), path, fit_on=train)
    test = s2d.load_dataset(transpose=True, **train.preprocessing)
    sizes = s2d.write_features(test, path, method=s2d.PCA2D(), n_components=2, fit_on=train)
    assert sizes == {"n_images": 1797, "n_components": 2, "n_features": 12}
    expected = s2d.PCA2D(2).fit(train.images).transform(test.images)
    np.testing.assert_allclose(np.load(path), expected, atol=1e-9)
    with pytest.raises(FileExistsError):
        s2d.write_features(train, path)


def test_an_estimator_keeps_its_dimension(tmp_path):
    data = s2d.load_dataset()
    assert s2d.write_features(data, tmp_path / "a.npy", method=s2d.PCA2D(3))["n_components"] == 3
    with pytest.raises(ValueError, match="takes a Dataset"):
        s2d.write_features(data.images, tmp_path / "b.npy")
    with pytest.raises(ValueError, match="true or false"):
        s2d.write_features(data, tmp_path / "a.npy", overwrite="false")
