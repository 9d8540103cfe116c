"""A direction for each cell, from a window that suits the flow there.

Two estimates are made. One follows single fibres and stops at boundaries. The other takes the flow
to be smooth, and is the more precise wherever it fits the votes nearly as well.
"""

from typing import NamedTuple

import numpy as np

from ...compute.gaussian import TINY
from ...core.arrays import Array, Floats
from ...core.progress import Progress
from .averaging import average, residuals
from .evidence import Evidence
from .grids import enlarged, local_mean, pooled, smooth
from .tensors import Axes, along, axes_of

#: The stride and the tolerance of each pass that follows fibres. Tolerances fall with the noise.
_PASSES = ((1, 1.0), (1, 0.7), (2, 0.5), (2, 0.3))
#: The sigmas of the smooth flow's windows, in cubes of 2 cells.
_WINDOWS = (1.3, 1.9, 2.8)
#: A window of sigma 1 lowers the misfit by this share merely by fitting noise.
_OVERFIT = 0.06
#: The smooth flow is used where, on average, less than this share of its misfit is its own fault.
_SMOOTH_ENOUGH = 0.13


class Directions(NamedTuple):
    #: ``(3, ...)`` unit vectors.
    direction: Floats
    #: One less the ratio of the two least eigenvalues.
    confidence: Floats
    is_smooth: Array


def find_directions(evidence: Evidence, progress: Progress) -> Directions:
    """The direction that best fits the votes around each cell."""
    followed = evidence.by_contrast
    for done, (stride, tolerance) in enumerate(_PASSES):
        followed = average(followed, axes_of(followed), stride, tolerance)
        progress(0.15 * done)
    narrow = axes_of(followed)
    wide = _smooth_flow(evidence.votes)
    progress(0.9)
    own_fault = 1 - narrow.least / (along(followed, wide.direction) + TINY)
    # Only clear fibres are asked, since ends and blobs disagree with any flow.
    clarity = _confidence(narrow)
    fault = local_mean(own_fault.clip(0, 1), np.square(np.square(clarity * clarity)), 2.0)
    is_smooth = enlarged(fault, clarity.shape) < _SMOOTH_ENOUGH
    is_smooth |= evidence.grained & ~evidence.distinct  # which has no single fibres to follow
    return Directions(
        np.where(is_smooth, wide.direction, narrow.direction),
        np.where(is_smooth, _confidence(wide), clarity),
        is_smooth,
    )


def _smooth_flow(votes: Floats) -> Axes:
    """Wide means of the votes, without the bias that a window has in a curved flow."""
    shape, cubes = votes.shape[1:], pooled(votes)
    means = [smooth(cubes, sigma) for sigma in _WINDOWS]
    # Mallows's Cp: a narrower window must fit better by more than its freedom explains.
    costs = np.array(
        [
            np.log(np.maximum(smooth(along(cubes, axes_of(mean).direction), 3.0), TINY))
            + np.float32(_OVERFIT / sigma**3)
            for mean, sigma in zip(means, _WINDOWS, strict=True)
        ]
    )
    shares = np.exp((costs.min(axis=0) - costs) * np.float32(20 / _OVERFIT))
    shares /= shares.sum(axis=0)

    def blended(each: list[Floats]) -> Floats:
        return enlarged(sum(map(np.multiply, shares[1:], each[1:]), shares[0] * each[0]), shape)

    tensors = blended(means)
    axes = axes_of(tensors)
    # Tukey's twicing: what the flow leaves of each vote is averaged and put back.
    for _ in range(2):
        left = pooled(residuals(votes, axes.direction))
        tensors -= residuals(tensors, axes.direction)
        tensors += blended([smooth(left, sigma) for sigma in _WINDOWS])
        axes = axes_of(tensors)
    return axes


def _confidence(axes: Axes) -> Floats:
    return np.asarray((axes.middle - axes.least) / (axes.middle + TINY))
