"""Shaping a piece to the flow, and choosing its part of the example.

Offsets and gradients are complex, x + iy with y up, so that a turn is a product.
"""

import math
from typing import NamedTuple

import numpy as np

from ...compute.cubic import cubic
from ...compute.jit import inline, kernel
from ...compute.regression import PlaneSums, fit_plane
from ...compute.turns import shortest_turn
from ...core.arrays import Array, Floats
from .example import Raster

# A piece stops where the flow leaves its model by this many radians, or by this factor in size.
_MOST_TURN = 0.4
_MOST_GROWTH = 1.5
# Bending a piece stretches one side. It shrinks, down to a limit, to keep the stretch to this.
_MOST_STRETCH = 0.3
_LEAST_SHRINK = 0.4
# At most this many painted pixels are compared with each part of the example.
_PROBES = 96


class Poses(NamedTuple):
    """How the texture should lie at each pixel of the canvas."""

    #: In radians; NaN where nothing is to be painted.
    rotation: Floats
    #: The length of one of the example's pixels.
    scale: Floats
    #: Of the rotation.
    period: float
    #: A canvas pixel's width + i height, in the same unit of length.
    aspect: complex


class Canvas(NamedTuple):
    """The picture so far, flat: ``(pixels, channels)``, and whether each pixel has paint."""

    colours: Floats
    painted: Array


class Piece(NamedTuple):
    """A bent disc of the canvas, and the disc of the example that it shows."""

    #: Flat indices into the canvas.
    pixels: Array
    #: For each, its offset from the centre of the example's disc, in the example's pixels.
    offsets: Array
    #: Of that disc.
    radius: float


def shape_piece(poses: Poses, row: int, col: int, radius: float) -> tuple[Piece, float]:
    """The piece around a pixel, up to `radius` large in the example, and its painted radius."""
    size = float(poses.scale[row, col])
    reach = radius * size
    bend = fit_bend(poses, row, col, reach)
    reach *= max(_LEAST_SHRINK, _MOST_STRETCH / max(abs(bend) * reach, _MOST_STRETCH))
    return Piece(*lay_out(poses, row, col, reach, bend), reach / size), reach


@kernel
def fit_bend(poses: Poses, row: int, col: int, reach: float) -> complex:
    """The gradient of the rotation within `reach` of a pixel, in radians per unit of length.

    Pixels beyond a discontinuity do not count.
    """
    rotation, _, period, aspect = poses
    height, width = rotation.shape
    xx = yy = xy = xt = yt = 0.0
    for i in range(-3, 4):
        down = int(i * reach / (4 * aspect.imag))
        for j in range(-3, 4):
            right = int(j * reach / (4 * aspect.real))
            if 0 <= row + down < height and 0 <= col + right < width:
                turn = shortest_turn(rotation[row + down, col + right], rotation[row, col], period)
                if abs(turn) < 1.5 * _MOST_TURN:
                    x, y = right * aspect.real, -down * aspect.imag
                    xx, yy, xy = xx + x * x, yy + y * y, xy + x * y
                    xt, yt = xt + x * turn, yt + y * turn
    # The plane passes through the pixel's own rotation, so its sums have no first-order terms.
    plane = fit_plane(PlaneSums(1.0, 0.0, 0.0, yy, xy, xx, 0.0, yt, xt), 1e-3 * reach * reach)
    return complex(plane.slope_x, plane.slope_y)


