"""Directions from votes, averaged over the widest window that the flow allows.

The votes at a point are kept as angular harmonics. These give their density under a kernel that is
a power of the cosine. It has next to no side lobes, so a faint family is found beside a strong
one. An angle is carried as its phase, which is twice the angle, in radians.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import numpy as np

from ...compute.decimation import on_coarse_grid, wide_blur
from ...compute.gaussian import TINY, blur
from ...compute.jit import inline, kernel
from ...compute.parallel import in_bands, parallel_map
from ...compute.regression import PlaneSums, fit_plane
from ...compute.simd import LANES, Vector, anywhere, is_number, load, sqrt, store, where, zeros
from ...compute.simd_math import cos_sin, ramp, shortest_turn
from ...core import harmonics
from ...core.arrays import Floats
from .histograms import profile, waves

_ORDER = 6
#: The planes of votes: their weight, its harmonics, and the weight times their quality.
VOTES = profile(harmonics=_ORDER, second=True)
_TERMS = VOTES.planes - 1
#: The most peaks that a point's density is searched for.
_PEAKS = 4
_TRIALS = 24
#: What each term of the density is multiplied by, at each phase that is tried.
_TRIED = waves(np.arange(_TRIALS) * np.pi / _TRIALS, _ORDER)
_UNWEIGHTED = np.ones(_TERMS, np.float32)
_BAND_POINTS = 1 << 13  # their terms stay in the cache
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
#: In squared sigmas. It flattens a fitted plane where the votes leave it open.
_RIDGE = 0.05


@dataclass(frozen=True)
class Windows:
    """`VOTES` on a lattice, and their means over Gaussian windows."""

    #: ``(planes, rows, cols)``.
    votes: Floats
    step: float
    #: In pixels, widest first.
    sigmas: Sequence[float]
    means: Sequence[Floats]

    @classmethod
    def over(cls, votes: Floats, step: float, widest: float, narrowest: float) -> Self:
        """Windows about an octave apart. Each includes the extent of a cell."""
        count = max(round(math.log2(widest / narrowest)), 1) + 1 if narrowest < widest else 1
        sigmas = [widest * (narrowest / widest) ** (k / max(count - 1, 1)) for k in range(count)]
        spreads = (math.sqrt(max((sigma / step) ** 2 - 0.25, 0.04)) for sigma in sigmas)
        means = parallel_map(partial(wide_blur, votes), spreads)
        return cls(votes, step, sigmas, means)

    def peaks(self) -> tuple[Floats, Floats]:
        """The phases and heights ``(peaks, rows, cols)`` of the density's peaks, highest first.

        Narrower windows count more, so a fibre that is at the point itself comes first. Where there
        is no further peak, its height is 0.
        """
        shape = self.votes.shape[1:]
        phases, heights = np.zeros((2, _PEAKS, *shape), np.float32)

        def search(start: int, stop: int) -> None:
            blend = np.zeros((_TERMS, stop - start, shape[1]), np.float32)
            for rank, (sigma, mean) in enumerate(zip(self.sigmas, self.means, strict=True)):
                nearness = np.float32(_NEARER) ** (rank + 1 - len(self.means))
                _add_terms(mean, nearness * _kernel(sigma), start, blend)
            _find_peaks(blend, start, phases, heights)

        most = max(_BAND_POINTS // shape[1], 1)
        in_bands(search, shape[0], most=most, values=4 * self.votes.size)
        return phases, heights

    def refined(self, seeds: Floats) -> Floats:
        """The phases of the peaks nearest to `seeds`, each from the window that suits it.

        A seed is NaN where no direction is wanted, and so is the result.
        """
        *_, (phases, _) = self._narrowing(seeds)
        return phases

    def turning(self) -> Floats:
        """``(windows - 1, 2)``: each narrower window's squared turn, and what chance gives."""
        phases, heights = self.peaks()
        steps = self._narrowing(np.where(heights[0] > 0, phases[0], np.nan))
        return np.array([turns.sum(axis=(1, 2)) for _, turns in steps][1:])

    def _narrowing(self, seeds: Floats) -> Iterator[tuple[Floats, Floats]]:
        """From the widest window on, move toward each narrower one by a Wiener gain.

        The gain is the share of the squared turn between them that is not the votes' own error.
        It is taken over a region, for crimp, and over a spot, for a boundary or a defect.
        """
        peaks = np.empty((len(self.sigmas), 4, *seeds.shape), np.float32)

        def climb(start: int, stop: int) -> None:
            phases, votes = seeds, (self.votes, _kernel(math.inf))
            for rank in reversed(range(len(peaks))):  # each starts from the next narrower one's
                window = self.means[rank], _kernel(self.sigmas[rank])
                _climb_all(*votes, *window, phases, peaks[rank], start, stop)
                phases = peaks[rank, 0]

        in_bands(climb, len(seeds), values=2 * peaks.size)
        for rank, (sigma, mean) in enumerate(zip(self.sigmas, self.means, strict=True)):
            own, height = peaks[rank, :2]
            if sigma > self.step:
                own += on_coarse_grid(peaks[rank, 2:], sigma / self.step, _turn_of_plane)[0]
            if rank == 0:
                phases = own
                yield phases, height[None]
                continue
            turns = np.empty((2, *seeds.shape), np.float32)
            compare = partial(_compare, own, phases, height, mean, sigma / _REPEATED, turns)
            in_bands(compare, len(seeds), values=2 * turns.size)
            spot = wide_blur(turns, 1.5 * sigma / self.step)
            region = wide_blur(turns, math.hypot(_REGION, 2 * sigma) / self.step)
            in_bands(partial(_move, phases, own, spot, region), len(seeds), values=2 * turns.size)
            yield phases, turns


