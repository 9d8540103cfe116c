"""A bank of long, narrow filters in every direction, at sizes an octave apart.

Across a fibre, a filter is the third derivative of a Gaussian; along it, it is about five times
as long as the fibre is wide. It is complex, so its squared response is an energy without ripples.
A fibre excites one direction. Noise of any colour, and anything round, excites them all, so the
typical energy over direction is the local noise.

The filters run on the Laplacian of a pyramid's level. That is blind to ramps of light, so it can
be set to zero beyond a border or a mask without making an edge there.
"""

import math
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from ...compute import fourier
from ...compute.decimation import wide_blur
from ...compute.fourier import load_complex, store_complex
from ...compute.gaussian import TINY, blur, local_mean, resample
from ...compute.jit import inline, kernel
from ...compute.parallel import elementwise, in_bands
from ...compute.pyramid import Level, Pyramid, octaves
from ...compute.simd import (
    LANE,
    LANES,
    Vector,
    aligned,
    is_number,
    load,
    store,
    transpose,
    where,
    zeros,
)
from ...compute.simd_math import atan2, log, shortest_turn
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from .tensor import structure_tensor

#: One in each lane of a vector.
DIRECTIONS = LANES
#: The angle between filters, in radians. It is also the sigma of each one's tuning.
TUNING = math.pi / DIRECTIONS
#: The wavelength of the finest filters, in pixels. They still see stripes 2.5 pixels apart.
FINEST = 4.0
#: The energy that white noise with a variance of 1 gives the finest filters.
WHITE_ENERGY = 0.06

#: In variances of the image. Anything fainter is rounding, or leaks from the filters.
_LEAST_NOISE = 1e-6
#: The side of the blocks that are transformed at once, and of their margins, in cells.
_BLOCK, _MARGIN = fourier.LONGEST // 2, 8
_CORE = _BLOCK - 2 * _MARGIN
#: The distance between a block's rows in memory. A power of two would crowd the cache's sets.
_STRIDE = _BLOCK + 1
#: The sigmas, in cells, over which the noise at a point and around it are averaged.
_AT, _AROUND = 1.5, 6.0

_ANGLES = np.arange(DIRECTIONS) * TUNING
_DOWN, _RIGHT = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)
#: These weights give the mean over direction, and the cos and sin of its 2nd and 4th harmonics.
_SERIES = np.array(
    [np.ones(DIRECTIONS), *(2 * wave(k * _ANGLES) for k in (2, 4) for wave in (np.cos, np.sin))],
    np.float32,
) / np.float32(DIRECTIONS)


class Band(NamedTuple):
    """The filters' output at one size. Planes lie on `cells`, about two to a wavelength."""

    #: In pixels, as are the distance between cells and the place of the first.
    wavelength: float
    pitch: float
    top: float
    left: float
    #: ``(rows, cols, DIRECTIONS)``: the squared responses, summed over the channels, and how far
    #: their phase advances in a cell's length across the filter.
    energy: Floats
    advance: Floats
    #: ``(1, rows, cols)``: the share of each cell's neighbourhood that the image covers.
    coverage: Floats
    #: ``(1, rows, cols)``: the energy of the noise at each cell.
    noise: Floats
    #: ``(6, rows, cols)``: weighted sums of the log energy around each cell. They are the weight,
    #: and then those of `_SERIES`.
    around: Floats
    #: ``(channels, rows, cols)``: the image, blurred until the band's fibres are gone.
    ground: Floats
    #: The `structure_tensor`.
    tensor: Floats

    @property
    def cells(self) -> Lattice:
        """The grid of the planes."""
        return Lattice(self.energy.shape[:2], (self.pitch, self.pitch), (self.top, self.left))


class _Filters(NamedTuple):
    """The bank as a sparse matrix from a block's spectrum to the spectrum of its responses."""

    #: The entries from ``first[row]`` to the next belong to that row of the responses.
    first: Array
    source: Array
    target: Array
    #: ``(entries, DIRECTIONS)``, and the phasor that moves the responses from pixels to cells.
    gain: Floats
    cos: Floats
    sin: Floats


def pyramid_levels(pixels: Floats, centre: tuple[float, ...], count: int) -> list[Level]:
    """The first levels of an image's pyramid, masked wherever a mask or the border biases them.

    Each level's mask comes from the image's own, so a small hole closes and does not grow.
    """
    pyramid = Pyramid(pixels, centre, octaves(0.9), least=0.01)
    levels = [pyramid.level(0)]
    known = np.isfinite(pixels[:1]).astype(np.float32)
    for level in map(pyramid.level, range(1, count)):
        finer = levels[-1]
        known = resample(known, finer.grid, level.grid, math.sqrt(level.sigma**2 - finer.sigma**2))
        masked = np.where(known < 0.97, np.float32(np.nan), level.pixels)
        levels.append(level._replace(pixels=masked))
    return levels


