"""The measured directions of one texture, and which of them belongs to which flow."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ...compute.jit import kernel
from ...compute.parallel import elementwise, in_bands
from ...compute.turns import shortest_turn
from ...core.arrays import Array, Fields, Floats
from .slots import Directions, Slots

#: The least weight of a measurement, whatever confidence it came with.
_LEAST_WEIGHT = 0.01


@dataclass(frozen=True)
class Measurements:
    """The measured directions of one texture, each in a slot of its own."""

    slots: Slots
    #: Each one's flat index in the arrays that it came from.
    source: Array
    #: In radians.
    angle: Floats
    #: 0 for what an earlier relaxation inferred: the network starts from it, but no fit uses it.
    confidence: Floats

    @classmethod
    def chosen(cls, fields: Fields, mask: Array) -> Self:
        """Those of a plane's directions that `mask` picks."""
        slots = Slots.counted(mask.sum(axis=0, dtype=np.uint8))
        rank = np.nonzero(mask.reshape(len(mask), -1).T)[1].astype(np.int32)  # point by point
        source = rank * mask[0].size + slots.point
        flat = flattened(fields, "angle", "confidence", "inferred")

        def read(source: Array) -> tuple[Floats, Floats]:
            angle, confidence = flat["angle"].take(source), flat["confidence"].take(source)
            weight = np.fmin(confidence, 1).clip(min=_LEAST_WEIGHT)
            if "inferred" in flat:
                weight *= ~flat["inferred"].take(source)
            return angle * np.float32(np.pi / 180), weight

        return cls(slots, source, *elementwise(read, source))

    def nearest(self, slots: Slots, angle: Floats, period: float) -> tuple[Array, Floats]:
        """For each of `slots`, the measurement at its point nearest to `angle`, and the turn to it.

        Where nothing was measured they are 0 and infinity.
        """
        found, turn = np.empty_like(slots.point), np.empty_like(angle)
        measured, wanted = Directions(self.slots, self.angle), Directions(slots, angle)
        search = partial(_nearest, measured, wanted, np.float32(period), found, turn)
        in_bands(search, len(slots.first), values=8 * len(angle))
        return found, turn


def flattened(fields: Fields, *names: str) -> Fields:
    """Those of the named fields that exist, flat. `take` would copy a tile's view at each call."""
    return {name: fields[name].ravel() for name in names if name in fields}


@kernel
def _nearest(
    measured: Directions,
    wanted: Directions,
    period: np.float32,
    found: Array,
    turns: Floats,
    start: int,
    stop: int,
) -> None:
    first, measured_first = wanted.slots.first, measured.slots.first
    for row in range(start, stop):
        for col in range(first.shape[1] - 1):
            for slot in range(first[row, col], first[row, col + 1]):
                found[slot], turns[slot] = 0, np.inf
                for other in range(measured_first[row, col], measured_first[row, col + 1]):
                    turn = shortest_turn(measured.angle[other], wanted.angle[slot], period)
                    if abs(turn) < abs(turns[slot]):
                        found[slot], turns[slot] = other, turn