@cache
def _kernel(sigma: float) -> Floats:
    """The weights of the terms that blur a window's votes by a power of the cosine of the turn."""
    power = max(round(_SHARPNESS * min(sigma / _REPEATED, 1) ** 0.5), 1)
    terms = harmonics.cosine_power(power, _ORDER)
    return np.array([1, *np.repeat(terms[1:] / terms[0], 2)], np.float32)


def _turn_of_plane(asked: Floats, sigma: float, spread: float) -> Floats:
    """The correction of a window's phases, by a plane fitted to what the votes still ask for.

    A plain mean flattens bends, and near a border it reports the direction further in.
    """
    sums = np.empty((9, *asked.shape[1:]), np.float32)
    for plane, powers in ((0, (0, 0)), (2, (1, 0)), (4, (0, 1))):
        blur(asked, sigma, powers, out=sums[plane : plane + 2])
    for plane, powers in ((6, (2, 0)), (7, (1, 1)), (8, (0, 2))):
        blur(asked[:1], sigma, powers, out=sums[plane : plane + 1])
    # Votes that were spread seem farther apart than they are, which flattens as a ridge does.
    ridge = _RIDGE - min((spread / sigma) ** 2, 0.9 * _RIDGE)
    in_bands(partial(_fit_planes, sums, ridge), sums.shape[1], values=sums.size)
    return sums[:1]


@inline
def _density(
    means: Floats, kernel: Floats, row: int, col: int, phase: Vector
) -> tuple[Vector, Vector, Vector]:
    """The density's height, slope and sharpness (minus its second derivative) at a phase."""
    height, slope, sharpness = load(means, (0, row, col)), 0.0, 0.0
    cos, sin = first_cos, first_sin = cos_sin(phase)
    for k in range(1, _ORDER + 1):
        real = kernel[2 * k] * load(means, (2 * k - 1, row, col))
        imag = kernel[2 * k] * load(means, (2 * k, row, col))
        height += real * cos + imag * sin
        slope += k * (imag * cos - real * sin)
        sharpness += k * k * (real * cos + imag * sin)
        cos, sin = cos * first_cos - sin * first_sin, sin * first_cos + cos * first_sin
    return height, slope, sharpness


@inline
def _climb(
    means: Floats, kernel: Floats, row: int, col: int, phase: Vector
) -> tuple[Vector, Vector]:
    """A phase after two Newton steps on the log density, and about its height."""
    for _ in range(2):
        height, slope, sharpness = _density(means, kernel, row, col, phase)
        curvature = sharpness + slope * slope / (abs(height) + TINY)
        phase += slope / max(curvature, abs(slope) * 2.6 + TINY)
    return phase, max(0.0, height)


@kernel
def _add_terms(means: Floats, weights: Floats, top: int, out: Floats) -> None:
    """Add each of `means`, from row `top` on and times its weight, to `out`."""
    for term in range(len(out)):
        for row in range(out.shape[1]):
            for col in range(0, out.shape[2], LANES):
                added = weights[term] * load(means, (term, top + row, col))
                store(out, (term, row, col), load(out, (term, row, col)) + added)


