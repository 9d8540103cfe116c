"""What each cell of the lattice has to say about direction, before any window."""

import math
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...lattice import Lattice
from ...progress import Progress, part
from .bands import COVERAGE, ENERGY, Pyramid, band_moments, noise_energy, slope_moments
from .filters import TINY, blur
from .signal import FAINT, Signal
from .survey import Survey

_CONTRAST_WINDOW = 1.5  # in sigmas of the filter


@dataclass(frozen=True)
class Votes:
    """Planes on the lattice."""

    #: Angular moments with the contrast taken out: a cell's energy is about 1, less if faint.
    moments: Floats
    #: The distance over which votes repeat one another, in pixels.
    grain: Floats
    spacing: Floats
    signal: Signal


def fibre_votes(
    pyramid: Pyramid, lattice: Lattice, sigma: float, typical: float, progress: Progress
) -> Votes:
    """Votes at scale `sigma`, or at twice that where the finer band is drowned in noise."""
    in_cells = sigma / lattice.step[0]
    fine = band_moments(pyramid, sigma, lattice, part(progress, 0, 0.3))
    coarse = band_moments(pyramid, 2 * sigma, lattice, part(progress, 0.3, 0.6))
    survey = Survey.of(pyramid, lattice, sigma, fine, coarse)
    progress(0.8)
    noise = noise_energy(pyramid, 1.5 / (math.pi * sigma**2), lattice)
    signal = Signal.of(fine, noise, typical, in_cells)
    progress(0.9)
    level(fine, in_cells, typical, 1 - survey.coarse_share)
    if survey.coarse_share.any():
        level(coarse, 2 * in_cells, typical, survey.coarse_share)
        fine += coarse
    return Votes(fine, survey.grain, survey.spacing, signal)


def shading_votes(
    pyramid: Pyramid, lattice: Lattice, sigma: float, typical: float, progress: Progress
) -> Votes:
    """Votes for the lines of equal brightness."""
    in_cells = sigma / lattice.step[0]
    slopes = slope_moments(pyramid, sigma, lattice)
    progress(0.7)
    noise = noise_energy(pyramid, 0.25 / (math.pi * sigma**2), lattice)
    signal = Signal.of(slopes, noise, typical, in_cells)
    level(slopes, in_cells, typical)
    grain, spacing = (np.full(lattice.shape, value, np.float32) for value in (sigma, np.nan))
    return Votes(slopes, grain, spacing, signal)


def level(moments: Floats, sigma: float, typical: float, weight: Floats | float = 1.0) -> None:
    """Divide moments by the energy around them, so that no bright spot outvotes dim fibres.

    `sigma` is the filter's, in cells.
    """
    energy, coverage = blur(moments[[ENERGY, COVERAGE]], _CONTRAST_WINDOW * sigma)
    moments[:COVERAGE] *= weight / (energy / (coverage + TINY) + np.float32(FAINT * typical))
    moments[COVERAGE] *= weight
