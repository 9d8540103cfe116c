"""Measuring one tile of a volume."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...compute.gaussian import TINY
from ...core import angles
from ...core.arrays import Array, Fields, Floats
from ...core.lattice import Lattice
from ...core.progress import Progress, part
from .crossings import BLOCK, find_crossings
from .evidence import gather_evidence
from .grids import LOBES, pooled, repeated, resampled, smooth
from .windows import Directions, find_directions

NAMES = ("angle", "elevation", "confidence", "strength", "signal")
DIRECTIONS = 2
#: Tiles start on multiples of this many points, so that they share their coarser grids.
ALIGNMENT = BLOCK
#: How many points away the volume still bears on a direction.
HALO = 16

#: The least confidence of a direction: in a smooth flow, and on a single fibre.
_LEAST_CONFIDENCE = 0.05, 0.4
#: The signal, per voxel, of what stands out but has no centre line.
_TRACE_AMOUNT = np.float32(1e-4)


@dataclass(frozen=True)
class VolumeMeasurer:
    """Measures on a grid whose voxels are cubes as the microscope sees them.

    Straight lines stay straight when z is shrunk. So the volume is shrunk until its blur is round,
    measured, and the directions are stretched back.
    """

    #: The sides of the volume's own voxels, and of those that it is measured on, in pixels.
    voxel_size: tuple[float, ...]
    spacing: tuple[float, ...]
    sheets: bool

    def lattice(self, shape: Sequence[int]) -> Lattice:
        """The points of a volume of this shape, one for each cell of 2 x 2 x 2."""
        ratios = (new / old for new, old in zip(self.spacing, self.voxel_size, strict=True))
        return Lattice.centred(shape, [2 * round(ratio, 6) for ratio in ratios])

    @staticmethod
    def source(lattice: Lattice, axis: int, size: int, points: slice) -> slice:
        """The voxels along an axis from which these points are measured."""
        first, last = lattice.along(axis)[points][[0, -1]]
        reach = (LOBES + 1) * lattice.step[axis] / 2
        return slice(max(math.floor(first - reach), 0), min(math.ceil(last + reach) + 1, size))

    def measure(self, voxels: Floats, lattice: Lattice, progress: Progress) -> Fields:
        """The flow at the points of a lattice, in standardised voxels that are NaN if masked."""
        grid = Lattice(
            tuple(2 * count for count in lattice.shape),
            tuple(step / 2 for step in lattice.step),
            tuple(at - step / 4 for at, step in zip(lattice.origin, lattice.step, strict=True)),
        )
        voxels, missing = filled(voxels)
        known = _share_inside(lattice, voxels.shape)
        if missing is not None:
            known *= 1 - (pooled(resampled(missing.astype(np.float32), grid)) / 8).clip(0, 1)
        evidence = gather_evidence(resampled(voxels, grid), known, self.sheets)
        progress(0.4)
        found = find_directions(evidence, part(progress, 0.4, 0.9))
        present = evidence.distinct | (evidence.textured & found.is_smooth)
        least = np.where(found.is_smooth, *map(np.float32, _LEAST_CONFIDENCE))
        directed = present & (found.confidence > least)

        fields = {
            name: np.full((DIRECTIONS, *known.shape), np.nan, np.float32) for name in NAMES[:-1]
        }
        stretch = self._put(fields, (0, ...), found.direction, found.confidence, 1)
        for values in fields.values():
            values[0][~directed] = np.nan
        if not self.sheets:
            present |= self._add_crossings(fields, found, evidence.hessian)
        signal = (evidence.amount * evidence.trust * stretch + _TRACE_AMOUNT) * present
        return fields | {"signal": signal * np.float32(1 / math.prod(self.spacing))}

    def _add_crossings(self, fields: Fields, single: Directions, hessian: Floats) -> Array:
        """Put both families where two cross, the cell's own first. Returns where that is."""
        crossings = find_crossings(hessian)
        crossed = repeated(crossings.found, hessian.shape[1:], BLOCK)
        points = np.nonzero(crossed)
        blocks: Any = (..., *(index // BLOCK for index in points))
        families, shares = crossings.direction[blocks], crossings.share[blocks]
        nearness = abs((families * single.direction[:, crossed]).sum(axis=1))
        swapped = nearness[1] > nearness[0]
        families, shares = (np.where(swapped, both[::-1], both) for both in (families, shares))
        for rank in range(DIRECTIONS):
            at = (rank, *points)
            self._put(fields, at, families[rank], crossings.confidence[blocks], shares[rank])
        return crossed

    def _put(
        self,
        fields: Fields,
        at: Any,
        direction: Floats,
        confidence: Floats,
        share: Floats | float,
    ) -> Floats:
        """Store directions as physical angles. Returns how much their length, or area, grows."""
        sides = np.array(self.spacing)
        factors = (sides.prod() / sides if self.sheets else sides).astype(np.float32)
        z, y, x = map(np.multiply, direction, factors)
        fields["angle"][at], fields["elevation"][at] = angles.from_direction(z, y, x)
        fields["confidence"][at], fields["strength"][at] = confidence, share
        return np.asarray(np.sqrt(z * z + y * y + x * x))


def _share_inside(lattice: Lattice, shape: Sequence[int]) -> Floats:
    """How much of each cell lies in a volume. The outer ones may reach beyond it."""
    shares = []
    for axis, (size, step) in enumerate(zip(shape, lattice.step, strict=True)):
        to_border = size / 2 - abs(lattice.along(axis) - (size - 1) / 2)
        shares.append((to_border / step + 0.5).clip(0, 1).astype(np.float32))
    return np.asarray(np.einsum("i,j,k", *shares))


def filled(voxels: Floats) -> tuple[Floats, Array | None]:
    """A volume whose values go on smoothly into its NaN, and where those were, if anywhere."""
    if not np.isnan(voxels.min()):
        return voxels, None
    missing = np.isnan(voxels)
    around = smooth(np.where(missing, 0, voxels), 2.0) / (smooth(~missing, 2.0) + TINY)
    return np.where(missing, around, voxels), missing
