"""Comparing a window's spectrum with the texture's mean one (Malik and Rosenholtz, 1997).

A spectrum does not depend on where in the texture the window lies, so it describes parts that the
patch does not show, and textures that never repeat.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...compute.jit import inline, kernel
from ...core.arrays import Array, Floats
from .evidence import Evidence, multiply_rows, sweep
from .poses import SLIGHT
from .windows import SIDE, TAPER, Windows, X, area

#: The band that is compared, in cycles across a window. Shading lies below it, aliasing above.
_BAND = (1.2, 13)
#: The variance of the blur that bilinear interpolation adds, in pixels.
_INTERPOLATION = 1 / 6
#: How far an image that is sharper than the patch may be expected to raise a frequency.
_MOST_GAIN = 1.5
#: Holds back the term for a difference in focus, relative to the spectrum's own energy.
_FOCUS_RIDGE = 0.1

_CYCLES = np.arange(_BAND[1])
_PHASES = 2 * np.pi / SIDE * np.outer(_CYCLES, X[:SIDE])
#: Cosines, then sines. For so few frequencies, two products with these are quicker than an FFT.
_WAVES = np.concatenate([np.cos(_PHASES), np.sin(_PHASES)]).astype(np.float32)
#: The cycles to the right and upward of one of each pair of opposite frequencies.
_KEPT = np.array(
    [
        (right, up)
        for right in _CYCLES
        for up in range(1 - _BAND[1], _BAND[1])
        if (right, up) > (0, 0) and _BAND[0] < math.hypot(right, up) < _BAND[1]
    ]
)
#: ``(2, frequencies)``: x and y, in cycles per sample.
FREQUENCIES = np.ascontiguousarray(_KEPT.T / SIDE, np.float32)
# The columns of the regression: two for any smooth spectrum, the texture's spectrum and its four
# derivatives, a change of focus, and the window's own spectrum.
_MEAN, _SLOPES, _FOCUS, _SEEN, _COLUMNS = 2, 3, 7, 8, 9


def spectra(windows: Windows) -> Floats:
    """``(n, frequencies)``, with unit length: the roots of the amplitudes of the gradient.

    The gradient makes the spectrum of most photographs flat, and the root lets harmonics count.
    """
    along = (windows.samples * TAPER).reshape(-1, SIDE) @ _WAVES.T
    roots = np.empty((len(windows.samples), len(_KEPT)), np.float32)
    _root_amplitudes(_WAVES @ along.reshape(-1, SIDE, len(_WAVES)), _KEPT, roots)
    return roots


@kernel
def _root_amplitudes(products: Floats, cycles: Array, roots: Floats) -> None:
    """From each window's products with the `_WAVES` down its rows and along them."""
    sines = products.shape[1] // 2
    for index in range(len(roots)):
        one, row, total = products[index], roots[index], np.float32(1e-12)
        for k in range(len(row)):
            right, up = cycles[k, 0], abs(cycles[k, 1])
            sign = np.float32(1 if cycles[k, 1] > 0 else -1)
            real = one[up, right] + sign * one[sines + up, sines + right]
            imaginary = one[up, sines + right] - sign * one[sines + up, right]
            row[k] = (real * real + imaginary * imaginary) * np.float32(right * right + up * up)
        for k in range(len(row)):
            row[k] = math.sqrt(row[k])
            total += row[k]
        for k in range(len(row)):
            row[k] = math.sqrt(row[k] / total)


