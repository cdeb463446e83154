"""The recogniser with large galleries, from a cold start, and outside Python.

    python benchmarks/recognition_scale.py [scale] [cold] [stream] [onnx]

``scale`` generates galleries of 10,000 and 100,000 images, or of the sizes in GALLERY_SIZES, and
needs FAISS. The others need ORL in SUBSPACE2D_DATA. For ``onnx``, ONNX_PYTHON names a Python that
has ONNX Runtime and no subspace2d. Times are CPU times on one thread.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
from harness import data_path, load, run, seconds, target, timed
from scipy.ndimage import gaussian_filter
from threadpoolctl import threadpool_limits

import subspace2d as s2d

SHAPE, EACH, RATE = (48, 40), 5, 0.01
STRANGERS, SEARCHED = 2000, 20_000
LEFT, RIGHT = (gaussian_filter(np.eye(side), (1.5, 0)) for side in SHAPE)


def pictures(person, count, shot=0):
    """Images of a generated person: a common face, their own, and each image's shift and noise."""
    common, own = (np.random.default_rng(seed).normal(size=SHAPE) for seed in (0, [1, person]))
    rng, face = np.random.default_rng([2, person, shot]), LEFT @ (common + 0.7 * own) @ RIGHT.T
    moved = np.array([np.roll(face, rng.integers(-2, 3, 2), (0, 1)) for _ in range(count)])
    return (128 + 150 * moved + rng.normal(0, 8, moved.shape)).clip(0, 255).astype(np.uint8)


def probes_of(people):
    return np.concatenate([pictures(person, 1, shot=1) for person in people])


def peak_bytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024)


def search(model, size):
    """One probe and a batch, each less its encoding, beside a pass over memory and FAISS."""
    import faiss

    faiss.omp_set_num_threads(1)
    [view], probes = model._gallery.views, probes_of(range(256))
    for _ in range(2):  # The second search of a process loads the compiled scan.
        model.identify(probes[:1])
    blocks = [block.reshape(-1).view(np.uint64) for block in view.templates.blocks]
    (whole, encoding, one_pass), _ = seconds(
        lambda: model.identify(probes[:1]),
        lambda: model.embed(probes[:1]),
        lambda: [np.bitwise_or.reduce(block) for block in blocks],
        repeats=15,
    )
    title = f"  one probe: {1e3 * whole:.1f} ms, encoding {1e3 * encoding:.1f}"
    target(f"{title}, a pass {1e3 * one_pass:.1f}", (whole - encoding) / one_pass, most=2)

    # An exact index costs the same for any vectors, and in proportion to their number.
    index, vectors = faiss.IndexFlatIP(len(view.centre)), model.embed(probes)
    index.add(np.resize(vectors, (min(size, SEARCHED), index.d)))
    (whole, encoding, theirs), _ = seconds(
        lambda: model.identify(probes),
        lambda: model.embed(probes),
        lambda: index.search(vectors, 5),
        repeats=2,
    )
    theirs *= size / index.ntotal
    title = f"  256 probes: {whole:.2f} s, encoding {encoding:.2f}, FAISS {theirs:.2f}"
    target(title, (whole - encoding) / theirs, most=1.5)


def one_size(size):
    """Train from a file in a new process, then search and edit. Returns the training time."""
    people = size // EACH
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        images = np.lib.format.open_memmap(f"{folder}/images.npy", "w+", np.uint8, (size, *SHAPE))
        for person in range(people):
            images[person * EACH : (person + 1) * EACH] = pictures(person, EACH)
        del images
        images = s2d.load_dataset(f"{folder}/images.npy", lazy=True, sample_axis=0).images
        model, start = s2d.Recognizer(false_accept_rate=RATE), time.process_time()
        model.fit(images, np.repeat(range(people), EACH))
        training = time.process_time() - start
        s2d.save(model, file := Path(folder, "model.s2d"))
        print(f"{size:,} images: trained in {training:.1f} s")
        target("  GB at the peak", peak_bytes() / 1e9, most=2)
        target("  kB an image in the file", file.stat().st_size / size / 1e3, most=4.5)
        [view] = model._gallery.views
        target("  kB a template", view.templates.blocks[0][0].nbytes / 1e3, most=4.2)
        search(model, size)

        newcomer, fitted = pictures(people, EACH), model.labels_[view.sample[0]]
        for title, edit in (
            ("enrolling one", partial(model.enroll, newcomer, people)),
            ("removing one", partial(model.remove, np.setdiff1d(range(99), view.fitted)[0])),
            ("removing one whom the whitening has seen", partial(model.remove, fitted)),
        ):
            took = timed(edit, 1)[0]
            target(f"  {title}, {took:.3f} s", took / training, most=0.01 * 100_000 / size)
        results = model.identify(probes_of(range(10**6, 10**6 + STRANGERS)), top=1)
        accepted = np.mean([result.label is not None for result in results])
        target("  strangers accepted at 1%, after the edits", accepted, most=round(1.4 * RATE, 6))
        known = model.classes_[-250:]
        named = [result.label for result in model.identify(probes_of(known), top=1)]
        print(f"  known probes named: {np.mean(np.array(named) == known):.3f}", flush=True)
    return training


