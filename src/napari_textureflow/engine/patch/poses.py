"""Poses: four numbers for the linear map from the upright texture to an image.

The upright texture has its lines along x. The map, with x right and y up, is

    rotation(TURN) @ exp(SIZE) * [[exp(ASPECT), SHEAR], [0, 1]]

so TURN is the direction of the lines in radians, and SIZE is the log of the scale across them.
Plain lines show only these two. ASPECT and SHEAR take a second family of lines, or other detail.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from ...compute.jit import doubles, kernel
from ...core import angles
from ...core.arrays import Array

TURN, SIZE, ASPECT, SHEAR = range(4)
#: The weight of each number's square in the size of a change.
METRIC = np.array([1.0, 1.0, 0.5, 0.5])
#: A change in any number that is small beside what a window can tell apart: 5 degrees, or 8%.
SLIGHT = 0.08


def similarity(turn: ArrayLike, size: ArrayLike = 0.0) -> Array:
    """The poses ``(..., 4)`` that only turn and scale."""
    poses = np.zeros((*np.broadcast(turn, size).shape, 4))
    poses[..., TURN], poses[..., SIZE] = turn, size
    return poses


def to_matrices(poses: Array) -> Array:
    """``(..., 2, 2)`` from ``(..., 4)``."""
    return matrices_of(doubles(poses.reshape(-1, 4)), 1.0).reshape(*poses.shape[:-1], 2, 2)


@kernel
def matrices_of(poses: Array, factor: float) -> Array:
    """`to_matrices` of ``(n, 4)`` poses, times a factor."""
    matrices = np.empty((len(poses), 2, 2))
    for index in range(len(poses)):
        turn, size, aspect, shear = poses[index]
        size, aspect = factor * math.exp(size), math.exp(aspect)
        cos, sin = size * math.cos(turn), size * math.sin(turn)
        matrices[index, 0, 0], matrices[index, 0, 1] = cos * aspect, cos * shear - sin
        matrices[index, 1, 0], matrices[index, 1, 1] = sin * aspect, sin * shear + cos
    return matrices


@kernel
def composed(poses: Array, changes: Array) -> Array:
    """The ``(n, 4)`` poses whose matrices are those of `poses` times those of `changes`.

    Only the change's turn has to pass the pose's triangle, which takes a QR decomposition.
    """
    products = np.empty_like(poses)
    for index in range(len(poses)):
        turn, size, aspect, shear = poses[index]
        turned, grown, stretched, sheared = changes[index]
        cos, sin, wide = math.cos(turned), math.sin(turned), math.exp(aspect)
        x = wide * cos + shear * sin
        along = x * x + sin * sin
        shear = (x * (shear * cos - wide * sin) + sin * cos + along * sheared) / wide
        products[index, TURN] = turn + math.atan2(sin, x)
        products[index, SIZE] = size + grown + aspect - math.log(along) / 2
        products[index, ASPECT] = stretched + math.log(along) - aspect
        products[index, SHEAR] = shear
    return products


def difference(first: Array, second: Array, period: float = math.pi) -> Array:
    """``first - second``, where a turn by the period is no turn."""
    gap: Array = first - second
    gap[..., TURN] = angles.difference(gap[..., TURN], 0.0, period)
    return gap


def squared_length(changes: Array) -> Array:
    """How large changes of pose are, under the `METRIC`."""
    squares: Array = changes**2 @ METRIC
    return squares
