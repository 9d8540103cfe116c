"""The pixels that pieces are cut from."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...compute.distance import depth_inside, nearest_true
from ...core.arrays import Array, Floats

#: How far, as a share of its radius, a piece's rim may be pulled along each axis.
MOST_PULL = 0.11
# Besides its pull, a piece reads past its radius by a move of one pixel and the bicubic's taps.
_MARGIN = 4
# A piece's radius, as a share of that of the largest disc in the example.
_PIECE_SHARE = 0.6
_LEVELS_PER_OCTAVE = 2


class Raster(NamedTuple):
    """An image as kernels read it: ``(pixels, channels)``, with `width` pixels to a row."""

    colours: Floats
    width: int


class Example:
    """One texture, with its shading removed, that can be read at any size without aliasing."""

    def __init__(self, plane: Floats) -> None:
        """`plane` is ``(height, width, channels)`` with square pixels, NaN outside the mask."""
        margin = _MARGIN + math.ceil(MOST_PULL * min(plane.shape[:2]))
        margins = (margin, margin), (margin, margin), (0, 0)
        padded = np.pad(unshaded(plane), margins, constant_values=np.nan)
        inside = np.isfinite(padded[..., 0])
        room = ndimage.distance_transform_edt(inside)
        self._pixels = padded[nearest_true(inside)]
        self._levels: dict[int, Raster] = {}
        self.channels: int = padded.shape[2]
        #: The radius of a piece: large enough to carry structure, small enough to leave a choice.
        self.radius = float(_PIECE_SHARE * room.max())
        #: The flat indices of the places around which a whole piece fits.
        self.origins: Array = np.flatnonzero(room >= self.radius)

    def at_scale(self, scale: float) -> Raster:
        """The texture, blurred as much as showing it at `scale` needs."""
        level = max(0, round(-_LEVELS_PER_OCTAVE * math.log2(scale)))
        if level not in self._levels:
            sigma = 0.45 * math.sqrt(4 ** (level / _LEVELS_PER_OCTAVE) - 1)
            blurred = ndimage.gaussian_filter(self._pixels, sigma, axes=(0, 1))
            self._levels[level] = Raster(blurred.reshape(-1, self.channels), blurred.shape[1])
        return self._levels[level]


def unshaded(plane: Floats) -> Floats:
    """The plane less its best-fitting ramp, which would make pieces light and dark."""
    inside: Array = np.isfinite(plane.sum(axis=-1))
    terms = np.stack([*np.indices(inside.shape), np.ones(inside.shape)], axis=-1)
    # Tapered, or a stripe at one edge would pass for shading.
    taper = depth_inside(inside)[inside, None] ** 0.75
    ramp = terms @ np.linalg.lstsq(taper * terms[inside], taper * plane[inside])[0]
    ramp -= ramp[inside].mean(axis=0)
    return np.where(inside[..., None], plane - ramp, np.nan).astype(np.float32)
