"""Which peaks of the votes are directions: those with enough evidence, and enough fibre."""

import math
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ...compute.decimation import wide_blur
from ...compute.gaussian import TINY, interpolate
from ...compute.parallel import elementwise, parallel_map, side_by_side
from ...core.arrays import Array, Fields, Floats
from ...core.fields import MAX_DIRECTIONS
from ...core.lattice import Lattice
from .bank import FINEST
from .directions import Windows
from .fibres import AROUND, Fibres, Weighed
from .histograms import TWO_SUMS, Oriented, on_finest, read
from .significance import per_area, significance
from .sizes import Sizes, size_histograms

#: A point with less evidence than this at it lies in a gap, whatever a wide window says.
_GAP = 0.02
#: A point lies on a fibre if this length of one, in cells and weighted by how clear it is, is
#: counted in each cell at it.
_CROSSED = 0.07
#: The sigma, in cells, of what is at a point.
_AT_POINT = 1.25
#: A point lies among fibres if they cover this share of its neighbourhood, as at no outer rim.
_AMONG = 0.55
#: A further direction needs this share of the first one's fibres, by length or by area.
_WEAKEST = 0.15


class Histograms(NamedTuple):
    """Sums over place and direction, each with its grid. They do not depend on the windows."""

    sizes: tuple[Floats, Lattice]
    evidence: tuple[Floats, Lattice]

    @classmethod
    def of(cls, fibres: Fibres) -> Self:
        """The `Sizes` of these fibres, and their `significance`."""
        found = {octave: band.found for octave, band in fibres.bands.items()}
        stages = partial(size_histograms, fibres), partial(significance, found, fibres.grid)
        return cls(*side_by_side(*stages))


def select_directions(
    fibres: Fibres, histograms: Histograms, windows: Windows, lattice: Lattice
) -> tuple[Floats, Fields]:
    """The significant peaks of the votes, strongest first.

    Returns their rough phases, which are NaN where there is none, and their fields.
    """
    (phases, heights), (counted, anything) = side_by_side(
        windows.peaks, partial(_at_points, fibres, lattice)
    )
    phases[heights == 0] = np.nan
    (score,) = _at_peaks(histograms.evidence, phases, lattice)
    # A bend spreads its evidence over many directions, but its fibre is counted all the same.
    score[0] = np.maximum(score[0], counted / _CROSSED)
    known = fibres.known_at(lattice)
    covered = np.clip(score.max(axis=0) - 0.5, 0, 1) * known
    covered, area = wide_blur(np.stack([covered, known]), AROUND / lattice.step[0])
    score[0] = np.fmax(score[0], covered / (area + TINY) / _AMONG)
    real = (score > 1) & (heights > 0) & (known & ((anything > _GAP) | (counted > _CROSSED)))
    phases, heights, score = _only(real, phases, heights, score)

    sizes = Sizes(*_at_peaks(histograms.sizes, phases, lattice))
    enough = (sizes.length >= _WEAKEST * sizes.length[0]) | (sizes.area >= _WEAKEST * sizes.area[0])
    phases, heights, score, width, spacing = (
        one[:MAX_DIRECTIONS]
        for one in _only((heights > 0) & enough, phases, heights, score, *sizes.means())
    )
    return phases, {
        "confidence": score**2 / (score**2 + 1),
        "strength": heights / (np.fmax(heights, 0).sum(axis=0) + TINY),
        "width": width,
        "spacing": spacing,
    }


def _at_peaks(sums: tuple[Floats, Lattice], phases: Floats, lattice: Lattice) -> Floats:
    """``(quantities, peaks, rows, cols)``: histograms on a grid, in the directions of peaks."""
    peaks = Oriented.everywhere(phases / np.float32(2))
    return read(*sums, peaks, lattice).reshape(-1, *phases.shape)


def _at_points(fibres: Fibres, lattice: Lattice) -> Floats:
    """``(2, rows, cols)``: what lies at each point, per cell and in any direction.

    That is the length of fibre that is counted, and the evidence for anything as strong as the
    fibres around.
    """

    def weigh(evidence: Floats, clarity: Floats, length: Floats, contrast: Floats) -> Floats:
        counted, strong = np.sqrt(clarity) * length, np.minimum(contrast, 1) ** 2
        return np.stack([evidence * counted, evidence * strong])

    def own(band: Weighed) -> tuple[Floats, Lattice]:
        elements, cells, _ = band.found
        columns = elements.evidence, elements.clarity, elements.length, band.contrast
        grid = fibres.grid(max(cells.step[0], FINEST))
        # Sharing among points that lie farther apart than cells, and back, blurs too.
        apart = grid.step[0] / cells.step[0]
        sigma = math.sqrt(_AT_POINT**2 - (apart**2 - 1) / 3) / apart
        sums, area = per_area(band.found, elementwise(weigh, *columns), TWO_SUMS, grid, sigma)
        sums[0] /= cells.step[0]
        return sums / area, grid

    return interpolate(*on_finest(parallel_map(own, fibres.bands.values())), lattice)


def _only(real: Array, *arrays: Floats) -> list[Floats]:
    """Arrays ``(peaks, rows, cols)`` with only the `real` peaks, moved to the first ranks.

    Other places are NaN, and ranks that no point needs are dropped. The arguments are reordered.
    """
    moved = np.flatnonzero((real[1:] > real[:-1]).any(axis=0))
    real = real.reshape(len(real), -1)
    order = np.argsort(~real[:, moved], axis=0, kind="stable")
    real[:, moved] = real[order, moved]
    ranks = max(np.count_nonzero(real.any(axis=1)), 1)
    blank = np.where(real[:ranks], np.float32(0), np.float32(np.nan))
    kept = []
    for array in arrays:
        flat = array.reshape(real.shape)
        flat[:, moved] = flat[order, moved]
        kept.append((flat[:ranks] + blank).reshape(-1, *array.shape[1:]))
    return kept
