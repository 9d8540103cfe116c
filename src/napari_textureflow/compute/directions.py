"""Directions in space, as vectors."""

import numpy as np

from ..core.angles import to_direction
from ..core.arrays import AnyArray
from .parallel import in_bands

_BAND = 1 << 15  # stays in the cache


def unit_vectors(azimuth: AnyArray, elevation: AnyArray) -> AnyArray:
    """``(..., 3)`` in (z, y, x) order. They are lazy if the angles are."""
    if not isinstance(azimuth, np.ndarray):
        return np.stack(to_direction(azimuth, elevation), axis=-1)
    turns, rises, out = azimuth.ravel(), elevation.ravel(), np.empty((azimuth.size, 3), np.float32)

    def fill(start: int, stop: int) -> None:
        np.stack(to_direction(turns[start:stop], rises[start:stop]), -1, out=out[start:stop])

    in_bands(fill, len(out), most=_BAND, values=out.size)
    return out.reshape(*azimuth.shape, 3)
