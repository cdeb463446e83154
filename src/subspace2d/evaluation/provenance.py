"""What a result records of where it came from."""

import hashlib
import os
import platform
import re

import numpy as np
import scipy
import sklearn

from subspace2d import __version__
from subspace2d.core import stacks
from subspace2d.core.arrays import Stack, to_numpy

_ABSOLUTE_PATH = re.compile(r"""(?<![\w./\\~:])(?:~?/|[A-Za-z]:[/\\]|\\\\)[^"\n]*""")
_SEPARATOR = re.compile(r"(?<=[^/\\])[/\\]+(?=[^/\\\s'])")
_FOLDERS = re.compile(r"^[^\s',]*[/\\](?=[^/\\\s'])")


def data_digest(images: Stack, codes: np.ndarray) -> str:
    """The SHA-256 of the shape, the type, the pixels and which images share a class."""
    digest = hashlib.sha256(repr(tuple(map(int, images.shape))).encode())
    for span in stacks.slabs(images):
        slab = np.ascontiguousarray(to_numpy(stacks.read(images, span)))
        digest.update(slab.dtype.str.encode() if span.start == 0 else b"")
        digest.update(slab.data)
    digest.update(codes.astype("<i8").data)
    return digest.hexdigest()


def versions() -> dict[str, str]:
    """The versions of this package, of Python and of the libraries that compute."""
    return {
        "subspace2d": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "scipy": scipy.__version__,
        "scikit-learn": sklearn.__version__,
    }


def without_folders(text: str) -> str:
    """The text, with each absolute path of this machine cut to its last name, as ``.../orl``.

    Results are shared, and a path tells of the user's name and projects.
    """

    def shortened(match: re.Match[str]) -> str:
        path = match[0]
        for cut in reversed([each.start() for each in _SEPARATOR.finditer(path)]):
            if os.path.isdir(os.path.expanduser(path[:cut])):  # noqa: PTH111, PTH112  Never raises.
                return ".../" + without_folders(_FOLDERS.sub("", path[cut:]))
        return path[0] + without_folders(path[1:])

    return _ABSOLUTE_PATH.sub(shortened, text)
