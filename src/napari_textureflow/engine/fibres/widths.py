"""The width of a line element: the distance between the steepest slopes on its two sides.

That is a flat fibre's diameter, twice the sigma of a Gaussian one, and half the spacing of stripes.
"""

import math

import numpy as np

from ...compute.jit import Index, inline, kernel
from ...compute.parallel import in_bands
from ...compute.pyramid import Level
from ...compute.simd import LANES, Vector, aligned, is_number, load, store, where, zeros
from ...compute.simd_math import bilinear, cos_sin
from ...core.arrays import Floats
from ...core.lattice import Lattice
from .elements import Elements

#: The profile across an element has this many samples to a wavelength, and to either side of it.
_SAMPLES, _SIDE = 8, 7
#: An element that counts for less length, in cells, has next to no say in a width.
_SLIGHT = 0.02


def measure_widths(
    elements: Elements, cells: Lattice, wavelength: float, level: Level
) -> tuple[Floats, Floats]:
    """Each element's width in pixels, and the rise over a quarter wavelength of its gentler side.

    The profiles are read from `level`. The rise is 0 for an element of slight length.
    """
    pixels, grid, _ = level
    scale, gap = cells.step[0] / grid.step[0], wavelength / _SAMPLES
    top, left = (float(grid.index(axis, cells.along(axis))[0]) for axis in (0, 1))
    out = np.zeros((2, len(elements.row)), np.float32)

    def measure(start: int, stop: int) -> None:
        at = start + np.flatnonzero(elements.length[start:stop] > _SLIGHT * cells.step[0])
        rows, cols = top + scale * elements.row[at], left + scale * elements.col[at]
        found, profile = np.empty((2, len(at)), np.float32), aligned(2 * _SIDE + 1, LANES)
        _measure(pixels, rows, cols, elements.angle[at], gap / grid.step[0], profile, found)
        out[0, at], out[1, at] = found

    in_bands(measure, out.shape[1], values=8 * out.size)
    return np.maximum(out[0], 1) * np.float32(gap), out[1]


@inline
def _steepest(profile: Floats, sign: int, start: Index, stop: Index) -> tuple[Vector, Vector]:
    """The place, by a parabola, and the size of the greatest of some slopes times `sign`."""
    place, best = 0.0, -math.inf
    for k in range(start, stop):
        before = load(profile, k) - load(profile, k - 2)
        here = load(profile, k + 1) - load(profile, k - 1)
        after = load(profile, k + 2) - load(profile, k)
        offset = (before - after) / (2.0 * (before - 2.0 * here + after) - sign * 1e-12)
        # Of equal slopes, as stripes have, the nearest is the element's own.
        merit = here * (sign * (1 - 0.05 * abs(k - _SIDE)))
        place = where(merit > best, k + min(max(offset, -0.5), 0.5), place)
        best = max(merit, best)
    return place, best


@kernel
def _measure(
    pixels: Floats,
    rows: Floats,
    cols: Floats,
    angle: Floats,
    gap: float,
    profile: Floats,
    out: Floats,
) -> None:
    """Fill `out` with the width, in samples `gap` apart, and the rise of the lines at these places.

    `profile` is room for 16 lines' samples, each the mean of three along its line.
    """
    for at in range(0, len(rows), LANES):
        cos, sin = cos_sin(load(angle, at))
        down, right, total = gap * cos, gap * sin, zeros()
        for k in range(len(profile)):
            row, col = load(rows, at) + (k - _SIDE) * down, load(cols, at) + (k - _SIDE) * right
            mean = zeros()
            for along in range(-_SIDE, _SIDE + 1, _SIDE):
                mean += bilinear(pixels, np.int64(0), row - along * right, col + along * down) / 3.0
            store(profile, k, mean)
            total += mean
        width = height = zeros()
        for sign in (1, -1):  # a bright line, or a dark one
            first, rise = _steepest(profile, sign, np.int64(2), np.int64(_SIDE + 1))
            last, fall = _steepest(profile, -sign, np.int64(_SIDE), len(profile) - 2)
            better = (min(rise, fall) > height) & is_number(total)
            width = where(better, last - first, width)
            height = where(better, min(rise, fall), height)
        store(out, (0, at), width)
        store(out, (1, at), height)
