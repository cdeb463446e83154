"""After `remove`, the person's face cannot be rebuilt from the file; or else it refuses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.preprocessing import FunctionTransformer

import subspace2d as s2d

pytestmark = pytest.mark.filterwarnings("ignore:There are too few people")


@pytest.fixture(scope="module")
def faces(make_people):
    return make_people(13, 3)


def fitted(method, faces, **settings):
    model = s2d.Recognizer(method, **settings)
    return model.fit(np.concatenate(faces[:12, :2]), np.repeat(range(12), 2))


@pytest.mark.parametrize("method", ["pca", "fisherfaces", "kpca", "k2dpca", PCA(5)])
def test_a_method_that_holds_whole_images_refuses_only_those_it_was_fitted_on(method, faces):
    model = fitted(method, faces).enroll(faces[12], 12)
    with pytest.raises(ValueError, match="train again"):
        model.remove([12, 3])
    assert len(model.classes_) == 13
    assert len(model.remove(12).classes_) == 12


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_file_tells_whom_the_method_was_fitted_on(is_recorded, cli, faces, tmp_path):
    model = fitted("pca", faces).enroll(faces[12], 12)
    if not is_recorded:
        del model._n_trained
    s2d.save(model, path := tmp_path / "m.s2d")
    assert [cli("remove", path, person).status for person in (3, 12, 11)] == [2, 0, 2]


@pytest.mark.parametrize("method", ["2dpca", "db2dpca", "r2dlda", "mpca", "rs-2dpca:pool=6"])
def test_a_2d_projection_loses_its_mean_image_and_scores_as_with_it(method, faces, tmp_path):
    model = fitted(method, faces)
    mean, expected = model._gallery.views[0].encoder.transformer.mean_, fitted(method, faces)
    expected._edit(expected._gallery.keeping(expected.labels_ != 3))
    s2d.save(model.remove(3), tmp_path / "m.s2d")
    with np.load(tmp_path / "m.s2d") as file:
        arrays = [file[name] for name in file if not name.endswith("json")]
    assert not any(array.any() for array in arrays if array.shape == mean.shape)
    scores = [[each.score for each in m.identify(faces[:, 2])] for m in (model, expected)]
    assert_allclose(*scores, atol=1e-4)


@pytest.mark.parametrize("method", ["raw", FunctionTransformer(np.sqrt)])
def test_a_transformer_that_learns_nothing_forgets_anyone(method, faces):
    assert 3 not in fitted(method, faces).remove(3).classes_


def test_a_projection_that_keeps_arrays_of_its_own_refuses(faces):
    class Keeper(s2d.Projection2D):
        def solve(self, X, n_components, y=None):
            self.centre_ = X.mean(axis=0)
            return s2d.Basis(np.eye(X.shape[2])[:, :n_components])

    with pytest.raises(ValueError, match="train again"):
        fitted(Keeper(), faces).remove(3)
