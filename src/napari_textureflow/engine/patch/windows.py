"""Windows: square pieces of a plane, resampled so that its texture is upright in them."""

import math
from typing import NamedTuple

import numpy as np

from ...compute.jit import doubles, inline, kernel
from ...compute.matrices import multiply
from ...core.arrays import Array, Floats
from .scale_space import ScaleSpace, sample

#: Samples across a window.
SIDE = 32
#: The sigma of the blur under each sample, in spacings of the samples.
BLUR = 0.42
#: Contrast below this, in standardised levels, is rounding error.
FLAT = 1e-3
#: Lines are plain if the change along them has under this share of the energy of that across them.
_TRACE = 0.06

_OFFSETS = np.arange(SIDE, dtype=np.float32) - (SIDE - 1) / 2
#: Where each sample lies, row by row from the top. x is to the right and y is up.
X, Y = np.tile(_OFFSETS, SIDE), np.repeat(-_OFFSETS, SIDE)
_PATTERN = np.stack([X, Y])
_FEATHER = np.exp(-0.5 * ((_OFFSETS[:, None] - _OFFSETS) / (SIDE / 8)) ** 2)
_FEATHER /= _FEATHER.sum(axis=1, keepdims=True)
_FEATHER_ACROSS = _FEATHER.T.copy()


def taper(radius: float, power: float = 1.0) -> Floats:
    """A power of a cosine, which falls from 1 at a window's centre to 0 at `radius` samples."""
    phase = np.minimum(np.hypot(X, Y) / radius, 1) * (np.pi / 2)
    return np.asarray(np.cos(phase).round(6).clip(0) ** power, np.float32)


#: The weight of each sample in a window's spectrum. Its square weighs the window's statistics.
TAPER = taper((SIDE + 1) / 2, 1.4)
_WEIGHTS = TAPER**2 / np.sum(TAPER**2)
_SIDES = (np.arange(8) * np.pi / 4).astype(np.float32)
#: ``(8, samples)``: the same for the half of a window that lies to each side of its centre.
_HALVES = _WEIGHTS * (np.outer(np.cos(_SIDES), X) + np.outer(np.sin(_SIDES), Y) > 0.1)
_HALVES /= _HALVES.sum(axis=1, keepdims=True)


class Windows(NamedTuple):
    """Some windows, free of their brightness and contrast."""

    #: ``(n, SIDE * SIDE)``, with a mean of 0 and a deviation of 1. 0 where nothing is known.
    samples: Floats
    #: 1 for a whole window, and soon 0 for one that is cut off; and the deviation that it had.
    trust: Floats
    contrast: Floats
    #: The map from samples to pixels, and the sigma of the pixels' blur.
    matrices: Array
    blur: Array

    @classmethod
    def of(
        cls, space: ScaleSpace, positions: Array, matrices: Array, spacing: Array | None = None
    ) -> "Windows":
        """Around ``(n, 2)`` positions, where `matrices` take steps between samples to pixels.

        The blur suits the samples' mean spacing, or another `spacing` if that is given.
        """
        spacing = np.sqrt(area(matrices)) if spacing is None else spacing
        return read_windows(space, doubles(positions), doubles(matrices), doubles(BLUR * spacing))

    def shown(self) -> Floats:
        """From 0 to 1, for each number of a pose: how far these upright windows can show it.

        Only change along the lines shows a stretch. The trace of it in plain lines is the error of
        interpolation, which would gather into a stretch if it were heeded.
        """
        middle = np.s_[SIDE // 4 : -SIDE // 4]
        samples = self.samples.reshape(-1, SIDE, SIDE)[:, middle, middle]
        across, along = (float(np.sum(np.diff(samples, axis=axis) ** 2)) for axis in (1, 2))
        stretch = max(1 - _TRACE * across / (along + 1e-9), 0)
        return np.array([1, 1, stretch, stretch], np.float32)


def area(matrices: Array) -> Array:
    """The determinants of ``(n, 2, 2)`` matrices."""
    areas: Array = matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0]
    return areas


@kernel
def read_windows(space: ScaleSpace, positions: Array, matrices: Array, blur: Array) -> Windows:
    """`Windows.of`, for kernels."""
    samples, blur = sample(space, positions, matrices, blur, _PATTERN)
    trust, contrast = np.empty(len(blur), np.float32), np.empty(len(blur), np.float32)
    zero = np.float32(0)
    for index in range(len(samples)):
        window = samples[index]
        known, total, squares = np.float32(1e-9), zero, zero
        for k in range(len(window)):
            known += _WEIGHTS[k] if window[k] == window[k] else zero
            total += _WEIGHTS[k] * window[k] if window[k] == window[k] else zero
        mean = total / known
        for k in range(len(window)):
            window[k] = window[k] - mean if window[k] == window[k] else zero
            squares += _WEIGHTS[k] * window[k] * window[k]
        trust[index], contrast[index] = known**4, math.sqrt(squares / known)
        gain = np.float32(1 / contrast[index]) if contrast[index] > FLAT / 10 else zero
        for k in range(len(window)):
            window[k] *= gain
        if known < 0.9999:
            _feather(window)
    return Windows(samples, trust, contrast, matrices, blur)


@inline
def _feather(window: Floats) -> None:
    """Fade a window towards where it is cut off, since a sharp cut would look like a line."""
    fade, half = np.empty(SIDE * SIDE, np.float32), np.empty((SIDE, SIDE), np.float32)
    for k in range(len(window)):
        fade[k] = 1 if window[k] else -1
    multiply(_FEATHER, fade.reshape(SIDE, SIDE), half)
    multiply(half, _FEATHER_ACROSS, fade.reshape(SIDE, SIDE))
    for k in range(len(window)):
        window[k] *= max(fade[k], np.float32(0))


@inline
def surrounding_contrast(windows: Windows, index: int) -> float:
    """The deviation of a window's flattest half, of those that are mostly known.

    A texture lies on every side of a point that is in it. Beside it one half is blank, however
    much of the texture the other half takes in.
    """
    window, least, zero = windows.samples[index], 1.0, np.float32(0)
    for side in range(len(_HALVES)):
        known, total, squares = zero, zero, zero
        for k in range(SIDE * SIDE):
            weight, value = _HALVES[side, k], window[k]
            known += weight if value != zero else zero
            total += weight * value
            squares += weight * value * value
        if known > 0.5:
            least = min(least, float(squares / known - (total / known) ** 2))
    return float(windows.contrast[index] * math.sqrt(max(least, 0.0)))
