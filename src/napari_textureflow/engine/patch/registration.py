"""Improving a pose by a Gauss-Newton step on both comparisons of its window with the texture."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...compute.parallel import in_bands
from ...core.arrays import Array
from ...core.progress import Progress, silent
from .places import Places
from .poses import (
    ASPECT,
    METRIC,
    SHEAR,
    SIZE,
    SLIGHT,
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

    #: ``(n, 4)``: the better poses, and ``(n, 4, 4)``, the inverse of their covariance.
    poses: Array
    precision: Array
    #: ``(n, 2)``: the share of the window that is explained, by the spectrum and by the best place.
    matches: Array
    #: The spectrum's `Evidence.strict`.
    strict: Array
    #: `Windows.trust`, and the deviation of the window's middle.
    trust: Array
    contrast: Array

    @property
    def cost(self) -> Array:
        """The log of the product of both mismatches."""
        cost: Array = np.log(1 + NOISE - self.matches).sum(axis=1)
        return cost

    @property
    def weights(self) -> Array:
        return pose_weights(self.precision, self.trust)


def pose_weights(precision: Array, trust: Array) -> Array:
    """``(n, 4)``: how far each number of each pose can be trusted, whatever the others are."""
    variances = np.linalg.inv(precision).diagonal(axis1=1, axis2=2)
    # No one window is right to better than a degree, and none may outweigh all its neighbours.
    weights: Array = (trust[:, None] ** 3 + 1e-4) / (variances + math.radians(1) ** 2)
    return weights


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
            for values, better in zip(
                found, self.register(positions[far], found.poses[far]), strict=True
            ):
                values[far] = better
        return found

    def surrounding_contrast(self, positions: Array, poses: Array) -> Array:
        """As `Windows.surrounding_contrast`, under each of these poses."""

        def band(start: int, stop: int) -> Array:
            return self.windows(positions[start:stop], poses[start:stop]).surrounding_contrast()

        return np.concatenate(in_bands(band, len(poses), most=_BATCH, values=len(poses) * 1024))

    def _register(self, positions: Array, poses: Array) -> Registered:
        windows = self.windows(positions, poses)
        trust, contrast = windows.trust, windows.contrast
        spectral = self.spectrum.compare(windows)
        weight = _SPECTRUM_WEIGHT * trust * spectral.match / (1 + NOISE - spectral.match)
        precision = weight[:, None, None] * spectral.normal
        gradient = weight[:, None] * spectral.gradient
        matches = np.stack([spectral.match, np.zeros(len(poses))], axis=1)
        if self.places is not None:
            local, contrast = self.places.compare(windows)
            # Squared, because a poor match is likely to be the wrong place, and not just noisy.
            beyond_chance = (local.match - self.places.chance).clip(0) / (1 + NOISE - local.match)
            weight = _PLACE_WEIGHT * trust * beyond_chance**2
            precision += weight[:, None, None] * local.normal
            gradient += weight[:, None] * local.gradient
            matches[:, 1] = local.match
        strain = np.hypot(poses[:, ASPECT], poses[:, SHEAR])
        undistorted = np.zeros_like(poses)
        undistorted[:, SIZE] = _PRIOR / (1 + abs(poses[:, SIZE]) / SLIGHT)
        undistorted[:, ASPECT:] = _PRIOR / (1 + strain[:, None] / SLIGHT)
        precision += (_PRIOR * METRIC + undistorted)[..., None] * np.eye(4)
        gradient -= undistorted * poses
        step = np.linalg.solve(precision, gradient[..., None])[..., 0]
        step *= _LONGEST_STEP / abs(step).max(axis=1, keepdims=True).clip(_LONGEST_STEP)
        moved = from_matrices(windows.matrices @ to_matrices(step) / self.spacing)
        most = math.log(LARGEST_SCALE)
        moved[:, SIZE:] = moved[:, SIZE:].clip(
            (math.log(_FINEST / self.spacing), -most, -most), most
        )
        return Registered(moved, precision, matches, spectral.strict, trust, contrast)
