"""The width of a line element: the distance between the steepest slopes on its two sides.

That is a flat fibre's diameter, twice the sigma of a Gaussian one, and half the spacing of stripes.
"""

import math
from functools import partial

import numpy as np

from ...compute.gaussian import bilinear
from ...compute.jit import inline, kernel
from ...compute.parallel import in_bands
from ...compute.pyramid import Level
from ...core.arrays import Floats
from .elements import Elements

#: The profile across an element has this many samples to a wavelength, and to either side of it.
_SAMPLES, _SIDE = 8, 7


def measure_widths(elements: Elements, wavelength: float, level: Level) -> tuple[Floats, Floats]:
    """Each element's width in pixels, and the rise over a quarter wavelength of its gentler side.

    The profiles are read from `level`. The rise is 0 for an element that counts for no length.
    """
    pitch = level.grid.step[0]
    rows, cols = (
        (at - np.float32(start)) / np.float32(pitch)
        for at, start in zip(elements[:2], level.grid.origin, strict=True)
    )
    out = np.zeros((2, len(rows)), np.float32)
    gap = wavelength / _SAMPLES
    work = partial(
        _measure, level.pixels, rows, cols, elements.angle, elements.length, gap / pitch, out
    )
    in_bands(work, len(rows), values=32 * len(rows))
    return np.maximum(out[0], 1) * np.float32(gap), out[1]


@inline
def _steepest(slopes: Floats, sign: int, start: int, stop: int) -> tuple[float, float]:
    """The place, by a parabola, and the size of the greatest of ``sign * slopes[start:stop]``."""
    at, best = start, -math.inf
    for k in range(start, stop):
        # Of equal slopes, as stripes have, the nearest is the element's own.
        merit = sign * slopes[k] * (1 - 0.05 * abs(k - len(slopes) // 2))
        if merit > best:
            at, best = k, merit
    before, here, after = slopes[at - 1], slopes[at], slopes[at + 1]
    offset = (before - after) / (2 * (before - 2 * here + after) - sign * 1e-12)
    return at + min(max(offset, -0.5), 0.5), best


@kernel
def _measure(
    pixels: Floats,
    rows: Floats,
    cols: Floats,
    angle: Floats,
    length: Floats,
    gap: float,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    profile = np.empty(2 * _SIDE + 1, np.float32)
    slopes = np.empty(2 * _SIDE - 1, np.float32)
    middle = _SIDE - 1
    for i in range(start, stop):
        if length[i] == 0:
            continue
        cos, sin = gap * math.cos(angle[i]), gap * math.sin(angle[i])
        profile[:] = 0
        for along in (-_SIDE, 0, _SIDE):
            for k in range(len(profile)):
                row, col = (
                    rows[i] + (k - _SIDE) * cos - along * sin,
                    cols[i] + (k - _SIDE) * sin + along * cos,
                )
                profile[k] += bilinear(pixels, 0, row, col) / 3
        for k in range(len(slopes)):
            slopes[k] = profile[k + 2] - profile[k]
        if np.isnan(slopes.sum()):
            continue
        for sign in (1, -1):  # a bright line, or a dark one
            first, rise = _steepest(slopes, sign, 1, middle + 1)
            last, fall = _steepest(slopes, -sign, middle, len(slopes) - 1)
            if min(rise, fall) > out[1, i]:
                out[0, i], out[1, i] = last - first, min(rise, fall)
