"""Elementary functions of `simd` vectors, to about six digits, and interpolation."""

import math

from ..core.arrays import Floats
from .jit import inline
from .simd import Vector, exponent, floor, gather, gather_pairs, power_of_two, where

_LOG_2, _ROOT_2 = math.log(2), math.sqrt(2)


@inline
def log(x: Vector) -> Vector:
    """The natural logarithm of a positive number, by the series of artanh."""
    whole = exponent(x * _ROOT_2)
    power = power_of_two(whole)
    ratio = (x - power) / (x + power)
    square = ratio * ratio
    return whole * _LOG_2 + ratio * (2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))


@inline
def exp(x: Vector) -> Vector:
    """The exponential, kept within the range of float32."""
    x = min(max(x, -87.0), 88.0)
    whole = floor(x / _LOG_2 + 0.5)
    x -= whole * _LOG_2
    series = 1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720)))
    return power_of_two(whole) * (1.0 + x * (1.0 + x * (1 / 2 + x * series)))


@inline
def shortest_turn(to: Vector, start: Vector, period: Vector) -> Vector:
    """The signed turn from `start` to `to`: `angles.difference`, but for ties."""
    turn = to - start
    return turn - period * floor(turn / period + 0.5)


@inline
def cos_sin(angle: Vector) -> tuple[Vector, Vector]:
    """Both, from the series for half the angle."""
    x = (angle - math.tau * floor(angle / math.tau + 0.5)) / 2.0
    s = x * x
    cos = 1.0 - s / 2.0 * (1.0 - s / 12.0 * (1.0 - s / 30.0 * (1.0 - s / 56.0 * (1.0 - s / 91.7))))
    sin = x * (1.0 - s / 6.0 * (1.0 - s / 20.0 * (1.0 - s / 42.0 * (1.0 - s / 73.6))))
    return cos * cos - sin * sin, 2.0 * cos * sin


@inline
def atan2(y: Vector, x: Vector) -> Vector:
    """Within 1e-5 radians (Abramowitz and Stegun 4.4.47)."""
    ratio = min(abs(x), abs(y)) / max(max(abs(x), abs(y)), 1e-30)
    square = ratio * ratio
    series = 0.1801410 + square * (-0.0851330 + square * 0.0208351)
    turn = ratio * (0.9998660 + square * (-0.3302995 + square * series))
    turn = where(abs(y) > abs(x), math.pi / 2 - turn, turn)
    turn = where(x < 0.0, math.pi - turn, turn)
    return where(y < 0.0, -turn, turn)


@inline
def ramp(x: Vector, start: float, stop: float) -> Vector:
    """0 up to `start`, 1 from `stop` on, and linear between."""
    return min(max((x - start) / (stop - start), 0.0), 1.0)


@inline
def bilinear(planes: Floats, plane: Vector, row: Vector, col: Vector) -> Vector:
    """A plane's values between its points. Beyond the border, they are the border's."""
    top, last = floor(row), planes.shape[2] - 1
    if last:
        above, above_right = gather_pairs(planes, (plane, top, col))
        below, below_right = gather_pairs(planes, (plane, top + 1.0, col))
        across = min(max(col - min(floor(max(col, 0.0)), last - 1), 0.0), 1.0)
        above += across * (above_right - above)
        below += across * (below_right - below)
    else:
        above, below = gather(planes, (plane, top, 0)), gather(planes, (plane, top + 1.0, 0))
    return above + (row - top) * (below - above)