@dataclass(frozen=True)
class Spectrum:
    """The mean spectrum of a texture's upright windows."""

    #: ``(5, frequencies)``: the mean, and how it changes with each number of the pose.
    terms: Floats
    #: The variance of the blur that those windows had, in samples.
    blur: float

    @classmethod
    def of(cls, windows_under: Callable[[Array], Windows]) -> "Spectrum":
        """From a function that gives the texture's windows, read through a further pose."""
        upright = windows_under(np.zeros(4))
        weights = upright.trust / upright.trust.sum()
        terms = [weights @ spectra(upright)]
        # What moves among the weakest frequencies is the error of interpolation, not the texture.
        strong = np.minimum(terms[0] ** 2 / np.mean(terms[0] ** 2), 1)
        for step, shown in zip(SLIGHT / 2 * np.eye(4), upright.shown(), strict=True):
            # A texture under some pose is the same as windows under its inverse.
            change = spectra(windows_under(-step)) - spectra(windows_under(step))
            terms.append(weights @ change / SLIGHT * strong * shown)
        blur = (upright.blur**2 + _INTERPOLATION) / area(upright.matrices)
        return cls(np.array(terms, np.float32), float(blur.mean()))

    def compare(self, windows: Windows) -> tuple[Evidence, Array]:
        """Regress each window's spectrum on this one, as blurred as the window's pixels make it.

        The match leaves out what a smooth spectrum with no direction would explain as well. A
        strict match is returned too. It is 1 for the patch itself, and has no gain fitted, so lines
        that are far bolder than the texture's score badly, and a window unlike it is negative.
        """
        count, matrices = len(windows.samples), windows.matrices
        xx, xy, yx, yy = matrices.reshape(count, 4).T
        # The pixels' blur is round. Among the samples it is an ellipse, with this covariance.
        blurs = np.stack([xy * xy + yy * yy, -xx * xy - yx * yy, xx * xx + yx * yx], axis=1)
        blurs *= ((windows.blur**2 + _INTERPOLATION) / area(matrices) ** 2)[:, None]
        found, strict = Evidence.empty(count), np.empty(count)
        own = (self.terms, np.float32(self.blur))
        _regress(spectra(windows), blurs.astype(np.float32), own, FREQUENCIES, found, strict)
        return found, strict


@kernel
def _regress(
    seen: Floats,
    blurs: Floats,
    own: tuple[Floats, np.float32],
    axes: Floats,
    found: Evidence,
    strict: Array,
) -> None:
    (terms, own_blur), count = own, seen.shape[1]
    columns, gram = np.empty((_COLUMNS, count), np.float32), np.empty((_COLUMNS, _COLUMNS))
    radii, gains = np.empty(count, np.float32), np.empty(count, np.float32)
    for k in range(count):
        radii[k] = math.sqrt(axes[0, k] ** 2 + axes[1, k] ** 2) / 0.3
    scatter = 2 - 2 * math.sqrt(np.sum(terms[0] * terms[0]))  # of the patch's own windows
    for index in range(len(seen)):
        xx, xy, yy = blurs[index, 0], blurs[index, 1], blurs[index, 2]
        for k in range(count):
            x, y = axes[0, k], axes[1, k]
            kept = _root_transfer(xx * x * x + (xy + xy) * x * y + yy * y * y)
            columns[0, k], columns[1, k] = kept, kept * radii[k]
            gains[k] = min(
                kept / _root_transfer(own_blur * (x * x + y * y)), np.float32(_MOST_GAIN)
            )
        for term in range(len(terms)):
            for k in range(count):
                columns[_MEAN + term, k] = terms[term, k] * gains[k]
        for k in range(count):
            columns[_FOCUS, k] = columns[_MEAN, k] * radii[k] * radii[k]
            columns[_SEEN, k] = seen[index, k]
        multiply_rows(columns, gram)
        length = math.sqrt(gram[_MEAN, _MEAN]) + 1e-9
        for column in range(_MEAN):
            sweep(gram, column, 1e-9)
        energy, left = max(gram[_MEAN, _MEAN], 0.0) + 1e-9, max(gram[_SEEN, _SEEN], 0.0) + 1e-9
        correlation = min(max(gram[_MEAN, _SEEN] / math.sqrt(energy * left), 0.0), 1.0)
        strict[index] = (2 * gram[_MEAN, _SEEN] + (scatter - left) * length) * length / energy
        sweep(gram, _MEAN, 1e-9)
        sweep(gram, _FOCUS, _FOCUS_RIDGE * energy)
        amplitude = max(correlation, 0.3) * math.sqrt(left * energy)  # a poor match must not leap
        found.match[index] = correlation**2
        for first in range(4):
            found.gradient[index, first] = gram[_SLOPES + first, _SEEN] / amplitude
            for second in range(4):
                found.normal[index, first, second] = (
                    gram[_SLOPES + first, _SLOPES + second] / energy
                )


@inline
def _root_transfer(spread: np.float32) -> np.float32:
    """About ``exp(-pi**2 * spread)``: the root of what a Gaussian blur keeps of a frequency."""
    base = np.float32(1) + np.float32(math.pi**2 / 8) * spread
    base *= base
    base *= base
    return np.float32(1) / (base * base)
