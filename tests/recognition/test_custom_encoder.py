"""The encoder of a method that the user names."""

import numpy as np
import pytest

import subspace2d as s2d
from subspace2d.recognition import custom_encoder
from subspace2d.recognition.encoders import unit_gain


@pytest.mark.parametrize("scheme", ["right", "left", "bilateral", "direct"])
def test_an_ensemble_gives_the_weighted_mean_of_its_members_inner_products(make_people, scheme):
    images, people = np.concatenate(make_people(4, 4, noise=40)), np.repeat(range(4), 4)
    method = s2d.PCA2D(scheme=scheme)
    ensemble = s2d.RandomSubspace2D(
        method, n_estimators=6, n_components=2, pool=5, exponent=1, random_state=0
    )
    view = custom_encoder.fit_view(ensemble, images, people)
    features = view.encoder.features(view.encoder.templates(images))

    ensemble.fit(unit_gain(images, False), people)
    fit, expected = ensemble.method_, 0
    centred = unit_gain(images, False) - fit.mean_
    for member, weight in enumerate(ensemble.weights_):
        basis = {
            side: getattr(fit, f"{side}_basis_")[:, draws[member]]
            for side, draws in ensemble.subspaces_.items()
        }
        left, right = basis.get("left", np.eye(14)).T, basis.get("right", np.eye(12))
        parts = (
            [centred @ right, left @ centred] if scheme == "direct" else [left @ centred @ right]
        )
        expected += weight * sum(np.einsum("aij,bij->ab", part, part) for part in parts)
    np.testing.assert_allclose(features @ features.T, expected, atol=1e-4)
