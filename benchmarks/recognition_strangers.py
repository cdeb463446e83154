"""What the recogniser does with people and images that it does not know.

    python benchmarks/recognition_strangers.py [rates] [unfamiliar]

SUBSPACE2D_DATA names the folder of data sets, and RATE_SETS may choose among them for ``rates``.
"""

import os
import warnings

import numpy as np
from harness import TITLES, run, target
from PIL import Image
from recognition import load, named, split
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_digits, load_sample_images

import subspace2d as s2d

GALLERIES, RATES = 20, (0.05, 0.1)
TRAINING = {"orl": 5, "ar_60x43": 7, "yaleb_48x42": 10, "gt_40x30": 5, "alphadigits": 10}


def one_gallery(name, size, seed):
    """For each rate: whether it is supported, strangers accepted, known named, and the interval."""
    images, labels = load(name)
    rng, train = np.random.default_rng(seed), split(labels, 5, seed)
    inside = np.isin(labels, rng.permutation(np.unique(labels))[:size])
    model = s2d.Recognizer(false_accept_rate=RATES[0], random_state=seed)
    model.fit(images[inside & train], labels[inside & train])
    strangers, known = (
        rng.permutation(np.flatnonzero(m))[:100] for m in (~inside, inside & ~train)
    )
    for rate in RATES:
        if rate != RATES[0]:
            model.set_params(false_accept_rate=rate).remove([])
        accepted = np.mean(named(model, images[strangers]) >= 0)
        yield (
            rate >= model.supported_rates_["identify"],
            accepted,
            np.mean(named(model, images[known]) == labels[known]),
            accepted <= model.rate_interval_[1],
        )


def rates():
    """Strangers accepted, as a multiple of the rate asked, over 20 galleries of 5 images each."""
    for name in os.environ.get("RATE_SETS", "orl,gt_40x30").split(","):
        for size in (12, 20, 30):
            means = np.mean([[*one_gallery(name, size, seed)] for seed in range(GALLERIES)], axis=0)
            for rate, (supported, accepted, right, covered) in zip(RATES, means, strict=True):
                title = f"{TITLES[name]}, {size} people, {rate:.0%}"
                if supported:
                    target(title, accepted / rate, most=1.4)
                else:
                    print(f"{title}: declared unsupported; {accepted / rate:.2f}")
                print(f"    known named {right:.3f}; within the interval's upper end {covered:.2f}")
                if (name, size, rate) == ("orl", 20, 0.05):
                    target("    known named", right, least=0.95)


def resized(images, shape):
    pictures = (Image.fromarray(np.float32(image)) for image in images)
    return np.stack([picture.resize(shape[::-1], Image.Resampling.BICUBIC) for picture in pictures])


def odd_images(name, shape, rng, count=100):
    """Images that a model of this set should not answer for, and then faces from other cameras."""
    size, scenes = (count, *shape), [image.mean(axis=2) for image in load_sample_images().images]
    corners = enumerate(rng.integers(0, 270, (count, 2)))
    patches = [scenes[n % 2][top : top + 150, left : left + 120] for n, (top, left) in corners]
    others = {
        TITLES[other]: resized(rng.permutation(load(other)[0])[:count], shape)
        for other in TRAINING
        if other != name
    }
    kinds = {
        "noise": rng.integers(0, 256, size),
        "smooth noise": gaussian_filter(rng.normal(size=size), (0, 2, 2)),
        "near-black": rng.poisson(0.5, size),
        "scenes": resized(patches, shape),
        "digits": resized(load_digits().images[:count], shape),
    }
    if name == "alphadigits":
        return kinds | others, {}
    return kinds | {"characters": others.pop("Alphadigits")}, others


def unfamiliar():
    """The larger of the shares named and called the same in pairs, at a rate of 1%."""
    for name, count in TRAINING.items():
        images, labels = load(name)
        train, rng = split(labels, count, 0), np.random.default_rng(0)
        model = s2d.Recognizer().fit(images[train], labels[train])
        probes = rng.permutation(images[~train])[:500]
        doubted = np.mean([result.reason == "unfamiliar" for result in model.identify(probes)])
        target(f"{TITLES[name]}: known probes called unfamiliar", doubted, most=0.03)
        kinds, faces = odd_images(name, images.shape[1:], rng)
        shares = {}
        for kind, odd in (kinds | faces).items():
            same = np.mean([result.same for result in model.verify(odd, np.roll(odd, 1, axis=0))])
            shares[kind] = np.mean(named(model, odd) >= 0), same
        target(f"{TITLES[name]}: worst other kind", max(max(shares[k]) for k in kinds), most=0.05)
        print("    named/same:", *(f"{k} {a:.2f}/{b:.2f};" for k, (a, b) in shares.items()))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "There are too few people|These images|Images of")
    run(rates, unfamiliar)