def octave_of(wavelength: float) -> int:
    """The level of the pyramid on which a wavelength is filtered."""
    return math.floor(math.log2(wavelength / FINEST))


def radial_gain(frequency: Array, wavelength: float) -> Array:
    """A filter's gain at these frequencies, in radians per pixel. It is 1 at its `wavelength`."""
    relative = frequency * wavelength / (2 * np.pi)
    return np.asarray(relative**3 * np.exp(1.5 * (1 - relative**2)))


def filter_band(level: Level, cells: Lattice, wavelength: float) -> Band:
    """Run the filters of one wavelength, in pixels, over the level of its octave.

    `cells` are twice as far apart as the level's pixels.
    """
    pixels, grid, blurred = level
    pitch = grid.step[0]
    first, shift = np.divmod(np.subtract(cells.origin, grid.origin) / pitch, 1)
    corners = list(product(*(range(0, size, _CORE) for size in cells.shape)))
    padded = (2 * (last + _BLOCK) for last in corners[-1])
    laplacian = np.zeros((len(pixels), *padded), np.float32)
    known = np.zeros_like(pixels[:1])
    top, left = (2 * _MARGIN - int(at) for at in first)
    fill = partial(_laplacian, pixels, top, left, laplacian, known)
    in_bands(fill, grid.shape[0], values=pixels.size)
    coverage = resample(known, grid, cells, cells.step[0])

    filters = _filters(wavelength / pitch, blurred / pitch, *shift.tolist())
    energy, advance = (aligned(*cells.shape, DIRECTIONS) for _ in range(2))
    logs = np.empty((1 + len(_SERIES), *cells.shape), np.float32)
    expected = math.tau * cells.step[0] / wavelength

    def filter_blocks(start: int, stop: int) -> None:
        spectrum = aligned(2, 8 * _BLOCK**2 // LANES, LANES)
        responses = aligned(len(pixels), 2, _BLOCK * _STRIDE, LANES)
        for row, col in corners[start:stop]:
            for channel, own in enumerate(responses):
                fourier.transform_square(laplacian, channel, 2 * row, 2 * col, spectrum)
                _respond(spectrum.reshape(2, -1), *filters, own)
            _keep_core(responses, expected, row, col, energy, advance)
            _log_series(energy, coverage, row, col, spectrum[0], logs)

    in_bands(filter_blocks, len(corners), most=32, values=len(corners) << 16)
    return Band(
        wavelength,
        cells.step[0],
        cells.origin[0],
        cells.origin[1],
        energy,
        advance,
        coverage,
        elementwise(_noise, logs[:2], blur(logs[:2], _AT)),
        wide_blur(logs, _AROUND),
        local_mean(pixels, grid, cells, 0.7 * wavelength, least=0.01),
        structure_tensor(pixels, grid, cells),
    )


def _noise(at: Floats, near: Floats) -> Floats:
    """The noise's energy, from the weights and sums of log energies at cells and near them."""
    typical = np.maximum(at[1:] / (at[:1] + TINY), near[1:] / (near[:1] + TINY))
    # The energy of noise is exponential, so its mean log is Euler's constant below its log mean.
    return np.asarray(np.exp(typical + np.float32(np.euler_gamma)))


@lru_cache(maxsize=16)
def _filters(wavelength: float, blurred: float, *shift: float) -> _Filters:
    """The filters for a level that is already `blurred`, sampled `shift` from its pixels.

    Lengths are in the level's pixels. Keeping every other pixel of a response folds its spectrum
    in half along both axes, so each inverse transform is a quarter of the size.
    """
    side = 2 * _BLOCK
    row, col = np.indices((side, side)).reshape(2, -1)
    down, right = 2 * np.pi * np.fft.fftfreq(side)[[row, col]]
    frequency = np.hypot(down, right)
    radial = radial_gain(frequency, wavelength)
    radial *= np.sin(np.pi / 2 * np.clip((np.pi - frequency) / 0.8, 0, 1)) ** 2  # round, not square
    already = (2 * np.cos(down) + 2 * np.cos(right) - 4) * np.exp(-((frequency * blurred) ** 2) / 2)
    radial /= np.where(frequency > 0, already, 1)
    turn = (np.arctan2(right, down)[:, None] - _ANGLES + np.pi) % (2 * np.pi) - np.pi
    gains = radial[:, None] * np.exp(-0.5 * (turn / TUNING) ** 2)
    gains[abs(gains) < 1e-4] = 0

    places = fourier.bit_reversed(_BLOCK)
    target = places[row % _BLOCK] * _STRIDE + places[col % _BLOCK]
    kept = np.flatnonzero(gains.any(axis=1))
    kept = kept[np.argsort(target[kept], kind="stable")]
    gain = aligned(len(kept), DIRECTIONS)
    gain[:] = gains[kept] * 2 / side**2  # the response to a cosine is its amplitude
    phase = (down * shift[0] + right * shift[1])[kept].astype(np.float32)
    return _Filters(
        np.searchsorted(target[kept], _STRIDE * np.arange(_BLOCK + 1)),
        # Both transforms have one sign, so the first gives the opposite frequencies.
        fourier.place_in_square(-row % side, -col % side)[kept].astype(np.uint32),
        target[kept],
        gain,
        np.cos(phase),
        np.sin(phase),
    )


@kernel
def _laplacian(
    pixels: Floats, top: int, left: int, out: Floats, known: Floats, start: int, stop: int
) -> None:
    """Put the Laplacian in `out` from (`top`, `left`) on, and 1 in `known` where there is one."""
    channels, height, width = pixels.shape
    for channel in range(channels):
        for row in range(max(start, 1), min(stop, height - 1)):
            for col in range(1, width - 1, LANES):
                total = -4.0 * load(pixels, (channel, row, col))
                for down, right in ((-1, 0), (1, 0), (0, -1), (0, 1)):
                    total += load(pixels, (channel, row + down, col + right))
                valid = is_number(total) & (load(LANE, 0) < width - 1 - col)
                store(out, (channel, top + row, left + col), where(valid, total, 0.0))
                store(known, (0, row, col), where(valid, 1.0, 0.0))


@kernel
def _respond(
    spectrum: Floats,
    first: Array,
    source: Array,
    target: Array,
    gain: Floats,
    cos: Floats,
    sin: Floats,
    out: Floats,
) -> None:
    """Every filter's response at the cells of a block. The middle arguments are `_Filters`."""
    one, stride, size = np.int64(1), np.int64(_STRIDE), np.int64(_BLOCK)
    for row in range(_BLOCK):
        for at in range(row * _STRIDE, (row + 1) * _STRIDE):
            store(out, (0, at), 0.0)
            store(out, (1, at), 0.0)
        for entry in range(np.uintp(first[row]), np.uintp(first[row + 1])):
            x, y = spectrum[0, source[entry]], spectrum[1, source[entry]]
            (real, imag), gains = load_complex(out, target[entry]), load(gain, entry)
            real += gains * (x * cos[entry] - y * sin[entry])
            imag += gains * (x * sin[entry] + y * cos[entry])
            store_complex(out, target[entry], real, imag)
        fourier.transform(out, row * _STRIDE, one, size)
    for col in range(_MARGIN - 1, _BLOCK - _MARGIN + 1):
        fourier.transform(out, col, stride, size)


@inline
def _moved(responses: Floats, at: int, stride: int) -> Vector:
    """How far the phase moves from one cell to the next, by the cells on both sides of one."""
    cos = sin = zeros()
    for channel in range(len(responses)):
        x, y = load(responses, (channel, 0, at)), load(responses, (channel, 1, at))
        for side in (-1, 1):
            beside = at + side * stride
            u, v = load(responses, (channel, 0, beside)), load(responses, (channel, 1, beside))
            cos, sin = cos + u * x + v * y, sin + side * (v * x - u * y)
    return atan2(sin, cos)


@kernel
def _keep_core(
    responses: Floats, expected: float, top: int, left: int, energy: Floats, advance: Floats
) -> None:
    """Fill a `Band`'s `energy` and `advance` from the block whose core has this corner."""
    down, right = load(_DOWN, 0), load(_RIGHT, 0)
    for row in range(top, min(top + _CORE, energy.shape[0])):
        for col in range(left, min(left + _CORE, energy.shape[1])):
            at, total = (row - top + _MARGIN) * _STRIDE + col - left + _MARGIN, zeros()
            for channel in range(len(responses)):
                total += load(responses, (channel, 0, at)) ** 2
                total += load(responses, (channel, 1, at)) ** 2
            store(energy, (row, col), total)
            # The phase is known only within a turn, so it is counted from what the band expects.
            phase = expected
            for stride, share in ((_STRIDE, down), (1, right)):
                moved = _moved(responses, at, stride)
                phase += share * shortest_turn(moved, expected * share, math.tau)
            store(advance, (row, col), phase)


@kernel
def _log_series(
    energy: Floats, coverage: Floats, top: int, left: int, square: Floats, logs: Floats
) -> None:
    """Fill a core of `logs` with the coverage, and that times the `_SERIES` of the log energy."""
    right = min(left + _CORE, energy.shape[1])
    for row in range(top, min(top + _CORE, energy.shape[0])):
        for col in range(left, right, LANES):
            for k in range(min(right - col, LANES)):
                whole = load(energy, (row, col + k)) / max(coverage[0, row, col + k], 0.2)
                store(square, k, log(whole + _LEAST_NOISE))
            transpose(square, 0)
            weight = load(coverage, (0, row, col))
            store(logs, (0, row, col), weight)
            for term in range(len(_SERIES)):
                total = zeros()
                for direction in range(DIRECTIONS):
                    total += _SERIES[term, direction] * load(square, direction)
                store(logs, (1 + term, row, col), weight * total)
