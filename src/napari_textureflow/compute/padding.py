"""Finding the one value that a program put around a picture, which is no specimen."""

import numpy as np
from scipy import ndimage

from ..core.arrays import Array, Floats

#: Resampling blends padding into this many pixels of the picture.
_BLENDED = 2


def find_padding(plane: Floats) -> Array | None:
    """The pixels around a convex picture, such as a turned or a round one, that have one value."""
    known = np.isfinite(plane)
    rows, cols = np.flatnonzero(known.any(axis=1)), np.flatnonzero(known.any(axis=0))
    if min(len(rows), len(cols)) < 4:
        return None
    corners = [
        plane[np.ix_(down, across)]
        for down in (rows[:2], rows[-2:])
        for across in (cols[:2], cols[-2:])
    ]
    values = [corner[0, 0] for corner in corners if (corner == corner[0, 0]).all()]
    if not values:
        return None
    inside = _convex_hull(known & ~np.isin(plane, values))
    flat = np.count_nonzero(inside[:, 1:] & (np.diff(plane) == 0))
    # A lone fibre on a blank ground is convex too, but small.
    if inside.mean() < 0.1 or flat > 0.5 * inside.sum():
        return None
    return np.asarray(~ndimage.minimum_filter(inside, 2 * _BLENDED + 1))


def mask_padding(voxels: Floats) -> None:
    """Put NaN in a volume's padding, if that goes all along an axis, as around a CT's cylinder."""
    for axis in range(3):
        if (padding := find_padding(voxels.sum(axis=axis))) is not None:
            planes = np.moveaxis(voxels, axis, 0)
            # Fibres on a blank ground fill their projection too.
            if (planes[1:, ~padding] == planes[:-1, ~padding]).mean() < 0.5:
                planes[:, padding] = np.nan


def _convex_hull(region: Array) -> Array:
    from scipy.spatial import ConvexHull

    rows, width = np.flatnonzero(region.any(axis=1)), region.shape[1]
    if not len(rows):
        return region
    ends = region[rows].argmax(axis=1) - 0.5, width - 0.5 - region[rows, ::-1].argmax(axis=1)
    points = [np.column_stack([rows + half, cols]) for cols in ends for half in (-0.5, 0.5)]
    down, across, offset = ConvexHull(np.concatenate(points)).equations.T
    reach = -(np.arange(len(region))[:, None] * down + offset) / np.where(
        abs(across) < 1e-9, 1e-9, across
    )
    left = reach.max(axis=1, where=across <= -1e-9, initial=-np.inf, keepdims=True)
    right = reach.min(axis=1, where=across > -1e-9, initial=np.inf, keepdims=True)
    return np.asarray((np.arange(width) >= left) & (np.arange(width) <= right))
