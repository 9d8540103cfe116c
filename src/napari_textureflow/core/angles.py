"""Arithmetic on angles: degrees, counter-clockwise on screen from the +x (column) axis."""

import numpy as np
from numpy.typing import ArrayLike

from .arrays import AnyArray, Array
from .geometry import pixel_length

#: The period of a direction that has no head or tail, such as a fibre's.
AXIAL = 180.0

_RADIAN = np.float32(np.pi / 180)


def wrap(angle: AnyArray, period: AnyArray = AXIAL) -> AnyArray:
    """`angle` in ``[0, period)``."""
    # Twice, because a tiny negative angle rounds up to the period itself.
    return angle % period % period


def difference(first: AnyArray, second: AnyArray, period: AnyArray = AXIAL) -> AnyArray:
    """The shortest signed turn from `second` to `first`."""
    turn = first - second
    return turn - period * np.rint(turn / period)


def to_vector(angle: ArrayLike, pixel_size: tuple[float, ...] = (1.0, 1.0)) -> Array:
    """Displacements ``(..., 2)`` in rows and columns, one pixel long, along a physical angle."""
    radians = np.radians(angle)
    vector: Array = np.stack([-np.sin(radians), np.cos(radians)], axis=-1)
    return np.asarray(vector * (pixel_length(pixel_size) / np.array(pixel_size)))


def from_vector(vector: ArrayLike, pixel_size: tuple[float, ...] = (1.0, 1.0)) -> Array:
    """The physical angle, in ``[0, 360)``, of displacements ``(..., 2)`` in rows and columns."""
    down, right = np.moveaxis(np.asarray(vector) * pixel_size, -1, 0)
    angle: Array = wrap(np.degrees(np.arctan2(-down, right)), 360.0)
    return angle


def to_direction(azimuth: AnyArray, elevation: AnyArray) -> tuple[AnyArray, AnyArray, AnyArray]:
    """The z, y and x of unit vectors. The elevation rises out of the plane towards higher z."""
    turn, rise = azimuth * _RADIAN, elevation * _RADIAN
    level = np.cos(rise)
    return np.sin(rise), -level * np.sin(turn), level * np.cos(turn)


def from_direction(z: Array, y: Array, x: Array) -> tuple[Array, Array]:
    """The azimuth in ``[0, 180)``, and the elevation, of vectors that have no sign."""
    turn, rise = np.arctan2(-y, x) / _RADIAN, np.arctan2(z, np.sqrt(y * y + x * x)) / _RADIAN
    # The opposite vector is half a turn on, and has the opposite elevation.
    below = turn < 0
    turn += below * np.float32(AXIAL)
    beyond = turn >= AXIAL
    rise *= 1 - np.float32(2) * (below ^ beyond)
    return turn * ~beyond, rise
