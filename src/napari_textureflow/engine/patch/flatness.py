"""Whether a patch shows any texture, or only shading and noise."""

import math

import numpy as np

from ...core.arrays import Array

FLAT = (
    "The patch is flat: no pattern stands out from its shading and noise. "
    "Draw it where the texture can be seen, around several repeats."
)

#: At most this many pixels each way are examined at once.
_SIDE = 128
#: Shading is a polynomial of this degree, and detail is what it leaves.
_DEGREE = 3
#: Detail below this share of the deviation is the polynomial's own error.
_SMOOTH = 0.02
#: Detail is rounding or compression if it is below both this many grey levels and this share of
#: the brightness, as in a clear sky.
_FEW_LEVELS, _FAINT = 2.0, 0.015
#: Texture correlates this many times as strongly as chance, in the mean square over the lags
#: up to one of these reaches, and by at least this much.
_ABOVE_CHANCE, _REACHES, _LEAST_CORRELATION = 2.5, (4, 32), 0.025


def is_flat(pixels: Array, mask: Array) -> bool:
    """For ``(height, width, channels)``. A large patch is seen whole, and then ever closer."""
    rows, cols = np.nonzero(mask.any(axis=1))[0], np.nonzero(mask.any(axis=0))[0]
    row = rows[len(rows) // 2]
    middle = row, np.flatnonzero(mask[row])[mask[row].sum() // 2]
    stride = math.ceil(min(np.ptp(rows) + 1, np.ptp(cols) + 1) / _SIDE)
    while stride:
        starts = [at - stride * min(at // stride, _SIDE) for at in middle]
        view = tuple(slice(start, start + 2 * _SIDE * stride, stride) for start in starts)
        if any(_has_texture(channel, mask[view]) for channel in np.moveaxis(pixels[view], -1, 0)):
            return False
        stride //= 3 if stride > 2 else 2
    return True


def _has_texture(channel: Array, mask: Array) -> bool:
    values = channel[mask].astype(np.float64)
    levels = np.unique(values)
    if len(levels) < 2:
        return False
    step = np.diff(levels).min()
    standard = (values - values.mean()) / np.ptp(levels)
    detail = _without_shading(standard, mask)
    if detail.std() < _SMOOTH * standard.std():
        return False
    unseen = min(_FEW_LEVELS * step, _FAINT * abs(values.mean()))
    if len(levels) > 2 and detail.std() * np.ptp(levels) < unseen:
        return False
    # Compressed, so that a few hot pixels do not drown the rest.
    return _is_correlated(np.arcsinh(detail / abs(detail).mean()), mask)


def _without_shading(values: Array, mask: Array) -> Array:
    y, x = ((at - at.mean()) / (at.std() + 1) for at in np.nonzero(mask))
    powers = [np.vander(at, _DEGREE + 1, increasing=True).T for at in (y, x)]
    terms = np.array(
        [powers[0][i] * powers[1][j] for i in range(_DEGREE + 1) for j in range(_DEGREE + 1 - i)]
    )
    detail: Array = values - np.linalg.lstsq(terms @ terms.T, terms @ values)[0] @ terms
    return detail


def _is_correlated(detail: Array, mask: Array) -> bool:
    """Beyond the nearest neighbours, which a camera's own processing correlates."""
    padded = np.zeros([-(-(side + _REACHES[-1]) // 16) * 16 for side in mask.shape])
    padded[np.nonzero(mask)] = detail - detail.mean()
    covariances = np.fft.irfft2(abs(np.fft.rfft2(padded)) ** 2)
    squares = (covariances / covariances[0, 0]) ** 2
    down, across = (abs(np.fft.fftfreq(side, 1 / side)) for side in padded.shape)
    lags = np.maximum(down[:, None], across)
    chance = squares[lags < 1.5].sum() / len(detail)  # Bartlett's formula
    least = max(_ABOVE_CHANCE * chance, _LEAST_CORRELATION**2)
    return any(squares[(lags > 1.5) & (lags < reach + 0.5)].mean() > least for reach in _REACHES)
