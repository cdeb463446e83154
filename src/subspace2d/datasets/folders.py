"""Folders of images, on disk or in a zip file."""

import io
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from subspace2d.datasets.dataset import Dataset
from subspace2d.datasets.errors import (
    IS_A_VIDEO,
    MAX_BYTES,
    MAX_ZIPPED_FILE_BYTES,
    VIDEO_ENDINGS,
    InputError,
    announce,
    check_not_pointer,
    is_pointer,
    option,
    reading,
    some,
)
from subspace2d.datasets.file_names import excluded, labels_by_pattern, natural_order
from subspace2d.datasets.folder_labels import UnclearClasses, labels_from_paths
from subspace2d.datasets.images import Opener, open_file
from subspace2d.datasets.options import ReadOptions
from subspace2d.datasets.pictures import image_suffixes, is_picture, suffix
from subspace2d.datasets.stacking import read_files

_READ_AT_ONCE = 2**24
_HIDDEN = re.compile(
    r"(^|/)(\.[^/.]|\.\.[^/]|(__macosx|(eh)?thumbs\.db|desktop\.ini|@eadir|\$recycle\.bin)(/|$))",
    re.IGNORECASE,
)


def is_hidden(name: str) -> bool:
    """Tell whether a path has a file or folder name that systems leave behind."""
    return bool(_HIDDEN.search(name))


def read_folder(folder: Path, options: ReadOptions) -> Dataset:
    """Read every image below a folder."""
    names = list(_walk(folder, "", frozenset()))
    return _read_tree(str(folder), names, options, open_file)


def _walk(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[str]:
    from subspace2d.core.atomic import REPORT_LISTING  # One picture needs no file locks.

    real = folder.resolve()
    if real in above:  # A link back up the tree.
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: natural_order(entry.name))
    if prefix and any(entry.name == REPORT_LISTING for entry in entries):
        yield prefix + REPORT_LISTING  # A report's figures are no class.
        return
    if prefix and not entries:
        yield prefix
    for entry in entries:
        if entry.is_dir() and not is_hidden(entry.name):
            yield from _walk(folder / entry.name, f"{prefix}{entry.name}/", above | {real})
        elif entry.is_file() or entry.is_dir() or entry.is_symlink():
            yield prefix + entry.name


def read_zip(path: Path, options: ReadOptions) -> Dataset:
    """Read every image in a zip file, without unpacking it."""
    with reading(path, "a zip file"):
        try:
            archive = zipfile.ZipFile(path, metadata_encoding="utf-8")
        except UnicodeDecodeError:  # macOS writes UTF-8 without saying so; Windows, a code page.
            archive = zipfile.ZipFile(path)
            announce(
                f"{path}: its file names are read as CP437, as Windows writes them in the USA; if "
                "they look wrong, unpack it on the computer that made it, and give the folder"
            )
    with archive:
        members: dict[str, zipfile.ZipInfo] = {}
        for info in archive.infolist():
            name = info.filename.replace("\\", "/")
            if not name.endswith("/") and members.setdefault(name, info).CRC != info.CRC:
                raise InputError(f"{path} holds two different files named {name}")
        total = sum(info.file_size for info in members.values())
        if total > MAX_BYTES:
            raise InputError(
                f"{path} unpacks to {total / 2**30:,.0f} GiB, above the limit of "
                f"{MAX_BYTES // 2**30} GiB; unpack it and give the folder"
            )

        def opener(name: str) -> IO[bytes]:
            info = members[name[len(str(path)) + 1 :]]
            if info.flag_bits & 1:
                raise InputError(f"{path} is encrypted; unpack it and give the folder")
            if info.file_size > MAX_ZIPPED_FILE_BYTES:
                raise InputError(
                    f"{name} unpacks to {info.file_size / 2**20:,.0f} MiB, above the limit of "
                    f"{MAX_ZIPPED_FILE_BYTES // 2**20} MiB for one zipped file"
                )
            if info.file_size > _READ_AT_ONCE:  # Its header may yet show it to be oversized.
                return archive.open(info)
            return io.BytesIO(archive.read(info))  # Faster to seek in, and tests the checksum.

        names = sorted(members, key=lambda name: list(map(natural_order, name.split("/"))))
        return _read_tree(str(path), names, options, opener)


