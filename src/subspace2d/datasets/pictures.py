"""Decoding one file into one image."""

import io
import math
import os
from contextlib import suppress
from functools import cache
from typing import IO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import TiffImageFile

from subspace2d.core.arrays import size_text
from subspace2d.datasets.errors import (
    MAX_PHOTOGRAPH_PIXELS,
    MAX_PIXELS,
    InputError,
    announce,
    check_not_pointer,
    check_pixels,
    option,
    too_long,
)
from subspace2d.datasets.image_headers import (
    NEED_CONVERTING,
    check_bmp_length,
    check_netpbm_length,
    check_tiff,
    is_heif,
    tiff_number_type,
    why_not_opened,
)

# Pillow knows these but cannot decode them by itself; for EPS it would start Ghostscript.
_NOT_DECODED = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
_COMMON = ("PPM", "PNG", "JPEG", "BMP", "GIF", "TIFF")
_PHOTOGRAPHS = ("JPEG", "MPO", "HEIF")
_MASK_LEVELS = 4
_REDUCTION = 4  # Of each side of a photograph that is above the limit of other images.
_TURNS = {  # What makes an image upright, by its EXIF orientation.
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Picture(NamedTuple):
    """An (h, w) or (h, w, 3) array, and whether its file defines black (0) and white (255)."""

    pixels: np.ndarray
    scaled: bool
    resized_from: tuple[int, ...] = ()
    has_few_levels: bool = False
    """Whether it has so few colours that it may be a mask."""

    @property
    def stored_shape(self) -> tuple[int, ...]:
        """The shape before resizing."""
        return (self.resized_from or self.pixels.shape[:2]) + self.pixels.shape[2:]


@cache
def _formats() -> tuple[str, ...]:
    known = set(Image.registered_extensions().values()) & set(Image.OPEN)
    return (*_COMMON, *sorted(known - _NOT_DECODED - set(_COMMON)))


@cache
def image_suffixes() -> frozenset[str]:
    """Give the endings, in lower case, of names that promise an image."""
    known = Image.registered_extensions().items()
    readable = {end for end, kind in known if kind in (*_formats(), "MPO")}
    return frozenset({*readable, ".heic", ".heif", ".hif", *NEED_CONVERTING})


def suffix(name: str) -> str:
    """Give a path's last ending, in lower case."""
    _, dot, ending = name.rpartition("/")[2].rpartition(".")
    return dot + ending.lower() if dot else ""


def _open(file: IO[bytes]) -> Image.Image:
    file.seek(0)
    start = file.read(64)
    file.seek(0)
    # Image.open would take a large photograph for an attack. We have a limit of our own.
    with suppress(SyntaxError, ModuleNotFoundError):
        if start.startswith(b"\xff\xd8\xff"):
            return _open_jpeg(file)
        if is_heif(start):
            from pi_heif import HeifImageFile

            return HeifImageFile(file)
    try:
        return Image.open(file, formats=_COMMON)  # The others take long to import.
    except UnidentifiedImageError:
        return Image.open(file, formats=_formats())


def _open_jpeg(file: IO[bytes]) -> Image.Image:
    """Pillow reads the resolution as it opens a file, so hide the EXIF tags if that fails."""
    try:
        return JpegImageFile(file)
    except SyntaxError:
        file.seek(0)
        before, mark, after = file.read().partition(b"Exif\0\0")
        image = JpegImageFile(io.BytesIO(before + bytes(len(mark)) + after))
        image.info["exif"] = mark + after[: 2**16]
        return image


def is_picture(file: IO[bytes]) -> bool:
    """Tell from its first bytes whether a file is meant as an image."""
    try:
        _open(file)
    except UnidentifiedImageError:
        file.seek(0)
        return is_heif(file.read(64))
    except Exception:  # Recognised but faulty: decoding it will say how.
        return True
    return True


def decode(
    file: IO[bytes],
    name: str,
    *,
    color: bool,
    size: tuple[int, ...] | None,
    tensor: bool = False,
    may_reduce: bool = False,
) -> Picture:
    """Read a picture, upright, or the one matrix in a .npy file.

    8-bit pictures come at ``size``, since resizing them here saves two copies. A caller that needs
    only a few million pixels says ``may_reduce``, and can then read the largest photographs.
    It takes an open file because Pillow scrambles some rotated TIFFs when given a path.
    """
    if name.endswith((".npy", ".NPY")):
        return Picture(_matrix(file, name, tensor), scaled=False)
    image = open_picture(file, name)
    if _needs_reducing(image, name, may_reduce):
        stored = image.size
        image.draft(None, (image.width // _REDUCTION, image.height // _REDUCTION))
        return _reduced(image, stored, color, size)
    if image.format == "PPM":
        check_netpbm_length(image, file, name)
    elif image.format == "BMP":
        check_bmp_length(file, name)
    elif image.format == "PNG" and "transparency" in image.info:
        _mend_transparent_level(image, name)
    elif image.format == "TIFF" and isinstance(image, TiffImageFile):
        check_tiff(image, name)
    _announce_losses(image, name)
    if isinstance(image, TiffImageFile) and (number_type := tiff_number_type(image)):
        return Picture(np.asarray(_upright(image)).view(number_type), scaled=False)
    return _levels(_upright(image), color, size)


def from_pillow(image: Image.Image, *, color: bool, may_reduce: bool = False) -> Picture:
    """Read a picture that Pillow has opened or made, upright, and leave it unchanged."""
    if _needs_reducing(image, "The picture", may_reduce):
        return _reduced(image, image.size, color, None)
    return _levels(_upright(image), color, None)


def _needs_reducing(image: Image.Image, name: str, may_reduce: bool) -> bool:
    """Tell whether this is a photograph above the limit of other images; refuse a larger one."""
    sides, n_pixels = image.size[::-1], image.width * image.height
    if image.format not in _PHOTOGRAPHS or n_pixels <= MAX_PIXELS:
        check_pixels(name, sides)
        return False
    if n_pixels > MAX_PHOTOGRAPH_PIXELS:
        raise InputError(
            f"{name}: a photograph of {size_text(sides)} is above the limit of "
            f"{MAX_PHOTOGRAPH_PIXELS:,} pixels"
        )
    if not may_reduce:
        raise InputError(
            f"{name}: at {size_text(sides)}, above the limit of {MAX_PIXELS:,} pixels, a "
            f"photograph is read only to be shrunk; give {option('size')}, or {option('detect')}"
        )
    return True


def _reduced(
    image: Image.Image, stored: tuple[int, int], color: bool, size: tuple[int, ...] | None
) -> Picture:
    """Shrink a photograph of the ``stored`` width and height, unless its decoder does that."""
    small = _upright(image.reduce(_REDUCTION) if image.size == stored else image)
    is_turned = (small.width > small.height) != (stored[0] > stored[1])
    return _levels(small, color, size)._replace(resized_from=stored if is_turned else stored[::-1])


def open_picture(file: IO[bytes], name: str) -> Image.Image:
    """Read a picture's header."""
    try:
        return _open(file)
    except Image.DecompressionBombError:
        raise InputError(f"{name}: the image is above the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise why_not_opened(file, name) from None


def _mend_transparent_level(image: Image.Image, name: str) -> None:
    """Put a PNG's transparent level on the scale of its pixels, as Pillow does not."""
    stored = str(getattr(image, "tile", ""))
    if "RGB;16" in stored:
        raise InputError(
            f"{name} is 16-bit colour with one colour marked as transparent, which Pillow "
            "misreads; save it with an alpha channel, or at 8 bits"
        )
    for mode, white in (("'L;2'", 3), ("'L;4'", 15)):
        if mode in stored and image.info["transparency"] <= white:
            image.info["transparency"] *= 255 // white


def _announce_losses(image: Image.Image, name: str) -> None:
    if image.format in ("TIFF", "GIF", "PNG", "WEBP") and getattr(image, "is_animated", False):
        announce(f"{name} has several pages or frames; only the first is read")
    if image.mode in ("RGB", "RGBA") and _has_deep_colour(image):
        announce("Pillow reads colour at 8 bits a channel; save 16-bit colour as .npy to keep all")


def _upright(image: Image.Image) -> Image.Image:
    """Obey the orientation tag, if it can be read. Pillow has done so for a TIFF that it loads.

    Its ``exif_transpose`` also writes the tags again, and fails on any that is faulty.
    """
    image.load()
    notes = " ".join(map(str, image.info)).lower() if image.info else ""
    turn = None
    if "exif" in notes or "xmp" in notes:  # Looking is slow.
        with suppress(Exception):
            turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _has_deep_colour(image: Image.Image) -> bool:
    how = [args for *_, args in getattr(image, "tile", ())]
    if image.format == "PPM":  # The decoder is given the file's greatest level.
        return any(isinstance(args, tuple) and args[-1] > 255 for args in how)
    return image.format != "BMP" and ";16" in str(how)


def _levels(image: Image.Image, color: bool, size: tuple[int, ...] | None) -> Picture:
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
        tags = getattr(image, "tag_v2", {})
        white = 2 ** tags.get(ExifTags.Base.BitsPerSample, (16,))[0] - 1
        levels = np.asarray(image, np.float32)
        if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:  # Pillow inverts only 8 bits.
            levels = white - levels
        if "transparency" in image.info:
            levels = np.where(levels == image.info["transparency"], np.float32(white), levels)
        return Picture(levels / np.float32(white / 255), scaled=True)
    if image.mode in ("F", "I"):
        return Picture(np.asarray(image), scaled=False)
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    if image.mode == "LAB":
        image = image.convert("RGB")
    mode = "RGB" if color else "L"
    if image.mode != mode:
        image = image.convert(mode)
    stored, has_few_levels = image.size[::-1], _has_few_levels(image)
    if size:
        image = image.resize((size[1], size[0]), Image.Resampling.BICUBIC)
    shape = (*(size or stored), 3) if color else size or stored
    pixels = np.frombuffer(image.tobytes(), np.uint8).reshape(shape)
    return Picture(pixels, True, stored, has_few_levels)


def _has_few_levels(image: Image.Image) -> bool:
    """A few pixels on the diagonal settle this for most photographs, faster than a histogram."""
    width, height = image.size
    diagonal = {image.getpixel((width * n // 8, height * n // 8)) for n in range(1, 7)}
    return len(diagonal) <= _MASK_LEVELS and image.getcolors(_MASK_LEVELS) is not None


def npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    """Give the shape and type that a .npy file declares, without reading its values."""
    formats = np.lib.format
    old = formats.read_magic(file) == (1, 0)
    read = formats.read_array_header_1_0 if old else formats.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def check_npy_length(
    file: IO[bytes], name: object, shape: tuple[int, ...], dtype: np.dtype
) -> None:
    """Refuse a .npy file, read as far as its header, whose values are too few or too many."""
    start = file.tell()
    excess = file.seek(0, os.SEEK_END) - start - math.prod(shape) * dtype.itemsize
    if excess < 0 and not dtype.hasobject:
        raise InputError(
            f"{name} is cut off: {-excess:,} bytes of its {size_text(shape)} values are missing"
        )
    if excess > 0 and not dtype.hasobject:
        raise too_long(name, excess)


def _matrix(file: IO[bytes], name: str, tensor: bool) -> np.ndarray:
    check_not_pointer(name, file.read(64))
    file.seek(0)
    shape, dtype = npy_header(file)
    is_sample = len(shape) >= 2 and (tensor or shape[2:] in ((), (3,))) and 0 not in shape
    if not is_sample or dtype.kind not in "buif":
        raise InputError(
            f"{name} holds {size_text(shape)} values of type {dtype}, not one real matrix; if it "
            f"is a whole data set, give that file alone, and if one sample, {option('tensor')}"
        )
    check_pixels(name, shape)
    check_npy_length(file, name, shape, dtype)
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)
