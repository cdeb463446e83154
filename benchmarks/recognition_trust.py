"""Whether the recogniser's "yes" can be trusted, with its defaults and a rate of 1%.

    python benchmarks/recognition_trust.py [pairs] [small] [misfiled] [light] [--quick]

SUBSPACE2D_DATA names the folder of data sets. The recogniser's constants were chosen with seeds
below 100, so these start at 100.
"""

import warnings
from copy import copy
from functools import cache

import cv2
import numpy as np
from harness import QUICK, TITLES, data_path, run, target
from PIL import Image
from recognition import load, named

import subspace2d as s2d
from subspace2d.recognition.detection import CROP, cut_out_faces

FIRST_SEED = 100
EXPECTED_WARNINGS = (
    "There are (too few|several)|These images|.* unlike any|'X' in|Images of|No face"
)
FACES = ("orl", "gt_40x30", "ar_60x43", "yaleb_48x42", "caltech")
NAMES = TITLES | {
    "caltech": "Caltech",
    "yale": "Yale",
    "sunglasses": "AR, occluded",
    "eth": "ETH-80",
}
# What version 0.2, which let more strangers in, named of the known probes of `small` at 16 classes.
NAMED_WITHOUT_CAUTION = dict(
    zip((*FACES, "eth"), (0.901, 0.622, 0.754, 0.370, 0.959, 0.010), strict=True)
)
ARRAYS = {
    "eth": ("eth_64x64.npz", {"color": True}),
    "sunglasses": ("formats/warpAR10P.mat", {"image_shape": (60, 40)}),
}
PHOTOGRAPHS = {
    "caltech": ("caltech/known/*/*.jpg", lambda path: path.parent.name),
    "caltech strangers": ("caltech/strangers/*.jpg", lambda path: path.name),
    "yale": ("formats/yalefaces/subject*", lambda path: path.name.partition(".")[0]),
}


@cache
def data(name):
    """Images and labels. Those of photographs are the faces that the detector cuts out."""
    if name in PHOTOGRAPHS:
        pattern, label_of = PHOTOGRAPHS[name]
        found = [
            (crop, label_of(path))
            for path in sorted(data_path("orl").parent.glob(pattern))
            for crop, _ in cut_out_faces(np.asarray(Image.open(path)), "face", CROP, "largest")
        ]
        images, labels = map(np.array, zip(*found, strict=True))
    elif name in ARRAYS:
        file, options = ARRAYS[name]
        dataset = s2d.load_dataset(data_path("orl").parent / file, **options)
        images, labels = dataset.images, dataset.labels
    else:
        images, labels = load(name)
    return images, np.unique(labels, return_inverse=True)[1]


def draw(labels, people, each, rng):
    """The positions of so many random images of each of these people."""
    return np.concatenate([rng.permutation(np.flatnonzero(labels == p))[:each] for p in people])


def resized(images, shape):
    return np.stack([Image.fromarray(each).resize(shape[1::-1]) for each in images])


def same(model, images, labels, rng, n_pairs):
    """The shares called the same, of pairs of different people and of pairs of one."""
    first, second = np.triu_indices(len(labels), 1)
    shares = []
    for is_one, count in ((False, 2 * n_pairs), (True, n_pairs)):
        chosen = rng.permutation(np.flatnonzero((labels[first] == labels[second]) == is_one))[
            :count
        ]
        answers = model.verify(images[first[chosen]], images[second[chosen]])
        shares.append(np.mean([answer.same for answer in answers]))
    return shares


