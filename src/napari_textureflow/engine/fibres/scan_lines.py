"""Scan lines: offsets that differ at random from row to row."""

import numpy as np
from scipy import fft, ndimage

from ...core.arrays import Array, Floats

#: How many frequencies of a row profile are averaged, to tell scan lines from stripes.
_FREQUENCIES = 9


def remove_scan_lines(plane: Floats) -> Array:
    """Take them out of `plane`, and return the spectrum that remains of them.

    Their level is what the two halves of each row have in common at most frequencies, unlike
    stripes and fibres along the rows, and at most rows, unlike an edge.
    """
    halves = np.array([_row_means(half) for half in np.array_split(plane, 2, 1)])
    left, right = fft.dct(halves, norm="ortho")
    level = np.median(ndimage.uniform_filter1d(left * right, _FREQUENCIES)[len(left) // 2 :])
    # The median squared step between offsets is about their variance. Twice that bounds it.
    steps = np.diff([halves[0] + halves[1], halves[0] - halves[1]]) / 2
    level = min(level, 2 * np.subtract(*np.median(steps**2, axis=1)) if steps.size else 0)
    if level <= 0:
        return np.zeros(len(plane))
    spectrum = (left + right) / 2
    power = ndimage.uniform_filter1d(spectrum**2, _FREQUENCIES)
    # The power scatters about its mean, and up to thrice the level is still chance.
    share = (3 * level / np.maximum(power, 3 * level)) ** 2
    plane -= fft.idct(spectrum * share, norm="ortho").astype(np.float32)[:, None]
    # What is taken of the specimen's own profile is drawn across the background.
    return np.asarray(level * (1 - share) ** 2 + np.maximum(power - level, 0) * share**2)


def _row_means(plane: Floats) -> Array:
    if np.isfinite(means := plane.sum(axis=1) / max(plane.shape[1], 1)).all():
        return np.asarray(means, float)
    known = np.isfinite(plane)
    counts = known.sum(axis=1)
    means = plane.sum(axis=1, where=known) / np.maximum(counts, 1)
    rows = np.arange(len(plane))
    return np.asarray(
        np.interp(rows, rows[counts > 0], means[counts > 0]) if counts.any() else means
    )