@kernel
def lay_out(poses: Poses, row: int, col: int, reach: float, bend: complex) -> tuple[Array, Array]:
    """The `Piece.pixels` and `Piece.offsets` of the piece of radius `reach` around a pixel.

    Its map, z - i conj(bend) z^2 / 2, is conformal: it turns as the flow does, and shears nothing.
    """
    rotation, scale, period, aspect = poses
    height, width = rotation.shape
    room = min(math.ceil(2.5 * reach + 1) ** 2, rotation.size)
    pixels, offsets = np.empty(room, np.int64), np.empty(room, np.complex64)
    angle, size = rotation[row, col], scale[row, col]
    to_example = complex(math.cos(angle) / size, -math.sin(angle) / size)
    half_curl = complex(-0.5 * bend.imag, -0.5 * bend.real)
    tall, wide = int(1.25 * reach / aspect.imag), int(1.25 * reach / aspect.real)
    count = 0
    for r in range(max(row - tall, 0), min(row + tall + 1, height)):
        for c in range(max(col - wide, 0), min(col + wide + 1, width)):
            z = complex((c - col) * aspect.real, (row - r) * aspect.imag)
            bent = z + half_curl * z * z
            expected = angle + bend.real * z.real + bend.imag * z.imag
            if (
                bent.real**2 + bent.imag**2 < reach * reach
                and abs(shortest_turn(rotation[r, c], expected, period)) < _MOST_TURN
                and size / _MOST_GROWTH < scale[r, c] < size * _MOST_GROWTH
            ):
                pixels[count], offsets[count] = r * width + c, bent * to_example
                count += 1
    return pixels[:count], offsets[:count]


@inline
def _mismatch(example: Floats, start: int, shifts: Array, wanted: Floats, enough: float) -> float:
    """The sum of squared differences from `wanted`, given up once it is over `enough`."""
    total = 0.0
    for probe in range(len(shifts)):
        for channel in range(example.shape[1]):
            total += (example[start + shifts[probe], channel] - wanted[probe, channel]) ** 2
        if total > enough:
            break
    return total


@kernel
def match(
    source: Raster, origins: Array, handicaps: Floats, target: Canvas, piece: Piece
) -> tuple[float, float]:
    """The row and column in the example, near one of `origins`, that best continues the canvas.

    `origins` are flat indices. The mismatch of each is multiplied by its handicap.
    """
    (example, width), (canvas, painted), (pixels, offsets, _) = source, target, piece
    overlap = 0
    for pixel in pixels:
        overlap += painted[pixel]
    stride = overlap // _PROBES + 1
    shifts = np.empty((overlap + stride - 1) // stride, np.int64)
    wanted = np.empty((len(shifts), canvas.shape[1]), np.float32)
    seen = 0
    for index in range(len(pixels)):
        if painted[pixels[index]]:
            if seen % stride == 0:
                down, right = 0.5 - offsets[index].imag, 0.5 + offsets[index].real
                shifts[seen // stride] = math.floor(down) * width + math.floor(right)
                for channel in range(canvas.shape[1]):
                    wanted[seen // stride, channel] = canvas[pixels[index], channel]
            seen += 1

    best, least = origins[0], math.inf
    for index in range(len(origins)):
        cost = _mismatch(example, origins[index], shifts, wanted, least / handicaps[index])
        if cost * handicaps[index] < least:
            best, least = origins[index], cost * handicaps[index]

    # A parabola along each axis moves the origin by up to a pixel.
    here = _mismatch(example, best, shifts, wanted, math.inf)
    moves = np.empty(2, np.float32)
    for axis in range(2):
        step = 1 if axis else width
        before = _mismatch(example, best - step, shifts, wanted, math.inf)
        after = _mismatch(example, best + step, shifts, wanted, math.inf)
        bow = max(before + after - 2 * here, abs(before - after) / 2 + 1e-20)
        moves[axis] = (before - after) / (2 * bow)
    return best // width + moves[0], best % width + moves[1]


@kernel
def sample(source: Raster, origin: tuple[float, float], offsets: Array) -> Floats:
    """The example's colours at `offsets` from a row and column, by bicubic interpolation."""
    (example, width), (row, col) = source, origin
    colours = np.empty((len(offsets), example.shape[1]), np.float32)
    for index in range(len(offsets)):
        r, c = row - offsets[index].imag, col + offsets[index].real
        top, left = math.floor(r) - 1, math.floor(c) - 1
        w0, w1 = cubic(c - left), cubic(c - left - 1)
        w2, w3 = cubic(c - left - 2), cubic(c - left - 3)
        for channel in range(example.shape[1]):
            total = 0.0
            for tap in range(top, top + 4):
                at = tap * width + left
                line = w0 * example[at, channel] + w1 * example[at + 1, channel]
                line += w2 * example[at + 2, channel] + w3 * example[at + 3, channel]
                total += cubic(r - tap) * line
            colours[index, channel] = total
    return colours
