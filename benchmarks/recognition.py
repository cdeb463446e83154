"""The recogniser beside OpenCV and scikit-learn.

    python benchmarks/recognition.py [closed] [misaligned] [classical] [pose] [enrolment] [speed]

SUBSPACE2D_DATA names the folder of data sets. Everything runs on one thread, and times are CPU
times.
"""

import tempfile
import warnings
from functools import cache
from pathlib import Path

import cv2
import harness
import numpy as np
from harness import data_path, run, seconds, target
from scipy.ndimage import map_coordinates, rotate, shift
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_curve
from sklearn.neighbors import KNeighborsClassifier

import subspace2d as s2d

SEEDS, FIRST = (0, 1, 2), (None,)
CLOSED = (
    ("ORL, 5", "orl", 5, SEEDS, 0.997),
    ("AR, 7", "ar_60x43", 7, SEEDS, 1.0),
    ("AR, first 7", "ar_60x43", 7, FIRST, 0.985),
    ("Yale B, 10", "yaleb_48x42", 10, SEEDS, 0.993),
    ("Georgia Tech, 5", "gt_40x30", 5, SEEDS, 0.93),
    ("Alphadigits, 10", "alphadigits", 10, SEEDS, 0.78),
)
# Gallery images a person, trained and enrolled people, and the limit of the equal-error rate.
OPEN = {"orl": (5, 20, 10, 0.08), "ar_60x43": (7, 50, 25, 0.045)}


@cache
def load(name):
    """Images, and integer labels, which OpenCV needs."""
    images, labels = harness.load(name)
    return images, np.array([int(str(label).removeprefix("s")) for label in labels])


def split(labels, count, seed):
    """Mark ``count`` images of each class: random ones, or without a seed the first."""
    rng, train = np.random.default_rng(seed), np.zeros(len(labels), bool)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        train[(members if seed is None else rng.permutation(members))[:count]] = True
    return train


def named(model, images):
    """The label that `identify` gives each image, or -1."""
    return np.array([-1 if r.label is None else r.label for r in model.identify(images, top=1)])


def opencv(kind, images, labels):
    model = getattr(cv2.face, f"{kind}Recognizer_create")()
    model.train(list(images), labels.astype(np.int32))
    return model


def pca_lda(images, labels, train):
    """The best of four sizes on the test images, which favours this peer."""
    rows = images.reshape(len(images), -1).astype(float)
    scores = PCA(min(150, *rows[train].shape), svd_solver="full").fit(rows[train]).transform(rows)
    accuracies = []
    for size in (25, 50, 100, 150):
        lda = LinearDiscriminantAnalysis().fit(scores[train, :size], labels[train])
        features = lda.transform(scores[:, :size])
        nearest = KNeighborsClassifier(1, metric="cosine").fit(features[train], labels[train])
        accuracies.append(nearest.score(features[~train], labels[~train]))
    return max(accuracies)


def ours(images, labels, train):
    model = s2d.Recognizer(false_accept_rate=None).fit(images[train], labels[train])
    return model.score(images[~train], labels[~train])


def peers(images, labels, train):
    rows, truth = images.reshape(len(images), -1).astype(float), labels[~train]
    found = [
        model.fit(rows[train], labels[train]).score(rows[~train], truth)
        for model in (KNeighborsClassifier(1), RidgeClassifier())
    ]
    for kind in ("LBPHFace", "FisherFace"):
        model = opencv(kind, images[train], labels[train])
        found.append(np.mean(truth == [model.predict(image)[0] for image in images[~train]]))
    return [*found, pca_lda(images, labels, train)]


@cache
def trained(method, name, count, seed):
    images, labels = load(name)
    train = split(labels, count, seed)
    model = s2d.Recognizer(method, false_accept_rate=None).fit(images[train], labels[train])
    return model, images[~train], labels[~train]


def closed():
    """Rank-1 accuracy on the standard splits, to three places."""
    for title, name, count, seeds, least in CLOSED:
        runs = [trained("auto", name, count, seed) for seed in seeds]
        accuracy = np.mean([model.score(*probes) for model, *probes in runs])
        target(f"{title} ({accuracy:.4f})", round(accuracy, 3), least=least)


