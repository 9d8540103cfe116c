"""Sums over a disc around each point of a lattice. Radii are in lattice points."""

from functools import partial

import numpy as np

from ...compute.jit import kernel
from ...compute.parallel import in_bands
from ...compute.simd import LANES, load, store, zeros
from ...core.arrays import Array, Floats


def half_widths(radius: float) -> Array:
    """How far a disc reaches to either side, in each of its rows."""
    rows = np.arange(-int(radius), int(radius) + 1)
    widths: Array = np.sqrt(radius**2 - rows**2).astype(np.intp)
    return widths


def disc_sum(plane: Array, radius: float) -> Floats:
    """The sum over a disc around each point. Beyond the border there is nothing."""
    widths = half_widths(radius)
    rim, (rows, cols) = int(radius), plane.shape
    padded = np.zeros((rows + 2 * rim, cols + 2 * rim), np.float32)
    padded[rim : rim + rows, rim : rim + cols] = plane
    sums = np.empty(plane.shape, np.float32)
    in_bands(partial(_add_disc, padded, widths, sums), len(sums), values=len(widths) * sums.size)
    return sums


def closing(region: Array, radius: float) -> Array:
    """The morphological closing: `region`, with every gap filled that is too narrow for a disc."""
    far = disc_sum(region, radius) == 0
    return np.logical_not(disc_sum(far, radius))


@kernel
def _add_disc(padded: Floats, widths: Array, sums: Floats, start: int, stop: int) -> None:
    radius = len(widths) // 2
    for row in range(start, stop):
        for col in range(0, sums.shape[1], LANES):
            total = zeros()
            for down, width in enumerate(widths):
                line = zeros()
                for across in range(radius - width, radius + width + 1):
                    line += load(padded, (row + down, col + across))
                total += line
            store(sums, (row, col), total)
