"""The one map from angle to colour, and the wheel that explains it."""

import numpy as np
from numpy.typing import ArrayLike

from ..core.angles import AXIAL, from_vector
from ..core.arrays import Array, Floats

#: The colours of defects, by their charge.
POSITIVE, NEGATIVE = "#ff5a36", "#1ab4e8"
#: For the lines of a plot: those of Okabe and Ito's colours that show on both white and dark grey.
SERIES = ("#3d9bd9", "#e69f00", "#009e73", "#cc79a7", "#d55e00")

_HOLE = 0.55  # as a share of the wheel's width


def to_bytes(levels: Array) -> Array:
    """Levels from 0 to 1 as an 8-bit image."""
    image: Array = np.rint(255 * levels.clip(0, 1)).astype(np.uint8)
    return image


def angle_colours(angle: ArrayLike, period: ArrayLike = AXIAL) -> Floats:
    """RGBA ``(..., 4)`` from 0 to 1: red at 0, green a third of the period on, then blue.

    NaN is transparent. Three shifted sines make hues that, unlike HSV's, have no bright bands
    to pass for edges, and no blue too dark to see on a fluorescence image.
    """
    turn = np.asarray(np.divide(angle, period), np.float32)[..., None]
    known = np.isfinite(turn)
    peaks = np.arange(3, dtype=np.float32) / 3
    rgb = np.cos(np.pi * (np.where(known, turn, 0) - peaks)) ** 2
    return np.concatenate([rgb * known, known], axis=-1, dtype=np.float32)


def direction_colours(azimuth: ArrayLike, elevation: ArrayLike) -> Floats:
    """The colours of directions in space: the azimuth's, fading to white along z."""
    colours = angle_colours(azimuth)
    upright = np.sin(np.radians(np.nan_to_num(np.asarray(elevation, np.float32))))[..., None] ** 4
    return np.asarray(colours + upright * (colours[..., 3:] - colours))


def angle_palette(count: int = 65) -> Floats:
    """RGBA colours from 0 to one period, both ends included, for a colour map to interpolate."""
    return angle_colours(np.linspace(0, 1, count), 1.0)


def colour_wheel(size: int = 128, period: float = AXIAL) -> Floats:
    """An RGBA ring, `size` pixels wide, on which each direction from the centre has its colour."""
    offsets = np.moveaxis(np.indices((size, size)), 0, -1) - (size - 1) / 2
    radius = np.linalg.norm(offsets, axis=-1)
    wheel = angle_colours(from_vector(offsets), period)
    wheel[..., 3] = np.minimum(size / 2 - radius, radius - _HOLE * size / 2 + 1).clip(0, 1)
    return wheel


def disc_directions(size: int) -> tuple[Array, Array]:
    """The azimuth and elevation at each pixel of an equal-area map of the upper hemisphere.

    It is seen along z, as the image is. The elevation is NaN outside it.
    """
    offsets = (np.moveaxis(np.indices((size, size)), 0, -1) - (size - 1) / 2) / (size / 2)
    height = 1 - (offsets**2).sum(axis=-1)
    return from_vector(offsets), np.degrees(np.arcsin(np.where(height < 0, np.nan, height)))


def colour_disc(size: int = 128) -> Floats:
    """An RGBA disc, `size` pixels wide, on which each of `disc_directions` has its colour."""
    azimuth, elevation = disc_directions(size)
    return direction_colours(np.where(np.isnan(elevation), np.nan, azimuth), elevation)
