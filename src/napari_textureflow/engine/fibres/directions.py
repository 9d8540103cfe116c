"""Directions from votes, averaged over the widest window that the flow allows.

The votes at a point are kept as angular harmonics. These give their density under a kernel that is
a power of the cosine. It has next to no side lobes, so a faint family is found beside a strong
one. An angle t is carried as its phasor exp(2 i t), which spares the trigonometry.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from ...compute.gaussian import TINY, blur
from ...compute.jit import inline, kernel
from ...compute.parallel import elementwise, in_bands
from ...compute.regression import PlaneSums, Real, fit_plane
from ...core import harmonics
from ...core.arrays import Array, Floats

_ORDER = 6
#: The planes of votes: their weight, its harmonics, and the weight times their quality.
PLANES = 2 * _ORDER + 2
#: The most peaks that a point's density is searched for.
_PEAKS = 4
_TRIALS = np.exp(2j * np.pi * np.arange(24) / 24).astype(np.complex64)
#: The kernel is the cosine to twice this power, which tells directions 30 degrees apart.
_SHARPNESS = 8
#: Its harmonics beyond the sixth are left out, so it has ripples of this height.
_RIPPLE = 4e-3

#: The variance of a clear vote's phase, in squared radians: its angle errs by about 3 degrees.
_VOTE_VARIANCE = 0.01
#: Votes within this many pixels repeat one another. A window that is narrower holds so few that
#: it needs a broader kernel, and it shares most of its error with the next.
_REPEATED = 5.5
#: Each window counts this many times more than the next wider in finding the peaks.
_NEARER = 3
#: The sigma, in pixels, over which a flow shows that it turns at some scale.
_REGION = 24.0
#: A single spot must turn this many times more, squared, than a region must.
_ALONE = 3

#: A complex64, which kernels keep in single precision.
Phasor: TypeAlias = Any


class _Peak(NamedTuple):
    """One direction at every point, as one window sees it."""

    phasor: Array
    #: The density of votes there.
    height: Floats


@dataclass(frozen=True)
class Windows:
    """Votes ``(PLANES, rows, cols)`` on a lattice, and their means over Gaussian windows."""

    votes: Floats
    step: float
    #: In pixels, widest first.
    sigmas: Sequence[float]
    means: Sequence[Floats]

    @classmethod
    def over(cls, votes: Floats, step: float, widest: float, narrowest: float) -> Self:
        """Windows about an octave apart. Each includes the extent of a cell."""
        count = max(round(math.log2(widest / narrowest)), 1) + 1 if narrowest < widest else 1
        sigmas, means = np.geomspace(widest, narrowest, count).tolist(), []
        for sigma in sigmas:
            means.append(blur(votes, math.sqrt(max((sigma / step) ** 2 - 0.25, 0.04))))
            means[-1] *= _kernel(max(round(_SHARPNESS * min(sigma / _REPEATED, 1) ** 0.5), 1))
        return cls(votes * _kernel(_SHARPNESS), step, sigmas, means)

    def peaks(self) -> tuple[Array, Floats]:
        """The phasors and heights ``(peaks, rows, cols)`` of the density's peaks; 0 high if none.

        Narrower windows count more, so a fibre that is at the point itself comes first.
        """
        blend = self.means[0]
        for mean in self.means[1:]:
            blend = blend / np.float32(_NEARER) + mean
        shape = (_PEAKS, *blend.shape[1:])
        phasors, heights = np.ones(shape, np.complex64), np.zeros(shape, np.float32)
        in_bands(partial(_find_peaks, blend, phasors, heights), shape[1], values=8 * blend.size)
        return phasors, heights

    def refined(self, seeds: Array, where: Array) -> Array:
        """The phasors of the peaks nearest to `seeds`, each from the window that suits it."""
        *_, (phasors, _) = self._narrowing(seeds, where)
        return phasors

    def turning(self) -> Floats:
        """``(windows - 1, 2)``: each narrower window's squared turn, and what chance gives."""
        phasors, heights = self.peaks()
        steps = self._narrowing(strongest(phasors, heights), heights.max(axis=0) > 0)
        return np.array([turns.sum(axis=(1, 2)) for _, turns in steps][1:])

    def _narrowing(self, seeds: Array, where: Array) -> Iterator[tuple[Array, Floats]]:
        """From the widest window on, move toward each narrower one by a Wiener gain.

        The gain is the share of the squared turn between them that is not the votes' own error.
        It is taken over a region, for crimp, and over a spot, for a boundary or a defect.
        """
        peaks: list[_Peak] = []
        for mean in self.means[::-1]:
            peaks.append(self._climbed(mean, peaks[-1].phasor if peaks else seeds, where))
        for rank, (sigma, mean) in enumerate(zip(self.sigmas, self.means, strict=True)):
            phasor, height = peaks.pop()
            own = self._unbent(phasor, where, sigma) if sigma > self.step else phasor
            if rank == 0:
                phasors = own
                yield phasors, height[None]
                continue
            turn, turns = elementwise(
                partial(_turns, sigma), own, phasors, height, mean[0], mean[-1]
            )
            spot = blur(turns, 1.5 * sigma / self.step)
            region = blur(turns, math.hypot(_REGION, 2 * sigma) / self.step)
            phasors = elementwise(_moved, phasors, turn, spot, region)
            yield phasors, turns

    def _climbed(self, mean: Floats, seeds: Array, where: Array) -> _Peak:
        peak = _Peak(seeds.copy(), np.zeros(seeds.shape, np.float32))
        in_bands(partial(_climb_all, mean, where, peak), len(seeds), values=2 * mean.size)
        return peak

    def _unbent(self, phasors: Array, where: Array, sigma: float) -> Array:
        """Correct a window's directions by a plane fitted to what the votes still ask for.

        A plain mean flattens bends, and near a border it reports the direction further in.
        """
        asked = np.zeros((2, *phasors.shape), np.float32)
        in_bands(
            partial(_residuals, self.votes, phasors, where, asked),
            len(phasors),
            values=self.votes.size,
        )
        sums = np.empty((9, *phasors.shape), np.float32)
        for plane, powers in ((0, (0, 0)), (2, (1, 0)), (4, (0, 1))):
            blur(asked, sigma / self.step, powers, out=sums[plane : plane + 2])
        for plane, powers in ((6, (2, 0)), (7, (1, 1)), (8, (0, 2))):
            blur(asked[:1], sigma / self.step, powers, out=sums[plane : plane + 1])
        turned = np.empty_like(phasors)
        in_bands(partial(_turn_by_planes, phasors, sums, turned), len(phasors), values=sums.size)
        return turned


