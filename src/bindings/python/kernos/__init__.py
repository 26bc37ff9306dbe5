"""Labelling, neighbours, matching, forests and tractography, on CPU threads or a GPU.

Calls take NumPy, CuPy and PyTorch arrays without copying them, run where they are, and return
arrays of the same kind. `kernos.ensemble` needs scikit-learn, and `kernos.commit` SciPy.
"""

from . import _core, teletext
from ._core import DataError, Error, OptionError
from ._label import label
from ._match import match
from ._neighbors import Grid, NeighborIndex

__all__ = [
    "DataError",
    "Error",
    "Grid",
    "NeighborIndex",
    "OptionError",
    "backends",
    "label",
    "match",
    "teletext",
]

__version__ = _core.version
backends = tuple(name.lower() for name in _core.backends)
