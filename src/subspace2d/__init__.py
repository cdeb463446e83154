"""Two-dimensional subspace learning: 2DPCA, DB2DPCA, 2DLDA and their family.

The public interface is the names in ``__all__``, here and in ``methods`` and ``classifiers``.
They are imported on first use, so that the command line starts without scikit-learn.
"""

from lazy_loader import attach_stub as _attach_stub

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = _attach_stub(__name__, __file__)
