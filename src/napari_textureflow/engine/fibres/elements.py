"""Line elements: the cells and directions at which a band's energy peaks above the local noise."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ...compute.gaussian import bilinear
from ...compute.jit import inline, kernel
from ...compute.parallel import in_bands
from ...compute.turns import shortest_turn
from ...core.arrays import Floats
from .bank import DIRECTIONS, FINEST, TUNING, Band

# Ratios of a peak's energy to the noise's.
#: Lower peaks are left out, and an adjacent size explains nothing with so little.
_LEAST = 2.5
#: A peak this high is half a vote for its direction.
_HALF_VOTE = 9.0
#: A peak is counted as a fibre from the first of these on, and in full from the second.
_COUNTED = 3.0, 7.0
#: A filter that a mask cuts in half errs as one does whose peak is twice this high.
_CUT = 10.0

#: How much of a broad swell of the log energy about a direction is taken for noise. The faint
#: fibres of the commonest direction make one, under which the clear ones are found too easily.
_SWELL = 1 / 3
#: The same for what the finest band's swell has beyond the next one's. Uneven sharpness makes that.
_UNEVEN = 1.5
#: A line has this share of its energy left at a filter's length on both sides. A speck has not.
_CONTINUES = 0.3
#: An edge is a peak whose amplitude the step between its two sides explains: from the first of
#: these shares on, and wholly from the second. Far more than all of it is a slope of the ground.
_EDGE = 0.3, 0.6
#: A peak that is not shown to be a line is at most this much evidence for one.
_DOUBTFUL = 0.1
#: The tensor errs as a peak does whose ratio is its coherence squared, over this times the rest.
_TENSOR_ERROR = 1.5
#: Cells with less coverage are left out.
_COVERED = 0.3


class Elements(NamedTuple):
    """One band's line elements, a column for each property."""

    #: In pixels.
    row: Floats
    col: Floats
    #: In radians.
    angle: Floats
    energy: Floats
    #: The log of the wavelength across it, in pixels.
    log_wavelength: Floats
    #: From 0 to 1: how clearly it stands above the noise.
    clarity: Floats
    #: From 0 to 1: how well its angle is known.
    vote: Floats
    #: From 0 to 1: how unlikely it is to be noise, or better seen beside it or at another size.
    evidence: Floats
    #: The same, and that it is an edge or a speck.
    line: Floats
    #: The length of fibre that it stands for, in pixels. A fibre counts once over all the bands.
    length: Floats
    #: From 0 to 1: how little the next coarser size sees of it, as of stripes' fundamental.
    fundamental: Floats


class NoiseFloor(NamedTuple):
    """The energy that the instrument's marks leave in one band."""

    everywhere: float
    along_rows: float
    along_columns: float


class _Neighbour(NamedTuple):
    """An adjacent band, in which cell (row, col) of the middle one is at ``first + scale * it``."""

    energy: Floats
    noise: Floats
    harmonics: Floats
    first_row: float
    first_col: float
    scale: float


class _Peak(NamedTuple):
    """Where a band's energy peaks over direction. (`cos`, `sin`) points down and right, across."""

    row: int
    col: int
    direction: int
    angle: float
    cos: float
    sin: float
    energy: float


_COLUMNS = len(Elements._fields)


def find_elements(
    band: Band, finer: Band | None, coarser: Band | None, floor: NoiseFloor
) -> Elements:
    """The elements of a band, judged against the bands beside it."""
    search = partial(_find, band, _neighbour(band, finer), _neighbour(band, coarser), floor)
    parts = in_bands(search, len(band.noise), most=16)
    return Elements(*np.concatenate(parts, axis=1))


def _neighbour(band: Band, other: Band | None) -> _Neighbour:
    if other is None:
        nothing = np.zeros((DIRECTIONS, 1, 1), np.float32)
        return _Neighbour(nothing, nothing, nothing, 0.0, 0.0, 0.0)
    first = (band.top - other.top) / other.pitch, (band.left - other.left) / other.pitch
    return _Neighbour(
        other.energy, other.noise[None], other.harmonics, *first, band.pitch / other.pitch
    )


