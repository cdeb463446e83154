"""The public classes. ``__init__.py`` reads this list, and imports each on first use."""

from .crc import CRC as CRC
from .ensemble import RandomSubspace2D as RandomSubspace2D
from .neighbors import NearestNeighbor as NearestNeighbor
from .representation import LRC as LRC
from .representation import SRC as SRC
from .svm import LinearSVM as LinearSVM
from .svm import RadialSVM as RadialSVM

__all__: list[str]
