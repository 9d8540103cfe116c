"""Improving a pose by a Gauss-Newton step on both comparisons of its window with the texture."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ...compute.jit import doubles, inline, kernel
from ...compute.matrices import sweep, zero_matrix
from ...compute.parallel import in_bands
from ...compute.simd import LANES, load, sqrt, store, zeros
from ...core.arrays import Array, Floats
from ...core.progress import Progress, silent
from .evidence import Evidence
from .places import Places, compare_places
from .poses import (
    ASPECT,
    METRIC,
    SHEAR,
    SIZE,
    SLIGHT,
    TURN,
    composed,
    matrices_of,
    to_matrices,
)
from .scale_space import ScaleSpace
from .spectrum import Spectrum, compare_spectra
from .windows import BLUR, SIDE, Windows, read_windows, surrounding_contrast

#: A mismatch that is as good as none.
NOISE = 0.05
#: The largest scale that is followed, relative to the patch. Its log bounds aspect and shear too.
LARGEST_SCALE = 10.0
#: The closest that a window's samples come, in pixels. Nothing smaller can be resolved.
_FINEST = 0.15
#: How many independent measurements a window's spectrum is worth, and its best place.
_SPECTRUM_WEIGHT, _PLACE_WEIGHT = 12.0, 30.0
#: The precision of the pose that a step starts from, and of the belief that the texture has the
#: patch's size and shape. That decides only what it does not show, such as a stretch along lines.
#: As a Laplace prior does, it yields to a distortion that is more than slight.
_PRIOR = 12.0
#: The comparisons are linear only this far.
_LONGEST_STEP = 0.2


class Registered(NamedTuple):
    """What was measured in each window."""

    #: ``(n, 4)``: the better poses, and the precision of each number, whatever the others are.
    poses: Array
    weights: Array
    #: ``(n, 2)``: the share of the window that is explained, by the spectrum and by the best place.
    matches: Array
    #: The strict match of `compare_spectra`.
    strict: Array
    #: `Windows.trust`, and the deviation of the window's middle.
    trust: Array
    contrast: Array
    #: The `surrounding_contrast`.
    surrounding: Array

    @property
    def cost(self) -> Array:
        """The log of the product of both mismatches.

        A smooth window fits some place of any texture, so the spectrum must bear that match out.
        """
        spectral, local = self.matches.T
        local = local * (1 - self.trust * (1 - self.strict) / 2).clip(0, 1)
        cost: Array = np.log((1 + NOISE - spectral) * (1 + NOISE - local))
        return cost

    def update(self, which: Array, again: "Registered") -> None:
        """Take in a new measurement of some of the windows."""
        for values, newer in zip(self, again, strict=True):
            values[which] = newer


class Registrar(NamedTuple):
    """A texture's descriptions, and the plane in which its poses are measured."""

    space: ScaleSpace
    #: Of a window's samples, in the plane's pixels, under a pose that does not scale.
    spacing: float
    spectrum: Spectrum
    places: Places

    def windows(self, positions: Array, poses: Array) -> Windows:
        """The plane around ``(n, 2)`` positions, with ``(n, 4)`` poses undone."""
        return Windows.of(self.space, positions, self.spacing * to_matrices(poses))

    def register(
        self, positions: Array, poses: Array, progress: Progress = silent, *, steps: int = 1
    ) -> Registered:
        """Step on from each pose until a step is slight. The matches are those before the last."""
        count, worths = len(poses), (_SPECTRUM_WEIGHT, _PLACE_WEIGHT)
        tables = doubles(poses).copy(), np.empty((count, 4)), np.empty((count, 2))
        found = Registered(*tables, *np.empty((4, count)))
        work = partial(_register, self, worths, doubles(positions), steps, found)
        in_bands(work, count, progress, values=count * 8 * SIDE**2)
        return found


