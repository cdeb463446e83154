"""The class of each of the catalogue's classifiers.

The names in ``__all__`` are public, and the submodules are not.
"""

from lazy_loader import attach_stub as _attach_stub

__getattr__, __dir__, __all__ = _attach_stub(__name__, __file__)