@kernel
def _find(
    band: Band, finer: _Neighbour, coarser: _Neighbour, floor: NoiseFloor, start: int, stop: int
) -> Floats:
    """The columns of `Elements`, for these rows of cells."""
    energy, width = band.energy, band.energy.shape[2]
    found = np.empty(((stop - start) * width * DIRECTIONS // 2, _COLUMNS), np.float32)
    is_peak, count = np.empty(width, np.bool_), 0
    for row in range(start, stop):
        least = np.where(band.coverage[0, row] > _COVERED, _LEAST * band.noise[row], np.inf)
        for direction in range(DIRECTIONS):
            here = energy[direction, row]
            before, after = energy[direction - 1, row], energy[(direction + 1) % DIRECTIONS, row]
            for x in range(width):
                is_peak[x] = (here[x] > max(least[x], before[x])) & (here[x] >= after[x])
            for col in np.flatnonzero(is_peak):
                # The tuning is Gaussian, so a parabola through the logs is exact.
                low = math.log(before[col] / here[col] + 1e-9)
                high = math.log(after[col] / here[col] + 1e-9)
                angle = (direction + (low - high) / (low + high) / 2) * TUNING
                at = row, int(col), direction
                peak = _Peak(*at, angle, math.cos(angle), math.sin(angle), np.float64(here[col]))
                found[count] = _describe(band, finer, coarser, floor, peak)
                count += 1
    return np.ascontiguousarray(found[:count].T)


@inline
def _describe(
    band: Band, finer: _Neighbour, coarser: _Neighbour, floor: NoiseFloor, peak: _Peak
) -> tuple[float, ...]:
    """One row of `Elements`."""
    row, col, cos, sin = peak.row, peak.col, peak.cos, peak.sin
    scan_lines = floor.along_rows * cos**32 + floor.along_columns * sin**32
    noise = max(band.noise[row, col], floor.everywhere) + scan_lines
    ratio = peak.energy / noise
    # A bend or a crossing raises the noise at its cell, but not the noise around it.
    bend = max(noise / (max(band.noise_around[row, col], floor.everywhere) + scan_lines), 1.0)
    swell, sharp = _swell(band.harmonics, row, col, peak), ratio
    if band.wavelength == FINEST and coarser.scale:
        uneven = swell - _swell(coarser.harmonics, *_place_in(coarser, row, col), peak)
        sharp *= math.exp(-_UNEVEN * max(uneven, 0.0))
    clarity = _saturated(ratio)
    evidence = _saturated(bend * sharp) * _ramp(ratio, 2.0, 4.0)

    half = band.wavelength / band.pitch / 2  # half a wavelength, in cells
    reach = half * DIRECTIONS / 6  # a filter's length
    crest, ends, cover = peak.energy, math.inf, bilinear(band.coverage, 0, row, col)
    for side in (-1, 1):
        across = row + side * half * cos, col + side * half * sin
        along = row - side * reach * sin, col + side * reach * cos
        crest = max(crest, bilinear(band.energy, peak.direction, *across))
        ends = min(ends, bilinear(band.energy, peak.direction, *along))
        cover = min(cover, bilinear(band.coverage, 0, *along))
    centred = peak.energy / crest

    at_coarser = _energy_in(coarser, peak, 0.0)
    at_finer = max(
        _energy_in(finer, peak, -0.5), _energy_in(finer, peak, 0.0), _energy_in(finer, peak, 0.5)
    )
    at_finer -= _LEAST * bilinear(finer.noise, 0, *_place_in(finer, row, col))
    own_size = crest / max(crest, at_coarser, at_finer)
    line = own_size**4 * _ramp(ends / peak.energy, 0, _CONTINUES)
    line *= 1 - _edge(band, peak, half, crest)
    counted = (
        _ramp(sharp * math.exp(-_SWELL * swell) * bend ** (1 / 3), *_COUNTED) * band.pitch / half
    )
    angle, certainty = _angle(band, peak, ratio, max(1 - cover, 0.0) / _CUT)
    return (
        band.top + row * band.pitch,
        band.left + col * band.pitch,
        angle,
        peak.energy,
        math.log(_wavelength(band, peak) if evidence > 0.1 else band.wavelength),
        clarity,
        clarity * math.sqrt(centred) * certainty,
        centred * evidence * own_size,
        centred * max(evidence * line, min(evidence * own_size, _DOUBTFUL)),
        counted * centred**3 * line * own_size**4,
        max(1 - 4 * at_coarser / peak.energy, 0.03) ** 2,
    )


@inline
def _ramp(value: float, start: float, stop: float) -> float:
    """0 up to `start`, 1 from `stop` on, and linear between."""
    return min(max((value - start) / (stop - start), 0.0), 1.0)


@inline
def _saturated(ratio: float) -> float:
    return ratio**2 / (ratio**2 + _HALF_VOTE**2)


@inline
def _place_in(other: _Neighbour, row: float, col: float) -> tuple[float, float]:
    return other.first_row + other.scale * row, other.first_col + other.scale * col


@inline
def _energy_in(other: _Neighbour, peak: _Peak, across: float) -> float:
    """An adjacent band's highest energy near a peak's direction, so many cells `across` it."""
    place = _place_in(other, peak.row + across * peak.cos, peak.col + across * peak.sin)
    highest = 0.0
    for direction in range(peak.direction - 1, peak.direction + 2):
        highest = max(highest, bilinear(other.energy, direction % DIRECTIONS, *place))
    return highest


@inline
def _swell(harmonics: Floats, row: float, col: float, peak: _Peak) -> float:
    """How far the log energy swells broadly about a direction, beyond a narrow peak's share."""
    y, x = min(int(row + 0.5), harmonics.shape[1] - 1), min(int(col + 0.5), harmonics.shape[2] - 1)
    cos2, sin2 = peak.cos**2 - peak.sin**2, 2 * peak.cos * peak.sin
    second = harmonics[0, y, x] * cos2 + harmonics[1, y, x] * sin2
    fourth = harmonics[2, y, x] * (cos2**2 - sin2**2) + harmonics[3, y, x] * 2 * cos2 * sin2
    # A narrow peak has a fourth harmonic of 0.8 times its second, and a broad swell has none.
    return float(min(max(second - fourth / 0.8, 0.0), 2.0))


@inline
def _edge(band: Band, peak: _Peak, half: float, energy: float) -> float:
    """From 0 to 1: how well the step between the ground on a peak's two sides explains it."""
    row, col, down, right, step = peak.row, peak.col, half * peak.cos, half * peak.sin, 0.0
    for channel in range(len(band.ground)):
        one_side = bilinear(band.ground, channel, row + down, col + right)
        step += (one_side - bilinear(band.ground, channel, row - down, col - right)) ** 2
    if math.isnan(step):
        return 0.0
    # A unit step gives the filter an amplitude of 0.35, and the blurred ground a rise of 0.5.
    explained = 0.7 * math.sqrt(step / energy)
    return _ramp(explained, *_EDGE) * _ramp(explained, 4.0, 2.0)


@inline
def _angle(band: Band, peak: _Peak, ratio: float, cut: float) -> tuple[float, float]:
    """The mean of the peak's angle and the tensor's, each by its precision, and its certainty.

    That is 1 unless the filter is `cut` by a mask and the tensor does not make up for it.
    """
    cos, sin = band.tensor[0, peak.row, peak.col], band.tensor[1, peak.row, peak.col]
    turn = shortest_turn(math.atan2(sin, cos) / 2, peak.angle, math.pi)
    coherence = math.sqrt(cos * cos + sin * sin)
    of_peak = 1 / ratio + cut
    of_tensor = _TENSOR_ERROR * max(1 - coherence, 1e-6) / (coherence**2 + 1e-6)
    # Where they are far apart, the tensor sees another family, or a blend of two.
    share = of_peak / (of_peak + of_tensor) * _ramp(abs(turn), 3 * TUNING, 2 * TUNING)
    return peak.angle + share * turn, 1 / (1 + cut * (1 - share) * (ratio + 1 / of_tensor))


@inline
def _wavelength(band: Band, peak: _Peak) -> float:
    """In pixels, from how far the response's phase moves between adjacent cells."""
    responses, row, col, direction = band.responses, peak.row, peak.col, peak.direction
    down = across = np.complex64(0)
    for channel in range(len(responses)):
        for y in range(max(row - 1, 0), min(row + 1, responses.shape[2] - 1)):
            down += (
                responses[channel, direction, y + 1, col]
                * responses[channel, direction, y, col].conjugate()
            )
        for x in range(max(col - 1, 0), min(col + 1, responses.shape[3] - 1)):
            across += (
                responses[channel, direction, row, x + 1]
                * responses[channel, direction, row, x].conjugate()
            )
    # The phase is known only within a turn, so it is counted from what the band expects.
    phase = expected = math.tau * band.pitch / band.wavelength
    for moved, share in ((down, peak.cos), (across, peak.sin)):
        phase += share * shortest_turn(
            math.atan2(moved.imag, moved.real), expected * share, math.tau
        )
    return math.tau * band.pitch / max(phase, expected / 4)
