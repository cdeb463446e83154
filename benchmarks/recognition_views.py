"""The recogniser with colour, with one image a person, and exported.

    python benchmarks/recognition_views.py [color] [color_rates] [one_image] [cost] [exported]

SUBSPACE2D_DATA names the folder of data sets.
"""

import re
import tempfile
import warnings
from contextlib import chdir
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import recognition_photographs as photographs
import recognition_trust as trust
from harness import run, seconds, target
from recognition import split

import subspace2d as s2d
from subspace2d.recognition import default_views

SEEDS = range(trust.FIRST_SEED, trust.FIRST_SEED + 3)


def color():
    """ETH-80 with four images an object, and its red and green objects with those two swapped."""
    images, labels = trust.data("eth")
    red, green = images[..., 0].astype(int), images[..., 1].astype(int)
    is_colorful = (np.abs(red - green) > 50).mean(axis=(1, 2)) > 0.15
    found = []
    for seed in SEEDS:
        train = split(labels, 4, seed)
        grey, model = (
            s2d.Recognizer(color=each).fit(images[train], labels[train]) for each in (False, True)
        )
        probes, truth, swapped = images[~train], labels[~train], is_colorful & train
        as_itself = trust.named(model, images[swapped][..., [1, 0, 2]]) == labels[swapped]
        right = trust.named(model, probes) == truth
        found.append(
            [grey.score(probes, truth), model.score(probes, truth), right.mean(), as_itself.mean()]
        )
    without, with_color, right, as_itself = np.mean(found, axis=0)
    target(f"rank 1 (in grey {without:.3f}; named {right:.3f})", with_color, least=0.78)
    target(f"named, of {swapped.sum()} gallery images swapped", as_itself, most=0)


@cache
def in_color(name):
    images, labels = trust.data(name)
    return images if images.ndim == 4 else np.stack([images] * 3, axis=-1), labels


def color_rates():
    """The rates of recognition_trust.py with a view of colours. Grey sets are given as RGB."""
    make = partial(s2d.Recognizer, color=True)
    trust.small(make, in_color, names=("eth", "caltech"))
    trust.misfiled(make, in_color, names=("caltech",))
    trust.pairs(make, in_color, names=("orl", "caltech"))
    trust.light(make, in_color)


def palms(seed):
    """Forty generated palms, eight times each: three creases that are much alike, and wrinkles."""
    rng, images = np.random.default_rng(seed), []
    creases = np.array(
        [
            [[0, 14], [30, 12], [60, 2]],
            [[8, 34], [36, 26], [63, 22]],
            [[26, 63], [40, 38], [63, 26]],
        ]
    )
    for _ in range(40):
        palm = 170 + 60 * cv2.GaussianBlur(rng.normal(size=(64, 64)), (0, 0), 1.5)
        wrinkles = rng.uniform(0, 64, (25, 1, 2)) + rng.normal(0, 6, (25, 3, 2))
        cv2.polylines(palm, list(wrinkles.astype(np.int32)), False, 145)
        cv2.polylines(
            palm, list((creases + rng.normal(0, 3, creases.shape)).astype(np.int32)), False, 110, 2
        )
        for _ in range(8):
            move = cv2.getRotationMatrix2D((32, 32), rng.normal(0, 5), rng.normal(1, 0.04))
            move[:, 2] += rng.normal(0, 2.5, 2)
            seen = cv2.warpAffine(palm, move, (64, 64), borderMode=cv2.BORDER_REPLICATE)
            images.append(cv2.GaussianBlur(seen, (0, 0), 0.8) + rng.normal(0, 9, seen.shape))
    return np.array(images), np.repeat(np.arange(40), 8)


def rank_1(images, labels):
    """The mean over the splits with one image a class, and the share of them that use mirrors."""
    found = []
    for seed in SEEDS:
        train = split(labels, 1, seed)
        test = np.random.default_rng(seed).permutation(np.flatnonzero(~train))[:700]
        model = s2d.Recognizer(false_accept_rate=None).fit(images[train], labels[train])
        is_mirrored = model.describe()["features"][0]["mirrored"]
        found.append([model.score(images[test], labels[test]), is_mirrored])
    return np.mean(found, axis=0)


def one_image():
    """Rank 1 with one image a class, and for classes that are not symmetric the gain by mirrors."""
    digits, (hands, owners) = s2d.load_dataset(), palms(0)
    both_hands = np.where((owners % 2 == 0)[:, None, None], hands, hands[:, :, ::-1])
    for title, (images, labels), least in (
        ("Georgia Tech", trust.data("gt_40x30"), 0.68),
        ("ORL", trust.data("orl"), 0.9),
        ("Alphadigits", trust.data("alphadigits"), None),
        ("Digits", (digits.images, digits.labels), None),
        ("Generated palms", (hands, owners), None),
        ("The same, half of them mirrored", (both_hands, owners), None),
    ):
        accuracy, mirrored = rank_1(images, labels)
        without = accuracy
        if mirrored:
            with patch.object(default_views, "_SYMMETRIC", np.inf):
                without = rank_1(images, labels)[0]
        title = f"{title}: {accuracy:.3f}, without mirrors {without:.3f}, used in {mirrored:.0%}"
        target(title, accuracy if least else accuracy - without, least=least or -0.01)


def cost():
    """Bytes a template, and a probe's time as a multiple of that with the plain descriptor."""
    for name, each in (("gt_40x30", 1), ("gt_40x30", 5), ("alphadigits", 10)):
        images, labels = trust.data(name)
        train = split(labels, each, trust.FIRST_SEED)
        model, probes = s2d.Recognizer().fit(images[train], labels[train]), images[~train][:100]
        with patch.multiple(default_views, _SYMMETRIC=np.inf, _FEWEST_MISTAKES=np.inf):
            plain = s2d.Recognizer().fit(images[train], labels[train])
        size = sum(view.templates.blocks[0][0].nbytes for view in model._gallery.views)
        target(f"{trust.NAMES[name]}, {each}: kB a template", size / 1e3, most=4.2)
        calls = [lambda m=m, p=probes: [m.identify(one[None]) for one in p] for m in (model, plain)]
        target("  time of a probe", np.divide(*seconds(*calls)[0]), most=1.5)


def exported():
    """Of the Caltech photographs that the library names, those that the docs' example does too."""
    page = Path(__file__).parent.parent.joinpath("docs/deployment.md").read_text(encoding="utf-8")
    [example] = re.findall(r"^```py\n(.*?)^```", page, re.M | re.S)
    paths, labels = photographs.known()
    train = split(labels, 3, trust.FIRST_SEED)
    model = s2d.Recognizer(detect="face").fit(paths[train], labels[train])
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        s2d.export_onnx(model, "people.onnx")
        exec(example, names := {})
    results = zip(paths[~train], model.identify(paths[~train]), strict=True)
    agree = [names["name"](str(path)) == result.label for path, result in results if result.label]
    target(f"of {len(agree)}", np.mean(agree), least=0.95)
    strangers = photographs.files("caltech/strangers/*.jpg")
    named = np.mean([names["name"](str(path)) is not None for path in strangers])
    by_library = np.mean([result.label is not None for result in model.identify(strangers)])
    print(f"  strangers that it names: {named:.3f}, and the library {by_library:.3f}")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", trust.EXPECTED_WARNINGS)
    cv2.setNumThreads(1)
    run(color, color_rates, one_image, cost, exported)
