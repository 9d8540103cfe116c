"""The strongest waves of a regular texture, as they are on the flat texture."""

import numpy as np
from scipy import fft, ndimage

from ...core.arrays import Array, Floats
from .chart import Chart
from .resampling import invert, resample

#: The spectrum is the mean of this many windows, with this many samples across.
_WINDOWS, _SIDE = 10, 64
#: A wave fits into a window at least this often, and has this many times the median power of the
#: waves that are as long.
_FEWEST_CYCLES, _PROMINENT = 2.5, 8.0
#: The second wave has this share of the first's power, and the sine between them is at least this.
_SECOND, _APART = 0.02, 0.5
#: The sums of two waves whose crests may be a texture's lines, if the cosine between is this much.
_ROWS, _NEAR = np.array([[1, 0], [0, 1], [1, 1], [1, -1]]), np.cos(np.radians(8))


def find_waves(chart: Chart, grey: Floats, width: float) -> Array:
    """``(0 to 2, 2)``: the flat texture's strongest waves, in cycles per pixel down and across.

    They are sought in windows of this `width` on the flat texture, and longer ones in wider.
    """
    fine, coarse = (_peaks(_mean_spectrum(chart, grey, one), one) for one in (width, 2 * width))
    peaks = np.vstack([fine, coarse[np.hypot(*coarse.T[:2]) < _FEWEST_CYCLES / width]])
    peaks = peaks[np.argsort(-peaks[:, 2], kind="stable")]
    waves, powers = peaks[:, :2], peaks[:, 2]
    if not len(waves):
        return np.empty((0, 2))
    units = waves / np.linalg.norm(waves, axis=1, keepdims=True)
    apart = abs(units @ [units[0, 1], -units[0, 0]]) > _APART
    return np.concatenate([waves[:1], waves[apart & (powers > _SECOND * powers[0])][:1]])


def along_lattice(line: Array, waves: Array) -> Array:
    """A unit step along a line, turned onto a row of the waves' lattice if one is near."""
    normals = waves if len(waves) == 1 else _ROWS @ waves
    rows = normals[:, ::-1] * [1, -1] / np.linalg.norm(normals, axis=1, keepdims=True)
    cosines = rows @ line
    best = abs(cosines).argmax()
    return np.sign(cosines[best]) * rows[best] if abs(cosines[best]) > _NEAR else line


def _peaks(power: Array, width: float) -> Array:
    """``(n, 3)``: the wave and the power of each prominent peak in the spectrum of a window."""
    cycles = np.stack(np.meshgrid(*[fft.fftfreq(len(power), 1 / _SIDE)] * 2, indexing="ij"), -1)
    radii = np.linalg.norm(cycles, axis=-1)
    rings = np.rint(radii).astype(int)
    usual = ndimage.median(power, rings, np.arange(rings.max() + 1))[rings]
    is_peak = (power == ndimage.maximum_filter(power, 5, mode="wrap")) & (radii >= _FEWEST_CYCLES)
    is_peak &= power > _PROMINENT * usual
    logs = np.log(power + 1e-30)
    for axis in (0, 1):  # the vertex of a parabola
        left, right = (logs - np.roll(logs, side, axis) for side in (1, -1))
        cycles[..., axis] += (left - right) / (2 * (left + right).clip(1e-9)) * _SIDE / len(power)
    return np.column_stack([cycles[is_peak] / width, power[is_peak]])


def _mean_spectrum(chart: Chart, grey: Floats, width: float) -> Array:
    """The power of windows around the better half of the nodes, padded to twice their size."""
    mesh, power = chart.mesh, np.zeros((2 * _SIDE, 2 * _SIDE))
    places = np.full((*mesh.inside.shape, 2), np.nan, np.float32)
    places[mesh.inside] = chart.places * _SIDE / width
    centres = places[mesh.inside][chart.trust >= np.median(chart.trust)]
    taper = np.outer(*[np.hanning(_SIDE)] * 2)
    # Binning first spares each sample most of its footprint.
    size = max(int(0.75 * width / _SIDE / np.median(np.linalg.norm(chart.slopes, axis=1))), 1)
    size = min(size, *grey.shape)
    rows, cols = (side // size for side in grey.shape)
    binned = grey[: rows * size, : cols * size].reshape(rows, size, -1).mean(axis=1)
    binned = binned.reshape(rows, cols, size).mean(axis=2, keepdims=True)
    for centre in np.random.default_rng(0).choice(centres, _WINDOWS):
        pixels = invert(places - (centre - _SIDE / 2), taper.shape) * mesh.grid.step
        pixels = (pixels + mesh.grid.origin + 0.5) / size - 0.5
        window = resample(binned, pixels.astype(np.float32))[..., 0]
        if (known := np.isfinite(window)).any():
            window = np.where(known, window - window[known].mean(), 0)
            power += abs(fft.fft2(taper * window / (window.std() + 1e-9), power.shape)) ** 2
    return power
