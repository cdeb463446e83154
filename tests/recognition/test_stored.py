"""The keys of a stored recogniser, which must not follow the names in the code."""

import inspect

import numpy as np
import pytest
from sklearn.decomposition import PCA

import subspace2d as s2d
from subspace2d.recognition.encoders import Subspace, TransformerEncoder
from subspace2d.recognition.stored import from_plain, to_plain


def parts_of(value):
    """Yield the value, if it is a part that a file describes, and all the parts within it."""
    if isinstance(value, list):
        for item in value:
            yield from parts_of(item)
    elif type(value).__module__.startswith("subspace2d.recognition"):
        yield value
        if not isinstance(value, TransformerEncoder):
            for name in inspect.signature(type(value)).parameters:
                yield from parts_of(getattr(value, name))


@pytest.mark.parametrize("method", ["auto", "2dpca", s2d.FilterCascade(2), PCA(3)])
@pytest.mark.filterwarnings("ignore:There are too few people")
def test_every_field_has_a_key_and_comes_back(make_images, method):
    images, labels = make_images()
    model = s2d.Recognizer(method, n_components=3).fit(images, labels)
    for part in parts_of(model._model):
        if not isinstance(part, TransformerEncoder):
            assert len(to_plain(part)) == 1 + len(inspect.signature(type(part)).parameters)
    restored = s2d.Matcher(from_plain(to_plain(model._model)), n_jobs=None)
    assert restored.identify(images) == model.identify(images)


@pytest.mark.parametrize(
    ("encoder", "keys"),
    [
        (
            TransformerEncoder(Subspace(np.eye(2), np.eye(2)), "unit gain"),
            "subspace left right level",
        ),
        (TransformerEncoder(s2d.PCA2D(), "unit gain"), "projected method emphasis level"),
        (TransformerEncoder(PCA(), "rows"), "foreign method flat"),
    ],
)
def test_the_one_adapter_is_stored_under_the_three_types_of_format_2(encoder, keys):
    plain = to_plain(encoder)
    assert [plain.pop("type"), *plain] == keys.split()