def _read_tree(source: str, names: Sequence[str], options: ReadOptions, opener: Opener) -> Dataset:
    options.warn_unused(source, "labels")
    kept, reasons = _sift(source, names, options, opener)
    _announce_folders_without_images(source, kept, reasons)
    labels = None
    if options.label_pattern:
        labels = labels_by_pattern(kept, options.label_pattern)
    elif label_of := _labels_in_paths(source, kept, options):
        reasons |= {name: "in no class folder" for name in kept if name not in label_of}
        kept = list(label_of)
        labels = np.array(list(label_of.values()))
    skipped = {f"{source}/{name}": reasons[name] for name in names if name in reasons}
    paths = [f"{source}/{name}" for name in kept]
    return read_files(source, paths, labels, skipped, options, opener)


def _labels_in_paths(source: str, names: list[str], options: ReadOptions) -> dict[str, str] | None:
    try:
        return labels_from_paths(source, names)
    except UnclearClasses as error:
        if not options.skip_unclear_labels:
            raise
        announce(f"the images are read without labels, because {error}")
        return None


def _announce_folders_without_images(source: str, kept: list[str], reasons: dict[str, str]) -> None:
    """Name each folder that stands beside folders of images, as a class would, but has none."""
    from subspace2d.core.atomic import REPORT_LISTING

    parents = {name.rpartition("/")[0] for name in kept}
    filled = {folder for parent in parents for folder in _folders_above(f"{parent}/")}
    holders = {folder.rpartition("/")[0] for folder in filled}
    lost: dict[str, str] = {}
    for name, reason in reasons.items():
        folder = next((each for each in _folders_above(name) if each not in filled), None)
        is_meant = reason != "excluded" and not name.endswith(REPORT_LISTING)
        if folder and is_meant and folder.rpartition("/")[0] in holders and not is_hidden(folder):
            lost[folder] = f"'{folder}' ({name[len(folder) + 1 :] or 'nothing'}: {reason})"
    if lost:
        announce(f"{source}: folders without an image give no class: {some([*lost.values()], 20)}")


def _folders_above(name: str) -> list[str]:
    """Give 'a' and 'a/b' for 'a/b/c.png'."""
    return [name[:end] for end, letter in enumerate(name) if letter == "/" and end]


def _sift(
    source: str, names: Sequence[str], options: ReadOptions, opener: Opener
) -> tuple[list[str], dict[str, str]]:
    """Tell the images from the rest, and give the reason for each of the rest."""
    reasons = dict.fromkeys(excluded(names, options.exclude), "excluded")
    promising = image_suffixes()
    unknown = {}  # The first bytes of each file that is no picture.
    for name in names:
        if is_hidden(name):
            reasons[name] = "hidden or system file"
        elif name in reasons or suffix(name) in promising:
            continue
        elif name.endswith("/"):
            reasons[name] = "empty folder"
        elif suffix(name) in VIDEO_ENDINGS:
            reasons[name] = "not an image, but a video"
        elif suffix(name) == ".npy":
            unknown[name] = b""
        elif suffix(name.rpartition(".")[0]) in promising or name.endswith("~"):
            reasons[name] = "set aside by its ending"  # face.pgm.bad
        else:
            with reading(f"{source}/{name}", "a file"), opener(f"{source}/{name}") as file:
                start = file.read(64)
                if not is_picture(file):
                    unknown[name] = start

    # A file that is named like the images but does not open is a damaged image.
    endings = {suffix(name) for name in names if name not in reasons and name not in unknown}
    pointers = []
    for name, start in unknown.items():
        hollow = not start or is_pointer(start)
        if suffix(name) not in (endings or {".npy"}) or not (suffix(name) or hollow):
            reasons[name] = "not an image"
            if is_pointer(start):
                pointers.append(name)
    kept = [name for name in names if name not in reasons]
    if not kept:
        for name in pointers:
            check_not_pointer(f"{source}/{name}", unknown[name])
        others = [name for name in names if reasons[name].startswith(("not an", "set aside"))]
        if others and all(suffix(name) in VIDEO_ENDINGS for name in others):
            raise InputError(f"{source} holds no images: {others[0]} {IS_A_VIDEO}")
        if others:
            raise InputError(
                f"{source} holds no images, only {some(others)}; if one of these is the data, "
                "give that file, and unpack any that are compressed"
            )
        after = f" after {option('exclude')}" if "excluded" in reasons.values() else ""
        raise InputError(f"{source} holds no images{after}")
    if pointers:
        announce(f"{source}: skipped Git LFS or git-annex pointers, not data: {some(pointers)}")
    return kept, reasons
