"""What a comparison with the texture says of a window."""

from typing import NamedTuple

import numpy as np

from ...compute.jit import inline
from ...core.arrays import Floats


class Evidence(NamedTuple):
    """What one kind of comparison says of each window. Changes of pose are in the upright frame."""

    #: From 0 to 1: the share of the window that the texture explains.
    match: Floats
    #: ``(4, 4, n)`` and ``(4, n)``: the normal equations for the change that would improve it.
    normal: Floats
    gradient: Floats


@inline
def no_evidence(count: int) -> Evidence:
    """For so many windows."""
    normal, gradient = np.zeros((4, 4, count), np.float32), np.zeros((4, count), np.float32)
    return Evidence(np.zeros(count, np.float32), normal, gradient)
