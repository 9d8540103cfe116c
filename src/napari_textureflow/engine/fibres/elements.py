"""Line elements: the cells and directions at which a band's energy peaks above the local noise."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ...compute.gaussian import TINY
from ...compute.jit import Index, inline, kernel
from ...compute.parallel import in_bands, in_vectors
from ...compute.simd import (
    LANE,
    LANES,
    Vector,
    anywhere,
    first_lane,
    floor,
    following,
    gather,
    is_number,
    load,
    previous,
    sqrt,
    store,
    where,
    zeros,
)
from ...compute.simd_math import atan2, bilinear, cos_sin, exp, log, ramp, shortest_turn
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
COVERED = 0.3
_BAND_CELLS = 1 << 14  # room for all their peaks stays in the cache


class Elements(NamedTuple):
    """One band's line elements, a column for each property."""

    #: Its cell. Elements are in the order of their rows.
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
    """An adjacent band, in which cell (row, col) of the middle one is at ``first + scale * it``.

    The scale is 0 if there is no such band.
    """

    energy: Floats
    noise: Floats
    around: Floats
    first_row: float
    first_col: float
    scale: float


class _Peaks(NamedTuple):
    """Where a band's energy peaks over direction. (`cos`, `sin`) points down and right, across."""

    row: Vector
    col: Vector
    direction: Vector
    angle: Vector
    cos: Vector
    sin: Vector
    energy: Vector


