"""How much texture there is, whatever its direction, and how ordered it is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...arrays import Array, Fields, Floats
from .bands import COS, COVERAGE, ENERGY, SIN
from .filters import TINY, blur

#: Below this share of the image's typical energy, an image counts as empty even if it is clean.
FAINT = 0.005

# Windows, in sigmas of the filter.
_NEAR = 3.5
_AROUND = 10.0

#: Signal weaker than this share of the noise is lost in it.
_LOST = np.float32(0.5)
#: A dark place is a gap if the signal around it is this many times what would be lost.
_GAP = np.float32(8)
_LEAST_COVERAGE = 0.005


@dataclass(frozen=True)
class Signal:
    """Planes on the lattice. Energies are shares of the image's typical energy."""

    #: The energy above the noise. It is linear in the fibres, so sums of it count them fairly.
    energy: Floats
    #: The cos and sin of twice the angle, weighted by that energy.
    order: Floats
    noise: Floats
    #: Where the energy is lost in the noise. A wide window may yet find faint fibres here.
    dark: Array
    #: Where it surely may not: dark places amid clear texture, and blank ones.
    empty: Array

    @classmethod
    def of(cls, moments: Floats, noise: Floats, typical: float, sigma: float) -> Self:
        """From a band's moments and its noise's energy and coverage. `sigma` is in cells."""
        planes = moments[[ENERGY, COS, SIN, COVERAGE]]
        near, around = blur(planes, _NEAR * sigma), blur(planes, _AROUND * sigma)
        known = near[-1] > _LEAST_COVERAGE
        near, around, (noise,) = (
            sums[:-1] / (sums[-1] * np.float32(typical) + TINY)
            for sums in (near, around, blur(noise, _AROUND / 2 * sigma))
        )
        blank = near[0] < 2 * FAINT
        near[0] -= noise
        around[0] -= noise
        lost = _LOST * noise + np.float32(FAINT)
        dark = near[0] <= lost
        empty = known & (blank | (dark & (around[0] > _GAP * lost)))
        # Noise makes small windows' energies negative, and cutting those off would add disorder.
        doubt = noise**2 / (noise**2 + np.maximum(around[0], 0) ** 2 + TINY)
        near += doubt * (around - near)
        return cls(np.maximum(near[0], np.float32(FAINT / 100)), near[1:], noise, dark, empty)

    @property
    def purity(self) -> Floats:
        """The share of all the energy that is not noise."""
        return self.energy / (self.energy + self.noise)

    def fields(self, has_flow: Array) -> Fields:
        """The flow's ``signal`` and order. Dark places without a direction are background."""
        present = has_flow | ~(self.dark | self.empty)
        length = np.sqrt(self.order[0] ** 2 + self.order[1] ** 2)
        cos, sin = self.order * (present / np.maximum(self.energy, length))
        return {"signal": present * self.energy, "order_cos": cos, "order_sin": sin}
