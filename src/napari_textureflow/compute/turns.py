"""Quick arithmetic on angles."""

import numpy as np

from ..core import angles
from ..core.arrays import Floats
from .jit import inline

#: ``shortest_turn(to, start, period)``: `angles.difference` of two numbers, for kernels, in any one
#: unit. The result is float32 if all three arguments are.
shortest_turn = inline(angles.difference)


def wrapped(angle: Floats, period: float = angles.AXIAL) -> Floats:
    """`angles.wrap` for large arrays, on which NumPy's remainder is ten times slower."""
    turns = angle / np.float32(period)
    for _ in range(2):  # a tiny negative number first rounds up to 1
        turns -= np.floor(turns)
    return np.asarray(turns * np.float32(period))
