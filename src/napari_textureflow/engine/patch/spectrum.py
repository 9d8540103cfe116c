"""Comparing a window's spectrum with the texture's mean one (Malik and Rosenholtz, 1997).

A spectrum does not depend on where in the texture the window lies, so it describes parts that the
patch does not show, and textures that never repeat.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...compute.fourier import bit_reversed, load_complex, store_complex, transform
from ...compute.jit import inline, kernel
from ...compute.matrices import add_products, entry, sweep, transposed, vectors, zero_matrix
from ...compute.simd import LANES, Vector, load, sqrt, store, zeros
from ...core.arrays import Array, Floats
from .evidence import Evidence, no_evidence
from .poses import SLIGHT
from .windows import SIDE, TAPER, Windows, area

#: The band that is compared, in cycles across a window. Shading lies below it, aliasing above.
_BAND = (1.2, 13)
#: The variance of the blur that bilinear interpolation adds, in pixels.
_INTERPOLATION = 1 / 6
#: How far an image that is sharper than the patch may be expected to raise a frequency.
_MOST_GAIN = 1.5
#: Holds back the term for a difference in focus, relative to the spectrum's own energy.
_FOCUS_RIDGE = 0.1

#: The cycles to the right and upward of one of each pair of opposite frequencies.
_KEPT = np.array(
    [
        (right, up)
        for right in range(_BAND[1])
        for up in range(1 - _BAND[1], _BAND[1])
        if (right, up) > (0, 0) and _BAND[0] < math.hypot(right, up) < _BAND[1]
    ]
)
#: ``(2, frequencies)``: x and y, in cycles per sample.
FREQUENCIES = np.ascontiguousarray(_KEPT.T / SIDE, np.float32)
_REVERSED = bit_reversed(SIDE)
# The columns of the regression: two for any smooth spectrum, the texture's spectrum and its four
# derivatives, a change of focus, and the window's own spectrum.
_MEAN, _SLOPES, _FOCUS, _SEEN, _COLUMNS = 2, 3, 7, 8, 9


def spectra(windows: Windows) -> Floats:
    """``(n, frequencies)``, with unit length: the roots of the amplitudes of the gradient.

    The gradient makes the spectrum of most photographs flat, and the root lets harmonics count.
    """
    return _root_amplitudes(windows.samples).T


@kernel
def _root_amplitudes(samples: Floats) -> Floats:
    """Each row is transformed at the end of `work`, and then each column that is needed."""
    roots = np.empty((len(_KEPT), len(samples)), np.float32)
    one, side, last = np.int64(1), np.int64(SIDE), np.int64(_BAND[1] * SIDE)
    work = vectors(2 * (last + SIDE)).reshape(2, -1, LANES)
    for first in range(0, len(samples), LANES):
        windows = transposed(samples, first)
        for row in range(SIDE):
            for col in range(SIDE):
                tapered = load(windows, row * SIDE + col) * TAPER[row * SIDE + col]
                store_complex(work, last + _REVERSED[col], tapered, zeros())
            transform(work, last, one, side)
            for right in range(_BAND[1]):
                real, imag = load_complex(work, last + right)
                store_complex(work, right * SIDE + _REVERSED[row], real, imag)
        for right in range(_BAND[1]):
            transform(work, right * SIDE, one, side)
        total = zeros() + 1e-12
        for k in range(len(_KEPT)):
            right, up = _KEPT[k, 0], _KEPT[k, 1]
            real, imag = load_complex(work, right * SIDE + -up % SIDE)
            amplitude = sqrt((real * real + imag * imag) * (right * right + up * up))
            store(windows, k, amplitude)
            total += amplitude
        for k in range(len(_KEPT)):
            store(roots, (k, first), sqrt(load(windows, k) / total))
    return roots


class Spectrum(NamedTuple):
    """The mean spectrum of a texture's upright windows."""

    #: ``(5, frequencies)``: the mean, and how it changes with each number of the pose.
    terms: Floats
    #: The variance of the blur that those windows had, in samples.
    blur: float
    #: The mean squared distance of their spectra from the mean.
    scatter: float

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
        scatter = 2 - 2 * float(np.linalg.norm(terms[0]))
        return cls(np.array(terms, np.float32), float(blur.mean()), scatter)


@kernel
def compare_spectra(spectrum: Spectrum, windows: Windows) -> tuple[Evidence, Floats]:
    """Regress each window's spectrum on the texture's, as blurred as the window's pixels make it.

    The match leaves out what a smooth spectrum with no direction would explain as well. A strict
    match is returned too. It is 1 for the patch itself, and has no gain fitted, so lines that are
    far bolder than the texture's score badly, and a window unlike it is negative.
    """
    (terms, own_blur, scatter), count = spectrum, len(windows.samples)
    seen, found = _root_amplitudes(windows.samples), no_evidence(count)
    strict, blurs = np.empty(count, np.float32), np.empty((4, count), np.float32)
    for index in range(count):
        # The pixels' blur is round. This is the root of its covariance among the samples.
        matrix = windows.matrices[index].ravel()
        sigma = math.sqrt(windows.blur[index] ** 2 + _INTERPOLATION)
        for k in range(4):
            blurs[k, index] = sigma * matrix[k] / (matrix[0] * matrix[3] - matrix[1] * matrix[2])
    for at in range(0, count, LANES):
        xx, xy = load(blurs, (0, at)), load(blurs, (1, at))
        yx, yy = load(blurs, (2, at)), load(blurs, (3, at))
        gram = zero_matrix(np.int64(_COLUMNS))
        for k in range(len(seen)):
            x, y = FREQUENCIES[0, k], FREQUENCIES[1, k]
            squared = x * x + y * y
            kept = _root_transfer((yy * x - yx * y) ** 2 + (xx * y - xy * x) ** 2)
            gain = min(kept / _root_transfer(zeros() + own_blur * squared), _MOST_GAIN)
            mean, radius = gain * terms[0, k], math.sqrt(squared) / 0.3
            slopes = gain * terms[1, k], gain * terms[2, k], gain * terms[3, k], gain * terms[4, k]
            others = mean * radius**2, load(seen, (k, at))
            add_products(gram, (kept, kept * radius, mean, *slopes, *others))
        length = sqrt(load(gram, (_MEAN, _MEAN))) + 1e-9
        for column in range(_MEAN):
            sweep(gram, column, zeros() + 1e-9)
        energy = max(load(gram, (_MEAN, _MEAN)), 0.0) + 1e-9
        left, shared = max(load(gram, (_SEEN, _SEEN)), 0.0) + 1e-9, load(gram, (_SEEN, _MEAN))
        correlation = min(max(shared / sqrt(energy * left), 0.0), 1.0)
        store(found.match, at, correlation**2)
        store(strict, at, (2.0 * shared + (scatter - left) * length) * length / energy)
        for column, ridge in (_MEAN, zeros() + 1e-9), (_FOCUS, _FOCUS_RIDGE * energy):
            sweep(gram, column, ridge)
        amplitude = max(correlation, 0.3) * sqrt(left * energy)  # a poor match must not leap
        for row in range(4):
            store(found.gradient, (row, at), load(gram, (_SEEN, _SLOPES + row)) / amplitude)
            for col in range(4):
                product = entry(gram, _SLOPES + row, _SLOPES + col)
                store(found.normal, (row, col, at), product / energy)
    return found, strict


@inline
def _root_transfer(spread: Vector) -> Vector:
    """About ``exp(-pi**2 * spread)``: the root of what a Gaussian blur keeps of a frequency."""
    return 1.0 / (1.0 + math.pi**2 / 8 * spread) ** 8
