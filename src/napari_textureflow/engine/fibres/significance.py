"""The test of significance: are there more elements in this direction than noise gives?

Evidence is summed over windows an octave apart, and each band joins at the window of its own size.
A wider window sees only what the narrower ones left unexplained. So it finds faint fibres, yet
neither spreads clear ones over the background nor fills the holes between them.

Edges, stubs and faint peaks are slight evidence, so it takes many: an outline alone is not enough.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from ...compute.gaussian import TINY, blur, interpolate, resample
from ...compute.jit import kernel
from ...compute.parallel import elementwise, in_bands
from ...compute.simd import LANES, load, sqrt, store, zeros
from ...compute.simd_math import ramp
from ...core.arrays import Floats
from ...core.lattice import Lattice
from .bank import FINEST
from .elements import Elements
from .histograms import BINS, Profile, histogram, profile, read

#: Makes the image's grid of a step in pixels.
Grids: TypeAlias = Callable[[float], Lattice]

#: Evidence per cell and bin: a little more than noise gives, and what the narrowest window needs.
_CHANCE, _NEEDED = 0.004, 0.06
#: Each octave asks for this many times less. Noise falls by 2, and its tails grow lighter.
_PER_OCTAVE = 2.8
#: No window is wider than that of this octave, 51 pixels, unless a band's own is.
_WIDEST = 4
#: The least sigma of the faint window, in points.
_RIM = 2.0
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
    scores = []
    # The evidence that is left in each bin, the share of each window that it lies in, and 1.
    left = np.empty((2 * BINS + 1, *grids[0].shape), np.float32)
    for octave, own in enumerate(grids):
        if octave:
            left = resample(left, grids[octave - 1], own, 0.8 * own.step[0])
        if octave in bands:
            elements = bands[octave].elements
            sums, area = per_area(bands[octave], elements.line[None], profile(), own, 0.7)
        else:
            sums, area = np.full_like(left[:BINS], _CHANCE), np.ones_like(left[:1])
        gain = _PER_OCTAVE if octave <= _WIDEST else 0.0
        explain = partial(_explain, sums, area, octave > 0, gain, left)
        in_bands(explain, own.shape[0], values=left.size)
        scores.append(sums)
    best = scores.pop()
    for octave, score in reversed(list(enumerate(scores))):
        best = np.maximum(score, interpolate(best, grids[octave + 1], grids[octave]), out=score)
    return best[None], grids[0]


def beyond_chance(found: Found, grid: Grids) -> tuple[Floats, Floats]:
    """From 0 to 1, for each element's vote and length: whether its band sees more than noise there.

    A faint vote needs that in its own direction. A length never does, which would overstate order.
    """
    elements, cells, coverage = found
    pitch = np.float32(cells.step[0])
    coarse = grid(4 * cells.step[0])
    clear = np.maximum(elements.clarity, elements.evidence)
    weights = np.stack([elements.clarity, elements.length * clear**2])
    sums = histogram(elements, cells, weights[None], profile(second=True), coarse)[0]
    area = 16 * resample(coverage, cells, coarse, 2 * cells.step[0])
    sums = blur(np.concatenate([sums, area]), 2.0)

    def odds(sums: Floats) -> tuple[Floats, Floats]:
        densities = sums[:-1] / np.maximum(sums[-1], 1)
        odds = 3 * np.square(np.maximum(densities[:-1] / _INFORMATIVE - 0.25, 0) ** 2)
        shares = odds / (1 + odds) + 1e-4
        counted = np.clip(densities[-1] / (pitch * _FALSE_LENGTH) - 1, 0, 1)
        return shares, np.stack([shares.max(axis=0), counted])

    shares, anywise = elementwise(odds, sums)
    best, counted = read(anywise[:, None], coarse, elements, cells)
    own = read(shares[None], coarse, elements, cells)[0]
    return np.maximum(own, best * np.minimum(5 * clear, 1)), counted


def per_area(
    found: Found, weights: Floats, by: Profile, grid: Lattice, sigma: float
) -> tuple[Floats, Floats]:
    """Local sums of a band's weights on a grid, and the number of cells that they are over.

    `sigma` is in the grid's points. A fainter, wider window speaks for the rim of a mask, where no
    filter fits.
    """
    elements, cells, coverage = found
    sums = histogram(elements, cells, weights[None], by, grid)[0]
    area = resample(coverage, cells, grid, cells.step[0]) * (grid.step[0] / cells.step[0]) ** 2

    def local(planes: Floats) -> Floats:
        near, far = blur(planes, sigma), blur(planes, max(3 * sigma, _RIM))
        far /= 100
        return np.add(near, far, out=near)

    return local(sums), local(area) + 1e-5


@kernel
def _explain(
    sums: Floats, area: Floats, inherits: bool, gain: float, left: Floats, start: int, stop: int
) -> None:
    """Replace a window's `sums` by its scores, and take what they explain from what is `left`."""
    for row in range(start, stop):
        for col in range(0, sums.shape[2], LANES):
            whole, cells = load(left, (2 * BINS, row, col)) + TINY, load(area, (0, row, col))
            for bin_ in range(BINS):
                evidence, share = zeros(), zeros() + 1.0
                if inherits:
                    evidence = gain * load(left, (bin_, row, col)) / whole
                    share = load(left, (BINS + bin_, row, col)) / whole
                evidence += share * (load(sums, (bin_, row, col)) / cells - _CHANCE) / _NEEDED
                store(sums, (bin_, row, col), evidence / sqrt(max(share, 0.05)))
                store(left, (bin_, row, col), evidence)
                store(left, (BINS + bin_, row, col), share)
            for bin_ in range(BINS):
                score = load(sums, (bin_, row, col))
                for beside in ((bin_ + 1) % BINS, (bin_ - 1) % BINS):
                    score = max(score, load(sums, (beside, row, col)))
                for at in ((bin_, row, col), (BINS + bin_, row, col)):
                    store(left, at, load(left, at) * ramp(score, 1.2, 0.8))
            store(left, (2 * BINS, row, col), 1.0)
