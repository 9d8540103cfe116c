"""Slow and obvious versions of the kernels. They import nothing from the package."""

import numpy as np
from scipy import ndimage


def log_series(energy, coverage):
    """The coverage, and that times the mean and two harmonics of the log energy over direction."""
    logs = np.log(energy / np.maximum(coverage, 0.2)[..., None] + 1e-6)
    mean, second, fourth = np.moveaxis(np.fft.ifft(logs)[..., :3], -1, 0)
    waves = [2 * part for one in (second, fourth) for part in (one.real, one.imag)]
    return coverage * np.array([np.ones_like(coverage), mean.real, *waves])


def explained(density, evidence, share):
    """A window's scores, and the evidence and share that it leaves, from those that it inherits."""
    evidence = evidence + share * (density - 0.004) / 0.06
    scores = evidence / np.sqrt(np.maximum(share, 0.05))
    best = ndimage.maximum_filter1d(scores, 3, axis=0, mode="wrap")
    kept = np.interp(best, [0.8, 1.2], [1, 0])
    return scores, evidence * kept, share * kept


def flat_shares(plane, axis):
    """In each line along an axis, the share of the known steps that are 0."""
    steps = np.diff(plane, axis=axis)
    return (steps == 0).sum(axis) / np.maximum(np.isfinite(steps).sum(axis), 1)


def size_weights(elements, density, contrast, width, rise, pitch):
    """What each element adds to the length, the support, and both sizes' logs and weights."""
    clear = np.minimum(contrast, 1)
    sharp = density * pitch * np.minimum(rise**2 * contrast / elements.energy, 100) ** 3
    repeats = elements.evidence * clear * elements.fundamental / pitch
    sizes = sharp * np.log(width), sharp, repeats * elements.log_wavelength, repeats
    return np.array([density, elements.line * clear, *sizes]) / 16


def turn(to, start):
    return np.angle(np.exp(1j * (to - start)))


def compared(narrow, wide, height, quality, size):
    """The squared turn between two windows' phases, and its variance, times the height."""
    variance = 0.01 * min(size, 1) / (quality.clip(0.01, 1) + height * size**2)
    return height * np.array([np.minimum(turn(narrow, wide) ** 2, 1), variance])


def moved(wide, narrow, spot, region):
    """The wide phases after a Wiener step toward the narrow ones."""
    gain = np.maximum(1 - 3 * spot[1] / spot[0], 2 - 2 * region[1] / region[0]).clip(0, 1)
    apart = turn(narrow, wide)
    return wide + apart * np.where(abs(apart) > 1, gain > 0.5, gain)
