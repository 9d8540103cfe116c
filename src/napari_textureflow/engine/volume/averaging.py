"""Averaging votes as widely as the flow allows, and never across a boundary.

Each pass averages a cell with its 26 neighbours at some stride, each weighted by how well its
direction fits the cell's own tensor (adaptive weights, after Polzehl and Spokoiny). So the window
follows a single fibre in a network, stops at a ply's edge, and is widest in noise.
"""

import numpy as np

from ...compute.gaussian import TINY
from ...compute.jit import kernel
from ...core.arrays import Floats
from .tensors import RUN, Axes, f32, pointwise, u64


def average(values: Floats, axes: Axes, stride: int, tolerance: float) -> Floats:
    """One pass over tensors, whose `axes` are given.

    A neighbour has no weight once its direction adds `tolerance` times the cell's least misfit.
    """
    out = np.empty_like(values)
    arrays = values, axes.least[None], axes.direction, out
    pointwise(_average, *arrays, shape=values.shape[1:], stride=stride, tolerance=f32(tolerance))
    return out


@kernel
def _average(
    values: Floats,
    least: Floats,
    direction: Floats,
    out: Floats,
    shape: tuple[int, int, int],
    stride: int,
    tolerance: f32,
    start: int,
    stop: int,
) -> None:
    _, height, width = shape
    own, sums = np.empty((6, RUN), f32), np.empty((7, RUN), f32)
    place = np.empty((2, RUN), f32)  # from the middle of the plane
    for first in range(start, stop, RUN):
        count = min(RUN, stop - first)
        for i in range(u64(count)):
            at = u64(first) + i
            scale = f32(1) / (tolerance * least[0, at] + TINY)
            for c in range(3):
                own[c, i] = (values[c, at] - least[0, at]) * scale
                own[3 + c, i] = f32(2) * values[3 + c, at] * scale
        row, col = first // width % height, first % width
        for i in range(count):
            place[0, i], place[1, i] = row - (height - 1) / 2, col - (width - 1) / 2
            col += 1
            if col == width:
                row, col = (row + 1 if row + 1 < height else 0), 0
        sums[:] = 0
        for neighbour in range(27):
            dz, dy, dx = neighbour // 9 - 1, neighbour // 3 % 3 - 1, neighbour % 3 - 1
            shift = first + stride * ((dz * height + dy) * width + dx)
            down, across = f32(stride * dy), f32(stride * dx)
            low, high = max(-shift, 0), min(count, values.shape[1] - shift)
            for i in range(u64(low), u64(max(low, high))):
                at = u64(shift) + i
                z, y, x = direction[0, at], direction[1, at], direction[2, at]
                misfit = z * (own[0, i] * z + own[3, i] * y + own[4, i] * x)
                misfit += y * (own[1, i] * y + own[5, i] * x) + own[2, i] * x * x
                inside = (abs(place[0, i] + down) < f32(height / 2)) & (
                    abs(place[1, i] + across) < f32(width / 2)
                )
                weight = min(max(f32(1) - misfit, f32(0)), f32(1)) if inside else f32(0)
                weight *= weight
                for c in range(6):
                    sums[c, i] += weight * values[c, at]
                sums[6, i] += weight
        for c in range(6):
            for i in range(u64(count)):
                out[c, u64(first) + i] = sums[c, i] / (sums[6, i] + TINY)


def residuals(tensors: Floats, direction: Floats) -> Floats:
    """``T - P T P``, with P the projection across the direction: what the direction leaves out."""
    out = np.empty_like(tensors)
    pointwise(_residuals, tensors, direction, out)
    return out


@kernel
def _residuals(t: Floats, direction: Floats, out: Floats, start: int, stop: int) -> None:
    for i in range(u64(start), u64(stop)):
        z, y, x = direction[0, i], direction[1, i], direction[2, i]
        a = t[0, i] * z + t[3, i] * y + t[4, i] * x
        b = t[3, i] * z + t[1, i] * y + t[5, i] * x
        c = t[4, i] * z + t[5, i] * y + t[2, i] * x
        half = f32(0.5) * (a * z + b * y + c * x)
        a, b, c = a - half * z, b - half * y, c - half * x
        out[0, i], out[1, i], out[2, i] = f32(2) * a * z, f32(2) * b * y, f32(2) * c * x
        out[3, i], out[4, i], out[5, i] = a * y + b * z, a * x + c * z, b * x + c * y
