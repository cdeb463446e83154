"""A pretrained network under the recogniser: alone, and with the default.

    python benchmarks/recognition_network.py [export] [accuracy] [rates] [--quick]

NETWORK names the ONNX file. ``export`` writes DINOv2-small there, for images of 112x112, and needs
torch and transformers. SUBSPACE2D_DATA names the folder of data sets.
"""

import os
import time
import warnings
from functools import partial

import numpy as np
import recognition_trust as trust
from harness import run, target
from recognition import split

import subspace2d as s2d
from subspace2d.recognition.network import Network

FILE = os.environ.get("NETWORK", "dinov2-small.onnx")
SETS = (("gt_40x30", 5), ("orl", 2), ("yaleb_48x42", 10), ("alphadigits", 10), ("eth", 4))
PEOPLE, PROBES = 30, 250


def export():
    """DINOv2-small from Hugging Face's hub, as an ONNX file, unless that exists."""
    if os.path.exists(FILE):  # noqa: PTH110
        return
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained("facebook/dinov2-small", attn_implementation="eager").eval()
    torch.onnx.export(model, torch.zeros(1, 3, 112, 112), FILE, dynamo=False)


def remember_features(known):
    """Pass each image through the network only once, however often it is asked for."""
    run_network = Network.templates

    def templates(network, images):
        for image in images:
            if (key := image.tobytes()) not in known:
                start = time.process_time()
                known[key] = run_network(network, image[None])[0], time.process_time() - start
        return np.stack([known[image.tobytes()][0] for image in images])

    Network.templates = templates


def accuracy():
    """Rank 1 of the two together, less that of the better alone, on one split of 30 classes."""
    for name, each in SETS:
        images, labels = trust.data(name)
        images = images * np.uint8(255 // images.max())
        train = split(labels, each, trust.FIRST_SEED) & (labels < PEOPLE)
        test = np.random.default_rng(0).permutation(np.flatnonzero(~train & (labels < PEOPLE)))
        models = [
            s2d.Recognizer(method, false_accept_rate=None).fit(images[train], labels[train])
            for method in ("auto", FILE, ["auto", FILE])
        ]
        *alone, both = (
            model.score(images[test[:PROBES]], labels[test[:PROBES]]) for model in models
        )
        share = models[-1].describe()["features"][-1]
        share = share["weight"] if share["method"].endswith(".onnx") else 0
        title = f"{trust.NAMES[name]}, {each}: default {alone[0]:.3f}, network {alone[1]:.3f}"
        target(f"{title}, both {both:.3f} at {share:.2f}", round(both - max(alone), 6), least=-0.01)


def rates():
    """The rates of recognition_trust.py, for the two together."""
    make = partial(s2d.Recognizer, ["auto", FILE])
    trust.small(make, names=("orl", "eth"))
    trust.misfiled(make, names=("orl",))
    trust.pairs(make, names=("orl", "gt_40x30"))
    trust.light(make)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", trust.EXPECTED_WARNINGS)
    remember_features(features := {})
    run(export, accuracy, rates)
    if features:
        print(
            f"The network takes {1e3 * np.mean([t for _, t in features.values()]):.0f} ms an image."
        )