def moved(images, seed):
    """Each image turned by up to 10 degrees, and shifted by up to 8% of each side."""
    rng, size = np.random.default_rng(seed), np.array(images.shape[1:])
    return np.stack(
        [
            shift(
                rotate(image, rng.uniform(-10, 10), reshape=False, order=1, mode="nearest"),
                rng.uniform(-0.08, 0.08, 2) * size,
                order=1,
                mode="nearest",
            )
            for image in images.astype(np.float32)
        ]
    )


def misaligned_errors(method):
    """The rank-1 error on each set's first split, with turned and shifted probes."""
    for _, name, count, seeds, _ in CLOSED:
        model, images, labels = trained(method, name, count, seeds[0])
        yield 1 - model.score(moved(images, 0), labels)


def misaligned():
    """Errors on misaligned probes, summed over the sets, as a share of the plain cascade's."""
    errors = {
        method: np.array([*misaligned_errors(method)])
        for method in ("auto", "2dpca-net:grid=(4,4)")
    }
    for method, each in errors.items():
        print(f"  rank 1 of {method}:", *(f"{1 - error:.3f}" for error in each))
    target("share", errors["auto"].sum() / errors["2dpca-net:grid=(4,4)"].sum(), most=0.667)


def classical():
    """Rank 1 of the peers: pixels 1-NN, ridge, OpenCV LBPH and Fisherfaces, PCA + LDA."""
    for title, name, count, seeds, _ in CLOSED:
        images, labels = load(name)
        rates = np.mean([peers(images, labels, split(labels, count, s)) for s in seeds], axis=0)
        print(f"  {title}:", *(f"{rate:.3f}" for rate in rates))


def turned_heads(seed):
    """Twenty ORL faces wrapped on a cylinder, each at 25 angles from frontal to 75 degrees."""
    rng, faces = np.random.default_rng(seed), load("orl")[0][:200:10].astype(float)
    rows, across = np.mgrid[:112, -0.98:0.98:92j]
    images = []
    for face in faces:
        for angle in np.radians(np.linspace(0, 75, 25)):
            columns = 45.5 * (1 + np.sin((np.arcsin(across) - angle).clip(-np.pi / 2)))
            places = [rows + rng.normal(0, 2.5), columns + rng.normal(0, 1.5)]
            turned = map_coordinates(face, places, order=1, mode="nearest")
            images.append(cv2.resize(turned, (23, 28), interpolation=cv2.INTER_AREA))
    return images + rng.normal(0, 3, np.shape(images)), np.repeat(np.arange(20), 25)


def turned_patterns(seed):
    """Twenty smooth patterns, each at 24 angles, under noise that drowns their texture."""
    rng = np.random.default_rng(seed)
    coarse = rng.uniform(0, 255, (20, 5, 5))
    patterns = [cv2.resize(each, (32, 32), interpolation=cv2.INTER_CUBIC) for each in coarse]
    angles = np.linspace(-90, 90, 24)
    images = [rotate(one, a, reshape=False, mode="nearest") for one in patterns for a in angles]
    return images + rng.normal(0, 25, np.shape(images)), np.repeat(np.arange(20), 24)


def pose():
    """Rank-1 accuracy where pose is the main difference, less that of PCA + LDA."""
    small = s2d.load_dataset(data_path("formats/ORL_32x32"))
    digits = s2d.load_dataset()
    for title, (images, labels), count in (
        ("ORL at 32x32, 3", (small.images, small.labels), 3),
        ("Digits, 10", (digits.images, digits.labels), 10),
        ("Turned heads, 4", turned_heads(0), 4),
        ("Turned patterns, 6", turned_patterns(0), 6),
    ):
        splits = [split(labels, count, seed) for seed in SEEDS]
        mine, peer = (np.mean([run(images, labels, t) for t in splits]) for run in (ours, pca_lda))
        target(f"{title}, {mine:.3f} against {peer:.3f}", mine - peer, least=0)


