"""Locking a chart to the phase of the image's own repeats.

A small bias in the warps adds up to a drift. But a regular texture is a sum of waves, and where
the chart has drifted their phase has too (Hÿtch, Snoeck and Kilaas, 1998). Its differences between
neighbouring nodes are integrated, and added to the places.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from ...core.arrays import Array, Floats
from ...core.progress import Progress, part
from .chart import Chart
from .integration import robust
from .plane import nearest_plane, plane_of_lines
from .resampling import invert, resample

#: The spectrum is the mean of this many windows, with this many samples across.
_WINDOWS, _SIDE = 16, 64
#: A wave fits into a window at least this often, and has this many times the median power of the
#: waves that are as long.
_FEWEST_CYCLES, _PROMINENT = 2.5, 8.0
#: The second wave has this share of the first's power, and the sine between them is at least this.
_SECOND, _APART = 0.02, 0.5
#: The sigma, in wavelengths, over which the phase is measured in each of so many rounds.
_SIGMA, _ROUNDS = 0.7, 2
#: A plane is taken if it keeps this share of the waves' coherence. This much is added to both,
#: since a chart that is free to bend finds some by chance.
_AS_WELL, _CHANCE = 0.9, 0.06
#: The weight of the warps, beside 1 for a wave that is as clear as usual.
_WARPS = 0.03
#: The strain at which a difference of phase counts half, since it may be a seam's.
_SLIP = 0.24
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


def lock(
    chart: Chart, grey: Floats, lines: Array, width: float, progress: Progress
) -> tuple[Chart, Array]:
    """The chart, moved so that the texture's waves keep one phase all over it, and those waves.

    If the `lines` may lie on a plane, and that keeps the waves about as well, it is the plane's.
    Waves are sought in windows of this `width` on the flat texture.
    """
    best = _locked(chart, grey, width, Chart.packed, part(progress, 0, 0.5))
    if (plane := plane_of_lines(chart, lines)) is not None:
        flat = _locked(plane, grey, width, nearest_plane, part(progress, 0.5, 1))
        if len(flat.waves) and flat.coherence + _CHANCE > _AS_WELL * (best.coherence + _CHANCE):
            best = flat
    return best.chart, best.waves


class _Locked(NamedTuple):
    chart: Chart
    waves: Array
    coherence: float


def _locked(
    chart: Chart, grey: Floats, width: float, tidy: Callable[[Chart], Chart], progress: Progress
) -> _Locked:
    """A chart after some corrections, each of which is followed by `tidy`."""
    waves = find_waves(chart, grey, width)
    if not len(waves):
        return _Locked(chart, waves, 0.0)
    phases = _Phases(chart, grey, waves)
    for done in range(_ROUNDS):
        chart = tidy(phases.locked(chart))
        progress((done + 1) / _ROUNDS)
    return _Locked(chart, waves, phases.coherence(chart))


class _Phases:
    """Measures the phases of some waves in an image, under charts that share a mesh."""

    def __init__(self, chart: Chart, grey: Floats, waves: Array) -> None:
        self._waves, self._frequencies = waves, np.linalg.norm(waves, axis=1)
        self._totals, self._smooth = chart.totals, chart.smoother(_SIGMA / self._frequencies.min())
        values = grey[chart.region]
        self._known = np.isfinite(values)
        self._values = np.where(self._known, values, 0)
        moments = self._totals([self._known, self._values, self._values**2])
        count, total, squares = self._smooth(moments).T + 1e-9
        self._mean = total / count
        self._norm = np.sqrt((squares - total * self._mean).clip(1e-9) * count)

    def locked(self, chart: Chart) -> Chart:
        """The chart after one correction."""
        lengths = np.linalg.norm(chart.mesh.differences @ chart.places, axis=1) + 1e-6
        found = zip(self._correlations(chart), self._frequencies, strict=True)
        shifts = [_shift(chart, one, lengths * frequency) for one, frequency in found]
        return replace(chart, places=chart.places + (np.linalg.pinv(self._waves) @ shifts).T)

    def coherence(self, chart: Chart) -> float:
        """The share of the image's variance that the waves explain, with one phase to a piece."""
        sums = (
            np.bincount(chart.mesh.pieces, chart.trust * half)
            for one in self._correlations(chart)
            for half in (one.real, one.imag)
        )
        return float(2 * sum(one @ one for one in sums) / chart.trust.sum() ** 2)

    def _correlations(self, chart: Chart) -> Iterator[Array]:
        """Of the image with each wave, around each node. Their angles are the phases."""
        places = chart.at_pixels()[chart.region]
        for wave in self._waves:
            phase = places @ np.asarray(2 * np.pi * wave, np.float32)
            cos, sin = self._known * np.cos(phase), self._known * np.sin(phase)
            sums = self._smooth(self._totals([self._values * cos, self._values * sin, cos, sin]))
            yield (sums[:, :2] - self._mean[:, None] * sums[:, 2:]) @ [1, -1j] / self._norm


def along_lattice(line: Array, waves: Array) -> Array:
    """A unit step along a line, turned onto a row of the waves' lattice if one is near."""
    normals = waves if len(waves) == 1 else _ROWS @ waves
    rows = normals[:, ::-1] * [1, -1] / np.linalg.norm(normals, axis=1, keepdims=True)
    cosines = rows @ line
    best = abs(cosines).argmax()
    return np.sign(cosines[best]) * rows[best] if abs(cosines[best]) > _NEAR else line


def _shift(chart: Chart, correlations: Array, lengths: Array) -> Array:
    """The phase of the correlations, unwrapped, in cycles. So are the edges' `lengths`."""
    mesh, clarity = chart.mesh, abs(correlations)
    clarity = np.minimum(clarity / (np.quantile(clarity, 0.75) + 1e-9), 1) ** 2
    steps = np.angle(correlations[mesh.heads] * correlations[mesh.tails].conj()) / (2 * np.pi)
    weights = clarity[mesh.heads] * clarity[mesh.tails] * robust((steps / lengths) ** 2, _SLIP)
    both = weights + _WARPS * np.minimum(chart.trust[mesh.heads], chart.trust[mesh.tails])
    return mesh.integrate(steps * weights / both, both / lengths**2)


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
    for centre in np.random.default_rng(0).choice(centres, _WINDOWS):
        pixels = invert(places - (centre - _SIDE / 2), taper.shape) * mesh.grid.step
        window = resample(grey[..., None], pixels + mesh.grid.origin)[..., 0]
        if (known := np.isfinite(window)).any():
            window = np.where(known, window - window[known].mean(), 0)
            power += abs(fft.fft2(taper * window / (window.std() + 1e-9), power.shape)) ** 2
    return power
