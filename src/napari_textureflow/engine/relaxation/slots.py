"""The directions on a lattice as one list, so that work follows their number.

A point has from none to a few directions. Each gets a slot: an index into vectors that hold one
value for each direction. The layout is that of a sparse matrix in compressed rows.
"""

from typing import NamedTuple, Self

import numpy as np

from ...compute.jit import inline
from ...compute.parallel import elementwise
from ...core import angles
from ...core.arrays import Array, Floats
from ...core.fields import MAX_DIRECTIONS

_BAND_POINTS = 80_000


class Slots(NamedTuple):
    """Which slots each point of a lattice has. They are numbered in reading order.

    The slots of a run of points in one row are consecutive, however many each point has.
    """

    #: ``(rows, cols + 1)``: point (row, col) has the slots from ``first[row, col]`` to the next.
    first: Array
    #: The flat index of each slot's point, and its column.
    point: Array
    col: Array

    @classmethod
    def counted(cls, counts: Array) -> Self:
        """As many slots at each point as `counts`, a plane of uint8, says."""
        first = np.pad(counts, [(0, 0), (1, 0)]).cumsum(dtype=np.int32).reshape(len(counts), -1)
        point = np.arange(counts.size, dtype=np.int32).repeat(counts.ravel())
        return cls(first, point, point % counts.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the lattice."""
        return len(self.first), self.first.shape[1] - 1

    @property
    def occupied(self) -> Array:
        """Whether each point has a slot."""
        return np.diff(self.first) > 0

    def leading(self, counts: Array) -> Array:
        """The indices of the first `counts` slots of each point."""
        starts = self.first[:, :-1].ravel()
        among = elementwise(
            lambda slot, point: slot - starts[point] < counts.take(point),
            np.arange(len(self.point), dtype=np.int32),
            self.point,
        )
        return np.flatnonzero(among)

    @property
    def band_rows(self) -> int:
        """How many rows a kernel should take at once, so that progress is reported often."""
        return max(_BAND_POINTS // self.shape[1], 1)

    def tally(self, chosen: Array) -> Array:
        """How many of the chosen slots each point has."""
        return self.total(chosen.astype(np.float32)).astype(np.uint8)

    def distinct(
        self, chosen: Array, angle: Array, period: float, tolerance: float, merit: Floats
    ) -> Array:
        """The chosen slots, less any within `tolerance` of one with more merit at its point."""
        kept = chosen.copy()
        for gap in range(1, MAX_DIRECTIONS):
            pairs = (self.point[gap:] == self.point[:-gap]) & chosen[gap:] & chosen[:-gap]
            one = np.flatnonzero(pairs)
            turn = angles.difference(angle[one].astype(np.float32), angle[one + gap], period)
            one = one[abs(turn) <= tolerance]
            kept[np.where(merit[one] < merit[one + gap], one, one + gap)] = False
        return kept

    def total(self, values: Floats) -> Floats:
        """The plane of the sums of `values` over each point's slots."""
        plane = np.zeros(self.shape, np.float32)
        np.add.at(plane.reshape(-1), self.point, values)
        return plane

    def read(self, plane: Array) -> Array:
        """The value of `plane` at each slot's point."""
        return plane.ravel().take(self.point)


class Directions(NamedTuple):
    """An angle, in radians, for each slot."""

    slots: Slots
    angle: Floats


@inline
def slots_near(first: Array, row: int, col: int, half_width: int) -> tuple[np.uintp, np.uintp]:
    """The start and stop of the slots in `row` within `half_width` of `col`. See `Slots.first`."""
    # Unsigned indices spare numba its test for negative ones.
    left, right = max(col - half_width, 0), min(col + half_width + 1, first.shape[1] - 1)
    line = np.uintp(row)
    return np.uintp(first[line, np.uintp(left)]), np.uintp(first[line, np.uintp(right)])
