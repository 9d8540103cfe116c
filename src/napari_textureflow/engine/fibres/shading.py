"""Shading flow: the lines of equal brightness (Ben-Shahar and Zucker 2003, section 1.2).

Only the mean gradient counts toward a direction. On a textured surface gradients cancel, even if
the texture is striped, and leave energy without one.
"""

import math
from collections.abc import Sequence

import numpy as np

from ...compute.gaussian import TINY, blur, local_mean
from ...core.arrays import Array, Fields, Floats
from ...core.lattice import Lattice
from ...core.progress import Progress
from .directions import VOTES, Windows
from .histograms import Oriented, histogram

#: The width that a Gaussian smooths over, in its sigmas.
_WIDTH = 2.5
_SIGMAS = (1.4, 2.0, 2.8, 4.0)
#: Slopes are clear once their energy is this many times the noise's.
_CLEAR = 5
#: The share of the gradients' energy that their mean must hold, for a surface to be smooth.
_SMOOTH = 0.6
#: In variances of the image. Less energy than this is rounding.
_FLAT = 1e-9


def smoothing_width(samples: Sequence[Floats]) -> float:
    """The least width at which slopes stand clear of the noise on a quarter of the image."""
    greys = [sample.mean(axis=0) for sample in samples]
    for sigma in _SIGMAS:
        clear = [
            (_slopes(grey, sigma) ** 2).sum(axis=0) > _CLEAR * _noise_energy(grey, sigma)
            for grey in greys
        ]
        if sum(map(np.count_nonzero, clear)) >= sum(np.isfinite(grey).sum() for grey in greys) / 4:
            break
    return _WIDTH * sigma


class Shading:
    """The mean gradient of a tile at the points of a lattice, and the gradients' energy."""

    def __init__(self, pixels: Floats, width: float, lattice: Lattice, progress: Progress) -> None:
        """Take the gradients of an image that is smoothed over `width` pixels."""
        grey, sigma = pixels.mean(axis=0), max(width / _WIDTH, 1.0)
        slopes = _slopes(grey, sigma)
        progress(0.5)
        planes = np.concatenate([slopes, (slopes**2).sum(axis=0, keepdims=True)])
        window = max(1.5 * sigma, 0.45 * lattice.step[0])
        means = local_mean(planes, Lattice.of_pixels(grey.shape), lattice, window, least=1e-3)
        right, down, self._energy = np.nan_to_num(means)
        self._lattice, self._noise = lattice, _noise_energy(grey, sigma)
        self._known = np.isfinite(means[0]).astype(np.float32)
        self._angle = np.arctan2(right, down)
        self._smoothness = (right**2 + down**2) / (self._energy + np.float32(_FLAT))

    def votes(self) -> Floats:
        """The votes of the points, as `Windows` takes them."""
        slopes, smoothness = Oriented.everywhere(self._angle), self._smoothness.ravel()
        weights = np.array([[smoothness**2, smoothness**3]])
        return np.asarray(histogram(slopes, self._lattice, weights, VOTES, self._lattice)[0])

    def directions(self, windows: Windows) -> tuple[Floats, Fields]:
        """The rough phase at each point where the surface is smooth, and its fields."""
        sums = blur(np.stack([self._smoothness, self._known]), windows.sigmas[0] / 2 / windows.step)
        smoothness = sums[:1] / (sums[1:] + TINY)
        phases = np.where(smoothness > _SMOOTH, windows.peaks()[0][:1], np.nan)
        return phases, {"confidence": smoothness.clip(0, 1)}

    def signal(self, has_flow: Array) -> Floats:
        """1 where the brightness varies by more than noise, smoothly or not, and otherwise 0."""
        return np.asarray(has_flow | (self._energy > _CLEAR * self._noise + _FLAT), np.float32)


def _slopes(grey: Floats, sigma: float) -> Floats:
    """The gradient, to the right and down, times `sigma`. It is NaN near a mask or the border."""
    padded = np.pad(grey, 1, constant_values=np.nan)[None]
    return np.concatenate(
        [blur(padded, sigma, powers)[:, 1:-1, 1:-1] for powers in ((0, 1), (1, 0))]
    )


def _noise_energy(grey: Floats, sigma: float) -> float:
    """What white noise gives `_slopes`, read at the corner of the spectrum (Immerkaer 1996)."""
    corner = np.diff(np.diff(grey, 2, axis=0), 2, axis=1)
    squares = corner[np.isfinite(corner)] ** 2
    # The median of a squared normal is 0.455 of its mean, and the filter's gain is 36.
    variance = float(np.median(squares)) / 0.455 / 36 if squares.size else 0.0
    return variance / (4 * math.pi * sigma**2)
