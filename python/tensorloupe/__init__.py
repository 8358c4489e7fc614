"""See every value of a tensor, from a running program or a file.

tensorloupe.show(x)       # a tensor, a dict of them, or a module
tensorloupe.watch(model)  # parameters and gradients, as it trains
tensorloupe.open(path)    # a file's tensors, as DLPack
"""

from tensorloupe._files import File, StoredTensor, open
from tensorloupe._live import Watch, show, watch
from tensorloupe._native import Error

__version__ = "0.2.0"
__all__ = ["Error", "File", "StoredTensor", "Watch", "open", "show", "watch"]
