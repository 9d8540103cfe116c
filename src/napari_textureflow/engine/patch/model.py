"""All that is learned from the examples of one texture."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Array, Floats
from . import bands, symmetry
from .examples import Example
from .places import Places
from .registration import Registrar

#: Rings span the wavelength below which this share of the texture's energy lies.
_SIZE_QUANTILE = 0.85
#: But they are at least this many pixels in radius, and this many radii fit across the patch.
_SMALLEST_RADIUS, _RADII_ACROSS = 6.0, 6.0
#: The bands that are compared, counted from that wavelength.
_FINER_BANDS, _COARSER_BANDS = 10, 4
#: Once the scale is known, smaller rings follow the flow more closely.
FINE = 0.6
_PLACES = 160


@dataclass(frozen=True)
class Model:
    """A texture. Lengths are in the pixels of its first example, and angles in degrees."""

    examples: tuple[Example, ...]
    #: How to mix an image's colours into the channel that is matched.
    colour_weights: Floats
    #: ``(bands, directions)``: the mean band energies, from band 0.
    energies: Floats
    #: Of the outermost ring.
    radius: float
    given_period: float | None = None
    given_direction: float | None = None

    @classmethod
    def of(cls, example: Example, colour_weights: Floats) -> "Model":
        """The model of one example."""
        example, energies = example.straightened()
        radius = min(float(bands.wavelength(_size_band(energies))), example.side / _RADII_ACROSS)
        radius = min(max(radius, _SMALLEST_RADIUS), example.side / 4)
        return cls((example,), colour_weights, energies, round(radius, 1))

    def with_example(self, example: Example, rotation: float, scale: float) -> "Model":
        """The model with one more example, which is turned (in radians) and scaled by so much."""
        example, energies = example.straightened()
        turn = (example.turn[0] + rotation, example.turn[1], example.turn[2])
        upright = bands.turned(energies[None], np.array([-rotation]))[0]
        own_bands = np.arange(len(self.energies)) + round(bands.PER_OCTAVE * math.log2(scale))
        shared = (own_bands >= 0) & (own_bands < len(upright))
        added, mean = upright[own_bands[shared]], self.energies.copy()
        added *= mean[shared].sum() / max(added.sum(), 1e-30)
        mean[shared] += (added - mean[shared]) / (len(self.examples) + 1)
        examples = (*self.examples, replace(example, turn=turn, scale=scale))
        return replace(self, examples=examples, energies=mean)

    @cached_property
    def similarity(self) -> Array:
        """How well the texture matches itself elsewhere, at each turn of the rings."""
        return symmetry.self_similarity(self.examples, self.radius)

    @cached_property
    def fine_similarity(self) -> float:
        """The same on the smaller rings, unturned."""
        return float(symmetry.self_similarity(self.examples, FINE * self.radius, turns=1)[0])

    @cached_property
    def period(self) -> float:
        return self.given_period or symmetry.find_period(
            self.examples, self.radius, self.similarity
        )

    @cached_property
    def direction(self) -> float:
        direction = self.given_direction
        if direction is None:
            energies = self.energies[: self.bands.stop]
            found = symmetry.find_direction(self.examples[0], energies, self.radius, self.period)
            direction = round(math.degrees(found), 2)
        return direction % self.period % self.period

    @cached_property
    def bands(self) -> range:
        """The bands that describe the texture."""
        size = round(_size_band(self.energies))
        return range(max(size - _FINER_BANDS, 0), min(size + _COARSER_BANDS, len(self.energies)))

    @cached_property
    def places(self) -> Places:
        return Places.at_every_turn(self.examples, self.radius, _PLACES)

    @cached_property
    def fine_places(self) -> Places:
        return Places.at_every_turn(self.examples, FINE * self.radius, _PLACES)

    @cached_property
    def registrar(self) -> Registrar:
        return Registrar.of(self.examples, FINE * self.radius, self.period)


def _size_band(energies: Floats) -> float:
    shares = np.cumsum(energies.sum(axis=1)) / max(energies.sum(), 1e-30)
    return float(np.interp(_SIZE_QUANTILE, shares, np.arange(len(shares)) + 0.5))
