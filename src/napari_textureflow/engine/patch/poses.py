"""Poses: four numbers for the linear map from the upright texture to an image.

The upright texture has its lines along x. The map, with x right and y up, is

    rotation(TURN) @ exp(SIZE) * [[exp(ASPECT), SHEAR], [0, 1]]

so TURN is the direction of the lines in radians, and SIZE is the log of the scale across them.
Plain lines show only these two. ASPECT and SHEAR take a second family of lines, or other detail.
"""

import numpy as np
from numpy.typing import ArrayLike

from ...core import angles
from ...core.arrays import Array

TURN, SIZE, ASPECT, SHEAR = range(4)
#: The weight of each number's square in the size of a change.
METRIC = np.array([1.0, 1.0, 0.5, 0.5])
#: A change in any number that is small beside what a window can tell apart: 5 degrees, or 8%.
SLIGHT = 0.08


def similarity(turn: ArrayLike, size: ArrayLike = 0.0) -> Array:
    """The poses ``(..., 4)`` that only turn and scale."""
    return np.stack(np.broadcast_arrays(turn, size, 0.0, 0.0), axis=-1, dtype=np.float64)


def to_matrices(poses: Array) -> Array:
    """``(..., 2, 2)`` from ``(..., 4)``."""
    size, aspect, shear = np.exp(poses[..., SIZE]), np.exp(poses[..., ASPECT]), poses[..., SHEAR]
    cos, sin = size * np.cos(poses[..., TURN]), size * np.sin(poses[..., TURN])
    matrices = np.empty((*poses.shape[:-1], 2, 2), poses.dtype)
    matrices[..., 0, 0], matrices[..., 0, 1] = cos * aspect, cos * shear - sin
    matrices[..., 1, 0], matrices[..., 1, 1] = sin * aspect, sin * shear + cos
    return matrices


def from_matrices(matrices: Array) -> Array:
    """The inverse of `to_matrices`, which is a QR decomposition."""
    xx, xy, yx, yy = (matrices[..., row, col] for row in (0, 1) for col in (0, 1))
    along, area = xx * xx + yx * yx, xx * yy - xy * yx
    poses = np.empty((*area.shape, 4), matrices.dtype)
    poses[..., TURN], poses[..., SIZE] = np.arctan2(yx, xx), np.log(area / np.sqrt(along))
    poses[..., ASPECT], poses[..., SHEAR] = np.log(along / area), (xx * xy + yx * yy) / area
    return poses


def difference(first: Array, second: Array) -> Array:
    """``first - second``, where a half turn is no turn."""
    gap: Array = first - second
    gap[..., TURN] = angles.difference(gap[..., TURN], 0.0, np.pi)
    return gap


def squared_length(changes: Array) -> Array:
    """How large changes of pose are, under the `METRIC`."""
    squares: Array = changes**2 @ METRIC
    return squares
