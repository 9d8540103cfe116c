"""Sums of line elements over place and direction, as histograms and as angular harmonics."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from ...compute.jit import inline, kernel
from ...compute.parallel import in_bands
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from .elements import Elements

#: How many bins cover a half turn.
BINS = 12


class Oriented(NamedTuple):
    """Places in pixels, each with an angle in radians. `Elements` start with the same columns."""

    row: Floats
    col: Floats
    angle: Floats


Items: TypeAlias = Oriented | Elements


def histogram(items: Items, weights: Floats, grid: Lattice, bins: int = BINS) -> Floats:
    """Weights ``(quantities, items)``, summed into ``(quantities, bins, rows, cols)``.

    Each is shared linearly between the nearest points of the grid and the nearest bins.
    """
    sums = np.zeros((len(weights), bins, *grid.shape), np.float32)
    _scatter(*_indices(items, grid), items.angle, np.ascontiguousarray(weights, np.float32), sums)
    return sums


def read(sums: Floats, grid: Lattice, items: Items) -> Floats:
    """The values ``(quantities, items)`` of a `histogram` at the items' places and angles."""
    rows, cols = _indices(items, grid)
    values = np.empty((len(sums), len(rows)), np.float32)
    sums, angle = np.ascontiguousarray(sums, np.float32), items.angle
    in_bands(
        lambda *band: _gather(sums, rows, cols, angle, values, *band),
        len(rows),
        values=8 * values.size,
    )
    return values


def over_bins(sums: Floats) -> Floats:
    """Histograms with each bin shared with its two neighbours."""
    return np.asarray(sums / 2 + (np.roll(sums, 1, -3) + np.roll(sums, -1, -3)) / 4)


def add_harmonics(items: Items, weights: Floats, grid: Lattice, planes: Floats) -> None:
    """Add to planes each weight, and its products with cos and sin of 2, 4, ... angles."""
    _add_harmonics(
        *_indices(items, grid), items.angle, weights.astype(np.float32, copy=False), planes
    )


def _indices(items: Items, grid: Lattice) -> tuple[Floats, Floats]:
    top, left, step = map(np.float32, (*grid.origin, grid.step[0]))
    last_row, last_col = np.subtract(grid.shape, 1, dtype=np.float32)
    return ((items.row - top) / step).clip(0, last_row), ((items.col - left) / step).clip(
        0, last_col
    )


@inline
def _between(at: float, size: int) -> tuple[int, int, np.float32]:
    """The indices on both sides of a place on an axis, and the second one's share."""
    return int(at), min(int(at) + 1, size - 1), np.float32(at - int(at))


@inline
def _bins_beside(angle: float, bins: int) -> tuple[int, int, np.float32]:
    at = (angle / math.pi + 1) * bins
    return int(at) % bins, (int(at) + 1) % bins, np.float32(at - int(at))


@kernel
def _scatter(rows: Floats, cols: Floats, angle: Floats, weights: Floats, sums: Array) -> None:
    quantities, bins, height, width = sums.shape
    for i in range(len(rows)):
        top, bottom, down = _between(rows[i], height)
        left, right, across = _between(cols[i], width)
        first, second, share = _bins_beside(angle[i], bins)
        for q in range(quantities):
            if weights[q, i] == 0:
                continue
            for bin_, part in (
                (first, weights[q, i] * (np.float32(1) - share)),
                (second, weights[q, i] * share),
            ):
                sums[q, bin_, top, left] += part * (1 - down) * (1 - across)
                sums[q, bin_, top, right] += part * (1 - down) * across
                sums[q, bin_, bottom, left] += part * down * (1 - across)
                sums[q, bin_, bottom, right] += part * down * across


@kernel
def _gather(
    sums: Floats, rows: Floats, cols: Floats, angle: Floats, values: Floats, start: int, stop: int
) -> None:
    quantities, bins, height, width = sums.shape
    for i in range(start, stop):
        top, bottom, down = _between(rows[i], height)
        left, right, across = _between(cols[i], width)
        first, second, share = _bins_beside(angle[i], bins)
        for q in range(quantities):
            value = 0.0
            for bin_, part in ((first, np.float32(1) - share), (second, share)):
                above = sums[q, bin_, top, left] * (1 - across) + sums[q, bin_, top, right] * across
                below = (
                    sums[q, bin_, bottom, left] * (1 - across)
                    + sums[q, bin_, bottom, right] * across
                )
                value += part * (above * (1 - down) + below * down)
            values[q, i] = value


@kernel
def _add_harmonics(
    rows: Floats, cols: Floats, angle: Floats, weights: Floats, planes: Floats
) -> None:
    for i in range(len(rows)):
        if weights[i] == 0:
            continue
        row, col = int(rows[i] + 0.5), int(cols[i] + 0.5)
        planes[0, row, col] += weights[i]
        if len(planes) == 1:
            continue
        twice = np.float32(2) * angle[i]
        phasor = np.complex64(complex(math.cos(twice), math.sin(twice)))
        term = np.complex64(weights[i])
        for plane in range(1, len(planes), 2):
            term *= phasor
            planes[plane, row, col] += term.real
            planes[plane + 1, row, col] += term.imag