def scale():
    """Generated galleries, of five images a person."""
    sizes, times = list(map(int, os.environ.get("GALLERY_SIZES", "10000,100000").split(","))), []
    for size in sizes:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            times.append(pool.submit(one_size, size).result())
    target("growth of the training time", times[-1] / times[0], most=1.2 * sizes[-1] / sizes[0])


def orl_model(folder):
    """Save a model of five images each of ORL's 40 people; return it, and the other images."""
    images, labels = load("orl")
    train = np.arange(len(images)) % 10 < 5
    model = s2d.Recognizer(false_accept_rate=0.05).fit(images[train], labels[train])
    s2d.save(model, Path(folder, "orl.s2d"))
    return model, images[~train]


def children_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cold():
    """A new process, as a multiple of one that imports NumPy and Pillow."""
    with tempfile.TemporaryDirectory() as folder:
        orl_model(folder)
        probe, command = data_path("orl") / "s1/9.pgm", [sys.executable, "-m", "subspace2d"]
        commands = {
            "imports": [sys.executable, "-c", "import numpy, PIL.Image"],
            "identify": [*command, "identify", f"{folder}/orl.s2d", probe],
            "verify": [*command, "verify", f"{folder}/orl.s2d", probe, probe],
        }
        # An installed package has its bytecode, as NumPy has. The first of the repeats writes it.
        variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        start = partial(subprocess.run, check=True, capture_output=True, env=variables)
        calls = [partial(start, each) for each in commands.values()]
        base, *times = seconds(*calls, repeats=7, clock=children_time)[0]
    for name, took in zip(list(commands)[1:], times, strict=True):
        target(f"{name}, {took:.3f} s against {base:.3f} s", took / base, most=4)


def stream():
    """The growth in megabytes of `identify -`, from its 1,000th path to its 10,000th."""
    paths = [*sorted(data_path("orl").glob("s*/*.pgm")), "absent.png"]
    with tempfile.TemporaryDirectory() as folder:
        orl_model(folder)
        command = [
            sys.executable,
            "-m",
            "subspace2d",
            "identify",
            f"{folder}/orl.s2d",
            "-",
            "--json",
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as process:
            child, memory = psutil.Process(process.pid), []
            for number in range(1, 10_001):
                print(paths[number % len(paths)], file=process.stdin, flush=True)
                json.loads(process.stdout.readline())
                if number % 1000 == 0:
                    memory.append(child.memory_info().rss / 1e6)
            each = sum(child.cpu_times()[:2]) / 10
    target(f"from {memory[0]:.0f} MB, at {each:.1f} ms a path", max(memory) - memory[0], most=1)


OUTSIDE = """
import importlib.util, json, numpy, onnxruntime
print("  subspace2d can be imported there:", importlib.util.find_spec("subspace2d") is not None)
session = onnxruntime.InferenceSession("orl.onnx")
[vectors] = session.run(None, {"images": numpy.load("probes.npy")})
gallery, scores = json.load(open("orl.gallery.json")), vectors @ numpy.load("orl.vectors.npy").T
labels = numpy.array(gallery["labels"])
best = labels[scores.argmax(axis=1)]
passes = ((scores > gallery["row_thresholds"]) & (labels == best[:, None])).any(axis=1)
names = numpy.where(passes, best, "")
numpy.savez("answers.npz", vectors=vectors, names=names)
"""


def onnx():
    """ONNX Runtime, in another process, against the library on ORL."""
    with tempfile.TemporaryDirectory() as folder:
        model, probes = orl_model(folder)
        s2d.export_onnx(model, f"{folder}/orl.onnx")
        np.save(f"{folder}/probes.npy", probes.astype(np.float32))
        python = os.environ.get("ONNX_PYTHON", sys.executable)
        subprocess.run([python, "-I", "-c", OUTSIDE], cwd=folder, check=True)
        answers = dict(np.load(f"{folder}/answers.npz"))
    cosines = np.vecdot(answers["vectors"], model.embed(probes))
    target(f"least cosine, {cosines.min():.6f}", cosines.min(), least=0.999)
    names = [result.label or "" for result in model.identify(probes)]
    target("share of equal names", np.mean(answers["names"] == names), least=1)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "There are too few people|These images")
    run(scale, cold, stream, onnx)
