"""A filing mistake in the gallery must not lock everybody out."""

import numpy as np
import pytest

import subspace2d as s2d


@pytest.mark.filterwarnings("ignore:There are too few people")
@pytest.mark.parametrize(
    ("extra", "label", "warning"),
    [
        ([0], "s2", "set aside.*Image 75 .* under 's2'"),
        (range(5), "twin", "'s1'.*'twin'.*two labels"),
    ],
    ids=["a copy", "a second name"],
)
def test_thresholds_survive(extra, label, warning, data_dir):
    orl = s2d.load_dataset(data_dir / "orl")
    images, labels, gallery = orl.images[:150], orl.labels[:150], np.arange(150) % 10 < 5
    clean = s2d.Recognizer().fit(images[gallery], labels[gallery])
    with pytest.warns(UserWarning, match=warning):
        spoilt = s2d.Recognizer().fit(
            np.concatenate([images[gallery], images[extra]]),
            [*labels[gallery], *[label] * len(extra)],
        )
    for task, threshold in clean.thresholds_.items():
        assert spoilt.thresholds_[task] < threshold + 0.05
