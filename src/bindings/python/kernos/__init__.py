"""Labelling, neighbours, matching, forests and tractography, on CPU threads or a GPU.

Calls take NumPy, CuPy and PyTorch arrays without copying them, run where they are, and return
arrays of the same kind. `kernos.ensemble` needs scikit-learn, `kernos.commit` SciPy, and
`kernos.mpi` mpi4py.
"""

from . import _core, teletext
from ._core import DataError, Error, FileError, OptionError
from ._interpolate import PredictionErrors, prediction_errors
from ._label import Components, LabelFaults, label
from ._match import Matcher, match
from ._measure import contacts, measure
from ._neighbors import NeighborIndex, Remap
from ._places import Grid
from ._tracks import Tracker, overlaps

__all__ = [
    "Components",
    "DataError",
    "Error",
    "FileError",
    "Grid",
    "LabelFaults",
    "Matcher",
    "NeighborIndex",
    "OptionError",
    "PredictionErrors",
    "Remap",
    "Tracker",
    "backends",
    "contacts",
    "label",
    "match",
    "measure",
    "overlaps",
    "prediction_errors",
    "teletext",
]
__version__ = _core.version
#: The names of the back ends that this package was built with.
backends = tuple(_core.backends)

Error.__doc__ = "The base of Kernos's exceptions. It is raised itself for a call out of order."
OptionError.__doc__ = "An option is out of range, or contradicts another."
DataError.__doc__ = "An array has the wrong shape, device or values, or is past a limit."
FileError.__doc__ = "A file cannot be read or written, or breaks its format."
