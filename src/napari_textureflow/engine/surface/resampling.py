"""Carrying an image through a map that may stretch, shrink and tear it."""

import math

import numpy as np

from ...compute.cubic import cubic
from ...compute.jit import inline, kernel
from ...compute.parallel import in_bands
from ...core.arrays import Floats
from ...core.progress import Progress, silent

#: The most probes to either side of a pixel's centre, along each axis.
_MOST_PROBES = 24
#: A step of a map crosses a cut if it is this many times as long as the one before or after it.
_CUT = 3.0


def resample(
    image: Floats, places: Floats, *, wrap: bool = False, progress: Progress = silent
) -> Floats:
    """An image ``(rows, cols, channels)`` at places ``(height, width, 2)``; NaN where they are.

    Each pixel averages its footprint, however long and slanted, so nothing is aliased. Beyond its
    border the image repeats if `wrap`, and otherwise its border goes on.
    """
    image, places = (np.ascontiguousarray(one, np.float32) for one in (image, places))
    out = np.full((*places.shape[:2], image.shape[2]), np.nan, np.float32)

    def band(start: int, stop: int) -> None:
        _resample(image, places, wrap, start, stop, out)

    in_bands(band, len(out), progress, most=256, values=out.size)
    return out


def invert(places: Floats, shape: tuple[int, ...]) -> Floats:
    """``(*shape, 2)``: the index into `places` at which it is each (row, col), or else NaN.

    Where several have one place, as under a fold, the one that shows it largest is taken.
    """
    indices = np.full((*shape, 2), np.nan, np.float32)
    _rasterise(
        np.ascontiguousarray(places, np.float32), indices, np.full(shape, np.inf, np.float32)
    )
    return indices


@inline
def _step(places: Floats, row: int, col: int, down: int, right: int) -> complex:
    """To the next pixel, as row + i col: the shorter of the steps on either side, so not a cut."""
    best, least = 0j, math.inf
    for side in (-1, 1):
        r, c = row + side * down, col + side * right
        if 0 <= r < places.shape[0] and 0 <= c < places.shape[1]:
            v, u = places[r, c, 0] - places[row, col, 0], places[r, c, 1] - places[row, col, 1]
            if v * v + u * u < least:
                best, least = complex(side * v, side * u), v * v + u * u
    return best


@inline
def _within(index: int, size: int, wrap: bool) -> int:
    if 0 <= index < size:
        return index
    return index % size if wrap else min(max(index, 0), size - 1)


@inline
def _squared(step: complex) -> float:
    return step.real**2 + step.imag**2


@inline
def _probes(step: complex) -> tuple[int, float]:
    """How many probes lie to either side, and the share of a step at which their weight is 0.

    They make a tent whose variance, with the source's own, is that of one of the result's pixels.
    """
    length = math.sqrt(_squared(step))
    reach = 1.3 * math.sqrt(max(length * length - 1, 0.0))
    return min(int(reach), _MOST_PROBES), reach / max(length, 1.0)


@kernel
def _resample(
    image: Floats, places: Floats, wrap: bool, start: int, stop: int, out: Floats
) -> None:
    rows, cols, channels = image.shape
    for row in range(start, stop):
        for col in range(places.shape[1]):
            if math.isnan(places[row, col, 0]):
                continue
            down, right = _step(places, row, col, 1, 0), _step(places, row, col, 0, 1)
            (tall, height), (wide, width) = _probes(down), _probes(right)
            # A lone probe is bicubic. Many are blurred anyway, and bilinear is enough.
            extra, total = int(tall + wide == 0), 0.0
            for channel in range(channels):
                out[row, col, channel] = 0
            for i in range(-tall, tall + 1):
                for j in range(-wide, wide + 1):
                    a, b = i / (tall + 1), j / (wide + 1)
                    offset = down * (a * height) + right * (b * width)
                    y, x = places[row, col, 0] + offset.real, places[row, col, 1] + offset.imag
                    top, left = math.floor(y), math.floor(x)
                    for r in range(top - extra, top + extra + 2):
                        share = (1 - abs(a)) * (1 - abs(b))
                        share *= cubic(y - r) if extra else 1 - abs(y - r)
                        at = _within(r, rows, wrap)
                        for c in range(left - extra, left + extra + 2):
                            weight = share * (cubic(x - c) if extra else 1 - abs(x - c))
                            to, total = _within(c, cols, wrap), total + weight
                            for channel in range(channels):
                                out[row, col, channel] += weight * image[at, to, channel]
            for channel in range(channels):
                out[row, col, channel] /= total


@kernel
def _rasterise(places: Floats, indices: Floats, areas: Floats) -> None:
    """Draw the two triangles of each cell, unless a cut runs through them."""
    for row in range(places.shape[0] - 1):
        for col in range(places.shape[1] - 1):
            for half in range(2):
                r, c, side = row + half, col + half, 1 - 2 * half
                y, x = places[r, c, 0], places[r, c, 1]
                down = complex(places[r + side, c, 0] - y, places[r + side, c, 1] - x)
                right = complex(places[r, c + side, 0] - y, places[r, c + side, 1] - x)
                area = down.real * right.imag - down.imag * right.real
                if not (
                    area > 0
                    and _squared(down) <= _CUT**2 * _squared(_step(places, r, c, 1, 0))
                    and _squared(right) <= _CUT**2 * _squared(_step(places, r, c, 0, 1))
                ):
                    continue
                top = max(math.ceil(y + min(down.real, right.real, 0.0) - 1e-4), 0)
                left = max(math.ceil(x + min(down.imag, right.imag, 0.0) - 1e-4), 0)
                bottom = min(math.floor(y + max(down.real, right.real, 0.0)) + 1, areas.shape[0])
                end = min(math.floor(x + max(down.imag, right.imag, 0.0)) + 1, areas.shape[1])
                for i in range(top, bottom):
                    for j in range(left, end):
                        a = ((i - y) * right.imag - (j - x) * right.real) / area
                        b = ((j - x) * down.real - (i - y) * down.imag) / area
                        if min(a, b, 1 - a - b) > -1e-3 and area < areas[i, j]:
                            indices[i, j, 0], indices[i, j, 1] = r + side * a, c + side * b
                            areas[i, j] = area
