"""Distances within a mask."""

import numpy as np
from scipy import ndimage

from ..core.arrays import Array


def depth_inside(mask: Array, pitch: tuple[float, ...] | None = None) -> Array:
    """Each point's distance to the nearest that is not in the mask, or is beyond its border."""
    depth: Array = ndimage.distance_transform_edt(np.pad(mask, 1), pitch)[1:-1, 1:-1]
    return depth


def nearest_true(mask: Array) -> tuple[Array, ...]:
    """The index, for each point of a mask, of the nearest one that is true."""
    return tuple(ndimage.distance_transform_edt(~mask, return_distances=False, return_indices=True))
