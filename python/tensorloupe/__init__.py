"""See every value of a tensor, from a running program or a file.

tensorloupe.show(x)       # a tensor, a dict of them, or a module
tensorloupe.watch(model)  # parameters and gradients, as it trains
tensorloupe.trace(model)  # each module's output, to check a port
tensorloupe.open(path)    # a file's tensors, as DLPack
tensorloupe.diff(a, b)    # is this conversion, merge or port right?
tensorloupe.check(model)  # NaN, dead rows and other faults
"""

from tensorloupe import testing
from tensorloupe._blow_up import BlowUp
from tensorloupe._files import File, StoredTensor, open
from tensorloupe._live import Watch, show, watch
from tensorloupe._native import Error
from tensorloupe._reports import Report, check, diff
from tensorloupe._trace import Trace, trace

__version__ = "0.2.0"
__all__ = [
    "BlowUp",
    "Error",
    "File",
    "Report",
    "StoredTensor",
    "Trace",
    "Watch",
    "check",
    "diff",
    "open",
    "show",
    "testing",
    "trace",
    "watch",
]
