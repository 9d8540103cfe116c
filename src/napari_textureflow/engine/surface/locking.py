"""Locking a chart to the phase of the image's own repeats.

A small bias in the warps adds up to a drift. But a regular texture is a sum of waves, and where
the chart has drifted their phase has too (Hÿtch, Snoeck and Kilaas, 1998). Its differences between
neighbouring nodes are integrated, and added to the places.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...compute.jit import kernel
from ...core.arrays import Array, Floats
from ...core.progress import Progress, part
from .chart import Chart
from .integration import robust
from .plane import nearest_plane
from .waves import find_waves

#: The sigma, in wavelengths, over which the phase is measured in each of so many rounds.
_SIGMA, _ROUNDS = 0.7, 2
#: A plane is taken if it keeps this share of the waves' coherence, less what a chart that is free
#: to bend may find by chance.
_AS_WELL, _CHANCE = 0.8, 0.05
#: Waves that explain less than this share of the image around each node are no guide.
_FAINT = 0.1
#: The weight of the warps, beside 1 for a wave that is as clear as usual.
_WARPS = 0.03
#: The strain at which a difference of phase counts half, since it may be a seam's.
_SLIP = 0.24
#: A wave's conjugate is looked up at this many phases, a power of two.
_PHASES = 1024
_CYCLE = np.exp(-2j * np.pi * (np.arange(_PHASES) + 0.5) / _PHASES)


class Locked(NamedTuple):
    """A chart, the waves that it is locked to, and the share of the image that they explain."""

    chart: Chart
    waves: Array
    #: With one phase all over each piece, and with any phase at each node.
    coherence: float = 0.0
    clarity: float = 0.0


def lock(
    chart: Chart, plane: Chart | None, grey: Floats, width: float, progress: Progress
) -> Locked:
    """Move a chart so that the texture's waves keep one phase all over it.

    If the surface may be a `plane`, and that keeps the waves about as well, it is taken instead.
    Waves are sought in windows of this `width` on the flat texture.
    """
    flat = plane and _locked(plane, grey, width, nearest_plane, part(progress, 0, 0.5))
    if flat and flat.coherence > _AS_WELL * flat.clarity:  # no chart could do much better
        return flat
    bent = _locked(chart, grey, width, Chart.packed, part(progress, 0.5, 1))
    return flat if flat and flat.coherence > _AS_WELL * bent.coherence - _CHANCE else bent


def _locked(
    chart: Chart, grey: Floats, width: float, tidy: Callable[[Chart], Chart], progress: Progress
) -> Locked:
    """A chart after some corrections, each of which is followed by `tidy`."""
    start, waves = chart, find_waves(chart, grey, width)
    if not len(waves):
        return Locked(chart, waves)
    correlate = _correlator(chart, grey, _SIGMA / np.linalg.norm(waves, axis=1).min())
    for done in range(_ROUNDS):
        found = [_shift(chart, *one) for one in zip(correlate(chart, waves), waves, strict=True)]
        shifts, waves = map(np.array, zip(*found, strict=True))
        chart = tidy(replace(chart, places=chart.places + (np.linalg.pinv(waves) @ shifts).T))
        progress((done + 1) / _ROUNDS)
    weighted = correlate(chart, waves) * chart.trust / chart.trust.sum()
    sums = np.zeros((chart.mesh.pieces.max() + 1, len(waves)), complex)
    np.add.at(sums, chart.mesh.pieces, weighted.T)
    coherence, clarity = (2 * np.sum(abs(one).sum(axis=0) ** 2) for one in (sums, weighted.T))
    return (
        Locked(chart, waves, coherence, clarity) if clarity > _FAINT else Locked(start, waves[:0])
    )


def _correlator(chart: Chart, grey: Floats, sigma: float) -> Callable[[Chart, Array], Array]:
    """Gives the image's correlations ``(waves, nodes)`` under any chart that has this one's mesh.

    Each is taken within `sigma` on the flat texture, and its angle is the wave's phase there.
    """
    smooth, owners, nodes = chart.smoother(sigma), chart.owners(), len(chart.places)
    known = chart.region & np.isfinite(grey)
    values = grey[known].astype(float)
    moments = [np.bincount(owners[known], one, nodes) for one in (None, values, values**2)]
    count, total, squares = smooth(np.transpose(moments)).T + 1e-9
    norm = np.sqrt((squares - total**2 / count).clip(1e-9) * count)

    def correlate(moved: Chart, waves: Array) -> Array:
        sums = np.zeros((nodes, len(waves), 2), complex)
        _demodulate(grey, moved.at_pixels(), owners, np.ascontiguousarray(waves), sums)
        smoothed = np.ascontiguousarray(smooth(sums.reshape(nodes, -1).view(float)))
        products, plain = smoothed.view(complex).reshape(sums.shape).T
        correlations: Array = (products - total / count * plain) / norm
        return correlations

    return correlate


def _shift(chart: Chart, correlations: Array, wave: Array) -> tuple[Array, Array]:
    """The phase of a wave's correlations, unwrapped and in cycles, and a better wave."""
    mesh, clarity = chart.mesh, abs(correlations)
    clarity = np.minimum(clarity / (np.quantile(clarity, 0.75) + 1e-9), 1) ** 2
    moves = mesh.differences @ chart.places
    squares = np.sum(moves**2, axis=1) * (wave @ wave) + 1e-12
    steps = np.angle(correlations[mesh.heads] * correlations[mesh.tails].conj()) / (2 * np.pi)
    weights = clarity[mesh.heads] * clarity[mesh.tails] * robust(steps**2 / squares, _SLIP)
    # What all edges share is an error in the wave, so the flat texture keeps the patch's size.
    roots = np.sqrt(weights / squares)
    error = np.linalg.lstsq(roots[:, None] * moves, roots * steps)[0]
    both = weights + _WARPS * np.minimum(chart.trust[mesh.heads], chart.trust[mesh.tails])
    return mesh.integrate((steps - moves @ error) * weights / both, both / squares), wave + error


@kernel
def _demodulate(grey: Floats, places: Floats, owners: Array, waves: Array, sums: Array) -> None:
    """Add each wave's conjugate to its pixel's node: times the pixel's value, and by itself."""
    for row in range(grey.shape[0]):
        for col in range(grey.shape[1]):
            for wave in range(len(waves)):
                cycles = places[row, col, 0] * waves[wave, 0] + places[row, col, 1] * waves[wave, 1]
                if not np.isnan(cycles + grey[row, col]):
                    phasor = _CYCLE[int(np.floor(cycles * _PHASES)) & (_PHASES - 1)]
                    sums[owners[row, col], wave, 0] += grey[row, col] * phasor
                    sums[owners[row, col], wave, 1] += phasor
