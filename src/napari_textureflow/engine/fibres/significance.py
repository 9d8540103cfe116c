"""The test of significance: are there more elements in this direction than noise gives?

Evidence is summed over windows an octave apart, and each band joins at the window of its own size.
A wider window sees only what the narrower ones left unexplained. So it finds faint fibres, yet
neither spreads clear ones over the background nor fills the holes between them.

Edges, stubs and faint peaks are slight evidence, so it takes many: an outline alone is not enough.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from ...compute.gaussian import TINY, blur, interpolate, resample
from ...compute.parallel import parallel_map
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from .bank import FINEST
from .elements import Elements
from .histograms import BINS, histogram, over_bins, read

#: Makes the image's grid of a step in pixels.
Grids: TypeAlias = Callable[[float], Lattice]

#: Evidence per cell and bin: a little more than noise gives, and what the narrowest window needs.
_CHANCE, _NEEDED = 0.004, 0.06
#: Each octave asks for this many times less. Noise falls by 2, and its tails grow lighter.
_PER_OCTAVE = 2.8
#: No window is wider than that of this octave, 51 pixels, unless a band's own is.
_WIDEST = 4
#: A band's votes count half where their direction has this clarity per cell.
_INFORMATIVE = 0.018
#: Noise gives up to this length of fibre across each cell, in cells, times its clarity squared.
_FALSE_LENGTH = 0.004


class Found(NamedTuple):
    """What one band found, and where it could look."""

    elements: Elements
    cells: Lattice
    coverage: Floats


def significance(bands: Mapping[int, Found], grid: Grids) -> tuple[Floats, Lattice]:
    """The evidence for fibres, where 1 is enough, as a histogram with its grid.

    `bands` are by octave.
    """
    grids = [grid(FINEST * 2**octave) for octave in range(max(_WIDEST, *bands) + 1)]
    excess = parallel_map(lambda octave: _excess(bands[octave], grids[octave]), bands)
    return _over_windows(dict(zip(bands, excess, strict=True)), grids)[None], grids[0]


def beyond_chance(found: Found, grid: Grids) -> tuple[Floats, Floats]:
    """From 0 to 1, for each element's vote and length: whether its band sees more than noise there.

    A faint vote needs that in its own direction. A length never does, which would overstate order.
    """
    elements, cells, coverage = found
    pitch = np.float32(cells.step[0])
    coarse = grid(4 * cells.step[0])
    votes = over_bins(histogram(elements, elements.clarity[None], coarse))[0]
    clear = np.maximum(elements.clarity, elements.evidence)
    length = histogram(elements, (elements.length * clear**2)[None], coarse, bins=1)[0]
    area = 16 * resample(coverage, cells, coarse, 2 * cells.step[0])
    sums = blur(np.concatenate([votes, length / pitch, area]), 2.0)
    densities = sums[:-1] / np.maximum(sums[-1], 1)
    odds = 3 * np.maximum(densities[:-1] / _INFORMATIVE - 0.25, 0) ** 4
    shares = odds / (1 + odds) + np.float32(1e-4)
    anywise = np.stack([shares.max(axis=0), np.clip(densities[-1] / _FALSE_LENGTH - 1, 0, 1)])
    best, counted = read(anywise[:, None], coarse, elements)
    own = read(shares[None], coarse, elements)[0]
    return np.maximum(own, best * np.minimum(5 * clear, 1)), counted


def per_area(sums: Floats, sigma: float) -> Floats:
    """Local sums of planes over that of the last, their area. `sigma` is in points.

    A fainter, wider window speaks for the rim of a mask, where no filter fits.
    """
    local = blur(sums, sigma) + blur(sums, 3 * sigma) / np.float32(100)
    return np.asarray(local[:-1] / (local[-1] + np.float32(1e-5)))


def _excess(found: Found, grid: Lattice) -> Floats:
    """``(BINS, rows, cols)``: the evidence for lines per cell beyond chance."""
    elements, cells, coverage = found
    sums = over_bins(histogram(elements, elements.line[None], grid))[0]
    area = resample(coverage, cells, grid, cells.step[0])
    area *= np.float32((grid.step[0] / cells.step[0]) ** 2)
    return np.asarray((per_area(np.concatenate([sums, area]), 0.7) - _CHANCE) / _NEEDED)


def _over_windows(excess: Mapping[int, Floats], grids: list[Lattice]) -> Floats:
    """``(BINS, rows, cols)``: the most significant of the windows, on the finest grid."""
    scores = []
    # The evidence that is left, and the share of each window that it lies in.
    left = np.zeros((BINS, *grids[0].shape), np.float32)
    share = np.ones_like(left)
    for octave, grid in enumerate(grids):
        if octave:
            left, share, whole = (
                resample(one, grids[octave - 1], grid, 0.8 * grid.step[0])
                for one in (left, share, np.ones_like(left[:1]))
            )
            left *= (_PER_OCTAVE if octave <= _WIDEST else 0) / (whole + TINY)
            share /= whole + TINY
        if octave in excess:
            left += excess[octave] * share
        scores.append(left / np.sqrt(np.maximum(share, np.float32(0.05))))
        unexplained = np.clip(3 - 2.5 * scores[-1], 0, 1)
        unexplained = np.min([np.roll(unexplained, turn, axis=0) for turn in (-1, 0, 1)], axis=0)
        left, share = left * unexplained, share * unexplained
    best: Array = scores.pop()
    for octave, score in reversed(list(enumerate(scores))):
        best = np.maximum(score, interpolate(best, grids[octave + 1], grids[octave]))
    return np.asarray(best)
