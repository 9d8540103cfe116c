"""The curvatures of a flow, from how each direction turns between neighbouring points."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Floats
from .jit import inline, kernel
from .parallel import in_bands
from .simd import LANES, Vector, load, store, where, zeros
from .simd_math import cos_sin, shortest_turn

_RADIAN = math.pi / 180


class _Stencil(NamedTuple):
    """The arguments of `curvatures`, for its kernel."""

    down: float
    across: float
    period: float
    jump: float
    isolated: float


def curvatures(
    angle: Array,
    pitch: tuple[float, ...],
    period: float,
    jump: float,
    *,
    isolated: float = math.nan,
) -> tuple[Floats, Floats]:
    """Bend and splay, in radians per pixel (Ben-Shahar and Zucker 2003, equation 3).

    `angle` is ``(directions, rows, cols)``, in degrees, at points `pitch` pixels apart. Each
    direction is continued, at each adjacent point, by one that is under `jump` degrees away: the
    nearest. Along an axis where neither side continues it, its rate of turn is `isolated`.
    """
    bend, splay = np.empty((2, *angle.shape), np.float32)
    padded = np.full(np.add(angle.shape, (0, 2, 2)), np.nan, np.float32)
    padded[:, 1:-1, 1:-1] = angle
    down, across = map(float, pitch)
    stencil = _Stencil(down, across, float(period), float(jump), float(isolated))
    in_bands(partial(_fill, padded, stencil, bend, splay), angle.shape[1], values=angle.size)
    return bend, splay


@kernel
def _fill(
    angle: Floats, stencil: _Stencil, bend: Floats, splay: Floats, start: int, stop: int
) -> None:
    """`angle` has a rim of NaN."""
    for rank in range(len(angle)):
        for row in range(start, stop):
            for col in range(0, bend.shape[2], LANES):
                own, at = load(angle, (rank, row + 1, col + 1)), (row + 1, col + 1)
                right = _turn_rate(angle, stencil, own, at, (0, 1)) / stencil.across
                up = _turn_rate(angle, stencil, own, at, (-1, 0)) / stencil.down
                cos, sin = cos_sin(own * _RADIAN)
                store(bend, (rank, row, col), right * cos + up * sin)
                store(splay, (rank, row, col), up * cos - right * sin)


@inline
def _turn_rate(
    angle: Floats, stencil: _Stencil, own: Vector, at: tuple[int, int], step: tuple[int, int]
) -> Vector:
    """Radians per `step`: a central difference, or else a one-sided one."""
    total = count = zeros()
    for side in (-1, 1):
        row, col, nearest = at[0] + side * step[0], at[1] + side * step[1], zeros() + stencil.jump
        for rank in range(len(angle)):
            turn = shortest_turn(load(angle, (rank, row, col)), own, stencil.period)
            nearest = where(abs(turn) < abs(nearest), turn, nearest)
        continues = abs(nearest) < stencil.jump
        total += where(continues, side * nearest, 0.0)
        count += where(continues, 1.0, 0.0)
    return where(count > 0.0, total / count * _RADIAN, stencil.isolated)