@kernel
def _register(
    registrar: Registrar,
    worths: tuple[float, float],
    positions: Array,
    steps: int,
    found: Registered,
    start: int,
    stop: int,
) -> None:
    """Windows wait in a queue for a lane, and join it again if they need another step."""
    space, spacing, spectrum, places = registrar
    most, least = math.log(LARGEST_SCALE), math.log(_FINEST / spacing)
    queue, taken = list(range(start, stop)), np.zeros(stop - start, np.int64)
    head = 0
    while head < len(queue):
        count = min(len(queue) - head, LANES)
        poses, centres, blur = np.empty((count, 4)), np.empty((count, 2)), np.empty(count)
        for lane in range(count):
            at = queue[head + lane]
            centres[lane, 0], centres[lane, 1] = positions[at, 0], positions[at, 1]
            for k in range(4):
                poses[lane, k] = found.poses[at, k]
            blur[lane] = BLUR * spacing * math.exp(poses[lane, SIZE] + poses[lane, ASPECT] / 2)
        windows = read_windows(space, centres, matrices_of(poses, spacing), blur)
        spectral, strict = compare_spectra(spectrum, windows)
        local, contrast = compare_places(places, windows)
        changes, weights = _solve(poses, windows.trust, spectral, local, places.chance, worths)
        moved = composed(poses, changes)
        for lane in range(count):
            at, length = queue[head + lane], 0.0
            for k in range(4):
                bounded = min(max(moved[lane, k], least if k == SIZE else -most), most)
                found.poses[at, k] = moved[lane, k] if k == TURN else bounded
                found.weights[at, k] = weights[k, lane]
                length += METRIC[k] * (found.poses[at, k] - poses[lane, k]) ** 2
            found.matches[at, 0], found.matches[at, 1] = spectral.match[lane], local.match[lane]
            found.strict[at], found.trust[at] = strict[lane], windows.trust[lane]
            found.contrast[at] = contrast[lane]
            taken[at - start] += 1
            if length > SLIGHT**2 and taken[at - start] < steps:
                queue.append(at)
            else:
                found.surrounding[at] = surrounding_contrast(windows, lane)
        head += count


@inline
def _solve(
    poses: Array,
    trusts: Floats,
    spectral: Evidence,
    local: Evidence,
    chance: float,
    worths: tuple[float, float],
) -> tuple[Array, Floats]:
    """Weigh the normal equations of both comparisons, add the `_PRIOR`, and solve them.

    There is one window in each lane. The changes are ``(n, 4)``, and their weights ``(4, LANES)``.
    """
    system, numbers = zero_matrix(np.int64(5)), zero_matrix(np.int64(4))[0]
    for lane, k in np.ndindex(poses.shape):
        numbers[k, lane] = poses[lane, k]
    trust, match = load(trusts, 0), load(spectral.match, 0)
    first = worths[0] * trust * match / (1 + NOISE - match)
    # Squared, because a poor match is likely to be the wrong place, and not just noisy.
    match = load(local.match, 0)
    second = worths[1] * trust * (max(match - chance, 0.0) / (1 + NOISE - match)) ** 2
    stretch = sqrt(load(numbers, ASPECT) ** 2 + load(numbers, SHEAR) ** 2)
    for row in range(4):
        distortion = abs(load(numbers, row)) if row == SIZE else stretch
        pull = zeros() if row == TURN else _PRIOR * trust / (1.0 + distortion / SLIGHT)
        for col in range(row + 1):
            at = row, col, 0
            store(system, at, first * load(spectral.normal, at) + second * load(local.normal, at))
        store(system, (row, row), load(system, (row, row)) + _PRIOR * METRIC[row] + pull)
        total = first * load(spectral.gradient, (row, 0)) + second * load(local.gradient, (row, 0))
        store(system, (4, row), total - pull * load(numbers, row))
    for row in range(4):
        sweep(system, row, zeros())
    longest, changes = zeros() + _LONGEST_STEP, np.empty_like(poses)
    for row in range(4):
        longest = max(longest, abs(load(system, (4, row))))
    for row in range(4):
        store(system, (4, row), load(system, (4, row)) * _LONGEST_STEP / longest)
        # No one window is right to better than a degree, and none may outweigh all its neighbours.
        variance = math.radians(1) ** 2 - load(system, (row, row))
        store(numbers, row, (trust**3 + 1e-4) / variance)
    for lane, k in np.ndindex(poses.shape):
        changes[lane, k] = system[4, k, lane]
    return changes, numbers
