"""Means over the nearby slots of the same flow."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...compute.jit import kernel
from ...compute.parallel import in_bands
from ...compute.turns import shortest_turn
from ...core.arrays import Array, Floats
from ...core.progress import Progress, silent
from .compatibilities import LabelSpace
from .slots import Directions, slots_near

#: Neighbours whose angles differ by more than this, in radians, are of different flows.
SAME_FLOW = 0.5


class _Neighbourhood(NamedTuple):
    """Which slots are neighbours: those within `farthest` points and `tolerance` radians."""

    farthest: int
    tolerance: np.float32
    period: np.float32


def mean_of_neighbours(
    flows: Directions,
    labels: LabelSpace,
    values: Floats,
    weights: Floats,
    wanted: Array,
    farthest: int,
    tolerance: float = SAME_FLOW,
    progress: Progress = silent,
) -> Floats:
    """For each `wanted` slot, the weighted mean of `values` over the nearest slots of its flow.

    They are those within `tolerance` of its angle, in the smallest square around it that has any
    weight. The slot itself is left out. The mean is NaN if there are none within `farthest` points.
    """
    means = np.full_like(values, np.nan)
    near = _Neighbourhood(
        farthest, np.float32(tolerance * labels.shrink), np.float32(labels.period)
    )
    average = partial(_average, flows, near, values, weights, wanted, means)
    work = 16 * int(np.count_nonzero(wanted))
    in_bands(average, len(flows.slots.first), progress, most=flows.slots.band_rows, values=work)
    return means


@kernel
def _average(
    flows: Directions,
    near: _Neighbourhood,
    values: Floats,
    weights: Floats,
    wanted: Array,
    means: Floats,
    start: int,
    stop: int,
) -> None:
    (first, _, columns), angle = flows
    for row in range(start, stop):
        for slot in range(first[row, 0], first[row, -1]):
            for radius in range(1, near.farthest + 1 if wanted[slot] else 0):
                total = mass = np.float32(0)
                for other_row in range(max(row - radius, 0), min(row + radius + 1, len(first))):
                    low, high = slots_near(first, other_row, columns[slot], radius)
                    for other in range(low, high):
                        turn = shortest_turn(angle[other], angle[slot], near.period)
                        if weights[other] > 0 and abs(turn) < near.tolerance and other != slot:
                            total += weights[other] * values[other]
                            mass += weights[other]
                if mass > 0:
                    means[slot] = total / mass
                    break
