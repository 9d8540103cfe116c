"""How unlike the patch each place is: a window, whitened by the covariance of the patch's own.

Whitening damps every shift of a regular texture, but no local mark. So a fault stays in the
residual, at its own place and with its own contrast.
"""

from functools import lru_cache

import numpy as np
from scipy import ndimage

from ...compute.parallel import in_bands
from ...core.arrays import Array, Floats
from .fitting import Warp
from .model import Model
from .poses import to_matrices
from .scale_space import ScaleSpace
from .windows import FLAT, area

#: Samples across a window, and the sigma of the blur under each, in their spacing.
_SIDE, _BLUR = 16, 0.6
#: How many of the patch's windows give the covariance.
_WINDOWS = 600
#: The deviation of the errors of pose, and of the slopes of contrast, that it allows.
_POSE_ERROR, _SHADING = 0.03, 0.15
#: White noise is added to it, with this share of the texture's variance.
_NOISE = 0.1
#: How often the unknown samples of a window are filled in from the known.
_FILLS = 12
#: The contrast around a window counts as at least this share of its own, as beside a backdrop.
_LEAST_AROUND = 0.25
_BATCH = 512

_PATTERN = np.array(np.meshgrid(*[np.linspace(-0.5, 0.5, _SIDE)] * 2), np.float32).reshape(2, -1)
_SQUARES = np.sum(_PATTERN**2, axis=0)
_PATTERN, _SQUARES = np.ascontiguousarray(_PATTERN[:, _SQUARES < 0.3]), _SQUARES[_SQUARES < 0.3]
#: The residual counts near the centre, as far as the next node.
_CENTRE = np.exp(-0.5 * _SQUARES / 0.1**2)
#: An orthonormal basis of the light that may fall on a window: polynomials of the second degree.
_LIGHT = np.linalg.qr(
    np.transpose([_PATTERN[0] ** i * _PATTERN[1] ** j for i in range(3) for j in range(3 - i)])
)[0]


def find_mismatch(model: Model, space: ScaleSpace, natural: float, warp: Warp) -> Floats:
    """At each of the warp's nodes: the RMS residual, as a share of the contrast around it."""
    positions, whitening = warp.grid.positions.reshape(-1, 2), _whitening(model)
    width = model.width * natural
    matrices = width * to_matrices(warp.poses)

    def band(start: int, stop: int) -> Floats:
        return _residuals(_windows(space, positions[start:stop], matrices[start:stop]), whitening)

    bands = in_bands(band, len(positions), most=_BATCH, values=len(positions) * len(whitening))
    residual, contrast = np.hstack(bands).reshape(2, *warp.grid.shape)
    # A bold mark raises its own window's contrast, and would hide behind that.
    around = ndimage.median_filter(contrast, 2 * round(width / warp.grid.step[0]) + 1)
    mismatch: Floats = residual / np.maximum(around, _LEAST_AROUND * contrast).clip(FLAT)
    return mismatch


def _windows(space: ScaleSpace, positions: Array, matrices: Array) -> Floats:
    blur = _BLUR * np.sqrt(area(matrices)) / _SIDE
    return space.sample(positions, matrices, _PATTERN, blur)[0]


@lru_cache(maxsize=8)
def _whitening(model: Model) -> Floats:
    """The matrix that takes the light from a window, and damps what is usual in the patch."""
    random, windows = np.random.default_rng(0), []
    for example in model.examples:
        spots = example.spots(model.width / 2, _WINDOWS)
        errors = to_matrices(random.normal(0, _POSE_ERROR, spots.poses.shape))
        matrices = model.width * to_matrices(spots.poses) @ errors
        windows.append(_centred(_windows(example.space, spots.positions, matrices)))
    samples = np.concatenate(windows)
    samples *= 1 + random.normal(0, 2 * _SHADING, (len(samples), 2)) @ _PATTERN
    if 180 % model.period == 0:
        samples = np.concatenate([samples, samples[:, ::-1]])
    unlit = np.eye(len(_LIGHT)) - _LIGHT @ _LIGHT.T
    variances, components = np.linalg.eigh(unlit @ (samples.T @ samples) @ unlit)
    gains = (1 + variances / (_NOISE * variances.mean() + 1e-12)) ** -0.5
    return np.asarray(unlit @ (components * gains) @ components.T, np.float32)


def _centred(windows: Floats) -> Floats:
    """Less their means, with 0 where they are unknown."""
    known = np.isfinite(windows)
    means = windows.sum(axis=1, where=known) / known.sum(axis=1).clip(1).astype(np.float32)
    return np.where(known, windows - means[:, None], np.float32(0))


def _residuals(windows: Floats, whitening: Floats) -> Floats:
    """``(2, windows)``: the RMS of each near its centre, once whitened, and its contrast."""
    known, samples = np.isfinite(windows), _centred(windows)
    contrast = np.sqrt(np.sum(samples**2, axis=1) / known.sum(axis=1).clip(1))
    cut = np.flatnonzero(~known.all(axis=1) & known.any(axis=1))
    precision = whitening @ whitening
    for _ in range(_FILLS):
        samples[cut] -= ~known[cut] * (samples[cut] @ precision)
    weight = known @ _CENTRE
    residual = np.sqrt(known * (samples @ whitening) ** 2 @ _CENTRE / weight.clip(1e-6))
    return np.array([np.where(weight > _CENTRE.sum() / 4, residual, np.nan), contrast], np.float32)
