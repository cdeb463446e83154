"""The recogniser on whole photographs.

    python benchmarks/recognition_photographs.py [frames] [speed] [strangers] [light]

SUBSPACE2D_DATA holds caltech/known, with a folder for each person, caltech/strangers, and for
``light`` formats/yalefaces. DLIB_PYTHON may name a Python that has dlib and
face_recognition_models; without it, a frame is held to 30 ms.
"""

import os
import subprocess
import warnings
from copy import copy
from functools import cache

import cv2
import numpy as np
from harness import data_path, run, target, timed
from PIL import Image
from recognition import SEEDS, split

import subspace2d as s2d

DLIB = """
import sys, time, dlib, numpy, PIL.Image, importlib.util
folder = importlib.util.find_spec("face_recognition_models").submodule_search_locations[0]
detector = dlib.get_frontal_face_detector()
points = dlib.shape_predictor(folder + "/models/shape_predictor_5_face_landmarks.dat")
weights = folder + "/models/dlib_face_recognition_resnet_model_v1.dat"
network = dlib.face_recognition_model_v1(weights)
for doublings in (1, 0):
    start = time.process_time()
    for path in sys.argv[1:]:
        frame = numpy.asarray(PIL.Image.open(path).convert("RGB"))
        for box in detector(frame, doublings):
            network.compute_face_descriptor(frame, points(frame, box))
    print((time.process_time() - start) / len(sys.argv[1:]))
"""


def files(pattern):
    return np.array(sorted(data_path("orl").parent.glob(pattern)))


@cache
def known():
    paths = files("caltech/known/*/*.jpg")
    return paths, np.array([path.parent.name for path in paths])


@cache
def trained(count, seed):
    paths, labels = known()
    train = split(labels, count, seed)
    model = s2d.Recognizer(detect="face", false_accept_rate=0.05).fit(paths[train], labels[train])
    return model, paths[~train], labels[~train]


def rank_1(results, labels):
    """A photograph without a face is an error."""
    best = [result.candidates[0].label if result.candidates else None for result in results]
    return np.mean(np.array(best) == labels)


def frames():
    """Rank-1 accuracy on raw frames, over three splits."""
    for count, least in ((1, 0.97), (3, 0.985)):
        results, labels = [], []
        for model, probes, truth in (trained(count, seed) for seed in SEEDS):
            results, labels = results + model.identify(probes, top=1), [*labels, *truth]
        target(f"{count} a person", rank_1(results, labels), least=least)
        for reason in (None, "stranger", "unfamiliar", "no face"):
            print(f"    {reason or 'named'}: {np.mean([r.reason == reason for r in results]):.3f}")


def speed():
    """Milliseconds for a frame, one at a time, from its file to a name."""
    model, probes, _ = trained(3, 0)
    took = 1000 * timed(lambda: [model.identify([path]) for path in probes], 1)[0] / len(probes)
    if not (python := os.environ.get("DLIB_PYTHON")):
        return target("ms", took, most=30)
    output = subprocess.run(
        [python, "-I", "-c", DLIB, *probes[::8]], capture_output=True, check=True
    )
    usual, large_only = (1000 * float(line) for line in output.stdout.split())
    target(f"{took:.1f} ms against dlib's {usual:.0f} ms", took / usual, most=0.25)
    print(f"    dlib without its usual doubling of the frame: {large_only:.0f} ms")


def strangers():
    """Strangers' frames accepted at 5%, before and after `calibrate` on the other half."""
    model, probes, labels = trained(3, 0)
    model, halves = copy(model), np.array_split(files("caltech/strangers/*.jpg"), 2)
    strict = copy(model).set_params(false_accept_rate=0.01).remove([])  # An edit calibrates.
    accepted = np.mean([each.label is not None for each in strict.identify(np.concatenate(halves))])
    print(f"  at 1%, which the gallery does not support: {accepted:.3f} accepted")
    for stage, half in (("gallery", None), ("first half", 0), ("second half", 1)):
        if half is not None:
            model.calibrate(halves[half])
        others = np.concatenate(halves) if half is None else halves[1 - half]
        accepted = np.mean([result.label is not None for result in model.identify(others)])
        named = np.mean(np.array([result.label for result in model.identify(probes)]) == labels)
        print(f"  calibrated on the {stage}: {accepted:.3f} accepted; {named:.3f} of known named")


def side_lit(path, side):
    """The frame in grey, with the light falling to a tenth across its middle."""
    grey = np.asarray(Image.open(path).convert("L"))
    across = side * np.linspace(-12, 12, grey.shape[1])
    return (grey * (0.1 + 0.9 / (1 + np.exp(across)))).astype(np.uint8)


def light():
    """Grey frames under harsh light, for a model of one photograph a person."""
    model, probes, labels = trained(1, 0)
    results = model.identify([side_lit(path, (-1) ** n) for n, path in enumerate(probes[::3])])
    named = np.mean(np.array([result.label for result in results]) == labels[::3])
    first = rank_1(results, labels[::3])
    print(f"  Caltech, darkened on one side: rank 1 {first:.3f}, named {named:.3f}")
    paths = files("formats/yalefaces/subject*")
    people = np.array([path.name.partition(".")[0] for path in paths])
    train = np.array([".normal" in path.name for path in paths])
    results = s2d.Recognizer(detect="face").fit(paths[train], people[train]).identify(paths[~train])
    print(f"  Yale, {train.sum()} people: rank 1 {rank_1(results, people[~train]):.3f}")


if __name__ == "__main__":
    warnings.filterwarnings(
        "ignore", "There are too few people|These images|No face|.* were left out"
    )
    cv2.setNumThreads(1)
    run(frames, speed, strangers, light)
