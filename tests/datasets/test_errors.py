"""Cut-off, empty and oversized files."""

import shutil
import struct
import sys
import tracemalloc
import zipfile
import zlib

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal
from PIL import Image

import subspace2d as s2d
from subspace2d.cli.app import main

PICTURES = ["png", "pgm", "jpg", "gif", "bmp", "tif", "lzw.tif", "webp"]
OTHERS = ["zip", "npy", "npz", "v5", "plain v5", "v7.3", "h5", "idx", "idx.gz"]


@pytest.fixture
def whole(kind, tmp_path, folder, small, write_arrays, write_idx):
    """A sound file of this kind."""
    path = tmp_path / f"file.{kind}"
    if kind in PICTURES:
        options = {"compression": "tiff_lzw"} if "lzw" in kind else {}
        Image.fromarray(small.images.reshape(24, 24)).save(path, **options)
    elif kind == "zip":
        shutil.make_archive(tmp_path / "file", "zip", folder)
    elif kind == "npy":
        np.save(path, small.images)
    elif kind == "plain v5":
        scipy.io.savemat(path := tmp_path / "a.mat", {"x": small.images, "y": small.codes})
    elif "idx" in kind:
        path = write_idx(tmp_path, small.images, small.codes, kind[3:])
    else:
        path = write_arrays(tmp_path, kind, x=small.images, y=small.codes)
    return path


@pytest.mark.parametrize("kind", PICTURES + OTHERS)
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.8])
def test_one_line_and_status_two(whole, share, capfd):
    whole.write_bytes(whole.read_bytes()[: int(share * whole.stat().st_size)])
    assert main(["inspect", str(whole)]) == 2
    out, err = capfd.readouterr()
    assert not out
    assert err.startswith(f"error: {whole}") and err.count("\n") == 1
    assert "cut off" in err or "is empty" in err


@pytest.mark.parametrize("kind", PICTURES + OTHERS)
def test_no_cut_is_misread(whole, kind, load):
    content, sound = whole.read_bytes(), load(whole, warns=False)
    refused = 0
    cuts = range(1, len(content), max(1, len(content) // 101))
    for cut in cuts:
        whole.write_bytes(content[:cut])
        try:
            data = load(whole, warns=False)
        except ValueError:
            refused += 1
        else:
            assert_array_equal(data.images, sound.images)
            assert_array_equal(data.labels, sound.labels)
    assert refused > 0.8 * len(cuts)


def test_cut_off_and_empty_lists(folder, cli):
    for text in ("", "\ufeff\r\n", "path,la", "a/0.png,a\na/1.p", "a/0.png,a\na/1.png"):
        (folder / "list.csv").write_text(text, encoding="utf-8")
        result = cli("inspect", folder / "list.csv")
        assert result.status == 2
        assert "list.csv" in result.err and result.err.count("\n") == 1


def test_a_zarr_store_with_a_cut_off_chunk(tmp_path, small, write_arrays, cli):
    path = write_arrays(tmp_path, "zarr", x=small.images)
    (path / "x/c/0/0/0").write_bytes((path / "x/c/0/0/0").read_bytes()[:100])
    result = cli("inspect", path)
    assert result.status == 2 and "cut off" in result.err


def png_header(side):
    body = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    start = b"\x89PNG\r\n\x1a\n\0\0\0\r" + body + struct.pack(">I", zlib.crc32(body))
    return start + b"\0\0\0\0IDAT\0\0\0\0"


def oversized(kind, root):
    """Write a small file that declares far too much."""
    path = root / f"big.{kind}"
    if kind.endswith("png"):
        path.write_bytes(png_header(int(kind[:-4])))
    elif kind.endswith("zip"):
        with zipfile.ZipFile(path, "w") as archive:
            for n in range(100 if kind == "total.zip" else 1):
                archive.writestr(f"a/{n}.png", png_header(50_000))
                if kind != "image.zip":
                    archive.filelist[-1].file_size = 2**30
    elif kind == "npz":
        header = {"descr": "|u1", "fortran_order": False, "shape": (10**6, 1000, 1000)}
        with zipfile.ZipFile(path, "w") as archive, archive.open("x.npy", "w") as file:
            np.lib.format.write_array_header_1_0(file, header)
    elif kind == "h5":
        with pytest.importorskip("h5py").File(path, "w") as file:
            file.create_dataset("x", (10**6, 1000, 1000), "u1", chunks=(1, 100, 100))
    else:
        path.write_bytes(struct.pack(">HBB3I", 0, 8, 3, 10**6, 1000, 1000))
    return path


@pytest.mark.parametrize(
    "kind",
    ["9000.png", "10000.png", "50000.png", "image.zip", "one.zip", "total.zip", "npz", "h5", "idx"],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_oversized_input_is_refused_before_it_is_allocated(tmp_path, load, cli, kind):
    path = oversized(kind, tmp_path)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="above the limit"):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
    result = cli("inspect", path)
    assert result.status == 2 and result.err.count("\n") == 1


def test_a_size_that_cannot_fit(folder, load, monkeypatch):
    with pytest.raises(ValueError, match="above the limit"):
        load(folder, size=(10**5, 10**5))
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("", (), {"available": 10**7}))
    with pytest.raises(MemoryError, match="--size"):
        load(folder, size=(3000, 3000))


def test_a_missing_reader_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    (tmp_path / "faces.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    with pytest.raises(ValueError, match="pip install h5py"):
        s2d.load_dataset(tmp_path / "faces.h5")


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"


@pytest.mark.parametrize(
    "name", ["a.png", "a.zip", "a.npy", "a.mat", "a.h5", "a.csv", "a-ubyte.gz"]
)
def test_a_git_lfs_pointer_is_named(tmp_path, folder, small, load, name):
    (tmp_path / "set").mkdir()
    (path := tmp_path / "set" / name).write_bytes(POINTER)
    np.save(tmp_path / "x.npy", small.images)
    for source, labels in ((path, None), (path.parent, None), (tmp_path / "x.npy", path)):
        with pytest.raises(ValueError, match=f"{name} is a Git LFS pointer.*git lfs pull"):
            load(source, labels=labels)


def test_a_pointer_among_images_is_not_passed_over(folder, load):
    (folder / "a/more.wink").write_bytes(POINTER)
    assert len(load(folder, warns=r"pointers, not data: a/more\.wink").images) == 12
    (folder / "b/5.png").write_bytes(POINTER)
    for source in (folder, shutil.make_archive(folder, "zip", folder)):
        with pytest.raises(ValueError, match=r"5\.png is a Git LFS pointer"):
            load(source, warns=False)