def find_elements(
    band: Band, finer: Band | None, coarser: Band | None, least: NoiseFloor
) -> Elements:
    """The elements of a band, judged against the bands beside it."""
    rows, cols = band.cells.shape

    def search(start: int, stop: int) -> Floats:
        found = np.empty((3, (stop - start) * cols * DIRECTIONS // 2 + 1), np.float32)
        return found[:, : _find(band.energy, band.noise, band.coverage, start, stop, found)].copy()

    most = max(_BAND_CELLS // cols, 1)
    peaks = np.concatenate(in_bands(search, rows, most=most, values=band.energy.size), axis=1)
    out = np.empty((len(Elements._fields), peaks.shape[1]), np.float32)
    beside = _neighbour(band, finer), _neighbour(band, coarser)
    describe = partial(_describe, band, *beside, least, peaks, out)
    in_vectors(describe, out.shape[1], values=4 * out.size)
    return Elements(*out)


def _neighbour(band: Band, other: Band | None) -> _Neighbour:
    if other is None:
        return _Neighbour(band.energy, band.noise, band.around, 0.0, 0.0, 0.0)
    first = (band.top - other.top) / other.pitch, (band.left - other.left) / other.pitch
    return _Neighbour(other.energy, other.noise, other.around, *first, band.pitch / other.pitch)


@kernel
def _find(
    energy: Floats, noise: Floats, coverage: Floats, start: int, stop: int, found: Floats
) -> int:
    """List the row, column and direction of each peak in these rows of cells, and count them."""
    count = 0
    for row in range(start, stop):
        for col in range(energy.shape[1]):
            here = load(energy, (row, col))
            least = _LEAST * noise[0, row, col] if coverage[0, row, col] > COVERED else math.inf
            peaks = (here > max(previous(here), least)) & (here >= following(here))
            while True:  # The first is written even if there is none, which spares a branch.
                direction = first_lane(peaks)
                found[0, count], found[1, count], found[2, count] = row, col, direction
                count += direction < DIRECTIONS
                peaks = peaks & (load(LANE, 0) > direction)
                if not anywhere(peaks):
                    break
    return count


@kernel
def _describe(
    band: Band,
    finer: _Neighbour,
    coarser: _Neighbour,
    least: NoiseFloor,
    listed: Floats,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """Fill in the columns of `Elements`, for some of the peaks that `_find` has `listed`."""
    half = band.wavelength / band.pitch / 2  # half a wavelength, in cells
    for at in range(start, stop, LANES):
        row, col, direction = load(listed, (0, at)), load(listed, (1, at)), load(listed, (2, at))
        peak = _located(band.energy, row, col, direction)
        ratio, bend = _over_noise(band, least, peak)
        swell, sharp = _swell(band.around, peak.row, peak.col, peak), ratio
        if band.wavelength == FINEST and coarser.scale:
            row, col = _place_in(coarser, peak.row, peak.col)
            uneven = swell - _swell(coarser.around, row + 0.5, col + 0.5, peak)
            sharp *= exp(-_UNEVEN * max(uneven, 0.0))
        clarity = _saturated(ratio)
        evidence = _saturated(bend * sharp) * ramp(ratio, 2.0, 4.0)

        crest, ends, cover = _surroundings(band, peak, half)
        centred = peak.energy / crest
        at_coarser = _energy_in(coarser, peak, np.int64(0))
        at_finer = _energy_in(finer, peak, np.int64(1))
        if finer.scale:
            row, col = _place_in(finer, peak.row, peak.col)
            at_finer -= _LEAST * bilinear(finer.noise, np.int64(0), row, col)
        own_size = crest / max(crest, max(at_coarser, at_finer))
        line = own_size**4 * ramp(ends / peak.energy, 0.0, _CONTINUES)
        line *= 1.0 - _edge(band.ground, peak, half, crest)
        counted = ramp(sharp * exp(log(bend) / 3.0 - _SWELL * swell), *_COUNTED) * band.pitch / half
        angle, certainty = _angle(band.tensor, peak, ratio, max(1.0 - cover, 0.0) / _CUT)
        columns = (
            peak.row,
            peak.col,
            angle,
            peak.energy,
            log(where(evidence > 0.1, _wavelength(band, peak), band.wavelength)),
            clarity,
            clarity * sqrt(centred) * certainty,
            centred * evidence * own_size,
            centred * max(evidence * line, min(evidence * own_size, _DOUBTFUL)),
            counted * centred**3 * line * own_size**4,
            max(1.0 - 4.0 * at_coarser / peak.energy, 0.03) ** 2,
        )
        for column in range(len(columns)):
            store(out, (column, at), columns[column])


@inline
def _located(energy: Floats, row: Vector, col: Vector, direction: Vector) -> _Peaks:
    """Peaks with their angles. The tuning is Gaussian, so a parabola through the logs is exact."""
    here = gather(energy, (row, col, direction))
    low = log(gather(energy, (row, col, _wrapped(direction - 1.0))) / here + 1e-9)
    high = log(gather(energy, (row, col, _wrapped(direction + 1.0))) / here + 1e-9)
    angle = (direction + (low - high) / (low + high - TINY) / 2.0) * TUNING
    cos, sin = cos_sin(angle)
    return _Peaks(row, col, direction, angle, cos, sin, here)


@inline
def _wrapped(direction: Vector) -> Vector:
    return direction - DIRECTIONS * floor(direction / DIRECTIONS)


@inline
def _saturated(ratio: Vector) -> Vector:
    return 1.0 / (1.0 + (_HALF_VOTE / ratio) ** 2)


@inline
def _over_noise(band: Band, least: NoiseFloor, peak: _Peaks) -> tuple[Vector, Vector]:
    """The peaks' energy over the noise's, and that noise over the noise around.

    A bend or a crossing raises the noise at its cell, but not the noise around it.
    """
    row, col = peak.row, peak.col
    scan_lines = least.along_rows * peak.cos**32 + least.along_columns * peak.sin**32
    noise = max(gather(band.noise, (0, row, col)), least.everywhere) + scan_lines
    logs = gather(band.around, (1, row, col)) / (gather(band.around, (0, row, col)) + TINY)
    around = max(exp(logs + np.euler_gamma), least.everywhere) + scan_lines
    return peak.energy / noise, max(noise / around, 1.0)


@inline
def _swell(around: Floats, row: Vector, col: Vector, peak: _Peaks) -> Vector:
    """How far the log energy swells broadly about a direction, beyond a narrow peak's share."""
    cos, sin = peak.cos**2 - peak.sin**2, 2.0 * peak.cos * peak.sin
    second = gather(around, (2, row, col)) * cos + gather(around, (3, row, col)) * sin
    cos, sin = cos**2 - sin**2, 2.0 * cos * sin
    fourth = gather(around, (4, row, col)) * cos + gather(around, (5, row, col)) * sin
    # A narrow peak has a fourth harmonic of 0.8 times its second, and a broad swell has none.
    swell = (second - fourth / 0.8) / (gather(around, (0, row, col)) + TINY)
    return min(max(swell, 0.0), 2.0)


@inline
def _energy_at(energy: Floats, row: Vector, col: Vector, direction: Vector) -> Vector:
    """As `bilinear`, with the directions on the last axis."""
    top, left = floor(row), floor(col)
    above = gather(energy, (top, left, direction))
    below = gather(energy, (top + 1.0, left, direction))
    above += (col - left) * (gather(energy, (top, left + 1.0, direction)) - above)
    below += (col - left) * (gather(energy, (top + 1.0, left + 1.0, direction)) - below)
    return above + (row - top) * (below - above)


@inline
def _surroundings(band: Band, peak: _Peaks, half: float) -> tuple[Vector, Vector, Vector]:
    """The highest energy across the peaks; the lowest along them, and the lowest coverage."""
    reach = half * DIRECTIONS / 6  # a filter's length
    near_mask = anywhere(gather(band.around, (0, peak.row, peak.col)) < 0.999)
    crest, ends, cover = peak.energy, math.inf, 1.0
    if near_mask:
        cover = gather(band.coverage, (0, peak.row, peak.col))
    for side in (-1, 1):
        row, col = peak.row + side * half * peak.cos, peak.col + side * half * peak.sin
        crest = max(crest, _energy_at(band.energy, row, col, peak.direction))
        row, col = peak.row - side * reach * peak.sin, peak.col + side * reach * peak.cos
        ends = min(ends, _energy_at(band.energy, row, col, peak.direction))
        if near_mask:
            cover = min(cover, bilinear(band.coverage, np.int64(0), row, col))
    return crest, ends, cover


@inline
def _place_in(other: _Neighbour, row: Vector, col: Vector) -> tuple[Vector, Vector]:
    return other.first_row + other.scale * row, other.first_col + other.scale * col


@inline
def _energy_in(other: _Neighbour, peak: _Peaks, reach: Index) -> Vector:
    """An adjacent band's highest energy near the peaks' directions, so many half cells across."""
    highest = zeros()
    for across in range(-reach, reach + 1 if other.scale else -reach):
        row, col = peak.row + across / 2 * peak.cos, peak.col + across / 2 * peak.sin
        row, col = _place_in(other, row, col)
        for turn in range(-1, 2):
            direction = _wrapped(peak.direction + turn)
            highest = max(highest, _energy_at(other.energy, row, col, direction))
    return highest


@inline
def _edge(ground: Floats, peak: _Peaks, half: float, energy: Vector) -> Vector:
    """From 0 to 1: how well the step between the ground on a peak's two sides explains it."""
    row, col, down, right, step = peak.row, peak.col, half * peak.cos, half * peak.sin, zeros()
    for channel in range(len(ground)):
        one_side = bilinear(ground, channel, row + down, col + right)
        step += (one_side - bilinear(ground, channel, row - down, col - right)) ** 2
    # A unit step gives the filter an amplitude of 0.35, and the blurred ground a rise of 0.5.
    explained = 0.7 * sqrt(step / energy)
    return where(is_number(explained), ramp(explained, *_EDGE) * ramp(explained, 4.0, 2.0), 0.0)


@inline
def _angle(tensor: Floats, peak: _Peaks, ratio: Vector, cut: Vector) -> tuple[Vector, Vector]:
    """The mean of the peak's angle and the tensor's, each by its precision, and its certainty.

    That is 1 unless the filter is `cut` by a mask and the tensor does not make up for it.
    """
    total = gather(tensor, (0, peak.row, peak.col)) + TINY
    cos = gather(tensor, (1, peak.row, peak.col)) / total
    sin = gather(tensor, (2, peak.row, peak.col)) / total
    turn = shortest_turn(atan2(sin, cos) / 2.0, peak.angle, math.pi)
    coherence = sqrt(cos * cos + sin * sin)
    of_peak = 1.0 / ratio + cut
    of_tensor = _TENSOR_ERROR * max(1.0 - coherence, 1e-6) / (coherence**2 + 1e-6)
    # Where they are far apart, the tensor sees another family, or a blend of two.
    share = of_peak / (of_peak + of_tensor) * ramp(abs(turn), 3 * TUNING, 2 * TUNING)
    return peak.angle + share * turn, 1.0 / (1.0 + cut * (1.0 - share) * (ratio + 1.0 / of_tensor))


@inline
def _wavelength(band: Band, peak: _Peaks) -> Vector:
    """In pixels. The phase advances a little faster across a peak than across its filter."""
    turns = gather(band.advance, (peak.row, peak.col, peak.direction)) / math.tau
    turns *= 1.0 + (peak.angle - peak.direction * TUNING) ** 2 / 2.0
    return band.pitch / max(turns, band.pitch / band.wavelength / 4)
