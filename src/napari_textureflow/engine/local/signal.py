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
_CENTRE = 0.7  # in the narrowest window's sigmas

#: Signal weaker than this share of the noise is lost in it.
_LOST = np.float32(0.5)
#: A dark place is a gap if the signal around it is this many times what would be lost.
_GAP = np.float32(4)
#: A dim place lies beside a fibre, not on it, if it has under this share of the signal near it.
_BESIDE = np.float32(0.12)
#: Signal is capped here, so that specks of debris do not outweigh the fibres in a sum.
_BRIGHTEST = np.float32(4)
_LEAST_COVERAGE = 0.005


@dataclass(frozen=True)
class Scale:
    """The sizes at which an image is measured, in pixels, and its contrast there."""

    #: The filter's sigma.
    sigma: float
    #: The windows' sigmas, widest first.
    windows: tuple[float, ...]
    #: The image's typical energy at that sigma.
    typical: float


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
    #: Where it surely may not: blank places, and dark ones amid or beside clear texture.
    empty: Array

    @classmethod
    def of(cls, moments: Floats, noise: Floats, scale: Scale, step: float) -> Self:
        """From a band's moments and its noise's energy and coverage, in cells a `step` wide."""
        sigma = scale.sigma / step
        planes = moments[[ENERGY, COS, SIN, COVERAGE]]
        (noise,), _ = _means(noise, _AROUND / 2 * sigma, scale.typical)
        (centre,), at_centre = _means(
            planes[::3], _CENTRE * scale.windows[-1] / step, scale.typical
        )
        near, known = _means(planes, _NEAR * sigma, scale.typical)
        around, _ = _means(planes, _AROUND * sigma, scale.typical)
        blank = near[0] < FAINT
        for energy in centre, near[0], around[0]:
            energy -= noise
        lost = _LOST * noise + np.float32(FAINT)
        dark = near[0] <= lost
        gap = dark & (around[0] > _GAP * lost)
        beside = (
            at_centre
            & (centre < np.minimum(_BESIDE * near[0], _GAP * lost))
            & (near[0] > _GAP * lost)
        )
        empty = known & (blank | gap | beside)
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
        return {
            "signal": present * np.minimum(self.energy, _BRIGHTEST),
            "order_cos": cos,
            "order_sin": sin,
        }


def _means(planes: Floats, sigma: float, unit: float) -> tuple[Floats, Array]:
    """Local means of planes whose last is their coverage, and where there was any to speak of."""
    sums = blur(np.ascontiguousarray(planes), sigma)
    return sums[:-1] / (sums[-1] * np.float32(unit) + TINY), sums[-1] > _LEAST_COVERAGE
