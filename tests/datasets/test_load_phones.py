"""What phones save: odd tags, HEIC, very many pixels, and videos among the photographs."""

import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

RAMP = np.add.outer(2 * np.arange(64), 2 * np.arange(48)).astype("u1")
HEIC = Path(__file__).with_name("turned-ramp.heic")  # RAMP, on its side with orientation 6.


def exif(*entries):
    """An EXIF block of (tag, type, count, four bytes) entries."""
    body = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + body + bytes(4)


@pytest.mark.parametrize("ending", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    ("tags", "turns"),
    [
        (b"Exif\0\0I\1" + bytes(30), 0),
        (exif((274, 3, 1, b"\6"), (282, 2, 3, b"72")), 1),  # A resolution as text.
        (exif((274, 3, 1, b"\x08"), (34665, 4, 1, b"\xff\xff")), -1),  # A pointer to nowhere.
        (exif((274, 3, 1, b"\6"), (282, 1, 1, b"H"), (296, 3, 1, b"\2")), 1),  # As one byte.
        (exif((274, 2, 2, b"?")), 0),
    ],
)
def test_faulty_tags(ending, tags, turns, tmp_path, load):
    Image.fromarray(np.rot90(RAMP, turns)).save(path := tmp_path / f"a.{ending}", exif=tags)
    assert_allclose(load(path, warns=False).images[0], RAMP, atol=6)


@pytest.mark.parametrize("name", ["a.HEIC", "a.jpg", "a"])
def test_heic_is_read_or_named(name, tmp_path, load, monkeypatch):
    pytest.importorskip("pi_heif")
    (tmp_path / name).write_bytes(HEIC.read_bytes())
    assert_allclose(load(tmp_path).images[0], RAMP, atol=6)
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    with pytest.raises(ValueError, match=r"is a HEIC photograph.*pip install pi-heif"):
        load(tmp_path)


def test_a_photograph_of_108_megapixels(tmp_path, load):
    photograph = Image.fromarray(np.rot90(RAMP)).resize((12000, 9000), Image.Resampling.NEAREST)
    photograph.save(path := tmp_path / "a.jpg", exif=exif((274, 3, 1, b"\6")))
    data = load(path, size=(64, 48))
    assert_allclose(data.images[0], RAMP, atol=2)
    assert list(data._stored_sizes) == [(12000, 9000)]
    with pytest.raises(ValueError, match=r"give size \(--size\)"):
        load(path)
    sides = struct.pack(">HH", 9000, 12000)
    path.write_bytes(path.read_bytes().replace(sides, struct.pack(">HH", 20000, 20000), 1))
    with pytest.raises(ValueError, match="limit of 250,000,000"):
        load(path, size=(64, 48))


@pytest.mark.parametrize("file", ["clip.MP4", "notes.pdf", ".DS_Store", None])
def test_a_person_without_an_image_is_named(file, folder, load):
    (folder / "Dora").mkdir()
    if file:
        (folder / "Dora" / file).write_bytes(b"\xff\0")
    assert len(load(folder, warns="give no class: 'Dora'").images) == 12


def test_a_class_whose_images_are_all_unreadable_is_named(folder, load):
    for file in (folder / "b").iterdir():
        file.write_bytes(b"")
    load(folder, warns="no image is left of the class b", skip_unreadable=True)


def test_a_video_is_called_a_video(folder, load):
    (clips := folder / "a/clips").mkdir()
    (clips / "clip.avi").write_bytes(b"RIFF\xff\0")
    assert "video" in load(folder).skipped[f"{clips}/clip.avi"]
    for source in (clips, clips / "clip.avi", [clips / "clip.avi"]):
        with pytest.raises(ValueError, match="is a video"):
            load(source)