def strongest(phasors: Array, heights: Floats) -> Array:
    """The phasor of the highest of `Windows.peaks` at each point."""
    return np.asarray(np.take_along_axis(phasors, heights.argmax(axis=0)[None], axis=0)[0])


def _kernel(power: int) -> Floats:
    """The weights ``(PLANES, 1, 1)`` that blur votes by ``cos(turn) ** (2 * power)``."""
    terms = harmonics.cosine_power(power, _ORDER)
    return np.array([1, *np.repeat(terms[1:] / terms[0], 2), 1], np.float32)[:, None, None]


def _turns(
    sigma: float, narrow: Array, wide: Array, height: Floats, weight: Floats, clear: Floats
) -> tuple[Floats, Floats]:
    """The turn of the phase between two windows; its square and its variance, both weighted."""
    turn = np.angle(narrow * wide.conj())
    quality = np.clip(clear / (weight + TINY), 0.01, 1)
    variance = (
        _VOTE_VARIANCE
        * min(sigma / _REPEATED, 1)
        / (quality + height * np.float32((sigma / _REPEATED) ** 2))
    )
    return turn, np.stack([np.minimum(turn * turn, 1), variance]) * height


def _moved(phasors: Array, turn: Floats, spot: Floats, region: Floats) -> Array:
    gain = np.maximum(
        1 - _ALONE * spot[1] / (spot[0] + TINY), 2 - 2 * region[1] / (region[0] + TINY)
    )
    # Directions over 30 degrees apart are chosen between, never mixed.
    turn = turn * np.where(abs(turn) > 1, gain > 0.5, gain.clip(0, 1) * (spot[0] > 0))
    return np.asarray(phasors * (np.cos(turn) + np.complex64(1j) * np.sin(turn)))


