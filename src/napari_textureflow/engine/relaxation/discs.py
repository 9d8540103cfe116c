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
    in_bands(partial(_add_disc, padded, widths, sums), len(sums), values=2 * sums.size)
    return sums


def closing(region: Array, radius: float) -> Array:
    """The morphological closing: `region`, with every gap filled that is too narrow for a disc."""
    far = disc_sum(region, radius) == 0
    return np.logical_not(disc_sum(far, radius))


@kernel
def _add_disc(padded: Floats, widths: Array, sums: Floats, start: int, stop: int) -> None:
    """Sum each column of the disc, the shortest first, since each is part of the next."""
    radius = len(widths) // 2
    columns = np.empty((radius + 1, padded.shape[1]), np.float32)  # by how far they reach
    for row in range(start, stop):
        for col in range(0, padded.shape[1], LANES):
            total = load(padded, (row + radius, col))
            store(columns, (0, col), total)
            for reach in range(1, radius + 1):
                total += load(padded, (row + radius - reach, col))
                total += load(padded, (row + radius + reach, col))
                store(columns, (reach, col), total)
        for col in range(0, sums.shape[1], LANES):
            total = zeros()
            for across, reach in enumerate(widths):
                total += load(columns, (reach, col + across))
            store(sums, (row, col), total)
