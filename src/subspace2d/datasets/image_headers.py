"""What a picture's header declares and Pillow does not check, or does not decode correctly."""

import os
import struct
from importlib.util import find_spec
from typing import IO

from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from subspace2d.datasets.errors import (
    IS_A_VIDEO,
    VIDEO_ENDINGS,
    InputError,
    announce,
    check_not_pointer,
    too_long,
)

NEED_CONVERTING = (".jxl", ".dcm", ".cr2", ".cr3", ".nef", ".arw", ".dng")
"""Pictures that Pillow lacks a reader for. To pass over them as "not an image" would lose data."""

_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_TIFF_NUMBERS = {1: "unsigned integers", 2: "signed integers", 3: "floating-point numbers"}
_USE_NPY = "save it as .npy, or as a TIFF of one 8-bit, 16-bit or float32 channel, little-endian"


def is_heif(start: bytes) -> bool:
    """Tell from its first bytes whether a file is HEIF, as phones save, and not AVIF."""
    return start[4:8] == b"ftyp" and start[8:12] in _HEIF_BRANDS and b"avif" not in start


def why_not_opened(file: IO[bytes], name: str) -> InputError:
    """Name the reason for which Pillow does not recognise a file."""
    file.seek(0)
    start = file.read(64)
    check_not_pointer(name, start)
    if not start:
        return InputError(f"{name} is empty")
    if is_heif(start) and not find_spec("pi_heif"):
        return InputError(
            f"{name} is a HEIC photograph, which needs subspace2d's extra 'faces', or: pip install "
            "pi-heif. Or save it as JPEG"
        )
    if name.lower().endswith(VIDEO_ENDINGS):
        return InputError(f"{name} {IS_A_VIDEO}")
    if name.lower().endswith(NEED_CONVERTING):
        ending = name.rpartition(".")[2]
        return InputError(f"{name}: Pillow does not read .{ending} files; save it as PNG or TIFF")
    if start[:4] in TiffImagePlugin.PREFIXES:
        header = start[: 16 if 43 in start[2:4] else 8]  # 43 marks BigTIFF.
        tags = TiffImagePlugin.ImageFileDirectory_v2(header)
        file.seek(tags.next)
        tags.load(file)
        is_whole = file.tell() < file.seek(0, os.SEEK_END) or not tags.next
        if is_whole and Tag.BitsPerSample in tags and Tag.StripOffsets in tags:
            return InputError(
                f"{name} is a TIFF with {_describe(tags)}, which Pillow does not read; {_USE_NPY}"
            )
    return InputError(f"{name} is cut off or damaged, or in no format that Pillow reads")


def _describe(tags: TiffImagePlugin.ImageFileDirectory_v2) -> str:
    channels = tags.get(Tag.SamplesPerPixel, 1)
    numbers = _TIFF_NUMBERS.get(tags.get(Tag.SampleFormat, (1,))[0], "numbers")
    bits = tags.get(Tag.BitsPerSample, (1,))[0]
    noun = "channel" if channels == 1 else "channels"
    return f"{channels} {noun} of {bits}-bit {numbers}"


def check_tiff(image: TiffImagePlugin.TiffImageFile, name: str) -> None:
    """Refuse the kinds of TIFF that Pillow opens, but decodes to wrong values."""
    tags = image.tag_v2
    compressed = tags.get(Tag.Compression, 1) != 1
    in_planes = tags.get(Tag.PlanarConfiguration) == 2 and len(image.getbands()) > 1
    if compressed and tags.prefix == b"MM" and image.mode in ("I", "F"):
        kind = "compressed and big-endian"
    elif in_planes and not compressed and tags.get(Tag.BitsPerSample, (1,))[0] > 8:
        kind = "stored plane by plane"
    else:
        return
    raise InputError(
        f"{name} is a TIFF with {_describe(tags)}, {kind}, which Pillow misreads; {_USE_NPY}"
    )


def tiff_number_type(image: TiffImagePlugin.TiffImageFile) -> str | None:
    """Give the type of a TIFF's integers where Pillow takes them with the wrong sign."""
    form = image.tag_v2.get(Tag.SampleFormat, (1,))[0]
    bits = image.tag_v2.get(Tag.BitsPerSample, (1,))[0]
    return {("L", 2, 8): "int8", ("I", 1, 32): "uint32"}.get((image.mode, form, bits))


def check_netpbm_length(image: Image.Image, file: IO[bytes], name: str) -> None:
    """Refuse a binary PBM, PGM or PPM with more bytes than pixels: nothing else shows a shift."""
    decoder, _, offset, arguments = image.tile[0]  # type: ignore[attr-defined]
    if decoder == "ppm_plain":
        return
    width, height = image.size
    if image.mode == "1":
        line = (width + 7) // 8
    else:
        deep = image.mode == "I" or (decoder == "ppm" and arguments[-1] > 255)
        line = width * len(image.getbands()) * (4 if image.mode == "F" else 1 + deep)
    excess = file.seek(0, os.SEEK_END) - offset - line * height
    if excess <= 0:
        return
    file.seek(offset - 1)
    header_ends_in_crlf = file.read(2) == b"\r\n"
    file.seek(offset + line * height)
    tail = file.read(64)
    file.seek(0)
    if not header_ends_in_crlf and tail.lstrip()[:2] == file.read(2):
        announce(f"{name} has several pages or frames; only the first is read")
    elif header_ends_in_crlf or not (excess <= 2 and tail.isspace()):  # Some end with a line break.
        raise too_long(name, excess)


def check_bmp_length(file: IO[bytes], name: str) -> None:
    """Refuse a BMP whose line feeds became CR LF. Length alone is no proof, as some miscount it."""
    file.seek(2)
    (declared,) = struct.unpack("<I", file.read(4))
    if (excess := file.seek(0, os.SEEK_END) - declared) > 0:
        file.seek(0)
        content = file.read()
        if excess <= content.count(b"\r\n") == content.count(b"\n"):
            raise too_long(name, excess)
