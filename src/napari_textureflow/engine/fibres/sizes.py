"""How much fibre runs in each direction around a point, and how wide and far apart it is."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...compute.gaussian import blur
from ...compute.jit import kernel
from ...compute.parallel import in_vectors, parallel_map
from ...compute.simd import LANES, load, store
from ...compute.simd_math import log
from ...core.arrays import Floats
from ...core.lattice import Lattice
from .elements import Elements
from .fibres import Fibres, Weighed
from .histograms import BINS, histogram, on_finest, profile

#: A size is reported if it rests on this much evidence per cell.
_MEASURABLE = 3e-3
#: The histograms' points lie so many cells apart.
_CELLS = 4


class Sizes(NamedTuple):
    """Sums over the fibres that run in one direction near a place."""

    area: Floats
    length: Floats
    #: The evidence for both sizes, and then the weighted sum of each one's log, with its weight.
    support: Floats
    log_width: Floats
    width_weight: Floats
    log_spacing: Floats
    spacing_weight: Floats

    def means(self) -> tuple[Floats, Floats]:
        """The width and the spacing, which are NaN where they would rest on too little."""

        def mean(logs: Floats, weight: Floats) -> Floats:
            measurable = (self.support > _MEASURABLE) & (weight > 0)
            return np.exp(logs / np.where(measurable, weight, np.nan))

        return mean(self.log_width, self.width_weight), mean(self.log_spacing, self.spacing_weight)


def size_histograms(fibres: Fibres) -> tuple[Floats, Lattice]:
    """The `Sizes` of all bands, as ``(sizes, BINS, *grid.shape)``, and that grid."""

    def own(band: Weighed) -> tuple[Floats, Lattice]:
        elements, cells, _ = band.found
        grid, pitch = fibres.grid(_CELLS * cells.step[0]), cells.step[0]
        # The area follows from the length, so it need not be summed.
        weights = np.empty((len(Sizes._fields) - 1, len(band.width)), np.float32)
        columns = band.density, band.contrast, band.width, band.rise
        weigh = partial(_weigh, elements, *columns, pitch, weights)
        in_vectors(weigh, len(band.width), values=weights.size)
        sums = histogram(elements, cells, weights[:, None], profile(), grid)
        planes = np.empty((len(Sizes._fields) * BINS, *grid.shape), np.float32)
        blur(sums.reshape(-1, *grid.shape), 1.0, out=planes[BINS:])
        np.multiply(planes[BINS : 2 * BINS], pitch, out=planes[:BINS])
        return planes, grid

    sums, grid = on_finest(parallel_map(own, fibres.bands.values()))
    return sums.reshape(-1, BINS, *grid.shape), grid


@kernel
def _weigh(
    elements: Elements,
    density: Floats,
    contrasts: Floats,
    width: Floats,
    rise: Floats,
    pitch: float,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """What each element adds to the `Sizes` after the first."""
    for at in range(start, stop, LANES):
        length, contrast = load(density, at), load(contrasts, at)
        clear = min(contrast, 1.0)
        # The sharpest outline is the fibre's own. Gaps and overlaps have gentler ones.
        outline = load(rise, at) ** 2 * contrast / load(elements.energy, at)
        sharp = length * pitch * min(outline, 100.0) ** 3
        repeats = load(elements.evidence, at) * clear * load(elements.fundamental, at) / pitch
        weights = (
            length,
            load(elements.line, at) * clear,
            sharp * log(load(width, at)),
            sharp,
            repeats * load(elements.log_wavelength, at),
            repeats,
        )
        for k in range(len(weights)):
            store(out, (k, at), weights[k] / _CELLS**2)