def open_set(name, seed):
    """The figures of one split of the people into trained, enrolled and strangers."""
    images, labels = load(name)
    count, n_trained, n_enrolled, _ = OPEN[name]
    people = np.random.default_rng(seed).permutation(np.unique(labels))
    trained = np.isin(labels, people[:n_trained])
    enrolled = np.isin(labels, people[n_trained : n_trained + n_enrolled])
    strangers, gallery = ~trained & ~enrolled, split(labels, count, None)
    known = ~strangers & ~gallery

    model = s2d.Recognizer().fit(images[trained & gallery], labels[trained & gallery])
    model.enroll(images[enrolled & gallery], labels[enrolled & gallery])

    unseen = np.flatnonzero(~trained)  # Every pair of images of untrained people.
    vectors = model.embed(images[unseen])
    table = vectors @ vectors.T
    first, second = np.triu_indices(len(unseen), 1)
    same, scores = labels[unseen[first]] == labels[unseen[second]], table[first, second]
    false, true, _ = roc_curve(same, scores)
    figures = {"equal error": np.interp(1, false + true, false)}

    probes = enrolled & ~gallery
    figures["rank 1"] = model.score(images[probes], labels[probes])
    for rate in (0.01, 0.05):
        model.set_params(false_accept_rate=rate).remove([])  # An edit calibrates for the new rate.
        figures[rate, "admitted"] = np.mean(named(model, images[strangers]) >= 0)
        figures[rate, "identified"] = np.mean(named(model, images[known]) == labels[known])
    return figures


def enrolment():
    """Enrolment, strangers and pairs, over five splits of the people."""
    for name, (*_, limit) in OPEN.items():
        runs = [open_set(name, seed) for seed in range(5)]
        mean = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
        target(f"{name}: rank 1 of enrolled people", mean["rank 1"], least=0.98)
        target(f"{name}: pair equal-error rate", mean["equal error"], most=limit)
        target(f"{name}: known probes identified at 1%", mean[0.01, "identified"], least=0.85)
        print(f"  {name}: known probes identified at 5%: {mean[0.05, 'identified']:.3f}")
        for rate, most in ((0.01, 0.025), (0.05, 0.08)):
            target(f"{name}: strangers admitted at {rate:.0%}", mean[rate, "admitted"], most=most)
            print(f"    worst split: {max(run[rate, 'admitted'] for run in runs):.3f}")


def speed():
    """Time on AR and file size on ORL, as shares of OpenCV's."""
    images, labels = load("ar_60x43")
    train = split(labels, 7, 0)
    data, probes = (images[train], labels[train]), images[~train][:200]
    (mine, peer), _ = seconds(
        lambda: s2d.Recognizer().fit(*data), lambda: opencv("FisherFace", *data)
    )
    target(f"training, {mine:.2f} s against Fisherfaces' {peer:.2f} s", mine / peer, most=1)
    model, lbph = s2d.Recognizer().fit(*data), opencv("LBPHFace", *data)
    alone, together, peer = (1000 / len(probes)) * seconds(
        lambda: [model.identify(image[None]) for image in probes],
        lambda: model.identify(probes),
        lambda: [lbph.predict(image) for image in probes],
    )[0]
    target(f"one image, {alone:.2f} ms against LBPH's {peer:.2f} ms", alone / peer, most=1)
    target(f"an image of a batch, {together:.2f} ms", together / peer, most=1)

    images, labels = load("orl")
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "model.s2d"), Path(folder, "lbph.yml")
        for count in (5, 10):
            train = split(labels, count, 0)
            s2d.save(s2d.Recognizer().fit(images[train], labels[train]), files[0])
            opencv("LBPHFace", images[train], labels[train]).write(str(files[1]))
            mine, peer = (file.stat().st_size / 1e6 for file in files)
            title = f"file of {train.sum()} images, {mine:.1f} MB against LBPH's {peer:.1f} MB"
            target(title, mine / peer, most=1)


if __name__ == "__main__":
    warnings.filterwarnings(
        "ignore", "There are too few people|These images|'fea' in|.* are unlike any"
    )
    cv2.setNumThreads(1)
    run(closed, misaligned, classical, pose, enrolment, speed)