@kernel
def _find_peaks(terms: Floats, top: int, phases: Floats, heights: Floats) -> None:
    """Climb from each trial that is higher than those beside it. `terms` start at row `top`."""
    for row in range(terms.shape[1]):
        for col in range(0, terms.shape[2], LANES):
            least, here, after = _RIPPLE * load(terms, (0, row, col)), math.inf, math.inf
            for trial in range(-2, _TRIALS):
                before, here, after = here, after, zeros()
                for term in range(_TERMS):
                    after += _TRIED[(trial + 1) % _TRIALS, term] * load(terms, (term, row, col))
                is_peak = (here > max(before, least)) & (here >= after)
                if trial < 0 or not anywhere(is_peak):
                    continue
                phase = where(is_peak, trial * math.tau / _TRIALS, 0.0)
                phase, height = _climb(terms, _UNWEIGHTED, row, col, phase)
                height = where(is_peak, height, 0.0)
                for rank in range(_PEAKS):  # an insertion sort
                    at = rank, top + row, col
                    held, held_height = load(phases, at), load(heights, at)
                    store(phases, at, where(height > held_height, phase, held))
                    store(heights, at, max(height, held_height))
                    phase = where(height > held_height, held, phase)
                    height = min(height, held_height)


@kernel
def _climb_all(
    votes: Floats,
    sharpest: Floats,
    means: Floats,
    kernel: Floats,
    seeds: Floats,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """Fill `out` with the phase and the height of the peaks of `means` that are near the `seeds`.

    Then come the weight of each point's own `votes` there, and that times the turn they ask for.
    """
    for row in range(start, stop):
        for col in range(0, seeds.shape[1], LANES):
            phase, height, slope, sharpness = load(seeds, (row, col)), 0.0, 0.0, 0.0
            if anywhere(is_number(phase)):
                phase, height = _climb(means, kernel, row, col, phase)
                _, slope, sharpness = _density(votes, sharpest, row, col, phase)
            store(out, (0, row, col), phase)
            store(out, (1, row, col), height)
            store(out, (2, row, col), max(0.0, sharpness))
            store(out, (3, row, col), where(is_number(phase), slope, 0.0))


@kernel
def _fit_planes(sums: Floats, ridge: float, start: int, stop: int) -> None:
    """Replace the first of the sums by the plane's value, gently limited to 45 degrees of phase."""
    for row in range(start, stop):
        for col in range(0, sums.shape[2], LANES):
            w, wv = load(sums, (0, row, col)) + TINY, load(sums, (1, row, col))
            wy, wvy = load(sums, (2, row, col)), load(sums, (3, row, col))
            wx, wvx = load(sums, (4, row, col)), load(sums, (5, row, col))
            wyy, wyx = load(sums, (6, row, col)), load(sums, (7, row, col))
            moments = PlaneSums(w, wy, wx, wyy, wyx, load(sums, (8, row, col)), wv, wvy, wvx)
            turn = min(max(fit_plane(moments, ridge).value, -1.0), 1.0)
            store(sums, (0, row, col), turn / sqrt(1.0 + 0.6 * turn**2))


@kernel
def _compare(
    narrow: Floats,
    wide: Floats,
    heights: Floats,
    means: Floats,
    size: float,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """The squared turn of the phase between two windows, and its variance, times the height.

    `heights` and `means` are the narrow window's, whose sigma is `size` times `_REPEATED`.
    """
    for row in range(start, stop):
        for col in range(0, wide.shape[1], LANES):
            height = load(heights, (row, col))
            turn = shortest_turn(load(narrow, (row, col)), load(wide, (row, col)), math.tau)
            quality = load(means, (_TERMS, row, col)) / (load(means, (0, row, col)) + TINY)
            precision = min(max(quality, 0.01), 1.0) + height * (size * size)
            store(out, (0, row, col), height * min(1.0, turn * turn))
            store(out, (1, row, col), height * (_VOTE_VARIANCE * min(size, 1.0)) / precision)


@kernel
def _move(
    wide: Floats, narrow: Floats, spot: Floats, region: Floats, start: int, stop: int
) -> None:
    """Move the `wide` phases toward the `narrow`, by the sums of `_compare` over two areas."""
    for row in range(start, stop):
        for col in range(0, wide.shape[1], LANES):
            phase, seen = load(wide, (row, col)), load(spot, (0, row, col))
            turn = shortest_turn(load(narrow, (row, col)), phase, math.tau)
            gain = max(
                1.0 - _ALONE * load(spot, (1, row, col)) / (seen + TINY),
                2.0 - 2.0 * load(region, (1, row, col)) / (load(region, (0, row, col)) + TINY),
            )
            # Directions over 30 degrees apart are chosen between, never mixed.
            chosen = where(gain > 0.5, 1.0, 0.0)
            mixed = where(seen > 0.0, ramp(gain, 0.0, 1.0), 0.0)
            store(wide, (row, col), phase + turn * where(abs(turn) > 1.0, chosen, mixed))
