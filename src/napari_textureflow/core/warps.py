"""Local linear maps ``(..., 2, 2)`` from a patch to an image, with x right and y up.

A flow holds such a map as a turn, then a stretch along some axis of the image, and a scale. Nothing
but the turn changes when the patch is turned by its period, and the turn is held as its difference
from the flow's rotation. So all the parts can be averaged as plain numbers, and follow the angle
when relaxation moves it.
"""

import math
from collections.abc import Mapping

import numpy as np

from . import angles
from .arrays import AnyArray, Array, Fields

#: The arrays that hold a warp, beside the angle.
ARRAYS = ("scale", "stretch", "strain_cos", "strain_sin", "skew")


def decompose(warp: Array, rotation: Array) -> Fields:
    """The `ARRAYS` of a warp, under which the patch's direction turns by `rotation` degrees."""
    xx, xy, yx, yy = (warp[..., row, col] for row in (0, 1) for col in (0, 1))
    # As a map of complex numbers, the warp is ``z -> conformal * z + mirrored * conj(z)``.
    conformal, mirrored = (xx + yy + 1j * (yx - xy)) / 2, (xx - yy + 1j * (yx + xy)) / 2
    longest, shortest = abs(conformal) + abs(mirrored), abs(conformal) - abs(mirrored)
    axis, strain = np.angle(conformal * mirrored), np.log(longest / shortest) / 2
    return {
        "scale": np.sqrt(longest * shortest),
        "stretch": longest / shortest,
        "strain_cos": strain * np.cos(axis),
        "strain_sin": strain * np.sin(axis),
        "skew": angles.difference(rotation, np.angle(conformal, deg=True), 360),
    }


def compose(arrays: Mapping[str, AnyArray], rotation: AnyArray) -> AnyArray:
    """The inverse of `decompose`. If there is only a scale, the warp has no stretch."""
    turn, root = np.radians(rotation - arrays.get("skew", 0)), arrays.get("stretch", 1) ** 0.5
    axis = np.arctan2(arrays["strain_sin"], arrays["strain_cos"]) if "stretch" in arrays else 0
    even, odd = (arrays["scale"] * (root + sign / root) / 2 for sign in (1, -1))
    a, b = even * np.cos(turn), even * np.sin(turn)
    c, d = odd * np.cos(axis - turn), odd * np.sin(axis - turn)
    return np.stack([np.stack([a + c, d - b], axis=-1), np.stack([b + d, a - c], axis=-1)], axis=-2)


def stretched(angle: Array, arrays: Mapping[str, Array], *, inverse: bool = False) -> Array:
    """What a direction, in degrees, becomes under a warp's stretch alone, or under its inverse."""
    if "stretch" not in arrays:
        return angle
    axis = np.arctan2(arrays["strain_sin"], arrays["strain_cos"])
    size = np.nan_to_num((arrays["stretch"] - 1) / (arrays["stretch"] + 1)) * (-1 if inverse else 1)
    mirrored = size * np.exp(1j * np.nan_to_num(axis - 2 * np.radians(angle)))
    return np.asarray(angle + np.angle(1 + mirrored, deg=True))


def turned(arrays: Mapping[str, Array], old: Array, new: Array) -> Fields:
    """The arrays that change when the patch is turned on its surface from one angle to another."""
    before, after = (stretched(angle, arrays, inverse=True) for angle in (old, new))
    changed = {"skew": arrays["skew"] + (new - after) - (old - before)}
    if "crossing" in arrays:
        second = stretched(old + arrays["crossing"], arrays, inverse=True) + after - before
        changed["crossing"] = angles.wrap(stretched(second, arrays) - new)
    return changed


def seen_direction(warp: Array, direction: float) -> Array:
    """The direction in the image, in degrees, of a line that has this direction in the patch."""
    cos, sin = math.cos(math.radians(direction)), math.sin(math.radians(direction))
    x, y = (warp[..., row, 0] * cos + warp[..., row, 1] * sin for row in (0, 1))
    seen: Array = np.degrees(np.arctan2(y, x))
    return seen
