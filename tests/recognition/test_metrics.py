"""What `Recognizer.evaluate` measures."""

import numpy as np
import pytest
from sklearn.metrics import roc_curve

import subspace2d as s2d

pytestmark = pytest.mark.filterwarnings("error")


def test_the_assessment_agrees_with_counting_by_hand(make_people):
    faces = make_people(16, 7, noise=60)
    model = s2d.Recognizer(s2d.FilterCascade(5), false_accept_rate=0.1)
    model.fit(np.concatenate(faces[:12, :3]), np.repeat(range(12), 3), trust_labels=True)
    probes, truth = np.concatenate(faces[:, 3:]), np.repeat(range(16), 4)
    found, results = model.evaluate(probes, truth), model.identify(probes, top=12)
    known = list(zip(results[:48], truth[:48], strict=True))
    assert (found.known, found.strangers, found.cautions) == (48, 16, [])
    for rank in (1, 3, 12):
        hits = [who in dict(result.candidates[:rank]) for result, who in known]
        assert found.cmc[rank - 1] == np.mean(hits)
    assert found.cmc[0] < 1
    assert found.identified == np.mean([result.label == who for result, who in known])
    assert found.strangers_accepted == np.mean([each.label is not None for each in results[48:]])

    first, second = np.indices((64, 36)).reshape(2, -1)
    pairs = model.verify(probes[first], np.concatenate(faces[:12, :3])[second])
    same = truth[first] == second // 3
    false, true, _ = roc_curve(same, [pair.score for pair in pairs])
    assert found.equal_error_rate == pytest.approx(np.interp(1, false + true, false), abs=2e-3)
    assert found.pair_true_accept_rate == np.array([pair.same for pair in pairs])[same].mean()


def test_labels_are_matched_by_their_text_and_there_must_be_one_for_each_probe(make_images):
    images, labels = make_images()
    model = s2d.Recognizer("2dpca", false_accept_rate=None).fit(images, labels)
    found = model.evaluate(images[:3], ["0", "00", "0"])
    assert (found.known, found.strangers, found.gallery_people) == (2, 1, 3)
    with pytest.raises(ValueError, match="12 images but 2 labels"):
        model.evaluate(images, [0, 1])
    with pytest.raises(ValueError, match="needs the labels"):
        model.evaluate(images)
    with pytest.raises(ValueError, match="at least one"):
        model.evaluate([], [])
