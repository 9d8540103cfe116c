"""What a comparison says of a window, and the small regressions that find it."""

from typing import NamedTuple

import numpy as np

from ...compute.jit import inline
from ...core.arrays import Array, Floats


class Evidence(NamedTuple):
    """What one kind of comparison says of each window. Changes of pose are in the upright frame."""

    #: From 0 to 1: the share of the window that the texture explains.
    match: Array
    #: ``(n, 4, 4)`` and ``(n, 4)``: the normal equations for the change that would improve it.
    normal: Array
    gradient: Array

    @classmethod
    def empty(cls, count: int) -> "Evidence":
        return cls(np.empty(count), np.empty((count, 4, 4)), np.empty((count, 4)))


@inline
def multiply_rows(rows: Floats, gram: Array) -> None:
    """``gram[:] = rows @ rows.T``."""
    for first in range(len(rows)):
        for second in range(first + 1):
            total = np.float32(0)
            for k in range(rows.shape[1]):
                total += rows[first, k] * rows[second, k]
            gram[first, second] = gram[second, first] = total


@inline
def sweep(gram: Array, pivot: int, ridge: float) -> None:
    """Regress the other variables on one (Goodnight, 1979).

    Among those not yet swept, the products become those of the residuals. Among the swept, they
    become the inverse, and between the two, the coefficients.
    """
    inverse = 1 / (max(gram[pivot, pivot], 0.0) + ridge)
    gram[pivot, pivot] = 1
    for col in range(len(gram)):
        gram[pivot, col] *= inverse
    for row in range(len(gram)):
        if row != pivot:
            share, gram[row, pivot] = gram[row, pivot], 0
            for col in range(len(gram)):
                gram[row, col] -= share * gram[pivot, col]
