"""Time and memory of load_dataset, beside a plain Pillow loop; and the cost of a refusal.

Run as ``python benchmarks/loading.py``. It makes its own files. Times are CPU seconds.
"""

import io
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import harness
import numpy as np
from PIL import Image

from subspace2d import load_dataset

COUNTS = (2_400, 24_000)
REFUSE = """
import resource, sys, time
from subspace2d.cli.app import main
status = main(["inspect", sys.argv[1]])
print(status, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time())
"""


def plain_loop(folder):
    paths = sorted(folder.glob("*/*"))
    images = np.stack([np.asarray(Image.open(path).convert("L")) for path in paths])
    return images, np.array([path.parent.name for path in paths])


def ours(folder):
    data = load_dataset(folder)
    return data.images, data.labels


def plain_resized(folder):
    paths = sorted(folder.glob("*/*"))
    images = [np.asarray(Image.open(path).convert("L").resize((28, 32))) for path in paths]
    return np.stack(images), np.array([path.parent.name for path in paths])


def ours_resized(folder):
    return load_dataset(folder, size=(32, 28))


def write_set(folder, count, ending):
    rng = np.random.default_rng(0)
    for n in range(count):
        path = folder / f"s{n // 60:03}" / f"{n % 60:02}.{ending}"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (48, 42), np.uint8)).save(path)


def loading(ending):
    figures = []
    for count in COUNTS:
        with TemporaryDirectory() as root:
            write_set(folder := Path(root), count, ending)
            assert all(map(np.array_equal, ours(folder), plain_loop(folder)))
            readers = (ours, plain_loop, ours_resized, plain_resized)
            times, _ = harness.seconds(*(partial(reader, folder) for reader in readers))
            seconds, plain, resized, resized_plain = times
            memory, plain_memory = (
                harness.allocated(partial(f, folder)) for f in (ours, plain_loop)
            )
        figures.append((seconds, memory))
        print(
            f"{ending} {count:>6,} files: {seconds:.3f} s, {seconds / plain:.2f} of the loop's "
            f"({resized / resized_plain:.2f} when both resize); "
            f"{memory:.1f} MB, {memory / plain_memory:.2f} of the loop's"
        )
    slower, larger = np.divide(figures[1], figures[0])
    print(f"{ending} ten times the files: {slower:.1f} times the time, {larger:.1f} the memory")


def pixel_table(n_images=10_000):
    pixels = harness.noise(n_images, (784,))
    header = ",".join(["label", *(f"pixel{n}" for n in range(784))])
    with TemporaryDirectory() as root:
        path = Path(root, "digits.csv")
        rows = np.column_stack([np.arange(n_images) % 10, pixels])
        np.savetxt(path, rows, "%d", ",", header=header, comments="")
        seconds, data = harness.timed(partial(load_dataset, path, image_shape=(28, 28)))
    assert np.array_equal(data.images.reshape(pixels.shape), pixels)
    print(f"a table of {n_images:,} rows of 784 pixels: {seconds:.2f} s")


def write_oversized(root):
    Image.new("1", (20_000, 20_000)).save(root / "400-megapixels.png")
    with (
        zipfile.ZipFile(root / "one-large-member.zip", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("a/1.pgm", "w") as file,
    ):
        file.writelines([b"P5 20000 20000 255\n", *[bytes(20_000)] * 20_000])
    Image.new("RGBA", (8_000, 8_000)).save(picture := io.BytesIO(), "png")
    with zipfile.ZipFile(root / "128-gigabytes.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for n in range(2_000):
            archive.writestr(f"a/{n}.png", picture.getvalue())


def refusals():
    with TemporaryDirectory() as root:
        # A child's peak memory starts from its parent's, so the files are made elsewhere.
        subprocess.run([sys.executable, __file__, root], check=True)
        for path in sorted(Path(root).iterdir()):
            command = [sys.executable, "-c", REFUSE, path]
            run = subprocess.run(command, capture_output=True, check=True)
            status, peak, seconds = map(float, run.stdout.split())
            megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
            print(f"{path.name}: status {status:.0f} after {seconds:.2f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    if sys.argv[1:]:
        write_oversized(Path(sys.argv[1]))
    else:
        refusals()
        pixel_table()
        for ending in ("pgm", "png"):
            loading(ending)