@inline
def _density(votes: Floats, row: int, col: int, phasor: Phasor) -> tuple[Real, Real, Real]:
    """The density's height, slope and sharpness (minus its second derivative) at a phasor."""
    height, slope, sharpness = votes[0, row, col], np.float32(0), np.float32(0)
    back = np.complex64(1)
    for k in range(1, _ORDER + 1):
        back *= phasor.conjugate()
        term = np.complex64(complex(votes[2 * k - 1, row, col], votes[2 * k, row, col])) * back
        height += term.real
        slope += np.float32(k) * term.imag
        sharpness += np.float32(k * k) * term.real
    return height, slope, sharpness


@inline
def _turned(phasor: Phasor, turn: Real) -> Phasor:
    length = np.float32(1) / np.sqrt(np.float32(1) + turn * turn)
    return phasor * np.complex64(complex(length, turn * length))


@inline
def _climb(votes: Floats, row: int, col: int, phasor: Phasor) -> tuple[Phasor, Real]:
    """A phasor after two Newton steps on the log density, and about its height."""
    for _ in range(2):
        height, slope, sharpness = _density(votes, row, col, phasor)
        curvature = sharpness + slope * slope / (abs(height) + TINY)
        phasor = _turned(phasor, slope / max(curvature, abs(slope) * np.float32(2.5) + TINY))
    return phasor, max(height, np.float32(0))


@kernel
def _find_peaks(votes: Floats, phasors: Array, heights: Floats, start: int, stop: int) -> None:
    width = votes.shape[2]
    trials = np.empty((len(_TRIALS), width), np.float32)
    for row in range(start, stop):
        for k in range(len(_TRIALS)):
            for col in range(width):
                trials[k, col] = _density(votes, row, col, _TRIALS[k])[0]
        for col in range(width):
            count = 0
            for k in range(len(_TRIALS)):
                here = trials[k - 1, col]
                if (
                    trials[k - 2, col] < here >= trials[k, col]
                    and here > _RIPPLE * votes[0, row, col]
                    and count < _PEAKS
                ):
                    phasors[count, row, col], heights[count, row, col] = _climb(
                        votes, row, col, _TRIALS[k - 1]
                    )
                    count += 1


@kernel
def _climb_all(votes: Floats, where: Array, peak: _Peak, start: int, stop: int) -> None:
    for row in range(start, stop):
        for col in range(votes.shape[2]):
            if where[row, col]:
                peak.phasor[row, col], peak.height[row, col] = _climb(
                    votes, row, col, peak.phasor[row, col]
                )


@kernel
def _residuals(
    votes: Floats, phasors: Array, where: Array, out: Floats, start: int, stop: int
) -> None:
    """The weight of each point's own votes, and that times the turn that they ask for."""
    for row in range(start, stop):
        for col in range(votes.shape[2]):
            if where[row, col]:
                _, slope, sharpness = _density(votes, row, col, phasors[row, col])
                out[0, row, col], out[1, row, col] = max(sharpness, np.float32(0)), slope


@kernel
def _turn_by_planes(phasors: Array, sums: Floats, out: Array, start: int, stop: int) -> None:
    for row in range(start, stop):
        for col in range(phasors.shape[1]):
            w, wv, wy, wvy, wx, wvx = (
                sums[0, row, col] + TINY,
                sums[1, row, col],
                sums[2, row, col],
                sums[3, row, col],
                sums[4, row, col],
                sums[5, row, col],
            )
            moments = PlaneSums(
                w, wy, wx, sums[6, row, col], sums[7, row, col], sums[8, row, col], wv, wvy, wvx
            )
            turn = fit_plane(moments, np.float32(0.05)).value
            out[row, col] = _turned(
                phasors[row, col], min(max(turn, np.float32(-1)), np.float32(1))
            )