def pairs(make=s2d.Recognizer, read=data, names=FACES):
    """Pairs from another camera, before and after `calibrate` on three images of seven people."""
    found, n_pairs = {"before": [], "after": [], "third": [], "own": []}, 50 if QUICK else 150
    for seed, name in enumerate(names, FIRST_SEED):
        rng, (images, labels) = np.random.default_rng(seed), read(name)
        train = draw(labels, rng.permutation(labels.max() + 1)[:20], 4, rng)
        model = make().fit(images[train], labels[train])
        known = rng.permutation(np.setdiff1d(np.flatnonzero(np.isin(labels, labels[train])), train))
        known, shape = known[:100], images.shape[1:]

        def at_home(model, known=known, images=images, labels=labels):
            accepted = same(model, images[known], labels[known], np.random.default_rng(0), 30)[1]
            return np.array([np.mean(named(model, images[known]) == labels[known]), accepted])

        own, others = (
            at_home(model),
            [each for each in (*FACES, "sunglasses", "yale") if each != name],
        )
        for place, other in enumerate(others):
            foreign, people = resized(read(other)[0], shape), read(other)[1]
            found["before"].append(same(model, foreign[:600], people[:600], rng, n_pairs))
            if people.max() < 9:
                continue
            cohort = draw(people, rng.permutation(people.max() + 1)[:7], 3, rng)
            calibrated = copy(model).calibrate(foreign[cohort], 1000 + people[cohort])
            rest = rng.permutation(np.flatnonzero(~np.isin(people, people[cohort])))[:400]
            found["after"].append(same(calibrated, foreign[rest], people[rest], rng, n_pairs))
            found["own"].append(at_home(calibrated) - own)
            third, people = read(others[place - 1])
            third = resized(third[:600], shape)
            found["third"].append(same(calibrated, third, people[:600], rng, n_pairs // 2))
    for stage in ("before", "after"):
        false, true = np.transpose(found[stage])
        target(f"{stage}: different people the same, mean of {len(false)}", false.mean(), most=0.02)
        target(f"{stage}: at worst", false.max(), most=0.05)
    target("after: true pairs that pass", true.mean(), least=0.5)
    for title, change in zip(("probes named", "pairs"), np.mean(found["own"], axis=0), strict=True):
        target(f"after: change in the gallery's own {title}", change, least=-0.01)
    false = np.transpose(found["third"])[0]
    print(f"after, from yet another camera: {false.mean():.4f}, at worst {false.max():.3f}")


def small(make=s2d.Recognizer, read=data, names=(*FACES, "eth")):
    """Strangers named, with known probes named, over 20 galleries of three images a class."""
    for name in names:
        images, labels = read(name)
        for size in (1, 2, 5, 10, 16):
            shares = []
            for seed in range(FIRST_SEED, FIRST_SEED + (5 if QUICK else 20)):
                rng = np.random.default_rng([seed, size])
                train = draw(labels, rng.permutation(labels.max() + 1)[:size], 3, rng)
                inside = np.isin(labels, labels[train])
                known = rng.permutation(np.setdiff1d(np.flatnonzero(inside), train))[:50]
                outside = read("caltech strangers")[0] if name == "caltech" else images[~inside]
                model = make().fit(images[train], labels[train])
                accepted = named(model, outside[rng.permutation(len(outside))[:80]]) >= 0
                shares.append(
                    [accepted.mean(), np.mean(named(model, images[known]) == labels[known])]
                )
            accepted, right = np.mean(shares, axis=0)
            target(f"{NAMES[name]}, {size} (known named {right:.3f})", accepted, most=0.02)
            if size == 16 and make is s2d.Recognizer:
                least = round(NAMED_WITHOUT_CAUTION[name] - 0.05, 3)
                target(f"{NAMES[name]}, {size}: known named", right, least=least)


def misfiled(make=s2d.Recognizer, read=data, names=FACES):
    """A guest's face among someone's three, in a gallery of twelve, trained or enrolled later."""
    for name in names:
        images, labels = read(name)
        admitted, set_aside = [], []
        # A guest is mostly admitted wholly or not at all, so a mean of 20 galleries strays by .04.
        for seed in range(FIRST_SEED, FIRST_SEED + (5 if QUICK else 60)):
            rng = np.random.default_rng(seed)
            guest, *people = rng.permutation(labels.max() + 1)[:13]
            train, (wrong, *probes) = draw(labels, people, 3, rng), draw(labels, [guest], 9, rng)
            clean = make().fit(images[train], labels[train])
            set_aside.append(len(clean.set_aside_) / len(train))
            trained = make().fit(images[[*train, wrong]], labels[[*train, train[0]]])
            enrolled = clean.enroll(images[[wrong]], people[0])
            admitted.append(
                [
                    np.mean(named(model, images[probes]) == people[0])
                    for model in (trained, enrolled)
                ]
            )
        for stage, shares in zip(("trained", "enrolled"), np.transpose(admitted), strict=True):
            title = f"{NAMES[name]}: the guest admitted, {stage} (of 20: {shares[:20].mean():.3f})"
            target(title, shares.mean(), most=0.1)
        target(f"{NAMES[name]}: rightly filed images set aside", np.mean(set_aside), most=0.03)
        train = draw(labels, np.unique(labels), 7, rng)
        share = len(make().fit(images[train], labels[train]).set_aside_) / len(train)
        target(f"{NAMES[name]}: the same, of seven images of everyone", share, most=0.03)


def light(make=s2d.Recognizer, read=data):
    """Strangers named in a light that one gallery image has, of a known person or a new one."""
    # The places, among each person's images, of those in mild light and of the odd ones.
    for name, size, mild, odd in (
        ("yaleb_48x42", 16, [0, 1, 5, 7, 37], [17, 21, 25, 28, 32, 46, 54, 62]),
        ("ar_60x43", 20, [0, 1, 2, 3], [4, 5, 6, 13]),
    ):
        images, labels = read(name)
        sizes = np.bincount(labels)
        table = np.stack([images[labels == p] for p in np.flatnonzero(sizes == sizes.max())])
        shares = []
        for seed, place in enumerate(odd[::2] if QUICK else 2 * odd, FIRST_SEED):
            faces = np.random.default_rng(seed).permutation(table)
            gallery, people = np.concatenate(faces[:size, mild]), np.repeat(range(size), len(mild))
            models = [make().fit(gallery, people)]
            for person in (0, size):
                image = faces[person, [place]]
                models.append(make().fit(np.concatenate([gallery, image]), [*people, person]))
                models.append(copy(models[0]).enroll(image, person))
            shares.append([np.mean(named(m, faces[size + 1 :, place]) >= 0) for m in models])
        stages = ("without it", "trained", "enrolled", "trained, new", "enrolled, new")
        for stage, column in zip(stages, np.transpose(shares), strict=True):
            target(f"{NAMES[name]}, {stage} (worst {column.max():.3f})", column.mean(), most=0.05)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", EXPECTED_WARNINGS)
    cv2.setNumThreads(1)
    run(pairs, small, misfiled, light)
