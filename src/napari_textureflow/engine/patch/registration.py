"""Improving a pose by a Gauss-Newton step on both comparisons of its window with the texture."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...compute.jit import kernel
from ...compute.parallel import in_bands
from ...core.arrays import Array
from ...core.progress import Progress, silent
from .evidence import sweep
from .places import Places
from .poses import (
    ASPECT,
    METRIC,
    SHEAR,
    SIZE,
    SLIGHT,
    TURN,
    difference,
    from_matrices,
    squared_length,
    to_matrices,
)
from .scale_space import ScaleSpace
from .spectrum import Spectrum
from .windows import Windows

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
#: This many windows fit in the cache.
_BATCH = 128


class Registered(NamedTuple):
    """What was measured in each window."""

    #: ``(n, 4)``: the better poses, and the precision of each number, whatever the others are.
    poses: Array
    weights: Array
    #: ``(n, 2)``: the share of the window that is explained, by the spectrum and by the best place.
    matches: Array
    #: The strict match of `Spectrum.compare`.
    strict: Array
    #: `Windows.trust`, and the deviation of the window's middle.
    trust: Array
    contrast: Array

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


@dataclass(frozen=True)
class Registrar:
    """A texture's descriptions, and the plane in which its poses are measured."""

    space: ScaleSpace
    #: Of a window's samples, in the plane's pixels, under a pose that does not scale.
    spacing: float
    spectrum: Spectrum
    #: None while the patch's own warp is being learned.
    places: Places | None = None

    def windows(self, positions: Array, poses: Array) -> Windows:
        """The plane around ``(n, 2)`` positions, with ``(n, 4)`` poses undone."""
        return Windows.of(self.space, positions, self.spacing * to_matrices(poses))

    def register(self, positions: Array, poses: Array, progress: Progress = silent) -> Registered:
        """One step from each of these poses. The matches are those before the step."""
        if len(poses) <= _BATCH:
            return self._register(positions, poses)
        batches = in_bands(
            lambda start, stop: self._register(positions[start:stop], poses[start:stop]),
            len(poses),
            progress,
            most=_BATCH,
            values=len(poses) * 1024,
        )
        return Registered(*map(np.concatenate, zip(*batches, strict=True)))

    def converge(self, positions: Array, poses: Array, progress: Progress = silent) -> Registered:
        """As `register`, with a second step wherever the first was more than slight."""
        found = self.register(positions, poses, progress)
        far = squared_length(difference(found.poses, poses)) > SLIGHT**2
        if far.any():
            found.update(far, self.register(positions[far], found.poses[far]))
        return found

    def surrounding_contrast(self, positions: Array, poses: Array) -> Array:
        """As `Windows.surrounding_contrast`, under each of these poses."""

        def band(start: int, stop: int) -> Array:
            return self.windows(positions[start:stop], poses[start:stop]).surrounding_contrast()

        return np.concatenate(in_bands(band, len(poses), most=_BATCH, values=len(poses) * 1024))

    def _register(self, positions: Array, poses: Array) -> Registered:
        windows = self.windows(positions, poses)
        trust, contrast = windows.trust, windows.contrast
        spectral, strict = self.spectrum.compare(windows)
        weight = _SPECTRUM_WEIGHT * trust * spectral.match / (1 + NOISE - spectral.match)
        precision = weight[:, None, None] * spectral.normal
        gradient = weight[:, None] * spectral.gradient
        matches = np.zeros((len(poses), 2))
        matches[:, 0] = spectral.match
        if self.places is not None:
            local, contrast = self.places.compare(windows)
            # Squared, because a poor match is likely to be the wrong place, and not just noisy.
            beyond_chance = (local.match - self.places.chance).clip(0) / (1 + NOISE - local.match)
            weight = _PLACE_WEIGHT * trust * beyond_chance**2
            precision += weight[:, None, None] * local.normal
            gradient += weight[:, None] * local.gradient
            matches[:, 1] = local.match
        steps, variances = np.empty((2, len(poses), 4))
        _solve(np.ascontiguousarray(poses), trust, precision, gradient, steps, variances)
        moved = from_matrices(windows.matrices @ to_matrices(steps) / self.spacing)
        most = math.log(LARGEST_SCALE)
        moved[:, SIZE:] = moved[:, SIZE:].clip(
            (math.log(_FINEST / self.spacing), -most, -most), most
        )
        # No one window is right to better than a degree, and none may outweigh all its neighbours.
        weights = (trust[:, None] ** 3 + 1e-4) / (variances + math.radians(1) ** 2)
        return Registered(moved, weights, matches, strict, trust, contrast)


@kernel
def _solve(
    poses: Array, trust: Array, precision: Array, gradient: Array, steps: Array, variances: Array
) -> None:
    """The normal equations of each window, with the `_PRIOR` added."""
    system = np.zeros((5, 5))
    for index in range(len(poses)):
        pose, longest = poses[index], _LONGEST_STEP
        for row in range(4):
            distortion = abs(pose[SIZE]) if row == SIZE else math.hypot(pose[ASPECT], pose[SHEAR])
            pull = 0.0 if row == TURN else _PRIOR * trust[index] / (1 + distortion / SLIGHT)
            for col in range(4):
                system[row, col] = precision[index, row, col]
            system[row, row] += _PRIOR * METRIC[row] + pull
            system[row, 4] = gradient[index, row] - pull * pose[row]
        for row in range(4):
            sweep(system, row, 0.0)
        for row in range(4):
            longest = max(longest, abs(system[row, 4]))
        for row in range(4):
            steps[index, row] = system[row, 4] * _LONGEST_STEP / longest
            variances[index, row] = system[row, row]
