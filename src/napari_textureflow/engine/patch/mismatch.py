"""How unlike the patch each place is: what the patch's principal components leave of a window.

The components span every shift of a regular texture, but no local mark. So a fault stays in the
residual, at its own place and with its own contrast.
"""

from functools import lru_cache

import numpy as np

from ...compute.parallel import in_bands
from ...core.arrays import Array, Floats
from .fitting import Warp
from .model import Model
from .poses import to_matrices
from .scale_space import ScaleSpace
from .windows import FLAT, area

#: Samples across a window, and the sigma of the blur under each, in their spacing.
_SIDE, _BLUR = 16, 0.6
#: How many of the patch's windows give how many components.
_WINDOWS, _COMPONENTS = 400, 32
#: The deviation of the errors of pose, and of the slopes of contrast, that the components allow.
_POSE_ERROR, _SHADING = 0.03, 0.15
#: How often the unknown samples of a window are filled in from the components.
_FILLS = 12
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
    """At each of the warp's nodes: the RMS residual, as a share of the window's contrast."""
    positions, basis = warp.grid.positions.reshape(-1, 2), _components(model)
    matrices = model.width * natural * to_matrices(warp.poses)

    def band(start: int, stop: int) -> Floats:
        return _unexplained(_windows(space, positions[start:stop], matrices[start:stop]), basis)

    bands = in_bands(band, len(positions), most=_BATCH, values=len(positions) * len(basis))
    return np.concatenate(bands).reshape(warp.grid.shape)


def _windows(space: ScaleSpace, positions: Array, matrices: Array) -> Floats:
    blur = _BLUR * np.sqrt(area(matrices)) / _SIDE
    return space.sample(positions, matrices, _PATTERN, blur)[0]


@lru_cache(maxsize=8)
def _components(model: Model) -> Floats:
    """``(samples, components)``, orthonormal: the light's, and then the texture's."""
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
    samples -= samples @ _LIGHT @ _LIGHT.T
    texture = np.linalg.eigh(samples.T @ samples)[1][:, : -_COMPONENTS - 1 : -1]
    return np.asarray(np.linalg.qr(np.hstack([_LIGHT, texture]))[0], np.float32)


def _centred(windows: Floats) -> Floats:
    """Less their means, with 0 where they are unknown."""
    known = np.isfinite(windows)
    means = windows.sum(axis=1, where=known) / known.sum(axis=1).clip(1).astype(np.float32)
    return np.where(known, windows - means[:, None], np.float32(0))


def _unexplained(windows: Floats, basis: Floats) -> Floats:
    known, samples = np.isfinite(windows), _centred(windows)
    contrast = np.sqrt(np.sum(samples**2, axis=1) / known.sum(axis=1).clip(1))
    cut = np.flatnonzero(~known.all(axis=1) & known.any(axis=1))
    for _ in range(_FILLS):
        samples[cut] = np.where(known[cut], samples[cut], samples[cut] @ basis @ basis.T)
    squares = known * (samples - samples @ basis @ basis.T) ** 2
    weight = known @ _CENTRE
    residual = np.sqrt(squares @ _CENTRE / weight.clip(1e-6)) / contrast.clip(FLAT)
    return np.asarray(np.where(weight > _CENTRE.sum() / 4, residual, np.nan), np.float32)
